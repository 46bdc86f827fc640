"""The report of subnetwork markers."""

from collections.abc import Iterator

from mstknn._support.options import whole_number
from mstknn.pages.page import Caution, Figure, File, Part, Report, Section, Table
from mstknn.pages.repeating import commands
from mstknn.subnetworks.reporting import figures
from mstknn.subnetworks.reporting.findings import at_main_theta, findings
from mstknn.subnetworks.reporting.graphs import graphml_text, marker_graph
from mstknn.subnetworks.result import Subnetworks
from mstknn.subnetworks.run import subnetworks

_DRAWN, _DRAWN_TOGETHER = 12, 4


def report(result: Subnetworks, draw: int = _DRAWN) -> Report:
    """The page with its tables, figures and GraphML. The best `draw` markers are drawn."""
    parts = {
        "Markers": _markers(result, whole_number("--draw", draw, 0)),
        "Held-out accuracy": _accuracy(result),
        "Discriminative power": _power(result),
        "Theta": _sweep(result),
        "Overlap": _overlap(result),
        "Enrichment": _enrichment(result),
    }
    sections = [Section(title, filled) for title, some in parts.items() if (filled := list(some))]
    settings = result.settings | {"draw": draw}
    repeat = commands("subnetworks", settings, subnetworks, report)
    return Report("Subnetwork markers", list(findings(result)), sections, repeat, settings)


def _markers(result: Subnetworks, draw: int) -> Iterator[Part]:
    graph = marker_graph(result)
    yield (
        "A marker is a connected set of proteins whose genes, taken together, separate the "
        "classes. Its activity in a sample sums their evidence that this is a case, and its power "
        "is the absolute t statistic of that activity. No gene is in two markers. They are in "
        "order of score, which is that of the best path of strong, correlated genes in each. "
        "Unlike power, it does not reward a marker for being large."
    )
    caption = "The markers, with how many of their genes are up and down in cases."
    yield Table("markers", result.markers, caption, list(result.markers.columns.drop("gene_ids")))
    drawn, limit = result.markers.head(draw), float(result.genes["t"].abs().quantile(0.98))
    for first in range(0, len(drawn), _DRAWN_TOGETHER):
        some = drawn.iloc[first : first + _DRAWN_TOGETHER]
        yield Figure(
            f"markers-from-{first + 1}",
            figures.drawings(graph, some, limit),
            "Lines are interactions. A pale gene links the others, or differs between the classes "
            "in its spread more than in its mean.",
        )
    yield File("markers.graphml", graphml_text(graph), "All markers, for Cytoscape:")
    yield Table("genes", result.genes, "Their genes, with the row that measured each:", rows=0)
    activity = result.activity.reset_index(allow_duplicates=True)
    yield Table("activity", activity, "Each marker's activity in each sample:", rows=0)
    yield Table("all_markers", result.all_markers, "The markers of every type:", rows=0)


def _accuracy(result: Subnetworks) -> Iterator[Part]:
    if result.auc.empty:
        return
    across = " Across cohorts, only the lists of genes carry over." * (len(result.cohorts) > 1)
    yield (
        f"The samples were split into {result.settings['folds']} folds. Each was held out while "
        "the others alone found the markers, fitted a logistic regression and chose which markers "
        f"it should use.{across} The AUC is the chance that a held-out case scores above a "
        "held-out control."
    )
    yield Figure(
        "auc",
        figures.auc_figure(at_main_theta(result.auc, result)),
        "The mean over folds, with a rough 95% interval. The dotted line is chance.",
    )
    caption = "The AUCs, with the markers that a fold had and those that it used, on average."
    yield Table("auc", result.auc, caption)
    yield Table("folds", result.folds, "Every fold:", rows=0)
    if (errors := at_main_theta(result.errors, result)).empty:  # No fold had a marker.
        return
    prevalences = {c.name: c.cases / (c.cases + c.controls) for c in result.cohorts}
    yield Figure(
        "errors",
        figures.error_figure(errors, prevalences),
        "The share of samples misclassified, when the cut is set to catch a given share of cases.",
    )
    yield Table("errors", result.errors, "The same as numbers:", rows=0)


def _power(result: Subnetworks) -> Iterator[Part]:
    yield Caution(
        "These figures flatter. Activities are fitted to the samples that they score, even in a "
        "second cohort, and the more genes a marker has the more it gains by that. Judge the "
        "types of marker by their held-out accuracy."
    )
    yield Figure(
        "power",
        figures.power_figure(at_main_theta(result.power, result)),
        "The mean power of the best K markers. The dashed line is what the same search made of "
        "one random shuffle of the classes.",
    )
    yield Table("power", result.power, "The same as numbers:", rows=0)


def _sweep(result: Subnetworks) -> Iterator[Part]:
    if result.settings["sweep"]:
        power, auc = (table.dropna(subset="theta") for table in (result.power, result.auc))
        yield Figure(
            "theta",
            figures.sweep_figure(power, auc),
            "A low theta favours correlated genes, and a high one genes that are powerful alone. "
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
        )


def _enrichment(result: Subnetworks) -> Iterator[Part]:
    if result.enrichment is not None:
        shown = ["marker", "term", "size", "overlap", "adjusted_p", "genes"]
        best = result.enrichment.groupby("marker", sort=False).head(3)
        if not best["description"].str.fullmatch("|https?://.*").all():
            shown.insert(2, "description")
        yield (
            "Each marker is tested against the genes that the search could have chosen. A term "
            "needs three of its genes, and p at most 0.05 after adjusting for its file's terms."
        )
        yield Table(None, best, "The best three terms of each marker.", shown)
        yield Table("enrichment", result.enrichment, "All enriched terms:", rows=0)
