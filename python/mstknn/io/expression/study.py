"""Opening an expression matrix in any form, the right way round, with its samples."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import note
from mstknn._support.paths import FilePath, source_file, split_hdf5
from mstknn.io.expression.arrays import NpyFile, to_host
from mstknn.io.expression.columns import ids_beside_counter, names_a_counter
from mstknn.io.expression.gct import is_gct, parse_gct
from mstknn.io.expression.geo import is_geo, parse_geo
from mstknn.io.expression.hdf5 import from_anndata, read_h5ad, read_hdf5
from mstknn.io.expression.matrix import Axis, Matrix, from_frame, parse_matrix, without_summaries
from mstknn.io.expression.rows import ArrayRows, check_array
from mstknn.io.expression.samples import SampleSource, match_samples
from mstknn.io.settings import Layout
from mstknn.io.text.cells import are_row_numbers, as_text
from mstknn.io.text.files import extension, read_text
from mstknn.io.text.tables import Table

_IN_MEMORY = "the matrix"


@dataclass(frozen=True)
class Study:
    """An expression matrix as it was given, with what is known of its samples and features."""

    expression: pd.DataFrame  # Features by samples, float64; NaN where a value is missing.
    samples: pd.DataFrame = field(default_factory=pd.DataFrame)  # Indexed by sample id.
    genes: pd.DataFrame = field(default_factory=pd.DataFrame)  # Indexed by feature id.


def read_study(path: FilePath, samples: SampleSource = None, *, transpose: bool = False) -> Study:
    """Read a whole study into memory, dropping no sample or feature and changing no value.

    `path` is delimited text, a workbook, GCT, a GEO series matrix, GDS SOFT, h5ad, HDF5 or npy.
    `samples` is a sample table or a CLS file, whose columns join those that the study brings.
    """
    matrix, table = match_samples(open_matrix(path, transpose), samples, source_file(path))
    ids = matrix.feature_ids()
    values = matrix.transposed().rows.read(0, matrix.rows.shape[1]).T  # pandas' own layout.
    genes = pd.DataFrame(index=range(len(values))) if ids is None else matrix.features.table(ids)
    expression = pd.DataFrame(values, index=genes.index, columns=table.cells.index, copy=False)
    return Study(expression, table.cells, genes)


def open_study(expression: Any, samples: SampleSource, layout: Layout) -> tuple[Matrix, Table]:
    """The matrix, the right way round, and a typed row for each of its samples."""
    return match_samples(
        open_matrix(expression, layout.transpose), samples, source_file(expression)
    )


def open_matrix(expression: Any, transpose: bool = False) -> Matrix:
    """Whatever a user may pass as the expression matrix."""
    if isinstance(expression, str | os.PathLike):
        matrix = _from_file(os.fspath(expression))
    elif isinstance(expression, Study):
        matrix = _from_study(expression)
    elif isinstance(expression, pd.DataFrame):
        matrix = _from_dataframe(expression)
    elif hasattr(expression, "obs_names"):
        matrix = from_anndata(expression, _IN_MEMORY)
    else:
        is_hdf5 = type(expression).__module__.startswith("h5py")
        array = expression if is_hdf5 else to_host(expression)
        check_array(array, _IN_MEMORY)
        matrix = Matrix(ArrayRows(array), _IN_MEMORY)
    if 0 in matrix.rows.shape:
        raise InputError(f"There are no values in {matrix.source}. Give features by samples.")
    return matrix.transposed() if transpose else matrix


def _from_file(path: str) -> Matrix:
    source = Path(path).name
    if hdf5 := split_hdf5(path):
        return read_hdf5(*hdf5)
    if extension(path) == ".h5ad":
        return read_h5ad(path)
    if extension(path) == ".npy":
        return Matrix(ArrayRows(NpyFile(path)), source)
    text = read_text(path)
    if is_geo(text):
        return parse_geo(text, source)
    if is_gct(text):
        return parse_gct(text, source)
    return parse_matrix(text, source)


def _from_dataframe(frame: pd.DataFrame) -> Matrix:
    """Ids are the index, unless that merely counts and a column holds them, as in a file."""
    if frame.index.dtype.kind == "i" and names_a_counter(frame.index.name or ""):
        numbered = are_row_numbers(as_text(frame.index))  # Else it may be filtered, or real ids.
        place = ids_beside_counter(Table(frame, _IN_MEMORY), anywhere=numbered)
        if place is not None:
            note(f"The ids of {_IN_MEMORY} are taken from its column {frame.columns[place]!r}.")
            ids = pd.Index(as_text(frame.iloc[:, place]))
            others = [column for column in range(frame.shape[1]) if column != place]
            frame = frame.iloc[:, others].set_axis(ids, axis=0)
    return from_frame(Table(without_summaries(frame, _IN_MEMORY), _IN_MEMORY))


def _from_study(study: Study) -> Matrix:
    matrix = from_frame(Table(study.expression, _IN_MEMORY), whole=True)

    def described(axis: Axis, details: pd.DataFrame) -> Axis:
        details = details.set_axis(pd.Index(as_text(details.index)), axis=0)
        return Axis(axis.ids, details[~details.index.duplicated()].reindex(axis.ids))

    features = described(matrix.features, study.genes)
    return Matrix(matrix.rows, _IN_MEMORY, features, described(matrix.samples, study.samples))
