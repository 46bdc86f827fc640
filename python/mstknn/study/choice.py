"""Choosing rows, since pairs grow with the square. Nothing here sees a marker."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from mstknn._support.messages import counted, listing, mismatch, note
from mstknn._support.paths import FilePath
from mstknn.io.expression.rows import Rows, blocks, count_true, per_row
from mstknn.io.text.ids import id_key
from mstknn.io.text.lists import read_list
from mstknn.study.scale import Scale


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
        by_name.setdefault(id_key(alias), []).append((alias, row))

    chosen, unknown = np.zeros(height, bool), []
    for id_ in dict.fromkeys(wanted):
        similar = by_name.get(id_key(id_), [])
        rows = [row for alias, row in similar if alias == id_] or [row for _, row in similar]
        number = id_.removeprefix("row")
        if not by_name and number.isdecimal() and float(number) < height:  # An unnamed array.
            rows = [int(float(number))]
        chosen[rows] = True
        if not rows:
            unknown.append(id_)
    if len(unknown) >= 0.95 * len(set(wanted)):
        examples = [similar[0][0] for similar in by_name.values()] or ["row numbers from 0"]
        remedy = "List the matrix's own ids, or give `annotation` to choose by symbol."
        raise mismatch(origin, wanted, source, examples, remedy)
    if unknown:
        note(f"Found no row for {counted(len(unknown), 'id')} in {origin}: {listing(unknown)}.")
    return chosen


def counted_rows(rows: Rows, min_count: float) -> np.ndarray:
    """Which rows reach that count in at least a quarter of the samples."""
    return per_row(rows, lambda block: 4 * (block >= min_count).sum(axis=1) >= block.shape[1], bool)


def top_rows(
    rows: Rows, eligible: np.ndarray, count: int, scale: Scale, is_centred: bool
) -> np.ndarray:
    """The `count` eligible rows that vary most on a log scale, among those well expressed.

    Plain variance picks the brightest rows, and the variance of logs the dimmest, which are
    noise. So rows below the median level go first, and that level is added before the log. The
    level of centred values, such as log-ratios, says nothing of expression.
    """
    eligible = eligible.copy()
    level = np.zeros(rows.shape[0], np.float32)
    for span, block in blocks(rows):
        eligible[span] &= np.isfinite(block).all(axis=1) & (block.min(axis=1) < block.max(axis=1))
        level[span][eligible[span]] = block[eligible[span]].mean(axis=1)
    available = count_true(eligible)
    if available <= count:
        return eligible
    if not is_centred:
        eligible = _largest(level, eligible, max(count, available // 2))
    lowest = float(level.min(where=eligible, initial=np.inf))
    lowest_positive = float(level.min(where=eligible & (level > 0), initial=np.inf))
    del level

    def spread(block: np.ndarray) -> np.ndarray:
        if is_centred:
            return block.var(axis=1)
        if scale.is_log:
            return np.logaddexp2(scale.to_log2 * block, scale.to_log2 * lowest).var(axis=1)
        return np.log1p(block.clip(0) / lowest_positive).var(axis=1)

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
