"""The passes over all nodes, in constant memory, and the checkpoints from which they go on."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from mstknn import __version__, _core
from mstknn._support.output import explaining_full_disk
from mstknn._support.progress import CheckpointTimer, Update, part_of
from mstknn.engine.graph.backends import Screener
from mstknn.engine.graph.scratch import Scratch
from mstknn.engine.nodes.scoring import Request, Strongest, Sweep
from mstknn.screening.scorer import Scorer
from mstknn.stats.statistics import TIE

# The most in one call of the core. The second keeps checkpoints close together on a wide cohort.
CHUNK_NODES, CHUNK_VALUES = 1 << 22, 1 << 30
FIRST_PAIRS = 1 << 18  # Of a node and a shuffle, in the first call, where all are new records.
LEAST_COUNTED = 1 << 20  # Such pairs, at the top, that are counted for q if there are so many.
CARRIED_FOLDS = 15  # The most that the core reads off one order of the samples.
_FLOOR_BINS = 1 << 10  # The shuffles are counted from a multiple of this many bins.
_CURVE_POINTS = 80
_OUT_OF_REACH = 2.0  # As a floor.

State = list[np.ndarray]


@dataclass(frozen=True)
class Ranking:
    ids: np.ndarray
    signed: np.ndarray  # The strengths, with the sign of rho.
    tied_beyond: int  # Nodes as strong as the last, for which there was no room.
    live_nodes: int

    @property
    def strengths(self) -> np.ndarray:
        return np.abs(self.signed)


@dataclass(frozen=True)
class Scan:
    """What one pass found."""

    best: Ranking
    by_gain: Ranking  # Its strengths are gains.
    folds: list[Ranking]
    maxima: np.ndarray  # The best strength of each shuffle.
    counted_from: float  # The strength below which the shuffles were not counted.
    bins: np.ndarray  # Those of the shuffles' strengths that are not empty, in rising order.
    counts: np.ndarray

    def q_values(self, to_reach: Callable[[np.ndarray], np.ndarray]) -> tuple[np.ndarray, ...]:
        """The q of each of the best nodes; and rows of a strength, its nodes, and a shuffle's mean.

        This is Benjamini and Hochberg's rule on p-values that pool the marker's nodes. The real
        marker counts as one of the shuffles, so no q is 0. Shuffles are counted only from the
        ranking's weakest up, which can only raise a q.
        """
        strengths, count = self.best.strengths, len(self.maxima)
        levels, places = np.unique(strengths, return_inverse=True)
        observed = len(strengths) - strengths[::-1].searchsorted(levels - TIE)
        observed[levels - TIE <= strengths[-1]] += self.best.tied_beyond
        shuffled = self.reaching(needed := to_reach(levels))
        expected = (shuffled + observed) / (count + 1)
        q = np.minimum.accumulate(np.minimum(expected / observed, 1))
        spaced = np.geomspace(1, len(places), _CURVE_POINTS).round().astype(int) - 1
        shown = np.unique(places[spaced])
        shown = shown[needed[shown] >= self.counted_from]
        return q[places], np.c_[levels, observed, shuffled / count][shown]

    def reaching(self, levels: np.ndarray) -> np.ndarray:
        """How many nodes reach each level, summed over the shuffles; all, where that is unknown.

        Levels are rounded down by less than 1e-6.
        """
        above = np.append(self.counts[::-1].cumsum()[::-1], 0)
        known = above[self.bins.searchsorted(np.floor(levels * _core.BINS_TO_ONE))]
        return np.where(levels >= self.counted_from, known, self.best.live_nodes * len(self.maxima))


class _Shuffled:
    """The distinct shuffles of a marker, and their strengths so far."""

    def __init__(self, targets: np.ndarray, n: int) -> None:
        distinct, self._places = np.unique(targets, axis=0, return_inverse=True)
        self._varies = np.asarray(distinct.any(axis=1))
        self.targets = distinct[self._varies]
        self.weights = np.bincount(self._places.ravel(), minlength=len(distinct))[self._varies]
        self.maxima = np.zeros(len(self.targets))
        self.counts = np.zeros(_core.BINS_TO_ONE + 1 if len(targets) else 0, np.int64)
        self.floor = np.array(0.0 if n else _OUT_OF_REACH)
        # Where a shuffle has a tenth as many nodes as there are hits, every q is above 0.1.
        self._wanted = max(n * len(targets) / 10, LEAST_COUNTED)

    def raise_floor(self, needed: float, share: float) -> None:
        """To what is `needed`, or to where the pass is on course to count as many as are wanted."""
        if not len(self.targets):
            return
        coarse = self.counts[:-1].reshape(-1, _FLOOR_BINS).sum(axis=1)
        reaching = coarse[::-1].cumsum()[::-1] + self.counts[-1]
        # The root is a margin: the floor never falls, and the first nodes may all share a row.
        enough = np.count_nonzero(reaching >= self._wanted * max(np.sqrt(share), 0.05))
        steps = max(np.floor(needed * len(coarse)), enough - 1)
        self.floor[...] = max(float(self.floor), steps / len(coarse))

    def each_maximum(self) -> np.ndarray:
        maxima = np.zeros(len(self._varies))
        maxima[self._varies] = self.maxima
        return maxima[self._places.ravel()]


class Checkpoints:
    """A file for each pass, named by a hash of all that decides it. With no folder, nothing."""

    def __init__(self, parent: Path | None = None) -> None:
        self._folder = parent and parent / "screen.mstknn-scratch"
        self._scratch, self._timer = Scratch(self._folder), CheckpointTimer()
        self._names: set[str] = set()
        self._unsaved: dict[str, tuple[int, Callable[[], State]]] = {}

    def begin(self, inputs: Iterable[Any]) -> tuple[str, int, State]:
        """A pass's name, the node that it has got to, and its state there."""
        if self._folder is None:
            return "", 0, []
        digest = hashlib.sha256(__version__.encode())
        for item in inputs:
            if isinstance(item, np.ndarray):
                digest.update(repr(item.shape).encode())
                digest.update(np.ascontiguousarray(item).ravel().data)
            else:
                digest.update(repr(item).encode())
        self._names.add(name := digest.hexdigest()[:32])
        if not self._scratch.is_intact(name):
            return name, 0, []
        start, *state = self._scratch.load(name).values()
        return name, int(start), state

    def reached(self, name: str, start: int, state: Callable[[], State]) -> None:
        """If it is time, save this pass and those that have ended since the last time."""
        if self._folder is None:
            return
        self._unsaved[name] = start, state
        if not self._timer.due():
            return
        with self._timer.saving(), explaining_full_disk("Free some space and repeat the command."):
            self._folder.mkdir(parents=True, exist_ok=True)
            for pass_name, (node, of_pass) in self._unsaved.items():
                arrays = enumerate([np.array(node), *of_pass()])
                self._scratch.save(pass_name, {str(place): array for place, array in arrays})
        self._unsaved.clear()

    def remove(self) -> None:
        """Those of other screens stay."""
        if self._folder is not None:
            for path in [path for name in self._names for path in self._folder.glob(f"{name}*")]:
                path.unlink(missing_ok=True)
            with suppress(OSError):
                self._folder.rmdir()


@dataclass(frozen=True)
class Passes:
    screener: Screener
    checkpoints: Checkpoints = field(default_factory=Checkpoints)

    def scan(
        self,
        scorer: Scorer,
        n: int,
        update: Update,
        shuffled: np.ndarray | None = None,
        strata: np.ndarray | None = None,
        folds: Sequence[Scorer] = (),
        fold_hits: int = 2000,  # Enough to find five that share no row.
        to_reach: Callable[[np.ndarray], np.ndarray] = lambda strengths: strengths - TIE,
    ) -> Scan:
        """The n best nodes by strength and by gain, the best in each fold, and the shuffles' tail.

        `shuffled` has a row of scores for each shuffle. `strata` says that those are uniformly
        random permutations within these groups, which allows a faster bound. `to_reach` gives what
        a shuffle must reach to do as well as a hit.
        """
        shuffled = scorer.scores[None][:0] if shuffled is None else shuffled
        null = _Shuffled(scorer.targets(shuffled), n)
        reach = scorer.reach(shuffled, strata) if strata is not None and len(shuffled) else 1.0
        carried, proxies = [], {}
        if self.screener.is_cpu:
            carried = [fold for fold in folds if scorer.can_carry(fold)][:CARRIED_FOLDS]
            proxies = scorer.proxies(null.targets)
        sweep = replace(
            scorer.sweep(null.targets, null.weights, carried), reach=reach, proxies=proxies
        )
        run, threads = self.screener.sweeper(sweep), self.screener.threads
        best, by_gain = Strongest(n, scorer.tiebreak), Strongest(n)
        lists = [best, by_gain, *(Strongest(fold_hits, fold.tiebreak) for fold in carried)]
        measures = [scorer.signed, scorer.gains, *(fold.signed for fold in carried)]
        by_gain.floor, live = 1e-9, np.array(0)
        if n == 0:
            best.floor = by_gain.floor = _OUT_OF_REACH

        # A fold that is not carried takes a pass of its own, at about half the cost of this one.
        step = 1 / (2 + len(folds) - len(carried))
        arrays = [live, null.floor, null.counts, null.maxima]
        given = [n, fold_hits]
        for ids in self._runs(scorer, sweep, given, arrays, lists, part_of(update, 0, 2 * step)):
            floors = np.array([kept.floor for kept in lists])
            found = run(Request(ids, floors, False, float(null.floor), null.counts, null.maxima))
            live += found.live
            for kept, measure, listed in zip(lists, measures, found.listed, strict=True):
                listed.sort()
                kept.add(listed, measure(listed, threads))
            if ids.stop < scorer.numbering.size:
                needed = float(to_reach(np.array(best.floor)))
                null.raise_floor(needed, ids.stop / scorer.numbering.size)

        rankings = [Ranking(*kept.result(), kept.tied_beyond, int(live)) for kept in lists]
        of_folds = dict(zip(carried, rankings[2:], strict=True))
        for place, fold in enumerate([fold for fold in folds if fold not in carried], 2):
            of_folds[fold] = self.scan(fold, fold_hits, part_of(update, place * step, step)).best
        bins = np.flatnonzero(null.counts)
        tail = null.each_maximum(), float(null.floor), bins, null.counts[bins]
        return Scan(rankings[0], rankings[1], [of_folds[fold] for fold in folds], *tail)

    def count(self, scorer: Scorer, threshold: float, update: Update) -> tuple[int, int]:
        """How many nodes have a strength above a threshold, and how many a gain above it."""
        null = _Shuffled(scorer.statistic.target[None][:0], 0)
        sweep, counts = scorer.sweep(null.targets, null.weights), np.zeros(2, np.int64)
        run, threads = self.screener.sweeper(sweep), self.screener.threads
        for ids in self._runs(scorer, sweep, [threshold], [counts], [], update):
            found = run(Request(ids, np.full(2, threshold), True, 0, null.counts, null.maxima))
            strengths = np.abs(scorer.signed(found.listed[0], threads))
            gains = scorer.gains(found.listed[1], threads)
            counts += found.counted
            counts += [np.count_nonzero(strengths > threshold), np.count_nonzero(gains > threshold)]
        return int(counts[0]), int(counts[1])

    def _runs(
        self,
        scorer: Scorer,
        sweep: Sweep,
        given: Sequence[float],
        arrays: list[np.ndarray],
        lists: list[Strongest],
        update: Update,
    ) -> Iterator[range]:
        """The ids that are left, in runs that grow. The arrays and lists are the pass's state."""

        def state() -> State:
            return [*arrays, *(array for kept in lists for array in kept.state())]

        folds = sweep.fold_roles, sweep.fold_weights
        inputs = [*vars(sweep.statistic).values(), *folds, sweep.shuffles, sweep.weights, *given]
        name, start, saved = self.checkpoints.begin(inputs)
        if start:
            remaining = iter(saved)
            for array in arrays:
                array[...] = next(remaining)
            for kept in lists:
                kept.restore([next(remaining) for _ in kept.state()])
        size, least = scorer.numbering.size, FIRST_PAIRS // max(len(sweep.shuffles), 16)
        most = min(CHUNK_NODES, CHUNK_VALUES // len(scorer.scores))
        while start < size:
            stop = min(start + min(max(start, least, 1), most), size)
            yield range(start, stop)
            update(stop / size)
            self.checkpoints.reached(name, start := stop, state)
