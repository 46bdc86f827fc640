"""Which methods run and with which settings, and those that are little more than a call."""

import random
from collections.abc import Iterator
from functools import partial

import numpy as np

from mstknn._support.messages import import_extra
from mstknn._support.options import split_names
from mstknn._support.progress import Monitor, Update
from mstknn.compare.centres import kmeans, kmeans_solver, som
from mstknn.compare.click_method import click, click_bytes
from mstknn.compare.limits import Method
from mstknn.compare.rows import Standardised
from mstknn.compare.settings import CompareSettings, grid_sides
from mstknn.compare.trees import classic_mstknn, hdbscan
from mstknn.engine.budget import Budget
from mstknn.engine.graph.job import GraphJob, knn_graph
from mstknn.engine.settings import CutSettings, GraphSettings
from mstknn.modules.finding import module_labels
from mstknn.modules.source import Source
from mstknn.study.study import Study

OURS, MODULES = "EM-MSTkNN", "EM-MSTkNN modules"
LEIDEN_NEIGHBOURS = 15  # As in Scanpy.


def lined_up(settings: CompareSettings, rows: int, our_count: int | None) -> Iterator[Method]:
    """The other methods, for that many rows. `our_count` is None if EM-MSTkNN did not finish.

    A method's peak includes the libraries of those before it, so the largest libraries come last.
    """
    chosen, seed = settings.methods, settings.seed
    if "click" in chosen:
        function = partial(click, homogeneity=settings.homogeneity)
        yield Method("CLICK", function, needed_bytes=click_bytes(rows))
    if "som" in chosen:
        for grid in split_names(settings.grids):
            yield Method(f"SOM, {grid}", partial(som, grid=grid_sides(grid), seed=seed), "minisom")
    if "leiden" in chosen:
        yield Method("Leiden", partial(leiden, seed=seed), "igraph")
    if "classic" in chosen:
        yield Method("classic MSTkNN", classic_mstknn, "scipy.sparse.csgraph")
    if "hdbscan" in chosen:
        yield Method("HDBSCAN", hdbscan, "sklearn.cluster")
    if "kmeans" in chosen:
        for k in dict.fromkeys(filter(None, [*map(int, split_names(settings.centres)), our_count])):
            solver = kmeans_solver(rows, k)
            remarks = ["our cluster count"] if k == our_count else []
            if solver != "scikit-learn":
                remarks.append(solver)
            library = "faiss" if solver == "FAISS" else "sklearn.cluster"
            function, remark = partial(kmeans, k=k, seed=seed), "; ".join(remarks)
            yield Method(f"k-means, k={k}", function, library, needed_rows=k, remark=remark)


def clusters(
    cut: CutSettings, device: str, memory_bytes: int, rows: Standardised, update: Update
) -> np.ndarray:
    """EM-MSTkNN, as `mstknn.cluster` runs it."""
    job = GraphJob(
        rows.nodes,
        GraphSettings(metric=rows.metric, signed=rows.signed),
        device=device,
        threads=rows.threads,
        budget=Budget(memory_bytes),
        monitor=Monitor(visible=False),
    )
    return job.clusters(cut)


def modules(scale: str, rows: Standardised, update: Update) -> np.ndarray:
    study = Study(rows.nodes.base, settings={"scale": scale})
    return module_labels(Source(study, rows.nodes, rows.signed, rows.threads), update)


def leiden(rows: Standardised, *, seed: int, update: Update) -> np.ndarray:
    """igraph's, by modularity, on the graph of nearest neighbours weighted by correlation."""
    igraph = import_extra("igraph", "compare", "Leiden")
    count = min(LEIDEN_NEIGHBOURS, len(rows) - 1)
    neighbours, distances = knn_graph(  # The rows are ranked already, if they are to be.
        rows.read(), count, metric="pearson", signed=rows.signed, device="cpu", threads=rows.threads
    )
    starts = np.arange(len(rows)).repeat(count)
    edges = zip(starts.tolist(), neighbours.ravel().tolist(), strict=True)
    weights = (1 - distances.ravel()).clip(0).tolist()
    graph = igraph.Graph(len(rows), edges, edge_attrs={"weight": weights})
    igraph.set_random_number_generator(random.Random(seed))
    found = graph.simplify(combine_edges="max").community_leiden("modularity", "weight")
    return rows.by_node(np.array(found.membership))
