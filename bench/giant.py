"""The largest jobs: 38 million nodes on a budget, and a graph of more than 2^31 entries."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np

from measuring import Row, Selection, threads
from mstknn._support.progress import Monitor
from mstknn.engine.chunks import chunks, ids_of
from mstknn.engine.forest import cut_forest, parts_of, span_forest
from mstknn.engine.graph.plan import check_disk
from mstknn.engine.settings import CutSettings
from scale import time_cluster
from workloads import alzheimer_probes, headline

Q, RUN = 64, 1024
NODES = (1 << 25) + 64 * RUN


def rows(ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Nodes on a ring, each listing the next Q. A step costs its length, and 1/2 more if it
    leaves a run of RUN nodes, so the forest must be the ring without its last such step."""
    steps = np.arange(1, Q + 1, dtype=np.int32)
    leaves = ids[:, None] % RUN + steps >= RUN
    return (ids[:, None] + steps) % NODES, steps.astype(np.float32) + np.float32(0.5) * leaves


def measure(selection: Selection) -> Iterator[Row]:
    if (name := "All operators on 4,340 random probes, 2GiB") in selection:
        with tempfile.TemporaryDirectory() as folder:
            probes = Path(folder) / "probes.csv"
            alzheimer_probes(4340).to_csv(probes)
            flags = headline("D").flags()
            yield time_cluster(name, Path(folder), probes, *flags, "--memory", "2GiB")
    if (name := "The forest and cut of a ring") in selection:
        yield {"Run": name, **time_ring()}


def time_ring() -> Row:
    monitor = Monitor(visible=True)
    with tempfile.TemporaryDirectory() as folder:
        check_disk([(Path(folder), 8 * NODES * Q)])
        with h5py.File(Path(folder) / "graph.h5", "w") as file:
            neighbors = file.create_dataset("neighbors", (NODES, Q), "i4")
            distances = file.create_dataset("distances", (NODES, Q), "f4")
            for span in chunks(NODES, 4 * Q):
                neighbors[span], distances[span] = rows(ids_of(span))
            with monitor.stage("Forest, s") as update:
                edges = span_forest(
                    NODES, lambda: parts_of(neighbors, distances), threads(), update
                )
    with monitor.stage("Cut, s") as update:
        labels = cut_forest(edges, NODES, NODES, CutSettings(), threads(), update)

    assert len(edges) == NODES - 1
    assert np.isin(edges["b"] - edges["a"], (1, NODES - 1)).all()
    assert np.count_nonzero(edges["distance"] == 1.5) == NODES // RUN - 1
    assert not labels.any()  # Every edge has rank 1, so none is cut.
    return {"Nodes": NODES, "Entries": NODES * Q, **monitor.seconds}
