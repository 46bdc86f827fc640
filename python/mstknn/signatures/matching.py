"""Between platforms: a model's features in a new matrix, and the rows that two of them share."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.notes import mismatch, note
from mstknn.genes.matching import Feature, describe, match_features
from mstknn.io import read_annotation
from mstknn.io.expression.rows import ChosenRows, per_row
from mstknn.signatures.model import Model
from mstknn.signatures.pairs.rules import retained
from mstknn.signatures.settings import PredictSettings
from mstknn.study.cohort import Measurements
from mstknn.study.loading import Opened
from mstknn.study.scales import Transform

_LEAST_RETAINED = 0.2


def model_values(
    opened: Opened, model: Model, settings: PredictSettings
) -> tuple[np.ndarray, pd.DataFrame]:
    """Samples by features, transformed and with NaN for what is lacking; and the rows taken."""
    matrix, rows = opened.matrix, opened.matrix.rows
    ids = matrix.feature_ids() or [f"row{row}" for row in range(rows.shape[0])]
    wanted = model.genes or list(map(Feature, model.features))
    levels = per_row(rows, lambda block: pd.DataFrame(block).mean(axis=1).to_numpy(), float)
    matched = match_features(wanted, ids, opened.names.annotation, levels)
    chosen = np.array([-1 if row is None else row for row in matched])
    for rule in model.rules:  # Two probes of one gene may have become one row.
        if chosen[rule.left] == chosen[rule.right]:
            chosen[[rule.left, rule.right]] = -1
    if not _is_enough(chosen >= 0, model):
        raise mismatch("the model", model.features, matrix.source, ids, _remedy(model, settings))

    found, places = np.unique(chosen[chosen >= 0], return_inverse=True)
    values = np.full((len(chosen), rows.shape[1]), np.nan)
    values[chosen >= 0] = ChosenRows(rows, found).read(0, len(found))[places]
    pseudocount = settings.pseudocount or (None if settings.transform else model.pseudocount)
    name = settings.transform or model.transform
    values = Transform.fitted(name, pseudocount, rows, matrix.sample_ids(), matrix.source)(values)
    matches = {
        "feature": model.features,
        "gene": [", ".join(own.symbols or own.entrez) for own in wanted],
        "row": [ids[row] if row >= 0 else None for row in chosen],
    }
    return np.where(np.isfinite(values), values, np.nan).T, pd.DataFrame(matches)


def _is_enough(found: np.ndarray, model: Model) -> bool:
    if model.rules:
        return retained(model.rules, found, model.spreads) >= _LEAST_RETAINED
    return bool(2 * found.sum() >= len(found))


def _remedy(model: Model, settings: PredictSettings) -> str:
    if settings.annotation is None:
        both = "" if model.genes else " to signature, and then"
        return (
            f"To match another platform by its genes, give `annotation`{both} to predict. If the "
            "samples are the rows, add `transpose=True`."
        )
    if not model.genes:
        return "The model does not know the genes of its rows. Train it again with `annotation`."
    return (
        "Too few of the model's genes are measured here. Train it again on the genes that both "
        "platforms have: give this annotation to signature as `shared_with`."
    )


def on_shared_genes(cohort: Measurements, platform: Any) -> Measurements:
    """Only the rows that `predict` will find on the platform that an annotation describes."""
    other = read_annotation(platform)
    probes = list(other.table["probe"])
    rows = match_features(describe(cohort.ids, cohort.annotation), probes, other)
    if not (kept := [column for column, row in enumerate(rows) if row is not None]):
        remedy = "Give this matrix's own `annotation`, so that they are matched by their genes."
        raise mismatch(cohort.source, cohort.ids, other.source, probes, remedy)
    note(f"Kept the {len(kept):,} of {len(rows):,} rows whose genes {other.source} also has.")
    return with_columns(cohort, kept)


def with_columns(cohort: Measurements, columns: list[int]) -> Measurements:
    X = np.ascontiguousarray(cohort.X.take(columns, axis=1), float)
    ids, names = ([own[column] for column in columns] for own in (cohort.ids, cohort.names))
    return replace(cohort, X=X, ids=ids, names=names)
