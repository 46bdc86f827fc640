"""`subnetworks`: from files to markers, their rivals, and a test of each on held-out samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from mstknn._support.notes import each_note_once
from mstknn._support.progress import Monitor
from mstknn._support.settings import takes
from mstknn.genes.lists import FINGERPRINTS, GeneList
from mstknn.genes.terms import Terms
from mstknn.io import GeneSets
from mstknn.io.text.lists import CHOSEN_WITH
from mstknn.stats.statistics import LEVEL
from mstknn.study.covariates import confounders
from mstknn.subnetworks.evaluation import (
    TRUE_POSITIVE_RATES,
    Fold,
    Performance,
    error_curve,
    evaluate,
    interval,
    make_folds,
    usual_folds,
)
from mstknn.subnetworks.experiments import (
    Discoveries,
    Markers,
    Method,
    activity_of,
    discover_all,
    transferred,
)
from mstknn.subnetworks.inputs import Panel, read_inputs
from mstknn.subnetworks.result import CohortSummary, Subnetworks
from mstknn.subnetworks.search import Scaling, gathered, no_path, power
from mstknn.subnetworks.settings import GENE_SETS, GENES, SHUFFLED, SUBNETWORKS, SubnetworksSettings

SWEEP = (1.0, 2.0, 4.0, 8.0, 16.0, np.inf)
_KEY = ["type", "theta", "found_in", "tested_in"]
_LEAST_OVERLAP = 3


@dataclass(frozen=True)
class _Experiment:
    """A method's markers, found in one cohort and scored in the same or the other."""

    key: tuple[str, float, str, str]
    panel: Panel  # The cohort in which they are scored.
    markers: Markers  # From all samples of the one in which they were found.
    activity: np.ndarray
    tests: list[tuple[Fold, Performance]]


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
    methods, monitor, cohorts = _methods(settings), Monitor(settings.progress), []
    testable = [panel for panel in panels if not _why_untested(panel, settings)]
    count = settings.folds or usual_folds(panel.study for panel in testable)
    plans = {p: make_folds(p.study, count, settings.repeats, settings.seed) for p in testable}
    for panel in panels:
        folds = plans.get(panel, [])
        again = f", and again in each of {len(folds):,} training sets" if folds else ""
        monitor.say(
            f"Searching {panel.coverage.connected:,} genes and {panel.coverage.edges:,} "
            f"interactions in {len(panel.study.is_case):,} samples of {panel.name}{again}."
        )
        cohorts.append(discover_all(panel, folds, methods, settings))
        if not cohorts[-1].whole[methods[0]]:
            raise no_path(panel.network, settings, f"{network}, for {panel.name}")
    experiments = []
    with monitor.stage("test") as update:
        for experiment in _experiments(cohorts, settings):
            experiments.append(experiment)
            update(len(experiments) / (len(cohorts) ** 2 * len(methods)))

    main, panel = experiments[0], panels[0]
    edges = [
        (name, panel.genes[a], panel.genes[b])
        for name, (rows, _) in main.markers.items()
        for a, b in panel.network.edges_within(rows)
    ]
    listed = [
        _marker_table(one).assign(type=one.key[0], theta=one.key[1], found_in=one.key[2])
        for one in experiments
        if one.markers and one.key[2] == one.key[3]
    ]
    auc, by_fold, errors = _accuracy_tables(experiments, count)
    names = pd.Index(list(main.markers), name="marker")
    return Subnetworks(
        markers=_marker_table(main),
        genes=_gene_table(panel, main.markers),
        edges=pd.DataFrame(edges, columns=["marker", "a", "b"]),
        activity=pd.DataFrame(main.activity, names, panel.study.sample_ids),
        enrichment=_enrichment_table(panel, main.markers, sources) if sources else None,
        all_markers=pd.concat(listed, ignore_index=True),
        power=_power_table(experiments, cohorts),
        auc=auc,
        folds=by_fold,
        errors=errors,
        overlap=_overlap_table(cohorts),
        cohorts=[_summary(one, settings) for one in panels],
        network=network,
        chosen=_gene_list(panel, main.markers),
        settings=settings.recorded(),
    )


def _methods(settings: SubnetworksSettings) -> list[Method]:
    """The main search comes first."""
    thetas = [settings.theta, *SWEEP] if settings.sweep else [settings.theta]
    baselines = settings.baselines
    if baselines is None:
        baselines = [GENES, GENE_SETS] if settings.gene_sets else [GENES]
    return [
        *(Method(SUBNETWORKS, theta) for theta in dict.fromkeys(thetas)),
        *map(Method, baselines),
    ]


def _why_untested(panel: Panel, settings: SubnetworksSettings) -> str | None:
    if settings.folds == 0:
        return "`folds=0` holds no samples out, and noise would yield subnetworks too"
    return panel.loaded.why_circular(panel.study.outcome.name)


def _experiments(
    cohorts: list[Discoveries], settings: SubnetworksSettings
) -> Iterator[_Experiment]:
    """Within a cohort, each fold has markers of its own. Across cohorts, only genes carry over."""
    for source, target in sorted(
        product(cohorts, cohorts), key=lambda pair: pair[0] is not pair[1]
    ):
        panel = target.panel
        for method, found in source.whole.items():
            carried, tests = transferred(found, source.panel, panel), []
            for fold, of_fold in target.by_fold:
                markers = of_fold[method] if source is target else carried
                activity = activity_of(panel, markers, method, settings, fold.training)
                tests.append((fold, evaluate(activity, panel.study.is_case, fold)))
            theta = np.nan if method.theta is None else method.theta
            key = method.type, theta, source.panel.name, panel.name
            yield _Experiment(
                key, panel, carried, activity_of(panel, carried, method, settings), tests
            )


def _marker_table(experiment: _Experiment) -> pd.DataFrame:
    panel, records = experiment.panel, []
    powers = power(experiment.activity, panel.study.is_case)
    for (name, (rows, score)), strength in zip(experiment.markers.items(), powers, strict=True):
        rows, changes = _by_change(panel, rows)
        counts = len(rows), int((changes > 0).sum()), int((changes < 0).sum())
        genes = ", ".join(panel.symbols[rows]), ", ".join(panel.genes[rows])
        records.append((name, score, strength, *counts, *genes))
    columns = ["marker", "score", "power", "size", "up", "down", "genes", "gene_ids"]
    return pd.DataFrame(records, columns=columns)


def _gene_table(panel: Panel, markers: Markers) -> pd.DataFrame:
    parts, is_case = [], panel.study.is_case
    for name, marker in markers.items():
        rows, changes = _by_change(panel, marker.rows)
        columns = {
            "gene": panel.symbols[rows],
            "gene_id": panel.genes[rows],
            "row": [panel.study.names[row] for row in rows],
            "marker": name,
            "direction": np.select([changes > 0, changes < 0], ["up", "down"], "none"),
            "t": changes,
        }
        for group, members in ("control", ~is_case), ("case", is_case):
            profiles = panel.profiles(rows)[:, members]
            columns[f"{group}_mean"] = profiles.mean(axis=1)
            columns[f"{group}_sd"] = profiles.std(axis=1, ddof=1)
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)


def _by_change(panel: Panel, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows, most changed first, and Welch's t of each, positive if it is higher in cases."""
    profiles, is_case = panel.profiles(rows), panel.study.is_case
    z_scores = Scaling.fit(profiles)(profiles)
    changes = power(profiles, is_case) * np.sign(z_scores[:, is_case].sum(axis=1))
    order = np.argsort(-abs(changes), kind="stable")
    return rows[order], changes[order]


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


def _power_table(experiments: list[_Experiment], cohorts: list[Discoveries]) -> pd.DataFrame:
    powers = [(one.key, power(one.activity, one.panel.study.is_case)) for one in experiments]
    for found in cohorts:
        name = found.panel.name
        powers.append(((SHUFFLED, np.nan, name, name), found.shuffled_powers))
    records = [
        (*key, top, total / top)
        for key, values in powers
        for top, total in enumerate(np.sort(values)[::-1].cumsum(), 1)
    ]
    return pd.DataFrame(records, columns=[*_KEY, "top", "mean_power"])


def _accuracy_tables(experiments: list[_Experiment], folds: int) -> tuple[pd.DataFrame, ...]:
    """The mean AUC, that of each fold, and the error at each true-positive rate."""
    means, by_fold, errors = [], [], []
    for experiment in (one for one in experiments if one.tests):
        key, tests = experiment.key, experiment.tests
        by_fold += [(*key, f.repeat, f.number, p.markers, p.selected, p.auc) for f, p in tests]
        areas, markers, selected = np.array([(p.auc, p.markers, p.selected) for _, p in tests]).T
        means.append((*key, areas.mean(), *interval(areas, folds), markers.mean(), selected.mean()))
        if markers.any():  # Folds are pooled: one alone has too few cases for a curve.
            samples = np.concatenate([fold.test for fold, _ in tests])
            standings = np.concatenate([performance.standings for _, performance in tests])
            curve = error_curve(standings, experiment.panel.study.is_case[samples])
            errors += [(*key, *point) for point in np.c_[TRUE_POSITIVE_RATES, curve]]
    return (
        pd.DataFrame(means, columns=[*_KEY, "auc", "low", "high", "markers", "selected"]),
        pd.DataFrame(by_fold, columns=[*_KEY, "repeat", "fold", "markers", "selected", "auc"]),
        pd.DataFrame(errors, columns=[*_KEY, "true_positive_rate", "error"]),
    )


def _overlap_table(cohorts: list[Discoveries]) -> pd.DataFrame:
    """The genes that a method's markers cover in both of two cohorts."""
    records = []
    for method in cohorts[0].whole if len(cohorts) == 2 else ():
        first, second = (
            set(found.panel.genes[gathered(found.whole[method].values())[0]]) for found in cohorts
        )
        shared = len(first & second)
        share = shared / max(len(first | second), 1)
        records.append((*method, len(first), len(second), shared, share))
    columns = ["type", "theta", "genes_in_first", "genes_in_second", "shared", "overlap"]
    return pd.DataFrame(records, columns=columns)


def _gene_list(panel: Panel, markers: Markers) -> GeneList:
    """By the matrix's own ids. The search could choose only genes with a measured partner."""
    id_of, record = (
        dict(zip(panel.loaded.names, panel.loaded.ids, strict=True)),
        panel.loaded.choosers(),
    )

    def ids(rows: np.ndarray) -> list[str]:
        return list(dict.fromkeys(id_of[panel.study.names[row]] for row in rows))

    return GeneList(
        "the subnetworks",
        ids(np.concatenate([marker.rows for marker in markers.values()])),
        ids(panel.network.rows),
        panel.loaded.annotation,
        chosen_with=record[CHOSEN_WITH],
        fingerprints=record[FINGERPRINTS],
    )


def _summary(panel: Panel, settings: SubnetworksSettings) -> CohortSummary:
    study = panel.study
    controls, cases = np.bincount(study.is_case).tolist()
    return CohortSummary(
        name=panel.name,
        controls=controls,
        cases=cases,
        label=study.outcome.name,
        classes=study.classes,
        coverage=panel.coverage,
        why_untested=_why_untested(panel, settings),
        confounders=confounders(study, study.outcome),
        left_out=study.left_out,
    )
