"""From the options to the selector that they describe."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mstknn._support.errors import InputError
from mstknn._support.notes import note
from mstknn._support.options import positive_int, positive_number, whole_number
from mstknn.signatures.by_consensus import ByConsensus
from mstknn.signatures.by_frequency import ByFrequency
from mstknn.signatures.estimator import positive_grid
from mstknn.signatures.l1l2 import L1L2
from mstknn.signatures.rankers import estimator_ranker, srda_rankers
from mstknn.signatures.selection import Selector
from mstknn.signatures.srda import SRDA

MOST_REPEATS = 1000  # Stability compares every two lists, and each repeat adds five.


@dataclass
class Method:
    """The options that shape the selection. `selector` fills in those left to their defaults."""

    method: Any
    size: int | None
    frequency: float | None
    grid: str | None
    penalty: Any
    repeats: int | None
    scale: bool
    inner_folds: int | None

    def selector(self, X: np.ndarray, seed: int) -> Selector:
        if isinstance(self.method, str):
            self.method = self.method.lower()
        if self.inner_folds is not None:
            whole_number("--inner-folds", self.inner_folds, 2)
        if self.method == "l1l2" or isinstance(self.method, L1L2):
            self._refuse("srda", "size", "penalty", "repeats")
            return self._by_frequency(X, seed)
        self._refuse("l1l2", "frequency", "grid")
        return self._by_consensus(X, seed)

    def _refuse(self, owner: str, *options: str) -> None:
        for option in options:
            if getattr(self, option) is not None:
                raise InputError(
                    f"--{option} does not apply to this method. Leave it out, or use "
                    f"--method {owner}."
                )

    def _by_frequency(self, X: np.ndarray, seed: int) -> Selector:
        share = positive_number("--frequency", 0.4 if self.frequency is None else self.frequency, 1)
        own = L1L2(random_state=seed) if self.method == "l1l2" else self.method
        self.frequency, self.scale = share, self.scale or own.scale
        self.grid = str(self.grid or own.grid).lower()
        self.inner_folds = self.inner_folds or own.folds
        options = {"grid": self.grid, "scale": self.scale, "folds": self.inner_folds}
        return ByFrequency(X, L1L2(**own.get_params() | options), self.frequency)

    def _by_consensus(self, X: np.ndarray, seed: int) -> Selector:
        own = SRDA() if self.method == "srda" else self.method
        is_srda = type(own) is SRDA
        defaults = own if is_srda else SRDA()
        self.size = positive_int("--size", defaults.size if self.size is None else self.size)
        if self.size and self.size > X.shape[1]:
            note(f"--size {self.size} keeps all {X.shape[1]:,} features.")
            self.size = X.shape[1]
        self.penalty = positive_grid(
            "--penalty", defaults.alpha if self.penalty is None else self.penalty
        ).tolist()
        repeats = (100 if is_srda else 10) if self.repeats is None else self.repeats
        self.repeats = whole_number("--repeats", repeats, 1, MOST_REPEATS)
        self.scale, self.inner_folds = self.scale or defaults.scale, self.inner_folds or 5
        if is_srda and not self.scale and X.shape[1] > len(X):
            rankers = srda_rankers(X, self.penalty)
        else:
            estimators = {
                a: SRDA(alpha=a, scale=self.scale) if is_srda else own for a in self.penalty
            }
            rankers = {a: estimator_ranker(X, each, seed) for a, each in estimators.items()}
        return ByConsensus(X, rankers, self.size, self.scale, self.inner_folds, self.repeats, seed)
