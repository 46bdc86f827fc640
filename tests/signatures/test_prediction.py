"""Saved models and their calls."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from mstknn import InputError
from mstknn.signatures import Model, predict, report


@pytest.fixture(scope="module")
def trained(study, find):
    expression, samples = study()
    return find(2**expression, samples, folds=3, transform="log2")


@pytest.fixture
def new(study):
    expression, samples = study(1)
    return 2**expression, samples


def test_a_saved_model_is_ridge_on_the_signature(trained, new, tmp_path):
    X, y = trained.expression.T, np.where(trained.samples["class"] == "AD", 1, -1)
    ridge = Ridge(len(y) * trained.chosen["lambda"]).fit(X, y)
    cut = (ridge.predict(X)[y > 0].mean() + ridge.predict(X)[y < 0].mean()) / 2
    (tmp_path / "model.json").write_text(trained.model.text())
    assert Model.read(tmp_path / "model.json") == trained.model
    result = predict(tmp_path / "model.json", new[0][::-1].rename(str.lower), new[1], label="group")
    expected = ridge.predict(np.log2(new[0].loc[trained.features].T)) - cut
    np.testing.assert_allclose(result.table["score"], expected)
    assert result.accuracy.error == np.mean((expected > 0) != (new[1]["group"] == "AD")) < 0.1
    assert result.accuracy.confusion.sum(axis=1).to_dict() == {"control": 14, "AD": 18}
    assert not result.unlike


@pytest.mark.parametrize("options", [{}, {"transform": "cpm", "pseudocount": 1, "scale": "linear"}])
def test_a_call_needs_no_other_sample(study, find, options):
    expression, samples = study()
    found = find(expression.to_numpy(), samples.reset_index(drop=True), folds=3, **options)
    scores = predict(found, expression.to_numpy()).table["score"]
    np.testing.assert_allclose(
        scores, found.model.weights @ found.expression + found.model.intercept
    )
    assert predict(found, expression.to_numpy()[:, 3:4]).table["score"][0] == pytest.approx(
        scores[3]
    )


def test_training_samples_count_towards_no_error(trained, study, new):
    expression, samples = study()
    assert predict(trained, 2**expression, samples, label="group").accuracy is None
    both = (2**expression).join(new[0]), samples.combine_first(new[1])
    result = predict(trained, *both, label="group")
    assert len(result.accuracy.scores) == 32
    assert "trained on 32 samples" in report(result).summary()
    assert len(predict(trained, *both, label="group", independent=True).accuracy.scores) == 64


def test_labels_may_be_absent_or_named_otherwise(trained, new):
    expression, samples = new
    samples = samples.replace({"AD": "ill", "control": "well"})
    samples.iloc[0] = None
    with pytest.raises(InputError, match="case"):
        predict(trained, expression, samples, label="group")
    result = predict(trained, expression, samples, label="group", case="ill")
    assert (len(result.table), len(result.accuracy.scores)) == (32, 31)
    assert len(report(result).figures["scores"].axes[0].get_yticks()) == 3
    one_class = predict(trained, expression, samples, label="group", where="group=ill")
    np.testing.assert_allclose(one_class.table["score"], result.table["score"][14:])
    assert one_class.accuracy is None


@pytest.mark.parametrize("case", [None, "AD"])
def test_a_third_class_is_scored_and_counts_towards_no_error(trained, new, case, caplog):
    expression, samples = new
    expected = predict(trained, expression.iloc[:, 3:], samples, label="group").accuracy
    samples.iloc[:3] = "other dementia"
    result = predict(trained, expression, samples, label="group", case=case)
    assert result.table["predicted"].notna().sum() == 32
    assert result.accuracy.confusion.equals(expected.confusion)
    assert "knows no class other dementia" in caplog.text


def test_gaps_are_refused_or_filled_from_training(trained, new):
    expression, first = new[0], trained.features[0]
    filled = expression.copy()
    filled.loc[first] = 2 ** trained.expression.loc[first].mean()
    for lacking in expression.drop(first), expression.mul(expression.index != first, axis=0):
        with pytest.raises(InputError, match=f"{first} in S1-0.*`missing="):
            predict(trained, lacking)
        scores = predict(trained, lacking, missing="impute").table["score"]
        np.testing.assert_allclose(scores, predict(trained, filled).table["score"])
    with pytest.raises(InputError, match="do not match"):
        predict(trained, expression.add_prefix("x", axis=0), missing="impute")
    expression.loc[trained.features, "S1-2"] = np.nan
    with pytest.raises(InputError, match="sample!=S1-2"):
        predict(trained, expression, missing="impute")


def test_values_on_another_scale_are_pointed_out(trained, new):
    logs = np.log2(new[0])
    assert "calls are withheld" in report(predict(trained, logs)).summary()
    expected = predict(trained, new[0]).table["score"]
    np.testing.assert_allclose(predict(trained, logs, transform="none").table["score"], expected)
    scores = predict(trained, np.log10(new[0]), scale="log10").table["score"]
    np.testing.assert_allclose(scores, expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "other"}, "is no model"),
        ({"version": 4}, "format version 4, and this mstknn reads up to version 3"),
        ({"version": "1"}, "format version '1'"),
        ({"weights": [1.0]}, "damaged.*weights"),
        ({"intercept": float("nan")}, "damaged.*intercept"),
        ({"transform": "log10"}, "damaged.*transform"),
        ({"features": None}, "damaged.*features"),
        ({"rules": [{"left": 0}]}, "damaged.*rules"),
        ({"genes": [{}]}, "damaged.*genes"),
        ({"baselines": [{"features": []}]}, "damaged.*baselines"),
        ({"floor": True}, "damaged.*floor"),
        ({"levels": [1.0] * 99}, "damaged.*levels"),
        ({"ranges": [[1]]}, "damaged.*ranges"),
        ({"class_means": [[1]]}, "damaged.*class_means"),
    ],
)
def test_a_wrong_model_is_refused(trained, tmp_path, change, message):
    (tmp_path / "model.json").write_text(json.dumps(json.loads(trained.model.text()) | change))
    with pytest.raises(InputError, match=message):
        Model.read(tmp_path / "model.json")


def test_a_model_that_lost_an_entry_is_refused(trained, tmp_path):
    entries = json.loads(trained.model.text())
    for name in "survival", "floor", "weights":
        (tmp_path / "model.json").write_text(
            json.dumps({n: entries[n] for n in entries if n != name})
        )
        with pytest.raises(InputError, match=f"damaged.*{name}"):
            Model.read(tmp_path)


def test_version_1_stays_readable(tmp_path):
    (tmp_path / "model.json").write_text(
        '{"format": "mstknn signature model", "version": 1, "classes": ["no", "yes"], '
        '"transform": "log2", "pseudocount": 1, "intercept": -5, "features": ["row1"], '
        '"weights": [2], "means": [2], "spreads": [1], "samples": ["a"]}'
    )
    table = predict(tmp_path, np.array([[0, 0], [1, 7]])).table
    assert table[["predicted", "score"]].to_numpy().tolist() == [["no", -3], ["yes", 1]]


def test_version_2_stays_readable(tmp_path):
    rule = {"left": 0, "right": 1, "threshold": 1, "weight": 0.5, "score": 0}
    rule |= {"left_threshold": 3, "left_slope": 1, "right_slope": -1}
    model = {"format": "mstknn signature model", "version": 2, "classes": ["no", "yes"]}
    model |= {"survival": False, "transform": "log2", "pseudocount": None, "genes": []}
    model |= {"features": ["row0", "row1"], "intercept": 0, "weights": [], "rules": [rule]}
    model |= {"means": [3, 2], "spreads": [1, 1], "class_means": [[2.5, 2.5], [3.5, 1.5]]}
    (tmp_path / "model.json").write_text(json.dumps(model | {"samples": ["a"], "cautions": []}))
    table = predict(tmp_path, np.array([[4, 16], [8, 4]])).table
    assert table[["predicted", "score"]].to_numpy().tolist() == [["no", -1], ["yes", 0.5]]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"case": "AD"}, "`label`"), ({"label": "group", "case": "control"}, "model's case is AD")],
)
def test_a_case_that_cannot_be_meant_is_refused(trained, new, options, message):
    with pytest.raises(InputError, match=message):
        predict(trained, *new, **options)


def test_a_model_that_may_be_noise_says_so_wherever_it_predicts(study, find, trained, tmp_path):
    noise = find(*study(shift=0), folds=3, method="srda", size=5, repeats=1)
    (tmp_path / "model.json").write_text(noise.model.text())
    assert "may be noise" in predict(tmp_path, study(1)[0]).summary()
    assert trained.model.cautions == []


def another_platform(expression):
    rng = np.random.default_rng(9)
    return expression * rng.uniform(0.5, 1.5, (60, 1)) + rng.normal(0, 3, (60, 1))


@pytest.mark.parametrize("method", ["pairs", "l1l2"])
@pytest.mark.parametrize("moved", [lambda values: values, another_platform], ids=["same", "other"])
@pytest.mark.parametrize("label", [None, "group"])
def test_recalibration_makes_no_calls_where_the_mix_is_another(study, find, method, moved, label):
    found = find(*study(controls=40, cases=40), method=method, folds=3)
    options = {"label": label, "recalibrate": True}
    expression, samples = study(1, controls=50, cases=50)
    assert not predict(found, moved(expression), samples, **options).unlike
    for controls, cases in (100, 0), (0, 100):
        expression, samples = study(1, controls=controls, cases=cases)
        result = predict(found, moved(expression), samples, **options)
        assert result.table["predicted"].isna().all()
        assert "`case_share=" in result.summary()


@pytest.mark.parametrize("cases", [0, 10, 90])
def test_a_stated_share_of_cases_sets_the_thresholds(study, find, cases):
    found = find(*study(controls=40, cases=40), folds=3)
    expression, samples = study(1, controls=100 - cases, cases=cases)
    table = predict(found, another_platform(expression), case_share=cases / 100).table
    assert (table["predicted"] != samples["group"].to_numpy()).sum() <= 3


@pytest.mark.parametrize("method", ["pairs", "l1l2"])
def test_no_call_hangs_on_a_value_far_outside_training(study, find, method):
    found = find(*study(), method=method, folds=3)
    expression, samples = study(1)
    failed = ["G000", "G001"], expression.columns[10:20]
    expression.loc[failed] = np.nan
    sound = predict(found, expression, missing="impute").table["predicted"]
    expression.loc[failed] = 0
    result = predict(found, expression)
    called = result.table["predicted"]
    assert (called.isna() | (called == sound)).all()
    assert set(result.unlike) == set(result.wild_values["sample"]) <= set(samples.index[10:20])
    assert "would hang on a value of G00" in result.summary()


def test_an_accuracy_is_judged_against_chance(trained, new):
    expression, samples = new
    samples = samples.assign(sex=["f", "m"] * 16)
    assert "predict group better than chance" in predict(trained, *new, label="group").summary()
    other = predict(trained, expression, samples, label="sex", case="m")
    assert "predict sex no better than chance" in other.findings()[0]


def test_training_samples_are_known_under_other_ids(study, find):
    expression, samples = study(genes=400, shift=0)
    found = find(expression, samples, folds=3)
    renamed = expression.add_prefix("new-"), samples.add_prefix("new-", axis=0)
    result = predict(found, *renamed, label="group")
    assert result.table["trained_on"].all()
    assert result.accuracy is None
    assert result.summary().startswith("Not tested")


def test_repeated_samples_widen_the_interval(trained, new):
    copies = pd.concat([new[0].add_suffix(f"-{i}") for i in range(3)], axis=1)
    people = new[1].assign(person=range(32), sex=["f", "m"] * 16)
    sheet = pd.concat([people.add_suffix(f"-{i}", axis=0) for i in range(3)])
    options = {"label": "sex", "case": "m"}
    with pytest.raises(InputError, match=r"subject=.person"):
        predict(trained, copies, sheet, **options)
    interval = predict(trained, copies, sheet, **options, subject="person").accuracy.interval
    once = predict(trained, new[0], people, **options).accuracy.interval
    assert interval == pytest.approx(once, abs=0.02)


@pytest.mark.parametrize("unit", [1e-5, 1e-2, 1e4])
def test_zeros_follow_a_change_of_units(study, find, unit):
    def sparse(seed):
        expression, samples = study(seed, controls=30, cases=30)
        return (2**expression).where(expression > 7.5, 0), samples

    found, (expression, samples) = find(*sparse(0), method="pairs", folds=3), sparse(1)
    same, other = (
        predict(found, values, samples, label="group") for values in (expression, expression * unit)
    )
    assert (same.is_far, other.is_far) == (False, True)
    assert other.accuracy.auc == pytest.approx(same.accuracy.auc, abs=0.01)
    same, other = (
        predict(found, values, recalibrate=True) for values in (expression, expression * unit)
    )
    pd.testing.assert_frame_equal(other.table, same.table)


def test_a_page_says_which_samples_were_left_out(trained, new):
    left_out = predict(trained, *new, where="group=AD").report().left_out
    assert left_out == {"not group=AD": list(new[1].index[:14])}
