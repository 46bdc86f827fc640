"""A back end in which FAISS proposes neighbours, and the core gives them their true distances.

FAISS compares in float32, so among nodes that it cannot tell apart it may propose the wrong ones.
"""

import math
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from mstknn import _core
from mstknn._support.messages import import_extra
from mstknn._support.progress import Update
from mstknn.engine.chunks import chunks
from mstknn.engine.graph.blocks import NO_HINTS, START, Block, Encoded, Hints, Position
from mstknn.engine.nodes.source import Numbering
from mstknn.io.expression.rows import slices

SCHEDULE = -2  # See Position.
SPARE_CANDIDATES = 16  # Beyond a list and the node itself, to get past most ties.
MAX_GPU_CANDIDATES = 2048  # FAISS's own limit.
PRODUCTS_PER_CALL = {False: 1 << 34, True: 1 << 39}  # On a CPU and a GPU. A call cannot be stopped.
MAX_CANDIDATES_PER_CALL = 1 << 19
GPU_WORKING_BYTES = 512 << 20


class FaissBackend:
    """Flat indexes: on the first GPU with faiss-gpu, and otherwise on the CPU."""

    exact = False
    needs_audit = False

    def __init__(self, threads: int) -> None:
        self.threads = threads
        self._faiss = faiss = import_extra("faiss", "faiss", "The device faiss")
        self._gpu = faiss.StandardGpuResources() if faiss.get_num_gpus() else None
        if self._gpu is not None:  # By default it takes 1.5 GiB of the card and pins 256 MiB.
            self._gpu.setTempMemory(GPU_WORKING_BYTES)
            self._gpu.setPinnedMemory(0)

    @property
    def description(self) -> str:
        return f"faiss ({'cpu' if self._gpu is None else 'gpu'}, not exact at near ties)"

    def block_limit(self, samples: int, q: int, blocks: int) -> int | None:
        """An index is not in the plan's count of memory, so it is kept small."""
        return min(max((64 << 20) // (4 * samples), 1), 1 << 22)

    def encode(
        self, numbering: Numbering, rows: np.ndarray, ids: np.ndarray, metric: str, out: Encoded
    ) -> None:
        _core.encode(numbering, rows, ids, metric, out, self.threads)

    def load(self, block: Block, hints: Hints = NO_HINTS) -> Block:
        return block

    def empty_lists(self, loaded: Block, shape: tuple[int, int]) -> np.ndarray:
        return np.full(shape, _core.EMPTY_ENTRY, np.uint64)

    def search_pair(
        self,
        first: Block,
        first_entries: np.ndarray,
        second: Block,
        second_entries: np.ndarray,
        absolute: bool,
        update: Update,
        start: Position = START,
        seconds: float = math.inf,
    ) -> Position:
        self._faiss.omp_set_num_threads(self.threads)  # OpenMP keeps this for each thread.
        deadline = time.monotonic() + seconds
        sweeps = [(first, first_entries, second), (second, second_entries, first)]
        del sweeps[1 if first is second else 2 :]
        total = sum(len(entries) for _, entries, _ in sweeps)  # A step is one node's list.
        done, before = round(start.share * total) if start.schedule == SCHEDULE else 0, 0
        for queries, entries, references in sweeps:
            for rows in self._improve(queries, entries, references, absolute, done - before):
                done = before + rows
                update(done / total)
                if time.monotonic() >= deadline:
                    return Position(done / total, SCHEDULE)
            before += len(entries)
        return Position(1, SCHEDULE)

    def _improve(
        self, queries: Block, entries: np.ndarray, references: Block, absolute: bool, start: int
    ) -> Iterator[int]:
        """Improve the lists from row `start` on, and now and then yield how many are done."""
        width = min(entries.shape[1] + 1 + SPARE_CANDIDATES, len(references.ids))
        on_gpu = self._gpu is not None and width <= MAX_GPU_CANDIDATES
        index = self._index(references, on_gpu)
        step = min(
            PRODUCTS_PER_CALL[on_gpu] // references.vectors.size, MAX_CANDIDATES_PER_CALL // width
        )
        for span in slices(len(entries), max(step, 1), start):
            part = Block(**{name: array[span] for name, array in vars(queries).items()})
            points = _unit_vectors(part)
            for sign in (1, -1) if absolute else (1,):
                _, rows = index.search(sign * points, width)
                _core.offer_candidates(
                    part, entries[span], references, rows, absolute, self.threads
                )
            yield span.stop

    def _index(self, block: Block, on_gpu: bool) -> Any:
        count, samples = block.vectors.shape
        index = self._faiss.IndexFlatIP(samples)
        for span in chunks(count, 8 * samples):
            index.add(_unit_vectors(block[span]))
        return self._faiss.index_cpu_to_gpu(self._gpu, 0, index) if on_gpu else index


def _unit_vectors(nodes: Encoded) -> np.ndarray:
    return np.asarray(nodes.vectors / np.sqrt(nodes.squares)[:, None], np.float32)
