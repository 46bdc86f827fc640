"""What the marker analyses found, in words."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from mstknn._support.notes import counted, listing
from mstknn.markers.analysis import MarkerAnalysis
from mstknn.markers.lists import features_in
from mstknn.markers.settings import Screening
from mstknn.markers.strata import TwoRuns
from mstknn.pages.page import Caution
from mstknn.stats.statistics import LEVEL

_STRONG_LINK = 0.4  # A column with this |rho| to a marker may be what its hits follow.

Summary = Mapping[str, Any]


def findings(analysis: MarkerAnalysis) -> list[str | Caution]:
    found: list[str | Caution] = []
    for summary in analysis.markers:
        found.append(verdict(summary, hits_of(analysis.hits, summary), analysis.settings))
    found += _confounders(analysis)
    if len(analysis.markers) > 1:
        found.append(_robust(analysis))
    if analysis.comparison is not None:
        found += _compared(analysis.comparison)
    return found


def signed(rho: float) -> str:
    return "undefined" if pd.isna(rho) else f"{rho:+.2f}"


def hits_of(table: pd.DataFrame, summary: Summary) -> pd.DataFrame:
    return pd.DataFrame(table)[table["marker"] == summary["marker"]]


def verdict(summary: Summary, hits: pd.DataFrame, settings: Screening) -> str | Caution:
    """The best hit, and whether anything is more than chance."""
    name, best = summary["marker"], hits.iloc[0]
    lead = f"{best['name']} (rho = {signed(best['rho'])}"
    if pd.notna(best["left"]):
        lead += f"; its parts alone, {signed(best['rho_left'])} and {signed(best['rho_right'])}"
    lead += ")"
    among = f"{summary['nodes']:,} rows and pairs, on {summary['samples']:,} samples"
    if settings.adjust:
        among += f" and adjusted for {listing(settings.adjust)}"
    if not summary["permutations"]:
        reason = summary["withheld"] or "no permutations were asked for"
        return Caution(
            f"{name}: the best of {among}, is {lead}. That is a ranking and no evidence. "
            f"It is not tested: {reason}."
        )
    chance = "The best that a shuffled marker finds reaches |rho| = {:.3f} one time in twenty"
    chance = chance.format(summary["chance_threshold"])
    if not (count := summary["significant"]):
        nearest = f" The lowest q is {best['q']:.2g}." if pd.notna(best["q"]) else ""
        return Caution(
            f"{name}: no hit is significant among {among}. The best is {lead}. {chance}.{nearest}"
        )
    least = "at least " * (count == settings.max_hits < summary["nodes"])
    surest = int((hits["p_family"] <= LEVEL).sum())
    return (
        f"{name}: {least}{count:,} of {among}, {'tracks' if count == 1 else 'track'} it more "
        f"closely than chance would, allowing 5% of errors. The best is {lead}. {chance}, and "
        f"{counted(surest, 'hit') if surest else 'no hit'} "
        f"{'goes' if surest < 2 else 'go'} beyond that."
    )


def about_the_list(summary: Summary, hits: pd.DataFrame, listed: int) -> Iterator[str | Caution]:
    """What else the reader should know of a marker's best hits."""
    best = hits.head(listed)
    if "folds" in summary:
        yield (
            f"On samples that had no say in choosing it, the best hit tells the two classes apart "
            f"with a balanced accuracy of {summary['accuracy_top1']:.0%}, and a vote of the best "
            f"five with {summary['accuracy_top5']:.0%}. Chance is 50%."
        )
    feature, count = features_in(best).most_common(1)[0]
    if 4 * count >= len(best) >= 20:
        yield Caution(
            f"{feature} is part of {count:,} of the best {len(best):,}. "
            "Count those as one finding, not as many."
        )
    if summary["sharing_by_chance"] is not None and (pairs := best["left"].notna()).any():
        sharing = int((best["gene_sets"] != "").sum())
        yield (
            f"Both genes are in one gene set for {sharing:,} of the best "
            f"{counted(int(pairs.sum()), 'pair')}, and for {summary['sharing_by_chance']:.1%} of "
            "pairs drawn at random from the same rows."
        )


def about_the_cluster(summary: Summary, listed: int) -> str:
    others = summary["cluster_markers"]
    markers = f", and {listing(others)}" if others else ""
    count = summary["cluster_members"]
    return (
        f"{summary['marker']} is in cluster {summary['cluster']}, with {count:,} "
        f"{'row or pair' if count == 1 else 'rows and pairs'}{markers}. The cluster holds "
        f"{summary['cluster_among_best']:,} of its best {listed:,}. A marker's cluster can change "
        "entirely when one sample is left out, so trust the ranking first."
    )


def _confounders(analysis: MarkerAnalysis) -> Iterator[Caution]:
    settings, links = analysis.settings, analysis.associations
    known = [*(s["marker"] for s in analysis.markers), *settings.adjust, settings.block or ""]
    handled = links["column"].map(str.casefold).isin([name.casefold() for name in known])
    links = links.assign(rho=links["rho"].abs())
    links = links[~handled & (links["rho"] >= _STRONG_LINK)].sort_values("rho", ascending=False)
    named = [
        f"{row.column} (|rho| = {row.rho:.2f} with {row.marker})"
        for row in links.drop_duplicates("column").itertuples()
    ]
    if named:
        yield Caution(
            f"The hits may follow another column instead: {listing(named)}. "
            "If one is a confounder, `adjust` takes it out."
        )


def _robust(analysis: MarkerAnalysis) -> str:
    robust = analysis.robust
    where = f"the best {analysis.settings.min_hits:,} hits"
    where += ", or in the clusters," * (analysis.clustering is not None)
    if robust.empty:
        return f"No row occurs in {where} of more than one marker."
    names = {summary["marker"] for summary in analysis.markers}
    links = analysis.associations
    links = links[links["column"].isin(names) & (links["rho"].abs() >= _STRONG_LINK)]
    text = (
        f"{counted(len(robust), 'row')} {'occurs' if len(robust) == 1 else 'occur'} in {where} of "
        f"two or more markers, led by {', '.join(robust['feature'].head(3))}."
    )
    if len(links):
        closest = links.iloc[int(links["rho"].abs().argmax())]
        text += (
            f" That is no independent support: {closest['marker']} and {closest['column']} "
            f"themselves have rho = {signed(closest['rho'])}."
        )
    return text


def _compared(comparison: TwoRuns) -> Iterator[str]:
    for row in comparison.summary.to_dict("records"):
        text = f"{row['marker']} in {comparison.other}: "
        if not row["measured_in_other"]:
            yield f"{text}that run lacks the rows of all the best {row['best']:,} here."
            continue
        text += (
            f"{row['shared_best']:,} of the best {row['best']:,} here are among the best there. "
            f"Of the {row['measured_in_other']:,} that it has, {row['same_sign']:,} keep their "
            f"sign, and their median strength goes from {row['median_rho']:.2f} to "
            f"{row['median_rho_other']:.2f}."
        )
        if row["shared_samples"]:
            text += f" The runs share {counted(row['shared_samples'], 'sample')}."
        yield text
