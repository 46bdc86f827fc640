"""`predict`: a saved signature's call for each new sample."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mstknn._analysis.cohort import two_classes
from mstknn._analysis.result import Result
from mstknn._support.errors import InputError
from mstknn._support.notes import counted, listing, mismatch, note
from mstknn._support.paths import source_file
from mstknn._support.settings import takes
from mstknn.io.expression.cleaning import Transform, library_sizes
from mstknn.io.expression.markers import choose_samples
from mstknn.io.expression.matrix import Matrix
from mstknn.io.expression.rows import ChosenRows, MappedRows
from mstknn.io.expression.samples import match_samples
from mstknn.io.expression.study import open_matrix
from mstknn.io.text.cells import as_text, folded
from mstknn.io.text.tables import find_name
from mstknn.pages.page import Caution, Report
from mstknn.signatures.model import Model
from mstknn.signatures.result import Accuracy, Signature
from mstknn.signatures.settings import PredictSettings

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FAR = 3  # Training standard deviations. The median value of a like sample lies within 0.7.


@dataclass(frozen=True)
class Prediction(Result):
    table: pd.DataFrame  # sample, predicted, score, distance, trained_on and, with a label, class.
    accuracy: Accuracy | None  # Over the labelled samples that were not trained on.
    model: Model
    source: str
    settings: PredictSettings

    @property
    def unlike(self) -> list[str]:
        """The samples whose values lie far from those of training."""
        return list(self.table["sample"][self.table["distance"] > _FAR])

    def findings(self) -> list[str | Caution]:
        """The calls, verdict first."""
        return list(self.report().findings)

    def report(self) -> Report:
        """The page, with its tables and figures."""
        from mstknn.signatures.reporting import report

        return report(self)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the scores."""
        from mstknn.pages.figures import plotted
        from mstknn.signatures.reporting.figures import draw_scores

        by = "class" if "class" in self.table else "predicted"
        return plotted(lambda axes: draw_scores(axes, self.table, by, self.model.classes), ax)


@takes(PredictSettings)
def predict(settings: PredictSettings) -> Prediction:
    """Call the class of each sample, from its own values alone.

    Returns
    -------
    Prediction
    """
    model, expression, label, case = (
        settings.model,
        settings.expression,
        settings.label,
        settings.case,
    )
    if isinstance(model, str | os.PathLike):
        model = Model.read(model)
    model = model.model if isinstance(model, Signature) else model
    if not isinstance(model, Model):
        raise InputError(f"The model must be a Signature or a path, not {type(model).__name__}.")
    if not model.features:
        raise InputError("The signature is empty, so it predicts nothing.")
    if case is not None and label is None:
        raise InputError("`case` is a class of the column that `label` names. Give that too.")

    opened = open_matrix(expression, settings.transpose)
    matrix, sheet = match_samples(opened, settings.samples, source_file(expression))
    cells = sheet.cells
    if settings.where:
        cells = choose_samples(sheet, [], list(settings.where))[0]
    ids, means = list(cells.index), np.array(model.means)
    values = _values(matrix, model, settings.transform is None)[
        sheet.cells.index.get_indexer(cells.index)
    ]
    gaps = ~np.isfinite(values)
    _check_gaps(gaps, settings.missing is not None, model, ids, matrix.source)
    values = np.where(gaps, means, values)

    scores, trained = values @ model.weights + model.intercept, set(map(folded, model.samples))
    table = pd.DataFrame(
        {
            "sample": ids,
            "predicted": np.array(model.classes, object)[1 * (scores > 0)],
            "score": scores,
            "distance": np.nanmedian(
                np.where(gaps, np.nan, abs(values - means)) / model.spreads, 1
            ),
            "trained_on": [not settings.independent and folded(id_) in trained for id_ in ids],
        }
    )
    accuracy = None
    if label is not None:
        column = cells[find_name(label, cells.columns, "the sample table")]
        table["class"] = column.to_numpy()
        fair = column.notna().to_numpy() & ~table["trained_on"].to_numpy()
        accuracy = _accuracy(scores[fair], column[fair], case, model)
    return Prediction(table, accuracy, model, matrix.source, settings.recorded())


def _values(matrix: Matrix, model: Model, transformed: bool) -> np.ndarray:
    """Samples by the model's features, with NaN for a feature that the matrix lacks."""
    height, width = matrix.rows.shape
    ids = matrix.feature_ids() or [f"row{row}" for row in range(height)]
    exact = {id_: row for row, id_ in enumerate(ids)}
    alike = {folded(id_): row for id_, row in reversed(exact.items())}
    rows = np.array([exact.get(id_, alike.get(folded(id_), -1)) for id_ in model.features])
    if 2 * (rows < 0).sum() > len(rows):
        remedy = "Name the rows as in training. If the samples are the rows, add `transpose=True`."
        raise mismatch("the model", model.features, matrix.source, ids, remedy)
    found, places = np.unique(rows[rows >= 0], return_inverse=True)
    values = np.full((len(rows), width), np.nan)
    values[rows >= 0] = ChosenRows(matrix.rows, found).read(0, len(found))[places]
    if transformed:
        totals = None
        if model.transform == "cpm":
            counts = MappedRows(matrix.rows, lambda block: np.where(np.isnan(block), 0, block))
            totals = library_sizes(
                counts, np.ones(height, bool), matrix.sample_ids(), matrix.source
            )
        values = Transform(model.transform, model.pseudocount, totals)(values)
    return values.T


def _check_gaps(gaps: np.ndarray, impute: bool, model: Model, ids: list[str], source: str) -> None:
    if not gaps.any():
        return
    features = listing(np.array(model.features)[gaps.any(axis=0)])
    after = f" after {model.transform}" if model.transform else ""
    if len(worst := np.flatnonzero(2 * gaps.sum(axis=1) > gaps.shape[1])):
        raise InputError(
            f"In {source}, over half of the signature has no finite value{after} for "
            f"{listing(ids[i] for i in worst)}. Leave a sample out with "
            f'`where="sample!={ids[worst[0]]}"`, or give `transform="none"` if it has been applied.'
        )
    if not impute:
        raise InputError(
            f"{source} has no finite value{after} for {features} in "
            f"{listing(np.array(ids)[gaps.any(axis=1)])}. Add the values, or take the training "
            'means with `missing="impute"`.'
        )
    note(f"Took the training mean for {counted(int(gaps.sum()), 'value')} of {features}.")


def _accuracy(scores: np.ndarray, column: pd.Series, case: object, model: Model) -> Accuracy | None:
    found = {folded(cell): cell for cell in as_text(column)}
    if len(found) < 2:
        note("No error is counted: that needs labelled samples of both classes, not trained on.")
        return None
    if case is None:
        names = map(folded, [model.classes[1], *model.classes[1].split(" or ")])
        case = [found[name] for name in names if name in found] or None
    is_case, classes = two_classes(column, case)
    if list(map(folded, classes)) == list(map(folded, model.classes[::-1])):
        raise InputError(f"The model's case is {model.classes[1]}, not {classes[1]}. Omit `case`.")
    return Accuracy(scores, is_case, classes)
