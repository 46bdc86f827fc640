"""The Broad Institute's GCT matrices (1.2 and 1.3)."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import pandas as pd

from mstknn._support.errors import InputError
from mstknn.io.expression.columns import Request
from mstknn.io.expression.delimited import from_text
from mstknn.io.expression.matrix import Axis, Matrix
from mstknn.io.text.cells import to_number, typed
from mstknn.io.text.layout import find_separator, split

_GAP = -666  # Version 1.3 writes it for a missing value.
_PREAMBLE = re.compile(r'\s*"?#1\.([23])[^\w\n]*\n(\W*\d+[ \t,;"]+\d.*)\n\s*')


def is_gct(text: str) -> bool:
    """Whether the text opens with a GCT version and its dimensions."""
    return bool(_PREAMBLE.match(text))


def parse_gct(text: str, pieces: Iterator[str], source: str, request: Request) -> Matrix:
    """From the start of a file and its later pieces, with what it says of features and samples."""
    _, version, sizes, body = _PREAMBLE.split(text, maxsplit=1)
    if re.search(r"\d{11}", sizes):
        raise InputError(f"{source} announces a size that no matrix has. Correct its second line.")
    height, width, *extra = map(int, re.findall(r"\d+", sizes))
    described, sample_fields = extra if len(extra) == 2 else (1, 0)
    gap = _GAP if version == "3" else None
    while body.count("\n") <= sample_fields and (piece := next(pieces, None)):
        body += piece
    *lines, rest = body.split("\n", sample_fields + 1)
    start = "\n".join([*lines[:1], rest])
    matrix = from_text(chain([start], pieces), source, request, described, whole=True, gap=gap)
    separator = find_separator(lines)
    header, *rows = (split(line, separator) for line in lines if line.strip())
    ids = header[1 + described :]
    if (matrix.rows.shape[0], len(list(filter(None, ids)))) != (height, width):
        raise InputError(
            f"{source} announces {height} rows and {width} samples but holds "
            f"{matrix.rows.shape[0]} and {len(ids)}. "
            "Correct its second line, or check that the file is whole."
        )
    fields = {
        name: {
            id_: "" if to_number(cell) == _GAP else cell
            for id_, cell in zip(ids, cells[described:], strict=False)
        }
        for name, *cells in rows
    }
    samples = typed(pd.DataFrame(fields, index=pd.Index(matrix.sample_ids())))
    details = matrix.features.details
    if gap is not None:
        details = details.mask(details.isin([gap, str(gap)]))
    features = Axis(matrix.features.ids, details)
    return replace(matrix, features=features, samples=Axis(matrix.samples.ids, samples))
