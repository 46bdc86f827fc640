"""`predict`: a saved signature's score and call for each new sample."""

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.messages import (
    InputError,
    counted,
    each_note_once,
    listing,
    mention,
    mismatch,
    note,
)
from mstknn._support.options import split_names
from mstknn._support.settings import takes
from mstknn.genes.matching import Feature
from mstknn.io.expression.rows import MappedRows
from mstknn.io.text.cells import as_text, folded
from mstknn.io.text.tables import Table
from mstknn.signatures import drift
from mstknn.signatures.accuracy import WITHHELD, calls, comparison, judged, score_columns
from mstknn.signatures.model import Model
from mstknn.signatures.prediction_result import Prediction
from mstknn.signatures.scored import Scored
from mstknn.signatures.settings import PredictSettings
from mstknn.signatures.validation import BEST_GENE
from mstknn.study import transforms
from mstknn.study.classes import two_classes
from mstknn.study.design import Design, follows, joined_depths, refuse_repeats, subject_column
from mstknn.study.loading import joined_cohorts, open_input
from mstknn.study.markers import column_name, kept_samples
from mstknn.study.outcome import Outcome
from mstknn.study.scale import Scale, judge_scale
from mstknn.study.settings import transform_steps
from mstknn.study.study import Study
from mstknn.study.survival import read_survival, survival_columns, with_one_time
from mstknn.study.transforms import DEPTH_STEPS, UNDOING, Transform

_LEAST_RETAINED = 0.2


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
    model = _model(settings)
    cohort = _NewSamples.read(model, settings)
    ids, rows = cohort.study.samples.index, cohort.rows_for(model)
    _check_matches(rows >= 0, model, cohort)
    cohort.study.note_repeated(rows[rows >= 0])
    given = cohort.values(rows, model)
    values = cohort.calibrated(given, model)
    scores = model.scores(values)
    _check_gaps(values, scores, rows >= 0, model, cohort)
    _check_libraries(given, model, cohort)
    known, outcome = _known_outcome(cohort, model)

    is_far = not settings.recalibrate and drift.is_far(values, model)
    why_other_mix = None
    if settings.recalibrate and settings.case_share is None:
        why_other_mix = drift.why_other_mix(given, scores, rows >= 0, outcome, model)
    distances = drift.distances(values, model)
    is_unlike = distances > drift.FAR_SAMPLE
    is_wild = drift.decisive_wild_values(values, model) & ~is_unlike[:, None]
    called = np.where(is_unlike | is_wild.any(axis=1), WITHHELD, calls(scores))
    if is_far or why_other_mix:
        called[:] = WITHHELD

    table = {
        "sample": list(ids),
        "predicted": np.array([*model.classes, None], object)[called],
        **score_columns(scores, model.classes),
        "distance": distances,
        "trained_on": False if settings.independent else cohort.trained(model),
    }
    matches = {
        "feature": model.features,
        "gene": [", ".join(gene.symbols or gene.entrez) for gene in _wanted(model)],
        "row": [cohort.study.ids[row] if row >= 0 else None for row in rows],
    }
    wild = [(ids[sample], model.gene_name(feature)) for sample, feature in np.argwhere(is_wild)]
    result = Prediction(
        table=pd.DataFrame(table).join(known, on="sample"),
        matches=pd.DataFrame(matches),
        is_far=is_far,
        why_other_mix=why_other_mix,
        wild_values=pd.DataFrame(wild, columns=["sample", "feature"]),
        left_out=cohort.study.left_out,
        model=model,
        source=cohort.study.source,
        settings=settings.recorded(),
    )
    return result if outcome is None else _tested(result, scores, called, outcome, cohort)


def _model(settings: PredictSettings) -> Model:
    model = settings.model
    if isinstance(model, str | os.PathLike):
        model = Model.read(model)
    elif isinstance(model, Scored):
        model = model.model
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
    depths: np.ndarray | None  # Of sequencing, if they differ.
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
        scale = Scale(settings.scale) if settings.scale else judge_scale(study.rows)
        depths = None
        if scale == Scale.COUNTS:
            depths = transforms.depths_of_counts(study.rows)
        elif not settings.scale:
            depths = transforms.depths_before_scaling(study.rows, scale.is_log)
        are_uneven_counts = scale == Scale.COUNTS and depths is not None
        chain, pseudocount = _chain(model, settings, are_uneven_counts)
        if "rarefy" in transform_steps(settings.transform):
            transforms.checked_chain(chain, scale, False, study.source)
        if scale == Scale.COUNTS and "rarefy" in transform_steps(chain):
            thinned = transforms.rarefied(study.rows, study.rows, study.sample_ids, study.source)
            study, depths = replace(study, expression=thinned), None
        transform = Transform.fitted(chain, pseudocount, study.rows, study.sample_ids, study.source)
        if are_uneven_counts and depths is not None and transform.totals is not None:
            depths = transforms.agreed_depths(depths, transform.totals)
        return cls(study, table, transform, depths, settings)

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

    def design(self, tested: np.ndarray, outcome: Outcome) -> Design:
        """The subjects and joined cohorts of the samples that an accuracy rests on."""
        samples, subject = self.study.samples.iloc[tested], self.settings.subject
        if subject is None:
            refuse_repeats(samples, outcome, self.table.source)
        columns = joined_cohorts(samples, ())
        if (subject := subject_column(subject, samples)) is not None:
            columns["subject"] = column_name(subject, self.table)
        return Design.of(samples, columns)

    def trained(self, model: Model) -> np.ndarray:
        """Which samples had a part in the model, by their ids or under other ones."""
        study = replace(self.study)  # A copy, whose matches of other genes get into no note.
        if self.transform.totals is not None:
            study = replace(study, expression=MappedRows(study.rows, self.transform))
        seen = set(map(folded, [*model.samples, *study.recurring(model.fingerprints)]))
        return np.array([folded(id_) in seen for id_ in study.sample_ids])


def _chain(
    model: Model, settings: PredictSettings, are_uneven_counts: bool
) -> tuple[str | None, float | None]:
    """The transform and the pseudocount for the new values: training's, unless those differ."""
    if settings.transform:
        return settings.transform, settings.pseudocount
    if settings.scale and Scale(settings.scale).is_log:
        return f"{UNDOING[Scale(settings.scale)]},log2", settings.pseudocount
    chain, pseudocount = model.transform, settings.pseudocount or model.pseudocount
    depth_steps = DEPTH_STEPS.intersection(transform_steps(chain))
    if are_uneven_counts and not depth_steps and (settings.scale or settings.recalibrate):
        note('These counts differ in depth, so they were evened out as by `transform="tmm,log2"`.')
        return "tmm,log2", pseudocount or 1
    if settings.scale:
        chain = ",".join([*depth_steps, "log2"])
    return chain, pseudocount


def _check_libraries(values: np.ndarray, model: Model, cohort: _NewSamples) -> None:
    """Refuse counts of little more than the model's genes, if training had many others."""
    study, steps = cohort.study, transform_steps(cohort.transform.name)
    if model.rules or cohort.settings.transform or DEPTH_STEPS.isdisjoint(steps):
        return
    are_inflated = np.nanmedian(values - model.means) > 1  # Twice their share in training.
    if are_inflated and study.rows.shape[0] < 2 * len(model.features):
        raise InputError(
            f"The model scales each sample by all its counts, and {study.source} has only "
            f"{counted(study.rows.shape[0], 'row')}. Give the counts of all genes."
        )


def _wanted(model: Model) -> list[Feature]:
    return model.genes or list(map(Feature, model.features))


def _check_matches(found: np.ndarray, model: Model, cohort: _NewSamples) -> None:
    """Refuse a matrix that has too few of the model's features."""
    is_enough = model.retained(found) >= _LEAST_RETAINED if model.rules else found.mean() >= 0.5
    if is_enough:
        return
    if cohort.settings.annotation is None:
        both = "" if model.genes else " to signature, and then"
        remedy = (
            f"To match another platform by its genes, give `annotation`{both} to predict. If the "
            "samples are the rows, add `transpose=True`."
        )
    elif not model.genes:
        remedy = "The model does not know the genes of its rows. Train it again with `annotation`."
    else:
        remedy = (
            "Too few of the model's genes are measured here. Train it again on the genes that both "
            "platforms have: give this annotation to signature as `shared_with`."
        )
    raise mismatch("the model", model.features, cohort.study.source, cohort.study.ids, remedy)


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


def _known_outcome(cohort: _NewSamples, model: Model) -> tuple[pd.DataFrame, Outcome | None]:
    """The outcome's columns for the table, and the outcome, with NaN for a sample that has none."""
    sheet, ids, settings = cohort.table, cohort.study.samples.index, cohort.settings
    if names := survival_columns(settings.survival, sheet):
        if len(model.classes) > 2:
            raise InputError("A model of several classes has no single risk. Leave out `survival`.")
        sheet, names = with_one_time(sheet, names, list(settings.where or ()))
        survival = read_survival(sheet, sheet.cells.loc[ids, names].dropna().index, *names)
        return survival, Outcome.of_survival("survival", survival.reindex(ids))
    if settings.label is None:
        return pd.DataFrame(index=ids), None
    name = column_name(settings.label, sheet)
    column = sheet.cells.loc[ids, name]
    codes, classes = _class_codes(column, settings.case, model)
    if unknown := dict.fromkeys(as_text(column[codes < 0].dropna())):
        note(f"The model knows no class {listing(unknown)}; such samples count towards no error.")
    return column.to_frame("class"), Outcome(name, np.where(codes < 0, np.nan, codes), classes)


def _class_codes(column: pd.Series, case: Any, model: Model) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each sample's class as the model numbers them, or -1; and their names in this column."""
    cells, has_class = pd.Index(map(folded, as_text(column))), column.notna().to_numpy()
    if len(model.classes) > 2:
        if case is not None:
            raise InputError("This model calls several classes, by their names. Leave out `case`.")
        return pd.Index(map(folded, model.classes)).get_indexer(cells), tuple(model.classes)

    control, named = model.classes[0], [model.classes[1], *model.classes[1].split(" or ")]
    if case is not None:
        named = split_names(as_text(pd.Series(np.ravel(case))), set(as_text(column)))
    is_case, is_control = cells.isin(list(map(folded, named))), cells == folded(control)
    if (is_case & is_control).any() and folded(model.classes[1]) in cells:
        raise InputError(f"The model's case is {model.classes[1]}, not {control}. Omit `case`.")
    if is_case.any() and (is_control & ~is_case).any():  # Any further class is neither.
        has_class = is_case | is_control
    is_against_rest = control == "others"
    if lacks_cases := is_against_rest and case is None and not is_case.any():
        note(f"No sample is {model.classes[1]}. If that has another name here, give it as `case`.")
    if lacks_cases or is_case[has_class].all():
        return np.where(has_class, is_case, -1), tuple(model.classes)
    if cells[has_class].nunique() < 2:
        return np.where(is_control, 0, -1), tuple(model.classes)
    if case is None and is_case.any() and not (is_control.any() or is_against_rest):
        others = listing(dict.fromkeys(as_text(column[has_class & ~is_case])))
        raise InputError(
            f"The model knows {model.classes[1]} and {control}, but not {others}. If these samples "
            f"are its cases and controls under other names, say which {column.name} is the case by "
            "`case`. Otherwise leave out `label`."
        )
    if case is None:
        case = list(dict.fromkeys(as_text(column[is_case]))) or None
    classes = two_classes(column[has_class], case, against_rest=True)[1]
    return np.where(has_class, is_case, -1), classes


def _tested(
    result: Prediction, scores: np.ndarray, called: np.ndarray, known: Outcome, cohort: _NewSamples
) -> Prediction:
    """With its accuracy, and that of each simpler model whose genes are measured here."""
    fair = np.flatnonzero(~np.isnan(known.values) & ~result.table["trained_on"])
    outcome, new = known.on(fair), "that the model was not trained on"
    if outcome.survival is None and len(set(outcome.labels)) < 2:
        return replace(result, why_untested=f"an accuracy needs samples of two classes {new}")
    if len(fair) < 2 or not outcome.labels.any():
        return replace(result, why_untested=f"a C-index needs events among samples {new}")
    design = cohort.design(fair, outcome)
    depths = joined_depths(cohort.study.samples)
    remedy = 'join the counts with `transform="rarefy"`'
    if depths is None:
        depths, pseudocount = cohort.depths, mention("pseudocount", result.model.pseudocount or 1)
        remedy = (
            f'thin the raw counts by `transform="rarefy,log2"` and {pseudocount}, or state the '
            "`scale` of values that are no counts"
        )
    if depths is not None and follows(depths[fair], outcome, design):
        why = f"the depth of sequencing goes with {outcome.name}, and could pass for accuracy"
        return replace(result, why_untested=f"{why}; {remedy}")
    accuracy = judged(scores[fair], called[fair], outcome, design)
    if np.isnan(accuracy.concordance.value):
        why = f"no two samples of one cohort can be compared by {outcome.name}"
        return replace(result, why_untested=why)
    compared, done = {"the signature": accuracy}, set()
    for baseline in result.model.baselines:
        if baseline.name in done or not baseline.features:
            continue
        if np.mean((rows := cohort.rows_for(baseline)) >= 0) >= _LEAST_RETAINED:
            values = cohort.values(rows, baseline)
            simpler = baseline.scores(cohort.calibrated(values, baseline))[fair]
            gene = f", {baseline.gene_name(0)}" if baseline.name == BEST_GENE else ""
            compared[baseline.name + gene] = judged(simpler, calls(simpler), outcome, design)
            done.add(baseline.name)
    return replace(result, accuracy=accuracy, baselines=comparison(compared))
