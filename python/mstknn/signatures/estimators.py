"""All that needs scikit-learn: the methods as its estimators, and its estimators as rankers."""

from collections.abc import Sequence
from dataclasses import dataclass
from inspect import cleandoc
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    _check_feature_names_in,
    check_is_fitted,
    has_fit_parameter,
    validate_data,
)

from mstknn._support.messages import InputError
from mstknn._support.options import MAX_SEED, one_of, positive_int, whole_number
from mstknn._support.resources import thread_count
from mstknn.io.expression.arrays import dense
from mstknn.signatures.accuracy import calls
from mstknn.signatures.elastic_net import TAUS, ElasticNetMethod
from mstknn.signatures.pairs import PairMethod, differences, pair_scores
from mstknn.signatures.ranking import Ranker, top_list
from mstknn.signatures.settings import MOST_PAIRS, positive_numbers
from mstknn.signatures.training import (
    Training,
    WeightedSum,
    Workers,
    fit_ridge,
    fold_numbers,
    spreads,
)


def _training(estimator: Any, X: Any, y: Any, groups: Any, **checks: Any) -> Training:
    """Checks the input as scikit-learn does, and sets the estimator's `classes_`."""
    X, y = validate_data(estimator, dense(X), y, dtype=np.float64, **checks)
    check_classification_targets(y)
    estimator.classes_, labels = np.unique(y, return_inverse=True)
    if len(estimator.classes_) < 2:
        raise InputError("y has one class, and two are needed.")
    return Training.of_labels(X, labels, groups)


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

    def _read(self, X: Any, y: Any, groups: Any = None) -> Training:
        training = _training(self, X, y, groups, order="C")
        if len(self.classes_) > 2:
            raise InputError(
                f"Only binary classification is supported. y has {len(self.classes_)} classes."
            )
        return training

    def _adopt(self, fitted: WeightedSum, features: int) -> None:
        self.coef_, self.intercept_ = np.zeros((1, features)), np.array([fitted.intercept])
        self.support_ = np.zeros(features, bool)
        self.coef_[0, fitted.columns], self.support_[fitted.columns] = fitted.weights, True

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.sparse = True
        return tags


@dataclass(eq=False, repr=False, kw_only=True)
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

    grid: str = "sparse"
    taus: Sequence[float] | None = None
    mus: Sequence[float] | None = None
    lambdas: Sequence[float] | None = None
    scale: bool = False
    folds: int = 3
    random_state: int = 0

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """X is samples by features. Samples with equal `groups` share an inner fold."""
        training, method = self._read(X, y, groups), ElasticNetMethod(**self.method_fields())
        tuned = method.tuned(training, training.samples)
        self.taus_ = method.taus
        self.mus_, self.lambdas_ = np.array(method.mus), np.array(method.lambdas)
        self.errors_, self.rules_ = tuned.errors, tuned.sums
        self.tau_, self.lambda_ = tuned.tau, tuned.lambda_
        self._adopt(tuned.sums[-1], self.n_features_in_)
        return self

    def method_fields(self) -> dict[str, Any]:
        """Its checked parameters, as `signature` takes them."""
        fields: dict[str, Any] = {"standardise": self.scale, "seed": self.random_state}
        fields["grid"] = one_of("`grid`", self.grid, TAUS)
        fields["inner_folds"] = whole_number("`folds`", self.folds, 2)
        for name, field in ("taus", "given_taus"), ("mus", "mus"), ("lambdas", "lambdas"):
            if (given := getattr(self, name)) is not None:
                fields[field] = positive_numbers(f"`{name}`", given)
        return fields


@dataclass(eq=False, repr=False, kw_only=True)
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

    alpha: float = 1.0
    size: int | None = None
    scale: bool = False

    def fit(self, X: Any, y: Any) -> Self:
        """X is samples by features."""
        size = positive_int("`size`", self.size)
        alpha, *others = positive_numbers("alpha", self.alpha)
        if others:
            raise InputError("SRDA takes one alpha. To choose among several, call signature.")
        training = self._read(X, y)
        columns = np.arange(self.n_features_in_)
        fitted = fit_ridge(training, training.samples, columns, alpha, self.scale)
        units = spreads(training.X) if self.scale else 1
        self.feature_importances_ = np.abs(fitted.weights) * units
        if size:
            best = np.sort(top_list(self.feature_importances_, size))
            fitted = fit_ridge(training, training.samples, best, alpha, self.scale)
        self._adopt(fitted, self.n_features_in_)
        return self


_PARAMETERS = """Parameters
    ----------
    size : optional
        How many pairs; with several classes, for each. By default the folds choose.
    folds : default 5
        The folds that tune the model within `fit`.
    random_state : default 0
        Draws the folds.
    n_jobs : optional
        Threads: one by default, and -1 for one on each core.

    Attributes
    ----------
    pairs_ : (pairs, 2)
        Columns, none of them twice. The first less the second is higher in the pair's class.
    pair_classes_ : (pairs,)
        The class that each pair speaks for. Of two classes that is the later.
    thresholds_ : (pairs,)
        Midway between the mean differences of that class and the rest.
    classes_ : (classes,)
        The classes, sorted."""


@dataclass(eq=False, repr=False, kw_only=True)
class _Pairs(BaseEstimator):  # type: ignore[misc]
    size: int | None = None
    folds: int = 5
    random_state: Any = 0
    n_jobs: int | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.__doc__ = cleandoc(cls.__doc__ or "").replace("PARAMETERS", cleandoc(_PARAMETERS))

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """X is samples by features, on a log scale. Samples with equal `groups` share a fold."""
        size = None if self.size is None else whole_number("`size`", self.size, 1, MOST_PAIRS)
        training = _training(self, X, y, groups, ensure_min_features=2)
        largest = int(training.class_sizes(training.samples).max())
        count = min(whole_number("`folds`", self.folds, 2), max(largest, 2))
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(MAX_SEED)
        folds = fold_numbers(training.design.folds(training.outcome, count, int(seed)))
        threads = thread_count(None if (self.n_jobs or 1) < 0 else self.n_jobs or 1)
        (model,) = PairMethod(size, int(seed)).tuned(training, folds, [()], Workers(threads))
        self.rules_ = rules = model.rules
        self.pairs_ = model.columns.reshape(-1, 2)
        self.pair_classes_ = self.classes_[training.scored_classes[[rule.score for rule in rules]]]
        self.thresholds_ = np.array([rule.threshold for rule in rules])
        return self

    def _checked(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, dense(X), dtype=np.float64, reset=False)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.input_tags.sparse = True
        return tags


class PairClassifier(ClassifierMixin, _Pairs):  # type: ignore[misc]
    """Calls two or more classes by the differences of a few pairs, chosen among all pairs.

    PARAMETERS

    Examples
    --------
    >>> import numpy as np
    >>> study = mstknn.datasets.demo()
    >>> X, y = np.log2(study.expression.T), study.samples["group"]
    >>> model = mstknn.signatures.PairClassifier(size=5).fit(X[:30], y[:30])
    >>> model.score(X[30:], y[30:]) >= 0.8
    True
    """

    def decision_function(self, X: Any) -> np.ndarray:
        """Each sample's score for each class; of two classes, only that of the later."""
        return pair_scores(self._checked(X), self.rules_, len(self.classes_))

    def predict(self, X: Any) -> np.ndarray:
        """Each sample's class."""
        called = calls(self.decision_function(X))
        return self.classes_[called]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # On the checks' two features, which make one pair.
        return tags


class PairFeatures(TransformerMixin, _Pairs):  # type: ignore[misc]
    """Chooses pairs as `PairClassifier` does, and gives their differences to a later step.

    PARAMETERS

    Examples
    --------
    >>> import numpy as np
    >>> study = mstknn.datasets.demo()
    >>> X, y = np.log2(study.expression.T), study.samples["group"]
    >>> mstknn.signatures.PairFeatures(size=3).fit_transform(X, y).shape
    (40, 3)
    """

    def transform(self, X: Any) -> np.ndarray:
        """Samples by pairs."""
        return differences(self._checked(X), self.rules_)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """A name such as "ESR1 - FOXC1" for each pair."""
        check_is_fitted(self)
        names = _check_feature_names_in(self, input_features)
        return np.array([f"{left} - {right}" for left, right in names[self.pairs_]], object)


def method_fields(estimator: Any, seed: int) -> dict[str, Any]:
    """What an estimator that is given as `method` sets of an ElasticNetMethod or RankingMethod."""
    if isinstance(estimator, L1L2):
        return estimator.method_fields()
    if type(estimator) is SRDA:
        return {"size": estimator.size, "penalty": estimator.alpha, "standardise": estimator.scale}
    return {"ranker": _ranker(estimator, seed), "repeats": 10}


def _ranker(estimator: Any, seed: int) -> Ranker:
    """Fits a copy of the estimator to each training set.

    Its y is 1 for cases and 0 for controls, or for survival the log-rank scores.
    """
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

    def rank(training: Training, train: np.ndarray, _penalty: float) -> np.ndarray:
        X, subjects, fitted = training.X, training.design.subjects, clone(estimator, safe=False)
        y = training.targets(train)[0] if training.is_survival else training.labels[train]
        if subjects is not None and has_fit_parameter(fitted, "groups"):
            fitted.fit(X[train], y, groups=subjects[train])
        else:
            fitted.fit(X[train], y)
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
    last = _importances(pipeline[-1])
    if len(pipeline) == 1:
        return last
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
    return np.bincount(columns, last, len(names))
