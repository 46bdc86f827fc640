"""Rows as unit vectors in 16 bits, whose products are their correlations.

`Cleaning` first takes out what makes unrelated rows agree: a gradient that all rows share, samples
that scatter more than the rest, and single extreme values.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from mstknn import _modules
from mstknn.io.expression.rows import slices

_BATCH_VALUES = 1 << 17  # Of the vectors that one thread works on at a time.
_STEPS = 3  # Of cleaning. Each scales the rows anew, which lets the next one see more.
OUTLYING = 2.0  # A sample that scatters so many times more than the usual one is named.
_TOLERATED = 1.25  # One that scatters more than this is scaled down to it.
_FEWEST_ROWS = 30  # Fewer rows cannot tell a flaw of a sample from its biology.
_LARGEST_SHARE = 0.1  # Of a row's variance that one sample may hold, or 2.5 standard deviations.


def batches(count: int, width: int) -> Iterator[slice]:
    """Cover range(count) with small slices, which depend on nothing but the arguments."""
    return slices(count, max(_BATCH_VALUES // max(width, 32), 1))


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
    return float(np.quantile(np.abs(some[::2] @ some[1::2].T), quantile))


@dataclass(frozen=True)
class Cleaning:
    """What is done to every row of logs before it is correlated."""

    steps: tuple[tuple[np.ndarray, np.ndarray], ...]  # A gradient, and the samples' weights.
    spread: np.ndarray  # Each sample's scatter across the rows, over that of the median sample.
    cohorts: np.ndarray | None = None  # Each sample's, if rows are standardised within them.

    @classmethod
    def fitted(cls, logs: np.ndarray, cohorts: np.ndarray | None = None) -> "Cleaning":
        """To some rows, which stand for all."""
        plain = cls((), np.ones(logs.shape[1]), cohorts)
        is_tied = logs == np.median(logs, axis=1, keepdims=True)
        rows = plain._centred(logs[is_tied.mean(axis=1) < 0.5])
        if len(rows) < _FEWEST_ROWS:
            return plain
        cleaning = plain._fitted(rows, centre=True)
        if _is_shared(cleaning.steps[0][0], rows, cleaning.spread):
            return cleaning
        return plain._fitted(rows, centre=False)

    def __call__(self, logs: np.ndarray) -> np.ndarray:
        """Float32 rows of mean 0 and length 1. A row that is set aside becomes zeros."""
        rows = self._centred(logs)
        weights = 1 / np.maximum(self.spread, 1, dtype=np.float32)
        rows[_is_sparse(_weighted(rows, weights))] = 0
        for gradient, weights in self.steps:
            rows = _weighted(_less_gradient(rows, gradient, weights), weights)
        rows = _clipped(standardised(rows))
        return rows if self.cohorts is None else standardised(self._centred(rows))

    def _fitted(self, rows: np.ndarray, centre: bool) -> "Cleaning":
        steps, spread, total = [], np.ones(rows.shape[1]), np.ones(rows.shape[1])
        for _ in range(_STEPS):
            medians = np.median(rows, axis=0)
            gradient = medians - medians.mean() if centre else np.zeros_like(medians)
            deviations = np.median(np.abs(rows - medians), axis=0) + 1e-30
            weights = np.minimum(_TOLERATED * np.median(deviations) / deviations, 1)
            spread = deviations / np.median(deviations) / total
            total = total * weights
            steps.append((gradient, weights))
            rows = _weighted(_less_gradient(rows, gradient, weights), weights)
        return replace(self, steps=tuple(steps), spread=spread)

    def _centred(self, logs: np.ndarray) -> np.ndarray:
        """As float32. A row that is constant or not finite becomes zeros."""
        is_live = np.isfinite(logs).all(axis=1) & (logs != logs[:, :1]).any(axis=1)
        rows = np.where(is_live[:, None], logs, 0)
        rows -= rows.mean(axis=1, keepdims=True)
        if self.cohorts is not None:
            for cohort in np.unique(self.cohorts):
                inside = self.cohorts == cohort
                rows[:, inside] = standardised(rows[:, inside]) * np.sqrt(inside.sum())
        return rows.astype(np.float32)


def _is_sparse(units: np.ndarray) -> np.ndarray:
    """Whether a row's variance lies in three samples or fewer, as with a stray count."""
    samples = units.shape[1]
    few = min(3, samples // 8)
    largest = np.partition(np.square(units), -few, axis=1)[:, samples - few :]
    return np.asarray(largest.sum(axis=1) > 0.95 * (1 - few / samples))


def _is_shared(medians: np.ndarray, rows: np.ndarray, spread: np.ndarray) -> bool:
    """Whether the samples' medians are a gradient of all rows, and no trace of large modules.

    Take the rows that follow them least in half of the samples. If those ignore them in the other
    half, the medians are a module's. Unrelated rows must also correlate less without them.
    """
    weights = np.where(spread < OUTLYING, 1, 1 / spread).astype(np.float32)
    weighted, gradient = rows * weights, medians * weights
    halves = np.argsort(np.abs(gradient)).argsort() % 2 == np.array([[0], [1]])
    slopes = [weighted @ (gradient * half) / (gradient**2 @ half + 1e-30) for half in halves]
    least = [second[first <= np.quantile(first, 0.2)] for first, second in (slopes, slopes[::-1])]
    if -0.2 < np.median(np.concatenate(least)) < 0.4:
        return False
    kept, removed = (_clipped(_weighted(values, weights)) for values in (rows, rows - medians))
    return typical_correlation(removed, 0.25) < typical_correlation(kept, 0.25)


def _less_gradient(rows: np.ndarray, gradient: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row loses its own share of the gradient: from none to twice that of the median row."""
    if not gradient.any():
        return rows
    weighted = gradient * np.square(weights)
    slopes = np.einsum("ij,j->i", rows, weighted) / (gradient @ weighted)
    return rows - slopes.clip(0, 2)[:, None] * gradient


def _weighted(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Standardised, with each sample drawn in towards the row's weighted mean."""
    means = np.einsum("ij,j->i", rows, np.square(weights)) / (weights @ weights)
    return standardised((rows - means[:, None]) * weights)


def _clipped(units: np.ndarray) -> np.ndarray:
    limit = max(_LARGEST_SHARE, 2.5**2 / units.shape[1]) ** 0.5
    for _ in range(4):  # Clipping shortens a row, and scaling it back lifts its extremes again.
        extreme = np.flatnonzero(np.abs(units).max(axis=1) > limit)
        units[extreme] = standardised(units[extreme].clip(-limit, limit))
    return units
