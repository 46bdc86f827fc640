"""The minimum spanning forest of a graph, and its cut into clusters. Both read in chunks."""

import math
from typing import Any

import numpy as np

from mstknn import _core
from mstknn.engine.chunks import chunks
from mstknn.engine.progress import Update
from mstknn.engine.settings import CutSettings

COLUMNS = ("a", "b", "distance", "rank")
_SHRINK_PER_ROUND = 5  # Trees merge about this many at a time; it only steers the progress bar.


def span_forest(neighbors: Any, distances: Any, threads: int, update: Update) -> np.ndarray:
    """The forest's edges in order, as records with the fields COLUMNS."""
    nodes, q = neighbors.shape
    boruvka = _core.Boruvka(nodes)
    expected_rounds, rounds = math.log(nodes, _SHRINK_PER_ROUND) + 2, 0
    spans = list(chunks(nodes, 4 * q))
    buffers = [np.empty((spans[0].stop, q), dtype) for dtype in (np.int32, np.float32)]
    while True:
        for span in spans:
            if boruvka.needs(span.start, span.stop - span.start):
                ids, gaps = _read(neighbors, span, buffers[0]), _read(distances, span, buffers[1])
                boruvka.scan(span.start, ids, gaps, threads)
            update(min((rounds + span.stop / nodes) / expected_rounds, 0.99))
        rounds += 1
        if not boruvka.merge():
            return boruvka.finish(threads)


def _read(array: Any, span: slice, buffer: np.ndarray) -> np.ndarray:
    """Rows of an array or, without the page faults of fresh memory, of an HDF5 dataset."""
    if isinstance(array, np.ndarray):
        return array[span]
    rows = buffer[: span.stop - span.start]
    array.read_direct(rows, span)
    return rows


def cut_forest(
    forest: Any, nodes: int, live_nodes: int, settings: CutSettings, threads: int, update: Update
) -> np.ndarray:
    """Each node's cluster. `forest` gives its columns by name: records, or an HDF5 group."""
    cut = _core.Cut(nodes)
    edges = len(forest["a"])
    for span in chunks(edges, 12):
        cut.add(*(np.ascontiguousarray(forest[name][span]) for name in ("a", "b", "rank")))
        update(span.stop / edges / 2)
    split_above = math.sqrt(live_nodes) if settings.split_above is None else settings.split_above
    k, min_size = min(settings.k or 0, nodes), min(settings.min_size or 0, nodes)
    return cut.label(k, split_above, min_size, threads)


def cluster_sizes(labels: Any) -> np.ndarray:
    """How many nodes each cluster has."""
    parts = list(chunks(len(labels), 16))
    sizes = np.zeros(max(int(labels[span].max()) for span in parts) + 2, np.int32)
    for span in parts:
        np.add.at(sizes, labels[span], np.int32(1))
    return sizes[:-1]  # The last counted the nodes left out.
