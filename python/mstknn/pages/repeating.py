"""The command that repeats a recorded call."""

import shlex
from collections.abc import Callable, Mapping
from inspect import Parameter, signature
from typing import Any

from mstknn._analysis.recording import Code, recorded
from mstknn._support.spelling import flag

_NO_LIMIT = 1_000_000  # For --max-size, since the shell cannot say None.


def commands(
    verb: str, settings: Mapping[str, Any], *takers: Callable[..., Any], out: str = "DIR"
) -> list[str]:
    """The command, with the options that differ from their defaults; none if there can be none.

    The signatures of `takers` give the defaults, and that of the first gives the arguments.
    """
    parameters = [p for taker in takers for p in signature(taker).parameters.values()]
    defaults = recorded({p.name: p.default for p in parameters if p.default is not p.empty})
    names = [p.name for p in signature(takers[0]).parameters.values() if _is_argument(p)]
    if not settings.keys() >= set(names) or any(isinstance(v, Code) for v in settings.values()):
        return []
    words = ["mstknn", verb, *(item for name in names for item in _items(settings[name]))]
    for name, value in settings.items():
        if name in names or value == defaults.get(name):
            continue
        if value is False and defaults.get(name):
            words.append(flag(f"no_{name}"))
        for item in _items(_NO_LIMIT if (name, value) == ("max_size", None) else value):
            words += [flag(name)] if item is True else [flag(name), item]
    return [shlex.join(map(str, [*words, "-o", out]))]


def _is_argument(parameter: Parameter) -> bool:
    is_required = parameter.default is Parameter.empty
    return is_required and parameter.kind is Parameter.POSITIONAL_OR_KEYWORD


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None or value is False else [value]
