"""The helper's side of `limits.Runner`: each method timed and measured in a fork."""

import importlib
import json
import logging
import os
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NoReturn

import numpy as np

from mstknn._support.errors import InputError
from mstknn._support.paths import open_hdf5
from mstknn._support.progress import Update
from mstknn._support.resources import peak_bytes
from mstknn.compare.limits import JOB, LABELS, PACE, RESULT
from mstknn.compare.rows import Standardised
from mstknn.engine.nodes.source import Nodes
from mstknn.engine.settings import GraphSettings
from mstknn.io.expression.rows import as_rows

_LEAST_SECONDS_TO_JUDGE = 3


def main() -> None:
    """This process computes nothing and starts no thread pool, so that it is safe to fork."""
    logging.getLogger("mstknn").disabled = True  # The parent has made the notes.
    sys.modules["matplotlib"] = None  # type: ignore[assignment]  # Or igraph would load it.
    answers = os.dup(1)
    os.dup2(2, 1)  # What a library prints goes to the log.
    for line in sys.stdin:
        folder = Path(json.loads(line))
        job = json.loads((folder / JOB).read_text())
        # Loading the method and its libraries is no part of its time.
        method = resolve_name(job["function"])
        for library in job["libraries"]:
            importlib.import_module(library)
        if not (fork := os.fork()):
            _run(method, job, folder)
        os.write(answers, b"%d\n" % fork)
        os.write(answers, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1]))


def _run(method: Callable[..., np.ndarray], job: dict[str, Any], folder: Path) -> NoReturn:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    distance = GraphSettings(**job["distance"])
    pace = np.memmap(folder / PACE, float, "r+")
    pace[0], start = 0, time.perf_counter()
    result: dict[str, object]
    try:
        rows = Standardised(_nodes(job["source"]), distance, job["threads"])
        labels = method(rows, update=_pace_keeper(pace, start), **job["options"])
        result = {"seconds": time.perf_counter() - start, "peak_bytes": peak_bytes()}
        pace[:] = np.inf, 0
        np.save(folder / LABELS, labels)
    except InputError as error:
        result = {"problem": f"refused: {error}"}
    (folder / RESULT).write_text(json.dumps(result))
    os._exit(0)  # Unloading the libraries would take longer than many a method.


def _nodes(source: dict[str, Any]) -> Nodes:
    base = as_rows(open_hdf5(source["rows"])["rows"])  # It stays open until the process ends.
    return Nodes(base, np.reshape(source["markers"], (-1, base.shape[1])), tuple(source["ops"]))


def _pace_keeper(pace: np.ndarray, start: float) -> Update:
    """Foresees the end from the pace since the first report, which leaves setting up aside."""
    first: list[float] = []

    def update(share: float) -> None:
        now = time.perf_counter()
        first[:] = first or (now, share)
        seconds, gained = now - first[0], share - first[1]
        pace[0] = share
        if seconds >= _LEAST_SECONDS_TO_JUDGE and gained > 0:
            pace[1] = now - start + (1 - share) * seconds / gained

    return update


def _end_with_parent() -> None:
    os.read(0, 1)
    os._exit(1)
