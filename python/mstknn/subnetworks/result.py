"""What an analysis of subnetworks returns, and its page."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from mstknn._support.messages import counted, listing
from mstknn._support.options import whole_number
from mstknn._support.text import printable
from mstknn.genes.lists import GeneList, NamesGenes
from mstknn.pages import page
from mstknn.pages.figures import Axes
from mstknn.pages.page import Caution, Column, Figure, File, Finding, Part, Report, Section, Table
from mstknn.pages.result import Result
from mstknn.pages.terms import ENRICHMENT_COLUMNS, term_columns
from mstknn.pages.verdict import untested, verdict
from mstknn.subnetworks import figures
from mstknn.subnetworks.inputs import Cohort
from mstknn.subnetworks.settings import LABELS, SubnetworksSettings

if TYPE_CHECKING:
    import networkx as nx

_DRAWN_TOGETHER, _WELL_TRANSLATED = 4, 0.9
_MARKERS = {
    "marker": Column("Subnetwork"),
    "score": Column("Score", "That of its best path of genes. It does not reward size."),
    "power": Column("Power", "The absolute t statistic of its activity. It is high in noise too."),
    "size": Column("Size", "Its number of genes."),
    "up": Column("Up in cases"),
    "down": Column("Down in cases"),
    "genes": Column("Genes", "The most changed first."),
}
_EXPERIMENTS = {
    "type": Column(
        "Type of marker",
        "Single genes are the best genes of the subnetworks, used alone. Gene sets are the best "
        "of those given. Greedy subnetworks grow from each gene by adding its best neighbours.",
    ),
    "theta": Column("Theta", "A low one favours correlated genes, and a high one telling genes."),
    "auc": Column("AUC", "The mean over the folds."),
    "low": Column("From", "With To, a rough 95% interval."),
    "high": Column("To"),
    "markers": Column("Markers found", "In a fold, on average."),
    "selected": Column("Markers used", "By the classifier of a fold, on average."),
    "found_in": Column("Found in"),
    "tested_in": Column("Tested in"),
    "overlap": Column("Share in both", "Of the genes that either cohort chose."),
    "shared": Column("Genes in both"),
    "genes_in_first": Column("Genes in the first"),
    "genes_in_second": Column("Genes in the second"),
}


@dataclass(frozen=True, eq=False)
class Subnetworks(Result, NamesGenes):
    """The subnetworks of the first cohort, and how well they and other markers classify.

    Attributes
    ----------
    markers : DataFrame
        A row for each subnetwork, best first. This is the main `table`.
    genes : DataFrame
        A row for each of their genes. `t_second` is its `t` in a second cohort.
    edges : DataFrame
        The interactions within subnetworks.
    activity : DataFrame
        Subnetworks by samples. The higher a value, the more the sample is like a case.
    enrichment : DataFrame or None
        The gene sets that each subnetwork is enriched in, if any were given.
    all_markers : DataFrame
        The markers of every type, theta and cohort.
    power : DataFrame
        The mean power (absolute t) of the best markers of each type.
    auc, folds, errors : DataFrame
        On held-out samples: the mean AUC, that of each fold, and the error at each true-positive
        rate. They are empty without folds.
    overlap : DataFrame
        The genes that both cohorts chose. It is empty without a second cohort.
    cohorts : list
        Each cohort's name, classes and share of the network.
    network : str
        The network's name.
    chosen : GeneList
        The subnetworks' rows of the matrix, and those that they were chosen from.
    settings : SubnetworksSettings
        The options of the call.

    Examples
    --------
    >>> study = mstknn.subnetworks.planted_study(genes=60)
    >>> found = mstknn.subnetworks.subnetworks(
    ...     study.expression, study.samples, label="class", case="case", network=study.network,
    ...     max_markers=2, baselines="none", folds=0,
    ... )
    >>> found.activity.shape
    (2, 80)
    """

    markers: pd.DataFrame
    genes: pd.DataFrame
    edges: pd.DataFrame
    activity: pd.DataFrame
    enrichment: pd.DataFrame | None
    all_markers: pd.DataFrame
    power: pd.DataFrame
    auc: pd.DataFrame
    folds: pd.DataFrame
    errors: pd.DataFrame
    overlap: pd.DataFrame
    cohorts: list[Cohort]
    network: str
    chosen: GeneList
    settings: SubnetworksSettings

    @property
    def table(self) -> pd.DataFrame:
        """The subnetworks, best first."""
        return self.markers

    def gene_lists(self) -> list[GeneList]:
        """The genes of all subnetworks, with what an analysis of them should know."""
        cautions = []
        if self.cohorts[0].why_untested:
            cautions.append("The subnetworks were not tested on held-out samples.")
        elif self.auc["low"].iloc[0] <= 0.5:
            cautions.append("The subnetworks do not clearly classify better than chance.")
        cautions.append("A subnetwork's genes interact, so they share functions even by chance.")
        return [replace(self.chosen, cautions=cautions)]

    def findings(self) -> list[Finding]:
        """What was found, verdict first."""
        lines = list(_verdicts(self))
        if "t_second" in self.genes:
            lines.append(_directions(self.genes.dropna(subset="t_second"), self.cohorts[1]))
        for name, genes in self.markers[["marker", "genes"]].head(3).to_numpy():
            lines.append(f"{name}: {listing(genes.split(', '), 8)}.")
        overlap = self._unswept(self.overlap).query("genes_in_first * genes_in_second > 0")
        shares = [f"{LABELS[k]} {share:.0%}" for k, share in overlap[["type", "overlap"]].values]
        if shares:
            lines.append(f"Of the genes chosen in either cohort, both chose: {', '.join(shares)}.")
        if self.enrichment is not None:
            enriched, count = self.enrichment["marker"].nunique(), len(self.markers)
            lines.append(f"{enriched} of {count} subnetworks are enriched in a gene set.")
        for cohort in self.cohorts:
            lines += _about_cohort(cohort, self.network)
        return lines

    def report(self) -> Report:
        """The findings with their tables, figures and GraphML."""
        sections = [
            Section("Subnetworks", _markers(self)),
            Section("Held-out accuracy", _accuracy(self) if len(self.auc) else ()),
            Section("Power", _power(self), folded=True),
            Section("Overlap", _overlap(self.overlap)),
            Section("Enrichment", _enrichment(self.enrichment), folded=True),
        ]
        left_out = dict(self.cohorts[0].left_out)
        for second in self.cohorts[1:]:
            left_out |= {f"{why}, in {second.name}": ids for why, ids in second.left_out.items()}
        return Report.of("Subnetwork markers", self.findings(), sections, self.settings, left_out)

    def _draw(self, axes: Axes) -> None:
        """The held-out AUC of each type of marker or, without that, the best subnetwork."""
        if self.cohorts[0].why_untested:
            figures.draw_marker(axes, self.genes, self.edges, self.markers["marker"][0])
        else:
            figures.draw_auc(axes, self._experiments()[0])

    def _unswept(self, table: pd.DataFrame) -> pd.DataFrame:
        """Without the rows that `sweep` added."""
        return table[table["theta"].isna() | (table["theta"] == self.settings.theta)]

    def _experiments(self) -> list[pd.DataFrame]:
        """The AUCs of each pair of cohorts, those of the first cohort alone first."""
        pairs = self._unswept(self.auc).groupby(["found_in", "tested_in"], sort=False)
        return [rows for _, rows in pairs]


def report(result: Subnetworks, draw: int | None = None) -> Report:
    """The page of a result, with its tables, figures and GraphML.

    Parameters
    ----------
    result : Subnetworks
        What `subnetworks` returned.
    draw : optional
        How many of the best subnetworks to draw. By default as many as the call asked for.

    Returns
    -------
    Report
        With `tables`, `figures` and `write(folder)`.

    Examples
    --------
    >>> study = mstknn.subnetworks.planted_study(genes=60)
    >>> found = mstknn.subnetworks.subnetworks(
    ...     study.expression, study.samples, label="class", case="case", network=study.network,
    ...     max_markers=2, baselines="none", folds=0,
    ... )
    >>> list(mstknn.subnetworks.report(found, draw=0).figures)
    ['power']
    """
    settings = copy(result.settings)
    if draw is not None:
        vars(settings)["draw"] = whole_number("`draw`", draw, 0)
    return replace(result, settings=settings).report()


def marker_graph(result: Subnetworks) -> "nx.Graph":
    """The subnetworks as one NetworkX graph, with a component for each.

    Parameters
    ----------
    result : Subnetworks
        What `subnetworks` returned.

    Returns
    -------
    networkx.Graph
        Nodes have the network's ids, and the attributes name, row, marker, direction and t.

    Examples
    --------
    >>> study = mstknn.subnetworks.planted_study(genes=60)
    >>> found = mstknn.subnetworks.subnetworks(
    ...     study.expression, study.samples, label="class", case="case", network=study.network,
    ...     max_markers=2, baselines="none", folds=0,
    ... )
    >>> len(mstknn.subnetworks.marker_graph(found)) == len(found.genes)
    True
    """
    import networkx as nx

    graph = nx.Graph()
    genes = result.genes[["gene_id", "gene", "row", "marker", "direction", "t"]]
    for id_, gene, row, marker, direction, t in genes.itertuples(index=False):
        texts = {"name": gene, "row": row, "marker": marker, "direction": direction}
        graph.add_node(printable(id_), **{k: printable(v) for k, v in texts.items()}, t=float(t))
    for marker, a, b in result.edges.itertuples(index=False):
        graph.add_edge(printable(a), printable(b), marker=marker)
    return graph


def _verdicts(result: Subnetworks) -> Iterator[Finding]:
    first = result.cohorts[0]
    found = f"Found {counted(len(result.markers), 'subnetwork')}, with {len(result.genes):,} genes"
    control, case = (f"{first.label}={name}" for name in first.classes)
    classes = f"{first.cases:,} samples with {case} from {first.controls:,} with {control}"
    if first.why_untested:
        yield untested(first.why_untested, f"{found}, chosen to tell {classes}.")
    for table in result._experiments():
        ours = table.iloc[0]
        source, target, is_clear = ours["found_in"], ours["tested_in"], ours["low"] > 0.5
        area = f"AUC {ours['auc']:.2f} (roughly {ours['low']:.2f} to {ours['high']:.2f})"
        if source == target == first.name:
            start = f"{found}. On held-out samples, such subnetworks"
            end = f"tell {classes}: {area}, where 0.5 is guessing and 1 is perfect."
            yield verdict(is_clear, found=f"{start} {end}", nothing=f"{start} do not clearly {end}")
            if len(table) > 1:
                yield _against_rivals(ours, table[1:])
        else:
            where = "Within" if source == target else f"Found in {source} and tested in"
            text = f"{where} {target}: {area}"
            yield f"{text}." if is_clear else Caution(f"{text}, not clearly above guessing.")


def _directions(genes: pd.DataFrame, second: Cohort) -> Finding:
    """Weak genes take either side by chance, so each counts by its t."""
    agreement = genes["t"] * genes["t_second"]
    same = int((agreement > 0).sum())
    text = (
        f"Each cohort's AUC fits the genes' directions anew. In {second.name}, whose cases have "
        f"{second.label}={second.classes[1]}, {same:,} of {len(genes):,} genes go the same way."
    )
    if agreement.sum() > 0:
        return text
    return Caution(f"{text} The stronger ones do not, so that is no replication.")


def _against_rivals(ours: pd.Series, rivals: pd.DataFrame) -> str:
    areas = (
        f"{LABELS[kind]} {f'{area:.2f}' if count else '(none found)'}"
        for kind, area, count in rivals[["type", "auc", "markers"]].to_numpy()
    )
    text = f"By the same test: {', '.join(areas)}."
    is_close = ((rivals["low"] <= ours["high"]) & (rivals["high"] >= ours["low"])).all()
    return f"{text} Their intervals overlap that of the subnetworks." if is_close else text


def _about_cohort(cohort: Cohort, network: str) -> Iterator[Finding]:
    for caution in cohort.cautions:
        yield Caution(f"In {cohort.name}: {caution}")
    counts = cohort.coverage
    if counts.translated is not None:
        text = (
            f"{counts.translated:,} of the {counts.names:,} gene names in {cohort.name} "
            f"({counts.translated / counts.names:.0%}) translate to the network's kind of id"
        )
        if counts.translated >= _WELL_TRANSLATED * counts.names:
            yield f"{text}."
        else:
            yield Caution(f"{text}. The rest may be outdated, and were not used.")
    yield (
        f"Of the {counts.proteins:,} proteins in {network}, {cohort.name} measures "
        f"{counts.measured:,}. The search had the {counts.connected:,} that are joined by "
        f"{counted(counts.edges, 'interaction')}."
    )


def _markers(result: Subnetworks) -> Iterator[Part]:
    from networkx import generate_graphml

    yield (
        "A subnetwork is a connected set of proteins whose genes, taken together, separate the "
        "classes. Its activity in a sample sums their evidence that the sample is a case. No gene "
        "is in two subnetworks."
    )
    yield Table("markers", result.markers, "The subnetworks, best first.", _MARKERS, 10)
    names = result.markers["marker"][: result.settings.draw].tolist()
    drawings = [
        Figure(
            f"markers-from-{first + 1}",
            figures.markers_figure(result.genes, result.edges, names[first:][:_DRAWN_TOGETHER]),
            "Lines are interactions. A pale gene links the others, or differs between the classes "
            "in its spread more than in its mean.",
            main=bool(result.cohorts[0].why_untested) and not first,
        )
        for first in range(0, len(names), _DRAWN_TOGETHER)
    ]
    yield from drawings[:1]
    yield Section("More drawings", drawings[1:], folded=True)
    lines = ['<?xml version="1.0" encoding="UTF-8"?>', *generate_graphml(marker_graph(result)), ""]
    yield File("markers.graphml", "\n".join(lines), "All subnetworks, for Cytoscape:")
    yield Table("genes", result.genes, "Their genes, with the row that measured each:", rows=0)
    activity = result.activity.reset_index(allow_duplicates=True)
    yield Table("activity", activity, "Each subnetwork's activity in each sample:", rows=0)
    yield Table("all_markers", result.all_markers, "The markers of every type:", rows=0)
    yield from page.gene_files(result.gene_lists())


def _accuracy(result: Subnetworks) -> Iterator[Part]:
    yield (
        f"The samples were split into {result.folds['fold'].max()} parts, called folds. Each was "
        "held out while the others alone found the markers, fitted a logistic regression and "
        "chose which markers it should use. Only lists of genes pass between cohorts."
    )
    auc, errors = result._unswept(result.auc), result._unswept(result.errors)
    yield Figure(
        "auc",
        figures.by_cohorts(figures.draw_auc, auc, 1.2 + 0.3 * auc["type"].nunique()),
        "The AUC is the chance that a case scores above a control, when the search saw neither. "
        "Bars are rough 95% intervals, and the dashed line is guessing.",
        main=not result.cohorts[0].why_untested,
    )
    yield Table("auc", result.auc, "The accuracy of each type of marker.", _EXPERIMENTS)
    yield Table("folds", result.folds, "Every fold:", rows=0)
    if len(errors):  # There are none if no fold had a marker.
        shares = {c.name: c.cases / (c.cases + c.controls) for c in result.cohorts}
        figure = figures.by_cohorts(partial(figures.draw_errors, case_shares=shares), errors)
        caption = "The held-out error, when the cut is set to catch a given share of the cases."
        yield Figure("errors", figure, caption)
        yield Table("errors", result.errors, "The same as numbers:", rows=0)


def _power(result: Subnetworks) -> Iterator[Part]:
    yield Figure(
        "power",
        figures.by_cohorts(figures.draw_power, result._unswept(result.power)),
        "The mean power of the best markers. It grows with their genes, and is measured on the "
        "samples that they were fitted to, even in a second cohort. So it is no test: the dashed "
        "line is what the same search made of one random shuffle of the classes.",
    )
    yield Table("power", result.power, "The same as numbers:", rows=0)
    if result.settings.sweep:
        power, auc = (table.dropna(subset="theta") for table in (result.power, result.auc))
        yield Figure(
            "theta",
            figures.sweep_figure(power, auc),
            "A low theta favours correlated genes, and a high one genes that separate the classes "
            "alone. Bars are rough 95% intervals. The best of several AUCs is too high an estimate "
            "for the theta that gave it.",
        )


def _overlap(overlap: pd.DataFrame) -> Iterator[Part]:
    if len(overlap):
        caption = (
            "The genes that both cohorts' markers cover. Some overlap arises by chance: any search "
            "favours well-connected proteins, and a small network leaves little choice."
        )
        yield Table("overlap", overlap, caption, _EXPERIMENTS)


def _enrichment(terms: pd.DataFrame | None) -> Iterator[Part]:
    if terms is not None:
        best = terms.groupby("marker", sort=False).head(3)
        shown = {"marker": Column("Subnetwork")} | term_columns(best, ENRICHMENT_COLUMNS)
        yield (
            "Each subnetwork is tested against the genes that the search could have chosen. A set "
            "needs three of its genes, and an adjusted p of at most 0.05. Interacting proteins "
            "share functions, so this says what a subnetwork does, not that it tracks the classes."
        )
        yield Table(None, best, "The best three gene sets of each subnetwork.", shown, 20)
        yield Table("enrichment", terms, "All enriched gene sets:", rows=0)
