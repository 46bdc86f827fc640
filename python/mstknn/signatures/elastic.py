"""l1l2 with double optimisation (De Mol et al. 2009): an elastic net selects, and ridge refits."""

from dataclasses import dataclass

import numpy as np

from mstknn._signatures import ElasticNet
from mstknn.signatures.linear import Rule, fit_rule, spreads
from mstknn.signatures.outcome import Outcome
from mstknn.stats.folds import Split

TAUS = {"sparse": np.geomspace(0.2, 0.8, 20), "reference": np.geomspace(1e-3, 0.5, 20)}
MUS = np.geomspace(1e-3, 1, 3)
LAMBDAS = np.geomspace(1, 1e4, 10)
INNER_FOLDS = 3


@dataclass(frozen=True)
class Tuned:
    """What one training set led to. `L1L2` describes the parts."""

    errors: np.ndarray
    tau: float
    lambda_: float
    rules: list[Rule]


@dataclass(frozen=True)
class DoubleOptimisation:
    """The checked parameters of `L1L2`, with its grids ascending."""

    grid: str
    taus: np.ndarray
    mus: np.ndarray
    lambdas: np.ndarray
    scale: bool
    folds: int
    seed: int

    def fit(self, X: np.ndarray, outcome: Outcome, train: np.ndarray) -> Tuned:
        """On some rows of the matrix, which is not copied."""
        y, values = np.where(outcome.is_case, 1.0, -1.0), self._scaled(X, train)
        net = ElasticNet(values, y, train.astype(np.int32), np.zeros(0, np.int32))
        tau_max = mu_unit = net.tau_max or 1.0  # At 0, no tau selects anything.
        if self.grid == "reference" and net.tau_max:
            mu_unit = _largest_eigenvalue(values[train]) / (2 * len(train))
        taus, mus = self.taus * tau_max, self.mus * mu_unit

        inner = outcome.splits(self.folds, self.seed, train)
        errors = np.mean([self._errors(X, y, split, taus, mus[0]) for split in inner], axis=0)
        tau, place = _best(errors)
        lambda_ = float(self.lambdas[place])
        rules = [
            fit_rule(X, outcome.is_case, columns, len(train) * lambda_, self.scale, train)
            for columns, _ in net.path([(taus[tau], mu) for mu in mus])
        ]
        return Tuned(errors, float(self.taus[tau]), lambda_, rules)

    def _scaled(self, X: np.ndarray, train: np.ndarray) -> np.ndarray:
        return X / spreads(X[train]) if self.scale else X

    def _errors(
        self, X: np.ndarray, y: np.ndarray, split: Split, taus: np.ndarray, mu: float
    ) -> np.ndarray:
        """The held-out squared error for each tau and lambda."""
        train, held_out = (samples.astype(np.int32) for samples in split)
        net = ElasticNet(self._scaled(X, train), y, train, held_out)
        return net.path_errors([(tau, mu) for tau in taus[::-1]], self.lambdas.tolist())[::-1]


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
