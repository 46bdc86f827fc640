"""Hazard ratios, concordance and curves equal R's survival package, and slow references."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar
from scipy.stats import CensoredData, ecdf

from mstknn.stats.survival import concordance, concordance_of, hazard_ratios, kaplan_meier


def cohort(seed, count=60):
    rng = np.random.default_rng(seed)
    x, age = rng.normal(size=(2, count)).round(1)
    time = np.ceil(8 * rng.exponential(size=count) * np.exp(-x - age / 2))
    event = np.r_[1, rng.random(count - 1) < 0.7].astype(int)
    return pd.DataFrame(
        {"x": 3 * x, "age": age, "site": np.arange(count) % 3, "time": time, "event": event}
    )


def test_equals_r():
    """The numbers are from R 4.2.2 with survival 3.5.3, for y <- Surv(time, event)."""
    d = cohort(0)
    assert d.time.sum() == 791, "NumPy draws another cohort than the one that R was given"
    x, outcome, site = d.x.to_numpy(), (d.time, d.event), d.site.to_numpy()

    plain = 1.329562906, 1.162389157, 1.520779432  # coxph(y ~ x)
    np.testing.assert_allclose(hazard_ratios(x, *outcome)[0], plain, rtol=1e-6)
    adjusted = 1.370570291, 1.178017646, 1.594596591  # coxph(y ~ x + age + strata(site))
    found = hazard_ratios(x, *outcome, d.age.to_numpy()[None], site)[0]
    np.testing.assert_allclose(found, adjusted, rtol=1e-6)

    # concordance(y ~ x, reverse=TRUE) with its standard error, and the same with strata(site)
    assert concordance(x, *outcome) == pytest.approx(0.6958855098)
    for strata, expected in (None, (0.69588551, 0.041367498)), (site, (0.68767507, 0.057835294)):
        found = concordance_of(x, *outcome, strata)
        assert (found.value, np.linalg.norm(found.influence)) == pytest.approx(expected)

    at_4 = 0.6701676019, 0.5280195677, 0.7781589502  # survfit(y ~ 1, conf.type="log-log")
    curve = kaplan_meier(*outcome)
    place = curve.times.searchsorted(4, "right") - 1
    found = [column[place] for column in (curve.share, curve.low, curve.high)]
    np.testing.assert_allclose(found, at_4, rtol=1e-6)


def test_the_chance_variance_is_that_of_random_scores():
    d, rng = cohort(1), np.random.default_rng(0)
    values = concordance(rng.normal(size=(4000, len(d))), d.time, d.event)
    expected = concordance_of(d.x.to_numpy(), d.time, d.event).chance_variance
    assert values.var() == pytest.approx(expected, rel=0.1)


@given(st.integers(0, 999))
def test_equals_the_definitions(seed):
    d = cohort(seed, 30)
    x, time, event = d.x.to_numpy(), d.time.to_numpy(), d.event.to_numpy(bool)

    def loss(slope):
        weights, total = np.exp(slope * x), -slope * x[event].sum()
        for moment in set(time[event]):
            tied = weights[event & (time == moment)]
            gone = np.arange(len(tied)) / len(tied) * tied.sum()
            total += np.log(weights[time >= moment].sum() - gone).sum()
        return total

    ratios = hazard_ratios(np.array([x, -x]), time, event)[:, 0]
    slope = minimize_scalar(loss, (0, 0.1)).x
    np.testing.assert_allclose(np.log(ratios), [slope, -slope], atol=1e-5)
    known = event[:, None] & ((time[:, None] < time) | (time[:, None] == time) & ~event)
    expected = ((1 + np.sign(x[:, None] - x)) / 2)[known].mean()
    assert concordance(x, time, event) == pytest.approx(expected)
    assert concordance_of(x, time, event).value == pytest.approx(expected)


def test_no_ratio_for_a_constant_or_a_perfect_order():
    time = np.arange(1.0, 9)
    assert np.isnan(hazard_ratios(np.array([np.ones(8), -time]), time, np.ones(8))).all()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@given(st.integers(0, 999), st.integers(2, 30))
def test_curves_equal_those_of_scipy(seed, count):
    d = cohort(seed, count)
    theirs = ecdf(CensoredData.right_censored(d.time, d.event == 0)).sf
    ends, curve = theirs.confidence_interval(method="log-log"), kaplan_meier(d.time, d.event)
    np.testing.assert_array_equal(curve.times[1:], theirs.quantiles)
    for found, expected in (curve.share, theirs), (curve.low, ends.low), (curve.high, ends.high):
        np.testing.assert_allclose(found[1:], expected.probabilities)
