"""Time `read_study` beside `pandas.read_csv` on the same tables."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from mstknn.study.loading import read_study
from workloads import DATA

REAL = (
    "alzheimer/GSE1297.tsv.gz",
    "breast/vantveer97_expr.tsv.gz",
    "twoclass/GSE781_renal_expr.tsv.gz",
)
REPEATS = 5


def measure() -> list[dict[str, object]]:
    """A row for each table, with the least CPU time of several reads by each reader.

    Before pandas 3.1 its default parser misrounds long numbers, and exactness costs us time.
    """
    with tempfile.TemporaryDirectory() as folder:
        real = [DATA / name for name in REAL if (DATA / name).exists()]
        return [_compare(path) for path in (*real, *_generate(Path(folder)))]


def _generate(folder: Path) -> list[Path]:
    random = np.random.default_rng(0)
    values = random.lognormal(5, 2, (20_000, 100))
    tables = {
        "counts.tsv": random.poisson(values),
        "four decimals.tsv": values.round(4),
        "seventeen digits.tsv": values,
        "wide counts.tsv": random.poisson(3, (4000, 1500)),
    }
    for name, table in tables.items():
        frame = pd.DataFrame(table).add_prefix("gene", axis=0).add_prefix("sample", axis=1)
        frame.to_csv(folder / name, sep="\t")
    return [folder / name for name in tables]


def _compare(path: Path) -> dict[str, object]:
    read_csv = partial(pd.read_csv, path, sep="\t", index_col=0)
    ours, theirs = _seconds(partial(read_study, path)), _seconds(read_csv)
    return {
        "input": path.name,
        "mstknn (s)": round(ours, 3),
        "pandas (s)": round(theirs, 3),
        "ratio": round(ours / theirs, 2),
        "values pandas misrounds": np.count_nonzero(
            abs(read_csv() - read_study(path).expression) > 0
        ),
    }


def _seconds(job: Callable[[], object]) -> float:
    times = []
    for _ in range(REPEATS):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


if __name__ == "__main__":
    print(pd.DataFrame(measure()).to_string(index=False))
