"""The refusal of a matrix that is not logged, by an analysis that needs logs."""

from mstknn._support.errors import InputError
from mstknn.io.expression.rows import blocks
from mstknn.study.cohort import Cohort
from mstknn.study.settings import transform_steps
from mstknn.study.study import Study


def not_logged(cohort: Cohort | Study, reason: str) -> InputError:
    """Names the transform that takes logs, after any that was given."""
    given = transform_steps(cohort.settings["transform"])
    chain = ",".join([*(step for step in given if step != "none"), "log2"])
    parts = [cohort.X] if isinstance(cohort, Cohort) else (b for _, b in blocks(cohort.rows))
    advice = f'`transform="{chain}"`' + " and `pseudocount=1`" * any((p <= 0).any() for p in parts)
    if given:
        return InputError(f"{reason}. Take them of {cohort.source} with {advice}.")
    return InputError(
        f"{reason}, and the values of {cohort.source} do not look like logs. Take them with "
        f'{advice}; for raw counts, use `transform="cpm,log2"`. If they are logs, say so with '
        '`transform="exp2,log2"`.'
    )
