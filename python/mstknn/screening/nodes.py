"""A matrix in memory, the nodes that its rows make, and their fold changes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from mstknn.engine.nodes.source import OPERATORS, Numbering
from mstknn.io.expression.rows import slices
from mstknn.study.scale import Scale
from mstknn.study.study import Study

RATIO, SUM, DIFFERENCE = map(OPERATORS.index, ("ratio", "sum", "difference"))
_FUNCTIONS = {"ratio": np.divide, "sum": np.add, "difference": np.subtract, "product": np.multiply}
# How the log of a node's right part enters its own, by operator. The last is for a plain row.
_SIGNS = np.array([*(1 if op in ("sum", "product") else -1 for op in OPERATORS), 0])


@dataclass(frozen=True)
class Pairs:
    """A recipe is a node's two rows, and its operator's place in OPERATORS or else -1."""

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
    def is_linear(self) -> bool:
        return self.scale in (Scale.COUNTS, Scale.LINEAR)

    @property
    def is_additive_in_logs(self) -> bool:
        """Whether every node, on a log scale, is a row or the sum or difference of two."""
        if self.scale.is_log:
            return {"sum", "difference"}.issuperset(self.ops)
        is_positive = self.is_linear and not (self.rows < 0).any()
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
        if not self.is_linear:
            return values * self.scale.to_log2
        least = np.where(values > 0, values, np.inf).min(axis=1, keepdims=True)
        return np.log2(np.maximum(values, np.where(np.isfinite(least), least / 2, 1)))


class Separation:
    """How far apart two classes lie in some nodes, on a log scale.

    A difference of unlogged rows, which may be negative, is measured by their ratio. If the
    classes are those of some `samples`, only those count.
    """

    def __init__(
        self,
        pairs: Pairs,
        is_case: np.ndarray,
        cohorts: np.ndarray | None,
        samples: np.ndarray | None = None,
    ) -> None:
        self._pairs, self._is_case = pairs, is_case
        self._samples = slice(None) if samples is None else samples
        cohorts = np.zeros(len(is_case), int) if cohorts is None else cohorts
        shares = np.bincount(cohorts, is_case) / np.bincount(cohorts).clip(1)
        centred = is_case - shares[cohorts]
        self._contrast = centred / (centred @ centred)  # The least-squares slope within cohorts.

    def fold_changes(self, recipes: np.ndarray) -> np.ndarray:
        """The mean log2 of the cases, less that of the controls. NaN for logs of unknown base."""
        if not self._pairs.scale.has_base:
            return np.full(len(recipes), np.nan)
        return self._measured(recipes, lambda logs: self._contrast @ logs)

    def gaps(self, recipes: np.ndarray) -> np.ndarray:
        """The space between the classes or, where they overlap, the size of the fold change."""

        def gap(logs: np.ndarray) -> np.ndarray:
            cases, controls = logs[self._is_case], logs[~self._is_case]
            space = np.maximum(cases.min(0) - controls.max(0), controls.min(0) - cases.max(0))
            return np.where(space > 0, space, np.abs(self._contrast @ logs))

        return self._measured(recipes, gap)

    def _measured(self, recipes: np.ndarray, measure: Callable[[np.ndarray], Any]) -> np.ndarray:
        """`measure` takes logs as samples by nodes, of which millions may be equally good."""
        pairs, results = self._pairs, np.empty(len(recipes))
        for span in slices(len(recipes), (1 << 16) // len(self._is_case) + 1):
            left, right, ops = recipes[span].T
            with np.errstate(invalid="ignore", over="ignore"):
                logs = pairs.log_rows[left] + _SIGNS[ops, None] * pairs.log_rows[right]
                if pairs.is_linear and (sums := ops == SUM).any():
                    logs[sums] = pairs.logs(pairs.rows[left[sums]] + pairs.rows[right[sums]])
                results[span] = measure(np.ascontiguousarray(logs.T[self._samples]))
        return results
