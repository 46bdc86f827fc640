"""What a study's rows are to track: a number, classes or a survival time."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError, counted, listing
from mstknn.study.classes import class_codes, refuse_respelled, spoken, two_classes
from mstknn.study.settings import Classes
from mstknn.study.survival import log_rank_scores


@dataclass(frozen=True)
class Outcome:
    """One outcome, in the order of a study's samples."""

    name: str
    values: np.ndarray  # Numbers, places in `classes`, or log-rank scores. NaN if unknown.
    classes: tuple[str, ...] = ()  # Of two, the control comes first.
    survival: pd.DataFrame | None = None  # The `time` and the `event`, 1 or 0, of each sample.

    @classmethod
    def of_numbers(cls, name: str, values: np.ndarray, classes: list[str] | None = None) -> Self:
        """A number with just two values is two classes, called by those unless they have names."""
        levels = np.unique(values[~np.isnan(values)])
        if len(levels) != 2:
            return cls(name, values)
        codes = np.where(np.isnan(values), np.nan, values == levels[1])
        return cls(name, codes, tuple(classes or [f"{level:g}" for level in levels]))

    @classmethod
    def of_label(cls, column: pd.Series, settings: Classes) -> Self:
        """Cases and controls or, if no case is named, all of three or more classes."""
        name = str(column.name)
        codes, classes = class_codes(column)
        if settings.case is not None or settings.against_rest or len(classes) <= 2:
            is_case, pair = two_classes(column, settings.case, settings.against_rest)
            return cls(name, is_case.astype(float), pair)
        if np.isnan(codes).any():
            unclear = listing(column.index[np.isnan(codes)])
            raise InputError(f"The {name} of {unclear} is no class. Name one, or write NA.")
        refuse_respelled(classes, name, "the sample table")
        return cls(name, codes, tuple(classes))

    @classmethod
    def of_survival(cls, name: str, survival: pd.DataFrame) -> Self:
        known = survival.notna().all(axis=1).to_numpy()
        scores = np.full(len(survival), np.nan)
        scores[known] = log_rank_scores(survival[known])
        return cls(name, scores, (), survival)

    @property
    def is_case(self) -> np.ndarray:
        """Which samples are of the second of two classes. Any other outcome is refused."""
        if len(self.classes) != 2:
            raise InputError(
                f"This analysis compares two classes. Say which {self.name} is the case by `case`. "
                f"Choose from: {listing(sorted(self.classes), 10)}."
            )
        return self.values == 1

    @property
    def labels(self) -> np.ndarray:
        """What folds share out evenly: the class, the event, or the half of the numbers."""
        if self.survival is not None:
            return self.survival["event"].to_numpy(np.intp)
        if self.classes:
            return self.values.astype(np.intp)
        return (self.values > np.median(self.values)).astype(np.intp)

    def on(self, indices: np.ndarray) -> Self:
        """On those samples, or in that shuffle. Survival is scored anew."""
        if self.survival is None:
            return replace(self, values=self.values[indices])
        return self.of_survival(self.name, self.survival.iloc[indices])

    def describe(self) -> str:
        """As in "12 AD against 9 control"."""
        samples = counted(len(self.values), "sample")
        if self.survival is not None:
            return f"{counted(int(self.survival['event'].sum()), 'event')} in {samples}"
        sizes = []
        for code, name in enumerate(self.classes):
            words = name if spoken(name) == name else f"with {spoken(name, self.name)}"
            sizes.append(f"{np.count_nonzero(self.values == code):,} {words}")
        if len(sizes) == 2:
            return f"{sizes[1]} against {sizes[0]}"
        return listing(sizes, 10) if sizes else f"{self.name} of {samples}"
