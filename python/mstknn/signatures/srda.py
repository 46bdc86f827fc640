"""Spectral regression discriminant analysis (Cai et al. 2008), for two classes."""

from typing import Any, Self

import numpy as np

from mstknn._support.errors import InputError
from mstknn._support.options import positive_int
from mstknn.signatures.estimator import LinearSelector, positive_grid
from mstknn.signatures.linear import fit_rule
from mstknn.signatures.rankers import srda
from mstknn.signatures.stability import top_list


class SRDA(LinearSelector):
    """w = X'(XX' + alpha I)^-1 y on centred data, with y = 1 for cases and -1 for controls.

    Parameters
    ----------
    alpha : default 1
        The ridge penalty.
    size : optional
        Refit on this many features, those of largest absolute weight; by default keep all.
    scale : default False
        Divide features by their standard deviation in training.

    Attributes
    ----------
    feature_importances_ : (features,)
        The absolute weights before any refit, of the scaled features if `scale`.

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> model = mstknn.signatures.SRDA(size=5).fit(study.expression.T, study.samples["group"])
    >>> len(model.get_feature_names_out())
    5
    """

    def __init__(self, *, alpha: float = 1.0, size: int | None = None, scale: bool = False) -> None:
        self.alpha, self.size, self.scale = alpha, size, scale

    def fit(self, X: Any, y: Any) -> Self:
        """X is samples by features."""
        size = positive_int("`size`", self.size)
        alpha, *others = positive_grid("alpha", self.alpha)
        if others:
            raise InputError("SRDA takes one alpha. To choose among several, call signature.")
        X, is_case = self._read(X, y)
        rule, self.feature_importances_ = srda(X, is_case, alpha, self.scale)
        if size:
            best = np.sort(top_list(self.feature_importances_, size))
            rule = fit_rule(X, is_case, best, alpha, self.scale)
        self._adopt(rule, X.shape[1])
        return self
