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
from mstknn._support.messages import InputError
from mstknn._support.options import one_of
from mstknn._support.progress import Update
from mstknn.engine.chunks import chunks
from mstknn.engine.graph.blocks import NO_HINTS, START, Block, Encoded, Hints, Position
from mstknn.engine.nodes.scoring import Findings, Request, Sweep
from mstknn.engine.nodes.source import Numbering

BY_ROWS = -4  # See Position.


def chosen_kernel() -> str:
    """The fastest kernel that this processor runs, unless MSTKNN_KERNEL names another."""
    usable = _core.kernels()
    kernel = os.environ.get("MSTKNN_KERNEL") or usable[0]
    if kernel not in usable:
        raise InputError(f"MSTKNN_KERNEL is {kernel}, but this processor runs {', '.join(usable)}.")
    return kernel


@dataclass(frozen=True)
class Loaded:
    """A block, and its form for each search, which is made when that search first needs it."""

    block: Block
    hints: Hints
    backend: "CpuBackend"

    @property
    def has_vectors(self) -> bool:
        return len(self.block.vectors) == len(self.block.ids)

    @cached_property
    def index(self) -> _core.RowIndex:
        assert self.hints.pairs is not None
        backend = self.backend
        return _core.RowIndex(self.block, *self.hints.pairs, backend.kernel, backend.threads)

    @cached_property
    def packed(self) -> _core.PackedBlock:
        """For slabs. The vectors are made if the block came without."""
        block = self.block
        if self.hints.pairs and not self.has_vectors:
            numbering, rows, metric = self.hints.pairs
            vectors = np.empty((len(block.ids), block.vectors.shape[1]), np.int32)
            for span in chunks(len(vectors), 8 * vectors.shape[1]):
                encoded = replace(Encoded.empty(*vectors[span].shape), vectors=vectors[span])
                self.backend.encode(numbering, rows, block.ids[span], metric, encoded)
            block = replace(block, vectors=vectors)
        return _core.PackedBlock(block, self.backend.kernel, self.backend.threads)


def _prefers_rows(second: Loaded, *pair: Any) -> bool:
    """Whichever search is faster in a trial, unless MSTKNN_SEARCH names one."""
    if named := os.environ.get("MSTKNN_SEARCH"):
        return one_of("MSTKNN_SEARCH", named, ("rows", "slabs")) == "rows"
    packed = second.packed if second.has_vectors else None
    trial: tuple[Any, ...] = (*pair, packed, second.backend.threads)
    return _core.is_faster_by_rows(*trial)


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
        return Loaded(block, hints, self)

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
            if start.schedule == BY_ROWS or _prefers_rows(second, *by_rows):
                start = start if start.schedule == BY_ROWS else START
                progress = start.of_rest(update)
                return Position(
                    _core.search_by_rows(*by_rows, start.share, seconds, threads, progress), BY_ROWS
                )
        start = start if start.schedule > 0 else Position(0, threads)
        pair = first.packed, first_entries, second.packed, second_entries, absolute
        part = start.share, seconds, start.schedule
        share = _core.search_pair(*pair, *part, hints.spare_bytes, threads, start.of_rest(update))
        return Position(share, start.schedule)

    def sweeper(self, sweep: Sweep) -> Callable[[Request], Findings]:
        packed = _core.PackedSweep(sweep)
        return lambda request: Findings(*packed.run(request, None, self.kernel, self.threads))
