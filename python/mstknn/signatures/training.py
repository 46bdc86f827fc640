"""What every method takes and gives: a `Training`, and a `Fit`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from threading import Event
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.progress import Monitor, Update, each
from mstknn.stats.statistics import orthonormal_basis, residuals
from mstknn.study.design import Design
from mstknn.study.design import Split as Split
from mstknn.study.outcome import Outcome
from mstknn.study.survival import log_rank_scores

RISKS = ("low risk", "high risk")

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
    """The threads that a method may use, and where it shows its progress.

    Work that is itself one of several parallel pieces has no monitor, and gives up at `stop`.
    """

    threads: int = 1
    monitor: Monitor | None = None
    stop: Event | None = None

    @contextmanager
    def stage(self, name: str) -> Iterator[Update]:
        if self.monitor is None:
            self._check_stop()
            yield self._check_stop
        else:
            with self.monitor.stage(name) as update:
                yield update

    def each(
        self,
        stage: str,
        work: Callable[[Item], Done],
        items: Sequence[Item],
        stop: Event | None = None,
    ) -> list[Done]:
        """`stop` is set after Ctrl-C or an error, for the workers within the pieces."""
        if self.monitor is not None:
            with self.monitor.stage(stage) as update:
                return each(work, items, self.threads, update, stop)
        done = []
        for item in items:
            self._check_stop()
            done.append(work(item))
        return done

    def _check_stop(self, share: float = 0) -> None:
        if self.stop and self.stop.is_set():
            raise InterruptedError


class Predictor(Protocol):
    """A fitted model of some columns of X."""

    @property
    def columns(self) -> np.ndarray: ...

    def scores(self, X: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True)
class Fit:
    """A method's whole work. `Signature` describes the tables."""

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
