"""CLICK (Sharan and Shamir 2000), written anew from its description.

The original's thresholds are unpublished. Ours follow from the mixture (docs/method-modules.md).
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mstknn import _comparison
from mstknn._support.options import whole_number
from mstknn._support.progress import Update, unobserved
from mstknn._support.resources import require_memory
from mstknn.compare.centres import nearest
from mstknn.compare.rows import standardised, with_common_parameters
from mstknn.compare.settings import checked_homogeneity
from mstknn.engine.chunks import chunks
from mstknn.io.expression.rows import slices

BINS = 1024
CENTRES = (np.arange(BINS) + 0.5) * 2 / BINS - 1  # The correlation that each bin stands for.
_STARTING_SHARES = (0.001, 0.01, 0.1, 0.4)
_LEAST_SPREAD = 0.02
_MOST_ROUNDS, _SETTLED = 1000, 1e-8
SCREEN_ABOVE = 200
_TILE = 512
_MERGING_SHARE = 0.8  # Two parts of one cluster reach the homogeneity itself only half the time.
_WEIGHT_STEP = 1 / 32  # Log odds are kept as int16, so they end at about 1,000.


def click_bytes(rows: int) -> int:
    """The memory that the graph takes: 16 bits for each weight, and one for its sign."""
    return 17 * rows * rows // 8


@with_common_parameters
def click(
    X: Any,
    *,
    homogeneity: float | None = None,
    min_kernel: int = 15,
    update: Update = unobserved,
    metric: str = "spearman",
    signed: bool = False,
    threads: int | None = None,
) -> np.ndarray:
    """Cluster by CLICK, which leaves out the rows that fit nowhere.

    Parameters
    ----------
    X : matrix, file or Run
        Rows by samples.
    homogeneity : float, optional
        The mean correlation of two rows of one cluster; by default it is estimated.
    min_kernel : default 15
        The fewest rows from which a cluster can grow.

    Returns
    -------
    array of int
        The cluster of each row, or -1 for none.

    Examples
    --------
    >>> X, truth = mstknn.compare.planted_clusters([30, 20])
    >>> mstknn.compare.adjusted_rand(mstknn.compare.click(X), truth)
    1.0
    """
    if homogeneity is not None:
        homogeneity = checked_homogeneity("`homogeneity`", homogeneity)
    rows = standardised(X, metric, signed, threads)
    min_kernel = min(whole_number("`min_kernel`", min_kernel, 2), len(rows) + 1)
    require_memory(click_bytes(len(rows)), f"CLICK on {len(rows):,} rows", "Keep fewer rows.")
    units = rows.read()
    graph, counts = _binned_correlations(units)
    mixture = fit_mixture(counts, rows.absolute)
    homogeneity = homogeneity or float(mixture.means[1])
    steps = np.rint(mixture.weights(homogeneity) / _WEIGHT_STEP)
    weights = steps.clip(-32767, 32767).astype(np.int16)
    for span in chunks(len(graph), 8 * len(graph)):
        graph[span] = weights.take(graph[span])
    np.fill_diagonal(graph, 0)

    mated = CENTRES[(weights > 0) & (CENTRES > 0)].min(initial=1)
    clusters = _Clusters(units, rows.absolute, homogeneity, mated)
    mates = positive_bits(graph)
    while kernels := _comparison.kernels(graph, mates, clusters.free(), min_kernel, SCREEN_ABOVE):
        clusters.add(kernels)
        clusters.adopt()
    update(1)
    clusters.merge()
    clusters.adopt()
    return rows.by_node(clusters.labels)


def positive_bits(graph: np.ndarray) -> np.ndarray:
    """A row of uint64 for each vertex, with a bit for each of its positive edges."""
    bits = np.zeros((len(graph), 8 * math.ceil(len(graph) / 64)), np.uint8)
    for span in chunks(len(graph), len(graph)):
        packed = np.packbits(graph[span] > 0, axis=1, bitorder="little")
        bits[span, : packed.shape[1]] = packed
    return bits.view("<u8")


def _binned_correlations(units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every pair's bin, symmetric whatever the rounding; and each bin's count."""
    graph, counts = np.empty((len(units),) * 2, np.int16), np.zeros(BINS, int)
    tiles = list(slices(len(units), _TILE))
    for number, a in enumerate(tiles):
        for b in tiles[number:]:
            r = units[a] @ units[b].T
            r += 1
            r *= BINS / 2
            bins = r.astype(np.int16).clip(0, BINS - 1)
            if a == b:
                bins = np.maximum(bins, bins.T)
            graph[a, b], graph[b, a] = bins, bins.T
            pairs = bins[np.triu_indices(len(bins), 1)] if a == b else bins.ravel()
            counts += np.bincount(pairs, minlength=BINS)
    return graph, counts


class _Clusters:
    """Kernels as they grow. `mated` is the correlation from which an edge is positive."""

    def __init__(self, units: np.ndarray, absolute: bool, homogeneity: float, mated: float) -> None:
        self.units, self.absolute = units, absolute
        self.homogeneity, self.mated = homogeneity, mated
        self.labels = np.full(len(units), -1, np.int32)
        self.sums = np.zeros((0, units.shape[1]))

    def free(self) -> np.ndarray:
        return np.flatnonzero(self.labels < 0).astype(np.int32)

    def add(self, kernels: list[list[int]]) -> None:
        first = len(self.sums)
        self.sums = np.pad(self.sums, ((0, len(kernels)), (0, 0)))
        numbers = np.arange(first, len(self.sums), dtype=np.int32)
        self._join(np.concatenate(kernels), numbers.repeat(list(map(len, kernels))))

    def adopt(self) -> None:
        """Each free row joins the cluster whose mean it is most like, if it is like enough."""
        while len(self.sums) and len(free := self.free()):
            lengths = np.linalg.norm(self.sums, axis=1).clip(1e-9)
            directions = (self.sums / lengths[:, None]).astype(np.float32)
            best = nearest(self.units[free], directions, self.absolute)
            r = self._similarity(np.einsum("ij,ij->i", self.units[free], directions[best]))
            adopted = r >= max(self.mated, self.homogeneity)
            if not adopted.any():
                return
            self._join(free[adopted], best[adopted])

    def merge(self) -> None:
        """Join the closest two clusters while an average pair across them would be mates."""
        while len(self.sums) > 1:
            means = self.sums / self._sizes()[:, None]
            across = np.triu(self._similarity(means @ means.T), 1)
            a, b = divmod(int(across.argmax()), len(across))
            if across[a, b] < max(self.mated, _MERGING_SHARE * self.homogeneity):
                return
            self.sums[a] += np.sign(means[a] @ means[b]) * self.sums[b]
            self.sums = np.delete(self.sums, b, axis=0)
            self.labels[self.labels == b] = a
            self.labels[self.labels > b] -= 1

    def _join(self, rows: np.ndarray, clusters: np.ndarray) -> None:
        self.labels[rows] = clusters
        guides = self.sums if self.absolute else None
        _comparison.add_rows(self.units[rows], clusters, guides, self.sums)

    def _sizes(self) -> np.ndarray:
        return np.bincount(self.labels + 1)[1:]

    def _similarity(self, r: np.ndarray) -> np.ndarray:
        return np.abs(r) if self.absolute else r


@dataclass(frozen=True)
class Mixture:
    """A Gaussian for the correlations of mates, which share a cluster, and one for other pairs.

    Each field holds the value for other pairs and then for mates. If `absolute`, a correlation
    counts with either sign, so each Gaussian has a mirror image.
    """

    shares: np.ndarray
    means: np.ndarray
    spreads: np.ndarray
    absolute: bool

    def log_densities(self) -> np.ndarray:
        """(2, BINS), times the shares, without mirror images, and up to a constant."""
        scaled = (CENTRES - self.means[:, None]) / self.spreads[:, None]
        return np.log(self.shares / self.spreads)[:, None] - scaled**2 / 2

    def folded(self, densities: np.ndarray) -> np.ndarray:
        return np.logaddexp(densities, densities[..., ::-1]) if self.absolute else densities

    def weights(self, homogeneity: float) -> np.ndarray:
        """The log odds that a pair in each bin are mates, moved so that mates have that mean.

        Gaussians of unequal spread cross twice, which would make duplicates look unrelated, or
        opposites related. So the odds are never let fall as the correlation rises.
        """
        others, mates = self.folded(self.log_densities())
        odds, turn = mates - others, min(int(CENTRES.searchsorted(self.means[0])), BINS - 1)
        odds[turn:] = np.maximum.accumulate(odds[turn:])
        odds[turn::-1] = np.minimum.accumulate(odds[turn::-1])
        r = np.abs(CENTRES) if self.absolute else CENTRES
        return np.interp(r + self.means[1] - homogeneity, CENTRES, odds)


def fit_mixture(counts: np.ndarray, absolute: bool) -> Mixture:
    """Expectation-maximisation on a histogram, from several starts. The likeliest fit wins."""
    mass = counts / counts.sum()
    if absolute:
        mass = (mass + mass[::-1]) / 2
    images = 2 if absolute else 1
    above = (1 - mass.cumsum()) * images
    fits = []
    for share in _STARTING_SHARES:
        mates = (above < share) & ((CENTRES > 0) | (not absolute))
        others = ~(mates | mates[::-1]) if absolute else ~mates
        fits.append(_climb(mass, np.array([others, mates * images]), absolute))
    return max(fits, key=lambda fit: fit[0])[1]


def _climb(mass: np.ndarray, belonging: np.ndarray, absolute: bool) -> tuple[float, Mixture]:
    likelihood = -np.inf
    for _ in range(_MOST_ROUNDS):
        weighted = belonging * mass + 1e-300
        shares = weighted.sum(axis=1)
        means = weighted @ CENTRES / shares
        variances = (weighted * (CENTRES - means[:, None]) ** 2).sum(axis=1) / shares
        mixture = Mixture(shares, means, np.sqrt(variances).clip(_LEAST_SPREAD), absolute)
        densities = mixture.log_densities()
        total = mixture.folded(np.logaddexp(*densities))
        belonging = np.exp(densities - total) * (2 if absolute else 1)
        last, likelihood = likelihood, mass @ total
        if likelihood - last < _SETTLED:
            break
    if means[0] > means[1]:
        mixture = Mixture(shares[::-1], means[::-1], mixture.spreads[::-1], absolute)
    return likelihood, mixture
