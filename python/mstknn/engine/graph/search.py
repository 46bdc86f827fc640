"""Scheduling the search, until every block has been paired with every other and with itself.

A block's lists record how far each of its pairs has come, and are saved with that record, so the
files alone say what is left to do. Whatever reached only one of a pair's two files is done again.
"""

import math
import secrets
import time
from collections.abc import Hashable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mstknn._support.progress import CheckpointTimer, Update
from mstknn.engine.graph.backends import Backend
from mstknn.engine.graph.blocks import NO_HINTS, START, Hints, Position
from mstknn.engine.graph.checkpoint import Checkpoint, Opened
from mstknn.engine.graph.plan import Capacity
from mstknn.engine.graph.scratch import Scratch

MAX_REFERENCES = 8  # In one task. With more, other workers would wait longer for idle blocks.


@dataclass
class Task:
    """One block, the query, stays loaded while it is paired with some reference blocks in turn."""

    checkpoint: Checkpoint
    query: int
    references: list[int]
    absolute: bool
    run_start: float | None  # By time.time(); None for a run that cannot be resumed.
    hints: Hints = NO_HINTS
    done: float = 0  # Block pairs, with the share of the current one.
    stopped: bool = False

    def run(self, backend: Backend) -> None:
        query, timer = self.checkpoint.open(self.query, backend, self.hints), None
        if self.run_start is not None:
            size = min(self.checkpoint.count, 2) * query.entries.nbytes
            timer = CheckpointTimer(size, self.run_start, saved=self.checkpoint.count > 1)
        for place in range(len(self.references)):
            self._search(backend, place, query, timer)
        self.checkpoint.save(self.query, query)

    def _search(
        self, backend: Backend, place: int, ours: Opened, timer: CheckpointTimer | None
    ) -> None:
        """Search one block pair, and save both blocks' lists whenever the timer says so."""

        def update(share: float) -> None:
            if self.stopped:
                raise InterruptedError
            self.done = max(self.done, place + share)

        index = self.references[place]
        theirs = ours if index == self.query else self.checkpoint.open(index, backend, self.hints)
        pair = ours.loaded, ours.entries, theirs.loaded, theirs.entries
        position, attempt = _resumed(ours.positions[index], theirs.positions[self.query])
        while True:
            seconds = timer.seconds_left() if timer else math.inf
            position = backend.search_pair(*pair, self.absolute, update, position, seconds)
            ours.positions[index] = theirs.positions[self.query] = *position, attempt
            update(position.share)
            if timer is None or position.share == 1:
                break
            with timer.saving():
                for number, opened in {self.query: ours, index: theirs}.items():
                    self.checkpoint.save(number, opened)
        if index != self.query:
            self.checkpoint.save(index, theirs)


def _resumed(ours: np.ndarray, theirs: np.ndarray) -> tuple[Position, float]:
    """Where two blocks' lists agree that their search stands, and the number of that attempt."""
    if ours[2] and (ours[1:] == theirs[1:]).all():
        return Position(min(ours[0], theirs[0]), int(ours[1])), ours[2]
    return START, 1 + secrets.randbits(52)


class Workers(Protocol):
    """What runs tasks: this machine's devices, or a Dask cluster's workers."""

    @property
    def description(self) -> str: ...

    @property
    def capacity(self) -> Capacity: ...

    def check_access(self, scratch: Scratch) -> None:
        """Raise unless every worker can read and write the scratch."""

    def present(self) -> Sequence[Hashable]: ...

    def submit(self, worker: Hashable, task: Task) -> Future[None]: ...


class LocalWorkers:
    """One worker for each of this machine's back ends."""

    def __init__(self, backends: list[Backend], samples: int, q: int) -> None:
        self._backends = backends
        self._pool = ThreadPoolExecutor(len(backends))
        self.description = " and ".join(backend.description for backend in backends)
        limits = [backend.block_limit(samples, q, 2) for backend in backends]
        self.capacity = Capacity(
            workers=len(backends),
            block_limit=min(filter(None, limits), default=None),
            lone_limit=backends[0].block_limit(samples, q, 1),
            threads=backends[0].threads,
            exact=backends[0].exact,
            needs_audit=backends[0].needs_audit,
        )

    def check_access(self, scratch: Scratch) -> None:
        pass

    def present(self) -> Sequence[Hashable]:
        return range(len(self._backends))

    def submit(self, worker: Hashable, task: Task) -> Future[None]:
        return self._pool.submit(task.run, self._backends[self.present().index(worker)])


def search(
    checkpoint: Checkpoint,
    workers: Workers,
    absolute: bool,
    update: Update,
    run_start: float | None = None,
    hints: Hints = NO_HINTS,
) -> None:
    """Search every block pair that the checkpoint lacks."""
    total = checkpoint.count * (checkpoint.count + 1) // 2
    while (pending := _pending(checkpoint)).any():
        left = int(pending.sum())
        running: dict[Future[None], tuple[Hashable, Task]] = {}
        try:
            while left:
                present = workers.present()
                for worker in set(present) - {worker for worker, _ in running.values()}:
                    busy = [
                        b for _, task in running.values() for b in (task.query, *task.references)
                    ]
                    if chosen := _next_task(pending, busy, len(present)):
                        task = Task(checkpoint, *chosen, absolute, run_start, hints)
                        pending[task.query, task.references] = False
                        running[workers.submit(worker, task)] = worker, task
                if not running:  # A Dask cluster has no workers just now.
                    time.sleep(0.1)
                for future in wait(running, 0.1, FIRST_COMPLETED).done:
                    future.result()
                    left -= len(running.pop(future)[1].references)
                update((total - left + sum(task.done for _, task in running.values())) / total)
        finally:
            for future, (_, task) in running.items():
                task.stopped = True
                future.cancel()
            wait([future for future in running if future.running()])


def _pending(checkpoint: Checkpoint) -> np.ndarray:
    """[i, j], for i <= j, is true unless both blocks' lists record that their pair is done."""
    done = np.array([checkpoint.shares(index) == 1 for index in range(checkpoint.count)])
    return np.triu(~(done & done.T))


def _next_task(pending: np.ndarray, busy: list[int], workers: int) -> tuple[int, list[int]] | None:
    """A query block and its reference blocks, among those that are idle.

    Blocks are first paired with themselves, which gives them the short search radii that make
    other pairs quick. Then one worker takes the pairs in order, while several take the blocks with
    the most pairs left first, so that no worker is idle at the end.
    """
    idle = np.ones(len(pending), bool)
    idle[busy] = False
    if len(alone := np.flatnonzero(pending.diagonal() & idle)):
        return int(alone[0]), [int(alone[0])]
    left = pending.sum(axis=0) + pending.sum(axis=1) if workers > 1 else np.zeros(len(idle), int)
    most = len(pending) // (4 * workers) if workers > 1 else MAX_REFERENCES
    for query in np.flatnonzero(idle)[np.argsort(-left[idle], kind="stable")]:
        references = np.flatnonzero(pending[query] & idle)
        if len(references):
            references = references[np.argsort(-left[references], kind="stable")]
            return int(query), references[: min(max(most, 1), MAX_REFERENCES)].tolist()
    return None
