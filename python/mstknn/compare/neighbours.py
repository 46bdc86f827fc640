"""The methods that need no number of clusters: our modules, Leiden and HDBSCAN."""

import random

import numpy as np

from mstknn._support.errors import import_extra
from mstknn._support.progress import Update
from mstknn.compare.rows import Standardised
from mstknn.engine.budget import Budget
from mstknn.engine.graph.job import knn_graph
from mstknn.modules.finding import find_modules
from mstknn.modules.stage import vectors_of

LEIDEN_NEIGHBOURS = 15  # As in Scanpy.
HDBSCAN_SIZE = 5


def modules(rows: Standardised, *, update: Update) -> np.ndarray:
    distance = {"metric": rows.metric, "signed": not rows.absolute}
    return find_modules(vectors_of(rows.nodes, distance, rows.threads), Budget(None), update).labels


def leiden(rows: Standardised, *, seed: int, update: Update) -> np.ndarray:
    """igraph's, by modularity, on the graph of nearest neighbours weighted by correlation."""
    igraph = import_extra("igraph", "compare", "Leiden")
    count = min(LEIDEN_NEIGHBOURS, len(rows) - 1)
    neighbours, distances = knn_graph(
        rows.read(),
        count,
        metric="pearson",  # The rows are ranked already, if they are to be.
        signed=not rows.absolute,
        device="cpu",
        threads=rows.threads,
    )
    edges = np.c_[np.arange(len(rows)).repeat(count), neighbours.ravel()]
    weights = (1 - distances.ravel()).clip(0).tolist()
    graph = igraph.Graph(len(rows), edges, edge_attrs={"weight": weights})
    igraph.set_random_number_generator(random.Random(seed))
    found = graph.simplify(combine_edges="max").community_leiden("modularity", "weight")
    return rows.by_node(np.array(found.membership))


def hdbscan(rows: Standardised, *, update: Update) -> np.ndarray:
    """scikit-learn's, on the whole matrix of distances."""
    from sklearn.cluster import HDBSCAN

    units = rows.read().astype(float)
    distances = units @ units.T
    if rows.absolute:
        np.abs(distances, out=distances)
    np.subtract(1, distances, out=distances).clip(0, out=distances)
    np.fill_diagonal(distances, 0)
    model = HDBSCAN(min(HDBSCAN_SIZE, len(rows)), metric="precomputed", copy=False)
    return rows.by_node(model.fit_predict(distances))


def hdbscan_bytes(rows: int) -> int:
    """The distances, and the copy that scikit-learn makes to find each row's neighbours."""
    return 2 * 8 * rows * rows
