"""What the methods share.

Each takes a `Training` and gives a `Fit`. Those that list features end in a ridge regression, and
group their list into modules.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError
from mstknn._support.progress import Update, each, part_of, unobserved
from mstknn.stats.statistics import orthonormal_basis, residuals
from mstknn.study.design import Design, Split
from mstknn.study.outcome import Outcome
from mstknn.study.survival import log_rank_scores

RISKS = ("low risk", "high risk")
_STARTS, _MOST_STEPS = 10, 100  # Of k-means.
_SAME = 1e-9  # Rows no farther apart than this share a module.

Item = TypeVar("Item")
Done = TypeVar("Done")


@dataclass(frozen=True)
class Training:
    """Samples by features, with their outcome and design. Samples are given by their numbers.

    A model has one score for two classes or survival, and otherwise one for each class.
    """

    X: np.ndarray
    outcome: Outcome
    design: Design

    @classmethod
    def of_labels(cls, X: np.ndarray, labels: np.ndarray, groups: Any = None) -> Self:
        """From class numbers, and anything that marks the samples of one subject."""
        classes = tuple(map(str, range(int(labels.max()) + 1)))
        subjects = None if groups is None else np.unique(groups, return_inverse=True)[1]
        return cls(X, Outcome("y", labels.astype(float), classes), Design(subjects))

    @property
    def samples(self) -> np.ndarray:
        return np.arange(len(self.X))

    @cached_property
    def labels(self) -> np.ndarray:
        """Each sample's class number, or for survival 1 if it had the event."""
        return self.outcome.labels

    @cached_property
    def squares(self) -> np.ndarray:
        """Each column's sum of squares."""
        return np.einsum("ij,ij->j", self.X, self.X)

    @property
    def is_survival(self) -> bool:
        return self.outcome.survival is not None

    @property
    def classes(self) -> tuple[str, ...]:
        """What a model can call a sample."""
        return RISKS if self.is_survival else self.outcome.classes

    @property
    def scored_classes(self) -> np.ndarray:
        """The class that each score speaks for."""
        return np.arange(len(self.classes)) if len(self.classes) > 2 else np.array([1])

    @property
    def score_count(self) -> int:
        return len(self.scored_classes)

    def on(self, samples: np.ndarray) -> Self:
        return type(self)(self.X[samples], self.outcome.on(samples), self.design.on(samples))

    def for_each_score(self) -> list[Self]:
        """Itself or, of several classes, each against the rest."""
        if self.score_count == 1:
            return [self]
        return [
            replace(self, outcome=Outcome(name, 1.0 * (self.labels == label), ("others", name)))
            for label, name in enumerate(self.classes)
        ]

    def unadjusted_targets(self, samples: np.ndarray) -> np.ndarray:
        """(scores, samples): 1 for a score's class and -1 for the rest, or the log-rank scores."""
        if self.outcome.survival is None:
            return np.where(self.labels[samples] == self.scored_classes[:, None], 1.0, -1.0)
        scores = log_rank_scores(self.outcome.survival.iloc[samples])
        return scores[None] / (scores.std() or 1)

    def targets(self, samples: np.ndarray) -> np.ndarray:
        """What each score should follow in these samples, known from them alone."""
        return self.adjusted(self.unadjusted_targets(samples), samples)

    def adjusted(self, rows: np.ndarray, samples: np.ndarray) -> np.ndarray:
        """Rows of values of these samples, centred and less their fit on covariates and cohorts."""
        centred = rows - rows.mean(axis=-1, keepdims=True)
        if not len(self.design.regressors):
            return centred
        return residuals(centred, orthonormal_basis(self.design.regressors[:, samples]))

    def threshold_weights(self, samples: np.ndarray) -> np.ndarray:
        """(scores, samples): the weights of the mean at which a score's threshold lies.

        That is midway between the means of a class and the rest, or for survival the plain mean.
        """
        if self.is_survival:
            return np.full((1, len(samples)), 1 / len(samples))
        members = self.labels[samples] == self.scored_classes[:, None]
        sizes = members.sum(axis=1, keepdims=True)
        return 0.5 / np.where(members, sizes, len(samples) - sizes)

    def class_sizes(self, samples: np.ndarray) -> np.ndarray:
        """The subjects in each class, or those with the event."""
        return self.design.on(samples).class_sizes(self.outcome.on(samples))

    def splits(self, folds: int, seed: int, samples: np.ndarray | None = None) -> list[Split]:
        """That many folds of the samples, or as many as the smallest class allows."""
        samples = self.samples if samples is None else samples
        design, outcome = self.design.on(samples), self.outcome.on(samples)
        if (fewest := int(design.class_sizes(outcome).min())) < 2:
            raise InputError("To be tuned in folds, each class needs two samples, or two subjects.")
        drawn = design.folds(outcome, min(folds, fewest), seed)
        splits = [(samples[train], samples[held_out]) for train, held_out in drawn]
        if design.subjects is not None and not all(self.class_sizes(t).all() for t, _ in splits):
            raise InputError(
                "With each subject's samples kept together, a fold leaves a class with nothing to "
                "train on. More subjects are needed."
            )
        return splits


def fold_numbers(splits: list[Split]) -> np.ndarray:
    """The fold, from 0, that holds each sample out."""
    folds = np.zeros(sum(map(len, splits[0])), int)
    for fold, (_, held_out) in enumerate(splits):
        folds[held_out] = fold
    return folds


@dataclass(frozen=True)
class Workers:
    """The threads that a method may use, and the function that it tells of its progress."""

    threads: int = 1
    update: Update = unobserved

    def part(self, number: int, count: int) -> Self:
        """For one of several steps that take about as long as each other."""
        return replace(self, update=part_of(self.update, number / count, 1 / count))

    def each(self, work: Callable[[Item], Done], items: Sequence[Item]) -> list[Done]:
        """One thread starts no pool, as it may be one of a pool's own."""
        if self.threads > 1:
            return each(work, items, self.threads, self.update)
        done = list[Done]()
        for item in items:
            self.update(len(done) / len(items))
            done.append(work(item))
        return done


class Predictor(Protocol):
    """A fitted model of some columns of X."""

    @property
    def columns(self) -> np.ndarray: ...

    def scores(self, X: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Fit:
    """What a method finds. `Signature` describes the tables."""

    final: Predictor  # Fitted to all samples. Its columns are the signature, best first.
    fold_models: Sequence[Predictor]
    frequencies: pd.DataFrame  # By column number, best first, for all that were ever chosen.
    tuning: pd.DataFrame
    chosen: dict[str, float]
    modules: int = 0  # How many to look for among the signature's features.


class Method(Protocol):
    def fold_models(
        self, training: Training, splits: list[Split], workers: Workers
    ) -> Sequence[Predictor]:
        """For each split, the model of its training samples, with every choice made on them."""

    def fit(self, training: Training, splits: list[Split], workers: Workers) -> Fit:
        """Those, and the final model."""


@dataclass(frozen=True)
class WeightedSum:
    """A linear score on some columns. It is positive for a case, or a high risk."""

    columns: np.ndarray
    weights: np.ndarray
    intercept: float

    def scores(self, X: np.ndarray) -> np.ndarray:
        return X[:, self.columns] @ self.weights + self.intercept


def spreads(X: np.ndarray) -> np.ndarray:
    """Each column's standard deviation, or 1 if it is constant."""
    return np.where(np.ptp(X, axis=0) > 0, X.std(axis=0), 1)


def unit(rows: np.ndarray) -> np.ndarray:
    """Each row centred and of length 1, or zeros if it is constant."""
    centred = rows - rows.mean(axis=-1, keepdims=True)
    lengths = np.sqrt(np.einsum("...i,...i", centred, centred))[..., None]
    return np.divide(centred, lengths, out=centred, where=lengths > 0)


def ridge(centred: np.ndarray, y: np.ndarray, penalty: float) -> np.ndarray:
    """(X'X + penalty I)^-1 X'y for centred X and y, by the smaller of X's two Gram matrices."""
    if centred.shape[1] > len(centred):
        return centred.T @ solve_shifted(centred @ centred.T, y, penalty)
    return solve_shifted(centred.T @ centred, centred.T @ y, penalty)


def solve_shifted(gram: np.ndarray, right: np.ndarray, penalty: float) -> np.ndarray:
    """(gram + penalty I)^-1 right. It overwrites `gram`."""
    least = 1e-14 * gram.trace()  # A smaller penalty is lost in rounding, and leaves it singular.
    gram.flat[:: len(gram) + 1] += max(penalty, least)
    return np.linalg.solve(gram, right)


def fit_ridge(
    training: Training, samples: np.ndarray, columns: np.ndarray, penalty: float, standardise: bool
) -> WeightedSum:
    """Ridge on these samples and columns, with its threshold at 0."""
    values = training.X[np.ix_(samples, columns)]
    spread = spreads(values) if standardise else 1
    centred = (values - values.mean(axis=0)) / spread
    weights = ridge(centred, training.targets(samples)[0], penalty) / spread
    if training.is_survival:  # Risks are compared across folds, so all take one unit.
        weights /= (values @ weights).std() or 1
    threshold = training.threshold_weights(samples)[0] @ values @ weights
    return WeightedSum(columns, weights, -float(threshold))


def find_modules(rows: np.ndarray, count: int, seed: int) -> np.ndarray:
    """k-means under the distance 1 - r: each row's module, numbered from 1 as they appear."""
    if not len(rows):
        return np.zeros(0, int)
    units, rng = unit(rows), np.random.default_rng(seed)
    tries = [_refined(units, _first_centres(units, count, rng)) for _ in range(_STARTS)]
    _, modules = max(tries, key=lambda attempt: attempt[0])
    return pd.factorize(modules)[0] + 1


def _first_centres(units: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """k-means++: a row is drawn by its distance from those drawn before."""
    chosen, distances = list[int](), np.full(len(units), 2.0)
    while len(chosen) < max(count, 1) and distances.any():
        chosen.append(rng.choice(len(units), p=distances / distances.sum()))
        distances = np.minimum(distances, 1 - units @ units[chosen[-1]])
        distances[distances < _SAME] = 0
    return units[chosen]


def _refined(units: np.ndarray, centres: np.ndarray) -> tuple[float, np.ndarray]:
    """The rows' total correlation with their centres, and their modules."""
    modules = np.full(len(units), -1)
    for _ in range(_MOST_STEPS):
        correlations = units @ centres.T
        modules, before = correlations.argmax(axis=1), modules
        if np.array_equal(modules, before):
            break
        centres = unit((modules == np.unique(modules)[:, None]) @ units)
    return round(float(correlations.max(axis=1).sum()), 9), modules
