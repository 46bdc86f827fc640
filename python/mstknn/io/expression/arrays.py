"""Matrices that are not text: on a GPU, sparse, in AnnData, or in .npy and HDF5 files."""

import math
import os
import tempfile
import weakref
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
import pandas as pd
from numpy.lib import format as npy

from mstknn._support.messages import InputError, import_extra, listing
from mstknn._support.paths import FilePath, open_hdf5
from mstknn.io.expression.matrix import Axis, Matrix
from mstknn.io.expression.rows import ArrayRows, check_array
from mstknn.io.settings import Layers
from mstknn.io.text.cells import as_text
from mstknn.io.text.files import reading
from mstknn.io.text.tables import plain_name

# A .npy header is Python source. NumPy lets through what parsing it, or an odd value, raises.
_HEADER_FAULTS = (SyntaxError, TokenError, RecursionError, MemoryError, TypeError, IndexError)
SPOOL_BYTES = 32 << 20  # Parsed values beyond this go to a temporary file.
PART_VALUES = 1 << 20  # An .h5ad file is read about this many stored values at a time.
_FEATURE_NAMES = ("features", "featurenames", "genes", "genenames", "probes", "rownames", "axis1")
_SAMPLE_NAMES = ("samples", "sampleids", "samplenames", "colnames", "columns", "axis0")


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
    has_dlpack = hasattr(array, "__dlpack__")
    if has_dlpack and array.__dlpack_device__()[0] == 1:  # DLPack's number for host memory.
        return np.from_dlpack(array)
    if (is_cuda := hasattr(array, "__cuda_array_interface__")) or has_dlpack:
        cupy = import_extra("cupy", "gpu", "Reading an array on a GPU")
        return np.asarray(cupy.asnumpy(cupy.asarray(array) if is_cuda else cupy.from_dlpack(array)))
    try:
        return np.asarray(dense(array))
    except ValueError as error:
        raise InputError("The matrix has rows of different lengths. Give a 2-D array.") from error


def sliceable(array: Any, layout: str = "csr") -> Any:
    """A matrix on the host. A sparse one stays sparse, in this layout."""
    array = _in_memory(array)
    return array.asformat(layout) if hasattr(array, "asformat") else to_host(array)


def dense(X: Any) -> Any:
    """A sparse matrix as an array, and anything else as it is."""
    X = _in_memory(X)
    return X.toarray() if hasattr(X, "toarray") else X


def _in_memory(array: Any) -> Any:
    """The sparse matrix of a backed AnnData is still in its file."""
    return array.to_memory() if hasattr(array, "to_memory") else array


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


def read_hdf5(path: FilePath, name: str = "") -> Matrix:
    """The dataset of that name, or the file's only matrix, with the ids stored beside it."""
    source = Path(path).name
    with reading(path) as location, open_hdf5(location) as file:
        matrices = [item for item, shape in dataset_shapes(file).items() if len(shape) == 2]
        chosen = [item for item in matrices if name.strip("/") in ("", item)]
        if not matrices:
            raise InputError(f"{source} holds no 2-D dataset. Save the matrix dense, or as .h5ad.")
        if len(chosen) != 1:
            raise InputError(
                f"{source} holds the matrices {listing(matrices)}. "
                f"Choose one, as in {source}:/{matrices[0]}"
            )
        dataset = file[chosen[0]]
        check_array(dataset, source)
        features = _ids(dataset.parent, _FEATURE_NAMES)
        samples = _ids(dataset.parent, _SAMPLE_NAMES)
        for transposed in (False, True):  # R and MATLAB store a matrix by columns.
            rows = ArrayRows(Hdf5File(dataset), transposed)
            sizes = zip((features, samples), rows.shape, strict=True)
            if all(ids is None or len(ids) == size for ids, size in sizes):
                return Matrix(rows, source, Axis(features), Axis(samples))
        raise InputError(
            f"The ids in {source} do not fit its {dataset.shape} matrix. "
            "Store one for each feature and one for each sample."
        )


def dataset_shapes(file: Any) -> dict[str, tuple[int, ...]]:
    """The shape of each dataset of an HDF5 file that is an array, by its path."""
    names: list[str] = []
    file.visit(names.append)
    return {name: shape for name in names if (shape := getattr(file[name], "shape", None))}


def _ids(group: Any, names: tuple[str, ...]) -> list[str] | None:
    for name, item in group.items():
        if plain_name(name) in names and getattr(item, "ndim", 0) == 1:
            return [(id_.decode() if isinstance(id_, bytes) else str(id_)) for id_ in item[:]]
    return None


def read_h5ad(path: FilePath, layers: Layers) -> Matrix:
    """One matrix of an AnnData file, and nothing of the others."""
    anndata = import_extra("anndata", "formats", "Reading an .h5ad file")
    with reading(path, KeyError, TypeError) as location, open_hdf5(location) as file:
        source, prefix = location.name, "raw/" if layers.use_raw else ""
        name = f"{prefix}X" if layers.layer is None else f"layers/{layers.layer}"
        if name not in file or "encoding-type" not in file["obs"].attrs:  # Or from before 0.7.
            return from_anndata(anndata.read_h5ad(location), layers, source)
        values = file[name]
        if not hasattr(values, "shape"):  # A group of datasets holds a sparse matrix.
            values = anndata.io.sparse_dataset(values)
        check_array(values, source)
        tables = (anndata.io.read_elem(file[table]) for table in (f"{prefix}var", "obs"))
        features, samples = (Axis(as_text(table.index), table) for table in tables)
        return Matrix(ArrayRows(_ByFeature(values, file[name])), source, features, samples)


class _ByFeature:
    """Features by samples, from values stored the other way. Only those other than 0 are kept.

    Each part of the file is sorted by feature and spooled, so a feature is one run in each part.
    """

    def __init__(self, values: Any, stored: Any) -> None:
        from scipy.sparse import csc_matrix

        self.shape = values.shape[::-1]
        by_feature = getattr(values, "format", None) == "csc"
        is_dense = not hasattr(values, "format")
        lines, length = values.shape[:: -1 if by_feature else 1]
        starts = np.arange(lines) * length if is_dense else stored["indptr"][:-1]
        cuts = [*np.unique(starts // PART_VALUES, return_index=True)[1].tolist(), lines]
        spool = Spool(2)
        spool.append(np.empty((0, 2)))
        self._parts: list[tuple[int, np.ndarray]] = []  # Its first feature, and where each starts.
        for start, stop in pairwise(cuts):
            part = values[:, start:stop] if by_feature else values[start:stop]
            part = csc_matrix(part.astype(np.float64))  # SciPy has no float16.
            part.sum_duplicates()
            first = start if by_feature else 0
            self._parts.append((first, part.indptr.astype(np.int64) + spool.shape[0]))
            samples = part.indices + (0.0 if by_feature else start)
            spool.append(np.column_stack([samples, part.data]))
        self._entries = spool.finished()  # The sample and the value.

    def __getitem__(self, spans: tuple[slice, slice]) -> np.ndarray:
        rows = range(self.shape[0])[spans[0]]
        block = np.zeros((len(rows), self.shape[1]))
        for first, starts in self._parts:
            low, high = max(rows.start - first, 0), min(rows.stop - first, len(starts) - 1)
            if low < high:
                samples, values = self._entries[starts[low] : starts[high], :].T
                places = np.arange(low, high).repeat(np.diff(starts[low : high + 1]))
                block[places + first - rows.start, samples.astype(np.intp)] = values
        return block[:, spans[1]]


def from_anndata(data: Any, layers: Layers, source: str) -> Matrix:
    values, var = anndata_values(data, layers, source)
    features, samples = (Axis(as_text(table.index), table) for table in (var, data.obs))
    return Matrix(ArrayRows(values, transposed=True), source, features, samples)


def anndata_values(data: Any, layers: Layers, source: str) -> tuple[Any, Any]:
    """The chosen matrix, which is samples by features, and its `var`. A sparse one stays sparse."""
    holder = data.raw if layers.use_raw else data
    if holder is None:
        raise InputError(f"There is no raw matrix in {source}. Leave out `use_raw`.")
    values = holder.X if layers.layer is None else data.layers.get(layers.layer)
    if values is None:
        wanted = "X" if layers.layer is None else f"layer {layers.layer!r}"
        known = listing(filter(None, data.layers), 10)
        raise InputError(f"There is no {wanted} in {source}. For `layer`, it has: {known}.")
    values = sliceable(values, "csc")
    check_array(values, source)
    return values, holder.var


def refuse_layers(layers: Layers) -> None:
    """For an input that is no AnnData."""
    if layers.layer is not None or layers.use_raw:
        name = "use_raw" if layers.use_raw else "layer"
        raise InputError(f"`{name}` is for an AnnData, which this is not. Leave it out.")
