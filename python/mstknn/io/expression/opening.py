"""Opening an expression matrix in any form, the right way round, with its samples."""

import os
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.paths import source_file, split_hdf5
from mstknn.io.expression.arrays import NpyFile, sliceable
from mstknn.io.expression.columns import Request, matching
from mstknn.io.expression.delimited import PIECE_BYTES, from_frame, from_text, resized
from mstknn.io.expression.gct import is_gct, parse_gct
from mstknn.io.expression.geo import is_geo, parse_geo
from mstknn.io.expression.hdf5 import from_anndata, read_h5ad, read_hdf5, refuse_layers
from mstknn.io.expression.matrix import Axis, Matrix
from mstknn.io.expression.rows import ArrayRows, check_array
from mstknn.io.expression.samples import SampleSource, SampleTables, match_samples
from mstknn.io.settings import Layout
from mstknn.io.text.cells import as_text
from mstknn.io.text.files import extension, read_pieces
from mstknn.io.text.tables import Table

_IN_MEMORY = "the matrix"
_BINARY = (".h5ad", ".npy")


def open_study(
    expression: Any, samples: SampleSource, layout: Layout, details: bool = False
) -> tuple[Matrix, Table]:
    """The matrix, the right way round, and a typed row for each of its samples."""
    tables = SampleTables.open(samples, source_file(expression), layout.sheet)
    return match_samples(open_matrix(expression, Request(layout, tables, details)), tables)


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
        refuse_layers(layout)
    if is_text:
        matrix = _from_text(expression, request)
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


def _from_text(path: Any, request: Request) -> Matrix:
    pieces = resized(read_pieces(path, request.layout.sheet, size=PIECE_BYTES, alone=True))
    source = Path(path).name
    text = next(pieces, "")
    parse = parse_geo if is_geo(text) else parse_gct if is_gct(text) else None
    if parse is None:
        return from_text(chain([text], pieces), source, request)
    layout = replace(request.layout, header_row=None)  # These formats say where their header is.
    return parse(text, pieces, source, replace(request, layout=layout))


def _from_array(given: Any, layout: Layout) -> Matrix:
    if isinstance(given, str | os.PathLike):
        if hdf5 := split_hdf5(given):
            return read_hdf5(*hdf5)
        if extension(given) == ".h5ad":
            return read_h5ad(given, layout)
        return Matrix(ArrayRows(NpyFile(given)), Path(given).name)
    if hasattr(given, "expression"):
        return _from_study(given)
    if hasattr(given, "obs_names"):
        return from_anndata(given, layout, _IN_MEMORY)
    array = given if type(given).__module__.startswith("h5py") else sliceable(given)
    check_array(array, _IN_MEMORY)
    return Matrix(ArrayRows(array), _IN_MEMORY)


def _from_study(study: Any) -> Matrix:
    """A study as it was read holds a DataFrame. A loaded one holds rows, which are not copied."""
    if isinstance(study.expression, pd.DataFrame):
        matrix = from_frame(study.expression, _IN_MEMORY, Request(), whole=True)
    else:
        matrix = Matrix(study.rows, study.source, Axis(study.feature_ids), Axis(study.sample_ids))
    features = _described(matrix.features.ids, study.genes)
    return replace(matrix, features=features, samples=_described(matrix.samples.ids, study.samples))


def _described(ids: list[str] | None, details: pd.DataFrame) -> Axis:
    """The ids, each with the row of `details` that it names."""
    if ids is None or details.columns.empty:
        return Axis(ids)
    details = details.set_axis(pd.Index(as_text(details.index)), axis=0)
    return Axis(ids, details[~details.index.duplicated()].reindex(ids))
