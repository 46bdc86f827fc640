"""The modules of vectors that fit in memory: a tree, its best cut, and rounds of refinement."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mstknn import _modules
from mstknn._support.progress import Update
from mstknn.engine.budget import Budget
from mstknn.engine.graph.job import knn_graph
from mstknn.modules import model
from mstknn.modules.model import MIN_SIZE, Model
from mstknn.modules.space import NEIGHBOURS, Space, nearest_others
from mstknn.modules.vectors import as_units, batches, squares_of, sums_of

EXACT_BELOW = 1024  # So few groups are all compared with each other.
MAX_ROUNDS = 60
REGROUP_EVERY = 4  # Rounds. In between, modules neither merge nor enter a vector's shortlist.
# Two modules merge if their factors correlate at SAME or more. From RELATED on they also do if
# their centres are under SEPARATE standard deviations of their members apart: cutting an even
# spread in two leaves halves that are sqrt(12) apart.
SAME, RELATED, SEPARATE = 0.85, 0.5, 3.5
_CHANCE_SHARE = 0.02  # Of shuffled vectors, in the cut of their tree. Refinement frees these.


@dataclass(frozen=True)
class Groups:
    """The modules of some vectors."""

    model: Model
    labels: np.ndarray  # -1 for a free vector.
    signs: np.ndarray


def neighbours_of(vectors: np.ndarray, signed: bool, threads: int, budget: Budget) -> np.ndarray:
    """Each vector's nearest others, by the engine's search."""
    if len(vectors) <= EXACT_BELOW:  # Quicker than planning a search.
        return nearest_others(vectors, signed, threads)
    return knn_graph(
        vectors,
        NEIGHBOURS,
        metric="pearson",
        signed=signed,
        device="cpu",
        threads=threads,
        memory=budget,
    )[0]


def calibrated(space: Space, vectors: np.ndarray, threads: int) -> Space:
    """The space, trusting likelihoods only so far that shuffled vectors hardly form groups.

    The likelihood is that of normal noise. Outliers and ties, which shuffling keeps, and ranks
    over few samples all make chance agreement commoner than that.
    """
    if len(vectors) <= MIN_SIZE:
        return space
    shuffled, rng = vectors.copy(), np.random.RandomState(0)
    for span in batches(*vectors.shape):
        rows = shuffled[span, : space.samples]
        rows[:] = np.take_along_axis(rows, rng.random_sample(rows.shape).argsort(axis=1), axis=1)
    neighbours = nearest_others(shuffled, space.signed, threads)
    merges = _modules.link(shuffled, neighbours, not space.signed, EXACT_BELOW)
    while True:
        gains = model.gain(merges["size"], merges["square"], len(vectors), space)
        labels, _ = _modules.best_groups(merges, gains * (merges["size"] >= MIN_SIZE))
        if np.mean(labels >= 0) <= _CHANCE_SHARE:  # Another shuffle would stop a little lower.
            return space if space.trust == 1 else replace(space, trust=0.95 * space.trust)
        space = replace(space, trust=0.97 * space.trust)


def find_groups(
    vectors: np.ndarray, neighbours: np.ndarray, space: Space, threads: int, update: Update
) -> Groups:
    """Cut the tree where the groups' gains have the largest sum, and refine those."""
    merges = _modules.link(vectors, neighbours, not space.signed, EXACT_BELOW)
    gains = model.gain(merges["size"], merges["square"], len(vectors), space)
    return refine(vectors, *_modules.best_groups(merges, gains), space, threads, update)


def refine(
    vectors: np.ndarray,
    labels: np.ndarray,
    signs: np.ndarray,
    space: Space,
    threads: int,
    update: Update,
) -> Groups:
    """Move centres to where their members are densest, and members to their likeliest module."""
    count, before = int(labels.max()) + 1, np.full_like(labels, -1)
    lists, weights = labels[:, None], signs[:, None]
    for done in range(0, MAX_ROUNDS, REGROUP_EVERY):
        sums = sums_of(vectors, labels, signs, count, threads)
        targets, flips = regroup(sums, _sizes(labels, count), len(vectors), space, threads)
        changed = np.count_nonzero(labels != before)
        if done and changed <= len(labels) // 1000 and targets.max() + 1 == count:
            break
        count = int(targets.max()) + 1
        labels, weights, lists = targets[labels], weights * flips[lists], targets[lists]
        if not count:
            nobody = Model.of(vectors[:0], labels[:0], signs[:0], space)
            return Groups(nobody, labels, signs)

        centres = as_units(sums_of(vectors, lists, weights, count, threads))
        old_lists, lists = lists, model.shortlists(vectors, centres, space, threads)
        weights = np.einsum("ijk,ik->ij", lists[:, :, None] == old_lists[:, None, :], weights)
        before = labels
        for _ in range(REGROUP_EVERY):
            groups, weights = _step(vectors, labels, lists, weights, count, space, threads)
            labels, signs = groups.labels, groups.signs
        update((done + REGROUP_EVERY) / MAX_ROUNDS)

    sums = sums_of(vectors, labels, signs, count, threads)
    kept = _is_worthwhile(sums, _sizes(labels, count), len(vectors), space)
    return Groups(groups.model[kept], _renumbering(kept)[labels], signs)


def regroup(
    sums: np.ndarray, sizes: np.ndarray, among: int, space: Space, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Drop the groups that gain nothing, and merge those that the data does not tell apart.

    Returns each group's new number, or -1, and its sign there, and a last entry for no group.
    """
    kept = _is_worthwhile(sums, sizes, among, space)
    targets, flips = _renumbering(kept), np.ones(len(sizes) + 1, np.float32)
    while True:
        sums, sizes = sums[kept], sizes[kept]
        stays, goes, signs = _merging(sums, sizes, space, threads)
        if not len(stays):
            return targets, flips
        sums[stays] += signs[:, None] * sums[goes]
        sizes[stays] += sizes[goes]
        kept, flipped = np.ones(len(sizes), bool), np.ones(len(sizes) + 1, np.float32)
        kept[goes], flipped[goes] = False, signs
        moved = _renumbering(kept)
        moved[goes] = moved[stays]
        targets, flips = moved[targets], flips * flipped[targets]


def _step(
    vectors: np.ndarray,
    labels: np.ndarray,
    lists: np.ndarray,
    weights: np.ndarray,
    count: int,
    space: Space,
    threads: int,
) -> tuple[Groups, np.ndarray]:
    """One round: new members for the centres that the weights give, and new weights.

    Close members weigh most. As far as the samples are dependent, a vector also pulls at its other
    likely modules, so that neighbours with no gap between them drift to one peak and merge there.
    Otherwise each would keep whatever share of the slope the tree happened to give it.
    """
    sums = sums_of(vectors, lists, weights, count, threads)
    centres, squares = as_units(sums), squares_of(sums)
    correlations = _modules.correlate(vectors, centres, lists, threads)
    correlations = model.without_self(correlations, weights, squares[lists]).astype(np.float32)
    own = lists == labels[:, None]
    fitted = Model.of(centres, lists[own], correlations[own], space)
    strength = model.strengths(correlations, space)
    odds = fitted.odds(lists, strength, len(vectors), space)
    labels, signs = model.likeliest(lists, correlations, odds, space)

    if space.independence == 1:
        pull = lists == labels[:, None]
    else:
        relative = strength / np.maximum(strength.max(axis=1, keepdims=True), 1e-9)
        pull = (odds > 0) * relative ** (space.independence / (1 - space.independence))
    weights = np.copysign(np.square(np.square(strength)) * pull, correlations)
    return Groups(fitted, labels, signs), weights


def _merging(
    sums: np.ndarray, sizes: np.ndarray, space: Space, threads: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pairs of groups that are each other's best to merge with, and their signs."""
    if len(sizes) < 2:
        return sizes[:0], sizes[:0], np.ones(0)
    centres, squares, own = as_units(sums), squares_of(sums), np.arange(len(sizes))
    lists = model.shortlists(centres, centres, space, threads)
    cosines = _modules.correlate(centres, centres, lists, threads)
    within = model.mean_correlation(sizes, squares, space)
    purity = model.attenuation(sizes, within)
    alike = model.strengths(cosines, space) / (purity[:, None] * purity[lists])
    scatter = (1 - within) / within / (space.counted - 2)
    apart = np.arccos(np.minimum(alike, 1)) / np.sqrt((scatter[:, None] + scatter[lists]) / 2)
    merges = (alike >= SAME) | ((alike >= RELATED) & (apart < SEPARATE))
    alike = np.where(merges & (lists != own[:, None]), alike, 0)
    best = own, alike.argmax(axis=1)
    partners = np.where(alike[best] > 0, lists[best], own)
    stays = np.flatnonzero((partners[partners] == own) & (own < partners))
    return stays, partners[stays], np.sign(cosines[best][stays])


def _is_worthwhile(sums: np.ndarray, sizes: np.ndarray, among: int, space: Space) -> np.ndarray:
    """Where most are free, a group also pays for saying who is not in it: one nat a member."""
    choices = max(among, math.e * (among - int(sizes.sum())))
    return (sizes >= MIN_SIZE) & (model.gain(sizes, squares_of(sums), choices, space) > 0)


def _sizes(labels: np.ndarray, count: int) -> np.ndarray:
    return np.bincount(labels + 1, minlength=count + 1)[1:]


def _renumbering(kept: np.ndarray) -> np.ndarray:
    """Each group's number among those kept, or -1. A last entry maps -1 to itself."""
    return np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1).astype(np.int32)
