"""`method="pairs"`: the best pairs that share no row, and how many of them to keep.

One search over all pairs serves every training set of a nested cross-validation. The folds of each
set then choose its size and damping. `pair_rules` turns the pairs into scores.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from mstknn._signatures import best_pairs
from mstknn._support.errors import InputError
from mstknn._support.progress import Update, part_of
from mstknn._support.resources import available_bytes, format_bytes
from mstknn.signatures.linear import unit
from mstknn.signatures.pair_rules import PairRule, fit_rules, pair_scores, running_scores
from mstknn.signatures.settings import MOST_PAIRS
from mstknn.signatures.training import Fit, Split, Training, Workers, fold_numbers

# Undamped, the search finds pairs whose shared variation cancels. Damped, it prefers wide gaps,
# as the fudge factor of SAM does for single genes. Neither wins in every study.
DAMPINGS = (1.0, 0.0)
NEARLY = 0.95  # The fewest pairs that reach this share of the best correlation are kept.
FEWEST = 3  # So that a model survives the loss of a gene.
_FOLDS_WITHIN_COHORTS = 5
_MOST_FOLDS = 20  # The work grows with their square.
MOST_ROWS = 100_000  # Five billion pairs.
_LEAST_DAMPING = 1e-9  # Keeps a constant difference from being divided by zero.

LeftOut = tuple[int, ...]  # The folds that a training set lacks: none, one or two.
Targets = Callable[[np.ndarray], np.ndarray]  # From some samples, to (targets, those samples).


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
        with workers.stage("Pairs") as update:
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
        # Each platform measures other rows poorly, so more rules carry over better; but in a small
        # panel they would be mostly leftovers. The root suits both studies of bench/pair_models.py.
        afforded = round(training.X.shape[1] ** 0.5 / 2) // training.score_count
        return max(FEWEST, min(afforded, most)), most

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


def choose_pairs(
    X: np.ndarray,
    folds: np.ndarray,
    sets: Mapping[LeftOut, np.ndarray],
    targets: Targets,
    dampings: Sequence[float],
    size: int,
    threads: int,
    update: Update | None = None,
) -> dict[tuple[LeftOut, float], np.ndarray]:
    """For each training set and damping, (pairs, 3): a target's number and two columns of X.

    The targets take turns, `size` times, to take their best pair of the columns that are left. A
    pair's score is the correlation of its difference with the target in the training set, after the
    damping times the columns' median variance there has been added to the difference's variance.
    """
    count = len(targets(np.arange(len(X))))
    lists = iter(_shortlists(X, folds, sets, targets, dampings, size * count, threads, update))
    return {
        (left_out, damping): _in_turns([next(lists) for _ in range(count)], size, X.shape[1])
        for left_out in sets
        for damping in dampings
    }


def best_correlations(X: np.ndarray, targets: np.ndarray, threads: int) -> np.ndarray:
    """For each target, the size of the best correlation that any pair's difference has with it."""
    one_fold, whole = np.zeros(len(X), int), np.arange(len(X))
    lists = _shortlists(X, one_fold, {(): whole}, lambda _: targets, [0], 1, threads, None)
    left, right = np.transpose([pairs[:2] if len(pairs) else (0, 0) for pairs in lists])
    return np.abs((unit(X.T[left] - X.T[right]) * unit(targets)).sum(axis=1))


def _shortlists(
    X: np.ndarray,
    folds: np.ndarray,
    sets: Mapping[LeftOut, np.ndarray],
    targets: Targets,
    dampings: Sequence[float],
    wanted: int,
    threads: int,
    update: Update | None,
) -> list[np.ndarray]:
    """By set, damping and target: pairs of columns, best first, among which are the `wanted`."""
    count = len(targets(np.arange(len(X))))
    _check_size(X.shape[1], len(sets) * (1 + count * len(dampings)))
    by_fold = np.argsort(folds, kind="stable")
    centred = X - X.mean(axis=0)
    sums = np.empty((X.shape[1], len(sets)))
    products = np.empty((X.shape[1], len(sets), len(dampings), count))
    ridges = np.empty(products.shape[1:])
    strength = np.zeros(X.shape[1])
    for place, train in enumerate(sets.values()):
        values = centred[train]
        sums[:, place] = values.sum(axis=0) / np.sqrt(len(values))
        values -= values.mean(axis=0)
        squares = np.einsum("ij,ij->j", values, values)
        varies = np.ptp(values, axis=0) > 0
        typical = np.median(squares[varies]) if varies.any() else 1
        ridges[place] = typical * np.maximum(dampings, _LEAST_DAMPING)[:, None]
        # Not BLAS, whose rounding depends on a column's place, so that equal columns stay equal.
        with_targets = np.einsum("ij,ti->jt", values, unit(targets(train)))
        products[:, place] = with_targets[:, None]
        strength += (with_targets**2).max(axis=1) / (squares + typical)

    # The core leaves two folds out of every set, so an empty fold makes up the number.
    empty = int(folds.max()) + 1
    padded = [(*left_out, empty, empty) for left_out in sets]
    return best_pairs(
        np.ascontiguousarray(centred[by_fold].T),
        np.argsort(-strength).astype(np.int32),
        np.searchsorted(folds[by_fold], range(empty + 2)).tolist(),
        [(left_out[0], left_out[1]) for left_out in padded],
        sums,
        products.reshape(len(products), -1),
        ridges.ravel().tolist(),
        wanted,
        threads,
        update,
    )


def _in_turns(lists: list[np.ndarray], size: int, columns: int) -> np.ndarray:
    taken, chosen = np.zeros(columns, bool), []
    candidates = [rows.reshape(-1, 2) for rows in lists]
    for _ in range(size):
        for target, pairs in enumerate(candidates):
            candidates[target] = free = pairs[~(taken[pairs[:, 0]] | taken[pairs[:, 1]])]
            if len(free):
                taken[free[0]] = True
                chosen.append((target, *free[0]))
    return np.array(chosen, int).reshape(-1, 3)


def _check_size(columns: int, targets: int) -> None:
    if columns > MOST_ROWS:
        raise InputError(
            f"Pairs can be made of at most {MOST_ROWS:,} rows, and there are "
            f"{columns:,}. Keep fewer with `top`."
        )
    if (needed := 12 * columns * targets) > available_bytes():
        raise InputError(
            f"The search for pairs needs {format_bytes(needed)} of memory, more than is available. "
            "Keep fewer rows with `top`, or lower `folds`."
        )
