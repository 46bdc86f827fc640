"""`signature`: from cases and controls to the features that tell them apart."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mstknn._analysis.cohort import Cohort
from mstknn._analysis.cohort import load_cohort as load_cohort
from mstknn._analysis.recording import recorded
from mstknn._support import parallel
from mstknn._support.errors import InputError
from mstknn._support.options import MAX_PERMUTATIONS, checked_seed, whole_number
from mstknn._support.progress import Monitor
from mstknn._support.resources import thread_count
from mstknn.markers.screening.circular import shared_samples
from mstknn.signatures.linear import Rule, class_errors, spreads, standard_error
from mstknn.signatures.methods import Method
from mstknn.signatures.model import Model
from mstknn.signatures.modules import find_modules
from mstknn.signatures.result import Accuracy, Signature
from mstknn.signatures.selection import Selection
from mstknn.signatures.splits import Labels, seeds
from mstknn.stats.folds import Split, check_folds

FOLDS = 10
_LEAST_IN_CLASS = 3  # One to hold out, and two for the inner folds.
_INPUT_OPTIONS = (
    *("where", "transpose", "annotation", "features", "top", "min_count"),
    *("transform", "pseudocount", "missing"),
)


def signature(
    expression: Any,
    samples: Any = None,
    *,
    label: str | None = None,
    case: object = None,
    subject: str | None = None,
    **options: Any,
) -> Signature:
    """Find the features that tell the samples whose `label` is `case` from the others.

    Samples with one value in the column `subject` always share a fold. The other options are
    those of `find_signature` and those of docs/inputs.md.
    """
    given = recorded(locals())
    inputs = {name: options.pop(name) for name in _INPUT_OPTIONS if name in options}
    cohort = load_cohort(expression, samples, label=label, case=case, subject=subject, **inputs)
    return replace(find_signature(cohort, **options), call=given)


def find_signature(
    cohort: Cohort,
    *,
    method: Any = "l1l2",
    size: int | None = None,
    frequency: float | None = None,
    grid: str | None = None,
    penalty: float | Sequence[float] | None = None,
    repeats: int | None = None,
    scale: bool = False,
    folds: int | None = None,
    inner_folds: int | None = None,
    permutations: int = 0,
    independent: bool = False,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = True,
) -> Signature:
    """The signature of a loaded cohort, with its error in nested cross-validation.

    Parameters
    ----------
    method : "l1l2", "srda", or an estimator that ranks features
    frequency, grid
        For l1l2: the share of outer folds that must select a feature (0.4), and `L1L2`'s grid.
    size, penalty, repeats
        For rankings: how many features (by default chosen), the ridge penalty or several to choose
        from (1), and how often the inner folds are redrawn (100 for SRDA, otherwise 10).
    scale : divide each feature by its standard deviation in the training samples
    folds, inner_folds : by default 10, and 3 for l1l2 or 5; fewer if a class is smaller
    permutations : how often to repeat it all with shuffled labels, for a p-value
    independent : the cohort's list of `features` was chosen without these samples
    """
    seed, workers = checked_seed(seed), thread_count(threads)
    permutations = whole_number("--permutations", permutations, 0, MAX_PERMUTATIONS)
    labels = Labels(cohort.is_case, cohort.subjects)
    folds = _fold_count(labels, folds)
    by_id = np.array(sorted(range(len(cohort.ids)), key=cohort.ids.__getitem__))  # To break ties.
    X = np.ascontiguousarray(cohort.X.take(by_id, axis=1), float)
    options = Method(method, size, frequency, grid, penalty, repeats, scale, inner_folds)
    selector, monitor = options.selector(X, seed), Monitor(progress)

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
    if independent or not _may_be_preselected(cohort):
        fold, scores = _held_out(X, splits, selection.outer_rules)
        table = table.assign(fold=fold, score=scores, predicted=classes[1 * (scores > 0)])
        accuracy = Accuracy(scores, cohort.is_case, cohort.classes)
        null_errors = each("Shuffle", null_error, seeds(seed, permutations))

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
        settings=recorded(vars(options))
        | {"folds": folds, "permutations": permutations, "independent": independent, "seed": seed},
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
    check_folds(labels.is_case, labels.subjects, whole_number("--folds", folds, 2))
    if (fewest, folds) == (3, 2):
        raise InputError(f"With 3 {unit} in a class, 2 folds leave too few to train on. Use 3.")
    return folds


def _may_be_preselected(cohort: Cohort) -> bool:
    if cohort.settings.get("features") is None:
        return False
    return cohort.chosen_with is None or shared_samples(cohort.chosen_with, cohort.sample_ids) > 0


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
