"""Matching a sample table to a matrix, by id and never by position."""

import os
import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import counted, listing, mismatch, note
from mstknn._support.paths import FilePath
from mstknn.io.expression.columns import could_be_feature, names_a_counter
from mstknn.io.expression.gct import read_cls
from mstknn.io.expression.matrix import Matrix, check_distinct
from mstknn.io.text.cells import as_text, composed, folded, is_empty, typed
from mstknn.io.text.files import WORKBOOKS, extension, read_sheets, reading
from mstknn.io.text.tables import Table, parse_table, plain_name, read_table

SampleSource = FilePath | pd.DataFrame | None

_SAMPLE = re.compile(r"samples?(id|name|no|number)?")
_INDIVIDUAL = re.compile(r"sample|patient|subject|donor|participant|animal|mouse|^rat$|^case|id$")


def match_samples(matrix: Matrix, samples: SampleSource, file: Path | None) -> tuple[Matrix, Table]:
    """The matrix, turned if its samples are rows, and a typed row for each sample in its order.

    The table holds the columns that came with the matrix and those of `samples`, which win.
    `file` is the matrix's own, if it has one.
    """
    given = None if samples is None else _open(samples, matrix, file)
    if given is not None and _names_rows(given, matrix):
        note(f"The samples of {matrix.source} are its rows, so it is read transposed.")
        matrix = matrix.transposed()
    matrix = _settled(matrix, given)
    ids = matrix.sample_ids()
    own = typed(matrix.samples.table(ids))
    if given is None:
        return matrix, Table(own, matrix.source)
    added = _aligned(given, ids, matrix)
    own = own.loc[:, ~own.columns.isin(added.columns)]
    return matrix, replace(given, cells=pd.concat([own, added], axis=1))


def _open(samples: FilePath | pd.DataFrame, matrix: Matrix, file: Path | None) -> Table:
    """The table with its ids among its columns."""
    if isinstance(samples, pd.Series):
        samples = samples.to_frame()
    if isinstance(samples, pd.DataFrame):
        table = Table(samples, "the sample table")
        is_default = samples.index.name is None and samples.index.equals(
            pd.RangeIndex(len(samples))
        )
        if is_default and not _is_numbered(matrix):
            return table
    elif not isinstance(samples, str | os.PathLike):
        raise InputError(
            f"samples must be a path or a DataFrame, not {type(samples).__name__}. "
            "Give a table with a row for each sample and a column of ids."
        )
    elif extension(samples) == ".cls":
        table = Table(read_cls(samples, matrix.sample_ids()), str(samples))
    else:
        return _other_sheet(samples, matrix, file) or read_table(samples)
    return replace(table, cells=table.cells.reset_index(allow_duplicates=True))


def _other_sheet(path: FilePath, matrix: Matrix, file: Path | None) -> Table | None:
    """The sheet that lists the samples, if the matrix is another sheet of the same workbook."""
    with reading(path) as book:
        if file is None or extension(path) not in WORKBOOKS or not book.samefile(file):
            return None
    sheets, tables = list(read_sheets(path))[1:], []
    for name, text in sheets:
        with suppress(InputError):  # A cover or a page of notes need not be a table.
            table = parse_table(text, f"sheet {name!r} of {book.name}")
            if _candidates(table, matrix.samples.ids) or _names_rows(table, matrix):
                tables.append(table)
    if sheets and len(tables) != 1:
        raise InputError(
            f"The largest sheet of {book.name} is the matrix, and {len(tables)} of the others "
            f"({listing(name for name, _ in sheets)}) list its samples. "
            "Save the sample table as a file of its own."
        )
    return tables[0] if tables else None


def _settled(matrix: Matrix, table: Table | None) -> Matrix:
    """The matrix with the columns that were set aside but prove to be samples or features."""
    columns = list(zip(as_text(matrix.aside.columns), matrix.aside.items(), strict=True))
    keep, turned = set(), matrix.rows.transposed
    if turned:
        keep = {name for name, (_, column) in columns if could_be_feature(name, column)}
    elif columns and table and (place := _id_column(table, matrix.samples.ids)) is not None:
        listed = set(map(folded, as_text(table.cells.iloc[:, place])))
        keep = {n for n, (_, cells) in columns if folded(n) in listed and not is_empty(cells)}
    if keep and matrix.keeping:
        matrix = matrix.keeping(keep).transposed() if turned else matrix.keeping(keep)
    if unused := [name for name, _ in columns if name not in keep]:
        note(f"These columns of {matrix.source} are not read as measurements: {listing(unused)}.")
    return replace(matrix, keeping=None)


def _names_rows(table: Table, matrix: Matrix) -> bool:
    by_columns, by_rows = (_candidates(table, a.ids) for a in (matrix.samples, matrix.features))
    return bool(by_rows) and not by_columns


def _is_numbered(matrix: Matrix) -> bool:
    ids = matrix.samples.ids
    return ids is None or set(ids) == set(map(str, range(len(ids))))


def _candidates(table: Table, ids: list[str] | None) -> dict[int, dict[str, int]]:
    """The columns that share over half of the shorter side's ids, with the row of each id."""
    known, found = set(map(folded, ids or ())), {}
    shorter = min(len(known), len(table.cells))
    for place, (_, column) in enumerate(table.cells.items()):
        rows = {key: row for row, key in enumerate(map(folded, as_text(column))) if key in known}
        # Row numbers from 0 nearly match ids from 1, so they must match in full.
        if 2 * len(rows) > shorter and (len(rows) == shorter or not _is_counter(column)):
            found[place] = rows
    return found


def _is_counter(column: pd.Series) -> bool:
    if not names_a_counter(column.name):
        return False
    cells = as_text(column)
    return all(map(str.isdecimal, cells)) and min(map(float, cells), default=0) <= 1


def _id_column(table: Table, ids: list[str] | None, unnamed: bool = False) -> int | None:
    """The column of ids. Where several qualify they must agree, or their names must decide."""
    found = _candidates(table, ids)
    if unnamed:  # Ids from 1 nearly match an array's numbers from 0.
        found = {place: rows for place, rows in found.items() if len(rows) == len(ids or ())}
    columns = {place: table.cells.iloc[:, place] for place in found}
    names = {place: plain_name(column.name) for place, column in columns.items()}
    named = [place for place in found if _INDIVIDUAL.search(names[place])]
    counters = [place for place in found if _is_counter(columns[place])]
    # A column with repeats is a score, such as a stage, unless its name says otherwise.
    distinct = [p for p in found if p in named or _are_distinct(as_text(columns[p]))]
    places = (
        [place for place in found if _SAMPLE.fullmatch(names[place])]
        or (named and [place for place in distinct if place not in counters])
        or (counters if unnamed else [])
        or distinct
        or list(found)
    )
    best = max(places, key=lambda place: len(found[place]), default=None)
    for place in places:
        if best is not None and any(found[best].get(k, r) != r for k, r in found[place].items()):
            both = (
                f"{columns[p].name or 'the unnamed one'} ({listing(as_text(columns[p]), 3)})"
                for p in (best, place)
            )
            raise InputError(
                f"Two columns of {table.source} could hold the sample ids, and they disagree: "
                f"{' and '.join(both)}. Call the right one, and no other, 'sample'."
            )
    return best


def _are_distinct(cells: list[str]) -> bool:
    return len(set(cells) - {""}) == sum(map(bool, cells))


def _aligned(table: Table, ids: list[str], matrix: Matrix) -> pd.DataFrame:
    if table.cells.empty:
        raise InputError(f"There are no samples in {table.source}. Give a row for each sample.")
    place = _id_column(table, ids, unnamed=matrix.samples.ids is None)
    keys = as_text(table.cells.iloc[:, place or 0])
    remedy = "Use the same sample ids in both."
    if matrix.samples.ids is None:
        remedy = "An array's samples are numbered from 0: number the table so, or name the array's."
    if place is None:
        raise mismatch(table.source, keys, matrix.source, ids, remedy)
    check_distinct([key for key in keys if key], table.source)
    if matrix.samples.ids is not None and _is_counter(table.cells.iloc[:, place]):
        note(f"The row numbers of {table.source} ({listing(keys, 3)}) are read as its sample ids.")

    exact = {composed(key): row for row, key in enumerate(keys)}
    spellings = Counter(map(folded, [*keys, *ids]))
    loose = {folded(key): row for key, row in exact.items() if spellings[folded(key)] == 2}
    rows = [exact.get(composed(id_), loose.get(folded(id_), -1)) for id_ in ids]
    if absent := [id_ for id_, row in zip(ids, rows, strict=True) if row < 0]:
        note(f"Missing from {table.source}: {counted(len(absent), 'sample')}, {listing(absent)}.")
    cells = table.cells.reset_index(drop=True).reindex(rows).set_axis(pd.Index(ids), axis=0)
    others = [column for column in range(cells.shape[1]) if column != place]
    return typed(cells.iloc[:, others], table.decimal)
