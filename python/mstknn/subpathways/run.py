"""The whole analysis, from files to enriched structures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from mstknn._analysis.recording import recorded
from mstknn._support.options import split_names, whole_number
from mstknn._support.progress import Monitor
from mstknn.io import read_annotation
from mstknn.subpathways.disease import DiseaseDistances, disease_distances, disease_nodes
from mstknn.subpathways.extraction import extract
from mstknn.subpathways.graph import meta_pathway
from mstknn.subpathways.perturbation import Perturbation, perturb
from mstknn.subpathways.settings import Query
from mstknn.subpathways.structures import Extraction, Structure
from mstknn.subpathways.terms import Enricher

DRAWN = 6


@dataclass(frozen=True, eq=False)
class Subpathways:
    extraction: Extraction
    leading: list[str]  # The best structures that overlap little. They pass, unless none does.
    terms: pd.DataFrame  # Of those and the first `enriched` structures.
    enricher: Enricher
    disease: DiseaseDistances | None
    settings: dict[str, Any]  # The arguments of the call.

    @property
    def perturbation(self) -> Perturbation:
        return self.extraction.perturbation

    @property
    def structures(self) -> pd.DataFrame:
        return self.extraction.structures

    @property
    def pathways(self) -> pd.DataFrame:
        return self.perturbation.pathways.reset_index(drop=True)

    @property
    def nodes(self) -> pd.DataFrame:
        return self.perturbation.ranked_nodes().reset_index(drop=True)

    def structure(self, name: str) -> Structure:
        return self.extraction.structure(name)

    def terms_of(self, name: str) -> pd.DataFrame:
        return self.enricher.terms(self.structure(name).nodes)


def subpathways(
    data: Any,
    samples: Any = None,
    *,
    pathways: Any,
    mirna: Any = None,
    species: str | None = None,
    exclude: str | Sequence[str] | None = None,
    weights: str = "mithril",
    annotation: Any = None,
    label: str | None = None,
    case: object = None,
    min_fold: float = 1.0,
    max_q: float | None = None,
    permutations: int = 2001,
    dependence: Any = None,
    nodes: str | Sequence[object] | None = None,
    independent: bool = False,
    node_p: float = 0.05,
    pathway_p: float = 0.01,
    direction: str = "forward",
    min_size: int = 5,
    paths_per_root: int = 10,
    filter: str = "calibrated",
    max_p: float | None = None,
    gene_sets: Any = None,
    ontology: Any = None,
    enriched: int = 100,
    disease_genes: Any = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = True,
    **input_options: Any,
) -> Subpathways:
    """Find the parts of the pathways that a contrast perturbs. docs/subpathways.md has the options.

    `data` holds log2 fold changes or, with `label` and `case`, is a matrix of logs.
    """
    settings = recorded(locals())
    wanted = split_names(nodes)
    query = Query(
        wanted, independent, node_p, pathway_p, direction, min_size, paths_per_root, filter, max_p
    )
    whole_number("--enriched", enriched, 0)
    annotation = None if annotation is None else read_annotation(annotation)
    graph = meta_pathway(
        pathways, mirna, species=species, annotation=annotation, exclude=exclude, weights=weights
    )
    if nodes is not None:  # Only now is it known which commas belong to a name.
        query = replace(query, nodes=split_names(nodes, graph.nodes["id"]))
    monitor = Monitor(progress)
    monitor.say(graph.describe())
    perturbation = perturb(
        data,
        samples,
        graph=graph,
        annotation=annotation,
        dependence=dependence,
        permutations=permutations,
        seed=seed,
        threads=threads,
        progress=progress,
        label=label,
        case=case,
        min_fold=min_fold,
        max_q=max_q,
        **input_options,
    )
    enricher = Enricher(perturbation, gene_sets, ontology)
    known = None if disease_genes is None else disease_nodes(perturbation, disease_genes)
    with monitor.stage("Extract") as update:
        found = extract(perturbation, query, threads, update)

    passing = found.structures
    leading = found.distinct(passing if len(passing) else found.candidates, DRAWN)
    names = passing["structure"]
    names = names[names.isin([*names[:enriched], *leading])]
    tables = [enricher.terms(found.structure(name).nodes) for name in names]
    terms = pd.concat(tables or [enricher.terms(perturbation.nodes[:0])], ignore_index=True)
    terms.insert(0, "structure", names.repeat([len(table) for table in tables]).to_numpy())
    disease = None if known is None else disease_distances(found, known)
    return Subpathways(found, leading, terms, enricher, disease, settings)
