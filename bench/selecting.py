"""Feature-set signatures, beside the same three programs given to HiGHS whole."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import Bounds, LinearConstraint, milp

from measuring import Row, Selection, run_command
from mstknn.markers import select
from mstknn.selection.covering import best_cuts
from mstknn.selection.settings import SelectSettings
from mstknn.study.loading import load_study
from workloads import DATA

TIME_LIMIT_SECONDS = 20
MOST_PLAIN_CELLS = 2_000_000
STUDIES = {
    "GSE1297, 16 samples": (
        ("alzheimer/GSE1297.tsv.gz", "alzheimer/GSE1297.samples.tsv"),
        {"label": "group", "case": "Severe", "where": "group!=Intermediate"},
    ),
    "Plasma proteins, 83 samples": (
        ("twoclass/ray2007_train_expr.tsv", "twoclass/ray2007_train_samples.tsv"),
        {"label": "class", "case": "AD"},
    ),
    "Breast tumours by receptor, 150 samples": (
        ("breast/vdx150_expr.tsv.gz", "breast/vdx150_samples.tsv"),
        {"label": "er", "case": "1"},
    ),
    "Breast tumours by outcome, 97 samples": (
        ("breast/vantveer97_expr.tsv.gz", "breast/vantveer97_samples.tsv"),
        {"label": "class", "case": "DM", "missing": "impute"},
    ),
}


def measure(selection: Selection) -> Iterator[Row]:
    for name, (files, options) in STUDIES.items():
        if f"select: {name}" in selection:
            yield _row(name, DATA / files[0], DATA / files[1], options)
    for count in 500, 2000:
        if f"select: {(name := f'Generated, 20,000 rows, {count:,} samples')}" in selection:
            with tempfile.TemporaryDirectory() as folder:
                yield _row(name, *_generated(Path(folder), count), {"label": "ill", "case": "1"})


def _generated(folder: Path, samples: int) -> tuple[Path, Path]:
    """A tenth of the rows differ between the classes, and 20 hidden factors tie rows together."""
    rng, ill = np.random.default_rng(0), np.arange(samples) % 2
    values = 0.2 * rng.normal(size=(20_000, 20)) @ rng.normal(size=(20, samples))
    values += rng.normal(size=values.shape)
    values[:2000] += rng.normal(0, 0.7, (2000, 1)) * ill
    names = pd.Index([f"S{number}" for number in range(samples)], name="sample")
    pd.DataFrame({"ill": ill}, names).to_csv(folder / "samples.csv")
    table = pd.DataFrame(values.round(3), columns=names).rename(index="G{}".format)
    table.to_csv(folder / "expression.csv")
    return folder / "expression.csv", folder / "samples.csv"


def _row(name: str, expression: Path, samples: Path, options: dict) -> Row:
    flags = [word for option, value in options.items() for word in (f"--{option}", value)]
    seconds, peak = run_command(
        "select", expression, "--samples", samples, *flags, "--time-limit", TIME_LIMIT_SECONDS
    )
    found = select(expression, samples, time_limit=TIME_LIMIT_SECONDS, progress=False, **options)
    return {
        "Select": name,
        "Pass": len(found.passed),
        "alpha, k, beta": f"{found.alpha}, {found.k}, {found.beta}",
        "Gaps": ", ".join(f"{gap:.1%}" for gap in found.steps["gap"]),
        "Command, s": seconds,
        "Peak, MiB": peak,
        "Solving, s": found.steps["seconds"].sum(),
        "Whole programs, s": _plain_seconds(expression, samples, options, found.alpha),
    }


def _plain_seconds(expression: Path, samples: Path, options: dict, alpha: int) -> float | str:
    """A variable for every feature and a constraint for every pair of samples."""
    study = load_study(SelectSettings(expression, samples, **options)).varying()
    cuts = best_cuts(study.X, study.is_case)
    high, (a, b) = cuts.high[:, cuts.accepted], np.triu_indices(len(study.X), 1)
    if len(a) * high.shape[1] > MOST_PLAIN_CELLS:
        return "too large"
    start = time.perf_counter()
    between = study.is_case[a] != study.is_case[b]
    covers = np.c_[(high[a] != high[b]) == between[:, None], between - 1]
    rules = [LinearConstraint(covers, alpha * between * covers.any(axis=1))]
    beta = np.arange(covers.shape[1]) == high.shape[1]
    for cost in 1.0 * ~beta, -1.0 * beta, -1.0 * covers.sum(axis=0) * ~beta:
        limits = {"time_limit": TIME_LIMIT_SECONDS / 2, "mip_rel_gap": 0}
        bounds = Bounds(0, np.where(beta, len(beta), 1))
        result = milp(cost, integrality=1, bounds=bounds, constraints=rules, options=limits)
        if not result.success:
            return f"stopped at {time.perf_counter() - start:.0f}"
        rules.append(LinearConstraint(cost, ub=result.fun + 0.5))
    return time.perf_counter() - start
