"""What the studies of all verbs share."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import mstknn

ROWS, SHUFFLES = 40, 199
QUIET: dict[str, Any] = {"progress": False, "threads": 1}
CLASSES: dict[str, Any] = {"label": "class", "case": "case"}
Rng = np.random.Generator
Study = Callable[[Rng, bool], bool]  # Given whether to plant something, says if anything is found.


def demo(rng: Rng, planted: bool, **options: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    study = mstknn.datasets.demo(
        int(rng.integers(1 << 30)), **{"genes": ROWS, "pairs": 1} | options
    )
    samples = study.samples.assign(
        third=pd.qcut(study.samples["severity"], 3, [*"abc"]).astype(str)
    )
    shuffled = samples.set_axis(rng.permutation(samples.index))
    return study.expression, samples if planted else shuffled


TWO, TIMED = {"label": "group", "case": "case"}, {"survival": "months,died"}
