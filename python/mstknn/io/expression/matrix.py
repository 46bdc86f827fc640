"""The form that every expression reader returns, and its making from a table."""

import re
from collections import Counter
from collections.abc import Callable, Container
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import counted, listing, note
from mstknn.io.expression.columns import are_measurements, counts_rows, describes, id_place
from mstknn.io.expression.rows import ArrayRows
from mstknn.io.text.cells import as_text, is_empty, is_wordy, to_numbers
from mstknn.io.text.tables import Table, parse_numbers

_SUMMARY_ROW = re.compile(
    r"(grand )?totals?:?|eweight|__(no_feature|ambiguous|too_low_aqual|not_aligned"
    r"|alignment_not_unique)|n_(unmapped|multimapping|nofeature|ambiguous)"
    r"|(sum|mean|average|avg|median|st\.?dev):?|[(\[]?units?[)\]]?|```.*|[-:]{3,}",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Axis:
    """The features or the samples of a matrix: their ids, if any, and a row of details on each."""

    ids: list[str] | None = None
    details: pd.DataFrame = field(default_factory=pd.DataFrame)

    def table(self, ids: list[str]) -> pd.DataFrame:
        """The details under these ids."""
        if self.details.columns.empty:
            return pd.DataFrame(index=pd.Index(ids))
        return self.details.set_axis(pd.Index(ids), axis=0)


@dataclass(frozen=True)
class Matrix:
    """Values as they were given, before any check or cleaning."""

    rows: ArrayRows
    source: str
    features: Axis = field(default_factory=Axis)
    samples: Axis = field(default_factory=Axis)
    # A table's columns that were set aside, and its reading with some of them as measurements.
    aside: pd.DataFrame = field(default_factory=pd.DataFrame)
    keeping: Callable[[Container[str]], "Matrix"] | None = None

    def transposed(self) -> Self:
        rows = replace(self.rows, transposed=not self.rows.transposed)
        return replace(self, rows=rows, features=self.samples, samples=self.features)

    def sample_ids(self) -> list[str]:
        """Distinct ids; those of an unnamed array are its column numbers, from 0."""
        ids = self.samples.ids or [str(number) for number in range(self.rows.shape[1])]
        if "" in ids:
            raise InputError(
                f"Sample {ids.index('') + 1} of {self.source} has values but no id. "
                "Name it or remove it, and check that the header lines up with the rows."
            )
        check_distinct(ids, self.source)
        return ids

    def feature_ids(self) -> list[str] | None:
        """Distinct ids, by suffixes where they repeat; None for an unnamed array."""
        return None if self.features.ids is None else kept_apart(self.features.ids, self.source)


def check_distinct(ids: list[str], source: str) -> None:
    """Refuse repeated sample ids."""
    if repeated := [id_ for id_, count in Counter(ids).items() if count > 1]:
        raise InputError(
            f"Sample ids repeat in {source}: {listing(repeated)}. Give each sample its own id."
        )


def kept_apart(ids: list[str], source: str) -> list[str]:
    """Make ids distinct: the second A becomes A#2, and a row with no id is named by its number."""
    if "" in ids:
        note(f"Named {counted(ids.count(''), 'row')} of {source} by number, for lack of an id.")
        ids = [id_ or f"row{number}" for number, id_ in enumerate(ids, 1)]
    taken = set(ids)
    if len(taken) == len(ids):
        return ids
    seen, result = Counter[str](), []
    for id_ in ids:
        seen[id_] += 1
        while seen[id_] > 1 and f"{id_}#{seen[id_]}" in taken:
            seen[id_] += 1
        result.append(id_ if seen[id_] == 1 else f"{id_}#{seen[id_]}")
    repeated = listing(id_ for id_, count in seen.items() if count > 1)
    note(f"Repeated ids in {source} are kept apart by a suffix such as #2: {repeated}.")
    return result


def given_id(id_: str) -> str:
    """An id without the suffix that kept it apart."""
    return re.sub(r"(?<=.)#\d+$", "", id_) if "#" in id_ else id_


def parse_matrix(text: str, source: str, described: int = 0, whole: bool = False) -> Matrix:
    """A table whose first column holds ids, and whose next `described` ones hold details."""
    table = parse_numbers(text, source)
    if table.cells.empty:
        raise InputError(f"{source} has a header but no rows. Check that it is the right file.")
    if place := id_place(table):
        name = table.cells.columns[place]
        note(f"The ids of {source} are taken from its column {name!r}.")
        del table  # Two copies need not be held at once.
        table = parse_numbers(text, source, name)
    cells = table.cells
    names, ids = list(cells.columns), cells.iloc[:, place].tolist()
    counters = [i for i in range(place) if counts_rows(names[i], cells.iloc[:, i])]
    others = [i for i, name in enumerate(names) if i not in (place, *counters) and (i or name)]
    if are_measurements([names[i] for i in others], table.decimal):
        raise InputError(
            f"The first row of {source} holds values ({listing(names[1:], 3)}) where "
            "sample ids belong. Add a header row that names each column."
        )
    if names[place] and others and not describes(names[place]):  # Counts can pass for ids.
        if all(names[i].isdecimal() for i in others):
            note(f"The first row of {source} ({listing(names, 3)}) is read as its header.")
        elif all(map(str.isdecimal, ids)):
            note(f"Column {names[place]} of {source} ({listing(ids, 3)}) is read as its ids.")
    cells.index = pd.Index(ids)
    cells = cells.iloc[:, others if place else slice(1, None)]
    return from_frame(replace(table, cells=without_summaries(cells, source)), described, whole)


def without_summaries(cells: pd.DataFrame, source: str) -> pd.DataFrame:
    """Drop the totals, units and Markdown rules among the first or last rows."""
    ends = {*cells.index[:5], *cells.index[-5:]}
    summaries = sorted(id_ for id_ in ends if _SUMMARY_ROW.fullmatch(str(id_)))
    if not summaries:
        return cells
    note(f"Left out the rows of {source} that are not features: {listing(summaries)}.")
    return cells.drop(index=summaries)


def from_frame(
    table: Table, described: int = 0, whole: bool = False, keep: Container[str] = ()
) -> Matrix:
    """The matrix of a table indexed by id. Columns that are not measurements become details.

    The first `described` are details. Those in `keep`, or all others if `whole`, are measurements.
    """
    cells, source = table.cells, table.source
    names = as_text(cells.columns)
    kinds = np.array([dtype.kind for dtype in cells.dtypes])
    numeric = np.isin(kinds, [*"fiu"])
    aside = np.array([describes(name) for name in names], dtype=bool)
    if numeric.any():
        aside |= kinds == "b"
    doubtful = ~numeric | cells.iloc[:1].isna().to_numpy().all(axis=0)
    for place in np.flatnonzero(doubtful & ~aside & (kinds != "b")):
        column = cells.iloc[:, int(place)]
        aside[place] = is_empty(column) or (not numeric[place] and is_wordy(as_text(column)))
    aside &= np.array([not whole and name not in keep for name in names], dtype=bool)
    aside[:described] = True
    if aside.all():
        raise InputError(
            f"There is no column of numbers in {source} (columns: {listing(names)}). "
            "Give a table with a row for each feature and a column for each sample."
        )

    measured = cells.loc[:, ~aside] if aside.any() else cells
    if numeric[~aside].all():
        values = measured.to_numpy(dtype=np.float64, na_value=np.nan)
    else:
        columns = [to_numbers(column, source, table.decimal) for _, column in measured.items()]
        values = np.column_stack(columns)
    features = Axis(as_text(cells.index), cells.loc[:, aside])
    matrix = Matrix(ArrayRows(values), source, features, Axis(as_text(measured.columns)))
    if not aside[described:].any():
        return matrix
    keeping = partial(from_frame, table, described, whole)
    return replace(matrix, aside=features.details.iloc[:, described:], keeping=keeping)
