"""The arrays that the search works on, and the names they have in scratch."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mstknn import _core
from mstknn._support.progress import Update
from mstknn.engine.graph.scratch import Scratch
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
    """Nodes that lie near each other, in spatial order. It never changes once built."""

    ids: np.ndarray  # int32


@dataclass(frozen=True)
class Hints:
    """What a back end may use to search faster. None of it changes the lists."""

    spare_bytes: int = 0  # The memory that the plan leaves unused.
    numbering: Numbering | None = None  # Given if the plan has room for the search by rows.
    row_codes: np.ndarray | None = None  # Of the base rows; zeros for one that is left out.


NO_HINTS = Hints()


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


@dataclass
class Lists:
    """The best neighbours found so far for a block's nodes."""

    # (blocks, 3) float64: for the pair with each block, its Position and a random number. That is
    # drawn whenever the search starts anew, because a rebuilt block has its nodes in another order.
    positions: np.ndarray
    members: np.ndarray  # The block's nodes by ascending id, with duplicates that were set aside.
    slots: np.ndarray  # For each member, the row that holds its list or its representative's.
    ids: np.ndarray  # The node of each row.
    entries: np.ndarray  # (rows, q) uint64: distance and id, as in cpp/search/lists.h.


class Checkpoint:
    """Blocks and their lists in scratch, by number."""

    def __init__(self, scratch: Scratch, count: int, q: int) -> None:
        self.scratch, self.count, self.q = scratch, count, q

    def add(self, index: int, block: Block, members: np.ndarray, slots: np.ndarray) -> None:
        """Keep a new block. One that is alone gets a file only if its search takes long."""
        self.scratch.discard(f"lists-{index}")
        put = self.scratch.hold if self.count == 1 else self.scratch.save
        put(f"block-{index}", {"members": members, "slots": slots, **vars(block)})

    def needs(self, index: int) -> bool:
        """Whether a block has yet to be built."""
        finished = self.count == 1 and self.shares(0)[0] == 1
        return not self.scratch.has(f"block-{index}") and not finished

    def shares(self, index: int) -> np.ndarray:
        """How much of a block's search with each block its lists hold."""
        if not self.scratch.has(f"lists-{index}"):
            return np.zeros(self.count)
        return self.scratch.load(f"lists-{index}", 1)["positions"][:, 0]

    def open(self, index: int) -> tuple[Block, Lists]:
        """A block with its lists, which are empty if none are saved."""
        arrays = dict(self.scratch.load(f"block-{index}"))
        self.scratch.release(f"block-{index}")
        members, slots = arrays.pop("members"), arrays.pop("slots")
        block = Block(**arrays)
        if self.scratch.has(f"lists-{index}"):
            return block, self.lists(index)
        entries = np.full((len(block.ids), self.q), _core.EMPTY_ENTRY, np.uint64)
        return block, Lists(np.zeros((self.count, 3)), members, slots, block.ids, entries)

    def lists(self, index: int) -> Lists:
        return Lists(**self.scratch.load(f"lists-{index}"))

    def save(self, index: int, block: Block, lists: Lists) -> None:
        """Save a block's lists, and the block too if it has no file and will be needed."""
        if not self.scratch.has(f"block-{index}") and lists.positions[index, 0] < 1:
            kept = {"members": lists.members, "slots": lists.slots, **vars(block)}
            self.scratch.save(f"block-{index}", kept)
        self.scratch.save(f"lists-{index}", vars(lists))
