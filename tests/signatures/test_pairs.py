"""Models of pairs: for each kind of outcome, across platforms, and in scikit-learn."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from figure_text import unreadable
from mstknn import InputError, datasets
from mstknn.signatures import Model, PairClassifier, PairFeatures, predict, signature

OUTCOMES = {
    "two classes": {"label": "kind", "case": "b", "against_rest": True},
    "three classes": {"label": "kind"},
    "survival": {"survival": ("days", "event")},
}
each_outcome = pytest.mark.parametrize("outcome", OUTCOMES.values(), ids=OUTCOMES)


def cohort(seed=0, count=60, effect=2.0):
    """Six rows rise in each class, and those of class b also with the hazard."""
    rng, labels = np.random.default_rng(seed), np.arange(count) % 3
    values = rng.normal(size=(40, count)) + np.linspace(4, 12, 40)[:, None]
    values[:18] += effect * (np.arange(18)[:, None] // 6 == labels)
    lifetime, followed = rng.exponential(np.where(labels == 1, 1, 30)), rng.uniform(5, 60, count)
    table = {
        "kind": np.array(list("abc"))[labels],
        "days": np.minimum(lifetime, followed),
        "event": 1 * (lifetime < followed),
    }
    ids = pd.Index([f"S{seed}-{i}" for i in range(count)], name="sample")
    return pd.DataFrame(values, [f"p{i:02}" for i in range(40)], list(ids)), pd.DataFrame(
        table, ids
    )


def platform(prefix):
    return pd.DataFrame({"probe": [f"{prefix}{i:02}" for i in range(40)]}).assign(
        symbol=[f"GENE{i}" for i in range(40)], entrez=[str(100 + i) for i in range(40)]
    )


def elsewhere(expression):
    """The same genes under other ids, each with an offset and a gain of its own."""
    rng = np.random.default_rng(9)
    values = expression * rng.uniform(0.2, 0.4, (40, 1)) + rng.normal(-2, 2, (40, 1))
    return values.rename(lambda id_: id_.replace("p", "q"))


def fit(*study, **options):
    return signature(*study, **{"method": "pairs", "folds": 4, "threads": 1} | options)


def known(outcome):
    return {name: value for name, value in outcome.items() if name in ("label", "survival")}


@each_outcome
def test_a_model_is_its_table_of_rules(outcome, tmp_path):
    found, (expression, samples) = fit(*cohort(), **outcome, annotation=platform("p")), cohort(1)
    table = found.table
    assert len({*table["left"], *table["right"]}) == 2 * len(table) == len(found.features)
    assert found.beats_chance
    (tmp_path / "model.json").write_text(found.model.text())
    assert Model.read(tmp_path) == found.model

    result = predict(tmp_path, expression, samples, **known(outcome))
    gaps = expression.loc[table["left"]].to_numpy() - expression.loc[table["right"]].to_numpy()
    points = pd.DataFrame(gaps).sub(table["above"], axis=0).mul(table["weight"], axis=0)
    scores = points.groupby(table["class"]).mean()
    np.testing.assert_allclose(result.table["score"], scores.max())
    assert not result.unlike
    assert result.accuracy.balanced_error < (0.35 if "survival" in outcome else 0.1)
    if len(scores) > 1:
        assert list(result.table["predicted"]) == list(scores.idxmax())


def test_accuracy_is_as_scikit_learn_counts_it():
    for outcome in list(OUTCOMES.values())[:2]:
        found = fit(*cohort(effect=0.7), **outcome)
        truth, called = found.samples["class"], found.samples["predicted"]
        assert found.balanced_error == pytest.approx(1 - balanced_accuracy_score(truth, called))
        assert found.error == pytest.approx((truth != called).mean())
        columns = {"b": "score"} if "case" in outcome else {c: f"score_{c}" for c in "abc"}
        aucs = [roc_auc_score(truth == c, found.samples[name]) for c, name in columns.items()]
        assert found.auc == pytest.approx(np.mean(aucs))


@each_outcome
def test_a_fold_has_no_say_in_the_model_that_scores_it(outcome):
    expression, samples = cohort(effect=0.7)
    before = fit(expression, samples, **outcome).samples.set_index("sample")
    first, *others = before.index[before["fold"] == 1]
    expression[others] = np.random.default_rng(1).normal(0, 9, (40, len(others)))
    samples.loc[others, "days"] = np.arange(len(others)) + 0.5
    after = fit(expression, samples, **outcome).samples.set_index("sample")
    assert after["score"][first] == pytest.approx(before["score"][first])


@each_outcome
def test_shuffled_outcomes_are_predicted_no_better_than_by_guessing(outcome):
    found = fit(*cohort(), **outcome, folds=3, size=3, permutations=39)
    assert found.null_errors.mean() == pytest.approx(found.accuracy.guessing_error, abs=0.04)
    assert 0.6 < found.null_errors.std() / found.guessing_spread < 1.5
    assert found.p == 1 / 40


def test_threads_and_the_order_of_rows_change_nothing():
    expression, samples = cohort()
    expression.loc["copy"] = expression.loc["p06"]
    one, two = (fit(expression[::s], samples, label="kind", threads=2 - s) for s in (1, -1))
    pd.testing.assert_frame_equal(one.table, two.table, check_exact=True)
    pd.testing.assert_frame_equal(one.samples, two.samples, check_exact=True)


def test_the_samples_of_a_subject_do_not_give_each_other_away():
    expression, samples = cohort(count=30, effect=0)
    copies = pd.concat([expression.add_suffix(f"-{i}") for i in range(4)], axis=1)
    sheet = pd.concat(
        [samples.assign(person=range(30)).add_suffix(f"-{i}", axis=0) for i in range(4)]
    )
    assert fit(copies, sheet, **OUTCOMES["survival"], subject="sample").beats_chance
    found = fit(copies, sheet, **OUTCOMES["survival"], subject="person", permutations=1)
    assert not found.beats_chance
    assert (found.samples.groupby(sheet["person"].to_numpy())["fold"].nunique() == 1).all()


def test_ratios_are_found_whose_rows_tell_nothing_alone():
    study = datasets.demo()
    found = fit(study.expression, study.samples, label="group", case="case", size=5)
    assert set(map(frozenset, found.table[["left", "right"]].to_numpy())) == set(
        map(frozenset, study.pairs)
    )
    best, is_case = found.table.iloc[0], study.samples["group"] == "case"
    ratios = study.expression.loc[best["left"]] / study.expression.loc[best["right"]]
    assert ((ratios > best["above"]) == is_case).mean() > 0.85


@pytest.mark.parametrize("unit", [1e-3, 1, 1e4])
def test_neither_a_zero_nor_the_unit_changes_the_ratios(unit):
    study = datasets.demo(genes=60)
    expression = study.expression * unit
    expression.loc[expression.index.difference(np.ravel(study.pairs))[0], "S01"] = 0
    plain, changed = (
        fit(values, study.samples, label="group", case="case", size=3)
        for values in (study.expression, expression)
    )
    assert " / " in changed.table["name"][0]
    columns = ["name", "above", "weight"]
    pd.testing.assert_frame_equal(changed.table[columns], plain.table[columns])
    scores = predict(changed, expression).table["score"]
    np.testing.assert_allclose(scores, predict(plain, study.expression).table["score"])


def test_classes_too_small_to_learn_are_named(caplog):
    expression, samples = cohort()
    samples.iloc[:2, 0] = "rare"
    found = fit(expression, samples, label="kind")
    assert (found.model.classes, len(found.samples)) == (["a", "b", "c"], 58)
    result = predict(found, expression, samples, label="kind", independent=True)
    assert len(result.accuracy.scores) == 58
    assert "never call: rare" in caplog.text
    with pytest.raises(InputError, match=r"two classes, and there are 4.*pairs"):
        signature(expression, samples, label="kind")


@pytest.mark.parametrize("method", ["pairs", "l1l2"])
def test_another_platform_gets_scores_and_calls_only_once_recalibrated(method):
    found = fit(*cohort(), **OUTCOMES["two classes"], method=method, annotation=platform("p"))
    expression, samples = cohort(1)
    genes = platform("q").assign(symbol=lambda table: "NEW" + table["symbol"])
    options = {"label": "kind", "annotation": genes}
    result = predict(found, elsewhere(expression), samples, **options)
    assert result.is_far
    assert result.table["predicted"].isna().all()
    assert result.accuracy.auc > 0.95
    assert np.isnan(result.accuracy.error)
    assert "recalibrate=True" in result.summary()

    result = predict(found, elsewhere(expression), samples, **options, recalibrate=True)
    assert result.accuracy.balanced_error < 0.1
    assert "assumes" in result.summary()
    unlabelled = predict(found, expression, recalibrate=True)
    np.testing.assert_allclose(result.table["score"], unlabelled.table["score"])
    with pytest.raises(InputError, match="give `annotation` to predict"):
        predict(found, elsewhere(expression))
    with pytest.raises(InputError, match="at least 10"):
        predict(found, expression.iloc[:, :9], recalibrate=True)


@pytest.mark.parametrize("method", ["pairs", "l1l2"])
def test_only_a_drift_withholds_calls(method):
    found = fit(*cohort(), **OUTCOMES["two classes"], method=method)
    expression, samples = cohort(1)
    for chosen in samples["kind"] == "b", samples["kind"] != "b", samples["days"].rank() == 1:
        assert not predict(found, expression.loc[:, chosen]).unlike
    offsets = np.random.default_rng(0).normal(0, 3, (40, 1))
    assert predict(found, expression + offsets).is_far
    assert predict(found, expression - 3).is_far
    expression["S1-4"] += 6 * offsets[:, 0]
    assert predict(found, expression).unlike == ["S1-4"]


def test_a_row_stands_in_for_its_absent_partner():
    expression, samples = cohort()
    found = fit(expression, samples, **OUTCOMES["two classes"], size=1)
    rule = found.table.iloc[0]
    whole = predict(found, expression).table["score"]
    result = predict(found, expression.drop(rule["right"]))
    slope = np.polyfit(expression.loc[rule["left"]], whole, 1)[0]
    classes = expression.loc[rule["left"]].groupby(samples["kind"] == "b").mean()
    expected = slope * (expression.loc[rule["left"]] - classes.mean())
    np.testing.assert_allclose(result.table["score"], expected)
    assert f"keeps {np.corrcoef(whole, expected)[0, 1] ** 2:.0%}" in result.summary()
    with pytest.raises(InputError, match="do not match"):
        predict(found, expression.drop(found.features))


def test_training_can_keep_to_the_genes_of_another_platform():
    options = OUTCOMES["two classes"] | {"annotation": platform("p")}
    found = fit(*cohort(), **options, shared_with=platform("q")[::2])
    assert found.measured == [f"p{i:02}" for i in range(0, 40, 2)]
    result = predict(found, elsewhere(cohort(1)[0])[::2], annotation=platform("q"))
    assert list(result.matches["row"]) == [id_.replace("p", "q") for id_ in found.features]


def test_a_rule_outside_the_model_is_refused(tmp_path):
    model = fit(*cohort(), label="kind").model
    for change in {"left": len(model.features)}, {"score": 3}, {"weight": "1"}:
        text = replace(model, rules=[replace(model.rules[0], **change)]).text()
        assert json.loads(text)["version"] == 3
        (tmp_path / "model.json").write_text(text)
        with pytest.raises(InputError, match=r"damaged.*rules"):
            Model.read(tmp_path)


@each_outcome
def test_pages_have_a_main_figure_and_no_undeclared_file(outcome):
    found, (expression, samples) = fit(*cohort(), **outcome), cohort(1)
    far = predict(found, expression + 9, samples, **known(outcome))
    for result in found, far:
        page = result.report()
        parts = [part for section in page.sections for part in section.parts]
        assert sum(getattr(part, "main", False) for part in parts) == 1
        files = {f"{name}.tsv" for name in page.tables} | {f"{name}.svg" for name in page.figures}
        assert files <= set(result.settings.WRITES)
        assert [text for figure in page.figures.values() for text in unreadable(figure)] == []
    assert ("survival" in found.report().figures) == ("survival" in outcome)


@pytest.mark.parametrize(
    "estimator", [PairClassifier(folds=2), PairFeatures(size=1, folds=2)], ids=repr
)
def test_scikit_learns_checks(estimator):
    results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_pairs_are_chosen_inside_a_pipeline():
    (expression, samples), noise = cohort(), cohort(effect=0)[0]
    pipeline = make_pipeline(PairFeatures(size=3, folds=2), StandardScaler(), LogisticRegression())
    for estimator in pipeline, PairClassifier(folds=2):
        assert cross_val_score(estimator, expression.T, samples["kind"], cv=3).mean() > 0.9
        assert cross_val_score(estimator, noise.T, samples["kind"], cv=3).mean() < 0.5
    chosen = PairFeatures(size=2).set_output(transform="pandas")
    table = chosen.fit_transform(expression.T, samples["kind"] == "b")
    for name in table:
        left, right = name.split(" - ")
        np.testing.assert_allclose(table[name], expression.loc[left] - expression.loc[right])
        assert "p06" <= left <= "p11"


@pytest.mark.parametrize("shared", [False, True])
def test_breast_cancer_from_one_platform_to_another(data, shared):
    def files(name):
        paths = [
            data / f"breast/{name}_{part}" for part in ("expr.tsv.gz", "samples.tsv", "probes.tsv")
        ]
        return dict(zip(("expression", "samples", "annotation"), paths, strict=True))

    old, new = files("vdx150"), files("nki150")
    old["shared_with"] = new["annotation"] if shared else None
    found = fit(**old, label="er", case=1, folds=None)
    result = predict(found, **new, label="er")
    assert result.is_far
    assert result.accuracy.auc > 0.96
    assert predict(found, **new, label="er", recalibrate=True).accuracy.balanced_error < 0.15
