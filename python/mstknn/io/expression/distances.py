"""Square matrices of distances."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn.io.text.cells import as_text, folded, to_numbers
from mstknn.io.text.files import read_text
from mstknn.io.text.layout import find_layout
from mstknn.io.text.tables import parse_rows, plain_name


def read_distances(given: Any) -> np.ndarray:
    """From a file with names along both sides, a DataFrame or an array; in the order of its rows.

    One triangle may be left empty. The result is symmetric, and its diagonal is zero.
    """
    source, decimal = "the distance matrix", "."
    if isinstance(given, str | os.PathLike):
        text, source = read_text(given), Path(given).name
        table = parse_rows(text.encode(), find_layout(text, source), source)
        values, decimal = table.cells.iloc[:, 1:], table.decimal
        is_used = (values.columns != "") | values.notna().any().to_numpy()
        given = values.loc[:, is_used].set_axis(pd.Index(table.cells.iloc[:, 0]))
    if np.ndim(given) != 2 or len(set(np.shape(given))) != 1 or len(given) < 2:
        raise InputError(
            f"Distances must form a square of at least 2 rows; {source} has {np.shape(given)}."
        )
    frame = pd.DataFrame(given)
    names = as_text(frame.index)
    # R rewrites the punctuation in column names, so only the same names can be in another order.
    for key in folded, plain_name:
        rows, columns = list(map(key, names)), list(map(key, as_text(frame.columns)))
        if len(set(rows)) == len(rows) and set(rows) == set(columns):
            frame = frame.iloc[:, pd.Index(columns).get_indexer(pd.Index(rows))]
            break
    matrix = np.array([to_numbers(column, source, decimal) for _, column in frame.items()]).T
    matrix = np.where(np.isnan(matrix), matrix.T, matrix)
    np.fill_diagonal(matrix, np.nan_to_num(matrix.diagonal()))

    def refuse(wrong: np.ndarray, problem: str) -> None:
        if wrong.any():
            a, b = divmod(int(wrong.argmax()), len(names))
            raise InputError(f"In {source}, the distance from {names[a]} to {names[b]} {problem}.")

    refuse(~np.isfinite(matrix), "is missing or infinite. Give every distance")
    slack = 1e-6 * np.abs(matrix).max()
    refuse(np.diag(np.abs(matrix.diagonal()) > slack), "is not 0. Give distances, not similarities")
    refuse(matrix < -slack, "is negative. Give distances, not similarities")
    if not np.triu(matrix).any() or not np.tril(matrix).any():
        return matrix + matrix.T
    refuse(np.abs(matrix - matrix.T) > slack, "differs from the way back. Make them equal")
    return np.maximum(matrix, matrix.T)
