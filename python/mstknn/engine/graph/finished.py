"""The finished graph, read from its blocks' lists in memory or in scratch."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mstknn._support.progress import Update
from mstknn.engine.chunks import chunks
from mstknn.engine.forest import Part
from mstknn.engine.graph.checkpoint import Checkpoint
from mstknn.engine.graph.plan import Plan
from mstknn.io.expression.rows import slices


class Graph:
    """Creating this sorts the lists of a finished search."""

    def __init__(self, checkpoint: Checkpoint, plan: Plan, threads: int, update: Update) -> None:
        self._checkpoint, self.shape = checkpoint, (plan.nodes, checkpoint.q)
        self._spans = list(slices(plan.nodes, plan.span_nodes))
        bounds = np.array([span.start for span in self._spans] + [plan.nodes], np.int32)
        self._is_held = plan.holds_lists or checkpoint.count == 1
        self._starts = []  # For each block, where each span begins among its members.
        for index in range(checkpoint.count):
            checkpoint.sort(index, self._is_held, threads)
            self._starts.append(checkpoint.members(index).searchsorted(bounds).astype(np.int32))
            update((index + 1) / checkpoint.count)

    def parts(self) -> Iterator[Part]:
        """All live nodes, in no particular order."""
        for index, starts in enumerate(self._starts):
            count = int(starts[-1])
            for span in [slice(0, count)] if self._is_held else chunks(count, 4 * self.shape[1]):
                yield Part(*self._checkpoint.rows(index, span))

    def lists_of(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The neighbours and distances of a few nodes."""
        neighbors, distances = self._empty(len(ids))
        for index in range(self._checkpoint.count):
            members = self._checkpoint.members(index)
            for row, place in enumerate(members.searchsorted(ids).tolist()):
                if place < len(members) and members[place] == ids[row]:
                    found = self._checkpoint.rows(index, slice(place, place + 1))
                    neighbors[row], distances[row] = found[1:]
        return neighbors, distances

    def arrays(self, update: Update) -> tuple[np.ndarray, np.ndarray]:
        """All neighbours and distances, with -1 and NaN for the nodes that were left out."""
        if self._starts[0][-1] == self.shape[0]:
            _, neighbors, distances = self._checkpoint.rows(0, slice(0, self.shape[0]))
        else:
            neighbors, distances = np.empty(self.shape, np.int32), np.empty(self.shape, np.float32)
            self.copy_to(neighbors, distances, update)
        return neighbors, distances

    def copy_to(self, neighbors: Any, distances: Any, update: Update) -> None:
        """Fill two arrays or HDF5 datasets, a span of rows at a time, in order."""
        for number, span in enumerate(self._spans):
            neighbors[span], distances[span] = self._span(number)
            update(span.stop / self.shape[0])

    def _span(self, number: int) -> tuple[np.ndarray, np.ndarray]:
        span, rows = self._spans[number], None
        for index, starts in enumerate(self._starts):
            ids, *lists = self._checkpoint.rows(index, slice(*starts[number : number + 2].tolist()))
            if len(ids) == span.stop - span.start:
                return lists[0], lists[1]
            rows = rows or self._empty(span.stop - span.start)
            places = ids - span.start
            rows[0][places], rows[1][places] = lists
        assert rows is not None
        return rows

    def _empty(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        shape = count, self.shape[1]
        return np.full(shape, -1, np.int32), np.full(shape, np.nan, np.float32)
