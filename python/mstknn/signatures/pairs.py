"""`method="pairs"`: how many pairs, and of which kind, as the folds of each training set choose.

`pair_search` finds the pairs, and `pair_rules` turns them into scores.
"""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.progress import Monitor, Update, part_of
from mstknn.signatures.linear import unit
from mstknn.signatures.pair_rules import PairRule, fit_rules, pair_scores, running_scores
from mstknn.signatures.pair_search import LeftOut, choose_pairs
from mstknn.signatures.settings import MOST_PAIRS
from mstknn.signatures.training import Fit, Split, Training, Workers, fold_numbers

# Undamped, the search finds pairs whose shared variation cancels. Damped, it prefers wide gaps,
# as the fudge factor of SAM does for single genes. Neither wins in every study.
DAMPINGS = (1.0, 0.0)
NEARLY = 0.95  # The fewest pairs that reach this share of the best correlation are kept.
FEWEST = 3  # So that a model survives the loss of a gene.
FEWEST_ACROSS_COHORTS = 10  # Each platform measures other rows poorly (bench/pair_models.py).
_FOLDS_WITHIN_COHORTS = 5
_MOST_FOLDS = 20  # The work grows with their square.


@dataclass(frozen=True)
class PairModel:
    rules: list[PairRule]
    classes: int
    size: int  # Rules for each score, if there were rows enough.
    damping: float
    tuning: pd.DataFrame  # For each damping and size, the held-out correlation with the outcome.

    @property
    def columns(self) -> np.ndarray:
        """The left and the right column of each rule in turn."""
        return np.array([(rule.left, rule.right) for rule in self.rules], int).ravel()

    def scores(self, X: np.ndarray) -> np.ndarray:
        return pair_scores(X, self.rules, self.classes)


@dataclass(frozen=True)
class PairMethod:
    size: int | None
    seed: int

    def fold_models(
        self, training: Training, splits: list[Split], workers: Workers
    ) -> list[PairModel]:
        return self._models(training, splits, workers)[1:]

    def fit(self, training: Training, splits: list[Split], workers: Workers) -> Fit:
        self._check(training, len(splits))
        final, *folds = self._models(training, splits, workers)
        used = Counter(column for fold in folds for column in fold.columns.tolist())
        counts = pd.DataFrame(used.most_common(), columns=["column", "frequency"])
        frequencies = counts.set_index("column") / len(folds)
        chosen = {"size": final.size, "damping": final.damping}
        return Fit(final, folds, frequencies, final.tuning, chosen)

    def _models(self, training: Training, splits: list[Split], workers: Workers) -> list[PairModel]:
        """The model of all samples, and then that of each split's training samples."""
        with (workers.monitor or Monitor(False)).stage("Pairs") as update:
            if training.design.cohorts is None:
                # The inner folds are the other outer ones, so that one search serves them all.
                folds = fold_numbers(splits)
                wanted: list[LeftOut] = [(), *((fold,) for fold in range(len(splits)))]
                return self.tuned(training, folds, wanted, workers.threads, update)
            models, share = list[PairModel](), 1 / (1 + len(splits))
            for samples in training.samples, *(train for train, _ in splits):
                part = training.on(samples)
                folds = fold_numbers(part.splits(_FOLDS_WITHIN_COHORTS, self.seed))
                progress = part_of(update, share * len(models), share)
                models += self.tuned(part, folds, [()], workers.threads, progress)
            return models

    def tuned(
        self,
        training: Training,
        folds: np.ndarray,
        wanted: list[LeftOut],
        threads: int,
        update: Update | None = None,
    ) -> list[PairModel]:
        """A model for each wanted set of folds to do without, tuned in the folds that it has."""
        X, count, numbers = training.X, training.score_count, range(folds.max() + 1)
        fewest, most = self._size_range(training)
        most_lacking = 1 + max(map(len, wanted))
        sets = {
            left_out: np.flatnonzero(~np.isin(folds, left_out))
            for lacking in range(most_lacking + 1)
            for left_out in combinations(numbers, lacking)
        }
        pairs = choose_pairs(X, folds, sets, training.targets, DAMPINGS, most, threads, update)
        rules = {key: fit_rules(training, sets[key[0]], pairs[key]) for key in pairs}
        grid = pd.MultiIndex.from_product([DAMPINGS, range(1, most + 1)], names=["damping", "size"])
        by_size = {key: running_scores(X, rules[key], count, most) for key in rules}

        def model(left_out: LeftOut) -> PairModel:
            scores = np.zeros((len(DAMPINGS), most, len(X), count))
            for fold in set(numbers) - set(left_out):
                inner, held_out = tuple(sorted((*left_out, fold))), folds == fold
                scores[:, :, held_out] = [by_size[inner, d][:, held_out] for d in DAMPINGS]
            train = sets[left_out]
            products = unit(scores[:, :, train].swapaxes(2, 3)) * unit(training.targets(train))
            correlations = products.sum(axis=3).mean(axis=2)
            damping, size = _choice(correlations, fewest)
            tuning = pd.DataFrame({"correlation": correlations.ravel()}, grid).reset_index()
            kept = _first(rules[left_out, damping], size)
            return PairModel(kept, len(training.classes), size, damping, tuning)

        return list(map(model, wanted))

    def _size_range(self, training: Training) -> tuple[int, int]:
        """The fewest and the most rules for each score."""
        if self.size:
            return self.size, self.size
        most = 25 if training.score_count == 1 else max(40 // training.score_count, FEWEST)
        if training.design.cohorts is None:
            return FEWEST, most
        # In a small panel, ten pairs would be mostly leftovers.
        afforded = training.X.shape[1] // (10 * training.score_count)
        return max(FEWEST, min(FEWEST_ACROSS_COHORTS, afforded, most)), most

    def _check(self, training: Training, folds: int) -> None:
        scores, rows = training.score_count, training.X.shape[1]
        if training.design.cohorts is None and not 3 <= folds <= _MOST_FOLDS:
            raise InputError(f"For pairs, `folds` must be from 3 to {_MOST_FOLDS}, not {folds}.")
        if self.size and self.size * scores > MOST_PAIRS:
            raise InputError(
                f"A model has up to {MOST_PAIRS} pairs, so `size` is at most "
                f"{MOST_PAIRS // scores}."
            )
        if (needed := 2 * scores * (self.size or 1)) > rows:
            remedy = "Give more rows, or a lower `size`." if self.size else "Give more rows."
            raise InputError(
                f"Pairs share no row, so this model needs {needed} rows, and {rows} vary. {remedy}"
            )


def _choice(correlations: np.ndarray, fewest: int) -> tuple[float, int]:
    """The damping of the best correlation, and the fewest rules that come near it."""
    allowed = correlations[:, fewest - 1 :]
    row, best = int(allowed.max(axis=1).argmax()), allowed.max()
    is_near = allowed[row] >= best - (1 - NEARLY) * abs(best)
    return DAMPINGS[row], fewest + int(is_near.argmax())


def _first(rules: list[PairRule], size: int) -> list[PairRule]:
    """That many rules of each score."""
    seen, kept = Counter[int](), []
    for rule in rules:
        seen[rule.score] += 1
        if seen[rule.score] <= size:
            kept.append(rule)
    return sorted(kept, key=lambda rule: rule.score)
