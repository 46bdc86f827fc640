"""Subnetwork markers, for which no peer installs. Run by itself, it measures their accuracy."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from measuring import Row, Selection, best_seconds, run_command
from mstknn.io import read_network
from mstknn.study.loading import read_study
from mstknn.subnetworks import SubnetworkMarkers, planted_study, subnetworks
from mstknn.subnetworks.generated import PlantedStudy
from workloads import DATA

CHUANG, BREAST = DATA / "ppi/chuang2007_ppi.sif.gz", DATA / "breast"
VANTVEER = BREAST / "vantveer97_expr.tsv.gz"
VANTVEER_OPTIONS: dict[str, Any] = {
    "samples": BREAST / "vantveer97_samples.tsv",
    "label": "class",
    "case": "DM",
    "missing": "impute",
    "annotation": BREAST / "vantveer97_probes.tsv.gz",
    "gene_table": DATA / "annotation/human_entrez_symbol.tsv.gz",
    "network": CHUANG,
    "gene_sets": DATA / "genesets/c2.cp.kegg.v7.5.1.symbols.gmt",
}


def large_study(seed: int = 0) -> PlantedStudy:
    """286 samples on a random part of Chuang's network, with ten modules of eight genes."""
    edges = read_network(CHUANG)
    kept = np.random.default_rng(0).choice(np.unique(edges[["a", "b"]]), 9400, replace=False)
    part = edges[edges["a"].isin(kept) & edges["b"].isin(kept)]
    return planted_study(part, samples=286, modules=10, effect=0.6, seed=seed)


def measure(selection: Selection) -> Iterator[Row]:
    if (name := "50 markers: 9,073 proteins, 286 generated samples") in selection:
        yield _fit(name, large_study()) | {"Target, s": 15}
    if (name := "50 markers: HPRD, 1,000 generated samples") in selection:
        yield _fit(name, planted_study(DATA / "ppi/hprd_symbols.tsv.gz", samples=1000, modules=30))
    if (name := "50 markers: 20,000 generated proteins, 100 samples") in selection:
        yield _fit(name, planted_study(genes=20_000, samples=100))
    if (name := "Ten folds and report: van 't Veer") in selection:
        yield _command(name, VANTVEER, VANTVEER_OPTIONS)
    if (name := "Ten folds and report: 9,073 proteins, 286 samples") in selection:
        with tempfile.TemporaryDirectory() as folder:
            study = large_study()
            matrix, samples, network = (Path(folder, f"{stem}.tsv") for stem in "msn")
            study.expression.round(4).to_csv(matrix, sep="\t")
            study.samples.to_csv(samples, sep="\t")
            study.network.to_csv(network, sep="\t", index=False)
            options = {"samples": samples, "network": network, "label": "class", "case": "case"}
            yield _command(name, matrix, options)


def _fit(name: str, study: PlantedStudy) -> Row:
    model, X, y = SubnetworkMarkers(study.network), study.expression.T, study.samples["class"]
    return {"Job": name, "Seconds": best_seconds(lambda: model.fit(X, y))}


def _command(name: str, expression: Path, options: dict[str, Any]) -> Row:
    words = [
        word for key, value in options.items() for word in (f"--{key}".replace("_", "-"), value)
    ]
    with tempfile.TemporaryDirectory() as out:
        seconds, peak = run_command("subnetworks", expression, *words, "-o", out)
    return {"Job": name, "Seconds": seconds, "Peak, MiB": peak}


def planted() -> pd.DataFrame:
    """What the ten best markers hold."""
    rows = []
    for seed in range(5):
        study = large_study(seed)
        model = SubnetworkMarkers(study.network).fit(study.expression.T, study.samples["class"])
        best, true = (set().union(*sets) for sets in (model.markers_[:10], study.modules))
        paths = sum(len(best & set(module)) >= 5 for module in study.modules)
        rows.append({"genes": len(best), "of 80 planted": len(best & true), "modules": paths})
    return pd.DataFrame(rows)


def greedy_on_noise() -> pd.DataFrame:
    """How many greedy modules pass their three tests when the classes are shuffled."""
    study, counts = read_study(VANTVEER, VANTVEER_OPTIONS["samples"]), []
    for seed in range(10):
        labels = np.random.default_rng(seed).permutation(study.samples["class"])
        options: dict[str, Any] = dict(VANTVEER_OPTIONS)
        options |= {"samples": study.samples.assign(**{"class": labels})}
        found = subnetworks(
            study.expression, **options, baselines="greedy", folds=0, progress=False
        )
        counts.append((found.all_markers["type"] == "greedy").sum())
    return pd.DataFrame({"modules": counts})


def breast() -> pd.DataFrame:
    return subnetworks(
        VANTVEER, **VANTVEER_OPTIONS, repeats=5, baselines="genes,gene-sets,greedy"
    ).auc


def sweep() -> pd.DataFrame:
    return subnetworks(VANTVEER, **VANTVEER_OPTIONS, baselines="none", sweep=True).auc


if __name__ == "__main__":
    for job in planted, greedy_on_noise, breast, sweep:
        if job.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            print(f"{job.__name__}\n{job().to_string()}\n", flush=True)
