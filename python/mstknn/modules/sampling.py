"""The rows that modules are found among, and the members that stand for a module."""

import numpy as np

from mstknn._support.progress import unobserved
from mstknn.engine.chunks import chunks, ids_of
from mstknn.modules.groups import calibrated
from mstknn.modules.space import MAX_WIDTH, Space, fitted_space, plain_space
from mstknn.modules.vectors import Vectors, batches

SPACE_ROWS = 4096  # The rows that the space is fitted to, each of which meets every other.


def spread_rows(source: Vectors, most: int) -> tuple[np.ndarray, int]:
    """The ids of up to `most` live rows, and how many are live.

    Which rows, and in what order, follows from their vectors alone. That is what keeps the order
    of the input from mattering: later steps break ties by this one.
    """
    multipliers = np.random.RandomState(0).randint(0, 2**64, source.width, np.uint64)
    keys, dead = np.empty(source.nodes.numbering.base_rows, np.uint64), np.uint64(2**64 - 1)

    def work(span: slice, vectors: np.ndarray) -> None:
        hashes = vectors.astype(np.uint64) @ multipliers >> np.uint64(32) << np.uint64(32)
        keys[span] = np.where(vectors.any(axis=1), hashes | ids_of(span).astype(np.uint64), dead)

    source.visit(source.rows, work, unobserved)
    keys.sort()
    live = int(keys.searchsorted(dead))
    return _evenly(keys[:live], most).astype(np.int32), live


def space_of(source: Vectors, ids: np.ndarray) -> Space:
    """The space that suits the rows of `spread_rows`."""
    plain = plain_space(source.nodes.samples, source.signed)
    ids = _evenly(ids, SPACE_ROWS)
    space = fitted_space(plain, vectors_in(plain, source, ids), source.threads)
    return calibrated(space, vectors_in(space, source, ids), source.threads)


def vectors_in(space: Space, source: Vectors, ids: np.ndarray) -> np.ndarray:
    """Some nodes' vectors in a space. The input is read once, in its own order."""
    vectors = np.empty((len(ids), min(source.width, MAX_WIDTH)), np.int16)
    plain, order = plain_space(space.samples, space.signed), np.argsort(ids)
    for span in batches(len(ids), source.width):
        vectors[order[span]] = plain.project(source.of(ids[order[span]]))
    for span in batches(*vectors.shape):  # In the order given: rounding can depend on the place.
        vectors[span] = space.project(vectors[span])
    return vectors


def spread_members(labels: np.ndarray, sizes: np.ndarray, most: int | np.ndarray) -> np.ndarray:
    """The ascending ids of up to `most` members of each module, evenly spaced among them."""
    wanted, seen, chosen = np.minimum(sizes, most), np.zeros(len(sizes), np.int64), []
    for span in chunks(len(labels), 64):
        ids = ids_of(span)[labels[span] >= 0]
        ids = ids[np.argsort(labels[ids], kind="stable")]
        modules = labels[ids]
        counts = np.bincount(modules, minlength=len(sizes))
        places = np.arange(len(ids)) + (seen + counts - np.cumsum(counts))[modules]
        chosen.append(ids[places * wanted[modules] % sizes[modules] < wanted[modules]])
        seen += counts
    return np.sort(np.concatenate(chosen))


def _evenly(items: np.ndarray, most: int) -> np.ndarray:
    return items if len(items) <= most else items[np.arange(most) * len(items) // most]
