"""Transforms, their chains, and the refusal of ratios of logs."""

import numpy as np
import pandas as pd
import pytest

from mstknn import InputError
from mstknn.engine.nodes.ratios import check_ratios
from mstknn.io import load
from mstknn.study.cohort import load_cohort

LINEAR = np.random.default_rng(0).lognormal(5, 1, (30, 6))
COUNTS = np.random.default_rng(0).poisson(0.5, (30, 6)).astype(float)
CPM = LINEAR / LINEAR.sum(axis=0) * 1e6


def values_of(*given, **options):
    rows = load(*given, **options).rows
    return rows.read(0, rows.shape[0])


@pytest.mark.parametrize(
    ("given", "transform", "expected"),
    [
        (np.log10(LINEAR), "exp10", LINEAR + 1),
        (np.log1p(LINEAR), "expm1", LINEAR + 1),
        (LINEAR, "none", LINEAR + 1),
        (LINEAR, "CPM, log2", np.log2(CPM + 1)),
        (np.log2(LINEAR), ["exp2", "cpm", "log2"], np.log2(CPM + 1)),
    ],
)
def test_transforms_and_chains(given, transform, expected):
    np.testing.assert_allclose(values_of(given, transform=transform, pseudocount=1), expected)


@pytest.mark.parametrize("chain", ["log2,cpm", "cpm,tmm", "none,log2", "log2,log2"])
def test_senseless_chains_are_refused(chain):
    with pytest.raises(InputError, match="A chain undoes a log"):
        load(LINEAR, transform=chain)


# From calcNormFactors of edgeR 3.40.2. The second has mostly zeros and ties.
@pytest.mark.parametrize(
    ("seed", "mean", "factors"),
    [
        (0, 3, [0.757324118053, 0.894634461858, 1.070022302882, 1.030327042807, 1.338765956127]),
        (1, -2, [0.976203186806, 0.907437046745, 0.993702938958, 0.800885314977, 1.418457632340]),
    ],
)
def test_tmm_equals_edger(monkeypatch, seed, mean, factors):
    monkeypatch.setattr("mstknn.study.scales._TMM_VALUES", 600)
    random = np.random.default_rng(seed)
    levels = random.lognormal(mean, 2, (300, 1)) * random.lognormal(0, 0.7, (300, 5))
    counts = np.floor(levels * [1, 2, 1, 3, 1])
    expected = counts / (counts.sum(axis=0) * factors) * 1e6
    np.testing.assert_allclose(values_of(counts, transform="tmm"), expected, rtol=1e-10)


@pytest.mark.parametrize("op", ["ratio", "product"])
@pytest.mark.parametrize(
    "logs",
    [np.log2(LINEAR), np.log2(LINEAR * 1e7), np.log1p(COUNTS), np.log10(LINEAR / LINEAR[:, :1])],
    ids=["intensities", "mass spectra", "single cells", "log-ratios"],
)
def test_ratios_and_products_of_logs_stop(logs, op):
    for options in {}, {"pseudocount": 50}:
        with pytest.raises(InputError, match=r"exp2.*exp10.*expm1.*difference.*none") as refusal:
            check_ratios(load(logs, **options), [op])
        assert "pseudocount" not in str(refusal.value)
    check_ratios(load(logs), ["sum", "difference"])
    check_ratios(load(logs, transform="exp2"), [op])
    check_ratios(load(logs, transform="none", pseudocount=9), [op])


@pytest.mark.parametrize("values", [LINEAR, COUNTS + 1, LINEAR - 60, LINEAR / LINEAR.sum(axis=0)])
def test_linear_values_whole_numbers_and_shares_pass(values):
    assert not load(values).is_logged()
    check_ratios(load(values))


@pytest.mark.parametrize("spread", [0.6, 1])
def test_small_values_that_a_log_makes_symmetric_are_linear(spread):
    assert not load(np.random.default_rng(0).lognormal(0, spread, (20, 17))).is_logged()


def test_logs_that_lean_to_the_right_are_still_logs():
    rng = np.random.default_rng(0)
    floored = np.minimum(2.2 + rng.gamma(0.6, 3, (300, 10)), 16)
    assert load(floored).is_logged()
    assert load(np.log2(1 + rng.lognormal(1, 2, (300, 10)))).is_logged()


def test_the_scale_is_that_of_the_whole_matrix():
    assert not load(LINEAR * np.c_[[0.01] * 2 + [1] * 28], features=[0, 1]).is_logged()


def test_advice_on_raw_counts_takes_the_depth_out(caplog):
    counts = np.random.default_rng(0).poisson(np.tile([200, 400], (100, 3)))
    classes = {"samples": pd.DataFrame({"class": [0, 1] * 3}), "label": "class", "case": 1}
    load_cohort(counts, **classes)
    assert '`transform="tmm,log2"` if they are raw counts' in caplog.text
    for transform, doubted in ("log2", True), ("tmm,log2", False):
        caplog.clear()
        load_cohort(counts, transform=transform, **classes)
        assert ('`transform="tmm,log2"` takes it out' in caplog.text) == doubted


@pytest.mark.parametrize("transform", ["cpm", "tmm,log2", "log2"])
def test_scaling_or_logging_logs_is_doubted(transform, caplog):
    load(LINEAR, transform=transform)
    assert not caplog.text
    load(np.log2(LINEAR), transform=transform)
    assert f'`transform="exp2,{transform}"`' in caplog.text


def test_an_overflow_is_blamed_on_the_transform_under_top():
    with pytest.raises(InputError, match="too large for exp2"):
        load(100 * LINEAR, transform="exp2", top=5)


def test_advice_keeps_the_rest_of_a_chain(caplog):
    with pytest.raises(InputError, match='`transform="cpm"`'):
        check_ratios(load(LINEAR, transform="cpm,log2"))
    load_cohort(LINEAR, pd.DataFrame({"class": [0, 1] * 3}), label="class", case=1, transform="cpm")
    assert '`transform="cpm,log2"`' in caplog.text


def test_zeros_that_cost_many_ratios_stop():
    with pytest.raises(InputError, match="`pseudocount=1`, or leave ratio out"):
        check_ratios(load(COUNTS))
    with pytest.raises(InputError, match=r"Give values above 0\.$"):
        check_ratios(load(-COUNTS), choosing_ops=False)
