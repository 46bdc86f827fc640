"""Pairs for scikit-learn: a classifier, and a transformer that gives their differences."""

from inspect import cleandoc
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted, validate_data

from mstknn._support.errors import InputError
from mstknn._support.options import MAX_SEED, whole_number
from mstknn._support.resources import thread_count
from mstknn.io.expression.arrays import dense
from mstknn.signatures.accuracy import calls
from mstknn.signatures.outcome import Outcome, fold_numbers
from mstknn.signatures.pairs.nested import pair_models
from mstknn.signatures.pairs.rules import differences, pair_scores
from mstknn.signatures.settings import MOST_PAIRS
from mstknn.stats.folds import draw_folds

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


class _Pairs(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        *,
        size: int | None = None,
        folds: int = 5,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.size, self.folds, self.random_state, self.n_jobs = size, folds, random_state, n_jobs

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.__doc__ = cleandoc(cls.__doc__ or "").replace("PARAMETERS", cleandoc(_PARAMETERS))

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """X is samples by features, on a log scale. Samples with equal `groups` share a fold."""
        size = None if self.size is None else whole_number("`size`", self.size, 1, MOST_PAIRS)
        X, y = validate_data(self, dense(X), y, dtype=np.float64, ensure_min_features=2)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y has one class, and two are needed.")
        subjects = None if groups is None else np.unique(groups, return_inverse=True)[1]
        outcome = Outcome(labels, subjects, tuple(map(str, self.classes_)))
        count = min(whole_number("`folds`", self.folds, 2), max(int(outcome.sizes.max()), 2))
        seed = self.random_state
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(MAX_SEED)
        folds = fold_numbers(draw_folds(labels, subjects, count, int(seed)))
        threads = thread_count(None if (self.n_jobs or 1) < 0 else self.n_jobs or 1)
        self.rules_ = rules = pair_models(X, outcome, folds, size, False, threads)[0].rules
        self.pairs_ = np.array([(rule.left, rule.right) for rule in rules], int).reshape(-1, 2)
        self.pair_classes_ = self.classes_[[r.score + (len(self.classes_) == 2) for r in rules]]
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
