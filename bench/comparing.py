"""The methods of `compare`. Run by itself, this prints the tables of docs/compare.md:

python bench/comparing.py [PATTERN] [SECONDS]

PATTERN chooses tables by name, and SECONDS is each method's time limit.
"""

import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

import mstknn
from measuring import Row, Selection, best_seconds, run_command
from mstknn import _comparison, compare
from mstknn.compare.reporting.page import table_cells
from workloads import AD17, table

MEMORY = "8GiB"
HEADINGS = {
    **{"method": "Method", "clusters": "Clusters", "largest": "Largest"},
    **{"unclustered": "Unclustered", "Havg_shuffled": "Havg, shuffled", "seconds": "Time, s"},
    **{"peak_MiB": "Peak, MiB", "note": "Note"},
}
REAL: dict[str, tuple[str, list[dict[str, Any]]]] = {
    "ad17": ("none", [{"split_above": np.inf}, {"k": 2}, {"min_size": 20}]),
    "ad17, ratios": ("ratio", [{"split_above": np.inf}, {"min_size": 20}]),
    "ad17, all operators": ("all", [{"split_above": np.inf}, {"min_size": 20}]),
}
# The planted sizes, the correlation within a cluster, the rows of noise, and other cuts to try.
GENERATED: dict[str, tuple[list[int], float, int, list[dict[str, Any]]]] = {
    "many small, tight clusters": ([6] * 300, 0.8, 0, [{"k": 3}, {"min_size": 4}]),
    "many small, loose clusters": ([6] * 300, 0.6, 0, [{"k": 2}, {"k": 3}, {"min_size": 4}]),
    "few large clusters": ([360] * 5, 0.6, 0, [{"k": 3}, {"k": 8}, {"min_size": 100}]),
    "few large clusters among noise": ([240] * 5, 0.6, 600, [{"k": 8}, {"min_size": 100}]),
}


def measure(selection: Selection) -> Iterator[Row]:
    if (name := "compare: classic MSTkNN on yeast, 2,467 rows") in selection:
        yeast = table("oracle/yeast.csv.gz")
        seconds = best_seconds(lambda: compare.classic_mstknn(yeast, metric="pearson", signed=True))
        yield _row(name, seconds)
    if (name := "compare: CLICK on ad17") in selection:
        yield _row(name, best_seconds(lambda: compare.click(table(AD17))))
    if (name := "compare: CLICK on 10,000 random probes of GSE1297") in selection:
        probes = table("alzheimer/GSE1297.tsv.gz").sample(10_000, random_state=0)
        yield _row(name, best_seconds(lambda: compare.click(probes)))
    if (name := "compare: one minimum cut of 200 rows of ad17") in selection:
        weights = np.rint(1000 * np.abs(np.corrcoef(table(AD17)[:200]))).astype(np.int16)
        weights = np.triu(weights, 1) + np.triu(weights, 1).T
        graph, vertices = nx.from_numpy_array(weights.astype(int)), np.arange(200, dtype=np.int32)
        seconds = best_seconds(lambda: _comparison.minimum_cut(weights, vertices))
        yield _row(name, seconds, "NetworkX", best_seconds(lambda: nx.stoer_wagner(graph)))
    if (name := "compare: the whole command on ad17, eight runs") in selection:
        yield _row(name, run_command("compare", AD17, "--no-progress")[0])


def _row(name: str, seconds: float, peer: str = "", peer_seconds: float | str = "") -> Row:
    job = name.removeprefix("compare: ")
    return {"Comparison": job, "Time, s": seconds, "Peer": peer, "Peer, s": peer_seconds}


def tables(selection: Selection, time_limit: float) -> Iterator[tuple[str, pd.DataFrame]]:
    for name, (ops, cuts) in REAL.items():
        if name in selection:
            yield name, _table(AD17, ops, cuts, time_limit=time_limit)
    for name, (sizes, r, noise_rows, cuts) in GENERATED.items():
        if name in selection:
            X, truth = compare.planted_clusters(sizes, noise_rows=noise_rows, correlation=r)
            centres = [5, 120, len(sizes)]
            yield name, _table(X, "none", cuts, time_limit=time_limit, truth=truth, centres=centres)


def _table(X: Any, ops: str, cuts: list[dict[str, Any]], **options: Any) -> pd.DataFrame:
    """From a store, so that one search serves every cut."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as runs:
        store = Path(folder) / "run.h5"
        if isinstance(frame := X, pd.DataFrame):
            frame.to_csv(X := store.with_name("matrix.csv"))
        _, peak = run_command("cluster", X, "--ops", ops, "--device", "cpu", "-o", store)
        run = runs.enter_context(mstknn.open(store))
        recut = {
            "EM-MSTkNN, {}={}".format(*next(iter(cut.items()))): runs.enter_context(
                run.recut(**cut)
            )
            for cut in cuts
        }
        found = compare.compare(run, labels=recut, memory=MEMORY, **options).table
    found.loc[found["method"] == "EM-MSTkNN", "peak_MiB"] = peak
    found.loc[found["method"].str.startswith("EM-"), "note"] = ""
    return found


def markdown(found: pd.DataFrame) -> str:
    cells = table_cells(found).rename(columns=HEADINGS)
    rule = ["---" if name in ("Method", "Note") else "--:" for name in cells.columns]
    rows = [list(cells.columns), rule, *cells.to_numpy().tolist()]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main(pattern: str = "", time_limit: str = "600") -> None:
    start = time.perf_counter()
    for name, found in tables(Selection(pattern), float(time_limit)):
        print(f"### {name[0].upper() + name[1:] if name in GENERATED else name}\n")
        print(markdown(found), end="\n\n", flush=True)
    print(f"That took {time.perf_counter() - start:,.0f} s.", file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
