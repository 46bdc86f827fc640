"""A matrix beside its sample table, with the rows that are no features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import listing, note
from mstknn._support.options import split_names
from mstknn._support.settings import Settings
from mstknn.io.expression.matrix import Matrix
from mstknn.io.expression.naming import RowNames
from mstknn.io.expression.opening import open_study
from mstknn.io.knowledge.annotation import read_annotation
from mstknn.io.settings import Layout
from mstknn.io.text.cells import folded
from mstknn.io.text.tables import Table
from mstknn.study.settings import (
    LoadSettings,
)
from mstknn.study.study import Study

_MAX_ROWS = 2**31 - 1


@dataclass(frozen=True)
class Opened:
    """An input that has been parsed and matched. `load` takes it, and parses nothing again."""

    matrix: Matrix
    table: Table
    names: RowNames
    outcomes: frozenset[int] = frozenset()  # Rows that repeat a marker, label or covariate.
    earlier: Study | None = None  # The input, if it had been loaded before.


def open_input(given: Settings, needs: Sequence[str] = ()) -> Opened:
    """The first step of `load_study`, for a job that loads one input in several ways.

    No row that repeats one of the markers or `needs` given here is a feature in any of those.
    """
    options = given.part(LoadSettings)
    if not isinstance(opened := options.expression, Opened):
        matrix, table = open_study(options.expression, options.samples, options.part(Layout))
        if (height := matrix.rows.shape[0]) > _MAX_ROWS:
            raise InputError(
                f"There are {height:,} rows in {matrix.source}; the limit is {_MAX_ROWS:,}."
            )
        is_loaded = isinstance(opened, Study) and not isinstance(opened.expression, pd.DataFrame)
        earlier = opened if is_loaded else None
        genes = earlier.annotation if earlier else None
        if options.annotation is not None:
            genes = read_annotation(options.annotation)
        opened = Opened(matrix, table, RowNames(matrix, genes), earlier=earlier)
    used = [*(options.markers or ()), *(options.survival or ()), *needs]
    table, rows = outcome_rows(opened.matrix, opened.table, used, opened.outcomes)
    return replace(opened, table=table, outcomes=rows)


def outcome_rows(
    matrix: Matrix, table: Table, used: Sequence[str], known: frozenset[int]
) -> tuple[Table, frozenset[int]]:
    """The sample table, and the `known` rows with those that repeat one of its `used` columns.

    The gene PGR stays a feature beside a marker PGR that was measured apart. A matrix with a row
    for each sample and no sample table is its own, so the table gains the columns that are used.
    """
    names = [*used, *split_names(used)]
    keys = {folded(name.strip()) for text in names for name in (text, text.partition("=")[0])}
    if not keys:
        return table, known
    found = {}
    for row, id_ in enumerate(matrix.features.ids or ()):
        if folded(id_) not in keys or row in known:
            continue
        values = pd.Series(matrix.rows.read(row, row + 1)[0], table.cells.index)
        columns = [
            column for name, column in table.cells.items() if folded(str(name)) == folded(id_)
        ]
        if not columns and matrix.turned and table.source == matrix.source:
            table = replace(table, cells=table.cells.assign(**{id_: values}))
            columns = [values]
        if any(_says_the_same(values, column) for column in columns):
            found[row] = id_
    if found:
        note(f"Left out of the features, as they describe the samples: {listing(found.values())}.")
    return table, known | set(found)


def _says_the_same(row: pd.Series, column: pd.Series) -> bool:
    """Whether they make the same classes or, if both have many values, the same order."""
    both = row.notna() & column.notna()
    row, column = row[both], column[both]
    if column.dtype.kind == "f" and column.nunique() > 2:
        return np.array_equal(row.rank(), column.rank())
    return np.array_equal(pd.factorize(row)[0], pd.factorize(column)[0])
