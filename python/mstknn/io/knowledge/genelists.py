"""Lists of genes or probes: a plain list, a column of a table, or the rows of a matrix."""

from collections.abc import Sequence
from pathlib import Path

from mstknn._support.errors import InputError
from mstknn._support.paths import FilePath, split_hdf5
from mstknn.io.expression.gct import is_gct
from mstknn.io.expression.geo import is_geo
from mstknn.io.expression.opening import open_matrix
from mstknn.io.text.files import extension, read_text
from mstknn.io.text.lists import parse_list


def read_ids(
    path: FilePath,
    *,
    id_column: str | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
    where: str | Sequence[str] | None = None,
    background: bool = False,
) -> list[str]:
    """The ids in a file, in order. A `background` has no options, and may pool contrasts."""
    if split_hdf5(path) or extension(path) in (".h5ad", ".npy"):
        return row_ids(path)
    text = read_text(path, sheet, alone=not background)
    if is_geo(text) or is_gct(text):
        return row_ids(path)
    return parse_list(
        text,
        Path(path).name,
        genes=True,
        id_column=id_column,
        header_row=header_row,
        where=where,
        pooled=background,
    )


def row_ids(expression: object) -> list[str]:
    """The ids of an expression matrix in any form."""
    matrix = open_matrix(expression)
    if (ids := matrix.feature_ids()) is None:
        raise InputError(f"The rows of {matrix.source} have no names. Give a list of ids.")
    return ids
