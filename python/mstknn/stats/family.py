"""One correction over all nodes and all markers, from shuffles that the markers share.

Nothing here knows what a node is: it may be a row, a pair or the profile of a module.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mstknn.stats.statistics import LEVEL

TIE = 1e-12  # Strengths this close are equal.


@dataclass(frozen=True)
class Scale:
    """How a marker's strengths, which are sizes of correlations, compare with its shuffles'."""

    freedom: int  # The degrees of freedom of the correlation.
    is_exact: bool

    def to_reach(self, strengths: np.ndarray) -> np.ndarray:
        """What a shuffle must reach to do as well.

        Shuffles that are not exact gave up to 6.5% of false alarms in small studies, so against
        those a strength loses one degree of freedom.
        """
        if not self.is_exact:
            stretched = np.arctanh(np.minimum(strengths, 1 - 1e-15))
            strengths = np.tanh(stretched * np.sqrt(1 - 1 / self.freedom))
        return strengths - TIE


@dataclass(frozen=True)
class Null:
    """A marker's best strength, and that of each of its shuffles in turn."""

    scale: Scale
    observed: float
    maxima: np.ndarray

    def score(self, to_reach: np.ndarray, strengths: np.ndarray) -> np.ndarray:
        """A strength as all markers can compare it: how many of its marker's maxima it beats.

        A fraction that grows with its z breaks the ties, of which there are many at the top.
        """
        # The real best is tied with whatever lies within TIE, as a shuffle's best is.
        observed = self.scale.to_reach(np.array(self.observed)) + TIE
        maxima = np.sort(np.append(self.maxima, observed))
        z = np.maximum(strengths, 0) * np.sqrt(self.scale.freedom)
        return maxima.searchsorted(to_reach) + z / (1 + z)


class Family:
    """Westfall and Young's least p over the markers, each of which has its maximum over nodes."""

    def __init__(self, nulls: Sequence[Null]) -> None:
        scores = [null.score(null.maxima - TIE, null.maxima) for null in nulls]
        self._best = np.sort(np.max(scores, axis=0))

    def p(self, null: Null, strengths: np.ndarray) -> np.ndarray:
        """The chance that any node does as well with any shuffled marker."""
        to_reach, count = null.scale.to_reach(strengths), len(self._best)
        p = (1 + count - self._best.searchsorted(null.score(to_reach, to_reach))) / (1 + count)
        return np.where(np.isnan(strengths), np.nan, p)

    def threshold(self, null: Null) -> float:
        """The strength that a node must exceed to be significant, or 1 if none can be."""
        low, high = 0.0, 1.0
        for _ in range(54):
            middle = (low + high) / 2
            low, high = (low, middle) if self.p(null, np.array(middle)) <= LEVEL else (middle, high)
        return low


def false_discovery_rates(observed: np.ndarray, shuffled: np.ndarray, shuffles: int) -> np.ndarray:
    """The q of each of one marker's strengths, which are given in rising order.

    `observed` counts the nodes that reach each strength, and `shuffled` sums that count over the
    shuffles. This is Benjamini and Hochberg's rule on p-values that pool the marker's nodes. The
    real marker counts as one of the shuffles, so no q is 0.
    """
    expected = (shuffled + observed) / (shuffles + 1)
    return np.minimum.accumulate(np.minimum(expected / observed, 1))
