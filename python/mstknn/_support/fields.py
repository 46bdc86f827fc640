"""The kinds of field that settings are made of.

A field whose default is None also takes None. Further keywords are those of `Option`.
"""

import dataclasses
import math
from collections.abc import Collection
from dataclasses import MISSING
from functools import partial
from pathlib import Path
from typing import Any

from mstknn._support import options
from mstknn._support.settings import Option, Settings


def option(default: Any, help: str, metavar: str | None = None, **details: Any) -> Any:
    """Any field. Without further details it is unchecked, and the shell gives it as text."""
    return dataclasses.field(default=default, metadata={"option": Option(help, metavar, **details)})


def switch(help: str, default: bool = False, **details: Any) -> Any:
    return option(default, help, check=options.true_or_false, shell_type=bool, **details)


def whole(
    default: int | None, help: str, least: int = 1, most: float = math.inf, **details: Any
) -> Any:
    check = partial(options.whole_number, least=least, most=most)
    return option(default, help, "N", check=check, shell_type=int, **details)


def real(
    default: float | None, help: str, least: float = 0, most: float = math.inf, **details: Any
) -> Any:
    check = partial(options.real_number, least=least, most=most)
    return option(default, help, "X", check=check, shell_type=float, **details)


def positive(default: float | None, help: str, most: float = math.inf, **details: Any) -> Any:
    """A number above 0."""
    check = partial(options.positive_number, most=most)
    return option(default, help, "X", check=check, shell_type=float, **details)


def choice(default: str | None, help: str, among: Collection[str], **details: Any) -> Any:
    """One of some words. With `python_help`, anything but text passes as it is."""

    def check(name: str, value: Any) -> Any:
        is_object = "python_help" in details and not isinstance(value, str)
        return value if is_object else options.one_of(name, value, among)

    return option(default, help, "|".join(among), check=check, **details)


def choices(default: tuple[str, ...] | None, help: str, among: Collection[str]) -> Any:
    """Several of some words, or "all" or "none". They are kept in the order of `among`."""

    def check(name: str, value: Any) -> tuple[str, ...]:
        return tuple(options.some_of(name, value, among))

    return option(default, help, "A,B", check=check, repeats=True)


def texts(help: str, metavar: str, **details: Any) -> Any:
    """One text or several, kept as a tuple. Commas in them stay."""

    def check(name: str, value: Any) -> tuple[str, ...]:
        return tuple(options.as_list(name, value))

    return option((), help, metavar, check=check, repeats=True, **details)


def data(help: str, metavar: str = "FILE", **details: Any) -> Any:
    """A file, or from Python the same data in memory."""
    return option(None, help, metavar, shell_type=Path, **details)


def argument(help: str, metavar: str, **details: Any) -> Any:
    """Data that must be given, and that the shell takes by position."""
    return option(MISSING, help, metavar, shell_type=Path, argument=True, **details)


def python_only(default: Any, help: str, **details: Any) -> Any:
    """What no command can give. Use `dataclasses.MISSING` as the default to require it."""
    return option(default, help, shell_type=None, **details)


def like(group: type[Settings], name: str, default: Any = MISSING, **changes: Any) -> Any:
    """A field of another group, perhaps with another default or help."""
    usual, declared = next((d, o) for n, d, o in group.options() if n == name)
    metadata = {"option": dataclasses.replace(declared, **changes)}
    return dataclasses.field(default=usual if default is MISSING else default, metadata=metadata)
