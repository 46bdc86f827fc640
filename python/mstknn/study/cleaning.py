"""Missing and infinite values, found by passes over `Rows` that keep a byte or two for each row."""

from collections.abc import Callable
from typing import Any

import numpy as np

from mstknn._support.errors import InputError
from mstknn._support.notes import counted, listing, note
from mstknn._support.spelling import mention
from mstknn.io.expression.rows import MappedRows, Rows, blocks, count_true, per_row
from mstknn.study.settings import transform_steps

TOLERATED_SHARE = 0.1  # Of the rows: losing more needs the user's say.


def handle_missing(
    rows: Rows,
    wanted: np.ndarray,
    missing: str | None,
    sample_ids: list[str],
    source: str,
    named: Callable[[np.ndarray], str],
) -> tuple[Rows, np.ndarray]:
    """The rows, imputed if that was asked for, and which of them can be used.

    Only `wanted` rows are counted, so that gaps elsewhere stop nobody. `named` lists some rows.
    """
    empty, has_gap = np.zeros((2, rows.shape[0]), bool)
    gaps_by_sample = np.zeros(rows.shape[1], np.int64)
    for span, block in blocks(rows):
        if (gaps := np.isnan(block)).any():
            empty[span], has_gap[span] = gaps.all(axis=1), gaps.any(axis=1)
            gaps_by_sample += gaps[~empty[span] & wanted[span]].sum(axis=0)
    usable = ~(empty if missing == "impute" else has_gap)
    empty &= wanted
    has_gap &= wanted & ~empty

    incomplete, rest = count_true(has_gap), count_true(wanted) - count_true(empty)
    if empty.any():
        note(f"Dropped {counted(count_true(empty), 'row')} with no value at all: {named(empty)}.")
    if missing is None and incomplete > TOLERATED_SHARE * rest:
        worst = [i for i in np.argsort(-gaps_by_sample, kind="stable")[:3] if gaps_by_sample[i]]
        shares = listing(f"{sample_ids[i]} ({gaps_by_sample[i] / rest:.1%})" for i in worst)
        raise InputError(
            f"{incomplete:,} of the {rest:,} rows of {source} have missing values. "
            f"The samples that lack most are {shares}. Leave a sample out with "
            f"{mention('where', f'sample!={sample_ids[worst[0]]}')}, drop those rows with "
            '`missing="drop"`, or fill each gap with its row\'s median by `missing="impute"`.'
        )
    if incomplete and missing == "impute":
        note(
            f"Filled gaps with the row's median in {counted(incomplete, 'row')}: {named(has_gap)}."
        )
    elif incomplete:
        note(f"Dropped {counted(incomplete, 'row')} with missing values: {named(has_gap)}.")
    return MappedRows(rows, _impute) if missing == "impute" else rows, usable


def _impute(block: np.ndarray) -> np.ndarray:
    gaps = np.isnan(block)
    if not gaps.any():
        return block
    ordered = np.sort(block, axis=1)  # NaN sorts last.
    present = np.count_nonzero(~gaps, axis=1, keepdims=True)
    low, high = (np.take_along_axis(ordered, i, 1) for i in ((present - 1) // 2, present // 2))
    with np.errstate(all="ignore"):
        return np.where(gaps, (low + high) / 2, block)


def check_finite(
    rows: Rows, settings: dict[str, Any], source: str, named: Callable[[np.ndarray], str]
) -> None:
    """Rows that are not finite are left out of the graph: allow a few, and no more."""
    lost = per_row(rows, lambda block: ~np.isfinite(block).all(axis=1), bool)
    if not (count := count_true(lost)):
        return
    steps = transform_steps(settings["transform"])
    fault, remedy = "infinite values", "Replace those by numbers or by NA."
    if "log2" in steps:
        fault, remedy = "zero or negative values, which have no log2", "Add `pseudocount=1`."
        if settings["pseudocount"] or any(np.isnan(block).any() for _, block in blocks(rows)):
            remedy = "If the values are logs already, leave `transform` out."
    elif steps and steps[0].startswith("exp"):
        fault, remedy = f"values too large for {steps[0]}", "Leave it out: they are not logged."
    if count > TOLERATED_SHARE * len(lost):
        raise InputError(f"{count:,} of the {len(lost):,} rows of {source} have {fault}. {remedy}")
    note(f"{counted(count, 'row')} will be left out for {fault}: {named(lost)}.")
