"""Finding each type of marker in some of a cohort's samples."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mstknn._support.progress import Update
from mstknn.subnetworks.activity import (
    LikelihoodRatios,
    Marker,
    Scaling,
    activities,
    gathered,
    power,
)
from mstknn.subnetworks.greedy import greedy_markers
from mstknn.subnetworks.inputs import Panel
from mstknn.subnetworks.search import Evidence, find_markers
from mstknn.subnetworks.settings import GENE_SETS, GENES, SUBNETWORKS, SearchSettings

Markers = dict[str, Marker]  # By name, and best first.


class Method(NamedTuple):
    type: str
    theta: float | None = None  # For subnetworks.


def discover(
    panel: Panel,
    samples: np.ndarray,
    is_case: np.ndarray,
    methods: Sequence[Method],
    settings: SearchSettings,
    seed: int,
    threads: int,
    poll: Update,
) -> dict[Method, Markers]:
    """What each method finds, seeing nothing of the cohort but these samples, labelled so.

    The first method is the main search, among whose genes the single ones are chosen.
    `poll` is called now and then, and may raise to stop the work.
    """
    profiles, most = panel.profiles.take(samples, axis=1), settings.max_markers
    ratios = LikelihoodRatios.fit(profiles, is_case, settings.standardise)(profiles)
    evidence = Evidence.of(panel.network, ratios, is_case)
    found: dict[Method, Markers] = {}
    for method in methods:
        if method.theta is not None:
            tuned = replace(settings, theta=method.theta)
            markers = find_markers(panel.network, evidence, tuned, threads, poll)
            found[method] = _numbered("subnetwork", markers)
        elif method.type == GENES:
            covered = gathered(found[methods[0]].values())[0]
            singles = dict(zip(panel.genes[covered], covered[:, None], strict=True))
            found[method] = _best(singles, power(profiles, is_case), most)
        elif method.type == GENE_SETS:
            found[method] = _best(panel.gene_sets, power(ratios, is_case), most)
        else:
            z_scores = Scaling.fit(profiles)(profiles)
            subjects = None if panel.cohort.subjects is None else panel.cohort.subjects[samples]
            markers = greedy_markers(panel.network, z_scores, is_case, subjects, most, seed)
            found[method] = _numbered("greedy", markers)
    return found


def activity_of(
    panel: Panel, markers: Markers, method: Method, training: np.ndarray, standardise: bool
) -> np.ndarray:
    """(markers, all samples), by the method's own measure, fitted to the training samples."""
    used, places = gathered(markers.values())
    profiles = panel.profiles[used]
    seen, is_case = profiles[:, training], panel.cohort.is_case[training]
    if method.type in (SUBNETWORKS, GENE_SETS):
        return activities(LikelihoodRatios.fit(seen, is_case, standardise)(profiles), places)
    roots = np.sqrt([len(rows) for rows, _ in places])
    return activities(Scaling.fit(seen)(profiles), places) / roots[:, None]


def transferred(markers: Markers, source: Panel, target: Panel) -> Markers:
    """The same genes in another cohort, as far as it measured them."""
    moved = {n: m._replace(rows=target.rows_of(source.genes[m.rows])) for n, m in markers.items()}
    return {name: marker for name, marker in moved.items() if len(marker.rows)}


def _best(sets: Mapping[str, np.ndarray], powers: np.ndarray, most: int) -> Markers:
    """By the mean power of their genes."""
    scored = [(name, Marker(rows, powers[rows].mean())) for name, rows in sets.items()]
    return dict(sorted(scored, key=lambda pair: -pair[1].score)[:most])


def _numbered(stem: str, markers: Sequence[Marker]) -> Markers:
    return {f"{stem}_{number}": marker for number, marker in enumerate(markers, 1)}
