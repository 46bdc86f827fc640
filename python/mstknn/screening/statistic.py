"""How strongly a node goes with one marker, given the study's design."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn.screening.nodes import Pairs, Separation
from mstknn.screening.scorer import Scorer
from mstknn.stats import statistics
from mstknn.stats.family import TIE
from mstknn.stats.statistics import centred_ranks
from mstknn.study.outcome import Outcome
from mstknn.study.study import Study

_LEAST_BATCH = 8  # Samples, on average. Ranks within smaller classes of a covariate lose too much.


@dataclass(frozen=True)
class Statistic:
    """Spearman's partial correlation within cohorts or, if linear, a moderated one of logs.

    Subjects, blocks and cohorts are a number for each sample, or None.
    """

    outcome: Outcome
    covariates: np.ndarray  # (count, samples): numbers, and an indicator for each class.
    subjects: np.ndarray | None = None
    blocks: np.ndarray | None = None
    cohorts: np.ndarray | None = None
    is_linear: bool = False

    @classmethod
    def of(cls, study: Study, name: str) -> Self:
        """For an outcome that all the study's samples have."""
        outcome, design = study.outcomes[name], study.design
        count = len(outcome.values)
        covariates = replace(design, cohorts=None).regressors.reshape(-1, count)
        if np.ptp(outcome.values) == 0:
            raise InputError(f"{name} is the same in all {count} samples that are left.")
        for role, groups in ("block", design.blocks), ("cohort", design.cohorts):
            if groups is not None and not _varies_within(outcome, groups).any():
                column = study.settings["design"][role]
                raise InputError(
                    f"{name} never varies within a {column}, so shuffling within each tests "
                    f"nothing. Leave out `{role}`; if the samples of one {column} are repeats, "
                    "give that column as `subject`."
                )
        statistic = cls(outcome, covariates, design.subjects, design.blocks, design.cohorts)
        if not statistic.residual.any() or count - len(statistic.basis) < 3:
            raise InputError(
                f"Adjusting for {', '.join(map(str, design.covariates)) or 'subjects'} leaves "
                f"nothing of {name} to test on {count} samples. Adjust for less."
            )
        return statistic

    def on(self, samples: np.ndarray) -> Self:
        """The same, on some of the samples."""
        subjects, blocks, cohorts = (
            None if groups is None else groups[samples]
            for groups in (self.subjects, self.blocks, self.cohorts)
        )
        outcome, covariates = self.outcome.on(samples), self.covariates[:, samples]
        return type(self)(outcome, covariates, subjects, blocks, cohorts, self.is_linear)

    def within_blocks(self) -> Self:
        """What gains are measured by: ranks within blocks, batches and paired subjects.

        Otherwise a second row could cancel or rearrange their effects by luck, and no shuffle
        within them would show that. It is `self` if that changes nothing.
        """
        groups = [self.strata]
        if self.subjects is not None:
            groups.append(np.where(_varies_within(self.outcome, self.subjects), self.subjects, -1))
        for covariate in self.covariates:
            sizes = np.bincount(_crossed([*groups, covariate]))
            if len(np.unique(covariate)) == 2 and sizes.mean() >= _LEAST_BATCH:
                groups.append(covariate)
        finest = _crossed(groups)
        if self.is_linear or finest.max() + 1 == len(self.members):
            return self
        within = replace(self, cohorts=finest)
        return within if within.residual.any() else self

    @property
    def is_case(self) -> np.ndarray | None:
        """Which samples are of the second class, if the marker is two classes."""
        return self.outcome.is_case if self.outcome.classes else None

    @property
    def independent_units(self) -> int:
        """How many values a shuffle deals out: a subject whose marker never varies has one."""
        if self.subjects is None:
            return len(self.outcome.values)
        varies = _varies_within(self.outcome, self.subjects)
        return int(varies.sum()) + len(np.unique(self.subjects[~varies]))

    @cached_property
    def members(self) -> list[np.ndarray]:
        """The samples of each cohort. Without cohorts, all samples are one."""
        if self.cohorts is None:
            return [np.arange(len(self.outcome.values))]
        return [np.flatnonzero(self.cohorts == cohort) for cohort in np.unique(self.cohorts)]

    @property
    def strata(self) -> np.ndarray:
        """A number for each block within each cohort."""
        held = [groups for groups in (self.blocks, self.cohorts) if groups is not None]
        return _crossed([np.zeros(len(self.outcome.values)), *held])

    @cached_property
    def rank_weights(self) -> np.ndarray:
        """For each sample, what brings its cohort's ranks to the range of every other's."""
        if self.cohorts is None:
            return np.ones(len(self.outcome.values))
        return 1 / (np.bincount(self.cohorts)[self.cohorts] + 1)

    def ranks(self, values: np.ndarray) -> np.ndarray:
        """Each row's centred ranks, within each cohort. Zeros if any value is not finite."""
        if self.cohorts is None:
            return centred_ranks(values)
        ranks = np.empty(values.shape)
        for members in self.members:
            ranks[..., members] = centred_ranks(values[..., members])
        return np.where(np.isfinite(values).all(-1, keepdims=True), ranks * self.rank_weights, 0)

    @cached_property
    def scores(self) -> np.ndarray:
        """What ranks are correlated with: the marker's ranks, or its log-rank scores."""
        if self.outcome.survival is None:
            return self.ranks(self.outcome.values)
        if self.cohorts is None:
            return self.outcome.values
        scores = np.empty(len(self.cohorts))
        for members in self.members:
            scores[members] = self.outcome.on(members).values
        return scores

    @cached_property
    def regressors(self) -> np.ndarray:
        """The covariates, and the subjects within which the marker varies, as in a paired test."""
        if self.subjects is None:
            return self.covariates
        is_paired = _varies_within(self.outcome, self.subjects)
        indicators = _indicators(self.subjects)
        return np.vstack([self.covariates, indicators[indicators @ is_paired > 0]])

    @cached_property
    def basis(self) -> np.ndarray:
        regressors = self.regressors
        return (
            statistics.orthonormal_basis(self.ranks(regressors)) if len(regressors) else regressors
        )

    @cached_property
    def residual(self) -> np.ndarray:
        """The scores, less what the regressors explain."""
        return statistics.residuals(self.scores, self.basis)

    def rho(self, values: np.ndarray) -> np.ndarray:
        """The marker's (partial) rank correlation with rows of values."""
        return self.rho_of_ranks(self.ranks(values))

    def rho_of_ranks(self, ranks: np.ndarray) -> np.ndarray:
        if len(self.basis):
            ranks = statistics.residuals(ranks, self.basis)
        return statistics.cosines(ranks, self.residual)

    def strength(self, values: np.ndarray) -> np.ndarray:
        """What rows of values are tested by: |rho|, which for two classes ties never raise."""
        scorer = self.scorer(Pairs(np.ascontiguousarray(values, float), ()))
        return np.abs(scorer.signed(np.arange(len(values))))

    @property
    def target(self) -> np.ndarray:
        """The marker as the screen's pass takes it. The linear statistic ranks nothing."""
        if self.is_linear and self.outcome.survival is None:
            return self.outcome.values
        return self.scores

    def shuffled(self, indices: np.ndarray) -> np.ndarray:
        """The target in each shuffle."""
        if self.subjects is None:
            return self.target[indices]
        # Subjects of unequal size trade their outcomes, which changes the ranks.
        if self.outcome.survival is None and not self.is_linear:
            return self.ranks(self.outcome.values[indices])
        return np.array([replace(self, outcome=self.outcome.on(row)).target for row in indices])

    def scorer(self, pairs: Pairs, samples: np.ndarray | None = None) -> Scorer:
        """For the pass over all nodes, on all samples or on some. Equals go by their gap."""
        used = self if samples is None else self.on(samples)
        rows, covariates, cohorts = pairs.rows, used.basis, used.cohorts
        if self.is_linear:
            groups = [_indicators(g) for g in (used.blocks, used.cohorts) if g is not None]
            rows, covariates, cohorts = pairs.log_rows, np.vstack([used.regressors, *groups]), None
        tiebreak = None
        if used.is_case is not None:
            classes = Separation(pairs, used.is_case, used.cohorts, samples)

            def tiebreak(ids: np.ndarray, _: np.ndarray) -> np.ndarray:
                return classes.gaps(pairs.numbering.recipes(ids))

        return Scorer(
            rows,
            pairs.ops,
            used.target,
            covariates,
            cohorts,
            two_classes=used.is_case is not None and not self.is_linear,
            linear=self.is_linear,
            samples=samples,
            tiebreak=tiebreak,
        )

    @property
    def ceiling(self) -> float:
        """The strength of a node that puts the samples in perfect order, or a bound on it."""
        if len(self.basis) or self.cohorts is not None or self.is_linear:
            return 1.0
        perfect = centred_ranks(np.arange(len(self.scores)))
        return float(statistics.cosines(np.sort(self.scores), perfect))

    @property
    def chance_of_perfect_order(self) -> float:
        """That of a node of noise. A subject whose outcome never varies counts once."""
        values = self.outcome.values
        if self.subjects is not None:
            is_first = ~pd.Index(self.subjects).duplicated()
            values = values[is_first | _varies_within(self.outcome, self.subjects)]
        ties = np.unique(values, return_counts=True)[1]
        return 2 * math.exp(
            sum(math.lgamma(tied + 1) for tied in ties) - math.lgamma(len(values) + 1)
        )


def gains(strengths: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """The correlation that would explain as much of what a pair's better part leaves."""
    with np.errstate(all="ignore"):
        return np.where(
            strengths > parts + TIE, np.sqrt((strengths**2 - parts**2) / (1 - parts**2)), 0
        )


def _crossed(groupings: list[np.ndarray]) -> np.ndarray:
    """A number from 0 for each combination of groups that occurs."""
    return np.unique(groupings, axis=1, return_inverse=True)[1].ravel()


def _indicators(groups: np.ndarray) -> np.ndarray:
    return (groups == np.unique(groups)[:, None]).astype(float)


def _varies_within(outcome: Outcome, groups: np.ndarray) -> np.ndarray:
    """For each sample, whether its group has more than one value of the outcome."""
    return pd.Series(outcome.values).groupby(groups).transform("nunique").to_numpy() > 1
