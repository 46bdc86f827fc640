"""Screens of whole arrays, beside blocked NumPy with SciPy's ranks."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.stats import rankdata

import mstknn
from measuring import Row, Selection, best_seconds, run_command
from workloads import AD17, DATA

GSE1297 = (DATA / "alzheimer/GSE1297.tsv.gz", DATA / "alzheimer/GSE1297.samples.tsv", "mmse")
RAY = (DATA / "twoclass/ray2007_train_expr.tsv", DATA / "twoclass/ray2007_train_samples.tsv")
NUMPY_NODES, NUMPY_BLOCK = 200_000, 4096


def numpy_seconds(expression: Path, samples: Path, marker: str, permutations: int) -> float:
    """Ranks and correlates a slice of the ratios, keeping each target's best, and scales up."""
    dataset = mstknn.io.load(expression, samples, markers=marker)
    rows = dataset.rows.read(0, dataset.rows.shape[0])
    ranks = np.tile(rankdata(dataset.markers[marker]), (permutations + 1, 1))
    targets = _unit(np.random.default_rng(0).permuted(ranks, axis=1)).T.copy()

    def run() -> None:
        best = np.zeros(permutations + 1, np.float32)
        for row in range(NUMPY_NODES // NUMPY_BLOCK):
            ratios = _unit(rankdata(rows[row] / rows[-NUMPY_BLOCK:], axis=1))
            np.maximum(best, np.abs(ratios @ targets).max(axis=0), out=best)

    timed = NUMPY_NODES // NUMPY_BLOCK * NUMPY_BLOCK
    return best_seconds(run) * len(rows) * (len(rows) - 1) / 2 / timed


def _unit(ranks: np.ndarray) -> np.ndarray:
    centred = (ranks - ranks.mean(axis=1, keepdims=True)).astype(np.float32)
    return centred / np.linalg.norm(centred, axis=1, keepdims=True)


def measure(selection: Selection) -> Iterator[Row]:
    expression, samples, marker = GSE1297
    for permutations in 0, 1000:
        if (name := f"248 million ratios, 16 samples, {permutations:,} permutations") in selection:
            row = _row(
                name, expression, samples, "--markers", marker, "--permutations", str(permutations)
            )
            peer = numpy_seconds(expression, samples, marker, permutations)
            yield row | {
                "NumPy (scaled up), s": peer,
                "Times faster": peer / float(str(row["Command, s"])),
            }
    if (name := "Workload D, one marker, 1,000 permutations") in selection:
        yield _workload_d(name)
    if (name := "Survival, 1.4 million differences, 614 samples") in selection:
        breast = DATA / "cohorts/breast614_expr.tsv.gz", DATA / "cohorts/breast614_samples.tsv"
        yield _row(name, *breast, "--survival", "time,status", "--ops", "difference")
    if (name := "Plasma proteins, 7,140 differences, 83 samples, two classes") in selection:
        yield _row(name, *RAY, "--markers", "class", "--ops", "difference")


def _workload_d(name: str) -> Row:
    """Its own markers are derived, and would not be tested, so one is renamed."""
    with tempfile.TemporaryDirectory() as folder:
        samples = Path(folder) / "samples.tsv"
        samples.write_text(AD17.with_suffix(".samples.tsv").read_text().replace("jsd_", ""))
        return _row(name, AD17, samples, "--markers", "control", "--ops", "all")


def _row(name: str, expression: Path, samples: Path, *options: str) -> Row:
    source = [expression, "--samples", samples]
    seconds, peak = run_command("screen", *source, *options, "--device", "cpu")
    return {"Screen": name, "Command, s": seconds, "Peak, MiB": peak}
