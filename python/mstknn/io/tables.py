"""The one reader of delimited tables, on which every text format builds."""

import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mstknn.errors import InputError
from mstknn.io.cells import MISSING_NUMBER, as_text
from mstknn.io.files import FilePath, read_text
from mstknn.io.layout import Layout, find_layout
from mstknn.io.messages import listing

_MISSING_SPELLINGS = sorted(
    {case(word) for word in MISSING_NUMBER for case in (str.lower, str.upper, str.title)} | {"NaN"}
)
_DIGITS_TO_ZERO = bytes.maketrans(b"123456789", b"000000000")


@dataclass(frozen=True)
class Table:
    """Cells under their column names, with what is needed to interpret them."""

    cells: pd.DataFrame
    source: str
    decimal: str = "."

    def find(self, *names: str) -> pd.Series | None:
        """The column with the first of these names that exists, compared by `plain_name`."""
        present = [plain_name(name) for name in self.cells.columns]
        place = next((present.index(name) for name in names if name in present), None)
        return None if place is None else self.cells.iloc[:, place]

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
    return re.sub(r"[\W_]", "", str(name).casefold())


def find_name(wanted: str, names: Iterable[str], source: str) -> str:
    """The column that the user means: the exact name first, then the name in any case."""
    names, wanted = list(names), wanted.strip()
    found = [name for name in names if name == wanted] or [
        name for name in names if name.casefold() == wanted.casefold()
    ]
    if len(found) > 1:
        raise InputError(f"{source} has several columns called {wanted!r}. Rename all but one.")
    if not found:
        raise InputError(f"{source} has no column {wanted!r}. Choose from: {listing(names, 30)}.")
    return found[0]


def read_table(path: FilePath, header: bool = True) -> Table:
    """A delimited file or workbook, with every cell as text."""
    return parse_table(read_text(path), Path(path).name, header=header)


def parse_table(text: str, source: str, *, header: bool = True, numbers: bool = False) -> Table:
    """Split text into a table, without its blank rows and unnamed blank columns.

    Cells are stripped strings. With `numbers`, any column after the first that holds only
    numbers and missing values is numeric instead.
    """
    layout = find_layout(text, source, header)
    cells = _parse(text, layout, source, numbers, margin=0)
    names = layout.names
    if numbers and not names[0] and not any(cells[0]):  # The table starts further right.
        margin = next((i for i in cells.columns[1:] if cells[i].notna().any()), 0)
        cells = _parse(text, layout, source, numbers, margin).iloc[:, margin:]

    for place in [place for place, dtype in cells.dtypes.items() if dtype.kind not in "fiu"]:
        strings = as_text(cells[place])
        if '"' in text and "\n" in "".join(strings):
            _check_quotes(strings, layout, source)
        cells[place] = np.array(strings, dtype=object)
    unnamed = [place for place in cells.columns if not names[place]]
    if blank := [place for place in unnamed if len(cells) and _is_blank(cells[[place]]).all()]:
        cells = cells.drop(columns=blank)
    if cells.columns.empty:
        raise InputError(f"{source} holds no table. Check that it is the right file.")
    nameless = cells[_is_blank(cells.iloc[:, :1])]
    if len(nameless):
        cells = cells.drop(index=nameless.index[_is_blank(nameless)]).reset_index(drop=True)
    cells.columns = pd.Index([names[place] for place in cells.columns], dtype=object)
    return Table(cells, source, layout.decimal)


def _parse(text: str, layout: Layout, source: str, numbers: bool, margin: int) -> pd.DataFrame:
    data = text[layout.start :].encode()

    def parse(**options: Any) -> pd.DataFrame:
        try:
            cells: pd.DataFrame = pd.read_csv(
                io.BytesIO(data),
                sep=r"\s+" if layout.separator == " " else layout.separator,
                names=range(len(layout.names)),
                skipinitialspace=True,
                keep_default_na=False,
                **options,
            )
        except pd.errors.ParserError as error:
            raise _malformed(str(error), text.count("\n", 0, layout.start), source) from error
        return cells

    if not numbers:
        return parse(dtype=object)
    options = {
        "converters": {margin: str},  # Keeps a gene called NA and the id 007.
        "na_values": _MISSING_SPELLINGS,
        "decimal": layout.decimal,
        "low_memory": False,
    }
    # pandas' fast parser rounds once, and so correctly, if the digits and the power of ten are
    # both exact in float64: up to 15 digits and 10^22. Its exact parser is three times slower.
    if b"0" * 16 not in data.translate(_DIGITS_TO_ZERO, layout.decimal.encode()):
        cells = parse(**options)
        sizes = np.abs(cells.select_dtypes("float").to_numpy())
        if not (((sizes < 1e-7) & (sizes > 0)) | (sizes > 1e22)).any():
            return cells
    return parse(**options, float_precision="round_trip")


def _malformed(reason: str, lines_above: int, source: str) -> InputError:
    if match := re.search(r"Expected (\d+) fields in line (\d+), saw (\d+)", reason):
        return InputError(
            f"{source}, line {lines_above + int(match[2])}: {match[3]} cells where the table has "
            f"{match[1]}. Remove the extra cells, or quote text that holds the separator."
        )
    return InputError(f"{source} is not a regular table ({reason.strip()}). Check its quotes.")


def _check_quotes(cells: list[str], layout: Layout, source: str) -> None:
    """A stray quote makes one cell of all the rows up to the next quote."""
    for cell in cells:
        if "\n" in cell and cell.count(layout.separator) >= len(layout.names) - 1:
            raise InputError(f"{source}: the quote before {cell[:20]!r} is not closed. Remove it.")


def _is_blank(cells: pd.DataFrame) -> np.ndarray:
    """For each row, whether it holds nothing."""
    values = cells.to_numpy(dtype=object)
    return np.asarray((pd.isna(values) | (values == "")).all(axis=1))
