"""Fayyad and Irani's entropy filter, with one cut a feature."""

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
    accepted_by_chance: np.ndarray  # How many features pass under each shuffle of the classes.


def best_cuts(X: np.ndarray, is_case: np.ndarray, shuffled: np.ndarray) -> Cuts:
    """X is samples by features, none constant. Each row of `shuffled` is another `is_case`."""
    samples, features = X.shape
    gains, accepts = _tables(samples, int(is_case.sum()))
    row_starts = np.arange(samples - 1) * gains.shape[1]
    below, above, gain = np.empty((3, features))
    accepted, by_chance = np.empty(features, bool), np.zeros(len(shuffled), int)

    def best(classes: np.ndarray, order: np.ndarray, tied: np.ndarray) -> np.ndarray:
        """Each feature's cell in the tables."""
        cells = classes[order[:, :-1]].cumsum(axis=1) + row_starts
        scores = gains.take(cells)
        scores[tied] = -1
        return cells[np.arange(len(cells)), scores.argmax(axis=1)]

    for span in slices(features, max(_BLOCK_CELLS // samples, 1)):
        rows = np.ascontiguousarray(X[:, span].T)
        order = rows.argsort(axis=1)
        rows = np.take_along_axis(rows, order, axis=1)
        tied = rows[:, 1:] == rows[:, :-1]
        cells = best(is_case, order, tied)
        gain[span], accepted[span] = gains.take(cells), accepts.take(cells)
        each, place = np.arange(len(rows)), cells // gains.shape[1]
        below[span], above[span] = rows[each, place], rows[each, place + 1]
        for shuffle, classes in enumerate(shuffled):
            by_chance[shuffle] += accepts.take(best(classes, order, tied)).sum()
    return Cuts(below / 2 + above / 2, below < X, gain, accepted, by_chance)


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
