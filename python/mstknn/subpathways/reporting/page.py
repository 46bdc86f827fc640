"""The subpathway report."""

from collections.abc import Iterator

import pandas as pd

from mstknn._support.notes import counted, listing
from mstknn.genes.lists import list_files
from mstknn.pages.page import Column, Figure, File, Part, Report, Section, Table
from mstknn.subpathways.propagation import DAMPING
from mstknn.subpathways.reporting import figures, wording
from mstknn.subpathways.reporting.drawing import excerpt
from mstknn.subpathways.reporting.xgmml import xgmml
from mstknn.subpathways.result import Subpathways
from mstknn.subpathways.terms import term_titles

_NEAR_MISSES = 20
_PATHWAY_COLUMNS = {
    "title": Column("Pathway"),
    "adjusted_p": Column(
        "Adjusted p", "The two p-values combined, allowing for the number of pathways."
    ),
    "state": Column(
        "State", "Activated if its nodes are pushed up on the whole, and inhibited if down."
    ),
    "differential": Column("Differential genes", "Those whose fold change passes the threshold."),
    "measured": Column("Measured genes"),
    "p_ora": Column("p of the count", "The chance of so many differential genes."),
    "p_accumulation": Column("p of the flow", "The chance that its edges pass on so much change."),
    "pathway": Column("Id"),
}
_DISEASE_COLUMNS = {
    "name": Column("Gene"),
    "distance": Column(
        "Steps", "To the nearest structure, along or against the edges; blank if none leads there."
    ),
    "p": wording.NODE_COLUMNS["p"],
}


def report(result: Subpathways) -> Report:
    """The page of a result, with its tables, figures and XGMML.

    Parameters
    ----------
    result : Subpathways
        What `subpathways` returned.

    Returns
    -------
    Report
        With `tables`, `figures` and `write(folder)`.

    Examples
    --------
    >>> made = mstknn.subpathways.example()
    >>> found = mstknn.subpathways.subpathways(
    ...     made.contrasts["noise"], pathways=made.pathways, permutations=99
    ... )
    >>> len(mstknn.subpathways.report(found).tables["pathways"])
    12
    """
    parts = {
        "Structures": _structures(result),
        "Whole pathways": _pathways(result),
        "Disease genes": _disease(result),
        "Chance": _chance(result),
        "Nodes and edges": _graph(result),
    }
    return Report(
        "Perturbed subpathways",
        result.findings(),
        [Section(title, filled) for title, some in parts.items() if (filled := list(some))],
        list(filter(None, [result.settings.command()])),
        result.settings.as_dict() | {"max_p": result.extraction.query.largest_p},
    )


def _structures(result: Subpathways) -> Iterator[Part]:
    columns, passing = wording.structure_columns(result.extraction), result.structures
    yield f"{wording.PERTURBATION} {wording.STRUCTURE}"
    if passing.empty:
        yield Table("structures", passing, "Significant structures.", columns)
        if len(best := result.extraction.candidates.head(_NEAR_MISSES)):
            yield Table(None, best, "The best structures, none of which passes.", columns)
        yield Table("terms", result.terms, "Their enriched terms.", rows=0)
        return
    yield Table("structures", passing, "Best first. Many overlap.", columns, 20)
    for place, name in enumerate(result.leading):
        structure = result.structure(name)
        if place == 1:
            yield "These are the next best structures that overlap little."
        size, drawn = len(structure.nodes), figures.DRAWN_NODES
        drawing = figures.structure_figure(excerpt(structure, drawn))
        caption = f"Structure {name}" + (size > drawn) * f": the {drawn} nodes nearest its root"
        caption += "." if place else f", the best. {wording.KEY}"
        yield Figure(f"structure-{name}", drawing, caption, main=not place)
        yield File(f"structure-{name}.xgmml", xgmml(structure), f"{name} for Cytoscape:")
    caption = (
        "Terms with an adjusted p of at most 0.05 that cover a third of a structure's annotated "
        f"genes, for the first {result.settings.enriched:,} structures and those drawn. Linked "
        "genes share pathways by construction, so read these as labels."
    )
    titled = result.terms.assign(term=term_titles(result.terms))
    columns = {"structure": Column("Structure")} | wording.TERM_COLUMNS
    yield Table(None, titled, caption, columns, 20, part_of="terms")
    yield Table("terms", result.terms, "All these terms, with their ids:", rows=0)


def _pathways(result: Subpathways) -> Iterator[Part]:
    yield Figure(
        "pathways",
        figures.pathway_figure(result.pathways, result.settings.pathway_p),
        "The most perturbed pathways. Bars that cross the dotted line are significant. A pathway "
        "is activated if its nodes are pushed up on the whole, and inhibited if down.",
        main=result.structures.empty,
    )
    yield Table(
        "pathways", result.pathways, "Each pathway is tested by itself.", _PATHWAY_COLUMNS, 20
    )


def _disease(result: Subpathways) -> Iterator[Part]:
    if disease := result.disease:
        if disease.reachable_pairs:
            yield (
                "Within the structures, one disease gene leads to another in "
                f"{counted(disease.reachable_pairs, 'case')}, in {disease.mean_pair_distance:.2f} "
                "steps on average."
            )
        yield Table("disease_genes", disease.genes, "Nearest first.", _DISEASE_COLUMNS)


def _chance(result: Subpathways) -> Iterator[Part]:
    roots = "the given nodes" if result.settings.independent else "every significant node"
    yield (
        "A structure's nodes are chosen for their small p-values, so even in noise they score "
        "well together. The search is therefore repeated on shuffled fold changes, and the "
        "calibrated p is the share of shuffles with any structure that ranks as high."
    )
    yield wording.CHANCE
    yield Figure(
        "calibration",
        figures.calibration_figure(result.extraction),
        f"The best score (-ln of the nodes' combined p) in each of "
        f"{result.perturbation.permutations:,} shuffles, searched from {roots}; 0 where there is "
        "no structure. The line is the best of the study, searched in the same way.",
    )


def _graph(result: Subpathways) -> Iterator[Part]:
    graph, nodes = result.perturbation.graph, result.perturbation.nodes
    yield f"The search ran on one graph that merges {graph.describe()}."
    if graph.excluded:
        yield f"Left out, as `exclude` says: {listing(graph.excluded, 10)}."
    if damped := int(nodes["damped"].sum()):
        yield (
            f"{counted(damped, 'node')} lie on closed loops, where a perturbation would circle for "
            f"ever. Their edges pass on {DAMPING:.0%} of it, and nodes.tsv marks them as damped."
        )
    edges, ids = result.extraction.union()[1], nodes["id"].to_numpy()
    edges = pd.DataFrame(edges).assign(source=ids[edges["source"]], target=ids[edges["target"]])
    columns = wording.NODE_COLUMNS | {"kind": Column("Kind"), "id": Column("Id")}
    yield Table("nodes", result.nodes, "Every node, smallest p first.", columns, 20)
    yield Table("edges", edges, "The edges of all structures that pass, by node id:", rows=0)
    if len(result.structures):
        yield from (File(*file) for file in list_files(result.gene_lists()))
