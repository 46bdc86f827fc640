"""What can be told of an input before it is read: the memory that it will take."""

import math
import os
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from mstknn._support.errors import InputError
from mstknn._support.hdf5 import open_hdf5
from mstknn._support.paths import source_file as source_file
from mstknn._support.paths import split_hdf5
from mstknn.io.expression.arrays import SPOOL_BYTES, NpyFile
from mstknn.io.expression.delimited import FEWEST_LINES, PIECE_BYTES
from mstknn.io.expression.hdf5 import PART_VALUES
from mstknn.io.text.files import OPENERS, WORKBOOKS, extension, read_pieces

# Peak bytes for each unit, as tests/io/test_streaming.py holds them.
_TEXT_COST = 34  # A byte of a piece of text. One-digit counts cost most.
_TEXT_COLUMN_COST = 3000  # pandas keeps several objects for each column of a piece.
_ROW_COST = 300  # An id, and the tables that match it.
_SAMPLE_COST = 300
_STORED_VALUE_COST = 48  # Of a part of an .h5ad file.
_WORKBOOK_COST = 60  # A byte of a workbook, which is unpacked whole.
_LIBRARY_BYTES = 32 << 20  # For what is imported to read a workbook or an .h5ad file.
_PACKING = 6  # Bytes of text in a compressed byte; tables of measurements give 2 to 4.
_LOOK_BYTES = 1 << 16


def reading_bytes(expression: Any, transpose: bool = False) -> int:
    """An upper estimate of the memory that reading a matrix adds, without reading it.

    Values stream, so it grows only with the number of rows and samples that have to be named.
    Workbooks and UTF-16 text are the exception: they are read whole.

    Parameters
    ----------
    expression
        As for `load`.
    transpose
        Whether the file has a row for each sample.

    Returns
    -------
    int
        Bytes. It is 0 for data in memory, and for a file whose faults `load` will name.

    Examples
    --------
    >>> mstknn.datasets.demo().expression.to_csv("expression.csv")
    >>> mstknn.io.reading_bytes("expression.csv") < 20e6
    True
    """
    if not isinstance(expression, str | os.PathLike):
        return 0
    kind = extension(expression)
    with suppress(OSError, InputError, KeyError):
        if hdf5 := split_hdf5(expression):
            return _hdf5_bytes(Path(hdf5[0]).expanduser(), transpose)
        path = Path(expression).expanduser()
        if kind == ".npy":
            return _SAMPLE_COST * NpyFile(path).shape[not transpose]
        if kind == ".h5ad":
            return _h5ad_bytes(path)
        if kind in WORKBOOKS:
            return _LIBRARY_BYTES + _WORKBOOK_COST * path.stat().st_size
        return _text_bytes(path)
    return 0


def _text_bytes(path: Path) -> int:
    size = path.stat().st_size * (_PACKING if path.suffix.lower() in OPENERS else 1)
    with closing(read_pieces(path, size=_LOOK_BYTES)) as pieces:  # type: ignore[type-var]
        start = next(pieces, "")
    lines = [line for line in start.split("\n")[-100:] if line] or [""]
    length = max(sum(map(len, lines)) // len(lines), 1)
    width = max(line.count(separator) for line in lines[-3:] for separator in "\t,; ") + 1
    piece = min(
        max(PIECE_BYTES + length, 2 * FEWEST_LINES * length, len(start)), max(size, len(start))
    )
    values = min(4 * size, SPOOL_BYTES)
    names = _ROW_COST * (size // length) + _TEXT_COLUMN_COST * width
    return _TEXT_COST * piece + 2 * values + names


def _hdf5_bytes(path: Path, transpose: bool) -> int:
    """For the ids beside a matrix, and the numbers that stand for those of its samples."""
    sizes = [
        _SAMPLE_COST * shape[not transpose] if len(shape) == 2 else _ROW_COST * shape[0]
        for shape in _shapes(path)
    ]
    return sum(sorted(sizes)[-3:])


def _h5ad_bytes(path: Path) -> int:
    values = max(sum(map(math.prod, _shapes(path, name))) for name in ("X", "raw", "layers"))
    names = sum(shape[0] for table in ("obs", "var") for shape in _shapes(path, table))
    parts = _STORED_VALUE_COST * min(values, PART_VALUES) + 2 * min(16 * values, SPOOL_BYTES)
    return 2 * _LIBRARY_BYTES + parts + _ROW_COST * names


def _shapes(path: Path, under: str = "") -> list[tuple[int, ...]]:
    """Of the datasets at or under a name."""
    import h5py

    found: list[tuple[int, ...]] = []

    def add(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and under in ("", name.partition("/")[0]):
            found.append(item.shape or (0,))

    with open_hdf5(path) as file:
        file.visititems(add)
    return found
