"""Running tasks on the workers of a dask.distributed cluster.

Only small messages pass through Dask. Workers read blocks from the scratch folder and save lists
to it, so it must be at the same path for all of them. Tasks can be repeated, which makes it safe
for Dask to rerun those of a worker that died.
"""

import os
import threading
from collections.abc import Hashable, Sequence
from concurrent.futures import Future
from typing import Any

from mstknn import __version__, _core
from mstknn._support.messages import InputError
from mstknn._support.resources import available_bytes, resident_bytes
from mstknn.engine.budget import DEFAULT_SHARE, Budget
from mstknn.engine.graph.backends import Backend, choose_backends
from mstknn.engine.graph.plan import Capacity
from mstknn.engine.graph.scratch import Scratch
from mstknn.engine.graph.search import Task

_one_task_a_worker = threading.Lock()  # A task takes all the worker's threads and its budget.


class DaskWorkers:
    """A Dask cluster's workers, however many come and go."""

    def __init__(
        self, client: Any, device: str, budget: Budget, samples: int, q: int, say: Any
    ) -> None:
        self.client, self.device = client, device
        if not hasattr(client, "get_executor"):
            raise InputError(f"`client` must be a dask.distributed.Client, not {client!r}.")
        if not client.nthreads():
            say("Waiting for the first Dask worker.")
            client.wait_for_workers(1)
        try:
            workers = list(client.run(_survey, device, budget.limit, samples, q).values())
        except ImportError as error:
            raise InputError(f"A Dask worker lacks a package: {error}. Install it.") from error
        if others := {worker["version"] for worker in workers} - {__version__}:
            raise InputError(f"A Dask worker has mstknn {others.pop()}. Install {__version__}.")
        devices = sorted({worker["description"] for worker in workers})
        self.description = f"{len(workers)} Dask workers: {' and '.join(devices)}"
        self.capacity = Capacity(
            workers=len(workers),
            remote_room=max(min(worker["room"] for worker in workers), 1),
            block_limit=min(filter(None, (worker["limit"] for worker in workers)), default=None),
            threads=max(worker["threads"] for worker in workers),
            exact=all(worker["exact"] for worker in workers),
            needs_audit=any(worker["needs_audit"] for worker in workers),
        )

    def check_access(self, scratch: Scratch) -> None:
        blind = [name for name, sees in self.client.run(_sees, scratch).items() if not sees]
        if blind:
            raise InputError(
                f"The Dask worker {blind[0]} cannot write to {scratch.folder}. Give `scratch` a "
                "folder on a file system that all the workers share."
            )

    def present(self) -> Sequence[Hashable]:
        return list(self.client.nthreads())

    def submit(self, worker: Hashable, task: Task) -> Future[None]:
        pool = self.client.get_executor(workers=[worker], allow_other_workers=True, pure=False)
        future: Future[None] = pool.submit(_run_task, task, self.device)
        return future


def _backend(device: str, worker: Any) -> Backend:
    return choose_backends(device, worker.state.nthreads)[0]


def _survey(device: str, limit: int | None, samples: int, q: int, dask_worker: Any) -> dict:
    backend = _backend(device, dask_worker)
    # Dask pauses a worker, and then kills it, well before its memory limit.
    own_limit = dask_worker.memory_manager.memory_limit or available_bytes()
    ceiling = min(limit or own_limit, int(DEFAULT_SHARE * own_limit))
    return {
        "version": __version__,
        "description": backend.description,
        "room": min(ceiling - resident_bytes(), available_bytes()),
        "limit": backend.block_limit(samples, q, 2),
        "threads": backend.threads,
        "exact": backend.exact,
        "needs_audit": backend.needs_audit,
    }


def _sees(scratch: Scratch) -> bool:
    return scratch.folder is not None and os.access(scratch.folder, os.R_OK | os.W_OK)


def _run_task(task: Task, device: str) -> None:
    from distributed import get_worker

    with _one_task_a_worker:
        task.run(_backend(device, get_worker()))
        _core.release_free_memory()
