"""Clocks and memory gauges for the benchmarks."""

import re
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

from mstknn._support.resources import thread_count

Row = dict[str, object]

_PRINT_PEAK = """
import atexit
from mstknn._support.resources import peak_bytes
atexit.register(lambda: print(peak_bytes()))
"""


def threads() -> int:
    return thread_count(None)


@dataclass(frozen=True)
class Selection:
    """Which inputs were asked for. Says which one is running, since some take minutes."""

    pattern: str

    def __contains__(self, name: str) -> bool:
        wanted = re.search(self.pattern, name) is not None
        if wanted:
            print(f"... {name}", file=sys.stderr, flush=True)
        return wanted


def best_seconds(action: Callable[[], object], budget_seconds: float = 4) -> float:
    """The fastest of as many runs as start within the budget, up to 25."""
    times: list[float] = []
    while sum(times) < budget_seconds and len(times) < 25:
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return min(times)


def run_python(code: str, *arguments: object) -> tuple[float, int, str]:
    """The wall seconds, peak resident MiB and output of a script. Linux only."""
    start = time.perf_counter()
    command = [sys.executable, "-c", _PRINT_PEAK + code, *map(str, arguments)]
    printed, _, peak = subprocess.check_output(command, text=True).rstrip().rpartition("\n")
    return time.perf_counter() - start, int(peak) >> 20, printed


def run_command(*arguments: object) -> tuple[float, int]:
    """The wall seconds and peak resident MiB of an mstknn command."""
    return run_python("from mstknn.cli import main; main()", *arguments)[:2]
