"""Text and .h5ad files are read in pieces, and give what they would give whole."""

import pickle
import tracemalloc

import anndata
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

from mstknn import InputError
from mstknn.io import load, reading_bytes
from mstknn.study.loading import read_study


@pytest.fixture
def small(monkeypatch):
    """Makes tiny inputs cross every boundary."""
    for name, value in {
        "opening.PIECE_BYTES": 200,
        "delimited.WIDE": 2,
        "arrays.SPOOL_BYTES": 500,
        "arrays.PART_VALUES": 20,
        "rows.BLOCK_VALUES": 30,
    }.items():
        monkeypatch.setattr(f"mstknn.io.expression.{name}", value)


def frame(seed, height, width, gaps=0.0):
    random = np.random.default_rng(seed)
    values = random.lognormal(3, 2, (height, width)).round(random.choice([0, 2, 14]))
    values[1:][random.random(values[1:].shape) < gaps] = np.nan
    return pd.DataFrame(values).add_prefix("g", axis=0).add_prefix("s", axis=1)


@settings(max_examples=15)
@given(
    st.integers(0, 999),
    st.integers(4, 13),
    st.sampled_from([0, 0.02, 0.7]),
    st.sampled_from(["\t.", ",.", ";,"]),
    st.sampled_from(["", "NA", "-"]),
    st.booleans(),
)
def test_text_in_pieces_equals_the_table(small, write, seed, width, gaps, marks, gap, turned):
    table = frame(seed, 50, width, gaps).rename({"g25": "SUM", "g40": "007"})
    saved = table.copy()
    saved.insert(0, "about", ["one; two, three" if row == 30 else "text" for row in range(50)])
    path = write(saved.to_csv(sep=marks[0], decimal=marks[1], na_rep=gap) + "Total\n")
    study = read_study(path, transpose=turned)
    pd.testing.assert_frame_equal(study.expression, table.T if turned else table, check_exact=True)
    assert list((study.samples if turned else study.genes)["about"]) == list(saved["about"])


def test_a_fault_in_a_late_piece_is_named(small, write):
    table = frame(0, 60, 9).astype(object)
    text = table.to_csv()
    with pytest.raises(InputError, match="line 52: 11 cells"):
        load(write(text.replace("g50,", "g50,1,")))
    table.loc["g50", "s4"] = "low"
    with pytest.raises(InputError, match="row g50, column s4: 'low'"):
        load(write(table.to_csv()))


def test_columns_that_start_empty_are_judged_by_all_rows(small, write):
    table = frame(0, 60, 4).assign(late=[None] * 55 + [1.5] * 5, notes=[None] * 59 + ["redo"])
    assert list(read_study(write(table.to_csv())).expression)[3:] == ["s3", "late"]


def test_a_series_matrix_in_pieces(small, write):
    table = frame(1, 60, 3).set_axis(["GSM1", "GSM2", "GSM3"], axis=1).rename_axis("ID_REF")
    text = (
        '!Series_summary\t"A long one"\n' * 40
        + f"!series_matrix_table_begin\n{table.to_csv(sep=chr(9))}!series_matrix_table_end\n"
    )
    rows = pickle.loads(pickle.dumps(load(write(text)).rows))
    np.testing.assert_array_equal(rows.read(0, 60), table)
    with pytest.raises(InputError, match="stops in the middle"):
        load(write(text[:-40]))


@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_matrix, scipy.sparse.csc_matrix])
def test_h5ad_in_parts_equals_the_array(small, tmp_path, layout):
    values = np.random.default_rng(0).poisson(0.6, (17, 23)).astype(np.float32)
    values[3] = values[:, 5] = values[-1] = 0
    obs, var = (pd.DataFrame(index=pd.Index(map(str, range(n)), object)) for n in values.shape)
    anndata.AnnData(layout(values), obs, var).write_h5ad(tmp_path / "a.h5ad")
    for transpose, expected in (False, values.T), (True, values):
        rows = load(tmp_path / "a.h5ad", transpose=transpose).rows
        for start, stop in (0, 99), (4, 5), (7, 15):
            np.testing.assert_array_equal(rows.read(start, stop), expected[start:stop])


def peak_of(job):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@pytest.mark.parametrize("shape", [(6000, 3), (700, 400), (20, 500)])
def test_text_stays_within_its_estimate(monkeypatch, write, shape):
    for name in (
        "opening.PIECE_BYTES",
        "arrays.SPOOL_BYTES",
    ):
        monkeypatch.setattr(f"mstknn.io.expression.{name}", 1 << 16)
    monkeypatch.setattr("mstknn.io.expression.rows.BLOCK_VALUES", 1 << 12)
    monkeypatch.setattr("mstknn.study.scale.BLOCK_VALUES", 1 << 12)
    header = "id" + "".join(f"\ts{column}" for column in range(shape[1]))
    path = write(header + "".join(f"\ng{row}" + "\t7" * shape[1] for row in range(shape[0])))
    load(write("id,a,b,c\ng,1,2,3\n", "imports.csv"))
    assert peak_of(lambda: load(path)) < reading_bytes(path) < 8 << 20


@pytest.mark.parametrize("order", "CF")
def test_rows_of_a_file_are_read_without_a_second_copy(tmp_path, monkeypatch, order):
    monkeypatch.setattr("mstknn.io.expression.rows.BLOCK_VALUES", 1 << 14)
    np.save(tmp_path / "a.npy", np.ones((600, 500), np.float32, order=order))
    rows = load(tmp_path / "a.npy", scale="linear").rows
    assert peak_of(lambda: rows.read(0, 600)) < 1.1 * 8 * 600 * 500


def test_the_ids_of_a_wide_array_are_counted(tmp_path):
    np.save(path := tmp_path / "a.npy", np.ones((4, 30_000), np.float32))
    assert peak_of(lambda: load(path)) < reading_bytes(path)
    assert reading_bytes(path, transpose=True) < 10_000
