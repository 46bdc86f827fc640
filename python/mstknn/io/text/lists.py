"""Lists of ids: people's, in any usual form, and ours, which record how they were chosen."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from mstknn._support.errors import InputError
from mstknn._support.paths import FilePath
from mstknn.io.text.cells import as_text, to_number, unguarded
from mstknn.io.text.files import check_text, read_text
from mstknn.io.text.ids import FOLD_CHANGE, find_ids, names_ids, names_rows
from mstknn.io.text.layout import find_layout, find_separator, split
from mstknn.io.text.rows import chosen_rows, feature_rows
from mstknn.io.text.tables import Table, parse_table, plain_name

CHOSEN_WITH = "chosen with samples"

_ESCAPED = "# Each line below is one id, as a JSON string.\n"
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')
_PLAIN = re.compile(r'\w([^"]*[^"\s])?')
_SPREADSHEET_SYNTAX = re.compile(r'\\.|(?<=^")[=+\-@ ]|(?<=[,;])[=+\-@ ]')
_TITLE_LINES = 5


def read_list(path: FilePath) -> list[str]:
    """Ids, one a line, all on one line or in a column of a table. `#` starts a comment."""
    return parse_list(read_text(path), Path(path).name)


def parse_list(
    text: str,
    source: str,
    *,
    genes: bool = False,
    id_column: str | None = None,
    header_row: int | None = None,
    where: str | Sequence[str] | None = None,
    pooled: bool = False,
) -> list[str]:
    """The ids in a text, without their heading.

    If they are `genes`, a column with a heading for ids beats the first. If `pooled`, the rows
    may be of several contrasts.
    """
    check_text(text, source)
    lines = [line for line in text.split("\n") if line.strip() and line[0] != "#"]
    if id_column is None and header_row is None and not where:
        if text.startswith(_ESCAPED):
            return [_unescaped(line, source) for line in lines]
        if (ids := _single_column(text, lines, source, genes)) is not None:
            return ids
    table = parse_table(text, source, header_row=header_row)
    if header_row is None and not where and not _has_header(table, id_column):
        table = parse_table(text, source, header=False)
    place = find_ids(table, id_column, by_heading=genes, advise=genes and not pooled)
    ids = as_text((table if pooled else chosen_rows(table, place, where)).cells.iloc[:, place])
    kept = (ids[row] for row in feature_rows(ids, source))
    return [unguarded(id_) for id_ in kept if id_[:1] not in ("", "#")]


def _single_column(text: str, lines: list[str], source: str, genes: bool) -> list[str] | None:
    """The ids of a text that is no table."""
    if all(map(_QUOTED.fullmatch, lines)):
        ids = [line[1:-1].replace('""', '"').strip() for line in lines]
        if text.startswith(f"# {CHOSEN_WITH}:"):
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
    top = [names_ids(id_) or (genes and id_ == "x") for id_ in ids[:_TITLE_LINES]]  # R writes x.
    return list(filter(None, ids[top.index(True) + 1 :] if any(top) else ids))


def _is_table(text: str, source: str) -> bool:
    layout = find_layout(text, source)
    names = layout.names[layout.margin :]
    if layout.separator == " ":  # Ids and titles may hold spaces, so the header must be plain.
        is_heading = names_ids(" ".join(names)) and names[0]
        return not is_heading and (not names[0] or (names_ids(names[0]) and not layout.margin))
    return any(names[1:])


def _has_header(table: Table, id_column: str | None) -> bool:
    names = list(table.cells.columns)
    if id_column is not None and not str(id_column).isdecimal():
        return True
    if table.cells.empty or any(map(names_ids, names)) or names_rows(names[0]):
        return True
    return any(
        to_number(name, table.decimal) is None
        and cell
        and to_number(cell, table.decimal) is not None
        for name, cell in zip(names, table.cells.iloc[0], strict=True)
    )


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
    headings = (names_ids(id_) or id_ == "x" for id_ in ids[:_TITLE_LINES])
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
