"""A screen on the GPU gives the CPU's table."""

import numpy as np
import pandas as pd
import pytest

import generated
import mstknn
from mstknn.engine.graph.backends import cuda


def screen(device, samples, **options):
    expression, columns = generated.study(rows=14, samples=samples)
    expression = (expression / 100).round() + 1  # With ties.
    expression.iloc[3] = 5.0
    columns["age"] = np.random.default_rng(1).normal(size=samples)
    options = {"markers": "score", "ops": "all", "permutations": 37, "min_hits": 999} | options
    return mstknn.screen(expression, columns, device=device, progress=False, **options)


@pytest.mark.parametrize(
    ("samples", "options"),
    [
        (9, {}),
        (40, {"adjust": "age,group", "max_hits": 50}),
        (20, {"markers": "group", "adjust": "age", "folds": 0}),
        (16, {"features": ["g1", "g2", "g5"], "null": "all-rows"}),
    ],
)
def test_the_same_bits(gpu, samples, options):
    expected, actual = screen("cpu", samples, **options), screen("cuda", samples, **options)
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)
    assert actual.attrs["markers"] == expected.attrs["markers"]


def test_a_wrong_answer_is_noticed(gpu, monkeypatch):
    monkeypatch.setattr(cuda._compiled(), "correlate", lambda *arguments: arguments[5].fill(0.5))
    with pytest.raises(RuntimeError, match="disagrees with the CPU"):
        screen("cuda", 9)
