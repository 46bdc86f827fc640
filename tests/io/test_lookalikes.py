"""Ids, samples, features and classes that look like something else."""

import h5py
import numpy as np
import pandas as pd
import pytest

from mstknn import InputError
from mstknn._support.paths import source_file
from mstknn.io import load, read_results, reading_bytes
from mstknn.io.expression.arrays import to_host
from mstknn.study.loading import read_study

IDS = ["Zoë", "b", "c", "d"]
GENES = [f"g{row}" for row in range(12)]
MATRIX = pd.DataFrame(np.random.default_rng(0).random((12, 4)).round(3), GENES, IDS)
SAMPLES = pd.DataFrame({"mmse": [10, 20, 30, 40]}, pd.Index(IDS, name="sample"))
NUMBERED = MATRIX.set_axis([1, 2, 3, 4], axis=1)
PROBES = [7892501 + 7 * row for row in range(12)]


def mmse(expression, samples):
    return load(expression, samples, markers="mmse").markers["mmse"].tolist()


@pytest.mark.parametrize("header", [",patient", "No.,mouse", "ID,sample"])
def test_a_counter_yields_to_ids(write, header):
    table = write(f"{header},mmse\n1,4,40\n2,3,30\n3,2,20\n4,1,10\n")
    assert mmse(NUMBERED, table) == [10, 20, 30, 40]


def test_a_counter_yields_to_incomplete_ids(write):
    assert mmse(NUMBERED, write(",sample,mmse\n1,9,90\n2,3,30\n3,2,20\n4,1,10\n")) == [10, 20, 30]


@pytest.mark.parametrize(("one", "other"), [("ID", "patient"), ("No.", "rank"), ("fish", "tank")])
def test_disagreeing_ids_are_named(write, one, other):
    with pytest.raises(InputError, match=f"disagree: {one} .* and {other} "):
        mmse(NUMBERED, write(f"{one},{other},mmse\n1,4,40\n2,3,30\n3,2,20\n4,1,10\n"))


def test_numbered_sample_frames():
    table = pd.DataFrame({"patient": [3, 2, 1, 0], "mmse": [40, 30, 20, 10]})
    assert mmse(MATRIX.set_axis(range(4), axis=1), table) == [10, 20, 30, 40]
    assert mmse(MATRIX.to_numpy(), table.assign(patient=[1, 2, 3, 4])) == [40, 30, 20, 10]
    assert mmse(NUMBERED, SAMPLES.set_axis(range(1, 5)).assign(stage=[1, 2, 2, 3]))[0] == 10
    with pytest.raises(InputError, match="do not match"):
        mmse(NUMBERED, SAMPLES.reset_index(drop=True))


@pytest.mark.parametrize("name", ["ID_REF", "Unnamed: 0", "EntrezID", "ENSG"])
def test_numeric_feature_ids(write, name):
    frame = MATRIX.set_axis(pd.Index(PROBES, name=name)).reset_index()
    numbered = write(frame.set_axis(range(1, 13)).to_csv())
    for expression in (frame, frame.assign(changed=True), numbered):
        dataset = load(expression)
        assert (dataset.sample_ids, dataset.feature_names) == (IDS, list(map(str, PROBES)))


def test_saved_row_numbers_are_not_a_sample(write):
    path = write(MATRIX.rename_axis("gene").reset_index().rename_axis("No.").to_csv())
    for expression in (path, pd.read_csv(path).rename(columns={"No.": "Unnamed: 0"})):
        dataset = load(expression)
        assert (dataset.sample_ids, dataset.feature_names) == (IDS, GENES)


def test_an_empty_column_is_no_sample(write):
    frame = MATRIX.assign(Notes=None)
    for expression in (frame, write(frame.to_csv())):
        assert load(expression, missing="impute").sample_ids == IDS


def test_a_listed_sample_is_never_set_aside(write):
    study = read_study(MATRIX.rename(columns={"b": "End"}), SAMPLES.rename({"b": "End"}))
    assert load(study).sample_ids == ["Zoë", "End", "c", "d"]
    with pytest.raises(InputError, match="column b: 'ND'"):
        load(write(MATRIX.assign(b=["ND"] * 9 + [1, 2, 3]).to_csv()), SAMPLES)


def test_transposed_genes_keep_any_name(write):
    frame = MATRIX.rename({"g1": "ID", "g2": "GI", "g3": "CHR"})
    path = write(frame.T.assign(Total=1.5).to_csv())
    for dataset in (load(path, SAMPLES), load(path, transpose=True)):
        assert dataset.feature_names == list(frame.index)
        assert dataset.rows.read(0, 12).tolist() == frame.to_numpy().tolist()


@pytest.mark.parametrize("name", ["Average", "Mean", "SUM"])
def test_summary_rows(write, name):
    assert load(write(MATRIX.to_csv() + f"{name},1,2,3,4\n")).feature_names == GENES


@pytest.mark.parametrize("units", ["", ",,-\n", "units,log2,\n", ",(log2),(raw)\n"])
def test_results_with_units_and_fences(write, units):
    results = read_results(write(f"```csv\ngene,logFC,pvalue\n{units}A,1,0.5\nB,NA,NA\n```\n"))
    assert list(results.index) == ["A", "B"]


@pytest.mark.parametrize(
    "classes", [["-", "+"], ["ER-", "ER+"], ["Controls", "AD"], ["low", "high"], ["non-AD", "AD"]]
)
def test_baselines(classes):
    dataset = load(MATRIX, SAMPLES.assign(group=classes * 2), markers="group,mmse")
    assert dataset.markers["group"].tolist() == [0, 1, 0, 1]
    assert dataset.settings["classes"] == {"group": classes}


@pytest.mark.parametrize(("ordered", "first"), [(True, "AD"), (False, "control")])
def test_categorical_order(ordered, first):
    group = pd.Categorical(["AD", "control"] * 2, ordered=ordered)
    dataset = load(MATRIX, SAMPLES.assign(group=group), markers="group")
    assert dataset.settings["classes"]["group"][0] == first


def test_accents_match_in_either_spelling():
    table = SAMPLES.rename({"Zoë": "Zoe\u0308"}).rename(columns={"mmse": "a\u0302ge"})
    assert load(MATRIX, table, markers="âge").markers.iloc[:, 0].tolist() == [10, 20, 30, 40]
    assert load(MATRIX, where="sample!=Zoe\u0308").sample_ids == IDS[1:]


def test_titles_and_notes_with_commas(write):
    noted = SAMPLES.assign(sex="M", note=["frozen, PMI 3h, RIN 7, ok\nrepeat", "", "", ""])
    for text in (noted.to_csv(), "Clinical data, 2004\n" + SAMPLES.to_csv()):
        assert mmse(MATRIX, write(text)) == [10, 20, 30, 40]


def test_one_workbook_for_both(tmp_path):
    path = tmp_path / "study.xlsx"
    with pd.ExcelWriter(path) as book:
        SAMPLES.to_excel(book, sheet_name="samples")
        MATRIX.to_excel(book, sheet_name="values")
    assert mmse(path, path) == [10, 20, 30, 40]


@pytest.mark.parametrize(
    "option", [{"samples": {}}, {"samples": IDS}, {"markers": 3}, {"where": 3}]
)
def test_wrong_types(option):
    with pytest.raises(InputError, match=f"{next(iter(option))}`? must be"):
        load(MATRIX, **option)


def test_sources(tmp_path, write):
    npy, hdf5, text = tmp_path / "a.npy", tmp_path / "a.h5", write(MATRIX.to_csv())
    np.save(npy, MATRIX)
    with h5py.File(hdf5, "w") as file:
        assert source_file(file.create_dataset("x", data=MATRIX)) == hdf5
    assert source_file(f"{hdf5}:/x") == hdf5
    assert source_file(np.asarray(np.load(npy, mmap_mode="r"))[1:]) == npy
    assert source_file(MATRIX) is None
    assert [reading_bytes(given) for given in (MATRIX, "absent.tsv")] == [0, 0]
    assert 0 < reading_bytes(npy) == reading_bytes(hdf5) < 10_000
    assert reading_bytes(text) > text.stat().st_size


def test_nullable_frames():
    frame = pd.DataFrame({"a": [1, None], "b": [0.5, 2]}).convert_dtypes()
    np.testing.assert_array_equal(to_host(frame), [[1, 0.5], [np.nan, 2]])
