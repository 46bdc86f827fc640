"""`signature`: from samples with an outcome to the features that predict it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import listing, note
from mstknn._support.settings import takes
from mstknn.genes.matching import describe
from mstknn.signatures.accuracy import calls, judged, score_columns
from mstknn.signatures.linear import spreads
from mstknn.signatures.matching import on_shared_genes, with_columns
from mstknn.signatures.methods import fit_linear
from mstknn.signatures.model import Model
from mstknn.signatures.outcome import Outcome
from mstknn.signatures.pairs.fitting import fit_pairs, on_log_scale
from mstknn.signatures.result import Signature
from mstknn.signatures.selection import Fit
from mstknn.signatures.settings import FindSettings, Search, SignatureSettings
from mstknn.stats.folds import class_sizes
from mstknn.stats.samples import shared_samples
from mstknn.study.cohort import (
    Cohort,
    Measurements,
    MulticlassCohort,
    SurvivalCohort,
    read_any_cohort,
)
from mstknn.study.cohort import load_cohort as load_cohort

FOLDS = 10
_LEAST_IN_CLASS = 3  # One to hold out, and two for the inner folds.
_MOST_CLASSES = 20


@takes(SignatureSettings)
def signature(settings: SignatureSettings) -> Signature:
    """Find the few features, or pairs, that predict an outcome, and how well they do it.

    Returns
    -------
    Signature

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> found = mstknn.signatures.signature(
    ...     study.expression, study.samples, label="group", case="case", method="pairs"
    ... )
    >>> found.balanced_error < 0.2
    True
    """
    is_pairs = settings.family == "pairs"
    if settings.survival and not is_pairs:
        raise InputError('For `survival`, add `method="pairs"`. Other methods take two classes.')
    return _search(read_any_cohort(settings, expects_logs=not is_pairs), settings)


@takes(FindSettings)
def find_signature(settings: FindSettings) -> Signature:
    """The signature of a loaded cohort, to try several methods without reading it again.

    Returns
    -------
    Signature

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> cohort = mstknn.signatures.load_cohort(
    ...     study.expression, study.samples, label="group", case="case", transform="log2"
    ... )
    >>> found = mstknn.signatures.find_signature(cohort, method="srda", size=5, repeats=2, folds=3)
    >>> len(found.features)
    5
    """
    if not isinstance(settings.cohort, Measurements):
        raise InputError("`cohort` must come from load_cohort. For a matrix, call signature.")
    return _search(settings.cohort, settings)


def _search(given: Measurements, settings: Search) -> Signature:
    if settings.shared_with is not None:
        given = on_shared_genes(given, settings.shared_with)
    # Ties go to the earlier column, and the order of the rows in the file must not decide that.
    by_id = sorted(range(len(given.ids)), key=given.ids.__getitem__)
    cohort, outcome = _with_outcome(with_columns(given, by_id), settings)
    settings = replace(settings, folds=_fold_count(outcome, settings.folds))
    is_fair = settings.independent or not _may_be_preselected(cohort)
    shuffles = settings.permutations if is_fair else 0
    if settings.family == "pairs":
        fit = fit_pairs(cohort := on_log_scale(cohort), outcome, settings, shuffles)
    else:
        fit = fit_linear(cohort, outcome, settings, shuffles)

    model, classes = _model(cohort, outcome, fit), np.array(outcome.classes, object)
    samples = pd.DataFrame({"sample": cohort.sample_ids, "class": classes[outcome.labels]})
    if outcome.survival is not None:
        samples = samples[["sample"]].join(outcome.survival.reset_index(drop=True))
    if is_fair:
        scores = score_columns(fit.scores, model.classes)
        samples = samples.assign(fold=fit.folds + 1, **scores, predicted=classes[calls(fit.scores)])
    ids = pd.Index(model.features, name="feature")
    found = Signature(
        table=fit.table,
        measured=list(given.ids),
        frequencies=fit.frequencies,
        tuning=fit.tuning,
        chosen=fit.chosen,
        accuracy=judged(fit.scores, calls(fit.scores), outcome) if is_fair else None,
        guessing_spread=outcome.guessing_spread,
        null_errors=np.array([judged(s, calls(s), own).balanced_error for s, own in fit.nulls]),
        samples=samples,
        expression=pd.DataFrame(cohort.X[:, fit.columns].T, ids, cohort.sample_ids),
        model=model,
        source=cohort.source,
        settings=fit.settings.recorded(),
        annotation=cohort.annotation,
    )
    return replace(found, model=replace(model, cautions=found.cautions))


def _with_outcome(cohort: Measurements, settings: Search) -> tuple[Measurements, Outcome]:
    """Of several classes, those too small to learn are left out."""
    if isinstance(cohort, Cohort):
        return cohort, Outcome(1 * cohort.is_case, cohort.subjects, cohort.classes)
    if isinstance(cohort, SurvivalCohort):
        return cohort, Outcome.of_survival(cohort.survival, cohort.subjects)
    assert isinstance(cohort, MulticlassCohort)
    names = np.array(cohort.classes, object)
    if settings.family != "pairs":
        raise InputError(
            f"This method takes two classes, and there are {len(names)}: {listing(names, 10)}. "
            'Name one by `case` and add `against_rest=True`, or model all by `method="pairs"`.'
        )
    is_large = class_sizes(cohort.labels, cohort.subjects) >= _LEAST_IN_CLASS
    if not 2 <= is_large.sum() <= _MOST_CLASSES:
        raise InputError(
            f"A model needs from 2 to {_MOST_CLASSES} classes of at least {_LEAST_IN_CLASS} "
            f"samples, and `label` has {is_large.sum()} among {listing(names)}. Check the column."
        )
    if not is_large.all():
        note(
            f"Left out the classes of fewer than {_LEAST_IN_CLASS} samples or subjects, which the "
            f"model can never call: {listing(names[~is_large], 20)}."
        )
    kept = np.flatnonzero(is_large[cohort.labels])
    labels = np.cumsum(is_large)[cohort.labels] - 1
    outcome = Outcome(labels, cohort.subjects, tuple(names[is_large])).on(kept)
    ids = [cohort.sample_ids[sample] for sample in kept]
    return replace(cohort, X=cohort.X[kept], sample_ids=ids), outcome


def _fold_count(outcome: Outcome, folds: int | None) -> int:
    fewest, unit = outcome.fewest, "samples" if outcome.subjects is None else "subjects"
    have = f"{unit} in each class, but one class has {fewest}"
    if outcome.survival is not None:
        have = f"{unit} with the event, but there are {fewest}"
    if fewest < _LEAST_IN_CLASS:
        raise InputError(f"Nested folds need {_LEAST_IN_CLASS} {have}. More are needed.")
    if folds and folds > fewest:
        raise InputError(f"{folds} folds need as many {have}. Lower `folds`.")
    if (fewest, folds) == (3, 2):
        raise InputError(f"With 3 {unit} in a class, 2 folds leave too few to train on. Use 3.")
    return folds or min(FOLDS, fewest)


def _may_be_preselected(cohort: Measurements) -> bool:
    if cohort.settings.get("features") is None:
        return False
    return cohort.chosen_with is None or shared_samples(cohort.chosen_with, cohort.sample_ids) > 0


def _model(cohort: Measurements, outcome: Outcome, fit: Fit) -> Model:
    X, ids = cohort.X[:, fit.columns], [cohort.ids[column] for column in fit.columns]
    genes = describe(cohort.ids, cohort.annotation) if cohort.annotation else []
    model = Model(
        classes=list(outcome.classes),
        survival=outcome.survival is not None,
        transform=cohort.settings.get("transform"),
        pseudocount=cohort.settings.get("pseudocount"),
        features=ids,
        genes=[genes[column] for column in fit.columns] if genes else [],
        intercept=fit.intercept,
        weights=fit.weights,
        rules=fit.rules,
        means=X.mean(axis=0).tolist(),
        spreads=spreads(X).tolist(),
        samples=list(dict.fromkeys([*cohort.sample_ids, *(cohort.chosen_with or ())])),
    )
    groups = calls(model.scores(X)) if model.survival else outcome.labels
    return replace(
        model, class_means=[X[groups == g].mean(axis=0).tolist() for g in np.unique(groups)]
    )
