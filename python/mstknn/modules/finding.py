"""From the nodes of a run to their modules.

The run's own graph plays no part: it holds the markers, its length is the user's choice, and it is
of the samples' own space. The rows are searched again in the space of the modules.
"""

import numpy as np
from threadpoolctl import threadpool_limits

from mstknn._support.progress import Update, part_of
from mstknn.engine.budget import Budget
from mstknn.engine.graph.plan import OVERHEAD_BYTES
from mstknn.engine.nodes.source import Nodes
from mstknn.modules import pairs
from mstknn.modules.groups import EXACT_BELOW, find_groups, neighbours_of
from mstknn.modules.model import MIN_SIZE, Model
from mstknn.modules.sampling import space_of, spread_rows, vectors_in
from mstknn.modules.space import MAX_WIDTH, Space
from mstknn.modules.summary import Modules, describe
from mstknn.modules.vectors import Vectors, padded

MAX_ROWS = 1 << 16  # Modules are found among so many rows at most, and then take in the others.
_LEAST_FILL = 0.1  # Of its expected pairs. A module with fewer lost them, or they were never made.


def find_modules(source: Vectors, budget: Budget, update: Update) -> Modules:
    """Group the nodes into modules, and describe those. `working_bytes` is what it takes."""
    with threadpool_limits(1):  # More would change the rounding.
        ids, live_rows = spread_rows(source, MAX_ROWS)
        space = space_of(source, ids)
        update(0.05)
        labels, signs = _assign(source, ids, live_rows, space, budget, part_of(update, 0.05, 0.75))
        return describe(source, space, labels, signs, part_of(update, 0.8, 0.2))


def working_bytes(nodes: Nodes, threads: int) -> int:
    """The most memory that modules take, beyond the nodes."""
    width = min(padded(nodes.samples), MAX_WIDTH)
    rows = min(nodes.numbering.base_rows, MAX_ROWS)
    finding = rows * (5 * width + 600) + 48 * width**2
    searching = 2 * OVERHEAD_BYTES if rows > EXACT_BELOW else OVERHEAD_BYTES // 2
    return finding + searching + 10 * nodes.size + threads * (3 << 20)


def _assign(
    source: Vectors, ids: np.ndarray, live_rows: int, space: Space, budget: Budget, update: Update
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's module, or -1, and its sign there."""
    nodes, threads = source.nodes, source.threads
    labels, signs = np.full(nodes.size, -1, np.int32), np.ones(nodes.size, np.float32)
    if len(ids) < MIN_SIZE:
        return labels, signs

    def offer(model: Model, spans: list[slice], among: int) -> None:
        def work(span: slice, vectors: np.ndarray) -> None:
            labels[span], signs[span] = model.assign(space.project(vectors), among, space)

        if len(model):
            source.visit(spans, work, part_of(update, fitted, 1 - fitted))

    fitted = 0.2 if nodes.numbering.ops else 0.9
    vectors = vectors_in(space, source, ids)
    neighbours = neighbours_of(vectors, space.signed, threads, budget)
    rows = find_groups(vectors, neighbours, space, threads, part_of(update, 0, fitted))
    if live_rows > len(ids):
        offer(rows.model, source.rows, len(ids))
    labels[ids], signs[ids] = rows.labels, rows.signs
    if not nodes.numbering.ops:
        return labels, signs

    pairing = pairs.Pairing(source, ids, space)
    found = [*pairs.crossings(pairing, rows)]
    found += pairs.cancellations(pairing, vectors, neighbours, budget)
    model = pairs.distinct(rows.model, Model.joined([rows.model[:0], *found]), space)
    offer(model, source.pairs, len(ids) + len(nodes.numbering.ops) * len(ids) * (len(ids) - 1) // 2)

    sizes = np.zeros(len(model) + 1, np.int64)
    for span in source.pairs:
        np.add.at(sizes, labels[span], 1)
    least = np.append(np.maximum(_LEAST_FILL * model.sizes, MIN_SIZE), 0)
    least[: len(rows.model)] = 0
    for span in source.pairs:
        labels[span][(sizes < least)[labels[span]]] = -1
    return labels, signs
