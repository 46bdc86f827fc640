"""From the settings to the selector that they describe."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from mstknn._support.errors import InputError
from mstknn._support.notes import note
from mstknn.signatures.by_consensus import ByConsensus
from mstknn.signatures.by_frequency import ByFrequency
from mstknn.signatures.l1l2 import L1L2
from mstknn.signatures.rankers import estimator_ranker, srda_rankers
from mstknn.signatures.selection import Selector
from mstknn.signatures.settings import Search
from mstknn.signatures.srda import SRDA

S = TypeVar("S", bound=Search)


def selector(X: np.ndarray, settings: S) -> tuple[Selector, S]:
    """With the settings, in which the method's defaults have been filled in."""
    if settings.method == "l1l2" or isinstance(settings.method, L1L2):
        refuse(settings, "srda", "size", "penalty", "repeats")
        return _by_frequency(X, settings)
    refuse(settings, "l1l2", "frequency", "grid")
    return _by_consensus(X, settings)


def refuse(settings: Search, owner: str, *options: str) -> None:
    """Stop if one of another method's options was given."""
    for option in options:
        if getattr(settings, option):
            raise InputError(
                f"`{option}` does not apply to this method. Leave it out, or use "
                f'`method="{owner}"`.'
            )


def _by_frequency(X: np.ndarray, given: S) -> tuple[Selector, S]:
    own = L1L2(random_state=given.seed) if given.method == "l1l2" else given.method
    frequency = given.frequency or 0.4
    settings = replace(
        given,
        frequency=frequency,
        scale=given.scale or own.scale,
        grid=given.grid or own.grid,
        inner_folds=given.inner_folds or own.folds,
    )
    options = {"grid": settings.grid, "scale": settings.scale, "folds": settings.inner_folds}
    return ByFrequency(X, L1L2(**own.get_params() | options), frequency), settings


def _by_consensus(X: np.ndarray, given: S) -> tuple[Selector, S]:
    own = SRDA() if given.method == "srda" else given.method
    is_srda = type(own) is SRDA
    defaults = own if is_srda else SRDA()
    size = given.size or defaults.size
    if size and size > X.shape[1]:
        note(f"`size={size}` keeps all {X.shape[1]:,} features.")
        size = X.shape[1]
    scale, folds = given.scale or defaults.scale, given.inner_folds or 5
    repeats, penalty = given.repeats or (100 if is_srda else 10), given.penalty or defaults.alpha
    settings = replace(
        given, size=size, penalty=penalty, repeats=repeats, scale=scale, inner_folds=folds
    )
    alphas = np.ravel(settings.penalty or ()).tolist()
    if is_srda and not scale and X.shape[1] > len(X):
        rankers = srda_rankers(X, alphas)
    else:
        estimators = {a: SRDA(alpha=a, scale=scale) if is_srda else own for a in alphas}
        rankers = {a: estimator_ranker(X, each, given.seed) for a, each in estimators.items()}
    return ByConsensus(X, rankers, size, scale, folds, repeats, given.seed), settings
