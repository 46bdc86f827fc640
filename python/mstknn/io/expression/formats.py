"""Text matrices that describe their samples: GEO's series matrices and GDS, and GCT 1.2 and 1.3."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

import pandas as pd

from mstknn._support.errors import InputError
from mstknn.io.expression.columns import Request
from mstknn.io.expression.delimited import from_text
from mstknn.io.expression.matrix import Axis, Matrix
from mstknn.io.text.cells import to_number, typed
from mstknn.io.text.layout import find_separator, split

_Fields = defaultdict[str, dict[str, str]]  # Column name -> sample id -> value.
_GAP = -666  # GCT 1.3 writes it for a missing value.
_GEO_START = re.compile(
    r'\s*"?(!series_|!sample_|\^(database|dataset|series|platform|annotation))', re.IGNORECASE
)
_GCT_PREAMBLE = re.compile(r'\s*"?#1\.([23])[^\w\n]*\n(\W*\d+[ \t,;"]+\d.*)\n\s*')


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
    matrix = from_text(chain([start], table), source, request)
    ids = matrix.sample_ids()
    return replace(matrix, samples=Axis(ids, typed(pd.DataFrame(fields, index=pd.Index(ids)))))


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
    gap = _GAP if version == "3" else None
    while body.count("\n") <= sample_fields and (piece := next(pieces, None)):
        body += piece
    *lines, rest = body.split("\n", sample_fields + 1)
    request = replace(request, described=described, whole=True, gap=gap)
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
    fields = _Fields(dict)
    for name, *cells in rows:
        values = ("" if to_number(cell) == _GAP else cell for cell in cells[described:])
        fields[name] = dict(zip(ids, values, strict=False))
    samples = typed(pd.DataFrame(fields, index=pd.Index(matrix.sample_ids())))
    details = matrix.features.details
    if gap is not None:
        details = details.mask(details.isin([gap, str(gap)]))
    features = Axis(matrix.features.ids, details)
    return replace(matrix, features=features, samples=Axis(matrix.samples.ids, samples))
