"""The nodes of a matrix, and a marker's statistic over them in the form that the core takes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist
from typing import Self

import numpy as np

from mstknn import _core
from mstknn.engine.nodes.scoring import Statistic, Sweep, TieBreak
from mstknn.engine.nodes.source import OPERATORS, Numbering
from mstknn.stats.statistics import TIE, orthonormal_basis, residuals
from mstknn.study.scale import Scale
from mstknn.study.study import Study

MISS_CHANCE = 1e-9  # At most, that a pass overlooks any pair of a node and a shuffle that matters.
MODERATING_NODES = 20_000  # The sample of nodes whose squares give the moderation.
MOST_PRODUCTS = 1 << 26  # Of rows with shuffles. With more there are no proxies, to bound memory.
LEAST_PROXY_SAMPLES = 40  # With fewer, multiplying every node with every shuffle is as fast.
RATIO, SUM, DIFFERENCE, PRODUCT = map(OPERATORS.index, ("ratio", "sum", "difference", "product"))
_FUNCTIONS = {"ratio": np.divide, "sum": np.add, "difference": np.subtract, "product": np.multiply}
# How the log of a node's right part enters its own, by operator. The last is for a plain row.
_SIGNS = np.array([*(1 if op in ("sum", "product") else -1 for op in OPERATORS), 0])
_ON_LOGS = {"ratio": "difference", "product": "sum"}


@dataclass(frozen=True)
class Pairs:
    """A matrix in memory, and its nodes: the rows themselves, and their pairs.

    A recipe is a node's two rows, and its operator's place in OPERATORS or else -1.
    """

    rows: np.ndarray
    ops: tuple[str, ...]
    scale: Scale = Scale.LINEAR

    @classmethod
    def of(cls, study: Study, ops: tuple[str, ...]) -> Self:
        rows = np.ascontiguousarray(study.rows.read(0, study.rows.shape[0]), float)
        return cls(rows, ops, study.scale)

    @property
    def numbering(self) -> Numbering:
        return Numbering(len(self.rows), ops=self.ops)

    @property
    def is_unlogged(self) -> bool:
        return self.scale in (Scale.COUNTS, Scale.LINEAR)

    @property
    def is_additive_in_logs(self) -> bool:
        """Whether every node, on a log scale, is a row or the sum or difference of two."""
        if self.scale.is_log:
            return {"sum", "difference"}.issuperset(self.ops)
        is_positive = self.is_unlogged and not (self.rows < 0).any()
        return is_positive and {"ratio", "product"}.issuperset(self.ops)

    def values(self, ids: np.ndarray) -> np.ndarray:
        return self.values_of(self.numbering.recipes(ids))

    def values_of(self, recipes: np.ndarray) -> np.ndarray:
        """The parts may stand in either order."""
        left, right, ops = recipes.T
        values = self.rows[left]
        for code in np.unique(ops[ops >= 0]):
            with np.errstate(all="ignore"):
                combine = _FUNCTIONS[OPERATORS[code]]
                combine(values, self.rows[right], out=values, where=(ops == code)[:, None])
        return values

    @cached_property
    def log_rows(self) -> np.ndarray:
        return self.logs(self.rows)

    def logs(self, values: np.ndarray) -> np.ndarray:
        """Rows as logs, to base 2 if that is known. A zero counts as half the row's least other."""
        if not self.is_unlogged:
            return values * self.scale.to_log2
        least = np.where(values > 0, values, np.inf).min(axis=1, keepdims=True)
        return np.log2(np.maximum(values, np.where(np.isfinite(least), least / 2, 1)))

    def logs_of(self, recipes: np.ndarray) -> np.ndarray:
        """Nodes on a log scale. A difference of unlogged rows may be negative: take their ratio."""
        left, right, ops = recipes.T
        with np.errstate(invalid="ignore", over="ignore"):
            logs = self.log_rows[left] + _SIGNS[ops, None] * self.log_rows[right]
            if self.is_unlogged and (sums := ops == SUM).any():
                logs[sums] = self.logs(self.rows[left[sums]] + self.rows[right[sums]])
        return logs


@dataclass(frozen=True, eq=False)
class Scorer:
    """The strength of a node is the correlation of its ranks with the marker's `scores`.

    The scores and `covariates` count as they are. In `cohorts`, a node is ranked within each, and
    its centred ranks are divided by the cohort's size plus one. For `two_classes`, ties never raise
    a strength. The `linear` statistic takes rows of logs, and is the covariance of a node's values
    v with the scores, over sqrt(|v|^2 + moderation) times their length. `samples` chooses columns
    of the rows, and the other arrays are then over those.
    """

    rows: np.ndarray
    ops: tuple[str, ...]
    scores: np.ndarray
    covariates: np.ndarray | None = None
    cohorts: np.ndarray | None = None
    two_classes: bool = False
    linear: bool = False
    samples: np.ndarray | None = None
    tiebreak: TieBreak | None = None

    @property
    def numbering(self) -> Numbering:
        return Numbering(len(self.rows), ops=self.ops)

    def signed(self, ids: np.ndarray, threads: int = 1) -> np.ndarray:
        """Strengths with the sign of the correlation; NaN for a node that is left out."""
        signed = _core.score(self.statistic, np.ascontiguousarray(ids, np.int64), threads)
        if len(self.statistic.basis) or len(self.statistic.cohorts) > 1:
            return signed.round(13)  # So that equal nodes tie, whatever the order of their sums.
        return signed

    def gains(self, ids: np.ndarray, threads: int = 1) -> np.ndarray:
        return gains(np.abs(self.signed(ids, threads)), self.better_parts(ids))

    def better_parts(self, ids: np.ndarray) -> np.ndarray:
        return self.parts[self.numbering.recipes(ids)[:, :2]].max(axis=1)

    @cached_property
    def parts(self) -> np.ndarray:
        """The size of each row's own correlation.

        Ties do not lower it, or any row that merely broke the ties of another would gain on it.
        """
        plain = replace(self.statistic, discount_ties=False)
        return np.asarray(np.nan_to_num(np.abs(_core.score(plain, np.arange(len(self.rows)), 1))))

    @cached_property
    def statistic(self) -> Statistic:
        """The core's form, in which the samples of each cohort stand together."""
        rows, columns, ops = np.ascontiguousarray(self.rows, float), self._columns, self.ops
        moderation = None
        if self.linear:
            ops = tuple(_ON_LOGS.get(op, op) for op in ops)
            varying = _varying(rows[:, columns])
            rows, columns = residuals(self._centred(varying), self._basis), np.arange(len(columns))
            rows /= np.abs(rows).max(initial=1e-300)  # For float32.
            moderation = _first_decile(Pairs(rows, ops))
        with np.errstate(over="ignore"):
            magnitudes = np.maximum(rows.max(axis=1), -rows.min(axis=1)).astype(np.float32)
        is_split = len(self._spans) > 1
        return Statistic(
            np.ascontiguousarray(rows),
            [OPERATORS.index(op) for op in ops],
            magnitudes,
            columns.astype(np.int32),
            [(a, b, 1 / (b - a + 1) if is_split else 1.0) for a, b in self._spans],
            self.targets(self.scores[None])[0],
            self._basis[:0] if self.linear else self._basis,
            self.two_classes and not self.linear,
            moderation,
        )

    def targets(self, scores: np.ndarray) -> np.ndarray:
        """Rows of scores in the core's order, centred, and clear of the covariates."""
        centred = self._centred(_varying(scores[:, self._order]))
        return np.ascontiguousarray(residuals(centred, self._basis))

    def can_carry(self, fold: "Scorer") -> bool:
        """Whether a training set's strengths can be read off this one's order of the samples."""
        is_plain = fold.statistic.discount_ties and not len(fold.statistic.basis)
        if not is_plain or self.linear or len(self.scores) > 1 << 16:
            return False
        ours = self._cohort_of[self._places(fold)]
        sizes = [len(np.unique(fold.statistic.target[a:b])) for a, b in fold._spans]
        joined = np.unique(np.column_stack([ours, fold._cohort_of]), axis=0)
        return max(sizes) == 2 and len(joined) == len(set(ours)) == len(fold._spans)

    def sweep(
        self, shuffles: np.ndarray, weights: np.ndarray, folds: Sequence["Scorer"] = ()
    ) -> Sweep:
        """`shuffles` are targets, none of them all zeros. The folds are such as it can carry."""
        roles = np.zeros(len(self.scores), np.int32)
        fold_weights = np.zeros((len(folds), len(self._spans)))
        for number, fold in enumerate(folds):
            target, places = fold.statistic.target, self._places(fold)
            roles[places] |= np.where(target > 0, 1, 2).astype(np.int32) << 2 * number
            cohorts = fold.statistic.cohorts
            untied = sum(weight**2 * ((b - a) ** 3 - (b - a)) / 3 for a, b, weight in cohorts)
            for a, b, weight in cohorts:
                step = weight * np.ptp(target[a:b]) / math.sqrt(untied * (target @ target))
                fold_weights[number, self._cohort_of[places[a]]] = step
        return Sweep(self.statistic, self.parts, roles, fold_weights, shuffles, weights)

    def reach(self, shuffled: np.ndarray, strata: np.ndarray) -> float:
        """What no shuffle's projection on any node's plane exceeds, but with MISS_CHANCE.

        The shuffles must be uniform permutations within the strata. Take the least c for which, in
        each stratum, no k of the centred scores sum to more than c times the k largest normal
        scores. Those are no larger than the expected normal order statistics (van Zwet 1964), so by
        Jensen's inequality a shuffle is below c times a standard normal vector in the convex order.
        Its projection on a fixed plane then exceeds c (t + 1 / t) with a chance of at most
        exp(-t^2 / 2). To that is added all that a target holds besides the centred, moved scores.
        """
        moved, scale = shuffled[:, self._order].astype(float), 0.0
        for stratum in np.unique(strata):
            members = np.flatnonzero(strata[self._order] == stratum)
            moved[:, members] -= moved[0, members].mean()
            shares = np.arange(1, len(members)) / (len(members) + 1)
            normal = np.cumsum([NormalDist().inv_cdf(share) for share in shares])
            least = np.sort(moved[0, members]).cumsum()[:-1]
            scale = max(scale, (least / normal).max(initial=0))
        t = math.sqrt(2 * math.log(self.numbering.size * len(shuffled) / MISS_CHANCE))
        targets = self.targets(shuffled)
        longest = scale * (t + 1 / t) + np.linalg.norm(targets - moved, axis=1)
        return float(min((longest / np.linalg.norm(targets, axis=1).clip(1e-300)).max(), 1))

    def proxies(self, shuffles: np.ndarray) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """Any rows would be right. The closer their differences follow ranks, the faster a pass."""
        count, samples = shuffles.shape
        if samples < LEAST_PROXY_SAMPLES or not 0 < count * len(self.rows) <= MOST_PRODUCTS:
            return {}
        units = np.zeros((count + -count % _core.SHUFFLE_PANEL, samples))
        units[:count] = shuffles / np.linalg.norm(shuffles, axis=1, keepdims=True)

        def made(takes_logs: bool) -> tuple[np.ndarray, np.ndarray]:
            rows = self.statistic.rows[:, self.statistic.columns]
            if takes_logs and rows.min() >= 0:
                rows = np.log(np.maximum(rows, rows.min(where=rows > 0, initial=1) / 2))
            rows = self._centred(_varying(rows))
            if not self.linear:
                rows = _squashed(rows)
            rows = (rows / np.abs(rows).max(initial=1e-300)).astype(np.float32, order="C")
            products = rows @ units.T
            largest = max(products.max(), -products.min(), 1e-6)
            scale = 2.0 ** math.floor(math.log2((2**14 - 1) / largest))  # It rounds nothing.
            products *= scale
            return rows * scale, products.round(out=products).astype(np.int16)

        takes_logs = {op: OPERATORS[op] in _ON_LOGS for op in self.statistic.op_codes}
        tables = {kind: made(kind) for kind in set(takes_logs.values())}
        return {op: tables[kind] for op, kind in takes_logs.items()}

    def _places(self, fold: "Scorer") -> np.ndarray:
        """Where a fold's samples stand in this one's order."""
        order = np.argsort(self._columns)
        return np.asarray(order[self._columns[order].searchsorted(fold._columns)])

    def _centred(self, rows: np.ndarray) -> np.ndarray:
        parts = [rows[:, a:b] for a, b in self._spans]
        return np.hstack([part - part.mean(axis=1, keepdims=True) for part in parts])

    @cached_property
    def _basis(self) -> np.ndarray:
        if self.covariates is None:
            return np.empty((0, len(self.scores)))
        centred = self._centred(self.covariates[:, self._order].astype(float))
        lengths = np.linalg.norm(centred, axis=1)
        kept = lengths > 1e-12 * np.linalg.norm(self.covariates, axis=1)
        return np.ascontiguousarray(orthonormal_basis(centred[kept] / lengths[kept, None]))

    @cached_property
    def _order(self) -> np.ndarray:
        if self.cohorts is None:
            return np.arange(len(self.scores))
        return np.argsort(self.cohorts, kind="stable")

    @cached_property
    def _columns(self) -> np.ndarray:
        return self._order if self.samples is None else np.asarray(self.samples)[self._order]

    @cached_property
    def _cohort_of(self) -> np.ndarray:
        """For each sample in the core's order, the place of its cohort."""
        codes = np.zeros(len(self.scores)) if self.cohorts is None else self.cohorts[self._order]
        return np.asarray(np.unique(codes, return_inverse=True)[1])

    @cached_property
    def _spans(self) -> list[tuple[int, int]]:
        ends = np.bincount(self._cohort_of).cumsum().tolist()
        return list(zip([0, *ends], ends, strict=False))


def gains(strengths: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """The correlation that would explain as much of what a pair's better part leaves."""
    with np.errstate(all="ignore"):
        return np.where(
            strengths > parts + TIE, np.sqrt((strengths**2 - parts**2) / (1 - parts**2)), 0
        )


def _varying(rows: np.ndarray) -> np.ndarray:
    """With zeros for the rows that are constant or not finite, so that they centre to zeros."""
    least, most = rows.min(axis=1, keepdims=True), rows.max(axis=1, keepdims=True)
    return np.where(np.isfinite(least) & np.isfinite(most) & (least < most), rows, 0.0)


def _squashed(rows: np.ndarray) -> np.ndarray:
    """Centred rows whose far values count for less, as they do in ranks.

    On three real matrices this let a third as many shuffles through as the rows themselves did.
    """
    rows = rows - np.median(rows, axis=1, keepdims=True)
    spreads = np.abs(rows).mean(axis=1, keepdims=True)
    ceilings = 2 * np.hypot(spreads, np.median(spreads)).clip(1e-300)
    rows = ceilings * np.tanh(rows / ceilings)
    return np.asarray(rows - rows.mean(axis=1, keepdims=True))


def _first_decile(pairs: Pairs) -> float:
    """Of the squares of the nodes that vary, or of some that are evenly spread among them."""
    size, count = pairs.numbering.size, min(pairs.numbering.size, MODERATING_NODES)
    squares = (pairs.values(np.arange(count) * size // count) ** 2).sum(axis=1)
    squares = squares[squares > 1e-20]
    return float(np.quantile(squares, 0.1)) if len(squares) else 0.0
