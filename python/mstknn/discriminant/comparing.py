"""Both classes' networks for each pathway: one threshold for all, the distances, and their null."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError
from mstknn._support.progress import Monitor, each
from mstknn.discriminant.networks import (
    Inference,
    aracne,
    ceiling,
    densities,
    hamming,
    profile,
    standardised,
    wgcn,
)
from mstknn.discriminant.settings import Networks
from mstknn.stats.statistics import benjamini_hochberg, permutation_p

GRID = np.arange(1, 20) / 20
TIE = 1e-9  # Distances closer than this are equal but for rounding.

# Standard errors of a log ratio of variances. With heavy tails, a limit of 2 gave 4.9% of false
# alarms and 2.5 gave 3.8%. No limit gave 3.2%, and a quarter less power.
CHANCE_SPREADS = 2.5

Pair = tuple[np.ndarray, np.ndarray]  # The controls' weights, and the cases'.

_MEASURES = ["distance", "density_control", "density_case"]
_DEGREES = ["feature", "name", "term", "source", "degree_control", "degree_case", "delta_d"]


@dataclass(frozen=True)
class Pathway:
    """A term's measured features, which are the nodes of its networks."""

    term: str
    source: str
    description: str
    enrichment_adjusted_p: float
    features: list[str]
    names: list[str]
    in_signature: np.ndarray
    values: np.ndarray  # Samples by features, alike in level and spread in both classes.


@dataclass(frozen=True, kw_only=True)
class NetworkMethod(Networks):
    """Makes and compares networks as its settings say."""

    @property
    def thresholds(self) -> np.ndarray:
        """Those among which one is chosen."""
        return np.array([self.threshold]) if isinstance(self.threshold, float) else GRID

    @property
    def uses_densities(self) -> bool:
        return self.bounds_density or callable(self.threshold)

    def networks(self, values: np.ndarray, is_case: np.ndarray) -> Pair:
        infer: Inference = partial(wgcn, beta=self.beta)
        if self.inference == "aracne":
            infer = partial(aracne, tolerance=self.tolerance)
        elif callable(self.inference):
            infer = partial(_checked_network, self.inference)
        return infer(values[~is_case]), infer(values[is_case])

    def curves(self, pair: Pair, thresholds: np.ndarray, with_densities: bool) -> np.ndarray:
        """(thresholds, 3): the distance, and the controls' and the cases' density."""
        curves = np.zeros((len(thresholds), 3))
        if self.distance is None:
            curves[:, 0] = profile(*pair, thresholds, self.width)
        else:
            curves[:, 0] = [self.distance(pair[0] > t, pair[1] > t) for t in thresholds]
            if not np.isfinite(curves).all():
                raise InputError("The distance function must always return a finite number.")
        if with_densities:
            curves[:, 1], curves[:, 2] = (densities(weights, thresholds) for weights in pair)
        return curves

    def choose(self, curves: np.ndarray) -> int:
        """A place in `thresholds`, from all pathways' curves there.

        Where no threshold keeps the density within its bounds, those that come nearest compete.
        """
        distances, density = curves[..., 0], curves[..., 1:]
        if callable(self.threshold):
            return int(np.abs(GRID - self.threshold(GRID, distances, density)).argmin())
        excess = self.excess(density.mean(axis=(0, 2)))
        means = np.where(excess == excess.min(), distances.mean(axis=0), -np.inf)
        return int(np.argmax(means >= means.max() - TIE))

    def excess(self, density: np.ndarray) -> np.ndarray:
        """How far a mean density lies outside the bounds."""
        return np.asarray(np.abs(density - density.clip(self.min_density, self.max_density)))

    def distances(self, pathways: Sequence[np.ndarray], is_case: np.ndarray) -> np.ndarray:
        """Each pathway's distance under these labels, at the threshold that they lead to."""
        thresholds, sizes = self.thresholds, [values.shape[1] for values in pathways]
        curves = np.zeros((len(pathways), len(thresholds), 3))
        # Small pathways go first. A threshold drops out once the rest, which cost most, could not
        # make up its lag even if they were as distant as any two graphs can be.
        is_plain = self.distance is None and not self.uses_densities
        most = [ceiling(size, self.width) if is_plain else np.inf for size in sizes]
        order, alive = np.argsort(sizes, kind="stable").tolist(), np.ones(len(thresholds), bool)
        totals, to_come = np.zeros(len(thresholds)), np.cumsum(np.take(most, order[::-1]))[::-1]
        for row, at_most in zip(order, to_come, strict=True):
            alive &= totals + at_most >= totals.max() - TIE * len(pathways)
            pair = self.networks(pathways[row], is_case)
            curves[row, alive] = self.curves(pair, thresholds[alive], self.uses_densities)
            totals += curves[row, :, 0]
        return curves[:, self.choose(curves), 0]


def alike_in_level_and_spread(values: np.ndarray, is_case: np.ndarray) -> np.ndarray:
    """A pathway's values, such that a shuffle cannot turn either difference into a correlation.

    Standardising each class is not enough. The class whose genes happen to move together more has
    more variance for that reason, and shrinking it takes that very chance out of the shuffles.
    So the classes are matched on the variance that the first principal component leaves, as far
    as chance could have parted them.
    """
    result = np.empty(values.shape)
    for members in is_case, ~is_case:
        result[members] = standardised(values[members])
    shared = np.linalg.svd(result, full_matrices=False)[2][0]
    rest = np.square(result - np.outer(result @ shared, shared)).mean(axis=1)
    controls, cases = (max(rest[members].mean(), TIE) for members in (~is_case, is_case))
    most = CHANCE_SPREADS * np.sqrt(2 / is_case.sum() + 2 / (~is_case).sum())
    result[is_case] *= np.exp(np.clip(np.log(controls / cases), -most, most) / 2)
    return result


def _checked_network(infer: Inference, values: np.ndarray) -> np.ndarray:
    weights, nodes = np.array(infer(values), float, order="C"), values.shape[1]
    if weights.shape == (nodes, nodes):
        np.fill_diagonal(weights, 0)
        if (weights >= 0).all() and weights.max() <= 1 + TIE and np.allclose(weights, weights.T):
            return np.ascontiguousarray((weights + weights.T) / 2)
    raise InputError(
        f"For (samples, {nodes}) values, the inference function must return a symmetric "
        f"({nodes}, {nodes}) array of weights from 0 to 1."
    )


@dataclass(frozen=True, repr=False)
class Ranking:
    """Everything is in the order of `pathways`: largest distance first."""

    pathways: pd.DataFrame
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
        curves = np.reshape(each(observe, members, threads, update), (-1, len(grid), 3))
    place = _chosen_place(method, grid, curves) if members else 0
    distances = curves[:, place, 0].round(9)
    order = sorted(range(len(members)), key=lambda row: (-distances[row], members[row].term))
    members, curves = [members[row] for row in order], curves[order]

    with monitor.stage("Shuffle") as update:
        shuffled = partial(method.distances, [pathway.values for pathway in members])
        nulls = each(shuffled, shuffles, threads, update)
    null = np.reshape(nulls, (len(shuffles), len(members)))

    keys = pd.DataFrame([(m.term, m.source) for m in members], columns=["term", "source"])
    details = [_details(m, method.networks(m.values, is_case), grid[place]) for m in members]
    table = keys.assign(
        description=[m.description for m in members],
        distance=curves[:, place, 0],
        **_test(curves[:, place, 0], null),
        hamming=np.array([share for share, _ in details], float),
        nodes=np.array([len(m.features) for m in members], int),
        signature_nodes=np.array([m.in_signature.sum() for m in members], int),
        density_control=curves[:, place, 1],
        density_case=curves[:, place, 2],
        enrichment_adjusted_p=np.array([m.enrichment_adjusted_p for m in members], float),
    )
    rows = [row for _, degrees in details for row in degrees]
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
    term = pathway.term, pathway.source
    rows = [
        (pathway.features[i], pathway.names[i], *term, control[i], case[i], control[i] - case[i])
        for i in np.flatnonzero(pathway.in_signature)
    ]
    return hamming(pair[0] > threshold, pair[1] > threshold), rows
