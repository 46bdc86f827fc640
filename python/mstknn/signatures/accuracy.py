"""How well scores predict the outcomes of samples that had no part in training."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mstknn.signatures.outcome import Outcome
from mstknn.stats import statistics
from mstknn.stats.survival import concordance, hazard_ratios

WITHHELD = -1  # In place of a call.


def calls(scores: np.ndarray) -> np.ndarray:
    """Class numbers: by the sign of a lone score, or by the highest of one for each class."""
    return 1 * (scores > 0) if scores.ndim == 1 else scores.argmax(axis=1)


def score_columns(scores: np.ndarray, classes: list[str]) -> dict[str, np.ndarray]:
    """`score` and, for several classes, that of each."""
    if scores.ndim == 1:
        return {"score": scores}
    each = {f"score_{name}": own for name, own in zip(classes, scores.T, strict=True)}
    return {"score": scores.max(axis=1), **each}


@dataclass(frozen=True)
class Accuracy:
    """How well scores call the classes of samples that had no part in training.

    Attributes
    ----------
    scores : array
        One for each sample, or for several classes samples by classes.
    called, labels : array
        The places in `classes` of each sample's call, which is -1 if withheld, and true class.
    classes : tuple of str
        Of two, the control comes first.

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> found = mstknn.signatures.signature(
    ...     study.expression, study.samples, label="group", case="case", method="pairs"
    ... )
    >>> found.accuracy.auc > 0.9
    True
    """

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
        ranks = 2 * pd.DataFrame(self.scores).rank().to_numpy().T - (len(self.scores) + 1)
        if self.scores.ndim == 1:
            return float(statistics.auc(ranks[0], self.labels == 1))
        return float(np.mean([statistics.auc(ranks[c], self.labels == c) for c in {*self.labels}]))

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
class SurvivalAccuracy:
    """How well risk scores order the survival of samples that had no part in training.

    Attributes
    ----------
    scores : array
        Higher for a higher risk.
    called : array
        1 for high risk, 0 for low, and -1 if the call was withheld.
    survival : DataFrame
        Each sample's `time` and `event`.

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> found = mstknn.signatures.signature(
    ...     study.expression, study.samples, survival=("months", "died"), method="pairs"
    ... )
    >>> found.accuracy.c_index > 0.6
    True
    """

    scores: np.ndarray
    called: np.ndarray
    survival: pd.DataFrame

    guessing_error = 0.5

    @property
    def c_index(self) -> float:
        """Of two samples, the chance that the first to have the event scores higher."""
        return float(concordance(self.scores, self.survival["time"], self.survival["event"]))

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
        ratio, low, high = hazard_ratios(called.astype(float), known["time"], known["event"])[0]
        return float(ratio), float(low), float(high)


def judged(scores: np.ndarray, called: np.ndarray, truth: Outcome) -> Accuracy | SurvivalAccuracy:
    if truth.survival is not None:
        return SurvivalAccuracy(scores, called, truth.survival)
    return Accuracy(scores, called, truth.labels, truth.classes)
