"""The modules of vectors that fit in memory: a tree, its best cut, and rounds of refinement.

A module's members share one factor, and a free row is a random direction.
"""

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np

from mstknn import _modules
from mstknn.modules.vectors import (
    Space,
    as_floats,
    as_units,
    in_batches,
    signs_of,
    squares_of,
    sums_of,
)

_SAME = 0.85  # A module adds nothing if one or two better ones predict its factor so well.
_RIVALS = 24  # Those are sought among so many of the closest.
_LEAST_GAIN = math.log(20)  # Odds of 20 to 1 against chance, however the members were picked.
_FEWEST = 3  # Members of a group, before the least size is applied.
_EXACT_BELOW = 1024  # So few groups are all compared with each other.
_ROUNDS, _STEPS = 8, 3  # Each round drops modules and makes new shortlists, and then takes steps.
_SHORTLIST = 6  # A row is weighed only for this many modules, those that it correlates with most.
_PRIOR_MEMBERS = 4  # A module's spread counts that of pure sampling error as this many members.
_MEMBER_KME, _CORE_KME = 0.5, 0.8  # What a crowded study asks of a member, and of a core.
# The up and down members are two modules if each side has so many, and their factors mirror each
# other less closely than this. Luminal and basal genes of breast tumours do so at 0.92.
_SIDE_MEMBERS, _MIRRORED = 25, 0.95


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

    space: Space
    plain: np.ndarray
    white: np.ndarray
    counted: np.ndarray

    @classmethod
    def of(cls, vectors: np.ndarray, space: Space) -> "Candidates":
        """A row that varies in few samples agrees with another by chance more easily.

        One over the sum of a row's fourth powers is the number of samples that it varies in.
        """
        peaks = in_batches(lambda s: squares_of(np.square(as_floats(vectors[s]))), *vectors.shape)
        counted = np.minimum(space.counted, 5 / np.concatenate(peaks).clip(1e-9))
        return cls(space, vectors, space.whitened(vectors), counted.astype(np.float32))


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
        shortfall = np.minimum(np.arctanh(strengths) - self.means.take(lists), 0)
        unlikeness = np.square(shortfall) / (2 * self.variances.take(lists))
        odds = evidence + self.priors.take(lists) - unlikeness
        is_close = np.maximum(np.sign(r) * kme, strengths) >= self.min_kme
        return np.where(is_close & (strengths > 0), odds, -1)


@dataclass(frozen=True)
class Groups:
    """The modules of some vectors."""

    labels: np.ndarray  # -1 for a free vector. Some numbers may be unused.
    signs: np.ndarray
    mixture: Mixture
    opposites: np.ndarray  # For each module of the mixture, the label of its members of sign -1.

    def assign(self, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The label and the sign of vectors that took no part in fitting."""
        mixture = self.mixture
        rows = Candidates.of(vectors, mixture.space)
        lists = rows.space.nearest(rows.white, mixture.white, _SHORTLIST)
        r = _modules.correlate(rows.white, mixture.white, lists, 1)
        kme = _modules.correlate(rows.plain, mixture.plain, lists, 1)
        labels, signs, _ = _likeliest(lists, r, kme, mixture.odds(rows, lists, r, kme))
        return np.where((signs < 0) & (labels >= 0), self.opposites[labels], labels), signs


def find_groups(rows: Candidates, neighbours: np.ndarray, rules: Rules) -> Groups | None:
    """Cut the tree where the groups' gains have the largest sum, and refine those.

    Centres move to where their members are densest, and rows to their likeliest module.
    """
    total, space = len(rows.white), rows.space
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
        kept = _worth_keeping(rows, labels, signs, sums, is_able, rules)
        if done == _ROUNDS or not kept.any() or (is_settled and kept.all()):
            break
        numbers = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1).astype(np.int32)
        labels, old_lists, count = numbers[labels], numbers[lists], int(kept.sum())
        lists = space.nearest(rows.white, as_units(sums[kept]), _SHORTLIST)
        weights = np.einsum("ijk,ik->ij", lists[:, :, None] == old_lists[:, None, :], weights)
        before = labels
        for _ in range(_STEPS):
            mixture, r, kmes = _fit(rows, labels, lists, weights, count, rules)
            odds = mixture.odds(rows, lists, r, kmes)
            labels, signs, kme = _likeliest(lists, r, kmes, odds)
            weights = _pulls(r, odds, space)
        is_settled = int(np.sum(labels != before)) <= total // 1000
    if mixture is None or not kept.any():
        return None
    mixture.priors[~kept] = -np.inf
    labels, signs, _ = _likeliest(lists, r, kmes, mixture.odds(rows, lists, r, kmes))
    opposites = np.arange(count) + count * _has_two_factors(rows, labels, signs, count, rules)
    labels = np.where((signs < 0) & (labels >= 0), opposites[labels], labels)
    return Groups(labels, signs, mixture, opposites)


def explained(
    profiles: np.ndarray, others: np.ndarray, lists: np.ndarray, signed: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of the others that each vector lists: the closest, its |r|, and R^2 with the best second."""
    correlations = _modules.correlate(profiles, others, lists, 1)
    best = np.arange(len(lists)), (correlations if signed else np.abs(correlations)).argmax(axis=1)
    r, between = correlations[best], _modules.correlate(others[lists[best]], others, lists, 1)
    rest = correlations - r[:, None] * between
    if signed:
        r, rest = np.maximum(r, 0), np.maximum(rest, 0)
    added = np.square(rest) / np.maximum(1 - np.square(between), 1e-3)
    return lists[best], np.abs(r), np.square(r) + added.max(axis=1)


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


def _purities(sizes: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """How well the mean of each group's members correlates with the factor that they share."""
    within = mean_correlation(sizes, squares)
    return np.asarray(np.sqrt(sizes * within / (1 + (sizes - 1) * within)))


def _has_two_factors(
    rows: Candidates, labels: np.ndarray, signs: np.ndarray, count: int, rules: Rules
) -> np.ndarray:
    """The modules whose two sides are opposed programmes, and clearly no mirror images."""
    sides = np.where(labels < 0, -1, 2 * labels + (signs < 0))
    sizes, sums = _sizes(sides, 2 * count), sums_of(rows.plain, sides, signs, 2 * count)
    squares = squares_of(sums) + 1e-30
    r = np.einsum("ij,ij->i", sums[::2], sums[1::2]) / np.sqrt(squares[::2] * squares[1::2])
    if_mirrored = _purities(sizes, squares).reshape(-1, 2).prod(axis=1)
    is_large = sizes.reshape(-1, 2).min(axis=1) >= max(_SIDE_MEMBERS, rules.min_size)
    shortfall = np.arctanh(if_mirrored) - np.arctanh(rows.space.strengths(r))  # In Fisher's z.
    is_clear = shortfall * math.sqrt(rows.space.counted) > 3
    return np.asarray(is_large & is_clear & (r < _MIRRORED * if_mirrored))


def _worth_keeping(
    rows: Candidates,
    labels: np.ndarray,
    signs: np.ndarray,
    sums: np.ndarray,
    is_able: np.ndarray,
    rules: Rules,
) -> np.ndarray:
    """The groups that beat chance, and neither repeat a better one nor mix two better ones."""
    count, total, space = len(sums), len(labels), rows.space
    sizes, squares = _sizes(labels, count), squares_of(sums_of(rows.white, labels, signs, count))
    counted = np.bincount(labels + 1, rows.counted, count + 1)[1:] / np.maximum(sizes, 1)
    # Where most rows are free, a group also pays for saying who is not in it: one nat a member.
    gains = _gains(sizes, squares, counted, max(total, math.e * (total - sizes.sum())), space)
    is_able = is_able & (gains > _LEAST_GAIN)
    if not is_able.any():
        return is_able

    able, same = np.flatnonzero(is_able), max(_SAME, rules.merge_at or 0)
    able = able[np.argsort(-gains[able], kind="stable")]
    centres, purities = as_units(sums[able]), _purities(sizes, squares)[able]
    rivals = space.nearest(centres, centres, _RIVALS)
    is_better, kept = rivals < np.arange(len(able))[:, None], np.ones(len(able), bool)
    while True:  # Only a group that is kept can displace another. The best ones settle first.
        lists = np.where(is_better & kept[rivals], rivals, np.int32(-1))
        closest, r, share = explained(centres, centres, lists, space.signed)
        is_repeat = r >= same * purities * purities[closest]
        is_mix = space.crowding * share >= np.square(same * purities)
        before, kept = kept, ~(is_repeat | is_mix)
        if (kept == before).all():
            return np.isin(np.arange(count), able[kept])


def _fit(
    rows: Candidates,
    labels: np.ndarray,
    lists: np.ndarray,
    weights: np.ndarray,
    count: int,
    rules: Rules,
) -> tuple[Mixture, np.ndarray, np.ndarray]:
    """The mixture, and the rows' whitened and plain correlations with their listed modules."""
    space = rows.space
    white, r = _correlations(rows.white, lists, weights, count, space.threads)
    plain, kme = white, r
    if space.whitening is not None:
        plain, kme = _correlations(rows.plain, lists, weights, count, space.threads)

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
    centres, squares = as_units(sums), squares_of(sums).astype(np.float32).take(lists)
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
    strongest = reduce(np.maximum, strengths.T).clip(1e-9)  # Far quicker than along short rows.
    power = 2.5 / max(1 - space.independence, 0.01)
    relative = strengths / strongest[:, None]
    is_pulling = relative > 0.01 ** (1 / power)
    shares = np.where(is_pulling, relative, 1) ** power * is_pulling
    return np.copysign(np.square(np.square(strengths)) * shares, r)


def _likeliest(
    lists: np.ndarray, r: np.ndarray, kme: np.ndarray, odds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's module, or -1, with its sign and its |kME| there."""
    best = np.arange(len(lists)), odds.argmax(axis=1)
    return np.where(odds[best] > 0, lists[best], -1), signs_of(r[best]), np.abs(kme[best])


def _sizes(labels: np.ndarray, count: int) -> np.ndarray:
    return np.bincount(labels + 1, minlength=count + 1)[1:]
