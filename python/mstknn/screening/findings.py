"""What a screen found, in words."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mstknn._support.messages import counted, listing
from mstknn._support.text import format_table, printable
from mstknn.pages.page import Caution, Finding, cell_text
from mstknn.pages.verdict import Verdict, verdict
from mstknn.screening.result import STRONG_LINK, Hit, MarkerResult, ScreenData, features_in
from mstknn.study.covariates import inseparable

_SHOWN = 5


def signed(rho: float) -> str:
    return "undefined" if pd.isna(rho) else f"{rho:+.2f}"


def kind_of_nodes(result: MarkerResult) -> str:
    return "rows and pairs" if result.has_pairs else "rows"


def described(hit: Hit) -> str:
    """A hit's name, with which way it goes and the numbers that suit its marker."""
    facts = [hit["direction"]] if hit["direction"] else []
    label, rho = "rho", [signed(hit[name]) for name in ("rho", "rho_left", "rho_right")]
    if pd.notna(hit.get("auc")):
        facts.append(f"AUC {max(hit['auc'], 1 - hit['auc']):.2f}")
        if pd.notna(change := hit["log2_fold_change"]):
            facts.append(f"log2 fold change {signed(-change if hit['auc'] < 0.5 else change)}")
        label, rho = "|rho|", [text.lstrip("+-") for text in rho]  # A sign would need a coding.
    elif pd.notna(hit.get("hazard_ratio")):
        facts.append(f"hazard ratio {hit['hazard_ratio']:.2f}")
        facts.append(f"C-index {max(hit['c_index'], 1 - hit['c_index']):.2f}")
    text = ", ".join([*facts, f"{label} = {rho[0]}"])
    if pd.notna(hit["rho_left"]):
        text += f"; its genes alone, {rho[1]} and {rho[2]}"
    return f"{hit['name']} ({text})"


def turned(hits: pd.DataFrame) -> pd.DataFrame:
    """With each AUC, fold change and C-index towards the side on which the hit is higher."""
    if "log2_fold_change" in hits:
        signs = np.where(hits["auc"] < 0.5, -1, 1)
        hits = hits.assign(log2_fold_change=signs * hits["log2_fold_change"])
    names = hits.columns.intersection(["auc", "c_index"])
    return hits.assign(**{name: np.maximum(hits[name], 1 - hits[name]) for name in names})


def findings(screen: ScreenData) -> list[Finding]:
    """A verdict for each marker, and then what bears on them all."""
    return [*(_verdict(result, screen) for result in screen.results), *_remarks(screen)]


def _verdict(result: MarkerResult, screen: ScreenData) -> Verdict:
    """Whether anything is more than chance; the best gene; and the pairs that beat their genes."""
    settings, test = screen.settings, result.test
    among = f"{result.nodes:,} {kind_of_nodes(result)} on {len(result.sample_ids):,} samples"
    if settings.adjust:
        among += f", adjusted for {listing(settings.adjust)}"
    if result.by_cohort is not None:
        among += f", within each {settings.cohort or 'cohort'}"
    count = result.significant
    best = f"The best single gene is {described(result.best_gene)}"
    if count and not result.best_gene["significant"]:
        best += ", which is not significant"
    why_powerless = None
    if test and test.why_powerless:
        why_powerless = f"a perfect hit would get p = {test.least_p:.2g}, as {test.why_powerless}"
    return verdict(
        count > 0,
        found=f"{counted(count, 'hit')} {'is' if count == 1 else 'are'} significant among {among}.",
        nothing=f"No hit is significant among {among}.",
        why_untested=result.why_untested,
        why_powerless=why_powerless,
        about=result.name,
        best=f"{best}. {_about_pairs(result)}",
    )


def _about_pairs(result: MarkerResult) -> str:
    test, leading = result.test, result.leading
    if test and test.beat_parts == 1:
        return f"One pair beats both of its genes: {described(leading)}."
    if test and test.beat_parts:
        return f"{test.beat_parts:,} pairs beat both of their genes, led by {described(leading)}."
    sentences = []
    if result.has_pairs and test and not test.why_powerless:
        sentences.append("No pair beats both of its genes by more than chance.")
    if pd.notna(leading["left"]):
        sentences.append(f"The strongest pair is {described(leading)}.")
    return " ".join(sentences)


def _remarks(screen: ScreenData) -> Iterator[Finding]:
    tested = [result for result in screen.results if result.test]
    if len(tested) > 1:
        yield f"Significance allows for having tested {len(tested)} markers."
    linear = [result.name for result in screen.results if result.is_linear]
    if linear and screen.settings.statistic is None:
        yield (
            f"The samples of {listing(linear)} are too few for ranks to succeed, so hits are "
            "ranked and tested by the linear statistic, a moderated correlation of logs."
        )
    for result in screen.results:
        if (p := result.leading.get("p_heterogeneity", np.nan)) <= 0.05 and result.significant:
            yield Caution(
                f"The effect of {result.leading['name']} on {result.name} differs between cohorts "
                f"(p = {p:.2g})."
            )
    yield from _confounders(screen)
    if len(robust := screen.robust):
        yield _robust(screen, robust)


def _confounders(screen: ScreenData) -> Iterator[Caution]:
    if not screen.results:
        return
    settings, links = screen.settings, pd.concat(result.confounders for result in screen.results)
    known = [name for result in screen.results for name in result.source_columns]
    known += [*settings.adjust, *filter(None, [settings.block, settings.subject])]
    if screen.results[0].by_cohort is not None:
        known.append(settings.cohort or "cohort")
    is_known = links["column"].map(str.casefold).isin(list(map(str.casefold, known)))
    links = links[~is_known].sort_values("rho", ascending=False).drop_duplicates("column")
    is_same = links["rho"] > 0.999
    named = [
        f"{row.column} (|rho| = {row.rho:.2f} with {row.marker})"
        for row in links[~is_same].itertuples()
    ]
    if named:
        yield Caution(
            f"The hits may follow another column instead: {listing(named)}. If one is a "
            "confounder, and not another measure of the outcome, `adjust` takes it out."
        )
    for marker, columns in links[is_same].groupby("marker")["column"]:
        yield Caution(inseparable(str(marker), columns))


def _robust(screen: ScreenData, robust: pd.DataFrame) -> str:
    text = (
        f"{counted(len(robust), 'row')} {'is' if len(robust) == 1 else 'are'} significant for two "
        "or more markers, alone or in a pair that beats its genes, led by "
        f"{', '.join(robust['feature'].head(3))}."
    )
    links = screen.associations
    links = links[links["column"].isin(screen.features) & (links["rho"].abs() >= STRONG_LINK)]
    if len(links):
        closest = links.iloc[int(links["rho"].abs().argmax())]
        text += (
            f" That is no independent support: {closest['marker']} and {closest['column']} "
            f"themselves have |rho| = {abs(closest['rho']):.2f}."
        )
    return text


def against_chance(result: MarkerResult, screen: ScreenData) -> Iterator[str]:
    """What it takes to be significant, what q adds to that, and the accuracy."""
    test, settings = result.test, screen.settings
    if test and not test.why_powerless:
        is_plain = not (settings.adjust or settings.subject) and result.by_cohort is None
        bar = f"|rho| = {test.chance_threshold:.3f}"
        if result.is_linear:
            bar = f"a moderated correlation of {test.chance_threshold:.3f}, either way"
        elif result.outcome.classes and is_plain:
            count, cases = len(result.sample_ids), result.outcome.is_case.sum()
            stretch = np.sqrt((count**2 - 1) / (3 * cases * (count - cases)))
            bar = f"an AUC of {0.5 + stretch * test.chance_threshold / 2:.3f}"
        yield f"To be significant, a hit must exceed {bar}. Chance does so in one study of twenty."
        if test.inflation >= 1.005:
            yield (
                f"That bar was raised by {test.inflation - 1:.0%}, because the smaller class "
                "varies more, which makes chance hits stronger."
            )
    if test and test.leads:
        is_cut = test.significant + test.leads == settings.max_hits < result.nodes
        yield (
            f"Not significant, but listed as leads: {'at least ' if is_cut else ''}{test.leads:,} "
            "with a false discovery rate (q) of at most 0.05."
        )
    if accuracy := result.accuracy:
        yield (
            f"Balanced accuracy on samples that had no say in the choice, in {accuracy.folds} "
            f"folds: {accuracy.accuracy_top1:.0%} for the best hit, and "
            f"{accuracy.accuracy_top5:.0%} for a vote of five. Chance is 50%."
        )


def about_the_list(result: MarkerResult, best: pd.DataFrame) -> Iterator[str]:
    """What else the reader should know of a marker's best hits."""
    feature, count = features_in(best).most_common(1)[0]
    if 4 * count >= len(best) >= 20:
        yield f"{feature} is part of {count:,} of the best {len(best):,}, which are one finding."
    if result.sharing_by_chance is not None and (pairs := best["left"].notna()).any():
        yield (
            f"Both genes are in one gene set for {(best['gene_sets'] != '').sum():,} of the best "
            f"{counted(int(pairs.sum()), 'pair')}, and for {result.sharing_by_chance:.1%} of "
            "pairs drawn at random from the same rows."
        )


def for_terminal(result: MarkerResult, screen: ScreenData) -> str:
    """A marker's leading tables, and what else it goes with."""
    lines = []
    if len(gains := result.rows_in(screen.gains)):
        lines.append(printable(f"{result.name}: the pairs that gain most over their genes"))
        lines.append(_aligned(gains.head(_SHOWN), ["rho_left", "rho_right", "p_gain"]))
    lines.append(printable(f"{result.name}: the best that share no row"))
    lines.append(_aligned(result.distinct, ["significant", "p_family", "q"]))
    lines += map(printable, against_chance(result, screen))
    if links := result.associations.head(_SHOWN).to_dict("records"):
        lines.append(printable(f"Its rho with other columns: {'; '.join(map(_link, links))}"))
    return "\n".join(lines)


def _aligned(hits: pd.DataFrame, last: list[str]) -> str:
    names = ["name", "direction", "auc", "log2_fold_change", "hazard_ratio", "moderated_r", "rho"]
    table = turned(hits).filter([*names, *last]).dropna(axis=1, how="all")
    for name in table.columns:
        if not name.startswith(("rho", "log2")):  # With no sign, and no p rounded to 0.
            table[name] = list(map(cell_text, table[name]))
    return format_table(table)


def _link(link: Hit) -> str:
    if not link["coding"]:
        return f"{link['column']} {signed(link['rho'])}"
    return f"{link['column']} {abs(link['rho']):.2f}"  # Classes have no sign without a coding.
