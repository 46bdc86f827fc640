"""Which columns of a table hold details and which values. What the user states decides."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import counted, listing, note
from mstknn.io.expression import refusals
from mstknn.io.expression.samples import SampleTables
from mstknn.io.settings import Layout
from mstknn.io.text.cells import are_row_numbers, as_text, folded, is_empty, is_wordy
from mstknn.io.text.headings import names_a_counter, names_ids, names_rows
from mstknn.io.text.tables import Table, plain_name

# Headings are compared by plain_name.
_DETAIL = re.compile(
    r"description|(gene|transcript|effective)?length|width|chr|chrom|chromosome|start|end|strand|gi"
)
_NEVER_MEASURED = re.compile(r"gweight|gorder|(grand|row)?(total|sum|mean|average)|unnamed0\d?")
DECOY_FLAGS = ("reverse", "contaminant", "potentialcontaminant")  # MaxQuant marks rows there by +.
ROWS_SEEN = 1000


@dataclass(frozen=True)
class Request:
    """What the user has stated about a matrix, and whether its details are of any use."""

    layout: Layout = field(default_factory=Layout)
    samples: SampleTables = field(default_factory=SampleTables)
    details: bool = False


@dataclass(frozen=True)
class Columns:
    """Places in a table, from 0."""

    ids: int
    values: list[int]
    names: list[str]  # Of the values.
    details: list[int]
    unsure: set[int]  # Places in `values` of columns that start empty, and may prove to be no data.


def choose_columns(
    head: Table, ids: int, request: Request, described: int = 0, whole: bool = False
) -> Columns:
    """From a table's first rows. The `described` columns after the ids are details.

    With `whole`, the format says that all others hold values.
    """
    layout, tables, source = request.layout, request.samples, head.source
    cells, headings = head.cells.iloc[:ROWS_SEEN], as_text(head.cells.columns)
    starts_empty = cells.iloc[:1].isna().all().tolist()
    kinds = [dtype.kind for dtype in cells.dtypes]
    empty = {
        place
        for place, kind in enumerate(kinds)
        if (starts_empty[place] or kind not in "fiub") and is_empty(cells.iloc[:, place])
    }
    others = [
        place
        for place, heading in enumerate(headings)
        if place != ids
        and (heading or place not in empty)
        and not (place < ids and names_rows(heading))
    ]
    names = {place: headings[place] for place in others[described:]}
    if layout.columns:
        names = matching(names, layout.columns, tables, source)

    def plain(turned: bool) -> dict[int, str]:
        if whole or layout.columns:
            return names
        has_numbers = any(kinds[place] in "fiu" for place in names)
        return {
            place: name
            for place, name in names.items()
            if not _is_detail(name, kinds[place], cells, place, turned, has_numbers)
        }

    turned, listed = layout.transpose, set[str]()
    if tables and not turned:
        listed = tables.listed(list(names.values())) or tables.listed(list(plain(False).values()))
        turned = not listed  # Its rows are compared when all have been read.
    chosen = {p: name for p, name in names.items() if folded(name) in listed} or plain(turned)
    if not listed and not whole:
        if not layout.columns:
            refusals.long_table(cells, ids, source)
        if tables and not tables.listed(as_text(cells.iloc[:, ids])):
            refusals.ids_within_headings(list(names.values()), tables, source)
        if chosen and not layout.columns and not turned:
            refusals.other_than_samples(list(chosen.values()), source)
    if not chosen:
        raise InputError(
            f"There is no column of numbers in {source} (columns: {listing(names.values())}). "
            "Give a table with a row for each feature and a column for each sample."
        )

    rest = [place for place in others if place not in chosen]
    if left_out := [headings[place] for place in rest if place not in others[:described]]:
        why = f"{tables.source} does not list" if listed else "cannot be measurements"
        why = "`columns` does not name" if layout.columns and len(chosen) == len(names) else why
        count, first = counted(len(left_out), "column"), listing(left_out)
        note(f"Left out {count} of {source} that {why}: {first}.")
    if not (request.details or turned):
        rest = [place for place in rest if plain_name(headings[place]) in DECOY_FLAGS]
    unsure = set() if whole else {at for at, place in enumerate(chosen) if place in empty}
    return Columns(ids, list(chosen), list(chosen.values()), rest, unsure)


def matching(
    names: dict[int, str], patterns: Sequence[str], tables: SampleTables, source: str
) -> dict[int, str]:
    """The columns that fit a pattern. Where the sample table lists what * stood for, so named."""
    found, stems = dict[int, str](), dict[int, str]()
    for pattern in patterns:
        parts = folded(pattern.strip()).split("*")
        fitting = {place: name for place, name in names.items() if _fits(folded(name), parts)}
        if not fitting:
            raise InputError(
                f"No column of {source} fits `columns={pattern!r}`, in which * stands for any "
                f"text. It has: {listing(names.values(), 20)}."
            )
        found |= fitting
        stems |= {p: n[len(parts[0]) : len(n) - len(parts[-1])] or n for p, n in fitting.items()}
    by_stem = not tables.listed(list(found.values())) and tables.listed(list(stems.values()))
    return dict(sorted((stems if by_stem else found).items()))


def _fits(name: str, parts: list[str]) -> bool:
    return fnmatchcase(name, "*".join(re.sub(r"[\[?]", r"[\g<0>]", part) for part in parts))


def _is_detail(
    name: str, kind: str, cells: pd.DataFrame, place: int, turned: bool, has_numbers: bool
) -> bool:
    """Whether a column describes the rows. If those are samples, a gene may have any name."""
    plain = plain_name(name)
    if _NEVER_MEASURED.fullmatch(plain) or (kind == "b" and has_numbers):
        return True
    if (names_ids(name) or _DETAIL.fullmatch(plain)) and not (turned and kind in "fiu"):
        return True
    if name and (names_a_counter(name) or (turned and plain.endswith("id"))):
        texts = as_text(cells.iloc[:, place])
        serial = len(set(texts)) == len(texts) and all(map(str.isdecimal, texts))
        if serial and (plain.endswith("id") or (len(texts) > 3 and are_row_numbers(texts))):
            return True
    return kind not in "fiub" and is_wordy(as_text(cells.iloc[:, place]))
