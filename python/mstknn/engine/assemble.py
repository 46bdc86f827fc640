"""From the blocks' lists, which are in spatial order, to the graph's rows in node order."""

from typing import Any

import numpy as np

from mstknn import _core
from mstknn.engine.blocks import Lists, Shelf
from mstknn.engine.chunks import slices, within
from mstknn.engine.progress import Update


def assemble(
    shelf: Shelf, neighbors: Any, distances: Any, span_nodes: int, threads: int, update: Update
) -> None:
    """Fill two (nodes, q) arrays or HDF5 datasets, a span of rows at a time, in order.

    Each span reads every block. That is less reading than the search did, and needs no second
    copy of the lists on disk.
    """
    only = _finished(shelf, 0) if shelf.count == 1 else None
    id_buffer = np.empty((span_nodes, shelf.q), np.int32)
    distance_buffer = np.empty((span_nodes, shelf.q), np.float32)
    for span in slices(len(neighbors), span_nodes):
        count = span.stop - span.start
        ids, gaps = id_buffer[:count], distance_buffer[:count]
        ids.fill(-1)
        gaps.fill(np.nan)
        for index in range(shelf.count):
            lists = only or _finished(shelf, index)
            part = within(lists.members, span)
            members, slots = lists.members[part], lists.slots[part]
            _core.gather(lists.entries, lists.ids, members, slots, span.start, ids, gaps, threads)
            del lists, members, slots
            update((span.start + count * (index + 1) / shelf.count) / len(neighbors))
        neighbors[span], distances[span] = ids, gaps


def _finished(shelf: Shelf, index: int) -> Lists:
    lists = shelf.lists(index)
    if not lists.met.all():
        raise RuntimeError("Something else is writing to the scratch folder. Run this again.")
    return lists
