"""Arrays on a GPU or in a file, made to look like NumPy's."""

import math
import os
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.lib import format as npy

from mstknn._support.errors import InputError, import_extra
from mstknn._support.hdf5 import open_hdf5
from mstknn._support.paths import FilePath
from mstknn.io.expression.rows import check_array
from mstknn.io.text.files import reading

# A .npy header is Python source. NumPy lets through what parsing it, or an odd value, raises.
_HEADER_FAULTS = (SyntaxError, TokenError, RecursionError, MemoryError, TypeError, IndexError)
SPOOL_BYTES = 32 << 20  # Parsed values beyond this go to a temporary file.


def to_host(array: Any) -> np.ndarray:
    """A NumPy array from a NumPy, CuPy, DLPack or CUDA-array-interface one, copied if need be."""
    if isinstance(array, pd.DataFrame):
        nullable = not all(isinstance(dtype, np.dtype) for dtype in array.dtypes)
        if nullable and all(dtype.kind in "fiub" for dtype in array.dtypes):
            return array.to_numpy(dtype=np.float64, na_value=np.nan)
        return array.to_numpy()
    if isinstance(array, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(array), np.nan, array.data)
    if hasattr(array, "detach"):  # PyTorch shares no tensor that is on a GPU or has a gradient.
        array = array.detach().cpu()
    if isinstance(array, np.ndarray):
        return np.asarray(array)
    if hasattr(array, "__cuda_array_interface__"):
        cupy = import_extra("cupy", "gpu", "Reading an array on a GPU")
        return np.asarray(cupy.asnumpy(cupy.asarray(array)))
    if hasattr(array, "__dlpack__"):
        if array.__dlpack_device__()[0] == 1:  # DLPack's number for host memory.
            return np.from_dlpack(array)
        cupy = import_extra("cupy", "gpu", "Reading an array on a GPU")
        return np.asarray(cupy.asnumpy(cupy.from_dlpack(array)))
    try:
        return np.asarray(dense(array))
    except ValueError as error:
        raise InputError("The matrix has rows of different lengths. Give a 2-D array.") from error


def sliceable(array: Any) -> Any:
    """A matrix on the host whose rows are quick to slice. A sparse one stays sparse."""
    return array.tocsr() if hasattr(array, "tocsr") else to_host(array)


def dense(X: Any) -> Any:
    """A sparse matrix as an array, and anything else as it is."""
    return X.toarray() if hasattr(X, "toarray") else X


class NpyFile:
    """A matrix in a .npy file, sliced by plain reads: a memory map's pages would stay resident."""

    def __init__(self, path: FilePath) -> None:
        with reading(path, ValueError) as file, file.open("rb") as stream:
            is_first = npy.read_magic(stream) == (1, 0)
            read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
            try:
                shape, self.by_column, self.dtype = read_header(stream)
            except _HEADER_FAULTS as error:
                raise ValueError("its header is damaged") from error
            self.shape, self.offset = tuple(map(int, shape)), stream.tell()
            check_array(self, file.name)
            room = file.stat().st_size - self.offset
            if min(shape) < 0 or math.prod(shape) * self.dtype.itemsize > room:
                raise ValueError(f"it does not hold the {shape[0]} by {shape[1]} values announced")
        self.path: Path = file.resolve()

    def __getitem__(self, spans: tuple[slice, slice]) -> np.ndarray:
        order = -1 if self.by_column else 1
        with reading(self.path), self.path.open("rb", buffering=0) as stream:
            block = _read(stream, self.offset, self.shape[::order], self.dtype, spans[::order])
        return block.T if self.by_column else block


class Spool:
    """Rows of float64 that arrive in blocks: in memory while they are few, then in a file."""

    def __init__(self, width: int) -> None:
        self.shape = (0, width)
        self._blocks: list[np.ndarray] = []
        self._file: IO[bytes] | None = None

    def append(self, block: np.ndarray) -> None:
        self.shape = (self.shape[0] + len(block), self.shape[1])
        self._blocks.append(block)
        if self._file is None and len(self._blocks) > 1 and 8 * math.prod(self.shape) > SPOOL_BYTES:
            self._file = tempfile.TemporaryFile(prefix="mstknn-")  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        while self._file and self._blocks:
            try:
                self._file.write(np.ascontiguousarray(self._blocks.pop(0), np.float64).data)
                self._file.flush()
            except OSError as error:
                raise OSError(
                    f"The parsed matrix cannot be kept in {tempfile.gettempdir()} "
                    f"({error.strerror}). Set TMPDIR to a folder with more room."
                ) from error

    def finished(self) -> Any:
        """Something with a shape that takes two slices."""
        if self._file:
            return self
        return self._blocks[0] if len(self._blocks) == 1 else np.concatenate(self._blocks)

    def __getitem__(self, spans: tuple[slice, slice]) -> np.ndarray:
        assert self._file
        return _read(self._file, 0, self.shape, np.dtype(np.float64), spans)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.asarray, (self[:, :],)


def _read(
    file: IO[bytes], offset: int, shape: Sequence[int], dtype: np.dtype, spans: Sequence[slice]
) -> np.ndarray:
    """Part of an array that is stored row after row. Threads may share the file."""
    height, width = shape
    lines, cells = range(height)[spans[0]], range(width)[spans[1]]
    block = np.empty((len(lines), len(cells)), dtype)
    runs = block.reshape(1, -1) if len(cells) == width else block
    for line, run in zip(lines, runs.view(np.uint8), strict=False):
        place, unfilled = offset + (line * width + cells.start) * dtype.itemsize, run.data
        while unfilled:  # One read returns at most 2 GiB.
            if not (size := os.preadv(file.fileno(), [unfilled], place)):
                raise EOFError("it ends early")
            place, unfilled = place + size, unfilled[size:]
    return block


class Hdf5File:
    """A matrix in an HDF5 file, which is open only during each read."""

    def __init__(self, dataset: Any) -> None:
        self.path = os.path.realpath(dataset.file.filename)
        self.name, self.shape, self.dtype = dataset.name, dataset.shape, dataset.dtype

    def __getitem__(self, spans: tuple[slice, slice]) -> np.ndarray:
        with reading(self.path), open_hdf5(self.path, rdcc_nbytes=0) as file:
            return np.asarray(file[self.name][spans])
