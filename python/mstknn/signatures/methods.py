"""The methods that end in a weighted sum of features: from the settings to the fitted model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support import parallel
from mstknn._support.notes import note
from mstknn._support.progress import Monitor
from mstknn._support.resources import thread_count
from mstknn.signatures.by_consensus import ByConsensus
from mstknn.signatures.by_frequency import ByFrequency
from mstknn.signatures.elastic import INNER_FOLDS, LAMBDAS, MUS, TAUS, DoubleOptimisation
from mstknn.signatures.linear import Rule
from mstknn.signatures.modules import find_modules
from mstknn.signatures.outcome import Outcome, fold_numbers, seeds
from mstknn.signatures.rankers import srda_rankers
from mstknn.signatures.selection import Fit, Selector
from mstknn.signatures.settings import Search
from mstknn.stats.folds import Split
from mstknn.study.cohort import Measurements


def fit_linear(cohort: Measurements, outcome: Outcome, given: Search, shuffles: int) -> Fit:
    X, seed, folds, monitor = cohort.X, given.seed, given.folds or 0, Monitor(given.progress)
    selector, settings = (_by_frequency if given.family == "l1l2" else _by_consensus)(X, given)

    def each(stage: str, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        with monitor.stage(stage) as update:
            return parallel.each(work, items, thread_count(given.threads), update)

    def null(shuffle: int) -> tuple[np.ndarray, Outcome]:
        shuffled = outcome.shuffled(np.random.default_rng(shuffle))
        splits = shuffled.splits(folds, seed)
        rules = [selector.train(shuffled, train) for train, _ in splits]
        return _held_out(X, splits, rules), shuffled

    splits = outcome.splits(folds, seed)
    selection = selector.select(outcome, splits, each)
    rule, is_case = selection.rule, outcome.is_case
    names = pd.DataFrame({"feature": cohort.ids, "name": cohort.names})
    frequencies = names.iloc[selection.frequencies.index].join(selection.frequencies)
    frequencies, rows = frequencies.reset_index(drop=True), X[:, rule.columns].T
    return Fit(
        settings=settings,
        columns=rule.columns.tolist(),
        table=frequencies.head(len(rows)).assign(
            difference=rows[:, is_case].mean(axis=1) - rows[:, ~is_case].mean(axis=1),
            weight=rule.weights,
            module=find_modules(rows, selection.modules, seed),
        ),
        frequencies=frequencies,
        tuning=selection.tuning,
        chosen=selection.chosen,
        folds=fold_numbers(splits),
        scores=_held_out(X, splits, selection.outer_rules),
        nulls=each("Shuffle", null, seeds(seed, shuffles)),
        intercept=rule.intercept,
        weights=rule.weights.tolist(),
    )


def _held_out(X: np.ndarray, splits: list[Split], rules: list[Rule]) -> np.ndarray:
    scores = np.zeros(len(X))
    for (_, held_out), rule in zip(splits, rules, strict=True):
        scores[held_out] = rule.scores(X[held_out])
    return scores


def _by_frequency(X: np.ndarray, given: Search) -> tuple[Selector, Search]:
    """With the settings, in which the method's defaults have been filled in."""
    if isinstance(given.method, str):
        grid = given.grid or "sparse"
        own = DoubleOptimisation(grid, TAUS[grid], MUS, LAMBDAS, False, INNER_FOLDS, given.seed)
    else:
        own = given.method._optimisation(given.grid)
    own = replace(own, scale=given.scale or own.scale, folds=given.inner_folds or own.folds)
    share = given.frequency or 0.4
    used = replace(given, frequency=share, scale=own.scale, grid=own.grid, inner_folds=own.folds)
    return ByFrequency(X, own, share), used


def _by_consensus(X: np.ndarray, given: Search) -> tuple[Selector, Search]:
    size, penalty, scale = given.size, given.penalty, given.scale
    if not (is_srda := isinstance(own := given.method, str)):
        from mstknn.signatures.srda import SRDA

        if is_srda := type(own) is SRDA:
            size, penalty, scale = size or own.size, penalty or own.alpha, scale or own.scale
    if size and size > X.shape[1]:
        note(f"`size={size}` keeps all {X.shape[1]:,} features.")
        size = X.shape[1]
    folds, repeats = given.inner_folds or 5, given.repeats or (100 if is_srda else 10)
    used = replace(
        given, size=size, penalty=penalty or 1, repeats=repeats, scale=scale, inner_folds=folds
    )
    alphas = np.ravel(used.penalty or ()).tolist()
    if is_srda:
        rankers = srda_rankers(X, alphas, scale)
    else:
        from mstknn.signatures.any_estimator import estimator_ranker

        rankers = dict.fromkeys(alphas, estimator_ranker(X, own, given.seed))
    return ByConsensus(X, rankers, size, scale, folds, repeats, given.seed), used
