"""Differential-expression tables from DESeq2, limma and edgeR."""

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import note
from mstknn._support.paths import FilePath
from mstknn.io.expression.matrix import kept_apart, without_summaries
from mstknn.io.knowledge.annotation import ENTREZ, PROBE, SYMBOL
from mstknn.io.text.cells import are_row_numbers, to_number, to_numbers
from mstknn.io.text.tables import Table, read_table

_FOLD_CHANGE = ("log2foldchange", "logfc", "log2fc", "lfc", "avglog2fc")
_OPTIONAL = {
    "p": ("pvalue", "pval", "p"),
    "adjusted_p": ("padj", "adjpval", "fdr", "qvalue", "pvaladj"),
    "mean": ("basemean", "aveexpr", "logcpm"),
}


def read_results(path: FilePath) -> pd.DataFrame:
    """`log2fc`, `p`, `adjusted_p` and `mean` by feature id, with NaN for what the file lacks.

    `mean` keeps the tool's own scale. Columns of symbols and Entrez ids come along.
    """
    return results_in(read_table(path))


def results_in(table: Table) -> pd.DataFrame:
    """The same from a table of text cells."""
    fold_changes = table.require("log2 fold changes", *_FOLD_CHANGE)
    numeric = {"log2fc": fold_changes} | {k: table.find(*names) for k, names in _OPTIONAL.items()}
    ids, named = table.cells.iloc[:, 0], table.find(*PROBE, *SYMBOL, *ENTREZ)
    is_value = any(column is not None and column.name == ids.name for column in numeric.values())
    counts_rows = not ids.name and are_row_numbers(ids.tolist())
    if named is not None and (is_value or counts_rows):
        ids = named
    elif is_value:
        raise InputError(f"{table.source} has no column of ids. Save it with its row names.")

    if table.cells.empty:
        raise InputError(f"{table.source} has a header but no rows. Save the results again.")
    rows = pd.DataFrame({"row": range(len(ids))}, index=pd.Index(ids))
    kept = without_summaries(rows, table.source)["row"].tolist()
    if kept and not ids.iloc[kept[0]] and _holds_no_number(table, kept[0]):
        note(f"Left out the first row of {table.source}, which has no id and no number.")
        kept = kept[1:]
    index = pd.Index(kept_apart(ids.iloc[kept].tolist(), table.source), name="id")
    results = pd.DataFrame(np.nan, index=index, columns=list(numeric))
    for name, column in numeric.items():
        if column is not None:
            cells = column.iloc[kept].set_axis(index)
            results[name] = to_numbers(cells, table.source, table.decimal)
    for name, spellings in (("symbol", SYMBOL), ("entrez", ENTREZ)):
        if (column := table.find(*spellings)) is not None:
            results[name] = column.to_numpy()[kept]
    return results


def _holds_no_number(table: Table, row: int) -> bool:
    return all(pd.isna(to_number(cell, table.decimal)) for cell in table.cells.iloc[row])
