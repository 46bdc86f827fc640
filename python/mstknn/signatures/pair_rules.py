"""Rules of two rows each, and the scores that they add up to."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mstknn.signatures.linear import unit
from mstknn.signatures.training import Training


@dataclass(frozen=True)
class PairRule:
    """It gives a sample weight * (left - right - threshold) points towards one of the scores."""

    left: int  # Columns. Their difference is the higher where the score should be.
    right: int
    threshold: float
    weight: float  # One over the difference's standard deviation in training.
    score: int  # Which score: 0 if there is but one, and else the number of a class.
    # Where one row is lacking, the other stands in as far as it predicted the difference.
    left_threshold: float  # That of the right row is this less `threshold`.
    left_slope: float
    right_slope: float


def fit_rules(training: Training, train: np.ndarray, pairs: np.ndarray) -> list[PairRule]:
    """The rules of these samples, for rows of (score, column, column)."""
    scores, columns = pairs[:, 0], pairs[:, 1:].T
    rows = training.X[train[None, None], columns[..., None]]  # (2, pairs, samples)
    rises = (unit(rows[0] - rows[1]) * training.targets(train)[scores]).sum(axis=1) > 0
    columns = np.where(rises, columns, columns[::-1])
    rows = np.where(rises[:, None], rows, rows[::-1])

    middles = (rows * training.threshold_weights(train)[scores]).sum(axis=2)
    centred = rows - rows.mean(axis=2, keepdims=True)
    difference = centred[0] - centred[1]
    squares = (centred**2).sum(axis=2)
    slopes = (centred * difference).sum(axis=2) / np.where(squares, squares, 1)
    weights = 1 / difference.std(axis=1)
    fields = *columns, middles[0] - middles[1], weights, scores, middles[0], *slopes
    return [PairRule(*rule) for rule in zip(*(field.tolist() for field in fields), strict=True)]


def differences(X: np.ndarray, rules: Sequence[PairRule]) -> np.ndarray:
    """Samples by rules."""
    return X[:, [rule.left for rule in rules]] - X[:, [rule.right for rule in rules]]


def points(X: np.ndarray, rules: Sequence[PairRule]) -> np.ndarray:
    """Rules by samples, with NaN where a sample lacks both rows."""

    def each(field: str) -> np.ndarray:
        return np.array([[getattr(rule, field)] for rule in rules])

    left = X.T[each("left")[:, 0]] - each("left_threshold")
    right = X.T[each("right")[:, 0]] - (each("left_threshold") - each("threshold"))
    alone = np.where(np.isnan(right), each("left_slope") * left, each("right_slope") * right)
    return each("weight") * np.where(np.isnan(left - right), alone, left - right)


def running_scores(X: np.ndarray, rules: Sequence[PairRule], count: int, most: int) -> np.ndarray:
    """(most, samples, count): each score's mean points, by its first rule, first two, and so on.

    A score without any rule is 0, and one whose rules all lack their rows is NaN.
    """
    scores = np.zeros((most, len(X), count))
    for score in range(count):
        if of_score := [rule for rule in rules if rule.score == score]:
            given = points(X, of_score)
            with np.errstate(invalid="ignore"):
                means = np.nancumsum(given, axis=0) / np.cumsum(~np.isnan(given), axis=0)
            scores[..., score] = means[np.minimum(np.arange(most), len(given) - 1)]
    return scores


def pair_scores(X: np.ndarray, rules: Sequence[PairRule], classes: int) -> np.ndarray:
    """One for each sample, or for several classes samples by classes."""
    scores = running_scores(X, rules, classes if classes > 2 else 1, max(len(rules), 1))[-1]
    return scores if classes > 2 else scores[:, 0]
