"""Tables as files that a spreadsheet can open."""

import pandas as pd

from mstknn._support.text import printable, spreadsheet_text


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
    return spreadsheet_text(printable(cell)) if isinstance(cell, str) else cell
