"""Missing values and transforms, as passes over `Rows` that keep a byte or two for each row."""

from dataclasses import dataclass

import numpy as np

from mstknn._support.errors import InputError
from mstknn._support.notes import counted, listing, note
from mstknn.io.expression.rows import MappedRows, Rows, blocks, count_true

TOLERATED_SHARE = 0.1  # Of the rows: losing more needs the user's say.


def handle_missing(
    rows: Rows, wanted: np.ndarray, missing: str | None, sample_ids: list[str], source: str
) -> tuple[Rows, np.ndarray]:
    """The rows, imputed if that was asked for, and which of them can be used.

    Only `wanted` rows are counted, so that gaps elsewhere stop nobody.
    """
    usable = np.empty(rows.shape[0], bool)
    gaps_by_sample = np.zeros(rows.shape[1], np.int64)
    empty = incomplete = 0
    for span, block in blocks(rows):
        gaps = np.isnan(block)
        if not gaps.any():
            usable[span] = True
            continue
        is_empty, has_gap = gaps.all(axis=1), gaps.any(axis=1)
        usable[span] = ~(is_empty if missing == "impute" else has_gap)
        partial = has_gap & ~is_empty & wanted[span]
        gaps_by_sample += gaps[partial].sum(axis=0)
        empty += count_true(is_empty & wanted[span])
        incomplete += count_true(partial)

    rest = count_true(wanted) - empty
    if empty:
        note(f"Dropped {counted(empty, 'row')} with no value at all.")
    if missing is None and incomplete > TOLERATED_SHARE * rest:
        worst = [i for i in np.argsort(-gaps_by_sample, kind="stable")[:3] if gaps_by_sample[i]]
        shares = listing(f"{sample_ids[i]} ({gaps_by_sample[i] / rest:.1%})" for i in worst)
        raise InputError(
            f"{incomplete:,} of the {rest:,} rows of {source} have missing values. "
            f"The samples that lack most are {shares}. Leave a sample out with "
            f"--where 'sample!={sample_ids[worst[0]]}', drop those rows with --missing drop, "
            "or fill each gap with its row's median by --missing impute."
        )
    if incomplete and missing == "impute":
        note(f"Filled the gaps in {counted(incomplete, 'row')} with the row's median.")
    elif incomplete:
        note(f"Dropped {counted(incomplete, 'row')} with missing values.")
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


def library_sizes(rows: Rows, usable: np.ndarray, sample_ids: list[str], source: str) -> np.ndarray:
    """Each sample's total over the usable rows, for counts per million."""
    totals = np.zeros(rows.shape[1])
    for span, block in blocks(rows):
        counts = block[usable[span]]
        if (wrong := ((counts < 0) | np.isinf(counts)).any(axis=0)).any():
            raise InputError(
                f"--transform cpm needs counts, but sample {sample_ids[wrong.argmax()]} of "
                f"{source} has negative or infinite values. Give raw counts, or leave it off."
            )
        totals += counts.sum(axis=0)
    if not totals.all():
        id_ = sample_ids[totals.argmin()]
        raise InputError(
            f"Sample {id_} of {source} has no counts. Leave it out with --where 'sample!={id_}'."
        )
    return totals


@dataclass(frozen=True)
class Transform:
    """A change of scale. The pseudocount is added on the linear side of it."""

    name: str | None
    pseudocount: float | None
    totals: np.ndarray | None  # For cpm.

    def __call__(self, block: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            if self.totals is not None:
                block = block / self.totals * 1e6
            elif self.name == "exp2":
                block = np.exp2(block)
            if self.pseudocount:
                block = block + self.pseudocount
            return np.log2(block) if self.name == "log2" else block


def check_finite(rows: Rows, transform: str | None, source: str) -> None:
    """Rows that are not finite are left out of the graph: allow a few, and no more."""
    lost = sum(
        count_true(~finite.all(axis=1))
        for _, block in blocks(rows)
        if not (finite := np.isfinite(block)).all()
    )
    fault, remedy = {
        "log2": (
            "zero or negative values, which have no log2",
            "Add --pseudocount 1, or leave --transform off if the values are already logged.",
        ),
        "exp2": ("values too large for exp2", "Leave --transform off: they are not logged."),
    }.get(transform or "", ("infinite values", "Replace those by numbers or by NA."))
    if lost > TOLERATED_SHARE * rows.shape[0]:
        raise InputError(
            f"{lost:,} of the {rows.shape[0]:,} rows of {source} have {fault}. {remedy}"
        )
    if lost:
        note(f"{counted(lost, 'row')} will be left out for {fault}.")
