"""Users' names, made safe for where they are going."""

import html
import math
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")
_FORMULA_STARTS = tuple("=+-@")


def printable(text: str) -> str:
    """With a space for each tab, line break or other control character."""
    return text if text.isprintable() else _CONTROLS.sub(" ", text)


def shortened(name: str, most: int = 32) -> str:
    """A name that fits in a figure or a sentence."""
    return printable(name if len(name) <= most else f"{name[: most - 1]}…")


def spreadsheet_text(text: str) -> str:
    """On one line, and with an apostrophe first if a spreadsheet would run it as a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip(' "').startswith(_FORMULA_STARTS) else text


def xml_text(text: str) -> str:
    return html.escape(printable(text), quote=False)


def format_table(table: "pd.DataFrame") -> str:
    """Aligned columns: text to the left, numbers to the right, correlations with their sign."""
    columns = []
    for name, values in table.items():
        kind = values.dtype.kind
        cells = [str(name), *(_cell(str(name), value) for value in values)]
        width = max(map(len, cells))
        columns.append([cell.rjust(width) if kind in "fi" else cell.ljust(width) for cell in cells])
    return "\n".join("  " + "  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _cell(column: str, value: object) -> str:
    if not isinstance(value, float):
        return printable(str(value))
    style = ".2f" if column in ("homogeneity", "stability") else "+.3f"
    return "" if math.isnan(value) else f"{value:{style}}"
