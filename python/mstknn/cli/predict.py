"""`mstknn predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mstknn.cli import inputs, options
from mstknn.cli.reporting import deliver

if TYPE_CHECKING:
    from mstknn.pages.page import Report


def predict(
    model: Annotated[
        Path,
        typer.Argument(metavar="MODEL", help="The folder of mstknn signature, or its model.json."),
    ],
    expression: inputs.Expression,
    samples: inputs.Samples = None,
    label: inputs.Label = None,
    case: inputs.Case = None,
    where: inputs.Where = None,
    transpose: inputs.Transpose = False,
    transform: Annotated[
        str | None,
        options.option("Input", "--transform", "none", "EXPR has had the model's transform."),
    ] = None,
    missing: Annotated[
        str | None,
        options.option("Input", "--missing", "impute", "Fill gaps with the training means."),
    ] = None,
    independent: Annotated[
        bool,
        options.option(
            "Classes", "--independent", None, "No sample was trained on, whatever its id."
        ),
    ] = False,
    out: options.Folder = None,
    force: options.Force = False,
) -> None:
    """Call the class of new samples with a saved signature."""
    deliver(locals(), _analyse)


def _analyse(**arguments: Any) -> "Report":
    from mstknn.signatures import prediction
    from mstknn.signatures.reporting import report

    return report(prediction.predict(**arguments))
