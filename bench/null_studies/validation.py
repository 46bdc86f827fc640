"""The studies of validate and select."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import mstknn
from null_studies.shared import ROWS, TWO, Rng, Study, demo

_NAMES = [f"G{row:03}/G{row + 20:03}" for row in range(1, 21)]
_TESTING: dict[str, Any] = {"permutations": 999, "independent": True, "signature": False}


def repeated(rng: Rng, planted: bool) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Sixteen patients, each with two to four samples that are much alike."""
    expression, samples = demo(rng, planted, samples=16)
    patients = np.repeat(np.arange(16), rng.integers(2, 5, 16))
    values = expression.to_numpy()[:, patients] * rng.lognormal(0, 0.1, (ROWS, len(patients)))
    table = samples.reindex(expression.columns[patients]).assign(patient=patients)
    ids = pd.Index([f"S{number}" for number in range(len(patients))])
    return pd.DataFrame(values, expression.index, ids), table.set_axis(ids)


def validate(rng: Rng, planted: bool, subject: str | None = None) -> bool:
    inputs = repeated(rng, planted) if subject else demo(rng, planted)
    found = mstknn.markers.validate(_NAMES, *inputs, marker="severity", subject=subject, **_TESTING)
    return bool(found.table["confirmed"].any())


def validate_gain(rng: Rng, planted: bool, outcome: dict[str, Any]) -> bool:
    """One row drives the outcome, and is in all 20 pairs. Planted, its first pair drives it."""
    count, link = 100, rng.uniform(0.5, 0.9)
    logs = rng.normal(size=(21, count)) * np.r_[1, 1, np.geomspace(0.05, 2, 19)][:, None]
    driver = (logs[0] - logs[1]) / np.sqrt(2) if planted else logs[0]
    score = link * driver + np.sqrt(1 - link**2) * rng.normal(size=count)
    events, ends = np.exp(-score), rng.exponential(3, count)
    samples = pd.DataFrame({"score": score, "ill": score > 0, "time": np.minimum(events, ends)})
    samples["died"] = events <= ends
    names = [f"row0-row{row}" for row in range(1, 21)]
    found = mstknn.markers.validate(names, logs, samples, scale="log2", **outcome, **_TESTING)
    return bool(found.table["beats_parts"].any())


def select(rng: Rng, planted: bool, subject: str | None = None) -> bool:
    inputs = repeated(rng, planted) if subject else demo(rng, planted)
    options: dict[str, Any] = {**TWO, "subject": subject, "progress": False}
    try:
        return mstknn.markers.select(*inputs, **options).p <= 0.05
    except mstknn.InputError as error:
        if "pass the filter" not in str(error):
            raise
        return False


STUDIES: dict[str, tuple[int, Study]] = {
    "validate": (1000, validate),
    "validate, repeated samples": (400, partial(validate, subject="patient")),
    "validate, gain, a number": (
        400,
        partial(validate_gain, outcome={"marker": "score"}),
    ),
    "validate, gain, two classes": (400, partial(validate_gain, outcome={"marker": "ill"})),
    "validate, gain, survival": (400, partial(validate_gain, outcome={"survival": "time,died"})),
    "select": (1000, select),
    "select, repeated samples": (400, partial(select, subject="patient")),
}
