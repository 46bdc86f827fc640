"""A matrix in memory, the nodes that its rows make, and their fold changes."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mstknn import _core
from mstknn.engine.nodes.source import OPERATORS, Numbering
from mstknn.io.expression.rows import slices

RATIO, SUM, DIFFERENCE = map(OPERATORS.index, ("ratio", "sum", "difference"))
# How the log of a node's right part enters its own, by operator. The last is for a plain row.
_SIGNS = np.array([*(1 if op in ("sum", "product") else -1 for op in OPERATORS), 0])


@dataclass(frozen=True)
class Pairs:
    """A recipe is a node's two rows, and its operator's place in OPERATORS or else -1."""

    rows: np.ndarray
    ops: tuple[str, ...]
    is_logged: bool = False

    @property
    def numbering(self) -> Numbering:
        return Numbering(len(self.rows), ops=self.ops)

    def on(self, samples: np.ndarray) -> "Pairs":
        return replace(self, rows=np.ascontiguousarray(self.rows[:, samples]))

    def values(self, ids: np.ndarray) -> np.ndarray:
        return self.values_of(self.numbering.recipes(ids))

    def values_of(self, recipes: np.ndarray) -> np.ndarray:
        """The parts may stand in either order."""
        values, numbering = np.empty((len(recipes), self.rows.shape[1])), Numbering(2, 0, OPERATORS)
        for place, (left, right, op) in enumerate(recipes.tolist()):
            node = range(1) if op < 0 else range(2 + op, 3 + op)
            _core.values(numbering, self.rows[[left, right]], node, values[place : place + 1], 1)
        return values

    def logs(self, values: np.ndarray) -> np.ndarray:
        """Rows on a log scale. What is not above 0 counts as half the least value that is."""
        if self.is_logged:
            return values
        least = np.where(values > 0, values, np.inf).min(axis=1, keepdims=True)
        return np.log2(np.maximum(values, np.where(np.isfinite(least), least / 2, 1)))


class Separation:
    """How far apart two classes lie in some nodes, on a log scale.

    A difference of unlogged rows, which may be negative, is measured by their ratio.
    """

    def __init__(self, pairs: Pairs, is_case: np.ndarray) -> None:
        self._pairs, self._is_case = pairs, is_case
        self._contrast = is_case / is_case.sum() - ~is_case / (~is_case).sum()

    def fold_changes(self, recipes: np.ndarray) -> np.ndarray:
        """The mean log2 of the cases, less that of the controls."""
        return self._measured(recipes, lambda logs: self._contrast @ logs)

    def gaps(self, recipes: np.ndarray) -> np.ndarray:
        """The space between the classes or, where they overlap, the size of the fold change."""

        def gap(logs: np.ndarray) -> np.ndarray:
            cases, controls = logs[self._is_case], logs[~self._is_case]
            space = np.maximum(cases.min(0) - controls.max(0), controls.min(0) - cases.max(0))
            return np.where(space > 0, space, np.abs(self._contrast @ logs))

        return self._measured(recipes, gap)

    @cached_property
    def _logs(self) -> np.ndarray:
        return np.ascontiguousarray(self._pairs.logs(self._pairs.rows).T)

    def _measured(self, recipes: np.ndarray, measure: Callable[[np.ndarray], Any]) -> np.ndarray:
        """`measure` takes logs as samples by nodes, of which millions may be equally good."""
        pairs, results = self._pairs, np.empty(len(recipes))
        for span in slices(len(recipes), (1 << 16) // len(self._is_case) + 1):
            left, right, ops = recipes[span].T
            with np.errstate(invalid="ignore", over="ignore"):
                logs = self._logs.take(left, 1) + _SIGNS[ops] * self._logs.take(right, 1)
                if not pairs.is_logged and (sums := ops == SUM).any():
                    logs[:, sums] = pairs.logs(pairs.rows[left[sums]] + pairs.rows[right[sums]]).T
                results[span] = measure(logs)
        return results
