"""Hazard ratios, concordance and curves equal R's survival package, and slow references."""

import io
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

from mstknn.stats.survival import concordance, hazard_ratios, kaplan_meier

R_CODE = """
library(survival); d <- read.csv("d.csv"); y <- Surv(d$time, d$event)
for (f in c(y ~ x, y ~ x + age + strata(site))) cat(summary(coxph(f, d))$conf.int[1, -2], "\\n")
cat(concordance(y ~ x, d, reverse=TRUE)$concordance, "\\n")
s <- summary(survfit(y ~ 1, conf.type="log-log"), times=4); cat(s$surv, s$lower, s$upper, "\\n")
"""


def cohort(seed, count=60):
    rng = np.random.default_rng(seed)
    x, age = rng.normal(size=(2, count)).round(1)
    time = np.ceil(8 * rng.exponential(size=count) * np.exp(-x - age / 2))
    event = np.r_[1, rng.random(count - 1) < 0.7].astype(int)
    return pd.DataFrame(
        {"x": 3 * x, "age": age, "site": np.arange(count) % 3, "time": time, "event": event}
    )


def test_equals_r(tmp_path):
    if not shutil.which("Rscript"):
        pytest.skip("R is not installed")
    d = cohort(0)
    d.to_csv(tmp_path / "d.csv")
    (tmp_path / "s.R").write_text(R_CODE)
    ran = subprocess.run(["Rscript", "s.R"], cwd=tmp_path, capture_output=True, text=True)
    if "no package called" in ran.stderr:
        pytest.skip("R lacks its package survival")
    plain, adjusted, c_index, at_4 = map(np.loadtxt, map(io.StringIO, ran.stdout.splitlines()))
    x, outcome = d.x.to_numpy(), (d.time, d.event)
    np.testing.assert_allclose(hazard_ratios(x, *outcome)[0], plain, rtol=1e-5)
    held = d.age.to_numpy()[None], d.site.to_numpy()
    np.testing.assert_allclose(hazard_ratios(x, *outcome, *held)[0], adjusted, rtol=1e-5)
    assert concordance(x, *outcome) == pytest.approx(c_index)
    curve = kaplan_meier(*outcome)
    place = curve.times.searchsorted(4, "right") - 1
    found = [column[place] for column in (curve.share, curve.low, curve.high)]
    np.testing.assert_allclose(found, at_4, rtol=1e-5)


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


def test_no_ratio_for_a_constant_or_a_perfect_order():
    time = np.arange(1.0, 9)
    assert np.isnan(hazard_ratios(np.array([np.ones(8), -time]), time, np.ones(8))).all()
