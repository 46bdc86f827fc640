"""Tables that would pass for a matrix, and are none or are ambiguous. Each is refused by name."""

import re
from itertools import permutations
from string import digits

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import listing
from mstknn.io.expression.samples import SampleTables, names_samples
from mstknn.io.settings import Layout
from mstknn.io.text.cells import as_text, folded, to_number
from mstknn.io.text.headings import names_ids, names_rows
from mstknn.io.text.ids import are_measurements
from mstknn.io.text.tables import Table

# What a heading may say that a column holds. They are searched in its words, joined by spaces.
_STATISTICS = {
    "p-values": r"(adj)?[pq] ?val(ue)?s?|p ?adj(ust(ed)?)?|adj p|fdr|detection|^[pq]$",
    "fold changes": r"log ?(2|10)? ?fc|(log2?)?fold ?change|lfc|^fc$",
    "means": r"(base ?)?mean|median|average|avg(?! signal)|ave ?expr|^log ?cpm$",
    "spreads": r"std|st ?dev|st ?d ?err|variance|n ?beads|narrays|^(sd|se|sem|cv)$",
}
_UNITS = {
    "TPM": "tpm",
    "FPKM": "[fr]pkm",
    "CPM": "cpm",
    "counts": r"(read)?counts?|num ?reads|(un)?stranded",
}
_KINDS = {k: re.compile(rf"\b({p})\b") for k, p in (_STATISTICS | _UNITS).items()}
_ONE_SAMPLE = re.compile(
    r"((tpm|[fr]pkm|cpm|uq|(un)?stranded|first|second|num|reads?|raw|est|expected|normalized"
    r"|counts?|eff|length|coverage|conf|lo|hi|iso|pct|scaled|estimate) ?)+"
)
_CHOOSE = "Choose the samples by `columns={!r}`, in which * is any text, or list them in `samples`."
_LABELS_SEEN = 12
_RISING_BY_DESIGN = 6  # Fewer numbers in a row could rise by chance.


def other_than_samples(names: list[str], source: str) -> None:
    """Refuse statistics, or several measures, among columns that would all be taken for samples."""
    words = {name: _words(name) for name in names}
    kinds: dict[str, list[str]] = {}
    for name in names:
        kind = next((k for k, pattern in _KINDS.items() if pattern.search(words[name])), "")
        kinds.setdefault(kind, []).append(name)
    statistics, units = (
        [kind for kind in group if kind in kinds] for group in (_STATISTICS, _UNITS)
    )
    if len(units) > 1 and all(map(_ONE_SAMPLE.fullmatch, words.values())):
        raise InputError(
            f"{source} holds several measures of one sample ({listing(names, 3)}). "
            "Join one measure from each sample's file into a table with a column for each sample."
        )
    if len(kinds) == 1 or not (statistics or len(units) > 1):
        return
    found = " and ".join(f"{kind} ({listing(kinds[kind], 2)})" for kind in statistics or units)
    samples = max(
        (group for kind, group in kinds.items() if kind not in statistics), key=len, default=[]
    )
    if len(samples) < 3:
        raise InputError(f"{source} is a table of results, with {found}. Give the matrix itself.")
    raise InputError(
        f"Not every column of numbers in {source} can be a sample: it has {found}. "
        + _CHOOSE.format(_pattern(samples, names))
    )


def ids_within_headings(names: list[str], tables: SampleTables, source: str) -> None:
    """Refuse headings that hold the sample table's ids and more, as S01.AVG_Signal holds S01."""
    firsts = (
        as_text(table.cells.iloc[:3, p])
        for table in tables.tables
        for p in range(min(3, table.cells.shape[1]))
    )
    for ids in firsts:
        if not ids or not all(ids) or to_number(ids[0]) is not None:
            continue
        patterns = [name.replace(ids[0], "*", 1) for name in names if ids[0] in name]
        if patterns := [p for p in patterns if all(p.replace("*", id_) in names for id_ in ids)]:
            choices = listing(f"`columns={pattern!r}`" for pattern in dict.fromkeys(patterns))
            raise InputError(
                f"The ids in {tables.source} ({listing(ids)}) are only a part of the headings of "
                f"{source}. Say which columns hold the values: {choices}."
            )


def long_table(cells: pd.DataFrame, ids: int, source: str) -> None:
    """Refuse a table with a row for each pair of a sample and a feature."""
    names = as_text(cells.columns)
    places = [
        place
        for place, (name, dtype) in enumerate(zip(names, cells.dtypes, strict=True))
        if place == ids or dtype.kind == "O" or names_samples(name)
    ]
    codes = {place: pd.factorize(cells.iloc[:, place])[0] for place in places[:_LABELS_SEEN]}
    counts, height = {place: len(set(column)) for place, column in codes.items()}, len(cells)
    for a, b in permutations(codes, 2):
        # A long file may start with only one sample, or with only one feature.
        is_named = names_samples(names[a]) and (counts[a] > 1 or names_ids(names[b]) or b == ids)
        is_named |= names_samples(names[b]) and names_ids(names[a])
        is_grid = a == ids and 2 * counts[b] <= height and counts[a] * counts[b] <= 1.25 * height
        if 2 * counts[a] > height or not (is_named or is_grid):
            continue
        if len(np.unique(codes[a] * (height + 1) + codes[b])) == height:
            raise InputError(
                f"{source} is a long table, with a row for each {names[a]} and {names[b]}. Reshape "
                "it to a row for each feature and a column for each sample, as pivot does in "
                "pandas and pivot_wider in R."
            )


def unclear_edges(head: Table, ids: int, values: list[int], layout: Layout, line: int) -> None:
    """Refuse a header, on that line, or a column of ids that could as well be measurements."""
    headings, source = as_text(head.cells.columns), head.source
    if names_ids(headings[ids]):
        return
    names = [headings[place] for place in values]
    numbers = [to_number(name, head.decimal) for name in names]
    if layout.header_row is None and None not in numbers:
        is_counter = numbers == list(range(1, len(numbers) + 1))
        rises = len(numbers) >= _RISING_BY_DESIGN and (np.diff(np.array(numbers)) > 0).all()
        is_cornered = names_rows(headings[ids]) and not are_measurements(names, head.decimal)
        if any(names) and not (is_counter or rises or is_cornered):
            raise InputError(
                f"The first row of {source} holds values ({listing(names, 3)}) where sample ids "
                f"belong. Add a header row or, if these are ids, give `header_row={line}`."
            )
    first = as_text(head.cells.iloc[:1000, ids])
    if (
        layout.id_column is None
        and not names_rows(headings[ids])
        and all(map(str.isdecimal, first))
    ):
        are_counts = all(dtype.kind in "iu" for dtype in head.cells.dtypes.iloc[values])
        if are_counts and (np.diff(np.array(first, float)) < 0).any():
            raise InputError(
                f"Column {headings[ids]} of {source} ({listing(first, 3)}) could be ids or a "
                f"sample. Add a column of ids or, if these are ids, give `id_column={ids + 1}`."
            )


def olink_export(text: str, source: str) -> None:
    """Refuse Olink's wide export, whose several headers and checks surround the values."""
    if "OlinkID" in text and re.search(r'^"?OlinkID"?[;,\t]+"?OID\d', text, re.MULTILINE):
        raise InputError(
            f"{source} is an export of Olink's NPX software, with several header rows and quality "
            "checks. Save only the Assay row, the samples' rows and the assays' columns."
        )


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z\d])(?=[A-Z])", " ", name).lower()))


def _shared_start(names: list[str]) -> str:
    first, last = min(names), max(names)
    return next(first[:end] for end in range(len(first), -1, -1) if last.startswith(first[:end]))


def _pattern(samples: list[str], names: list[str]) -> str:
    """One that fits these columns and no others if there is one, or else an example."""
    samples = [name for name in samples if name.startswith("LFQ intensity ")] or samples
    start = _shared_start(samples)
    end = _shared_start([name[len(start) :][::-1] for name in samples])[::-1]
    for head, tail in (start.rstrip(digits), end.lstrip(digits)), (start, end):
        ends = folded(head), folded(tail)
        if samples == [
            n for n in names if folded(n).startswith(ends[0]) and folded(n).endswith(ends[1])
        ]:
            return f"{head}*{tail}"
    return "PATTERN"
