"""Which columns of an expression table hold ids, details and measurements."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import listing
from mstknn.io.text.cells import are_row_numbers, as_text, is_wordy, to_number
from mstknn.io.text.tables import Table, plain_name

# Names are compared by plain_name.
_COUNTER = re.compile(r"|no?|nr|num|number|sno|x|index|level0|row(no|num|number)?|unnamed0\d?")
_ID = re.compile(
    r"(ncbi)?entrez.*|(gene|probe|probeset|unigene|feature|transcript(cluster)?)(id)?|id(ref)?|gi"
    r"|locuslink|(gene)?symbol|identifier|unnamed0\d?"
)
_DETAIL = re.compile(
    r"description|(gene|transcript|effective)?length|width|chr|chrom|chromosome|start|end|strand"
)
_NEVER_MEASURED = re.compile(r"gweight|gorder|(grand|row)?(total|sum|mean|average)|unnamed0\d?")
_ROWS_SEEN = 1000
_FEWEST_ROWS = 10  # Fewer measurements could all be whole, or rise, by chance.


def names_a_counter(name: object) -> bool:
    """Whether a column has no name, or one that programs and people give to row numbers."""
    return bool(_COUNTER.fullmatch(plain_name(name)))


def describes(name: object) -> bool:
    """Whether a column of this name describes a feature, though it may hold numbers."""
    return any(kind.fullmatch(plain_name(name)) for kind in (_ID, _DETAIL, _NEVER_MEASURED))


def could_be_feature(name: str, column: pd.Series) -> bool:
    """Whether a column that was set aside is a feature after all, if the samples are rows."""
    if column.dtype.kind not in "fiu" or _NEVER_MEASURED.fullmatch(plain_name(name)):
        return False
    return not (plain_name(name).endswith("id") and _are_serials(column))


def ids_beside_counter(table: Table, anywhere: bool = True) -> int | None:
    """The column of ids, if any, in a table whose rows are merely numbered.

    Numbers are ids only in the first column, and so is text unless `anywhere`.
    """
    cells = table.cells.iloc[:_ROWS_SEEN]
    if cells.empty:
        return None
    name, first = cells.columns[0], cells.iloc[:, 0]
    if counts_rows(name, first) and first.is_unique and isinstance(name, str):
        later = ids_beside_counter(replace(table, cells=cells.iloc[:, 1:]))
        if later is not None:
            return later + 1
    if _ID.fullmatch(plain_name(name)) and not are_measurements(as_text(first), table.decimal):
        return 0
    texts = _text_columns(cells)
    if 0 in texts:
        return 0
    if len(cells) >= _FEWEST_ROWS and _are_serials(first) and not _alike(cells.columns):
        fractions = (cells.iloc[:, 1:].select_dtypes("float") % 1 > 0).any(axis=None)
        if not describes(name) and (fractions or first.is_monotonic_increasing):
            return 0
    varied = (place for place in texts if 2 * cells.iloc[:, place].nunique() > len(cells))
    return next(varied, None) if anywhere else None


def counts_rows(name: object, column: pd.Series) -> bool:
    """Whether a column merely numbers the rows."""
    return names_a_counter(name) and are_row_numbers(as_text(column))


def id_place(table: Table) -> int:
    """The first column of a file, unless that holds values or numbers the rows."""
    cells = table.cells.iloc[:_ROWS_SEEN]
    first = cells.iloc[:, 0].tolist()
    if counts_rows(cells.columns[0], table.cells.iloc[:, 0]):
        place = ids_beside_counter(replace(table, cells=cells.iloc[:, 1:]))
        return place + 1 if place is not None and cells.columns[place + 1] else 0
    like_a_sample = _alike(cells.columns) and all(map(str.isdecimal, first))
    if not like_a_sample and not are_measurements(first, table.decimal):
        return 0
    if texts := _text_columns(cells.iloc[:, 1:]):
        return texts[0] + 1
    raise InputError(
        f"The first column of {table.source} holds values ({listing(first, 3)}) where "
        "ids belong. Add a first column that names each row."
    )


def are_measurements(ids: list[str], decimal: str) -> bool:
    """Numbers can be ids if they rise, as times do, or are whole, seldom 0 and seldom repeated."""
    if not ids or to_number(ids[-1], decimal) is None:
        return False
    values = np.array([to_number(id_, decimal) for id_ in ids], dtype=np.float64)
    values = values[np.isfinite(values)]
    if 2 * len(values) <= len(ids) or (np.diff(values) >= 0).all():
        return False
    return bool((values % 1).any() or (values == 0).sum() > 1 or 2 * len(set(values)) < len(values))


def _text_columns(cells: pd.DataFrame) -> list[int]:
    return [
        place
        for place, (name, dtype) in enumerate(cells.dtypes.items())
        if dtype.kind == "O"
        and name != ""
        and (describes(name) or is_wordy(as_text(cells.iloc[:, place])))
    ]


def _alike(names: pd.Index) -> bool:
    """Whether the first two names differ only in their digits, as those of samples do."""
    return len({re.sub(r"\d+", "0", str(name)) for name in names[:2]}) == 1 < len(names)


def _are_serials(column: pd.Series) -> bool:
    return column.is_unique and all(map(str.isdecimal, as_text(column)))
