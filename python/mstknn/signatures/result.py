"""What a search for a signature finds."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mstknn._analysis.result import Result
from mstknn.genes.lists import GeneList, NamesGenes
from mstknn.io import Annotation
from mstknn.pages.page import Caution, Report
from mstknn.signatures.linear import class_errors
from mstknn.signatures.model import Model
from mstknn.signatures.settings import Search
from mstknn.stats.statistics import LEVEL, auc, centred_ranks, permutation_p

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# With shuffled labels the error spreads 1.1 to 1.3 times as much as a coin's (bench/signatures.py).
CHANCE_SPREADS = 2.5


@dataclass(frozen=True)
class Accuracy:
    """How well scores call the classes of samples that had no part in training."""

    scores: np.ndarray
    is_case: np.ndarray
    classes: tuple[str, str]

    @property
    def error(self) -> float:
        return float(np.mean((self.scores > 0) != self.is_case))

    @property
    def balanced_error(self) -> float:
        """The mean of the two classes' errors: 0.5 for any guess."""
        return float(class_errors(self.scores, self.is_case).mean())

    @property
    def auc(self) -> float:
        return float(auc(centred_ranks(self.scores), self.is_case))

    @property
    def confusion(self) -> pd.DataFrame:
        """Counts of samples, with a row for each true class."""
        counts = np.bincount(2 * self.is_case + (self.scores > 0), minlength=4).reshape(2, 2)
        called = [f"called {name}" for name in self.classes]
        return pd.DataFrame(counts, pd.Index(self.classes, name="class"), called)


@dataclass(frozen=True, repr=False)
class Signature(Result, NamesGenes):
    """The features that tell two classes apart. docs/signatures.md describes each table."""

    table: pd.DataFrame  # feature, name, frequency, ..., difference, weight, module; best first.
    measured: list[str]  # The ids of all the features that it was chosen from.
    frequencies: pd.DataFrame  # Of every feature that was ever selected.
    tuning: pd.DataFrame  # The inner folds' error over the grid.
    chosen: dict[str, float]  # The penalties, or the size, that they led to.
    accuracy: Accuracy | None  # In the outer folds. None if the same samples preselected features.
    guessing_spread: float  # The balanced error's standard deviation, if a coin made the calls.
    null_errors: np.ndarray  # The balanced errors with shuffled labels.
    samples: pd.DataFrame  # sample, class and, with `accuracy`, its fold, score and predicted.
    expression: pd.DataFrame  # The signature's features by samples, as analysed.
    model: Model
    source: str
    settings: Search
    annotation: Annotation | None

    @property
    def features(self) -> list[str]:
        return list(self.table["feature"])

    @property
    def error(self) -> float:
        return self.accuracy.error if self.accuracy else math.nan

    @property
    def balanced_error(self) -> float:
        return self.accuracy.balanced_error if self.accuracy else math.nan

    @property
    def p(self) -> float:
        """The share of shuffles with as low a balanced error; NaN without `permutations`."""
        if not len(self.null_errors):
            return math.nan
        return float(permutation_p(np.array(-self.balanced_error - 1e-12), -self.null_errors))

    @property
    def beats_chance(self) -> bool:
        """By the shuffles, or without those by how far the error lies below a guess's."""
        if len(self.null_errors):
            return self.p <= LEVEL
        return self.balanced_error <= 0.5 - CHANCE_SPREADS * self.guessing_spread

    def gene_lists(self) -> list[GeneList]:
        """The signature's features, with what they were chosen from and any doubt about them."""
        doubt = "is not clearly better than chance" if self.accuracy else "has no fair test"
        cautions = [] if self.beats_chance else [f"The signature {doubt}, so it may be noise."]
        known = self.measured, self.annotation, cautions, self.model.samples
        return [GeneList("the signature", self.features, *known)]

    def findings(self) -> list[str | Caution]:
        """What was found, verdict first."""
        from mstknn.signatures.reporting.signature import findings

        return findings(self)

    def report(self) -> Report:
        """The page, with its tables, its figures, the model and the lists of features."""
        from mstknn.signatures.reporting import report

        return report(self)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the held-out scores by class."""
        from mstknn.pages.figures import plotted
        from mstknn.signatures.reporting.figures import draw_scores

        return plotted(
            lambda axes: draw_scores(axes, self.samples, "class", self.model.classes), ax
        )

    def __repr__(self) -> str:
        return (
            f"<Signature: {len(self.table):,} of {len(self.measured):,} features by "
            f"{self.settings.method}, balanced error {self.balanced_error:.3f}>"
        )
