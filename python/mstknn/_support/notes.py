"""The wording that notes and errors share."""

import logging
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager

from mstknn._support.errors import InputError

note = logging.getLogger("mstknn").warning

_MIN_MATCHED_SHARE = 0.05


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
