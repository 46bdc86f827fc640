"""One correction over all nodes and all markers, from shuffles that the markers share.

Nothing here knows what a node is: it may be a row, a pair or the profile of a module. A strength is
the size of a correlation.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mstknn.stats.statistics import LEVEL

TIE = 1e-12  # Strengths this close are equal.


def to_reach(strengths: np.ndarray, freedom: int, is_exact: bool) -> np.ndarray:
    """What a shuffle must reach to do as well as correlations with these degrees of freedom.

    Shuffles that are not exact gave up to 6.5% of false alarms in small studies, so against those
    a strength loses one degree of freedom.
    """
    if not is_exact:
        stretched = np.arctanh(np.minimum(strengths, 1 - 1e-15))
        strengths = np.tanh(stretched * np.sqrt(1 - 1 / freedom))
    return strengths - TIE


@dataclass(frozen=True)
class Null:
    """A marker's best strength, and that of each of its shuffles. `in_one_family` completes it."""

    observed: float
    maxima: np.ndarray
    freedom: int
    is_exact: bool
    family_scores: np.ndarray = field(default_factory=lambda: np.empty(0))  # In rising order.

    def p(self, strengths: np.ndarray) -> np.ndarray:
        """The chance that any node does as well with any shuffled marker of the family."""
        needed, count = to_reach(strengths, self.freedom, self.is_exact), len(self.family_scores)
        p = (1 + count - self.family_scores.searchsorted(self.score(needed, needed))) / (1 + count)
        return np.where(np.isnan(strengths), np.nan, p)

    @cached_property
    def threshold(self) -> float:
        """The strength that a node must exceed to be significant, or 1 if none can be."""
        low, high = 0.0, 1.0
        for _ in range(54):
            middle = (low + high) / 2
            low, high = (low, middle) if self.p(np.array(middle)) <= LEVEL else (middle, high)
        return low

    def score(self, needed: np.ndarray, strengths: np.ndarray) -> np.ndarray:
        """A strength as all markers can compare it: how many of its marker's maxima it beats.

        A fraction that grows with its z breaks the ties, of which there are many at the top.
        """
        # The real best is tied with whatever lies within TIE, as a shuffle's best is.
        observed = to_reach(np.array(self.observed), self.freedom, self.is_exact) + TIE
        z = np.maximum(strengths, 0) * np.sqrt(self.freedom)
        return np.sort(np.append(self.maxima, observed)).searchsorted(needed) + z / (1 + z)


def in_one_family(nulls: Sequence[Null | None]) -> list[Null | None]:
    """Westfall and Young's least p over the markers. None is a marker that is not tested."""
    scores = [null.score(null.maxima - TIE, null.maxima) for null in nulls if null]
    return [null and replace(null, family_scores=np.sort(np.max(scores, axis=0))) for null in nulls]
