"""From the blocks' lists, which are in spatial order, to the graph's rows in node order."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mstknn import _core
from mstknn._support.progress import Update
from mstknn.engine.chunks import ids_of, within
from mstknn.engine.graph.blocks import Checkpoint, Lists
from mstknn.engine.graph.scratch import Arrays
from mstknn.io.expression.rows import slices


def assemble(
    checkpoint: Checkpoint,
    neighbors: Any,
    distances: Any,
    span_nodes: int,
    threads: int,
    update: Update,
) -> None:
    """Fill two (nodes, q) arrays or HDF5 datasets, a span of rows at a time, in order.

    Several blocks are first rewritten span by span, so that a span takes one read from each.
    """
    spans = list(slices(len(neighbors), span_nodes))
    only = _finished(checkpoint, 0) if checkpoint.count == 1 else None
    offsets = []
    for index in range(0 if only else checkpoint.count):
        parts = _by_span(_finished(checkpoint, index), spans, threads)
        offsets.append(checkpoint.scratch.spill(f"sorted-{index}.tmp", parts))
        update((index + 1) / checkpoint.count / 2)

    buffers = _empty_rows(span_nodes, checkpoint.q)
    for number, span in enumerate(spans):
        ids, gaps = (buffer[: span.stop - span.start] for buffer in buffers)
        ids.fill(-1)
        gaps.fill(np.nan)
        if only:
            part = within(only.members, span)
            _gather(only, part, only.members[part] - np.int32(span.start), ids, gaps, threads)
        for index, starts in enumerate(offsets):
            found = checkpoint.scratch.load(f"sorted-{index}.tmp", offset=starts[number])
            ids[found["rows"]], gaps[found["rows"]] = found["neighbors"], found["distances"]
            del found
        neighbors[span], distances[span] = ids, gaps
        update(1 - (1 - span.stop / len(neighbors)) / (1 if only else 2))
    for index in range(len(offsets)):
        checkpoint.scratch.discard(f"sorted-{index}.tmp")


def _by_span(lists: Lists, spans: list[slice], threads: int) -> Iterator[Arrays]:
    for span in spans:
        part = within(lists.members, span)
        rows = lists.members[part] - np.int32(span.start)
        ids, gaps = _empty_rows(len(rows), lists.entries.shape[1])
        _gather(lists, part, ids_of(slice(0, len(rows))), ids, gaps, threads)
        yield {"rows": rows, "neighbors": ids, "distances": gaps}


def _gather(
    lists: Lists, part: slice, rows: np.ndarray, ids: np.ndarray, gaps: np.ndarray, threads: int
) -> None:
    members, slots = lists.members[part], lists.slots[part]
    _core.gather(lists.entries, lists.ids, members, slots, rows, ids, gaps, threads)


def _empty_rows(count: int, q: int) -> tuple[np.ndarray, np.ndarray]:
    return np.empty((count, q), np.int32), np.empty((count, q), np.float32)


def _finished(checkpoint: Checkpoint, index: int) -> Lists:
    lists = checkpoint.lists(index)
    if not (lists.positions[:, 0] == 1).all():
        raise RuntimeError("Something else is writing to the scratch folder. Run this again.")
    return lists
