"""Finding each type of marker in a cohort and in its training sets, on all cores."""

from collections.abc import Mapping, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from threading import Event
from typing import NamedTuple

import numpy as np

from mstknn._support.progress import Monitor, Update, each
from mstknn._support.resources import available_bytes, thread_count
from mstknn.subnetworks import search
from mstknn.subnetworks.evaluation import Fold
from mstknn.subnetworks.greedy import greedy_markers
from mstknn.subnetworks.inputs import Panel
from mstknn.subnetworks.search import Evidence, LikelihoodRatios, Marker, Scaling, gathered, power
from mstknn.subnetworks.settings import GENE_SETS, GENES, SUBNETWORKS, SubnetworksSettings

Markers = dict[str, Marker]  # By name, and best first.


class Method(NamedTuple):
    type: str
    theta: float = np.nan  # Only subnetworks have one.


@dataclass(frozen=True)
class Discoveries:
    """What was found in one cohort."""

    panel: Panel
    whole: dict[Method, Markers]
    by_fold: list[tuple[Fold, dict[Method, Markers]]]  # Each from that fold's training samples.
    shuffled_powers: np.ndarray  # Of the main search's markers, on one shuffle of the classes.


def discover_all(
    panel: Panel, folds: Sequence[Fold], methods: Sequence[Method], settings: SubnetworksSettings
) -> Discoveries:
    """The first method is the main search."""
    is_case, threads = panel.study.is_case, thread_count(settings.threads)
    everyone = np.arange(len(is_case))
    jobs = [(rows, is_case[rows], methods) for rows in [everyone, *(f.training for f in folds)]]
    (shuffles,) = panel.study.design.shuffles([is_case], 1, settings.seed)
    shuffled = is_case[shuffles.indices[0]] if len(shuffles.indices) else is_case
    jobs.append((everyone, shuffled, methods[:1]))
    # Generously: copies of the profiles, and each gene's beams and cached correlations.
    search_bytes = 8 * panel.values.nbytes + (16 << 10) * len(panel.network)
    at_once = max(min(threads, len(jobs), available_bytes() // search_bytes), 1)
    search.check_beams(panel.network, settings, at_once)
    each_job, stop = replace(settings, threads=max(threads // at_once, 1)), Event()

    def poll(_: float) -> None:
        if stop.is_set():
            raise CancelledError

    with Monitor(settings.progress).stage("search") as update:
        whole, *by_fold, chance = each(
            lambda job: discover(panel, *job, each_job, poll), jobs, at_once, update, stop
        )
    activity = activity_of(panel, chance[methods[0]], methods[0], settings, everyone, shuffled)
    return Discoveries(
        panel, whole, list(zip(folds, by_fold, strict=True)), power(activity, shuffled)
    )


def discover(
    panel: Panel,
    samples: np.ndarray,
    is_case: np.ndarray,
    methods: Sequence[Method],
    settings: SubnetworksSettings,
    poll: Update,
) -> dict[Method, Markers]:
    """What each method finds, seeing nothing of the cohort but these samples, labelled so.

    Single genes are chosen among those of the first method. `poll` may raise to stop the work.
    """
    profiles = panel.profiles(slice(None), samples).take(samples, axis=1)
    ratios = _fit_ratios(panel, profiles, is_case, settings)(profiles)
    evidence, most = Evidence.of(panel.network, ratios, is_case), settings.max_markers
    found: dict[Method, Markers] = {}
    for method in methods:
        if method.type == SUBNETWORKS:
            tuned = replace(settings, theta=method.theta)
            markers = search.find_markers(
                panel.network, evidence, tuned, settings.threads or 1, poll
            )
            found[method] = _numbered("subnetwork", markers)
        elif method.type == GENES:
            covered = gathered(found[methods[0]].values())[0]
            singles = dict(zip(panel.genes[covered], covered[:, None], strict=True))
            found[method] = _best(singles, power(profiles, is_case), most)
        elif method.type == GENE_SETS:
            found[method] = _best(panel.gene_sets, power(ratios, is_case), most)
        else:
            z_scores, design = Scaling.fit(profiles)(profiles), panel.study.design.on(samples)
            markers = greedy_markers(panel.network, z_scores, is_case, design, most, settings.seed)
            found[method] = _numbered("greedy", markers)
    return found


def activity_of(
    panel: Panel,
    markers: Markers,
    method: Method,
    settings: SubnetworksSettings,
    training: np.ndarray | None = None,
    is_case: np.ndarray | None = None,
) -> np.ndarray:
    """(markers, all samples), by the method's own measure, fitted to the training samples."""
    used, places = gathered(markers.values())
    training = np.arange(len(panel.study.is_case)) if training is None else training
    profiles = panel.profiles(used, training)
    seen, classes = profiles[:, training], panel.study.is_case if is_case is None else is_case
    if method.type in (SUBNETWORKS, GENE_SETS):
        ratios = _fit_ratios(panel, seen, classes[training], settings)
        return search.activities(ratios(profiles), places)
    roots = np.sqrt([len(rows) for rows, _ in places])
    return search.activities(Scaling.fit(seen)(profiles), places) / roots[:, None]


def _fit_ratios(
    panel: Panel, profiles: np.ndarray, is_case: np.ndarray, settings: SubnetworksSettings
) -> LikelihoodRatios:
    """Taking out a batch's mean leaves its spread, which would betray it unless it is pooled."""
    is_adjusted = len(panel.study.design.regressors) > 0
    return LikelihoodRatios.fit(profiles, is_case, settings.standardise, pooled=is_adjusted)


def _best(sets: Mapping[str, np.ndarray], powers: np.ndarray, most: int) -> Markers:
    """By the mean power of their genes."""
    scored = [(name, Marker(rows, powers[rows].mean())) for name, rows in sets.items()]
    return dict(sorted(scored, key=lambda pair: -pair[1].score)[:most])


def _numbered(stem: str, markers: Sequence[Marker]) -> Markers:
    return {f"{stem}_{number}": marker for number, marker in enumerate(markers, 1)}
