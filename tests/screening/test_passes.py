"""One pass over the nodes, on every kernel, against the definition."""

from dataclasses import replace

import numpy as np
import pytest

from mstknn import _core
from mstknn.engine.graph.backends.cpu import CpuBackend
from mstknn.screening import passes
from mstknn.screening.passes import Checkpoints, Passes
from mstknn.screening.scorer import Scorer
from mstknn.stats.statistics import permutations
from screened import assert_right, quiet, reference, study

PASSES = Passes(CpuBackend(2, _core.kernels()[0]))


CASES = [
    ("smooth", 4, "number"),
    ("decimals", 12, "classes"),
    ("flawed", 17, "number"),
    ("counts", 33, "classes, cohorts"),
    ("smooth", 12, "linear, classes, covariates"),
    ("smooth", 65, "linear, cohorts"),
    ("flawed", 200, "classes"),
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


def test_rows_in_order_of_variance_do_not_cut_the_tail_short():
    """The first pairs then copy a few rows, and so have the same strong shuffles."""
    rng = np.random.default_rng(6)
    rows = rng.normal(size=(3000, 48)) * rng.lognormal(0, 0.5, (3000, 1))
    scorer = Scorer(
        rows[np.argsort(-rows.std(axis=1))], ("difference",), rng.permutation(48) - 23.5
    )
    found = PASSES.scan(scorer, 10_000, quiet, scorer.scores[permutations(48, 1000, rng)])
    assert found.reaching(np.array(found.counted_from)) > 900 * 1000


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


@pytest.mark.parametrize(("rows", "samples"), [(2, 3), (3, 70_000)])
def test_the_fewest_samples_and_more_than_the_keys_have_room_for(rows, samples):
    scorer, shuffled, strata, _ = study("decimals", samples, "survival", rows, shuffles=3)
    found = PASSES.scan(scorer, 2, quiet, shuffled, strata)
    every = np.arange(scorer.numbering.size)
    for scores, best in zip(
        [scorer.scores, *shuffled], [found.best.strengths[0], *found.maxima], strict=True
    ):
        assert best == pytest.approx(
            np.nanmax(np.abs(replace(scorer, scores=scores).signed(every)))
        )


@pytest.mark.parametrize("linear", [False, True])
def test_rows_that_never_vary_give_no_hits(linear):
    scorer, shuffled, strata, _ = study("smooth", 50, "number", rows=3)
    scorer = replace(scorer, rows=np.full((3, 50), 0.1), linear=linear)
    found = PASSES.scan(scorer, 5, quiet, shuffled, strata)
    assert found.best.live_nodes == len(found.best.ids) == found.maxima.max() == 0
