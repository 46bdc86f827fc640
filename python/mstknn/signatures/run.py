"""`signature`: from cases and controls to the features that tell them apart."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mstknn._analysis.cohort import Cohort, read_cohort
from mstknn._analysis.cohort import load_cohort as load_cohort
from mstknn._support import parallel
from mstknn._support.errors import InputError
from mstknn._support.progress import Monitor
from mstknn._support.resources import thread_count
from mstknn._support.settings import takes
from mstknn.io.text.cells import folded
from mstknn.signatures import methods
from mstknn.signatures.linear import Rule, class_errors, spreads, standard_error
from mstknn.signatures.model import Model
from mstknn.signatures.modules import find_modules
from mstknn.signatures.result import Accuracy, Signature
from mstknn.signatures.selection import Selection
from mstknn.signatures.settings import FindSettings, Search, SignatureSettings
from mstknn.signatures.splits import Labels, seeds
from mstknn.stats.folds import Split, check_folds

FOLDS = 10
_LEAST_IN_CLASS = 3  # One to hold out, and two for the inner folds.


@takes(SignatureSettings)
def signature(settings: SignatureSettings) -> Signature:
    """Find the few features that tell cases from controls, and how well they do it.

    Returns
    -------
    Signature

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> found = mstknn.signatures.signature(
    ...     study.expression, study.samples, label="group", case="case", transform="log2", folds=3
    ... )
    >>> found.balanced_error < 0.3
    True
    """
    return _search(read_cohort(settings), settings)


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
    if not isinstance(settings.cohort, Cohort):
        raise InputError("`cohort` must come from load_cohort. For a matrix, call signature.")
    return _search(settings.cohort, settings)


def _search(cohort: Cohort, settings: Search) -> Signature:
    seed, workers = settings.seed, thread_count(settings.threads)
    labels = Labels(cohort.is_case, cohort.subjects)
    folds = _fold_count(labels, settings.folds)
    by_id = np.array(sorted(range(len(cohort.ids)), key=cohort.ids.__getitem__))  # To break ties.
    X = np.ascontiguousarray(cohort.X.take(by_id, axis=1), float)
    selector, settings = methods.selector(X, replace(settings, folds=folds))
    monitor = Monitor(settings.progress)

    def each(stage: str, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        with monitor.stage(stage) as update:
            return parallel.each(work, items, workers, update)

    def null_error(shuffle: int) -> float:
        shuffled = labels.shuffled(np.random.default_rng(shuffle))
        splits = shuffled.splits(folds, seed)
        rules = [selector.train(shuffled, train) for train, _ in splits]
        return float(class_errors(_held_out(X, splits, rules)[1], shuffled.is_case).mean())

    splits = labels.splits(folds, seed)
    selection = selector.select(labels, splits, each)
    classes = np.array(cohort.classes, object)
    table = pd.DataFrame({"sample": cohort.sample_ids, "class": classes[1 * cohort.is_case]})
    accuracy, null_errors = None, []
    if settings.independent or not _may_be_preselected(cohort):
        fold, scores = _held_out(X, splits, selection.outer_rules)
        table = table.assign(fold=fold, score=scores, predicted=classes[1 * (scores > 0)])
        accuracy = Accuracy(scores, cohort.is_case, cohort.classes)
        null_errors = each("Shuffle", null_error, seeds(seed, settings.permutations))

    columns = by_id[selection.rule.columns]
    ids, rows = [cohort.ids[column] for column in columns], cohort.X[:, columns].T
    frequencies = _named(selection, cohort, by_id)
    return Signature(
        table=frequencies.head(len(ids)).assign(
            difference=rows[:, cohort.is_case].mean(axis=1) - rows[:, ~cohort.is_case].mean(axis=1),
            weight=selection.rule.weights,
            module=find_modules(rows, selection.modules, seed),
        ),
        measured=list(cohort.ids),
        frequencies=frequencies,
        tuning=selection.tuning,
        chosen=selection.chosen,
        accuracy=accuracy,
        guessing_spread=standard_error(np.full(2, 0.5), labels.sizes),
        null_errors=np.array(null_errors),
        samples=table,
        expression=pd.DataFrame(rows, pd.Index(ids, name="feature"), cohort.sample_ids),
        model=_model(cohort, selection.rule, ids, rows),
        source=cohort.source,
        settings=settings.recorded(),
        annotation=cohort.annotation,
    )


def _fold_count(labels: Labels, folds: int | None) -> int:
    fewest, unit = labels.fewest, "samples" if labels.subjects is None else "subjects"
    if fewest < _LEAST_IN_CLASS:
        raise InputError(
            f"Nested folds need {_LEAST_IN_CLASS} {unit} in each class, but one class has "
            f"{fewest}. More are needed."
        )
    if folds is None:
        return min(FOLDS, fewest)
    check_folds(labels.is_case, labels.subjects, folds)
    if (fewest, folds) == (3, 2):
        raise InputError(f"With 3 {unit} in a class, 2 folds leave too few to train on. Use 3.")
    return folds


def _may_be_preselected(cohort: Cohort) -> bool:
    if cohort.settings.get("features") is None:
        return False
    choosers = set(map(folded, cohort.chosen_with or cohort.sample_ids))
    return not choosers.isdisjoint(map(folded, cohort.sample_ids))


def _held_out(
    X: np.ndarray, splits: list[Split], rules: list[Rule]
) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's fold, and its score by the rule that was trained without it."""
    folds, scores = np.zeros(len(X), int), np.zeros(len(X))
    for fold, ((_, held_out), rule) in enumerate(zip(splits, rules, strict=True), 1):
        folds[held_out], scores[held_out] = fold, rule.scores(X[held_out])
    return folds, scores


def _named(selection: Selection, cohort: Cohort, by_id: np.ndarray) -> pd.DataFrame:
    columns = by_id[selection.frequencies.index]
    names = pd.DataFrame({"feature": cohort.ids, "name": cohort.names}).iloc[columns]
    return names.reset_index(drop=True).join(selection.frequencies.reset_index(drop=True))


def _model(cohort: Cohort, rule: Rule, ids: list[str], rows: np.ndarray) -> Model:
    return Model(
        classes=list(cohort.classes),
        transform=cohort.settings.get("transform"),
        pseudocount=cohort.settings.get("pseudocount"),
        intercept=rule.intercept,
        features=ids,
        weights=rule.weights.tolist(),
        means=rows.mean(axis=1).tolist(),
        spreads=spreads(rows.T).tolist(),
        samples=list(dict.fromkeys([*cohort.sample_ids, *(cohort.chosen_with or ())])),
    )
