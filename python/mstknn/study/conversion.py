"""From a study's scale to the one that an analysis needs, or a refusal that says what to state."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mstknn._support.errors import InputError
from mstknn._support.notes import note
from mstknn.io.expression.rows import MappedRows, Rows, blocks, per_row
from mstknn.study.scale import Scale, judge_scale, small_value
from mstknn.study.settings import transform_steps
from mstknn.study.transforms import UNDOING, Transform

_LOGS = '`scale="log2"`, `scale="log10"` or `scale="ln"`'


class Converted(NamedTuple):
    """Rows on another scale, and the recorded settings that lead to them from the file."""

    rows: Rows
    settings: dict[str, Any]


def current_scale(rows: Rows, settings: Mapping[str, Any]) -> Scale:
    """The scale of rows that were loaded with these settings. Older stores recorded none."""
    if steps := transform_steps(settings.get("transform")):
        return Scale.LOG2 if "log2" in steps else Scale.LINEAR
    recorded = settings.get("scale") or settings.get("judged_scale")
    return Scale(recorded) if recorded else judge_scale(rows)


def to_logs(rows: Rows, scale: Scale, settings: Mapping[str, Any], source: str) -> Converted | None:
    """None if they are logs already. Under "floor" is the linear value that zeros were given."""
    if scale in (Scale.LOG2, Scale.LOG):
        return None
    if scale.is_log:
        rescaled = MappedRows(rows, partial(np.multiply, scale.to_log2))
        return Converted(rescaled, {"transform": f"{UNDOING[scale]},log2"})
    if scale == Scale.UNCLEAR:
        raise _unknown(scale, source, "This analysis")

    lowest, lowest_positive = np.inf, np.inf
    for _, block in blocks(rows):
        lowest = block.min(where=np.isfinite(block), initial=lowest)
        lowest_positive = block.min(where=block > 0, initial=lowest_positive)
    if lowest < 0:
        raise InputError(
            f"This analysis needs logs, and {source} has negative values, which have none. Lift "
            f'them by `{_lifting(lowest, settings)}`, or say that they are logs: `scale="log2"`.'
        )
    floor = float(lowest_positive / 2) if lowest == 0 and np.isfinite(lowest_positive) else None
    if floor is not None:
        note(f"For logs, zeros in {source} count as {floor:.3g}, half the least of the rest.")
        rows = MappedRows(rows, partial(np.maximum, floor))
    steps = [step for step in transform_steps(settings.get("transform")) if step != "none"]
    changes = {"transform": ",".join([*steps, "log2"]), "floor": floor}
    return Converted(MappedRows(rows, Transform("log2", None)), changes)


def to_linear(
    rows: Rows, scale: Scale, settings: Mapping[str, Any], source: str, purpose: str
) -> Converted | None:
    """None if they are linear already."""
    if not scale.has_base:
        raise _unknown(scale, source, purpose)
    if not scale.is_log:
        return None
    steps = transform_steps(settings.get("transform"))
    chain = (",".join(steps[:-1]) or "none") if steps else UNDOING[scale]
    return Converted(MappedRows(rows, Transform(UNDOING[scale], None)), {"transform": chain})


def for_operators(
    rows: Rows, scale: Scale, settings: Mapping[str, Any], source: str, ops: Collection[str]
) -> Converted | None:
    """Ratios and products need linear values. Logs are undone only if `scale` stated their base."""
    asked = " and ".join(f"{op}s" for op in ("ratio", "product") if op in ops)
    if not asked:
        return None
    *before, last = transform_steps(settings.get("transform")) or [""]
    subtract = 'Or compare the logs by `ops="difference"`.'
    if last == "log2":
        undo = f'Use `transform="{",".join(before)}"`' if before else "Leave `transform` out"
        raise InputError(f"The {asked} of logs mean nothing. {undo}, to take no log2. {subtract}")
    if scale.is_log and not settings.get("scale"):
        raise InputError(
            f"The values of {source} look logged, and {asked} of logs mean nothing. State their "
            f"base by {_LOGS}, and the log is undone. {subtract} If they are not logs, say so by "
            '`scale="linear"`.'
        )
    return to_linear(rows, scale, settings, source, f"Taking {asked}")


def check_divisors(
    rows: Rows, settings: Mapping[str, Any], source: str, may_choose_ops: bool
) -> None:
    """Stop at negative values, and if zeros would cost over a tenth of the ratios."""
    other_way = ", or leave ratio out of `ops`" if may_choose_ops else ""
    lowest = min(block.min(where=np.isfinite(block), initial=0) for _, block in blocks(rows))
    if lowest < 0 and settings.get("transform") != "none":
        raise InputError(
            f"Some values of {source} are negative, and a ratio changes its sign with them. Lift "
            f"them by `{_lifting(lowest, settings)}`{other_way}."
        )
    # Row j divides the j rows before it, and a row of zeros makes its own ratios constant.
    divides = per_row(rows, lambda block: block.all(axis=1), bool)
    divisible = per_row(rows, lambda block: block.any(axis=1), bool)
    kept = int((np.cumsum(divisible) - divisible)[divides].sum())
    pairs = rows.shape[0] * (rows.shape[0] - 1) // 2
    if 10 * (pairs - kept) > pairs:
        raise InputError(
            f"{np.count_nonzero(~divides):,} rows of {source} hold a zero, which would cost "
            f"{1 - kept / pairs:.0%} of the ratios. Add a small value to all, by "
            f"`pseudocount={small_value(rows):g}`{other_way}."
        )


def _lifting(lowest: float, settings: Mapping[str, Any]) -> str:
    """The option that makes every value positive."""
    return f"pseudocount={(settings.get('pseudocount') or 0) - 1.1 * lowest:.3g}"


def _unknown(scale: Scale, source: str, purpose: str) -> InputError:
    return InputError(
        f"{purpose} needs the scale of {source}, whose values look like {scale.spoken}. State it "
        f'by {_LOGS}, or by `scale="linear"`.'
    )
