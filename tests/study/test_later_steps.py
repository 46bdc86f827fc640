"""What one step knows of a study's depth, patients and batches still holds in the next."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import mstknn
from mstknn import InputError, signatures
from mstknn.study.covariates import confounders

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


def in_two_batches(seed):
    """Noise. Batch b holds most cases, and shifts every row."""
    rng = np.random.default_rng(seed)
    in_b = (np.arange(40) < 6) != IS_CASE
    values = 8 + rng.normal(size=(200, 40)) + rng.normal(0, 2, (200, 1)) * in_b
    return cohort(values, f"s{seed}_", batch=np.where(in_b, "b", "a"))


def test_every_test_names_a_batch_that_goes_with_the_outcome():
    first, study = in_two_batches(1), in_two_batches(2)
    options = {"scale": "log2", "progress": False}
    modules = mstknn.modules.modules(*first, markers="group", **options)
    results = [
        modules,
        mstknn.markers.validate(modules, *study, marker="group", **options),
        mstknn.markers.validate(["g1-g2"], *study, marker="group", independent=True, **options),
        mstknn.markers.select(*study, **CLASSES, **options, time_limit=1),
    ]
    for result in results:
        assert "group goes with batch" in result.summary()
    adjusted = mstknn.modules.modules(*first, markers="group", adjust="batch", **options)
    assert not adjusted.cautions


@pytest.mark.parametrize("labs", [np.where(IS_CASE, "north", "south"), np.arange(40) % 4])
def test_a_column_that_fixes_the_outcome_is_named_without_a_remedy(labs):
    rng = np.random.default_rng(0)
    values = 8 + rng.normal(size=(200, 40)) + rng.normal(size=(200, 4))[:, pd.factorize(labs)[0]]
    found = mstknn.modules.modules(
        *cohort(values, "s", lab=labs), markers="group", scale="log2", progress=False
    )
    assert found.cautions == ["These samples cannot tell group apart from lab."]


def test_repeated_samples_make_no_confounder_of_a_random_column():
    rng, patients = np.random.default_rng(0), np.arange(96) % 16
    matrix = pd.DataFrame(8 + rng.normal(size=(100, 16))[:, patients] + rng.normal(size=(100, 96)))
    samples = pd.DataFrame(rng.normal(size=(16, 40))[patients]).add_prefix("trait")
    samples = samples.assign(patient=patients, group=np.where(patients % 2, "case", "control"))
    study = signatures.load_cohort(matrix, samples, **CLASSES, subject="patient", scale="log2")
    assert not confounders(study)


def test_a_column_of_barcodes_is_never_fitted():
    rng, count = np.random.default_rng(0), 3000
    samples = pd.DataFrame({"y": rng.normal(size=count), "code": map("c{}".format, range(count))})
    study = mstknn.io.load(rng.normal(size=(5, count)), samples, markers="y", scale="log2")
    confounders(study)  # Its imports are not to count.
    tracemalloc.start()
    confounders(study)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < count**2


def test_patients_stay_classes_in_a_store_that_adjusted_for_them():
    matrix, samples = two_visits()
    options = {"markers": "visit", "adjust": "patient", "scale": "log2", "progress": False}
    with mstknn.cluster(matrix, samples, where="sample!=s0,s1,s2", **options) as run:
        assert len(run.study().design.regressors) == 20


def joined_noise(cases, **columns):
    """Two cohorts, in each of which every row has a level of its own."""
    rng, matrices, tables = np.random.default_rng(0), [], []
    for name, count in zip("ab", cases, strict=True):
        values = rng.normal(8, 1.5, (200, 1)) + rng.normal(0, 0.5, (200, 40))
        group = np.where(np.arange(40) < count, "case", "control")
        matrix, table = cohort(values, name, group=group, **columns)
        matrices.append(matrix)
        tables.append(table)
    return mstknn.join(matrices, tables, scale="log2", names="a,b")


def test_predict_compares_joined_samples_within_their_cohorts():
    counts, samples = sequenced(1, 20, fold=3)
    options = {"scale": "log2", "method": "pairs", "progress": False}
    model = signatures.signature(np.log2(counts + 1), samples, **CLASSES, **options)
    joined = joined_noise((36, 4))
    tested = signatures.predict(model, joined, label="group", recalibrate=True).accuracy
    assert tested.cohorts.tolist() == [0] * 40 + [1] * 40
    assert tested.interval[0] < 0.5 < tested.interval[1]
    deep = joined.samples.assign(joined_depth=np.where(joined.samples["group"] == "case", 2, 1))
    assert "depth" in signatures.predict(model, joined.expression, deep, label="group").why_untested
    apart = signatures.predict(model, joined_noise((40, 0)), label="group")
    assert "no two samples of one cohort" in apart.why_untested
    with pytest.raises(InputError, match="joined before"):
        mstknn.join([joined, counts])


def test_platforms_are_no_part_of_a_pathways_fold_changes():
    joined, made = joined_noise((24, 17)), mstknn.subpathways.example()
    matrix = joined.expression.set_axis([f"G{number:04}" for number in range(1, 201)])
    planted = matrix.index.intersection(made.planted["tumour"])
    matrix.loc[planted] += 1.5 * (joined.samples["group"] == "case").to_numpy()
    options = {"pathways": made.pathways, "scale": "log2", "permutations": 99, "progress": False}
    found = mstknn.subpathways.subpathways(matrix, joined.samples, **CLASSES, **options)
    changes = found.extraction.perturbation.contrast.genes["log2fc"]
    np.testing.assert_allclose(changes, 1.5 * changes.index.isin(planted), atol=0.45)


@pytest.mark.parametrize("unknown", [False, True])
def test_neither_a_number_in_another_cohort_nor_a_gap_makes_the_same_patient(unknown):
    joined = joined_noise((20, 20), patient=["?" if unknown else "1", *map(str, range(2, 41))])
    first = mstknn.io.load(joined, where="cohort=a", scale="log2")
    assert first.choosers()["chosen with samples"] == first.sample_ids


def test_a_model_of_counts_needs_whole_libraries():
    options = {"method": "srda", "size": 5, "repeats": 2, "transform": "tmm", "pseudocount": 1}
    found = signatures.signature(*sequenced(1, 1, fold=4), **CLASSES, **options, progress=False)
    with pytest.raises(InputError, match="counts of all genes"):
        signatures.predict(found, sequenced(2, 1)[0].loc[found.features])


def test_a_model_of_most_of_a_small_panel_takes_that_panel():
    levels = np.repeat([[200], [20_000]], (12, 4), axis=0)
    options = {"method": "srda", "size": 10, "repeats": 2, "transform": "tmm", "pseudocount": 1}
    depths = np.geomspace(1, 4, 40)
    found = signatures.signature(*sequenced(1, depths, levels, fold=2), **CLASSES, **options)
    calls = signatures.predict(found, *sequenced(2, depths, levels, fold=2), label="group")
    assert calls.accuracy.auc > 0.9


def test_lists_of_the_same_patients_are_no_replication():
    options = {"scale": "log2", "method": "srda", "size": 10, "repeats": 2, "progress": False}
    lists = [
        signatures.signature(*two_visits(), **CLASSES, where=f"visit={visit}", **options)
        for visit in (0, 1)
    ]
    sets = {"first": [f"g{number}" for number in range(50)]}
    assert "share 40 sample ids" in mstknn.enrichment.integrate(lists, sets).summary()


@pytest.mark.parametrize(
    ("first", "second", "case"),
    [
        (("NDC", "AD"), ("NDC", "AD"), "AD"),
        (("Normal", "MCI"), ("MCI", "AD"), "AD"),
        (("Control", "AD"), ("Control", "AD"), "Control"),
        ((0, 1), (1, 2), 2),
        ((0, 1), (0, 1), 0),
    ],
)
def test_a_direction_follows_the_classes_and_not_their_codes(first, second, case):
    def study(seed, names, shift):
        values = np.random.default_rng(seed).normal(8, 1, (20, 40))
        values[0] += shift * IS_CASE
        return cohort(values, f"s{seed}_", group=np.take(names, IS_CASE))

    options = {"scale": "log2", "progress": False}
    hits = mstknn.screen(*study(1, first, 3), markers="group", ops="none", **options | QUICK)
    for shift in 3, -3:
        new = study(2, second, shift)
        found = mstknn.markers.validate(hits, *new, label="group", case=case, best=1, **options)
        assert found.table["confirmed"].tolist() == [shift > 0]


def test_two_runs_say_that_a_class_changed_sides(caplog):
    values = np.random.default_rng(0).normal(8, 1, (20, 40))
    studies = [cohort(values, "s", group=np.where(IS_CASE, "AD", c)) for c in ("NDC", "Control")]
    options = {"markers": "group", "scale": "log2", "progress": False}
    with mstknn.cluster(*studies[0], **options) as a, mstknn.cluster(*studies[1], **options) as b:
        mstknn.markers.compare_runs(a, b, progress=False)
    assert "higher in AD in just one of the two studies" in caplog.text


@pytest.mark.parametrize("ops", ["none", "ratio"])
def test_a_store_that_adjusted_for_numbered_patients_finds_a_paired_effect(ops):
    rng, patients = np.random.default_rng(0), np.arange(24) // 2
    matrix = pd.DataFrame(
        8 + rng.normal(size=(150, 12))[:, patients] + rng.normal(0, 0.4, (150, 24))
    )
    matrix.iloc[:8, 1::2] += 3
    samples = pd.DataFrame({"patient": 101 + patients, "treated": np.arange(24) % 2})
    options = {"markers": "treated", "adjust": "patient", "scale": "log2", "progress": False}
    with mstknn.cluster(matrix, samples, ops=ops, **options) as run:
        assert len(run.study().design.regressors) == 12
        assert mstknn.markers.analyse(run, progress=False).hits["significant"].sum() >= 8


@pytest.mark.parametrize("options", [{"adjust": "batch", "top": 50}, {"top": 8}])
def test_a_store_knows_its_samples_by_the_values_that_it_was_given(options):
    matrix, samples = in_two_batches(1)
    shared = {"scale": "log2", "progress": False}
    with mstknn.cluster(matrix, samples, markers="group", **options, **shared) as run:
        choosers = run.study().choosers()
    renamed = mstknn.io.load(matrix.add_prefix("other_"), scale="log2")
    assert len(renamed.recurring(choosers["fingerprints"])) == 40


def timed(seed, count=40):
    """Survival, in which the first row is a risk."""
    rng = np.random.default_rng(seed)
    values = rng.normal(8, 1, (20, count))
    matrix = pd.DataFrame(values).add_prefix("g", axis=0).add_prefix(f"s{seed}_")
    columns = {
        "months": rng.exponential(np.exp(8 - values[0])),
        "died": 1 * (rng.random(count) < 0.8),
    }
    return matrix, pd.DataFrame(columns, matrix.columns)


def test_copies_of_a_patient_do_not_narrow_a_hazard_ratio():
    matrix, samples = timed(1, 80)
    samples["patient"] = samples.index
    thrice = [
        pd.concat([part.add_suffix(f"_{n}", axis=0) for n in range(3)])
        for part in (matrix.T, samples)
    ]
    options = {"survival": "months,died", "subject": "patient"}
    model = signatures.signature(
        *timed(2, 80), survival="months,died", scale="log2", method="pairs", progress=False
    )
    widths = []
    for study in (matrix, samples), (thrice[0].T, thrice[1]):
        hit = mstknn.screen(*study, **options, scale="log2", ops="none", **QUICK).iloc[0]
        _, low, high = signatures.predict(model, *study, **options).accuracy.hazard_ratio
        widths.append(np.log([hit["hazard_high"] / hit["hazard_low"], high / low]))
    np.testing.assert_allclose(*widths, rtol=0.05)


def test_a_c_index_never_compares_times_across_cohorts():
    matrix, samples = timed(1)
    samples["site"] = np.repeat(["a", "b"], 20)
    longer = samples.assign(months=samples["months"] * np.repeat([1, 100], 20))
    options = {"survival": "months,died", "cohort": "site", "scale": "log2", "ops": "none", **QUICK}
    indices = [mstknn.screen(matrix, table, **options)["c_index"] for table in (samples, longer)]
    np.testing.assert_allclose(*indices)


def test_predict_minds_no_gaps_of_samples_that_are_left_out():
    options = {"survival": "months,died"}
    model = signatures.signature(*timed(1), **options, scale="log2", method="pairs", progress=False)
    matrix, samples = timed(2, 200)
    samples["site"] = np.repeat(["a", "b"], 100)
    samples.loc[(samples["site"] == "b") & (samples["died"] == 1), "months"] = np.nan
    assert len(signatures.predict(model, matrix, samples, **options, where="site=a").table) == 100


def test_predict_takes_no_unknown_class_for_the_controls(caplog):
    values = np.random.default_rng(0).normal(8, 1, (20, 40))
    values[0] += 3 * IS_CASE
    options = {"label": "group", "case": 1, "scale": "log2", "progress": False}
    model = signatures.signature(*cohort(values, "s", group=1 * IS_CASE), **options)
    matrix, samples = cohort(values[:, ::-1] + 0.01, "new", group=2 - IS_CASE)
    with pytest.raises(InputError, match="knows 1 and 0, but not 2"):
        signatures.predict(model, matrix, samples, label="group")
    matrix = matrix.rename({"g19": "g0"})
    found = signatures.predict(
        model, matrix, samples, label="group", case=2, independent=True, missing="impute"
    )
    assert found.accuracy.auc > 0.9
    assert "several rows for g0" in caplog.text


@pytest.mark.parametrize(("case", "batch"), [("b,c", "bc"), ("b", "ac"), ("b,c", "x")])
def test_a_batch_that_lacks_a_side_is_scored_and_not_tested(case, batch):
    values = np.random.default_rng(0).normal(8, 1, (20, 40))
    training = cohort(values, "s", group=np.resize(list("abc"), 40))
    options = {"against_rest": True, "scale": "log2", "method": "pairs", "progress": False}
    model = signatures.signature(*training, label="group", case=case, **options)
    new = cohort(values, "new", group=np.resize(list(batch), 40))
    found = signatures.predict(model, *new, label="group", independent=True)
    assert (len(found.table), found.accuracy) == (40, None)
