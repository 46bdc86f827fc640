"""The neighbour stage on the inputs that it was tuned on."""

from collections.abc import Callable, Iterator

import numpy as np

import mstknn
from measuring import Row, Selection, best_seconds
from peers import faiss_seconds, pynndescent_seconds, sklearn_seconds
from workloads import AD17, SIGNED_PEARSON, Workload, headline, probes, table


def gaussian(rows: int, samples: int) -> np.ndarray:
    return np.random.default_rng(0).normal(size=(rows, samples))


BESIDE_FAISS: dict[str, Callable[[], Workload]] = {
    "Workload R": lambda: headline("R"),
    "Ratios of 600 probes, 31 samples": lambda: Workload(
        probes("alzheimer/GSE1297.tsv.gz", 600), "ratio", SIGNED_PEARSON
    ),
    "Gaussian rows, 600 samples": lambda: Workload(gaussian(50_000, 600), None, SIGNED_PEARSON),
}


def row(name: str, workload: Workload, seconds: float, peer: str, peer_seconds: float) -> Row:
    return {
        "Input": name,
        "Nodes": workload.nodes().size,
        "mstknn, s": seconds,
        "Peer": peer,
        "Peer, s": peer_seconds,
        "Times faster": peer_seconds / seconds,
    }


def beside_faiss(name: str, workload: Workload) -> Row:
    seconds = best_seconds(workload.graph)
    return row(name, workload, seconds, "FAISS flat (scaled up)", faiss_seconds(workload))


def measure(selection: Selection) -> Iterator[Row]:
    for name, make in BESIDE_FAISS.items():
        if name in selection:
            yield beside_faiss(name, make())

    if (name := "Workload R, against an approximation") in selection:
        workload = headline("R")
        peer_seconds, recall = pynndescent_seconds(workload)
        peer = f"PyNNDescent (recall {recall:.3f})"
        yield row(name, workload, best_seconds(workload.graph), peer, peer_seconds)

    if (name := "Copies of 50 rows, 17 samples") in selection:
        distinct = Workload(gaussian(1_000_000, 17), None, SIGNED_PEARSON)
        which = np.random.default_rng(0).integers(50, size=1_000_000)
        copies = Workload(distinct.base[which], None, SIGNED_PEARSON)
        seconds = best_seconds(copies.graph)
        yield row(name, copies, seconds, "mstknn on distinct rows", best_seconds(distinct.graph))

    if (name := "1,372 rows, 17 samples") in selection:
        small = Workload(table(AD17).to_numpy(), None, SIGNED_PEARSON)
        seconds = best_seconds(lambda: mstknn.knn_graph(small.base, metric="pearson", signed=True))
        yield row(name, small, seconds, "scikit-learn brute force", sklearn_seconds(small))
