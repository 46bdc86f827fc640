"""Subnetwork markers as a scikit-learn transformer."""

from collections import Counter
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, check_X_y

from mstknn._support.messages import InputError, check_overlap, counted, listing
from mstknn._support.resources import thread_count
from mstknn.genes.matching import id_kind
from mstknn.io.expression.arrays import dense
from mstknn.io.knowledge.networks import as_network
from mstknn.io.text.cells import as_text
from mstknn.subnetworks import search
from mstknn.subnetworks.search import Evidence, LikelihoodRatios, Network, activities
from mstknn.subnetworks.settings import SearchSettings

_FARTHEST = 3  # Standard deviations from the nearer class, at which a typical value is refused.


@dataclass(eq=False, repr=False)
class SubnetworkMarkers(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns samples by genes into samples by markers, the best first.

    X is a DataFrame whose columns have the network's ids, or an array whose columns `genes` names.
    y has two classes, and the later in order is the case.

    Parameters
    ----------
    network
        A path, a DataFrame of edges, a list of pairs or a NetworkX graph.
    genes : optional
        The gene of each column of an array. Without it they are called 0, 1 and so on.
    species, max_markers, theta, shortest, longest, beam, paths, divisor, standardise, threads
        As in `mstknn.subnetworks.subnetworks`.

    Attributes
    ----------
    markers_ : list of list of str
        The genes of each subnetwork.
    scores_, power_ : ndarray
        The score of each one's best path, and the absolute t of its activity.

    Examples
    --------
    >>> study = mstknn.subnetworks.planted_study(genes=60)
    >>> model = mstknn.subnetworks.SubnetworkMarkers(study.network, max_markers=2)
    >>> model.fit_transform(study.expression.T, study.samples["class"] == "case").shape
    (80, 2)
    """

    network: Any
    _: KW_ONLY
    genes: Any = None
    species: str | None = None
    max_markers: int = SearchSettings.max_markers
    theta: float = SearchSettings.theta
    shortest: int = SearchSettings.shortest
    longest: int = SearchSettings.longest
    beam: int = SearchSettings.beam
    paths: int = SearchSettings.paths
    divisor: str = SearchSettings.divisor
    standardise: bool = SearchSettings.standardise
    threads: int | None = None

    def fit(self, X: Any, y: Any) -> Self:
        """Find the subnetworks in these samples."""
        settings = SearchSettings.from_mapping(vars(self))
        given = X.columns if isinstance(X, pd.DataFrame) else self.genes
        names = _names(range(np.shape(X)[-1]) if given is None else given)
        values, labels = check_X_y(X, y, dtype=float)
        _check_width(values.shape[1], len(names))
        classes, counts = np.unique(labels, return_counts=True)
        if len(classes) != 2 or counts.min() < 2:
            raise InputError(
                f"y needs two classes of at least 2 samples each, but has {listing(counts)}."
            )
        edges, source = as_network(self.network, id_kind(names), species=self.species)
        check_overlap(
            names, "X", dict.fromkeys([*edges["a"], *edges["b"]]), source, "Use one kind of id."
        )
        network, is_case = Network.induced(edges, names), labels == classes[1]
        search.check_beams(network, settings, 1)

        profiles = np.ascontiguousarray(values.T)
        ratios = LikelihoodRatios.fit(profiles, is_case, settings.standardise)(profiles)
        evidence = Evidence.of(network, ratios, is_case)
        markers = search.find_markers(network, evidence, settings, thread_count(self.threads))
        if not markers:
            raise search.no_path(network, settings, source)
        self._used, self._places = search.gathered(markers)
        self._ratios = LikelihoodRatios.fit(profiles[self._used], is_case, settings.standardise)
        self.classes_, self.n_features_in_ = classes, len(names)
        self.feature_names_in_ = np.array(names, object)
        self.markers_ = [[names[row] for row in rows] for rows, _ in markers]
        self.scores_ = np.array([marker.score for marker in markers])
        self.power_ = search.power(activities(ratios, markers), is_case)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Each marker's activity: the higher, the more a sample is like `classes_[1]`.

        A DataFrame needs only the markers' genes, which are found by name.
        """
        check_is_fitted(self)
        if isinstance(X, pd.DataFrame):
            needed = self.feature_names_in_[self._used]
            columns = pd.Index(_names(X.columns)).get_indexer(needed)
            if len(lacking := needed[columns < 0]):
                raise InputError(
                    f"X lacks {counted(len(lacking), 'gene')} of the markers: {listing(lacking)}."
                )
            values = check_array(X.iloc[:, columns], dtype=float)
        else:
            values = check_array(dense(X), dtype=float)
            _check_width(values.shape[1], self.n_features_in_)
            values = values[:, self._used]
        gaps = np.minimum(abs(self._ratios.control(values.T)), abs(self._ratios.case(values.T)))
        if (gap := np.median(gaps)) > _FARTHEST:
            raise InputError(
                f"A typical value of X lies {gap:.0f} standard deviations from both classes. "
                "Measure, transform and normalise these samples as the training samples were."
            )
        return activities(self._ratios(values.T), self._places).T

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The names of the subnetworks."""
        check_is_fitted(self)
        return np.array([f"subnetwork_{n}" for n in range(1, len(self.markers_) + 1)], object)


def _check_width(columns: int, genes: int) -> None:
    if columns != genes:
        raise InputError(f"X has {counted(columns, 'column')} for {counted(genes, 'gene')}.")


def _names(given: Any) -> list[str]:
    names = as_text(pd.Index(given))
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"X has several columns for {listing(repeated)}. Keep one for each gene.")
    return names
