"""From pathways to their ranking: the observed distances, the null, and the nodes that change."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support import parallel
from mstknn._support.errors import InputError
from mstknn._support.progress import Monitor
from mstknn.discriminant.comparing import GRID, TIE, NetworkMethod
from mstknn.discriminant.networks import hamming
from mstknn.discriminant.result import Pathway
from mstknn.stats.statistics import benjamini_hochberg, permutation_p

_MEASURES = ["distance", "density_control", "density_case"]
_DEGREES = ["feature", "name", "term", "source", "degree_control", "degree_case", "delta_d"]


@dataclass(frozen=True)
class Ranking:
    """Everything is in the order of `table`: largest distance first."""

    table: pd.DataFrame
    members: list[Pathway]
    null: np.ndarray
    curves: pd.DataFrame
    degrees: pd.DataFrame
    threshold: float


def rank(
    members: Sequence[Pathway],
    is_case: np.ndarray,
    shuffles: Sequence[np.ndarray],
    method: NetworkMethod,
    threads: int,
    monitor: Monitor,
) -> Ranking:
    grid = np.union1d(GRID, method.thresholds)

    def observe(pathway: Pathway) -> np.ndarray:
        return method.curves(method.networks(pathway.values, is_case), grid, True)

    with monitor.stage("Networks") as update:
        curves = np.reshape(parallel.each(observe, members, threads, update), (-1, len(grid), 3))
    place = _chosen_place(method, grid, curves) if members else 0
    distances = curves[:, place, 0].round(9)
    order = sorted(range(len(members)), key=lambda row: (-distances[row], members[row].term))
    members, curves = [members[row] for row in order], curves[order]

    with monitor.stage("Shuffle") as update:
        shuffled = partial(method.distances, [pathway.values for pathway in members])
        nulls = parallel.each(shuffled, shuffles, threads, update)
    null = np.reshape(nulls, (len(shuffles), len(members)))

    keys = pd.DataFrame([(m.term, m.source) for m in members], columns=["term", "source"])
    details = [_details(m, method.networks(m.values, is_case), grid[place]) for m in members]
    table = keys.assign(
        distance=curves[:, place, 0],
        **_test(curves[:, place, 0], null),
        hamming=np.array([share for share, _ in details], float),
        nodes=np.array([len(m.features) for m in members], int),
        signature_nodes=np.array([m.in_signature.sum() for m in members], int),
        density_control=curves[:, place, 1],
        density_case=curves[:, place, 2],
    )
    rows = [row for _, own in details for row in own]
    rows.sort(key=lambda row: (-abs(row[-1]), row[:3]))
    long = keys.merge(pd.DataFrame({"threshold": grid}), how="cross")
    long[_MEASURES] = curves.reshape(-1, 3)
    threshold = float(grid[place]) if members else np.nan
    return Ranking(table, members, null, long, pd.DataFrame(rows, columns=_DEGREES), threshold)


def _chosen_place(method: NetworkMethod, grid: np.ndarray, curves: np.ndarray) -> int:
    open_to = np.flatnonzero(np.isin(grid, method.thresholds))
    place = int(open_to[method.choose(curves[:, open_to])])
    density = curves[:, place, 1:].mean()
    if method.excess(density) > 0:
        raise InputError(
            f"No threshold gives a mean density from {method.min_density:g} to "
            f"{method.max_density:g}; the nearest is {density:.3g}. Widen the bounds."
        )
    return place


def _test(distances: np.ndarray, null: np.ndarray) -> dict[str, np.ndarray]:
    if not len(null):
        return dict.fromkeys(("null_mean", "p", "adjusted_p"), np.full(len(distances), np.nan))
    p = np.array(list(map(permutation_p, distances - TIE, null.T)))
    return {"null_mean": null.mean(axis=0), "p": p, "adjusted_p": benjamini_hochberg(p)}


def _details(
    pathway: Pathway, pair: Sequence[np.ndarray], threshold: float
) -> tuple[float, list[tuple[Any, ...]]]:
    """The Hamming distance, and a row of weighted degrees for each feature of the signature."""
    control, case = (weights.sum(axis=1, where=weights > threshold) for weights in pair)
    own = pathway.term, pathway.source
    rows = [
        (pathway.features[i], pathway.names[i], *own, control[i], case[i], control[i] - case[i])
        for i in np.flatnonzero(pathway.in_signature)
    ]
    return hamming(pair[0] > threshold, pair[1] > threshold), rows
