"""Which methods run, with which settings."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

from mstknn._support.options import split_names
from mstknn.compare.centres import kmeans_solver
from mstknn.compare.click_method import click_bytes
from mstknn.compare.neighbours import hdbscan_bytes
from mstknn.compare.settings import Peers, grid_sides

OURS, MODULES = "EM-MSTkNN", "EM-MSTkNN modules"
_HOME = "mstknn.compare"


@dataclass(frozen=True)
class Method:
    name: str
    function: str | None  # Its full name; None for EM-MSTkNN.
    options: dict[str, Any] = field(default_factory=dict)
    libraries: tuple[str, ...] = ()
    needed_bytes: int = 0  # What it is known to need at the least.
    problem: str = ""  # Why it cannot run.
    remark: str = ""


def lined_up(peers: Peers, rows: int, our_count: int | None, seed: int) -> Iterator[Method]:
    """The runs for that many rows. `our_count` is None if EM-MSTkNN did not finish.

    A method's peak includes the libraries of those before it, so the largest libraries come last.
    """
    if "click" in peers.methods:
        target = {"homogeneity": peers.homogeneity}
        yield Method("CLICK", f"{_HOME}.click_method.click", target, (), click_bytes(rows))
    for grid in split_names(peers.grids) if "som" in peers.methods else ():
        options = {"grid": grid_sides(grid), "seed": seed}
        yield _optional(f"SOM, {grid}", "centres.som", options, "minisom")
    if "leiden" in peers.methods:
        yield _optional("Leiden", "neighbours.leiden", {"seed": seed}, "igraph")
    if "classic" in peers.methods:
        function = f"{_HOME}.classic.classic_mstknn"
        yield Method("classic MSTkNN", function, libraries=("scipy.sparse.csgraph",))
    if "hdbscan" in peers.methods:
        function = f"{_HOME}.neighbours.hdbscan"
        yield Method("HDBSCAN", function, {}, ("sklearn.cluster",), hdbscan_bytes(rows))
    counts = dict.fromkeys([*map(int, split_names(peers.centres)), *filter(None, [our_count])])
    for k in counts if "kmeans" in peers.methods else ():
        solver = kmeans_solver(rows, k)
        remarks = ["our cluster count"] * (k == our_count) + [solver] * (solver != "scikit-learn")
        yield Method(
            f"k-means, k={k}",
            f"{_HOME}.centres.kmeans",
            {"k": k, "seed": seed},
            ("faiss" if solver == "FAISS" else "sklearn.cluster",),
            problem=f"skipped: there are only {rows:,} rows" * (k > rows),
            remark="; ".join(remarks),
        )


def _optional(name: str, function: str, options: dict[str, Any], library: str) -> Method:
    """One that needs the extra. Its library is not loaded here, where it would only cost time."""
    advice = f'skipped: it needs {library}. In your copy of mstknn, run: pip install ".[compare]"'
    problem = "" if find_spec(library) else advice
    return Method(name, f"{_HOME}.{function}", options, (library,), problem=problem)
