"""GEO's text formats: series matrices, and the SOFT of datasets (GDS) and platforms (GPL)."""

import re
from collections import Counter, defaultdict
from dataclasses import replace

import pandas as pd

from mstknn._support.errors import InputError
from mstknn.io.expression.matrix import Axis, Matrix, parse_matrix
from mstknn.io.text.cells import typed
from mstknn.io.text.layout import find_separator, split

Fields = defaultdict[str, dict[str, str]]  # Column name -> sample id -> value.


def is_geo(text: str) -> bool:
    """Whether the text opens as GEO's files do."""
    pattern = r'\s*"?(!series_|!sample_|\^(database|dataset|series|platform|annotation))'
    return bool(re.match(pattern, text, re.IGNORECASE))


def section(text: str, name: str, source: str) -> tuple[str, str] | None:
    """What precedes GEO's `name` table, and that table; None if it has no such table."""
    begin = text.find(f"!{name}_table_begin")
    if begin < 0:
        return None
    end = text.find(f"!{name}_table_end", begin)
    if end < 0:
        raise InputError(f"{source} stops in the middle of its table. Download it again.")
    return text[:begin], text[text.find("\n", begin) + 1 : text.rfind("\n", 0, end) + 1]


def parse_geo(text: str, source: str) -> Matrix:
    """A series matrix or GDS SOFT file, with its sample descriptions as typed columns."""
    if found := section(text, "series_matrix", source):
        fields, described = _series_fields(found[0]), 0
    elif found := section(text, "dataset", source):
        fields, described = _subset_fields(found[0]), 1
    else:
        raise InputError(
            f"{source} is a GEO file with no expression table. Use the series matrix, which "
            "`mstknn fetch` downloads, or the SOFT file of a GDS."
        )
    if "\n" not in found[1].strip():
        links = re.findall(r'!Series_supplementary_file\W+([^"\s]+)', found[0])
        raise InputError(
            f"The table in {source} is empty, as is usual for RNA-seq: the counts are in the "
            f"series' supplementary files. Download those from {', '.join(links) or 'GEO'}."
        )
    matrix = parse_matrix(found[1], source, described, whole=not described)
    ids = matrix.sample_ids()
    return replace(matrix, samples=Axis(ids, typed(pd.DataFrame(fields, index=pd.Index(ids)))))


def _series_fields(header: str) -> Fields:
    lines = [line for line in header.split("\n") if line.lstrip('"').startswith("!Sample_")]
    separator = find_separator(lines)
    rows = [split(line, separator) for line in lines]
    ids = next((row[1:] for row in rows if row[0] == "!Sample_geo_accession"), [])
    fields, numbers = Fields(dict), Counter[str]()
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


def _subset_fields(header: str) -> Fields:
    fields = Fields(dict)
    for subset in header.split("^SUBSET")[1:]:
        entries = dict(re.findall(r"^!subset_(\w+) = (.*\S)", subset, re.MULTILINE))
        for id_ in re.findall(r"\w+", entries.get("sample_id", "")):
            fields[entries.get("type", "subset")][id_] = entries.get("description", "")
    return fields
