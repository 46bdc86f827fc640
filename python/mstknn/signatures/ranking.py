"""`method="srda"`, or any ranking: the consensus of its lists, at an accurate and stable size.

A list holds column numbers as int32, best first, and may stop short of the size asked for. How
much lists differ is measured as by Jurman et al. (2008).
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from mstknn._signatures import canberra_sums
from mstknn._support.messages import InputError
from mstknn._support.options import whole_number
from mstknn.signatures.training import (
    Fit,
    Training,
    WeightedSum,
    Workers,
    fit_ridge,
    ridge,
    solve_shifted,
    spreads,
)
from mstknn.stats.survival import concordance
from mstknn.study.design import Split

SIZES = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)
OUTER_SAVING = 10  # Within an outer fold, the repeats are this many times fewer.

# Each feature's importance in some samples, given their numbers and the penalty of the ridge.
Ranker = Callable[[Training, np.ndarray, float], np.ndarray]


@dataclass(frozen=True, kw_only=True)
class RankingMethod:
    size: int | None
    penalty: Sequence[float]  # Of the ridge that is fitted to the lists. One of them is chosen.
    repeats: int
    standardise: bool
    inner_folds: int
    seed: int
    ranker: Ranker

    def fold_models(
        self, training: Training, splits: list[Split], workers: Workers
    ) -> list[WeightedSum]:
        sizes = [self.size] if self.size else self._sizes(training)
        quicker = replace(self, repeats=math.ceil(self.repeats / OUTER_SAVING))
        return workers.each(
            lambda split: quicker._consensus(training, split[0], sizes, Workers())[0], splits
        )

    def fit(self, training: Training, splits: list[Split], workers: Workers) -> Fit:
        final, frequencies, tuning, chosen = self._consensus(
            training, training.samples, self._sizes(training), workers.part(0, 2)
        )
        modules = min(round(math.sqrt(chosen["size"] / 2)), 8)
        folds = self.fold_models(training, splits, workers.part(1, 2))
        return Fit(final, folds, frequencies, tuning, chosen, modules)

    def _sizes(self, training: Training) -> list[int]:
        return sorted({min(size, training.X.shape[1]) for size in (*SIZES, self.size or 1)})

    def _consensus(
        self, training: Training, train: np.ndarray, sizes: list[int], workers: Workers
    ) -> tuple[WeightedSum, pd.DataFrame, pd.DataFrame, dict[str, float]]:
        """The model of these samples, with the `frequencies`, `tuning` and `chosen` of a Fit."""
        features, subjects = training.X.shape[1], training.class_sizes(train)[:, None]
        lists, curves = {}, []
        for number, penalty in enumerate(self.penalty):
            repeat = partial(self._repeat, training, train, penalty, sizes)
            step = workers.part(number, len(self.penalty))
            results = step.each(repeat, seeds(self.seed, self.repeats))
            lists[penalty] = [ranked for fold_lists, _ in results for ranked in fold_lists]
            errors = np.mean([class_errors for _, class_errors in results], axis=0)
            variances = errors * (1 - errors) / subjects  # As if each subject were one trial.
            curve = {
                "penalty": penalty,
                "size": sizes,
                "balanced_error": errors.mean(axis=0),
                "standard_error": np.sqrt(variances.sum(axis=0)) / len(errors),
                "instability": instabilities(lists[penalty], features, sizes),
            }
            curves.append(pd.DataFrame(curve))
        tuning = pd.concat(curves, ignore_index=True)
        penalty, size = choose(tuning[tuning["size"] == self.size] if self.size else tuning)
        columns, shares, places = consensus(lists[penalty], features, size)
        model = fit_ridge(training, train, columns[:size], penalty, self.standardise)
        frequencies = pd.DataFrame({"frequency": shares, "mean_position": places}, columns)
        return model, frequencies, tuning, {"penalty": penalty, "size": size}

    def _repeat(
        self, training: Training, samples: np.ndarray, penalty: float, sizes: list[int], seed: int
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """One cross-validation: each fold's list, and each class's error at each size."""
        lists, scores = [], np.zeros((len(sizes), len(training.X)))
        for train, held_out in training.splits(self.inner_folds, seed, samples):
            ranked = top_list(self.ranker(training, train, penalty), sizes[-1])
            lists.append(ranked)
            values = training.X.take(ranked, axis=1)
            values -= values[train].mean(axis=0)
            if self.standardise:
                values /= spreads(values[train])
            known, y = values[train], training.targets(train)[0]
            fitted = np.array(
                [values[:, :size] @ ridge(known[:, :size], y, penalty) for size in sizes]
            )
            thresholds = fitted[:, train] @ training.threshold_weights(train).T
            scores[:, held_out] = fitted[:, held_out] - thresholds
        return lists, _class_errors(scores[:, samples], training, samples)


def _class_errors(scores: np.ndarray, training: Training, samples: np.ndarray) -> np.ndarray:
    """The shares of controls and of cases called wrongly, or for survival 1 minus the C-index."""
    if training.outcome.survival is not None:
        survival = training.outcome.survival.iloc[samples]
        return 1 - concordance(scores, survival["time"], survival["event"])[None]
    called, is_case = scores > 0, training.labels[samples] == 1
    return np.array([called[:, ~is_case].mean(axis=1), (~called[:, is_case]).mean(axis=1)])


def seeds(seed: int, count: int) -> list[int]:
    """Independent seeds that follow from one."""
    return np.random.SeedSequence(seed).generate_state(count).tolist()


def choose(tuning: pd.DataFrame) -> tuple[float, int]:
    """The penalty of the best error, and its most stable size within one standard error of that."""
    best = tuning.iloc[tuning["balanced_error"].argmin()]
    bound = best["balanced_error"] + best["standard_error"]
    near = tuning[(tuning["penalty"] == best["penalty"]) & (tuning["balanced_error"] <= bound)]
    return float(best["penalty"]), int(near["size"].iloc[near["instability"].argmin()])


def srda_ranker(X: np.ndarray, standardise: bool) -> Ranker:
    """SRDA's |w|, where it can from one Gram matrix for all training sets.

    Centring a set's block of that matrix takes out every trace of the other samples.
    """

    def afresh(training: Training, train: np.ndarray, alpha: float) -> np.ndarray:
        centred = X[train] - X[train].mean(axis=0)
        if standardise:
            centred /= spreads(centred)
        return np.abs(ridge(centred, training.targets(train)[0], alpha))

    if standardise or X.shape[1] <= len(X):
        return afresh
    shifted = X - X.mean(axis=0)
    gram = shifted @ shifted.T

    def from_gram(training: Training, train: np.ndarray, alpha: float) -> np.ndarray:
        block = gram[np.ix_(train, train)]
        block -= block.mean(axis=0)
        block -= block.mean(axis=1, keepdims=True)
        dual = np.zeros(len(X))
        dual[train] = solve_shifted(block, training.targets(train)[0], alpha)
        dual[train] -= dual[train].mean()
        return np.abs(dual @ shifted)

    return from_gram


def top_list(importances: np.ndarray, size: int) -> np.ndarray:
    """The best columns, earlier ones winning ties. One of no importance is never listed."""
    cut = np.partition(importances, -size)[-size] if size < len(importances) else 0
    best = np.flatnonzero(importances >= cut if cut > 0 else importances > 0)
    return best[np.argsort(-importances[best], kind="stable")[:size]].astype(np.int32)


def canberra_stability(positions: Sequence[Sequence[int]] | np.ndarray, size: int) -> float:
    """How much the top `size` of rankings differ: 0 if not at all, about 1 if at random.

    Parameters
    ----------
    positions : rankings by features
        Each row gives every feature's place, from 1.
    size : int
        How many of the best places count.

    Returns
    -------
    float

    Examples
    --------
    >>> mstknn.signatures.canberra_stability([[1, 2, 3, 4], [1, 2, 4, 3]], size=2)
    0.0
    """
    places = np.asarray(positions)
    is_table = places.ndim == 2 and len(places) >= 2
    if not is_table or (np.sort(places) != np.arange(1, places.shape[1] + 1)).any():
        raise InputError("positions needs two or more rows, each with every place from 1 once.")
    size = whole_number("`size`", size, 1, places.shape[1])
    lists = list(np.argsort(places).astype(np.int32))
    return float(instabilities(lists, places.shape[1], [size])[0])


def instabilities(lists: list[np.ndarray], features: int, sizes: Sequence[int]) -> np.ndarray:
    """For each size, the lists' mean Canberra distance over that of random ones."""
    pairs = len(lists) * (len(lists) - 1) / 2
    expected = [_expected_distance(features, size) or 1 for size in sizes]
    return canberra_sums(lists, features, sizes) / pairs / expected


def _expected_distance(features: int, size: int) -> float:
    places = np.arange(1, size + 1)
    harmonic = np.cumsum(1 / np.arange(1, 2 * size + 2))
    # For each place v up to size + 1, the sum over u < v of (v - u) / (v + u).
    later = np.append(places, size + 1)
    to_earlier = 2 * later * (harmonic[2 * later - 2] - harmonic[later - 1]) - (later - 1)
    return float(2 * (to_earlier[:-1].sum() + (features - size) * to_earlier[-1]) / features)


def consensus(
    lists: list[np.ndarray], features: int, size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The columns seen in some top `size`, with the share of lists and their mean place in those.

    The most frequent come first, and among them the best placed.
    """
    columns = np.concatenate([ranked[:size] for ranked in lists])
    places = np.concatenate([np.arange(1, len(ranked[:size]) + 1) for ranked in lists])
    counts = np.bincount(columns, minlength=features)
    seen = np.flatnonzero(counts)
    means = np.bincount(columns, places, features)[seen] / counts[seen]
    order = np.lexsort((means, -counts[seen]))
    return seen[order], counts[seen][order] / len(lists), means[order]
