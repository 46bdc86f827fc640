"""Running each method in a process of its own, which is stopped at its time or memory limit.

A helper interpreter imports the libraries once, and forks for each method. Unlike the processes of
multiprocessing, it never runs the caller's script again, so it works from any script or notebook.
A fork sends its process id, then each share of its work that is done, and last its `Trial`.
"""

import importlib.util
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn

import numpy as np
import psutil

from mstknn._support.messages import InputError
from mstknn._support.progress import Update
from mstknn._support.resources import format_bytes, peak_bytes

HOPELESS = 2  # A method that heads for this many times its limit is stopped early,
LEAST_SECONDS_TO_JUDGE = 3  # once its pace has been watched for so long.
_STARTING_SECONDS = 120
_POLL_SECONDS = 0.02
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; import mstknn.compare.limits as m; m.serve()"


@dataclass(frozen=True)
class Method:
    """One run of a function that takes the standardised rows and `update`, and gives labels."""

    name: str
    function: Callable[..., np.ndarray]
    library: str = "numpy"  # Loading it is no part of the method's time.
    needed_bytes: int = 0  # What it is known to need at the least.
    needed_rows: int = 0
    remark: str = ""


@dataclass(frozen=True)
class Trial:
    """What became of a method. If it gave no labels, the note says why."""

    note: str = ""
    labels: np.ndarray | None = None
    seconds: float = np.nan
    peak_bytes: float = np.nan


@dataclass(frozen=True)
class Limits:
    """What each method may take."""

    seconds: float
    memory_bytes: int

    def why_not_started(self, method: Method, rows: int) -> str:
        """Empty if the method is worth trying on that many rows."""
        if not importlib.util.find_spec(library := method.library.partition(".")[0]):
            remedy = 'In your copy of mstknn, run: pip install ".[compare]"'
            return f"skipped: it needs {library}. {remedy}"
        if method.needed_rows > rows:
            return f"skipped: there are only {rows:,} rows"
        if method.needed_bytes > self.memory_bytes:
            needed, limit = map(format_bytes, (method.needed_bytes, self.memory_bytes))
            return f"stopped: would need {needed}, and the memory limit is {limit}"
        return ""

    def why_stopped(self, seconds: float, used_bytes: float, foreseen_seconds: float = 0) -> str:
        """Empty if the method may go on."""
        if used_bytes > self.memory_bytes:
            return f"stopped at the memory limit of {format_bytes(self.memory_bytes)}"
        if seconds > self.seconds:
            return f"stopped at the time limit of {self.seconds:,g} s"
        if foreseen_seconds > HOPELESS * self.seconds:
            about = _duration(foreseen_seconds)
            return f"stopped: would take about {about}, and the time limit is {self.seconds:,g} s"
        return ""


def foreseen_end(first: tuple[float, float], latest: tuple[float, float]) -> float:
    """In seconds, from the pace between two reports of (seconds, share); 0 if it is too soon."""
    seconds, gained = latest[0] - first[0], latest[1] - first[1]
    if seconds < LEAST_SECONDS_TO_JUDGE or gained <= 0:
        return 0
    return latest[0] + (1 - latest[1]) * seconds / gained


def _duration(seconds: float) -> str:
    """In the largest unit of which there are at least two."""
    units = {"days": 86400, "h": 3600, "min": 60}
    unit = next((unit for unit, size in units.items() if seconds >= 2 * size), "s")
    return f"{seconds / units.get(unit, 1):,.0f} {unit}"


class Runner:
    """Runs methods one after another, on the rows that `load` gives. Close it to end the helper."""

    def __init__(self, limits: Limits, threads: int, load: Callable[[], Any]) -> None:
        self._limits, self._threads, self._load = limits, threads, load
        self._helper: subprocess.Popen[bytes] | None = None

    def run(self, method: Method, update: Update) -> Trial:
        if self._helper is None:
            self._start_helper()
        try:
            self._connection.send((method, self._load))
            trial = self._watch(update)
        except (EOFError, ConnectionError):
            trial = Trial("failed: its process ended without an answer")
        if trial.labels is None:
            self.close()  # The fork may still be running.
        return trial

    def close(self) -> None:
        if self._helper is not None:
            with self._helper, suppress(ProcessLookupError, PermissionError):  # It may have ended.
                os.killpg(self._helper.pid, signal.SIGKILL)
            self._connection.close()
            self._helper = None

    def _start_helper(self) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            self._helper = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, *filter(None, map(str, sys.path))],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                env=os.environ | dict.fromkeys(_THREAD_VARIABLES, str(self._threads)),
                start_new_session=True,  # Ctrl-C is this process's to handle.
            )

    def _watch(self, update: Update) -> Trial:
        connection, limits = self._connection, self._limits
        if not connection.poll(_STARTING_SECONDS):
            return Trial(f"failed: it had not started after {_STARTING_SECONDS} s")
        fork, start = connection.recv(), time.perf_counter()
        first_report, share, foreseen, used_bytes = None, 0.0, 0.0, 0
        while True:
            message = connection.recv() if connection.poll(_POLL_SECONDS) else None
            seconds = time.perf_counter() - start
            if isinstance(message, Trial):  # It may have passed a limit between two looks.
                problem = limits.why_stopped(message.seconds, message.peak_bytes)
                return Trial(problem) if problem else message
            if message is not None:
                share, first_report = message, first_report or (seconds, message)
                foreseen = foreseen_end(first_report, (seconds, share))
            with suppress(psutil.Error):  # It may just have ended.
                used_bytes = psutil.Process(fork).memory_info().rss
            if problem := limits.why_stopped(seconds, used_bytes, foreseen):
                return Trial(problem)
            update(max(share, seconds / limits.seconds))


def serve() -> None:
    """The helper. It computes nothing and starts no thread pool, so that it is safe to fork."""
    logging.getLogger("mstknn").disabled = True  # The parent has made the notes.
    sys.modules["matplotlib"] = None  # type: ignore[assignment]  # Or igraph would load it.
    connection = Connection(0)
    while True:
        method, load = connection.recv()
        with suppress(ImportError):  # The method will report it.
            importlib.import_module(method.library)
        if not (fork := os.fork()):
            _run_in_fork(method, load, connection)
        if status := os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1]):
            connection.send(Trial(f"failed: exit status {status}"))


def _run_in_fork(method: Method, load: Callable[[], Any], parent: Connection) -> NoReturn:
    def end_with_parent() -> None:
        parent.poll(None)  # It sends nothing while it waits, so this means that it is gone.
        os._exit(0)

    parent.send(os.getpid())
    threading.Thread(target=end_with_parent, daemon=True).start()
    start = time.perf_counter()
    try:
        labels = method.function(load(), update=parent.send)
        parent.send(Trial(method.remark, labels, time.perf_counter() - start, peak_bytes()))
    except InputError as error:
        parent.send(Trial(f"refused: {error}"))
    except Exception as error:
        parent.send(Trial(f"failed: {type(error).__name__}: {error}"))
    os._exit(0)  # Unloading the libraries would take longer than many a method.
