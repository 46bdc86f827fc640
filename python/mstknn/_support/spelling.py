"""Parameters in messages, spelled for whoever reads them.

Errors, notes, help and reports name a parameter as Python does, between backticks: `max_nodes`,
`transpose=True`, `transform="log2"`. The shell and the web page respell those before showing them.
A value that comes from a user's files may hold any character, so `mention` must write it.
"""

import ast
import json
import re
import shlex
from collections.abc import Callable
from typing import Any

NO_VALUE: Any = object()
_MENTION = re.compile(r"`([a-z][a-z0-9_]*)(?:=(.+?))?`(?!\w)")


def mention(name: str, value: object) -> str:
    """A parameter with its value, for a message. It works as printed, whatever the value holds."""
    literal = json.dumps(value, ensure_ascii=False) if isinstance(value, str) else repr(value)
    escaped = literal.replace("`", r"\x60")  # A backtick would end the mention.
    return f"`{name}={escaped}`"


def mentioned(text: str) -> list[str]:
    """The parameters that a text names."""
    return list(dict.fromkeys(match[1] for match in _MENTION.finditer(text)))


def respelled(text: str, spell: Callable[[str, Any], str]) -> str:
    """With each mention replaced by `spell(name, value)`. The value may be NO_VALUE."""
    return _MENTION.sub(lambda match: spell(match[1], _value(match[2])), text)


def for_shell(text: str) -> str:
    """With `max_nodes` as --max-nodes, and `transform="log2"` as --transform log2."""
    return respelled(text, lambda name, value: shlex.join(shell_words(name, value)))


def flag(name: str) -> str:
    """The option that stands for a Python parameter."""
    return f"--{name.replace('_', '-')}"


def shell_words(name: str, value: Any) -> list[str]:
    """The words that give a parameter its value in a command."""
    if value is NO_VALUE or isinstance(value, bool):
        return [flag(f"no_{name}" if value is False else name)]
    items = value if isinstance(value, list | tuple) else [value]
    return [flag(name), ",".join("none" if item is None else str(item) for item in items) or "none"]


def _value(text: str | None) -> Any:
    try:
        return NO_VALUE if text is None else ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return text  # A placeholder, as in `top=N`.
