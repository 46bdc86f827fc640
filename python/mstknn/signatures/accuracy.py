"""How well scores predict the outcomes of samples that had no part in training."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from mstknn.stats.survival import NORMAL_95, Concordance, concordance_of, hazard_ratios
from mstknn.study.design import Design
from mstknn.study.outcome import Outcome

WITHHELD = -1  # In place of a call.

# The folds of a cross-validation train on each other, so its AUC varies more than that of
# independent samples would: 1.3 to 1.5 times with shuffled outcomes (bench/signatures.py).
FOLD_WIDENING = 1.3


def calls(scores: np.ndarray) -> np.ndarray:
    """Class numbers: by the sign of a lone score, or by the highest of one for each class."""
    return (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)


def score_columns(scores: np.ndarray, classes: list[str]) -> dict[str, np.ndarray]:
    """`score` and, for several classes, that of each."""
    if scores.ndim == 1:
        return {"score": scores}
    each = {f"score_{name}": column for name, column in zip(classes, scores.T, strict=True)}
    return {"score": scores.max(axis=1), **each}


@dataclass(frozen=True, kw_only=True)
class _Ordering(ABC):
    """What AUC and C-index share: both are the share of pairs of samples in the right order."""

    COLUMN: ClassVar[str]  # The measure's name in a table,
    MEASURE: ClassVar[str]  # and in a sentence.

    subjects: np.ndarray | None = None
    cohorts: np.ndarray | None = None
    widening: float = 1.0

    @property
    @abstractmethod
    def concordance(self) -> Concordance:
        """The AUC or the C-index, with what its error is made of."""

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of the AUC or the C-index.

        It is Wilson's, for as many independent trials as give the same variance. Near 1 that
        variance is too low, so the trials are at most those of a random score.
        """
        value = self.concordance.value
        if math.isnan(value):
            return math.nan, math.nan
        trials = 0.25 / self.concordance.chance_variance
        if variance := self._variance(self.concordance.influence):
            trials = min(trials, value * (1 - value) / variance)
        elif self.subjects is not None:
            trials *= len(np.unique(self.subjects)) / len(self.subjects)
        pull = (NORMAL_95 * self.widening) ** 2 / trials
        margin = math.sqrt(pull * value * (1 - value) + pull**2 / 4)
        return (value + pull / 2 - margin) / (1 + pull), (value + pull / 2 + margin) / (1 + pull)

    def describe(self) -> str:
        """As in "an AUC of 0.81 (95% interval 0.70 to 0.89; guessing gives 0.5)"."""
        article, (low, high) = "an" if self.MEASURE == "AUC" else "a", self.interval
        return (
            f"{article} {self.MEASURE} of {self.concordance.value:.2f} (95% interval "
            f"{low:.2f} to {high:.2f}; guessing gives 0.5)"
        )

    @property
    def beats_chance(self) -> bool:
        """Whether the whole interval lies above 0.5."""
        return self.interval[0] > 0.5

    def lead_over(self, other: "_Ordering") -> tuple[float, float, float]:
        """Its AUC or C-index less another score's on the same samples, with the 95% interval."""
        lead = self.concordance.value - other.concordance.value
        variance = self._variance(self.concordance.influence - other.concordance.influence)
        margin = NORMAL_95 * self.widening * math.sqrt(variance)
        return lead, lead - margin, lead + margin

    def _variance(self, influence: np.ndarray) -> float:
        if self.subjects is not None:
            influence = np.bincount(self.subjects, influence)
        return float(influence @ influence)


@dataclass(frozen=True)
class Accuracy(_Ordering):
    """How well scores call the classes of samples that had no part in training.

    Attributes
    ----------
    scores : array
        One for each sample, or for several classes samples by classes.
    called, labels : array
        The places in `classes` of each sample's call, which is -1 if withheld, and true class.
    classes : tuple of str
        Of two, the control comes first.
    subjects, cohorts : array or None
        The samples of a subject count as one observation, and are compared only in their cohort.
    widening : float
        The factor by which `interval` is widened, as it is for cross-validation.

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> found = mstknn.signatures.signature(
    ...     study.expression, study.samples, label="group", case="case", method="pairs"
    ... )
    >>> found.accuracy.auc > 0.9
    True
    """

    COLUMN, MEASURE = "auc", "AUC"

    scores: np.ndarray
    called: np.ndarray
    labels: np.ndarray
    classes: tuple[str, ...]

    @property
    def error(self) -> float:
        """The share of the calls that are wrong; NaN if all were withheld."""
        counts = self.confusion.to_numpy()
        return float((counts.sum() - counts.trace()) / counts.sum()) if counts.any() else math.nan

    @property
    def balanced_error(self) -> float:
        """The mean of the classes' errors, so that a large class counts no more than a small."""
        counts = self.confusion.to_numpy()
        sizes = counts.sum(axis=1)
        errors = (sizes - counts.diagonal())[sizes > 0] / sizes[sizes > 0]
        return float(errors.mean()) if len(errors) > 1 else math.nan

    @property
    def guessing_error(self) -> float:
        """The balanced error of a guess: 0.5 for two classes."""
        return 1 - 1 / len(self.classes)

    @property
    def auc(self) -> float:
        """The chance that a case outscores a control; for several classes, the mean of each."""
        return self.concordance.value

    @cached_property
    def concordance(self) -> Concordance:
        one_time = np.zeros(len(self.labels))
        if self.scores.ndim == 1:
            return concordance_of(self.scores, one_time, self.labels == 1, self.cohorts)
        each = [
            concordance_of(self.scores[:, label], one_time, self.labels == label, self.cohorts)
            for label in np.unique(self.labels)
        ]
        return Concordance(
            float(np.mean([one.value for one in each])),
            np.mean([one.influence for one in each], axis=0),
            float(np.mean([one.chance_variance for one in each])) / max(len(each) - 1, 1),
        )

    @property
    def confusion(self) -> pd.DataFrame:
        """Counts of samples, with a row for each true class and a column for each call."""
        count, made = len(self.classes), self.called != WITHHELD
        counts = np.bincount((count * self.labels + self.called)[made], minlength=count**2)
        columns = [f"called {name}" for name in self.classes]
        return pd.DataFrame(
            counts.reshape(count, -1), pd.Index(self.classes, name="class"), columns
        )


@dataclass(frozen=True)
class SurvivalAccuracy(_Ordering):
    """How well risk scores order the survival of samples that had no part in training.

    Attributes
    ----------
    scores : array
        Higher for a higher risk.
    called : array
        1 for high risk, 0 for low, and -1 if the call was withheld.
    survival : DataFrame
        Each sample's `time` and `event`.
    subjects, cohorts : array or None
        The samples of a subject count as one observation, and are compared only in their cohort.
    widening : float
        The factor by which `interval` is widened, as it is for cross-validation.

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> found = mstknn.signatures.signature(
    ...     study.expression, study.samples, survival=("months", "died"), method="pairs"
    ... )
    >>> found.accuracy.c_index > 0.6
    True
    """

    COLUMN, MEASURE = "c_index", "C-index"

    scores: np.ndarray
    called: np.ndarray
    survival: pd.DataFrame

    guessing_error = 0.5

    @property
    def c_index(self) -> float:
        """Of two samples, the chance that the first to have the event scores higher."""
        return self.concordance.value

    @cached_property
    def concordance(self) -> Concordance:
        time, event = self.survival["time"], self.survival["event"]
        return concordance_of(self.scores, time, event, self.cohorts)

    @property
    def balanced_error(self) -> float:
        """1 minus the C-index: the chance that two samples are put in the wrong order."""
        return 1 - self.c_index

    error = balanced_error

    @property
    def hazard_ratio(self) -> tuple[float, float, float]:
        """Of high risk against low, with its 95% interval; NaN if the calls were withheld."""
        made = self.called != WITHHELD
        called, known = self.called[made], self.survival[made]
        if len(set(called)) < 2 or not known["event"].any():
            return math.nan, math.nan, math.nan
        strata = None if self.cohorts is None else self.cohorts[made]
        subjects = None if self.subjects is None else self.subjects[made]
        timed = known["time"], known["event"]
        fitted = hazard_ratios(called.astype(float), *timed, None, strata, subjects)
        ratio, low, high = fitted[0].tolist()
        return ratio, low, high


AnyAccuracy = Accuracy | SurvivalAccuracy


def judged(
    scores: np.ndarray, called: np.ndarray, truth: Outcome, design: Design, widening: float = 1.0
) -> AnyAccuracy:
    """The accuracy of scores and calls, for the samples of an outcome and its design."""
    shared: dict[str, Any] = {"subjects": design.subjects, "cohorts": design.cohorts}
    if truth.survival is not None:
        return SurvivalAccuracy(scores, called, truth.survival, widening=widening, **shared)
    return Accuracy(scores, called, truth.labels, truth.classes, widening=widening, **shared)


def comparison(models: dict[str, AnyAccuracy]) -> pd.DataFrame:
    """A row for each model, with the first one's lead over each of the others."""
    first, rows = next(iter(models.values())), []
    for name, accuracy in models.items():
        lead = (math.nan,) * 3 if accuracy is first else first.lead_over(accuracy)
        rows.append((name, accuracy.concordance.value, *accuracy.interval, *lead))
    leads = "difference", "difference_low", "difference_high"
    return pd.DataFrame(rows, columns=["model", first.COLUMN, "low", "high", *leads])
