"""Checking stores of releases 0.1 and 0.2, which have no checksums, by what holds in any."""

import functools
import hashlib
import json
from typing import Any

import h5py
import numpy as np

from mstknn.engine.chunks import chunks
from mstknn.engine.clusters.forest import COLUMNS, cluster_sizes
from mstknn.engine.nodes.source import Numbering
from mstknn.engine.store.checksums import Check, damaged, datasets

_REQUIRED = (
    *(f"input/{name}" for name in ("matrix", "markers", "marker_names", "sample_ids")),
    *(f"forest/{name}" for name in COLUMNS),
    *("graph/neighbors", "graph/distances", "labels"),
)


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
