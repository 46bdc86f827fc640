"""Checks of a store's structure, for damage that checksums cannot show.

Those are the heaps in which HDF5 keeps strings, and all of a store of release 0.1 or 0.2.
"""

import functools
import hashlib
import json
import re
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from mstknn.engine.chunks import chunks
from mstknn.engine.forest import COLUMNS, cluster_sizes
from mstknn.engine.nodes.source import Numbering
from mstknn.engine.store.checksums import Check, damaged, datasets

_REQUIRED = (
    *(f"input/{name}" for name in ("matrix", "markers", "marker_names", "sample_ids")),
    *(f"forest/{name}" for name in COLUMNS),
    *("graph/neighbors", "graph/distances", "labels"),
)
# From the HDF5 format's "Global Heap", with the 8-byte lengths that h5py writes.
_SIGNATURE = re.compile(b"GCOL\x01\0\0\0")
_HEADER = struct.Struct("<H6xQ")  # An object's index and size. A heap's own size is at that place.


def heaps_are_whole(path: Path, datasets: Iterable[h5py.Dataset]) -> bool:
    """Whether the objects of every heap fill it. Heaps lie in the gaps between the datasets.

    Where zeros have replaced part of a heap, HDF5 2.0 loops for ever on an object of no length.
    """
    extents = [(d.id.get_offset(), d.id.get_storage_size()) for d in datasets if d.size]
    if any(start is None for start, _ in extents):
        return True  # Another program has repacked the file, and the gaps are not known.
    with path.open("rb") as file:
        for start, size in [*sorted(extents), (path.stat().st_size, 0)]:
            gap = file.read(max(start - file.tell(), 0))
            if not all(_is_filled(gap, heap.start()) for heap in _SIGNATURE.finditer(gap)):
                return False
            file.seek(start + size)
    return True


def _is_filled(data: bytes, start: int) -> bool:
    place = start + _HEADER.size
    end = start + int.from_bytes(data[start + 8 : start + 16], "little")
    while place + _HEADER.size <= end <= len(data):
        index, size = _HEADER.unpack_from(data, place)
        if index == 0:  # The free space, which comes last.
            return bool(place + size == end)
        place += _HEADER.size + -(-size // 8) * 8
    return place <= end <= len(data)


def structural_checks(file: h5py.File) -> dict[str, Check]:
    """The check of each dataset, once the shapes and the labels have passed theirs."""
    if missing := [name for name in _REQUIRED if name not in file]:
        raise damaged(file.filename, f"it has no {missing[0]}")
    parameters = json.loads(file.attrs["parameters"])
    counts = len(file["input/matrix"]), len(file["input/markers"])
    nodes, q = Numbering(*counts, tuple(parameters["ops"])).size, parameters["q"]
    shapes = [file[name].shape for name in ("graph/neighbors", "graph/distances", "labels")]
    if shapes != [(nodes, q), (nodes, q), (nodes,)] or not _labels_fit(file):
        raise damaged(file.filename, "its clusters do not fit its graph and forest")

    @functools.cache
    def input_is_sound() -> bool:
        return bool(
            input_hash(file["input/matrix"], file["input/markers"]) == file.attrs["input_sha256"]
        )

    def neighbors(span: slice, ids: np.ndarray) -> bool:
        repeats = (ids[:, 1:] == ids[:, :-1]) & (ids[:, 1:] >= 0)
        return _within(ids, -1, nodes - 1) and not repeats.any()

    def distinct(span: slice, names: np.ndarray) -> bool:
        return len(set(names)) == len(names)

    return dict.fromkeys(datasets(file), lambda span, values: True) | {
        "input/matrix": lambda span, values: input_is_sound(),
        "input/markers": lambda span, values: input_is_sound(),
        "input/sample_ids": distinct,
        "input/marker_names": distinct,
        **({"input/feature_names": distinct} if "input/feature_names" in file else {}),
        "graph/neighbors": neighbors,
        "graph/distances": lambda span, values: not (np.diff(values) < 0).any(),
        "forest/distance": lambda span, values: not (np.diff(values) < 0).any(),
        "forest/rank": lambda span, values: _within(values, 1, q),
    }


def input_hash(matrix: Any, markers: Any) -> str:
    """The attribute input_sha256, which also tells an interrupted run its own files."""
    rows, samples = matrix.shape
    digest = hashlib.sha256(f"{rows} {len(markers)} {samples}\n".encode())
    for span in chunks(rows, 8 * samples):
        digest.update(matrix[span].data)
    digest.update(markers[:].tobytes())
    return digest.hexdigest()


def _labels_fit(file: h5py.File) -> bool:
    """Whether the clusters have their recorded sizes, and no edge of rank 1 is cut."""
    labels, forest, attributes = file["labels"][:], file["forest"], file.attrs
    if not _within(labels, -1, attributes["clusters"] - 1):
        return False
    for span in chunks(len(forest["a"]), 32):
        a, b, rank = (forest[name][span] for name in ("a", "b", "rank"))
        if not ((a >= 0) & (a < b) & (b < len(labels)) & (rank > 0)).all():
            return False
        if ((labels[a] != labels[b]) & (rank == 1)).any():
            return False
    sizes = cluster_sizes(labels)
    recorded = [attributes[name] for name in ("clusters", "largest_cluster", "live_nodes")]
    return [np.count_nonzero(sizes), sizes.max(initial=0), sizes.sum()] == recorded


def _within(values: np.ndarray, least: int, most: int) -> bool:
    return bool(least <= values.min() and values.max() <= most)
