"""`predict`: a saved signature's score and call for each new sample."""

import os
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import counted, each_note_once, listing, mismatch, note
from mstknn._support.options import split_names
from mstknn._support.settings import takes
from mstknn._support.spelling import mention
from mstknn.genes.matching import Feature
from mstknn.io.expression.rows import MappedRows
from mstknn.io.text.cells import as_text, folded
from mstknn.io.text.tables import Table
from mstknn.pages.figures import plotted
from mstknn.pages.page import Finding, Report
from mstknn.pages.result import Result
from mstknn.signatures import drift, figures, findings
from mstknn.signatures.accuracy import (
    WITHHELD,
    AnyAccuracy,
    calls,
    comparison,
    judged,
    score_columns,
)
from mstknn.signatures.model import Model
from mstknn.signatures.reporting import prediction_sections
from mstknn.signatures.results import PredictionData, SignatureData
from mstknn.signatures.settings import PredictSettings
from mstknn.signatures.validation import BEST_GENE
from mstknn.study.classes import two_classes
from mstknn.study.design import Design, refuse_repeats, subject_column
from mstknn.study.loading import open_input
from mstknn.study.markers import column_name, kept_samples
from mstknn.study.outcome import Outcome
from mstknn.study.scale import Scale
from mstknn.study.settings import transform_steps
from mstknn.study.study import Study
from mstknn.study.survival import read_survival, survival_columns, with_one_time
from mstknn.study.transforms import DEPTH_STEPS, UNDOING, Transform

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LEAST_RETAINED = 0.2


@dataclass(frozen=True, repr=False)
class Prediction(PredictionData, Result):
    """A saved signature's scores and calls for new samples.

    Attributes
    ----------
    table : DataFrame
        Each sample's call as `predicted`, which is missing if withheld, its `score`, its `distance`
        from training, whether it was `trained_on`, and its outcome if that was given.
    accuracy : Accuracy, SurvivalAccuracy or None
        Over the samples that have an outcome and were not trained on.
    baselines : DataFrame
        Its `auc` or `c_index` beside that of the simpler models of its training, with intervals.
    why_untested : str or None
        Why an outcome that was given yields no accuracy.
    matches : DataFrame
        For each `feature` of the model, the `row` that stood for it; that is missing if none did.
    is_far : bool
        Whether the cohort as a whole lies so far from training that every call was withheld.
    why_other_mix : str or None
        What speaks against the mix of classes that `recalibrate` assumes. No calls are then made.
    wild_values : DataFrame
        The `sample` and `feature` of each value far outside training on which a call would hang.
    left_out : dict
        The ids of the samples that `where` left out, by reason.
    model : Model
        The model that was applied.
    source, settings
        The name of the matrix, and the options of the call.

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> found = mstknn.signatures.signature(
    ...     study.expression, study.samples, label="group", case="case", method="pairs"
    ... )
    >>> mstknn.signatures.predict(found, study.expression).is_far
    False
    """

    def findings(self) -> list[Finding]:
        return list(findings.of_prediction(self))

    def report(self) -> Report:
        title, model = f"Predictions for {self.source}", self.model
        applied = {"transform in training": model.transform, "its pseudocount": model.pseudocount}
        sections = prediction_sections(self)
        return Report.of(title, self.findings(), sections, self.settings, self.left_out, applied)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        return plotted(partial(figures.draw_main, self), ax)

    def __repr__(self) -> str:
        return f"<Prediction: {len(self.table):,} samples, {len(self.unlike):,} without a call>"


@takes(PredictSettings)
@each_note_once()  # The baselines are matched as the model is.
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
    model = _model(settings.model, settings)
    cohort = _NewSamples.read(model, settings)
    ids = cohort.study.samples.index
    rows = cohort.rows_for(model)
    if not _is_enough(rows >= 0, model):
        remedy = _remedy(model, settings)
        raise mismatch("the model", model.features, cohort.study.source, cohort.study.ids, remedy)
    given = cohort.values(rows, model)
    values = cohort.calibrated(given, model)
    scores = model.scores(values)
    _check_gaps(values, scores, rows >= 0, model, cohort)

    is_new = np.ones(len(ids), bool) if settings.independent else ~cohort.trained(model)
    known = _known(cohort, is_new, model)
    is_far = not settings.recalibrate and drift.is_far(values, model)
    why_other_mix = _why_other_mix(given, scores, rows >= 0, known, model, settings)
    distances = drift.distances(values, model)
    is_unlike = distances > drift.FAR_SAMPLE
    is_wild = drift.decisive_wild_values(values, model) & ~is_unlike[:, None]
    called = np.where(is_unlike | is_wild.any(axis=1), WITHHELD, calls(scores))
    if is_far or why_other_mix:
        called[:] = WITHHELD
    accuracy, baselines = _tested(scores, called, known, cohort, model)

    table = pd.DataFrame(
        {
            "sample": list(ids),
            "predicted": np.array([*model.classes, None], object)[called],
            **score_columns(scores, model.classes),
            "distance": distances,
            "trained_on": ~is_new,
        }
    )
    wild_samples, wild_features = np.nonzero(is_wild)
    matches = {
        "feature": model.features,
        "gene": [", ".join(gene.symbols or gene.entrez) for gene in _wanted(model)],
        "row": [cohort.study.ids[row] if row >= 0 else None for row in rows],
    }
    return Prediction(
        table=table.join(known.columns, on="sample"),
        accuracy=accuracy,
        baselines=baselines,
        why_untested=known.why_untested,
        matches=pd.DataFrame(matches),
        is_far=is_far,
        why_other_mix=why_other_mix,
        wild_values=pd.DataFrame(
            {
                "sample": ids[wild_samples],
                "feature": list(map(model.gene_name, wild_features.tolist())),
            }
        ),
        left_out=cohort.study.left_out,
        model=model,
        source=cohort.study.source,
        settings=settings.recorded(),
    )


def _model(given: Any, settings: PredictSettings) -> Model:
    model = Model.read(given) if isinstance(given, str | os.PathLike) else given
    model = model.model if isinstance(model, SignatureData) else model
    if not isinstance(model, Model):
        raise InputError(f"The model must be a Signature or a path, not {type(model).__name__}.")
    if not model.features:
        raise InputError("The signature is empty, so it predicts nothing.")
    if settings.case_share is not None and (len(model.classes), len(model.class_means)) != (2, 2):
        raise InputError(
            "`case_share` needs a model of two classes that kept their means, as all but the "
            "oldest do. Leave it out."
        )
    return model


@dataclass(frozen=True)
class _NewSamples:
    """A matrix as it was given, gaps and all, and the transform that makes it like training's."""

    study: Study
    table: Table
    transform: Transform
    settings: PredictSettings

    @classmethod
    def read(cls, model: Model, settings: PredictSettings) -> "_NewSamples":
        opened = open_input(settings, [settings.label] if settings.label else [])
        matrix, table = opened.matrix, opened.table
        study = Study(
            matrix.rows,
            table.cells,
            feature_ids=matrix.feature_ids(),
            annotation=opened.names.annotation,
            sample_ids=list(table.cells.index),
            source=matrix.source,
        )
        if settings.where:
            kept, left_out = kept_samples(table, [], list(settings.where))
            study = replace(study.on(kept.index), left_out=left_out)
        chain, pseudocount = model.transform, model.pseudocount
        if settings.transform:
            chain, pseudocount = settings.transform, None
        elif settings.scale and Scale(settings.scale).is_log:
            chain, pseudocount = f"{UNDOING[Scale(settings.scale)]},log2", None
        elif settings.scale:
            chain = ",".join([*DEPTH_STEPS.intersection(transform_steps(chain)), "log2"])
        pseudocount = settings.pseudocount or pseudocount
        transform = Transform.fitted(chain, pseudocount, study.rows, study.sample_ids, study.source)
        return cls(study, table, transform, settings)

    def rows_for(self, model: Model) -> np.ndarray:
        """The row that stands for each of a model's features, or -1."""
        found = self.study.find_rows(_wanted(model))
        rows = np.array([-1 if row is None else row for row in found], int)
        for rule in model.rules:  # Two probes of one gene may have become one row.
            if rows[rule.left] == rows[rule.right]:
                rows[[rule.left, rule.right]] = -1
        return rows

    def values(self, rows: np.ndarray, model: Model) -> np.ndarray:
        """Samples by those rows, transformed, and with NaN for what is lacking."""
        values = np.full((len(rows), len(self.study.sample_ids)), np.nan)
        values[rows >= 0] = self.study.only_rows(rows[rows >= 0]).X.T
        values = self.transform(values).T
        if not self.settings.transform and not Scale(self.settings.scale or "linear").is_log:
            values = np.maximum(values, drift.log_of_zero(values, model, self.settings.recalibrate))
        return np.where(np.isfinite(values), values, np.nan)

    def calibrated(self, values: np.ndarray, model: Model) -> np.ndarray:
        if not self.settings.recalibrate:
            return values
        return drift.recalibrated(values, model, self.settings.case_share)

    def design(self, is_tested: np.ndarray, outcome: Outcome) -> Design:
        """The subjects of the samples that an accuracy rests on."""
        samples, subject = self.study.samples[is_tested], self.settings.subject
        if subject is None:
            refuse_repeats(samples, outcome, self.table.source)
        if (subject := subject_column(subject, samples)) is None:
            return Design()
        return Design.of(samples, {"subject": column_name(subject, self.table)})

    def trained(self, model: Model) -> np.ndarray:
        """Which samples had a part in the model, by their ids or under other ones."""
        study = replace(self.study)  # A copy, whose matches of other genes get into no note.
        if self.transform.totals is not None:
            study = replace(study, expression=MappedRows(study.rows, self.transform))
        seen = set(map(folded, [*model.samples, *study.recurring(model.fingerprints)]))
        return np.array([folded(id_) in seen for id_ in study.sample_ids])


def _wanted(model: Model) -> list[Feature]:
    return model.genes or list(map(Feature, model.features))


def _is_enough(found: np.ndarray, model: Model) -> bool:
    if model.rules:
        return model.retained(found) >= _LEAST_RETAINED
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


def _check_gaps(
    values: np.ndarray, scores: np.ndarray, found: np.ndarray, model: Model, cohort: _NewSamples
) -> None:
    """Refuse the gaps that `Model.scores` must not fill unasked, and tell of the others."""
    gaps, ids, chain = np.isnan(values), cohort.study.samples.index, cohort.transform.name
    after = "" if chain in (None, "none") else f" after {chain}"
    is_lost = 2 * gaps[:, found].sum(axis=1) > found.sum()
    if len(worst := ids[is_lost | np.isnan(scores).reshape(len(ids), -1).any(axis=1)]):
        remedy = ", or state the `scale` if the values are logs already" if after else ""
        raise InputError(
            f"Too much of the signature has no finite value{after} for {listing(worst)}. Leave a "
            f"sample out with {mention('where', f'sample!={worst[0]}')}{remedy}."
        )
    if model.rules or cohort.settings.annotation is not None:
        gaps &= found  # The findings tell of genes that the platform lacks.
    if gaps.any():
        features, count = listing(np.array(model.features)[gaps.any(axis=0)]), int(gaps.sum())
        if not model.rules and cohort.settings.missing is None:
            raise InputError(
                f"There is no finite value{after} for {features} in "
                f"{listing(ids[gaps.any(axis=1)])}. Add the values, or take the training means "
                'with `missing="impute"`.'
            )
        how = "Their partners stand in" if model.rules else "Took the training mean"
        note(f"{how} for {counted(count, 'missing value')} of {features}.")


@dataclass(frozen=True)
class _Known:
    """What the sample table says of the outcome."""

    columns: pd.DataFrame
    is_fair: np.ndarray  # Which samples have it, and were not trained on.
    outcome: Outcome | None = None  # Of those, if they allow an accuracy.
    why_untested: str | None = None
    labels: np.ndarray | None = None  # The model's classes, of all samples that have one.


def _known(cohort: _NewSamples, is_new: np.ndarray, model: Model) -> _Known:
    sheet, ids, settings = cohort.table, cohort.study.samples.index, cohort.settings
    if names := survival_columns(settings.survival, sheet):
        if len(model.classes) > 2:
            raise InputError("A model of several classes has no single risk. Leave out `survival`.")
        sheet, names = with_one_time(sheet, names)
        has_both = sheet.cells.loc[ids, names].notna().all(axis=1).to_numpy()
        survival, is_fair = read_survival(sheet, ids[has_both], *names), has_both & is_new
        if (tested := survival.loc[ids[is_fair]])["event"].any() and len(tested) > 1:
            return _Known(survival, is_fair, Outcome.of_survival("survival", tested))
        why = "a C-index needs events among samples that the model was not trained on"
        return _Known(survival, is_fair, why_untested=why)
    if settings.label is None:
        return _Known(pd.DataFrame(index=ids), is_new)

    name = column_name(settings.label, sheet)
    column = sheet.cells.loc[ids, name]
    codes, classes = _class_codes(column, settings.case, model)
    is_fair = (codes >= 0) & is_new
    known = _Known(column.to_frame("class"), is_fair, labels=codes[codes >= 0])
    if len(set(codes[is_fair])) < 2:
        why = "an accuracy needs samples of two classes that the model was not trained on"
        return replace(known, why_untested=why)
    return replace(known, outcome=Outcome(name, codes[is_fair].astype(float), classes))


def _class_codes(column: pd.Series, case: Any, model: Model) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each sample's class as the model numbers them, or -1; and their names in this column."""
    cells, has_class = pd.Index(map(folded, as_text(column))), column.notna().to_numpy()
    if len(model.classes) > 2:
        if case is not None:
            raise InputError("This model calls several classes, by their names. Leave out `case`.")
        codes = pd.Index(map(folded, model.classes)).get_indexer(cells)
        if (is_strange := has_class & (codes < 0)).any():
            unknown = listing(dict.fromkeys(as_text(column[is_strange])))
            note(f"The model knows no class {unknown}, so those samples count towards no error.")
        return codes, tuple(model.classes)

    control, named = model.classes[0], [model.classes[1], *model.classes[1].split(" or ")]
    if case is not None:
        named = split_names(as_text(pd.Series(np.ravel(case))), set(as_text(column)))
    is_case = cells.isin(list(map(folded, named)))
    codes = np.where(has_class, is_case, -1)
    if cells[has_class].nunique() < 2:
        return codes, tuple(model.classes)
    if case is None:
        case = list(dict.fromkeys(as_text(column[is_case]))) or None
    _, classes = two_classes(column[has_class], case, against_rest=control == "others")
    if list(map(folded, classes)) == list(map(folded, model.classes[::-1])):
        raise InputError(f"The model's case is {model.classes[1]}, not {classes[1]}. Omit `case`.")
    return codes, classes


def _why_other_mix(
    given: np.ndarray,
    scores: np.ndarray,
    found: np.ndarray,
    known: _Known,
    model: Model,
    settings: PredictSettings,
) -> str | None:
    """What speaks against the mix of training, by the best evidence that there is.

    A risk is high or low beside that of the rest of its cohort, so survival has no mix.
    """
    if not settings.recalibrate or settings.case_share is not None:
        return None
    if model.survival or not model.class_means:
        return None
    if known.labels is not None and 2 * len(known.labels) >= len(scores):
        labels, evidence = known.labels, f"by {settings.label}"
    elif not drift.is_far(given, model):
        labels, evidence = calls(model.scores(given)), "by their values as given"
    elif drift.looks_like_one_class(scores, found, model):
        return "these scores spread no more than one class's do, which a poor transfer also causes"
    else:
        return None
    if not drift.is_other_mix(labels, model):
        return None
    counts = enumerate(np.bincount(labels, minlength=len(model.classes)))
    mix = ", ".join(f"{count:,} with {model.spoken(model.classes[c])}" for c, count in counts)
    return f"{evidence} there are {mix}"


def _tested(
    scores: np.ndarray, called: np.ndarray, known: _Known, cohort: _NewSamples, model: Model
) -> tuple[AnyAccuracy | None, pd.DataFrame]:
    """The accuracy, and the table with that of each simpler model whose genes are measured here."""
    if known.outcome is None:
        return None, pd.DataFrame()
    fair = known.is_fair
    design = cohort.design(fair, known.outcome)
    accuracy = judged(scores[fair], called[fair], known.outcome, design)
    compared, done = {"the signature": accuracy}, set()
    for baseline in model.baselines:
        if baseline.name in done or not baseline.features:
            continue
        if np.mean((rows := cohort.rows_for(baseline)) >= 0) >= _LEAST_RETAINED:
            values = cohort.values(rows, baseline)
            simpler = baseline.scores(cohort.calibrated(values, baseline))[fair]
            gene = f", {baseline.gene_name(0)}" if baseline.name == BEST_GENE else ""
            compared[baseline.name + gene] = judged(simpler, calls(simpler), known.outcome, design)
            done.add(baseline.name)
    return accuracy, comparison(compared)
