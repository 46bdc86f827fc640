"""The checks of an option's value. Each takes the name to show in its message."""

import math
import numbers
from collections.abc import Collection, Iterable, Mapping
from typing import Any
from unicodedata import normalize

from mstknn._support.messages import InputError

MAX_SEED = 2**32 - 1  # The most that scikit-learn takes.
MAX_PERMUTATIONS = 100_000


def true_or_false(option: str, value: Any) -> bool:
    if value not in (True, False, None):
        raise _refusal(option, "True or False", value)
    return bool(value)


def whole_number(option: str, value: Any, least: int, most: float = math.inf) -> int:
    """The value as a plain int, if it is a whole number within the bounds."""
    if not (isinstance(value, numbers.Integral) and least <= _number(value) <= most):
        raise _refusal(option, f"a whole number {_bounds(least, most)}", value)
    return int(value)


def positive_int(option: str, value: Any) -> int | None:
    """For an option that None leaves at its default."""
    return None if value is None else whole_number(option, value, 1)


def checked_seed(value: Any) -> int:
    return whole_number("`seed`", value, 0, MAX_SEED)


def real_number(option: str, value: Any, least: float, most: float = math.inf) -> float:
    """The value as a float, if it is within the bounds. With no upper one it may be inf."""
    if not least <= _number(value) <= most:
        raise _refusal(option, f"a number {_bounds(least, most)}", value)
    return float(value)


def positive_number(option: str, value: Any, most: float = math.inf) -> float:
    """`real_number`, from just above 0."""
    if not 0 < _number(value) <= most:
        limit = "" if most == math.inf else f" and at most {most:g}"
        raise _refusal(option, f"a number above 0{limit}", value)
    return float(value)


def one_of(option: str, value: Any, choices: Collection[str]) -> str:
    """The choice that the value names, in any letter case."""
    if str(value).lower() not in choices:
        raise InputError(f"{option} cannot be {value!r}. Choose from: {', '.join(choices)}.")
    return str(value).lower()


def some_of(option: str, given: Any, choices: Collection[str]) -> list[str]:
    """The choices that are named, in their own order. "all" and "none" are understood."""
    names = {one_of(option, name, [*choices, "all", "none"]) for name in split_names(given)}
    return [choice for choice in choices if choice in names or "all" in names]


def as_list(option: str, values: object) -> list[str]:
    """The texts of an option that may be repeated. Commas in them stay."""
    if values is None or isinstance(values, str):
        return [] if values is None else [values]
    if not isinstance(values, Iterable) or isinstance(values, Mapping):
        raise _refusal(option, "a string or a list of strings", values)
    return list(map(str, values))


def one_or_several(given: object) -> list[Any]:
    """The values of an option that takes one or several. None is no value, and a text is one."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        return list(given)
    return [] if given is None else [given]


def split_names(given: object, whole: Iterable[str] = ()) -> list[str]:
    """The names in one value or several, split at commas unless a value is one of `whole`."""
    known, names = {normalize("NFC", name) for name in whole}, list[str]()
    for text in (str(item) for item in one_or_several(given) if item is not None):
        is_whole = normalize("NFC", text) in known
        names += [text] if is_whole else filter(None, map(str.strip, text.split(",")))
    return names


def _number(value: Any) -> Any:
    """NaN, which lies within no bounds, for anything but a number."""
    return value if isinstance(value, numbers.Real) and not isinstance(value, bool) else math.nan


def _bounds(least: float, most: float) -> str:
    return (
        f"of at least {least:,.10g}" if most == math.inf else f"from {least:,.10g} to {most:,.10g}"
    )


def _refusal(option: str, expected: str, value: Any) -> InputError:
    return InputError(f"{option} must be {expected}, not {value!r}.")
