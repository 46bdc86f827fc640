"""Run `cluster` on many shapes, formats and list lengths, each under the least budget it asks for.

    python checks/budgets.py [CASES] [SEED]

It prints each peak beside its budget, and exits with 1 if any is over. It needs Linux.
"""

import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import pandas as pd

from mstknn._support.resources import parse_bytes

MEASURED = """
import atexit
from mstknn._support.resources import peak_bytes
atexit.register(lambda: print(peak_bytes()))
from mstknn.cli import main
main()
"""
FORMATS = ("npy", "float32", "fortran", "h5", "tsv", "h5ad")


@dataclass(frozen=True)
class Case:
    rows: int
    samples: int
    format: str
    options: str = ""
    spare: float = 1  # The budget, as a multiple of the least.


# Those that once went over.
KNOWN = [
    Case(40, 500_000, "float32"),
    Case(20_000, 1500, "tsv", "--top 300"),
    Case(8000, 17, "npy", "-q 2000", 1.2),
    Case(3000, 5000, "fortran", "--metric pearson", 1.1),
]


def drawn(rng: np.random.Generator) -> Case:
    samples = int(10 ** rng.uniform(0.7, 4.5))
    rows = int(np.clip(10 ** rng.uniform(5, 7) / samples, 20, 100_000))
    options = f"--metric {rng.choice(['spearman', 'pearson'])} --threads {rng.choice([1, 2, 8])}"
    if rng.random() < 0.5:
        options += f" -q {int(np.clip(10 ** rng.uniform(0, 3.3), 1, min(rows // 2, 1e7 / rows)))}"
    elif rng.random() < 0.5:
        options += f" --ops all --top {int(np.clip(np.sqrt(2e6 / samples), 5, 300))}"
    return Case(
        rows, samples, str(rng.choice(FORMATS)), options, float(rng.choice([1, 1.1, 1.3, 2]))
    )


def write(case: Case, folder: Path, rng: np.random.Generator) -> Path:
    counts = rng.integers(1, 10, (case.rows, case.samples), np.int8)
    path = folder / f"x.{case.format if case.format in ('h5', 'tsv', 'h5ad') else 'npy'}"
    if case.format == "tsv":
        pd.DataFrame(counts).add_prefix("s").add_prefix("g", axis=0).to_csv(path, sep="\t")
    elif case.format == "h5":
        with h5py.File(path, "w") as file:
            file["x"] = counts.astype(float)
    elif case.format == "h5ad":
        import anndata
        from scipy.sparse import csr_matrix

        anndata.AnnData(csr_matrix(counts.T.astype(np.float32))).write_h5ad(path)
    else:
        kind = np.float32 if case.format == "float32" else float
        np.save(path, counts.astype(kind, order="F" if case.format == "fortran" else "C"))
    return path


def measured(case: Case, path: Path) -> tuple[int, int]:
    """The budget and the peak."""
    command = [sys.executable, "-c", MEASURED, "cluster", path.name, "--device", "cpu"]
    command += [*case.options.split(), "--memory"]
    budget = 1
    while True:  # Reading has a minimum of its own, which comes first.
        done = subprocess.run(
            [*command, str(budget)], cwd=path.parent, capture_output=True, text=True
        )
        if done.returncode == 0:
            return budget, int(done.stdout.split()[-1])
        if not (least := re.search(r"--memory ([\w.]+B)", done.stderr)):
            raise RuntimeError(f"{case}: {done.stderr}")
        budget = int(case.spare * parse_bytes(least[1]))


def main(count: int = 40, seed: int = 0) -> int:
    rng, over = np.random.default_rng(seed), 0
    for case in [*(KNOWN if seed == 0 else []), *(drawn(rng) for _ in range(count))]:
        with tempfile.TemporaryDirectory() as folder:
            budget, peak = measured(case, write(case, Path(folder), np.random.default_rng(0)))
        over += peak > budget
        verdict = "OVER" if peak > budget else "ok"
        print(f"{verdict:<4} {peak >> 20:>4} of {budget >> 20:>4} MiB  {case}", flush=True)
    return int(over > 0)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
