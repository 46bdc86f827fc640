"""The Broad Institute's GCT matrices (1.2 and 1.3) and CLS class files."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import note
from mstknn._support.paths import FilePath
from mstknn.io.expression.matrix import Axis, Matrix, parse_matrix
from mstknn.io.text.cells import typed
from mstknn.io.text.files import read_text
from mstknn.io.text.layout import find_separator, split

_PREAMBLE = re.compile(r'\s*"?#1\.[23][^\w\n]*\n(\W*\d+[ \t,;"]+\d.*)\n\s*')


def is_gct(text: str) -> bool:
    """Whether the text opens with a GCT version and its dimensions."""
    return bool(_PREAMBLE.match(text))


def parse_gct(text: str, source: str) -> Matrix:
    """The matrix, with its descriptions of features and, in version 1.3, of samples."""
    _, sizes, body = _PREAMBLE.split(text, maxsplit=1)
    if re.search(r"\d{11}", sizes):
        raise InputError(f"{source} announces a size that no matrix has. Correct its second line.")
    height, width, *extra = map(int, re.findall(r"\d+", sizes))
    described, sample_fields = extra if len(extra) == 2 else (1, 0)
    *lines, rest = body.split("\n", sample_fields + 1)
    matrix = parse_matrix("\n".join([*lines[:1], rest]), source, described, whole=True)
    if matrix.rows.shape != (height, width):
        raise InputError(
            f"{source} announces {height} rows and {width} samples but holds "
            f"{matrix.rows.shape[0]} and {matrix.rows.shape[1]}. "
            "Correct its second line, or check that the file is whole."
        )
    separator = find_separator(lines)
    rows = [split(line, separator) for line in lines[1:] if line.strip()]
    fields = pd.DataFrame({row[0]: pd.Series(row[1 + described :]) for row in rows}, range(width))
    return replace(matrix, samples=Axis(matrix.samples.ids, typed(fields)))


def read_cls(path: FilePath, ids: list[str]) -> pd.DataFrame:
    """The classes, or numeric profiles, of these samples. CLS has no ids, so order is all."""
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
    if keys is numbers and labels[0] != "0":  # GSEA would give the first name to the first label.
        note(f"In {source}, label 0 is read as {names[0]}, though another label comes first.")
    if len(keys) != len(names):
        raise InputError(f"{source} names {len(names)} classes but uses {len(keys)}. Correct it.")
    return [names[keys.index(label)] for label in labels]
