"""Whole screens, as a user runs them, with 1,000 permutations and all defaults."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from measuring import Row, Selection, run_command
from workloads import DATA, table

BREAST, BREAST_SAMPLES = "cohorts/breast614_expr.tsv.gz", DATA / "cohorts/breast614_samples.tsv"
VEER = DATA / "breast/vantveer97_expr.tsv.gz", DATA / "breast/vantveer97_samples.tsv"
GSE1297 = DATA / "alzheimer/GSE1297.tsv.gz", DATA / "alzheimer/GSE1297.samples.tsv"
SAMPLES = 500
DIFFERENCES = "--ops", "difference"

Files = Callable[[Path], tuple[Path, Path]]  # Makes a matrix and its sample table in a folder.


def resampled(rows: int, as_counts: bool = False) -> Files:
    """Rows drawn from a real cohort, with noise, and markers for them.

    `number` is noise, which costs the most shuffles. `tracked` follows a row, so that millions of
    pairs are significant and must be counted. Counts are zero in about half of all places.
    """

    def write(folder: Path) -> tuple[Path, Path]:
        rng, real = np.random.default_rng(0), table(BREAST).iloc[:, :SAMPLES]
        values = real.to_numpy()[rng.integers(len(real), size=rows)]
        values += 0.3 * values.std(axis=1, keepdims=True) * rng.normal(size=values.shape)
        samples = pd.read_csv(BREAST_SAMPLES, sep="\t", index_col=0).loc[real.columns]
        samples["number"] = rng.normal(size=SAMPLES)
        samples["tracked"] = values[0] + values[0].std() * rng.normal(size=SAMPLES)
        samples["group"] = np.where(samples["status"] == 1, "relapse", "none")
        samples["site"] = rng.choice(["north", "south", "west"], SAMPLES)
        if as_counts:
            means = 2 ** (values - values.mean(axis=1, keepdims=True))
            values = np.log2(1 + rng.poisson(means * rng.lognormal(-0.5, 1.5, (rows, 1))))
        matrix = pd.DataFrame(values.round(3), [f"row{row}" for row in range(rows)], real.columns)
        paths = folder / "expression.tsv", folder / "samples.tsv"
        matrix.to_csv(paths[0], sep="\t")
        samples.to_csv(paths[1], sep="\t")
        return paths

    return write


WIDE = resampled(20_000)
SCREENS: dict[str, tuple[Files, tuple[str, ...]]] = {
    "20,000 rows, 500 samples, a number": (WIDE, ("--markers", "number", *DIFFERENCES)),
    "20,000 rows, 500 samples, survival": (WIDE, ("--survival", "time,status", *DIFFERENCES)),
    "20,000 rows, 500 samples, two classes": (WIDE, ("--markers", "group", *DIFFERENCES)),
    "van 't Veer, 293 million differences, 96 samples": (
        lambda _: VEER,
        ("--markers", "class", "--where", "sample!=X54", "--missing", "impute", *DIFFERENCES),
    ),
    "GSE1297, 248 million ratios, 16 samples": (lambda _: GSE1297, ("--markers", "mmse")),
    "800 rows, 500 samples": (resampled(800), ("--markers", "number", *DIFFERENCES)),
    "Extra: 20,000 rows, millions of hits": (WIDE, ("--markers", "tracked", *DIFFERENCES)),
    "Extra: 20,000 rows, three cohorts": (
        WIDE,
        ("--markers", "number", "--cohort", "site", *DIFFERENCES),
    ),
    "Extra: 20,000 rows of sparse counts": (
        resampled(20_000, as_counts=True),
        ("--markers", "number", *DIFFERENCES),
    ),
}


def measure(selection: Selection) -> Iterator[Row]:
    for name, (files, options) in SCREENS.items():
        if name not in selection:
            continue
        with tempfile.TemporaryDirectory() as folder:
            expression, samples = files(Path(folder))
            source = expression, "--samples", samples
            output = "-o", Path(folder) / "screen", "--device", "cpu"
            seconds, peak = run_command("screen", *source, *options, *output)
        yield {"Screen": name, "Command, s": seconds, "Peak, MiB": peak}
