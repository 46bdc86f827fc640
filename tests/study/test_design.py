"""Shuffles and folds under subjects, blocks and covariates, and the refusal of hidden repeats."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import StratifiedKFold

from mstknn import InputError
from mstknn.study.covariates import confounders
from mstknn.study.design import Design
from mstknn.study.loading import load_study, with_subjects
from mstknn.study.outcome import Outcome
from mstknn.study.settings import Blocks, Covariates, LoadSettings, Subjects


@dataclass(frozen=True, kw_only=True)
class Testing(Subjects, Blocks, Covariates, LoadSettings):
    __test__ = False


def loaded(columns, keep_incomplete=False, values=None, **options):
    samples = pd.DataFrame(columns)
    if values is None:
        values = np.random.default_rng(0).lognormal(5, 1, (20, len(samples)))
    return load_study(Testing(values, samples, **options), keep_incomplete=keep_incomplete)


def shuffled(design, values, count=200):
    return values[design.shuffles([values], count, 0)[0].indices]


@given(st.lists(st.integers(1, 4), min_size=6, max_size=12), st.integers(0, 99))
def test_subjects_trade_an_outcome_between_them_whole(sizes, seed):
    rng = np.random.default_rng(seed)
    subjects = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    of_subjects = rng.normal(size=len(sizes))
    for row in shuffled(Design(subjects), of_subjects[subjects], 20):
        by_subject = pd.Series(row).groupby(subjects)
        assert (by_subject.nunique() == 1).all()
        assert sorted(by_subject.first()) == sorted(of_subjects)


def test_classes_can_keep_their_sizes():
    subjects = np.repeat(np.arange(12), np.arange(12) % 3 + 1)
    is_case = 1.0 * (subjects < 5)
    (shuffles,) = Design(subjects).shuffles([is_case], 50, 0, keep_sizes=True)
    assert set(is_case[shuffles.indices].sum(axis=1)) == {is_case.sum()}


def test_a_paired_outcome_is_shuffled_within_subjects():
    subjects, treated = np.arange(12) // 2, np.arange(12.0) % 2
    (shuffles,) = Design(subjects).shuffles([treated], 1000, 0)
    assert (subjects[shuffles.indices] == subjects).all()
    assert shuffles.is_complete
    assert len(np.unique(treated[shuffles.indices], axis=0)) == 2**6 - 1


def test_a_paired_outcome_and_one_between_subjects_are_both_shuffled():
    subjects = np.arange(24) // 2
    outcomes = [np.arange(24.0) % 2, 1.0 * (subjects < 6)]
    for values, shuffles in zip(outcomes, Design(subjects).shuffles(outcomes, 99, 0), strict=True):
        assert len(shuffles.indices) == 99
        assert len(np.unique(values[shuffles.indices], axis=0)) > 80


def test_subjects_stay_in_their_blocks_and_cohorts():
    subjects = np.arange(48) // 3
    design = Design(subjects, blocks=subjects % 2, cohorts=subjects // 8)
    (shuffles,) = design.shuffles([1.0 * subjects], 50, 0)
    assert (subjects[shuffles.indices] % 2 == subjects % 2).all()
    assert (subjects[shuffles.indices] // 8 == subjects // 8).all()


def test_an_outcome_with_gaps_is_shuffled_among_those_that_have_it():
    whole = np.arange(12.0)
    first, second = Design().shuffles([whole, np.where(whole < 3, np.nan, whole)], 30, 0)
    assert (np.sort(first.indices) == np.arange(12)).all()
    assert (np.sort(second.indices) == np.arange(9)).all()


@pytest.mark.parametrize("adjust", [[], ["age"]])
def test_shuffles_of_unequal_subjects_hold_their_level(adjust):
    rng, alarms = np.random.default_rng(0), 0
    subjects = np.repeat(np.arange(30), rng.integers(1, 6, 30))
    for _ in range(150):
        age, marker, row = rng.normal(size=(3, 30))[:, subjects]
        row += 0.3 * rng.normal(size=len(subjects))
        design = Design(subjects, covariates=pd.DataFrame({"age": age})[adjust])
        null = abs(np.corrcoef(row, shuffled(design, marker, 39))[0, 1:])
        alarms += (null >= abs(np.corrcoef(row, marker)[0, 1])).sum() <= 1
    assert alarms <= 14


def test_plain_folds_are_those_of_scikit_learn():
    labels = np.random.default_rng(0).integers(3, size=40)
    ours = Design().folds(Outcome("y", 1.0 * labels, ("a", "b", "c")), 4, 7)
    theirs = StratifiedKFold(4, shuffle=True, random_state=7).split(labels, labels)
    assert [list(held) for _, held in ours] == [list(held) for _, held in theirs]


def test_folds_keep_subjects_whole():
    subjects = np.arange(24) // 2
    design, outcome = Design(subjects), Outcome.of_numbers("y", 1.0 * (subjects < 4))
    splits = design.folds(outcome, 4, seed=1)
    assert sorted(np.concatenate([held for _, held in splits])) == list(range(24))
    assert not any(set(subjects[train]) & set(subjects[held]) for train, held in splits)
    with pytest.raises(InputError, match="5 folds need as many subjects"):
        design.check_folds(outcome, 5)


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("patient", np.arange(30) // 3),
        ("Donor ID", np.minimum(np.arange(30), 27)),
        ("who", [f"P{number // 3}" for number in range(30)]),
        ("unit", np.arange(30) // 3),
    ],
)
@pytest.mark.parametrize("options", [{}, {"adjust": True}])
def test_repeated_samples_need_their_subject(name, ids, options):
    columns = {name: ids, "group": np.where(np.arange(30) < 15, "case", "control")}
    options = {"markers": "group"} | dict.fromkeys(options, name)
    with pytest.raises(InputError, match=f'subject="{name}"'):
        loaded(columns, **options)
    assert loaded(columns, markers="group", subject=name).design.subjects is not None
    assert loaded(columns, markers="group", subject="sample").design.subjects is None


def test_columns_that_only_restate_or_pair_the_outcome_are_no_repeats():
    score = np.random.default_rng(0).integers(14, 31, 40)
    columns = {"score": score, "said": [f"{value} points" for value in score], "low": score < 22}
    columns |= {"patient": np.arange(40) // 2, "stage": np.digitize(score, [18, 22, 26])}
    assert loaded(columns, markers="score").outcome.name == "score"
    del columns["said"]
    assert loaded(columns, markers="low").outcome.name == "low"


@pytest.mark.parametrize(
    "coding", [pd.Categorical, lambda batch: pd.Categorical(batch.astype(str)), list]
)
def test_numbered_batches_are_classes(coding):
    rng, batch = np.random.default_rng(0), np.arange(48) % 6
    logs = rng.normal(8, 0.1, (20, 48)) + np.array([0, 3, -2, 1, -3, 2])[batch]
    study = loaded({"group": coding(batch)}, values=logs, scale="log2", adjust="group")
    assert study.adjusted().X.std(axis=0).max() < 0.15


def test_many_small_batches_are_classes_and_years_of_age_are_a_number():
    study = loaded(
        {"day": np.arange(96) % 16 + 1, "age": np.arange(96) % 31 + 40}, adjust="day,age"
    )
    assert len(study.design.regressors) == 16 + 1


def batched(**options):
    rng, batch = np.random.default_rng(0), np.arange(80) % 4
    is_case = rng.random(80) < np.array([0.1, 0.3, 0.7, 0.9])[batch]
    columns = {"day": [f"d{day}" for day in batch], "case": 1.0 * is_case}
    columns |= {"symptom": is_case + rng.normal(0, 0.5, 80), "age": rng.normal(50, 9, 80)}
    logs = rng.normal(8, 1, (60, 80)) + rng.normal(size=(60, 4))[:, batch]
    return loaded(columns, values=logs, scale="log2", markers="case", **options)


def test_a_confounder_goes_with_the_outcome_and_the_rows():
    plain, adjusted = batched(), batched(adjust="day")
    assert confounders(plain) == {"day": False}
    assert not confounders(adjusted)


@pytest.mark.parametrize(
    ("name", "count"), [("Patient ID", 15), ("patient_age_at_diagnosis", 1), ("PT", 1)]
)
def test_only_the_numbers_of_patients_are_classes(name, count):
    samples = pd.DataFrame({name: 50.0 + np.arange(20) % 15})
    assert len(Design.of(samples, {"adjust": [name]}).regressors) == count


def test_residuals_are_fitted_on_the_training_samples_alone():
    study, training = batched(adjust="day"), np.arange(60)
    residuals = pd.DataFrame(study.design.residuals(study.X, training)[training])
    np.testing.assert_allclose(residuals.groupby(training % 4).mean().std(), 0, atol=1e-9)
    changed = study.X + 5 * (np.arange(80) >= 60)[:, None]
    np.testing.assert_allclose(study.design.residuals(changed, training)[training], residuals)


def test_a_categorical_of_numbers_is_a_marker_of_classes():
    study = loaded({"leiden": pd.Categorical(np.arange(24) % 3)}, markers="leiden")
    assert list(study.outcomes) == ["leiden=0", "leiden=1", "leiden=2"]


def test_each_outcome_can_keep_its_own_samples():
    columns = {"a": [1, 2, 3, 4, None, 6], "b": ["x", None, "y", "x", "y", "y"]}
    columns |= {"t": [5, 4, None, 2, 1, 7], "e": [1, 1, 0, 0, 1, 0]}
    options = {"markers": "a,b", "survival": "t,e"}
    assert loaded(columns, **options).left_out == {"no a": ["4"], "no b": ["1"], "no t": ["2"]}
    study = loaded(columns, keep_incomplete=True, **options)
    assert study.rows.shape[1] == 6
    assert study.having("b").outcome.values.tolist() == [0, 1, 0, 1, 1]
    assert study.having("b").left_out == {"no b": ["1"]}
    assert study.having("survival").outcome.describe() == "3 events in 5 samples"


@pytest.mark.parametrize("time", ["death", "contact"])
def test_times_in_two_columns_are_refused_alone_and_taken_together(time):
    rng = np.random.default_rng(0)
    days, died = rng.integers(1, 900, 60), np.arange(60) % 3 > 0
    is_stray = np.arange(60) < 4
    columns = {
        "death": np.where(died | is_stray, days, np.nan),
        "contact": np.where(died, np.where(is_stray, days // 2, np.nan), days),
        "status": np.where(died, "Dead", "Alive"),
    }
    other = {"death": "contact", "contact": "death"}[time]
    with pytest.raises(InputError, match=f'survival="{time},{other},status"'):
        loaded(columns, survival=f"{time},status")
    survival = loaded(columns, survival=f"{time},{other},status").survival
    assert (survival["time"].tolist(), survival["event"].tolist()) == (list(days), list(died))


def test_a_second_time_is_no_other_column_and_unused_samples_may_lack_both():
    rng, is_tumour = np.random.default_rng(0), np.arange(90) < 40
    days, died = np.where(is_tumour, rng.integers(1, 900, 90), np.nan), np.arange(90) < 25
    columns = {"death": np.where(died, days, np.nan), "contact": np.where(died, np.nan, days)}
    columns |= {"status": 1.0 * died, "tissue": np.where(is_tumour, "tumour", "normal")}
    study = loaded(columns, survival="death,contact,status", where="tissue=tumour")
    assert study.outcome.describe() == "25 events in 40 samples"
    assert "contact" not in study.samples


UNEQUAL = np.repeat(np.arange(12), [1, 4, 2, 3, 1, 2, 4, 3, 2, 1, 3, 2])
THREES = np.arange(30) // 3
SCORES = np.random.default_rng(0).normal(size=12)


@pytest.mark.parametrize(
    ("name", "ids", "outcome"),
    [
        ("who", [f"M{id_}" for id_ in THREES[:18]], THREES[:18] < 3),
        ("who", [f"M{id_ // 8}" for id_ in range(80)], np.arange(80) < 40),
        ("who", [f"M{id_}" for id_ in UNEQUAL], SCORES[UNEQUAL]),
        ("record", UNEQUAL + 1, UNEQUAL < 6),
        ("record", 7 * UNEQUAL + 100, UNEQUAL % 2),
        ("patient", THREES, (THREES < 5) & (np.arange(30) > 0)),
        ("patient", THREES, SCORES[THREES] + np.arange(30) % 3 / 20),
    ],
    ids=["few", "large", "unequal", "numbered", "numbers", "one changes", "all drift"],
)
def test_repeats_are_noticed_however_they_are_laid_out(name, ids, outcome):
    with pytest.raises(InputError, match=f'subject="{name}"'):
        loaded({name: ids, "y": 1.0 * outcome}, markers="y")


@pytest.mark.parametrize(
    ("name", "column", "outcome"),
    [
        ("visit", [f"T{5 * step}" for step in THREES], 2.0**THREES),
        ("molar", 2.0**THREES, THREES),
        ("patient_age", 40 + UNEQUAL, UNEQUAL > 5),
        ("patient_age_years", 40 + UNEQUAL, UNEQUAL > 5),
        ("Condition", [f"drug{step}" for step in THREES], THREES % 2),
        ("patient", THREES, np.arange(30) % 3),
        ("arm", [f"{diet}_{age}" for diet in "ABC" for age in "024"] * 9, np.arange(81) % 3),
        ("bmi", 20.5 + UNEQUAL, UNEQUAL % 2),
    ],
)
def test_replicated_conditions_and_traits_are_no_repeats(name, column, outcome):
    assert loaded({name: column, "y": 1.0 * outcome}, markers="y").design.subjects is None


def test_a_column_called_sample_that_repeats_is_the_subject():
    columns = {"run": 1.0 * np.arange(30), "sample": [f"s{id_}" for id_ in THREES]}
    samples = pd.DataFrame(columns | {"y": 1.0 * (THREES < 5)}).rename(index="c{}".format)
    values = pd.DataFrame(np.random.default_rng(0).lognormal(5, 1, (9, 30)), columns=samples.index)
    with pytest.raises(InputError, match=r'subject="sample".*rename the column'):
        load_study(Testing(values, samples, markers="y"))
    study = load_study(Testing(values, samples, markers="y", subject="sample"))
    assert study.design.subjects.tolist() == THREES.tolist()


def test_platelets_are_no_plates():
    columns = {"platelets": np.arange(96) % 40 + 150, "plate": np.arange(96) % 16 + 150}
    assert len(loaded(columns, adjust="platelets,plate").design.regressors) == 1 + 16


def test_paired_samples_share_a_fold_unasked():
    columns = {"patient": np.arange(24) // 2, "tumour": np.arange(24) % 2}
    study = loaded(columns, markers="tumour")
    assert with_subjects(study, Subjects()).design.subjects.tolist() == list(columns["patient"])
    assert with_subjects(study, Subjects(subject="sample")).design.subjects is None


@pytest.mark.parametrize(
    "column",
    [
        {"batch_id": np.arange(24) // 4},
        {"patient_bmi": np.arange(24) // 2},
        {"patient_glucose": 4.5 + np.arange(24) // 2},
    ],
)
def test_batches_and_measurements_are_not_taken_as_patients(column):
    assert with_subjects(loaded(column), Subjects()).design.subjects is None


def test_one_of_two_classes_is_set_against_the_other_by_name():
    study = loaded({"class": ["Primary", "Normal"] * 4}, markers="class=Primary")
    assert study.outcome.classes == ("Normal", "Primary")
