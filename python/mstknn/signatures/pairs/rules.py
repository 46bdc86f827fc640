"""Rules of two rows each, and the scores that they add up to."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mstknn.signatures.linear import unit
from mstknn.signatures.outcome import Outcome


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

    def points(self, X: np.ndarray) -> np.ndarray:
        """NaN for a sample that lacks both rows."""
        left = X[:, self.left] - self.left_threshold
        right = X[:, self.right] - (self.left_threshold - self.threshold)
        alone = np.where(np.isnan(right), self.left_slope * left, self.right_slope * right)
        return self.weight * np.where(np.isnan(left - right), alone, left - right)


def fit_rules(
    X: np.ndarray, outcome: Outcome, train: np.ndarray, pairs: np.ndarray
) -> list[PairRule]:
    """From rows of (score, column, column).

    A threshold lies midway between the means of a class and the rest, or for survival at the mean.
    """
    scores, columns = pairs[:, 0], pairs[:, 1:].T
    targets = outcome.targets(train)[scores]
    rows = X.T[columns][..., train]  # (2, pairs, samples)
    rises = (unit(rows[0] - rows[1]) * targets).sum(axis=1) > 0
    columns, rows = (
        np.where(rises, columns, columns[::-1]),
        np.where(rises[:, None], rows, rows[::-1]),
    )
    middles = rows.mean(axis=2)
    centred, difference = rows - middles[..., None], rows[0] - rows[1]
    if outcome.survival is None:
        middles = np.mean([(rows * own).sum(2) / own.sum(1) for own in (targets, 1 - targets)], 0)
    squares = (centred**2).sum(axis=2)
    slopes = (centred * (centred[0] - centred[1])).sum(axis=2) / np.where(squares, squares, 1)
    weights = 1 / difference.std(axis=1)
    fields = *columns, middles[0] - middles[1], weights, scores, middles[0], *slopes
    return [PairRule(*rule) for rule in zip(*(own.tolist() for own in fields), strict=True)]


def retained(rules: Sequence[PairRule], found: np.ndarray, spreads: Sequence[float]) -> float:
    """The mean share of the rules' variance that the found rows explain, for the poorest score."""
    shares = defaultdict(list)
    for rule in rules:
        sides = (rule.left, rule.left_slope), (rule.right, rule.right_slope)
        alone = [(slope * spreads[row] * rule.weight) ** 2 for row, slope in sides if found[row]]
        shares[rule.score].append(1 if len(alone) == 2 else sum(alone))
    return float(min(map(np.mean, shares.values())))


def differences(X: np.ndarray, rules: Sequence[PairRule]) -> np.ndarray:
    """Samples by rules."""
    return X[:, [rule.left for rule in rules]] - X[:, [rule.right for rule in rules]]


def running_scores(X: np.ndarray, rules: Sequence[PairRule], count: int, most: int) -> np.ndarray:
    """(most, samples, count): each score's mean points, by its first rule, first two, and so on.

    A score without any rule is 0, and one whose rules all lack their rows is NaN.
    """
    scores = np.zeros((most, len(X), count))
    for score in range(count):
        if len(own := np.array([rule.points(X) for rule in rules if rule.score == score])):
            with np.errstate(invalid="ignore"):
                means = np.nancumsum(own, axis=0) / np.cumsum(~np.isnan(own), axis=0)
            scores[..., score] = means[np.minimum(np.arange(most), len(own) - 1)]
    return scores


def pair_scores(X: np.ndarray, rules: Sequence[PairRule], classes: int) -> np.ndarray:
    """One for each sample, or for several classes samples by classes."""
    scores = running_scores(X, rules, classes if classes > 2 else 1, max(len(rules), 1))[-1]
    return scores if classes > 2 else scores[:, 0]
