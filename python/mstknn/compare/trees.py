"""The methods that cut a minimum spanning tree of all rows: classic MSTkNN and HDBSCAN.

Both take quadratic time and linear memory. Ties fall as in the engine: by distance, then by id.
"""

import math
import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mstknn import _comparison
from mstknn._support.messages import InputError
from mstknn._support.progress import Update, unobserved
from mstknn.compare.rows import Standardised, standardised, with_common_parameters
from mstknn.engine.chunks import chunks
from mstknn.engine.graph.blocks import Encoded
from mstknn.engine.graph.job import knn_graph
from mstknn.io.expression.opening import read_distances

HDBSCAN_SIZE = 5
SEARCH_FROM = 1500  # Among fewer nodes, brute force finds neighbours sooner than the engine.

# For some nodes and a number k, (nodes, k): the places of each one's nearest others among them, and
# their distances.
Neighbours = tuple[np.ndarray, np.ndarray]
Nearest = Callable[[np.ndarray, int], Neighbours]


@with_common_parameters
def classic_mstknn(
    X: Any = None,
    *,
    distances: str | os.PathLike | pd.DataFrame | np.ndarray | None = None,
    update: Update = unobserved,
    metric: str = "spearman",
    signed: bool = False,
    threads: int | None = None,
) -> np.ndarray:
    """Cluster by classic MSTkNN (Inostroza-Ponta 2008), in quadratic time.

    Parameters
    ----------
    X : matrix, file or Run
        Rows by samples.
    distances : square matrix or its file, optional
        The distances of all rows, in place of `X`.

    Returns
    -------
    array of int
        The cluster of each row, or -1 for none.

    Examples
    --------
    >>> X, truth = mstknn.compare.planted_clusters([30, 20])
    >>> mstknn.compare.classic_mstknn(X).shape
    (50,)
    """
    if (X is None) == (distances is None):
        raise InputError("Give either a matrix of rows or `distances`, and not both.")
    if distances is not None:
        matrix = np.ascontiguousarray(read_distances(distances), float)
        tree, _ = _comparison.tree_of_distances(matrix, update)
        return _classic_clusters(tree, partial(_nearest, lambda a, b: matrix[np.ix_(a, b)]))
    rows = standardised(X, metric, signed, threads)
    encoded, floors = rows.encoded(slice(None)), np.zeros(len(rows))
    tree, _ = _comparison.tree_of_vectors(
        encoded.vectors, encoded.squares, rows.absolute, floors, update
    )
    return rows.by_node(_classic_clusters(tree, partial(_most_correlated, rows, encoded)))


def hdbscan(rows: Standardised, *, update: Update) -> np.ndarray:
    """scikit-learn's HDBSCAN, given the spanning tree of the mutual reachability distances.

    That tree is all that it would take from the matrix of all distances.
    """
    from scipy.sparse import csr_matrix
    from sklearn.cluster import HDBSCAN

    encoded, size = rows.encoded(slice(None)), min(HDBSCAN_SIZE, len(rows))
    _, distances = _most_correlated(rows, encoded, np.arange(len(rows)), size - 1)
    cores = distances[:, -1].astype(float)
    tree, lengths = _comparison.tree_of_vectors(
        encoded.vectors, encoded.squares, rows.absolute, cores, update
    )
    lengths = lengths.clip(1e-12)  # A sparse matrix cannot hold an edge of length 0.
    graph = csr_matrix((lengths, (tree[::2], tree[1::2])), shape=(len(rows), len(rows)))
    model = HDBSCAN(size, min_samples=1, metric="precomputed", copy=False)
    return rows.by_node(model.fit_predict(graph + graph.T))


def _most_correlated(rows: Standardised, encoded: Encoded, nodes: np.ndarray, k: int) -> Neighbours:
    if len(nodes) >= SEARCH_FROM:
        values = rows.nodes.values(rows.ids[nodes], rows.threads)
        return knn_graph(
            values, k, metric=rows.metric, signed=rows.signed, device="cpu", threads=rows.threads
        )

    def between(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The engine's distance. The vectors are whole numbers, so BLAS gives exact products."""
        r = encoded.vectors[a].astype(float) @ encoded.vectors[b].astype(float).T
        r /= np.sqrt(encoded.squares[a, None] * encoded.squares[b])
        return np.maximum(1 - (np.abs(r) if rows.absolute else r), 0).astype(np.float32)

    return _nearest(between, nodes, k)


def _nearest(between: Callable[..., np.ndarray], nodes: np.ndarray, k: int) -> Neighbours:
    """By brute force. `between` gives the distances from some nodes to others, as a new array."""
    places, gaps = np.empty((len(nodes), k), int), np.empty((len(nodes), k))
    for span in chunks(len(nodes), 32 * len(nodes)):
        block = between(nodes[span], nodes)
        np.fill_diagonal(block[:, span], np.inf)
        for rank in range(k):
            best = np.arange(len(block)), block.argmin(axis=1)
            places[span, rank], gaps[span, rank] = best[1], block[best]
            block[best] = np.inf
    return places, gaps


def _classic_clusters(ends: np.ndarray, nearest: Nearest) -> np.ndarray:
    """From the ends of the whole tree's edges. Clusters are numbered by their smallest node.

    A connected part of a minimum spanning tree is the minimum spanning tree of its own nodes, so
    one tree serves the whole recursion.
    """
    first = np.empty(len(ends) // 2 + 1, np.int32)
    waiting = [(np.arange(len(first)), ends.reshape(-1, 2))]
    while waiting:
        nodes, tree = waiting.pop()
        kept = _are_neighbours(nearest, nodes, tree)
        if kept.all():
            first[nodes] = nodes[0]
            continue
        tree = tree[kept]
        parts = _components(len(nodes), *nodes.searchsorted(tree).T)
        edge_parts = parts[nodes.searchsorted(tree[:, 0])]
        waiting += zip(_split(nodes, parts), _split(tree, edge_parts), strict=True)
    return np.unique(first, return_inverse=True)[1].astype(np.int32)


def _are_neighbours(nearest: Nearest, nodes: np.ndarray, tree: np.ndarray) -> np.ndarray:
    """Which tree edges are also edges of the set's own k-nearest-neighbour graph."""
    size = len(nodes)
    lists, _ = nearest(nodes, max(int(math.log(size)), 1))
    for k in range(1, lists.shape[1]):
        if not _components(size, np.arange(size).repeat(k), lists[:, :k].ravel()).any():
            lists = lists[:, :k]
            break
    a, b = nodes.searchsorted(tree).T
    return ((lists[a] == b[:, None]) | (lists[b] == a[:, None])).any(axis=1)


def _components(size: int, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    from scipy.sparse import coo_array, csgraph  # Slow to load, and only these methods need them.

    graph = coo_array((np.ones(len(a)), (a.astype(np.int32), b.astype(np.int32))), (size, size))
    return csgraph.connected_components(graph, directed=False)[1]


def _split(items: np.ndarray, parts: np.ndarray) -> list[np.ndarray]:
    """No part is empty: each node keeps the tree edge to its nearest neighbour."""
    return np.split(items[np.argsort(parts, kind="stable")], np.bincount(parts).cumsum()[:-1])
