"""The graph of pairs on cohorts of a hundred samples or more."""

import time
from collections.abc import Iterator

import numpy as np

from measuring import Row, Selection
from peers import faiss_seconds, pynndescent_seconds
from workloads import DEFAULT_DISTANCE, Workload, table

# The study, how many of its most variable rows, and the operators. Ratios take unlogged values.
COHORTS = {
    "Leukaemia (L)": ("cohorts/all128_expr.tsv.gz", 1400, "difference"),
    "Leukaemia, all operators": ("cohorts/all128_expr.tsv.gz", 700, "all"),
    "van 't Veer": ("breast/vantveer97_expr.tsv.gz", 1400, "difference"),
    "E. coli": ("modules/ecoli278_expr.tsv.gz", 1400, "difference"),
    "Breast, not tuned on": ("breast/nki150_expr.tsv.gz", 1200, "difference"),
    "Breast (B)": ("cohorts/breast614_expr.tsv.gz", 1689, "difference"),
}
APPROXIMATED = ("Leukaemia (L)", "Breast (B)")


def measure(selection: Selection) -> Iterator[Row]:
    for name, (path, count, ops) in COHORTS.items():
        if name not in selection:
            continue
        rows = table(path).dropna().to_numpy()
        rows = rows[np.sort(np.argsort(-rows.var(axis=1))[:count])]
        workload = Workload(np.exp2(rows) if ops == "all" else rows, ops, DEFAULT_DISTANCE)
        start = time.perf_counter()
        workload.graph()
        seconds = time.perf_counter() - start
        row: Row = {"Cohort": name, "Samples": rows.shape[1], "Nodes": workload.nodes().size}
        row |= {"mstknn, s": seconds, "FAISS flat (scaled up), s": faiss_seconds(workload)}
        if name in APPROXIMATED:
            row["PyNNDescent, s"], row["Its recall"] = pynndescent_seconds(workload)
        yield row
