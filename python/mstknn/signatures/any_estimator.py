"""From any scikit-learn estimator to the importance of each feature in a training set."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from mstknn._support.errors import InputError
from mstknn.signatures.outcome import Outcome
from mstknn.signatures.rankers import Ranker


def estimator_ranker(X: np.ndarray, estimator: Any, seed: int) -> Ranker:
    """Fits a copy of the estimator to each training set, with 1 for cases and 0 for controls."""
    if not hasattr(estimator, "fit") or isinstance(estimator, type):
        raise InputError(
            f"`method` cannot be {estimator!r}. Give l1l2, srda, pairs, or an "
            "instance of an estimator."
        )
    estimator = clone(estimator, safe=False)
    settings = estimator.get_params() if hasattr(estimator, "set_params") else {}
    for name, value in settings.items():
        if name.endswith("random_state") and value is None:
            estimator.set_params(**{name: seed})

    def rank(train: np.ndarray, outcome: Outcome) -> np.ndarray:
        own, fitted = outcome.on(train), clone(estimator, safe=False)
        grouped = own.subjects is not None and has_fit_parameter(fitted, "groups")
        fitted.fit(
            X[train], own.is_case.astype(int), **({"groups": own.subjects} if grouped else {})
        )
        importances = _importances(fitted)
        if importances.shape != X.shape[1:]:
            raise InputError(
                f"{type(fitted).__name__} ranks {importances.size:,} features, and there are "
                f"{X.shape[1]:,}. It must rank the features as they are given."
            )
        return np.where(np.isnan(importances), 0, importances)

    return rank


def _importances(fitted: Any) -> np.ndarray:
    """Larger for better features, and zero for those that it rules out."""
    if isinstance(fitted, Pipeline):
        return _through(fitted)
    if hasattr(fitted, "ranking_"):
        return 1 / np.ravel(fitted.ranking_)
    if hasattr(fitted, "feature_importances_"):
        return np.ravel(fitted.feature_importances_)
    if hasattr(fitted, "coef_"):
        return np.abs(np.ravel(fitted.coef_))
    if hasattr(fitted, "scores_"):
        return np.ravel(fitted.scores_)
    for name in "best_estimator_", "estimator_":
        if hasattr(fitted, name):
            return _importances(getattr(fitted, name))
    raise InputError(
        f"{type(fitted).__name__} does not rank features. Use an estimator that has ranking_, "
        "feature_importances_, coef_ or scores_ once fitted."
    )


def _through(pipeline: Pipeline) -> np.ndarray:
    """The last step's importances, carried back to the features that went in."""
    own = _importances(pipeline[-1])
    if len(pipeline) == 1:
        return own
    names = pd.Index([f"feature {column}" for column in range(pipeline.n_features_in_)])
    try:
        columns = names.get_indexer(pipeline[:-1].get_feature_names_out(names))
    except AttributeError:
        columns = np.array([-1])
    if columns.min() < 0:
        raise InputError(
            "The pipeline must rank the features as they are given. Its steps may scale or select "
            "them, and must say so by get_feature_names_out."
        )
    return np.bincount(columns, own, len(names))
