"""Arrays on a GPU or in a file, made to look like NumPy's."""

import math
import os
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib import format as npy

from mstknn._support.errors import InputError, import_extra
from mstknn._support.paths import FilePath
from mstknn.io.expression.rows import check_array
from mstknn.io.text.files import reading

# A .npy header is Python source. NumPy lets through what parsing it, or an odd value, raises.
_HEADER_FAULTS = (SyntaxError, TokenError, RecursionError, MemoryError, TypeError, IndexError)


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
        return np.asarray(array.toarray() if hasattr(array, "toarray") else array)
    except ValueError as error:
        raise InputError("The matrix has rows of different lengths. Give a 2-D array.") from error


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
        height, width = self.shape[::order]
        lines, cells = range(height)[spans[::order][0]], range(width)[spans[::order][1]]
        block = np.empty((len(lines), len(cells)), self.dtype)
        runs = block.reshape(1, -1) if len(cells) == width else block
        with reading(self.path), self.path.open("rb", buffering=0) as stream:
            for line, run in zip(lines, runs, strict=False):
                stream.seek(self.offset + (line * width + cells.start) * self.dtype.itemsize)
                unfilled = run.view(np.uint8).data
                while unfilled:  # One read returns at most 2 GiB.
                    if not (size := stream.readinto(unfilled)):
                        raise EOFError("it ends early")
                    unfilled = unfilled[size:]
        return block.T if self.by_column else block


class Hdf5File:
    """A matrix in an HDF5 file, which is open only during each read."""

    def __init__(self, dataset: Any) -> None:
        self.path = os.path.realpath(dataset.file.filename)
        self.name, self.shape, self.dtype = dataset.name, dataset.shape, dataset.dtype

    def __getitem__(self, spans: tuple[slice, slice]) -> np.ndarray:
        import h5py

        with reading(self.path), h5py.File(self.path, "r", rdcc_nbytes=0) as file:
            return np.asarray(file[self.name][spans])
