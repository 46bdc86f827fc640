"""Lists of ids: people's, in any usual form, and ours, which record how they were chosen."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from mstknn._support.messages import InputError
from mstknn._support.paths import FilePath
from mstknn.io.text.cells import as_text, unguarded
from mstknn.io.text.files import check_text, read_text
from mstknn.io.text.ids import FOLD_CHANGE, find_ids, names_ids
from mstknn.io.text.layout import TITLE_LINES, find_layout, find_separator, split
from mstknn.io.text.rows import feature_rows
from mstknn.io.text.tables import Table, parse_table, plain_name

CHOSEN_WITH = "chosen with samples"

_ESCAPED = "# Each line below is one id, as a JSON string.\n"
_NO_ID = ("#", "```")  # A comment, and the fence of a list that was copied from Markdown.
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_PLAIN = re.compile(r'\w([^"]*[^"\s])?')
_SPREADSHEET_SYNTAX = re.compile(r'\\.|(?<=^")[=+\-@ ]|(?<=[,;])[=+\-@ ]')


def read_list(path: FilePath) -> list[str]:
    """Ids, one a line, all on one line or in a column of a table. `#` starts a comment."""
    text, source = read_text(path), Path(path).name
    if (ids := single_column(text, source)) is not None:
        return ids
    table = list_table(text, source)
    return ids_in(table, find_ids(table, advise=False))


def ids_in(table: Table, place: int) -> list[str]:
    """The ids in a column, without gaps, comments and totals."""
    ids = as_text(table.cells.iloc[:, place])
    kept = (ids[row] for row in feature_rows(ids, table.source))
    return [unguarded(id_) for id_ in kept if id_[:1] not in ("", "#")]


def single_column(text: str, source: str, genes: bool = False) -> list[str] | None:
    """The ids of a text that is no table, without their heading. `genes` hold no spaces."""
    check_text(text, source)
    lines = [line for line in text.split("\n") if line.strip() and not line.startswith(_NO_ID)]
    if text.startswith(_ESCAPED):
        return [_unescaped(line, source) for line in lines]
    if all(map(_QUOTED.fullmatch, lines)):
        ids = [line[1:-1].replace('""', '"').strip() for line in lines]
        if text.startswith(f"# {CHOSEN_WITH}:"):  # Ours have no heading.
            return ids
    else:
        separator = find_separator(lines[:1000], spaces=False)
        rows = [row for line in lines if (row := list(filter(None, split(line, separator))))]
        if len(rows) == 1 and genes and len(rows[0]) == 1:
            rows = [rows[0][0].split()]
        if len(rows) > 1 and _is_table(text, source):
            return None
        if len(rows) == 1 and any(plain_name(cell) in FOLD_CHANGE for cell in rows[0]):
            return []  # The header of results that no row passed.
        ids = rows[0] if len(rows) == 1 else [row[0] for row in rows]
    top = [names_ids(id_) or (genes and id_ == "x") for id_ in ids[:TITLE_LINES]]  # R writes x.
    return list(filter(None, ids[top.index(True) + 1 :] if any(top) else ids))


def _is_table(text: str, source: str) -> bool:
    layout = find_layout(text, source)
    names = layout.names[layout.margin :]
    if layout.separator == " ":  # Ids and titles may hold spaces, so the header must be plain.
        is_heading = names_ids(" ".join(names)) and names[0]
        return not is_heading and (not names[0] or (names_ids(names[0]) and not layout.margin))
    return any(names[1:])


def list_table(text: str, source: str) -> Table:
    """A list with further columns, with or without a header."""

    def are_headings(cells: list[str]) -> bool:
        is_id = cells[0].isupper() or re.search(r"\d", cells[0])  # As in the row "MIR21, miRNA".
        return any(map(names_ids, cells[:1] if is_id else cells))

    return parse_table(text, source, are_headings=are_headings)


def _unescaped(line: str, source: str) -> str:
    try:
        return str(json.loads(line)) if line.startswith('"') else line.strip()
    except ValueError as error:
        raise InputError(f"{source}: {line[:40]} is not one quoted id. Correct it.") from error


def list_text(ids: Iterable[str], records: Mapping[str, object] | None = None) -> str:
    """A list that `read_list` reads back. Each record becomes a comment, with its value as JSON.

    Ids are quoted. If one could pass for a heading, a formula or several ids, all are escaped.
    """
    ids = list(ids)
    comments = "".join(f"# {name}: {_json(value)}\n" for name, value in (records or {}).items())
    headings = (names_ids(id_) or id_ == "x" for id_ in ids[:TITLE_LINES])
    if all(map(_PLAIN.fullmatch, ids)) and all(map(str.isprintable, ids)) and not any(headings):
        return comments + "".join(f'"{id_}"\n' for id_ in ids)
    return _ESCAPED + comments + "".join(f"{_json(id_)}\n" for id_ in ids)


def _json(value: object) -> str:
    """JSON in which no cell that a spreadsheet could cut out starts a formula."""

    def inert(string: re.Match[str]) -> str:
        return _SPREADSHEET_SYNTAX.sub(escape, string[0])

    def escape(match: re.Match[str]) -> str:
        is_syntax = match[0] == '\\"' or len(match[0]) == 1
        return f"\\u{ord(match[0][-1]):04x}" if is_syntax else match[0]

    return re.sub(r'"(?:[^"\\]|\\.)*"', inert, json.dumps(value))


def recorded_texts(path: FilePath, name: str) -> list[str] | None:
    """The texts that a list records under a name, if it does."""
    records = re.findall(rf"^# {re.escape(name)}:(.*)$", read_text(path), re.MULTILINE)
    try:
        return [str(text) for record in records for text in list.copy(json.loads(record))] or None
    except (ValueError, TypeError, RecursionError):
        return None
