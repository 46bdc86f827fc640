"""What is known about each module, worked out once so that a store can keep it."""

from threading import Lock

import numpy as np

from mstknn import _modules
from mstknn._support.progress import Update, part_of
from mstknn.engine.chunks import chunks, ids_of
from mstknn.engine.store.modules import Modules as Modules
from mstknn.modules import model
from mstknn.modules.parts import parts_of, restated_rows
from mstknn.modules.sampling import spread_members, vectors_in
from mstknn.modules.space import Space
from mstknn.modules.vectors import (
    Vectors,
    as_floats,
    as_units,
    batches,
    signs_of,
    squares_of,
    sums_of,
)

CENTRAL = 5
RESAMPLES = 20
TESTED_MEMBERS = 64  # Of each module, for its stability; fewer if that makes over _TESTED in all.
_TESTED = 1 << 15


def describe(
    source: Vectors, space: Space, labels: np.ndarray, signs: np.ndarray, update: Update
) -> Modules:
    """From each node's group and its sign there, both of which are overwritten."""
    sizes = _renumber(labels, signs, source.signed)
    count, samples = len(sizes), source.nodes.samples
    spans = [span for span in source.rows + source.pairs if labels[span].max() >= 0]
    sums, lock = np.zeros((count, source.width)), Lock()

    def add(span: slice, vectors: np.ndarray) -> None:
        with lock:  # The sums are of whole numbers, so the threads' order does not matter.
            _modules.add(vectors, labels[span, None], signs[span, None], sums, 1)

    source.visit(spans, add, part_of(update, 0, 0.4))
    centres, correlations = as_units(sums), signs
    lengths = np.sqrt(squares_of(sums))

    def correlate(span: slice, vectors: np.ndarray) -> None:
        correlations[span] = _modules.correlate(vectors, centres, labels[span, None], 1)[:, 0]

    source.visit(spans, correlate, part_of(update, 0.4, 0.4))
    for span in chunks(len(labels), 4):
        correlations[span][labels[span] < 0] = np.nan

    parts = parts_of(source, labels, correlations, centres)
    return Modules(
        labels,
        correlations,
        sizes,
        sums[:, :samples] * (samples**0.5 / np.maximum(lengths, 1))[:, None],
        np.minimum(lengths / _modules.LENGTH / sizes, 1),
        _stability(source, space, labels, correlations, sizes),
        _central(labels, correlations, count),
        parts,
        restated_rows(parts, sizes),
        _modules.link(centres, np.empty((count, 0), np.int32), not source.signed, count),
    )


def _renumber(labels: np.ndarray, signs: np.ndarray, signed: bool) -> np.ndarray:
    """Number the groups by size, and turn each so that most signs are 1. Returns the sizes."""
    count = int(labels.max(initial=-1)) + 1
    sizes, balance = np.zeros(count + 1, np.int64), np.zeros(count + 1)
    for span in chunks(len(labels), 32):
        sizes += np.bincount(labels[span] + 1, minlength=count + 1)
        balance += np.bincount(labels[span] + 1, signs[span], count + 1)
    order = np.argsort(-sizes[1:], kind="stable")[: np.count_nonzero(sizes[1:])]
    numbers, turns = np.full(count + 1, -1, np.int32), signs_of(np.roll(balance, -1), signed)
    numbers[order] = np.arange(len(order))
    for span in chunks(len(labels), 32):
        signs[span] *= turns[labels[span]]
        labels[span] = numbers[labels[span]]
    return sizes[1:][order]


def _central(labels: np.ndarray, correlations: np.ndarray, count: int) -> np.ndarray:
    ids, least = np.empty(0, np.int32), np.append(np.full(count, -1.0), np.inf)
    for span in chunks(len(labels), 64):
        ids = np.append(ids, ids_of(span)[np.abs(correlations[span]) > least[labels[span]]])
        ids = ids[np.lexsort((-np.abs(correlations[ids]), labels[ids]))]
        places = np.arange(len(ids)) - labels[ids].searchsorted(labels[ids])
        ids, places = ids[places < CENTRAL], places[places < CENTRAL]
        last = ids[places == CENTRAL - 1]
        least[labels[last]] = np.abs(correlations[last])
    central = np.full((count, CENTRAL), -1, np.int32)
    central[labels[ids], places] = ids
    return central


def _stability(
    source: Vectors, space: Space, labels: np.ndarray, correlations: np.ndarray, sizes: np.ndarray
) -> np.ndarray:
    """With the samples drawn again with replacement, a member stays if the rest of its module is
    still likelier for it, given the modules' sizes, than any other and than chance."""
    if not len(sizes):
        return np.empty(0)
    ids = spread_members(labels, sizes, min(max(_TESTED // len(sizes), 8), TESTED_MEMBERS))
    own, signs = labels[ids], signs_of(correlations[ids], space.signed)
    vectors = vectors_in(space, source, ids)
    sums = sums_of(vectors, own, signs, len(sizes)).astype(np.float32)
    lists = model.shortlists(vectors, as_units(sums), space, source.threads)
    numbering = source.nodes.numbering
    rarity = np.log((numbering.size - numbering.markers) / sizes)

    chances = np.full(space.samples, 1 / space.samples)
    draws = np.random.RandomState(0).multinomial(space.samples, chances, RESAMPLES)
    weights = np.zeros((vectors.shape[1], RESAMPLES), np.float32)
    weights[: space.samples] = draws.T / space.samples

    def resampled(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return (a * b) @ weights - (a @ weights) * (b @ weights)

    stays = np.empty(len(ids))
    for span in batches(*vectors.shape):
        members = as_floats(vectors[span]) * signs[span, None]
        variances = resampled(members, members)
        found = []
        for other in [sums[own[span]] - members, *(sums[rivals] for rivals in lists[span].T[:4])]:
            scales = np.sqrt(np.maximum(variances * resampled(other, other), 1e-20))
            found.append(model.strengths(resampled(members, other) / scales, space))
        listed = np.vstack([own[span], lists[span].T[:4]])
        odds = model.evidence(np.array(found), space) - rarity[listed][:, :, None]
        rival = (odds * (listed != own[span])[:, :, None]).max(axis=0)  # Being free has 0.
        stays[span] = np.mean(odds[0] > rival, axis=1)
    return np.bincount(own, stays) / np.bincount(own)
