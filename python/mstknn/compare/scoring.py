"""Sharan and Shamir's homogeneity and separation, and known clusters to agree with.

Both scores follow from the sum of each cluster's unit rows: its direction is that of the mean row,
and its length is the sum of the members' correlations with that mean.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from mstknn import _comparison
from mstknn._support.messages import InputError
from mstknn.compare.rows import Standardised, standardised, with_common_parameters
from mstknn.engine.chunks import chunks
from mstknn.engine.forest import cluster_sizes
from mstknn.io.expression.rows import slices

GROUP_BYTES = 128 << 20  # Of sums at a time. More clusters than that take further passes.
MOST_PAIRED_CLUSTERS = 8192
_MOST_TURNS, _SETTLED = 20, 1e-4  # Passes that turn members, and the gain in H that ends them.


@with_common_parameters
def scores(
    X: Any,
    labels: Any,
    *,
    seed: int = 0,
    metric: str = "spearman",
    signed: bool = False,
    threads: int | None = None,
) -> tuple[float, float]:
    """How tight and how distinct some clusters are.

    Parameters
    ----------
    X : matrix, file or Run
        Rows by samples.
    labels : array of int
        The cluster of each row, or a negative number for none.

    Returns
    -------
    homogeneity : float
        The mean correlation of a row with the mean of its cluster (Havg).
    separation : float
        The mean correlation between clusters (Savg); NaN if there is only one.

    Examples
    --------
    >>> X, truth = mstknn.compare.planted_clusters([30, 20])
    >>> homogeneity, separation = mstknn.compare.scores(X, truth)
    >>> homogeneity > 0.7 > separation
    True
    """
    rows, labels = standardised(X, metric, signed, threads), np.asarray(labels)
    if labels.shape != (rows.nodes.size,) or labels.dtype.kind not in "iu":
        raise InputError(f"Give a whole number for each of the {rows.nodes.size:,} rows as labels.")
    clusters = _numbered(labels[rows.ids])
    sizes = cluster_sizes(clusters)
    if not len(sizes):
        return np.nan, np.nan
    weights = _pairing_weights(sizes, seed) if rows.absolute else sizes.astype(float)
    length, total, diagonal, kept = 0.0, np.zeros(rows.samples), 0.0, []
    for group, sums in _sums(rows, clusters, len(sizes)):
        lengths = np.linalg.norm(sums, axis=1)
        length += lengths.sum()
        sums /= np.where(lengths > 1e-6, lengths, np.inf)[:, None]
        if rows.absolute:
            kept.append(sums[weights[group] > 0].astype(np.float32))
        else:
            total += weights[group] @ sums
            diagonal += weights[group] ** 2 @ (lengths > 1e-6)
    weights = weights[weights > 0]
    between = (
        _absolute_pairs(np.vstack(kept), weights) if rows.absolute else total @ total - diagonal
    )
    pairs = weights @ (weights.sum() - weights)
    return float(length / sizes.sum()), float(between / pairs) if pairs else np.nan


def _numbered(labels: np.ndarray) -> np.ndarray:
    """From 0 without gaps, and -1 for every negative label."""
    names, numbers = np.unique(labels[labels >= 0]), np.empty(len(labels), np.int32)
    for span in chunks(len(labels), 16):
        numbers[span] = np.where(labels[span] < 0, -1, names.searchsorted(labels[span]))
    return numbers


def _sums(rows: Standardised, clusters: np.ndarray, count: int) -> Iterator[tuple[slice, Any]]:
    """Each cluster's sum, a group of clusters at a time.

    Under an absolute distance a member is first turned to agree with the sum so far, and then with
    the last pass's sum. No pass can shorten a sum.
    """
    for group in slices(count, max(GROUP_BYTES // (8 * rows.samples), 1)):
        guides, last = None, 0.0
        for _ in range(_MOST_TURNS if rows.absolute else 1):
            sums = np.zeros((group.stop - group.start, rows.samples))
            guides = sums if rows.absolute and guides is None else guides
            for span in rows.spans():
                local = clusters[span] - np.int32(group.start)
                inside = np.flatnonzero((local >= 0) & (local < len(sums)))
                places = span if len(inside) == len(local) else inside + span.start
                _comparison.add_rows(rows.read(places), local[inside], guides, sums)
            guides, length = sums, np.sqrt(np.einsum("ij,ij->i", sums, sums)).sum()
            if length - last <= _SETTLED * length:
                break
            last = length
        yield group, sums


def _pairing_weights(sizes: np.ndarray, seed: int) -> np.ndarray:
    """The sizes. Of many clusters, a sample stands in for all but the largest."""
    weights = sizes.astype(float)
    if len(sizes) > MOST_PAIRED_CLUSTERS:
        rest = np.argsort(-sizes, kind="stable")[MOST_PAIRED_CLUSTERS // 4 :]
        draws, total = 3 * MOST_PAIRED_CLUSTERS // 4, weights[rest].sum()
        drawn = np.random.default_rng(seed).multinomial(draws, weights[rest] / total)
        weights[rest] = drawn * total / draws
    return weights


def _absolute_pairs(directions: np.ndarray, weights: np.ndarray) -> float:
    """The weighted sum of |r| over ordered pairs of different clusters."""
    total = 0.0
    for span in chunks(len(weights), 8 * len(weights)):
        block = np.abs(directions[span] @ directions.T)
        np.fill_diagonal(block[:, span], 0)
        total += weights[span] @ block @ weights
    return total


def adjusted_rand(first: np.ndarray, second: np.ndarray) -> float:
    """Hubert and Arabie's adjusted Rand index (ARI): how well two clusterings agree.

    Parameters
    ----------
    first, second : array of int
        The cluster of each row. A row with a negative label is together with no other.

    Returns
    -------
    float
        1 for the same clusters, and about 0 for unrelated ones.

    Examples
    --------
    >>> mstknn.compare.adjusted_rand([0, 0, 1, 1], [5, 5, 2, 2])
    1.0
    """

    def together(labels: np.ndarray) -> int:
        sizes = np.unique(labels[labels >= 0], return_counts=True)[1]
        return int(sizes @ (sizes - 1)) // 2

    a, b = (_numbered(np.asarray(labels)).astype(np.int64) for labels in (first, second))
    both = together(np.where((a < 0) | (b < 0), -1, a * len(b) + b))
    in_a, in_b, pairs = together(a), together(b), len(a) * (len(a) - 1) // 2
    most = pairs * (in_a + in_b) - 2 * in_a * in_b
    return 2 * (pairs * both - in_a * in_b) / most if most else 1.0


def planted_clusters(
    sizes: Sequence[int],
    *,
    noise_rows: int = 0,
    samples: int = 40,
    correlation: float = 0.7,
    seed: int = 0,
) -> tuple[pd.DataFrame, pd.Series]:
    """Generate rows that are their cluster's profile plus noise, in random order.

    Parameters
    ----------
    sizes : list of int
        How many rows each cluster has.
    noise_rows : default 0
        How many rows are pure noise.
    samples : default 40
        How many columns there are.
    correlation : default 0.7
        That of two rows of one cluster.
    seed : default 0
        The same seed gives the same matrix.

    Returns
    -------
    X : DataFrame
        Rows by samples.
    truth : Series
        Each row's cluster, or -1 for noise.

    Examples
    --------
    >>> X, truth = mstknn.compare.planted_clusters([30, 20], noise_rows=5)
    >>> X.shape, sorted(set(truth))
    ((55, 40), [-1, 0, 1])
    """
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat(np.arange(-1, len(sizes)), [noise_rows, *sizes]))
    profiles = rng.normal(size=(len(sizes) + 1, samples))
    profiles -= profiles.mean(axis=1, keepdims=True)
    profiles /= profiles.std(axis=1, keepdims=True)
    shared = np.where(truth < 0, 0, correlation)[:, None]
    noise = rng.normal(size=(len(truth), samples))
    values = np.sqrt(shared) * profiles[truth] + np.sqrt(1 - shared) * noise
    names = pd.Index([f"G{row + 1}" for row in range(len(truth))], name="gene")
    columns = [f"S{column + 1}" for column in range(samples)]
    return pd.DataFrame(values, names, columns), pd.Series(truth, names, name="cluster")
