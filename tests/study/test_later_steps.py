"""What one step knows of a study's depth, patients and batches still holds in the next."""

import numpy as np
import pandas as pd
import pytest

import mstknn
from mstknn import InputError, signatures

QUICK = {"permutations": 99, "folds": 0, "progress": False}
CLASSES = {"label": "group", "case": "case"}
IS_CASE = np.arange(40) % 2 == 1
LEVELS = np.random.default_rng(0).lognormal(2, 1.5, (200, 1))


def cohort(values, prefix, **columns):
    matrix = pd.DataFrame(values).add_prefix("g", axis=0).add_prefix(prefix)
    columns = {"group": np.where(IS_CASE, "case", "control")} | columns
    return matrix, pd.DataFrame(columns, matrix.columns)


def sequenced(seed, depths, levels=LEVELS, fold=1):
    """Counts, in which the first ten rows are higher in cases by that fold."""
    rng = np.random.default_rng(seed)
    means = levels * rng.gamma(10, 0.1, (len(levels), len(IS_CASE))) * depths
    means[:10, IS_CASE] *= fold
    return cohort(rng.poisson(means), f"s{seed}_")


def two_visits(**columns):
    """Noise, from 20 patients whose two samples are alike."""
    rng, patients = np.random.default_rng(0), np.arange(40) % 20
    values = rng.normal(size=(200, 20))[:, patients] + rng.normal(0, 1.2, (200, 40))
    columns |= {"patient": [f"P{number}" for number in patients], "visit": np.arange(40) // 20}
    return cohort(values, "s", **columns)


def test_a_joined_study_keeps_its_depths(tmp_path):
    matrices, tables = zip(*(sequenced(seed, 1 + 3 * IS_CASE) for seed in (1, 2)), strict=True)
    joined = mstknn.join(matrices, tables, out=tmp_path / "joined")
    assert "taken as counts" in joined.summary()
    files = tmp_path / "joined/expression.tsv", tmp_path / "joined/samples.tsv"
    options = {"markers": "group", "scale": "log2", "ops": "none", **QUICK}
    with pytest.raises(InputError, match=r'joined cohorts goes with group.*`transform="rarefy"`'):
        mstknn.screen(*files, **options)
    thinned = mstknn.join(matrices, tables, transform="rarefy")
    assert not mstknn.screen(thinned, **options)["significant"].any()


def test_depth_does_not_pass_for_a_models_accuracy():
    levels = np.vstack([np.ones((10, 1)), LEVELS])
    training = sequenced(1, 1, levels, fold=4)
    options = {"method": "srda", "size": 10, "repeats": 2, "transform": "tmm", "pseudocount": 1}
    model = signatures.signature(*training, **CLASSES, **options, progress=False)
    noise = sequenced(2, np.where(IS_CASE, 2, 0.3), levels)
    withheld = signatures.predict(model, *noise, label="group")
    assert withheld.accuracy is None
    assert '`transform="rarefy,log2"` and `pseudocount=1' in withheld.summary()
    remedy = {"transform": "rarefy,log2", "pseudocount": 1}
    assert not signatures.predict(model, *noise, label="group", **remedy).accuracy.beats_chance


def test_a_model_of_logs_evens_out_the_counts_of_another_platform():
    counts, samples = sequenced(1, 20, fold=2.5)
    model = signatures.signature(
        np.log2(counts + 1), samples, **CLASSES, scale="log2", progress=False
    )
    new = sequenced(2, 20 * np.geomspace(0.2, 5, 40), fold=2.5)
    assert signatures.predict(model, *new, label="group", recalibrate=True).accuracy.auc > 0.98


@pytest.mark.parametrize("subject", [None, "patient", "sample"])
def test_the_same_patients_cannot_confirm_what_they_chose(subject):
    study, options = two_visits(), {"scale": "log2", "subject": subject, "progress": False}
    hits = mstknn.screen(*study, markers="group", where="visit=0", **options | QUICK)
    again = mstknn.markers.validate(hits, *study, marker="group", where="visit=1", **options)
    assert bool(again.withheld) == (subject != "sample")
    model = signatures.signature(*study, **CLASSES, where="visit=0", method="pairs", **options)
    calls = signatures.predict(model, *study, label="group", where="visit=1")
    assert calls.table["trained_on"].tolist() == [subject != "sample"] * 20


def test_the_finest_column_of_ids_names_the_patients_even_with_a_gap(caplog):
    matrix, samples = two_visits(kit_id=[f"K{number % 5}" for number in range(40)])
    samples.loc["s0", "patient"] = None
    with mstknn.cluster(matrix, samples, scale="log2", progress=False) as run:
        subjects = run.study().design.subjects
        with pytest.raises(InputError, match='`subject="patient"`'):
            mstknn.markers.analyse(run, samples=samples, markers="group", **QUICK)
    assert "with the same patient are taken as repeats" in caplog.text
    assert len(set(subjects)) == 21
    assert (subjects[1:20] == subjects[21:]).all()


def test_a_loaded_study_keeps_its_transform_and_its_covariates():
    counts, samples = sequenced(1, np.geomspace(1, 3, 40), fold=3)
    samples["batch"] = np.repeat(["a", "b"], 20)
    loaded = signatures.load_cohort(counts, samples, **CLASSES, adjust="batch")
    found = signatures.signature(loaded, **CLASSES, transform="log2", pseudocount=1, folds=3)
    assert (found.model.transform, found.model.adjusted_for) == ("tmm,log2", ["batch"])
    hits = mstknn.screen(loaded, markers="group", ops="none", **QUICK)
    assert "adjusted for batch" in mstknn.markers.report(hits).summary()
