"""Finding a table in text: its separator, header and decimal mark, from the first lines."""

import csv
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

from mstknn._support.messages import InputError
from mstknn.io.text.cells import decimal_mark, is_wordy, shape, to_number
from mstknn.io.text.files import check_text

_COMMENT = ("#", "!", "^", '"#')
# A line, which goes on past any line break inside a quoted cell.
# No group is possessive, since Python before 3.11.5 then loses the end of a match.
_LINE = re.compile(r'(?:[^"\n]++|(?<![^\s,;|])"[^"]*+(?:""[^"]*+)*"(?![^\s,;|])|")+')
_FILLED = re.compile(r'[^\s,;|"]')
_PADDING_CELLS = 1 << 19  # Short rows are padded, which could make gigabytes of a small file.
_SHEET_COLUMNS = 16_384  # A spreadsheet may save all of its columns, filled or not.
_SAMPLE_LINES = 60
_SAMPLE_CHARACTERS = 20_000  # Wide tables show their layout in fewer lines.
TITLE_LINES = 5  # A usual heading is looked for in this many first lines.

_Line = re.Match[str]
_Rows = list[list[str]]
HeaderTest = Callable[[list[str]], bool]


@dataclass(frozen=True)
class Layout:
    """Where the rows of a table start, and how to split them."""

    source: str
    separator: str  # " " stands for any run of spaces.
    decimal: str
    names: list[str]  # One for every cell of a row; empty where the header gives none.
    margin: int  # Blank columns to the left of the table.
    start: int  # Offset of the first row, in bytes of UTF-8.
    lines_above: int
    is_decimal_proven: bool  # Whether the first lines hold a number such as 0.5 or 12.25.
    header_cells: int  # How many of the columns the header reaches, named or not.
    is_header_short: bool  # Whether it has no cell above the first column, as R writes it.


def split(line: str, separator: str) -> list[str]:
    """The stripped, unquoted cells of one line. A line break in a cell becomes a space."""
    line = (line.strip() if separator == " " else line).replace("\n", " ")
    if '"' not in line:
        cells = line.split(None if separator == " " else separator)
    else:
        if len(line) > csv.field_size_limit():  # Under a wrong separator, a wide row is one cell.
            csv.field_size_limit(len(line))
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return list(map(str.strip, cells))


def find_separator(lines: list[str], spaces: bool = True) -> str:
    """The separator that cuts most lines into the same number of cells."""

    def agreement(separator: str) -> tuple[int, int]:
        """How many lines have the commonest number of cells, and that number."""
        widths = Counter(len(split(line, separator)) for line in lines if separator in line)
        widths.pop(1, None)
        if not widths or 2 * widths.total() < len(lines):
            return 0, 0
        return max((count, width) for width, count in widths.items())

    candidates = ("\t", max(";,|", key=agreement), " " if spaces else "\t")
    return next((separator for separator in candidates if any(agreement(separator))), "\t")


def find_layout(
    text: str, source: str, header_row: int | None = None, are_headings: HeaderTest | None = None
) -> Layout:
    """Look past titles, comments and blank rows for the header. `text` may be a file's start.

    A stated `header_row` is the header's line, from 1, or 0 if there is none. A table that need
    not have a header gives `are_headings`, which knows the usual ones among the cells of a row.
    """
    check_text(text, source)
    comments, lines = _first_lines(text, _line_start(text, header_row, source))
    if not lines:
        raise InputError(f"{source} holds no table. Check that it is the right file.")
    separator = find_separator([line[0] for line in lines])
    rows = [split(line[0], separator) for line in lines]
    body = rows[len(rows) // 2 :]
    width = Counter(map(len, body)).most_common(1)[0][0]
    used = min(width, sorted(map(_extent, body))[len(body) // 2])

    top = next((place for place, row in enumerate(rows) if _spans(row, used)), 0)
    above = [line[0] for line in comments if line.start() < lines[top].start()]
    if header_row == 0:
        names, top, start = [""] * width, 0, lines[0].start()
    elif header_row is not None:
        names, top, start = [rows[0][0].lstrip("# "), *rows[0][1:]], 0, lines[0].end()
    else:
        labels, has_header = _label_rows(lines[top:], rows[top:], separator, used, are_headings)
        commented = [] if labels else _commented_header(above, rows[top:], separator, used, width)
        top += labels
        names, start = [""] * width, lines[top].start()
        if commented:
            names = commented
        elif width == 2 and top and len(rows[top - 1]) == 1 and _is_data(rows[top:]):
            names = rows[top - 1]  # R's header for one column.
        elif has_header:
            names, start = rows[top], lines[top].end()

    if is_short := len(names) == width - 1 and any(_extent(row) == width for row in body):
        names = ["", *names]
    header_cells = len(names)
    # pandas takes the width from the first row, even if that is a blank one or a comment.
    first = [split(line[0], separator) for line in islice(_LINE.finditer(text, start), 1)]
    names = names + [""] * (max(map(len, (*first, *rows[top:]))) - len(names))
    if len(names) * text.count("\n", start) > _PADDING_CELLS + 8 * len(text):
        raise InputError(
            f"{source} is not a regular table: one of its first lines has {len(names):,} cells, "
            "and most have far fewer. Give every row the same columns."
        )
    if (unnamed := names.count("")) > _SHEET_COLUMNS:
        raise InputError(f"{source} has {unnamed:,} columns with no name. Name or remove them.")

    cells = islice((cell for row in rows[top + 1 :] for cell in row[1:]), 500)
    decimal = (proven := decimal_mark(cells)) or ("," if separator == ";" else ".")
    margin = min(len(row) - _extent(row[::-1]) for row in (names, *rows[top:]))
    place = len(text[:start].encode()), text.count("\n", 0, start)
    return Layout(
        source, separator, decimal, names, margin, *place, bool(proven), header_cells, is_short
    )


def _label_rows(
    lines: list[_Line], rows: _Rows, separator: str, used: int, are_headings: HeaderTest | None
) -> tuple[int, bool]:
    """How many full rows are only titles or labels, and whether the next is a header."""
    if are_headings is not None and (known := _known_headers(rows, are_headings)):
        return min(known, key=lambda place: _has_repeats(rows[place])), True
    count = int(_is_title([line[0] for line in lines[:2]], rows, separator))
    count += _groups_columns([row[:used] for row in rows[count : count + 3]])
    return count, are_headings is None or _is_unlike_rest(rows[count:])


def _known_headers(rows: _Rows, are_headings: HeaderTest) -> list[int]:
    """The first rows that hold usual headings. A node may be called gene1 too, but that recurs."""
    found = []
    for place, row in enumerate(rows[:TITLE_LINES]):
        below = {cell for other in rows[place:] if other != row for cell in other}
        if are_headings(["" if cell in below else cell for cell in row]):
            found.append(place)
        elif _repeats_below(rows[place:]):
            break  # The data has begun.
    return found


def _is_unlike_rest(rows: _Rows) -> bool:
    """Whether the first row is as R and pandas head a table, or has a word above numbers."""
    first, *rest = rows
    columns = [list(cells) for cells in zip_longest(*rest, fillvalue="")]
    if not rest:
        return False
    if not first[0] and any(columns[0]):
        return True
    if first == list(map(str, range(len(first)))):  # The headings that pandas makes up.
        return is_wordy(columns[0])
    if (set(first) - {""}).intersection(chain(*rest)):
        return False
    if all(len(row) == len(first) + 1 for row in rest):
        return True
    return any(
        is_wordy([top]) and not is_wordy(cells) and re.search(r"\d", "".join(cells))
        for top, cells in zip(first, columns, strict=False)
    )


def _commented_header(
    comments: list[str], rows: _Rows, separator: str, used: int, width: int
) -> list[str]:
    """The headings in a comment above the table's `rows`, if that is its header."""
    fitting = {}
    for line in comments:
        cells = split(line.replace("#", "", 1), separator)
        if line.startswith(("#", '"#')) and len(cells) == width and _spans(cells, used):
            fitting[line] = cells
    unspaced = [cells for line, cells in fitting.items() if "# " not in line[:3]]
    if not comments or not (unspaced or comments[-1] in fitting):
        return []
    if _is_data(rows):  # Lines that describe the columns may follow the header, as in QIIME 2.
        return unspaced[0] if unspaced else fitting[comments[-1]]
    # Several such lines above a row of words describe the real header, as in cBioPortal.
    return unspaced[0] if len(fitting) == len(unspaced) == 1 and comments[-1] in fitting else []


def _line_start(text: str, number: int | None, source: str) -> int | None:
    """Where the stated header starts."""
    if not number:
        return None
    line = next(islice(re.finditer("(?m)^.*", text), max(number - 1, 0), None), None)
    if number < 0 or line is None or not _FILLED.search(line[0]):
        raise InputError(f"Line {number} of {source} holds no header. Correct `header_row`.")
    return line.start()


def _first_lines(text: str, header_start: int | None) -> tuple[list[_Line], list[_Line]]:
    """Of the first lines, the comments and those that hold anything else."""
    comments, lines, size = list[_Line](), list[_Line](), 0
    for line in _LINE.finditer(text, header_start or 0):
        if line[0].startswith(_COMMENT) and line.start() != header_start:
            comments.append(line)
        elif _FILLED.search(line[0]) and not re.fullmatch("sep=.", line[0]):
            lines.append(line)
            size += len(line[0])
            if len(lines) >= (8 if size > _SAMPLE_CHARACTERS else _SAMPLE_LINES):
                break
    return comments, lines


def _extent(row: list[str]) -> int:
    """The number of cells up to the last one that is filled."""
    return next((i for i in range(len(row), 0, -1) if row[i - 1]), 0)


def _spans(row: list[str], width: int) -> bool:
    """Whether a row is as wide and as full as a header, which a title is not."""
    return _extent(row) >= max(min(width, 2), width - 1) and 2 * sum(map(bool, row)) >= width


def _is_title(lines: list[str], rows: _Rows, separator: str) -> bool:
    """Whether a line as wide as the table is prose, with spaced commas, above the real header."""
    if len(rows) < 3 or separator not in ",;":
        return False
    if f"{separator} " not in lines[0] or f"{separator} " in lines[1]:
        return False
    title, header, data = (any(to_number(c) is not None for c in row[1:]) for row in rows[:3])
    return (title or data) and not header and not _is_data(rows[1:])


def _groups_columns(rows: _Rows) -> bool:
    """Whether the first row, with gaps or repeats, only labels groups of the second's headings."""
    if len(rows) < 3 or "" in rows[1][1:] or _has_number(rows[1]) or not _has_number(rows[2]):
        return False
    above, header, _ = rows
    return "" in above[1:] or (_has_repeats(above) and not _has_repeats(header))


def _has_repeats(row: list[str]) -> bool:
    return len(set(row)) < len(row)


def _has_number(row: list[str]) -> bool:
    """Whether a cell after the first is a number, or says that one is missing."""
    return any(cell and to_number(cell) is not None for cell in row[1:])


def _is_data(rows: _Rows) -> bool:
    """Whether the first row is no header, since it has numbers or cells like those below it."""
    name = rows[0][0]
    is_of_series = len(rows) > 1 and shape(name) == shape(rows[1][0]) and "0" in shape(name)
    return _has_number(rows[0]) or is_of_series or _repeats_below(rows)


def _repeats_below(rows: _Rows) -> bool:
    """Whether a cell of the first row, other than its id, recurs in its column."""
    first, *below = rows
    return any(a and a == b for row in below for a, b in zip(first[1:], row[1:], strict=False))
