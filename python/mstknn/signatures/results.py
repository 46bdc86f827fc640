"""What `signature` and `predict` find. `Signature` and `Prediction` describe the fields."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from mstknn.genes.lists import GeneList, NamesGenes
from mstknn.io import Annotation
from mstknn.signatures.accuracy import Accuracy, AnyAccuracy
from mstknn.signatures.model import Model
from mstknn.signatures.settings import PredictSettings, Search
from mstknn.stats.statistics import LEVEL, permutation_p


@dataclass(frozen=True, repr=False, kw_only=True)
class Judgement:
    """What held-out samples say of a method. Without a fair test there is only `why_untested`."""

    accuracy: AnyAccuracy | None = None
    baselines: pd.DataFrame = field(default_factory=pd.DataFrame)
    cohorts: pd.DataFrame = field(default_factory=pd.DataFrame)
    confounders: dict[str, float] = field(default_factory=dict)
    signal_p: float = math.nan
    null_errors: np.ndarray = field(default_factory=lambda: np.empty(0))
    why_untested: str | None = None
    why_powerless: str | None = None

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
        """Whether there were `permutations` enough for `p` to reach 0.05."""
        return 1 / (1 + len(self.null_errors)) <= LEVEL

    @property
    def beats_chance(self) -> bool:
        """By `p` if there were `permutations` enough, and otherwise by `signal_p`."""
        return (self.p if self.is_tested else self.signal_p) <= LEVEL

    @property
    def cautions(self) -> list[str]:
        """The doubts that its model and its list of genes carry."""
        if not self.beats_chance:
            doubt = "is not clearly better than chance" if self.accuracy else "has had no fair test"
            return [f"The signature {doubt}, so it may be noise."]
        return [f"The signature may follow {name}, not the outcome." for name in self.confounders]


@dataclass(frozen=True, repr=False, kw_only=True)
class SignatureData(Judgement, NamesGenes):
    table: pd.DataFrame
    measured: list[str]
    frequencies: pd.DataFrame
    tuning: pd.DataFrame
    chosen: dict[str, float]
    guessing_spread: float
    samples: pd.DataFrame
    left_out: Mapping[str, Sequence[str]]
    expression: pd.DataFrame
    model: Model
    source: str
    settings: Search
    annotation: Annotation | None

    @property
    def features(self) -> list[str]:
        """The ids of the rows that it uses."""
        return list(self.model.features)

    def gene_lists(self) -> list[GeneList]:
        """The signature's features, with what they were chosen from and any doubt about them."""
        known = self.measured, self.annotation, self.cautions, self.model.samples
        fingerprints = self.model.fingerprints
        return [GeneList("the signature", self.features, *known, fingerprints=fingerprints)]


@dataclass(frozen=True, repr=False, kw_only=True)
class PredictionData:
    table: pd.DataFrame
    accuracy: AnyAccuracy | None
    baselines: pd.DataFrame
    why_untested: str | None
    matches: pd.DataFrame
    is_far: bool
    why_other_mix: str | None
    wild_values: pd.DataFrame
    left_out: Mapping[str, Sequence[str]]
    model: Model
    source: str
    settings: PredictSettings

    @property
    def unlike(self) -> list[str]:
        """The samples whose calls were withheld."""
        return list(self.table["sample"][self.table["predicted"].isna()])
