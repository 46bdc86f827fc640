"""The minimum spanning forest of a graph, and its cut into clusters. Both read in chunks."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from mstknn import _core
from mstknn._support.progress import Update
from mstknn.engine.chunks import chunks
from mstknn.engine.nodes.source import MAX_NODES
from mstknn.engine.settings import CutSettings

COLUMNS = ("a", "b", "distance", "rank")
_SHRINK_PER_ROUND = 5  # Trees merge about this many at a time; it only steers the progress bar.


def span_forest(neighbors: Any, distances: Any, threads: int, update: Update) -> np.ndarray:
    """The forest's edges in order, as records with the fields COLUMNS."""
    nodes, q = neighbors.shape
    boruvka = _core.Boruvka(nodes)
    expected_rounds, rounds = math.log(nodes, _SHRINK_PER_ROUND) + 2, 0
    spans = list(chunks(nodes, 4 * q))
    with _Reader((neighbors, distances), spans[0].stop) as reader:
        while True:
            needed = [span for span in spans if boruvka.needs(span.start, span.stop - span.start)]
            for span, (ids, lengths) in reader.read(needed):
                boruvka.scan(span.start, ids, lengths, threads)
                update(min((rounds + span.stop / nodes) / expected_rounds, 0.99))
            rounds += 1
            if not boruvka.merge(threads):
                return boruvka.finish(threads)


class _Reader(ThreadPoolExecutor):
    """Reads the next rows of some HDF5 datasets while the last are in use.

    Two sets of buffers take turns, which spares the page faults of fresh memory.
    """

    def __init__(self, arrays: Sequence[Any], most_rows: int) -> None:
        super().__init__(1)
        self._arrays = arrays
        self._buffers = [[np.empty((most_rows, a.shape[1]), a.dtype) for a in arrays] for _ in "ab"]

    def read(self, spans: list[slice]) -> Iterator[tuple[slice, list[np.ndarray]]]:
        requests = (self.submit(self._fill, span, turn % 2) for turn, span in enumerate(spans))
        request = next(requests, None)
        while request is not None:
            ready = request.result()
            request = next(requests, None)
            yield ready

    def _fill(self, span: slice, turn: int) -> tuple[slice, list[np.ndarray]]:
        if isinstance(self._arrays[0], np.ndarray):
            return span, [array[span] for array in self._arrays]
        rows = [buffer[: span.stop - span.start] for buffer in self._buffers[turn]]
        for array, buffer in zip(self._arrays, rows, strict=True):
            array.read_direct(buffer, span)
        return span, rows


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
    k, min_size = min(settings.k or 0, MAX_NODES), min(settings.min_size or 0, nodes)
    return cut.label(k, split_above, min_size, threads)


def cluster_sizes(labels: Any) -> np.ndarray:
    """How many nodes each cluster has."""
    parts = list(chunks(len(labels), 16))
    sizes = np.zeros(max(int(labels[span].max()) for span in parts) + 2, np.int32)
    for span in parts:
        np.add.at(sizes, labels[span], np.int32(1))
    return sizes[:-1]  # The last counted the nodes left out.
