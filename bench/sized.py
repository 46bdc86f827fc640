"""Generated input files for every verb, at two sizes. Nothing was tuned on them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

PATHWAY_GENES = 50


@dataclass(frozen=True)
class Size:
    genes: int
    samples: int  # In each of two cohorts.
    nodes: int  # Ratios of 16 samples, to cluster.
    screened: int  # Ratios of all samples, to screen or to model.
    rows: int  # Of 40 samples, to cluster without pairs.
    gene_sets: int
    pathway_nodes: int


SIZES = {
    "small": Size(500, 24, 5000, 5000, 300, 50, 300),
    "large": Size(20_000, 200, 1_000_000, 20_000_000, 20_000, 10_000, 10_000),
}


def write_inputs(folder: Path, size: Size) -> None:
    rng = np.random.default_rng(40)
    for name, rows, samples in (
        ("paired", int((2 * size.nodes) ** 0.5), 16),
        ("screened", int((2 * size.screened) ** 0.5), size.samples),
        ("plain", size.rows, 40),
    ):
        (2 ** _logs(rows, samples, rng)).round(3).to_csv(folder / f"{name}.csv")
    cohorts = _logs(size.genes, 2 * size.samples, rng).round(3)
    cohorts.iloc[:, : size.samples].to_csv(folder / "study.csv")
    cohorts.iloc[:, size.samples :].to_csv(folder / "second.csv")
    is_ill = np.arange(2 * size.samples) % 2
    outcomes = {"ill": is_ill, "score": is_ill + rng.normal(size=len(is_ill))}
    pd.DataFrame(outcomes, cohorts.columns).to_csv(folder / "samples.csv")

    genes = _ids("G", size.genes).to_numpy()
    sets = [genes[start : start + 40] for start in range(0, 200, 40)]
    lengths = rng.lognormal(3.3, 0.9, size.gene_sets).astype(int).clip(5, 400)
    sets += [genes[rng.integers(size.genes, size=length)] for length in lengths]
    lines = ("\t".join([f"T{term}", "", *members]) for term, members in enumerate(sets))
    (folder / "sets.gmt").write_text("\n".join(lines))
    (folder / "list.txt").write_text("\n".join(genes[:200:2]))
    (folder / "other.txt").write_text("\n".join(genes[:300:3]))
    (folder / "measured.txt").write_text("\n".join(genes))

    later = np.repeat(np.arange(1, size.genes // 2), 5)  # Early genes become hubs.
    earlier = (later * rng.random(len(later)) ** 1.5).astype(int)
    edges = pd.DataFrame({"gene1": genes[earlier], "gene2": genes[later]})
    edges.to_csv(folder / "network.csv", index=False)
    _write_pathways(folder, size.pathway_nodes, rng)


def _ids(letter: str, count: int) -> pd.Index:
    return pd.Index([f"{letter}{number}" for number in range(count)], name="id")


def _logs(rows: int, samples: int, rng: np.random.Generator) -> pd.DataFrame:
    """Heavy-tailed noise and 30 modules. Half of the first 200 rows differ in odd samples."""
    modules = rng.normal(size=(30, samples))[rng.integers(30, size=rows)]
    values = rng.uniform(0, 0.6, (rows, 1)) * modules + 0.3 * rng.standard_t(6, (rows, samples))
    values[:200:2, 1::2] += 0.6
    return pd.DataFrame(values + rng.normal(8, 1.5, (rows, 1)), _ids("G", rows), _ids("S", samples))


def _write_pathways(folder: Path, nodes: int, rng: np.random.Generator) -> None:
    """Four edges a node, one in ten to another pathway. The first pathway is turned up."""
    genes = _ids("G", 2 * nodes)
    sources = np.repeat(np.arange(nodes), 4)
    pathway = sources // PATHWAY_GENES
    near = pathway * PATHWAY_GENES + rng.integers(PATHWAY_GENES, size=len(sources))
    targets = np.where(rng.random(len(near)) < 0.1, rng.integers(nodes, size=len(near)), near)
    signs = np.where(pathway == 0, 1, rng.choice([1, 1, -1], len(near)))
    edges = {"source": genes[sources], "target": genes[targets], "sign": signs, "pathway": pathway}
    pd.DataFrame(edges).to_csv(folder / "pathways.csv", index=False)
    changes = rng.normal(0, 0.5, len(genes)) + 2 * (np.arange(len(genes)) < PATHWAY_GENES)
    pd.DataFrame({"log2fc": changes.round(3)}, genes).to_csv(folder / "changes.csv")
