"""Unit vectors in 16 bits, whose products are correlations, and what those are worth in a study.

In real studies, replicates and broad trends make the samples depend on each other. Unrelated rows
then correlate more than chance would have it, and every sample counts for less than one.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from mstknn import _modules
from mstknn._support.progress import each, unobserved
from mstknn.io.expression.rows import slices

_BATCH_VALUES = 1 << 17  # Of the vectors that one thread works on at a time.
NEIGHBOURS = 15
FITTED_ROWS = 2048  # The rows that a space is fitted to, each of which meets every other.
MAX_WHITENED = 1024  # Finding the axes of more samples would take too long.
_MOST_COPIES = 3  # Besides the row itself. More rows that agree so well are a module.
_NEGLIGIBLE = 1e-6  # A share of variance that the rounding of vectors could account for.
# The standard deviation of correlations between unrelated rows, beyond chance, from which on a
# study counts as wholly crowded. Tumours and bacteria have 0.07 to 0.2.
_CROWDED = 0.055
T = TypeVar("T")


def in_batches(work: Callable[[slice], T], count: int, width: int, threads: int = 1) -> list[T]:
    """Call `work` with small slices of so many vectors. The slices do not depend on `threads`."""
    spans = list(slices(count, max(_BATCH_VALUES // max(width, 32), 1)))
    if threads == 1 or len(spans) < 4:  # Starting threads takes longer than a few batches do.
        return list(map(work, spans))
    return each(work, spans, threads, unobserved)


def mapped(
    make: Callable[[slice], np.ndarray], count: int, width: int, threads: int = 1
) -> np.ndarray:
    """So many vectors, which `make` gives a batch at a time."""
    vectors = np.empty((count, padded(width)), np.int16)
    in_batches(lambda span: np.copyto(vectors[span], make(span)), count, width, threads)
    return vectors


def padded(samples: int) -> int:
    """The width of a vector."""
    return -(-samples // _modules.LANES) * _modules.LANES


def squares_of(rows: np.ndarray) -> np.ndarray:
    """Each row's product with itself."""
    return np.einsum("ij,ij->i", rows, rows)


def standardised(rows: np.ndarray) -> np.ndarray:
    """With mean 0 and length 1. A constant row becomes zeros."""
    rows = rows - rows.mean(axis=1, keepdims=True)
    lengths = np.sqrt(squares_of(rows))
    rows /= np.where(lengths > 0, lengths, 1)[:, None]
    return rows


def as_units(rows: np.ndarray) -> np.ndarray:
    """Rows of floats as vectors. Rows of zeros stay so."""
    lengths = np.sqrt(squares_of(rows))
    vectors = np.zeros((len(rows), padded(rows.shape[1])), np.int16)
    scales = _modules.LENGTH / np.where(lengths > 0, lengths, 1)
    vectors[:, : rows.shape[1]] = np.rint(rows * scales[:, None])
    return vectors


def as_floats(vectors: np.ndarray) -> np.ndarray:
    """Vectors as float32 rows of length 1."""
    return vectors * np.float32(1 / _modules.LENGTH)


def sums_of(vectors: np.ndarray, lists: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Weighted sums of vectors by group. Each vector has one group, or a row of them."""
    sums = np.zeros((count, vectors.shape[1]))
    if lists.ndim == 1:
        lists, weights = lists[:, None], weights[:, None]
    lists = np.ascontiguousarray(lists, np.int32)
    _modules.add(vectors, lists, np.ascontiguousarray(weights, np.float32), sums, 1)
    return sums / _modules.LENGTH


def signs_of(correlations: np.ndarray) -> np.ndarray:
    """What each member is multiplied by to agree with its module."""
    return np.where(correlations < 0, np.float32(-1), np.float32(1))


def evenly(items: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` of the items, evenly spaced."""
    return items if len(items) <= most else items[np.arange(most) * len(items) // most]


def typical_correlation(units: np.ndarray, quantile: float) -> float:
    """A quantile of |r| between rows of length 1. A low one is that of unrelated rows."""
    some = evenly(units, 1000)
    strengths = np.sort(np.abs(some[::2] @ some[1::2].T), axis=None)  # Quicker than np.quantile.
    return float(strengths[int(quantile * len(strengths))])


@dataclass(frozen=True)
class Space:
    """How vectors are transformed, and what their correlations are then worth."""

    samples: int
    signed: bool
    threads: int
    ceiling: float = 1.0  # The share of the samples that can count, as subjects are repeated.
    independence: float = 1.0  # The share that would count otherwise.
    crowding: float = 0.0  # From 0, where unrelated rows correlate by chance alone, to 1.
    whitening: np.ndarray | None = None

    def fitted(self, vectors: np.ndarray) -> "Space":
        """With independence d, an axis that has x times the median variance keeps x^d times."""
        vectors = evenly(vectors, FITTED_ROWS)
        excess, tolerated = _dependence(vectors, self.samples, self.threads)
        if excess < tolerated:
            return self
        if self.samples > MAX_WHITENED:
            return replace(self, independence=1 / excess)
        units, independence = as_floats(vectors), 1 / excess
        by_chance = 1 / (min(independence, self.ceiling) * self.samples)
        variance = (typical_correlation(units, 0.5) / 0.6745) ** 2 - by_chance
        certainty = (excess - tolerated) / (tolerated - 1)  # No sudden step for a short list.
        crowding = min(max(variance, 0) ** 0.5 / _CROWDED, certainty, 1)
        variances, axes = np.linalg.eigh((units.T @ units).astype(float))
        usual = np.median(variances[variances > _NEGLIGIBLE * variances[-1]])
        scales = np.maximum(variances / usual, 1) ** ((independence - 1) / 2)
        whitening = ((axes * scales) @ axes.T).astype(np.float32)
        return replace(self, independence=independence, crowding=crowding, whitening=whitening)

    @property
    def counted(self) -> float:
        """The effective number of samples."""
        return max(1 + min(self.independence, self.ceiling) * (self.samples - 1), 3)

    def whitened(self, vectors: np.ndarray) -> np.ndarray:
        """The vectors with the dominant axes evened out."""
        if (whitening := self.whitening) is None:
            return vectors
        count, width = vectors.shape
        return mapped(
            lambda span: as_units(as_floats(vectors[span]) @ whitening), count, width, self.threads
        )

    def nearest(self, vectors: np.ndarray, centres: np.ndarray, most: int) -> np.ndarray:
        """Lists of each vector's closest centres, best first."""
        length = min(most, len(centres))
        return _modules.nearest(vectors, centres, not self.signed, length, self.threads)

    def strengths(self, correlations: np.ndarray) -> np.ndarray:
        """Correlations as they count towards membership."""
        return np.clip(correlations if self.signed else np.abs(correlations), 0, 0.9995)


def neighbours_of(vectors: np.ndarray, signed: bool, threads: int) -> np.ndarray:
    """Each vector's nearest others. A duplicate may list itself."""
    length = min(NEIGHBOURS + 1, len(vectors))
    return _modules.nearest(vectors, vectors, not signed, length, threads)[:, 1:].copy()


def first_copies(
    vectors: np.ndarray, neighbours: np.ndarray, signed: bool, closer: float = 4
) -> np.ndarray:
    """For each vector, the first of its near copies, which may be itself.

    Near copies, such as the probes of one gene, are so many times closer to each other than to
    their fourth neighbour. Their agreement is no evidence of a module.
    """
    correlations = _modules.correlate(vectors, vectors, neighbours, 1)
    distances = 1.001 - (correlations if signed else np.abs(correlations))
    beyond = np.sort(distances)[:, : _MOST_COPIES + 1][:, -1:]
    selves = np.arange(len(vectors), dtype=np.int32)[:, None]
    copies = np.where(closer * distances < beyond, neighbours, selves)
    firsts = np.hstack([selves, copies]).min(axis=1)
    return firsts[firsts]


def _dependence(vectors: np.ndarray, samples: int, threads: int) -> tuple[float, float]:
    """The mean squared correlation, over the one that independent samples would give; and the most
    that this could be if they were independent, which allows a few standard errors and a fiftieth.

    It is taken between what rows have beyond the mean of their neighbours, so modules as such,
    however large, do not lower it. Neighbours are not compared with each other.
    """
    count = len(vectors)
    if count <= 2 * NEIGHBOURS:
        return 1, math.inf
    neighbours = neighbours_of(vectors, False, threads)
    weights = _modules.correlate(vectors, vectors, neighbours, threads)
    rows, around = as_floats(vectors), np.zeros(vectors.shape, np.float32)
    for column, weight in zip(neighbours.T, weights.T, strict=True):
        around += weight[:, None] * rows[column]
    rows -= around * (np.einsum("ij,ij->i", rows, around) / (squares_of(around) + 1e-30))[:, None]
    kept = squares_of(rows) > _NEGLIGIBLE
    residuals = as_units(rows * kept[:, None])

    places = np.arange(count)[:, None]
    keys = np.minimum(places, neighbours) * count + np.maximum(places, neighbours)
    close = kept[places] & kept[neighbours] & (neighbours != places)
    once = np.unique(keys[close], return_index=True)[1]
    pairs = math.comb(int(kept.sum()), 2) - len(once)
    if pairs < 1:
        return 1, math.inf
    between = _modules.correlate(residuals, residuals, neighbours, threads)[close][once]
    rows = as_floats(residuals)
    products = rows.T @ rows if count > samples else rows @ rows.T  # Their squares have one sum.
    total = (np.square(products, dtype=float).sum() - kept.sum()) / 2 - between @ between
    return float(total) / pairs * (samples - 1), 1.02 + 4 * math.sqrt(2 / pairs)
