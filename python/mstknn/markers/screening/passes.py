"""The passes over all nodes. Each takes constant memory."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mstknn import _core
from mstknn._support.progress import Update
from mstknn.engine.graph.backends import Screener
from mstknn.engine.nodes.scoring import Strongest, Tail
from mstknn.engine.nodes.source import Numbering
from mstknn.markers.screening.outcome import Outcome
from mstknn.stats.statistics import permutation_p

CHUNK_NODES = 1 << 20
CURVE_POINTS = 80


@dataclass(frozen=True)
class Pairs:
    """A matrix in memory, and the nodes that its rows make."""

    rows: np.ndarray
    ops: tuple[str, ...]

    @property
    def numbering(self) -> Numbering:
        return Numbering(len(self.rows), ops=self.ops)

    def on(self, samples: np.ndarray) -> "Pairs":
        return Pairs(np.ascontiguousarray(self.rows[:, samples]), self.ops)

    def values(self, ids: np.ndarray) -> np.ndarray:
        values = np.empty((len(ids), self.rows.shape[1]))
        for row, node in enumerate(ids.tolist()):
            _core.values(self.numbering, self.rows, range(node, node + 1), values[row : row + 1], 1)
        return values

    def runs(self, update: Update) -> Iterator[range]:
        """All ids. The first runs are short, since nearly all that they hold is a new record."""
        start, size = 0, self.numbering.size
        while start < size:
            stop = min(start + min(max(start, CHUNK_NODES >> 7, 1), CHUNK_NODES), size)
            yield range(start, stop)
            update(stop / size)
            start = stop


@dataclass(frozen=True)
class Ranking:
    ids: np.ndarray
    rho: np.ndarray
    tied_beyond: int  # Nodes as strong as the last, for which there was no room.
    live_nodes: int


@dataclass(frozen=True)
class Significance:
    q: np.ndarray
    p_family: np.ndarray
    chance_threshold: float
    counts: list[tuple[float, int, float]]  # Some |rho|, the nodes that reach it, and the null's.


def rank(pairs: Pairs, outcome: Outcome, n: int, screener: Screener, update: Update) -> Ranking:
    """The n nodes of largest |rho|."""
    strongest, target = Strongest(n), outcome.target()
    buffer = np.empty((min(CHUNK_NODES, pairs.numbering.size), 1))
    for ids in pairs.runs(update):
        rho = buffer[: len(ids)]
        screener.correlate(pairs.numbering, pairs.rows, ids, target, rho)
        strongest.add(ids, rho[:, 0])
    return Ranking(*strongest.result(), strongest.tied_beyond, strongest.live_nodes)


def permute(
    pairs: Pairs,
    outcome: Outcome,
    ranking: Ranking,
    *,
    permutations: int,
    seed: int,
    with_q: bool,
    screener: Screener,
    update: Update,
) -> Significance:
    """Hold a ranking against the permutations of the marker, over all of `pairs`.

    The null is only counted from the ranking's weakest |rho| up. A lower threshold might give a
    lower false discovery rate, so q-values can err, but only upwards.
    """
    targets, weights = outcome.permuted(permutations, seed)
    strengths = np.abs(ranking.rho)
    reached = strengths - outcome.tolerance
    thresholds, places = np.unique(reached if with_q else reached[:0], return_inverse=True)
    tail = Tail(thresholds, weights, np.zeros(len(thresholds), np.int64), np.zeros(len(weights)))
    for ids in pairs.runs(update):
        screener.tally(pairs.numbering, pairs.rows, ids, targets, tail)

    q, counts = np.full(len(strengths), np.nan), []
    if with_q:
        expected = tail.counts[::-1].cumsum()[::-1] / permutations
        observed = len(strengths) - strengths[::-1].searchsorted(thresholds)
        observed += ranking.tied_beyond * (thresholds <= strengths[-1])
        q = np.minimum.accumulate(np.minimum(expected / observed, 1))[places]
        spaced = np.unique(
            places[np.geomspace(1, len(places), CURVE_POINTS).round().astype(int) - 1]
        )
        columns = (column[spaced].tolist() for column in (thresholds, observed, expected))
        counts = list(zip(*columns, strict=True))
    maxima = tail.maxima.repeat(weights)
    return Significance(q, permutation_p(reached, maxima), float(np.quantile(maxima, 0.95)), counts)
