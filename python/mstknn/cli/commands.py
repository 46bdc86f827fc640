"""From settings to commands: each field becomes an option."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import MISSING
from inspect import Parameter, Signature, getdoc, signature
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from mstknn._support.groups import Output
from mstknn._support.messages import InputError, flag, for_shell
from mstknn._support.settings import Option, Settings, called_with

if TYPE_CHECKING:
    from mstknn.pages.result import Result

_LAST_PANELS = ("Resources", "Output")


class Command(TyperCommand):
    """Refuses a second value where only one can count."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(args=list(args))
        for option, times in Counter(given).items():
            if times > 1 and not option.multiple and not getattr(option, "is_flag", False):
                raise InputError(f"{option.opts[0]} takes one value, but was given {times} times.")
        return super().parse_args(ctx, args)


def command(verb: Callable[..., None]) -> Callable[..., None]:
    """What Typer calls for a verb, each of whose parameters is annotated with a settings class."""
    groups: list[type[Settings]] = [p.annotation for p in signature(verb).parameters.values()]
    declared = {
        name: _parameter(name, default, option, _panel(group, name))
        for group in groups
        for name, default, option in group.options()
        if option.shell_type
    }

    def call(**given: Any) -> None:
        values = {name: value for name, value in given.items() if value not in (None, [])}
        verb(*(group.from_mapping(values) for group in groups))

    parameters = sorted(declared.values(), key=_place)
    vars(call)["__signature__"] = Signature(parameters)
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    call.__doc__ = for_shell(getdoc(verb) or "")
    return call


def _panel(group: type[Settings], name: str) -> str:
    """That of the class that first declared the field."""
    owners = (owner for owner in reversed(group.__mro__) if issubclass(owner, Settings))
    return next(o.PANEL for o in owners if name in vars(o).get("__annotations__", ()))


def _place(parameter: Parameter) -> int:
    panel = parameter.annotation.__metadata__[0].rich_help_panel
    return _LAST_PANELS.index(panel) if panel in _LAST_PANELS else -1


def _parameter(name: str, default: Any, option: Option, panel: str) -> Parameter:
    kind: Any = list[option.shell_type] if option.repeats else option.shell_type  # type: ignore[name-defined]
    metavar = "" if kind is bool else option.metavar  # Or a flag seems to take a value.
    shown: dict[str, Any] = {"metavar": metavar, "help": for_shell(option.help)}
    if isinstance(default, tuple):
        shown["show_default"] = ",".join(map(str, default)) or False
        default = None
    if option.argument:
        shown["show_default"] = False
        info = typer.Argument(**shown)
    else:
        names = f"{flag(name)}/{flag(f'no_{name}')}" if default is True else flag(name)
        info = typer.Option(names, *filter(None, [option.short]), rich_help_panel=panel, **shown)
    return Parameter(
        name,
        Parameter.KEYWORD_ONLY,
        default=Parameter.empty if default is MISSING else default,
        annotation=Annotated[kind | None if default is None else kind, info],
    )


def analysis_verb(function: str, settings_class: str) -> Callable[..., None]:
    """The verb that calls a function such as "compare:compare", with its package's settings."""
    package = re.split("[.:]", function)[0]
    declared = resolve_name(f"mstknn.{package}.settings:{settings_class}")

    def verb(settings: Settings, output: Output) -> None:
        deliver(lambda: called_with(resolve_name(f"mstknn.{function}"), settings), settings, output)

    verb.__annotations__["settings"], verb.__doc__ = declared, declared.__doc__
    return verb


def deliver(analyse: Callable[[], "Result"], settings: Settings, output: Output) -> None:
    """Print an analysis's findings, and write them. An output that is unfit is refused first."""
    if output.out is None:
        print(for_shell(analyse().summary()))
        return
    from mstknn._support.folders import PAGE, check_folder
    from mstknn.engine.store.file import with_their_inputs

    inputs = with_their_inputs(settings.files())
    check_folder(output.out, (PAGE, *settings.WRITES), output.force, inputs)
    result = analyse()
    print(for_shell(result.summary()), flush=True)
    page = result.report().respelled(for_shell).write(output.out, output.force, inputs)
    print(f"\nThe report is {page}")
