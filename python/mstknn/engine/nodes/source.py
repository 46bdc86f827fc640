"""The nodes of a run: their numbering, and their values generated on demand."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mstknn import _core
from mstknn._support.messages import InputError, counted
from mstknn.engine.chunks import chunks, within
from mstknn.engine.nodes.scoring import Targets
from mstknn.engine.settings import OPERATORS as OPERATORS
from mstknn.io.expression.rows import Rows
from mstknn.study.study import Study

MAX_NODES = 2**31 - 1


@dataclass(frozen=True)
class Numbering:
    """Base rows, then markers, then for each operator every pair i < j in row-major order."""

    base_rows: int
    markers: int = 0
    ops: tuple[str, ...] = ()
    lifted: bool = False  # For cosines: see Nodes in cpp/features/nodes.h.

    @property
    def pairs(self) -> int:
        return self.base_rows * (self.base_rows - 1) // 2

    @property
    def size(self) -> int:
        return self.base_rows + self.markers + len(self.ops) * self.pairs

    @property
    def op_codes(self) -> list[int]:
        return [OPERATORS.index(op) for op in self.ops]

    def describe(self) -> str:
        pairs = len(self.ops) * self.pairs
        counts = {"row": self.base_rows, "marker": self.markers, "pair": pairs}
        parts = [counted(count, name) for name, count in counts.items() if count]
        return ", ".join(parts) + (f" by {', '.join(self.ops)}" if pairs else "")

    def recipes(self, ids: np.ndarray) -> np.ndarray:
        """(ids, 3): each node's left row, right row, and place in OPERATORS or else -1."""
        return _core.recipes(self, np.ascontiguousarray(ids, np.int64))

    def pair_id(self, op: str, left: Any, right: Any) -> Any:
        """The id of `left op right`, for base rows left < right, or arrays of them."""
        later_pairs = (self.base_rows - left) * (self.base_rows - left - 1) // 2
        end = self.base_rows + self.markers + (self.ops.index(op) + 1) * self.pairs
        return end - later_pairs + right - left - 1

    def pairs_with(self, row: int) -> np.ndarray:
        """The ids of all pairs that have a row."""
        others = np.delete(np.arange(self.base_rows), row)
        left, right = np.minimum(others, row), np.maximum(others, row)
        return np.array([self.pair_id(op, left, right) for op in self.ops], np.int64).ravel()

    def checked(self, ids: Any) -> np.ndarray:
        """A user's node ids as a flat int32 array."""
        array = np.ravel(ids)
        if array.size and array.dtype.kind not in "iu":
            raise InputError(f"Node ids are whole numbers, not {array.dtype} values.")
        if (outside := array[(array < 0) | (array >= self.size)]).size:
            hint = " In a list, -1 marks a node that was left out." if outside[0] == -1 else ""
            raise InputError(f"There is no node {outside[0]}: ids end at {self.size - 1}.{hint}")
        return array.astype(np.int32)


class Nodes:
    """Generates nodes from their ids.

    Pairs need every base row at hand. Without them, rows are read as they are wanted, so the
    matrix may be larger than memory; ids must then ascend.
    """

    def __init__(
        self, base: Rows, markers: np.ndarray | None = None, ops: tuple[str, ...] = ()
    ) -> None:
        self.base = base
        self.samples = base.shape[1]
        markers = np.empty((0, self.samples)) if markers is None else markers
        self.markers = np.ascontiguousarray(markers, np.float64)
        self.numbering = Numbering(base.shape[0], len(self.markers), ops)
        self.size = self.numbering.size
        self._rows: np.ndarray | None = None

    @classmethod
    def of(cls, study: Study, ops: Sequence[str]) -> "Nodes":
        """A study's rows and markers, and the pairs of its rows."""
        return cls(study.rows, study.markers.to_numpy(float).T, tuple(ops))

    def correlated(self, metric: str) -> tuple["Nodes", str]:
        """Nodes, and a correlation between them, that are equal to these under a metric."""
        if metric != "cosine":
            return self, metric
        lifted = copy.copy(self)
        lifted.samples, lifted.numbering = self.samples + 1, replace(self.numbering, lifted=True)
        lifted.all_rows = self.all_rows  # type: ignore[method-assign]  # One copy serves both.
        return lifted, "pearson"

    @property
    def resident_bytes(self) -> int:
        """The memory that generating nodes holds on to."""
        return 8 * self.samples * self.numbering.base_rows if self.numbering.ops else 0

    def pieces(self, ids: np.ndarray) -> Iterator[tuple[slice, Numbering, np.ndarray, np.ndarray]]:
        """Parts of `ids`, each with the numbering, rows and ids that the core takes for it."""
        base_rows, lifted = self.numbering.base_rows, self.numbering.lifted
        if self.numbering.ops:
            yield slice(0, len(ids)), self.numbering, self.all_rows(), ids
            return
        for span in chunks(base_rows, 8 * self.samples):
            part = within(ids, span)
            if part.start < part.stop:
                first = int(ids[part.start])
                rows = self.base.read(first, int(ids[part.stop - 1]) + 1)
                yield part, Numbering(len(rows), lifted=lifted), rows, ids[part] - np.int32(first)
        part = within(ids, slice(base_rows, self.size))
        if part.start < part.stop:
            numbering = Numbering(len(self.markers), lifted=lifted)
            yield part, numbering, self.markers, ids[part] - np.int32(base_rows)

    def values(self, ids: np.ndarray, threads: int) -> np.ndarray:
        """(ids, samples) float64."""
        values = np.empty((len(ids), self.samples))
        for part, numbering, rows, local in self.pieces(ids):
            _core.values(numbering, rows, local, values[part], threads)
        return values

    def live(self, ids: np.ndarray, threads: int) -> np.ndarray:
        """Which nodes are neither constant nor hold a value that is not finite."""
        live = np.empty(len(ids), bool)
        for part, numbering, rows, local in self.pieces(ids):
            _core.live(numbering, rows, local, live[part], threads)
        return live

    def correlate(self, ids: np.ndarray, targets: Targets, threads: int) -> np.ndarray:
        """(ids, targets) correlations; NaN for a node that is left out."""
        correlations = np.empty((len(ids), len(targets)))
        for part, numbering, rows, local in self.pieces(ids):
            _core.correlate(numbering, rows, local, targets, correlations[part], threads)
        return correlations

    def all_rows(self) -> np.ndarray:
        if self._rows is None:
            base_rows = self.numbering.base_rows
            rows = np.empty((base_rows + len(self.markers), self.samples))
            for span in chunks(base_rows, 8 * self.samples):
                rows[span] = self.base.read(span.start, span.stop)
            rows[base_rows:] = self.markers
            self._rows = rows
        return self._rows
