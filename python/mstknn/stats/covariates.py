"""The other columns of a sample table: as numbers, and how a marker goes with them."""

import numpy as np
import pandas as pd

from mstknn.stats import statistics


def associations(marker: pd.Series, samples: pd.DataFrame) -> list[dict[str, object]]:
    """How a marker goes with each other column, strongest first, on the samples that have both.

    Numbers and two classes get Spearman's rho, and more classes the correlation ratio of ranks.
    Columns with fewer than three samples to a class, such as names, are passed over.
    """
    rows = []
    for name, column in samples.drop(columns=marker.name).items():
        known = column.dropna()
        values = as_numbers(known)
        if len(known) < 3 or len(values) > max(len(known) / 3, 1):
            continue
        ranks = statistics.centred_ranks(marker[known.index].to_numpy())
        others = statistics.centred_ranks(values)
        if len(others) > 1:
            others = ranks - statistics.residuals(ranks, statistics.orthonormal_basis(others))
        rho = statistics.cosines(others.ravel(), ranks)
        if np.isfinite(rho):
            rows.append({"column": str(name), "samples": len(known), "rho": float(rho)})
    return sorted(rows, key=lambda row: -abs(row["rho"]))  # type: ignore[arg-type]


def class_numbers(column: pd.Series) -> np.ndarray:
    return np.unique(column.astype(str).str.casefold().to_numpy(str), return_inverse=True)[1]


def as_numbers(column: pd.Series) -> np.ndarray:
    """One row for numbers or two classes, and otherwise a row for each class."""
    if column.dtype.kind in "fiub":
        return column.to_numpy(float)[None]
    classes = class_numbers(column)
    count = classes.max(initial=0) + 1
    return (classes == np.arange(count)[:, None])[-1 if count <= 2 else 0 :].astype(float)
