"""What the marker analyses found, in words."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import pandas as pd

from mstknn._support.notes import counted, listing
from mstknn.markers.analysis import MarkerAnalysis
from mstknn.markers.lists import features_in
from mstknn.markers.strata import TwoRuns
from mstknn.modules.analysis import ModuleAnalysis, caption_of
from mstknn.pages.page import Caution
from mstknn.screening.settings import Screening
from mstknn.study.cohort import spoken

_STRONG_LINK = 0.4  # A column with this |rho| to a marker may be what its hits follow.

Summary = Mapping[str, Any]


def findings(analysis: MarkerAnalysis) -> list[str | Caution]:
    found = [_verdict(summary, analysis) for summary in analysis.markers]
    if len(found) > 1:
        found.insert(0, _overall(analysis.markers))
    found += _confounders(analysis)
    if analysis.modules is not None:
        verdict, *others = module_findings(analysis.modules)
        found = [*found, verdict] if analysis.modules.table.empty else [verdict, *found, *others]
    if len(analysis.markers) > 1:
        found.append(_robust(analysis))
    if analysis.comparison is not None:
        found += _compared(analysis.comparison)
    return found


def signed(rho: float) -> str:
    return "undefined" if pd.isna(rho) else f"{rho:+.2f}"


def kind_of_nodes(summary: Summary) -> str:
    return "rows and pairs" if summary["paired"] else "rows"


def hits_of(table: pd.DataFrame, summary: Summary) -> pd.DataFrame:
    return pd.DataFrame(table)[table["marker"] == summary["marker"]]


def described(hit: Mapping[Hashable, Any]) -> str:
    """A hit's name, with the numbers that suit its marker."""
    facts = f"rho = {signed(hit['rho'])}"
    if pd.notna(hit.get("auc")):
        facts = f"AUC {hit['auc']:.2f}, log2 fold change {signed(hit['log2_fold_change'])}"
        facts += f", higher in {spoken(hit['higher_in'])}" if hit["higher_in"] else ""
    elif pd.notna(hit.get("hazard_ratio")):
        facts = "hazard ratio {hazard_ratio:.2f}, C-index {c_index:.2f}".format_map(hit)
    elif pd.notna(hit["rho_left"]):
        facts += f"; its parts alone, {signed(hit['rho_left'])} and {signed(hit['rho_right'])}"
    return f"{hit['name']} ({facts})"


def association(link: Summary) -> str:
    is_signed = not link["coding"] or " = " in link["coding"]
    rho = signed(link["rho"]) if is_signed else f"{link['rho']:.2f}"
    return f"{link['column']} {rho}" + f" ({link['coding']})" * bool(link["coding"])


def _overall(summaries: list[dict[str, Any]]) -> str | Caution:
    """The verdict over several markers."""
    tested = [summary for summary in summaries if summary["permutations"]]
    if not tested:
        return Caution("No marker is tested, so the lists are rankings and no evidence.")
    if all(summary["cannot_succeed"] for summary in tested):
        return Caution(f"This test cannot succeed: {tested[0]['cannot_succeed']}.")
    node = "row and pair" if tested[0]["paired"] else "row"
    allowing = f"Allowing for every {node} and for {counted(len(tested), 'tested marker')}"
    if found := [summary["marker"] for summary in tested if summary["significant"]]:
        return f"{allowing}, there are significant hits for {listing(found, 10)}."
    return Caution(f"{allowing}, no hit is significant.")


def _verdict(summary: Summary, analysis: MarkerAnalysis) -> str | Caution:
    """Whether anything is more than chance, and the best finding."""
    name, settings = summary["marker"], analysis.settings
    lead = described(hits_of(analysis.distinct, summary).to_dict("records")[0])
    among = f"{summary['nodes']:,} {kind_of_nodes(summary)} on {summary['samples']:,} samples"
    if settings.adjust:
        among += f", adjusted for {listing(settings.adjust)}"
    if not summary["permutations"]:
        reason = summary["withheld"] or "no permutations were asked for"
        return Caution(
            f"{name}: Not tested: {reason}. The best is {lead}, among {among}. "
            "That is a ranking and no evidence."
        )
    if summary["cannot_succeed"]:
        return Caution(
            f"{name}: this test cannot succeed, since even a perfect hit would get p = "
            f"{summary['least_p']:.2g}: {summary['cannot_succeed']}. The best is {lead}, among "
            f"{among}."
        )
    if not (count := summary["significant"]):
        return Caution(f"{name}: no hit is significant among {among}. The best is {lead}.")
    verb = "is" if count == 1 else "are"
    return f"{name}: {counted(count, 'hit')} {verb} significant among {among}. The best is {lead}."


def against_chance(summary: Summary, settings: Screening) -> Iterator[str]:
    """What it takes to be significant, and what q adds to that."""
    if not summary["permutations"]:
        return
    threshold = summary["chance_threshold"]
    bar = f"|rho| = {threshold:.3f}"
    if summary["classes"] and not settings.adjust:
        count, cases = summary["samples"], summary["values"].count(max(summary["values"]))
        auc = 0.5 + threshold / 2 * ((count**2 - 1) / (3 * cases * (count - cases))) ** 0.5
        bar = f"an AUC of {auc:.3f}, or fall below {1 - auc:.3f}; with no ties that is {bar}"
    if not summary["cannot_succeed"]:
        yield f"To be significant, a hit must exceed {bar}. Chance does so in one study of twenty."
    if summary["significant"] > settings.max_hits:
        yield f"The list holds the best {settings.max_hits:,}; `max_hits` shows more."
    if (within := summary["within_q"]) > summary["significant"]:
        least = "at least " * (within == settings.max_hits < summary["nodes"])
        yield (
            f"Not significant, but listed as leads: {least}{within - summary['significant']:,} "
            "with a false discovery rate (q) of at most 0.05."
        )


def accuracy(summary: Summary) -> Iterator[str]:
    if "folds" in summary:
        yield (
            f"Balanced accuracy on samples that had no say in the choice, in {summary['folds']} "
            f"folds: {summary['accuracy_top1']:.0%} for the best hit, and "
            f"{summary['accuracy_top5']:.0%} for a vote of five. Chance is 50%."
        )


def about_the_list(summary: Summary, hits: pd.DataFrame, listed: int) -> Iterator[str | Caution]:
    """What else the reader should know of a marker's best hits."""
    best = hits.head(listed)
    feature, count = features_in(best).most_common(1)[0]
    if 4 * count >= len(best) >= 20:
        yield f"{feature} is part of {count:,} of the best {len(best):,}, which are one finding."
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
    count, one = summary["cluster_members"], "row or pair" if summary["paired"] else "row"
    return (
        f"{summary['marker']} is in cluster {summary['cluster']}, with {count:,} "
        f"{one if count == 1 else kind_of_nodes(summary)}{markers}. The cluster holds "
        f"{summary['cluster_among_best']:,} of its best {listed:,}. A marker's cluster can change "
        "entirely when one sample is left out, so trust the ranking first."
    )


def _confounders(analysis: MarkerAnalysis) -> Iterator[Caution]:
    settings, links = analysis.settings, analysis.associations
    known = [*(s["marker"] for s in analysis.markers), *settings.adjust, settings.block or ""]
    known += [name.partition("=")[0] for name in known]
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
            f"themselves have |rho| = {abs(closest['rho']):.2f}."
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


def module_findings(found: ModuleAnalysis) -> Iterator[str | Caution]:
    """The verdict comes first."""
    table, links = found.table, found.links
    if table.empty:
        yield "There are no modules: no nodes agree with each other more than chance would have it."
        return
    share = table["size"].sum() / found.nodes
    verb = "holds" if len(table) == 1 else "hold"
    what = "rows and pairs" if table["pairs"].any() else "rows"
    held = f"{counted(len(table), 'module')} {verb} {share:.0%} of the {found.nodes:,} {what}."
    tested = [name for name in links.table["marker"].unique() if name not in links.untested]
    significant = links.table[links.table["significant"].astype("boolean").fillna(False)]
    if tested and len(links.cannot_succeed) == len(tested):
        yield Caution(
            f"The test of modules cannot succeed: {links.cannot_succeed[tested[0]]}. {held}"
        )
    elif len(significant):
        count, lead = significant["module"].nunique(), table[table["significant"].fillna(False)]
        first = lead.to_dict("records")[0]
        yield (
            f"{held} {count:,} of them significantly follow{'s' * (count == 1)} "
            f"{listing(significant['marker'].unique())}, led by {_named(first)}, with rho = "
            f"{first['rho']:+.2f} for {found.coded(first['marker'])}."
        )
    elif tested:
        yield f"{held} None of them significantly follows {listing(tested)}."
    else:
        yield f"{held} The first is {_named(table.to_dict('records')[0])}."
    for reason in dict.fromkeys(links.untested.values()):
        names = [name for name, own in links.untested.items() if own == reason]
        yield f"The modules are not tested against {listing(names)}: {reason}."
    if found.terms is not None:
        count = found.terms["module"].nunique()
        where = counted(count, "module") if count else "no module"
        yield f"Gene sets are enriched in {where}, allowing for all that were tried."


def _named(module: Mapping[Hashable, Any]) -> str:
    return f"module {module['module']} ({caption_of(module)})"
