"""Rows of a matrix that are no features, because they hold a marker, a label or a covariate."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mstknn._support.notes import listing, note
from mstknn._support.options import split_names
from mstknn.io.expression.matrix import Matrix
from mstknn.io.text.cells import folded
from mstknn.io.text.tables import Table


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
