"""The search over all pairs, against trying each pair in each training set."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mstknn import InputError
from mstknn.signatures.pairs import MOST_ROWS, best_correlations, choose_pairs
from mstknn.signatures.training import Training, Workers


def slowly(X, targets, damping, size):
    first, second = np.triu_indices(X.shape[1], 1)
    differences = X[:, first] - X[:, second]
    variances = differences.var(axis=0) + max(damping, 1e-9) * np.median(X.var(axis=0))
    scores = [
        ((y - y.mean())[:, None] * differences).mean(axis=0) ** 2 / (variances * y.var())
        for y in targets
    ]
    chosen, free = [], np.ones(X.shape[1], bool)
    for _ in range(size):
        for target, own in enumerate(scores):
            allowed = np.where(free[first] & free[second], own, 0)
            if allowed[best := allowed.argmax()] > 1e-12:
                chosen.append([target, first[best], second[best]])
                free[[first[best], second[best]]] = False
    return chosen


@given(
    seed=st.integers(0, 10**6),
    columns=st.sampled_from([2, 3, 9, 32, 33, 70, 130]),
    classes=st.sampled_from([2, 3]),
    size=st.sampled_from([1, 2, 6]),
    threads=st.sampled_from([1, 3]),
)
def test_every_training_set_gets_its_best_pairs(seed, columns, classes, size, threads):
    rng, labels = np.random.default_rng(seed), np.arange(24) % classes
    X = rng.normal(size=(24, columns)) * rng.uniform(0.2, 3, columns) + rng.normal(0, 50, columns)
    X[:, rng.integers(columns)] += 30 * (labels == 1)  # One row is in all the best pairs.
    if columns > 3:
        X[:, -2:] = X[:, :2]  # Ties, and differences that are constant.
    folds, training = np.arange(24) // 6, Training.of_labels(X, labels)
    lacking = [(), (2,), *combinations([0, 1, 3], 2)]
    sets = {own: np.flatnonzero(~np.isin(folds, own)) for own in lacking}
    targets = {own: training.targets(samples) for own, samples in sets.items()}
    found = choose_pairs(X, folds, targets, [0, 1], size, Workers(threads))
    assert len(found) == 10
    for (own, damping), pairs in found.items():
        assert pairs.tolist() == slowly(X[sets[own]], training.targets(sets[own]), damping, size)


@given(seed=st.integers(0, 10**6), columns=st.sampled_from([2, 9, 70]))
def test_each_target_gets_the_correlation_of_its_best_pair(seed, columns):
    rng = np.random.default_rng(seed)
    X, targets = rng.normal(size=(20, columns)), rng.normal(size=(5, 20))
    first, second = np.triu_indices(columns, 1)
    every = np.corrcoef(targets, (X[:, first] - X[:, second]).T)[:5, 5:]
    np.testing.assert_allclose(best_correlations(X, targets, Workers(2)), abs(every).max(axis=1))


def test_too_many_rows_are_refused_at_once():
    with pytest.raises(InputError, match="at most 100,000 rows"):
        best_correlations(np.zeros((4, MOST_ROWS + 1)), np.eye(1, 4), Workers())
