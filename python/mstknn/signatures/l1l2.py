"""l1l2 as a scikit-learn estimator."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from mstknn._support.options import one_of, whole_number
from mstknn.signatures.elastic import INNER_FOLDS, LAMBDAS, MUS, TAUS, DoubleOptimisation
from mstknn.signatures.estimator import LinearSelector, positive_grid
from mstknn.signatures.outcome import Outcome


class L1L2(LinearSelector):
    """Selects by an elastic net with the penalties tau and mu, then refits by ridge with lambda.

    Inner folds choose tau and lambda at the smallest mu. The model is that of the largest mu.

    Parameters
    ----------
    grid : "sparse" or "reference"
        The default `taus` and the unit of `mus`: tau_max, or the authors' own e1 / 2n, with e1 the
        largest eigenvalue of X'X. Theirs selects far more features.
    taus : optional
        Multiples of tau_max, the least tau that selects nothing.
    mus : optional
        Multiples of that unit.
    lambdas : optional
        Absolute. The ridge penalty is lambda times the number of samples.
    scale : default False
        Divide features by their standard deviation in training.
    folds : default 3
        The inner folds, or fewer if a class is smaller.
    random_state : default 0
        Draws the folds.

    Attributes
    ----------
    tau_, lambda_ : float
        As chosen, tau as a multiple of tau_max.
    taus_, mus_, lambdas_ : array
        The grids, ascending.
    errors_ : (taus, lambdas)
        The mean squared error; NaN if some fold selected nothing.
    rules_ : list
        For each mu, the `columns`, `weights` and `intercept`.

    Examples
    --------
    >>> import numpy as np
    >>> study = mstknn.datasets.demo()
    >>> X, y = np.log2(study.expression.T), study.samples["group"]
    >>> mstknn.signatures.L1L2().fit(X, y).score(X, y) > 0.7
    True
    """

    def __init__(
        self,
        *,
        grid: str = "sparse",
        taus: Sequence[float] | None = None,
        mus: Sequence[float] | None = None,
        lambdas: Sequence[float] | None = None,
        scale: bool = False,
        folds: int = INNER_FOLDS,
        random_state: int = 0,
    ) -> None:
        self.grid, self.taus, self.mus, self.lambdas = grid, taus, mus, lambdas
        self.scale, self.folds, self.random_state = scale, folds, random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """X is samples by features. Samples with equal `groups` share an inner fold."""
        X, is_case = self._read(X, y)
        own, subjects = self._optimisation(), None if groups is None else np.asarray(groups)
        tuned = own.fit(X, Outcome(1 * is_case, subjects), np.arange(len(X)))
        self.taus_, self.mus_, self.lambdas_ = own.taus, own.mus, own.lambdas
        self.errors_, self.rules_ = tuned.errors, tuned.rules
        self.tau_, self.lambda_ = tuned.tau, tuned.lambda_
        self._adopt(tuned.rules[-1], X.shape[1])
        return self

    def _optimisation(self, grid: str | None = None) -> DoubleOptimisation:
        grid = one_of("`grid`", grid or self.grid, TAUS)
        return DoubleOptimisation(
            grid,
            positive_grid("`taus`", TAUS[grid] if self.taus is None else self.taus),
            positive_grid("`mus`", MUS if self.mus is None else self.mus),
            positive_grid("`lambdas`", LAMBDAS if self.lambdas is None else self.lambdas),
            self.scale,
            whole_number("`folds`", self.folds, 2),
            self.random_state,
        )
