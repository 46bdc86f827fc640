"""From a table to a matrix: plain ones, GEO's series matrices and GDS, and GCT 1.2 and 1.3.

Text is parsed a piece at a time, so that any size fits in memory.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, compress, islice

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError, listing, note
from mstknn.io.expression.arrays import Spool
from mstknn.io.expression.columns import DECOY_FLAGS, Columns, Request, check_edges, choose_columns
from mstknn.io.expression.matrix import BEYOND_LIMIT, Axis, Matrix
from mstknn.io.expression.rows import ArrayRows
from mstknn.io.text.cells import as_text, censoring, is_wordy, to_numbers, typed
from mstknn.io.text.ids import ROWS_SEEN, are_measurements, find_ids, names_ids
from mstknn.io.text.layout import Layout, find_layout, find_separator, split
from mstknn.io.text.rows import END_ROWS, describes_samples, feature_rows, note_left_out
from mstknn.io.text.tables import Table, parse_rows, plain_name

_Fields = defaultdict[str, dict[str, str]]  # Column name -> sample id -> value.
_GAP = re.compile(r"-666(?<![^\s,;\"]-666)(\.0+)?(?![^\s,;\"])")  # GCT 1.3's missing value.
_GEO_START = re.compile(
    r'\s*"?(!series_|!sample_|\^(database|dataset|series|platform|annotation))', re.IGNORECASE
)
_GCT_PREAMBLE = re.compile(r'\s*"?#1\.([23])[^\w\n]*\n(\W*\d+[ \t,;"]+\d.*)\n\s*')
PIECE_BYTES = 1 << 21
FEWEST_LINES = 12  # In a piece: enough to find a header, and to hold the summary rows at an end.
# pandas spends about 0.1 ms on each column of each piece, so wider tables are cut anew to this.
WIDE = 50


def read_text_matrix(pieces: Iterator[str], source: str, request: Request) -> Matrix:
    """A matrix in one of these formats, or a plain table, from pieces of whole lines."""
    text = next(pieces, "")
    if not is_geo_or_gct(text):
        return from_text(chain([text], pieces), source, request)
    layout = replace(request.layout, header_row=None)  # These formats say where their header is.
    parse = _parse_geo if _GEO_START.match(text) else _parse_gct
    return parse(text, pieces, source, replace(request, layout=layout))


def is_geo_or_gct(text: str) -> bool:
    """Whether the text opens as GEO's files do, or with a GCT version and its dimensions."""
    return bool(_GEO_START.match(text) or _GCT_PREAMBLE.match(text))


def _parse_geo(text: str, pieces: Iterator[str], source: str, request: Request) -> Matrix:
    """A series matrix or GDS SOFT file, from its start and its later pieces."""
    above = [text]
    while not (begin := re.search("!(series_matrix|dataset)_table_begin.*\n?", above[-1])):
        if (piece := next(pieces, None)) is None:
            raise InputError(
                f"{source} is a GEO file with no expression table. Use the series matrix, which "
                "mstknn fetch downloads, or the SOFT file of a GDS."
            )
        above.append(piece)
    header = "".join([*above[:-1], above[-1][: begin.start()]])
    table = until(f"!{begin[1]}_table_end", chain([above[-1][begin.end() :]], pieces), source)
    start = "".join(islice(table, 2))
    if "\n" not in start.strip():
        links = re.findall(r'!Series_supplementary_file\W+([^"\s]+)', header)
        raise InputError(
            f"The table in {source} is empty, as is usual for RNA-seq: the counts are in the "
            f"series' supplementary files. Download those from {', '.join(links) or 'GEO'}."
        )
    is_series = begin[1] == "series_matrix"
    fields = _series_fields(header, source) if is_series else _subset_fields(header)
    request = replace(request, whole=True) if is_series else replace(request, described=1)
    return _with_fields(from_text(chain([start], table), source, request), fields)


def until(end: str, pieces: Iterable[str], source: str) -> Iterator[str]:
    """The text above the line that ends one of GEO's tables."""
    for piece in pieces:
        if (place := piece.find(end)) >= 0:
            yield piece[: piece.rfind("\n", 0, place) + 1]
            return
        yield piece
    raise InputError(f"{source} stops in the middle of its table. Download it again.")


def _sample_rows(header: str, source: str) -> list[list[str]]:
    """The key and the cells of each line on samples. GEO escapes no quote, tab or line break."""
    lines = re.split(r'\n(?="?![A-Za-z]+_)', header)
    keyed = (re.fullmatch(r'"?(!Sample_\w+)"?([\t,;])(.*)', line, re.DOTALL) for line in lines)
    found = [
        (match[1], match[2], match[3].strip("\n").replace("\n", " ")) for match in keyed if match
    ]
    count = next((rest.count("GSM") for key, _, rest in found if key.endswith("accession")), 0)
    rows = []
    for key, separator, rest in found:
        cells = rest.strip()[1:-1].split(f'"{separator}"')
        if not rest.startswith('"') or len(cells) != count:  # A spreadsheet has saved it.
            cells = split(rest, separator)
        if count and any(cells[count:]) and re.search("title|source|charact", key):
            raise InputError(
                f"In {source}, a line {key} has more cells than the {count} samples, so that it "
                "is not clear which is whose. Remove the stray separator."
            )
        rows.append([key, *map(str.strip, cells)])
    return rows


def _series_fields(header: str, source: str) -> _Fields:
    rows = _sample_rows(header, source)
    ids = next((row[1:] for row in rows if row[0] == "!Sample_geo_accession"), [])
    fields, numbers = _Fields(dict), Counter[str]()
    for key, *cells in rows:
        kind, _, channel = key.removeprefix("!Sample_").rpartition("_ch")
        kind, suffix = kind or channel, "_ch2" if channel == "2" else ""
        if kind in ("title", "source_name"):
            fields[kind + suffix] = dict(zip(ids, cells, strict=False))
        elif kind == "characteristics":
            numbers[suffix] += 1
            # A sample that lacks a characteristic has its later ones a line higher, so each
            # cell is filed under its own name.
            for id_, cell in zip(ids, cells, strict=False):
                name, colon, value = cell.partition(":")
                if not colon or id_ in fields.get(name.strip() + suffix, ()):
                    name, value = f"characteristic_{numbers[suffix]}", cell
                if cell:
                    fields[name.strip() + suffix][id_] = value
    return fields


def _subset_fields(header: str) -> _Fields:
    fields = _Fields(dict)
    for subset in header.split("^SUBSET")[1:]:
        entries = dict(re.findall(r"^!subset_(\w+) = (.*\S)", subset, re.MULTILINE))
        for id_ in re.findall(r"\w+", entries.get("sample_id", "")):
            fields[entries.get("type", "subset")][id_] = entries.get("description", "")
    return fields


def _parse_gct(text: str, pieces: Iterator[str], source: str, request: Request) -> Matrix:
    """From the start of a file and its later pieces, with what it says of features and samples."""
    _, version, sizes, body = _GCT_PREAMBLE.split(text, maxsplit=1)
    if re.search(r"\d{11}", sizes):
        raise InputError(f"{source} announces a size that no matrix has. Correct its second line.")
    height, width, *extra = map(int, re.findall(r"\d+", sizes))
    described, sample_fields = extra if len(extra) == 2 else (1, 0)
    if version == "3":
        body, pieces = _GAP.sub("NA", body), (_GAP.sub("NA", piece) for piece in pieces)
    while body.count("\n") <= sample_fields and (piece := next(pieces, None)):
        body += piece
    *lines, rest = body.split("\n", sample_fields + 1)
    request = replace(request, described=described, whole=True)
    matrix = from_text(chain(["\n".join([*lines[:1], rest])], pieces), source, request)
    separator = find_separator(lines)
    header, *rows = (split(line, separator) for line in lines if line.strip())
    ids = header[1 + described :]
    if (matrix.rows.shape[0], len(list(filter(None, ids)))) != (height, width):
        raise InputError(
            f"{source} announces {height} rows and {width} samples but holds "
            f"{matrix.rows.shape[0]} and {len(ids)}. "
            "Correct its second line, or check that the file is whole."
        )
    fields = {name: dict(zip(ids, cells[described:], strict=False)) for name, *cells in rows}
    return _with_fields(matrix, fields)


def _with_fields(matrix: Matrix, fields: Mapping[str, Mapping[str, str]]) -> Matrix:
    """The matrix with these columns of its sample table, each given as values by sample id."""
    ids = matrix.sample_ids()
    return replace(matrix, samples=Axis(ids, typed(pd.DataFrame(fields, index=pd.Index(ids)))))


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
    head = parse_rows(text.encode(), layout)
    if head.cells.empty:
        raise InputError(f"{source} has a header but no rows. Check that it is the right file.")
    if layout.is_header_short and not layout.margin:
        second = as_text(head.cells.iloc[:ROWS_SEEN, 1])
        if names_ids(layout.names[1]) and are_measurements(second, head.decimal):
            raise InputError(
                f"The header of {source} is one name short, and {layout.names[1]!r} would stand "
                "above measurements. Give each column a heading."
            )
    ids = find_ids(head, request.layout.id_column or ("1" if request.is_fixed else None))
    if ids:
        head = parse_rows(text.encode(), layout, ids)
    columns = choose_columns(head, ids, request)
    if not (request.is_fixed or request.samples.listed(columns.names)):
        check_edges(head, columns, request.layout, layout.lines_above + 1)
    rest = _later_parts(pieces, replace(layout, start=0), text.count("\n"), columns)
    return _collected(chain([_part(head, columns)], rest), columns, head, request)


def from_frame(frame: pd.DataFrame, source: str, request: Request) -> Matrix:
    """Ids are the index unless, as in a file, it only numbers the rows and a column has them."""
    frame, index = frame.copy(deep=False), as_text(frame.index)
    frame.columns = pd.Index(as_text(frame.columns))
    first = frame.iloc[:ROWS_SEEN].copy().reset_index(drop=True)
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
    pieces: Iterator[str], layout: Layout, lines_above: int, columns: Columns
) -> Iterator[_Part]:
    for text in pieces:
        here = replace(layout, lines_above=lines_above)
        lines_above += text.count("\n")
        part = _wide_part(text, here, columns)
        yield part or _part(parse_rows(text.encode(), here, columns.ids), columns)


def _wide_part(text: str, layout: Layout, columns: Columns) -> _Part | None:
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
        cut = parse_rows(numbers.tobytes(), narrow, ids=None)
        named = replace(layout, names=layout.names[:leading])
        cells = parse_rows(starts, named, columns.ids).cells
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
    source, labels = head.source, dict[str, list[str]]()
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
        spool.append(values)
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
