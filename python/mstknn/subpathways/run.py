"""The whole analysis, from files to enriched structures and their page."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from mstknn._support.messages import counted, listing
from mstknn._support.progress import Monitor
from mstknn._support.settings import called_with, takes
from mstknn.genes.lists import GeneList, NamesGenes
from mstknn.io import read_annotation
from mstknn.pages import page
from mstknn.pages.figures import Axes, panels
from mstknn.pages.page import Caution, Column, Figure, File, Finding, Part, Report, Section, Table
from mstknn.pages.result import Result
from mstknn.pages.result import report as report
from mstknn.pages.terms import ENRICHMENT_COLUMNS, term_columns, term_labels
from mstknn.subpathways import drawing, wording
from mstknn.subpathways.extraction import Extraction, Structure, extract
from mstknn.subpathways.graph import meta_pathway
from mstknn.subpathways.perturbation import Perturbation, perturb
from mstknn.subpathways.propagation import DAMPING
from mstknn.subpathways.settings import (
    Changes,
    MetaPathwaySettings,
    Preparation,
    Query,
    Shuffles,
    SubpathwaysSettings,
)
from mstknn.subpathways.terms import DiseaseDistances, Enricher, disease_distances, disease_nodes

_NAMED, _NEAR_MISSES = 3, 10
_DRAWN_STRUCTURES, _DRAWN_NODES, _DRAWN_PATHWAYS = 6, 40, 15
_PATHWAY_COLUMNS = {
    "title": Column("Pathway"),
    "adjusted_p": Column(
        "Adjusted p",
        "The two p-values combined, allowing for the number of pathways. With a matrix, "
        "it is at least the p of its best node against shuffled classes.",
    ),
    "state": wording.STATE,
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


@dataclass(frozen=True, eq=False)
class Subpathways(Result, NamesGenes):
    """The structures, or connected pieces of pathways, that a contrast perturbs.

    Attributes
    ----------
    extraction : Extraction
        Every structure that was listed, whether or not it passes the filter.
    leading : list of str
        The ids of the best structures that pass and overlap little.
    terms : DataFrame
        The terms that those and the first `enriched` structures are enriched in.
    enricher
        What `terms_of` tests with.
    disease : optional
        How near the `disease_genes` lie.
    settings : SubpathwaysSettings
        The options of the call.

    Examples
    --------
    >>> made = mstknn.subpathways.example()
    >>> found = mstknn.subpathways.subpathways(
    ...     made.contrasts["tumour"], pathways=made.pathways, permutations=499
    ... )
    >>> found.terms_of("S1")["term"].tolist()
    ['Pathway 01']
    """

    extraction: Extraction
    leading: list[str]
    terms: pd.DataFrame
    enricher: Enricher
    disease: DiseaseDistances | None
    settings: SubpathwaysSettings

    @property
    def perturbation(self) -> Perturbation:
        """The fold changes, passed along the pathways. `extract` can search them again."""
        return self.extraction.perturbation

    @property
    def structures(self) -> pd.DataFrame:
        """The structures that pass the filter, best first."""
        return self.extraction.structures

    @property
    def table(self) -> pd.DataFrame:
        """The main table, which is `structures`."""
        return self.structures

    @property
    def pathways(self) -> pd.DataFrame:
        """Every pathway, smallest p first."""
        return self.perturbation.pathways.reset_index(drop=True)

    @property
    def nodes(self) -> pd.DataFrame:
        """Every gene, compound and miRNA, smallest p first."""
        return self.perturbation.ranked_nodes().reset_index(drop=True)

    def structure(self, name: str) -> Structure:
        """The nodes and edges of a structure, by its id, such as "S1"."""
        return self.extraction.structure(name)

    def terms_of(self, name: str) -> pd.DataFrame:
        """The pathways and gene sets that a structure is enriched in."""
        return self.enricher.terms(self.structure(name).nodes)

    def gene_lists(self) -> list[GeneList]:
        """The genes of the structures, among those that have an edge and so could be in one."""
        genes = self.perturbation.nodes[: self.perturbation.graph.linked].query("kind == 'gene'")
        ids, chosen = genes["id"], genes.index.isin(self.extraction.union()[0])
        annotation = None
        if (ids != genes["name"]).any():
            symbols = genes["name"].mask(genes["name"].str.isdigit(), "")
            table = {"probe": ids, "symbol": symbols, "entrez": ids.where(ids.str.isdigit(), "")}
            annotation = read_annotation(pd.DataFrame(table))
        cautions = ["Subpathways' genes are linked, so they share pathways even by chance."]
        if self.perturbation.contrast.why_untested:
            cautions.append("The subpathways were not tested against shuffled classes.")
        if self.settings.filter != "calibrated":
            cautions.append("The subpathways were kept by a filter that noise passes too.")
        return [GeneList("the subpathways", list(ids[chosen]), list(ids), annotation, cautions)]

    def findings(self) -> list[Finding]:
        """What was found, verdict first."""
        contrast, pathways = self.perturbation.contrast, self.pathways
        lines = [*wording.describe_search(self.extraction), *map(Caution, contrast.doubts())]
        for name in self.leading[:_NAMED]:
            terms = self.terms[self.terms["structure"] == name]
            enriched = f" Enriched in {listing(term_labels(terms), 2)}." if len(terms) else ""
            lines.append(wording.describe_structure(self.structure(name)) + enriched)
        passing = pathways[pathways["adjusted_p"] <= self.settings.pathway_p]
        if len(pathways) > 1 and len(passing):
            titles = passing["title"] + " (" + passing["state"] + ")"
            claim = "are significant"
            if contrast.why_untested:
                claim = "stand out among the genes, as co-expressed ones can in noise too"
            lines.append(
                f"{len(passing):,} of {len(pathways):,} whole pathways {claim} (adjusted p at most "
                f"{self.settings.pathway_p:g}): {listing(titles, _NAMED)}."
            )
        lines.append(f"In {contrast.name}, {contrast.counts()}.")
        if self.disease:
            lines.append(_describe_disease(self.disease))
        return lines

    def report(self) -> Report:
        """The findings with their tables, figures and XGMML."""
        sections = [
            Section("Structures", _structures(self)),
            Section("Whole pathways", _pathways(self), folded=len(self.structures) > 0),
            Section("Disease genes", _disease(self)),
            Section("Nodes and edges", _graph(self), folded=True),
        ]
        left_out = self.perturbation.contrast.left_out
        applied = {"max_p": self.extraction.query.largest_p}
        title = "Perturbed subpathways"
        return Report.of(title, self.findings(), sections, self.settings, left_out, applied)

    def _draw(self, axes: Axes) -> None:
        """The best structure or, if none passes, the p-values of the best pathways."""
        if self.leading:
            best = drawing.excerpt(self.structure(self.leading[0]), _DRAWN_NODES)
            drawing.draw_structure(axes, best, drawing.places(best))
        else:
            self._draw_pathways(axes)

    def _draw_pathways(self, axes: Axes) -> None:
        drawing.draw_pathways(axes, self.pathways[:_DRAWN_PATHWAYS], self.settings.pathway_p)


@takes(SubpathwaysSettings)
def subpathways(settings: SubpathwaysSettings) -> Subpathways:
    """Find the connected pieces of signed pathways that fold changes perturb beyond chance.

    Returns
    -------
    Subpathways

    Examples
    --------
    >>> made = mstknn.subpathways.example()
    >>> found = mstknn.subpathways.subpathways(
    ...     made.contrasts["treated"], pathways=made.pathways, permutations=499
    ... )
    >>> found.pathways[["title", "state"]].iloc[0].tolist()
    ['Pathway 06', 'inhibited']
    """
    perturbation = perturber(settings)(settings.data, settings.samples)
    enricher = Enricher(perturbation, settings.gene_sets, settings.ontology)
    known = settings.disease_genes
    known = None if known is None else disease_nodes(perturbation, known)
    query = replace(settings, independent=settings.independent and bool(settings.nodes)).part(Query)
    with Monitor(settings.progress).stage("Search") as update:
        found = extract(perturbation, query, settings.threads, update)

    leading, names = found.distinct(_DRAWN_STRUCTURES), found.structures["structure"]
    names = names[names.isin([*names[: settings.enriched], *leading])]
    tables = [enricher.terms(found.structure(name).nodes) for name in names]
    terms = pd.concat(tables or [enricher.terms(perturbation.nodes[:0])], ignore_index=True)
    terms.insert(0, "structure", names.repeat([len(table) for table in tables]).to_numpy())
    disease = None if known is None else disease_distances(found, known)
    return Subpathways(found, leading, terms, enricher, disease, settings.recorded())


def perturber(settings: Preparation) -> Callable[..., Perturbation]:
    """`perturb` for any data and samples, with the pathways and the annotation read once."""
    annotation = None if settings.annotation is None else read_annotation(settings.annotation)
    settings = replace(settings.part(Preparation), annotation=annotation)
    monitor = Monitor(settings.progress)
    with monitor.stage("Read"):
        graph = called_with(meta_pathway, settings.part(MetaPathwaySettings))
    monitor.say(graph.describe())
    shared = vars(settings.part(Changes)) | vars(settings.part(Shuffles))
    return partial(perturb, graph=graph, **shared)


def _describe_disease(disease: DiseaseDistances) -> str:
    inside = int((disease.genes["distance"] == 0).sum())
    text = f"The structures hold {inside:,} of {counted(len(disease.genes), 'disease gene')}."
    if not math.isnan(disease.mean_distance):
        text += (
            f" On average these are {disease.mean_distance:.2f} steps from a structure, against "
            f"{disease.mean_distance_of_all:.2f} for all genes."
        )
    return text


def _structures(result: Subpathways) -> Iterator[Part]:
    columns, passing = wording.structure_columns(result.extraction), result.structures
    yield f"{wording.PERTURBATION} {wording.STRUCTURE}"
    listed = passing if len(passing) else result.extraction.candidates.head(_NEAR_MISSES)
    if len(listed):
        nodes = listed["nodes"].tolist()  # A community's thousands would fill pages of paper.
        short = listed.assign(nodes=[listing(names.split(", "), 12) for names in nodes])
        caption = "Best first. Many overlap." if len(passing) else "The best, none of which passes."
        whole = "structures" if len(passing) else None
        yield Table(None, short, caption, columns, 10, part_of=whole, searched=nodes)
    yield Table("structures", passing, "Those that pass, with all their nodes:", rows=0)
    yield wording.CHANCE
    if passing.empty:
        yield Table("terms", result.terms, "Their enriched terms:", rows=0)
        return
    best, *others = result.leading
    yield from _drawn(result.structure(best), f", the best. {wording.KEY}", is_main=True)
    drawings = (part for name in others for part in _drawn(result.structure(name), "."))
    yield Section("The next best structures that overlap little", drawings, folded=True)
    caption = (
        "Terms with an adjusted p of at most 0.05 that cover a third of a structure's annotated "
        f"genes, for the first {result.settings.enriched:,} structures and those drawn. Linked "
        "genes share pathways by construction, so read these as labels."
    )
    columns = {"structure": Column("Structure")} | term_columns(result.terms, ENRICHMENT_COLUMNS)
    yield Table("terms", result.terms, caption, columns, 10)


def _drawn(structure: Structure, ending: str, is_main: bool = False) -> Iterator[Part]:
    name = structure.about["structure"]
    caption = f"Structure {name}"
    if len(structure.nodes) > _DRAWN_NODES:
        caption = f"The {_DRAWN_NODES} nodes nearest the root of structure {name}"
    figure = drawing.structure_figure(drawing.excerpt(structure, _DRAWN_NODES))
    yield Figure(f"structure-{name}", figure, caption + ending, main=is_main)
    yield File(f"structure-{name}.xgmml", drawing.xgmml(structure), f"{name} for Cytoscape:")


def _pathways(result: Subpathways) -> Iterator[Part]:
    height = 1 + 0.22 * min(len(result.pathways), _DRAWN_PATHWAYS)
    passing = "Bars that cross the dashed line pass `pathway_p`"
    if result.pathways["adjusted_p"].min() > result.settings.pathway_p:
        passing = "None reaches the dashed line, which marks `pathway_p`"
    figure = panels(result._draw_pathways, size=(7.5, height))
    caption = f"The most perturbed pathways. {passing}."
    yield Figure("pathways", figure, caption, main=result.structures.empty)
    caption = "Each pathway is tested by itself."
    yield Table("pathways", result.pathways, caption, _PATHWAY_COLUMNS, 20)


def _disease(result: Subpathways) -> Iterator[Part]:
    if disease := result.disease:
        if disease.reachable_pairs:
            yield (
                "Within the structures, one disease gene leads to another in "
                f"{counted(disease.reachable_pairs, 'case')}, in {disease.mean_pair_distance:.2f} "
                "steps on average."
            )
        yield Table("disease_genes", disease.genes, "Nearest first.", _DISEASE_COLUMNS)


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
        yield from page.gene_files(result.gene_lists())
