"""The l1l2 signature: the features that enough outer folds select (Squillario and Barla 2011)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mstknn.signatures.elastic import DoubleOptimisation, Tuned
from mstknn.signatures.linear import Rule, fit_rule
from mstknn.signatures.outcome import Outcome
from mstknn.signatures.selection import Each, Selection
from mstknn.stats.folds import Split


@dataclass(frozen=True)
class ByFrequency:
    X: np.ndarray
    method: DoubleOptimisation
    least_frequency: float

    def train(self, outcome: Outcome, train: np.ndarray) -> Rule:
        return self.method.fit(self.X, outcome, train).rules[-1]

    def select(self, outcome: Outcome, splits: list[Split], each: Each) -> Selection:
        fits: list[Tuned] = each(
            "Select", lambda split: self.method.fit(self.X, outcome, split[0]), splits
        )
        grids = self.method
        counts = np.zeros((len(grids.mus), self.X.shape[1]))
        for fit in fits:
            for row, rule in zip(counts, fit.rules, strict=True):
                row[rule.columns] += 1
        order = np.lexsort(-counts)  # By the largest mu, then by each smaller one.
        order = order[counts[:, order].any(axis=0)]
        shares = counts[:, order] / len(fits)
        names = [f"frequency_mu_{mu:.3g}" for mu in grids.mus[:-1]]
        kept = shares >= self.least_frequency

        lambda_ = float(np.median([fit.lambda_ for fit in fits]))
        penalty = len(self.X) * lambda_
        surface = pd.MultiIndex.from_product([grids.taus, grids.lambdas], names=["tau", "lambda"])
        errors = np.ma.masked_invalid([fit.errors.ravel() for fit in fits]).mean(axis=0)
        return Selection(
            rule=fit_rule(self.X, outcome.is_case, order[kept[-1]], penalty, grids.scale),
            outer_rules=[fit.rules[-1] for fit in fits],
            frequencies=pd.DataFrame(shares[::-1].T, order, ["frequency", *names[::-1]]),
            tuning=pd.DataFrame({"squared_error": errors.filled(np.nan)}, surface).reset_index(),
            modules=int(kept[0].sum()),
            chosen={
                "tau": float(np.median([fit.tau for fit in fits])),
                "lambda": lambda_,
                "mu": float(grids.mus[-1]),
            },
        )
