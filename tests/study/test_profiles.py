"""Jensen-Shannon markers equal SciPy's distance, and leave their profiles' samples out."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import jensenshannon

import generated
import mstknn
from mstknn.io import load
from mstknn.io.expression import opening as study
from mstknn.io.expression import rows


def slow_marker(expression, members):
    shares = expression / expression.sum()
    return shares.apply(jensenshannon, args=(shares[members].mean(axis=1),))


def staged(seed=0):
    expression, samples = generated.study(samples=12, seed=seed)
    return expression, samples.assign(stage=np.resize(["Early", "mid", "mid", "Late"], 12))


@settings(max_examples=12)
@given(seed=st.integers(0, 99), transform=st.sampled_from([None, "log2", "exp2", "cpm"]))
def test_equals_scipy_on_the_chosen_unlogged_rows(seed, transform, monkeypatch):
    monkeypatch.setattr(rows, "BLOCK_VALUES", 50)
    expression, samples = staged(seed)
    expression.iloc[3, seed % 12] = 0 if transform in (None, "cpm") else 1
    given = np.log2(expression) if transform == "exp2" else expression
    chosen = list(expression.index[2:20])
    options = {"jsd": ["stage=early", "stage=Late"], "features": chosen, "transform": transform}
    dataset = load(given, samples, markers="score", **options)
    middle = samples.index[samples.stage == "mid"]
    assert dataset.sample_ids == list(middle)
    assert list(dataset.markers) == ["score", "jsd_early", "jsd_late"]
    for stage in "Early", "Late":
        expected = slow_marker(expression.loc[chosen], samples.index[samples.stage == stage])
        np.testing.assert_allclose(dataset.markers[f"jsd_{stage.lower()}"], expected[middle])
    if transform is None:
        np.testing.assert_array_equal(dataset.rows.read(0, 18), expression.loc[chosen, middle])


def test_profiles_can_stay_and_obey_where():
    expression, samples = staged()
    options = {"jsd": "stage!=mid,Late", "keep_profiles": True, "where": "sample!=s0"}
    markers = mstknn.markers.jensen_shannon(expression, samples, **options)
    expected = slow_marker(expression, ["s4", "s8"])[1:]
    np.testing.assert_allclose(markers["jsd_not_mid_late"], expected)


def test_a_screen_parses_once_and_tests_no_derived_marker(tmp_path, monkeypatch):
    expression, samples = staged()
    expression.to_csv(tmp_path / "e.tsv", sep="\t")
    parsed, parse = [], study.read_text_matrix
    monkeypatch.setattr(study, "read_text_matrix", lambda *given: parsed.append(1) or parse(*given))
    options = {"markers": "score,group", "jsd": "stage=Late", "folds": 0, "progress": False}
    hits = mstknn.screen(tmp_path / "e.tsv", samples, **options)
    assert parsed == [1]
    summaries = [(s["marker"], s["samples"], s["permutations"]) for s in hits.attrs["markers"]]
    assert summaries == [("score", 12, 1000), ("group", 12, 1000), ("jsd_late", 9, 0)]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (0, {"jsd": "stage"}, "`jsd='stage'` is no condition"),
        (0, {"jsd": "stage=gone"}, "Choose from: Early"),
        (0, {"jsd": "stage=Late", "where": "stage=mid"}, "`where` applies to profiles"),
        (0, {"jsd": ["group=a", "group=b"]}, "keep_profiles"),
        (0, {"jsd": "stage=Late", "features": ["g1"]}, "equally far"),
        (-200, {"jsd": "stage=Late"}, "scale=.log2"),
    ],
)
def test_mistakes_are_named(change, options, message):
    expression, samples = staged()
    with pytest.raises(mstknn.InputError, match=message):
        load(expression + change, samples, **options)


def test_the_markers_of_the_headline_workload(data):
    expected = pd.read_table(data / "alzheimer/ad17.samples.tsv", index_col=0)
    samples = pd.read_table(data / "alzheimer/GSE1297.samples.tsv", index_col=0)
    samples.loc[expected.index, "group"] = "clustered"
    jsd = ["group=Control", "group=Severe"]
    markers = mstknn.markers.jensen_shannon(data / "alzheimer/ad31.tsv", samples, jsd=jsd)
    pd.testing.assert_frame_equal(markers, expected, check_names=False, atol=1e-9, rtol=0)
