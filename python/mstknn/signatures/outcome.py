"""What a signature predicts: two classes, several, or survival."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn.signatures.linear import standard_error
from mstknn.stats.folds import Split, class_sizes, draw_folds, shuffled_labels
from mstknn.study.survival import log_rank_scores

RISKS = ("low risk", "high risk")


@dataclass(frozen=True)
class Outcome:
    labels: np.ndarray  # Each sample's place in `classes`, or for survival 1 if it had the event.
    subjects: np.ndarray | None = None
    classes: tuple[str, ...] = ("control", "case")
    survival: pd.DataFrame | None = None  # Time and event. The classes are then RISKS.

    @classmethod
    def of_survival(cls, survival: pd.DataFrame, subjects: np.ndarray | None) -> Self:
        return cls(survival["event"].to_numpy(int), subjects, RISKS, survival)

    @property
    def is_case(self) -> np.ndarray:
        return self.labels == 1

    @property
    def sizes(self) -> np.ndarray:
        """The subjects in each class, or those with the event."""
        sizes = class_sizes(self.labels, self.subjects)
        return sizes if self.survival is None else sizes[1:]

    @property
    def fewest(self) -> int:
        return int(self.sizes.min())

    @property
    def guessing_spread(self) -> float:
        """The standard deviation of the balanced error, or of the C-index, under guessing."""
        if self.survival is not None:
            return 1 / (3 * math.sqrt(self.fewest))  # Half that of Kendall's tau.
        return standard_error(np.full(len(self.sizes), 1 / len(self.sizes)), self.sizes)

    def on(self, samples: np.ndarray) -> Self:
        subjects = None if self.subjects is None else self.subjects[samples]
        survival = None if self.survival is None else self.survival.iloc[samples]
        return replace(self, labels=self.labels[samples], subjects=subjects, survival=survival)

    def shuffled(self, rng: np.random.Generator) -> Self:
        if self.survival is None:
            return replace(self, labels=shuffled_labels(self.labels, self.subjects, rng))
        _, first, kinds = np.unique(self.survival.to_numpy(), True, True, axis=0)
        order = first[shuffled_labels(kinds.ravel(), self.subjects, rng)]
        return self.of_survival(self.survival.iloc[order], self.subjects)

    def targets(self, samples: np.ndarray) -> np.ndarray:
        """What each of a model's scores should follow in these samples, known from them alone.

        That is the log-rank scores, or 1 for the cases, or for each of several classes 1 for it.
        """
        if self.survival is not None:
            return log_rank_scores(self.survival.iloc[samples])[None]
        scored = np.arange(len(self.classes)) if len(self.classes) > 2 else np.array([1])
        return (self.labels[samples] == scored[:, None]).astype(float)

    def splits(self, folds: int, seed: int, samples: np.ndarray | None = None) -> list[Split]:
        """That many folds of the samples, or as many as the smallest class allows."""
        if samples is not None:
            return [(samples[a], samples[b]) for a, b in self.on(samples).splits(folds, seed)]
        if self.fewest < 2:
            raise InputError("To be tuned in folds, each class needs two samples, or two subjects.")
        splits = draw_folds(self.labels, self.subjects, min(folds, self.fewest), seed)
        if any(self.on(train).fewest == 0 for train, _ in splits):
            raise InputError(
                "With each subject's samples kept together, a fold leaves a class with nothing to "
                "train on. More subjects are needed."
            )
        return [(train, held_out) for train, held_out in splits if len(held_out)]


def fold_numbers(splits: list[Split]) -> np.ndarray:
    """The fold, from 0, that holds each sample out."""
    folds = np.zeros(sum(map(len, splits[0])), int)
    for fold, (_, held_out) in enumerate(splits):
        folds[held_out] = fold
    return folds


def seeds(seed: int, count: int) -> list[int]:
    return np.random.SeedSequence(seed).generate_state(count).tolist()
