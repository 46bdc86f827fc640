"""What `signature` and `predict` return."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mstknn.genes.lists import GeneList, NamesGenes
from mstknn.io import Annotation
from mstknn.pages.page import Caution, Report
from mstknn.pages.result import Result
from mstknn.signatures.accuracy import Accuracy, SurvivalAccuracy
from mstknn.signatures.model import Model
from mstknn.signatures.settings import PredictSettings, Search
from mstknn.stats.statistics import LEVEL, permutation_p

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# With shuffled labels the error spreads 1.1 to 1.3 times as much as a coin's (bench/signatures.py).
CHANCE_SPREADS = 2.5


class _Reported(Result):
    """Imports are late, because `reporting` needs both results, and figures take long to load."""

    def findings(self) -> list[str | Caution]:
        from mstknn.signatures.reporting import findings

        assert isinstance(self, Signature | Prediction)
        return (
            findings.of_signature(self) if isinstance(self, Signature) else findings.of_calls(self)
        )

    def report(self) -> Report:
        from mstknn.signatures.reporting import report

        assert isinstance(self, Signature | Prediction)
        return report(self)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        from mstknn.pages.figures import plotted
        from mstknn.signatures.reporting.outcomes import draw_main

        assert isinstance(self, Signature | Prediction)
        return plotted(lambda axes: draw_main(axes, self), ax)


@dataclass(frozen=True, repr=False)
class Signature(_Reported, NamesGenes):
    """The features, or pairs, that predict an outcome.

    Attributes
    ----------
    table : DataFrame
        A row for each feature, or for each pair, best first.
    measured : list of str
        The ids of all the features that it was chosen from.
    frequencies : DataFrame
        Every feature that some fold selected, and how often.
    tuning, chosen
        How well each setting did in the inner folds, and the values that were taken.
    accuracy : Accuracy, SurvivalAccuracy or None
        In the outer folds. None if the same samples may have preselected the features.
    guessing_spread : float
        The standard deviation that the balanced error has under guessing.
    null_errors : array
        The balanced errors with shuffled outcomes.
    samples : DataFrame
        Each sample's outcome and, with `accuracy`, its fold, and its score and call when held out.
    expression : DataFrame
        The signature's features by samples, as analysed.
    model : Model
        What `predict` applies.
    source, annotation
        The name of the matrix, and the annotation of its rows if one was given.
    settings
        The options of the call, with the method's defaults filled in.

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> found = mstknn.signatures.signature(
    ...     study.expression, study.samples, label="group", case="case", method="pairs"
    ... )
    >>> list(found.table)[:3]
    ['name', 'above', 'class']
    """

    table: pd.DataFrame
    measured: list[str]
    frequencies: pd.DataFrame
    tuning: pd.DataFrame
    chosen: dict[str, float]
    accuracy: Accuracy | SurvivalAccuracy | None
    guessing_spread: float
    null_errors: np.ndarray
    samples: pd.DataFrame
    expression: pd.DataFrame
    model: Model
    source: str
    settings: Search
    annotation: Annotation | None

    @property
    def features(self) -> list[str]:
        """The ids of the rows that it uses."""
        return list(self.model.features)

    @property
    def error(self) -> float:
        """The share of held-out samples called wrongly; for survival, 1 minus the C-index."""
        return self.accuracy.error if self.accuracy else math.nan

    @property
    def balanced_error(self) -> float:
        """The same, with every class counting alike."""
        return self.accuracy.balanced_error if self.accuracy else math.nan

    @property
    def auc(self) -> float:
        """The chance that a held-out case outscores a control; for survival, the C-index."""
        return self.accuracy.auc if isinstance(self.accuracy, Accuracy) else 1 - self.error

    @property
    def p(self) -> float:
        """The share of shuffles with as low a balanced error; NaN without `permutations`."""
        if not len(self.null_errors):
            return math.nan
        return float(permutation_p(np.array(-self.balanced_error - 1e-12), -self.null_errors))

    @property
    def is_tested(self) -> bool:
        """Whether there were shuffles enough for `p` to reach 0.05."""
        return 1 / (1 + len(self.null_errors)) <= LEVEL

    @property
    def beats_chance(self) -> bool:
        """By `p`, or without enough shuffles by how far the error lies below that of a guess."""
        if self.is_tested or not self.accuracy:
            return self.p <= LEVEL
        margin = CHANCE_SPREADS * self.guessing_spread
        return self.balanced_error <= self.accuracy.guessing_error - margin

    @property
    def cautions(self) -> list[str]:
        """The doubt that its model and its list of genes carry, if there is one."""
        doubt = "is not clearly better than chance" if self.accuracy else "has had no fair test"
        return [] if self.beats_chance else [f"The signature {doubt}, so it may be noise."]

    def gene_lists(self) -> list[GeneList]:
        """The signature's features, with what they were chosen from and any doubt about them."""
        known = self.measured, self.annotation, self.cautions, self.model.samples
        return [GeneList("the signature", self.features, *known)]

    def __repr__(self) -> str:
        return (
            f"<Signature: {len(self.features):,} of {len(self.measured):,} features by "
            f"{self.settings.method}, balanced error {self.balanced_error:.3f}>"
        )


@dataclass(frozen=True, repr=False)
class Prediction(_Reported):
    """A saved signature's scores and calls for new samples.

    Attributes
    ----------
    table : DataFrame
        Each sample's call as `predicted`, which is missing if withheld, its `score`, its `distance`
        from training, whether it was `trained_on`, and its outcome if that was given.
    accuracy : Accuracy, SurvivalAccuracy or None
        Over the samples that have an outcome and were not trained on.
    matches : DataFrame
        For each `feature` of the model, the `row` that stood for it; that is missing if none did.
    is_far : bool
        Whether the cohort as a whole lies so far from training that every call was withheld.
    model : Model
        The model that was applied.
    source, settings
        The name of the matrix, and the options of the call.

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> found = mstknn.signatures.signature(
    ...     study.expression, study.samples, label="group", case="case", method="pairs"
    ... )
    >>> mstknn.signatures.predict(found, study.expression).is_far
    False
    """

    table: pd.DataFrame
    accuracy: Accuracy | SurvivalAccuracy | None
    matches: pd.DataFrame
    is_far: bool
    model: Model
    source: str
    settings: PredictSettings

    @property
    def unlike(self) -> list[str]:
        """The samples whose calls were withheld, because their values lie far from training."""
        return list(self.table["sample"][self.table["predicted"].isna()])

    def __repr__(self) -> str:
        return f"<Prediction: {len(self.table):,} samples, {len(self.unlike):,} without a call>"
