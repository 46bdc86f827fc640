"""Opening a matrix, of expression or distances, in any form, and what memory that takes."""

import math
import os
from collections import Counter
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError
from mstknn._support.paths import FilePath, open_hdf5, split_hdf5
from mstknn._support.paths import source_file as source_file
from mstknn.io.expression import arrays
from mstknn.io.expression.columns import Request, matching
from mstknn.io.expression.delimited import FEWEST_LINES, PIECE_BYTES, from_frame, read_text_matrix
from mstknn.io.expression.matrix import Axis, Matrix
from mstknn.io.expression.rows import ArrayRows, check_array
from mstknn.io.expression.samples import SampleSource, SampleTables, match_samples
from mstknn.io.settings import Layout
from mstknn.io.text.cells import as_text, folded, to_numbers
from mstknn.io.text.files import OPENERS, WORKBOOKS, extension, read_pieces, read_text
from mstknn.io.text.layout import find_layout
from mstknn.io.text.tables import Table, parse_rows, plain_name

_IN_MEMORY = "the matrix"
_BINARY = (".h5ad", ".npy")

# Peak bytes of reading for each unit, as tests/io/test_streaming.py holds them.
_TEXT_COST = 34  # A byte of a piece of text. One-digit counts cost most.
_TEXT_COLUMN_COST = 3000  # pandas keeps several objects for each column of a piece.
_ID_COST = 300  # An id, and the tables that match it.
_STORED_VALUE_COST = 48  # Of a part of an .h5ad file.
_WORKBOOK_COST = 60  # A byte of a workbook, which is unpacked whole.
_LIBRARY_BYTES = 32 << 20  # For what is imported to read a workbook or an .h5ad file.
_PACKING = 6  # Bytes of text in a compressed byte; tables of measurements give 2 to 4.
_LOOK_BYTES = 1 << 16


def open_study(
    expression: Any, samples: SampleSource, layout: Layout, details: bool = False
) -> tuple[Matrix, Table]:
    """The matrix, the right way round, and a typed row for each of its samples."""
    tables = SampleTables.open(samples, source_file(expression), layout.sheet)
    matrix, table = match_samples(open_matrix(expression, Request(layout, tables, details)), tables)
    return matrix.uncensored(), table


def open_matrix(expression: Any, request: Request | None = None) -> Matrix:
    """Whatever a user may pass as the expression matrix."""
    request = request or Request()
    layout, is_path = request.layout, isinstance(expression, str | os.PathLike)
    is_text = is_path and not split_hdf5(expression) and extension(expression) not in _BINARY
    is_table = is_text or isinstance(expression, pd.DataFrame)
    for name, applies in ("sheet", is_text), ("header_row", is_text), ("id_column", is_table):
        if not applies and vars(layout)[name] is not None:
            raise InputError(f"`{name}` is for a table in a file, which this is not. Leave it out.")
    if not (extension(expression) == ".h5ad" if is_path else hasattr(expression, "obs_names")):
        arrays.refuse_layers(layout)
    if is_text:
        pieces = read_pieces(expression, layout.sheet, size=PIECE_BYTES, alone=True)
        matrix = read_text_matrix(pieces, Path(expression).name, request)
    elif is_table:
        matrix = from_frame(expression, _IN_MEMORY, request)
    else:
        matrix = _from_array(expression, layout)
    if 0 in matrix.rows.shape:
        raise InputError(f"There are no values in {matrix.source}. Give features by samples.")
    matrix = matrix.transposed() if layout.transpose else matrix
    if layout.columns and not is_table:
        names = dict(enumerate(matrix.sample_ids()))
        chosen = matching(names, layout.columns, request.samples, matrix.source)
        return matrix.only(list(chosen), list(chosen.values()))
    return matrix


def _from_array(given: Any, layout: Layout) -> Matrix:
    if isinstance(given, str | os.PathLike):
        if hdf5 := split_hdf5(given):
            return arrays.read_hdf5(*hdf5)
        if extension(given) == ".h5ad":
            return arrays.read_h5ad(given, layout)
        return Matrix(ArrayRows(arrays.NpyFile(given)), Path(given).name)
    if hasattr(given, "expression"):
        return _from_study(given)
    if hasattr(given, "obs_names"):
        return arrays.from_anndata(given, layout, _IN_MEMORY)
    array = given if type(given).__module__.startswith("h5py") else arrays.sliceable(given)
    check_array(array, _IN_MEMORY)
    return Matrix(ArrayRows(array), _IN_MEMORY)


def _from_study(study: Any) -> Matrix:
    """A study as it was read holds a DataFrame. A loaded one holds rows, which are not copied."""
    if isinstance(study.expression, pd.DataFrame):
        matrix = from_frame(study.expression, _IN_MEMORY, Request(whole=True))
    else:
        matrix = Matrix(study.rows, study.source, Axis(study.feature_ids), Axis(study.sample_ids))
    features = _described(matrix.features.ids, getattr(study, "genes", pd.DataFrame()))
    return replace(matrix, features=features, samples=_described(matrix.samples.ids, study.samples))


def _described(ids: list[str] | None, details: pd.DataFrame) -> Axis:
    """The ids, each with the row of `details` that it names."""
    if ids is None or details.columns.empty:
        return Axis(ids)
    details = details.set_axis(pd.Index(as_text(details.index)), axis=0)
    return Axis(ids, details[~details.index.duplicated()].reindex(ids))


def reading_bytes(expression: Any, transpose: bool = False) -> int:
    """An upper estimate of the memory that reading a matrix adds, without reading it.

    Values stream, so it grows only with the number of rows and samples that have to be named.
    Workbooks and UTF-16 text are the exception: they are read whole.

    Parameters
    ----------
    expression
        As for `load`.
    transpose
        Whether the file has a row for each sample.

    Returns
    -------
    int
        Bytes. It is 0 for data in memory, and for a file whose faults `load` will name.

    Examples
    --------
    >>> mstknn.datasets.demo().expression.to_csv("expression.csv")
    >>> mstknn.io.reading_bytes("expression.csv") < 20e6
    True
    """
    if not isinstance(expression, str | os.PathLike):
        return 0
    kind = extension(expression)
    with suppress(OSError, InputError, KeyError):
        if (hdf5 := split_hdf5(expression)) or kind == ".h5ad":
            return _hdf5_bytes(hdf5[0] if hdf5 else expression, not hdf5, transpose)
        path = Path(expression).expanduser()
        if kind == ".npy":
            return _ID_COST * arrays.NpyFile(path).shape[0 if transpose else 1]
        if kind in WORKBOOKS:
            return _LIBRARY_BYTES + _WORKBOOK_COST * path.stat().st_size
        return _text_bytes(path)
    return 0


def _text_bytes(path: Path) -> int:
    size = path.stat().st_size * (_PACKING if path.suffix.lower() in OPENERS else 1)
    with closing(read_pieces(path, size=_LOOK_BYTES)) as pieces:  # type: ignore[type-var]
        start = next(pieces, "")
    lines = [line for line in start.split("\n")[-100:] if line] or [""]
    length = max(sum(map(len, lines)) // len(lines), 1)
    width = max(line.count(separator) for line in lines[-3:] for separator in "\t,; ") + 1
    piece = max(len(start), min(size, max(PIECE_BYTES + length, 2 * FEWEST_LINES * length)))
    values = min(4 * size, arrays.SPOOL_BYTES)
    names = _ID_COST * (size // length) + _TEXT_COLUMN_COST * width
    return _TEXT_COST * piece + 2 * values + names


def _hdf5_bytes(path: FilePath, is_anndata: bool, transpose: bool) -> int:
    """For the ids beside a matrix and, since AnnData's values are sorted anew, a part of those."""
    with open_hdf5(Path(path).expanduser()) as file:
        shapes = arrays.dataset_shapes(file)
    if not is_anndata:
        axis = 0 if transpose else 1
        counts = [shape[axis] if len(shape) == 2 else shape[0] for shape in shapes.values()]
        return _ID_COST * sum(sorted(counts)[-3:])
    sizes = Counter[str]()
    for name, shape in shapes.items():
        sizes[name.partition("/")[0]] += math.prod(shape)
    values = max(sizes["X"], sizes["raw"], sizes["layers"])
    part = _STORED_VALUE_COST * min(values, arrays.PART_VALUES)
    spooled = 2 * min(16 * values, arrays.SPOOL_BYTES)
    return 2 * _LIBRARY_BYTES + part + spooled + _ID_COST * (sizes["obs"] + sizes["var"])


def read_distances(given: Any) -> np.ndarray:
    """From a file with names along both sides, a DataFrame or an array; in the order of its rows.

    One triangle may be left empty. The result is symmetric, and its diagonal is zero.
    """
    source, decimal = "the distance matrix", "."
    if isinstance(given, str | os.PathLike):
        text, source = read_text(given), Path(given).name
        table = parse_rows(text.encode(), find_layout(text, source))
        values, decimal = table.cells.iloc[:, 1:], table.decimal
        is_used = (values.columns != "") | values.notna().any().to_numpy()
        given = values.loc[:, is_used].set_axis(pd.Index(table.cells.iloc[:, 0]))
    if np.ndim(given) != 2 or len(set(np.shape(given))) != 1 or len(given) < 2:
        raise InputError(
            f"Distances must form a square of at least 2 rows; {source} has {np.shape(given)}."
        )
    frame = pd.DataFrame(given)
    names = as_text(frame.index)
    # R rewrites the punctuation in column names, so only the same names can be in another order.
    for key in folded, plain_name:
        rows, columns = list(map(key, names)), list(map(key, as_text(frame.columns)))
        if len(set(rows)) == len(rows) and set(rows) == set(columns):
            frame = frame.iloc[:, pd.Index(columns).get_indexer(pd.Index(rows))]
            break
    matrix = np.array([to_numbers(column, source, decimal) for _, column in frame.items()]).T
    matrix = np.where(np.isnan(matrix), matrix.T, matrix)
    np.fill_diagonal(matrix, np.nan_to_num(matrix.diagonal()))

    def refuse(wrong: np.ndarray, problem: str) -> None:
        if wrong.any():
            a, b = divmod(int(wrong.argmax()), len(names))
            raise InputError(f"In {source}, the distance from {names[a]} to {names[b]} {problem}.")

    refuse(~np.isfinite(matrix), "is missing or infinite. Give every distance")
    slack = 1e-6 * np.abs(matrix).max()
    refuse(np.diag(np.abs(matrix.diagonal()) > slack), "is not 0. Give distances, not similarities")
    refuse(matrix < -slack, "is negative. Give distances, not similarities")
    if not np.triu(matrix).any() or not np.tril(matrix).any():
        return matrix + matrix.T
    refuse(np.abs(matrix - matrix.T) > slack, "differs from the way back. Make them equal")
    return np.maximum(matrix, matrix.T)
