"""Classic MSTkNN (Inostroza-Ponta 2008), in quadratic time and linear memory.

A connected part of a minimum spanning tree is the minimum spanning tree of its own nodes, so one
tree serves the whole recursion. Ties fall as in the engine: by distance, and then by id.
"""

import math
import os
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.progress import Update, unobserved
from mstknn.compare.rows import standardised, with_common_parameters
from mstknn.engine.chunks import chunks
from mstknn.io.expression.distances import read_distances


class _Space(Protocol):
    def among(self, places: np.ndarray) -> "_Space":
        """The same space, measuring only to those nodes."""

    def from_(self, nodes: np.ndarray) -> np.ndarray:
        """A new array of distances, a row for each of these nodes."""


@dataclass(frozen=True)
class _Given:
    matrix: np.ndarray
    targets: np.ndarray

    def among(self, places: np.ndarray) -> "_Given":
        return _Given(self.matrix, places)

    def from_(self, nodes: np.ndarray) -> np.ndarray:
        return self.matrix[np.ix_(nodes, self.targets)]


@dataclass(frozen=True)
class _Correlated:
    """The engine's distance. The vectors are whole numbers, so BLAS gives exact products."""

    vectors: np.ndarray
    squares: np.ndarray
    absolute: bool
    targets: np.ndarray
    target_squares: np.ndarray

    def among(self, places: np.ndarray) -> "_Correlated":
        chosen = self.vectors[places].astype(float), self.squares[places]
        return _Correlated(self.vectors, self.squares, self.absolute, *chosen)

    def from_(self, nodes: np.ndarray) -> np.ndarray:
        r = self.vectors[nodes].astype(float) @ self.targets.T
        r /= np.sqrt(self.squares[nodes, None] * self.target_squares)
        return np.maximum(1 - (np.abs(r) if self.absolute else r), 0).astype(np.float32)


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
    """Cluster by classic MSTkNN, whose time grows with the square of the rows.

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
        matrix = read_distances(distances)
        return _clusters(_Given(matrix, np.empty(0)), len(matrix), update)
    rows = standardised(X, metric, signed, threads)
    encoded = rows.encoded(slice(None))
    space = _Correlated(encoded.vectors, encoded.squares, rows.absolute, np.empty(0), np.empty(0))
    return rows.by_node(_clusters(space, len(rows), update))


def _clusters(space: _Space, count: int, update: Update) -> np.ndarray:
    """Numbered by their smallest node."""
    first = np.empty(count, np.int32)
    waiting = [(np.arange(count), _spanning_tree(space, count, update))]
    while waiting:
        nodes, tree = waiting.pop()
        kept = _neighbourly(space, nodes, tree)
        if kept.all():
            first[nodes] = nodes[0]
            continue
        tree = tree[kept]
        parts = _components(len(nodes), *nodes.searchsorted(tree).T)
        edge_parts = parts[nodes.searchsorted(tree[:, 0])]
        waiting += zip(_split(nodes, parts), _split(tree, edge_parts), strict=True)
    return np.unique(first, return_inverse=True)[1].astype(np.int32)


def _spanning_tree(space: _Space, count: int, update: Update) -> np.ndarray:
    """(count - 1, 2) edges, by Prim's algorithm."""
    outside, tree = np.arange(1, count), [(0, 0)]
    gaps, anchors = np.full(count - 1, np.inf), np.zeros(count - 1, int)
    while len(outside):
        targets, still_out = space.among(outside), np.ones(len(outside), bool)
        for _ in range(math.ceil(len(outside) / 8)):  # Then the nodes taken are cleared away.
            node = tree[-1][1]
            row = targets.from_(np.array([node]))[0]
            near = np.flatnonzero((row <= gaps) & still_out)
            near = near[(row[near] < gaps[near]) | (node < anchors[near])]
            gaps[near], anchors[near] = row[near], node
            tied = np.flatnonzero(gaps == gaps.min())
            ends = anchors[tied], outside[tied]
            best = tied[(np.minimum(*ends) * count + np.maximum(*ends)).argmin()]
            tree.append((anchors[best], outside[best]))
            gaps[best], still_out[best] = np.inf, False
            update(1 - (1 - len(tree) / count) ** 2)
        outside, gaps, anchors = outside[still_out], gaps[still_out], anchors[still_out]
    return np.array(tree[1:])


def _neighbourly(space: _Space, nodes: np.ndarray, tree: np.ndarray) -> np.ndarray:
    """Which tree edges are also edges of the set's own k-nearest-neighbour graph."""
    size = len(nodes)
    lists = _nearest_others(space, nodes, max(int(math.log(size)), 1))
    for k in range(1, lists.shape[1]):
        if not _components(size, np.arange(size).repeat(k), lists[:, :k].ravel()).any():
            lists = lists[:, :k]
            break
    a, b = nodes.searchsorted(tree).T
    return ((lists[a] == b[:, None]) | (lists[b] == a[:, None])).any(axis=1)


def _nearest_others(space: _Space, nodes: np.ndarray, k: int) -> np.ndarray:
    """(nodes, k) places among the nodes."""
    targets, lists = space.among(nodes), np.empty((len(nodes), k), int)
    for span in chunks(len(nodes), 32 * len(nodes)):
        block = targets.from_(nodes[span])
        np.fill_diagonal(block[:, span], np.inf)
        for place in range(k):
            lists[span, place] = best = block.argmin(axis=1)
            block[np.arange(len(block)), best] = np.inf
    return lists


def _components(size: int, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    from scipy.sparse import coo_array, csgraph  # Slow to load, and only this method needs them.

    graph = coo_array((np.ones(len(a)), (a.astype(np.int32), b.astype(np.int32))), (size, size))
    return csgraph.connected_components(graph, directed=False)[1]


def _split(items: np.ndarray, parts: np.ndarray) -> list[np.ndarray]:
    """No part is empty: each node keeps the tree edge to its nearest neighbour."""
    return np.split(items[np.argsort(parts, kind="stable")], np.bincount(parts).cumsum()[:-1])
