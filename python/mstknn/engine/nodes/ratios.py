"""Whether ratios and products of a matrix make sense."""

from collections.abc import Collection

import numpy as np

from mstknn._support.errors import InputError
from mstknn._support.notes import note
from mstknn.io.expression.rows import per_row
from mstknn.study.settings import transform_steps
from mstknn.study.study import Study


def check_ratios(
    dataset: Study, ops: Collection[str] = ("ratio",), *, choosing_ops: bool = True
) -> None:
    """Stop at ratios or products of logs, and if zeros would cost over a tenth of the ratios.

    Other operators pass. `choosing_ops` is false for a verb that has no option `ops` to advise.
    """
    asked = " and ".join(f"{op}s" for op in ("ratio", "product") if op in ops)
    if asked and dataset.is_logged():
        raise _logged(dataset, asked, choosing_ops)
    if "ratio" not in ops:
        return
    rows, source = dataset.rows, dataset.source
    count = rows.shape[0]
    negative = per_row(rows, lambda block: (block < 0).any(axis=1), bool).any()
    # Row j divides the j rows before it, and a row of zeros makes its own ratios constant.
    divides = per_row(rows, lambda block: block.all(axis=1), bool)
    divisible = per_row(rows, lambda block: block.any(axis=1), bool)
    kept = int((np.cumsum(divisible) - divisible)[divides].sum())
    pairs = count * (count - 1) // 2
    if 10 * (pairs - kept) > pairs:
        ways = [
            "Give values above 0" if negative else "Add a small value to all, by `pseudocount=1`",
            *["leave ratio out of `ops`"] * choosing_ops,
        ]
        raise InputError(
            f"{np.count_nonzero(~divides):,} rows of {source} hold a zero, which would "
            f"cost {1 - kept / pairs:.0%} of the ratios. {', or '.join(ways)}."
        )
    if negative:
        note(f"Some values of {source} are negative, and a ratio changes its sign with them.")


def _logged(dataset: Study, asked: str, choosing_ops: bool) -> InputError:
    *before, last = transform_steps(dataset.settings.get("transform")) or [""]
    subtract = ' Or compare the logs by `ops="difference"`.' * choosing_ops
    if last == "log2":
        undo = f'Use `transform="{",".join(before)}"`' if before else "Leave `transform` out"
        return InputError(f"The {asked} of logs mean nothing. {undo}, to take no log2.{subtract}")
    return InputError(
        f"The values of {dataset.source} look logged, and {asked} of logs mean nothing. Undo the "
        'log by `transform="exp2"`, `transform="exp10"` or, for log(1 + x) as in single-cell data, '
        f'`transform="expm1"`.{subtract} If they are not logs, say so by `transform="none"`.'
    )
