"""The modules of vectors that fit in memory: a tree, its best cut, and rounds of refinement.

A module's members share one factor, and a free row is a random direction.
"""

import math
from dataclasses import dataclass

import numpy as np

from mstknn import _modules
from mstknn.modules.vectors import (
    Space,
    as_floats,
    as_units,
    batches,
    signs_of,
    squares_of,
    sums_of,
)

_SAME = 0.85  # A module adds nothing if one or two better ones predict its factor so well.
_LEAST_GAIN = math.log(20)  # Odds of 20 to 1 against chance, however the members were picked.
_FEWEST = 3  # Members of a group, before the least size is applied.
_EXACT_BELOW = 1024  # So few groups are all compared with each other.
_ROUNDS, _STEPS = 8, 3  # Each round drops modules and makes new shortlists, and then takes steps.
_SHORTLIST = 6  # A row is weighed only for this many modules, those that it correlates with most.
_PRIOR_MEMBERS = 4  # A module's spread counts that of pure sampling error as this many members.
_MEMBER_KME, _CORE_KME = 0.5, 0.8  # What a crowded study asks of a member, and of a core.


@dataclass(frozen=True)
class Rules:
    """What the user asks of a module."""

    min_size: int = 4
    min_kme: float | None = None
    merge_at: float | None = None
    count: int | None = None  # How many modules there are to be.


@dataclass(frozen=True)
class Candidates:
    """Vectors as they are and whitened, and how many samples each one's evidence rests on."""

    plain: np.ndarray
    white: np.ndarray
    counted: np.ndarray

    @classmethod
    def of(cls, vectors: np.ndarray, space: Space) -> "Candidates":
        """A row that varies in few samples agrees with another by chance more easily.

        One over the sum of a row's fourth powers is the number of samples that it varies in.
        """
        peaks = [squares_of(np.square(as_floats(vectors[s]))) for s in batches(*vectors.shape)]
        counted = np.minimum(space.counted, 5 / np.concatenate(peaks).clip(1e-9))
        return cls(vectors, space.whitened(vectors), counted.astype(np.float32))


@dataclass(frozen=True)
class Mixture:
    """Modules as a mixture, in which Fisher's z of a member's correlation is normal."""

    space: Space
    min_kme: float
    plain: np.ndarray  # The centres, as vectors.
    white: np.ndarray
    priors: np.ndarray  # Log odds against being free.
    means: np.ndarray  # Of z.
    variances: np.ndarray

    def odds(
        self, rows: Candidates, lists: np.ndarray, r: np.ndarray, kme: np.ndarray
    ) -> np.ndarray:
        """The log odds of belonging to each listed module, against being free.

        A row that is closer than a module's usual member is not held to be unlike them.
        """
        strengths = self.space.strengths(r)
        evidence = -(rows.counted[:, None] - 2) / 2 * np.log1p(-np.square(strengths))
        shortfall = np.minimum(np.arctanh(strengths) - self.means[lists], 0)
        odds = evidence + self.priors[lists] - np.square(shortfall) / (2 * self.variances[lists])
        is_close = np.maximum(np.sign(r) * kme, strengths) >= self.min_kme
        return np.where(is_close & (strengths > 0), odds, -1)

    def assign(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The module, or -1, and the sign of vectors that took no part in fitting."""
        rows = Candidates.of(vectors, self.space)
        lists = _shortlists(rows.white, self.white, self.space, 1)
        r = _modules.correlate(rows.white, self.white, lists, 1)
        kme = _modules.correlate(rows.plain, self.plain, lists, 1)
        return _likeliest(lists, r, self.odds(rows, lists, r, kme))


@dataclass(frozen=True)
class Groups:
    """The modules of some vectors."""

    labels: np.ndarray  # -1 for a free vector. Some numbers may be unused.
    signs: np.ndarray
    mixture: Mixture | None


def find_groups(
    rows: Candidates, neighbours: np.ndarray, space: Space, rules: Rules, threads: int
) -> Groups:
    """Cut the tree where the groups' gains have the largest sum, and refine those.

    Centres move to where their members are densest, and rows to their likeliest module.
    """
    total = len(rows.white)
    merges = _modules.link(rows.white, neighbours, not space.signed, _EXACT_BELOW)
    gains = _gains(merges["size"], merges["square"], space.counted, total, space)
    labels, signs = _modules.best_groups(merges, gains * (merges["size"] >= _FEWEST))
    lists, weights, count = labels[:, None], signs[:, None], int(labels.max()) + 1
    mixture, kme, is_settled = None, np.zeros(total), False
    for done in range(_ROUNDS + 1):
        sums = sums_of(rows.white, lists, weights, count)
        is_able = _sizes(labels, count) >= (rules.min_size if done else _FEWEST)
        if done:
            is_able &= _has_core(labels, kme, count, space)
        kept = _worth_keeping(rows, labels, signs, sums, is_able, space, rules)
        if done == _ROUNDS or not kept.any() or (is_settled and kept.all()):
            break
        numbers = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1).astype(np.int32)
        labels, old_lists, count = numbers[labels], numbers[lists], int(kept.sum())
        lists = _shortlists(rows.white, as_units(sums[kept]), space, threads)
        weights = np.einsum("ijk,ik->ij", lists[:, :, None] == old_lists[:, None, :], weights)
        before = labels
        for _ in range(_STEPS):
            mixture, r, kmes = _fit(rows, labels, lists, weights, count, space, rules, threads)
            odds = mixture.odds(rows, lists, r, kmes)
            labels, signs = _likeliest(lists, r, odds)
            weights = _pulls(r, odds, space)
        kme = np.abs(kmes[np.arange(total), odds.argmax(axis=1)])
        is_settled = int(np.sum(labels != before)) <= total // 1000
    if mixture is None or not kept.any():
        return Groups(np.full(total, -1, np.int32), signs, None)
    mixture.priors[~kept] = -np.inf
    return Groups(np.where(np.append(kept, False)[labels], labels, -1), signs, mixture)


def explained(profile: np.ndarray, others: np.ndarray, signed: bool) -> tuple[int, float, float]:
    """Of rows of length 1: the closest other, its correlation, and R^2 with the best second."""
    correlations = others @ profile
    closest = int((correlations if signed else np.abs(correlations)).argmax())
    r, between = float(correlations[closest]), others @ others[closest]
    rest = correlations - r * between
    if signed:
        r, rest = max(r, 0), np.maximum(rest, 0)
    added = np.square(rest) / np.maximum(1 - np.square(between), 1e-3)
    return closest, abs(r), r**2 + float(added.max())


def mean_correlation(sizes: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """Between the members of groups, from the squared lengths of their sums."""
    return np.clip((squares - sizes) / np.maximum(sizes * (sizes - 1.0), 1), 1e-6, 0.999)


def _gains(
    sizes: np.ndarray, squares: np.ndarray, counted: float | np.ndarray, among: float, space: Space
) -> np.ndarray:
    """The log-likelihood that groups gain by sharing one factor (Giada and Marsili 2001), less the
    nats that it takes to say which of so many rows are their members, and with what signs."""
    r, sizes = mean_correlation(sizes, squares), np.maximum(sizes, 1.0)
    likelihood = -(counted - 1) / 2 * (np.log1p((sizes - 1) * r) + (sizes - 1) * np.log1p(-r))
    cost = sizes * np.log(among / sizes) + (0 if space.signed else (sizes - 1) * math.log(2))
    return np.asarray(likelihood - np.maximum(cost, 10))  # A group of all must beat chance too.


def _has_core(labels: np.ndarray, kme: np.ndarray, count: int, space: Space) -> np.ndarray:
    """In a crowded study, hundreds of loose little groups beat chance, and mean nothing.

    A core is 4 members with a kME of 0.8, or 26 with 0.7, or 225 with 0.6.
    """
    cores = np.bincount(labels + 1, kme**14, count + 1)[1:]
    return cores >= 4 * (_CORE_KME * space.crowding) ** 14


def _worth_keeping(
    rows: Candidates,
    labels: np.ndarray,
    signs: np.ndarray,
    sums: np.ndarray,
    is_able: np.ndarray,
    space: Space,
    rules: Rules,
) -> np.ndarray:
    """The groups that beat chance, and neither repeat a better one nor mix two better ones."""
    count, total = len(sums), len(labels)
    sizes, squares = _sizes(labels, count), squares_of(sums_of(rows.white, labels, signs, count))
    counted = np.bincount(labels + 1, rows.counted, count + 1)[1:] / np.maximum(sizes, 1)
    # Where most rows are free, a group also pays for saying who is not in it: one nat a member.
    gains = _gains(sizes, squares, counted, max(total, math.e * (total - sizes.sum())), space)
    within = mean_correlation(sizes, squares)
    purities = np.sqrt(sizes * within / (1 + (sizes - 1) * within))  # Of a centre, as a factor.

    same = max(_SAME, rules.merge_at or 0)
    centres = as_floats(as_units(sums))
    order = np.argsort(-gains, kind="stable")
    kept: list[int] = []
    better = np.empty_like(centres)
    for group in order[(is_able & (gains > _LEAST_GAIN))[order]]:
        if kept:
            closest, r, share = explained(centres[group], better[: len(kept)], space.signed)
            if r >= same * purities[group] * purities[kept[closest]]:
                continue
            if space.crowding * share >= (same * purities[group]) ** 2:
                continue
        better[len(kept)] = centres[group]
        kept.append(group)
    return np.isin(np.arange(count), kept)


def _fit(
    rows: Candidates,
    labels: np.ndarray,
    lists: np.ndarray,
    weights: np.ndarray,
    count: int,
    space: Space,
    rules: Rules,
    threads: int,
) -> tuple[Mixture, np.ndarray, np.ndarray]:
    """The mixture, and the rows' whitened and plain correlations with their listed modules."""
    white, r = _correlations(rows.white, lists, weights, count, threads)
    plain, kme = white, r
    if space.whitening is not None:
        plain, kme = _correlations(rows.plain, lists, weights, count, threads)

    is_member = lists == labels[:, None]
    groups, z = lists[is_member], np.arctanh(space.strengths(r[is_member]))
    sizes, sampling = np.bincount(groups, minlength=count), 1 / (space.counted - 2)
    means = np.bincount(groups, z, count) / np.maximum(sizes, 1)
    scatter = np.bincount(groups, np.square(z - means[groups]), count)
    variances = (scatter + _PRIOR_MEMBERS * sampling) / (sizes + _PRIOR_MEMBERS - 1)
    variances = np.maximum(variances, 0.7 * sampling)
    free = max(len(labels) - sizes.sum(), len(labels) / 20)  # Being free always stays possible.
    with np.errstate(divide="ignore"):
        priors = np.log(np.where(sizes >= _FEWEST, sizes, 0) / free / (1 if space.signed else 2))
    priors -= np.log(variances / sampling) / 2
    min_kme = _MEMBER_KME * space.crowding if rules.min_kme is None else rules.min_kme
    parameters = np.array([priors, means, variances], np.float32)
    return Mixture(space, min_kme, plain, white, *parameters), r, kme


def _correlations(
    vectors: np.ndarray, lists: np.ndarray, weights: np.ndarray, count: int, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """The centres, and each vector's correlations with those it lists, less its part in them."""
    sums = sums_of(vectors, lists, weights, count)
    centres, squares = as_units(sums), squares_of(sums).astype(np.float32)[lists]
    products = _modules.correlate(vectors, centres, lists, threads) * np.sqrt(squares)
    rest = squares - 2 * products * weights + np.square(weights)
    return centres, (products - weights) / np.sqrt(np.maximum(rest, 1e-3 * squares + 1e-30))


def _pulls(r: np.ndarray, odds: np.ndarray, space: Space) -> np.ndarray:
    """The rows' weights in the centres of their listed modules. Close members weigh most.

    As far as the samples are dependent, a row also pulls at its other likely modules, so that
    neighbours with no gap between them drift to one peak. Otherwise each would keep whatever share
    of the slope the tree happened to give it.
    """
    strengths = space.strengths(r) * (odds > 0)
    relative = strengths / np.maximum(strengths.max(axis=1, keepdims=True), 1e-9)
    relative **= 2.5 / max(1 - space.independence, 0.01)
    return np.copysign(strengths**4 * relative * (relative > 0.01), r)


def _shortlists(vectors: np.ndarray, centres: np.ndarray, space: Space, threads: int) -> np.ndarray:
    length = min(_SHORTLIST, len(centres))
    return _modules.nearest(vectors, centres, not space.signed, length, threads)


def _likeliest(lists: np.ndarray, r: np.ndarray, odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's module, or -1, and its sign there."""
    best = np.arange(len(lists)), odds.argmax(axis=1)
    return np.where(odds[best] > 0, lists[best], -1), signs_of(r[best])


def _sizes(labels: np.ndarray, count: int) -> np.ndarray:
    return np.bincount(labels + 1, minlength=count + 1)[1:]
