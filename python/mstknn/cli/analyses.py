"""The verb of any analysis: check the output, call, print the findings, and write the result."""

import re
from collections.abc import Callable
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from mstknn._support.groups import Output
from mstknn._support.settings import Settings, called_with
from mstknn._support.spelling import for_shell

if TYPE_CHECKING:
    from mstknn.pages.result import Result


def analysis_verb(function: str, settings_class: str) -> Callable[..., None]:
    """The verb that calls a function such as "compare:compare", with its package's settings."""
    package = re.split("[.:]", function)[0]
    declared = resolve_name(f"mstknn.{package}.settings:{settings_class}")

    def verb(settings: Settings, output: Output) -> None:
        deliver(
            lambda: called_with(resolve_name(f"mstknn.{function}"), settings),
            settings,
            output,
        )

    verb.__annotations__["settings"], verb.__doc__ = declared, declared.__doc__
    return verb


def deliver(analyse: Callable[[], "Result"], settings: Settings, output: Output) -> None:
    """An output that cannot be written is refused before the work starts."""
    from mstknn._support.folders import PAGE, check_folder
    from mstknn.engine.store.file import with_their_inputs

    inputs = with_their_inputs(settings.files())
    if output.out is not None:
        check_folder(output.out, (PAGE, *settings.WRITES), output.force, inputs)
    result = analyse()
    print(for_shell(result.summary()), flush=True)
    if output.out is not None:
        page = result.report().respelled(for_shell).write(output.out, output.force, inputs)
        print(f"\nThe report is {page}")
