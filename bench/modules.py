"""Modules beside WGCNA, FastICA, Leiden and HDBSCAN: planted groups, flaws, noise, regulons,
programmes of tumours, preservation and speed.

A peer that is not installed is left out, as is one that $MSTKNN_PEERS, if set, does not name.
"""

import importlib.util
import os
import shutil
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

import mstknn
from measuring import Row, Selection, threads
from modules_panel import FLAWS, PANEL, agreement, flawed, mixed, planted, programme_modules
from mstknn.engine.nodes.source import Nodes
from mstknn.genes.terms import KnownSets
from mstknn.io import read_gene_sets
from mstknn.modules.finding import module_labels
from mstknn.modules.source import Source
from workloads import DATA

Method = Callable[[np.ndarray], np.ndarray]  # From a matrix of logs to labels.

_READ = """
suppressMessages(library(WGCNA))
given <- commandArgs(TRUE); numbers <- as.integer(given[-1])
x <- matrix(readBin(given[1], "double", numbers[1] * numbers[2]), numbers[2])
"""
_MODULES = """
found <- blockwiseModules(x, power = 6, minModuleSize = numbers[3], numericLabels = TRUE,
                          nThreads = numbers[4])
writeBin(as.double(found$colors - 1), given[1])
"""
_PRESERVATION = """
colnames(x) <- seq_len(ncol(x)); first <- 1 + seq_len(numbers[3])
sets <- list(a = list(data = x[first, ]), b = list(data = x[-c(1, first), ]))
found <- modulePreservation(sets, list(a = x[1, ] + 1), nPermutations = numbers[4], verbose = 0,
                            savePermutedStatistics = FALSE)
z <- found$preservation$Z[[1]][[2]]
writeBin(z[as.character(seq_len(max(x[1, ]) + 1)), "Zsummary.pres"], given[1])
"""
_SHUFFLES = 50  # For preservation, in both programs.


def ours(rows: np.ndarray) -> np.ndarray:
    study = mstknn.Study(pd.DataFrame(rows), settings={"scale": "log2"})
    return module_labels(Source(study, Nodes(study.rows), False, threads()))


def wgcna(rows: np.ndarray, size: int = 20) -> np.ndarray:
    return _in_r(_MODULES, rows, size, threads()).astype(int)


def fastica(rows: np.ndarray) -> np.ndarray:
    """Up to 100 components. A row joins the one that it loads on most, if by 3 deviations."""
    from sklearn.decomposition import FastICA

    rows = rows - rows.mean(axis=1, keepdims=True)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-9)
    with warnings.catch_warnings(action="ignore"):  # It seldom converges on the noise components.
        loadings = np.abs(FastICA(min(rows.shape[1] - 1, 100), random_state=0).fit_transform(rows))
    return np.where(loadings.max(axis=1) > 3, loadings.argmax(axis=1), -1)


def leiden(rows: np.ndarray) -> np.ndarray:
    import random

    import igraph

    random.seed(0)
    neighbors, _ = mstknn.knn_graph(rows, 15, metric="pearson")
    edges = np.column_stack([np.arange(len(rows)).repeat(15), neighbors.ravel()])
    graph = igraph.Graph(len(rows), edges[edges[:, 1] >= 0].tolist()).simplify()
    return np.array(graph.community_leiden("modularity").membership)


def hdbscan(rows: np.ndarray) -> np.ndarray:
    from sklearn.cluster import HDBSCAN

    distances = np.maximum(1 - np.abs(np.corrcoef(rows)), 0)
    return HDBSCAN(5, metric="precomputed", copy=False).fit_predict(distances)


@cache
def methods() -> dict[str, Method]:
    asked = os.environ.get("MSTKNN_PEERS", "WGCNA,FastICA,Leiden,HDBSCAN").split(",")
    found: dict[str, Method] = {"Modules": ours}
    trial = ["Rscript", "-e", "q(status = system.file(package = 'WGCNA') == '')"]
    if "WGCNA" in asked and shutil.which("Rscript") and not subprocess.call(trial):
        found |= {"WGCNA": wgcna, "WGCNA, size 5": partial(wgcna, size=5)}
    if "FastICA" in asked:
        found["FastICA"] = fastica
    if "Leiden" in asked and importlib.util.find_spec("igraph"):
        found["Leiden"] = leiden
    if "HDBSCAN" in asked:
        found["HDBSCAN"] = hdbscan
    return found


def measure(selection: Selection) -> Iterator[Row]:
    makers = PANEL | {f"Flaw: {flaw}": partial(flawed, [flaw]) for flaw in FLAWS}
    for name, make in makers.items():
        if name in selection:
            rows, truth = make(0)
            is_varying = np.ptp(rows, axis=1) > 0
            found = _of_all(rows[is_varying])
            yield _row(name, "ARI", {m: agreement(found[m], truth[is_varying]) for m in found})
    if (name := "Flaws, two at a time") in selection:
        cases = (flawed(two, seed) for two in combinations(FLAWS, 2) for seed in range(3))
        yield _row(name, "least ARI", {"Modules": min(agreement(ours(x), t) for x, t in cases)})
    for samples in (17, 40):
        if (name := f"Noise, {samples} samples") in selection:
            found = _of_all(planted([], (0, 0), 3000, samples)[0])
            yield _row(name, "share assigned", {m: np.mean(found[m] >= 0) for m in found})
    if "E. coli" in selection:
        yield from _regulons()
    if "van 't Veer" in selection:
        yield from _programmes()
    if "Preservation" in selection and "WGCNA" in methods():
        yield from _preservation()
    if (name := "Speed, 20,000 rows of 500 samples") in selection:
        sizes = mixed(0, 140)
        rows, _ = planted(sizes, (0.3, 0.8), 20_000 - sum(sizes), 500)
        whole = partial(mstknn.modules.modules, rows, threads=threads(), progress=False)
        seconds = {"Modules": _timed(whole)[0]}
        if "WGCNA" in methods():
            seconds["WGCNA"] = _timed(partial(wgcna, rows))[0]
        yield _row(name, "seconds", seconds)


def _regulons() -> Iterator[Row]:
    table = _read("modules/ecoli278_expr.tsv.gz")
    regulons = read_gene_sets(DATA / "modules/ecoli_regulons.gmt").genes.values()
    known, rng = KnownSets(regulons, list(table.index)), np.random.default_rng(0)

    def score(labels: np.ndarray) -> float:
        return known.agreement(table.index[labels == n] for n in range(labels.max() + 1)).score

    found = _of_all(table.to_numpy())
    yield _row("E. coli", "regulon score", {method: score(found[method]) for method in found})
    shuffled = {m: np.mean([score(rng.permutation(found[m])) for _ in range(10)]) for m in found}
    yield _row("E. coli", "the same, shuffled", shuffled)


def _programmes() -> Iterator[Row]:
    """Without X54, which is mostly gaps; the 5,000 most variable rows. X53 is a poor array."""
    table = _read("breast/vantveer97_expr.tsv.gz").drop(columns="X54")
    table = table[table.isna().mean(axis=1) < 0.2]
    table = table.T.fillna(table.mean(axis=1)).T
    table = table.loc[table.var(axis=1).nlargest(5000).index]
    symbols = _read("breast/vantveer97_probes.tsv.gz")["symbol"].reindex(table.index).to_numpy(str)
    whole, fewer = _of_all(table.to_numpy()), _of_all(table.drop(columns="X53").to_numpy())
    homes = {method: programme_modules(labels, symbols) for method, labels in whole.items()}
    both = {method: (whole[method] >= 0) & (fewer[method] >= 0) for method in whole}
    scores: dict[str, dict[str, Any]] = {
        "modules": {m: len(set(whole[m]) - {-1}) for m in whole},
        "whole programmes, of 7": {m: len(homes[m]) for m in whole},
        "modules that those are in": {m: len(set(homes[m])) for m in whole},
        "ARI without X53": {m: agreement(whole[m][both[m]], fewer[m][both[m]]) for m in whole},
    }
    for score, values in scores.items():
        yield _row("van 't Veer", score, values)


def _preservation() -> Iterator[Row]:
    """From one half of a cohort of leukaemias to the other."""
    table = _read("cohorts/all128_expr.tsv.gz")
    table = table.loc[table.var(axis=1).nlargest(2000).index]
    first, second = table.iloc[:, ::2], table.iloc[:, 1::2]
    found = mstknn.modules.modules(first, progress=False)
    rows = np.column_stack([found.membership["module"], first, second])
    seconds, z = _timed(partial(_in_r, _PRESERVATION, rows, first.shape[1], _SHUFFLES))
    check = partial(mstknn.markers.validate, found, second, permutations=_SHUFFLES, progress=False)
    our_seconds, result = _timed(check)
    rho = spearmanr(z, result.table["z_summary"])[0]
    yield _row("Preservation", "rank correlation with Zsummary", {"Modules": rho})
    yield _row("Preservation", "seconds", {"Modules": our_seconds, "WGCNA": seconds})


def _of_all(rows: np.ndarray) -> dict[str, np.ndarray]:
    return {method: run(rows) for method, run in methods().items()}


def _in_r(script: str, rows: np.ndarray, *numbers: int) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "run.R").write_text(_READ + script)
        np.ascontiguousarray(rows, np.float64).tofile(Path(folder, "matrix"))
        command = ["Rscript", "run.R", "matrix", *map(str, (*rows.shape, *numbers))]
        subprocess.run(command, check=True, capture_output=True, cwd=folder)
        return np.fromfile(Path(folder, "matrix"))


def _timed(action: Callable[[], Any]) -> tuple[float, Any]:
    start, result = time.perf_counter(), action()
    return time.perf_counter() - start, result


def _read(path: str) -> pd.DataFrame:
    return pd.read_csv(DATA / path, sep="\t", index_col=0)


def _row(name: str, score: str, values: dict) -> Row:
    return {"Data": name, "Score": score} | {m: round(float(v), 3) for m, v in values.items()}
