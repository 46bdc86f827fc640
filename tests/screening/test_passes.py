"""One pass over the nodes, on every kernel, against NumPy and SciPy on all of them at once."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import rankdata

from mstknn import _core
from mstknn.engine.graph.backends.cpu import CpuBackend
from mstknn.engine.nodes.source import OPERATORS
from mstknn.screening import passes
from mstknn.screening.checkpoints import Checkpoints
from mstknn.screening.passes import Passes
from mstknn.screening.scorer import Scorer

PASSES = Passes(CpuBackend(2, _core.kernels()[0]))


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
    better = np.nan_to_num(strengths)[rows].max(axis=1)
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
    scores = 2 * rankdata(np.log1p(values[-1]) + rng.normal(size=samples)) - samples - 1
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
        own = np.abs(reference(fold, fold.scores)[:, 0])
        assert_best(ranking, np.where(is_live | ~np.bool(scorer.can_carry(fold)), own, -1), 25)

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


CASES = [
    ("smooth", 4, "number"),
    ("decimals", 12, "classes"),
    ("flawed", 17, "number"),
    ("counts", 33, "classes, cohorts"),
    ("smooth", 12, "linear, classes, covariates"),
    ("smooth", 65, "linear, cohorts"),
    ("flawed", 70, "classes"),
    ("decimals", 97, "classes, covariates"),
    ("counts", 130, "covariates, cohorts"),
    ("smooth", 150, "subjects"),
    ("decimals", 260, "survival, blocks"),
    ("counts", 300, "classes"),
    ("decimals", 530, "classes, cohorts"),
]


@pytest.fixture
def short_runs(monkeypatch):
    monkeypatch.setattr(passes, "FIRST_PAIRS", 1000)
    monkeypatch.setattr(passes, "CHUNK_NODES", 333)


@pytest.mark.usefixtures("short_runs")
@pytest.mark.parametrize("kernel", _core.kernels())
@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_pass_finds_what_the_definition_does(kernel, case):
    assert_right(Passes(CpuBackend(2, kernel)), *study(*case))


@pytest.mark.usefixtures("short_runs")
@pytest.mark.parametrize("design", ["number", "classes", "survival", "cohorts", "covariates"])
def test_the_bound_that_can_fail_changes_nothing(design):
    scorer, shuffled, strata, _ = study("smooth", 700, design, rows=60, shuffles=200)
    assert scorer.reach(shuffled, strata) < 0.7
    fast, certain = (PASSES.scan(scorer, 10, quiet, shuffled, own) for own in (strata, None))
    np.testing.assert_array_equal(fast.maxima, certain.maxima)
    np.testing.assert_array_equal(fast.counts, certain.counts)


def test_a_rare_class_gets_the_certain_bound():
    """One outlier that meets the one case gives a projection of nearly 1, once in 500 shuffles."""
    scorer = Scorer(np.eye(500)[:9], ("difference",), np.eye(500)[0])
    assert scorer.reach(np.eye(500), np.zeros(500, int)) == 1


def test_the_tail_is_counted_only_as_deep_as_q_needs(monkeypatch):
    monkeypatch.setattr(passes, "LEAST_COUNTED", 5000)
    monkeypatch.setattr(passes, "FIRST_PAIRS", 10_000)
    scorer, shuffled, strata, _ = study("smooth", 45, "survival", rows=50)
    found = assert_right(PASSES, scorer, shuffled, strata, [], n=500)
    counts = found.reaching(found.counted_from - np.array([0, 1e-3]))
    assert 2500 < counts[0] < 10_000
    assert counts[1] == scorer.numbering.size * len(shuffled)


def test_with_no_hits_only_the_maxima_are_found():
    scorer, shuffled, strata, _ = study("smooth", 20, "number")
    shuffled[3] = 1
    found = PASSES.scan(scorer, 0, quiet, shuffled, strata)
    assert len(found.best.ids) == len(found.by_gain.ids) == len(found.counts) == 0
    expected = np.abs(reference(scorer, np.delete(shuffled, 3, axis=0))).max(axis=0)
    np.testing.assert_allclose(found.maxima, np.insert(expected, 3, 0))


@pytest.mark.usefixtures("short_runs")
def test_a_pass_goes_on_from_its_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr("mstknn._support.progress.CheckpointTimer.due", lambda _: True)
    scorer, *rest = study("decimals", 50, "classes")

    def scan(update):
        return Passes(PASSES.screener, Checkpoints(tmp_path)).scan(scorer, 40, update, *rest)

    def kill(share):
        if share > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        scan(kill)
    shares = []
    resumed, whole = scan(shares.append), PASSES.scan(scorer, 40, quiet, *rest)
    assert shares[0] > 0.5
    with np.printoptions(threshold=10**6, precision=17):
        assert repr(resumed) == repr(whole)
