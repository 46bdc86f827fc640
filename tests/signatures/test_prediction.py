"""Saved models and their calls."""

import json

import numpy as np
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


@pytest.mark.parametrize("options", [{}, {"transform": "cpm", "pseudocount": 1}])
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
    scores = predict(trained, logs, transform="none").table["score"]
    np.testing.assert_allclose(scores, predict(trained, new[0]).table["score"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "other"}, "is no model"),
        ({"version": 3}, "format version 3, and this mstknn reads up to version 2"),
        ({"version": "1"}, "format version '1'"),
        ({"weights": [1.0]}, "damaged.*weights"),
        ({"intercept": float("nan")}, "damaged.*intercept"),
        ({"transform": "log10"}, "damaged.*transform"),
        ({"features": None}, "damaged.*features"),
        ({"rules": [{"left": 0}]}, "damaged.*rules"),
        ({"genes": [{}]}, "damaged.*genes"),
        ({"class_means": [[1]]}, "damaged.*class_means"),
    ],
)
def test_a_wrong_model_is_refused(trained, tmp_path, change, message):
    (tmp_path / "model.json").write_text(json.dumps(json.loads(trained.model.text()) | change))
    with pytest.raises(InputError, match=message):
        Model.read(tmp_path / "model.json")


def test_version_1_stays_readable(tmp_path):
    (tmp_path / "model.json").write_text(
        '{"format": "mstknn signature model", "version": 1, "classes": ["no", "yes"], '
        '"transform": "log2", "pseudocount": 1, "intercept": -5, "features": ["row1"], '
        '"weights": [2], "means": [2], "spreads": [1], "samples": ["a"]}'
    )
    table = predict(tmp_path, np.array([[0, 0], [1, 7]])).table
    assert table[["predicted", "score"]].to_numpy().tolist() == [["no", -3], ["yes", 1]]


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
