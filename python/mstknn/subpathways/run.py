"""The whole analysis, from files to enriched structures."""

from dataclasses import replace
from typing import Any

import pandas as pd

from mstknn._support.progress import Monitor
from mstknn._support.settings import called_with, takes
from mstknn.io import read_annotation
from mstknn.subpathways.extraction import extract
from mstknn.subpathways.graph import meta_pathway
from mstknn.subpathways.perturbation import Perturbation, perturb
from mstknn.subpathways.result import Subpathways
from mstknn.subpathways.settings import (
    MetaPathwaySettings,
    PerturbSettings,
    Preparation,
    Query,
    SubpathwaysSettings,
)
from mstknn.subpathways.terms import Enricher, disease_distances, disease_nodes

DRAWN = 6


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
    perturbation = LoadedPathways(settings).perturbed(settings.data, settings.samples)
    enricher = Enricher(perturbation, settings.gene_sets, settings.ontology)
    known = settings.disease_genes
    known = None if known is None else disease_nodes(perturbation, known)
    query = replace(settings, independent=settings.independent and bool(settings.nodes)).part(Query)
    with Monitor(settings.progress).stage("Search") as update:
        found = extract(perturbation, query, settings.threads, update)

    passing = found.structures
    leading = found.distinct(passing, DRAWN)
    names = passing["structure"]
    names = names[names.isin([*names[: settings.enriched], *leading])]
    tables = [enricher.terms(found.structure(name).nodes) for name in names]
    terms = pd.concat(tables or [enricher.terms(perturbation.nodes[:0])], ignore_index=True)
    terms.insert(0, "structure", names.repeat([len(table) for table in tables]).to_numpy())
    disease = None if known is None else disease_distances(found, known)
    return Subpathways(found, leading, terms, enricher, disease, settings.recorded())


class LoadedPathways:
    """The pathways and the annotation, read once for any number of contrasts."""

    def __init__(self, settings: Preparation) -> None:
        annotation = None if settings.annotation is None else read_annotation(settings.annotation)
        self._settings = replace(settings.part(Preparation), annotation=annotation)
        monitor = Monitor(settings.progress)
        with monitor.stage("Read"):
            self._graph = called_with(meta_pathway, self._settings.part(MetaPathwaySettings))
        monitor.say(self._graph.describe())

    def perturbed(self, data: Any, samples: Any) -> Perturbation:
        given: dict[str, Any] = {"data": data, "samples": samples, "graph": self._graph}
        given |= vars(self._settings)
        return perturb(**{name: given[name] for name, *_ in PerturbSettings.options()})
