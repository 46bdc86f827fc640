"""`method="l1l2"`: an elastic net selects, and ridge refits (De Mol et al. 2009).

The signature is the features that enough outer folds select (Squillario and Barla 2011).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mstknn._signatures import ElasticNet
from mstknn.signatures.training import Fit, Training, WeightedSum, Workers, fit_ridge, spreads
from mstknn.study.design import Split

TAUS = {"sparse": np.geomspace(0.2, 0.8, 20), "reference": np.geomspace(1e-3, 0.5, 20)}
MUS = tuple(np.geomspace(1e-3, 1, 3))
LAMBDAS = tuple(np.geomspace(1, 1e4, 10))


@dataclass(frozen=True)
class Tuned:
    """What one training set led to. `L1L2` describes the parts."""

    errors: np.ndarray
    tau: float
    lambda_: float
    sums: list[WeightedSum]  # One for each mu.


@dataclass(frozen=True, kw_only=True)
class ElasticNetMethod:
    """`L1L2` describes the fields. The grids of penalties are ascending."""

    grid: str
    standardise: bool
    inner_folds: int
    seed: int
    frequency: float = 0  # The share of the outer folds that must select a feature.
    given_taus: Sequence[float] | None = None
    mus: Sequence[float] = MUS
    lambdas: Sequence[float] = LAMBDAS

    @property
    def taus(self) -> np.ndarray:
        return np.array(self.given_taus or TAUS[self.grid])

    def fold_models(
        self, training: Training, splits: list[Split], workers: Workers
    ) -> list[WeightedSum]:
        return workers.each(lambda split: self.tuned(training, split[0]).sums[-1], splits)

    def fit(self, training: Training, splits: list[Split], workers: Workers) -> Fit:
        folds = workers.each(lambda split: self.tuned(training, split[0]), splits)
        counts = np.zeros((len(self.mus), training.X.shape[1]))
        for fold in folds:
            for count, selected in zip(counts, fold.sums, strict=True):
                count[selected.columns] += 1
        order = np.lexsort(-counts)  # By the largest mu, then by each smaller one.
        order = order[counts[:, order].any(axis=0)]
        shares = counts[:, order] / len(folds)
        names = [f"frequency_mu_{mu:.3g}" for mu in self.mus[:-1]]
        kept = shares >= self.frequency

        tau, lambda_ = np.median([(fold.tau, fold.lambda_) for fold in folds], axis=0).tolist()
        penalty = len(training.X) * lambda_
        grid = pd.MultiIndex.from_product([self.taus, self.lambdas], names=["tau", "lambda"])
        errors = np.ma.masked_invalid([fold.errors.ravel() for fold in folds]).mean(axis=0)
        return Fit(
            final=fit_ridge(training, training.samples, order[kept[-1]], penalty, self.standardise),
            fold_models=[fold.sums[-1] for fold in folds],
            frequencies=pd.DataFrame(shares[::-1].T, order, ["frequency", *names[::-1]]),
            tuning=pd.DataFrame({"squared_error": errors.filled(np.nan)}, grid).reset_index(),
            chosen={"tau": tau, "lambda": lambda_, "mu": float(self.mus[-1])},
            modules=int(kept[0].sum()),
        )

    def tuned(self, training: Training, train: np.ndarray) -> Tuned:
        """Inner folds of these samples choose tau and lambda. The matrix is not copied."""
        y, values = np.zeros(len(training.X)), self._scaled(training.X, train)
        y[train] = training.targets(train)[0]
        net = ElasticNet(values, y, train.astype(np.int32), np.zeros(0, np.int32))
        tau_max = mu_unit = net.tau_max or 1.0  # At 0, no tau selects anything.
        if self.grid == "reference" and net.tau_max:
            mu_unit = _largest_eigenvalue(values[train]) / (2 * len(train))
        taus, mus = self.taus * tau_max, np.array(self.mus) * mu_unit

        inner = training.splits(self.inner_folds, self.seed, train)
        errors = np.mean([self._errors(training.X, y, split, taus, mus[0]) for split in inner], 0)
        best_tau, best_lambda = _best(errors)
        lambda_ = float(self.lambdas[best_lambda])
        sums = [
            fit_ridge(training, train, columns, len(train) * lambda_, self.standardise)
            for columns, _ in net.path([(taus[best_tau], mu) for mu in mus])
        ]
        return Tuned(errors, float(self.taus[best_tau]), lambda_, sums)

    def _scaled(self, X: np.ndarray, train: np.ndarray) -> np.ndarray:
        return X / spreads(X[train]) if self.standardise else X

    def _errors(
        self, X: np.ndarray, y: np.ndarray, split: Split, taus: np.ndarray, mu: float
    ) -> np.ndarray:
        """The held-out squared error for each tau and lambda."""
        train, held_out = (samples.astype(np.int32) for samples in split)
        net = ElasticNet(self._scaled(X, train), y, train, held_out)
        return net.path_errors([(tau, mu) for tau in taus[::-1]], self.lambdas)[::-1]


def _best(errors: np.ndarray) -> tuple[int, int]:
    """Ties go to the largest tau, then the smallest lambda. With no error at all, both least."""
    if np.isnan(errors).all():
        return 0, 0
    from_last, lambda_ = divmod(int(np.nanargmin(errors[::-1])), errors.shape[1])
    return len(errors) - 1 - from_last, lambda_


def _largest_eigenvalue(X: np.ndarray) -> float:
    centred = X - X.mean(axis=0)
    gram = centred @ centred.T if X.shape[1] > len(X) else centred.T @ centred
    return float(np.linalg.eigvalsh(gram)[-1])
