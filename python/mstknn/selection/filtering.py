"""Fayyad and Irani's entropy filter, with one cut a feature."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mstknn.io.expression.rows import slices

_BLOCK_CELLS = 1 << 18


@dataclass(frozen=True)
class Cuts:
    """The best cut of each feature."""

    midpoint: np.ndarray
    high: np.ndarray  # Samples by features: whether the value lies above the cut.
    gain: np.ndarray  # In bits.
    accepted: np.ndarray


def best_cuts(X: np.ndarray, is_case: np.ndarray) -> Cuts:
    """X is samples by features, none constant."""
    gains, accepts = _tables(len(X), int(is_case.sum()))
    below, above, gain = np.empty((3, X.shape[1]))
    accepted = np.empty(X.shape[1], bool)
    for span, order, rows in _sorted_blocks(X):
        cells = _best_cells(is_case, order, rows[:, 1:] == rows[:, :-1], gains)
        gain[span], accepted[span] = gains.take(cells), accepts.take(cells)
        each, place = np.arange(len(rows)), cells // gains.shape[1]
        below[span], above[span] = rows[each, place], rows[each, place + 1]
    return Cuts(below / 2 + above / 2, below < X, gain, accepted)


def count_accepted(X: np.ndarray, shuffled: np.ndarray) -> np.ndarray:
    """How many features pass with each row of `shuffled` as `is_case`.

    The number of cases varies if whole subjects of unequal size were shuffled.
    """
    counts, case_counts = np.zeros(len(shuffled), int), shuffled.sum(axis=1)
    for cases in np.unique(case_counts):
        gains, accepts = _tables(len(X), cases)
        for _, order, rows in _sorted_blocks(X):
            tied = rows[:, 1:] == rows[:, :-1]
            for place in np.flatnonzero(case_counts == cases):
                cells = _best_cells(shuffled[place], order, tied, gains)
                counts[place] += accepts.take(cells).sum()
    return counts


def _sorted_blocks(X: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Some features at a time: their span, the order of their samples, and their sorted values."""
    for span in slices(X.shape[1], max(_BLOCK_CELLS // len(X), 1)):
        rows = np.ascontiguousarray(X[:, span].T)
        order = rows.argsort(axis=1)
        yield span, order, np.take_along_axis(rows, order, axis=1)


def _best_cells(
    is_case: np.ndarray, order: np.ndarray, tied: np.ndarray, gains: np.ndarray
) -> np.ndarray:
    """The cell of each feature's best cut in the tables. No cut falls between tied values."""
    row_starts = np.arange(len(gains)) * gains.shape[1]
    cells = is_case[order[:, :-1]].cumsum(axis=1) + row_starts
    scores = gains.take(cells)
    scores[tied] = -1
    return cells[np.arange(len(cells)), scores.argmax(axis=1)]


def _tables(samples: int, cases: int) -> tuple[np.ndarray, np.ndarray]:
    """The gain of a cut, and whether it is accepted, by (samples below - 1, cases below)."""
    low, low_cases = np.arange(1, samples)[:, None], np.arange(cases + 1)
    whole, _ = _entropy(np.array(cases), np.array(samples))
    first, first_classes = _entropy(low_cases, low)
    second, second_classes = _entropy(cases - low_cases, samples - low)
    gain = whole - (low * first + (samples - low) * second) / samples
    cost = np.log2(7 * (samples - 1)) - 2 * whole + first_classes * first + second_classes * second
    return gain.round(12), gain > cost / samples  # Rounded, so that equal gains tie.


def _entropy(cases: np.ndarray, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In bits, with the number of classes present."""
    share = np.clip(cases / samples, 0, 1)
    bits = -sum(part * np.log2(np.where(part > 0, part, 1)) for part in (share, 1 - share))
    return np.asarray(bits), np.add(share > 0, share < 1, dtype=int)
