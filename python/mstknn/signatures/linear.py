"""The ridge classifier that a list of features ends in, and its errors."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Rule:
    """A linear score on some columns. It is positive for a case."""

    columns: np.ndarray
    weights: np.ndarray
    intercept: float

    def scores(self, X: np.ndarray) -> np.ndarray:
        return X[:, self.columns] @ self.weights + self.intercept


def targets(is_case: np.ndarray) -> np.ndarray:
    """1 for cases and -1 for controls, centred."""
    return 2 * (is_case - is_case.mean())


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
        return solve_shifted(centred @ centred.T, y, penalty) @ centred
    return solve_shifted(centred.T @ centred, y @ centred, penalty)


def solve_shifted(gram: np.ndarray, right: np.ndarray, penalty: float) -> np.ndarray:
    """(gram + penalty I)^-1 right. It overwrites `gram`."""
    least = 1e-14 * gram.trace()  # A smaller penalty is lost in rounding, and leaves it singular.
    gram.flat[:: len(gram) + 1] += max(penalty, least)
    return np.linalg.solve(gram, right)


def fit_rule(
    X: np.ndarray,
    is_case: np.ndarray,
    columns: np.ndarray,
    penalty: float,
    scale: bool,
    train: np.ndarray | slice = slice(None),
) -> Rule:
    """Ridge on the columns, cut midway between the mean scores of the two classes."""
    values, is_case = X[:, columns][train], is_case[train]
    spread = spreads(values) if scale else 1
    centred = (values - values.mean(axis=0)) / spread
    weights = ridge(centred, targets(is_case), penalty) / spread
    return Rule(columns, weights, -float(midpoint(values @ weights, is_case)))


def midpoint(scores: np.ndarray, is_case: np.ndarray) -> np.ndarray:
    """Midway between the two classes' means, along the last axis."""
    return (scores[..., is_case].mean(axis=-1) + scores[..., ~is_case].mean(axis=-1)) / 2


def class_errors(scores: np.ndarray, is_case: np.ndarray) -> np.ndarray:
    """The shares of controls and of cases called wrongly. Their mean is the balanced error."""
    called = scores > 0
    return np.array([called[..., ~is_case].mean(axis=-1), (~called[..., is_case]).mean(axis=-1)])


def standard_error(errors: np.ndarray, class_sizes: np.ndarray) -> float:
    """Of a balanced error, from each class's, as if each subject were an independent trial."""
    return float(np.sqrt((errors * (1 - errors) / class_sizes).sum()) / len(errors))
