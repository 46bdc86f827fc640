"""Blocks and their lists in scratch.

The file block-N says which nodes a block has, and in what order. lists-N holds their lists: in that
order while the search goes on, and in order of id once it is over. A block that is alone gets files
only if its search takes long.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mstknn import _core
from mstknn.engine.chunks import chunks
from mstknn.engine.graph.backends import Backend
from mstknn.engine.graph.blocks import Block, Encoded, Hints, PairSource, packed
from mstknn.engine.graph.scratch import Arrays, Scratch
from mstknn.engine.nodes.source import Numbering

# A block's nodes by ascending id, with the duplicates that were set aside; for each of those, the
# row that holds its list or its representative's; and the node of each row.
_ORDER = ("members", "slots", "ids")
_LISTS = ("neighbors", "distances")


@dataclass
class Opened:
    """A block on a device, with the best neighbours found so far for its nodes."""

    arrays: Arrays
    loaded: Any
    # (blocks, 3) float64: for the pair with each block, its Position and a random number. That is
    # drawn whenever the search starts anew, because a rebuilt block has its nodes in another order.
    positions: np.ndarray
    entries: np.ndarray  # (rows, q) uint64: see `blocks.packed`.


@dataclass(frozen=True)
class Checkpoint:
    """The `count` blocks of a graph.

    Pairs take more room than their lists and are quickly made, so they are not saved, but made
    again from the array "rows" of the scratch.
    """

    scratch: Scratch
    count: int
    q: int
    numbering: Numbering
    metric: str

    def add(self, index: int, block: Block, members: np.ndarray, slots: np.ndarray) -> None:
        self.scratch.discard(f"lists-{index}")
        arrays = {"members": members, "slots": slots, "ids": block.ids} | vars(block)
        if self.count == 1:
            self.scratch.hold(f"block-{index}", arrays)
        else:
            self._save_block(index, arrays)

    def has(self, index: int) -> bool:
        return self.scratch.has(f"block-{index}")

    def shares(self, index: int) -> np.ndarray:
        """How much of a block's search with each block its lists hold."""
        if not self.scratch.has(f"lists-{index}"):
            return np.zeros(self.count)
        return self.scratch.load(f"lists-{index}", 1)["positions"][:, 0]

    def open(self, index: int, backend: Backend, hints: Hints) -> Opened:
        arrays = self.scratch.load(f"block-{index}")
        self.scratch.release(f"block-{index}")
        if "vectors" not in arrays or hints.tries_rows:
            rows = self.scratch.load("rows")["rows"]
        if hints.tries_rows:
            hints = replace(hints, pairs=PairSource(self.numbering, rows, self.metric))
        if "vectors" not in arrays:
            encoded = Encoded.empty(len(arrays["ids"]), rows.shape[1] + self.numbering.lifted)
            backend.encode(self.numbering, rows, arrays["ids"], self.metric, encoded)
            encoded.codes *= (arrays.pop("signs") * _signs(encoded.codes))[:, None]
            arrays |= vars(encoded)
        block = Block(**{name: a for name, a in arrays.items() if name not in _ORDER[:2]})
        loaded = backend.load(block, hints)
        if not self.scratch.has(f"lists-{index}"):
            entries = backend.empty_lists(loaded, (len(block.ids), self.q))
            return Opened(arrays, loaded, np.zeros((self.count, 3)), entries)
        lists = self.scratch.load(f"lists-{index}")
        if "entries" not in lists:  # The search was over, but another block's files were lost.
            places = lists["members"].searchsorted(block.ids)
            lists["entries"] = packed(*(lists.pop(name)[places] for name in _LISTS))
        return Opened(arrays, loaded, lists["positions"], lists["entries"])

    def save(self, index: int, block: Opened) -> None:
        lists = {"positions": block.positions, "entries": block.entries}
        is_over = self.count == 1 and block.positions[0, 0] == 1
        if not is_over and not self.has(index):
            self._save_block(index, block.arrays)
        if self.has(index):
            self.scratch.save(f"lists-{index}", lists)
        if is_over:
            self.scratch.hold(f"block-{index}", {name: block.arrays[name] for name in _ORDER})
            self.scratch.hold(f"lists-{index}", lists)

    def sort(self, index: int, in_memory: bool, threads: int) -> None:
        """Put a block's finished lists in order of id, with those of its duplicates."""
        order = self.scratch.load(f"block-{index}", len(_ORDER))
        lists = self.scratch.load(f"lists-{index}")
        if not (lists["positions"][:, 0] == 1).all():
            raise RuntimeError("Something else is writing to the scratch folder. Run this again.")
        if "entries" in lists:
            members, slots, ids = (order[name] for name in _ORDER)
            shape = len(members), self.q
            neighbors, distances = np.empty(shape, np.int32), np.empty(shape, np.float32)
            _core.gather(lists.pop("entries"), ids, members, slots, neighbors, distances, threads)
            lists |= {"members": members, "neighbors": neighbors, "distances": distances}
            if not in_memory:
                self.scratch.save(f"lists-{index}", lists)
        self.scratch.release(f"block-{index}")
        if in_memory:
            self.scratch.hold(f"lists-{index}", lists)

    def members(self, index: int) -> np.ndarray:
        """Of a sorted block."""
        return self.scratch.load(f"lists-{index}", 2)["members"]

    def rows(self, index: int, span: slice) -> list[np.ndarray]:
        """Some members of a sorted block, with their neighbours and distances."""
        return self.scratch.rows(f"lists-{index}", ("members", *_LISTS), span)

    def _save_block(self, index: int, arrays: Arrays) -> None:
        if self.numbering.ops:
            arrays = {name: arrays[name] for name in _ORDER} | {"signs": _signs(arrays["codes"])}
        self.scratch.save(f"block-{index}", arrays)


def _signs(codes: np.ndarray) -> np.ndarray:
    """Of each code's first entry that is not zero.

    Ordering negates some codes to bring them together, and without that slabs would prune nothing.
    """
    signs = np.sign(codes[:, 0])
    rest = np.flatnonzero(signs == 0)
    for span in chunks(len(rest), 2 * codes.shape[1]):
        rows = rest[span]
        signs[rows] = np.sign(codes[rows, (codes[rows] != 0).argmax(axis=1)])
    return signs
