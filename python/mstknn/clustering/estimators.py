"""For scikit-learn: the pipeline as a clusterer, and the exact graph as a transformer."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_is_fitted, validate_data

from mstknn._support.messages import InputError, listing
from mstknn._support.options import one_of, whole_number
from mstknn._support.progress import Monitor
from mstknn._support.resources import thread_count
from mstknn.engine.budget import Budget
from mstknn.engine.chunks import ids_of
from mstknn.engine.graph.job import GraphJob, rows_first
from mstknn.engine.nodes.source import Nodes
from mstknn.engine.settings import CutSettings, GraphSettings
from mstknn.io.expression.arrays import sliceable, to_host
from mstknn.io.expression.rows import as_rows
from mstknn.modules.finding import check_room, module_labels
from mstknn.modules.source import Source
from mstknn.study.study import Study


@dataclass(eq=False, repr=False, kw_only=True)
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

    level: str = "clusters"
    metric: str = "spearman"
    signed: bool = False
    q: int | None = None
    k: int | None = None
    split_above: float | None = None
    min_size: int | None = None
    device: str = "auto"
    threads: int | None = None
    memory: str | int | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows of X, which needs at least 3 columns. `y` is ignored."""
        cut = CutSettings(k=self.k, split_above=self.split_above, min_size=self.min_size)
        X = _validated(self, rows_first(X), ensure_min_samples=2, ensure_min_features=3)
        distance = GraphSettings(metric=self.metric, signed=self.signed, q=self.q)
        nodes = Nodes(as_rows(X))
        if one_of("`level`", self.level, ("clusters", "modules")) == "modules":
            source = Source(Study(nodes.base), nodes, distance.signed, thread_count(self.threads))
            check_room(source, Budget.of_call(self.memory))
            self.labels_ = module_labels(source)
        else:
            self.labels_ = _job(self, nodes, distance).clusters(cut)
        self.n_clusters_ = int(self.labels_.max()) + 1
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


@dataclass(eq=False, repr=False)
class NeighborsTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns rows into the sparse graph of their exact nearest neighbours.

    It follows scikit-learn's ``KNeighborsTransformer``: each row of the training data is its own
    first neighbour, and the mode "distance" adds one neighbour to make up for that. Rows are
    compared, so for cells give ``adata.X`` or one of ``adata.obsm``. scanpy takes the number of
    neighbours from the transformer, but records its own `metric`, so give it the same one.

    Parameters
    ----------
    n_neighbors : default 5
    metric : default "cosine"
        "cosine", "pearson" (or "correlation") or "spearman". The distance is 1 less that.
    mode : default "distance"
        Or "connectivity", for a graph of ones.
    signed : default True
        If false, the distance is 1 less the magnitude, as `mstknn.cluster` has it.
    device, threads, memory
        What the search may use, as in `mstknn.cluster`.

    Attributes
    ----------
    n_samples_fit_ : int

    Examples
    --------
    >>> cells = mstknn.datasets.demo().expression.T
    >>> graph = mstknn.NeighborsTransformer(n_neighbors=10).fit_transform(cells)
    >>> graph.shape, graph.nnz
    ((40, 40), 440)
    """

    n_neighbors: int = 5
    _: KW_ONLY
    metric: str = "cosine"
    mode: str = "distance"
    signed: bool = True
    device: str = "auto"
    threads: int | None = None
    memory: str | int | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep the rows that will be searched. `y` is ignored."""
        least = 2 if self._distance(1).metric == "cosine" else 3
        self._fit_X = self._checked(X, ensure_min_samples=2, ensure_min_features=least)
        self.n_samples_fit_ = self._n_features_out = self._fit_X.shape[0]
        return self

    def fit_transform(self, X: Any, y: Any = None) -> csr_matrix:
        """(rows, rows). This is quicker than `fit` and then `transform`."""
        count = self.fit(X)._count()
        selves = np.arange(self.n_samples_fit_, dtype=np.int32)[:, None]
        neighbors, distances = self._job(max(count - 1, 1)).build_in_memory()
        lists = np.hstack([selves, neighbors]), np.hstack([np.zeros(selves.shape), distances])
        return self._graph(*(half[:, :count] for half in lists))

    def transform(self, X: Any) -> csr_matrix:
        """(rows, training rows): each new row's neighbours among those."""
        check_is_fitted(self)
        queries = Nodes(as_rows(self._checked(X, reset=False)))
        queries, count = queries.correlated(self._distance(1).metric)[0], self._count()
        job = self._job(min(count, self.n_samples_fit_ - 1))
        return self._graph(*job.nearest_to(queries, count))

    def _count(self) -> int:
        """How many entries each row of the graph has."""
        mode = one_of("`mode`", self.mode, ("distance", "connectivity"))
        extra = 1 if mode == "distance" else 0
        most = self.n_samples_fit_ - extra
        return whole_number("`n_neighbors`", self.n_neighbors, 1, most) + extra

    def _distance(self, q: int) -> GraphSettings:
        metric = "pearson" if self.metric == "correlation" else self.metric
        return GraphSettings(metric=metric, signed=self.signed, q=q)

    def _job(self, q: int) -> GraphJob:
        return _job(self, Nodes(as_rows(self._fit_X)), self._distance(q), in_memory=True)

    def _checked(self, X: Any, **checks: Any) -> Any:
        X = _validated(self, X, ensure_all_finite=True, **checks)
        nodes, _ = Nodes(as_rows(X)).correlated(self._distance(1).metric)
        live = nodes.live(ids_of(slice(0, nodes.size)), thread_count(self.threads))
        if not live.all():
            kind = "all zeros" if nodes.numbering.lifted else "constant"
            raise InputError(
                f"The rows {listing(np.flatnonzero(~live))} are {kind}, so they have no "
                f"{self.metric} distance to any other. Leave them out."
            )
        return X

    def _graph(self, neighbors: np.ndarray, distances: np.ndarray) -> csr_matrix:
        rows, count = neighbors.shape
        values = distances.astype(float) if self.mode == "distance" else np.ones(neighbors.shape)
        parts = values.ravel(), neighbors.ravel(), np.arange(rows + 1) * count
        return csr_matrix(parts, shape=(rows, self.n_samples_fit_))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _job(
    estimator: Any, nodes: Nodes, distance: GraphSettings, in_memory: bool = False
) -> GraphJob:
    return GraphJob(
        nodes,
        distance,
        device=estimator.device,
        threads=estimator.threads,
        budget=Budget.of_call(estimator.memory),
        monitor=Monitor(visible=False),
        in_memory=in_memory,
    )


def _validated(estimator: BaseEstimator, X: Any, **checks: Any) -> Any:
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
