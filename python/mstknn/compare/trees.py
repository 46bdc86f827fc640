"""The methods that cut a minimum spanning tree of all rows: classic MSTkNN and HDBSCAN.

Both take quadratic time and linear memory. Ties fall as in the engine: by distance, then by id.
"""

import math
import os
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.progress import Update, unobserved
from mstknn.compare.rows import Standardised, standardised, with_common_parameters
from mstknn.engine.chunks import chunks
from mstknn.engine.graph.job import knn_graph
from mstknn.io.expression.distances import read_distances

HDBSCAN_SIZE = 5
SEARCH_FROM = 1500  # Among fewer nodes, brute force finds neighbours sooner than the engine.


class _Distances:
    """A given matrix of distances."""

    def __init__(self, matrix: np.ndarray) -> None:
        self._matrix = matrix

    def __len__(self) -> int:
        return len(self._matrix)

    def between(self, nodes: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """(nodes, targets), as a new array."""
        return self._matrix[np.ix_(nodes, targets)]

    def aim_at(self, targets: np.ndarray) -> None:
        """Choose the nodes that `lower_bounds` measures to."""
        self._targets = targets

    def lower_bounds(self, node: int) -> np.ndarray:
        """For each target, a number that is quick to get and no more than its distance."""
        return self._matrix[node, self._targets]

    def nearest(self, nodes: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """(nodes, k): the places of each one's nearest others among them, and their distances."""
        places, gaps = np.empty((len(nodes), k), int), np.empty((len(nodes), k))
        for span in chunks(len(nodes), 32 * len(nodes)):
            block = self.between(nodes[span], nodes)
            np.fill_diagonal(block[:, span], np.inf)
            for rank in range(k):
                best = np.arange(len(block)), block.argmin(axis=1)
                places[span, rank], gaps[span, rank] = best[1], block[best]
                block[best] = np.inf
        return places, gaps


class _Correlations(_Distances):
    """The engine's distance. The vectors are whole numbers, so BLAS gives exact products."""

    def __init__(self, rows: Standardised) -> None:
        encoded = rows.encoded(slice(None))
        self._rows, self._units = rows, rows.read()
        self._vectors, self._squares = encoded.vectors.astype(float), encoded.squares
        self._rounding = (rows.samples + 8) * np.finfo(np.float32).eps  # Of a product of units.

    def __len__(self) -> int:
        return len(self._rows)

    def between(self, nodes: np.ndarray, targets: np.ndarray) -> np.ndarray:
        r = self._vectors[nodes] @ self._vectors[targets].T
        r /= np.sqrt(self._squares[nodes, None] * self._squares[targets])
        return np.maximum(1 - (np.abs(r) if self._rows.absolute else r), 0).astype(np.float32)

    def aim_at(self, targets: np.ndarray) -> None:
        self._targets = np.ascontiguousarray(self._units[targets].T)

    def lower_bounds(self, node: int) -> np.ndarray:
        r = self._units[node] @ self._targets
        return (1 - self._rounding) - (np.abs(r) if self._rows.absolute else r)

    def nearest(self, nodes: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        if len(nodes) < SEARCH_FROM:
            return super().nearest(nodes, k)
        rows = self._rows
        values = rows.nodes.values(rows.ids[nodes], rows.threads)
        return knn_graph(
            values, k, metric=rows.metric, signed=rows.signed, device="cpu", threads=rows.threads
        )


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
        return _classic_clusters(_Distances(read_distances(distances)), update)
    rows = standardised(X, metric, signed, threads)
    return rows.by_node(_classic_clusters(_Correlations(rows), update))


def hdbscan(rows: Standardised, *, update: Update) -> np.ndarray:
    """scikit-learn's HDBSCAN, given the spanning tree of the mutual reachability distances.

    That tree is all that it would take from the matrix of all distances.
    """
    from scipy.sparse import csr_matrix
    from sklearn.cluster import HDBSCAN

    space, size = _Correlations(rows), min(HDBSCAN_SIZE, len(rows))
    core_distances = space.nearest(np.arange(len(rows)), size - 1)[1][:, -1]
    tree, lengths = _spanning_tree(space, core_distances, update)
    lengths = lengths.clip(1e-12)  # A sparse matrix cannot hold an edge of length 0.
    graph = csr_matrix((lengths, tuple(tree.T)), shape=(len(rows), len(rows)))
    model = HDBSCAN(size, min_samples=1, metric="precomputed", copy=False)
    return rows.by_node(model.fit_predict(graph + graph.T))


def _classic_clusters(space: _Distances, update: Update) -> np.ndarray:
    """Numbered by their smallest node.

    A connected part of a minimum spanning tree is the minimum spanning tree of its own nodes, so
    one tree serves the whole recursion.
    """
    first = np.empty(len(space), np.int32)
    whole_tree, _ = _spanning_tree(space, np.zeros(len(space)), update)
    waiting = [(np.arange(len(space)), whole_tree)]
    while waiting:
        nodes, tree = waiting.pop()
        kept = _are_neighbours(space, nodes, tree)
        if kept.all():
            first[nodes] = nodes[0]
            continue
        tree = tree[kept]
        parts = _components(len(nodes), *nodes.searchsorted(tree).T)
        edge_parts = parts[nodes.searchsorted(tree[:, 0])]
        waiting += zip(_split(nodes, parts), _split(tree, edge_parts), strict=True)
    return np.unique(first, return_inverse=True)[1].astype(np.int32)


def _spanning_tree(
    space: _Distances, floors: np.ndarray, update: Update
) -> tuple[np.ndarray, np.ndarray]:
    """Edges and their lengths, by Prim's algorithm. No edge is shorter than its ends' `floors`."""
    count, node, edges, lengths = len(space), 0, [], []
    outside = np.arange(1, count)
    gaps, anchors = np.full(count - 1, np.inf), np.zeros(count - 1, int)  # To the tree so far.
    while len(outside):
        space.aim_at(outside)
        is_outside = np.ones(len(outside), bool)
        for _ in range(math.ceil(len(outside) / 8)):  # Then the nodes taken are cleared away.
            near = np.flatnonzero((space.lower_bounds(node) <= gaps) & is_outside)
            exact = space.between(np.array([node]), outside[near])[0]
            exact = np.maximum(exact, np.maximum(floors[outside[near]], floors[node]))
            is_better = (exact < gaps[near]) | ((exact == gaps[near]) & (node < anchors[near]))
            gaps[near[is_better]], anchors[near[is_better]] = exact[is_better], node

            tied = np.flatnonzero(gaps == gaps.min())
            ends = anchors[tied], outside[tied]
            best = tied[(np.minimum(*ends) * count + np.maximum(*ends)).argmin()]
            node = outside[best]
            edges.append((anchors[best], node))
            lengths.append(gaps[best])
            gaps[best], is_outside[best] = np.inf, False
            update(1 - (1 - len(edges) / count) ** 2)
        outside, gaps, anchors = outside[is_outside], gaps[is_outside], anchors[is_outside]
    return np.array(edges), np.array(lengths)


def _are_neighbours(space: _Distances, nodes: np.ndarray, tree: np.ndarray) -> np.ndarray:
    """Which tree edges are also edges of the set's own k-nearest-neighbour graph."""
    size = len(nodes)
    lists, _ = space.nearest(nodes, max(int(math.log(size)), 1))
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
