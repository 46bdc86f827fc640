"""The other columns of a sample table: as numbers, and how a marker goes with them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.messages import listing
from mstknn._support.settings import Settings
from mstknn.stats import statistics
from mstknn.stats.statistics import p_of_terms
from mstknn.study.classes import as_numbers, class_codes, unnamed
from mstknn.study.design import NAMES_A_BATCH, as_covariate
from mstknn.study.study import Study

_ROLES = ("subject", "block", "cohort")
_ROWS = 1000  # Enough to tell whether a tenth of all rows go with a column.
_MOST_CLASSES = 200  # More are no batches, and fitting them takes time with their square.


def associations(
    marker: pd.Series, samples: pd.DataFrame, name_classes: bool = True
) -> list[dict[str, Any]]:
    """How a marker goes with each other column, strongest first, on the samples that have both.

    Numbers and two classes get Spearman's rho, and more classes the correlation ratio of ranks.
    Columns of many classes are passed over. `coding` says what the sign means.
    """
    rows = []
    for name, column in samples.drop(columns=[marker.name], errors="ignore").items():
        codes, classes = (column, []) if column.dtype.kind in "fiu" else class_codes(column)
        known = column[pd.notna(codes)]
        if len(known) < 3 or has_many_classes(known):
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


def has_many_classes(column: pd.Series) -> bool:
    """Whether a column is text that cannot be fitted, such as names or barcodes."""
    most = np.clip(column.count() / 3, 2, _MOST_CLASSES)
    return column.dtype.kind not in "fiub" and bool(column.nunique() > most)


def confounders(study: Study) -> dict[str, bool]:
    """The other columns that go with the outcome and, beyond it, with many rows; strongest first.

    Each comes with whether it fixes the outcome wholly. A batch that is the outcome under another
    name leaves nothing beyond it, and counts too. Samples that are shuffled as one count as one.
    """
    outcome = study.outcome
    timed, design = study.settings.get("survival", {}), study.settings.get("design", {})
    taken = [outcome.name.partition("=")[0], timed.get("time"), timed.get("event")]
    taken += [*design.get("adjust", ()), *(design.get(role) for role in _ROLES)]
    others = study.samples.drop(columns=[*taken, *study.origin.profiles], errors="ignore")
    rows = study.only_rows(np.unique(np.linspace(0, study.rows.shape[0] - 1, _ROWS).astype(int)))
    ranks, target = statistics.centred_ranks(rows.X.T), statistics.centred_ranks(outcome.values)
    classes = [outcome.values == code for code in range(len(outcome.classes))]
    targets, units = np.vstack([target, *classes]), study.design.units(outcome.values)

    found = []
    for name, given in others.items():
        known = given.notna().to_numpy()
        column = as_covariate(given[known])
        if 2 * len(column) < len(known) or column.nunique() < 2 or has_many_classes(column):
            continue
        terms = _means(statistics.centred_ranks(as_numbers(column)), units[known])
        held = _means(study.design.regressors[:, known], units[known])
        wanted = _means(targets[:, known], units[known])
        link = p_of_terms(wanted[:1], terms, held)[0]
        if not link < 0.01:
            continue
        beyond = p_of_terms(_means(ranks[:, known], units[known]), terms, np.vstack([held, wanted]))
        left = statistics.less_fit(wanted[:1], statistics.orthonormal_basis(terms))
        is_fixed = not np.ptp(left)
        is_alias = is_fixed and np.isnan(beyond).all()
        if is_alias or np.mean(beyond < 0.01) > 0.1 or NAMES_A_BATCH.search(str(name)):
            found.append((link, str(name), is_fixed))
    return {name: is_fixed for _, name, is_fixed in sorted(found)}


def _means(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each row's mean in each group of its columns."""
    return pd.DataFrame(rows.T).groupby(groups).mean().to_numpy(float).T


def confounding(study: Study, settings: Settings, adjust: str = "adjust") -> list[str]:
    """Cautions for the outcomes that have `confounders`, with a remedy that the verb offers."""
    remedy = "compare only samples that are alike in it, by `where`"
    if hasattr(settings, adjust):
        remedy = f"add it to `{adjust}`"
    cautions = []
    for name in study.outcomes:
        if study.origin.why_derived(name):
            continue
        found = confounders(study.having(name))
        if linked := [column for column, is_fixed in found.items() if not is_fixed]:
            cautions.append(
                f"{name} goes with {listing(linked)}, which a finding may follow instead. If that "
                f"is a batch or another confounder, {remedy}."
            )
        if fixing := [column for column, is_fixed in found.items() if is_fixed]:
            cautions.append(inseparable(name, fixing))
    return cautions


def inseparable(outcome: str, columns: Iterable[str]) -> str:
    return f"These samples cannot tell {outcome} apart from {listing(columns)}."


def coding(classes: list[str] | None) -> str:
    """What a sign means for a column with these classes. Numbers need no words."""
    if classes and len(classes) > 2:
        return f"{len(classes)} classes, no sign"
    return ", ".join(f"{name} = {code}" for code, name in enumerate(classes or ()))
