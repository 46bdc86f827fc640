"""Coarser and finer levels of modules, with no new search. Free nodes stay free."""

import heapq

import numpy as np
from threadpoolctl import threadpool_limits

from mstknn import _modules
from mstknn._support.errors import InputError
from mstknn._support.progress import Update, part_of
from mstknn.engine.chunks import chunks
from mstknn.modules.finding import MAX_ROWS
from mstknn.modules.sampling import space_of, spread_members, spread_rows, vectors_in
from mstknn.modules.space import Space
from mstknn.modules.summary import Modules, describe
from mstknn.modules.vectors import Vectors, as_floats, as_units, signs_of

_EXAMPLES = 1 << 15  # About so many members decide where modules split, and so how finely they can.
_POWER_STEPS = 30


def at_level(source: Vectors, modules: Modules, count: int, update: Update) -> Modules:
    """Exactly `count` modules. Each level's modules lie within those of every coarser one."""
    if not len(modules.sizes):
        raise InputError("This run has no modules to merge or split: all its nodes are free.")
    labels, signs = modules.labels[:].copy(), signs_of(modules.correlations[:], source.signed)
    with threadpool_limits(1):
        space = space_of(source, spread_rows(source, MAX_ROWS)[0])
        if count <= len(modules.sizes):
            _merge(modules.tree, labels, signs, count)
        else:
            _split(source, space, modules.sizes, labels, signs, count, part_of(update, 0, 0.5))
        return describe(source, space, labels, signs, part_of(update, 0.5, 0.5))


def _merge(tree: np.ndarray, labels: np.ndarray, signs: np.ndarray, count: int) -> None:
    """Make the tree's first merges."""
    early = np.arange(len(tree)) <= len(tree) - count
    targets, flips = _modules.best_groups(
        tree, np.where(early, np.square(tree["size"], dtype=float), 0)
    )
    alone = targets < 0
    targets[alone], flips[alone] = targets.max() + 1 + np.arange(alone.sum()), 1
    targets = np.append(targets, np.int32(-1))
    for span in chunks(len(labels), 16):
        signs[span] *= flips[labels[span]]
        labels[span] = targets[labels[span]]


def _split(
    source: Vectors,
    space: Space,
    sizes: np.ndarray,
    labels: np.ndarray,
    signs: np.ndarray,
    count: int,
    update: Update,
) -> None:
    """Again and again, cut the module with the most scatter across its main axis."""
    ids = spread_members(labels, sizes, np.maximum(_EXAMPLES * sizes // sizes.sum(), 8))
    examples = vectors_in(space, source, ids) * signs[ids, None].astype(np.int16)
    waiting: list[tuple[float, int, float, np.ndarray, np.ndarray, float]] = []

    def consider(module: int, members: np.ndarray, weight: float) -> None:
        rows = as_floats(examples[members])
        axis = _main_axis(rows)
        places = _along(examples[members], axis)
        middle = float(places.mean())
        if 0 < np.count_nonzero(places > middle) < len(members):
            scatter = weight * len(members) * float(rows.var(axis=0).sum())
            heapq.heappush(waiting, (-scatter, module, weight, members, axis, middle))

    for module, size in enumerate(sizes):
        members = np.flatnonzero(labels[ids] == module)
        consider(module, members, size / len(members))
    cuts = []
    for new in range(len(sizes), count):
        if not waiting:
            raise InputError(f"These nodes split into {new:,} modules at most. Lower `modules`.")
        _, module, weight, members, axis, middle = heapq.heappop(waiting)
        cuts.append((module, new, axis, middle))
        upper = _along(examples[members], axis) > middle
        consider(module, members[~upper], weight)
        consider(new, members[upper], weight)

    def work(span: slice, vectors: np.ndarray) -> None:
        vectors, some = space.project(vectors) * signs[span, None].astype(np.int16), labels[span]
        for module, new, axis, middle in cuts:
            if len(members := np.flatnonzero(some == module)):
                some[members[_along(vectors[members], axis) > middle]] = new

    source.visit(source.rows + source.pairs, work, update)


def _main_axis(rows: np.ndarray) -> np.ndarray:
    """The direction of most variance, by power iteration from the farthest row."""
    rows = rows - rows.mean(axis=0)
    axis = rows[np.einsum("ij,ij->i", rows, rows).argmax()]
    for _ in range(_POWER_STEPS):
        axis = rows @ axis @ rows
        axis /= np.linalg.norm(axis) or 1
    return as_units(axis[None])


def _along(vectors: np.ndarray, axis: np.ndarray) -> np.ndarray:
    first = np.zeros((len(vectors), 1), np.int32)
    return _modules.correlate(vectors, axis, first, 1)[:, 0].astype(float)
