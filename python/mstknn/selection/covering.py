"""The (alpha, beta)-k feature set: an entropy filter, and then three integer programs in a row.

The filter is Fayyad and Irani's, with one cut a feature. It makes features binary.

Few pairs of samples ever bind, so a program starts without any and takes in those that its
solutions break. A program that lacks pairs still bounds the optimum, and a valid set is in hand
throughout, so the search can stop at any time and say how far from the best it may be.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mstknn._support.progress import Update
from mstknn.io.expression.rows import slices

MAX_CELLS = 4_000_000  # Pairs times patterns in one program; HiGHS takes about 150 bytes for each.
PAIRS_PER_ROUND = 100
_PRUNED_AT_ONCE = 128
_TOLERANCE = 1e-4
_BLOCK_CELLS = 1 << 18


@dataclass(frozen=True)
class Cuts:
    """The best cut of each feature."""

    midpoint: np.ndarray
    high: np.ndarray  # Samples by features: whether the value lies above the cut.
    gain: np.ndarray  # In bits.
    accepted: np.ndarray


def best_cuts(X: np.ndarray, is_case: np.ndarray) -> Cuts:
    """X is samples by features, none constant."""
    gains, accepts = _tables(len(X), int(is_case.sum()))
    below, above, gain = np.empty((3, X.shape[1]))
    accepted = np.empty(X.shape[1], bool)
    for span, order, rows in _sorted_blocks(X):
        cells = _best_cells(is_case, order, rows[:, 1:] == rows[:, :-1], gains)
        gain[span], accepted[span] = gains.take(cells), accepts.take(cells)
        each, place = np.arange(len(rows)), cells // gains.shape[1]
        below[span], above[span] = rows[each, place], rows[each, place + 1]
    return Cuts(below / 2 + above / 2, below < X, gain, accepted)


def count_accepted(X: np.ndarray, shuffled: np.ndarray) -> np.ndarray:
    """How many features pass with each row of `shuffled` as `is_case`.

    The number of cases varies if whole subjects of unequal size were shuffled.
    """
    counts, case_counts = np.zeros(len(shuffled), int), shuffled.sum(axis=1)
    for cases in np.unique(case_counts):
        gains, accepts = _tables(len(X), cases)
        for _, order, rows in _sorted_blocks(X):
            tied = rows[:, 1:] == rows[:, :-1]
            for place in np.flatnonzero(case_counts == cases):
                cells = _best_cells(shuffled[place], order, tied, gains)
                counts[place] += accepts.take(cells).sum()
    return counts


def _sorted_blocks(X: np.ndarray) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Some features at a time: their span, the order of their samples, and their sorted values."""
    for span in slices(X.shape[1], max(_BLOCK_CELLS // len(X), 1)):
        rows = np.ascontiguousarray(X[:, span].T)
        order = rows.argsort(axis=1)
        yield span, order, np.take_along_axis(rows, order, axis=1)


def _best_cells(
    is_case: np.ndarray, order: np.ndarray, tied: np.ndarray, gains: np.ndarray
) -> np.ndarray:
    """The cell of each feature's best cut in the tables. No cut falls between tied values."""
    row_starts = np.arange(len(gains)) * gains.shape[1]
    cells = is_case[order[:, :-1]].cumsum(axis=1) + row_starts
    scores = gains.take(cells)
    scores[tied] = -1
    return cells[np.arange(len(cells)), scores.argmax(axis=1)]


def _tables(samples: int, cases: int) -> tuple[np.ndarray, np.ndarray]:
    """The gain of a cut, and whether it is accepted, by (samples below - 1, cases below)."""
    low, low_cases = np.arange(1, samples)[:, None], np.arange(cases + 1)
    whole, _ = _entropy(np.array(cases), np.array(samples))
    first, first_classes = _entropy(low_cases, low)
    second, second_classes = _entropy(cases - low_cases, samples - low)
    gain = whole - (low * first + (samples - low) * second) / samples
    cost = np.log2(7 * (samples - 1)) - 2 * whole + first_classes * first + second_classes * second
    return gain.round(12), gain > cost / samples  # Rounded, so that equal gains tie.


def _entropy(cases: np.ndarray, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In bits, with the number of classes present."""
    share = np.clip(cases / samples, 0, 1)
    bits = -sum(part * np.log2(np.where(part > 0, part, 1)) for part in (share, 1 - share))
    return np.asarray(bits), np.add(share > 0, share < 1, dtype=int)


class Pairs:
    """Pairs of samples, and the binary features that cover them.

    A feature covers a pair from different classes if it differs on it, and a pair from one class if
    it agrees. Features that split the samples alike form one *pattern*, and a set is a count of
    each. A table of pairs by patterns would take gigabytes, so totals come from a product of the
    samples with themselves, and rows are made on demand.
    """

    def __init__(self, high: np.ndarray, is_case: np.ndarray) -> None:
        """`high` is samples by features."""
        packed = np.packbits(high ^ high[0], axis=0)
        _, first, pattern_of, self.available = np.unique(
            packed, axis=1, return_index=True, return_inverse=True, return_counts=True
        )
        self.pattern_of = pattern_of.ravel()
        self._bits = np.ascontiguousarray(high[:, first])
        self.first, self.second = np.triu_indices(len(is_case), 1)
        self.between = is_case[self.first] != is_case[self.second]

        cases, controls = int(is_case.sum()), int((~is_case).sum())
        a, b = self._bits[is_case].sum(axis=0), self._bits[~is_case].sum(axis=0)
        differing = a * (controls - b) + b * (cases - a)
        agreeing = np.count_nonzero(~self.between) - a * (cases - a) - b * (controls - b)
        self.coverage: np.ndarray = differing + agreeing  # The pairs that each pattern covers.

    def cover(self, counts: np.ndarray) -> np.ndarray:
        """How many features of the set cover each pair."""
        used = np.flatnonzero(counts)
        signs = np.where(self._bits[:, used], 1.0, -1.0)
        balance = ((signs * counts[used]) @ signs.T)[self.first, self.second]
        return (counts.sum() + np.where(self.between, -balance, balance)) / 2

    def rows(self, pairs: np.ndarray, patterns: np.ndarray) -> np.ndarray:
        """Whether each of these patterns covers each of these pairs."""
        bits = self._bits.take(patterns, axis=1)
        return (bits[self.first[pairs]] != bits[self.second[pairs]]) == self.between[pairs, None]

    def members(self, counts: np.ndarray) -> np.ndarray:
        """The features of a set, in their order. Of each pattern, the earliest are taken."""
        order = np.argsort(self.pattern_of, kind="stable")
        patterns = self.pattern_of[order]
        place = np.arange(len(order)) - patterns.searchsorted(patterns)
        return np.sort(order[place < counts[patterns]])


@dataclass(frozen=True)
class Step:
    """What one program reached, and the limit that it proved no set can pass."""

    goal: str
    value: int
    bound: int
    seconds: float

    @property
    def gap(self) -> float:
        return abs(self.value - self.bound) / max(self.value, self.bound, 1)


def best_set(
    pairs: Pairs, needed: np.ndarray, seconds: float, update: Update
) -> tuple[np.ndarray, list[Step]]:
    """The fewest features that cover each pair as `needed`; then best beta; then most coverage."""
    search, steps = _Search(pairs, needed), []
    start = time.perf_counter()
    for goal, share in ("k", 0.5), ("beta", 0.8), ("coverage", 1):
        began = time.perf_counter()
        bound = search.improve(goal, start + share * seconds)
        steps.append(Step(goal, search.value(goal), bound, time.perf_counter() - began))
        update(share)
    # A later step may better an earlier goal that ran out of time.
    return search.best, [Step(s.goal, search.value(s.goal), s.bound, s.seconds) for s in steps]


class _Search:
    """The programs' variables are the counts of the patterns that are free to vary, and beta."""

    def __init__(self, pairs: Pairs, needed: np.ndarray) -> None:
        self.pairs, self.needed = pairs, needed
        spare = pairs.cover(pairs.available) - needed
        # A pair with nothing to spare needs every feature that covers it.
        tight = np.flatnonzero((needed > 0) & (spare == 0))[:PAIRS_PER_ROUND]
        forced = pairs.rows(tight, np.arange(len(pairs.available))).any(axis=0)
        self.fixed, self.free = np.where(forced, pairs.available, 0), np.flatnonzero(~forced)
        self.fixed_cover = pairs.cover(self.fixed)
        self.active = np.empty(0, int)
        self.best = self._pruned(pairs.available, pairs.coverage)

    def value(self, goal: str, counts: np.ndarray | None = None) -> int:
        counts = self.best if counts is None else counts
        if goal == "beta":
            within = self.pairs.cover(counts)[~self.pairs.between]
            return int(within.min(initial=counts.sum()))
        return int(counts.sum() if goal == "k" else self.pairs.coverage @ counts)

    def improve(self, goal: str, deadline: float) -> int:
        """Better the set for this goal, keeping what earlier goals reached. Returns the bound."""
        sign = 1 if goal == "k" else -1  # Every program minimises.
        bound, whole = sign * self._plain_bound(goal), False
        while bound < sign * self.value(goal) and (left := deadline - time.perf_counter()) > 0:
            solution, proven = self._solve(goal, whole, left)
            bound = max(bound, np.ceil(proven - _TOLERANCE))
            if solution is None:
                break
            counts = self.fixed.astype(float)
            counts[self.free] = solution[:-1]
            self._consider(np.ceil(counts - _TOLERANCE).astype(int), counts, goal)
            if not self._add_broken_pairs(counts, solution[-1]):
                if whole:
                    break
                whole = True  # The quick fractional rounds have found the pairs that matter.
        return int(sign * bound)

    def _plain_bound(self, goal: str) -> int:
        if not len(self.free):
            return self.value(goal)
        if goal == "k":
            return int(self.fixed.sum() + max((self.needed - self.fixed_cover).max(), 0))
        bound = self.value(goal, self.pairs.available)
        return min(bound, self.value("k") * (1 if goal == "beta" else len(self.needed)))

    def _solve(self, goal: str, whole: bool, seconds: float) -> tuple[np.ndarray | None, float]:
        """The best solution found over the active pairs, and a lower bound on the objective."""
        from scipy.optimize import Bounds, LinearConstraint, milp  # These load slowly.
        from scipy.sparse import csr_array

        pairs, size = self.pairs, self.value("k")
        weights = {"k": np.ones_like(self.fixed), "beta": 0 * self.fixed}.get(goal, -pairs.coverage)
        rows = np.ones((len(self.active) + 1, len(self.free) + 1), np.int8)
        rows[:-1, :-1] = pairs.rows(self.active, self.free)
        rows[:, -1] = np.append(pairs.between[self.active] - 1, 0)
        lower = np.append((self.needed - self.fixed_cover)[self.active], 0)
        upper = np.append(np.full(len(self.active), np.inf), size - self.fixed.sum())
        beta = (0, 0) if goal == "k" else (self.value("beta"), size)
        if goal != "k":
            lower[-1] = upper[-1]
        if goal == "coverage":
            beta = (beta[0], beta[0])
        result = milp(
            np.append(weights[self.free], -(goal == "beta")),
            integrality=int(whole),
            bounds=Bounds(
                np.append(np.zeros(len(self.free)), beta[0]),
                np.append(pairs.available[self.free], beta[1]),
            ),
            constraints=LinearConstraint(csr_array(rows, dtype=float), lower, upper),
            # HiGHS does not watch the clock while it presolves dense rows.
            options={"time_limit": seconds, "mip_rel_gap": 0, "presolve": False},
        )
        proven = result.fun if result.success else result.mip_dual_bound if whole else None
        solution = result.x if result.success or whole else None
        return solution, -np.inf if proven is None else proven + weights @ self.fixed

    def _add_broken_pairs(self, counts: np.ndarray, beta: float) -> bool:
        """Take in the pairs with least to spare, if any is broken and there is room."""
        spare = self.pairs.cover(counts) - np.where(self.pairs.between, self.needed, beta)
        spare[self.active] = np.inf
        room = MAX_CELLS // len(self.free) - len(self.active)
        if spare.min() > -_TOLERANCE or room <= 0:
            return False
        spare[self.fixed_cover >= np.where(self.pairs.between, self.needed, beta)] = np.inf
        count = min(PAIRS_PER_ROUND, room, int(np.count_nonzero(spare < np.inf)))
        self.active = np.union1d(self.active, np.argpartition(spare, count - 1)[:count])
        return True

    def _consider(self, rounded: np.ndarray, solution: np.ndarray, goal: str) -> None:
        """Keep a program's solution, rounded up and mended, if it beats the best set."""
        merit = solution / self.pairs.available
        if goal == "k":
            rounded = self._pruned(self._mended(rounded), merit)
        elif rounded.sum() != self.value("k") or (self.pairs.cover(rounded) < self.needed).any():
            return
        if self._rank(rounded) < self._rank(self.best):
            self.best = rounded

    def _rank(self, counts: np.ndarray) -> tuple[int, int, int]:
        return self.value("k", counts), -self.value("beta", counts), -self.value("coverage", counts)

    def _mended(self, counts: np.ndarray) -> np.ndarray:
        """With features added, those that cover the neediest pairs first, until all are covered."""
        counts, pairs = counts.copy(), self.pairs
        lack = self.needed - pairs.cover(counts)
        while lack.max() > 0:
            short = np.flatnonzero(lack > 0)
            short = short[np.argsort(-lack[short], kind="stable")[:PAIRS_PER_ROUND]]
            unused = np.flatnonzero(counts < pairs.available)
            help_ = lack[short] @ pairs.rows(short, unused)
            added = np.zeros_like(counts)
            added[unused[np.argsort(-help_, kind="stable")[: int(lack.max() + 1) // 2]]] = 1
            counts += added
            lack -= pairs.cover(added)
        return counts

    def _pruned(self, counts: np.ndarray, merit: np.ndarray) -> np.ndarray:
        """Without the features that no pair needs, tried from the least merit up."""
        counts, pairs = counts.copy(), self.pairs
        spare = np.where(self.needed > 0, pairs.cover(counts) - self.needed, np.inf)
        order = self.free[np.argsort(merit[self.free], kind="stable")]
        order = order[counts[order] > 0]
        for span in slices(len(order), _PRUNED_AT_ONCE):
            patterns = order[span]
            watched = np.flatnonzero(spare < counts[patterns].sum())
            left, dropped = spare[watched], np.zeros_like(counts)
            columns = np.ascontiguousarray(pairs.rows(watched, patterns).T)
            for pattern, covered in zip(patterns, columns, strict=True):
                near = np.flatnonzero(left < counts[pattern])
                dropped[pattern] = count = left[near[covered[near]]].min(initial=counts[pattern])
                if count:
                    left -= count * covered
            counts -= dropped
            spare -= pairs.cover(dropped)
        return counts
