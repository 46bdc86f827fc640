"""The subpathway report."""

import math

import pandas as pd

from mstknn._support.notes import counted, listing
from mstknn.pages.page import Caution, Figure, File, Part, Report, Section, Table
from mstknn.pages.repeating import commands
from mstknn.subpathways.disease import DiseaseDistances
from mstknn.subpathways.propagation import DAMPING
from mstknn.subpathways.reporting import figures
from mstknn.subpathways.reporting.drawing import excerpt
from mstknn.subpathways.reporting.wording import CHANCE, describe_search, describe_structure
from mstknn.subpathways.reporting.xgmml import xgmml
from mstknn.subpathways.run import Subpathways, subpathways
from mstknn.subpathways.terms import term_titles

_NAMED, _DRAWN_NODES, _NEAR_MISSES = 3, 40, 20
_STRUCTURE_COLUMNS = ["structure", "calibrated_p", "holm_p", "type", "size", "state", "nodes"]
_TERM_COLUMNS = ["structure", "adjusted_p", "overlap", "size", "term", "genes", "source"]
_PATHWAY_COLUMNS = ["adjusted_p", "state", "title", "pathway", "p_ora", "p_accumulation"]


def report(result: Subpathways) -> Report:
    sections = [
        Section("Structures", _structures(result)),
        Section("Pathways", _pathways(result)),
        Section("Chance", _chance(result)),
        Section("Nodes and edges", _graph(result)),
    ]
    if result.disease:
        caption = "Steps to the nearest structure, along or against the edges; blank if none leads."
        table = Table("disease_genes", result.disease.genes, caption)
        sections.insert(2, Section("Disease genes", [_describe_disease(result.disease), table]))
    return Report(
        "Perturbed subpathways",
        _findings(result),
        sections,
        commands("subpathways", result.settings, subpathways),
        result.settings | {"max_p": result.extraction.query.largest_p},
    )


def _findings(result: Subpathways) -> list[str | Caution]:
    contrast, query = result.perturbation.contrast, result.extraction.query
    pathways = result.pathways
    findings: list[str | Caution] = [f"In {contrast.name}, {contrast.counts()}."]
    findings += map(Caution, contrast.doubts())
    significant = pathways[pathways["adjusted_p"] <= query.pathway_p]
    if len(pathways) > 1:
        titles = significant["title"] + " (" + significant["state"] + ")"
        findings.append(
            f"{len(significant):,} of {len(pathways):,} pathways have an adjusted p of at most "
            f"{query.pathway_p:g}{f': {listing(titles, _NAMED)}' if len(titles) else ''}."
        )
    findings += describe_search(result.extraction)
    for name in result.leading[: _NAMED if len(result.structures) else 0]:
        terms = result.terms[result.terms["structure"] == name]
        enriched = f" Enriched in {listing(term_titles(terms), 2)}." if len(terms) else ""
        findings.append(describe_structure(result.structure(name)) + enriched)
    if result.disease:
        findings.append(_describe_disease(result.disease))
    return [*findings, Caution(CHANCE)]


def _describe_disease(disease: DiseaseDistances) -> str:
    inside = int((disease.genes["distance"] == 0).sum())
    text = f"The structures hold {inside:,} of {counted(len(disease.genes), 'disease gene')}."
    if not math.isnan(disease.mean_distance):
        text += (
            f" On average these are {disease.mean_distance:.2f} steps from a structure, against "
            f"{disease.mean_distance_of_all:.2f} for all genes."
        )
    if disease.reachable_pairs:
        text += (
            f" Within the structures, one leads to another in "
            f"{counted(disease.reachable_pairs, 'case')}, in {disease.mean_pair_distance:.2f} "
            "steps on average."
        )
    return text


def _structures(result: Subpathways) -> list[Part]:
    caption = "Best first. Judge by calibrated_p, since noise too can have a small holm_p."
    parts: list[Part] = [Table("structures", result.structures, caption, _STRUCTURE_COLUMNS, 200)]
    if result.structures.empty:
        if len(best := result.extraction.candidates.head(_NEAR_MISSES)):
            parts.append(
                Table(None, best, "The best structures, none of which passes.", _STRUCTURE_COLUMNS)
            )
        return [*parts, Table("terms", result.terms, "Enriched terms.")]
    parts.append(
        "These are the best structures that overlap little. Red nodes are pushed up and blue ones "
        "down; the root has a thick ring. Arrows activate, bars inhibit, and pale edges have no "
        "sign. Where the signs do not follow along an edge, it joins two perturbations that have "
        "separate causes."
    )
    for name in result.leading:
        structure = result.structure(name)
        caption = describe_structure(structure, _DRAWN_NODES)
        drawing = figures.structure_figure(excerpt(structure, _DRAWN_NODES))
        parts.append(Figure(f"structure-{name}", drawing, caption))
        parts.append(File(f"structure-{name}.xgmml", xgmml(structure), f"{name} for Cytoscape:"))
    caption = (
        "Terms with an adjusted p of at most 0.05 that cover a third of a structure's annotated "
        f"genes, for the first {result.settings['enriched']:,} structures and those drawn. Linked "
        "genes share pathways by construction, so read these as labels."
    )
    titled = result.terms.assign(term=term_titles(result.terms))
    return [
        *parts,
        Table(None, titled, caption, _TERM_COLUMNS, 200),
        Table("terms", result.terms, "All these terms, with their ids:", rows=0),
    ]


def _pathways(result: Subpathways) -> list[Part]:
    drawing = figures.pathway_figure(result.pathways, result.extraction.query.pathway_p)
    return [
        Figure(
            "pathways", drawing, "The most perturbed pathways. The dotted line is the threshold."
        ),
        Table(
            "pathways",
            result.pathways,
            "Each pathway on its own graph. The test combines its share of differential genes "
            "(p_ora) with the perturbation that its nodes pass on (p_accumulation).",
            _PATHWAY_COLUMNS,
        ),
    ]


def _chance(result: Subpathways) -> list[Part]:
    extraction = result.extraction
    roots = "the given nodes" if extraction.query.independent else "every significant node"
    caption = (
        f"The best score in each of {result.perturbation.permutations:,} shuffles of the fold "
        f"changes, searched from {roots}; 0 where there is no structure. The line is the best of "
        "the study, searched in the same way."
    )
    return [
        "A structure's nodes are chosen for their small p-values, so their combined p-value is "
        "small even in noise. The calibrated p-value is the share of shuffles with any structure "
        f"that ranks as high. Holm's adjustment counts all {extraction.tested:,} distinct "
        "structures, but knows nothing of that choice.",
        Figure("calibration", figures.calibration_figure(extraction), caption),
    ]


def _graph(result: Subpathways) -> list[Part]:
    graph, nodes = result.perturbation.graph, result.perturbation.nodes
    parts: list[Part] = [f"The meta-pathway merges {graph.describe()}."]
    if graph.excluded:
        parts.append(f"Left out: {listing(graph.excluded, 10)}.")
    if damped := int(nodes["damped"].sum()):
        parts.append(
            f"{counted(damped, 'node')} lie on cycles that no weight leaves, where a perturbation "
            f"would circle for ever. Their edges are multiplied by {DAMPING}; see column damped."
        )
    edges, ids = result.extraction.union()[1], nodes["id"].to_numpy()
    edges = pd.DataFrame(edges).assign(source=ids[edges["source"]], target=ids[edges["target"]])
    return [
        *parts,
        Table("nodes", result.nodes, "Every node. Its p-value is not adjusted.", rows=200),
        Table("edges", edges, "The edges of all structures that pass, by node id:", rows=0),
    ]
