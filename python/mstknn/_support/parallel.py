"""Independent pieces of an analysis, on all cores."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from typing import TypeVar

from threadpoolctl import threadpool_limits

from mstknn._support.progress import Update

Item = TypeVar("Item")
Result = TypeVar("Result")


def each(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    threads: int,
    update: Update,
    stop: Event | None = None,
) -> list[Result]:
    """The results in the items' order. It pays where `work` releases the interpreter lock.

    BLAS is held to one thread meanwhile, so results do not depend on `threads`. After Ctrl-C or
    an error, running items are waited for. `stop` is set first, so that long ones can give up.
    """
    results = []
    with threadpool_limits(1), ThreadPoolExecutor(threads) as pool:
        try:
            for result in pool.map(work, items):
                results.append(result)
                update(len(results) / len(items))
        finally:
            if stop:
                stop.set()
            pool.shutdown(cancel_futures=True)
    return results
