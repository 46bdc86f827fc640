"""The arrays that the search works on."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mstknn import _core
from mstknn._support.progress import Update
from mstknn.engine.nodes.source import Numbering


@dataclass
class Encoded:
    """Nodes as the search sees them, one a row. cpp/features defines vectors and codes."""

    vectors: np.ndarray  # (nodes, samples) int32: decide the distances.
    squares: np.ndarray  # float64: each vector's dot product with itself.
    codes: np.ndarray  # (nodes, dims) int8: rule most pairs out.
    residuals: np.ndarray  # float32: how far each code is from its vector.

    @staticmethod
    def empty(count: int, samples: int) -> "Encoded":
        return Encoded(
            np.empty((count, samples), np.int32),
            np.empty(count),
            np.empty((count, _core.code_dims(samples)), np.int8),
            np.empty(count, np.float32),
        )

    def __getitem__(self, rows: slice) -> "Encoded":
        return Encoded(
            self.vectors[rows], self.squares[rows], self.codes[rows], self.residuals[rows]
        )


@dataclass
class Block(Encoded):
    """Nodes that lie near each other, in spatial order. It never changes once built.

    One that is meant for the search by rows may have no vectors, as an array of no rows.
    """

    ids: np.ndarray  # int32


def packed(neighbors: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """List entries as in cpp/search/lists.h: the distance's bits above the neighbour's."""
    entries = distances.view(np.uint32).astype(np.uint64)
    entries <<= np.uint64(32)
    entries |= neighbors.view(np.uint32)
    return entries


def unpacked(entries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The neighbours and distances of list entries."""
    return entries.astype(np.int32), (entries >> np.uint64(32)).astype(np.uint32).view(np.float32)


class PairSource(NamedTuple):
    """What makes any node's vector from its id."""

    numbering: Numbering
    rows: np.ndarray
    metric: str


@dataclass(frozen=True)
class Hints:
    """What a back end may use to search faster. None of it changes the lists."""

    spare_bytes: int = 0  # The memory that the plan leaves unused.
    tries_rows: bool = False  # Whether the plan has room for the search by rows.
    pairs: PairSource | None = None  # Then `Checkpoint.open` adds what that needs.


NO_HINTS: Hints = Hints()


class Position(NamedTuple):
    """How far the search of one block pair has come."""

    share: float = 0  # Of its steps.
    # Names the order of the steps: for slabs on the CPU, the threads that they were planned for.
    # Other searches have negative numbers. One that does not know the order starts again.
    schedule: int = 0

    def of_rest(self, update: Update) -> Update:
        """Turns shares of what is left into shares of the whole, for `update`."""
        return lambda share: update(self.share + (1 - self.share) * share)


START = Position()
