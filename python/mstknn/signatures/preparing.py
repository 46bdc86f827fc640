"""What `signature` settles before it fits: the samples, the rows, the folds and the method."""

from dataclasses import replace
from typing import Any

import numpy as np

from mstknn._support.errors import InputError
from mstknn._support.notes import listing, mismatch, note
from mstknn.genes.matching import describe, match_features
from mstknn.io import read_annotation
from mstknn.signatures.elastic_net import LEAST_FREQUENCY, TAUS, ElasticNetMethod
from mstknn.signatures.pairs import PairMethod
from mstknn.signatures.ranking import RankingMethod, srda_rankers
from mstknn.signatures.settings import Search
from mstknn.signatures.training import Method, Training
from mstknn.study.study import Study

FOLDS = 10
_LEAST_IN_CLASS = 3  # One to hold out, and two for the inner folds.
_MOST_CLASSES = 20


def prepared(study: Study, settings: Search) -> tuple[Study, list[str]]:
    """The study as logs without its covariates, and the ids of its rows in their first order."""
    if len(study.outcome.classes) > 2:
        study = _without_small_classes(study, settings)
    study = study.adjusted().varying()
    rows = range(len(study.ids))
    kept = list(rows) if settings.shared_with is None else _shared_rows(study, settings.shared_with)
    # Ties go to the earlier column, and the order of the rows in the file must not decide that.
    by_id = study.only_rows(sorted(kept, key=study.ids.__getitem__))
    return by_id, [study.ids[row] for row in kept]


def _without_small_classes(study: Study, settings: Search) -> Study:
    outcome, names = study.outcome, np.array(study.outcome.classes, object)
    if settings.family != "pairs":
        raise InputError(
            f"This method takes two classes, and there are {len(names)}: {listing(names, 10)}. "
            'Name one by `case` and add `against_rest=True`, or model all by `method="pairs"`.'
        )
    is_large = study.design.class_sizes(outcome) >= _LEAST_IN_CLASS
    if not 2 <= is_large.sum() <= _MOST_CLASSES:
        raise InputError(
            f"A model needs from 2 to {_MOST_CLASSES} classes of at least {_LEAST_IN_CLASS} "
            f"samples, and `label` has {is_large.sum()} among {listing(names)}. Check the column."
        )
    if is_large.all():
        return study
    note(
        f"Left out the classes of fewer than {_LEAST_IN_CLASS} samples or subjects, which the "
        f"model can never call: {listing(names[~is_large], 20)}."
    )
    numbers = (np.cumsum(is_large) - 1.0)[outcome.labels]
    study = replace(study, label=replace(outcome, values=numbers, classes=tuple(names[is_large])))
    return study.on(study.samples.index[is_large[outcome.labels]], f"too rare a {outcome.name}")


def _shared_rows(study: Study, platform: Any) -> list[int]:
    """The rows that `predict` will find on the platform that an annotation describes."""
    other = read_annotation(platform)
    probes = list(other.table["probe"])
    matched = match_features(describe(study.ids, study.annotation), probes, other)
    if not (kept := [row for row, match in enumerate(matched) if match is not None]):
        remedy = "Give this matrix's own `annotation`, so that they are matched by their genes."
        raise mismatch(study.source, study.ids, other.source, probes, remedy)
    note(f"Kept the {len(kept):,} of {len(matched):,} rows whose genes {other.source} also has.")
    return kept


def fold_count(training: Training, folds: int | None) -> int:
    """The number of outer folds, if the study can be cross-validated at all."""
    design, fewest = training.design, int(training.class_sizes(training.samples).min())
    unit = "samples" if design.subjects is None else "subjects"
    have = f"{unit} in each class, but one class has {fewest}"
    if training.is_survival:
        have = f"{unit} with the event, but there are {fewest}"
    if fewest < _LEAST_IN_CLASS:
        raise InputError(f"Nested folds need {_LEAST_IN_CLASS} {have}. More are needed.")
    if not training.targets(training.samples).any(axis=1).all():
        raise InputError(
            f"The columns of `adjust` and `cohort` fix {training.outcome.name} wholly, so its "
            "effect cannot be told from theirs. Samples that differ in it alone are needed."
        )
    if design.cohorts is not None:
        return _cohort_count(training, folds)
    if folds and folds > fewest:
        raise InputError(f"{folds} folds need as many {have}. Lower `folds`.")
    if (fewest, folds) == (3, 2):
        raise InputError(f"With 3 {unit} in a class, 2 folds leave too few to train on. Use 3.")
    return folds or min(FOLDS, fewest)


def _cohort_count(training: Training, folds: int | None) -> int:
    design = training.design
    if folds is not None:
        raise InputError("With `cohort`, the cohorts are the folds. Leave `folds` out.")
    if len(splits := design.cohort_folds()) < 2:
        raise InputError("All samples are of one cohort, so none can be left out. Omit `cohort`.")
    for name, (train, held_out) in zip(design.cohort_names, splits, strict=False):
        if training.class_sizes(train).min() < _LEAST_IN_CLASS:
            raise InputError(
                f"Without the cohort {name}, a class has fewer than {_LEAST_IN_CLASS} samples or "
                "events to train on. Give the column as `adjust` in place of `cohort`."
            )
        subjects = design.subjects
        if subjects is not None and np.isin(subjects[held_out], subjects[train]).any():
            raise InputError(
                f"A subject of the cohort {name} is also in another, so it cannot be left out. "
                "Give the column as `adjust` in place of `cohort`."
            )
    return len(splits)


def chosen_method(training: Training, given: Search) -> tuple[Method, Search]:
    """With the settings, in which the method's defaults have been filled in."""
    if given.family == "pairs":
        return PairMethod(given.size, given.seed), given
    if given.family == "l1l2":
        return _elastic_net(given)
    return _ranking(training.X, given)


def _elastic_net(given: Search) -> tuple[Method, Search]:
    if isinstance(given.method, str):
        grid = given.grid or "sparse"
        method = ElasticNetMethod(grid=grid, taus=TAUS[grid], seed=given.seed)
    else:
        method = given.method.as_method(given.grid)
    shared: dict[str, Any] = {
        "standardise": given.standardise or method.standardise,
        "inner_folds": given.inner_folds or method.inner_folds,
    }
    frequency = given.frequency or LEAST_FREQUENCY
    used = replace(given, frequency=frequency, grid=method.grid, **shared)
    return replace(method, least_frequency=frequency, **shared), used


def _ranking(X: np.ndarray, given: Search) -> tuple[Method, Search]:
    size, penalty, standardise = given.size, given.penalty, given.standardise
    estimator, is_srda = given.method, isinstance(given.method, str)
    if not is_srda:
        from mstknn.signatures.estimators import SRDA

        if is_srda := type(estimator) is SRDA:
            size, penalty = size or estimator.size, penalty or estimator.alpha
            standardise = standardise or estimator.scale
    if size and size > X.shape[1]:
        note(f"`size={size}` keeps all {X.shape[1]:,} features.")
        size = X.shape[1]
    shared: dict[str, Any] = {
        "size": size,
        "standardise": standardise,
        "inner_folds": given.inner_folds or 5,
        "repeats": given.repeats or (100 if is_srda else 10),
    }
    used = replace(given, penalty=penalty or 1, **shared)
    alphas = np.ravel(used.penalty or ()).tolist()
    if is_srda:
        rankers = srda_rankers(X, alphas, standardise)
    else:
        from mstknn.signatures.estimators import estimator_ranker

        rankers = dict.fromkeys(alphas, estimator_ranker(estimator, given.seed))
    return RankingMethod(rankers=rankers, seed=given.seed, **shared), used
