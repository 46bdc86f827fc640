"""The sections of a screen's page, and how its tables are headed."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial

import numpy as np
import pandas as pd

from mstknn._support.messages import counted
from mstknn._support.text import spreadsheet_text
from mstknn.pages.figures import panels
from mstknn.pages.page import Column, Figure, File, Part, Section, Table, file_names, gene_files
from mstknn.screening import figures, findings
from mstknn.screening.effects import directions
from mstknn.screening.result import MarkerResult, ScreenData

_OPEN_MARKERS = 2  # The sections of further markers are folded.
_SHOWN_GAINS, _SHOWN_GROUPS, _SHOWN_HITS, _FORESTS = 5, 10, 25, 4

COLUMNS = {
    "name": Column("Row or pair", "A/B is a ratio, A+B a sum, A-B a difference, A*B a product."),
    "marker": Column("Marker"),
    "direction": Column("Direction"),
    "significant": Column("Significant", "The family-wise p is at most 0.05."),
    "rho": Column(
        "Correlation",
        "Spearman's rho with the marker, from -1 to 1; for survival, with the log-rank scores.",
    ),
    "moderated_r": Column(
        "Moderated r", "The correlation of the logs, shrunk where they hardly vary."
    ),
    "p_family": Column(
        "Family-wise p",
        "The chance that any of those tested does as well with any shuffled marker.",
    ),
    "q": Column("q", "The share of false hits expected among this marker's that are as strong."),
    "auc": Column(
        "AUC", "The chance that a sample of the higher class lies above another; 0.5 is none."
    ),
    "log2_fold_change": Column("Log2 fold change", "The higher class against the other."),
    "hazard_ratio": Column(
        "Hazard ratio",
        "How the rate of events multiplies for one standard deviation of the log value. Among "
        "hits chosen on these samples, it and its interval overstate the effect.",
    ),
    "hazard_low": Column("95% from"),
    "hazard_high": Column("95% to"),
    "c_index": Column(
        "C-index", "The chance that it puts the events of two samples in order; 0.5 is none."
    ),
    "rho_left": Column("First gene", "Its own correlation with the marker."),
    "rho_right": Column("Second gene"),
    "gain": Column("Gain", "How much stronger the pair's correlation is than its better gene's."),
    "beats_parts": Column("Beats its genes", "The p of its gain is at most 0.05."),
    "p_gain": Column("p of gain", "The chance that any pair gains as much by luck."),
    "p_heterogeneity": Column(
        "Heterogeneity p", "The chance that cohorts differ as much if the effect is one in all."
    ),
    "copies_part": Column("Copies a gene", "The pair orders the samples much as one gene does."),
    "loo_min": Column("Least without one", "The correlation's range as each sample is left out."),
    "loo_max": Column("Most without one"),
    "place": Column("Place", "In the marker's ranked list."),
    "module": Column("Module"),
    "cluster": Column("Cluster", "Rows and pairs that the run joined, as each other's nearest."),
    "in_own_cluster": Column("In marker's cluster"),
    "gene_sets": Column("Gene sets", "Those that hold both genes, smallest first."),
    "best": Column("Best"),
    "hits": Column("Hits"),
    "shared": Column("Shared row", "A row that all hits of the group have."),
    "others": Column("Others"),
    "column": Column("Column"),
    "samples": Column("Samples"),
    "marker_side": Column("Where the marker is"),
    "column_side": Column("The column tends to be"),
    "strength": Column("Strength", "The size of Spearman's rho, or of the correlation ratio."),
    "feature": Column("Row"),
    "markers": Column("Markers"),
    "in_lists_of": Column("Significant for"),
}
EFFECTS = ("direction", "auc", "log2_fold_change", "hazard_ratio", "hazard_low", "hazard_high")
_SIZES = ("name", "direction", "auc", "log2_fold_change", "hazard_ratio")
_GAINS = (*_SIZES, "rho", "rho_left", "rho_right", "p_gain", "p_heterogeneity")
_DISTINCT = (*_SIZES, "moderated_r", "rho", "significant", "p_family", "p_heterogeneity")
_HITS = (
    *("name", "significant", "beats_parts", "moderated_r", "rho", "p_family", *EFFECTS, "c_index"),
    *("q", "rho_left", "rho_right", "place", "gain", "p_gain", "p_heterogeneity", "copies_part"),
    *("loo_min", "loo_max", "module", "cluster", "in_own_cluster", "gene_sets"),
)

MoreParts = Callable[[MarkerResult, str], Iterable[Part]]  # Takes the marker's name in files.


def headed(
    table: pd.DataFrame, names: Iterable[str] | None = None, more: Mapping[str, Column] = COLUMNS
) -> dict[str, Column]:
    """The headings of those columns, or of all. `more` adds some."""
    present = [name for name in names or table.columns if name in table]
    return {name: more.get(name) or COLUMNS[name] for name in present}


def hits_table(
    hits: pd.DataFrame,
    caption: str,
    file: str,
    names: Iterable[str] = _HITS,
    rows: int = _SHOWN_HITS,
    cut: str = "",
) -> Table:
    """Some of the hits that `file` holds. A node of no module has a blank for it."""
    shown = findings.turned(hits)
    if "module" in shown:
        shown["module"] = shown["module"].astype("Int64").where(shown["module"] >= 0)
    return Table(None, shown, caption, headed(shown, names), rows, file, cut=cut)


def sections(screen: ScreenData, has_main: bool, more: MoreParts | None = None) -> list[Section]:
    """One for each marker, one across them, and the files. `more` adds to a marker's details."""
    results, found = screen.results, []
    names = file_names(result.name for result in results)
    opened = sorted(results, key=lambda result: not result.significant)[:_OPEN_MARKERS]
    for result, file in zip(results, names, strict=True):
        is_main = has_main and result is screen.leading_result
        details = [*_details(screen, result, file), *(more(result, file) if more else ())]
        parts = [*_leading(screen, result, file, is_main), Section("Details", details, folded=True)]
        found.append(Section(result.name, parts, folded=all(result is not r for r in opened)))
    across = Section("Summary and other columns", _across(screen), folded=True)
    return [*found, across, Section("Files", _files(screen, names), folded=True)]


def _leading(screen: ScreenData, result: MarkerResult, file: str, is_main: bool) -> Iterator[Part]:
    name, gains = result.name, result.rows_in(screen.gains)
    caption = f"{result.leading['name']} against {name}"
    if result.outcome.survival is not None:
        caption = (
            "Kaplan-Meier curves with 95% intervals, for the samples below and above the median of "
            f"{result.leading['name']}"
        )
    caption += ", and then each of its two genes." if len(result.drawn) > 1 else "."
    if result.test and not result.leading["significant"]:
        caption += " It is not significant: the best of so many looks like this by chance."
    if result.by_cohort is not None:
        caption += " Values are percentiles within each cohort."
    if screen.settings.adjust:
        caption += " The correlation rho is adjusted, and what is drawn is not."
    figure = figures.pair_figure(result.outcome, result.drawn, result.time_name)
    yield Figure(f"{file}-pair", figure, caption, is_main)
    if result.by_cohort is not None:
        leaders = [pd.DataFrame([result.leading, result.best_gene]), gains, result.distinct]
        drawn = pd.concat([t[["name", "auc", "p_heterogeneity"]] for t in leaders if len(t)])
        figure = figures.forest_figure(result, drawn.drop_duplicates("name").head(_FORESTS))
        caption = "The leading findings in each cohort, with 95% intervals and sample counts."
        yield Figure(f"{file}-cohorts", figure, caption)
    if len(gains):
        assert result.test is not None
        caption = "The pairs that beat both of their genes, the largest gain first."
        cut = _cut(result.test.beat_parts - len(gains))
        yield hits_table(gains, caption, "gains", _GAINS, _SHOWN_GAINS, cut)
    caption = "The best that share no row. A row stands for the pairs that add nothing to it."
    if result.outcome.classes or result.outcome.survival is not None:
        caption += f" A positive correlation means: {directions(result.outcome, np.ones(1))[0]}."
    yield hits_table(result.distinct, caption, "distinct", _DISTINCT)
    yield from findings.against_chance(result, screen)


def _cut(missing: int) -> str:
    if missing <= 0:
        return ""
    return f"Not listed: {counted(missing, 'significant hit')} more; `max_hits` shows them."


def _details(screen: ScreenData, result: MarkerResult, file: str) -> Iterator[Part]:
    hits, test = result.rows_in(screen.hits), result.test
    yield from findings.about_the_list(result, hits.head(screen.settings.min_hits))
    cut = _cut(result.significant - int(hits["significant"].sum()))
    yield hits_table(hits, "The ranked list, strongest first.", "hits", cut=cut)
    groups = result.rows_in(screen.groups).drop(columns="marker")
    by = "cluster" if "cluster" in groups else "the row that they share"
    caption = f"The same hits grouped by {by}. Those of a group say much the same thing."
    yield Table(None, groups, caption, headed(groups), _SHOWN_GROUPS, "groups")
    if "gene_sets" in hits and len(sharing := hits[hits["gene_sets"] != ""]):
        caption = "The hits whose two genes are in one gene set."
        names = "name", "significant", "rho", "gain", "gene_sets"
        yield hits_table(sharing, caption, "hits", names, _SHOWN_GROUPS)
    if test and len(test.null_counts):
        caption = (
            f"How many {findings.kind_of_nodes(result)} reach each strength, with {result.name} "
            f"and on average with {test.shuffles:,} shuffles of it. Where the lines meet, the hits "
            "are chance."
        )
        yield Figure(f"{file}-null", panels(partial(figures.draw_null, result=result)), caption)


def _associations(links: pd.DataFrame) -> Iterator[Table]:
    """The page names the classes. The file has a signed rho, and the coding that explains it."""
    caption = "How each marker goes with the other columns of the sample table."
    shown = links.assign(
        marker_side=[_side(coding, 1) for coding in links["marker_coding"]],
        column_side=list(map(_side, links["coding"], links["rho"])),
        strength=links["rho"].abs(),
    )
    names = "marker", "marker_side", "column", "column_side", "strength", "samples"
    yield Table(None, shown, caption, headed(shown, names), part_of="associations")
    yield Table("associations", links, "The same, with signs and codings.", rows=0)


def _side(coding: str, rho: float) -> str:
    """What a column with that coding is at the end that the sign of rho points to."""
    if not coding:
        return "high" if rho > 0 else "low"
    if classes := re.fullmatch("(.*) = 0, (.*) = 1", coding, re.DOTALL):
        return classes[2] if rho > 0 else classes[1]
    return coding.removeprefix("high = ")


def _across(screen: ScreenData) -> Iterator[Part]:
    yield from _associations(screen.associations)
    if len(screen.results) < 2:
        return
    caption = (
        "The rows that are significant for two or more markers, alone or in a pair that beats its "
        "genes. Hits counts how often."
    )
    yield Table("robust", screen.robust, caption, headed(screen.robust), _SHOWN_HITS)
    if len(screen.robust):
        caption = "How many rows are so for exactly these markers, for the commonest combinations."
        yield Figure("overlap", figures.overlap_figure(screen.features), caption)


def _files(screen: ScreenData, names: list[str]) -> Iterator[Part]:
    yield Table("hits", screen.hits, "Every marker's ranked list.", rows=0)
    yield Table("gains", screen.gains, "The pairs that beat both of their genes.", rows=0)
    yield Table("distinct", screen.distinct, "Every marker's distinct findings.", rows=0)
    if screen.cohorts is not None:
        yield Table("cohorts", screen.cohorts, "Each hit's effect in each cohort.", rows=0)
    yield Table("groups", screen.groups, "The hits in their groups.", rows=0)
    summaries = pd.DataFrame(screen.markers).convert_dtypes()
    yield Table("summary", summaries, "A row for each marker.", rows=0)
    yield from gene_files(screen.genes)
    for name, result in zip(names, screen.results, strict=True):
        lines = (
            f"{spreadsheet_text(str(gene))}\t{score:.6g}\n"
            for gene, score in result.gene_scores.items()
        )
        caption = f"Each gene's own rho with {result.name}, for GSEA."
        yield File(f"scores-{name}.rnk", "".join(lines), caption)
