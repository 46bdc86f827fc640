"""Every search and every test of an analysis, scheduled on all cores."""

from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from threading import Event

import numpy as np

from mstknn._support.parallel import each
from mstknn._support.progress import Monitor
from mstknn._support.resources import available_bytes
from mstknn.stats.folds import shuffled_labels
from mstknn.subnetworks.activity import LikelihoodRatios, activities, gathered, power
from mstknn.subnetworks.discovery import Markers, Method, activity_of, discover, transferred
from mstknn.subnetworks.evaluation import Fold, Outcome, evaluate
from mstknn.subnetworks.inputs import Panel
from mstknn.subnetworks.search import check_beams
from mstknn.subnetworks.settings import SearchSettings
from mstknn.subnetworks.tables import Experiment, Trials


@dataclass(frozen=True)
class Discoveries:
    """What was found in one cohort."""

    panel: Panel
    whole: dict[Method, Markers]
    by_fold: list[tuple[Fold, dict[Method, Markers]]]  # Each from that fold's training samples.
    shuffled_powers: np.ndarray  # Of the main search's markers, on one shuffle of the classes.


def discover_all(
    panel: Panel,
    folds: Sequence[Fold],
    methods: Sequence[Method],
    settings: SearchSettings,
    seed: int,
    threads: int,
    monitor: Monitor,
) -> Discoveries:
    is_case = panel.cohort.is_case
    everyone = np.arange(len(is_case))
    shuffled = shuffled_labels(is_case, panel.cohort.subjects, np.random.default_rng(seed))
    jobs = [(rows, is_case[rows], methods) for rows in [everyone, *(f.training for f in folds)]]
    jobs.append((everyone, shuffled, methods[:1]))
    at_once = max(min(threads, len(jobs), available_bytes() // _search_bytes(panel)), 1)
    check_beams(panel.network, settings, at_once)
    spare, stop = max(threads // at_once, 1), Event()

    def poll(_: float) -> None:
        if stop.is_set():
            raise CancelledError

    with monitor.stage("search") as update:
        whole, *by_fold, chance = each(
            lambda job: discover(panel, *job, settings, seed, spare, poll),
            jobs,
            at_once,
            update,
            stop,
        )
    used, places = gathered(chance[methods[0]].values())
    profiles = panel.profiles[used]
    ratios = LikelihoodRatios.fit(profiles, shuffled, settings.standardise)(profiles)
    powers = power(activities(ratios, places), shuffled)
    return Discoveries(panel, whole, list(zip(folds, by_fold, strict=True)), powers)


def _search_bytes(panel: Panel) -> int:
    """Generously: copies of the profiles, and each gene's beams and cached correlations."""
    return 8 * panel.profiles.nbytes + (16 << 10) * len(panel.network)


def experiments(cohorts: Sequence[Discoveries]) -> Iterator[tuple[Experiment, Markers]]:
    """Each with the markers from all samples of one cohort, as rows of the tested one."""
    pairs = [(a, b) for a in cohorts for b in cohorts]
    for source, target in sorted(pairs, key=lambda pair: pair[0] is not pair[1]):
        for method, markers in source.whole.items():
            moved = transferred(markers, source.panel, target.panel)
            yield Experiment(method, source.panel, target.panel), moved


def evaluate_all(cohorts: Sequence[Discoveries], standardise: bool, monitor: Monitor) -> Trials:
    """Within a cohort, each fold has markers of its own. Across cohorts, only genes carry over."""
    folds = {found.panel.name: found.by_fold for found in cohorts}
    planned = [pair for pair in experiments(cohorts) if folds[pair[0].tested_in.name]]
    trials = []
    with monitor.stage("test") as update:
        for experiment, carried in planned:
            panel, method = experiment.tested_in, experiment.method
            tests: list[tuple[Fold, Outcome]] = []
            for fold, found in folds[panel.name]:
                markers = found[method] if experiment.found_in is panel else carried
                activity = activity_of(panel, markers, method, fold.training, standardise)
                tests.append((fold, evaluate(activity, panel.cohort.is_case, fold)))
            trials.append((experiment, tests))
            update(len(trials) / len(planned))
    return trials
