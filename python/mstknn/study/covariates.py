"""The other columns of a sample table: as numbers, and how a marker goes with them."""

from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.messages import listing
from mstknn._support.settings import Settings
from mstknn.stats import statistics
from mstknn.stats.statistics import p_of_terms
from mstknn.study.classes import as_numbers, class_codes, unnamed
from mstknn.study.design import NAMES_A_BATCH, as_covariate
from mstknn.study.outcome import Outcome
from mstknn.study.study import Study

_ROLES = ("subject", "block", "cohort")
_ROWS = 1000  # Enough to tell whether a tenth of all rows go with a column.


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


def confounders(study: Study, outcome: Outcome) -> list[str]:
    """The other columns that go with the outcome and, beyond it, with many rows; strongest first.

    A batch that is the outcome under another name leaves nothing beyond it, and counts too.
    """
    timed, design = study.settings.get("survival", {}), study.settings.get("design", {})
    taken = [outcome.name.partition("=")[0], timed.get("time"), timed.get("event")]
    taken += [*design.get("adjust", ()), *(design.get(role) for role in _ROLES)]
    rows = study.only_rows(np.unique(np.linspace(0, study.rows.shape[0] - 1, _ROWS).astype(int)))
    ranks, target = statistics.centred_ranks(rows.X.T), statistics.centred_ranks(outcome.values)
    classes = [outcome.values == code for code in range(len(outcome.classes))]
    held = study.design.regressors

    found = {}
    for name, column in study.samples.drop(columns=taken, errors="ignore").items():
        known = column.notna().to_numpy()
        if 2 * known.sum() < len(known) or column.nunique() < 2:
            continue
        terms = statistics.centred_ranks(as_numbers(as_covariate(column[known])))
        if 3 * len(terms) > known.sum():
            continue
        link = p_of_terms(target[None, known], terms, held[:, known])[0]
        beyond = p_of_terms(ranks[:, known], terms, np.vstack([held, target, *classes])[:, known])
        if link < 0.01 and (np.mean(beyond < 0.01) > 0.1 or NAMES_A_BATCH.search(str(name))):
            found[str(name)] = link
    return sorted(found, key=found.__getitem__)


def confounding(study: Study, settings: Settings) -> list[str]:
    """A caution for each outcome that has `confounders`, with a remedy that the verb offers."""
    remedy = "analyse each of its classes apart, by `where`"
    if hasattr(settings, "adjust"):
        remedy = "add it to `adjust`"
    cautions = []
    for name in study.outcomes:
        known = study.having(name)
        if columns := confounders(known, known.outcome):
            cautions.append(
                f"{name} goes with {listing(columns)}, which a finding may follow instead. If that "
                f"is a batch or another confounder, {remedy}."
            )
    return cautions


def coding(classes: list[str] | None) -> str:
    """What a sign means for a column with these classes. Numbers need no words."""
    if classes and len(classes) > 2:
        return f"{len(classes)} classes, no sign"
    return ", ".join(f"{name} = {code}" for code, name in enumerate(classes or ()))
