"""Matrices in HDF5: plain datasets, which stream, and AnnData."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from mstknn._support.errors import InputError, import_extra
from mstknn._support.hdf5 import open_hdf5
from mstknn._support.notes import listing
from mstknn._support.paths import FilePath
from mstknn.io.expression.arrays import Hdf5File, Spool, to_host
from mstknn.io.expression.matrix import Axis, Matrix
from mstknn.io.expression.rows import ArrayRows, check_array
from mstknn.io.settings import Layers
from mstknn.io.text.cells import as_text
from mstknn.io.text.files import reading
from mstknn.io.text.tables import plain_name

PART_VALUES = 1 << 20  # An .h5ad file is read about this many stored values at a time.
_FEATURE_NAMES = ("features", "featurenames", "genes", "genenames", "probes", "rownames", "axis1")
_SAMPLE_NAMES = ("samples", "sampleids", "samplenames", "colnames", "columns", "axis0")


def read_hdf5(path: FilePath, name: str = "") -> Matrix:
    """The dataset of that name, or the file's only matrix, with the ids stored beside it."""
    source = Path(path).name
    with reading(path) as location, open_hdf5(location) as file:
        items: list[str] = []
        file.visit(items.append)
        matrices = [item for item in items if getattr(file[item], "ndim", 0) == 2]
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
        features, samples = (
            _ids(dataset.parent, _FEATURE_NAMES),
            _ids(dataset.parent, _SAMPLE_NAMES),
        )
        for transposed in (False, True):  # R and MATLAB store a matrix by columns.
            rows = ArrayRows(Hdf5File(dataset), transposed)
            sizes = zip((features, samples), rows.shape, strict=True)
            if all(ids is None or len(ids) == size for ids, size in sizes):
                return Matrix(rows, source, Axis(features), Axis(samples))
        raise InputError(
            f"The ids in {source} do not fit its {dataset.shape} matrix. "
            "Store one for each feature and one for each sample."
        )


def _ids(group: Any, names: tuple[str, ...]) -> list[str] | None:
    for name, item in group.items():
        if plain_name(name) in names and getattr(item, "ndim", 0) == 1:
            return [(id_.decode() if isinstance(id_, bytes) else str(id_)) for id_ in item[:]]
    return None


def read_h5ad(path: FilePath, layers: Layers) -> Matrix:
    """One matrix of an AnnData file, and nothing of the others."""
    import h5py

    anndata = import_extra("anndata", "formats", "Reading an .h5ad file")
    with reading(path, KeyError, TypeError) as location, open_hdf5(location) as file:
        source, prefix = location.name, "raw/" * layers.use_raw
        name = f"{prefix}X" if layers.layer is None else f"layers/{layers.layer}"
        if name not in file or "encoding-type" not in file["obs"].attrs:  # Or from before 0.7.
            return from_anndata(anndata.read_h5ad(location), layers, source)
        values = file[name]
        if isinstance(values, h5py.Group):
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
            part = csc_matrix(values[:, start:stop] if by_feature else values[start:stop])
            part.sum_duplicates()
            self._parts.append((start * by_feature, part.indptr.astype(np.int64) + spool.shape[0]))
            spool.append(
                np.column_stack([part.indices + (0.0 if by_feature else start), part.data])
            )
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
    values = values.to_memory() if hasattr(values, "to_memory") else values
    values = values.tocsc() if hasattr(values, "tocsc") else to_host(values)
    check_array(values, source)
    return values, holder.var


def refuse_layers(layers: Layers) -> None:
    """For an input that is no AnnData."""
    if layers.layer is not None or layers.use_raw:
        name = "use_raw" if layers.use_raw else "layer"
        raise InputError(f"`{name}` is for an AnnData, which this is not. Leave it out.")
