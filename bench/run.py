"""Times mstknn beside its peers, in one run on one machine, and prints Markdown tables."""

import argparse
import importlib
import platform
import re
from pathlib import Path

from measuring import Row, Selection, threads
from mstknn.engine.graph.backends.cpu import chosen_kernel

SUITES = {
    "pipeline": "The main job by stage, beside FAISS flat",
    "graph": "The graph alone, beside its peers",
    "cohorts": "Pairs on cohorts of a hundred samples or more",
    "cells": "NeighborsTransformer on generated single cells",
    "growth": "From 0.1 to 5 million nodes, and from one thread to all",
    "kernels": "Each kernel on one thread, where nothing prunes",
    "scale": "Memory budgets and Dask",
    "modules": "Modules, beside WGCNA, FastICA, Leiden and HDBSCAN",
    "null_rates": "How often each verb calls noise significant",
    "screening": "Whole screens",
    "reading": "Reading tables, beside pandas",
    "selecting": "Feature sets, beside the whole programs",
    "comparing": "The methods of compare",
    "signatures": "Signatures, beside scikit-learn",
    "pair_models": "Models of pairs, beside top-scoring pairs and l1l2",
    "enrichment": "Enrichment, beside GSEApy",
    "discriminant": "Discriminant pathways, beside NumPy",
    "subnetworks": "Subnetwork markers",
    "subpathways": "Subpathways",
    "everything": "Every verb and call on a small and a large input: seconds, and peak MiB",
    "giant": "38 million nodes, and 2^31 entries: 15 minutes and 20 GB of disk, so only if named",
}


def markdown(rows: list[Row]) -> str:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines = [columns, ["---"] * len(columns)]
    lines += [[_cell(row.get(name, "")) for name in columns] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return model[1] if model else platform.processor()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}")
    parser.add_argument("--only", default="", help="a pattern that inputs' names must match")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"unknown suite {unknown.pop()}")

    print(f"{_processor()}, {threads()} threads, kernel {chosen_kernel()}")
    for name in arguments.suites or [name for name in SUITES if name != "giant"]:
        suite = importlib.import_module(name)
        rows = (
            suite.measure() if name == "reading" else list(suite.measure(Selection(arguments.only)))
        )
        print(f"\n{SUITES[name]}\n\n{markdown(rows)}", flush=True)


if __name__ == "__main__":
    main()
