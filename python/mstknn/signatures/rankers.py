"""The importance of each feature in a training set, by SRDA."""

from collections.abc import Callable
from functools import partial

import numpy as np

from mstknn.signatures.linear import Rule, fit_rule, solve_shifted, spreads, targets
from mstknn.signatures.outcome import Outcome

Ranker = Callable[[np.ndarray, Outcome], np.ndarray]  # Takes the training samples and the outcome.


def srda(X: np.ndarray, is_case: np.ndarray, alpha: float, scale: bool) -> tuple[Rule, np.ndarray]:
    """Ridge on all features, and |w| as it is for the features that were fitted."""
    rule = fit_rule(X, is_case, np.arange(X.shape[1]), alpha, scale)
    return rule, np.abs(rule.weights) * (spreads(X) if scale else 1)


def srda_rankers(X: np.ndarray, alphas: list[float], scale: bool = False) -> dict[float, Ranker]:
    """SRDA's |w| for each alpha, where it can from one Gram matrix for all training sets.

    Centring a set's block of it takes out every trace of the other samples.
    """

    def afresh(alpha: float, train: np.ndarray, outcome: Outcome) -> np.ndarray:
        return srda(X[train], outcome.is_case[train], alpha, scale)[1]

    if scale or X.shape[1] <= len(X):
        return {alpha: partial(afresh, alpha) for alpha in alphas}
    shifted = X - X.mean(axis=0)
    gram = shifted @ shifted.T

    def rank(alpha: float, train: np.ndarray, outcome: Outcome) -> np.ndarray:
        block, y = gram[np.ix_(train, train)], targets(outcome.is_case[train])
        block -= block.mean(axis=0)
        block -= block.mean(axis=1, keepdims=True)
        dual = np.zeros(len(X))
        dual[train] = solve_shifted(block, y, alpha)
        dual[train] -= dual[train].mean()
        return np.abs(dual @ shifted)

    return {alpha: partial(rank, alpha) for alpha in alphas}
