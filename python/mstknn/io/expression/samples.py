"""Matching a sample table to a matrix by id. Only a CLS file is matched by position."""

import os
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from mstknn._support.messages import InputError, counted, listing, mismatch, note
from mstknn._support.paths import FilePath
from mstknn.io.expression.matrix import Matrix, check_distinct
from mstknn.io.text.cells import as_text, composed, folded, typed
from mstknn.io.text.files import WORKBOOKS, extension, read_sheets, read_text, reading
from mstknn.io.text.ids import names_rows
from mstknn.io.text.rows import note_left_out
from mstknn.io.text.tables import Table, parse_table, plain_name, read_table

SampleSource = FilePath | pd.DataFrame | None

_COLUMNS_SEEN = 500  # A table that is also the matrix has thousands, and its ids first.
_SAMPLE = re.compile(r"samples?(id|name|no|number)?")
_INDIVIDUAL = re.compile(r"sample|patient|subject|donor|participant|animal|mouse|^rat$|^case|id$")


def names_samples(heading: object) -> bool:
    """Whether a column is called sample, sample id or the like."""
    return bool(_SAMPLE.fullmatch(plain_name(heading)))


@dataclass(frozen=True)
class SampleTables:
    """What was given as the sample table, opened before the matrix since it decides its columns."""

    # With their ids among their columns. Several are the other sheets of the matrix's workbook.
    tables: tuple[Table, ...] = ()
    source: str = ""
    cls: FilePath | None = None  # A CLS file has no ids, and waits for those of the matrix.
    numbered: bool = False  # Whether the first column is only a DataFrame's default index.

    @classmethod
    def open(
        cls, samples: SampleSource, file: Path | None = None, sheet: str | None = None
    ) -> "SampleTables":
        """`file` and `sheet` are those of the matrix."""
        if samples is None:
            return cls()
        if isinstance(samples, pd.Series | pd.DataFrame):
            index, source = samples.index, "the sample table"
            cells = pd.DataFrame(samples).reset_index(allow_duplicates=True)
            numbered = index.name is None and index.equals(pd.RangeIndex(len(index)))
            return cls((Table(cells, source),), source, numbered=numbered)
        if not isinstance(samples, str | os.PathLike):
            raise InputError(
                f"`samples` must be a path or a DataFrame, not {type(samples).__name__}. "
                "Give a table with a row for each sample and a column of ids."
            )
        if extension(samples) == ".cls":
            return cls(cls=samples)
        tables = _other_sheets(samples, file, sheet) or [read_table(samples)]
        return cls(tuple(tables), Path(samples).name)

    def __bool__(self) -> bool:
        return bool(self.tables)

    def listed(self, ids: list[str] | None) -> set[str]:
        """Those of the ids that are listed, folded; or none, unless they are what is listed."""
        for table in self._for(ids):
            if (place := _id_column(table, ids)) is not None:
                return set(_candidates(table, ids)[place])
        return set()

    def aligned(self, ids: list[str], source: str, named: bool = True) -> Table | None:
        """A typed row for each of these samples, which is empty if the table lacks it."""
        if self.cls is not None:
            return Table(_read_cls(self.cls, ids), Path(self.cls).name)
        if not (tables := self._for(ids if named else None)):
            return None
        if len(tables) > 1 and len(tables := [t for t in tables if _candidates(t, ids)]) != 1:
            raise InputError(
                f"Beside the matrix, {len(tables)} sheets of {self.source} list its samples. "
                "Save the sample table as a file of its own."
            )
        return replace(tables[0], cells=_aligned(tables[0], ids, source, named))

    def _for(self, ids: list[str] | None) -> list[Table]:
        """A default index is a column of ids only for samples that are numbered too."""
        if not self.numbered or ids is None or set(ids) == set(map(str, range(len(ids)))):
            return list(self.tables)
        return [replace(table, cells=table.cells.iloc[:, 1:]) for table in self.tables]


def sample_table(ids: list[str], source: str, samples: SampleSource) -> Table:
    """The sample table on the samples of `source`, with an empty row for each that it lacks."""
    table = SampleTables.open(samples).aligned(ids, source)
    return table or Table(pd.DataFrame(index=pd.Index(ids)), source)


def match_samples(matrix: Matrix, samples: SampleTables) -> tuple[Matrix, Table]:
    """The matrix on the samples that are listed, turned if those are its rows, and a row for each.

    The table holds the columns that came with the matrix and those of `samples`, which win.
    """
    listed = samples.listed(matrix.samples.ids)
    if not listed and (listed := samples.listed(matrix.features.ids)):
        note(f"The samples of {matrix.source} are its rows, so it is read transposed.")
        matrix = matrix.transposed()
    source, names = matrix.source, matrix.samples.ids or []
    unlisted = {at: id_ for at, id_ in enumerate(names) if listed and folded(id_) not in listed}
    note_left_out(unlisted.values(), "sample", source, f"that {samples.source} does not list")
    empty = [names[place] for place in sorted(matrix.empty) if names[place]]
    note_left_out(empty, "column", source, "with no numbers")
    if dropped := unlisted.keys() | matrix.empty:
        if len(dropped) == len(names):
            raise InputError(f"There are no values in {source}. Give features by samples.")
        matrix = matrix.only([place for place in range(len(names)) if place not in dropped])

    ids = matrix.sample_ids()
    brought = typed(matrix.samples.table(ids))
    if (given := samples.aligned(ids, source, matrix.samples.ids is not None)) is None:
        return matrix, Table(brought, source)
    brought = brought.loc[:, ~brought.columns.isin(given.cells.columns)]
    return matrix, replace(given, cells=pd.concat([brought, given.cells], axis=1))


def _other_sheets(path: FilePath, file: Path | None, sheet: str | None) -> list[Table]:
    """If the matrix is a sheet of the same workbook, the tables on its other sheets."""
    with reading(path) as book:
        if file is None or extension(path) not in WORKBOOKS or not book.samefile(file):
            return []
    sheets, tables = dict(read_sheets(path)), []
    taken = folded((sheet or next(iter(sheets))).strip())
    for name, text in sheets.items():
        with suppress(InputError):  # A cover or a page of notes need not be a table.
            if folded(name.strip()) != taken:
                tables.append(parse_table(text, f"sheet {name!r} of {book.name}"))
    return tables


def _candidates(table: Table, ids: list[str] | None) -> dict[int, dict[str, int]]:
    """The columns that share over half of the shorter side's ids, with the row of each id."""
    known, found = set(map(folded, ids or ())), {}
    shorter = min(len(known), len(table.cells))
    for place, (_, column) in enumerate(table.cells.iloc[:, :_COLUMNS_SEEN].items()):
        rows = {key: row for row, key in enumerate(map(folded, as_text(column))) if key in known}
        # Row numbers from 0 nearly match ids from 1, so they must match in full.
        if 2 * len(rows) > shorter and (len(rows) == shorter or not _is_counter(column)):
            found[place] = rows
    return found


def _is_counter(column: pd.Series) -> bool:
    if not names_rows(column.name):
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
        [place for place in found if names_samples(names[place])]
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


def _aligned(table: Table, ids: list[str], source: str, named: bool) -> pd.DataFrame:
    if table.cells.empty:
        raise InputError(f"There are no samples in {table.source}. Give a row for each sample.")
    place = _id_column(table, ids, unnamed=not named)
    keys = as_text(table.cells.iloc[:, place or 0])
    remedy = "Use the same sample ids in both."
    if not named:
        remedy = "An array's samples are numbered from 0: number the table so, or name the array's."
    if place is None:
        raise mismatch(table.source, keys, source, ids, remedy)
    check_distinct([key for key in keys if key], table.source)
    if named and _is_counter(table.cells.iloc[:, place]):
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


def _read_cls(path: FilePath, ids: list[str]) -> pd.DataFrame:
    """The classes, or numeric profiles, of these samples. A CLS file has no ids, only an order."""
    source = Path(path).name
    lines = [line.strip() for line in read_text(path).split("\n") if line.strip()]
    if lines and lines[0].lower() == "#numeric":
        profiles = zip(lines[1::2], lines[2::2], strict=False)
        columns = {name.lstrip("# "): values.split() for name, values in profiles}
    elif len(lines) >= 3 and lines[1].startswith("#"):
        labels = " ".join(lines[2:]).split()
        columns = {"class": _class_names(labels, lines[1][1:].split(), source)}
    else:
        raise InputError(f"{source} is not a CLS file, which has counts, # class names and labels.")
    for values in columns.values():
        if len(values) != len(ids):
            raise InputError(
                f"{source} has {len(values)} labels for {len(ids)} samples. "
                "Give one label for each sample, in the order of the matrix."
            )
    return typed(pd.DataFrame(columns, index=pd.Index(ids)))


def _class_names(labels: list[str], names: list[str], source: str) -> list[str]:
    """Labels are names, or numbers from 0, or else stand for the names in order of appearance."""
    distinct = list(dict.fromkeys(labels))
    if {label.casefold() for label in distinct} <= {name.casefold() for name in names}:
        return labels
    numbers = [str(number) for number in range(len(names))]
    keys = numbers if set(distinct) <= set(numbers) else distinct
    if keys is numbers and distinct != numbers[: len(distinct)]:
        raise InputError(
            f"The labels of {source} first appear as {listing(distinct)}. GSEA gives out the names "
            f"({listing(names)}) in that order, and GenePattern by number. Write the names "
            "themselves as labels."
        )
    if len(keys) != len(names):
        raise InputError(f"{source} names {len(names)} classes but uses {len(keys)}. Correct it.")
    return [names[keys.index(label)] for label in labels]
