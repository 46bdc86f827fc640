"""Checking a sample of finished lists by brute force, with the CPU's arithmetic alone."""

from typing import Any

import numpy as np

from mstknn.engine.chunks import chunks, ids_of
from mstknn.engine.nodes import Nodes
from mstknn.engine.settings import GraphSettings

AUDITED_NODES = 16


def audit(
    nodes: Nodes, settings: GraphSettings, neighbors: Any, distances: Any, threads: int
) -> None:
    """Raise RuntimeError unless the lists of some nodes, drawn at random, are exact."""
    rng = np.random.default_rng(nodes.size)
    drawn = np.unique(rng.integers(nodes.size, size=64 * AUDITED_NODES, dtype=np.int32))
    sample = np.sort(rng.permutation(drawn[nodes.live(drawn, threads)])[:AUDITED_NODES])
    targets = nodes.values(sample, threads)
    listed = np.array([distances[node] for node in sample]).reshape(len(sample), -1)

    # A list is right if it is the best of all the nodes that are no farther than its last entry.
    rivals: list[list[tuple[float, int]]] = [[] for _ in sample]
    q = neighbors.shape[1]
    for span in chunks(nodes.size, 8 * AUDITED_NODES):
        ids = ids_of(span)
        r = nodes.correlate(ids, settings.metric, targets, threads)
        gaps = np.maximum(1 - (r if settings.signed else np.abs(r, out=r)), 0).astype(np.float32)
        rows, columns = np.nonzero(gaps <= listed[:, -1])
        for column in np.unique(columns):
            near = rows[(columns == column) & (ids[rows] != sample[column])]
            near = near[gaps[near, column].argsort(kind="stable")[:q]]
            found = zip(gaps[near, column].tolist(), ids[near].tolist(), strict=True)
            rivals[column] = sorted([*rivals[column], *found])[:q]

    for node, best, gaps in zip(sample, rivals, listed, strict=True):
        if best != list(zip(gaps.tolist(), neighbors[node].tolist(), strict=True)):
            raise RuntimeError(
                f"The device gave node {node} other neighbours than the CPU does, so the result "
                "was discarded. Use --device cpu, and report this with the output of mstknn doctor."
            )
