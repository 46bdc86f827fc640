"""Checking a sample of finished lists by brute force, with the CPU's arithmetic alone."""

from collections.abc import Callable

import numpy as np

from mstknn.engine.chunks import chunks, ids_of
from mstknn.engine.nodes.scoring import Targets
from mstknn.engine.nodes.source import Nodes
from mstknn.engine.settings import GraphSettings

AUDITED_NODES = 16


def audit(
    nodes: Nodes,
    settings: GraphSettings,
    lists_of: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]],
    threads: int,
) -> None:
    """Raise RuntimeError unless the lists of some nodes, drawn at random, are exact."""
    rng = np.random.default_rng(nodes.size)
    drawn = np.unique(rng.integers(nodes.size, size=64 * AUDITED_NODES, dtype=np.int32))
    sample = np.sort(rng.permutation(drawn[nodes.live(drawn, threads)])[:AUDITED_NODES])
    targets = Targets(nodes.values(sample, threads), settings.metric)
    neighbors, listed = lists_of(sample)

    # A list is right if it is the best of all the nodes that are no farther than its last entry.
    rivals: list[list[tuple[float, int]]] = [[] for _ in sample]
    q = neighbors.shape[1]
    for span in chunks(nodes.size, 8 * AUDITED_NODES):
        ids = ids_of(span)
        r = nodes.correlate(ids, targets, threads)
        if not settings.signed:
            np.abs(r, out=r)
        rows, columns = np.divmod(np.flatnonzero(r >= 1 - listed[:, -1] - 1e-6), len(sample))
        for column in np.unique(columns):
            near = rows[(columns == column) & (ids[rows] != sample[column])]
            gaps = np.maximum(1 - r[near, column], 0).astype(np.float32)
            best = gaps.argsort(kind="stable")[:q]
            found = zip(gaps[best].tolist(), ids[near[best]].tolist(), strict=True)
            rivals[column] = sorted([*rivals[column], *found])[:q]

    for node, expected, ids, gaps in zip(sample, rivals, neighbors, listed, strict=True):
        if expected != list(zip(gaps.tolist(), ids.tolist(), strict=True)):
            raise RuntimeError(
                f"The device gave node {node} other neighbours than the CPU does, so the result "
                'was discarded. Use `device="cpu"`, and report this with what mstknn doctor prints.'
            )
