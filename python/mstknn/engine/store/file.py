"""The HDF5 file that holds a result. docs/store.md describes its layout for other readers."""

import errno
import hashlib
import io
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from mstknn import __version__
from mstknn._support.errors import InputError
from mstknn.engine.chunks import chunks
from mstknn.engine.clusters.forest import COLUMNS, cluster_sizes
from mstknn.engine.nodes.names import Names
from mstknn.engine.nodes.source import Nodes, Numbering
from mstknn.engine.settings import CutSettings
from mstknn.io import Dataset, as_rows
from mstknn.stats.covariates import associations

FORMAT, FORMAT_VERSION = "mstknn", 1
_REQUIRED = ("input/matrix", "graph/neighbors", "graph/distances", "forest/rank", "labels")
_BOOKKEEPING_BYTES = 1 << 18  # HDF5's own records, and the attributes.


def size_bound(dataset: Dataset, nodes: Nodes, q: int) -> int:
    """At least the size of a run's store."""
    parameters = json.dumps(input_parameters(dataset))
    texts = chain([parameters] * 4, *_texts(dataset).values())  # Those are rewritten as they grow.
    # A string has two 16-byte records and padding, in a heap that may be half empty.
    text_bytes = sum(2 * (len(text.encode()) + 32) for text in texts)
    numbers = (nodes.numbering.base_rows + len(nodes.markers)) * (8 * nodes.samples + 4)
    return nodes.size * (8 * q + 20) + numbers + text_bytes + _BOOKKEEPING_BYTES


def input_parameters(dataset: Dataset) -> dict[str, Any]:
    """Stores get passed around, so of columns that are no markers they keep only correlations."""
    return {
        "source": dataset.source,
        "input": dataset.settings,
        "origin": asdict(dataset.origin),
        "associations": {
            name: associations(marker, dataset.samples) for name, marker in dataset.markers.items()
        },
    }


def _texts(dataset: Dataset) -> dict[str, list[str]]:
    """The strings that are kept of the input, by their names in the store."""
    texts = {"sample_ids": dataset.sample_ids, "marker_names": list(dataset.markers.columns)}
    if dataset.feature_names is not None:
        texts["feature_names"] = dataset.feature_names
    if dataset.feature_ids is not None and dataset.feature_genes is not None:
        texts["feature_ids"] = dataset.feature_ids
        texts["feature_genes"] = [" /// ".join(genes) for genes in dataset.feature_genes]
    return texts


class Store:
    """An open store. HDF5's own locks are off: they fail on network file systems, and a store has
    either one writer, under a name that nobody reads, or only readers."""

    def __init__(self, file: h5py.File) -> None:
        self.file = file

    @classmethod
    def open(cls, path: Path) -> "Store":
        if not path.is_file():
            raise InputError(f"There is no file {path}. Give the output of mstknn cluster.")
        foreign = f"{path} is not an mstknn store. Give the output of mstknn cluster."
        try:
            if not h5py.is_hdf5(path):
                raise InputError(foreign)
            file = h5py.File(path, "r", locking=False)
        except OSError as error:
            raise InputError(f"Cannot read {path}; was it copied in full? {error}") from error
        problem = None
        if str(file.attrs.get("format")) != FORMAT:
            problem = foreign
        elif file.attrs.get("format_version", 0) > FORMAT_VERSION:
            problem = f"{path} was written by a newer mstknn. Upgrade to read it."
        elif missing := [name for name in _REQUIRED if name not in file]:
            problem = f"{path} is damaged: it has no {missing[0]}. Cluster the data again."
        if problem:
            file.close()
            raise InputError(problem)
        return cls(file)

    @classmethod
    @contextmanager
    def create(cls, path: Path, size_bytes: int) -> Iterator["Store"]:
        """A new store of at most that size.

        HDF5 can crash after a write has failed, so it is never shown a full disk: the space is
        taken first, and HDF5 gives the surplus back when it closes the file.
        """
        empty = io.BytesIO()
        h5py.File(empty, "w").close()
        with path.open("wb") as raw:
            raw.write(empty.getvalue())
            _reserve(raw.fileno(), size_bytes)
        with h5py.File(path, "r+", locking=False) as file:
            yield cls(file)
            file.attrs.update(
                format=FORMAT, format_version=FORMAT_VERSION, mstknn_version=__version__
            )

    @property
    def copy_bytes(self) -> int:
        """At least the size of a copy with other labels."""
        strings = sum(len(item) for item in self.file["input"].values() if item.dtype.kind == "O")
        slack = _BOOKKEEPING_BYTES + 64 * strings + 4 * len(self.file.attrs["parameters"])
        return int(self.file.id.get_filesize()) + slack

    @property
    def parameters(self) -> dict[str, Any]:
        return dict(json.loads(self.file.attrs.get("parameters", "{}")))

    def add_parameters(self, **parameters: Any) -> None:
        self.file.attrs["parameters"] = json.dumps(self.parameters | parameters)

    def texts(self, name: str) -> list[str]:
        """An item that an earlier release did not write is empty."""
        return list(self.file[name].asstr()[:]) if name in self.file else []

    def nodes(self) -> Nodes:
        ops = tuple(self.parameters["ops"])
        return Nodes(as_rows(self.file["input/matrix"]), self.file["input/markers"][:], ops)

    def names(self, numbering: Numbering) -> Names:
        named = self.file.get("input/feature_names")
        features = self.file["input/source_rows"][:] if named is None else named.asstr()[:]
        return Names(numbering, features, self.texts("input/marker_names"))

    def write_input(self, dataset: Dataset, nodes: Nodes) -> str:
        """Store the matrix, markers and names. Returns a hash of the numbers."""
        rows, samples = nodes.base.shape
        group = self.file.create_group("input")
        digest = hashlib.sha256(f"{rows} {len(nodes.markers)} {samples}\n".encode())
        matrix = group.create_dataset("matrix", (rows, samples), "<f8")
        for span in chunks(rows, 8 * samples):
            matrix[span] = values = nodes.base.read(span.start, span.stop)
            digest.update(values.tobytes())
        group["markers"] = nodes.markers
        digest.update(nodes.markers.tobytes())

        if dataset.feature_names is None:
            group["source_rows"] = dataset.input_rows()
        for name, strings in _texts(dataset).items():
            stored = group.create_dataset(name, (len(strings),), h5py.string_dtype())
            for span in chunks(len(strings), 256):
                stored[span] = strings[span]
        self.file.attrs["input_sha256"] = digest.hexdigest()
        return digest.hexdigest()

    def create_graph(self, shape: tuple[int, int]) -> tuple[h5py.Dataset, h5py.Dataset]:
        neighbors = self.file.create_dataset("graph/neighbors", shape, "<i4")
        return neighbors, self.file.create_dataset("graph/distances", shape, "<f4")

    def write_forest(self, edges: np.ndarray) -> None:
        for name in COLUMNS:
            self._write(f"forest/{name}", edges[name])

    def write_labels(self, labels: np.ndarray, settings: CutSettings) -> None:
        self._write("labels", labels)
        sizes = cluster_sizes(labels)
        self.file.attrs.update(
            live_nodes=sizes.sum(dtype=np.int64), clusters=len(sizes), largest_cluster=sizes.max()
        )
        unlimited = settings.split_above == np.inf  # JSON has no infinity.
        self.add_parameters(**asdict(settings) | ({"split_above": "inf"} if unlimited else {}))

    def copy_all_but_labels(self, source: "Store") -> None:
        self.file.attrs.update(source.file.attrs)
        source.file.copy("input", self.file)
        for group in ("graph", "forest"):
            for name, dataset in source.file[group].items():
                self._write(f"{group}/{name}", dataset)

    def _write(self, name: str, array: Any) -> None:
        stored = self.file.create_dataset(name, array.shape, array.dtype)
        for span in chunks(len(array), array.dtype.itemsize * int(np.prod(array.shape[1:]))):
            stored[span] = array[span]


def _reserve(descriptor: int, size_bytes: int) -> None:
    """Claim disk space, where the system and its file system have a way to."""
    try:
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(descriptor, 0, size_bytes)
    except OSError as error:
        if error.errno not in (errno.EOPNOTSUPP, errno.EINVAL):
            raise
