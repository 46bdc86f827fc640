"""`signature`: from samples with an outcome to the features that predict it."""

import math
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from mstknn._support.messages import InputError, listing, mismatch, note
from mstknn._support.progress import Monitor
from mstknn._support.resources import thread_count
from mstknn._support.settings import takes
from mstknn.genes.matching import FeatureFinder, describe
from mstknn.io import read_annotation
from mstknn.io.text.lists import CHOSEN_WITH
from mstknn.pages.result import report as report
from mstknn.signatures.accuracy import calls, comparison, score_columns
from mstknn.signatures.drift import levels, score_spreads
from mstknn.signatures.elastic_net import ElasticNetMethod
from mstknn.signatures.model import Model
from mstknn.signatures.pairs import PairMethod, PairModel
from mstknn.signatures.ranking import RankingMethod, srda_ranker
from mstknn.signatures.result import Signature
from mstknn.signatures.settings import (
    METHOD_OPTIONS,
    FindSettings,
    LoadCohortSettings,
    Search,
    SignatureSettings,
)
from mstknn.signatures.training import (
    Fit,
    Method,
    Predictor,
    Training,
    WeightedSum,
    Workers,
    find_modules,
    fold_numbers,
    spreads,
)
from mstknn.signatures.validation import LEAST_IN_CLASS, CrossValidation, fold_count
from mstknn.study.loading import load_study, with_subjects
from mstknn.study.origin import FINGERPRINTS
from mstknn.study.settings import transform_steps
from mstknn.study.study import Study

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
    return _search(with_subjects(load_study(settings), settings), settings)


@takes(LoadCohortSettings)
def load_cohort(settings: LoadCohortSettings) -> Study:
    """Read a matrix into memory, and keep the samples that have the outcome.

    Returns
    -------
    Study
        With `X`, samples by features as scikit-learn takes them, `is_case` and `names`.

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> cohort = mstknn.signatures.load_cohort(
    ...     study.expression, study.samples, label="group", case="case", top=10
    ... )
    >>> cohort.X.shape[1], cohort.classes
    (10, ('control', 'case'))
    """
    study = with_subjects(load_study(settings), settings)
    study.outcome  # noqa: B018 (It refuses a call that names no outcome.)
    return study.varying()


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
    study = settings.cohort
    if not isinstance(study, Study) or not study.sample_ids:
        raise InputError("`cohort` must come from load_cohort. For a matrix, call signature.")
    if settings.independent:
        study = replace(study, origin=replace(study.origin, independent=True))
    return _search(study, settings)


def _search(given: Study, settings: Search) -> Signature:
    """Fit the method within the outer folds and on all samples, and then judge it."""
    study = _prepared(given, settings)
    measured = study.ids
    # Ties go to the earlier column, and the order of the rows in the file must not decide that.
    study = study.only_rows(sorted(range(len(measured)), key=measured.__getitem__))
    training = Training(study.X, study.outcome, study.design)
    folds = fold_count(training, settings.folds)
    method, settings = _method(settings, training.X)
    if training.design.cohorts is None:
        settings = replace(settings, folds=folds)
    validation = CrossValidation(training, method, folds, settings.seed)
    threads, monitor = thread_count(settings.threads), Monitor(settings.progress)

    with threadpool_limits(1):  # So that no result depends on `threads`.
        with monitor.stage("Fit") as update:
            fit = method.fit(training, validation.splits, Workers(threads, update))
        found = _unjudged(study, training, fit, settings, measured)
        if why_untested := given.why_circular(study.outcome.name):
            found = replace(found, why_untested=why_untested)
        else:
            with monitor.stage("Test") as update:
                found = _judged(found, study, validation, fit, Workers(threads, update))
        baselines = [_model(study, training, *named) for named in validation.final_baselines()]
    choosers = given.on(study.sample_ids).choosers()
    model = replace(
        found.model,
        samples=choosers[CHOSEN_WITH],
        fingerprints=choosers[FINGERPRINTS],
        cautions=found.cautions,
        baselines=baselines,
    )
    return replace(found, model=model)


def _prepared(study: Study, settings: Search) -> Study:
    """As logs without its covariates, and with only the samples and rows that can be used."""
    if len(study.outcome.classes) > 2:
        study = _without_small_classes(study, settings)
    study = study.adjusted().varying()
    if settings.shared_with is None:
        return study
    other = read_annotation(settings.shared_with)
    probes = list(other.table["probe"])
    matched = FeatureFinder(probes, other).find_all(describe(study.ids, study.annotation))
    if not (kept := [row for row, match in enumerate(matched) if match is not None]):
        remedy = "Give this matrix's own `annotation`, so that they are matched by their genes."
        raise mismatch(study.source, study.ids, other.source, probes, remedy)
    note(f"Kept the {len(kept):,} of {len(matched):,} rows whose genes {other.source} also has.")
    return study.only_rows(kept)


def _without_small_classes(study: Study, settings: Search) -> Study:
    outcome, names = study.outcome, np.array(study.outcome.classes, object)
    if settings.family != "pairs":
        raise InputError(
            f"This method takes two classes, and there are {len(names)}: {listing(names, 10)}. "
            'Name one by `case` and add `against_rest=True`, or model all by `method="pairs"`.'
        )
    is_large = study.design.class_sizes(outcome) >= LEAST_IN_CLASS
    if not 2 <= is_large.sum() <= _MOST_CLASSES:
        raise InputError(
            f"A model needs from 2 to {_MOST_CLASSES} classes of at least {LEAST_IN_CLASS} "
            f"samples, and `label` has {is_large.sum()} among {listing(names)}. Check the column."
        )
    if is_large.all():
        return study
    note(
        f"Left out the classes of fewer than {LEAST_IN_CLASS} samples or subjects, which the "
        f"model can never call: {listing(names[~is_large], 20)}."
    )
    numbers = (np.cumsum(is_large) - 1.0)[outcome.labels]
    study = replace(study, label=replace(outcome, values=numbers, classes=tuple(names[is_large])))
    return study.on(study.samples.index[is_large[outcome.labels]], f"too rare a {outcome.name}")


def _method(given: Search, X: np.ndarray) -> tuple[Method, Search]:
    """The method, and the settings with what was left out taken from its estimator or defaults."""
    fields: dict[str, Any] = {**METHOD_OPTIONS[given.family], "seed": given.seed}
    if not isinstance(given.method, str):
        from mstknn.signatures.estimators import method_fields

        fields |= method_fields(given.method, given.seed)
    options = METHOD_OPTIONS[given.family]
    settings = replace(given, **{name: getattr(given, name) or fields[name] for name in options})
    if given.family == "srda" and settings.size and settings.size > X.shape[1]:
        note(f"`size={settings.size}` keeps all {X.shape[1]:,} features.")
        settings = replace(settings, size=X.shape[1])
    fields |= {name: getattr(settings, name) for name in options}
    if given.family == "pairs":
        return PairMethod(**fields), settings
    if given.family == "l1l2":
        return ElasticNetMethod(**fields), settings
    if "ranker" not in fields:
        fields["ranker"] = srda_ranker(X, settings.standardise)
    return RankingMethod(**fields), settings


def _unjudged(
    study: Study, training: Training, fit: Fit, settings: Search, measured: list[str]
) -> Signature:
    """The model of all samples, with its tables."""
    model, values = _model(study, training, "", fit.final), training.X[:, fit.final.columns]
    names = pd.DataFrame({"feature": study.ids, "name": study.names})
    frequencies = names.iloc[fit.frequencies.index].join(fit.frequencies).reset_index(drop=True)
    if isinstance(fit.final, PairModel):
        table = _pair_table(study, training, fit.final, fit)
    else:
        table = frequencies.head(len(model.features)).assign(
            difference=np.subtract(model.class_means[-1], model.class_means[0]),
            weight=np.array(model.weights),
            module=find_modules(values.T, fit.modules, settings.seed),
        )
    samples = pd.DataFrame({"sample": study.sample_ids})
    if study.survival is None:
        samples["class"] = np.array(model.classes, object)[training.labels]
    else:
        samples = samples.join(study.survival.reset_index(drop=True))
    return Signature(
        table=table,
        measured=measured,
        frequencies=frequencies,
        tuning=fit.tuning,
        chosen=fit.chosen,
        guessing_spread=_guessing_spread(training),
        samples=samples,
        left_out=study.left_out,
        expression=pd.DataFrame(
            values.T, pd.Index(model.features, name="feature"), study.sample_ids
        ),
        model=model,
        source=study.source,
        settings=settings.recorded(),
        annotation=study.annotation,
    )


def _judged(
    found: Signature, study: Study, validation: CrossValidation, fit: Fit, workers: Workers
) -> Signature:
    """With all that the held-out samples say of the method."""
    accuracy = validation.accuracy(validation.held_out_scores(fit.fold_models, study.X))
    design = dict(study.settings.get("design", {}))
    used = [study.outcome.name, *design.pop("adjust", ()), *design.values()]
    used += study.settings.get("survival", {}).values()
    other_columns = study.samples.drop(columns=used, errors="ignore")
    found = replace(
        found,
        accuracy=accuracy,
        samples=found.samples.assign(
            fold=fold_numbers(validation.splits) + 1,
            **score_columns(accuracy.scores, found.model.classes),
            predicted=np.array(found.model.classes, object)[accuracy.called],
        ),
        baselines=comparison({"the signature": accuracy} | validation.baselines()),
        cohorts=validation.by_cohort(accuracy),
        confounders=validation.confounders(accuracy.scores, other_columns),
        why_powerless=validation.why_powerless(),
    )
    if count := found.settings.permutations:
        found = replace(found, null_errors=validation.null_errors(count, workers))
    if accuracy.beats_chance and not found.is_tested:
        found = replace(found, signal_p=validation.signal_p(workers))
    return found


def _model(study: Study, training: Training, name: str, fitted: Predictor) -> Model:
    """All but its samples, cautions and baselines."""
    X, ids = training.X[:, fitted.columns], [study.ids[column] for column in fitted.columns]
    design, survival = study.settings.get("design", {}), study.settings.get("survival")
    model = Model(
        name=name,
        classes=list(training.classes),
        outcome=survival["event"] if survival else study.outcome.name,
        survival=training.is_survival,
        transform=study.settings.get("transform"),
        pseudocount=study.settings.get("pseudocount"),
        floor=study.settings.get("floor"),
        features=ids,
        genes=describe(ids, study.annotation) if study.annotation else [],
        intercept=0.0,
        weights=[],
        means=X.mean(axis=0).tolist(),
        spreads=spreads(X).tolist(),
        ranges=np.c_[X.min(axis=0), X.max(axis=0)].tolist(),
        adjusted_for=[*design.get("adjust", ()), *filter(None, [design.get("cohort")])],
        samples=[],
    )
    if model.floor:
        model = replace(model, levels=levels(X, model.floor).tolist())
    if isinstance(fitted, WeightedSum):
        model = replace(model, intercept=fitted.intercept, weights=fitted.weights.tolist())
    elif isinstance(fitted, PairModel):
        rules = [replace(rule, left=2 * i, right=2 * i + 1) for i, rule in enumerate(fitted.rules)]
        model = replace(model, rules=rules)

    groups = calls(model.scores(X)) if model.survival else training.labels
    classes = [X[groups == group] for group in np.unique(groups)]
    model = replace(model, class_means=[values.mean(axis=0).tolist() for values in classes])
    if model.survival or len(classes) > 2:
        return model
    return replace(model, score_spreads=score_spreads([X, *classes], model))


def _pair_table(study: Study, training: Training, final: PairModel, fit: Fit) -> pd.DataFrame:
    """Where the logs were taken here, a rule is told as a ratio."""
    is_ratio = "log2" in transform_steps(study.settings.get("transform"))
    in_folds = Counter(
        (left, right) for fold in fit.fold_models for left, right in fold.columns.reshape(-1, 2)
    )
    row_frequencies, rows = fit.frequencies["frequency"], []
    for rule in final.rules:
        pair = rule.left, rule.right
        rows.append(
            (
                (" / " if is_ratio else " - ").join(study.names[column] for column in pair),
                float(np.exp2(rule.threshold)) if is_ratio else rule.threshold,
                training.classes[training.scored_classes[rule.score]],
                rule.weight,
                in_folds[pair] / len(fit.fold_models),
                max(row_frequencies.get(column, 0.0) for column in pair),
                *(study.ids[column] for column in pair),
            )
        )
    names = "name", "above", "class", "weight", "frequency", "row_frequency", "left", "right"
    return pd.DataFrame(rows, columns=names)


def _guessing_spread(training: Training) -> float:
    sizes = training.class_sizes(training.samples)
    if training.is_survival:
        return 1 / (3 * math.sqrt(sizes[0]))  # Half that of Kendall's tau.
    return math.sqrt((len(sizes) - 1) * (1 / sizes).sum()) / len(sizes) ** 2
