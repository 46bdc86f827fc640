"""`subnetworks`: from files to markers, their rivals and an honest test of each."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mstknn._analysis.cohort import Cohort, load_cohort
from mstknn._analysis.recording import recorded
from mstknn._support.errors import InputError
from mstknn._support.notes import each_note_once
from mstknn._support.options import checked_seed, some_of, whole_number
from mstknn._support.progress import Monitor
from mstknn._support.resources import thread_count
from mstknn._support.spelling import flag
from mstknn.genes.matching import id_kind
from mstknn.genes.terms import load_sources
from mstknn.io import GeneSets, read_annotation
from mstknn.io.knowledge.networks import as_network
from mstknn.subnetworks import tables
from mstknn.subnetworks.discovery import BASELINES, GENE_SETS, SUBNETWORKS, Method
from mstknn.subnetworks.evaluation import make_folds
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
from mstknn.subnetworks.search import SearchSettings, no_path

SWEEP = (1.0, 2.0, 4.0, 8.0, 16.0, np.inf)
SHUFFLED = "shuffled"
_CONVERSIONS = ("transform", "pseudocount", "min_count")


def subnetworks(
    expression: Any,
    samples: Any = None,
    *,
    label: str | None = None,
    case: object = None,
    subject: str | None = None,
    network: Any = None,
    min_score: float | None = None,
    gene_table: Any = None,
    gene_sets: Any = None,
    ontology: Any = None,
    max_markers: int = 50,
    theta: float = 8.0,
    shortest: int = 5,
    longest: int = 8,
    beam: int = 20,
    paths: int = 100,
    divisor: str = "square",
    standardise: bool = False,
    baselines: str | Sequence[str] | None = None,
    sweep: bool = False,
    folds: int = 10,
    repeats: int = 1,
    second: Any = None,
    second_samples: Any = None,
    second_annotation: Any = None,
    second_where: str | Sequence[str] | None = None,
    second_label: str | None = None,
    second_case: object = None,
    second_transform: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = True,
    **input_options: Any,
) -> Subnetworks:
    """Find connected sets of genes that tell cases from controls, and test them on unseen samples.

    `expression` is features by samples, and `network` a path, a DataFrame of edges, a list of pairs
    or a NetworkX graph. `input_options` are those of `mstknn.io.load`. docs/subnetworks.md
    describes the other arguments, which have the names of the command's options.
    """
    arguments = dict(locals())
    settings = SearchSettings(
        max_markers, theta, shortest, longest, beam, paths, divisor, standardise
    )
    methods = _methods(settings.theta, sweep, baselines, bool(gene_sets))
    folds = 0 if folds == 0 else whole_number("--folds", folds, 3)
    repeats = whole_number("--repeats", repeats, 1, 1000)
    seed, threads = checked_seed(seed), thread_count(threads)
    _check_partners(arguments)

    with each_note_once():
        classes: dict[str, Any] = {"label": label, "case": case, "subject": subject}
        cohorts = [load_cohort(expression, samples, **classes, **input_options)]
        if second is not None:
            options = _second_options(arguments, input_options)
            cohorts.append(load_cohort(second, second_samples, **classes | options))
        edges, source = as_network(network, kind_for(cohorts[0], "symbol"), min_score)
        table = None if gene_table is None else read_annotation(gene_table)
        dictionary = Dictionary(table, [cohort.annotation for cohort in cohorts])
        sources = load_sources(gene_sets, ontology) if gene_sets else []
        sources = translated_sets(sources, id_kind(edges["a"].tolist()), dictionary)
        panels = [
            make_panel(name, cohort, edges, source, sources, dictionary)
            for name, cohort in zip(_cohort_names(cohorts), cohorts, strict=True)
        ]
    if second is not None:
        check_apart(*panels)
    plans = [make_folds(panel.cohort, folds, repeats, seed) for panel in panels]

    monitor, found = Monitor(progress), []
    for panel, plan in zip(panels, plans, strict=True):
        monitor.say(_plan(panel, len(plan)))
        found.append(discover_all(panel, plan, methods, settings, seed, threads, monitor))
        if not found[-1].whole[methods[0]]:
            raise no_path(panel.network, settings, f"{source}, for {panel.name}")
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
        settings=recorded(arguments),
    )


def _methods(theta: float, sweep: bool, baselines: object, has_sets: bool) -> list[Method]:
    """The main search comes first."""
    asked = some_of("--baselines", baselines, BASELINES)
    if baselines is None:
        asked = [name for name in BASELINES if has_sets or name != GENE_SETS]
    if GENE_SETS in asked and not has_sets:
        raise InputError("The baseline gene-sets needs a file of them by --gene-sets.")
    thetas = dict.fromkeys([theta, *(SWEEP if sweep else ())])
    searches = [Method(SUBNETWORKS, value) for value in thetas]
    return searches + [Method(name) for name in asked]


def _check_partners(arguments: Mapping[str, Any]) -> None:
    """Refuse the options that would be ignored."""
    if arguments["network"] is None:
        raise InputError("Name the interaction network by --network.")
    if arguments["ontology"] and not arguments["gene_sets"]:
        raise InputError("--ontology needs the genes of its terms, by --gene-sets.")
    for name, value in arguments.items():
        if name.startswith("second_") and value is not None and arguments["second"] is None:
            raise InputError(f"{flag(name)} needs a second cohort, by --second.")


def _second_options(arguments: Mapping[str, Any], first: Mapping[str, Any]) -> dict[str, Any]:
    """The second cohort is cleaned and converted like the first, unless it is told otherwise."""
    options = {name: first.get(name) for name in ("missing", *_CONVERSIONS)}
    if str(arguments["second_transform"]).lower() == "none":
        options |= dict.fromkeys(_CONVERSIONS)
    elif arguments["second_transform"] is not None:
        options["transform"] = arguments["second_transform"]
    for name in ("annotation", "where", "label", "case"):
        if arguments[f"second_{name}"] is not None:
            options[name] = arguments[f"second_{name}"]
    return options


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


def _summary(panel: Panel) -> CohortSummary:
    controls, cases = np.bincount(panel.cohort.is_case).tolist()
    return CohortSummary(panel.name, controls, cases, panel.cohort.classes, panel.coverage)
