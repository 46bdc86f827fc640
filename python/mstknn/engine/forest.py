"""The minimum spanning forest of a graph, and its cut into clusters. Both read in chunks."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from mstknn import _core
from mstknn._support.progress import Update
from mstknn.engine.chunks import chunks, ids_of
from mstknn.engine.nodes.source import MAX_NODES
from mstknn.engine.settings import CutSettings

COLUMNS = ("a", "b", "distance", "rank")
_SHRINK_PER_ROUND = 5  # Trees merge about this many at a time; it only steers the progress bar.


class Part(NamedTuple):
    """Some rows of a graph."""

    ids: np.ndarray  # int32
    neighbors: np.ndarray  # (ids, q) int32
    distances: np.ndarray  # (ids, q) float32


def parts_of(neighbors: Any, distances: Any) -> Iterator[Part]:
    """Of two arrays that have a row for each node."""
    for span in chunks(len(neighbors), 4 * neighbors.shape[1]):
        yield Part(ids_of(span), neighbors[span], distances[span])


def span_forest(
    nodes: int, parts: Callable[[], Iterator[Part]], threads: int, update: Update
) -> np.ndarray:
    """The forest's edges in order, as records with the fields COLUMNS.

    `parts` goes through the graph, once for each round. The next is read while one is in use.
    """
    boruvka, scanned = _core.Boruvka(nodes), 0
    expected = nodes * (math.log(nodes, _SHRINK_PER_ROUND) + 2)
    with ThreadPoolExecutor(1) as reader:
        while True:
            source = parts()
            request = reader.submit(next, source, None)
            while (part := request.result()) is not None:
                request = reader.submit(next, source, None)
                boruvka.scan(*part, threads)
                scanned += len(part.ids)
                update(min(scanned / expected, 0.99))
            if not boruvka.merge(threads):
                return boruvka.finish(threads)


def cut_forest(
    forest: Any, nodes: int, live_nodes: int, settings: CutSettings, threads: int, update: Update
) -> np.ndarray:
    """Each node's cluster. `forest` gives its columns by name: records, or an HDF5 group."""
    cut = _core.Cut(nodes)
    edges = len(forest["a"])
    for span in chunks(edges, 12):
        a, b, ranks = (np.ascontiguousarray(forest[name][span]) for name in ("a", "b", "rank"))
        cut.add(a, b, ranks, threads)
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
