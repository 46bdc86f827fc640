"""A screen on the GPU gives the CPU's results, and leaves the CPU little to do."""

import numpy as np
import pandas as pd
import pytest

import generated
import mstknn
import screened
from mstknn import _core
from mstknn.engine.graph.backends import cuda
from mstknn.engine.nodes.scoring import Request
from mstknn.screening import passes


@pytest.fixture(autouse=True)
def short_runs(monkeypatch):
    monkeypatch.setattr(passes, "FIRST_PAIRS", 1000)


CASES = [
    ("flawed", 17, "number", 13),
    ("smooth", 12, "linear, covariates", 9),
    ("decimals", 32, "classes", 7),
    ("counts", 90, "covariates, cohorts", 9),
    ("decimals", 130, "subjects", 8),
    ("counts", 600, "survival", 5),
    ("decimals", 1100, "classes", 5),
]


@pytest.mark.parametrize("case", CASES[:5], ids=str)
def test_a_pass_finds_what_the_definition_does(gpu, case):
    screened.assert_right(passes.Passes(cuda.CudaBackend(gpu, 2)), *screened.study(*case), n=5)


@pytest.mark.parametrize("case", CASES, ids=str)
@pytest.mark.parametrize("device", ["gpu", "second_gpu"])
def test_the_tensor_cores_leave_the_nodes_that_reach_a_floor_and_few_others(request, device, case):
    scorer, shuffled, *_ = screened.study(*case)
    strengths = np.abs(screened.reference(scorer, shuffled))
    floors = np.nanmax(strengths, axis=0) + np.where(np.arange(70) % 30 == 6, -1e-9, 0.2)
    sweep = scorer.sweep(scorer.targets(shuffled), np.ones(70, np.int64))
    loaded = cuda._compiled().DeviceSweep(request.getfixturevalue(device).device, sweep, 10_000, 1)
    counts = np.zeros(_core.BINS_TO_ONE + 1, np.int64)
    verdicts = loaded.judge(
        Request(range(len(strengths)), np.full(2, 2.0), False, 2, counts, floors)
    )
    margins = np.nan_to_num((strengths - floors).max(axis=1), nan=1)
    assert verdicts[margins >= 0].all()
    assert verdicts[margins < -0.02].mean() < (0.3 if case[0] == "flawed" else 0.1)


def screen(device, **options):
    expression, columns = generated.study(rows=10, samples=20)
    expression = (expression / 100).round() + 1  # With ties.
    options = {"markers": "group", "permutations": 37, "min_hits": 9, "max_hits": 9} | options
    return mstknn.screen(expression, columns, device=device, progress=False, **options)


def test_the_same_table(gpu):
    pd.testing.assert_frame_equal(screen("cuda"), screen("cpu"), check_exact=True)


def test_a_wrong_answer_is_noticed(gpu, monkeypatch):
    def pass_over_all(sweep, request):
        return np.zeros(len(request.ids), np.uint8)

    monkeypatch.setattr(cuda._compiled().DeviceSweep, "judge", pass_over_all)
    with pytest.raises(RuntimeError, match="disagrees with the CPU"):
        screen("cuda")
