"""The CPU back end."""

import math
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from mstknn import _core
from mstknn._support.errors import InputError
from mstknn._support.options import one_of
from mstknn._support.progress import Update
from mstknn.engine.chunks import chunks
from mstknn.engine.graph.blocks import NO_HINTS, START, Block, Encoded, Hints, Position
from mstknn.engine.nodes.scoring import Findings, Request, Sweep
from mstknn.engine.nodes.source import Numbering

BY_ROWS = -3  # See Position.


def chosen_kernel() -> str:
    """The fastest kernel that this processor runs, unless MSTKNN_KERNEL names another."""
    usable = _core.kernels()
    kernel = os.environ.get("MSTKNN_KERNEL") or usable[0]
    if kernel not in usable:
        raise InputError(f"MSTKNN_KERNEL is {kernel}, but this processor runs {', '.join(usable)}.")
    return kernel


def _prefers_rows(*trial: Any) -> bool:
    """Whichever search is faster in a trial, unless MSTKNN_SEARCH names one."""
    if not (named := os.environ.get("MSTKNN_SEARCH")):
        return _core.is_faster_by_rows(*trial)
    return one_of("MSTKNN_SEARCH", named, ("rows", "slabs")) == "rows"


@dataclass(frozen=True)
class Loaded:
    block: Block
    hints: Hints
    backend: "CpuBackend"
    packed: _core.PackedBlock

    @cached_property
    def index(self) -> _core.RowIndex:
        assert self.hints.pairs is not None
        return _core.RowIndex(self.packed, *self.hints.pairs, self.backend.threads)

    @cached_property
    def for_slabs(self) -> _core.PackedBlock:
        """The packed block with its vectors, which are made if it came without."""
        block = self.block
        if len(block.vectors) == len(block.ids) or self.hints.pairs is None:
            return self.packed
        numbering, rows, metric = self.hints.pairs
        vectors = np.empty((len(block.ids), block.vectors.shape[1]), np.int32)
        for span in chunks(len(vectors), 8 * vectors.shape[1]):
            encoded = replace(Encoded.empty(*vectors[span].shape), vectors=vectors[span])
            self.backend.encode(numbering, rows, block.ids[span], metric, encoded)
        return self.backend.load(replace(block, vectors=vectors)).packed


@dataclass(frozen=True)
class CpuBackend:
    """Threads over one vector kernel."""

    threads: int
    kernel: str

    exact = True
    needs_audit = False
    is_cpu = True

    @property
    def description(self) -> str:
        return f"cpu ({self.kernel}, {self.threads} thread{'s' * (self.threads > 1)})"

    def block_limit(self, samples: int, q: int, blocks: int) -> int | None:
        return None

    def encode(
        self, numbering: Numbering, rows: np.ndarray, ids: np.ndarray, metric: str, out: Encoded
    ) -> None:
        _core.encode(numbering, rows, ids, metric, out, self.threads)

    def load(self, block: Block, hints: Hints = NO_HINTS) -> Loaded:
        return Loaded(block, hints, self, _core.PackedBlock(block, self.kernel, self.threads))

    def empty_lists(self, loaded: Loaded, shape: tuple[int, int]) -> np.ndarray:
        entries = np.empty(shape, np.uint64)
        with ThreadPoolExecutor(self.threads) as pool:
            for span in chunks(shape[0], 8 * shape[1]):
                pool.submit(entries[span].fill, _core.EMPTY_ENTRY)
        return entries

    def search_pair(
        self,
        first: Loaded,
        first_entries: np.ndarray,
        second: Loaded,
        second_entries: np.ndarray,
        absolute: bool,
        update: Update,
        start: Position = START,
        seconds: float = math.inf,
    ) -> Position:
        threads, hints = self.threads, first.hints
        if hints.pairs and start.schedule <= 0:
            by_rows = first.index, first_entries, second.index, second_entries, absolute
            if start.schedule == BY_ROWS or _prefers_rows(*by_rows, threads):
                start = start if start.schedule == BY_ROWS else START
                progress = start.of_rest(update)
                return Position(
                    _core.search_by_rows(*by_rows, start.share, seconds, threads, progress), BY_ROWS
                )
        start = start if start.schedule > 0 else Position(0, threads)
        pair = first.for_slabs, first_entries, second.for_slabs, second_entries, absolute
        part = start.share, seconds, start.schedule
        share = _core.search_pair(*pair, *part, hints.spare_bytes, threads, start.of_rest(update))
        return Position(share, start.schedule)

    def sweeper(self, sweep: Sweep) -> Callable[[Request], Findings]:
        packed = _core.PackedSweep(sweep)
        return lambda request: Findings(*packed.run(request, None, self.kernel, self.threads))
