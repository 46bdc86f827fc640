"""How many pairs, and of which kind: chosen for each training set by the folds within it."""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from mstknn._support.progress import Update
from mstknn.signatures.linear import unit
from mstknn.signatures.outcome import Outcome
from mstknn.signatures.pairs.rules import PairRule, fit_rules, running_scores
from mstknn.signatures.pairs.search import LeftOut, choose_pairs

# Undamped, the search finds pairs whose shared variation cancels. Damped, it prefers wide gaps,
# as the fudge factor of SAM does for single genes. Neither wins in every study.
DAMPINGS = (1.0, 0.0)
FEWEST = 3  # So that a model survives the loss of a gene.
NEARLY = 0.95  # The fewest pairs that reach this share of the best correlation are kept.


@dataclass(frozen=True)
class PairModel:
    rules: list[PairRule]
    size: int  # Rules for each score, if there were rows enough.
    damping: float
    tuning: pd.DataFrame  # For each damping and size, the held-out correlation with the outcome.


def most_pairs(scores: int) -> int:
    """For each score, unless a size is given."""
    return 25 if scores == 1 else max(40 // scores, FEWEST)


def pair_models(
    X: np.ndarray,
    outcome: Outcome,
    folds: np.ndarray,
    size: int | None,
    nested: bool,
    threads: int,
    update: Update | None = None,
) -> list[PairModel]:
    """The model of all samples and, if `nested`, of those without each fold in turn.

    The inner folds are the other outer ones, so ten folds make 56 training sets rather than 111.
    """
    count, numbers = len(outcome.targets(np.arange(len(X)))), range(folds.max() + 1)
    most = size or most_pairs(count)
    sets = [own for lacking in range(2 + nested) for own in combinations(numbers, lacking)]
    train = {own: np.flatnonzero(~np.isin(folds, own)) for own in sets}
    pairs = choose_pairs(X, folds, train, outcome.targets, DAMPINGS, most, threads, update)
    rules = {key: fit_rules(X, outcome, train[key[0]], own) for key, own in pairs.items()}
    every = {key: running_scores(X, own, count, most) for key, own in rules.items()}

    def model(left_out: LeftOut) -> PairModel:
        scores = np.zeros((len(DAMPINGS), most, len(X), count))
        for fold in set(numbers) - set(left_out):
            inner, held_out = tuple(sorted((*left_out, fold))), folds == fold
            scores[:, :, held_out] = [every[inner, d][:, held_out] for d in DAMPINGS]
        known = unit(scores[:, :, train[left_out]].swapaxes(2, 3))
        correlations = (known * unit(outcome.targets(train[left_out]))).sum(axis=3).mean(axis=2)
        damping, kept = _choice(correlations, size or FEWEST)
        grid = pd.MultiIndex.from_product([DAMPINGS, range(1, most + 1)], names=["damping", "size"])
        tuning = pd.DataFrame({"correlation": correlations.ravel()}, grid).reset_index()
        return PairModel(_first(rules[left_out, damping], kept), kept, damping, tuning)

    return [model(own) for own in sets if len(own) <= nested]


def _choice(correlations: np.ndarray, fewest: int) -> tuple[float, int]:
    allowed = correlations[:, fewest - 1 :]
    row, best = int(allowed.max(axis=1).argmax()), allowed.max()
    return DAMPINGS[row], fewest + int(np.argmax(allowed[row] >= best - (1 - NEARLY) * abs(best)))


def _first(rules: list[PairRule], size: int) -> list[PairRule]:
    seen, kept = Counter[int](), []
    for rule in rules:
        seen[rule.score] += 1
        if seen[rule.score] <= size:
            kept.append(rule)
    return sorted(kept, key=lambda rule: rule.score)
