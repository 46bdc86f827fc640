"""Tables, as a page shows them and as files that a spreadsheet can open."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.text import printable, spreadsheet_text

SEARCHED_ROWS = 50_000  # Of each table. That many make a page of about 10 MB.
_P_VALUE = re.compile(r"(.*_)?[pq](_.*)?")
_WRAPPED_LETTERS = 24  # On paper, a longer text may take several lines.
_LONGEST_ID = 60  # Paper breaks only a longer word. page.js has the same limit.


@dataclass(frozen=True)
class Column:
    """How the page heads a column, and what it says of it below the table."""

    title: str
    meaning: str = ""


@dataclass(frozen=True)
class Table:
    """Written whole as `name`.tsv, unless it has no name.

    The page shows `rows` rows at a time, and searches and sorts the first SEARCHED_ROWS.
    """

    name: str | None
    frame: pd.DataFrame
    caption: str
    # Those that the page shows, by default all. Put the name first, then what decides. Any that
    # the frame lacks, or that is blank in every row, is passed over.
    columns: Mapping[str, Column] | Sequence[str] | None = None
    rows: int = 100  # 0 only links to the file.
    part_of: str | None = None  # For a table with no name: that of the one whose file holds it.
    # If served, for some columns: the address that each row's cell links to, or "".
    links: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # For each row, text that only a search sees, such as all the genes of a module.
    searched: Sequence[str] | None = None
    cut: str = ""  # A sentence beside the count, if the frame is only the top of a longer list.


@dataclass(frozen=True)
class DisplayedColumn:
    title: str
    meaning: str
    texts: list[str]
    numbers: list[float | None] | None  # What a numeric column is sorted by.
    addresses: list[str]

    @property
    def letters(self) -> int:
        """The width that it needs on paper, margins included."""
        words = {word for text in (self.title, *self.texts[:1000]) for word in text.split()}
        longest_word = min(max(map(len, words), default=0), _LONGEST_ID)
        return 2 + max(longest_word, min(max(map(len, self.texts)), _WRAPPED_LETTERS))


def displayed(table: Table) -> tuple[list[DisplayedColumn], list[str]]:
    """The columns of the page, and each row's text in the others, which a search sees too."""
    frame = pd.DataFrame(table.frame).head(SEARCHED_ROWS)
    names = [name for name in table.columns or frame.columns if name in frame]
    described = table.columns if isinstance(table.columns, Mapping) else {}
    columns = []
    for name, values in (frame[names] if table.columns else frame).items():
        column = described.get(str(name), Column(str(name).replace("_", " ")))
        texts, numbers = list(map(cell_text, values.tolist())), None
        if table.columns and not any(texts):
            continue
        if values.dtype.kind in "iuf":
            finite = values.to_numpy(float, na_value=np.nan).clip(-1e308, 1e308).tolist()
            numbers = [None if math.isnan(x) else float(f"{x:.7g}") for x in finite]
            if _P_VALUE.fullmatch(str(name)):  # Only underflow makes one 0.
                texts = ["<1e-300" if text == "0" else text for text in texts]
        addresses = list(table.links.get(str(name), ()))[:SEARCHED_ROWS]
        columns.append(DisplayedColumn(column.title, column.meaning, texts, numbers, addresses))
    others = [v.tolist() for n, v in frame.items() if n not in names and v.dtype.kind == "O"]
    if table.searched is not None:
        others.append(list(table.searched)[:SEARCHED_ROWS])
    return columns, [" ".join(map(cell_text, row)) for row in zip(*others, strict=True)]


def cell_text(value: Any) -> str:
    """A value as the page shows it."""
    if isinstance(value, float | np.floating):
        style = ".0f" if math.fabs(value) >= 999.5 else ".3g"
        return "" if math.isnan(value) else f"{value:{style}}"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    value = joined(value)
    return "" if pd.isna(value) is True else printable(str(value))


def tsv_text(table: pd.DataFrame) -> str:
    """Without the index. No heading or cell can run as a formula, or break its row."""
    table = pd.DataFrame(table)  # Without attrs, which pandas would copy at every step.
    columns = [c.map(_safe) if c.dtype.kind == "O" else c for _, c in table.items()]
    return pd.concat(columns, axis=1).to_csv(
        sep="\t",
        index=False,
        header=[str(_safe(name)) for name in table.columns],
        float_format="%.6g",
        lineterminator="\n",
    )


def joined(cell: object) -> object:
    """A list of names as one text; anything else as it is."""
    if isinstance(cell, set | frozenset):
        cell = sorted(cell)
    return ", ".join(map(str, cell)) if isinstance(cell, list | tuple) else cell


def _safe(cell: object) -> object:
    cell = joined(cell)
    return spreadsheet_text(cell) if isinstance(cell, str) else cell
