"""What can be told of an input before it is read: the memory that it will take."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from mstknn._support.paths import source_file as source_file
from mstknn._support.paths import split_hdf5
from mstknn.io.text.files import OPENERS, WORKBOOKS, extension

# Peak memory for each byte of text. Tables of one-digit counts cost most.
_TEXT_COST = 14
_PARSER_BYTES = 32 << 20
_PACKING = 6  # Bytes of text in a compressed byte; tables of measurements give 2 to 4.
_WORKBOOK_COST = 60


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
