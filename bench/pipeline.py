"""The whole command on workloads R, A and D."""

import importlib
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import mstknn
from measuring import Row, Selection, run_command
from peers import faiss_seconds
from workloads import AD17, Workload, headline

CHECKED_NODES = 1000


def measure(selection: Selection) -> Iterator[Row]:
    for name in (name for name in "RAD" if name in selection):
        workload = headline(name)
        markers = [
            "--samples",
            AD17.with_suffix(".samples.tsv"),
            "--markers",
            "jsd_control,jsd_severe",
        ]
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder) / "run.h5"
            seconds, peak = run_command("cluster", AD17, *markers, *workload.flags(), "-o", out)
            with mstknn.open(out) as run:
                if name == "D":
                    check_lists(run, workload)
        graph_seconds = sum(run.seconds[stage] for stage in ("order", "search", "assemble"))
        peer_seconds = faiss_seconds(workload)
        yield {
            "Workload": name,
            "Nodes": run.n_nodes,
            "Clusters": run.n_clusters,
            **{f"{stage.capitalize()}, s": taken for stage, taken in run.seconds.items()},
            "Command, s": seconds,
            "Peak, MiB": peak,
            "FAISS (scaled up), s": peer_seconds,
            "Graph, times faster": peer_seconds / graph_seconds,
        }


def check_lists(run: mstknn.Run, workload: Workload) -> None:
    """Hold random nodes' lists to the brute force in NumPy that the tests use."""
    sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
    reference = importlib.import_module("reference")
    values = reference.node_values(workload.base, run.nodes.markers, run.nodes.numbering.ops)
    ids = np.random.default_rng(0).choice(run.n_nodes, CHECKED_NODES, replace=False)
    expected = reference.graph(
        values, None, workload.settings.metric, workload.settings.signed, ids
    )
    reference.assert_same_graph((run.neighbors[ids], run.distances[ids]), expected)
    print(f"{CHECKED_NODES:,} random nodes' lists equal brute force", file=sys.stderr)
