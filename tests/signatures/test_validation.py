"""The verdict, covariates, cohorts and baselines."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from mstknn import InputError
from mstknn.pages.verdict import Status
from mstknn.signatures import Accuracy, predict, signature
from mstknn.signatures.pairs import PairMethod

CLASSES, TIMED = {"label": "group", "case": "AD"}, {"survival": "days,event"}
each_method = pytest.mark.parametrize("method", ["pairs", "l1l2"])


def batches(seed=0, count=120, effect=0.0, shares=(0.2, 0.8), offset=1.0):
    """Every batch shifts every row, and has its own share of cases. G00 to G05 hold the effect."""
    rng, batch = np.random.default_rng(seed), np.arange(count) % len(shares)
    is_case = rng.random(count) < np.take(shares, batch)
    values = rng.normal(8, 1, (60, count)) + rng.normal(0, offset, (60, len(shares)))[:, batch]
    values[:6] += effect * is_case * np.array([1, -1] * 3)[:, None]
    table = {
        "group": np.where(is_case, "AD", "control"),
        "batch": np.array(list("abcd"))[batch],
        "days": rng.exponential(np.where(is_case, 1, 6)),
        "event": 1 * (rng.random(count) < 0.8),
        "memory": 30 - 10 * is_case + rng.normal(size=count),
    }
    ids = [f"S{seed}-{i}" for i in range(count)]
    return pd.DataFrame(values, [f"G{i:02}" for i in range(60)], ids), pd.DataFrame(table, ids)


def fit(*study, **options):
    folds = {} if "cohort" in options else {"folds": 4}
    return signature(*study, scale="log2", threads=1, progress=False, **folds | options)


def test_noise_passes_the_default_test_in_at_most_one_study_of_twenty():
    """Small studies of one strong factor, where the AUC of cross-validation strays most."""
    passed = 0
    for seed in range(60):
        expression, samples = batches(seed, 24, shares=(0.5, 0.5), offset=2)
        samples["group"] = np.random.default_rng(seed).permutation(["AD", "control"] * 12)
        passed += fit(expression, samples[["group"]], **CLASSES, folds=3).beats_chance
    assert passed <= 3


@pytest.mark.parametrize("method", ["pairs", "srda"])
def test_rows_that_tell_only_together_pass_it(method):
    logs, samples = batches(shares=(0.5,))
    shared = np.random.default_rng(1).normal(0, 30, 120)
    logs.loc["G00"] += shared + 4 * (samples["group"] == "AD")
    logs.loc["G01"] += shared
    options = {"method": method, "repeats": 1 if method == "srda" else None}
    found = fit(logs[:20], samples, **CLASSES, **options)
    assert found.signal_p == 2 / 120
    assert found.findings()[0].status is Status.FOUND
    assert "clearly better than that of the best single gene" in found.summary()


def test_a_signature_that_may_be_noise_beats_no_baseline():
    found = fit(*batches(effect=1, shares=(0.5,)), **CLASSES)
    assert "clearly better than that of" in found.summary()
    assert "clearly better than that of" not in replace(found, signal_p=0.5).summary()


def test_the_searches_of_shuffles_give_up_when_their_stage_ends(monkeypatch):
    """The stage ends at Ctrl-C as it does at its last shuffle."""
    fold_models, calls = PairMethod.fold_models, []
    monkeypatch.setattr(PairMethod, "fold_models", lambda *a: calls.append(a) or fold_models(*a))
    fit(*batches(), **CLASSES, method="pairs", permutations=1)
    with pytest.raises(InterruptedError):
        fold_models(*calls[0])


@each_method
def test_paired_samples_share_a_fold_unasked(method, caplog):
    expression, samples = batches(count=40, shares=(0, 1), offset=0)
    patients = np.arange(40) // 2
    expression += np.random.default_rng(1).normal(0, 3, (60, 20))[:, patients]
    samples = samples[["group"]].assign(patient=patients)
    found, stated, unrelated = (
        fit(expression, samples, **CLASSES, method=method, subject=subject)
        for subject in (None, "patient", "sample")
    )
    pd.testing.assert_frame_equal(found.samples, stated.samples)
    assert unrelated.auc < 0.25 < found.auc < 0.75  # Noise, which a partner turns upside down.
    assert caplog.text.count("Samples with the same patient are taken as repeats") == 1


def test_a_study_too_small_to_pass_says_so(study, find):
    found = find(*study(controls=3, cases=3, shift=9))
    assert (found.auc, found.findings()[0].status) == (1, Status.CANNOT_SUCCEED)


@each_method
@pytest.mark.parametrize("outcome", [CLASSES, TIMED], ids=["classes", "survival"])
def test_a_batch_is_named_and_can_be_taken_out(method, outcome):
    expression, samples = batches(shares=(0.1, 0.9))
    samples = samples.drop(columns=["group", "memory"] if outcome is TIMED else [])
    plain = fit(expression, samples, **outcome, method=method)
    assert plain.auc > 0.6
    assert list(plain.confounders) == ["batch"]
    assert 'adjust="batch"' in plain.summary().replace("'", '"')
    assert "may follow batch" in plain.model.cautions[0]

    studies = (batches(seed, shares=(0.1, 0.9)) for seed in range(6))
    adjusted = [fit(*study, **outcome, method=method, adjust="batch") for study in studies]
    assert np.mean([found.auc for found in adjusted]) == pytest.approx(0.5, abs=0.04)
    assert not any(found.beats_chance for found in adjusted)
    assert adjusted[0].baselines.set_index("model").iloc[:, 0]["the covariates alone"] > 0.6


def test_a_batch_that_is_the_outcome_is_named_too():
    expression, samples = batches(shares=(0, 1))
    samples = samples[["group", "batch"]].assign(code=samples["group"].str.lower())
    samples["ratio"] = [np.inf, *range(119)]
    found = fit(expression, samples, **CLASSES)
    assert list(found.confounders) == ["batch"]
    assert "cannot tell the two apart" in found.summary()
    assert "adjust=" not in found.summary()  # That would be refused.


@each_method
def test_a_true_effect_outlives_the_adjustment_and_its_consequences_are_not_named(method):
    found = fit(*batches(effect=1.5), **CLASSES, method=method, adjust="batch")
    assert found.beats_chance
    assert {f"G{i:02}" for i in range(6)} <= set(found.features)
    assert not fit(*batches(effect=1.5, shares=(0.5, 0.5)), **CLASSES, method=method).confounders


@each_method
@pytest.mark.parametrize("outcome", [CLASSES, TIMED], ids=["classes", "survival"])
def test_each_cohort_is_scored_by_the_model_of_the_others(method, outcome):
    expression, samples = batches(effect=1.5, shares=(0.3, 0.5, 0.7), offset=3)
    found = fit(expression, samples, **outcome, method=method, cohort="batch")
    cohorts, measure = found.report().tables["cohorts"], "auc" if outcome is CLASSES else "c_index"
    assert list(cohorts["cohort"]) == ["a", "b", "c"]
    assert cohorts[measure].mean() > (0.9 if outcome is CLASSES else 0.57)
    assert len(found.model.samples) == 120

    is_first = (samples["batch"] == "a").to_numpy()
    if outcome is CLASSES:
        scores, truth = found.samples["score"][is_first], samples["group"][is_first] == "AD"
        assert cohorts["auc"][0] == pytest.approx(roc_auc_score(truth, scores))
    columns = ["group", "days", "event"]
    samples.loc[is_first, columns] = samples.loc[is_first, columns][::-1].set_axis(
        samples.index[is_first]
    )
    again = fit(expression, samples, **outcome, method=method, cohort="batch")
    np.testing.assert_allclose(again.samples["score"][is_first], found.samples["score"][is_first])


@pytest.mark.parametrize(
    ("shares", "options", "message"),
    [
        ((0, 1), {"adjust": "batch"}, "fix group wholly"),
        ((0.5,), {"cohort": "batch"}, "one cohort"),
        ((0.5, 0), {"cohort": "batch"}, "Without the cohort a"),
        ((0.5, 0.5), {"cohort": "batch", "folds": 3}, "the cohorts are the folds"),
    ],
)
def test_designs_that_cannot_be_judged_are_refused(shares, options, message):
    with pytest.raises(InputError, match=message):
        fit(*batches(shares=shares), **CLASSES, **options)


@pytest.mark.parametrize("outcome", [CLASSES, TIMED], ids=["classes", "survival"])
def test_the_baselines_are_plain_fits_in_the_same_folds(outcome):
    expression, samples = batches(effect=1, shares=(0.5,))
    expression.loc["G00"] += 2 * (samples["group"] == "AD")
    found = fit(expression, samples, **outcome, method="pairs")
    values = found.baselines.set_index("model").iloc[:, 0]
    assert values["the signature"] == pytest.approx(found.auc)
    if outcome is CLASSES:
        y, folds = samples["group"] == "AD", PredefinedSplit(found.samples["fold"])
        genes = make_pipeline(SelectKBest(k=50), StandardScaler(), RidgeClassifier(3 * 90))
        scores = cross_val_predict(genes, expression.T, y, cv=folds, method="decision_function")
        assert values["a model of genes"] == pytest.approx(roc_auc_score(y, scores), abs=0.003)
    alone = fit(expression[:1], samples, **outcome, method="srda", repeats=1)
    assert values["the best single gene"] == pytest.approx(alone.auc, abs=0.01)
    np.testing.assert_allclose(found.baselines["difference"][1:], values.iloc[0] - values[1:])

    new, truth = batches(1, effect=1, shares=(0.5,))
    tested = predict(found, new, truth, **outcome).baselines.set_index("model").iloc[:, 0]
    expected = predict(alone, new, truth, **outcome).accuracy.concordance.value
    assert tested["the best single gene, G00"] == pytest.approx(expected)
    assert "a model of genes" in tested


def test_intervals_hold_the_true_auc_and_difference_also_for_repeated_samples():
    rng, labels, held = np.random.default_rng(0), np.arange(60) % 2, []
    subjects = np.repeat(np.arange(60), 3)
    for _ in range(300):
        first, second = (
            Accuracy(s, s > 0, labels[subjects], ("a", "b"), subjects=subjects)
            for s in (rng.normal(size=(2, 60)) + labels)[:, subjects]
        )
        (low, high), (_, least, most) = first.interval, first.lead_over(second)
        held.append((low < 0.76025 < high, least < 0 < most))
    assert np.mean(held, axis=0) == pytest.approx([0.95, 0.95], abs=0.035)


@pytest.mark.parametrize(
    ("names", "least"), [(("lapointe", "tomlins", "yu"), 0.91), (("crc551",), 0.79)]
)
def test_real_cohorts_left_out(data, names, least):
    if len(names) == 1:
        files = (data / f"microbiome/crc551_{part}" for part in ("abundance.tsv.gz", "samples.tsv"))
        options = {"label": "study_condition", "case": "CRC", "cohort": "study"}
    else:
        matrices, tables = (
            [pd.read_table(data / f"prostate/{name}_{part}", index_col=0) for name in names]
            for part in ("expr.tsv.gz", "samples.tsv")
        )
        tables = [table.assign(cohort=name) for name, table in zip(names, tables, strict=True)]
        files = pd.concat(matrices, axis=1), pd.concat(tables)
        options = {"label": "class", "case": "Primary", "cohort": "cohort", "scale": "log2"}
        options["where"] = "class!=Metastasis"
    assert signature(*files, method="pairs", **options).cohorts["auc"].mean() > least
