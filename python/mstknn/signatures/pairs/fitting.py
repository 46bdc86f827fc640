"""`method="pairs"`: the model, its held-out scores and its tables."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.progress import Monitor, Update
from mstknn._support.resources import thread_count
from mstknn.signatures.outcome import Outcome, fold_numbers, seeds
from mstknn.signatures.pairs.nested import PairModel, pair_models
from mstknn.signatures.pairs.rules import PairRule, pair_scores
from mstknn.signatures.selection import Fit
from mstknn.signatures.settings import MOST_PAIRS, Search
from mstknn.study.cohort import Measurements
from mstknn.study.settings import transform_steps

_MOST_FOLDS = 20  # The work grows with their square.
_LARGEST_LOG = 100


def on_log_scale(cohort: Measurements) -> Measurements:
    """Linear values are compared by their ratios, which are the differences of their logs."""
    lowest, steps = cohort.X.min(), transform_steps(cohort.settings.get("transform"))
    transform = ",".join([*(step for step in steps if step != "none"), "log2"])
    if not cohort.is_logged and lowest > 0:
        settings = cohort.settings | {"transform": transform}
        return replace(cohort, X=np.log2(cohort.X), settings=settings, is_logged=True)
    if not cohort.is_logged and lowest == 0 and cohort.X.max() > _LARGEST_LOG:
        raise InputError(
            f"Pairs are compared by their ratios, but {cohort.source} has zeros. Add "
            '`pseudocount=1`, and for raw counts also `transform="cpm"` and `min_count=10`.'
        )
    return cohort


def fit_pairs(cohort: Measurements, outcome: Outcome, settings: Search, shuffles: int) -> Fit:
    X, classes, count = cohort.X, len(outcome.classes), settings.folds or 0
    _check(cohort, classes if classes > 2 else 1, settings.size, count)
    threads, monitor = thread_count(settings.threads), Monitor(settings.progress)

    def run(own: Outcome, update: Update) -> tuple[list[PairModel], np.ndarray, np.ndarray]:
        folds = fold_numbers(own.splits(count, settings.seed))
        if folds.max() < 2:
            raise InputError("With each subject's samples kept together, too few folds are left.")
        models = pair_models(X, own, folds, settings.size, True, threads, update)
        scores = np.zeros((len(X), classes) if classes > 2 else len(X))
        for fold, model in enumerate(models[1:]):
            scores[folds == fold] = pair_scores(X[folds == fold], model.rules, classes)
        return models, folds, scores

    with monitor.stage("Pairs") as update:
        (whole, *outer), folds, scores = run(outcome, update)
    nulls = []
    with monitor.stage("Shuffle") as update:
        for done, seed in enumerate(seeds(settings.seed, shuffles)):
            shuffled = outcome.shuffled(np.random.default_rng(seed))
            nulls.append((run(shuffled, lambda s, n=done: update((n + s) / shuffles))[2], shuffled))  # type: ignore[misc]

    used = Counter(column for model in outer for column in _columns(model.rules))
    frequencies = pd.DataFrame(
        [(cohort.ids[c], cohort.names[c], times / len(outer)) for c, times in used.most_common()],
        columns=["feature", "name", "frequency"],
    )
    return Fit(
        settings=settings,
        columns=_columns(whole.rules),
        table=_table(cohort, outcome, whole.rules, outer, used),
        frequencies=frequencies,
        tuning=whole.tuning,
        chosen={"size": whole.size, "damping": whole.damping},
        folds=folds,
        scores=scores,
        nulls=nulls,
        rules=[replace(rule, left=2 * i, right=2 * i + 1) for i, rule in enumerate(whole.rules)],
    )


def _check(cohort: Measurements, scores: int, size: int | None, folds: int) -> None:
    if not 3 <= folds <= _MOST_FOLDS:
        raise InputError(f"For pairs, `folds` must be from 3 to {_MOST_FOLDS}, not {folds}.")
    if size and size * scores > MOST_PAIRS:
        raise InputError(
            f"A model has up to {MOST_PAIRS} pairs, so `size` is at most {MOST_PAIRS // scores}."
        )
    if (needed := 2 * scores * (size or 1)) > len(cohort.ids):
        raise InputError(
            f"Pairs share no row, so this model needs {needed} rows, and {cohort.source} has "
            f"{len(cohort.ids)} that vary. Give more rows{', or a lower `size`' * bool(size)}."
        )


def _columns(rules: list[PairRule]) -> list[int]:
    return [column for rule in rules for column in (rule.left, rule.right)]


def _table(
    cohort: Measurements,
    outcome: Outcome,
    rules: list[PairRule],
    outer: list[PairModel],
    used: Counter[int],
) -> pd.DataFrame:
    """Where the logs are our own, their base is known, and a rule can be told as a ratio."""
    is_ratio = "log2" in transform_steps(cohort.settings.get("transform"))
    found = Counter((rule.left, rule.right) for model in outer for rule in model.rules)
    rows = []
    for rule in rules:
        pair = rule.left, rule.right
        name = (" / " if is_ratio else " - ").join(cohort.names[column] for column in pair)
        rows.append(
            (
                name,
                float(np.exp2(rule.threshold)) if is_ratio else rule.threshold,
                outcome.classes[rule.score if len(outcome.classes) > 2 else 1],
                rule.weight,
                found[pair] / len(outer),
                max(used[column] for column in pair) / len(outer),
                *(cohort.ids[column] for column in pair),
            )
        )
    names = "name", "above", "class", "weight", "frequency", "row_frequency", "left", "right"
    return pd.DataFrame(rows, columns=names)
