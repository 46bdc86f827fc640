"""The pipeline as a scikit-learn clusterer."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import validate_data

from mstknn._support.errors import InputError
from mstknn._support.options import one_of
from mstknn._support.progress import Monitor
from mstknn._support.resources import thread_count
from mstknn.engine.budget import Budget
from mstknn.engine.graph.job import GraphJob, rows_first
from mstknn.engine.graph.plan import check_limits, check_memory
from mstknn.engine.nodes.source import Nodes
from mstknn.engine.settings import CutSettings, Distance, GraphSettings
from mstknn.io.expression.arrays import sliceable, to_host
from mstknn.io.expression.rows import as_rows
from mstknn.modules.finding import module_labels, working_bytes
from mstknn.modules.source import Source
from mstknn.study.study import Study


class MSTkNN(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Clusters the rows of a matrix by correlation, as a scikit-learn estimator.

    Parameters
    ----------
    level : default "clusters"
        "clusters" for the small, tight groups of EM-MSTkNN, or "modules" for groups that are as
        large as the data supports. Modules take no `q`, `k`, `split_above` or `min_size`.
    metric, signed, q
        The distance and the number of neighbours, as in `mstknn.cluster`.
    k, split_above, min_size
        How the forest is cut into clusters, as in `mstknn.cluster`.
    device, threads, memory
        What the search may use.

    Attributes
    ----------
    labels_ : (rows,) int32
        Each row's cluster, or -1 if the row is constant, not finite, or in no module.
    n_clusters_ : int

    Examples
    --------
    >>> labels = mstknn.MSTkNN(level="modules").fit_predict(mstknn.datasets.demo().expression)
    >>> int(labels.max()) + 1
    12
    """

    def __init__(
        self,
        *,
        level: str = "clusters",
        metric: str = "spearman",
        signed: bool = False,
        q: int | None = None,
        k: int | None = None,
        split_above: float | None = None,
        min_size: int | None = None,
        device: str = "auto",
        threads: int | None = None,
        memory: str | int | None = None,
    ) -> None:
        self.level, self.metric, self.signed, self.q = level, metric, signed, q
        self.k, self.split_above, self.min_size = k, split_above, min_size
        self.device, self.threads, self.memory = device, threads, memory

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of X, which needs at least 3 columns. `y` is ignored."""
        cut = CutSettings(k=self.k, split_above=self.split_above, min_size=self.min_size)
        X = validated(self, rows_first(X), ensure_min_samples=2, ensure_min_features=3)
        threads = thread_count(self.threads)
        if one_of("`level`", self.level, ("clusters", "modules")) == "modules":
            self.labels_ = self._modules(X, threads)
        else:
            self.labels_ = self._clusters(X, cut, threads)
        self.n_clusters_ = int(self.labels_.max()) + 1
        return self

    def _modules(self, X: Any, threads: int) -> np.ndarray:
        distance = Distance(metric=self.metric, signed=self.signed)
        nodes, budget = Nodes(as_rows(X)), Budget.of_call(self.memory)
        check_limits(nodes)
        check_memory(budget, nodes.size, working_bytes(nodes, threads))
        return module_labels(Source(Study(nodes.base), nodes, distance.signed, threads))

    def _clusters(self, X: Any, cut: CutSettings, threads: int) -> np.ndarray:
        job = GraphJob(
            Nodes(as_rows(sliceable(X))),
            GraphSettings(metric=self.metric, signed=self.signed, q=self.q),
            device=self.device,
            threads=threads,
            budget=Budget.of_call(self.memory),
            monitor=Monitor(visible=False),
        )
        return job.clusters(cut)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def validated(estimator: BaseEstimator, X: Any, **checks: Any) -> Any:
    """X on the host, once it has passed scikit-learn's checks. By default it may hold NaN."""
    if hasattr(X, "__cuda_array_interface__") or isinstance(X, np.ma.MaskedArray):
        X = to_host(X)
    elif hasattr(X, "to_memory"):  # The sparse matrix of a backed AnnData.
        X = sliceable(X)
    try:
        checks = {"accept_sparse": "csr", "ensure_all_finite": False} | checks
        return validate_data(estimator, X, **checks)
    except ValueError as error:
        raise InputError(str(error)) from error
