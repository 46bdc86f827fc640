"""The best pairs that share no row, for every training set of a nested cross-validation at once."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from mstknn._signatures import best_pairs
from mstknn._support.errors import InputError
from mstknn._support.progress import Update
from mstknn._support.resources import available_bytes, format_bytes
from mstknn.signatures.linear import unit

LeftOut = tuple[int, ...]  # The folds that a training set lacks: none, one or two.
Targets = Callable[[np.ndarray], np.ndarray]  # From some samples, to (targets, those samples).

MOST_ROWS = 100_000  # Five billion pairs.
_LEAST_DAMPING = 1e-9  # Keeps a constant difference from being divided by zero.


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
