"""`subnetworks`: from files to markers, their rivals and an honest test of each."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.notes import each_note_once
from mstknn._support.progress import Monitor
from mstknn._support.resources import thread_count
from mstknn._support.settings import takes
from mstknn.genes.lists import GeneList
from mstknn.genes.matching import id_kind
from mstknn.genes.terms import load_sources
from mstknn.io import GeneSets, read_annotation
from mstknn.io.knowledge.networks import as_network
from mstknn.study.cohort import Cohort
from mstknn.subnetworks import tables
from mstknn.subnetworks.cohorts import read_cohorts
from mstknn.subnetworks.discovery import Method
from mstknn.subnetworks.evaluation import make_folds, usual_folds
from mstknn.subnetworks.experiments import Discoveries, discover_all, evaluate_all, experiments
from mstknn.subnetworks.inputs import (
    Dictionary,
    Panel,
    check_apart,
    kind_for,
    make_panel,
    translated_sets,
)
from mstknn.subnetworks.result import CohortSummary, Subnetworks
from mstknn.subnetworks.search import no_path
from mstknn.subnetworks.settings import (
    BASELINES,
    GENE_SETS,
    SHUFFLED,
    SUBNETWORKS,
    SearchSettings,
    SubnetworksSettings,
)

SWEEP = (1.0, 2.0, 4.0, 8.0, 16.0, np.inf)


@takes(SubnetworksSettings)
def subnetworks(settings: SubnetworksSettings) -> Subnetworks:
    """Find connected sets of genes that tell cases from controls, and test them on unseen samples.

    Returns
    -------
    Subnetworks

    Examples
    --------
    >>> study = mstknn.subnetworks.planted_study(genes=60, effect=1.5)
    >>> found = mstknn.subnetworks.subnetworks(
    ...     study.expression, study.samples, label="class", case="case", network=study.network,
    ...     max_markers=2, baselines="genes", folds=3,
    ... )
    >>> found.table["marker"].tolist()
    ['subnetwork_1', 'subnetwork_2']
    >>> bool(found.auc["auc"][0] > 0.9)
    True
    """
    search, methods = settings.part(SearchSettings), _methods(settings)
    panels, sources, dictionary, source = _read(settings)
    folds = usual_folds(p.cohort for p in panels) if settings.folds is None else settings.folds
    plans = [make_folds(p.cohort, folds, settings.repeats, settings.seed) for p in panels]

    monitor, threads, found = Monitor(settings.progress), thread_count(settings.threads), []
    for panel, plan in zip(panels, plans, strict=True):
        monitor.say(_plan(panel, len(plan)))
        found.append(discover_all(panel, plan, methods, search, settings.seed, threads, monitor))
        if not found[-1].whole[methods[0]]:
            raise no_path(panel.network, search, f"{source}, for {panel.name}")
    trials = evaluate_all(found, settings.standardise, monitor)
    layout = tables.Tables(dictionary.symbols, settings.standardise)
    return Subnetworks(
        **_marker_tables(found[0], methods[0], sources, layout),
        **_comparisons(found, layout),
        auc=tables.auc_table(trials, folds),
        folds=tables.fold_table(trials),
        errors=tables.error_table(trials),
        cohorts=[_summary(panel) for panel in panels],
        network=source,
        chosen=_gene_list(found[0], methods[0]),
        settings=settings.recorded(),
    )


def _methods(settings: SubnetworksSettings) -> list[Method]:
    """The main search comes first."""
    usual = [name for name in BASELINES if settings.gene_sets or name != GENE_SETS]
    thetas = dict.fromkeys([settings.theta, *(SWEEP if settings.sweep else ())])
    searches = [Method(SUBNETWORKS, value) for value in thetas]
    return searches + list(map(Method, usual if settings.baselines is None else settings.baselines))


def _read(settings: SubnetworksSettings) -> tuple[list[Panel], list[GeneSets], Dictionary, str]:
    """The cohorts and gene sets with the network's kind of id, their symbols, and its name."""
    with each_note_once():
        cohorts = read_cohorts(settings)
        edges, source = as_network(
            settings.network,
            kind_for(cohorts[0], "symbol"),
            settings.min_score,
            species=settings.species,
            annotation=cohorts[0].annotation,
        )
        table = None if settings.gene_table is None else read_annotation(settings.gene_table)
        dictionary = Dictionary(table, [cohort.annotation for cohort in cohorts])
        sources = load_sources(settings.gene_sets, settings.ontology) if settings.gene_sets else []
        sources = translated_sets(sources, id_kind(edges["a"].tolist()), dictionary)
        panels = [
            make_panel(name, cohort, edges, source, sources, dictionary)
            for name, cohort in zip(_cohort_names(cohorts), cohorts, strict=True)
        ]
    if settings.second is not None:
        check_apart(*panels)
    return panels, sources, dictionary, source


def _cohort_names(cohorts: Sequence[Cohort]) -> list[str]:
    names = [cohort.source for cohort in cohorts]
    return names if len(set(names)) == len(names) else ["the first cohort", "the second cohort"]


def _plan(panel: Panel, folds: int) -> str:
    repeated = f", and again in each of {folds:,} training sets" if folds else ""
    return (
        f"Searching {panel.coverage.connected:,} genes and {panel.coverage.edges:,} interactions "
        f"in {len(panel.cohort.is_case):,} samples of {panel.name}{repeated}."
    )


def _marker_tables(
    found: Discoveries, main: Method, sources: Sequence[GeneSets], layout: tables.Tables
) -> dict[str, Any]:
    panel, markers = found.panel, found.whole[main]
    names = pd.Index(list(markers), name="marker")
    activity = layout.activity(panel, markers, main)
    return {
        "markers": layout.markers(panel, markers, main),
        "genes": layout.genes(panel, markers),
        "edges": tables.edge_table(panel, markers),
        "activity": pd.DataFrame(activity, names, panel.cohort.sample_ids),
        "enrichment": layout.enrichment(panel, markers, sources) if sources else None,
    }


def _comparisons(cohorts: Sequence[Discoveries], layout: tables.Tables) -> dict[str, Any]:
    listed, powers = [], []
    for experiment, markers in experiments(cohorts):
        panel, method, key = experiment.tested_in, experiment.method, experiment.key()
        powers.append((key, layout.powers(panel, markers, method)))
        if markers and experiment.found_in is panel:
            labels: dict[str, Any] = dict(zip(tables.EXPERIMENT[:3], key, strict=False))
            listed.append(layout.markers(panel, markers, method).assign(**labels))
    for found in cohorts:
        powers.append(
            ((SHUFFLED, np.nan, found.panel.name, found.panel.name), found.shuffled_powers)
        )
    return {
        "all_markers": pd.concat(listed, ignore_index=True),
        "power": tables.power_table(powers),
        "overlap": tables.overlap_table([(found.panel, found.whole) for found in cohorts]),
    }


def _gene_list(found: Discoveries, main: Method) -> GeneList:
    """By the matrix's own ids. The search could choose only genes with a measured partner."""
    panel, ids = found.panel, np.array(found.panel.row_ids, object)
    rows = np.concatenate([marker.rows for marker in found.whole[main].values()])
    chosen, searched = (list(dict.fromkeys(ids[own])) for own in (rows, panel.network.rows))
    return GeneList(
        "the subnetworks", chosen, searched, panel.annotation, (), panel.cohort.sample_ids
    )


def _summary(panel: Panel) -> CohortSummary:
    controls, cases = np.bincount(panel.cohort.is_case).tolist()
    cohort = panel.cohort
    is_unclear = cohort.settings.get("features") is not None and not cohort.chosen_with
    return CohortSummary(panel.name, controls, cases, cohort.classes, panel.coverage, is_unclear)
