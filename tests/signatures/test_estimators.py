"""The solver and the two estimators, against scikit-learn and the formulas."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import ElasticNet, Ridge, RidgeClassifier
from sklearn.model_selection import StratifiedKFold
from sklearn.utils.estimator_checks import check_estimator

from mstknn import InputError, _signatures
from mstknn.signatures import L1L2, SRDA
from mstknn.signatures.elastic_net import _best
from mstknn.signatures.ranking import srda_ranker
from mstknn.signatures.training import Training


def problem(seed, samples, features):
    rng, y = np.random.default_rng(seed), np.where(np.arange(samples) % 3, 1.0, -1.0)
    X = 5 + rng.normal(size=(samples, features)) + rng.normal(size=(samples, 1))
    X[:, :3] += y[:, None] / 2
    return X, y


def net_of(X, y):
    return _signatures.ElasticNet(X, y, np.arange(len(X), dtype=np.int32), np.zeros(0, np.int32))


def solve(net, features, penalties):
    weights = np.zeros((len(penalties), features))
    for row, (columns, values) in zip(weights, net.path(penalties), strict=True):
        row[columns] = values
    return weights


def oracle(X, y, tau, mu):
    return (
        ElasticNet(tau / 2 + mu, l1_ratio=tau / (tau + 2 * mu), tol=1e-13, max_iter=10**6)
        .fit(X, y)
        .coef_
    )


@pytest.mark.parametrize("shape", [(30, 8), (12, 300), (40, 129)])
def test_the_path_is_that_of_scikit_learn(shape):
    X, y = problem(0, *shape)
    net = net_of(X, y)
    penalties = net.tau_max * np.array([(0.8, 1e-3), (0.2, 1e-3), (0.02, 1), (0.5, 0.03)])
    for weights, pair in zip(solve(net, shape[1], penalties.tolist()), penalties, strict=True):
        np.testing.assert_allclose(weights, oracle(X, y, *pair), atol=1e-8)


@given(
    st.integers(0, 10**6),
    st.integers(4, 40),
    st.integers(3, 400),
    st.integers(-6, 3),
    st.booleans(),
)
def test_every_solution_is_optimal(seed, samples, features, power, has_ties):
    X, y = problem(seed, samples, features)
    if has_ties:
        X[:, 3:] = X.round()[:, np.random.default_rng(seed).integers(features, size=features - 3)]
    X *= 10.0**power
    net = net_of(X, y)
    path = [*((tau, 1e-3) for tau in np.geomspace(0.9, 1e-3, 6)), (0.05, 1), (0.6, 1e-3)]
    penalties, centred = net.tau_max * np.array(path), X - X.mean(axis=0)
    for b, (tau, mu) in zip(solve(net, features, penalties.tolist()), penalties, strict=True):
        slope = 2 * (y - centred @ b) @ centred / samples - 2 * mu * b
        assert np.abs(slope).max() <= tau * (1 + 1e-5)
        np.testing.assert_allclose(slope[b != 0], tau * np.sign(b[b != 0]), rtol=1e-5)


def test_nothing_is_selected_from_tau_max_on():
    X, y = problem(1, 20, 50)
    tau_max = 2 * np.abs(y @ (X - X.mean(axis=0))).max() / len(y)
    net = net_of(X, y)
    assert net.tau_max == pytest.approx(tau_max)
    path = net.path([(tau_max * factor, 0.1) for factor in (2, 1, 1 - 1e-9, 1)])
    assert [len(columns) for columns, _ in path] == [0, 0, 1, 0]


def test_duplicate_columns_get_equal_weights():
    X, y = problem(2, 20, 50)
    net = net_of(np.hstack([X, X]), y)
    (weights,) = solve(net, 100, [(0.3 * net.tau_max, 1e-3 * net.tau_max)])
    assert weights.any()
    np.testing.assert_allclose(weights[:50], weights[50:], atol=1e-10)


@pytest.mark.parametrize("grid", ["sparse", "reference"])
@pytest.mark.parametrize("scale", [False, True])
def test_l1l2_is_the_plain_double_optimisation(grid, scale):
    X, y = problem(3, 21, 40)
    X *= np.linspace(0.5, 2, 40)
    taus, lambdas = np.array([0.1, 0.3, 0.6, 5]), np.array([0.01, 1])
    mus = np.array([1 if grid == "reference" else 0.01, 2])
    fit = L1L2(grid=grid, taus=taus, mus=mus, lambdas=lambdas, scale=scale).fit(X, y)

    def seen_from(train):
        return (X - X[train].mean(axis=0)) / (X[train].std(axis=0) if scale else 1)

    whole = seen_from(np.arange(21))
    tau_max = 2 * np.abs(y @ whole).max() / 21
    mus = mus * (tau_max if grid == "sparse" else np.linalg.norm(whole, 2) ** 2 / 42)
    errors = np.zeros((4, 2))
    for a, b in StratifiedKFold(3, shuffle=True, random_state=0).split(X, y):
        for row, tau in zip(errors, taus * tau_max, strict=True):
            kept = seen_from(a)[:, oracle(seen_from(a)[a], y[a], tau, mus[0]) != 0]
            for i, lambda_ in enumerate(lambdas):
                guess = (
                    Ridge(len(a) * lambda_).fit(kept[a], y[a]).predict(kept[b])
                    if kept.size
                    else np.nan
                )
                row[i] += np.mean((guess - y[b]) ** 2) / 3
    np.testing.assert_allclose(fit.errors_, errors)
    assert errors[taus == fit.tau_, lambdas == fit.lambda_] == np.nanmin(errors)

    kept = oracle(whole, y, fit.tau_ * tau_max, mus[1]) != 0
    scores = Ridge(21 * fit.lambda_).fit(whole[:, kept], y).predict(whole[:, kept])
    scores -= (scores[y > 0].mean() + scores[y < 0].mean()) / 2
    np.testing.assert_allclose(fit.decision_function(X), scores)
    np.testing.assert_array_equal(fit.transform(X), X[:, kept])


def test_ties_go_to_the_largest_tau_and_then_the_smallest_lambda():
    assert _best(np.array([[1, 1, 2], [2, 1, 1], [np.nan] * 3])) == (1, 1)


@pytest.mark.parametrize("features", [6, 200])
def test_srda_is_its_formula(features):
    X, y = problem(4, 24, features)
    centred = X - X.mean(axis=0)
    weights = centred.T @ np.linalg.inv(centred @ centred.T + 3 * np.eye(24)) @ (y - y.mean())
    np.testing.assert_allclose(SRDA(alpha=3).fit(X, y).coef_[0], weights)
    np.testing.assert_allclose(RidgeClassifier(3).fit(X, y).coef_.ravel(), weights)
    kept = SRDA(alpha=3, size=4).fit(X, y).get_support(indices=True)
    assert set(kept) == set(np.argsort(-abs(weights))[:4])


def test_the_shared_gram_matrix_forgets_the_held_out_samples():
    X, y = problem(5, 24, 200)
    X[18:] *= 10
    ranked = srda_ranker(X, False)(Training.of_labels(X, 1 * (y > 0)), np.arange(18), 1)
    np.testing.assert_allclose(ranked, SRDA().fit(X[:18], y[:18]).feature_importances_)


@pytest.mark.parametrize("estimator", [L1L2(), SRDA(), SRDA(size=1, scale=True)], ids=repr)
def test_scikit_learn_accepts_it(estimator):
    results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 50


@pytest.mark.parametrize(
    "estimator",
    [
        L1L2(mus=[0]),
        L1L2(taus=[]),
        L1L2(lambdas="a"),
        L1L2(grid="x"),
        SRDA(alpha=np.nan),
        SRDA(alpha=[1, 2]),
    ],
    ids=repr,
)
def test_bad_penalties_are_refused(estimator):
    with pytest.raises(InputError, match=next(iter(repr(estimator)[5:].split("=")))):
        estimator.fit(*problem(0, 12, 5))
