"""Running each method in a process of its own, which is stopped at its time or memory limit.

A helper interpreter imports the libraries once, and forks for each method. Unlike multiprocessing,
that never runs the caller's script again and pickles nothing, so it works from any script or
notebook. It is sent the name of a folder with the files named below, and answers with two lines:
the process id of the fork, and then its exit status.
"""

import json
import os
import select
import signal
import subprocess
import sys
import tempfile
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
_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; from mstknn.compare.child import main; main()"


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
class Trial:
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


class Runner:
    """Runs jobs one after another. Close it to end the helper."""

    def __init__(self, limits: Limits, threads: int, folder: Path) -> None:
        self.limits, self._threads, self._folder = limits, threads, folder
        self._helper: subprocess.Popen[bytes] | None = None

    def run(self, job: Mapping[str, Any], update: Update) -> Trial:
        """Run a job as `child` reads it."""
        with tempfile.TemporaryDirectory(dir=self._folder) as name:
            work = Path(name)
            (work / JOB).write_text(json.dumps(job))
            np.array([np.nan, 0]).tofile(work / PACE)
            problem = "interrupted"
            try:
                problem = self._watch(work, update)
            finally:
                if problem:
                    self.close()
            return Trial(problem=problem) if problem else self._trial(work)

    def close(self) -> None:
        if self._helper is not None:
            with self._helper, suppress(ProcessLookupError, PermissionError):  # It may have ended.
                os.killpg(self._helper.pid, signal.SIGKILL)
            self._helper = None

    def _started(self) -> subprocess.Popen[bytes]:
        if self._helper is None:
            with (self._folder / LOG).open("wb") as log:
                self._helper = subprocess.Popen(
                    [sys.executable, "-c", _PROGRAM, *filter(None, map(str, sys.path))],
                    bufsize=0,
                    stdin=subprocess.PIPE,  # It ends when this closes, however this process dies.
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env=os.environ | dict.fromkeys(_THREAD_VARIABLES, str(self._threads)),
                    start_new_session=True,  # Ctrl-C is this process's to handle.
                )
        return self._helper

    def _watch(self, work: Path, update: Update) -> str:
        """Wait for the job to end. Returns why it failed or must be stopped, if so."""
        helper, limits, fork = self._started(), self.limits, None
        assert helper.stdin
        assert helper.stdout
        helper.stdin.write(json.dumps(str(work)).encode() + b"\n")
        launched = started = time.perf_counter()
        while True:
            if select.select([helper.stdout], [], [], _POLL_SECONDS)[0]:
                line = helper.stdout.readline()
                if fork or not line:
                    return self._failure(int(line or 1))
                fork = int(line)
            now, (share, foreseen) = time.perf_counter(), np.fromfile(work / PACE)
            with suppress(psutil.Error):  # It may just have ended.
                if fork and psutil.Process(fork).memory_info().rss > limits.memory_bytes:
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

    def _failure(self, status: int) -> str:
        if not status:
            return ""
        said = (self._folder / LOG).read_text(errors="replace").strip().splitlines()
        return f"failed: {said[-1] if said and status > 0 else f'exit status {status}'}"

    def _trial(self, work: Path) -> Trial:
        trial = Trial(**json.loads((work / RESULT).read_text()))
        if trial.problem:
            return trial
        # It may have passed a limit between two looks.
        if trial.peak_bytes > self.limits.memory_bytes:
            return Trial(problem=self.limits.too_large())
        if trial.seconds > self.limits.seconds:
            return Trial(problem=self.limits.too_slow())
        return Trial(np.load(work / LABELS), trial.seconds, trial.peak_bytes)
