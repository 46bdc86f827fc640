"""The methods of `compare`. Run by itself, this prints a table for docs/method-modules.md."""

from collections.abc import Iterator
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

import mstknn
from measuring import Row, Selection, best_seconds, run_command
from mstknn import _comparison, compare
from workloads import AD17, DATA, table

# The planted sizes, the correlation within a cluster, and the rows of noise.
GENERATED = {
    "Small, tight": ([6] * 300, 0.8, 0),
    "Small, loose": ([6] * 300, 0.6, 0),
    "Large": ([360] * 5, 0.6, 0),
    "Large, in noise": ([240] * 5, 0.6, 600),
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
    if (name := "compare: the whole command on ad17") in selection:
        yield _row(name, run_command("compare", AD17, "--no-progress")[0])


def _row(name: str, seconds: float, peer: str = "", peer_seconds: float | str = "") -> Row:
    job = name.removeprefix("compare: ")
    return {"Comparison": job, "Time, s": seconds, "Peer": peer, "Peer, s": peer_seconds}


def scores() -> Iterator[tuple[str, pd.Series]]:
    for name, (sizes, r, noise_rows) in GENERATED.items():
        X, truth = compare.planted_clusters(sizes, noise_rows=noise_rows, correlation=r)
        with mstknn.cluster(X, progress=False) as run:
            yield name, _column(run, len(sizes), "ARI", truth=truth)
    folder = DATA / "modules"
    with mstknn.cluster(folder / "ecoli278_expr.tsv.gz", metric="pearson", progress=False) as run:
        yield "E. coli", _column(run, 120, "agreement", gene_sets=folder / "ecoli_regulons.gmt")


def _column(run: mstknn.Run, k: int, score: str, **known: Any) -> pd.Series:
    found = compare.compare(run, centres=k, grids="5x5", progress=False, **known)
    own = found.table.set_index("method")[score].rename({f"k-means, k={k}": "k-means, told k"})
    return own[~own.index.str.startswith("k-means, k=")]


def main() -> None:
    found = pd.DataFrame(dict(scores()))
    found = found.loc[found.mean(axis=1).sort_values(ascending=False).index]
    rows = [["Method", *found.columns], ["---", *["--:"] * found.shape[1]]]
    rows += [[name, *(f"{value:.2f}" for value in row)] for name, row in found.iterrows()]
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))


if __name__ == "__main__":
    main()
