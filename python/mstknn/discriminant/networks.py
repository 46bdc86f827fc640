"""Co-expression networks: symmetric weights from 0 to 1, of a (samples, nodes) array."""

from collections.abc import Callable

import numpy as np

from mstknn import _discriminant
from mstknn.stats.statistics import centred_ranks

Inference = Callable[[np.ndarray], np.ndarray]

_LARGEST_SQUARE = 0.999999  # Keeps the information of a perfect correlation finite.


def standardised(values: np.ndarray) -> np.ndarray:
    """Columns with mean 0 and variance 1. One that is constant becomes zeros."""
    centred = values - values.mean(axis=0)
    varies = values.min(axis=0) < values.max(axis=0)
    return np.asarray(centred / np.where(varies, centred.std(axis=0), np.inf))


def wgcn(values: np.ndarray, beta: float = 1.0) -> np.ndarray:
    """|Pearson's r| to the power beta."""
    weights = _absolute_correlations(standardised(np.asarray(values, float)))
    return weights if beta == 1 else weights**beta


def aracne(values: np.ndarray, tolerance: float = 0.0) -> np.ndarray:
    """|Spearman's rho|, or 0 for an edge that is the weakest of some triangle.

    It must be the weakest by more than `tolerance`, in nats of Gaussian mutual information.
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
    """The share of node pairs that are joined in one graph and not in the other."""
    differ = np.not_equal(np.asarray(a, bool), np.asarray(b, bool))
    return float(differ[np.triu_indices(len(differ), 1)].mean())
