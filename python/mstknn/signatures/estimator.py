"""What the two scikit-learn estimators share."""

import math
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from mstknn._support.errors import InputError
from mstknn.io.expression.arrays import dense
from mstknn.signatures.linear import Rule


class LinearSelector(ClassifierMixin, SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """A linear classifier of two classes, the later being the case. `transform` keeps its features.

    Attributes
    ----------
    classes_ : (2,)
    coef_ : (1, features), zero for those not selected
    intercept_ : (1,)
    support_ : (features,) bool
    """

    def decision_function(self, X: Any) -> np.ndarray:
        """Each sample's score, positive for `classes_[1]`."""
        check_is_fitted(self)
        return validate_data(self, dense(X), reset=False) @ self.coef_[0] + self.intercept_[0]

    def predict(self, X: Any) -> np.ndarray:
        is_case = self.decision_function(X) > 0
        return self.classes_[is_case.astype(int)]

    def _read(self, X: Any, y: Any) -> tuple[np.ndarray, np.ndarray]:
        X, y = validate_data(self, dense(X), y, dtype=np.float64, order="C")
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) == 1:
            raise InputError("y has one class, and two are needed.")
        if len(self.classes_) > 2:
            raise InputError(
                f"Only binary classification is supported. y has {len(self.classes_)} classes."
            )
        return X, codes == 1

    def _adopt(self, rule: Rule, features: int) -> None:
        self.coef_, self.intercept_ = np.zeros((1, features)), np.array([rule.intercept])
        self.support_ = np.zeros(features, bool)
        self.coef_[0, rule.columns], self.support_[rule.columns] = rule.weights, True

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = True
        return tags


def positive_grid(name: str, values: Any) -> np.ndarray:
    """One positive number or several, distinct and ascending."""
    try:
        grid = np.unique(np.array(values, float))
    except (TypeError, ValueError):
        grid = np.array([])
    if not len(grid) or not 0 < grid[0] <= grid[-1] < math.inf:
        raise InputError(f"{name} must be one or more positive numbers, not {values!r}.")
    return grid
