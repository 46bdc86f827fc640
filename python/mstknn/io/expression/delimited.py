"""From a table to a matrix. Text is parsed a piece at a time, so that any size fits in memory."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, compress

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import listing, note
from mstknn.io.expression.arrays import Spool
from mstknn.io.expression.columns import DECOY_FLAGS, Columns, Request, check_edges, choose_columns
from mstknn.io.expression.matrix import BEYOND_LIMIT, Axis, Matrix
from mstknn.io.expression.rows import ArrayRows
from mstknn.io.text.cells import as_text, censoring, is_wordy, to_numbers
from mstknn.io.text.ids import ROWS_SEEN, are_measurements, find_ids, names_ids
from mstknn.io.text.layout import Layout, find_layout
from mstknn.io.text.rows import END_ROWS, describes_samples, feature_rows, note_left_out
from mstknn.io.text.tables import Table, parse_rows, plain_name

PIECE_BYTES = 1 << 21
FEWEST_LINES = 12  # In a piece: enough to find a header, and to hold the summary rows at an end.
# pandas spends about 0.1 ms on each column of each piece, so wider tables are cut anew to this.
WIDE = 50


def from_text(pieces: Iterable[str], source: str, request: Request) -> Matrix:
    """From pieces of whole lines."""
    pieces = _resized(pieces)
    text = next(pieces, "")
    if "OlinkID" in text and re.search(r'^"?OlinkID"?[;,\t]+"?OID\d', text, re.MULTILINE):
        raise InputError(
            f"{source} is an export of Olink's NPX software, with several header rows and quality "
            "checks. Save only the Assay row, the samples' rows and the assays' columns."
        )
    layout = find_layout(text, source, header_row=request.layout.header_row)
    head = parse_rows(text.encode(), layout, source)
    if head.cells.empty:
        raise InputError(f"{source} has a header but no rows. Check that it is the right file.")
    if layout.is_header_short:
        second = as_text(head.cells.iloc[:ROWS_SEEN, 1])
        if names_ids(layout.names[1]) and are_measurements(second, head.decimal):
            raise InputError(
                f"The header of {source} is one name short, and {layout.names[1]!r} would stand "
                "above measurements. Give each column a heading."
            )
    ids = find_ids(head, request.layout.id_column or ("1" if request.is_fixed else None))
    if ids:
        head = parse_rows(text.encode(), layout, source, ids)
    columns = choose_columns(head, ids, request)
    if not (request.is_fixed or request.samples.listed(columns.names)):
        check_edges(head, columns, request.layout, layout.lines_above + 1)
    rest = _later_parts(pieces, replace(layout, start=0), text.count("\n"), columns, source)
    return _collected(chain([_part(head, columns)], rest), columns, head, request)


def from_frame(frame: pd.DataFrame, source: str, request: Request) -> Matrix:
    """Ids are the index unless, as in a file, it only numbers the rows and a column has them."""
    frame, index = frame.copy(deep=False), as_text(frame.index)
    frame.columns = pd.Index(as_text(frame.columns))
    first = frame.iloc[:ROWS_SEEN].reset_index(drop=True)
    name = "" if frame.index.name is None else str(frame.index.name)
    first.insert(0, name, pd.Series(index[:ROWS_SEEN], dtype=object), allow_duplicates=True)
    head, stated = Table(first, source), request.layout.id_column
    is_numbered = frame.index.dtype.kind in "iu" and not request.whole and not frame.empty
    ids = find_ids(head, stated) if is_numbered or stated else 0
    if ids:  # The index then only numbers the rows, or names them in another way.
        first.columns = pd.Index(["", *first.columns[1:]])
    columns = choose_columns(head, ids, request)
    values = frame.iloc[:, _span([place - 1 for place in columns.values])]
    details = frame.iloc[:, _span([place - 1 for place in columns.details])]
    part = as_text(frame.iloc[:, ids - 1]) if ids else index, values, details
    return _collected([part], columns, head, request)


def _resized(pieces: Iterable[str]) -> Iterator[str]:
    """The same text, joined so that no piece has too few lines."""
    held = text = ""
    for piece in pieces:
        if re.match(f"(.*\n){{{FEWEST_LINES}}}", text := text + piece):
            yield from filter(None, [held])
            held, text = text, ""
    held += text  # Joined in place, so that the last piece is not in memory twice.
    yield held


_Part = tuple[list[str], pd.DataFrame, pd.DataFrame]  # Some rows' ids, values and details.


def _part(table: Table, columns: Columns) -> _Part:
    cells = table.cells
    values, details = (cells.iloc[:, _span(places)] for places in (columns.values, columns.details))
    return as_text(cells.iloc[:, columns.ids]), values, details


def _span(places: list[int]) -> slice | list[int]:
    """A slice if they make one, since that copies nothing."""
    is_run = places and places[-1] - places[0] == len(places) - 1
    return slice(places[0], places[-1] + 1) if is_run else places


def _later_parts(
    pieces: Iterator[str], layout: Layout, lines_above: int, columns: Columns, source: str
) -> Iterator[_Part]:
    for text in pieces:
        here = replace(layout, lines_above=lines_above)
        lines_above += text.count("\n")
        part = _wide_part(text, here, columns, source)
        yield part or _part(parse_rows(text.encode(), here, source, columns.ids), columns)


def _wide_part(text: str, layout: Layout, columns: Columns, source: str) -> _Part | None:
    """The quick way for many columns, if the ids and details are followed by numbers alone."""
    width, separator, margin = len(layout.names), layout.separator, layout.margin
    leading = margin + max([columns.ids, *columns.details]) + 1
    if width <= 4 * WIDE or margin + columns.values[0] < leading or separator == " ":
        return None
    lines = text.rstrip("\n").split("\n")
    if any(line.count(separator) != width - 1 for line in lines):
        return None
    rows = [line.split(separator, leading) for line in lines]
    starts = "\n".join(separator.join(row[:-1]) for row in rows).encode()
    numbers = np.frombuffer(bytearray(separator.join(row[-1] for row in rows), "utf-8"), np.uint8)
    numbers[np.flatnonzero(numbers == ord(separator))[WIDE - 1 :: WIDE]] = ord("\n")
    try:
        narrow = replace(layout, names=["x"] * WIDE, margin=0)
        cut = parse_rows(numbers.tobytes(), narrow, source, ids=None)
        named = replace(layout, names=layout.names[:leading])
        cells = parse_rows(starts, named, source, columns.ids).cells
    except InputError:
        return None  # The other way names the row and the column.
    count = len(rows) * (width - leading)
    is_plain = all(dtype.kind in "fiu" for dtype in cut.cells.dtypes)
    if not is_plain or len(cells) != len(rows) or len(cut.cells) != -(-count // WIDE):
        return None
    values = np.ascontiguousarray(cut.cells.to_numpy(), np.float64).ravel()[:count]
    span = _span([margin + place - leading for place in columns.values])
    chosen = pd.DataFrame(values.reshape(len(rows), -1)[:, span], copy=False)
    return as_text(cells.iloc[:, columns.ids]), chosen, cells.iloc[:, columns.details]


def _collected(parts: Iterable[_Part], columns: Columns, head: Table, request: Request) -> Matrix:
    """The matrix of the rows that are features, without the columns that prove empty or wordy."""
    spool, all_ids, all_details = Spool(len(columns.values)), list[str](), list[pd.DataFrame]()
    source, gap, labels = head.source, request.gap, dict[str, list[str]]()
    unfilled, wordy, is_censored = set(columns.unsure), set[int](), False
    features_only = _only_features(iter(parts), source, None if request.is_fixed else labels)
    for ids, cells, details in features_only:
        wordy |= {place for place in unfilled if is_wordy(as_text(cells.iloc[:, place]))}
        if all(dtype.kind in "fiub" for dtype in set(cells.dtypes)):
            values = cells.to_numpy(dtype=np.float64, na_value=np.nan)
        else:
            values = _parsed(cells.set_axis(pd.Index(ids), axis=0), wordy, source, head.decimal)
            is_censored |= bool((np.abs(values) == BEYOND_LIMIT).any())
        unfilled = {place for place in unfilled if np.isnan(values[:, place]).all()}
        spool.append(values if gap is None else np.where(values == gap, np.nan, values))
        all_ids += ids
        all_details.append(details)

    if labels:
        note(f"These rows of {source} describe its columns, and hold no values: {listing(labels)}.")
    details = all_details[0]
    if len(all_details) > 1:  # One piece's types must not turn another's numbers into text.
        details = pd.concat([table.astype(object) for table in all_details]).infer_objects()
    features, samples = Axis(all_ids, details), Axis(columns.names, pd.DataFrame(labels))
    rows = ArrayRows(spool.finished())
    return Matrix(rows, source, features, samples, frozenset(unfilled), is_censored=is_censored)


def _only_features(
    parts: Iterator[_Part], source: str, labels: dict[str, list[str]] | None
) -> Iterator[_Part]:
    """Without totals and decoys. Rows that describe the samples go to `labels`, if it is given."""
    decoys, part, is_first = list[str](), next(parts, None), True
    while part:
        (ids, cells, details), part = part, next(parts, None)
        rows = range(len(ids))
        ends = sorted({*(rows[:END_ROWS] if is_first else ()), *(() if part else rows[-END_ROWS:])})
        kept, is_first = ~np.isin(np.arange(len(ids)), ends), False
        for row in (ends[at] for at in feature_rows([ids[row] for row in ends], source)):
            if labels is not None and describes_samples(ids[row], cells, row):
                labels[ids[row] or "label"] = as_text(cells.iloc[row])
            else:
                kept[row] = True
        for heading, flags in details.items():
            if plain_name(heading) in DECOY_FLAGS:
                is_decoy = kept & (np.array(as_text(flags)) == "+")
                decoys += compress(ids, is_decoy)
                kept &= ~is_decoy
        if not kept.all():
            ids, cells, details = list(compress(ids, kept)), cells[kept], details[kept]
        yield ids, cells, details
    note_left_out(decoys, "row", source, "that it marks as decoy or contaminant")


def _parsed(cells: pd.DataFrame, wordy: set[int], source: str, decimal: str) -> np.ndarray:
    """The values of columns that hold text. Those at the `wordy` places are left empty."""
    values = np.full(cells.shape, np.nan)
    for place, (_, column) in enumerate(cells.items()):
        if place in wordy:
            continue
        sides = np.zeros(len(column))
        if column.dtype.kind == "O":
            sides = np.array([censoring(cell) for cell in as_text(column)])
        numbers = to_numbers(column.mask(sides != 0), source, decimal, " or <LOD if too low")
        values[:, place] = np.where(sides, sides * BEYOND_LIMIT, numbers)
    return values
