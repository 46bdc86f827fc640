"""The CPU back end."""

import math
import os
from dataclasses import dataclass

import numpy as np

from mstknn import _core
from mstknn._support.errors import InputError
from mstknn._support.progress import Update
from mstknn.engine.graph.blocks import START, Block, Encoded, Position
from mstknn.engine.nodes.scoring import Tail, Targets
from mstknn.engine.nodes.source import Numbering


def chosen_kernel() -> str:
    """The fastest kernel that this processor runs, unless MSTKNN_KERNEL names another."""
    usable = _core.kernels()
    kernel = os.environ.get("MSTKNN_KERNEL") or usable[0]
    if kernel not in usable:
        raise InputError(f"MSTKNN_KERNEL is {kernel}, but this processor runs {', '.join(usable)}.")
    return kernel


@dataclass(frozen=True)
class CpuBackend:
    """Threads over one vector kernel."""

    threads: int
    kernel: str

    exact = True
    needs_audit = False

    @property
    def description(self) -> str:
        return f"cpu ({self.kernel}, {self.threads} thread{'s' * (self.threads > 1)})"

    def block_limit(self, samples: int, q: int) -> int | None:
        return None

    def encode(
        self, numbering: Numbering, rows: np.ndarray, ids: np.ndarray, metric: str, out: Encoded
    ) -> None:
        _core.encode(numbering, rows, ids, metric, out, self.threads)

    def load(self, block: Block) -> _core.PackedBlock:
        return _core.PackedBlock(block, self.kernel, self.threads)

    def search_pair(
        self,
        first: _core.PackedBlock,
        first_entries: np.ndarray,
        second: _core.PackedBlock,
        second_entries: np.ndarray,
        absolute: bool,
        update: Update,
        start: Position = START,
        seconds: float = math.inf,
    ) -> Position:
        start = start if start.schedule > 0 else Position(0, self.threads)
        pair = first, first_entries, second, second_entries, absolute
        share = _core.search_pair(
            *pair, start.share, seconds, start.schedule, 1 << 30, self.threads, start.of_rest(update)
        )
        return Position(share, start.schedule)

    def correlate(
        self, numbering: Numbering, rows: np.ndarray, ids: range, targets: Targets, out: np.ndarray
    ) -> None:
        _core.correlate(numbering, rows, ids, targets, out, self.threads)

    def tally(
        self, numbering: Numbering, rows: np.ndarray, ids: range, targets: Targets, tail: Tail
    ) -> None:
        _core.tally(numbering, rows, ids, targets, tail, self.kernel, self.threads)
