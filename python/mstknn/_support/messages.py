"""What users are told: errors, notes, and the wording that they share.

Errors, notes, help and reports name a parameter as Python does, between backticks: `max_nodes`,
`transpose=True`, `transform="log2"`. The shell and the web page respell those before showing them.
A value that comes from a user's files may hold any character, so `mention` must write it.
"""

import ast
import importlib
import json
import logging
import re
import shlex
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

NO_VALUE: Any = object()
_MENTION = re.compile(r"`([a-z][a-z0-9_]*)(?:=(.+?))?`(?!\w)")

note = logging.getLogger("mstknn").warning

_MIN_MATCHED_SHARE = 0.05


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


class InputError(ValueError):
    """A mistake that the user can put right. The message says where it is and what to do.

    Examples
    --------
    >>> try:
    ...     mstknn.datasets.demo(samples=2)
    ... except mstknn.InputError as error:
    ...     print(error.parameters)
    ['samples']
    """

    @property
    def parameters(self) -> list[str]:
        """The names of the parameters that the message speaks of."""
        return mentioned(str(self))


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install the extra that provides it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs {module}, which is not installed. "
            f'In your copy of mstknn, run: pip install ".[{extra}]"'
        ) from error


@contextmanager
def each_note_once() -> Iterator[None]:
    """For a job that loads one input several times."""
    logger, said = logging.getLogger("mstknn"), set()

    def is_new(record: logging.LogRecord) -> bool:
        new = record.getMessage() not in said
        said.add(record.getMessage())
        return new

    logger.addFilter(is_new)
    try:
        yield
    finally:
        logger.removeFilter(is_new)


def listing(items: Iterable[object], most: int = 5) -> str:
    """The first few items, as in "a, b, c and 4 more"."""
    texts = [str(item) for item in items]
    shown = ", ".join(texts[:most])
    return f"{shown} and {len(texts) - most:,} more" if len(texts) > most else shown or "none"


def counted(count: int, noun: str) -> str:
    """A count with its noun, as in "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def mismatch(
    source: str, ids: Iterable[object], other: str, other_ids: Iterable[object], remedy: str
) -> InputError:
    """The error for two sets of ids that should overlap, with examples from both sides."""
    return InputError(
        f"The ids in {source} ({listing(ids, 3)}) do not match those in {other} "
        f"({listing(other_ids, 3)}). {remedy}"
    )


def check_overlap(
    ids: Iterable[str], source: str, known: Collection[str], other: str, remedy: str = ""
) -> None:
    """Count the ids that `known` lacks, and stop if almost none of the shorter side match."""
    distinct = dict.fromkeys(ids)
    unknown = [id_ for id_ in distinct if id_ not in known]
    if len(distinct) - len(unknown) <= _MIN_MATCHED_SHARE * min(len(distinct), len(known)):
        remedy = remedy or "Use one kind of id in both, or translate with `annotation`."
        raise mismatch(source, distinct, other, known, remedy)
    if unknown:
        note(f"Not in {other}: {counted(len(unknown), 'id')} of {source} ({listing(unknown, 3)}).")
