"""Times one contender on one workload for checks/gpu.py, and prints the result as JSON.

mstknn is timed in full, as a command. Peers get their vectors ready-made on the GPU, and are timed
on a sample of the queries against all the nodes, which is then scaled up.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import mstknn
from mstknn._support.resources import thread_count
from mstknn.engine.graph.backends import choose_backends
from mstknn.engine.graph.blocks import Encoded
from mstknn.engine.nodes.source import OPERATORS, Nodes
from mstknn.engine.settings import GraphSettings
from mstknn.io.expression.rows import as_rows

SHAPES = {"D": (1372, 17), "large": (4340, 17), "wide": (500, 600)}  # Before pairs are made.
GRAPH_STAGES = ("order", "search", "assemble", "audit")
PEER_QUERIES = 1 << 15
TILE_BYTES = 2 << 30

Search = Callable[[int], object]  # Finds the neighbours of that many nodes, and waits for them.


def base_rows(workload: str) -> tuple[pd.DataFrame, str]:
    """The matrix, and where it is from."""
    rows, samples = SHAPES[workload]
    folder = Path(os.environ.get("MSTKNN_DATA", "")) / "alzheimer"
    signature, array = folder / "ad17.tsv", folder / "GSE1297.tsv.gz"
    if workload == "D" and signature.exists():
        return pd.read_table(signature, index_col=0), "ad17"
    if workload == "large" and signature.exists() and array.exists():
        chosen = pd.read_table(signature, index_col=0, nrows=0).columns
        return pd.read_table(array, index_col=0)[chosen].sample(rows, random_state=0), "GSE1297"
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(rows, 5)) @ rng.normal(size=(5, samples))
    logs = rng.normal(6, 1, (rows, 1)) + 0.15 * factors + 0.3 * rng.normal(size=(rows, samples))
    return pd.DataFrame(np.exp(logs)).add_prefix("s").add_prefix("g", axis=0), "generated"


def time_mstknn(workload: str, device: str = "cuda") -> dict:
    table, source = base_rows(workload)
    with tempfile.TemporaryDirectory() as folder:
        matrix, store = Path(folder, "matrix.tsv"), Path(folder, "run.h5")
        table.to_csv(matrix, sep="\t", index_label="probe")
        arguments = ["cluster", str(matrix), "--ops=all", f"--device={device}", "-o", str(store)]
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "mstknn", *arguments], check=True)
        whole = time.perf_counter() - start
        with mstknn.open(store) as run:
            return {
                "about": f"{len(run.labels):,} nodes of {table.shape[1]} samples, {source}",
                "seconds": sum(run.seconds.get(stage, 0) for stage in GRAPH_STAGES),
                "whole": whole,
                "clusters": f"{run.n_clusters:,}, CRC-32 {zlib.crc32(run.labels.data):08x}",
                "stages": run.seconds,
            }


def time_calls(workload: str, device: str = "cuda") -> dict:
    """The seconds within each call of the back end, as the host sees them.

    "sweeps" is the part of search_pair from its first report to its last, which on a GPU leaves
    out the first launch and the copies before and after.
    """
    backend = choose_backends(device, thread_count(None))[0]
    seconds = dict.fromkeys(("encode", "load", "search_pair", "sweeps"), 0.0)

    def timed(name: str) -> Callable[..., Any]:
        def call(_: object, *arguments: Any) -> Any:
            reports: list[float] = []
            if name == "search_pair":
                arguments = (
                    *arguments[:5],
                    lambda _: reports.append(time.perf_counter()),
                    *arguments[6:],
                )
            start = time.perf_counter()
            result = getattr(type(backend), name)(backend, *arguments)
            seconds[name] += time.perf_counter() - start
            seconds["sweeps"] += reports[-1] - reports[0] if reports else 0
            return result

        return call

    methods = {name: timed(name) for name in ("encode", "load", "search_pair")}
    watched = type("Watched", (type(backend),), methods)(**vars(backend))
    mstknn.cluster(base_rows(workload)[0], ops="all", device=watched, progress=False).close()
    return {"stages": seconds}


def unit_vectors(workload: str) -> np.ndarray:
    """The live nodes' ranks at length 1, shuffled, and padded to suit tensor cores."""
    nodes = Nodes(as_rows(base_rows(workload)[0].to_numpy()), ops=OPERATORS)
    threads, ids = thread_count(None), np.arange(nodes.size, dtype=np.int32)
    ids = np.random.default_rng(0).permutation(ids[nodes.live(ids, threads)])
    ids = ids[: len(ids) // 16 * 16]  # Unaligned tiles would slow the peers down.
    encoded = Encoded.empty(len(ids), nodes.samples)
    for part, numbering, rows, local in nodes.pieces(ids):
        choose_backends("cpu", threads)[0].encode(numbering, rows, local, "spearman", encoded[part])
    points = np.zeros((len(ids), -(-nodes.samples // 16) * 16), np.float32)
    points[:, : nodes.samples] = encoded.vectors / np.sqrt(encoded.squares)[:, None]
    return points


def faiss_style(points: np.ndarray, k: int, device: str = "cuda") -> tuple[Search, str]:
    import torch

    nodes = torch.from_numpy(points).to(device).half()
    step = max(TILE_BYTES // (2 * len(nodes)), 1)

    def search(count: int) -> object:
        tiles = nodes[:count].split(step)
        return torch.cat([(tile @ nodes.T).abs_().topk(k).indices for tile in tiles]).cpu()

    return search, "PyTorch product and top-k in float16, inexact"


def faiss_flat(points: np.ndarray, k: int) -> tuple[Search, str]:
    import faiss

    if not faiss.get_num_gpus():
        raise ImportError("this FAISS has no GPU support")
    index = faiss.index_cpu_to_all_gpus(faiss.IndexFlatIP(points.shape[1]), ngpu=1)
    index.add(points)

    def search(count: int) -> object:
        return index.search(np.vstack([points[:count], -points[:count]]), k)

    return search, "flat index in float32, x and -x"


def flashlib_knn(points: np.ndarray, k: int) -> tuple[Search, str]:
    import torch
    from flashlib.primitives.knn import flash_knn

    nodes = torch.from_numpy(points).cuda().half()

    def search(count: int) -> object:
        return flash_knn(torch.cat([nodes[:count], -nodes[:count]]), nodes, k)[1].cpu()

    return search, "float16, x and -x, inexact"


PEERS: dict[str, tuple[str, Any]] = {
    "faiss-style": ("torch", faiss_style),
    "faiss": ("faiss", faiss_flat),
    "flashlib": ("flashlib", flashlib_knn),
}


def time_peer(workload: str, peer: str) -> dict:
    module, prepare = PEERS[peer]
    try:
        __import__(module)
        points = unit_vectors(workload)
        q = GraphSettings().list_length(len(points))
        search, about = prepare(points, q + 1)
    except ImportError as error:
        return {"absent": str(error)}
    count = min(PEER_QUERIES, len(points))
    search(count)  # Compiles, tunes and allocates.
    start = time.perf_counter()
    search(count)
    seconds = (time.perf_counter() - start) * len(points) / count
    return {"about": f"{about}; scaled up from {count:,} queries", "seconds": seconds}


if __name__ == "__main__":
    workload, contender = sys.argv[1:]
    if contender in PEERS:
        result = time_peer(workload, contender)
    elif contender == "calls":
        result = time_calls(workload)
    else:  # "cuda", or the name of a CPU kernel.
        if contender != "cuda":
            os.environ["MSTKNN_KERNEL"] = contender
        result = time_mstknn(workload, "cuda" if contender == "cuda" else "cpu")
    print(json.dumps(result))
