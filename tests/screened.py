"""Generated screens, and their results by NumPy and SciPy on all nodes at once."""

from dataclasses import replace

import numpy as np
from scipy.stats import rankdata

from mstknn import _core
from mstknn.engine.nodes.source import OPERATORS
from mstknn.screening.scorer import Scorer


def quiet(share):
    assert 0 <= share <= 1 + 1e-9


def matrix(kind, rows, samples, rng):
    values = rng.lognormal(1, rng.uniform(0.2, 1, (rows, 1)), (rows, samples))
    if kind == "decimals":
        return np.log2(values + 1).round(2)
    if kind == "counts":
        return rng.poisson(values * rng.uniform(0.02, 1, (rows, 1))).astype(float)
    if kind == "flawed":
        values[1], values[2], values[3] = values[0] * 3, values[0] + 0.1, 7
        values[4, 0], values[5, 1], values[6, 2] = np.nan, np.inf, 1e60
        values[7:11] *= [[1e-60], [1e-42], [1e45], [-1]]
        values[11] += 1e9
        values[12, 0] = -1e15  # Beside it, as a cohort's first, all other values look alike.
    return values


def reference(scorer, scores):
    """(nodes, rows of scores) signed strengths, from the definition."""
    rows = scorer.rows if scorer.samples is None else scorer.rows[:, scorer.samples]
    numbering, count = scorer.numbering, rows.shape[1]
    cohorts = np.zeros(count, int) if scorer.cohorts is None else scorer.cohorts
    held = (np.unique(cohorts)[:, None] == cohorts).astype(float)
    if scorer.covariates is not None:
        held = np.vstack([held, scorer.covariates])

    def left_of(values):
        return values - values @ np.linalg.pinv(held) @ held

    if scorer.linear:
        left, right, ops = numbering.recipes(np.arange(numbering.size)).T
        signs = np.array([-1, 1, -1, 1, 0])[ops, None]
        nodes = left_of(rows[left] + signs * rows[right])
        squares = (nodes**2).sum(axis=1)
        squares += np.quantile(squares, 0.1)
    else:
        values = np.empty((numbering.size, count))
        _core.values(numbering, np.ascontiguousarray(rows), range(numbering.size), values, 1)
        ranks, untied = np.empty(values.shape), 0
        for inside in np.unique(cohorts)[:, None] == cohorts:
            size = inside.sum()
            ranks[:, inside] = rankdata(values[:, inside], axis=1) / (size + 1) - 0.5
            untied += size * (size - 1) / (size + 1) / 12
        ranks[~np.isfinite(values).all(axis=1)] = 0
        nodes = left_of(ranks)
        squares = (nodes**2).sum(axis=1)
        is_dead = squares < 1e-20
        if scorer.two_classes:
            squares += untied - (ranks**2).sum(axis=1)
        squares[is_dead] = np.nan
    targets = left_of(np.atleast_2d(scores))
    return nodes @ targets.T / np.sqrt(squares)[:, None] / np.linalg.norm(targets, axis=1)


def gains(scorer, strengths):
    rows = scorer.numbering.recipes(np.arange(len(strengths)))[:, :2]
    plain = np.abs(reference(replace(scorer, two_classes=False), scorer.scores)[:, 0])
    better = np.nan_to_num(plain)[rows].max(axis=1)
    return np.sqrt((strengths**2 - better**2).clip(0) / (1 - better**2).clip(1e-12))


def assert_best(ranking, strengths, n):
    expected = -np.sort(-strengths[strengths > -1])[:n]
    np.testing.assert_allclose(ranking.strengths, expected, atol=1e-9)
    np.testing.assert_allclose(strengths[ranking.ids], expected, atol=1e-9)
    assert len(set(ranking.ids)) == len(expected)


def study(kind, samples, design, rows=31, shuffles=70):
    """A scorer, its shuffles, their strata and its folds."""
    rng = np.random.default_rng(samples)
    values, strata = matrix(kind, rows, samples, rng), np.zeros(samples, int)
    scores = (
        2 * rankdata(np.arcsinh(np.nan_to_num(values[-1])) + rng.normal(size=samples)) - samples - 1
    )
    options = {"two_classes": "classes" in design, "linear": "linear" in design}
    if "classes" in design:
        scores = (scores > samples / 4).astype(float)
    if "survival" in design:
        scores = 1 - rng.exponential(size=samples)
    if "covariates" in design:
        options["covariates"] = np.vstack([rankdata(values[-2]), rng.integers(2, size=samples)])
    if "cohorts" in design or "blocks" in design:
        strata = rng.choice([9, 2, 5], samples, p=[0.6, 0.3, 0.1])
        options["cohorts"] = strata if "cohorts" in design else None
    shuffled = np.tile(scores, (shuffles, 1))
    for inside in np.unique(strata)[:, None] == strata:
        shuffled[:, inside] = rng.permuted(shuffled[:, inside], axis=1)
    if "subjects" in design:
        shuffled, strata = rng.choice(scores, (shuffles, samples)) * rng.random((shuffles, 1)), None
    scorer = Scorer(values, OPERATORS, scores, **options)
    folds = []
    for fold in range(3 if "classes" in design else 0):
        train = np.flatnonzero(np.arange(samples) % 3 != fold)
        arrays = {key: options.get(key) for key in ("covariates", "cohorts")}
        arrays = {key: array[..., train] for key, array in arrays.items() if array is not None}
        folds.append(replace(scorer, scores=scores[train], samples=train, **arrays))
    return scorer, shuffled, strata, folds


def assert_right(given, scorer, shuffled, strata, folds, n=40):
    found = given.scan(scorer, n, quiet, shuffled, strata, folds, fold_hits=25)
    signed = reference(scorer, scorer.scores)[:, 0]
    strengths, null = np.abs(signed), np.nan_to_num(np.abs(reference(scorer, shuffled)), nan=-1)
    assert_best(found.best, strengths, n)
    np.testing.assert_allclose(found.best.signed, signed[found.best.ids], atol=1e-9)
    assert found.best.live_nodes == np.isfinite(signed).sum()
    gained = gains(scorer, strengths)
    assert_best(found.by_gain, np.where(gained > 1e-6, gained, -1), n)
    for ranking, fold in zip(found.folds, folds, strict=True):
        is_live = np.isfinite(reference(replace(scorer, covariates=None), scorer.scores)[:, 0])
        is_carried = given.screener.is_cpu and scorer.can_carry(fold)
        own = np.abs(reference(fold, fold.scores)[:, 0])
        assert_best(ranking, np.where(is_live, own, -1) if is_carried else own, 25)

    np.testing.assert_allclose(found.maxima, null.max(axis=0), atol=1e-9)
    levels = np.floor(np.linspace(found.counted_from, 1, 50)[1:-1] * 2**20 - 1) / 2**20
    ordered = np.sort(null[null >= found.counted_from - 1e-6])
    counts = found.reaching(levels)
    assert (counts <= len(ordered) - ordered.searchsorted(levels - 1e-12)).all()
    assert (counts >= len(ordered) - ordered.searchsorted(levels + 1e-12)).all()
    for threshold in np.nanquantile(strengths, [0.5, 0.98]) + 1e-7:
        expected = (strengths > threshold).sum(), (gained > threshold).sum()
        assert given.count(scorer, threshold, quiet) == expected
    return found
