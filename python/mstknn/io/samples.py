"""Matching a sample table to a matrix, by id and never by position."""

import re
from collections import Counter
from dataclasses import replace

import pandas as pd

from mstknn.errors import InputError
from mstknn.io.cells import as_text, typed
from mstknn.io.files import FilePath, extension
from mstknn.io.gct import read_cls
from mstknn.io.matrix import Matrix, check_distinct
from mstknn.io.messages import counted, listing, mismatch, note
from mstknn.io.tables import Table, plain_name, read_table

SampleSource = FilePath | pd.DataFrame | None


def match_samples(matrix: Matrix, samples: SampleSource) -> tuple[Matrix, Table]:
    """The matrix, turned if its samples are rows, and a typed row for each sample in its order.

    The table holds the columns that came with the matrix and those of `samples`, which win.
    """
    given = None if samples is None else _open(samples, matrix)
    if given is not None and _names_rows(given, matrix):
        note(f"The samples of {matrix.source} are its rows, so it is read transposed.")
        matrix = matrix.transposed()
    ids = matrix.sample_ids()
    own = typed(matrix.samples.table(ids))
    if given is None:
        return matrix, Table(own, matrix.source)
    added = _aligned(given, ids, matrix)
    own = own.loc[:, ~own.columns.isin(added.columns)]
    return matrix, replace(given, cells=pd.concat([own, added], axis=1))


def _open(samples: FilePath | pd.DataFrame, matrix: Matrix) -> Table:
    """The table with its ids among its columns."""
    if isinstance(samples, pd.Series):
        samples = samples.to_frame()
    if isinstance(samples, pd.DataFrame):
        table = Table(samples, "the sample table")
        if isinstance(samples.index, pd.RangeIndex) and not _is_numbered(matrix):
            return table
    elif extension(samples) == ".cls":
        table = Table(read_cls(samples, matrix.sample_ids()), str(samples))
    else:
        return read_table(samples)
    return replace(table, cells=table.cells.reset_index(allow_duplicates=True))


def _names_rows(table: Table, matrix: Matrix) -> bool:
    return (
        _id_column(table, matrix.samples.ids) is None
        and _id_column(table, matrix.features.ids) is not None
    )


def _is_numbered(matrix: Matrix) -> bool:
    ids = matrix.samples.ids
    return ids is None or set(ids) == set(map(str, range(len(ids))))


def _id_column(table: Table, ids: list[str] | None) -> int | None:
    """The column that shares most ids, if that is over half of the shorter side."""
    known = {id_.casefold() for id_ in ids or ()}
    shared = [
        len(known.intersection(cell.casefold() for cell in as_text(column)))
        for _, column in table.cells.items()
    ]
    best = max(shared, default=0)
    if 2 * best <= min(len(known), len(table.cells)):
        return None
    # Ids that are numbers can tie with a column that merely counts the rows.
    tied = [place for place, count in enumerate(shared) if count == best]
    named = [
        place for place in tied if re.search("sample|id$", plain_name(table.cells.columns[place]))
    ]
    return (named or tied)[0]


def _aligned(table: Table, ids: list[str], matrix: Matrix) -> pd.DataFrame:
    if table.cells.empty:
        raise InputError(f"There are no samples in {table.source}. Give a row for each sample.")
    place = _id_column(table, ids)
    keys = as_text(table.cells.iloc[:, place or 0])
    remedy = "Use the same sample ids in both."
    if matrix.samples.ids is None:
        remedy = "An array's samples are numbered from 0: number the table so, or name the array's."
        place = place if set(ids) <= set(keys) else None  # Ids from 1 would nearly match.
    if place is None:
        raise mismatch(table.source, keys, matrix.source, ids, remedy)
    check_distinct([key for key in keys if key], table.source)

    exact = {key: row for row, key in enumerate(keys)}
    spellings = Counter(id_.casefold() for id_ in [*keys, *ids])
    folded = {k.casefold(): row for k, row in exact.items() if spellings[k.casefold()] == 2}
    rows = [exact.get(id_, folded.get(id_.casefold(), -1)) for id_ in ids]
    if absent := [id_ for id_, row in zip(ids, rows, strict=True) if row < 0]:
        note(f"Missing from {table.source}: {counted(len(absent), 'sample')}, {listing(absent)}.")
    cells = table.cells.reset_index(drop=True).reindex(rows).set_axis(pd.Index(ids), axis=0)
    others = [column for column in range(cells.shape[1]) if column != place]
    return typed(cells.iloc[:, others], table.decimal)
