"""The HDF5 file that holds a result. docs/store.md describes its layout for other readers."""

import errno
import io
import json
import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import fields
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from mstknn import __version__
from mstknn._support.messages import InputError
from mstknn._support.output import FileKind, Target
from mstknn._support.paths import FilePath, open_hdf5, source_file
from mstknn._support.progress import Update
from mstknn.engine.chunks import chunks
from mstknn.engine.forest import COLUMNS, cluster_sizes
from mstknn.engine.nodes.source import Nodes
from mstknn.engine.settings import CutSettings, Level
from mstknn.engine.store.checksums import (
    StoredArray,
    damaged,
    datasets,
    read_checksums,
    reading,
    write_checksums,
)
from mstknn.engine.store.modules import BY_NODE, Modules
from mstknn.engine.store.structure import heaps_are_whole, input_hash, structural_checks
from mstknn.engine.store.study import stored_study, study_arrays, study_parameters
from mstknn.study.study import Study

# The version rises only if an earlier release would misread a store, not for added datasets.
FORMAT, FORMAT_VERSION = "mstknn", 1
_UNCHECKSUMMED_RELEASES = ("0.1.", "0.2.")
_BOOKKEEPING_BYTES = 1 << 18  # HDF5's own records, and the attributes.


def size_bound(study: Study, nodes: Nodes, q: int) -> int:
    """At least the size of a run's store, but for the descriptions of its modules."""
    arrays = study_arrays(study).values()
    parameters = [json.dumps(study_parameters(study))] * 4  # They are rewritten as they grow.
    texts = chain(parameters, *(array for array in arrays if array.dtype.kind == "O"))
    # A string has two 16-byte records and padding, in a heap that may be half empty.
    text_bytes = sum(2 * (len(text.encode()) + 32) for text in texts)
    numbers = nodes.size * (8 * q + 28) + 8 * nodes.samples * nodes.numbering.base_rows
    numbers += sum(array.nbytes for array in arrays if array.dtype.kind != "O")
    return numbers + (numbers >> 14) + text_bytes + _BOOKKEEPING_BYTES  # And their checksums.


class Store:
    """An open store. Whatever is `write`n gets checksums, and whatever is `read` is checked."""

    def __init__(self, file: h5py.File, reserved_bytes: int = 0) -> None:
        self.file, self._reserved_bytes = file, reserved_bytes
        self.has_checksums = True
        self._arrays: dict[str, StoredArray] = {}

    @classmethod
    def open(cls, path: Path) -> "Store":
        if not path.is_file():
            raise InputError(f"There is no file {path}. Give the output of mstknn cluster.")
        if not os.access(path, os.R_OK):
            raise InputError(f"You may not read {path}. Ask its owner.")
        if not h5py.is_hdf5(path):
            raise _foreign(path)
        with reading(path, "it"):
            store = cls(open_hdf5(path))
            try:
                store._check(path)
            except BaseException:
                store.file.close()
                raise
        return store

    def _check(self, path: Path) -> None:
        file = self.file
        if not _is_store(file):
            raise _foreign(path)
        if not heaps_are_whole(path, datasets(file).values()):
            raise damaged(path, "some of its text is lost")
        if file.attrs["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer mstknn. Upgrade to read it.")
        self.has_checksums = not file.attrs["mstknn_version"].startswith(_UNCHECKSUMMED_RELEASES)
        checks = read_checksums(file) if self.has_checksums else structural_checks(file)
        self._arrays = {name: StoredArray(file[name], check) for name, check in checks.items()}
        self.parameters, self.seconds, self.counts  # noqa: B018 - They must be readable.

    @classmethod
    @contextmanager
    def create(cls, path: Path, size_bytes: int, threads: int) -> Iterator["Store"]:
        """A new store of at most that size.

        HDF5 can crash after a write has failed, so it is never shown a full disk: the space is
        taken first, and HDF5 gives the surplus back when it closes the file. Its own locks
        are off, since nobody reads a store under the name that it is written to.
        """
        empty = io.BytesIO()
        h5py.File(empty, "w").close()
        with path.open("wb") as raw:
            raw.write(empty.getvalue())
            _reserve(raw.fileno(), size_bytes)
        with h5py.File(path, "r+", locking=False) as file:
            yield cls(file, size_bytes)
            file.attrs.update(
                format=FORMAT, format_version=FORMAT_VERSION, mstknn_version=__version__
            )
            write_checksums(file, threads)

    def __contains__(self, name: str) -> bool:
        return name in self._arrays

    def read(self, name: str) -> StoredArray:
        return self._arrays[name]

    def verify(self, update: Update) -> None:
        """Read everything, and so raise InputError if any of it is damaged."""
        spans = [(array, span) for array in self._arrays.values() for span in array.spans()]
        for done, (array, span) in enumerate(spans, 1):
            array[span]
            update(done / len(spans))

    @property
    def copy_bytes(self) -> int:
        """At least the size of a copy with other labels, and with each node's module."""
        strings = sum(len(item) for item in self._arrays.values() if item.dtype.kind == "O")
        slack = _BOOKKEEPING_BYTES + 64 * strings + 4 * len(self.file.attrs["parameters"])
        size = int(self.file.id.get_filesize())
        size += 8 * len(self.read("labels")) * (not self.has_modules)
        return size + (size >> 14) + slack

    @property
    def parameters(self) -> dict[str, Any]:
        return self._record("parameters")

    @property
    def given(self) -> dict[str, Any]:
        """The options of `cluster` as given, and the `folder` that their paths start from."""
        return self._record("given") if self.has_checksums else {}

    def input_files(self) -> list[Path]:
        """Where the files that the run read may be. They may have moved along with the store."""
        given = self.given
        named = [given.get(name) for name in ("expression", "samples", "annotation", "features")]
        folders = [given.get("folder", "."), ".", Path(self.file.filename).parent]
        return [
            Path(folder, file) for file in map(source_file, named) if file for folder in folders
        ]

    @property
    def seconds(self) -> dict[str, float]:
        return self._record("seconds")

    @property
    def counts(self) -> tuple[int, ...]:
        """The live nodes, the clusters, and the nodes of the largest."""
        names = ("live_nodes", "clusters", "largest_cluster")
        return tuple(int(self.file.attrs[name]) for name in names)

    @property
    def has_graph(self) -> bool:
        return "graph/neighbors" in self

    @property
    def graph(self) -> tuple[StoredArray, StoredArray]:
        """Neighbours and distances."""
        if not self.has_graph:
            raise InputError(
                f"{self.file.filename} has no neighbours, because it was made with `graph=False`. "
                "Cluster again without that."
            )
        return self.read("graph/neighbors"), self.read("graph/distances")

    @property
    def forest(self) -> dict[str, StoredArray]:
        return {name: self.read(f"forest/{name}") for name in COLUMNS}

    def labels(self) -> np.ndarray:
        return self.read("labels")[:]

    @property
    def has_modules(self) -> bool:
        return "modules/labels" in self

    def modules(self) -> Modules:
        """The arrays with an entry for each node are read only when they are indexed."""
        names = [field.name for field in fields(Modules) if f"modules/{field.name}" in self]
        arrays: dict[str, Any] = {name: self.read(f"modules/{name}") for name in names}
        return Modules(**{name: a if name in BY_NODE else a[:] for name, a in arrays.items()})

    @cached_property
    def study(self) -> Study:
        return stored_study(self._arrays, self.parameters, Path(self.file.filename).name)

    def write(self, name: str, array: Any) -> None:
        """Add a dataset, a chunk at a time. `size_bound` must allow for it."""
        stored = self.file.create_dataset(name, array.shape, array.dtype)
        row_bytes = 256 if array.dtype.kind == "O" else array.dtype.itemsize
        for span in chunks(len(array), row_bytes * int(np.prod(array.shape[1:]))):
            stored[span] = array[span]

    def record(self, name: str, values: dict[str, Any]) -> None:
        """Add to one of the attributes that hold JSON."""
        self.file.attrs[name] = json.dumps(self._record(name) | values)

    def write_input(self, study: Study, update: Update) -> str:
        """Store the study. Returns a hash of its numbers."""
        (rows, samples), arrays = study.rows.shape, study_arrays(study)
        matrix = self.file.create_dataset("input/matrix", (rows, samples), "<f8")
        for span in chunks(rows, 8 * samples):
            matrix[span] = study.rows.read(span.start, span.stop)
            update(span.stop / rows)
        for name, array in arrays.items():
            self.write(name, array)
        self.record("parameters", study_parameters(study))
        self.file.attrs["input_sha256"] = digest = input_hash(matrix, arrays["input/markers"])
        return digest

    def create_graph(self, shape: tuple[int, int]) -> tuple[h5py.Dataset, h5py.Dataset]:
        neighbors = self.file.create_dataset("graph/neighbors", shape, "<i4")
        return neighbors, self.file.create_dataset("graph/distances", shape, "<f4")

    def write_forest(self, edges: np.ndarray) -> h5py.Group:
        """Returns the stored columns, so that the edges need not stay in memory."""
        for name in COLUMNS:
            self.write(f"forest/{name}", edges[name])
        return self.file["forest"]

    def write_labels(self, labels: np.ndarray, settings: CutSettings) -> None:
        self.write("labels", labels)
        sizes = cluster_sizes(labels)
        self.file.attrs.update(
            live_nodes=sizes.sum(dtype=np.int64), clusters=len(sizes), largest_cluster=sizes.max()
        )
        cut = settings.as_dict()
        if settings.split_above == np.inf:  # JSON has no infinity.
            cut["split_above"] = "inf"
        self._record_options(cut)

    def write_modules(self, modules: Modules | None, level: Level) -> None:
        """Store the modules, if there are any, and the options that made them."""
        record = vars(modules) if modules else {}
        arrays = {name: array for name, array in record.items() if array is not None}
        described = (array.nbytes for name, array in arrays.items() if name not in BY_NODE)
        self._reserved_bytes += int(1.001 * sum(described))
        _reserve(self.file.id.get_vfd_handle(), self._reserved_bytes)
        for name, array in arrays.items():
            self.write(f"modules/{name}", array)
        self._record_options(level.as_dict())

    def copy(self, source: "Store") -> None:
        """Take over another store's attributes, and its datasets but for clusters and modules."""
        skipped = ("contents",) if source.has_checksums else ("contents", "given")
        self.file.attrs.update({k: v for k, v in source.file.attrs.items() if k not in skipped})
        for name, array in source._arrays.items():
            if name.partition("/")[0] not in ("labels", "modules"):
                self.write(name, array)

    def _record_options(self, options: dict[str, Any]) -> None:
        self.record("parameters", options)
        if self.given:
            self.record("given", options)

    def _record(self, name: str) -> dict[str, Any]:
        return dict(json.loads(self.file.attrs.get(name, "{}")))


def holds_store(path: Path) -> bool:
    """Whether a file is a store, as opposed to a matrix in HDF5 or anything else."""
    try:
        with open_hdf5(path) as file:
            return _is_store(file)
    except (OSError, RuntimeError, KeyError):
        return False  # Whoever reads it next will say what is wrong.


STORE = FileKind("an mstknn store", holds_store)


def with_their_inputs(files: Iterable[Path]) -> list[Path]:
    """Some files and, for each store among them, the files that its run read."""
    found = []
    for path in files:
        found.append(path)
        if holds_store(path):
            store = Store.open(path)
            with store.file:
                found += store.input_files()
    return found


class TemporaryFolder:
    """Deleted by `remove`, or at the latest on exit, but never by a forked child."""

    def __init__(self, parent: Path | None = None) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="mstknn-", dir=parent)).resolve()
        self.remove = weakref.finalize(self, _remove, self.path, os.getpid())


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(path, ignore_errors=True)


@contextmanager
def destination(
    out: FilePath | None, force: bool, inputs: Iterable[object] = (), scratch: Path | None = None
) -> Iterator[tuple[Target, TemporaryFolder | None]]:
    """`out`, or a place in a temporary folder that is deleted if the run fails."""
    if out is not None:
        yield Target(out, STORE, force, inputs), None
        return
    temporary = TemporaryFolder(scratch)
    try:
        yield Target(temporary.path / "run.h5", STORE, force), temporary
    except BaseException:
        temporary.remove()
        raise


def _is_store(file: h5py.File) -> bool:
    """Told by names alone, which a damaged store keeps longest."""
    return "mstknn_version" in file.attrs or ("graph" in file and "forest" in file)


def _foreign(path: Path) -> InputError:
    return InputError(f"{path} is not an mstknn store. Give the output of mstknn cluster.")


def _reserve(descriptor: int, size_bytes: int) -> None:
    """Claim disk space, where the system and its file system have a way to."""
    try:
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(descriptor, 0, size_bytes)
    except OSError as error:
        if error.errno not in (errno.EOPNOTSUPP, errno.EINVAL):
            raise
