"""Lists of ids, and the comments in ours that say how they were chosen."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence

from mstknn._support.paths import FilePath
from mstknn.io.text.files import read_text
from mstknn.io.text.layout import find_separator, split

CHOSEN_WITH = "chosen with samples"


def read_list(path: FilePath) -> list[str]:
    """Ids, one a line or in a table's first column, or all on one line. `#` starts a comment."""
    lines = [line for line in read_text(path).split("\n") if line.strip() and line[0] != "#"]
    separator = find_separator(lines, spaces=False)
    rows = [[cell for cell in split(line, separator) if cell] for line in lines]
    return rows[0] if len(rows) == 1 else [row[0] for row in rows if row]


def list_text(ids: Iterable[str], records: Mapping[str, object] | None = None) -> str:
    """A list that `read_list` reads. Each record becomes a comment, with its value as JSON."""
    text = io.StringIO()
    text.writelines(f"# {name}: {json.dumps(value)}\n" for name, value in (records or {}).items())
    csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows([id_] for id_ in ids)
    return text.getvalue()


def recorded_texts(path: FilePath, name: str) -> list[str] | None:
    """The texts that a list records under a name, if it does."""
    records = re.findall(rf"^# {re.escape(name)}:(.*)$", read_text(path), re.MULTILINE)
    try:
        return [str(text) for record in records for text in list.copy(json.loads(record))] or None
    except (ValueError, TypeError, RecursionError):
        return None


def feature_list_text(features: Sequence[str], chosen_with: Sequence[str]) -> str:
    """A list that records which samples' outcome chose it."""
    return list_text(features, {CHOSEN_WITH: list(chosen_with)})


def choosing_samples(path: FilePath) -> list[str] | None:
    """The samples that chose a list's features, if it records them."""
    return recorded_texts(path, CHOSEN_WITH)
