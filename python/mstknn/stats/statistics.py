"""Ranks, covariates, permutation tests and their corrections, for the engine and all analyses."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

LEVEL = 0.05  # Up to which an adjusted p-value counts as more than chance.
TIE = 1e-12  # Strengths, which are the sizes of correlations, are equal if they are this close.


def centred_ranks(values: np.ndarray) -> np.ndarray:
    """Each row as 2 * rank - (m + 1), ties averaged; zeros if it is constant or not finite."""
    # Not SciPy's rankdata: importing it would add 0.5 s and 45 MB to cluster and screen.
    count, order = np.shape(values)[-1], np.argsort(values, axis=-1)
    ordered, places = np.take_along_axis(np.asarray(values), order, -1), np.arange(count)
    starts = np.ones(order.shape, bool)
    starts[..., 1:] = ordered[..., 1:] != ordered[..., :-1]
    below = np.maximum.accumulate(starts * places, axis=-1)
    above = np.maximum.accumulate(np.roll(starts, -1, -1)[..., ::-1] * places, axis=-1)[..., ::-1]
    ranks = np.empty(order.shape)
    np.put_along_axis(ranks, order, below - above, -1)
    return np.where(np.isfinite(values).all(axis=-1, keepdims=True), ranks, 0.0)


def normal_scores(values: np.ndarray) -> np.ndarray:
    """Each row's ranks as quantiles of the normal distribution, centred."""
    from scipy.special import ndtri

    scores = ndtri(0.5 + centred_ranks(values) / (2 * (values.shape[-1] + 1)))
    return scores - scores.mean(axis=-1, keepdims=True)


def orthonormal_basis(covariates: np.ndarray) -> np.ndarray:
    """Orthonormal rows that span the centred rows of `covariates`, however redundant they are."""
    if not len(covariates):
        return covariates
    _, lengths, basis = np.linalg.svd(covariates - covariates.mean(axis=1, keepdims=True), False)
    return basis[lengths > 1e-9 * lengths[0]]


def residuals(centred: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """What the basis leaves of each row: zeros if that is next to nothing, as in the core."""
    left = centred - centred @ basis.T @ basis
    return left * (_squares(left) > 1e-12 * _squares(centred))[..., None]


def less_fit(block: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Rows less their fit on the basis. One that it explains wholly becomes exactly constant."""
    with np.errstate(invalid="ignore"):
        means = block.mean(axis=1, keepdims=True)
        return means + residuals(block - means, basis)


def cosines(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The correlations of centred rows, paired or broadcast; NaN where one is all zeros."""
    with np.errstate(invalid="ignore"):
        return np.einsum("...i,...i", left, right) / np.sqrt(_squares(left) * _squares(right))


def p_of_terms(rows: np.ndarray, terms: np.ndarray, held: np.ndarray) -> np.ndarray:
    """For each row, the F test of what `terms` explain of it beyond `held`."""
    from scipy.special import fdtrc

    centred = rows - rows.mean(axis=1, keepdims=True)
    bases = [orthonormal_basis(some) for some in (held, np.vstack([held, terms]))]
    before, after = ((residuals(centred, basis) ** 2).sum(axis=1) for basis in bases)
    added, freedom = len(bases[1]) - len(bases[0]), rows.shape[1] - len(bases[1]) - 1
    with np.errstate(all="ignore"):
        return np.asarray(fdtrc(added, freedom, (before - after) * freedom / (after * added)))


def widening(subjects: np.ndarray | None) -> float:
    """By how much an error grows if the samples of each subject are as alike as can be."""
    if subjects is None:
        return 1.0
    return float(np.sqrt(np.square(np.bincount(subjects)).sum() / len(subjects)))


def varies_within(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """For each sample, whether its group has more than one value."""
    return pd.Series(values).groupby(groups).transform("nunique").to_numpy() > 1


def auc(ranks: np.ndarray, is_case: np.ndarray) -> np.ndarray:
    """From centred ranks: the chance that a case lies above a control, ties counting half."""
    return 0.5 + ranks[..., is_case].sum(axis=-1) / (2 * is_case.sum() * (~is_case).sum())


def permutations(
    samples: int, count: int, rng: np.random.Generator, blocks: np.ndarray | None = None
) -> np.ndarray:
    """(count, samples) random orders, which move samples only within their blocks."""
    orders = np.tile(np.arange(samples), (count, 1))
    for block in [None] if blocks is None else np.unique(blocks):
        columns = slice(None) if blocks is None else blocks == block
        orders[:, columns] = rng.permuted(orders[:, columns], axis=1)
    return orders


def permutation_p(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    """(1 + the null values that are at least as large) / (1 + all of them)."""
    return (1 + len(null) - np.sort(null).searchsorted(observed)) / (1 + len(null))


def benjamini_hochberg(p: np.ndarray) -> np.ndarray:
    """The adjusted p-values, in the order given."""
    # Not SciPy's: importing scipy.stats takes as long as a small job.
    falling = np.argsort(p)[::-1]
    scaled = np.asarray(p, float)[falling] * len(p) / np.arange(len(p), 0, -1)
    return np.minimum.accumulate(scaled)[np.argsort(falling)]


def to_reach(
    strengths: np.ndarray, freedom: int, is_exact: bool, inflation: float = 1.0
) -> np.ndarray:
    """What a shuffle must reach to do as well as correlations with these degrees of freedom.

    Shuffles that are not exact gave up to 6.5% of false alarms in small studies, so against those
    a strength loses one degree of freedom. `inflation` is how many times more widely chance
    scatters the real correlations than those of the shuffles.
    """
    if not is_exact:
        stretched = np.arctanh(np.minimum(strengths, 1 - 1e-15))
        strengths = np.tanh(stretched * np.sqrt(1 - 1 / freedom))
    return strengths / inflation - TIE


@dataclass(frozen=True)
class Null:
    """A marker's best strength over all nodes, and that of each of its shuffles.

    A node may be a row, a pair or the profile of a module. Markers share their shuffles, and
    `in_one_family` gives each the scores that correct for them all.
    """

    observed: float
    maxima: np.ndarray
    freedom: int
    is_exact: bool
    inflation: float = 1.0
    family_scores: np.ndarray = field(default_factory=lambda: np.empty(0))  # In rising order.

    def p(self, strengths: np.ndarray) -> np.ndarray:
        """The chance that any node does as well with any shuffled marker of the family."""
        needed = to_reach(strengths, self.freedom, self.is_exact, self.inflation)
        count = len(self.family_scores)
        p = (1 + count - self.family_scores.searchsorted(self.score(needed, needed))) / (1 + count)
        return np.where(np.isnan(strengths), np.nan, p)

    @cached_property
    def threshold(self) -> float:
        """The strength that a node must exceed to be significant, or 1 if none can be."""
        low, high = 0.0, 1.0
        for _ in range(54):
            middle = (low + high) / 2
            low, high = (low, middle) if self.p(np.array(middle)) <= LEVEL else (middle, high)
        return low

    def score(self, needed: np.ndarray, strengths: np.ndarray) -> np.ndarray:
        """A strength as all markers can compare it: how many of its marker's maxima it beats.

        A fraction that grows with its z breaks the ties, of which there are many at the top.
        """
        # The real best is tied with whatever lies within TIE, as a shuffle's best is.
        best = to_reach(np.array(self.observed), self.freedom, self.is_exact, self.inflation)
        z = np.maximum(strengths, 0) * np.sqrt(self.freedom)
        return np.sort(np.append(self.maxima, best + TIE)).searchsorted(needed) + z / (1 + z)


def in_one_family(nulls: Sequence[Null | None]) -> list[Null | None]:
    """Westfall and Young's least p over the markers. None is a marker that is not tested."""
    scores = [null.score(null.maxima - TIE, null.maxima) for null in nulls if null]
    return [null and replace(null, family_scores=np.sort(np.max(scores, axis=0))) for null in nulls]


def _squares(rows: np.ndarray) -> np.ndarray:
    return np.einsum("...i,...i", rows, rows)
