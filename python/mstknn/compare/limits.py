"""Running one method in a child process, which is stopped at its time or memory limit.

The child is a fresh interpreter that imports only mstknn. Unlike multiprocessing, that never runs
the caller's script again and pickles nothing, so it works from any script or notebook. The two
share a folder, which holds the files named below.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from mstknn._support.progress import Update
from mstknn._support.resources import format_bytes

JOB, RESULT, LABELS, LOG = "job.json", "result.json", "labels.npy", "log.txt"
# Two float64: the share done (NaN before the start, inf after the end), and seconds foreseen.
PACE = "pace"
HOPELESS = 2  # A method that heads for this many times its limit is stopped early.
_STARTING_SECONDS = 120
_POLL_SECONDS = 0.02
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_PROGRAM = (
    "import sys; folder, *sys.path[:] = sys.argv[1:]; "
    "from mstknn.compare.child import main; main(folder)"
)


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory_bytes: int

    def too_slow(self, foreseen_seconds: float | None = None) -> str:
        if foreseen_seconds is None:
            return f"stopped at the time limit of {self.seconds:,g} s"
        return (
            f"stopped: would take about {duration(foreseen_seconds)}, "
            f"and the time limit is {self.seconds:,g} s"
        )

    def too_large(self, needed_bytes: int | None = None) -> str:
        limit = format_bytes(self.memory_bytes)
        if needed_bytes is None:
            return f"stopped at the memory limit of {limit}"
        return f"stopped: would need {format_bytes(needed_bytes)}, and the memory limit is {limit}"


@dataclass(frozen=True)
class Outcome:
    """Labels, or else the `problem` that says why there are none."""

    labels: np.ndarray | None = None
    seconds: float = np.nan
    peak_bytes: float = np.nan
    problem: str = ""


def duration(seconds: float) -> str:
    """In the largest unit of which there are at least two."""
    units = {"days": 86400, "h": 3600, "min": 60}
    unit = next((unit for unit, size in units.items() if seconds >= 2 * size), "s")
    return f"{seconds / units.get(unit, 1):,.0f} {unit}"


def run_within(limits: Limits, job: Mapping[str, Any], folder: Path, update: Update) -> Outcome:
    """Run the job that `child.main` reads, in an empty folder."""
    (folder / JOB).write_text(json.dumps(job))
    np.array([np.nan, 0]).tofile(folder / PACE)
    threads = dict.fromkeys(_THREAD_VARIABLES, str(job["threads"]))
    with (
        (folder / LOG).open("wb") as log,
        subprocess.Popen(
            [sys.executable, "-c", _PROGRAM, str(folder), *filter(None, map(str, sys.path))],
            stdin=subprocess.PIPE,  # The child ends when this closes, however this process dies.
            stdout=log,
            stderr=log,
            env=os.environ | threads,
            start_new_session=True,  # Ctrl-C is this process's to handle.
        ) as child,
    ):
        try:
            stopped = _watch(child, limits, folder / PACE, update)
        finally:
            child.kill()
            child.wait()
    if stopped:
        return Outcome(problem=stopped)
    if child.returncode:
        said = (folder / LOG).read_text(errors="replace").strip().splitlines()
        reason = said[-1] if said and child.returncode > 0 else f"exit status {child.returncode}"
        return Outcome(problem=f"failed: {reason}")
    outcome = Outcome(**json.loads((folder / RESULT).read_text()))
    if outcome.problem:
        return outcome
    # It may have passed a limit between two looks.
    if outcome.peak_bytes > limits.memory_bytes:
        return Outcome(problem=limits.too_large())
    if outcome.seconds > limits.seconds:
        return Outcome(problem=limits.too_slow())
    return Outcome(np.load(folder / LABELS), outcome.seconds, outcome.peak_bytes)


def _watch(child: subprocess.Popen, limits: Limits, pace: Path, update: Update) -> str:
    """Wait for the child to end, or return the reason why it must be stopped."""
    process = psutil.Process(child.pid)
    launched = started = time.perf_counter()
    while child.poll() is None:
        now, (share, foreseen) = time.perf_counter(), np.fromfile(pace)
        with suppress(psutil.Error):  # It may just have ended.
            if process.memory_info().rss > limits.memory_bytes:
                return limits.too_large()
        if np.isnan(share):
            started = now
            if now - launched > _STARTING_SECONDS:
                return f"failed: it had not started after {_STARTING_SECONDS} s"
        if now - started > limits.seconds and share < np.inf:
            return limits.too_slow()
        if foreseen > HOPELESS * limits.seconds:
            return limits.too_slow(foreseen)
        update(min(np.fmax(share, (now - started) / limits.seconds), 1))
        time.sleep(_POLL_SECONDS)
    return ""
