"""Folds that adapt to small classes."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mstknn._support.errors import InputError
from mstknn.stats.folds import Split, class_sizes, shuffled_labels, stratified_folds


@dataclass(frozen=True)
class Labels:
    is_case: np.ndarray
    subjects: np.ndarray | None = None

    def on(self, samples: np.ndarray) -> Self:
        subjects = None if self.subjects is None else self.subjects[samples]
        return type(self)(self.is_case[samples], subjects)

    def shuffled(self, rng: np.random.Generator) -> Self:
        return type(self)(shuffled_labels(self.is_case, self.subjects, rng), self.subjects)

    @property
    def sizes(self) -> np.ndarray:
        return class_sizes(self.is_case, self.subjects)

    @property
    def fewest(self) -> int:
        return int(self.sizes.min())

    def splits(self, folds: int, seed: int, samples: np.ndarray | None = None) -> list[Split]:
        """That many folds of the samples, or as many as the smaller class allows."""
        if samples is not None:
            return [(samples[a], samples[b]) for a, b in self.on(samples).splits(folds, seed)]
        most = max(min(folds, self.fewest), 2)
        splits = stratified_folds(self.is_case, self.subjects, most, seed)
        if any(self.is_case[train].all() or not self.is_case[train].any() for train, _ in splits):
            raise InputError(
                "With each subject's samples kept together, a fold leaves only one class to train "
                "on. More subjects are needed."
            )
        return [(train, held_out) for train, held_out in splits if len(held_out)]


def seeds(seed: int, count: int) -> list[int]:
    return np.random.SeedSequence(seed).generate_state(count).tolist()
