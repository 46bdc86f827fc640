"""The ridge regression that a list of features ends in, and the groups that such a list forms."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mstknn.signatures.training import Training

_STARTS, _MOST_STEPS = 10, 100
_SAME = 1e-9  # Rows no farther apart than this share a module.


@dataclass(frozen=True)
class WeightedSum:
    """A linear score on some columns. It is positive for a case, or a high risk."""

    columns: np.ndarray
    weights: np.ndarray
    intercept: float

    def scores(self, X: np.ndarray) -> np.ndarray:
        return X[:, self.columns] @ self.weights + self.intercept


def spreads(X: np.ndarray) -> np.ndarray:
    """Each column's standard deviation, or 1 if it is constant."""
    return np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)


def unit(rows: np.ndarray) -> np.ndarray:
    """Each row centred and of length 1, or zeros if it is constant."""
    centred = rows - rows.mean(axis=-1, keepdims=True)
    lengths = np.linalg.norm(centred, axis=-1, keepdims=True)
    return centred / np.where(lengths > 0, lengths, 1)


def ridge(centred: np.ndarray, y: np.ndarray, penalty: float) -> np.ndarray:
    """(X'X + penalty I)^-1 X'y for centred X and y, by the smaller of X's two Gram matrices."""
    if centred.shape[1] > len(centred):
        return centred.T @ solve_shifted(centred @ centred.T, y, penalty)
    return solve_shifted(centred.T @ centred, centred.T @ y, penalty)


def solve_shifted(gram: np.ndarray, right: np.ndarray, penalty: float) -> np.ndarray:
    """(gram + penalty I)^-1 right. It overwrites `gram`."""
    least = 1e-14 * gram.trace()  # A smaller penalty is lost in rounding, and leaves it singular.
    gram.flat[:: len(gram) + 1] += max(penalty, least)
    return np.linalg.solve(gram, right)


def fit_ridge(
    training: Training, samples: np.ndarray, columns: np.ndarray, penalty: float, standardise: bool
) -> WeightedSum:
    """Ridge on these samples and columns, with its threshold at 0."""
    values = training.X[np.ix_(samples, columns)]
    spread = spreads(values) if standardise else 1
    centred = (values - values.mean(axis=0)) / spread
    weights = ridge(centred, training.targets(samples)[0], penalty) / spread
    if training.is_survival:  # Risks are compared across folds, so all take one unit.
        weights /= (values @ weights).std() or 1
    threshold = training.threshold_weights(samples)[0] @ values @ weights
    return WeightedSum(columns, weights, -float(threshold))


def find_modules(rows: np.ndarray, count: int, seed: int) -> np.ndarray:
    """k-means under the distance 1 - r: each row's module, numbered from 1 as they appear."""
    if not len(rows):
        return np.zeros(0, int)
    units, rng = unit(rows), np.random.default_rng(seed)
    tries = [_refined(units, _first_centres(units, count, rng)) for _ in range(_STARTS)]
    _, modules = max(tries, key=lambda attempt: attempt[0])
    return pd.factorize(modules)[0] + 1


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
