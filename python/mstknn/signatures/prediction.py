"""`predict`: a saved signature's score and call for each new sample."""

import os
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import counted, listing, note
from mstknn._support.settings import takes
from mstknn.io.text.cells import as_text, folded
from mstknn.io.text.tables import Table, find_name
from mstknn.signatures import drift
from mstknn.signatures.accuracy import WITHHELD, calls, judged, score_columns
from mstknn.signatures.matching import model_values
from mstknn.signatures.model import Model
from mstknn.signatures.outcome import Outcome
from mstknn.signatures.result import Prediction, Signature
from mstknn.signatures.settings import PredictSettings
from mstknn.study.cohort import two_classes
from mstknn.study.loading import open_input
from mstknn.study.markers import choose_samples
from mstknn.study.survival import read_survival, survival_columns


@takes(PredictSettings)
def predict(settings: PredictSettings) -> Prediction:
    """Score new samples with a signature, and call their classes where that can be trusted.

    Returns
    -------
    Prediction

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> old, new = study.expression.iloc[:, :30], study.expression.iloc[:, 30:]
    >>> found = mstknn.signatures.signature(
    ...     old, study.samples, label="group", case="case", method="pairs"
    ... )
    >>> mstknn.signatures.predict(found, new, study.samples, label="group").accuracy.auc > 0.8
    True
    """
    model = _model(settings.model)
    opened = open_input(settings, [settings.label] if settings.label else [])
    ids = opened.table.cells.index
    if settings.where:
        ids = choose_samples(opened.table, [], list(settings.where))[0].index
    values, matches = model_values(opened, model, settings)
    values = values[opened.table.cells.index.get_indexer(ids)]
    if settings.recalibrate:
        values = drift.recalibrated(values, model)
    scores = _scores(values, matches["row"].notna().to_numpy(), model, settings, ids)

    distances = drift.distances(values, model)
    is_far = not settings.recalibrate and drift.is_far(values, model)
    called = np.where(is_far | (distances > drift.FAR_SAMPLE), WITHHELD, calls(scores))
    trained = set() if settings.independent else set(map(folded, model.samples))
    is_new = np.array([folded(id_) not in trained for id_ in ids])
    table = pd.DataFrame(
        {
            "sample": list(ids),
            "predicted": np.array([*model.classes, None], object)[called],
            **score_columns(scores, model.classes),
            "distance": distances,
            "trained_on": ~is_new,
        }
    )
    known, fair, truth = _known(opened.table, ids, is_new, model, settings)
    accuracy = None if truth is None else judged(scores[fair], called[fair], truth)
    table = table.join(known, on="sample")
    source = opened.matrix.source
    return Prediction(table, accuracy, matches, is_far, model, source, settings.recorded())


def _model(given: Any) -> Model:
    model = Model.read(given) if isinstance(given, str | os.PathLike) else given
    model = model.model if isinstance(model, Signature) else model
    if not isinstance(model, Model):
        raise InputError(f"The model must be a Signature or a path, not {type(model).__name__}.")
    if not model.features:
        raise InputError("The signature is empty, so it predicts nothing.")
    return model


def _scores(
    values: np.ndarray, found: np.ndarray, model: Model, settings: PredictSettings, ids: pd.Index
) -> np.ndarray:
    """For a gap, a pair takes its other row. A weighted sum takes the training mean, if allowed."""
    gaps = np.isnan(values)
    scores = model.scores(values if model.rules else np.where(gaps, model.means, values))
    lost = 2 * gaps[:, found].sum(axis=1) > found.sum()
    transform = settings.transform or model.transform
    after = f" after {transform}" if transform not in (None, "none") else ""
    if len(worst := ids[lost | np.isnan(scores).reshape(len(ids), -1).any(axis=1)]):
        remedy = ', or give `transform="none"` if the values are logs already' * bool(after)
        raise InputError(
            f"Too much of the signature has no finite value{after} for {listing(worst)}. Leave a "
            f'sample out with `where="sample!={worst[0]}"`{remedy}.'
        )
    if model.rules or settings.annotation is not None:
        gaps &= found  # The findings tell of genes that the platform lacks.
    if gaps.any():
        features, count = listing(np.array(model.features)[gaps.any(axis=0)]), int(gaps.sum())
        if not model.rules and settings.missing is None:
            raise InputError(
                f"There is no finite value{after} for {features} in "
                f"{listing(ids[gaps.any(axis=1)])}. Add the values, or take the training means "
                'with `missing="impute"`.'
            )
        how = "Their partners stand in" if model.rules else "Took the training mean"
        note(f"{how} for {counted(count, 'missing value')} of {features}.")
    return scores


def _known(
    sheet: Table, ids: pd.Index, is_new: np.ndarray, model: Model, settings: PredictSettings
) -> tuple[pd.DataFrame, np.ndarray, Outcome | None]:
    """The columns of known outcomes, the samples that are a fair test, and the outcome of those."""
    cells = sheet.cells.loc[ids]
    if names := survival_columns(settings.survival, sheet):
        if len(model.classes) > 2:
            raise InputError("A model of several classes has no single risk. Leave out `survival`.")
        has_both = cells[names].notna().all(axis=1).to_numpy()
        survival, fair = read_survival(sheet, ids[has_both], *names), has_both & is_new
        if (tested := survival.loc[ids[fair]])["event"].any() and len(tested) > 1:
            return survival, fair, Outcome.of_survival(tested, None)
        note("No C-index is given: that needs events among samples that were not trained on.")
        return survival, fair, None
    if settings.label is None:
        return cells[[]], is_new, None
    column = cells[find_name(settings.label, cells.columns, "the sample table")]
    fair = column.notna().to_numpy() & is_new
    if len(model.classes) > 2:
        if settings.case is not None:
            raise InputError("This model calls several classes, by their names. Leave out `case`.")
        codes = pd.Index(map(folded, model.classes)).get_indexer(
            pd.Index(map(folded, as_text(column)))
        )
        if (strange := fair & (codes < 0)).any():
            unknown = listing(dict.fromkeys(as_text(column[strange])))
            note(f"The model knows no class {unknown}, so those samples count towards no error.")
        fair &= codes >= 0
    if len(set(map(folded, as_text(column[fair])))) < 2:
        note("No error is counted: that needs samples of two classes that were not trained on.")
        return column.to_frame("class"), fair, None
    if len(model.classes) > 2:
        return column.to_frame("class"), fair, Outcome(codes[fair], None, tuple(model.classes))
    return column.to_frame("class"), fair, _cases(column[fair], settings.case, model)


def _cases(column: pd.Series, case: object, model: Model) -> Outcome:
    if case is None:
        found = {folded(cell): cell for cell in as_text(column)}
        names = map(folded, [model.classes[1], *model.classes[1].split(" or ")])
        case = [found[name] for name in names if name in found] or None
    is_case, classes = two_classes(column, case, against_rest=model.classes[0] == "others")
    if list(map(folded, classes)) == list(map(folded, model.classes[::-1])):
        raise InputError(f"The model's case is {model.classes[1]}, not {classes[1]}. Omit `case`.")
    return Outcome(1 * is_case, None, classes)
