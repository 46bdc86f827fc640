"""The l1l2 signature: the features that enough outer folds select (Squillario and Barla 2011)."""

from copy import copy
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mstknn.signatures.l1l2 import L1L2
from mstknn.signatures.linear import Rule, fit_rule
from mstknn.signatures.selection import Each, Selection
from mstknn.signatures.splits import Labels
from mstknn.stats.folds import Split


@dataclass(frozen=True)
class ByFrequency:
    X: np.ndarray
    estimator: L1L2
    least_frequency: float

    def train(self, labels: Labels, train: np.ndarray) -> Rule:
        return self._fit(labels, train).rules_[-1]

    def select(self, labels: Labels, splits: list[Split], each: Each) -> Selection:
        fits: list[L1L2] = each("Select", lambda split: self._fit(labels, split[0]), splits)
        first = fits[0]
        counts = np.zeros((len(first.mus_), self.X.shape[1]))
        for fit in fits:
            for row, rule in zip(counts, fit.rules_, strict=True):
                row[rule.columns] += 1
        order = np.lexsort(-counts)  # By the largest mu, then by each smaller one.
        order = order[counts[:, order].any(axis=0)]
        shares = counts[:, order] / len(fits)
        names = [f"frequency_mu_{mu:.3g}" for mu in first.mus_[:-1]]
        kept = shares >= self.least_frequency

        lambda_ = float(np.median([fit.lambda_ for fit in fits]))
        penalty = len(self.X) * lambda_
        surface = pd.MultiIndex.from_product([first.taus_, first.lambdas_], names=["tau", "lambda"])
        errors = np.ma.masked_invalid([fit.errors_.ravel() for fit in fits]).mean(axis=0)
        return Selection(
            rule=fit_rule(self.X, labels.is_case, order[kept[-1]], penalty, first.scale),
            outer_rules=[fit.rules_[-1] for fit in fits],
            frequencies=pd.DataFrame(shares[::-1].T, order, ["frequency", *names[::-1]]),
            tuning=pd.DataFrame({"squared_error": errors.filled(np.nan)}, surface).reset_index(),
            modules=int(kept[0].sum()),
            chosen={
                "tau": float(np.median([fit.tau_ for fit in fits])),
                "lambda": lambda_,
                "mu": float(first.mus_[-1]),
            },
        )

    def _fit(self, labels: Labels, train: np.ndarray) -> L1L2:
        return copy(self.estimator).fit_samples(self.X, labels, train)
