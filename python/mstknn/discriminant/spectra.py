"""The Ipsen-Mikhailov distance of two graphs, which compares their Laplacians' spectra."""

import functools
import math
from typing import Any

import numpy as np

from mstknn import _discriminant
from mstknn._support.errors import InputError
from mstknn.discriminant.settings import WIDTH, Width, checked_width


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
    own_width, extreme = scale(len(a), width)
    spectra = [_discriminant.frequencies(weights, thresholds) for weights in (a, b)]
    return _discriminant.distances(spectra[0], spectra[1], own_width) / extreme


def ceiling(nodes: int, width: Width) -> float:
    """No normalised distance is larger: no density has a larger square than one peak at 0 has."""
    own_width, extreme = scale(nodes, width)
    return math.sqrt(2 / (math.pi * own_width)) / extreme


@functools.lru_cache(4096)
def scale(nodes: int, width: Width) -> tuple[float, float]:
    """The width as a number, and the distance from the empty graph to the complete one."""

    def extreme(own: float) -> float:
        complete = np.full((1, 1), math.sqrt(nodes))  # All its frequencies are the same.
        return float(_discriminant.distances(np.zeros((1, 1)), complete, own)[0])

    if not isinstance(width, str):
        return width, extreme(width)
    from scipy.optimize import brentq

    return float(brentq(lambda own: extreme(own) - 1, 0.01, 1, xtol=1e-14)), 1.0
