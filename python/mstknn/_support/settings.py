"""Options are declared once, as the fields of a frozen dataclass.

A field holds its default, its check and its help (see `fields`). From those follow the keywords and
the docstring of the Python call (`takes`), the options of the verb (`mstknn.cli`), what a result
records, and the command that repeats it. Modules that declare settings import nothing heavy, so
that --help is instant.
"""

import copy
import dataclasses
import functools
import inspect
import os
import shlex
import textwrap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import MISSING, dataclass
from pathlib import Path
from typing import Any, ClassVar, ParamSpec, Self, TypeVar

from mstknn._support.messages import shell_words
from mstknn._support.paths import source_file

FILE = "FILE"  # Stands for data that was passed in memory.

P = ParamSpec("P")
S = TypeVar("S", bound="Settings")
R = TypeVar("R")


class Code(str):
    """The name of a function or an estimator, which no command can stand for."""


@dataclass(frozen=True)
class Option:
    """What is known of a field besides its name and default."""

    help: str
    metavar: str | None = None
    check: Callable[[str, Any], Any] | None = None  # Takes the name to show, and a given value.
    shell_type: type | None = str  # None keeps it out of the command line.
    repeats: bool = False  # The shell takes it several times.
    argument: bool = False  # The shell takes it by position.
    short: str | None = None  # Such as -k.
    recorded: bool = True  # False if it cannot change a result.
    python_help: str = ""  # What Python takes besides.


@dataclass(frozen=True)
class Settings:
    """The base of every group of options. A subclass that checks more calls `super()` first."""

    VERB: ClassVar[str | None] = None  # The command that takes these settings.
    WRITES: ClassVar[tuple[str, ...]] = ()  # What its result folder may get, as in "tree-*.svg".
    PANEL: ClassVar[str] = "Options"  # The heading of the class's own fields in --help.

    def __post_init__(self) -> None:
        for name, default, option in self.options():
            value = getattr(self, name)
            if option.check and not (value is None and default is None):
                object.__setattr__(self, name, option.check(f"`{name}`", value))

    @classmethod
    def options(cls) -> Iterator[tuple[str, Any, Option]]:
        """Each field's name, default and description, with those taken by position first."""
        for field in sorted(dataclasses.fields(cls), key=lambda field: bool(field.kw_only)):
            yield field.name, field.default, field.metadata["option"]

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> Self:
        """From those of the values that are named as its fields. The others are passed over."""
        return cls(**{name: values[name] for name, *_ in cls.options() if name in values})

    def part(self, group: type[S]) -> S:
        """The settings of one group, or of another class, taken from the fields that both have."""
        return group.from_mapping(vars(self))

    def recorded(self) -> Self:
        """What a result keeps: paths and plain values, and never data."""
        kept = copy.copy(self)
        for name, _, option in self.options():
            object.__setattr__(kept, name, _plain(getattr(self, name), option))
        return kept

    def as_dict(self) -> dict[str, Any]:
        """The recorded values of the options that can change a result, fit for JSON."""
        values = {name: _plain(vars(self)[name], o) for name, _, o in self.options() if o.recorded}
        return {name: list(v) if isinstance(v, tuple) else v for name, v in values.items()}

    def files(self) -> list[Path]:
        """The files and folders that the options name, which no output may replace."""
        given = (
            item
            for name, _, option in self.options()
            if option.shell_type is Path and option.recorded
            for item in _items(getattr(self, name), option)
        )
        return list(filter(None, map(source_file, given)))

    def command(self, out: str = "DIR") -> str | None:
        """The command that repeats the call, or None if it was given what no command can be."""
        kept, words = self.recorded(), ["mstknn", self.VERB or ""]
        for name, default, option in self.options():
            value = getattr(kept, name)
            if not option.recorded or value == default:
                continue
            items = _items(value, option) or [None]
            if option.shell_type is None or any(isinstance(item, Code) for item in items):
                return None
            for item in items:
                argument = f"./{item}" if str(item).startswith("-") else str(item)
                words += [argument] if option.argument else shell_words(name, item)
        return shlex.join([*words, "-o", out]) if self.VERB else None


def takes(settings: Callable[P, S]) -> Callable[[Callable[[S], R]], Callable[P, R]]:
    """Turn a function of settings into one of their fields, and list those in its docstring."""

    def convert(function: Callable[[S], R]) -> Callable[P, R]:
        @functools.wraps(function)
        def call(*args: P.args, **keywords: P.kwargs) -> R:
            return function(settings(*args, **keywords))

        result = inspect.signature(function).return_annotation
        signature = inspect.signature(settings).replace(return_annotation=result)
        vars(call).update(__signature__=signature, settings=settings)
        call.__doc__ = _documented(inspect.getdoc(function) or "", settings)
        return call

    return convert


def called_with(function: Callable[..., R], settings: Settings) -> R:
    """Call a function that `takes` settings, with settings that are at hand."""
    return vars(function)["__wrapped__"](settings)


def _documented(docstring: str, settings: Any) -> str:
    lines = ["Parameters", "----------"]
    for name, default, option in settings.options():
        kind = "optional" if default in (None, ()) else f"default {default!r}"
        lines.append(name if default is MISSING else f"{name} : {kind}")
        text = f"{option.help} {option.python_help}"
        lines += textwrap.wrap(text, 96, initial_indent="    ", subsequent_indent="    ")
    head, returns, tail = docstring.partition("\n\nReturns\n")
    return f"{head}\n\n" + "\n".join(lines) + returns + tail


def _items(value: Any, option: Option) -> list[Any]:
    return list(value) if option.repeats and isinstance(value, list | tuple) else [value]


def _plain(value: Any, option: Option) -> Any:
    if isinstance(value, list | tuple | set | range):
        if option.shell_type is Path and not option.repeats:
            return FILE  # A list of genes, say.
        return tuple(_plain(item, dataclasses.replace(option, repeats=False)) for item in value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if type(value).__module__ == "numpy" and not value.shape:
        return value.item()
    if isinstance(value, str | int | float | None):
        return value
    if hasattr(type(value), "fit"):
        return Code(repr(value))
    return Code(getattr(value, "__name__", type(value).__name__)) if callable(value) else FILE
