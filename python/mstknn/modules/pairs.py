"""The modules that pairs can join, derived from the rows.

Pairs that share a row correlate even in noise, so they are no evidence of a module. All evidence
here comes from pairs of which no two share a row, and these are of two kinds.

- A row of one module with a row of another: the pair follows both factors.
- Two rows that correlate strongly: what they share can cancel, and show what neither does alone.

Pairs are made in either order here, so that the order of the rows decides nothing.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from mstknn import _modules
from mstknn._support.progress import unobserved
from mstknn.engine.budget import Budget
from mstknn.engine.chunks import ids_of
from mstknn.engine.nodes.source import Numbering
from mstknn.modules import model
from mstknn.modules.groups import Groups, find_groups, neighbours_of
from mstknn.modules.model import MIN_SIZE, Model
from mstknn.modules.space import Space
from mstknn.modules.vectors import Vectors, as_units, batches, squares_of, sums_of

MAX_CROSSINGS = 8192  # Of two modules by an operator. Those with the most pairs are kept.
MAX_EXAMPLES = 64  # The pairs that a crossing's centre and spread are taken from.
# Between factors. It is high since a factor's mixture with an unrelated one already has 0.71.
AGREEMENT = 0.9
_LEAST_PURITY = 0.95  # Centres that share rows share noise too, so only so much is allowed for.
_OPERATIONS = {"ratio": np.divide, "sum": np.add, "difference": np.subtract, "product": np.multiply}


class Pairing:
    """Makes pairs of the rows `ids`, which are given by their places there."""

    def __init__(self, source: Vectors, ids: np.ndarray, space: Space) -> None:
        self.source, self.ids, self.space = source, ids, space

    def vectors(self, op: str, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        nodes, parts = self.source.nodes, []
        for span in batches(len(left), nodes.samples):
            with np.errstate(all="ignore"):
                sides = (nodes.values(self.ids[side[span]], 1) for side in (left, right))
                values = _OPERATIONS[op](*sides)
            every = ids_of(slice(0, len(values)))
            units = _modules.units(Numbering(len(values)), values, every, self.source.metric)
            parts.append(self.space.project(units))
        return np.concatenate(parts)

    def is_ordered(self, op: str) -> bool:
        """Whether swapping the two rows gives a node that is any distance away."""
        if op == "ratio" and self.source.metric == "pearson":
            return True
        return self.space.signed and op in ("ratio", "difference")


def crossings(pairing: Pairing, rows: Groups) -> Iterator[Model]:
    """A module for each operator and two of the rows' modules, of which each sign counts apart."""
    sides = np.where(rows.labels < 0, -1, 2 * rows.labels + (rows.signs < 0))
    members = [np.flatnonzero(sides == side) for side in range(2 * len(rows.model))]
    members = sorted((m for m in members if len(m) >= MIN_SIZE), key=len, reverse=True)
    sizes, space = np.array([len(m) for m in members], np.int64), pairing.space
    ops = pairing.source.nodes.numbering.ops
    for op in ops:
        most = MAX_CROSSINGS // len(ops) // (1 + pairing.is_ordered(op))
        a, b = _largest_products(sizes, most)
        expected = sizes[a] * sizes[b]
        if pairing.is_ordered(op):
            a, b, expected = np.append(a, b), np.append(b, a), np.tile(expected // 2, 2)
        for span in batches(len(a), pairing.source.width * MAX_EXAMPLES // 4):
            counts = np.minimum(np.minimum(sizes[a[span]], sizes[b[span]]), MAX_EXAMPLES)
            left, right = (
                np.concatenate([members[i][:n] for i, n in zip(side[span], counts, strict=True)])
                for side in (a, b)
            )
            vectors = pairing.vectors(op, left, right)
            labels = ids_of(slice(0, len(counts))).repeat(counts)
            live = vectors.any(axis=1)
            vectors, labels = vectors[live], labels[live]
            ones = np.ones(len(labels))
            sums = sums_of(vectors, labels, ones, len(counts))
            centres, squares = as_units(sums), squares_of(sums)
            own = _modules.correlate(vectors, centres, labels[:, None], 1)[:, 0]
            found = Model.of(centres, labels, model.without_self(own, ones, squares[labels]), space)
            gains = model.gain(found.sizes, squares, counts, space)  # They were not picked.
            yield replace(found, sizes=expected[span])[(gains > 0) & (found.sizes >= MIN_SIZE)]


def cancellations(
    pairing: Pairing, vectors: np.ndarray, neighbours: np.ndarray, budget: Budget
) -> Iterator[Model]:
    """For each operator, the modules among the pairs that rows form with their closest partner."""
    left, right = _matching(vectors, neighbours)
    if len(left) < MIN_SIZE:
        return
    threads, space = pairing.source.threads, replace(pairing.space, signed=False)
    for op in pairing.source.nodes.numbering.ops:
        pairs = pairing.vectors(op, left, right)
        pairs = pairs[pairs.any(axis=1)]
        if len(pairs) >= MIN_SIZE:
            lists = neighbours_of(pairs, False, threads, budget)
            found = find_groups(pairs, lists, space, threads, unobserved).model
            yield found
            if pairing.space.signed:
                yield replace(found, centres=-found.centres)


def distinct(of_rows: Model, of_pairs: Model, space: Space) -> Model:
    """The rows' modules, and then, by size, those of pairs that agree with no earlier one.

    One that does agree only adds to the size of the closest. No centre moves, so there is no chain
    of merges from one factor through its mixtures to another.
    """
    every = Model.joined([of_rows, of_pairs[np.argsort(-of_pairs.sizes, kind="stable")]])
    centres, sizes, kept = every.centres.copy(), every.sizes.copy(), list(range(len(of_rows)))
    purity = np.maximum(every.purity, _LEAST_PURITY)
    for place in range(len(of_rows), len(every)):
        if kept:
            centre, earlier = every.centres[place : place + 1], centres[: len(kept)]
            closest = _modules.nearest(centre, earlier, not space.signed, 1, 1)
            cosine, other = _modules.correlate(centre, earlier, closest, 1), kept[closest.item()]
            if (cosine if space.signed else abs(cosine)) >= AGREEMENT * purity[
                [place, other]
            ].prod():
                sizes[other] += sizes[place]
                continue
        centres[len(kept)] = every.centres[place]
        kept.append(place)
    return replace(every, sizes=sizes)[np.array(kept, int)]


def _largest_products(descending: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The places a < b of the largest products of two sizes."""
    # Any (i, j) with i <= a and j <= b does as well as (a, b), which rules most places out.
    lengths = np.minimum(np.arange(len(descending)), 2 * most // np.arange(1, len(descending) + 1))
    b = np.arange(len(descending)).repeat(lengths)
    a = np.arange(len(b)) - (np.cumsum(lengths) - lengths)[b]
    order = np.argsort(-descending[a] * descending[b], kind="stable")[:most]
    return a[order], b[order]


def _matching(vectors: np.ndarray, neighbours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of neighbours, taken from the closest on, that use no row twice."""
    closeness = np.abs(_modules.correlate(vectors, vectors, neighbours, 1))
    order = np.argsort(-closeness, axis=None, kind="stable")
    taken, pairs = set[int](), []
    for pair in zip(order // neighbours.shape[1], neighbours.ravel()[order], strict=True):
        if pair[0] != pair[1] and taken.isdisjoint(pair):
            taken.update(pair)
            pairs.append(pair)
    left, right = np.array(pairs, int).reshape(-1, 2).T
    return left, right
