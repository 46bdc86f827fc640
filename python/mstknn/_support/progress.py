"""Long work: sharing it among cores, showing its progress, and deciding when to save it."""

import datetime
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event, Thread
from typing import TypeVar

from threadpoolctl import threadpool_limits

from mstknn import _core

BAR_DELAY_SECONDS = 0.3  # Shorter stages show nothing.
LOG_SECONDS = (3.0, 30.0)  # The wait for a log file's first line, which doubles up to the second.
CHECKPOINT_SECONDS = (3.0, 60.0)  # The least and the most between checkpoints.
CHECKPOINT_SHARE = 0.025  # Of the time, the most that saving may take.
_FORESEEABLE_SHARE = 0.02  # A search starts slowly, so less says little of the time left.
_WRITE_BYTES_PER_SECOND = 1.5e9  # A guess, until a checkpoint has been timed.

Update = Callable[[float], None]  # Takes the share of a stage that is done.


def unobserved(share: float) -> None:
    """The `update` of work that nobody watches."""


def part_of(update: Update, start: float, width: float) -> Update:
    """The `update` of a step that takes a stage from the share `start` to `start + width`."""
    return lambda share: update(start + width * share)


class Stop(Event):
    """Tells work in other threads to give up. That work takes `check` as its `update`."""

    def check(self, share: float) -> None:
        if self.is_set():
            raise InterruptedError


@contextmanager
def meanwhile(work: Callable[[Update], None]) -> Iterator[None]:
    """Do some work in another thread during a block. An error in the block stops it."""
    stop = Stop()
    with ThreadPoolExecutor(1) as pool:
        try:
            future = pool.submit(work, stop.check)
            yield
            future.result()
        finally:
            stop.set()


class Monitor:
    """Times a run's stages and, if `visible`, shows them."""

    def __init__(self, visible: bool) -> None:
        self.visible = visible
        self.seconds: dict[str, float] = {}

    def say(self, text: str) -> None:
        if self.visible:
            print(text, file=sys.stderr, flush=True)

    @contextmanager
    def stage(self, name: str) -> Iterator[Update]:
        """A stage shows itself from a thread of its own, even while it reports nothing."""
        display = _Display(name)
        if self.visible:
            display.start()
        try:
            yield display.update
        finally:
            display.finished.set()
            if self.visible:
                display.join()
        _core.release_free_memory()
        self.seconds[name] = time.perf_counter() - display.began


class _Display(Thread):
    """A bar in a terminal or notebook, and a line now and then in a log file."""

    def __init__(self, stage: str) -> None:
        super().__init__(daemon=True)
        self.stage, self.share = stage, 0.0
        self.began, self.finished = time.perf_counter(), Event()

    def update(self, share: float) -> None:
        self.share = share

    def run(self) -> None:
        if not (sys.stderr.isatty() or "ipykernel" in sys.modules):
            self._log()
        elif not self.finished.wait(BAR_DELAY_SECONDS):
            self._draw()

    def _log(self) -> None:
        pause, longest = LOG_SECONDS
        while not self.finished.wait(pause):
            share, seconds = self.share, time.perf_counter() - self.began
            state = f"{_clock(seconds)} so far"
            if share >= _FORESEEABLE_SHARE:
                state = f"{share:.0%}, about {_clock(seconds * (1 - share) / share)} left"
            print(f"{self.stage}: {state}", file=sys.stderr, flush=True)
            pause = min(2 * pause, longest)

    def _draw(self) -> None:
        from rich import progress
        from rich.console import Console

        columns = [*progress.Progress.get_default_columns(), progress.TextColumn("left")]
        with progress.Progress(
            *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
        ) as bar:
            task = bar.add_task(f"{self.stage:<8}", total=None)  # It pulses until a share is known.
            while not self.finished.wait(0.1):
                bar.update(task, completed=self.share, total=1 if self.share else None)


def _clock(seconds: float) -> datetime.timedelta:
    return datetime.timedelta(seconds=round(seconds))


class CheckpointTimer:
    """Says when to save work that a kill would lose.

    That is after a fifth of the run so far, within CHECKPOINT_SECONDS, unless saving so often would
    take more than CHECKPOINT_SHARE of the time. `size_bytes` is about what a checkpoint writes. A
    run that began earlier gives its `start` by time.time(), and says if all since then is `saved`.
    """

    def __init__(self, size_bytes: int = 0, start: float | None = None, saved: bool = True) -> None:
        self._start = time.time() if start is None else start
        self._last = time.time() if saved else self._start
        self._cost = size_bytes / _WRITE_BYTES_PER_SECOND

    def seconds_left(self) -> float:
        """Until the next checkpoint is due."""
        least, most = CHECKPOINT_SECONDS
        interval = min(max((self._last - self._start) / 4, least), most)
        return max(self._last + max(interval, self._cost / CHECKPOINT_SHARE) - time.time(), 0)

    def due(self) -> bool:
        return self.seconds_left() == 0

    @contextmanager
    def saving(self) -> Iterator[None]:
        """Wrap the writing of each checkpoint in this."""
        before = time.time()
        yield
        self._last = time.time()
        self._cost = self._last - before


Item = TypeVar("Item")
Result = TypeVar("Result")


def each(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    threads: int,
    update: Update,
    stop: Stop | None = None,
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
