"""The arrays that the search works on, and the names they have in scratch."""

from dataclasses import dataclass

import numpy as np

from mstknn import _core
from mstknn.engine.graph.scratch import Scratch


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


@dataclass
class Lists:
    """The best neighbours found so far for a block's nodes."""

    met: np.ndarray  # bool: the blocks whose every node has been offered to these lists.
    members: np.ndarray  # The block's nodes by ascending id, with duplicates that were set aside.
    slots: np.ndarray  # For each member, the row that holds its list or its duplicate's.
    ids: np.ndarray  # The node of each row.
    entries: np.ndarray  # (rows, q) uint64: distance and id, as in cpp/search/lists.h.


class Shelf:
    """Blocks and their lists in scratch, by number."""

    def __init__(self, scratch: Scratch, count: int, q: int) -> None:
        self.scratch, self.count, self.q = scratch, count, q

    def add(self, index: int, block: Block, members: np.ndarray, slots: np.ndarray) -> None:
        """Shelve a new block. One that is alone meets no other, so it is not worth a file."""
        self.scratch.discard(f"lists-{index}")
        put = self.scratch.hold if self.count == 1 else self.scratch.save
        put(f"block-{index}", {"members": members, "slots": slots, **vars(block)})

    def needs(self, index: int) -> bool:
        """Whether a block has yet to be built."""
        return not self.scratch.has(f"block-{index}") and not (self.count == 1 and self.met(0)[0])

    def met(self, index: int) -> np.ndarray:
        if not self.scratch.has(f"lists-{index}"):
            return np.zeros(self.count, bool)
        return self.scratch.load(f"lists-{index}", 1)["met"]

    def open(self, index: int) -> tuple[Block, Lists]:
        """A block with its lists, which are empty if it has met none."""
        arrays = dict(self.scratch.load(f"block-{index}"))
        self.scratch.release(f"block-{index}")
        members, slots = arrays.pop("members"), arrays.pop("slots")
        block = Block(**arrays)
        if self.scratch.has(f"lists-{index}"):
            return block, self.lists(index)
        entries = np.full((len(block.ids), self.q), _core.EMPTY_ENTRY, np.uint64)
        return block, Lists(self.met(index), members, slots, block.ids, entries)

    def lists(self, index: int) -> Lists:
        return Lists(**self.scratch.load(f"lists-{index}"))

    def update(self, index: int, lists: Lists) -> None:
        self.scratch.save(f"lists-{index}", vars(lists))
