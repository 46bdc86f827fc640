"""What a user would pick instead. Each gets unit vectors ready made, and as many threads."""

import time

import numpy as np
from scipy.stats import rankdata

from measuring import best_seconds, threads
from workloads import Workload

FAISS_QUERIES = 4096


def unit_rows(workload: Workload) -> np.ndarray:
    values = workload.live_values()
    rows = np.empty(values.shape, np.float32)
    for start in range(0, len(values), 1 << 16):
        part = values[start : start + (1 << 16)]
        part = rankdata(part, axis=1) if workload.settings.metric == "spearman" else part
        if workload.settings.metric != "cosine":
            part = part - part.mean(axis=1, keepdims=True)
        rows[start : start + len(part)] = part / np.linalg.norm(part, axis=1, keepdims=True)
    return rows


def faiss_seconds(workload: Workload) -> float:
    """FAISS flat on 4,096 seeded queries against the whole set, scaled up to all the nodes.

    Under an absolute distance it must search for both x and -x.
    """
    import faiss

    faiss.omp_set_num_threads(threads())
    rows = unit_rows(workload)
    index = faiss.IndexFlatIP(rows.shape[1])
    index.add(rows)
    queries = rows[np.random.default_rng(0).permutation(len(rows))[:FAISS_QUERIES]]
    count = workload.settings.list_length(len(rows)) + 1
    signs = [1] if workload.settings.signed else [1, -1]
    seconds = best_seconds(lambda: [index.search(sign * queries, count) for sign in signs])
    return seconds * len(rows) / len(queries)


def pynndescent_seconds(workload: Workload) -> tuple[float, float]:
    """Its time at its defaults, once compiled, for as many neighbours; and its recall.

    It has no absolute correlation, so it is always given the easier job of the signed one.
    """
    from pynndescent import NNDescent

    rows = unit_rows(workload)
    count = workload.settings.list_length(len(rows)) + 1
    NNDescent(rows[:5000], n_neighbors=count, n_jobs=threads())
    start = time.perf_counter()
    found = NNDescent(rows, n_neighbors=count, n_jobs=threads()).neighbor_graph[0]
    return time.perf_counter() - start, _recall(rows, found)


def pipnn_seconds(workload: Workload) -> tuple[float, float]:
    """The same for pipnn, which is approximate too."""
    from pipnn import self_knn_graph

    rows = unit_rows(workload)
    count = workload.settings.list_length(len(rows))
    start = time.perf_counter()
    found = self_knn_graph(rows, count, n_jobs=threads())[0]
    return time.perf_counter() - start, _recall(rows, found)


def _recall(rows: np.ndarray, found: np.ndarray) -> float:
    """The share of 200 seeded rows' true neighbours that their lists hold."""
    count = found.shape[1]
    drawn = np.random.default_rng(0).permutation(len(rows))[:200]
    exact = np.argpartition(rows[drawn] @ rows.T, -count)[:, -count:]
    hits = (exact[:, :, None] == found[drawn, None, :]).any(axis=2).sum(axis=1)
    return float((hits - 1).mean() / (count - 1))  # Each row finds itself.


def sklearn_seconds(workload: Workload) -> float:
    from sklearn.neighbors import NearestNeighbors

    rows = unit_rows(workload)
    model = NearestNeighbors(
        n_neighbors=workload.settings.list_length(len(rows)), algorithm="brute"
    )
    return best_seconds(lambda: model.fit(rows).kneighbors())
