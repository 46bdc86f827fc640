"""`mstknn select`."""

from pathlib import Path
from typing import Annotated, Any

from mstknn.cli import groups, inputs, options


@groups.takes(groups.READING)
def select(
    expression: inputs.Expression,
    samples: inputs.Samples = None,
    label: inputs.Label = None,
    case: inputs.Case = None,
    alpha: Annotated[
        int | None,
        options.option(
            "Solver", "--alpha", "N", "Rows to tell each case from each control; by default most."
        ),
    ] = None,
    time_limit: Annotated[
        float, options.option("Solver", "--time-limit", "SECONDS", "Then keep the best set so far.")
    ] = 60,
    seed: options.Seed = 0,
    out: Annotated[
        Path | None, options.option("Output", "--out", "FILE", "Write a list for --features.", "-o")
    ] = None,
    force: options.Force = False,
    progress: options.Progress = True,
    **shared: Any,
) -> None:
    """Choose the rows that tell cases from controls, as a list for --features."""
    arguments = groups.flat(locals())
    from mstknn.markers import selection
    from mstknn.markers.reporting.selection import describe_selection

    print(describe_selection(selection.select(**arguments)))
    if out is not None:
        print(f"\nThe list is {out}")
