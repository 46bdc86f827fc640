"""l1l2 with double optimisation (De Mol et al. 2009): an elastic net selects, and ridge refits."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from mstknn._signatures import ElasticNet
from mstknn._support.options import one_of, whole_number
from mstknn.signatures.estimator import LinearSelector, positive_grid
from mstknn.signatures.linear import fit_rule, spreads
from mstknn.signatures.splits import Labels
from mstknn.stats.folds import Split

TAUS = {"sparse": np.geomspace(0.2, 0.8, 20), "reference": np.geomspace(1e-3, 0.5, 20)}
MUS = np.geomspace(1e-3, 1, 3)
LAMBDAS = np.geomspace(1, 1e4, 10)


class L1L2(LinearSelector):
    """Selects by (1/n)|y - Xb|^2 + tau |b|_1 + mu |b|^2, then refits with the penalty n lambda.

    Inner folds choose tau and lambda at the smallest mu. The model is that of the largest mu.

    Parameters
    ----------
    grid : "sparse" or "reference"
        The default `taus` and the unit of `mus`: tau_max, or the authors' own e1 / 2n, with e1 the
        largest eigenvalue of X'X. Theirs selects far more features.
    taus : multiples of tau_max, the least tau that selects nothing
    mus : multiples of that unit
    lambdas : absolute
    scale : whether to divide features by their standard deviation in training
    folds : the inner folds, or fewer if a class is smaller

    Attributes
    ----------
    tau_, lambda_ : as chosen, tau_ as a multiple of tau_max
    taus_, mus_, lambdas_ : the grids, ascending
    errors_ : (taus, lambdas) mean squared error; NaN if some fold selected nothing
    rules_ : for each mu, the `columns`, `weights` and `intercept`
    """

    def __init__(
        self,
        *,
        grid: str = "sparse",
        taus: Sequence[float] | None = None,
        mus: Sequence[float] | None = None,
        lambdas: Sequence[float] | None = None,
        scale: bool = False,
        folds: int = 3,
        random_state: int = 0,
    ) -> None:
        self.grid, self.taus, self.mus, self.lambdas = grid, taus, mus, lambdas
        self.scale, self.folds, self.random_state = scale, folds, random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """X is samples by features. Samples with equal `groups` share an inner fold."""
        X, is_case = self._read(X, y)
        labels = Labels(is_case, None if groups is None else np.asarray(groups))
        return self.fit_samples(X, labels, np.arange(len(X)))

    def fit_samples(self, X: np.ndarray, labels: Labels, train: np.ndarray) -> Self:
        """`fit` on some rows of a checked matrix, which is not copied."""
        self._check_settings()
        y, values = np.where(labels.is_case, 1.0, -1.0), self._scaled(X, train)
        net = ElasticNet(values, y, train.astype(np.int32), np.zeros(0, np.int32))
        tau_max = mu_unit = net.tau_max or 1.0  # At 0, no tau selects anything.
        if self.grid == "reference" and net.tau_max:
            mu_unit = _largest_eigenvalue(values[train]) / (2 * len(train))
        taus, mus = self.taus_ * tau_max, self.mus_ * mu_unit

        inner = labels.splits(self.folds, self.random_state, train)
        self.errors_ = np.mean([self._errors(X, y, split, taus, mus[0]) for split in inner], axis=0)
        tau, lambda_ = _best(self.errors_)
        self.tau_, self.lambda_ = float(self.taus_[tau]), float(self.lambdas_[lambda_])

        self.rules_ = [
            fit_rule(X, labels.is_case, columns, len(train) * self.lambda_, self.scale, train)
            for columns, _ in net.path([(taus[tau], mu) for mu in mus])
        ]
        self._adopt(self.rules_[-1], X.shape[1])
        return self

    def _check_settings(self) -> None:
        usual = TAUS[one_of("`grid`", self.grid, TAUS)]
        whole_number("`folds`", self.folds, 2)
        self.taus_ = positive_grid("taus", usual if self.taus is None else self.taus)
        self.mus_ = positive_grid("mus", MUS if self.mus is None else self.mus)
        self.lambdas_ = positive_grid("lambdas", LAMBDAS if self.lambdas is None else self.lambdas)

    def _scaled(self, X: np.ndarray, train: np.ndarray) -> np.ndarray:
        return X / spreads(X[train]) if self.scale else X

    def _errors(
        self, X: np.ndarray, y: np.ndarray, split: Split, taus: np.ndarray, mu: float
    ) -> np.ndarray:
        """The held-out squared error for each tau and lambda."""
        train, held_out = (samples.astype(np.int32) for samples in split)
        net = ElasticNet(self._scaled(X, train), y, train, held_out)
        return net.path_errors([(tau, mu) for tau in taus[::-1]], self.lambdas_.tolist())[::-1]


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
