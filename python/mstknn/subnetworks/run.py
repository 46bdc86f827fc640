"""`subnetworks`: from files to markers, their rivals, and a test of each on held-out samples."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.messages import each_note_once
from mstknn._support.progress import Monitor
from mstknn._support.settings import takes
from mstknn.genes.lists import GeneList
from mstknn.genes.terms import Terms
from mstknn.io import GeneSets
from mstknn.stats.statistics import LEVEL
from mstknn.subnetworks import evaluation
from mstknn.subnetworks.evaluation import Discoveries, Markers, Method, activity_of, discover_all
from mstknn.subnetworks.inputs import Panel, read_inputs
from mstknn.subnetworks.result import Subnetworks
from mstknn.subnetworks.search import Marker, gathered, no_path, power
from mstknn.subnetworks.settings import GENE_SETS, GENES, SHUFFLED, SUBNETWORKS, SubnetworksSettings

SWEEP = (1.0, 2.0, 4.0, 8.0, 16.0, np.inf)
_LEAST_OVERLAP = 3
_EXPERIMENT = ["type", "theta", "found_in", "tested_in"]
_COLUMNS = {  # Of the result's tables that have rows for each experiment.
    "power": ["top", "mean_power"],
    "auc": ["auc", "low", "high", "markers", "selected"],
    "folds": ["repeat", "fold", "markers", "selected", "auc"],
    "errors": ["true_positive_rate", "error"],
}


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
    with each_note_once():
        panels, sources, network = read_inputs(settings)
    methods, monitor, searched = _methods(settings), Monitor(settings.progress), []
    testable = [panel for panel in panels if not panel.cohort.why_untested]
    count = settings.folds or evaluation.usual_folds(panel.study for panel in testable)
    plans = {
        panel: evaluation.make_folds(panel.study, count, settings.repeats, settings.seed)
        for panel in testable
    }
    for panel in panels:
        folds, name, coverage = plans.get(panel, []), panel.cohort.name, panel.cohort.coverage
        again = f", and again in each of {len(folds):,} training sets" if folds else ""
        monitor.say(
            f"Searching {coverage.connected:,} genes and {coverage.edges:,} interactions in "
            f"{len(panel.study.is_case):,} samples of {name}{again}."
        )
        searched.append(discover_all(panel, folds, methods, settings))
        if not searched[-1].whole[methods[0]]:
            raise no_path(panel.network, settings, f"{network}, for {name}")

    panel, markers = panels[0], searched[0].whole[methods[0]]
    activity = activity_of(panel, markers, methods[0], settings)
    names = pd.Index(list(markers), name="marker")
    genes = _gene_table(panel, markers)
    if len(panels) == 2 and (carried := _carried(markers, panel, panels[1])):
        there = _gene_table(panels[1], carried).set_index("gene_id")["t"]
        genes["t_second"] = genes["gene_id"].map(there)
    listed = [
        _marker_table(found, method, settings).assign(
            type=method.type, theta=method.theta, found_in=found.panel.cohort.name
        )
        for found, method in product(searched, methods)
        if found.whole[method]
    ]
    return Subnetworks(
        markers=listed[0].drop(columns=_EXPERIMENT[:3]),
        genes=genes,
        edges=_edge_table(panel, markers),
        activity=pd.DataFrame(activity, names, panel.study.sample_ids),
        enrichment=_enrichment_table(panel, markers, sources) if sources else None,
        all_markers=pd.concat(listed, ignore_index=True),
        **_experiment_tables(searched, count, settings),
        overlap=_overlap_table(searched),
        cohorts=[panel.cohort for panel in panels],
        network=network,
        chosen=_gene_list(panel, markers),
        settings=settings.recorded(),
    )


def _methods(settings: SubnetworksSettings) -> list[Method]:
    """The main search comes first."""
    thetas = dict.fromkeys([settings.theta, *SWEEP] if settings.sweep else [settings.theta])
    baselines = settings.baselines
    if baselines is None:
        baselines = [GENES, GENE_SETS] if settings.gene_sets else [GENES]
    return [*(Method(SUBNETWORKS, theta) for theta in thetas), *map(Method, baselines)]


def _experiment_tables(
    searched: list[Discoveries], folds: int, settings: SubnetworksSettings
) -> dict[str, pd.DataFrame]:
    """An experiment scores one method's markers in the cohort that found them, or in the other.

    Within a cohort, each fold has markers of its own. Across cohorts, only genes carry over.
    """
    rows: dict[str, list[tuple[Any, ...]]] = {name: [] for name in _COLUMNS}
    pairs = sorted(product(searched, searched), key=lambda pair: pair[0] is not pair[1])
    experiments = list(product(pairs, searched[0].whole))
    with Monitor(settings.progress).stage("test") as update:
        for done, ((source, target), method) in enumerate(experiments):
            update(done / len(experiments))
            panel, is_case = target.panel, target.panel.study.is_case
            carried = _carried(source.whole[method], source.panel, panel)
            key = method.type, method.theta, source.panel.cohort.name, panel.cohort.name
            powers = power(activity_of(panel, carried, method, settings), is_case)
            rows["power"] += [(*key, *row) for row in _best_means(powers)]
            tests = []
            for fold, found in target.by_fold:
                markers = found[method] if source is target else carried
                activity = activity_of(panel, markers, method, settings, fold.training)
                tests.append(test := evaluation.evaluate(activity, is_case, fold))
                numbers = fold.repeat, fold.number, test.markers, test.selected, test.auc
                rows["folds"].append((*key, *numbers))
            if tests:
                rows["auc"].append((*key, *evaluation.means(tests, folds)))
            if any(test.markers for test in tests):
                rows["errors"] += [(*key, *row) for row in evaluation.pooled_errors(tests)]
    for found in searched:
        key = SHUFFLED, np.nan, found.panel.cohort.name, found.panel.cohort.name
        rows["power"] += [(*key, *row) for row in _best_means(found.shuffled_powers)]
    return {name: pd.DataFrame(rows[name], columns=_EXPERIMENT + _COLUMNS[name]) for name in rows}


def _carried(markers: Markers, source: Panel, target: Panel) -> Markers:
    """The same genes in another cohort, as far as it measured them."""
    moved = {n: Marker(target.rows_of(source.genes[m.rows]), m.score) for n, m in markers.items()}
    return {name: marker for name, marker in moved.items() if len(marker.rows)}


def _best_means(powers: np.ndarray) -> list[tuple[int, float]]:
    """Each number of best markers, with their mean power."""
    return [(top, total / top) for top, total in enumerate(np.sort(powers)[::-1].cumsum(), 1)]


def _gene_table(panel: Panel, markers: Markers) -> pd.DataFrame:
    """By marker, and then the most changed first. Welch's t is positive if cases are higher."""
    rows, is_case = np.concatenate([m.rows for m in markers.values()]), panel.study.is_case
    numbers = np.repeat(range(len(markers)), [len(m.rows) for m in markers.values()])
    profiles = panel.profiles(rows)
    controls, cases = profiles[:, ~is_case], profiles[:, is_case]
    t = power(profiles, is_case) * np.sign(cases.mean(axis=1) - controls.mean(axis=1))
    columns = {
        "gene": panel.symbols[rows],
        "gene_id": panel.genes[rows],
        "row": [panel.study.names[row] for row in rows],
        "marker": np.array(list(markers), object)[numbers],
        "direction": np.select([t > 0, t < 0], ["up", "down"], "none"),
        "t": t,
    }
    for name, group in ("control", controls), ("case", cases):
        columns |= {f"{name}_mean": group.mean(axis=1), f"{name}_sd": group.std(axis=1, ddof=1)}
    return pd.DataFrame(columns).iloc[np.lexsort((-abs(t), numbers))].reset_index(drop=True)


def _marker_table(
    found: Discoveries, method: Method, settings: SubnetworksSettings
) -> pd.DataFrame:
    panel, markers = found.panel, found.whole[method]
    genes = _gene_table(panel, markers)
    by_marker = genes.assign(up=genes["t"] > 0, down=genes["t"] < 0).groupby("marker", sort=False)
    columns = {
        "score": [marker.score for marker in markers.values()],
        "power": power(activity_of(panel, markers, method, settings), panel.study.is_case),
        "size": by_marker.size(),
        "up": by_marker["up"].sum(),
        "down": by_marker["down"].sum(),
        "genes": by_marker["gene"].agg(", ".join),
        "gene_ids": by_marker["gene_id"].agg(", ".join),
    }
    return pd.DataFrame(columns).reset_index()


def _edge_table(panel: Panel, markers: Markers) -> pd.DataFrame:
    """The interactions within each marker, each once."""
    network, edges = panel.network, []
    a, b = network.rows.repeat(np.diff(network.starts)), network.rows[network.ends]
    for name, (rows, _) in markers.items():
        is_within = np.isin(a, rows) & np.isin(b, rows) & (a < b)
        edges += [(name, *ends) for ends in panel.genes[np.c_[a[is_within], b[is_within]]]]
    return pd.DataFrame(edges, columns=["marker", "a", "b"])


def _enrichment_table(panel: Panel, markers: Markers, sources: Sequence[GeneSets]) -> pd.DataFrame:
    """Each marker against the genes that the search could have chosen."""
    terms, parts = Terms(sources, panel.genes[panel.network.rows]), []
    symbols = dict(zip(panel.genes, panel.symbols, strict=True))
    for name, (rows, _) in markers.items():
        found = terms.test(panel.genes[rows], _LEAST_OVERLAP, LEVEL)
        found.insert(0, "marker", name)
        found["genes"] = [
            ", ".join(sorted(symbols.get(gene, gene) for gene in genes.split(", ")))
            for genes in found["genes"]
        ]
        parts.append(found)
    return pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)


def _overlap_table(searched: list[Discoveries]) -> pd.DataFrame:
    """The genes that a method's markers cover in both of two cohorts."""
    records = []
    for method in searched[0].whole if len(searched) == 2 else ():
        first, second = (
            set(found.panel.genes[gathered(found.whole[method].values())[0]]) for found in searched
        )
        shared = len(first & second)
        share = shared / max(len(first | second), 1)
        records.append((*method, len(first), len(second), shared, share))
    columns = ["type", "theta", "genes_in_first", "genes_in_second", "shared", "overlap"]
    return pd.DataFrame(records, columns=columns)


def _gene_list(panel: Panel, markers: Markers) -> GeneList:
    """By the matrix's own ids. The search could choose only genes with a measured partner."""
    id_of = dict(zip(panel.loaded.names, panel.loaded.ids, strict=True))
    chosen, searched = (
        list(dict.fromkeys(id_of[panel.study.names[row]] for row in rows))
        for rows in (np.concatenate([m.rows for m in markers.values()]), panel.network.rows)
    )
    return replace(panel.loaded.gene_list("the subnetworks", chosen, []), measured=searched)
