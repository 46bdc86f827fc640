"""The form that every expression reader returns, and its making from a table."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Self

import numpy as np
import pandas as pd

from mstknn.errors import InputError
from mstknn.io.cells import are_row_numbers, as_text, is_wordy, to_number, to_numbers
from mstknn.io.messages import counted, listing, note
from mstknn.io.rows import ArrayRows
from mstknn.io.tables import Table, parse_numbers, plain_name

# Columns that describe a feature, though they may hold numbers or nothing. Compared by plain_name.
_DESCRIPTIVE = re.compile(
    r"(ncbi)?entrez.*|(gene|probe|probeset|unigene)(id)?|id|gi|locuslink|(gene)?symbol|identifier"
    r"|description|(gene|transcript|effective)?length|width|chr|chrom|chromosome|start|end|strand"
    r"|gweight|gorder|(grand|row)?(total|sum|mean|average)"
)
_SUMMARY_ROW = re.compile(
    r"(grand )?totals?:?|eweight|__(no_feature|ambiguous|too_low_aqual|not_aligned"
    r"|alignment_not_unique)|n_(unmapped|multimapping|nofeature|ambiguous)",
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


def parse_matrix(text: str, source: str, described: int = 0) -> Matrix:
    """A table whose first column holds ids, and whose next `described` ones hold details."""
    table = parse_numbers(text, source)
    if table.cells.empty:
        raise InputError(f"{source} has a header but no rows. Check that it is the right file.")
    place = 0
    if (name := _displaced_ids(table)) is not None:
        note(f"The ids of {source} are taken from its column {name!r}.")
        place, table = list(table.cells.columns).index(name), parse_numbers(text, source, name)
    cells = table.cells
    names, ids = list(cells.columns), cells.iloc[:, place].tolist()
    others = [i for i, name in enumerate(names) if i != place and (i or name)]
    if _are_measurements([names[i] for i in others], table.decimal):
        raise InputError(
            f"The first row of {source} holds values ({listing(names[1:], 3)}) where "
            "sample ids belong. Add a header row that names each column."
        )
    if names[place] and others and not _describes(names[place]):  # Counts can pass for ids.
        if all(names[i].isdecimal() for i in others):
            note(f"The first row of {source} ({listing(names, 3)}) is read as its header.")
        elif all(map(str.isdecimal, ids)):
            note(f"Column {names[place]} of {source} ({listing(ids, 3)}) is read as its ids.")
    cells.index = pd.Index(ids)
    cells = cells.iloc[:, others if place else slice(1, None)]
    return from_frame(replace(table, cells=without_summaries(cells, source)), described)


def without_summaries(cells: pd.DataFrame, source: str) -> pd.DataFrame:
    """Drop the totals that spreadsheets and read counters put among the first or last rows."""
    summaries = sorted(set(filter(_SUMMARY_ROW.fullmatch, [*cells.index[:5], *cells.index[-5:]])))
    if not summaries:
        return cells
    note(f"Left out the summary rows of {source}: {listing(summaries)}.")
    return cells.drop(index=summaries)


def _displaced_ids(table: Table) -> str | None:
    """The first column of text, if the first column of all holds values or numbers the rows."""
    cells, first = table.cells, table.cells.iloc[:1000, 0].tolist()
    texts = (
        str(name)
        for name, column in islice(cells.items(), 1, None)
        if column.dtype.kind == "O"
        and name
        and (_describes(name) or is_wordy(as_text(column[:1000])))
    )
    stems = {re.sub(r"\d+", "0", name) for name in cells.columns[:2]}
    like_a_sample = len(stems) == 1 < cells.shape[1] and all(map(str.isdecimal, first))
    if like_a_sample or _are_measurements(first, table.decimal):
        if (name := next(texts, None)) is None:
            raise InputError(
                f"The first column of {table.source} holds values ({listing(first, 3)}) where "
                "ids belong. Add a first column that names each row."
            )
        return name
    return next(texts, None) if not cells.columns[0] and are_row_numbers(first) else None


def from_frame(table: Table, described: int = 0) -> Matrix:
    """The matrix of a table indexed by id. Columns that are not measurements become details."""
    cells, source = table.cells, table.source
    names = as_text(cells.columns)
    numeric = np.array([dtype.kind in "fiu" for dtype in cells.dtypes], dtype=bool)
    aside = np.array([_describes(name) for name in names], dtype=bool)
    aside[:described] = True
    for place in np.flatnonzero(~numeric & ~aside):
        column = cells.iloc[:, int(place)]
        aside[place] = column.dtype.kind != "b" and is_wordy(as_text(column))
    if aside.all():
        raise InputError(
            f"There is no column of numbers in {source} (columns: {listing(names)}). "
            "Give a table with a row for each feature and a column for each sample."
        )
    if aside[described:].any():
        unused = listing(name for name, unused in zip(names, aside, strict=True) if unused)
        note(f"These columns of {source} are not read as measurements: {unused}.")

    measured = cells.loc[:, ~aside] if aside.any() else cells
    if numeric[~aside].all():
        values = measured.to_numpy(dtype=np.float64, na_value=np.nan)
    else:
        columns = [to_numbers(column, source, table.decimal) for _, column in measured.items()]
        values = np.column_stack(columns)
    features = Axis(as_text(cells.index), cells.loc[:, aside])
    return Matrix(ArrayRows(values), source, features, Axis(as_text(measured.columns)))


def _describes(name: object) -> bool:
    return bool(_DESCRIPTIVE.fullmatch(plain_name(name)))


def _are_measurements(ids: list[str], decimal: str) -> bool:
    """Numbers can be ids if they rise, as times do, or are whole, seldom 0 and seldom repeated."""
    if not ids or to_number(ids[-1], decimal) is None:
        return False
    values = np.array([to_number(id_, decimal) for id_ in ids], dtype=np.float64)
    values = values[np.isfinite(values)]
    if 2 * len(values) <= len(ids) or (np.diff(values) >= 0).all():
        return False
    return bool((values % 1).any() or (values == 0).sum() > 1 or 2 * len(set(values)) < len(values))
