"""Ranked lists: how much they differ (Jurman et al. 2008), and what they agree on.

A list holds column numbers as int32, best first. It may stop short of the size asked for.
"""

from collections.abc import Sequence

import numpy as np

from mstknn._signatures import canberra_sums
from mstknn._support.errors import InputError
from mstknn._support.options import whole_number


def top_list(importances: np.ndarray, size: int) -> np.ndarray:
    """The best columns, earlier ones winning ties. One of no importance is never listed."""
    cut = np.partition(importances, -size)[-size] if size < len(importances) else 0
    best = np.flatnonzero(importances >= cut if cut > 0 else importances > 0)
    return best[np.argsort(-importances[best], kind="stable")[:size]].astype(np.int32)


def canberra_stability(positions: Sequence[Sequence[int]] | np.ndarray, size: int) -> float:
    """How much the top `size` of rankings differ: 0 if not at all, about 1 if at random.

    Parameters
    ----------
    positions : rankings by features
        Each row gives every feature's place, from 1.
    size : int
        How many of the best places count.

    Returns
    -------
    float

    Examples
    --------
    >>> mstknn.signatures.canberra_stability([[1, 2, 3, 4], [1, 2, 4, 3]], size=2)
    0.0
    """
    places = np.asarray(positions)
    if (
        places.ndim != 2
        or len(places) < 2
        or (np.sort(places) != np.indices(places.shape)[1] + 1).any()
    ):
        raise InputError("positions needs two or more rows, each with every place from 1 once.")
    size = whole_number("`size`", size, 1, places.shape[1])
    return float(
        instabilities(list(np.argsort(places).astype(np.int32)), places.shape[1], [size])[0]
    )


def instabilities(lists: list[np.ndarray], features: int, sizes: Sequence[int]) -> np.ndarray:
    """For each size, the lists' mean Canberra distance over that of random ones."""
    pairs = len(lists) * (len(lists) - 1) / 2
    expected = [_expected_distance(features, size) or 1 for size in sizes]
    return canberra_sums(lists, features, sizes) / pairs / expected


def _expected_distance(features: int, size: int) -> float:
    places = np.arange(1, size + 1)
    harmonic = np.cumsum(1 / np.arange(1, 2 * size + 2))
    # For each place v up to size + 1, the sum over u < v of (v - u) / (v + u).
    later = np.append(places, size + 1)
    to_earlier = 2 * later * (harmonic[2 * later - 2] - harmonic[later - 1]) - (later - 1)
    return float(2 * (to_earlier[:-1].sum() + (features - size) * to_earlier[-1]) / features)


def consensus(
    lists: list[np.ndarray], features: int, size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The columns seen in some top `size`, with the share of lists and their mean place in those.

    The most frequent come first, and among them the best placed.
    """
    columns = np.concatenate([ranked[:size] for ranked in lists])
    places = np.concatenate([np.arange(1, len(ranked[:size]) + 1) for ranked in lists])
    counts = np.bincount(columns, minlength=features)
    seen = np.flatnonzero(counts)
    means = np.bincount(columns, places, features)[seen] / counts[seen]
    order = np.lexsort((means, -counts[seen]))
    return seen[order], counts[seen][order] / len(lists), means[order]
