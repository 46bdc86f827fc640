"""The report of subnetwork markers."""

from collections.abc import Iterator
from copy import copy

from mstknn._support.options import whole_number
from mstknn.genes.lists import list_files
from mstknn.pages.page import Column, Figure, File, Part, Report, Section, Table
from mstknn.subnetworks.reporting import figures
from mstknn.subnetworks.reporting.findings import at_main_theta
from mstknn.subnetworks.reporting.graphs import graphml_text, marker_graph
from mstknn.subnetworks.result import Subnetworks

_DRAWN_TOGETHER = 4
_MARKERS = {
    "marker": Column("Subnetwork"),
    "score": Column(
        "Score",
        "That of its best path of genes that separate the classes and are correlated. It orders "
        "the subnetworks, and does not reward size.",
    ),
    "power": Column(
        "Power",
        "The absolute t statistic of its activity between the classes, in the samples that chose "
        "it. It is high in noise too.",
    ),
    "size": Column("Size", "Its number of genes."),
    "up": Column("Up in cases"),
    "down": Column("Down in cases"),
    "genes": Column("Genes", "The most changed first."),
}
_TYPE = {
    "type": Column(
        "Type of marker",
        "Single genes are the best genes of the subnetworks, used alone. Gene sets are the best "
        "of those given. Greedy subnetworks grow from each gene by adding its best neighbours.",
    )
}
_COHORTS = {"found_in": Column("Found in"), "tested_in": Column("Tested in")}
_THETA = {
    "theta": Column(
        "Theta",
        "How much it counts that genes separate the classes, against their being correlated.",
    )
}
_AUC = {
    "auc": Column("AUC", "The mean over the folds."),
    "low": Column("From", "With To, a rough 95% interval."),
    "high": Column("To"),
    "markers": Column("Markers found", "In a fold, on average."),
    "selected": Column("Markers used", "By the classifier of a fold, on average."),
}
_OVERLAP = {
    "overlap": Column("Share in both", "Of the genes that either cohort chose."),
    "shared": Column("Genes in both"),
    "genes_in_first": Column("Genes in the first"),
    "genes_in_second": Column("Genes in the second"),
}
_TERMS = {
    "marker": Column("Subnetwork"),
    "term": Column("Gene set"),
    "adjusted_p": Column("Adjusted p", "Allowing for all sets of its file (Benjamini-Hochberg)."),
    "overlap": Column("Genes shared"),
    "size": Column("Size of set", "Among the genes that the search could have chosen."),
    "genes": Column("Genes"),
}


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
    parts = {
        "Subnetworks": _markers(result, settings.draw),
        "Held-out accuracy": _accuracy(result),
        "Power": _power(result),
        "Theta": _sweep(result),
        "Overlap": _overlap(result),
        "Enrichment": _enrichment(result),
    }
    sections = [Section(title, filled) for title, some in parts.items() if (filled := list(some))]
    commands = list(filter(None, [settings.command()]))
    return Report("Subnetwork markers", result.findings(), sections, commands, settings.as_dict())


def _markers(result: Subnetworks, draw: int) -> Iterator[Part]:
    yield (
        "A subnetwork is a connected set of proteins whose genes, taken together, separate the "
        "classes. Its activity in a sample sums their evidence that the sample is a case. No gene "
        "is in two subnetworks."
    )
    yield Table("markers", result.markers, "The subnetworks, best first.", _MARKERS, 20)
    drawn = result.markers.head(draw)
    for first in range(0, len(drawn), _DRAWN_TOGETHER):
        yield Figure(
            f"markers-from-{first + 1}",
            figures.drawings(result, drawn.iloc[first : first + _DRAWN_TOGETHER]),
            "Lines are interactions. A pale gene links the others, or differs between the classes "
            "in its spread more than in its mean.",
            main=result.auc.empty and not first,
        )
    graph = graphml_text(marker_graph(result))
    yield File("markers.graphml", graph, "All subnetworks, for Cytoscape:")
    yield Table("genes", result.genes, "Their genes, with the row that measured each:", rows=0)
    activity = result.activity.reset_index(allow_duplicates=True)
    yield Table("activity", activity, "Each subnetwork's activity in each sample:", rows=0)
    yield Table("all_markers", result.all_markers, "The markers of every type:", rows=0)
    yield from (File(*file) for file in list_files(result.gene_lists()))


def _accuracy(result: Subnetworks) -> Iterator[Part]:
    if result.auc.empty:
        return
    has_second = len(result.cohorts) > 1
    yield (
        f"The samples were split into {result.folds['fold'].max()} parts, called folds. Each was "
        "held out while the others alone found the markers, fitted a logistic regression and "
        "chose which markers it should use."
    ) + has_second * " Across cohorts, only the lists of genes carry over."
    yield Figure(
        "auc",
        figures.auc_figure(at_main_theta(result.auc, result)),
        "The AUC is the chance that a case scores above a control, when the search saw neither. "
        "Bars are rough 95% intervals, and the dotted line is guessing.",
        main=True,
    )
    columns = _TYPE | (_THETA if result.settings.sweep else {}) | _AUC
    columns |= _COHORTS if has_second else {}
    yield Table("auc", result.auc, "The accuracy of each type of marker.", columns)
    yield Table("folds", result.folds, "Every fold:", rows=0)
    if (errors := at_main_theta(result.errors, result)).empty:  # No fold had a marker.
        return
    prevalences = {c.name: c.cases / (c.cases + c.controls) for c in result.cohorts}
    yield Figure(
        "errors",
        figures.error_figure(errors, prevalences),
        "The held-out samples that are misclassified, when the cut is set to catch a given share "
        "of the cases.",
    )
    yield Table("errors", result.errors, "The same as numbers:", rows=0)


def _power(result: Subnetworks) -> Iterator[Part]:
    yield (
        "A marker's power is the absolute t statistic of its activity between the classes. It is "
        "measured on the samples that it was fitted to, even in a second cohort, and grows with "
        "the number of genes. So it describes a marker, and only held-out accuracy tests it."
    )
    yield Figure(
        "power",
        figures.power_figure(at_main_theta(result.power, result)),
        "The mean power of the best markers. The dashed line is what the same search made of "
        "one random shuffle of the classes.",
    )
    yield Table("power", result.power, "The same as numbers:", rows=0)


def _sweep(result: Subnetworks) -> Iterator[Part]:
    if result.settings.sweep:
        power, auc = (table.dropna(subset="theta") for table in (result.power, result.auc))
        yield Figure(
            "theta",
            figures.sweep_figure(power, auc),
            "Theta is a weight in the search: a low one favours correlated genes, and a high one "
            "genes that separate the classes alone. "
            "Bars are rough 95% intervals. The best of several AUCs is too high an estimate for "
            "the theta that gave it.",
        )


def _overlap(result: Subnetworks) -> Iterator[Part]:
    if len(result.overlap):
        yield Table(
            "overlap",
            result.overlap,
            "The genes that each cohort's markers cover, and the share of them that both cover. "
            "Some overlap arises by chance: any search favours well-connected proteins, and a "
            "small network leaves little choice.",
            _TYPE | (_THETA if result.settings.sweep else {}) | _OVERLAP,
        )


def _enrichment(result: Subnetworks) -> Iterator[Part]:
    if result.enrichment is not None:
        best, shown = result.enrichment.groupby("marker", sort=False).head(3), _TERMS
        if not best["description"].str.fullmatch("|https?://.*").all():
            shown = shown | {"description": Column("Description")}
        yield (
            "Each subnetwork is tested against the genes that the search could have chosen. A set "
            "needs three of its genes, and an adjusted p of at most 0.05. Interacting proteins "
            "share functions, so this says what a subnetwork does, not that it tracks the classes."
        )
        yield Table(None, best, "The best three gene sets of each subnetwork.", shown, 20)
        yield Table("enrichment", result.enrichment, "All enriched gene sets:", rows=0)
