"""How strongly a node goes with one marker, given the study's design; and with its shuffles."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError
from mstknn.io.expression.rows import slices
from mstknn.screening.scorer import Pairs, Scorer
from mstknn.stats import statistics
from mstknn.stats.statistics import LEVEL, TIE, centred_ranks, to_reach, varies_within
from mstknn.study.design import Shuffles, indicators, paired_subjects
from mstknn.study.outcome import Outcome
from mstknn.study.study import Study

_LEAST_BATCH = 8  # Samples, on average. Ranks within smaller classes of a covariate lose too much.
_SPREAD_NODES, _SPREAD_VALUES, _SPREAD_SHUFFLES = 2000, 1 << 18, 199  # The most, for `inflation`.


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
            if groups is not None and not varies_within(outcome.values, groups).any():
                column = study.settings["design"][role]
                remedy = "Leave out `block`" if role == "block" else 'Give `cohort="none"`'
                raise InputError(
                    f"{name} never varies within a {column}, so shuffling within each tests "
                    f"nothing. {remedy}; if the samples of one {column} are repeats, "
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
            is_paired = varies_within(self.outcome.values, self.subjects)
            groups.append(np.where(is_paired, self.subjects, -1))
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
    def is_independent(self) -> np.ndarray:
        """Which samples' values a shuffle deals out: one, of a subject in which they are equal."""
        if self.subjects is None:
            return np.ones(len(self.outcome.values), bool)
        is_first = ~pd.Index(self.subjects).duplicated()
        return is_first | varies_within(self.outcome.values, self.subjects)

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
        return np.vstack([self.covariates, paired_subjects(self.outcome.values, self.subjects)])

    @cached_property
    def basis(self) -> np.ndarray:
        if not len(self.regressors):
            return self.regressors
        return statistics.orthonormal_basis(self.ranks(self.regressors))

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

    @cached_property
    def class_residual(self) -> np.ndarray:
        """For two classes as 0 and 1: what the cohorts and the regressors leave of them."""
        centred = self.outcome.values.astype(float)
        for members in self.members:
            centred[members] -= centred[members].mean()
        return statistics.residuals(centred, self.basis)

    def class_difference(self, values: np.ndarray) -> np.ndarray:
        """Each row's mean in the cases less that in the controls, with all else held equal."""
        return values @ (self.class_residual / (self.class_residual @ self.class_residual))

    def gaps(self, pairs: Pairs, ids: np.ndarray, samples: np.ndarray | None = None) -> np.ndarray:
        """On a log scale, the space between two classes or, where they overlap, their difference.

        This orders equally strong nodes, of which there may be millions. `samples` are the columns
        of `pairs` that the statistic is on, if not all.
        """
        recipes, gaps, is_case = pairs.numbering.recipes(ids), np.empty(len(ids)), self.is_case
        assert is_case is not None
        for span in slices(len(ids), (1 << 16) // len(is_case) + 1):
            logs = pairs.logs_of(recipes[span]).T
            logs = np.ascontiguousarray(logs if samples is None else logs[samples])
            cases, controls = logs[is_case], logs[~is_case]
            with np.errstate(invalid="ignore"):
                space = np.maximum(cases.min(0) - controls.max(0), controls.min(0) - cases.max(0))
                gaps[span] = np.where(space > 0, space, np.abs(self.class_difference(logs.T)))
        return gaps

    def inflation(self, pairs: Pairs, shuffles: Shuffles) -> float:
        """How many times more widely chance scatters the real strengths than shuffled ones.

        Shuffles give both classes one spread, and so understate chance if the smaller varies more.
        For a sample of nodes, White's sandwich variance is set against the pooled one. They are
        averaged as in the far tail, where the widest nodes give most false hits. The result is 1
        unless that average is higher than the shuffles make it by chance.
        """
        if self.is_case is None or np.ptp(np.abs(self.class_residual)) < TIE:  # Or of equal sizes.
            return 1.0
        size, marker = pairs.numbering.size, self.class_residual
        count = min(size, _SPREAD_NODES, _SPREAD_VALUES // len(marker) + 1)
        recipes = pairs.numbering.recipes(np.arange(count) * size // count)
        values = pairs.logs_of(recipes) if self.is_linear else self.ranks(pairs.values_of(recipes))
        values = values[np.isfinite(values).all(axis=1)]
        fitted = np.vstack([self.basis, indicators(self.strata), marker])
        basis = statistics.orthonormal_basis(fitted)
        noise = statistics.residuals(values - values.mean(axis=1, keepdims=True), basis)
        leverage = 1 / len(marker) + (basis**2).sum(axis=0)
        squares = noise[noise.any(axis=1)] ** 2 / (1 - leverage).clip(1e-9)
        if not len(squares):
            return 1.0
        weights = np.vstack([marker, marker[shuffles.indices[:_SPREAD_SHUFFLES]]]) ** 2
        pooled = np.outer(squares.mean(axis=1), weights.sum(axis=1))
        ratios = (squares @ weights.T / pooled).clip(0.1)
        tail = math.log(size / LEVEL)  # About half the square of the z that a hit needs.
        real, *shuffled = -tail / np.log(np.exp(-tail / ratios).mean(axis=0))
        if statistics.permutation_p(real, np.array(shuffled)) > LEVEL:
            return 1.0
        return math.sqrt(real / np.median(shuffled))

    @property
    def target(self) -> np.ndarray:
        """The marker as the screen's pass takes it. The linear statistic ranks nothing."""
        if self.is_linear and self.outcome.survival is None:
            return self.outcome.values
        return self.scores

    def scorer(self, pairs: Pairs, samples: np.ndarray | None = None) -> Scorer:
        """For the pass over all nodes, on all samples or on some. Equals go by their gap."""
        used = self if samples is None else self.on(samples)
        rows, covariates, cohorts = pairs.rows, used.basis, used.cohorts
        if self.is_linear:
            groups = [indicators(g) for g in (used.blocks, used.cohorts) if g is not None]
            rows, covariates, cohorts = pairs.log_rows, np.vstack([used.regressors, *groups]), None
        has_classes = used.is_case is not None
        return Scorer(
            rows,
            pairs.ops,
            used.target,
            covariates,
            cohorts,
            two_classes=has_classes and not self.is_linear,
            linear=self.is_linear,
            samples=samples,
            tiebreak=(lambda ids, _: used.gaps(pairs, ids, samples)) if has_classes else None,
        )

    @property
    def ceiling(self) -> float:
        """The strength of a node that puts the samples in perfect order, or a bound on it."""
        if len(self.basis) or self.cohorts is not None or self.is_linear:
            return 1.0
        perfect = centred_ranks(np.arange(len(self.scores)))
        return float(statistics.cosines(np.sort(self.scores), perfect))

    def chance_of_perfect_order(self, groups: np.ndarray) -> float:
        """That of noise, within each group. A subject whose outcome never varies counts once."""
        values, log_orders = self.outcome.values, 0.0
        for group in np.unique(groups):
            ties = np.unique(values[self.is_independent & (groups == group)], return_counts=True)[1]
            log_orders += math.lgamma(ties.sum() + 1) - sum(math.lgamma(tied + 1) for tied in ties)
        return 2 * math.exp(-log_orders)


@dataclass(frozen=True)
class PermutationTest:
    """A statistic with the shuffles of its marker."""

    statistic: Statistic
    shuffles: Shuffles
    inflation: float = 1.0

    def shuffled(self) -> np.ndarray:
        """(shuffles, samples): the statistic's `target` in each shuffle."""
        statistic, indices = self.statistic, self.shuffles.indices
        if statistic.subjects is None:
            return statistic.target[indices]
        # Subjects of unequal size trade their outcomes, which changes the ranks.
        outcome = statistic.outcome
        if outcome.survival is None and not statistic.is_linear:
            return statistic.ranks(outcome.values[indices])
        return np.array([replace(statistic, outcome=outcome.on(row)).target for row in indices])

    @cached_property
    def freedom(self) -> int:
        return max(int(self.statistic.is_independent.sum()) - len(self.statistic.basis) - 2, 2)

    def to_reach(self, strengths: np.ndarray) -> np.ndarray:
        """What a shuffle must reach to do as well."""
        return to_reach(strengths, self.freedom, self.shuffles.is_exact, self.inflation)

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
        if self.inflation > 1:
            return (
                "the smaller class varies more than the other, so that chance can part them by "
                'rank; use `statistic="linear"`, test fewer rows or markers, or add samples'
            )
        return (
            "with so few samples and so many tests, shuffled markers are often matched perfectly "
            'too; use `statistic="linear"`, test fewer rows or markers, or add samples'
        )


def _crossed(groupings: list[np.ndarray]) -> np.ndarray:
    """A number from 0 for each combination of groups that occurs."""
    return np.unique(groupings, axis=1, return_inverse=True)[1].ravel()
