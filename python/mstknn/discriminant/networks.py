"""Co-expression networks, and the distances between two of them.

A network is symmetric weights from 0 to 1, of a (samples, nodes) array.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from mstknn import _discriminant
from mstknn._support.messages import InputError
from mstknn.discriminant.settings import WIDTH, Width, checked_width
from mstknn.stats.statistics import centred_ranks

Inference = Callable[[np.ndarray], np.ndarray]

_LARGEST_SQUARE = 0.999999  # Keeps the information of a perfect correlation finite.


def standardised(values: np.ndarray) -> np.ndarray:
    """Columns with mean 0 and variance 1. One that is constant becomes zeros."""
    centred = values - values.mean(axis=0)
    varies = values.min(axis=0) < values.max(axis=0)
    return np.asarray(centred / np.where(varies, centred.std(axis=0), np.inf))


def wgcn(values: np.ndarray, beta: float = 1.0) -> np.ndarray:
    """A weighted co-expression network: the size of Pearson's r, to the power `beta`.

    Parameters
    ----------
    values : (samples, nodes) array
        The expression in one class.
    beta : default 1
        A higher power plays down weak correlations.

    Returns
    -------
    (nodes, nodes) array
        Weights from 0 to 1, with 0 on the diagonal.

    Examples
    --------
    >>> mstknn.discriminant.wgcn([[1, 1], [2, 3], [3, 2]], beta=2).round(2).tolist()
    [[0.0, 0.25], [0.25, 0.0]]
    """
    weights = _absolute_correlations(standardised(np.asarray(values, float)))
    return weights if beta == 1 else weights**beta


def aracne(values: np.ndarray, tolerance: float = 0.0) -> np.ndarray:
    """A network without indirect links: each triangle loses its weakest edge.

    Parameters
    ----------
    values : (samples, nodes) array
        The expression in one class.
    tolerance : default 0
        An edge goes only if it is the weakest by more than this, in nats of Gaussian mutual
        information.

    Returns
    -------
    (nodes, nodes) array
        The size of Spearman's rho for each edge that is kept, and 0 elsewhere.

    Examples
    --------
    >>> chain = [[1, 1, 1], [2, 3, 3], [3, 2, 2], [4, 4, 5], [5, 5, 4]]
    >>> mstknn.discriminant.aracne(chain)[0].tolist()
    [0.0, 0.9, 0.0]
    """
    # Rounding keeps equal correlations equal: with few samples, many tie or lie on a threshold.
    rho = _absolute_correlations(centred_ranks(np.transpose(values)).T).round(12)
    information = -0.5 * np.log1p(-np.minimum(rho**2, _LARGEST_SQUARE))
    return np.asarray(rho * _discriminant.direct_edges(information, tolerance))


def _absolute_correlations(centred: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("ij,ij->j", centred, centred))
    unit = centred / np.where(lengths > 0, lengths, 1)
    weights = unit.T @ unit  # NumPy mirrors one triangle of this product, so it is symmetric.
    np.minimum(np.abs(weights, out=weights), 1, out=weights)
    np.fill_diagonal(weights, 0)
    return np.asarray(weights)


def densities(weights: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """The share of node pairs whose weight exceeds each threshold."""
    pairs = np.sort(weights[np.tri(len(weights), k=-1, dtype=bool)])
    return (len(pairs) - pairs.searchsorted(thresholds, "right")) / len(pairs)


def hamming(a: np.ndarray, b: np.ndarray) -> float:
    """The share of node pairs that are joined in one graph and not in the other.

    Parameters
    ----------
    a, b : (nodes, nodes) array
        Adjacency matrices. Any entry other than 0 is an edge.

    Returns
    -------
    float

    Examples
    --------
    >>> mstknn.discriminant.hamming([[0, 1], [1, 0]], [[0, 0], [0, 0]])
    1.0
    """
    differ = np.not_equal(np.asarray(a, bool), np.asarray(b, bool))
    return float(differ[np.triu_indices(len(differ), 1)].mean())


def ipsen_mikhailov(a: Any, b: Any, width: Width = WIDTH, normalised: bool = True) -> float:
    """Ipsen and Mikhailov's distance of two undirected graphs of one size.

    It compares their shapes, whichever node sits where.

    Parameters
    ----------
    a, b : (nodes, nodes) array
        Adjacency matrices. Any entry other than 0 is an edge.
    width : float or "auto", default 0.08
        The half width of each peak of the spectra. "auto" is that at which the empty graph lies at
        1 from the complete one without normalising.
    normalised : default True
        Divide by the distance from the empty graph to the complete one.

    Returns
    -------
    float

    Examples
    --------
    >>> path = [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    >>> same_shape = [[0, 1, 1], [1, 0, 0], [1, 0, 0]]
    >>> mstknn.discriminant.ipsen_mikhailov(path, same_shape)
    0.0
    """
    first, second = (np.ascontiguousarray(np.asarray(graph) != 0, float) for graph in (a, b))
    nodes = len(first)
    if not (first.shape == second.shape == (nodes, nodes) and nodes >= 2):
        raise InputError("Give two square adjacency matrices of one size, with at least 2 nodes.")
    if (first != first.T).any() or (second != second.T).any():
        raise InputError("The graphs must be undirected: give symmetric adjacency matrices.")
    width = checked_width("`width`", width)
    distance = float(profile(first, second, np.array([0.5]), width)[0])
    return distance if normalised else distance * scale(nodes, width)[1]


def profile(a: np.ndarray, b: np.ndarray, thresholds: np.ndarray, width: Width) -> np.ndarray:
    """For each threshold, the normalised distance of the graphs of the weights above it."""
    half_width, extreme = scale(len(a), width)
    spectra = [_discriminant.frequencies(weights, thresholds) for weights in (a, b)]
    return _discriminant.distances(spectra[0], spectra[1], half_width) / extreme


def ceiling(nodes: int, width: Width) -> float:
    """No normalised distance is larger: no density has a larger square than one peak at 0 has."""
    half_width, extreme = scale(nodes, width)
    return math.sqrt(2 / (math.pi * half_width)) / extreme


@functools.lru_cache(4096)
def scale(nodes: int, width: Width) -> tuple[float, float]:
    """The width as a number, and the distance from the empty graph to the complete one."""

    def extreme(half_width: float) -> float:
        complete = np.full((1, 1), math.sqrt(nodes))  # All its frequencies are the same.
        return float(_discriminant.distances(np.zeros((1, 1)), complete, half_width)[0])

    if not isinstance(width, str):
        return width, extreme(width)
    from scipy.optimize import brentq

    return float(brentq(lambda trial: extreme(trial) - 1, 0.01, 1, xtol=1e-14)), 1.0
