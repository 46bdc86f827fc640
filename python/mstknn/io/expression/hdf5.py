"""Matrices in HDF5: plain datasets, which stream, and AnnData."""

from pathlib import Path
from typing import Any

from mstknn._support.errors import InputError, import_extra
from mstknn._support.notes import listing
from mstknn._support.paths import FilePath
from mstknn.io.expression.arrays import Hdf5File, to_host
from mstknn.io.expression.matrix import Axis, Matrix
from mstknn.io.expression.rows import ArrayRows, check_array
from mstknn.io.text.cells import as_text
from mstknn.io.text.files import reading
from mstknn.io.text.tables import plain_name

_FEATURE_NAMES = ("features", "featurenames", "genes", "genenames", "probes", "rownames", "axis1")
_SAMPLE_NAMES = ("samples", "sampleids", "samplenames", "colnames", "columns", "axis0")


def read_hdf5(path: FilePath, name: str = "") -> Matrix:
    """The dataset of that name, or the file's only matrix, with the ids stored beside it."""
    import h5py

    source = Path(path).name
    with reading(path) as location, h5py.File(location, "r") as file:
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


def read_h5ad(path: FilePath) -> Matrix:
    """The `X` of an AnnData file."""
    anndata = import_extra("anndata", "formats", "Reading an .h5ad file")
    with reading(path, KeyError, TypeError) as file:
        return from_anndata(anndata.read_h5ad(file), file.name)


def from_anndata(data: Any, source: str) -> Matrix:
    """`X`, which is samples by features, with `var` and `obs`. A sparse one stays sparse."""
    values = data.X.to_memory() if hasattr(data.X, "to_memory") else data.X
    if values is None:
        raise InputError(f"There is no X in {source}. Copy the layer that you want into X.")
    values = values.tocsc() if hasattr(values, "tocsc") else to_host(values)
    check_array(values, source)
    features, samples = (Axis(as_text(table.index), table) for table in (data.var, data.obs))
    return Matrix(ArrayRows(values, transposed=True), source, features, samples)
