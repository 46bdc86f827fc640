"""Which methods run and with which settings, and those that are little more than a call."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

import numpy as np

from mstknn._support.errors import import_extra
from mstknn._support.options import split_names
from mstknn._support.progress import Monitor, Update
from mstknn.compare.centres import kmeans_solver
from mstknn.compare.click_method import click_bytes
from mstknn.compare.rows import Standardised
from mstknn.compare.settings import CompareSettings, grid_sides
from mstknn.engine.budget import Budget
from mstknn.engine.graph.job import GraphJob, knn_graph
from mstknn.engine.settings import CutSettings, GraphSettings
from mstknn.modules.finding import find_labels
from mstknn.modules.source import Source
from mstknn.study.study import Study

OURS, MODULES = "EM-MSTkNN", "EM-MSTkNN modules"
LEIDEN_NEIGHBOURS = 15  # As in Scanpy.
_HOME = "mstknn.compare"


@dataclass(frozen=True)
class Method:
    """One run of a function that takes the standardised rows and `update`, and gives labels."""

    name: str
    function: str  # As pkgutil.resolve_name takes it.
    options: dict[str, Any] = field(default_factory=dict)
    libraries: tuple[str, ...] = ()
    needed_bytes: int = 0  # What it is known to need at the least.
    problem: str = ""  # Why it cannot run.
    remark: str = ""


def ours(settings: CompareSettings, scale: str, memory_bytes: int) -> tuple[Method, Method]:
    """EM-MSTkNN's clusters, and the modules."""
    options = {"device": settings.device, "memory_bytes": memory_bytes}
    options |= vars(settings.part(CutSettings))
    return (
        Method(OURS, f"{_HOME}.methods:clusters", options),
        Method(MODULES, f"{_HOME}.methods:modules", {"scale": scale}),
    )


def lined_up(settings: CompareSettings, rows: int, our_count: int | None) -> Iterator[Method]:
    """The other methods, for that many rows. `our_count` is None if EM-MSTkNN did not finish.

    A method's peak includes the libraries of those before it, so the largest libraries come last.
    """
    chosen, seed = settings.methods, settings.seed
    if "click" in chosen:
        target = {"homogeneity": settings.homogeneity}
        yield Method("CLICK", f"{_HOME}:click", target, needed_bytes=click_bytes(rows))
    if "som" in chosen:
        for grid in split_names(settings.grids):
            options = {"grid": grid_sides(grid), "seed": seed}
            yield _optional(f"SOM, {grid}", f"{_HOME}:som", options, "minisom")
    if "leiden" in chosen:
        yield _optional("Leiden", f"{_HOME}.methods:leiden", {"seed": seed}, "igraph")
    if "classic" in chosen:
        yield Method("classic MSTkNN", f"{_HOME}:classic_mstknn", {}, ("scipy.sparse.csgraph",))
    if "hdbscan" in chosen:
        yield Method("HDBSCAN", f"{_HOME}.trees:hdbscan", {}, ("sklearn.cluster",))
    if "kmeans" in chosen:
        counts = [*map(int, split_names(settings.centres)), our_count]
        for k in dict.fromkeys(filter(None, counts)):
            yield _kmeans(k, rows, our_count, seed)


def _kmeans(k: int, rows: int, our_count: int | None, seed: int) -> Method:
    solver = kmeans_solver(rows, k)
    remarks = ["our cluster count"] if k == our_count else []
    if solver != "scikit-learn":
        remarks.append(solver)
    return Method(
        f"k-means, k={k}",
        f"{_HOME}:kmeans",
        {"k": k, "seed": seed},
        ("faiss" if solver == "FAISS" else "sklearn.cluster",),
        problem=f"skipped: there are only {rows:,} rows" if k > rows else "",
        remark="; ".join(remarks),
    )


def _optional(name: str, function: str, options: dict[str, Any], library: str) -> Method:
    """One that needs the extra. Its library is not loaded here, where it would only cost time."""
    advice = f'skipped: it needs {library}. In your copy of mstknn, run: pip install ".[compare]"'
    return Method(name, function, options, (library,), problem="" if find_spec(library) else advice)


def clusters(
    rows: Standardised, *, device: str, memory_bytes: int, update: Update, **cut: Any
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
    return job.clusters(CutSettings(**cut))


def modules(rows: Standardised, *, scale: str, update: Update) -> np.ndarray:
    study = Study(rows.nodes.base, settings={"scale": scale})
    return find_labels(Source(study, rows.nodes, rows.signed, rows.threads), Budget(None), update)


def leiden(rows: Standardised, *, seed: int, update: Update) -> np.ndarray:
    """igraph's, by modularity, on the graph of nearest neighbours weighted by correlation."""
    igraph = import_extra("igraph", "compare", "Leiden")
    count = min(LEIDEN_NEIGHBOURS, len(rows) - 1)
    neighbours, distances = knn_graph(  # The rows are ranked already, if they are to be.
        rows.read(), count, metric="pearson", signed=rows.signed, device="cpu", threads=rows.threads
    )
    edges = np.c_[np.arange(len(rows)).repeat(count), neighbours.ravel()]
    weights = (1 - distances.ravel()).clip(0).tolist()
    graph = igraph.Graph(len(rows), edges, edge_attrs={"weight": weights})
    igraph.set_random_number_generator(random.Random(seed))
    found = graph.simplify(combine_edges="max").community_leiden("modularity", "weight")
    return rows.by_node(np.array(found.membership))
