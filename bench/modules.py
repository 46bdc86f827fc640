"""Modules beside WGCNA, Leiden and HDBSCAN: planted groups, noise, regulons, stability and speed.

A peer that is not installed is left out, as is one that $MSTKNN_PEERS, if set, does not name.
"""

import importlib.util
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import rankdata

import mstknn
from measuring import Row, Selection, threads
from modules_panel import PANEL, agreement, mixed, planted, planted_pairs
from mstknn.engine.budget import Budget
from mstknn.engine.nodes.source import Nodes
from mstknn.genes.agreement import KnownSets
from mstknn.io import read_gene_sets
from mstknn.io.expression.rows import as_rows
from mstknn.modules.finding import find_modules
from mstknn.modules.vectors import Vectors
from workloads import DATA

Method = Callable[[np.ndarray, str], np.ndarray]  # From a matrix and a metric to labels.

_WGCNA = """
suppressMessages(library(WGCNA))
given <- commandArgs(TRUE); numbers <- as.integer(given[2:5])
x <- matrix(readBin(given[1], "double", numbers[1] * numbers[2]), numbers[2])
found <- blockwiseModules(x, power = 6, minModuleSize = numbers[3], numericLabels = TRUE,
                          nThreads = numbers[4])
writeBin(as.integer(found$colors - 1), given[1])
"""


def ours(rows: np.ndarray, metric: str, ops: tuple[str, ...] = ()) -> np.ndarray:
    source = Vectors(Nodes(as_rows(rows), None, ops), metric, False, threads())
    return find_modules(source, Budget(None), lambda _: None).labels


def wgcna(rows: np.ndarray, metric: str, size: int = 20) -> np.ndarray:
    """Always by Pearson's correlation, which is its own."""
    with tempfile.TemporaryDirectory() as folder:
        script, file = Path(folder, "run.R"), Path(folder, "matrix")
        script.write_text(_WGCNA)
        np.ascontiguousarray(rows, np.float64).tofile(file)
        command = ["Rscript", script, file, *rows.shape, size, threads()]
        subprocess.run(list(map(str, command)), check=True, capture_output=True)
        return np.fromfile(file, np.int32)


def leiden(rows: np.ndarray, metric: str) -> np.ndarray:
    import random

    import igraph

    random.seed(0)
    neighbors, _ = mstknn.knn_graph(rows, 15, metric=metric)
    edges = np.column_stack([np.arange(len(rows)).repeat(15), neighbors.ravel()])
    graph = igraph.Graph(len(rows), edges.tolist()).simplify()
    return np.array(graph.community_leiden("modularity").membership)


def hdbscan(rows: np.ndarray, metric: str) -> np.ndarray:
    from sklearn.cluster import HDBSCAN

    distances = 1 - np.abs(np.corrcoef(rankdata(rows, axis=1) if metric == "spearman" else rows))
    return HDBSCAN(5, metric="precomputed", copy=False).fit_predict(np.maximum(distances, 0))


@cache
def methods() -> dict[str, Method]:
    asked = os.environ.get("MSTKNN_PEERS", "WGCNA,Leiden,HDBSCAN").split(",")
    found: dict[str, Method] = {"Modules": ours}
    trial = ["Rscript", "-e", "q(status = system.file(package = 'WGCNA') == '')"]
    if "WGCNA" in asked and shutil.which("Rscript") and not subprocess.call(trial):
        found |= {"WGCNA": wgcna, "WGCNA, size 5": partial(wgcna, size=5)}
    if "Leiden" in asked and importlib.util.find_spec("igraph"):
        found["Leiden"] = leiden
    if "HDBSCAN" in asked:
        found["HDBSCAN"] = hdbscan
    return found


def measure(selection: Selection) -> Iterator[Row]:
    for name, make in PANEL.items():
        if name in selection:
            rows, truth = make(0)
            found = {method: run(rows, "spearman") for method, run in methods().items()}
            yield _row(name, "ARI", {method: agreement(found[method], truth) for method in found})
    for samples in (17, 40, 200):
        if (name := f"Noise, {samples} samples") in selection:
            rows, _ = planted([], (0, 0), 3000, samples)
            shares = {m: np.mean(run(rows, "spearman") >= 0) for m, run in methods().items()}
            yield _row(name, "share assigned", shares)
    for r, samples in ((0.6, 40), (0.8, 17), (0.6, 17)):
        if (name := f"Pairs, r {r}, {samples} samples") in selection:
            cases = [planted_pairs(r, samples, seed) for seed in range(5)]
            scores = [agreement(ours(x, "spearman", ("difference",)), truth) for x, truth in cases]
            yield _row(name, "ARI, mean of 5", {"Modules": np.mean(scores)})
    yield from _regulons(selection)
    yield from _stability(selection)
    for samples in (100, 600):
        if (name := f"Speed, 20,000 rows of {samples} samples") in selection:
            sizes = mixed(0, 140)
            rows, _ = planted(sizes, (0.3, 0.8), 20_000 - sum(sizes), samples)
            seconds = {"Modules": _seconds(partial(_whole_run, rows))}
            if "WGCNA" in methods():
                seconds["WGCNA"] = _seconds(partial(wgcna, rows, "pearson"))
            yield _row(name, "seconds", seconds)


def _regulons(selection: Selection) -> Iterator[Row]:
    for metric in ("pearson", "spearman"):
        if (name := f"E. coli, {metric}") in selection:
            table = _read("modules/ecoli278_expr.tsv.gz")
            regulons = read_gene_sets(DATA / "modules/ecoli_regulons.gmt").genes.values()
            known, scores = KnownSets(regulons, list(table.index)), {}
            for method, run in methods().items():
                if metric == "pearson" or not method.startswith("WGCNA"):
                    labels = run(table.to_numpy(), metric)
                    groups = (table.index[labels == label] for label in range(labels.max() + 1))
                    scores[method] = known.agreement(groups).score
            yield _row(name, "regulon score", scores)


def _stability(selection: Selection) -> Iterator[Row]:
    studies: dict[str, Callable[[], np.ndarray]] = {
        "ad17": lambda: _read("alzheimer/ad17.tsv").to_numpy(),
        "GSE1297": lambda: np.log2(_read("alzheimer/GSE1297.tsv.gz").to_numpy()),
        "all128": lambda: _read("cohorts/all128_expr.tsv.gz").to_numpy(),
    }
    for study, read in studies.items():
        if (name := f"Stability, {study}") in selection:
            rows, scores = read(), {}
            rows = rows[np.argsort(-rows.var(axis=1))[:2000]] if len(rows) > 2000 else rows
            for method, run in methods().items():
                if method != "WGCNA, size 5":
                    whole = run(rows, "spearman")
                    fewer = (run(np.delete(rows, out, axis=1), "spearman") for out in (4, 9, 14))
                    scores[method] = np.mean([agreement(whole, labels) for labels in fewer])
            yield _row(name, "ARI without one sample", scores)


def _whole_run(rows: np.ndarray) -> None:
    with mstknn.cluster(rows, metric="pearson", progress=False) as run:
        assert run.modules.max() > 0


def _seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def _read(path: str) -> pd.DataFrame:
    return pd.read_csv(DATA / path, sep="\t", index_col=0)


def _row(name: str, score: str, values: dict) -> Row:
    return {"Data": name, "Score": score} | {m: round(float(v), 3) for m, v in values.items()}
