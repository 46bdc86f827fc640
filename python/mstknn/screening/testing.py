"""Permutation tests of markers against nodes, with one correction over them all.

The rows may be anything that was formed without the markers, such as the profiles of modules.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mstknn.screening.passes import Scan
from mstknn.screening.statistic import Statistic, gains
from mstknn.stats import statistics
from mstknn.stats.family import TIE, Family, Null, Scale, false_discovery_rates
from mstknn.stats.statistics import LEVEL
from mstknn.study.design import Shuffles

CURVE_POINTS = 80


@dataclass(frozen=True)
class PermutationTest:
    """A statistic with the shuffles of its marker."""

    statistic: Statistic
    shuffles: Shuffles

    def shuffled(self) -> np.ndarray:
        """(shuffles, samples)."""
        return self.statistic.shuffled(self.shuffles.indices)

    @property
    def scale(self) -> Scale:
        freedom = self.statistic.independent_units - len(self.statistic.basis) - 2
        return Scale(max(freedom, 2), self.shuffles.is_exact)

    @cached_property
    def least_p(self) -> float:
        """No p can be lower, since shuffles that repeat or mirror the marker do as well as it."""
        repeats = self.statistic.rho_of_ranks(self.statistic.scores[self.shuffles.indices])
        return float((1 + (np.abs(repeats) > 1 - 1e-9).sum()) / (1 + len(repeats)))

    def why_powerless(self, tests: int = 1) -> str:
        """Why not even a perfect node is significant, among that many tests."""
        count, statistic = len(self.shuffles.indices), self.statistic
        if not self.shuffles.is_complete and tests / (count + 1) > LEVEL:
            return f"{count:,} shuffles are too few; raise `permutations`"
        if self.least_p > LEVEL:
            what = "samples" if statistic.subjects is None else "subjects"
            text = f"the {what} can be shuffled in too few ways"
            if statistic.strata.any() or len(statistic.covariates):
                text += " within their blocks or covariates"
            return f"{text}; more {what} are needed"
        return (
            "with so few samples and so many tests, shuffled markers are often matched perfectly "
            'too; use `statistic="linear"`, test fewer rows or markers, or add samples'
        )


@dataclass(frozen=True)
class Bar:
    """What a marker's strengths are held against: its shuffles' maxima, within their family."""

    family: Family
    null: Null

    def p(self, strengths: np.ndarray) -> np.ndarray:
        return self.family.p(self.null, strengths)

    @cached_property
    def threshold(self) -> float:
        return self.family.threshold(self.null)


@dataclass(frozen=True)
class Significance:
    """How one marker's test ended."""

    shuffles: int
    chance_threshold: float
    significant: int  # Among all nodes, whether or not the ranking had room for them.
    beat_parts: int  # Likewise.
    leads: int  # The ranking's nodes that are not significant, but have a q of at most LEVEL.
    least_p: float  # That a perfect node would get.
    why_powerless: str | None  # Why that is not significant, if so.
    null_counts: np.ndarray  # Rows of a strength, the nodes that reach it, and a shuffle's mean.


def bars(tests: Mapping[int, PermutationTest], scans: Sequence[Scan]) -> dict[int, Bar]:
    """One family of all these tests, each under the place of its scan."""
    nulls = {
        place: Null(test.scale, scans[place].best.strengths[0], scans[place].maxima)
        for place, test in tests.items()
    }
    if not nulls:
        return {}
    family = Family(list(nulls.values()))
    return {place: Bar(family, null) for place, null in nulls.items()}


def q_values(test: PermutationTest, scan: Scan) -> tuple[np.ndarray, np.ndarray]:
    """The q of each node of the ranking, and `Significance.null_counts`.

    Shuffles are counted only from the ranking's weakest up, which can only raise a q.
    """
    strengths, count = scan.best.strengths, len(scan.maxima)
    levels, places = np.unique(strengths, return_inverse=True)
    observed = len(strengths) - strengths[::-1].searchsorted(levels - TIE)
    observed[levels - TIE <= strengths[-1]] += scan.best.tied_beyond
    to_reach = test.scale.to_reach(levels)
    shuffled = scan.reaching(to_reach)
    spaced = np.geomspace(1, len(places), CURVE_POINTS).round().astype(int) - 1
    shown = np.unique(places[spaced])
    curve = np.c_[levels, observed, shuffled / count][shown[to_reach[shown] >= scan.counted_from]]
    return false_discovery_rates(observed, shuffled, count)[places], curve


def each_p(
    statistic: Statistic, shuffles: Shuffles, values: np.ndarray, parts: np.ndarray
) -> tuple[np.ndarray, np.ndarray, str | None]:
    """Each row of `values` against its own shuffles, with no correction.

    `parts` has the |rho| of each one's better part, or NaN. The results are its two-sided p,
    that of its gain, and why none can be significant if that is so.
    """
    test = PermutationTest(statistic, shuffles)
    shuffled = statistics.residuals(test.shuffled(), statistic.basis)
    ranks = statistic.ranks(values)
    rho = np.abs(statistic.rho_of_ranks(ranks))
    gained = rho * gains(strengths := statistic.strength(values), parts) / strengths.clip(TIE)
    p = np.empty((len(values), 2))
    for place, row in enumerate(statistics.residuals(ranks, statistic.basis)):
        null = np.nan_to_num(np.abs(statistics.cosines(shuffled, row)))
        to_reach = test.scale.to_reach(np.array([rho[place], gained[place]]))
        p[place] = statistics.permutation_p(to_reach, null)
    p[np.isnan(parts), 1] = np.nan
    return p[:, 0], p[:, 1], test.why_powerless() if test.least_p > LEVEL else None
