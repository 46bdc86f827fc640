"""What a method hands back, and what the two that select a list of features have in common."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd

from mstknn.signatures.linear import Rule
from mstknn.signatures.outcome import Outcome
from mstknn.signatures.pairs.rules import PairRule
from mstknn.signatures.settings import Search
from mstknn.stats.folds import Split

# Applies a function to each item, in parallel, as a stage of progress with that name.
Each = Callable[[str, Callable[[Any], Any], Sequence[Any]], list[Any]]


@dataclass(frozen=True)
class Fit:
    """A method's whole work. `Signature` and `Model` describe the fields that they share."""

    settings: Search
    columns: list[int]  # The signature's features.
    table: pd.DataFrame
    frequencies: pd.DataFrame
    tuning: pd.DataFrame
    chosen: dict[str, float]
    folds: np.ndarray  # Each sample's outer fold, from 0.
    scores: np.ndarray  # By the model that was trained without that fold.
    nulls: list[tuple[np.ndarray, Outcome]]  # The same for shuffled outcomes.
    intercept: float = 0.0
    weights: list[float] = field(default_factory=list)
    rules: list[PairRule] = field(default_factory=list)


@dataclass(frozen=True)
class Selection:
    rule: Rule  # Fitted to all samples. Its columns are the signature, best first.
    outer_rules: list[Rule]  # For each outer fold, what its training samples alone led to.
    frequencies: pd.DataFrame  # By column number, best first, for all that were ever chosen.
    tuning: pd.DataFrame
    modules: int  # How many to look for.
    chosen: dict[str, float]


class Selector(Protocol):
    def train(self, outcome: Outcome, train: np.ndarray) -> Rule:
        """The classifier that these samples lead to, with every choice made on them alone."""

    def select(self, outcome: Outcome, splits: list[Split], each: Each) -> Selection: ...
