"""Scheduling the meetings of blocks until every block has met every other.

A block's lists record whom they have met, and are saved with that record, so the files alone say
what is left to do. A meeting that was cut short, or reached only one of its two files, is simply
held again.
"""

import time
from collections.abc import Hashable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mstknn._support.progress import Update
from mstknn.engine.graph.backends import Backend
from mstknn.engine.graph.blocks import Shelf
from mstknn.engine.graph.plan import Crew
from mstknn.engine.graph.scratch import Scratch

MAX_GUESTS = 8  # A host's lists are saved once a visit, so this bounds what a kill can lose.


@dataclass
class Visit:
    """One block stays loaded while some others, or itself, meet it in turn."""

    shelf: Shelf
    host: int
    guests: list[int]
    absolute: bool
    done: float = 0  # Meetings, with the share of the current one.
    stopped: bool = False

    def run(self, backend: Backend) -> None:
        block, lists = self.shelf.open(self.host)
        host = backend.load(block)
        for place, guest in enumerate(self.guests):

            def update(share: float, place: int = place) -> None:
                if self.stopped:
                    raise InterruptedError
                self.done = max(self.done, place + share)

            if guest == self.host:
                backend.meet(host, lists.entries, host, lists.entries, self.absolute, update)
            else:
                block, theirs = self.shelf.open(guest)
                loaded = backend.load(block)
                backend.meet(host, lists.entries, loaded, theirs.entries, self.absolute, update)
                theirs.met[self.host] = True
                self.shelf.update(guest, theirs)
                del block, theirs, loaded
            lists.met[guest] = True
            update(1)
        self.shelf.update(self.host, lists)


class Team(Protocol):
    """The seats in which visits run: this machine's devices, or a cluster's workers."""

    @property
    def description(self) -> str: ...

    @property
    def crew(self) -> Crew: ...

    def check_access(self, scratch: Scratch) -> None:
        """Raise unless every seat can read and write the scratch."""

    def seats(self) -> Sequence[Hashable]: ...

    def submit(self, seat: Hashable, visit: Visit) -> Future[None]: ...


class LocalTeam:
    """One seat for each of this machine's back ends."""

    def __init__(self, backends: list[Backend], samples: int, q: int) -> None:
        self._backends = backends
        self._pool = ThreadPoolExecutor(len(backends))
        self.description = " and ".join(backend.description for backend in backends)
        limits = (backend.block_limit(samples, q) for backend in backends)
        self.crew = Crew(
            seats=len(backends),
            block_limit=min(filter(None, limits), default=None),
            exact=backends[0].exact,
            needs_audit=backends[0].needs_audit,
        )

    def check_access(self, scratch: Scratch) -> None:
        pass

    def seats(self) -> Sequence[Hashable]:
        return range(len(self._backends))

    def submit(self, seat: Hashable, visit: Visit) -> Future[None]:
        return self._pool.submit(visit.run, self._backends[self.seats().index(seat)])


def search(shelf: Shelf, team: Team, absolute: bool, update: Update) -> None:
    """Hold every meeting that the shelf lacks."""
    total = shelf.count * (shelf.count + 1) // 2
    while (owed := _owed(shelf)).any():
        left = int(owed.sum())
        running: dict[Future[None], tuple[Hashable, Visit]] = {}
        try:
            while left:
                seats = team.seats()
                for seat in set(seats) - {seat for seat, _ in running.values()}:
                    busy = [b for _, visit in running.values() for b in (visit.host, *visit.guests)]
                    if chosen := _next_visit(owed, busy, len(seats)):
                        visit = Visit(shelf, *chosen, absolute)
                        owed[visit.host, visit.guests] = False
                        running[team.submit(seat, visit)] = seat, visit
                if not running:  # A cluster has no workers just now.
                    time.sleep(0.1)
                for future in wait(running, 0.1, FIRST_COMPLETED).done:
                    future.result()
                    left -= len(running.pop(future)[1].guests)
                update((total - left + sum(visit.done for _, visit in running.values())) / total)
        finally:
            for future, (_, visit) in running.items():
                visit.stopped = True
                future.cancel()
            wait([future for future in running if future.running()])


def _owed(shelf: Shelf) -> np.ndarray:
    """[i, j], for i <= j, is true unless both blocks' lists record their meeting."""
    met = np.array([shelf.met(index) for index in range(shelf.count)])
    return np.triu(~(met & met.T))


def _next_visit(owed: np.ndarray, busy: list[int], seats: int) -> tuple[int, list[int]] | None:
    """A host and its guests among the idle blocks.

    Blocks meet themselves first, which gives them the short reaches that make other meetings
    quick. Then one seat takes the pairs in order, while several take the blocks that owe most
    first, so that no seat is left idle at the end.
    """
    idle = np.ones(len(owed), bool)
    idle[busy] = False
    if len(alone := np.flatnonzero(owed.diagonal() & idle)):
        return int(alone[0]), [int(alone[0])]
    debts = owed.sum(axis=0) + owed.sum(axis=1) if seats > 1 else np.zeros(len(owed), int)
    for host in np.flatnonzero(idle)[np.argsort(-debts[idle], kind="stable")]:
        guests = np.flatnonzero(owed[host] & idle)
        if len(guests):
            most = MAX_GUESTS if seats == 1 else min(max(len(owed) // (4 * seats), 1), MAX_GUESTS)
            return int(host), guests[np.argsort(-debts[guests], kind="stable")][:most].tolist()
    return None
