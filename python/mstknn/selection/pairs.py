"""Pairs of samples, and the binary features that cover them.

A feature covers a pair from different classes if it differs on it, and a pair from one class if it
agrees. The table of pairs by features would take gigabytes for a few hundred samples, so it is
never made: totals come from a product of the samples with themselves, and rows on demand.
"""

import numpy as np


class Pairs:
    """Features that split the samples alike form one *pattern*, and a set is a count of each."""

    def __init__(self, high: np.ndarray, is_case: np.ndarray) -> None:
        """`high` is samples by features."""
        packed = np.packbits(high ^ high[0], axis=0)
        _, first, pattern_of, self.available = np.unique(
            packed, axis=1, return_index=True, return_inverse=True, return_counts=True
        )
        self.pattern_of = pattern_of.ravel()
        self._bits = np.ascontiguousarray(high[:, first])
        self.first, self.second = np.triu_indices(len(is_case), 1)
        self.between = is_case[self.first] != is_case[self.second]

        cases, controls = int(is_case.sum()), int((~is_case).sum())
        a, b = self._bits[is_case].sum(axis=0), self._bits[~is_case].sum(axis=0)
        differing = a * (controls - b) + b * (cases - a)
        agreeing = np.count_nonzero(~self.between) - a * (cases - a) - b * (controls - b)
        self.coverage: np.ndarray = differing + agreeing  # The pairs that each pattern covers.

    def cover(self, counts: np.ndarray) -> np.ndarray:
        """How many features of the set cover each pair."""
        used = np.flatnonzero(counts)
        signs = np.where(self._bits[:, used], 1.0, -1.0)
        balance = ((signs * counts[used]) @ signs.T)[self.first, self.second]
        return (counts.sum() + np.where(self.between, -balance, balance)) / 2

    def rows(self, pairs: np.ndarray, patterns: np.ndarray) -> np.ndarray:
        """Whether each of these patterns covers each of these pairs."""
        bits = self._bits.take(patterns, axis=1)
        return (bits[self.first[pairs]] != bits[self.second[pairs]]) == self.between[pairs, None]

    def members(self, counts: np.ndarray) -> np.ndarray:
        """The features of a set, in their order. Of each pattern, the earliest are taken."""
        order = np.argsort(self.pattern_of, kind="stable")
        patterns = self.pattern_of[order]
        place = np.arange(len(order)) - patterns.searchsorted(patterns)
        return np.sort(order[place < counts[patterns]])
