"""The one reader of delimited tables, on which every text format builds."""

import fnmatch
import io
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.errors import DtypeWarning, ParserError, ParserWarning

from mstknn._support.messages import InputError, listing
from mstknn._support.paths import FilePath
from mstknn.io.text.cells import as_text, composed, decimal_mark, doubtful_thousands, folded
from mstknn.io.text.files import read_text
from mstknn.io.text.layout import HeaderTest, Layout, find_layout

# pandas reads the commonest spellings quickly; `to_numbers` knows the rest.
_COMMON_MISSING = ["", "NA", "NaN", "nan", "null", "NULL", "N/A", "#N/A"]
_SCAN_BYTES = 1 << 20
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"000000000")


@dataclass(frozen=True)
class Table:
    """Cells under their column names, with what is needed to interpret them."""

    cells: pd.DataFrame
    source: str
    decimal: str = "."

    def find(self, *names: str) -> pd.Series | None:
        """The column with the first of these plain names that exists. A star is any text."""
        return next(self.find_all(*names), None)

    def find_all(self, *names: str) -> Iterator[pd.Series]:
        """Each column with one of these names, in the order of the names."""
        present = [plain_name(name) for name in self.cells.columns]
        found = (present.index(match) for name in names for match in fnmatch.filter(present, name))
        return (self.cells.iloc[:, place] for place in dict.fromkeys(found))

    def require(self, what: str, *names: str) -> pd.Series:
        """As `find`, but the column must exist."""
        column = self.find(*names)
        if column is None:
            raise InputError(
                f"{self.source} has no column of {what}; its columns are "
                f"{listing(self.cells.columns, 12)}. Name one of them {names[0]!r}."
            )
        return column


def plain_name(name: object) -> str:
    """A column name without case or punctuation: "Gene Symbol" and "gene.symbol" are the same."""
    return re.sub(r"[\W_]", "", folded(str(name)))


def find_name(wanted: str, names: Iterable[str], source: str) -> str:
    """The column that the user means: the exact name first, then the name in any case."""
    names, wanted = list(names), wanted.strip()
    found = [name for name in names if composed(name) == composed(wanted)] or [
        name for name in names if folded(name) == folded(wanted)
    ]
    if len(found) > 1:
        raise InputError(f"{source} has several columns called {wanted!r}. Rename all but one.")
    if not found:
        raise InputError(f"{source} has no column {wanted!r}. Choose from: {listing(names, 30)}.")
    return found[0]


def read_table(path: FilePath, *, header_row: int | None = None, sheet: str | None = None) -> Table:
    """A delimited file or a sheet of a workbook, with every cell as text."""
    return parse_table(read_text(path, sheet), Path(path).name, header_row=header_row)


def frame_table(frame: pd.DataFrame, source: str) -> Table:
    """A DataFrame as if it had been saved and read: all text, and its index a first column."""
    if not isinstance(frame.index, pd.RangeIndex) or frame.shape[1] == 1:
        names = [name or "" for name in frame.index.names]
        frame = frame.reset_index(names=names, allow_duplicates=True)
    cells = pd.DataFrame(dict(enumerate(as_text(c) for _, c in frame.items())), dtype=object)
    return Table(cells.set_axis(as_text(frame.columns), axis=1), source)


def parse_table(
    text: str, source: str, header_row: int | None = None, are_headings: HeaderTest | None = None
) -> Table:
    """Split text into a table of stripped strings. The options are those of `find_layout`."""
    layout = find_layout(text, source, header_row, are_headings)
    cells = _tidy(_parse(text.encode(), layout, dtype=object), layout)
    unnamed = [at for at, name in enumerate(layout.names) if not name and at != layout.margin]
    cells = cells.drop(columns=np.array(unnamed)[_blanks(cells[unnamed]).all(axis=0)].tolist())
    first, last = int(cells.columns[0]), int(cells.columns[-1])
    _check_within_header(cells, first if first < layout.margin else last, layout)
    return _named(cells, layout)


def parse_rows(data: bytes, layout: Layout, ids: int | None = 0) -> Table:
    """The rows from `layout.start` on. A column of only numbers and missing values is numeric.

    `data` is UTF-8. The column at `ids` stays text, which keeps 007 and a gene called NA. Blank
    columns stay too, so that all pieces of a long file have the same. For a later piece, give
    whole rows and `replace(layout, start=0, lines_above=...)`.
    """
    texts = {} if ids is None else {layout.margin + ids: str}
    cells = _parse_exactly(data, layout, converters=texts, na_values=_COMMON_MISSING)
    for place in texts:
        if cells[place].hasnans:  # pandas 3.1 finds missing values even in a converter's results.
            cells[place] = _parse(data, layout, dtype=object, usecols=[place])[place]
    if not layout.is_decimal_proven:
        _restore_doubtful(cells, data, layout)
    cells = _tidy(cells, layout)
    if len(layout.names) > layout.header_cells:  # A cell out there means that a row has shifted.
        _check_within_header(cells, len(layout.names) - 1, layout)
    return _named(cells.iloc[:, layout.margin :], layout)


def _restore_doubtful(cells: pd.DataFrame, data: bytes, layout: Layout) -> None:
    """Turn columns with 950 and 1.200 back into text, for `to_numbers` to refuse if used."""
    floats = cells.select_dtypes("float")
    values = floats.to_numpy()
    whole = values == np.rint(values)
    mixed = (~whole & ~np.isnan(values)).any(axis=0)
    # With three decimals, one measurement in a thousand is whole by chance.
    if 100 * (whole & (values != 0))[:, mixed].sum() <= values[:, mixed].size:
        return
    places = floats.columns[mixed].tolist()
    texts = _parse(data, layout, dtype=object, usecols=places)
    if not any(decimal_mark(as_text(texts[place])) for place in places):
        for place in places:
            if doubtful_thousands(as_text(texts[place])) is not None:
                cells[place] = texts[place]


def _parse_exactly(data: bytes, layout: Layout, **options: Any) -> pd.DataFrame:
    """Parse so that every number is correctly rounded.

    pandas' quick converter is sure to do that if the digits and the power of ten are both exact
    in float64: up to 15 digits and 10^22. It is kept for that case because, with pandas 2.3, a
    million short numbers take it 0.11 s of processor time, `round_trip` 0.49 s and NumPy's
    `loadtxt` 0.23 s.
    """
    if not _has_long_numbers(data, layout):
        # The warning is for a column that turns to text part of the way down.
        with warnings.catch_warnings(action="error", category=DtypeWarning), suppress(DtypeWarning):
            if not _has_extreme_numbers(cells := _parse(data, layout, **options)):
                return cells
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*float_precision")  # From 3.1, pandas has no other.
        options |= {"float_precision": "round_trip", "low_memory": False}
        return _parse(data, layout, **options)


def _has_long_numbers(data: bytes, layout: Layout) -> bool:
    starts = range(layout.start, len(data), _SCAN_BYTES)
    pieces = (data[start : start + _SCAN_BYTES + 32] for start in starts)  # They overlap.
    mark = layout.decimal.encode()
    return any(b"0" * 16 in piece.translate(_DIGITS_TO_ZERO, mark) for piece in pieces)


def _has_extreme_numbers(cells: pd.DataFrame) -> bool:
    sizes = np.abs(cells.select_dtypes("float").to_numpy())
    return bool(((sizes > 1e22) | ((sizes < 1e-7) & (sizes > 0))).any())


def _parse(data: bytes, layout: Layout, **options: Any) -> pd.DataFrame:
    stream = io.BytesIO(data)
    stream.seek(layout.start)
    try:
        with warnings.catch_warnings(action="error", category=ParserWarning):
            cells: pd.DataFrame = pd.read_csv(
                stream,
                sep=r"\s+" if layout.separator == " " else layout.separator,
                names=range(len(layout.names)),
                index_col=False,  # Or a first row that is too long would shift every column.
                decimal=layout.decimal,
                skipinitialspace=True,
                keep_default_na=False,
                **options,
            )
    except (ParserWarning, ParserError) as error:
        if match := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", str(error)):
            raise InputError(
                f"{layout.source}, line {layout.lines_above + int(match[2])}: {match[3]} cells "
                f"where the table has {match[1]}. Remove the extra cells, or quote text that holds "
                "the separator."
            ) from error
        reason = str(error).strip() if isinstance(error, ParserError) else "a row is too long"
        raise InputError(
            f"{layout.source} is not a regular table ({reason}). Check its quotes."
        ) from error
    return cells


def _tidy(cells: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """With the text stripped, and without blank rows."""
    for place, dtype in enumerate(cells.dtypes):
        if dtype.kind not in "fiu":
            strings = as_text(cells[place])
            if "\n" in "".join(strings):
                _check_quotes(strings, place, layout)
            # Setting a column takes time in proportion to the table's width.
            if dtype != np.dtype(object) or strings != cells[place].tolist():
                cells[place] = pd.Series(strings, cells.index, object)
    if len(nameless := np.flatnonzero(_blanks(cells[[layout.margin]]))):
        blank = nameless[_blanks(cells.iloc[nameless]).all(axis=1)]
        cells = cells.drop(index=blank.tolist()).reset_index(drop=True)
    return cells


def _check_within_header(cells: pd.DataFrame, place: int, layout: Layout) -> None:
    """Refuse a filled cell in an outer column that has no heading."""
    filled = ~_blanks(cells[[place]])
    if any(layout.names) and not layout.names[place] and filled.any():
        row = cells.iloc[filled.argmax()]
        raise InputError(
            f"{layout.source}, row {row[layout.margin]}: {str(row[place])!r} lies beyond the "
            "header. Name that column or empty it, and quote any text that holds the separator."
        )


def _named(cells: pd.DataFrame, layout: Layout) -> Table:
    """The table, with headings in place of the columns' numbers."""
    cells.columns = pd.Index([layout.names[place] for place in map(int, cells.columns)])
    return Table(cells, layout.source, layout.decimal)


def _check_quotes(cells: list[str], place: int, layout: Layout) -> None:
    """A stray quote makes one cell of all the rows up to the next quote."""
    full = len(layout.names) - 1
    for cell in cells:
        first, *rest = (line.count(layout.separator) for line in cell.split("\n"))
        ends_its_row = first <= full - place and first + sum(rest) >= full
        if rest and (ends_its_row or full in rest[:-1]):
            where = f"{layout.source}: the quote before {cell[:20]!r}"
            raise InputError(f"{where} is not closed. Remove it.")


def _blanks(cells: pd.DataFrame) -> np.ndarray:
    """For each cell, whether it holds nothing."""
    values = cells.to_numpy(dtype=object)
    return np.asarray(pd.isna(values) | (values == ""))
