"""What can be told of an input before it is read: its file, and the memory that it will take."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from mstknn.io.files import OPENERS, WORKBOOKS, extension, split_hdf5

# Peak memory for each byte of text. Tables of one-digit counts cost most.
_TEXT_COST = 14
_PARSER_BYTES = 32 << 20
_PACKING = 6  # Bytes of text in a compressed byte; tables of measurements give 2 to 4.
_WORKBOOK_COST = 60


def source_file(expression: Any) -> Path | None:
    """The file behind a path, `file.h5:/name`, an h5py dataset, a memory map or backed AnnData."""
    if isinstance(expression, str | os.PathLike):
        hdf5 = split_hdf5(expression)
        return Path(hdf5[0] if hdf5 else expression).expanduser()
    if type(expression).__module__.startswith("h5py"):
        return Path(expression.file.filename)
    while isinstance(expression, np.ndarray) and not isinstance(expression, np.memmap):
        expression = expression.base
    if isinstance(expression, np.memmap) or hasattr(type(expression), "isbacked"):
        return Path(expression.filename) if expression.filename else None
    return None


def reading_bytes(expression: Any) -> int:
    """A generous estimate of the peak memory that loading adds, from sizes alone.

    It is 0 for what streams or is in memory, and for a file whose faults `load` will name.
    """
    if not isinstance(expression, str | os.PathLike) or split_hdf5(expression):
        return 0
    path, kind = Path(expression).expanduser(), extension(expression)
    with suppress(OSError):
        if kind == ".h5ad":
            return 2 * _PARSER_BYTES + 3 * _unpacked_bytes(path)
        if kind != ".npy":
            text_cost = _TEXT_COST * (_PACKING if path.suffix.lower() in OPENERS else 1)
            cost = _WORKBOOK_COST if kind in WORKBOOKS else text_cost
            return _PARSER_BYTES + cost * path.stat().st_size
    return 0


def _unpacked_bytes(path: Path) -> int:
    import h5py

    sizes: list[int] = []
    with h5py.File(path, "r") as file:
        file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
    return sum(sizes)
