"""NeighborsTransformer on principal components that are generated like those of single cells."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import mstknn
from measuring import Row, Selection, best_seconds
from mstknn.engine.settings import GraphSettings
from peers import faiss_seconds, pipnn_seconds, pynndescent_seconds
from workloads import Workload

COMPONENTS, TYPES, NEIGHBOURS = 50, 30, 15
INPUTS = [(100_000, 1, "apart"), (1_000_000, 1, "apart"), (200_000, 0.2, "overlapping")]


def cells(count: int, apart: float) -> np.ndarray:
    """Types of unequal size, each stretched along four directions of its own, in even noise.

    `apart` scales the distances between the types' centres.
    """
    rng = np.random.default_rng(count)
    spread = 6 / np.arange(1, COMPONENTS + 1) ** 0.7
    types = rng.choice(TYPES, count, p=rng.dirichlet(np.ones(TYPES)))
    values = rng.normal(size=(count, COMPONENTS)) * 0.6
    for kind in range(TYPES):
        directions = rng.normal(size=(5, COMPONENTS)) * spread
        places = 0.3 * rng.normal(size=(np.count_nonzero(types == kind), 4))
        values[types == kind] += apart * directions[0] + places @ directions[1:]
    return values.astype(np.float32)


def measure(selection: Selection) -> Iterator[Row]:
    for count, apart, kind in INPUTS:
        if (name := f"{count:,} cells, types {kind}") in selection:
            values, model = cells(count, apart), mstknn.NeighborsTransformer(n_neighbors=NEIGHBOURS)
            settings = GraphSettings(metric="cosine", signed=True, q=NEIGHBOURS)
            workload = Workload(values, None, settings)
            row: Row = {
                "Input": name,
                "mstknn, s": best_seconds(partial(model.fit_transform, values)),
            }
            row["FAISS flat (scaled up), s"] = faiss_seconds(workload)
            row["PyNNDescent, s"], row["Its recall"] = pynndescent_seconds(workload)
            row["pipnn, s"], row["pipnn's recall"] = pipnn_seconds(workload)
            yield row
