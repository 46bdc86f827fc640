"""The other columns of a sample table: as numbers, and how a marker goes with them."""

from typing import Any

import numpy as np
import pandas as pd

from mstknn.stats import statistics
from mstknn.study.classes import as_numbers as as_numbers
from mstknn.study.classes import class_codes, unnamed
from mstknn.study.classes import class_numbers as class_numbers


def associations(
    marker: pd.Series, samples: pd.DataFrame, name_classes: bool = True
) -> list[dict[str, Any]]:
    """How a marker goes with each other column, strongest first, on the samples that have both.

    Numbers and two classes get Spearman's rho, and more classes the correlation ratio of ranks.
    Columns with fewer than three samples to a class, such as names, are passed over. `coding`
    says what the sign means.
    """
    rows = []
    for name, column in samples.drop(columns=[marker.name], errors="ignore").items():
        codes, classes = (column, []) if column.dtype.kind in "fiu" else class_codes(column)
        known = column[pd.notna(codes)]
        if len(known) < 3 or len(classes) > max(len(known) / 3, 2):
            continue
        ranks = statistics.centred_ranks(marker[known.index].to_numpy())
        others = statistics.centred_ranks(as_numbers(known))
        if len(others) > 1:
            others = ranks - statistics.residuals(ranks, statistics.orthonormal_basis(others))
        if len(classes) == 2 and not name_classes:
            classes = unnamed(classes)
        if np.isfinite(rho := float(statistics.cosines(others.ravel(), ranks))):
            rows.append(
                {"column": str(name), "samples": len(known), "rho": rho, "coding": coding(classes)}
            )
    return sorted(rows, key=lambda row: -abs(row["rho"]))


def coding(classes: list[str] | None) -> str:
    """What a sign means for a column with these classes. Numbers need no words."""
    if classes and len(classes) > 2:
        return f"{len(classes)} classes, no sign"
    return ", ".join(f"{name} = {code}" for code, name in enumerate(classes or ()))
