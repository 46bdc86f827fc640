"""Arrays in memory and in files, which must stream."""

import tracemalloc

import h5py
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mstknn import InputError
from mstknn.io import load
from mstknn.io.expression.arrays import to_host
from mstknn.io.expression.rows import as_rows
from mstknn.study.loading import read_study

VALUES = np.arange(35).reshape(7, 5)


def save(folder, values, kind):
    if kind == "h5":
        with h5py.File(folder / "a.h5", "w") as file:
            file["any/name"] = values
        return folder / "a.h5"
    np.save(folder / "a.npy", np.asarray(values, order=kind))
    return folder / "a.npy"


@given(
    st.sampled_from(["C", "F", "h5"]),
    st.sampled_from(["<f8", ">f4", "<i2", "u1"]),
    st.booleans(),
    st.integers(0, 8),
    st.integers(0, 8),
)
def test_any_span_of_a_file(tmp_path, kind, dtype, transpose, start, count):
    rows = load(save(tmp_path, VALUES.astype(dtype), kind), transpose=transpose).rows
    block = rows.read(start, start + count)
    assert block.dtype == np.float64
    assert block.flags.c_contiguous
    np.testing.assert_array_equal(block, (VALUES.T if transpose else VALUES)[start : start + count])


@pytest.mark.parametrize(("kind", "transpose"), [("C", False), ("F", False), ("h5", True)])
def test_files_stream_and_equal_the_array(tmp_path, monkeypatch, kind, transpose):
    monkeypatch.setattr("mstknn.io.expression.rows.BLOCK_VALUES", 1 << 14)
    monkeypatch.setattr("mstknn.study.scale.BLOCK_VALUES", 1 << 14)
    values = np.random.default_rng(0).lognormal(5, 2, (40_000, 32))
    values[::3, 1] = np.nan
    path = save(tmp_path, values.T if transpose else values, kind)
    options = {"missing": "impute", "transform": "cpm", "top": 500, "where": "sample!=0"}
    expected = load(values, **options)

    tracemalloc.start()
    dataset = load(path, transpose=transpose, **options)
    chosen = dataset.rows.read(0, 500)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < values.nbytes / 5
    np.testing.assert_array_equal(chosen, expected.rows.read(0, 500))
    np.testing.assert_array_equal(dataset.source_rows, expected.source_rows)


def test_hdf5_ids_orient_the_matrix_and_a_name_chooses_among_several(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update(raw=VALUES.T, scaled=2 * VALUES, genes=[*"abcdefg"], samples=[*"vwxyz"])
    with pytest.raises(InputError, match=r"raw, scaled.*a\.h5:/raw"):
        read_study(tmp_path / "a.h5")
    expected = pd.DataFrame(VALUES.astype(float), [*"abcdefg"], [*"vwxyz"])
    pd.testing.assert_frame_equal(read_study(f"{tmp_path}/a.h5:/raw").expression, expected)


@pytest.mark.parametrize("kind", ["C", "h5"])
def test_file_cut_short(tmp_path, kind):
    path = save(tmp_path, VALUES, kind)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match="cannot be read"):
        load(path)


def test_as_rows_changes_nothing(tmp_path):
    values = np.array([[np.nan, 1], [np.inf, 2]], np.float32)
    with h5py.File(save(tmp_path, values, "h5")) as file:
        for array in (values, np.load(save(tmp_path, values, "F"), "r"), file["any/name"]):
            np.testing.assert_array_equal(as_rows(array).read(0, 2), values)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (VALUES[0], "2-D"),
        (VALUES * 1j, "real numbers"),
        (VALUES[:0], "no values"),
        ([[1], []], "2-D"),
    ],
)
def test_arrays_that_are_no_matrix(array, message):
    with pytest.raises(InputError, match=message):
        load(array)


def test_to_host_takes_dlpack_and_masks():
    class Foreign:
        def __dlpack__(self, **options):
            return VALUES.__dlpack__(**options)

        def __dlpack_device__(self):
            return VALUES.__dlpack_device__()

    np.testing.assert_array_equal(to_host(Foreign()), VALUES)
    np.testing.assert_array_equal(to_host(np.ma.masked_equal([1, 2], 2)), [1, np.nan])


def test_a_dataframe_is_neither_copied_nor_changed():
    frame = pd.DataFrame(VALUES * 1.5, [*"abcdefg"], [*"vwxyz"])
    before = frame.copy()
    assert np.shares_memory(load(frame).rows.array, frame.to_numpy())
    pd.testing.assert_frame_equal(frame, before)


def test_dataframe_with_its_ids_in_a_column():
    frame = pd.DataFrame({"gene": ["x", "y"], "a": [1, 2], "b": ["3", "NA"], "c": [5.5, 6]})
    dataset = load(frame, missing="impute")
    assert dataset.feature_names == ["x", "y"]
    assert dataset.rows.read(0, 2).tolist() == [[1, 3, 5.5], [2, 4, 6]]
