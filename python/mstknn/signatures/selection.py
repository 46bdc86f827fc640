"""The two ways from a matrix to a list of features, each inside an outer cross-validation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from mstknn.signatures.linear import Rule
from mstknn.signatures.splits import Labels
from mstknn.stats.folds import Split

# Applies a function to each item, in parallel, as a stage of progress with that name.
Each = Callable[[str, Callable[[Any], Any], Sequence[Any]], list[Any]]


@dataclass(frozen=True)
class Selection:
    rule: Rule  # Fitted to all samples. Its columns are the signature, best first.
    outer_rules: list[Rule]  # For each outer fold, what its training samples alone led to.
    frequencies: pd.DataFrame  # By column number, best first, for all that were ever chosen.
    tuning: pd.DataFrame
    modules: int  # How many to look for.
    chosen: dict[str, float]


class Selector(Protocol):
    def train(self, labels: Labels, train: np.ndarray) -> Rule:
        """The classifier that these samples lead to, with every choice made on them alone."""

    def select(self, labels: Labels, splits: list[Split], each: Each) -> Selection: ...
