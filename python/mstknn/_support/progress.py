"""Progress on standard error: a bar in a terminal, and a line now and then in a log file."""

import datetime
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from mstknn import _core

BAR_DELAY_SECONDS = 0.3  # Shorter stages show nothing.
LOG_INTERVAL_SECONDS = 30.0

Update = Callable[[float], None]  # Takes the share of a stage that is done.


class Monitor:
    """Times a run's stages and, if `visible`, shows them. Used from one thread only."""

    def __init__(self, visible: bool) -> None:
        self.visible = visible
        self.seconds: dict[str, float] = {}

    def say(self, text: str) -> None:
        if self.visible:
            print(text, file=sys.stderr, flush=True)

    @contextmanager
    def stage(self, name: str) -> Iterator[Update]:
        start = last_shown = time.perf_counter()
        bar: Any = None

        def update(share: float) -> None:
            nonlocal bar, last_shown
            now = time.perf_counter()
            if not self.visible or now - start < BAR_DELAY_SECONDS:
                return
            if sys.stderr.isatty() or "ipykernel" in sys.modules:
                bar = bar or cleanup.enter_context(_bar(name, share))
                bar.update(bar.task_ids[0], completed=share)
            elif now - last_shown >= LOG_INTERVAL_SECONDS and share > 0:
                left = datetime.timedelta(seconds=round((now - start) * (1 - share) / share))
                self.say(f"{name}: {share:.0%}, about {left} left")
                last_shown = now

        with ExitStack() as cleanup:
            yield update
        _core.release_free_memory()
        self.seconds[name] = time.perf_counter() - start


def _bar(name: str, share: float) -> Any:
    from rich import progress
    from rich.console import Console

    columns = [*progress.Progress.get_default_columns(), progress.TextColumn("left")]
    bar = progress.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    )
    bar.add_task(f"{name:<8}", total=1, completed=share)  # type: ignore[arg-type]
    return bar
