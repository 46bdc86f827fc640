"""Chosen pairs are found in a second cohort, and tested there without circularity."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control, spearmanr

import generated
import mstknn
from mstknn import markers
from mstknn.datasets.generated import MARKER, demo
from mstknn.stats import statistics

STUDY = demo(genes=30, samples=80, pairs=3, link=0)
PLANTED = {f"{a}/{b}" for a, b in STUDY.pairs}
SAMPLES = STUDY.samples.assign(
    cohort=["first", "second"] * 40, state=np.where(STUDY.samples[MARKER] > 50, "ill", "well")
)
SECOND = SAMPLES.index[1::2]


@pytest.fixture(scope="module")
def hits():
    options = {"where": "cohort=first", "permutations": 0, "progress": False}
    return mstknn.screen(STUDY.expression, SAMPLES, markers=MARKER, **options)


def validate(pairs, expression=STUDY.expression, **options):
    defaults = {"where": "cohort=second", "permutations": 499, "progress": False}
    defaults |= {} if "label" in options else {"marker": MARKER}
    return markers.validate(pairs, expression, SAMPLES, **defaults | options)


def test_equals_scipy_and_confirms_just_the_planted_pairs(hits):
    table = validate(hits).pairs
    rows = dict(zip(STUDY.expression.index, STUDY.expression[SECOND].to_numpy(), strict=True))
    marker = SAMPLES[MARKER][SECOND].to_numpy()
    shuffles = marker[statistics.permutations(40, 499, np.random.default_rng(0))]
    for pair in table[::4].itertuples():
        values = eval(pair.name, rows)
        assert pair.rho == pytest.approx(spearmanr(values, marker).statistic)
        null = np.abs(spearmanr(np.vstack([values, shuffles]), axis=1).statistic[0, 1:])
        assert pair.p == (1 + (null >= abs(pair.rho) - 1e-9).sum()) / 500
    np.testing.assert_allclose(table.q, false_discovery_control(table.p))
    assert set(table.name[table.confirmed]) == set(table.name[:3]) == PLANTED


def test_pairs_that_one_row_carries_are_counted_apart():
    expression = STUDY.expression.copy()
    expression.loc["marker"] = np.exp(SAMPLES[MARKER] / 5)
    found = validate([min(PLANTED), "marker/G001", "marker"], expression)
    assert "either part alone: 1 of 2 confirmed pairs" in markers.report(found).summary()


def test_a_marker_that_runs_the_other_way(hits):
    options = {"label": "state", "case": "well", "signature": False}
    wrong = validate(hits, **options)
    assert not wrong.pairs.confirmed[wrong.pairs.name.isin(PLANTED)].any()
    assert "add `reverse=True`" in markers.report(wrong).summary()
    right = validate(hits, reverse=True, **options).pairs
    assert set(right.name[right.confirmed]) == PLANTED
    assert ((right.auc[:3] - 0.5).abs() > 0.4).all()


def test_the_samples_that_chose_the_pairs_cannot_confirm_them(hits):
    again = validate(hits, where=None)
    assert "40 of these samples" in again.withheld
    assert again.pairs[["p", "q", "confirmed"]].isna().all(axis=None)
    assert validate(hits, where=None, independent=True).pairs.confirmed.sum() >= 3


def test_the_findings_warn_of_pairs_whose_choosers_are_unknown(hits):
    def warned(pairs, **options):
        return "do not say which" in markers.report(validate(pairs, best=1, **options)).summary()

    names = list(hits.name)
    assert [warned(names), warned(names, independent=True), warned(hits)] == [True, False, False]


def test_another_platform_is_matched_by_probe_and_then_by_its_brightest_of_a_gene():
    expression = STUDY.expression[:5].set_axis(["7", "dim", "bright", "x_at", "p5"])
    expression.loc["bright"] = expression.loc["dim"][::-1].to_numpy() * 2
    symbols = ["OTHER", "HLA-A", "HLA-A", "RENAMED", "RP1.2"]
    annotation = pd.DataFrame({"probe": expression.index, "symbol": symbols})
    names = ["HLA-A.1_at/OLD.x_at", "rp1.2.9_at-HLA-A.dim", "HLA-A", "GONE.7/OLD.x_at"]
    result = validate(
        [*names, "GONE-HLA-A.dim", "HLA-A.2_at/OLD.x_at"], expression, annotation=annotation
    )
    assert result.pairs.set_index("name").measured_as[names[:3]].tolist() == [
        *("HLA-A.bright/RENAMED.x_at", "RP1.2.p5-HLA-A.dim", "HLA-A.bright")
    ]
    assert result.absent == [names[3], "GONE-HLA-A.dim"]
    assert len(result.pairs) == 3  # The last name is the first again, on this platform.
    expected = (expression.loc["p5"] - expression.loc["dim"])[SECOND]
    np.testing.assert_array_equal(result.values.loc[names[1]], expected)


def test_genes_are_looked_up_in_the_cohorts_own_signature():
    expression = generated.study(rows=12, samples=80)[0].set_axis(SAMPLES.index, axis=1)
    expression.iloc[:2] *= np.where(SAMPLES.state == "ill", 1000, 1)
    classes = {"label": "state", "case": "ill"}
    table = validate(["g0/g1", "g1/g7", "g8/g9"], expression, **classes).pairs.set_index("name")
    chosen = markers.select(expression, SAMPLES, where="cohort=second", **classes).features.id
    assert {"g0", "g1"} <= set(chosen) < set(expression.index)
    for name, row in table.iterrows():
        expected = [gene in set(chosen) for gene in name.split("/")]
        assert [row.left_in_signature, row.right_in_signature] == expected


@pytest.mark.parametrize(
    ("pairs", "options", "message"),
    [
        (["A/B"], {}, "lacks A, B.*`annotation`"),
        ([], {}, "no pairs"),
        (["G001"], {"marker": None}, "`marker`"),
        (["G001"], {"case": "ill"}, "`label` with its `case`"),
        (["G001"], {"best": 0}, "at least 1"),
        (pd.DataFrame({"name": ["G001", "G002"], "marker": ["a", "b"]}), {}, "`of`"),
        (pd.DataFrame({"id": ["G001"]}), {}, "no column of pairs"),
    ],
)
def test_mistakes_are_named(pairs, options, message):
    with pytest.raises(mstknn.InputError, match=message):
        validate(pairs, **options)


@pytest.mark.parametrize(("first", "wrong"), [("log2", None), (None, "log2")])
def test_differences_are_tested_only_on_the_scale_that_chose_them(first, wrong, tmp_path):
    options = {"markers": MARKER, "ops": "difference", "where": "cohort=first", "permutations": 0}
    found = mstknn.screen(STUDY.expression, SAMPLES, transform=first, **options)
    markers.report(found).write(tmp_path)
    for source in found, tmp_path:
        with pytest.raises(mstknn.InputError, match="chosen as sums or differences of"):
            validate(source, transform=wrong)
        assert validate(source, transform=first).table["confirmed"][0]


def test_fold_changes_say_which_logs_they_assume(caplog):
    logs, options = np.log10(STUDY.expression), {"label": "state", "case": "ill"}
    pair = ["-".join(STUDY.pairs[0])]
    stated = validate(pair, logs, transform="exp10,log2", **options).table["log2_fold_change"]
    assert "to be log2" not in caplog.text
    assumed = validate(pair, logs, **options).table["log2_fold_change"]
    assert "to be log2" in caplog.text
    assert stated[0] == pytest.approx(assumed[0] * np.log2(10))
