"""Groups of features that rise and fall together: k-means under the distance 1 - r."""

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

_MOST_STEPS = 100


def find_modules(rows: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each row's module, numbered from 1 in order of first appearance. No row is constant."""
    if not len(rows):
        return np.zeros(0, int)
    units = _unit(rows - rows.mean(axis=1, keepdims=True))
    count = max(1, min(count, len(np.unique(units.round(6), axis=0))))
    with threadpool_limits(1):
        modules = KMeans(count, n_init=10, random_state=seed).fit_predict(units)
    for _ in range(_MOST_STEPS):  # Euclidean centres differ in length, which correlation ignores.
        centres = np.array([units[modules == module].sum(axis=0) for module in np.unique(modules)])
        modules, before = (units @ _unit(centres).T).argmax(axis=1), modules
        if np.array_equal(modules, before):
            break
    return pd.factorize(modules)[0] + 1


def _unit(rows: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)
