"""The passes over all nodes. Each takes constant memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from mstknn._support.progress import Update
from mstknn.engine.graph.backends import Screener
from mstknn.engine.nodes.scoring import Strongest, Tail, Targets, TieBreak
from mstknn.screening.checkpoints import Checkpoints, State
from mstknn.screening.nodes import Pairs, Separation
from mstknn.screening.outcome import Outcome

# The most in one call of the core. The second keeps checkpoints close together on a wide cohort.
CHUNK_NODES, CHUNK_VALUES = 1 << 20, 1 << 26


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
class Passes:
    screener: Screener
    checkpoints: Checkpoints = field(default_factory=Checkpoints)

    def rank(self, pairs: Pairs, outcome: Outcome, n: int, update: Update) -> Ranking:
        """The n strongest nodes. For two classes, equals go by the gap between them."""
        strongest, target = Strongest(n, _tiebreak(pairs, outcome)), outcome.target()
        buffer = np.empty((min(CHUNK_NODES, pairs.numbering.size), 1))
        for ids in self._chunks(pairs, target, [n], strongest.state, strongest.restore, update):
            signed = buffer[: len(ids)]
            self.screener.correlate(pairs.numbering, pairs.rows, ids, target, signed)
            strongest.add(ids, signed[:, 0])
        return Ranking(*strongest.result(), strongest.tied_beyond, strongest.live_nodes)

    def tally(
        self,
        pairs: Pairs,
        outcome: Outcome,
        scores: np.ndarray,
        thresholds: np.ndarray,
        update: Update,
    ) -> tuple[np.ndarray, np.ndarray]:
        """For each row of `scores`, its best strength; and how often each threshold is reached."""
        distinct, places, weights = np.unique(
            scores, axis=0, return_inverse=True, return_counts=True
        )
        counts, maxima = np.zeros(len(thresholds), np.int64), np.zeros(len(weights))
        tail, targets = Tail(thresholds, weights, counts, maxima), outcome.target(distinct)

        def restore(state: State) -> None:
            counts[:], maxima[:] = state

        given = [thresholds, weights]
        for ids in self._chunks(pairs, targets, given, lambda: [counts, maxima], restore, update):
            self.screener.tally(pairs.numbering, pairs.rows, ids, targets, tail)
        return maxima[places.ravel()], counts[::-1].cumsum()[::-1]

    def _chunks(
        self,
        pairs: Pairs,
        targets: Targets,
        given: list,
        state: Callable[[], State],
        restore: Callable[[State], None],
        update: Update,
    ) -> Iterator[range]:
        """The ids that are left. The first chunks are short: nearly all in them is a new record."""
        inputs = [*vars(pairs).values(), *vars(targets).values(), *given]
        name, start, saved = self.checkpoints.begin(inputs)
        if start:
            restore(saved)
        size, most = pairs.numbering.size, min(CHUNK_NODES, CHUNK_VALUES // pairs.rows.shape[1])
        while start < size:
            stop = min(start + min(max(start, most >> 7, 1), most), size)
            yield range(start, stop)
            update(stop / size)
            self.checkpoints.reached(name, start := stop, state)


def _tiebreak(pairs: Pairs, outcome: Outcome) -> TieBreak | None:
    if (is_case := outcome.is_case) is None:
        return None
    classes = Separation(pairs, is_case)
    return lambda ids, _: classes.gaps(pairs.numbering.recipes(ids))
