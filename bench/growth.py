"""How the graph's time grows with the nodes and falls with the threads."""

from collections.abc import Iterator
from functools import partial

from measuring import Row, Selection, best_seconds, threads
from workloads import SIGNED_PEARSON, Workload, alzheimer_probes, headline


def measure(selection: Selection) -> Iterator[Row]:
    for rows in 447, 1000, 3162:
        if (name := f"Ratios of {rows:,} random probes") in selection:
            workload = Workload(alzheimer_probes(rows).to_numpy(), "ratio", SIGNED_PEARSON)
            yield _row(name, workload, threads())
    if (name := "Workload R") in selection:
        for count in sorted({1, 2, threads()}):
            yield _row(name, headline("R"), count)


def _row(name: str, workload: Workload, count: int) -> Row:
    nodes, seconds = workload.nodes().size, best_seconds(partial(workload.graph, count), 8)
    return {
        "Input": name,
        "Nodes": nodes,
        "Threads": count,
        "Graph, s": seconds,
        "A node, µs": 1e6 * seconds / nodes,
    }
