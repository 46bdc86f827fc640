"""Groups of features that rise and fall together: k-means under the distance 1 - r."""

import numpy as np
import pandas as pd

from mstknn.signatures.linear import unit

_STARTS, _MOST_STEPS = 10, 100
_SAME = 1e-9  # Rows no farther apart than this share a module.


def find_modules(rows: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each row's module, numbered from 1 in order of first appearance. No row is constant."""
    if not len(rows):
        return np.zeros(0, int)
    units, rng = unit(rows), np.random.default_rng(seed)
    tries = [_refined(units, _first_centres(units, count, rng)) for _ in range(_STARTS)]
    return pd.factorize(max(tries, key=lambda own: own[0])[1])[0] + 1


def _first_centres(units: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """k-means++: a row is drawn by its distance from those drawn before."""
    chosen, distances = list[int](), np.full(len(units), 2.0)
    while len(chosen) < max(count, 1) and distances.any():
        chosen.append(rng.choice(len(units), p=distances / distances.sum()))
        distances = np.minimum(distances, 1 - units @ units[chosen[-1]])
        distances[distances < _SAME] = 0
    return units[chosen]


def _refined(units: np.ndarray, centres: np.ndarray) -> tuple[float, np.ndarray]:
    """The rows' total correlation with their centres, and their modules."""
    modules = np.full(len(units), -1)
    for _ in range(_MOST_STEPS):
        correlations = units @ centres.T
        modules, before = correlations.argmax(axis=1), modules
        if np.array_equal(modules, before):
            break
        centres = unit((modules == np.unique(modules)[:, None]) @ units)
    return round(float(correlations.max(axis=1).sum()), 9), modules
