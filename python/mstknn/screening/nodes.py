"""A matrix in memory, and the nodes that its rows make: themselves, and their pairs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from mstknn.engine.nodes.source import OPERATORS, Numbering
from mstknn.study.scale import Scale
from mstknn.study.study import Study

RATIO, SUM, DIFFERENCE, PRODUCT = map(OPERATORS.index, ("ratio", "sum", "difference", "product"))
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
