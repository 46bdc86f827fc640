"""Choosing rows, since pairs grow with the square. Nothing here sees a marker."""

import csv
import io
import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from mstknn._support.notes import counted, listing, mismatch, note
from mstknn._support.paths import FilePath
from mstknn.io.expression.rows import Rows, blocks, count_true, per_row
from mstknn.io.text.cells import folded
from mstknn.io.text.files import read_text
from mstknn.io.text.layout import find_separator, split

_CHOSEN_WITH = "# chosen with samples:"
_LARGEST_LOG = 32  # No intensity or count reaches 2^32, and few linear studies stay below 32.


def read_list(path: FilePath) -> list[str]:
    """Ids, one a line or in a table's first column, or all on one line. `#` starts a comment."""
    lines = [line for line in read_text(path).split("\n") if line.strip() and line[0] != "#"]
    separator = find_separator(lines, spaces=False)
    rows = [[cell for cell in split(line, separator) if cell] for line in lines]
    return rows[0] if len(rows) == 1 else [row[0] for row in rows if row]


def feature_list_text(features: Sequence[str], chosen_with: Sequence[str]) -> str:
    """A list that `read_list` reads, and that records which samples' outcome chose it."""
    text = io.StringIO()
    text.write(f"{_CHOSEN_WITH} {json.dumps(list(chosen_with))}\n")
    csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(
        [id_] for id_ in features
    )
    return text.getvalue()


def choosing_samples(path: FilePath) -> list[str] | None:
    """The samples that chose a list's features, if it records them."""
    records = re.findall(rf"^{_CHOSEN_WITH}(.*)$", read_text(path), re.MULTILINE)
    try:
        return [str(name) for record in records for name in list.copy(json.loads(record))] or None
    except (ValueError, TypeError, RecursionError):
        return None


def listed_rows(
    features: FilePath | Sequence[object],
    aliases: Iterable[tuple[str, int]],
    height: int,
    source: str,
) -> np.ndarray:
    """Which rows the list names. `aliases` pairs each name that a row has with its number."""
    if isinstance(features, str | os.PathLike):
        wanted, origin = read_list(features), Path(features).name
    else:
        wanted, origin = [str(id_).strip() for id_ in features], "the feature list"
    by_name: dict[str, list[tuple[str, int]]] = {}
    for alias, row in aliases:
        by_name.setdefault(folded(alias), []).append((alias, row))

    chosen, unknown = np.zeros(height, bool), []
    for id_ in dict.fromkeys(wanted):
        similar = by_name.get(folded(id_), [])
        rows = [row for alias, row in similar if alias == id_] or [row for _, row in similar]
        number = id_.removeprefix("row")
        if not by_name and number.isdecimal() and float(number) < height:  # An unnamed array.
            rows = [int(float(number))]
        chosen[rows] = True
        if not rows:
            unknown.append(id_)
    if len(unknown) >= 0.95 * len(set(wanted)):
        examples = [similar[0][0] for similar in by_name.values()] or ["row numbers from 0"]
        remedy = "List the matrix's own ids, or give --annotation to choose by symbol."
        raise mismatch(origin, wanted, source, examples, remedy)
    if unknown:
        note(f"Found no row for {counted(len(unknown), 'id')} in {origin}: {listing(unknown)}.")
    return chosen


def counted_rows(rows: Rows, min_count: float) -> np.ndarray:
    """Which rows reach that count in at least a quarter of the samples."""
    return per_row(rows, lambda block: 4 * (block >= min_count).sum(axis=1) >= block.shape[1], bool)


def top_rows(rows: Rows, eligible: np.ndarray, count: int) -> np.ndarray:
    """The `count` eligible rows that vary most on a log scale, among those well expressed.

    Plain variance picks the brightest rows, and the variance of logs the dimmest, which are
    noise. So rows below the median level go first, and that level is added before the log.
    """
    eligible = eligible.copy()
    level = np.zeros(rows.shape[0], np.float32)
    largest, negative = -np.inf, 0
    for span, block in blocks(rows):
        eligible[span] &= np.isfinite(block).all(axis=1) & (block.min(axis=1) < block.max(axis=1))
        values = block[eligible[span]]
        level[span][eligible[span]] = values.mean(axis=1)
        largest = max(largest, values.max(initial=-np.inf))
        negative += count_true(values < 0)
    available = count_true(eligible)
    if available <= count:
        note(f"--top {count} keeps all of the {counted(available, 'row')} that vary.")
        return eligible

    # Log-ratios and z-scores lie about zero, and their level says nothing of expression.
    centred = negative > 0.25 * available * rows.shape[1]
    if not centred:
        eligible = _largest(level, eligible, max(count, available // 2))
    floor = float(level.min(where=eligible, initial=np.inf))
    del level

    def spread(block: np.ndarray) -> np.ndarray:
        if not centred and largest < _LARGEST_LOG:
            block = np.logaddexp2(block, floor)
        elif not centred:
            block = np.log2(block.clip(0) + (floor if floor > 0 else 1))
        return np.asarray(block.var(axis=1))

    return _largest(per_row(rows, spread, np.float32), eligible, count)


def _largest(scores: np.ndarray, eligible: np.ndarray, count: int) -> np.ndarray:
    """The eligible rows with the `count` largest scores; earlier rows win ties."""
    candidates = scores[eligible]
    candidates.partition(-count)
    threshold = candidates[-count]
    del candidates
    chosen: np.ndarray = eligible & (scores > threshold)
    tied = np.flatnonzero(eligible & (scores == threshold))
    chosen[tied[: count - count_true(chosen)]] = True
    return chosen
