"""A screen on the GPU gives the CPU's results, and leaves the CPU little to do."""

import time

import numpy as np
import pandas as pd
import pytest

import generated
import mstknn
import screened
from mstknn import _core
from mstknn.engine.graph.backends import choice, cpu, cuda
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
    card = request.getfixturevalue(device).device
    scorer, shuffled, *_ = screened.study(*case)
    strengths = np.abs(screened.reference(scorer, shuffled))
    floors = np.nanmax(strengths, axis=0) + np.where(np.arange(70) % 30 == 6, -1e-9, 0.2)
    sweep = scorer.sweep(scorer.targets(shuffled), np.ones(70, np.int64))
    loaded = cuda._compiled().DeviceSweep(card, sweep, 10_000, 1)
    counts = np.zeros(_core.BINS_TO_ONE + 1, np.int64)
    verdicts = loaded.judge(
        Request(range(len(strengths)), np.full(2, 2.0), False, 2, counts, floors)
    )
    margins = np.nan_to_num((strengths - floors).max(axis=1), nan=1)
    assert verdicts[margins >= 0].all()
    assert verdicts[margins < -0.02].mean() < (0.3 if case[0] == "flawed" else 0.1)


def screen(device):
    expression, columns = generated.study(rows=14, samples=20)
    expression = (expression / 100).round() + 1  # With ties.
    options = {"markers": "group", "permutations": 37, "min_hits": 9, "max_hits": 9}
    return mstknn.screen(expression, columns, device=device, progress=False, **options)


def test_the_same_table(gpu):
    pd.testing.assert_frame_equal(screen("cuda"), screen("cpu"), check_exact=True)


@pytest.mark.parametrize("fault", ["disagrees with the CPU", "CUDA failed"])
def test_a_fault_is_an_error_unless_the_device_is_auto(gpu, monkeypatch, caplog, fault):
    judge = cuda._compiled().DeviceSweep.judge

    def faulty(sweep, request):
        if request.ids.start == 0:
            return judge(sweep, request)
        if fault == "CUDA failed":
            raise cuda._compiled().CudaError(fault)
        return np.zeros(len(request.ids), np.uint8)

    monkeypatch.setattr(cuda._compiled().DeviceSweep, "judge", faulty)
    monkeypatch.setattr(choice, "LEAST_GPU_SCREEN", 0)
    with pytest.raises(RuntimeError, match=fault):
        screen("cuda")
    pd.testing.assert_frame_equal(screen("auto"), screen("cpu"), check_exact=True)
    assert "so the CPU takes over" in caplog.text


@pytest.mark.parametrize("slowed", [cpu.CpuBackend, cuda.CudaBackend])
def test_auto_goes_on_with_the_faster_device(gpu, monkeypatch, slowed):
    def sweeper(backend, sweep, prepare=slowed.sweeper):
        run = prepare(backend, sweep)
        return lambda request: time.sleep(1) or run(request)

    monkeypatch.setattr(slowed, "sweeper", sweeper)
    monkeypatch.setattr(choice, "LEAST_TRIAL_NODES", 1)
    monkeypatch.setattr(passes, "FIRST_PAIRS", 16 * 20)
    screener = choice.choose_screener("auto", 1, 10**9)
    passes.Passes(screener).scan(screened.study("smooth", 9, "number", 5)[0], 3, screened.quiet)
    assert screener.is_cpu == (slowed is cuda.CudaBackend)
