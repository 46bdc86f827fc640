"""Whether ratios of a matrix make sense."""

import numpy as np

from mstknn._support.errors import InputError
from mstknn._support.notes import note
from mstknn.io import Dataset
from mstknn.io.expression.rows import per_row

_LOGGED_RANGE = (2, 25)  # Where the medians of log2 intensities lie, and no maximum goes beyond.


def check_ratios(dataset: Dataset) -> None:
    """Stop if zeros would cost over a tenth of the ratios; say so if the values look unsuitable."""
    rows = dataset.rows
    count = rows.shape[0]
    # Row j divides the j rows before it, and a row of zeros makes its own ratios constant.
    divides = per_row(rows, lambda block: block.all(axis=1), bool)
    divisible = per_row(rows, lambda block: block.any(axis=1), bool)
    kept = int((np.cumsum(divisible) - divisible)[divides].sum())
    pairs = count * (count - 1) // 2
    if 10 * (pairs - kept) > pairs:
        raise InputError(
            f"{np.count_nonzero(~divides):,} rows of {dataset.source} hold a zero, which would "
            f"cost {1 - kept / pairs:.0%} of the ratios. Add a small value to all, as with "
            "--pseudocount 1, or leave ratio out of --ops."
        )

    lowest = per_row(rows, lambda block: block.min(axis=1), float)
    highest = per_row(rows, lambda block: block.max(axis=1), float)
    looks_logged = np.median(lowest) > _LOGGED_RANGE[0] and highest.max() < _LOGGED_RANGE[1]
    if dataset.settings.get("transform") == "log2":
        problem = "are logged; on that scale, --ops difference compares two rows"
    elif (lowest < 0).any():
        problem = "include negative ones; if they are logged, use --transform exp2"
    elif looks_logged:
        problem = "look logged; if so, use --transform exp2"
    else:
        return
    note(f"Ratios may mislead here: the values {problem}.")
