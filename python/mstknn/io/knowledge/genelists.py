"""Lists of genes or probes: a plain list, a column of a table, or the rows of a matrix."""

from pathlib import Path

import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.paths import FilePath, split_hdf5
from mstknn.io.expression.columns import names_a_counter
from mstknn.io.expression.gct import is_gct
from mstknn.io.expression.geo import is_geo
from mstknn.io.expression.matrix import without_summaries
from mstknn.io.expression.study import open_matrix
from mstknn.io.knowledge.annotation import ENTREZ, PROBE, SYMBOL
from mstknn.io.text.cells import are_row_numbers, to_number
from mstknn.io.text.files import extension, read_text
from mstknn.io.text.layout import find_layout
from mstknn.io.text.lists import read_list
from mstknn.io.text.tables import parse_table, plain_name

_HEADINGS = ("feature", "features", "genes", "probes", "symbols", *PROBE, *SYMBOL, *ENTREZ)
_TITLE_LINES = 5


def read_ids(path: FilePath) -> list[str]:
    """The ids in a file, in order and without its heading."""
    if split_hdf5(path) or extension(path) in (".h5ad", ".npy"):
        return row_ids(path)
    text, source = read_text(path), Path(path).name
    if is_geo(text) or is_gct(text):
        return row_ids(path)
    listed = read_list(path)
    if not listed:
        return []
    layout = find_layout(text, source)
    if sum(map(bool, layout.names[layout.margin + 1 :])) and layout.separator != " ":
        cells = parse_table(text, source).cells
        return listed if cells.empty else _column(cells, source)  # A list may be one line.
    top = [plain_name(id_) in (*_HEADINGS, "x") for id_ in listed[:_TITLE_LINES]]
    return listed[top.index(True) + 1 :] if any(top) else listed


def row_ids(expression: object) -> list[str]:
    """The ids of an expression matrix in any form."""
    matrix = open_matrix(expression)
    if (ids := matrix.feature_ids()) is None:
        raise InputError(f"The rows of {matrix.source} have no names. Give a list of ids.")
    return ids


def _column(cells: pd.DataFrame, source: str) -> list[str]:
    """A table's ids: its first column with a name for ids, or else its first that is no count."""
    names = list(cells.columns)
    counts = names_a_counter(names[0]) and are_row_numbers(cells.iloc[:, 0].tolist())
    named = [i for i, name in enumerate(names) if plain_name(name) in _HEADINGS]
    place = named[0] if named and (names[0] or counts) else int(counts)
    words_above_numbers = any(
        to_number(name) is None and cell and to_number(cell) is not None
        for name, cell in zip(names, cells.iloc[0], strict=True)
    )
    ids = list(without_summaries(cells.set_axis(cells.iloc[:, place].tolist()), source).index)
    has_header = named or counts or words_above_numbers
    return list(filter(None, ids if has_header else [names[place], *ids]))
