"""What a back end provides."""

import math
from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

import numpy as np

from mstknn._support.progress import Update
from mstknn.engine.graph.blocks import NO_HINTS, START, Block, Encoded, Hints, Position
from mstknn.engine.nodes.scoring import Findings, Request, Sweep
from mstknn.engine.nodes.source import Numbering


@runtime_checkable
class Backend(Protocol):
    """One device. It is used by one thread at a time, though not always the same one."""

    @property
    def description(self) -> str:
        """The device in a few words, for the plan and the store."""
        ...

    @property
    def threads(self) -> int:
        """How many of this machine's it uses."""
        ...

    @property
    def exact(self) -> bool:
        """Whether its lists are the defined ones, bit for bit."""
        ...

    @property
    def needs_audit(self) -> bool:
        """Whether a sample of its finished lists is to be checked against the CPU's arithmetic."""
        ...

    def block_limit(self, samples: int, q: int, blocks: int) -> int | None:
        """The most nodes in each of one or two blocks, if the device has a limit of its own."""
        ...

    def encode(
        self, numbering: Numbering, rows: np.ndarray, ids: np.ndarray, metric: str, out: Encoded
    ) -> None:
        """Generate live nodes and write their vectors and codes."""
        ...

    def load(self, block: Block, hints: Hints = NO_HINTS) -> Any:
        """The block in the form that `search_pair` takes. At most two are alive at once."""
        ...

    def empty_lists(self, loaded: Any, shape: tuple[int, int]) -> np.ndarray:
        """A loaded block's first entries. They may be read only once they have been searched."""
        ...

    def search_pair(
        self,
        first: Any,
        first_entries: np.ndarray,
        second: Any,
        second_entries: np.ndarray,
        absolute: bool,
        update: Update,
        start: Position = START,
        seconds: float = math.inf,
    ) -> Position:
        """Offer every pair of nodes, one from each block, to both nodes' lists, in place.

        A block is paired with itself if it is passed twice. The lists may already hold some of the
        offers. The search goes on from `start`, pauses after about `seconds`, and returns how far
        it has come. `update` is called several times a second, and raises to abandon it. A device
        may keep a copy of a block's entries, so only this method may change them.
        """
        ...


class Screener(Protocol):
    """One device, streaming nodes past a marker and its shuffles."""

    @property
    def description(self) -> str: ...

    @property
    def threads(self) -> int: ...

    @property
    def is_cpu(self) -> bool:
        """Only the CPU takes a sweep with folds, and gains from proxies."""

    def sweeper(self, sweep: Sweep) -> Callable[[Request], Findings]:
        """Prepare a pass, and return what takes it through one run of nodes."""
