"""What a cell of text means: a number, a missing value or a word."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError

_PLACEHOLDERS = (  # Of TCGA, the GDC and cBioPortal.
    *("[not available]", "[not applicable]", "[not evaluated]", "[not reported]", "[unknown]"),
    *("[discrepancy]", "[completed]", "[pending]", "[redacted]"),
    *("'--", "--", "not reported", "not available", "not allowed to collect"),
)
MISSING = frozenset({"", "na", "nan", "null", "n/a", "#n/a", "<na>", *_PLACEHOLDERS})
# These can be real categories ("treatment: none"), so they are missing only among numbers.
MISSING_NUMBER = MISSING | {"none", "-", ".", "?", "-nan", "unknown", "not applicable"}

_NUMBER = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf|infinity)", re.IGNORECASE)
_NUMBER_LIKE = re.compile(r"[-+<>($€£\u2212\s]*\d[\d.,'\u2019\s]*+(e[-+]?\d+)?[-%)$€£\s]*", re.I)
# A limit of detection, by its value or its name: <0.5, < LOD, BLQ, >ULOQ.
_LIMIT = r"=?\s*(-?[\d.,]+(e[-+]?\d+)?\s*[^\s\d]{0,8}|[a-z. ]{2,20})"
_BELOW = re.compile(rf"[<≤]{_LIMIT}|b(dl|lq|ql|lo[dq])|l?lo[dq]|below (l?lo[dq]|detection.*)", re.I)
_ABOVE = re.compile(rf"[>≥]{_LIMIT}|alq|uloq|above u?loq", re.IGNORECASE)
_GUARD = re.compile(r"""^'(?=[\s"]*[=+\-@])""")
_FRACTION = re.compile(r"[-+]?\d+([.,])\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most cells prove, if any does. "1,234" proves nothing; "0,123" does."""
    fractions = filter(None, map(_FRACTION.fullmatch, cells))
    marks = [match[1] for match in fractions if not _THOUSANDS.fullmatch(match[0])]
    return max(".,", key=marks.count) if marks else None


def doubtful_thousands(cells: list[str]) -> int | None:
    """The place of a cell such as 1.200 in a column where, beside 950, it may well mean 1200."""
    wholes = [int(cell) for cell in cells if cell.isdecimal() and cell != "0" and len(cell) < 19]
    if not wholes or max(wholes) > 999 or decimal_mark(cells):
        return None
    marked = {row: cell for row, cell in enumerate(cells) if _THOUSANDS.fullmatch(cell)}
    # Whatever writes fractions as 1.200 writes whole numbers as 950.000.
    keeps_zeros = any(cell.endswith("0") for cell in marked.values())
    if marked and (keeps_zeros or max(wholes) > 2 * max(abs(int(c[:-4])) for c in marked.values())):
        return next(iter(marked))
    return None


def to_number(cell: str, decimal: str = ".") -> float | None:
    """The correctly rounded value; NaN if it is missing, None if the cell is no number."""
    cell = cell.strip().replace("\u2212", "-")
    if decimal == "," and cell != ".":
        cell = cell.translate({ord(","): ".", ord("."): ","})
    if _NUMBER.fullmatch(cell):
        return float(cell)
    return np.nan if cell.lower() in MISSING_NUMBER else None


def censoring(cell: str) -> int:
    """-1 if the cell lies below a limit of detection, 1 if above one, and otherwise 0."""
    if cell.lower() in MISSING:
        return 0
    return -1 if _BELOW.fullmatch(cell) else 1 if _ABOVE.fullmatch(cell) else 0


def unguarded(cell: str) -> str:
    """Without the apostrophe that we wrote to keep a spreadsheet from running it as a formula."""
    return _GUARD.sub("", cell)


def as_text(column: pd.Series | pd.Index) -> list[str]:
    """Any column as stripped strings: empty where it is missing, and "7" for 7.0."""
    values = column.to_numpy(dtype=object)
    cells = map(str, np.where(pd.isna(values), "", values).tolist())
    dtype = column.dtype
    if (dtype.categories.dtype if isinstance(dtype, pd.CategoricalDtype) else dtype).kind in "fi":
        return [cell.removesuffix(".0") for cell in cells]
    return list(map(str.strip, cells))


def composed(text: str) -> str:
    """The text with each accented letter in one spelling; macOS often writes the other."""
    return unicodedata.normalize("NFC", text)


def folded(text: str) -> str:
    """The form in which names are compared when letter case and line breaks do not count."""
    return composed(text).casefold().replace("\n", " ")


def in_one_spelling(column: pd.Series) -> pd.Series:
    """The names of a column, with those that differ only in letter case spelled alike."""
    names = sorted(column.unique())
    spellings = {folded(name): name for name in names}
    return column.map({name: spellings[folded(name)] for name in names})


def shape(name: str) -> str:
    """What the names of a numbered series have in common: S0 for S1 and S12."""
    return re.sub(r"\d+", "0", name)


def is_empty(column: pd.Series) -> bool:
    """Whether every cell is missing."""
    return all(cell.lower() in MISSING_NUMBER for cell in as_text(column.dropna()))


def are_row_numbers(cells: list[str]) -> bool:
    """Whether the cells merely count, from 0 or from 1, in any order."""
    return set(cells) - {"0"} <= set(map(str, range(1, len(cells) + 1)))


def is_wordy(cells: list[str]) -> bool:
    """Whether these are labels, as opposed to numbers with a few faults or in an odd style."""
    filled = [cell for cell in cells if cell.lower() not in MISSING_NUMBER]
    return 2 * sum(map(is_word, filled)) > len(filled)


def is_word(cell: str) -> bool:
    """Whether a cell is neither a number, in any style, nor a limit of detection."""
    return not (_NUMBER_LIKE.fullmatch(cell) or censoring(cell))


def to_numbers(column: pd.Series, source: str, decimal: str = ".", advice: str = "") -> np.ndarray:
    """The column as float64, or an error that names its first cell that is no number."""
    if column.dtype.kind in "fiub":
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    cells = as_text(column)
    values = [to_number(cell, decimal) for cell in cells]
    row = values.index(None) if None in values else doubtful_thousands(cells)
    if row is not None:
        if values[row] is not None:
            fault = "ambiguous among whole numbers, since its mark may separate thousands"
            remedy = "Save the numbers with no thousands separator, or all with as many decimals."
        elif _NUMBER_LIKE.fullmatch(cells[row]):
            fault = "not a plain number"
            remedy = "Save plain numbers, with one kind of decimal mark and no thousands separator."
        else:
            fault = "not a plain number"
            remedy = f"Correct it, or write NA if it is unknown{advice}."
        where = f"{source}, row {column.index[row]}, column {column.name}"
        raise InputError(f"{where}: {cells[row]!r} is {fault}. {remedy}")
    return np.array(values, dtype=np.float64)


def typed(table: pd.DataFrame, decimal: str = ".") -> pd.DataFrame:
    """Columns of numbers as float64 and the others as text, with NaN for missing values.

    An unordered categorical column stays categorical, even if its labels look like numbers. Words
    whose order was chosen, rather than alphabetical, come back as an ordered categorical.
    """
    columns = {place: _typed(column, decimal) for place, (_, column) in enumerate(table.items())}
    return pd.DataFrame(columns, index=table.index).set_axis(as_text(table.columns), axis=1)


def _typed(column: pd.Series, decimal: str) -> np.ndarray | pd.Categorical:
    dtype = column.dtype
    if dtype.kind in "fiu":
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    cells = list(map(unguarded, as_text(column)))
    texts = np.array([np.nan if cell.lower() in MISSING else cell for cell in cells], dtype=object)
    numbers = [to_number(cell, decimal) for cell in cells]
    is_code = any(re.fullmatch(r"0\d+", cell) for cell in cells)
    is_numeric = None not in numbers and not is_code and doubtful_thousands(cells) is None
    if not isinstance(dtype, pd.CategoricalDtype) or (dtype.ordered and is_numeric):
        return np.array(numbers, dtype=np.float64) if is_numeric else texts
    levels = [
        unguarded(label) for label in as_text(dtype.categories) if label.lower() not in MISSING
    ]
    is_chosen = not is_numeric and levels not in (sorted(levels), sorted(levels, key=folded))
    return pd.Categorical(texts, list(dict.fromkeys(levels)), ordered=dtype.ordered or is_chosen)
