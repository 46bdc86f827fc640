"""`method="pairs"`: the best pairs that share no row, and how many of them to keep.

One search over all pairs serves every training set of a nested cross-validation. The folds of each
set then choose its size and damping. Each pair becomes a rule, and a score is their mean points.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from mstknn._signatures import best_pairs
from mstknn._support.messages import InputError
from mstknn._support.resources import require_memory
from mstknn.signatures.settings import MOST_PAIRS
from mstknn.signatures.training import Fit, Training, Workers, fold_numbers, unit
from mstknn.study.design import Split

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
Targets = Mapping[LeftOut, np.ndarray]  # For each training set, (targets, its samples).


@dataclass(frozen=True)
class PairRule:
    """It gives a sample weight * (left - right - threshold) points towards one of the scores."""

    left: int  # Columns. Their difference is the higher where the score should be.
    right: int
    threshold: float
    weight: float  # One over the difference's standard deviation in training.
    score: int  # Which score: 0 if there is but one, and else the number of a class.
    # Where one row is lacking, the other stands in as far as it predicted the difference.
    left_threshold: float  # That of the right row is this less `threshold`.
    left_slope: float
    right_slope: float


@dataclass(frozen=True)
class PairModel:
    """The rules of one training set, and how they were tuned."""

    rules: list[PairRule]
    classes: int
    size: int  # Rules for each score, if there were rows enough.
    damping: float
    correlations: np.ndarray  # (dampings, sizes): of the held-out scores with the outcome.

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
        sizes = range(1, final.correlations.shape[1] + 1)
        grid = pd.MultiIndex.from_product([DAMPINGS, sizes], names=["damping", "size"])
        tuning = pd.DataFrame({"correlation": final.correlations.ravel()}, grid).reset_index()
        chosen = {"size": final.size, "damping": final.damping}
        return Fit(final, folds, frequencies, tuning, chosen)

    def _models(self, training: Training, splits: list[Split], workers: Workers) -> list[PairModel]:
        """The model of all samples, and then that of each split's training samples."""
        if training.design.cohorts is None:
            # The inner folds are the other outer ones, so that one search serves them all.
            wanted: list[LeftOut] = [(), *((fold,) for fold in range(len(splits)))]
            return self.tuned(training, fold_numbers(splits), wanted, workers)
        models, sets = [], [training.samples, *(train for train, _ in splits)]
        for number, samples in enumerate(sets):
            part = training.on(samples)
            folds = fold_numbers(part.splits(_FOLDS_WITHIN_COHORTS, self.seed))
            models += self.tuned(part, folds, [()], workers.part(number, len(sets)))
        return models

    def tuned(
        self, training: Training, folds: np.ndarray, wanted: list[LeftOut], workers: Workers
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
        targets = {left_out: training.targets(train) for left_out, train in sets.items()}
        pairs = choose_pairs(X, folds, targets, DAMPINGS, most, workers)
        rules = {key: _fit_rules(training, sets[key[0]], pairs[key]) for key in pairs}
        by_size = {key: _running_scores(X, rules[key], count, most) for key in rules}

        def model(left_out: LeftOut) -> PairModel:
            scores = np.zeros((len(DAMPINGS), most, len(X), count))
            for fold in set(numbers) - set(left_out):
                inner, held_out = tuple(sorted((*left_out, fold))), folds == fold
                scores[:, :, held_out] = [by_size[inner, d][:, held_out] for d in DAMPINGS]
            products = unit(scores[:, :, sets[left_out]].swapaxes(2, 3)) * unit(targets[left_out])
            correlations = products.sum(axis=3).mean(axis=2)
            damping, size = _choice(correlations, fewest)
            by_score = _by_score(rules[left_out, damping], count)
            kept = [rule for of_score in by_score for rule in of_score[:size]]
            return PairModel(kept, len(training.classes), size, damping, correlations)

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


def choose_pairs(
    X: np.ndarray,
    folds: np.ndarray,
    targets: Targets,
    dampings: Sequence[float],
    size: int,
    workers: Workers,
) -> dict[tuple[LeftOut, float], np.ndarray]:
    """For each training set and damping, (pairs, 3): a target's number and two columns of X.

    The targets take turns, `size` times, to take their best pair of the columns that are left. A
    pair's score is the correlation of its difference with the target in the training set, after the
    damping times the columns' median variance there has been added to the difference's variance.
    """
    count = len(targets[()])
    lists = iter(_shortlists(X, folds, targets, dampings, size * count, workers))
    return {
        (left_out, damping): _in_turns([next(lists) for _ in range(count)], size)
        for left_out in targets
        for damping in dampings
    }


def best_correlations(X: np.ndarray, targets: np.ndarray, workers: Workers) -> np.ndarray:
    """For each target, the size of the best correlation that any pair's difference has with it."""
    lists = _shortlists(X, np.zeros(len(X), int), {(): targets}, [0], 1, workers)
    left, right = np.transpose([pairs[:2] if len(pairs) else (0, 0) for pairs in lists])
    return np.abs((unit(X.T[left] - X.T[right]) * unit(targets)).sum(axis=1))


def _shortlists(
    X: np.ndarray,
    folds: np.ndarray,
    targets: Targets,
    dampings: Sequence[float],
    wanted: int,
    workers: Workers,
) -> list[np.ndarray]:
    """By set, damping and target: pairs of columns, best first, among which are the `wanted`."""
    sets, count = len(targets), len(targets[()])
    _check_size(X.shape[1], sets * (1 + count * len(dampings)))
    by_fold = np.argsort(folds, kind="stable")
    centred = X - X.mean(axis=0)
    sums = np.empty((X.shape[1], sets))
    products = np.empty((X.shape[1], sets, len(dampings), count))
    ridges = np.empty(products.shape[1:])
    strength = np.zeros(X.shape[1])
    for place, left_out in enumerate(targets):
        workers.update(0)  # Lets the caller stop it.
        values = centred[~np.isin(folds, left_out)]
        sums[:, place] = values.sum(axis=0) / np.sqrt(len(values))
        values -= values.mean(axis=0)
        squares = np.einsum("ij,ij->j", values, values)
        varies = np.ptp(values, axis=0) > 0
        typical = np.median(squares[varies]) if varies.any() else 1
        ridges[place] = typical * np.maximum(dampings, _LEAST_DAMPING)[:, None]
        # Not BLAS, whose rounding depends on a column's place, so that equal columns stay equal.
        with_targets = np.einsum("ij,ti->jt", values, unit(targets[left_out]))
        products[:, place] = with_targets[:, None]
        strength += (with_targets**2).max(axis=1) / (squares + typical)

    # The core leaves two folds out of every set, so an empty fold makes up the number.
    empty = int(folds.max()) + 1
    padded = [(*left_out, empty, empty) for left_out in targets]
    return best_pairs(
        np.ascontiguousarray(centred[by_fold].T),
        np.argsort(-strength).astype(np.int32),
        np.searchsorted(folds[by_fold], range(empty + 2)).tolist(),
        [(left_out[0], left_out[1]) for left_out in padded],
        sums,
        products.reshape(len(products), -1),
        ridges.ravel().tolist(),
        wanted,
        workers.threads,
        workers.update,
    )


def _in_turns(lists: list[np.ndarray], size: int) -> np.ndarray:
    candidates = [zip(pairs[::2].tolist(), pairs[1::2].tolist(), strict=True) for pairs in lists]
    taken, chosen = set[int](), []
    for _ in range(size):
        for target, pairs in enumerate(candidates):
            if free := next(filter(taken.isdisjoint, pairs), None):
                taken.update(free)
                chosen.append((target, *free))
    return np.array(chosen, int).reshape(-1, 3)


def _check_size(columns: int, targets: int) -> None:
    if columns > MOST_ROWS:
        raise InputError(
            f"Pairs can be made of at most {MOST_ROWS:,} rows, and there are "
            f"{columns:,}. Keep fewer with `top`."
        )
    remedy = "Keep fewer rows with `top`, or lower `folds`."
    require_memory(12 * columns * targets, "The search for pairs", remedy)


def _fit_rules(training: Training, train: np.ndarray, pairs: np.ndarray) -> list[PairRule]:
    """The rules of these samples, for rows of (score, column, column)."""
    scores, columns = pairs[:, 0], pairs[:, 1:].T
    rows = training.X[train[None, None], columns[..., None]]  # (2, pairs, samples)
    rises = (unit(rows[0] - rows[1]) * training.targets(train)[scores]).sum(axis=1) > 0
    columns = np.where(rises, columns, columns[::-1])
    rows = np.where(rises[:, None], rows, rows[::-1])

    middles = (rows * training.threshold_weights(train)[scores]).sum(axis=2)
    centred = rows - rows.mean(axis=2, keepdims=True)
    difference = centred[0] - centred[1]
    squares = (centred**2).sum(axis=2)
    slopes = (centred * difference).sum(axis=2) / np.where(squares, squares, 1)
    weights = 1 / difference.std(axis=1)
    fields = *columns, middles[0] - middles[1], weights, scores, middles[0], *slopes
    return [PairRule(*rule) for rule in zip(*(field.tolist() for field in fields), strict=True)]


def differences(X: np.ndarray, rules: Sequence[PairRule]) -> np.ndarray:
    """Samples by rules."""
    return X[:, [rule.left for rule in rules]] - X[:, [rule.right for rule in rules]]


def pair_scores(X: np.ndarray, rules: Sequence[PairRule], classes: int) -> np.ndarray:
    """One for each sample, or for several classes samples by classes."""
    scores = _running_scores(X, rules, classes if classes > 2 else 1, max(len(rules), 1))[-1]
    return scores if classes > 2 else scores[:, 0]


def _running_scores(X: np.ndarray, rules: Sequence[PairRule], count: int, most: int) -> np.ndarray:
    """(most, samples, count): each score's mean points, by its first rule, first two, and so on.

    A score without any rule is 0, and one whose rules all lack their rows is NaN.
    """
    scores = np.zeros((most, len(X), count))
    for score, of_score in enumerate(_by_score(rules, count)):
        if of_score:
            points = _points(X, of_score)
            with np.errstate(invalid="ignore"):
                means = np.nancumsum(points, axis=0) / np.cumsum(~np.isnan(points), axis=0)
            scores[..., score] = means[np.minimum(np.arange(most), len(points) - 1)]
    return scores


def _by_score(rules: Sequence[PairRule], count: int) -> list[list[PairRule]]:
    return [[rule for rule in rules if rule.score == score] for score in range(count)]


def _points(X: np.ndarray, rules: Sequence[PairRule]) -> np.ndarray:
    """Rules by samples, with NaN where a sample lacks both rows."""

    def each(field: str) -> np.ndarray:
        return np.array([[getattr(rule, field)] for rule in rules])

    left = X.T[each("left")[:, 0]] - each("left_threshold")
    right = X.T[each("right")[:, 0]] - (each("left_threshold") - each("threshold"))
    alone = np.where(np.isnan(right), each("left_slope") * left, each("right_slope") * right)
    return each("weight") * np.where(np.isnan(left - right), alone, left - right)
