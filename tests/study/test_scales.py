"""The scale of a study: judging it, transforms, depth, and the conversions that verbs ask for."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mstknn
from mstknn import InputError
from mstknn.io import load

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
    monkeypatch.setattr("mstknn.study.transforms._TMM_VALUES", 600)
    random = np.random.default_rng(seed)
    levels = random.lognormal(mean, 2, (300, 1)) * random.lognormal(0, 0.7, (300, 5))
    counts = np.floor(levels * [1, 2, 1, 3, 1])
    expected = counts / (counts.sum(axis=0) * factors) * 1e6
    np.testing.assert_allclose(values_of(counts, transform="tmm"), expected, rtol=1e-10)


def counts_at(depths, rows=80, seed=0):
    rng = np.random.default_rng(seed)
    return rng.poisson(rng.lognormal(2, 2, (rows, 1)) * depths).astype(float)


@pytest.mark.parametrize("op", ["ratio", "product"])
@pytest.mark.parametrize(
    "logs",
    [np.log2(LINEAR), np.log2(LINEAR * 1e12), np.log1p(COUNTS), np.log10(LINEAR / LINEAR[:, :1])],
    ids=["intensities", "mass spectra", "single cells", "log-ratios"],
)
def test_ratios_and_products_of_logs_need_their_base(logs, op):
    with pytest.raises(InputError, match=r"log2.*log10.*ln.*difference.*linear"):
        load(logs).for_operators([op])
    assert load(logs).for_operators(["sum", "difference"]).scale.is_log
    np.testing.assert_allclose(load(logs, scale="log2").for_operators([op]).X.T, 2**logs)


@pytest.mark.parametrize(
    ("scale", "log"), [("log2", np.log2), ("log10", np.log10), ("ln", np.log), ("linear", abs)]
)
def test_a_stated_scale_gives_the_same_logs_and_linear_values(scale, log):
    study = load(log(LINEAR), scale=scale)
    np.testing.assert_allclose(study.logs().X.T, np.log2(LINEAR))
    np.testing.assert_allclose(study.logs().linear().X.T, LINEAR)
    np.testing.assert_allclose(study.linear().X.T, LINEAR)
    np.testing.assert_allclose(values_of(log(LINEAR), scale=scale, transform="cpm"), CPM)
    replayed = values_of(log(LINEAR), transform=study.logs().settings["transform"], scale=scale)
    np.testing.assert_allclose(replayed, np.log2(LINEAR))


def test_logs_to_an_unknown_base_give_no_linear_values():
    study = load(np.log10(LINEAR))
    assert (study.scale.is_log, study.scale.has_base) == (True, False)
    with pytest.raises(InputError, match=r"A fold change needs the scale.*log10"):
        study.linear("A fold change")


def test_a_scale_and_a_transform_must_agree():
    with pytest.raises(InputError, match="Leave one of the two out"):
        load(np.log10(LINEAR), scale="log10", transform="exp2")


@given(st.floats(-9, 12), st.sampled_from([None, "log2"]))
def test_units_change_neither_the_scale_nor_the_top_rows(power, transform):
    expression = mstknn.datasets.demo().expression
    study = load(expression * 10**power, top=50, transform=transform)
    assert study.settings["judged_scale"] in ("linear", "counts")
    assert study.ids == load(expression, top=50, transform=transform).ids


def test_top_takes_the_same_rows_from_logs_of_any_size_and_base():
    expression = mstknn.datasets.demo().expression
    expected = load(np.log2(expression), top=50).ids
    assert load(np.log2(expression) + 30, top=50).ids == expected
    assert load(np.log10(expression), top=50, scale="log10").ids == expected


@pytest.mark.parametrize("values", [LINEAR, COUNTS + 1, LINEAR - 60, LINEAR / LINEAR.sum(axis=0)])
def test_linear_values_whole_numbers_and_shares_are_no_logs(values, caplog):
    assert not load(values).scale.is_log
    assert re.search("Took the values of the matrix as (linear|counts)", caplog.text)


@pytest.mark.parametrize("spread", [0.6, 1])
def test_small_values_that_a_log_makes_symmetric_are_linear(spread):
    assert load(np.random.default_rng(0).lognormal(0, spread, (20, 17))).scale == "linear"


def test_logs_that_lean_to_the_right_are_still_logs():
    rng = np.random.default_rng(0)
    floored = np.minimum(2.2 + rng.gamma(0.6, 3, (300, 10)), 16)
    assert load(floored).scale.is_log
    assert load(np.log2(1 + rng.lognormal(1, 2, (300, 10)))).scale.is_log


def test_an_effect_in_some_rows_does_not_make_logs_linear():
    logs = np.random.default_rng(0).normal(8, 1, (300, 40))
    logs[:60, :20] += 2
    assert load(logs).scale.is_log


def test_values_that_fit_no_scale_are_refused_when_one_is_needed():
    values = np.random.default_rng(0).normal(3, 0.1, (60, 20))
    values[0] *= 15
    with pytest.raises(InputError, match="neither linear values nor logs"):
        load(values).logs()
    assert load(values, scale="linear").logs().scale == "log2"


def test_the_scale_is_that_of_the_whole_matrix():
    assert not load(LINEAR * np.c_[[0.01] * 2 + [1] * 28], features=[0, 1]).scale.is_log


def test_one_zero_changes_no_other_log():
    values = LINEAR.copy()
    values[3, 2] = 0
    logs = load(values).logs().X.T
    assert logs[3, 2] == pytest.approx(np.log2(values[values > 0].min() / 2))
    np.testing.assert_allclose(logs[values > 0], np.log2(values[values > 0]))


@pytest.mark.parametrize("need", [lambda s: s.logs(), lambda s: s.for_operators(["ratio"])])
def test_negative_values_have_no_logs_or_ratios_until_they_are_lifted(need):
    with pytest.raises(InputError, match="negative") as refusal:
        need(load(LINEAR - 60))
    lift = float(re.search(r"pseudocount=(.*?)`", str(refusal.value))[1])
    assert np.isfinite(need(load(LINEAR - 60, pseudocount=lift)).X).all()


@pytest.mark.parametrize("transform", ["cpm", "tmm,log2", "log2"])
def test_scaling_or_logging_logs_is_refused(transform):
    with pytest.raises(InputError, match="look logged already"):
        load(np.log2(LINEAR), transform=transform)
    load(np.log2(LINEAR), transform=transform, scale="linear")


@pytest.mark.parametrize(("given", "applied"), [(None, "tmm"), ("log2", "tmm,log2")])
def test_counts_of_uneven_depth_are_evened_out(given, applied):
    counts = counts_at(np.linspace(1, 3, 8))
    evened = values_of(counts, transform=applied, pseudocount=1)
    np.testing.assert_array_equal(values_of(counts, transform=given, pseudocount=1), evened)
    np.testing.assert_array_equal(values_of(counts, scale="linear"), counts)
    np.testing.assert_array_equal(values_of(counts_at(np.ones(8))), counts_at(np.ones(8)))


@pytest.mark.parametrize("transform", [None, "tmm"])
def test_depth_that_follows_the_outcome_is_refused_until_it_is_thinned(transform):
    samples = pd.DataFrame({"group": ["control", "case"] * 20})
    inputs = counts_at(np.tile([0.2, 1], 20), rows=60), samples
    options = {"markers": "group", "pseudocount": 1, "folds": 0, "progress": False}
    with pytest.raises(InputError, match=r'goes with group.*`transform="rarefy"`'):
        mstknn.screen(*inputs, transform=transform, **options)
    assert not mstknn.screen(*inputs, transform="rarefy", **options)["significant"].any()


def test_an_overflow_is_blamed_on_the_transform_under_top():
    with pytest.raises(InputError, match="too large for exp2"):
        load(100 * LINEAR, transform="exp2", top=5)


def test_advice_keeps_the_rest_of_a_chain():
    with pytest.raises(InputError, match='`transform="cpm"`'):
        load(LINEAR, transform="cpm,log2").for_operators(["ratio"])


def test_zeros_that_cost_many_ratios_stop():
    with pytest.raises(InputError, match="`pseudocount=1`, or leave ratio out"):
        load(COUNTS).for_operators(["ratio"])


def test_a_loaded_study_keeps_its_scale_when_it_is_loaded_again():
    logs = load(mstknn.datasets.demo().expression / 1e3, transform="log2", top=20)
    again = load(logs, where="sample!=S01")
    assert (again.scale, again.ids) == ("log2", logs.ids)
    np.testing.assert_allclose(again.linear().X, 2 ** logs.X[1:])


GROUPS = pd.DataFrame({"group": ["control", "case"] * 20, "patient": np.arange(40) // 2})
QUICK = {"markers": "group", "folds": 0, "progress": False, "permutations": 99}
SHALLOW = counts_at(np.tile([0.2, 1], 20))
_NOISE = np.random.default_rng(1).normal(size=40)


def estimated(counts):
    """As RSEM gives them: the counts of some genes are not whole."""
    return counts * np.where(np.arange(len(counts)) % 3, 1, 1.013)[:, None]


@pytest.mark.parametrize(
    ("counts", "options"),
    [
        (estimated(SHALLOW), {}),
        (SHALLOW[:24], {}),
        (SHALLOW, {"scale": "counts", "transform": "none"}),
        (counts_at(np.tile([1, 1.2], 20) * np.exp(_NOISE / 20)), {}),
        (counts_at(np.tile([0.5, 1], 20) * np.exp(1.5 * _NOISE[:20]).repeat(2)), {"paired": True}),
    ],
    ids=["estimated", "few rows", "as they are", "slightly", "within subjects"],
)
def test_depth_is_noticed_in_all_kinds_of_counts(counts, options):
    options = {"subject": "patient"} if "paired" in options else options
    with pytest.raises(InputError, match='`transform="rarefy"`'):
        mstknn.screen(counts, GROUPS, pseudocount=1, **QUICK, **options)
    options = options | {"transform": "rarefy", "pseudocount": 1}
    hits = mstknn.screen(counts, GROUPS, **QUICK, **options)
    assert hits["significant"].sum() <= 2  # Chance gives a stray hit, and depth gives dozens.


def test_a_loaded_study_remembers_its_depths():
    with pytest.raises(InputError, match="depth of the matrix goes with group"):
        mstknn.screen(load(SHALLOW, GROUPS, pseudocount=1), **QUICK)


@pytest.mark.parametrize(("scale", "log"), [("log2", np.log2), ("ln", np.log), ("log10", np.log10)])
def test_logs_of_counts_of_uneven_depth_are_refused_unless_stated(scale, log):
    with pytest.raises(InputError, match=f'logs of counts.*`scale="{scale}"`'):
        load(log(SHALLOW + 1).round(3))
    assert load(log(SHALLOW + 1), scale=scale).scale == scale
    assert load(log(counts_at(np.ones(8)) + 1)).scale.is_log


def test_only_counts_are_thinned_and_a_failed_sample_is_named(caplog):
    for values in np.log2(LINEAR), CPM:
        with pytest.raises(InputError, match="Only counts can be thinned"):
            load(values, transform="rarefy")
    load(counts_at(np.r_[1, 1, 0.01, 1, 1]), transform="rarefy")
    assert "sample!=2" in caplog.text


@pytest.mark.parametrize("transform", [None, "log2"])
def test_the_advised_pseudocount_suits_the_units(transform):
    shares = SHALLOW / SHALLOW.sum(axis=0)
    with pytest.raises(InputError, match="pseudocount") as refusal:
        load(shares, transform=transform).for_operators(["ratio"])
    advised = float(re.search(r"pseudocount=(.*?)`", str(refusal.value))[1])
    assert shares[shares > 0].min() / 10 < advised < np.median(shares[shares > 0])


def sequenced(depths, rows=300, seed=0):
    """Counts with biological noise, in which nothing but the depth differs."""
    rng = np.random.default_rng(seed)
    levels = rng.lognormal(2, 2, (rows, 1)) * rng.gamma(100, 0.01, (rows, len(depths)))
    return rng.poisson(levels * depths).astype(float)


@pytest.mark.parametrize("transform", [None, "rarefy"])
@pytest.mark.parametrize("seed", range(3))
def test_rows_that_rise_do_not_make_the_others_fall_at_equal_totals(seed, transform):
    rng = np.random.default_rng(seed)
    levels = rng.lognormal(2, 1, (200, 1)) * rng.gamma(30, size=(200, 40))
    levels[:20, 1::2] *= 4
    counts = rng.multinomial(100_000, (levels / levels.sum(axis=0)).T).T
    hits = mstknn.screen(counts, GROUPS, ops="none", transform=transform, **QUICK)
    assert 20 <= hits["significant"].sum() <= 21


def cpm(counts):
    return counts / counts.sum(axis=0) * 1e6


def tpm(counts):
    return cpm(counts / np.random.default_rng(0).uniform(1, 2, (len(counts), 1)))


def log_cp10k(counts):
    return np.log1p(cpm(counts) / 100)


@pytest.mark.parametrize("seed", range(3))
def test_a_slight_difference_in_depth_is_evened_out(seed):
    counts = sequenced(np.tile([1, 1.09], 20), seed=seed)
    raw = mstknn.screen(counts, GROUPS, ops="none", scale="linear", **QUICK)
    assert raw["significant"].sum() >= 2
    assert load(counts).settings["transform"] == "tmm"
    assert mstknn.screen(counts, GROUPS, ops="none", **QUICK)["significant"].sum() <= 1


@pytest.mark.parametrize(
    ("scaled", "ratio"), [(np.asarray, 1.15), (cpm, 1.15), (log_cp10k, 1.15), (tpm, 2)]
)
def test_depth_that_follows_the_class_shows_through_scaling(scaled, ratio):
    values, options = scaled(sequenced(np.tile([1, ratio], 20))), QUICK | {"ops": "none"}
    with pytest.raises(InputError, match="depth of the matrix goes with group") as refusal:
        mstknn.screen(values, GROUPS, **options)
    scale = re.search(r'scale="(\w+)"', str(refusal.value))[1]
    assert scale == ("ln" if scaled is log_cp10k else "linear")
    assert len(mstknn.screen(values, GROUPS, scale=scale, **options))
    assert len(mstknn.screen(load(values, GROUPS), scale=scale, **options))
    unrelated = scaled(sequenced(np.tile([1, 1, ratio, ratio], 10)))
    assert not mstknn.screen(unrelated, GROUPS, **options)["significant"].any()


def test_rows_that_truly_differ_are_not_taken_for_depth():
    effects = np.where(np.arange(300)[:, None] < 45, np.tile([1, 3], 20), 1)
    counts = sequenced(np.ones(40)) * effects
    hits = mstknn.screen(counts, GROUPS, ops="none", **QUICK)
    found = hits["name"][hits["significant"]].str.removeprefix("row").astype(int)
    assert (found < 45).sum() >= 30
    assert (found >= 45).sum() <= 3


@pytest.mark.parametrize(
    ("log", "level", "spread", "scale"),
    [
        (np.log2, 5.5, 1.4, "log2"),  # Arrays.
        (np.log, 5.5, 1.7, "log"),
        (np.log, 16, 2, "log"),  # Mass spectra.
        (np.log2, 16, 2, "log"),
    ],
)
def test_a_base_is_claimed_only_where_no_other_fits(log, level, spread, scale):
    rng = np.random.default_rng(0)
    logs = log(rng.lognormal(level, spread, (5000, 1)) * rng.lognormal(0, 0.3, (5000, 10)))
    assert logs.max() > 11.5
    assert load(logs).scale == scale


def test_intensities_that_are_often_negative_are_no_logs():
    rng = np.random.default_rng(0)
    assert load(rng.lognormal(5, 2, (300, 1)) + rng.normal(0, 500, (300, 10))).scale == "linear"


@pytest.mark.parametrize(("log", "scale"), [(np.log2, "log2"), (np.log, "ln"), (np.log10, "log10")])
@pytest.mark.parametrize("total", [1e4, 1e6])
def test_logs_of_scaled_counts_show_their_base(log, scale, total):
    shares = cpm(sequenced(np.linspace(1, 3, 12), rows=5000)) / 1e6
    assert load(log(1 + total * shares).round(4)).scale == scale
    assert load(100 * shares).scale == "linear"


def test_neither_rounding_nor_evenness_passes_for_depth():
    rng = np.random.default_rng(0)
    shares = [rng.dirichlet(np.full(300, evenness)) for evenness in np.linspace(0.1, 2, 20)]
    assert not load(np.transpose([rng.multinomial(5000, s) for s in shares])).origin.depths
    assert load(np.ones((600, 500))).settings["transform"] is None


def test_log2_arrays_need_no_option():
    rng = np.random.default_rng(0)
    logs = np.linspace(4, 14, 30)[:, None] + rng.normal(0, 0.3, (30, 40))
    logs[0, 1::2] += 2
    hits = mstknn.screen(logs, GROUPS, **QUICK)
    pd.testing.assert_frame_equal(hits, mstknn.screen(logs, GROUPS, scale="log2", **QUICK))
    assert hits.set_index("name")["log2_fold_change"]["row0"] == pytest.approx(2, abs=0.3)
    with mstknn.cluster(logs, GROUPS, markers="group", ops="ratio", progress=False) as run:
        found = mstknn.markers.analyse(run, folds=0, progress=False, permutations=99)
    assert found.hits["name"][:5].tolist() == hits["name"][:5].tolist()
