"""Matching samples, choosing among them, and markers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mstknn import InputError
from mstknn.io import load, read_study
from mstknn.io.expression.opening import open_study
from mstknn.io.settings import Layout

IDS = ["007", "NA", "s3", "s4", "s5"]
MATRIX = pd.DataFrame([[1, 2, 3, 4, 5], [9, 7, 8, 5, 6]], ["g1", "g2"], IDS)
TABLE = """\
sample,MMSE,sex,group,site,ward
s5,30,M,control,x,1
s3,12.5,f,AD,x,2
007,4,M,AD,x,3
s4,NA,F,mild,x,4
NA,21,m,Control,x,high
"""


@given(st.permutations(range(5)))
def test_samples_are_matched_by_id(order):
    table = pd.DataFrame({"age": [10, 20, 30, 40, 50], "id": IDS}).iloc[order]
    for samples in (table, table.reset_index(drop=True), table.set_index("id")):
        assert load(MATRIX, samples, markers="age").markers["age"].tolist() == [10, 20, 30, 40, 50]


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        TABLE.replace(",", ";").replace(".", ","),
        TABLE.removeprefix("sample,"),
        "Clinical data\n\n" + TABLE.replace("s3", " S3 "),
        TABLE + "s9,1,M,AD,x,1\n",
    ],
)
def test_samples_without_the_marker_are_dropped_and_named(write, caplog, text):
    dataset = load(MATRIX, write(text), markers="mmse, sex", transform="log2")
    assert dataset.sample_ids == ["007", "NA", "s3", "s5"]
    assert dataset.markers.to_dict("list") == {"MMSE": [4, 21, 12.5, 30], "sex": [1, 1, 0, 1]}
    assert dataset.rows.read(0, 1).tolist() == [np.log2([1, 2, 3, 5]).tolist()]
    assert "no MMSE: s4" in caplog.text
    assert "f as 0 and M as 1" in caplog.text


def test_one_column_table_from_r(write):
    table = write('"age"\n"007" 1\n"NA" 2\n"s3" 3\n')
    assert load(MATRIX, table, markers="age").markers["age"].to_dict() == {
        "007": 1,
        "NA": 2,
        "s3": 3,
    }


def test_numeric_ids_are_not_mistaken_for_row_numbers(write):
    table = write('"","sample","age"\n"1",3,30\n"2",1,10\n"3",2,20\n')
    dataset = load(MATRIX.iloc[:, :3].set_axis([1, 2, 3], axis=1), table, markers="age")
    assert dataset.markers["age"].tolist() == [10, 20, 30]


def test_controls_count_as_zero(write):
    dataset = load(MATRIX, write(TABLE), markers=["group"], where="group!=mild")
    assert dataset.markers["group"].tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("sex=M", ["007", "NA", "s5"]),
        ("sample!=007", ["NA", "s3", "s4", "s5"]),
        ("Group = AD, mild", ["007", "s3", "s4"]),
        ("mmse>12", ["NA", "s3", "s5"]),
        ("sample!=NA", ["007", "s3", "s4", "s5"]),
        ("mmse!=4.0", ["NA", "s3", "s5"]),
        (["sample!=s3", "sample!=s4"], ["007", "NA", "s5"]),
    ],
)
def test_where(write, where, expected):
    dataset = load(MATRIX, write(TABLE), where=where)
    assert dataset.sample_ids == list(dataset.samples.index) == expected
    assert dataset.rows.read(0, 2).tolist() == MATRIX[expected].to_numpy().tolist()


def test_samples_as_rows_are_recognised(write):
    turned = write(MATRIX.T.assign(batch=[*"ppqqp"]).to_csv(), "turned.csv")
    for dataset in (load(turned, write(TABLE)), load(turned, transpose=True)):
        assert (dataset.feature_names, dataset.sample_ids) == (["g1", "g2"], IDS)
        assert dataset.rows.read(0, 2).tolist() == MATRIX.to_numpy().tolist()
        assert dataset.samples["batch"].tolist() == [*"ppqqp"]


def test_an_array_has_samples_numbered_from_zero():
    table = pd.DataFrame({"age": [3, 1, 4, 2, 0]})
    assert load(MATRIX.to_numpy(), table, markers="age").markers["age"].tolist() == [3, 1, 4, 2, 0]
    with pytest.raises(InputError, match="numbered from 0"):
        load(MATRIX.to_numpy(), table.add(70).set_axis(range(1, 6)), markers="age")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"markers": "braak"}, "no column 'braak'.*MMSE, sex"),
        ({"markers": "site"}, "'site'.*constant"),
        ({"markers": "sex", "where": "sex=M"}, "'sex'.*constant"),
        ({"markers": "group"}, "Too few samples.*AD .2."),
        ({"markers": "ward"}, "row NA, column ward: 'high'"),
        ({"where": "sex=F"}, "at least 3 samples"),
        ({"where": "sex!=X"}, "No sample.*sex=X"),
        ({"where": "mmse"}, "no condition"),
    ],
)
def test_mistaken_options(write, options, message):
    with pytest.raises(InputError, match=message):
        load(MATRIX, write(TABLE), **options)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,age\nA,1\nB,2\nC,3\n", r"\(A, B, C\) do not match.*\(007, NA, s3"),
        (TABLE + "s3,1,M,AD,x,1\n", "repeat.*s3"),
        (TABLE.replace("12.5", "12,5"), "row s3.*beyond the header"),
    ],
)
def test_mistaken_tables(write, text, message):
    with pytest.raises(InputError, match=message):
        load(MATRIX, write(text))


def test_markers_need_a_table():
    with pytest.raises(InputError, match="`samples`"):
        load(MATRIX, markers="age")


def test_categories_stay_categories_even_if_they_look_like_numbers():
    table = pd.DataFrame(
        {
            "leiden": pd.Categorical(["2", "10", "2", None, "0"], ["0", "2", "10"]),
            "batch": pd.Categorical([1.0, 2.0, 1.0, 3.0, 2.0]),
            "stage": pd.Categorical([*"LHLHH"], [*"LH"], ordered=True),
            "grade": pd.Categorical([1, 2, 3, 1, 2], ordered=True),
        },
        index=IDS,
    )
    samples = read_study(MATRIX, table).samples
    assert samples["leiden"].dtype == pd.CategoricalDtype(["0", "2", "10"], ordered=False)
    assert samples["leiden"].cat.codes.tolist() == [1, 2, 1, -1, 0]
    assert samples["batch"].tolist() == [*"12132"]
    assert samples["stage"].dtype == table["stage"].dtype
    assert samples["grade"].tolist() == [1, 2, 3, 1, 2]


def test_a_loaded_study_is_opened_without_a_copy(write):
    study = load(write(MATRIX.to_csv(), "m.csv"), write(TABLE), where="sex=M")
    matrix, table = open_study(study, None, Layout())
    assert matrix.rows is study.rows
    assert (matrix.source, matrix.feature_ids()) == ("m.csv", ["g1", "g2"])
    assert table.cells["MMSE"].to_dict() == {"007": 4, "NA": 21, "s5": 30}
