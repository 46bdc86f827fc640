"""What the verbs that write a report have in common."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mstknn.cli.groups import flat

if TYPE_CHECKING:
    from mstknn.pages.page import Report


def deliver(arguments: dict[str, Any], analyse: Callable[..., "Report"]) -> None:
    """Call `analyse` with a verb's options, print its findings, and write it to `out` if given.

    An `out` that cannot be written is refused before the work starts.
    """
    from mstknn._support.folders import PAGE, check_folder

    options = flat(arguments)
    out, force = options.pop("out"), options.pop("force")
    values = [v for given in options.values() for v in (given if type(given) is list else [given])]
    inputs = [value for value in values if isinstance(value, Path)]
    if out is not None:
        check_folder(out, [PAGE], force, inputs)
    report = analyse(**options)
    print(report.summary(), flush=True)
    if out is not None:
        print(f"\nThe report is {report.write(out, force, inputs)}")
