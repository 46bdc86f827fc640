"""Genes in a file: a list, the rows of a matrix, or a table of differential expression."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError, counted, listing, note
from mstknn._support.paths import FilePath, split_hdf5
from mstknn.io.expression.delimited import is_geo_or_gct
from mstknn.io.expression.matrix import kept_apart
from mstknn.io.expression.opening import open_matrix
from mstknn.io.knowledge.annotation import gene_columns
from mstknn.io.text.cells import MISSING, as_text, folded, to_number, to_numbers
from mstknn.io.text.files import extension, read_text
from mstknn.io.text.ids import FOLD_CHANGE, find_ids
from mstknn.io.text.lists import ids_in, list_table, single_column
from mstknn.io.text.rows import chosen_rows, feature_rows
from mstknn.io.text.tables import Table, frame_table, parse_table, plain_name

_OPTIONAL = {
    "p": ("pvalue", "pval", "pvals", "p"),
    "adjusted_p": ("padj", "adjpval", "fdr", "qvalue", "pvaladj", "pvalsadj", "adjustedp"),
    "mean": ("basemean", "aveexpr", "logcpm", "mean"),
}
_OF_A_CONTRAST = re.compile(r"log2?(fc|foldchange)")


def read_ids(
    path: FilePath,
    *,
    id_column: str | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
    where: str | Sequence[str] | None = None,
    background: bool = False,
    listed: Sequence[str] = (),
) -> list[str]:
    """The ids in a file, in order. A `background` has no options, and may pool contrasts.

    `listed` are the ids that were chosen from that background.
    """
    if split_hdf5(path) or extension(path) in (".h5ad", ".npy"):
        return row_ids(path)
    text = read_text(path, sheet, alone=not background)
    if is_geo_or_gct(text):
        return row_ids(path)
    source = Path(path).name
    is_stated = id_column is not None or header_row is not None or where
    if not is_stated and (ids := single_column(text, source, genes=True)) is not None:
        return ids
    if header_row is not None or where or (id_column and not str(id_column).isdecimal()):
        table = parse_table(text, source, header_row=header_row)
    else:
        table = list_table(text, source)
    place = find_ids(table, id_column, by_heading=True, advise=not background)
    if background:
        return ids_in(_tested_rows(table, place, listed) if listed else table, place)
    return ids_in(chosen_rows(table, place, where), place)


def _tested_rows(table: Table, place: int, listed: Sequence[str]) -> Table:
    """Without the rows that lack a number which all listed genes have, as DESeq2's dim ones do."""
    is_listed = pd.Index(as_text(table.cells.iloc[:, place])).isin(listed)
    for headings in _OPTIONAL["adjusted_p"], _OPTIONAL["p"], FOLD_CHANGE:
        if (column := table.find(*headings)) is None:
            continue
        is_lacking = np.array([folded(cell) in MISSING for cell in as_text(column)], bool)
        if 0 < is_lacking.sum() < len(column) and not (is_lacking & is_listed).any():
            rows = counted(int(is_lacking.sum()), "row")
            note(f"Left {rows} of {table.source} with no {column.name} out of the background.")
            return replace(table, cells=table.cells[~is_lacking])
    return table


def row_ids(expression: object) -> list[str]:
    """The ids of an expression matrix in any form."""
    matrix = open_matrix(expression)
    if (ids := matrix.feature_ids()) is None:
        raise InputError(f"The rows of {matrix.source} have no names. Give a list of ids.")
    return ids


def read_results(
    path: FilePath | pd.DataFrame,
    *,
    id_column: str | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
    where: str | Sequence[str] | None = None,
) -> pd.DataFrame:
    """Read one contrast from DESeq2, limma, edgeR, Seurat or a table like theirs.

    Parameters
    ----------
    path : path or DataFrame
        A table with ids and a column of log2 fold changes.
    id_column : str, optional
        The heading of the column of ids, or its number from 1.
    header_row : int, optional
        The line of the file that holds the headings, from 1.
    sheet : str, optional
        The sheet of a workbook.
    where : str or list of str, optional
        Conditions that a row must meet, such as ``"cluster=3"``.

    Returns
    -------
    DataFrame
        ``log2fc``, ``p``, ``adjusted_p`` and ``mean`` by id, with NaN for what the table lacks.
        ``mean`` keeps the tool's own scale. Columns ``symbol`` and ``entrez`` come along.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"gene": ["A", "B"] * 2, "logFC": [1, 2, -1, 0], "coef": [*"xxyy"]})
    >>> mstknn.io.read_results(table, where="coef=y")["log2fc"].to_dict()
    {'A': -1.0, 'B': 0.0}
    """
    if isinstance(path, str | os.PathLike):
        text = read_text(path, sheet, alone=True)
        table = parse_table(text, Path(path).name, header_row=header_row)
    else:
        table = frame_table(path, "the fold changes")
    _check_one_contrast(table)
    fold_changes = table.require("log2 fold changes", *FOLD_CHANGE)
    if table.cells.empty:
        raise InputError(f"{table.source} has a header but no rows. Save the results again.")
    place = find_ids(table, id_column)
    table = chosen_rows(table, place, where)
    ids = as_text(table.cells.iloc[:, place])
    kept = feature_rows(ids, table.source)
    if kept and not ids[kept[0]] and _holds_no_number(table, kept[0]):
        note(f"Left out the first row of {table.source}, which has no id and no number.")
        kept = kept[1:]
    index = pd.Index(kept_apart([ids[row] for row in kept], table.source), name="id")

    results = pd.DataFrame(np.nan, index=index, columns=["log2fc", *_OPTIONAL])
    for name, headings in {"log2fc": [plain_name(fold_changes.name)], **_OPTIONAL}.items():
        if (column := table.find(*headings)) is not None:
            cells = column.iloc[kept].set_axis(index)
            results[name] = to_numbers(cells, table.source, table.decimal)
            if name.endswith("p") and (bad := (results[name] < 0) | (results[name] > 1)).any():
                raise InputError(
                    f"{table.source}, row {bad.idxmax()}, column {column.name}: "
                    f"{cells[bad].iloc[0]} is no p-value, which lies from 0 to 1. Check that the "
                    "headings line up with the columns, and that these are not logarithms."
                )
    for name, column in zip(("symbol", "entrez"), gene_columns(table), strict=True):
        if column is not None:
            results[name] = column.to_numpy()[kept]
    return results


def _check_one_contrast(table: Table) -> None:
    """Contrasts side by side repeat a heading, perhaps with a name or a number added."""
    names = [name for name in table.cells.columns if _OF_A_CONTRAST.search(plain_name(name))]
    plain = list(map(plain_name, names))
    usual = [name for name in plain if name in FOLD_CHANGE]
    if len(names) > 1 and (not usual or sum(n.rstrip("0123456789") == usual[0] for n in plain) > 1):
        raise InputError(
            f"{table.source} holds several contrasts side by side ({listing(names)}). "
            "Save the columns of one, and call its fold changes log2FoldChange."
        )


def _holds_no_number(table: Table, row: int) -> bool:
    return all(pd.isna(to_number(cell, table.decimal)) for cell in table.cells.iloc[row])
