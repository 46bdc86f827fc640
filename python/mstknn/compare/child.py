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
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.progress import Update
from mstknn._support.resources import peak_bytes
from mstknn.clustering.pipeline import cluster
from mstknn.clustering.run import Run
from mstknn.compare.limits import JOB, LABELS, PACE, RESULT
from mstknn.compare.rows import Standardised
from mstknn.engine.budget import Budget
from mstknn.engine.nodes.source import Nodes
from mstknn.engine.settings import GraphSettings
from mstknn.io.expression.opening import open_matrix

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
        for library in job["libraries"]:  # Loading them is no part of a method's time.
            importlib.import_module(library)
        if not (fork := os.fork()):
            _run(job, folder)
        os.write(answers, b"%d\n" % fork)
        os.write(answers, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1]))


def _run(job: dict[str, Any], folder: Path) -> NoReturn:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    method = _method(job, folder)
    pace = np.memmap(folder / PACE, float, "r+")
    pace[0], start = 0, time.perf_counter()
    result: dict[str, object]
    try:
        labels = method(_pace_keeper(pace, start))
        result = {"seconds": time.perf_counter() - start, "peak_bytes": peak_bytes()}
        pace[:] = np.inf, 0
        np.save(folder / LABELS, labels)
    except InputError as error:
        result = {"problem": f"refused: {error}"}
    (folder / RESULT).write_text(json.dumps(result))
    os._exit(0)  # Unloading the libraries would take longer than many a method.


def _method(job: dict[str, Any], folder: Path) -> Callable[[Update], np.ndarray]:
    source, options, threads = job["source"], job["options"], job["threads"]

    def ours(_: Update) -> np.ndarray:
        markers = {f"marker{place}": values for place, values in enumerate(source["markers"])}
        with cluster(
            source["rows"],
            pd.DataFrame(markers).reset_index(names="sample") if markers else None,
            markers=list(markers),
            transform="none",  # The parent has transformed the values, and checked their scale.
            ops=source["ops"],
            threads=threads,
            memory=Budget(job["memory_bytes"]),
            progress=False,
            out=folder / "run.h5",
            **job["distance"],
            **options,
        ) as run:
            return run.labels

    if job["function"] is None:
        return ours
    module, name = job["function"].rsplit(".", 1)
    function = getattr(importlib.import_module(module), name)

    def peer(update: Update) -> np.ndarray:
        rows = Standardised(_nodes(source), GraphSettings(**job["distance"]), threads)
        return function(rows, update=update, **options)

    return peer


def _nodes(source: dict[str, Any]) -> Nodes:
    if "store" in source:
        return Run(Path(source["store"])).nodes  # It stays open until the process ends.
    base = open_matrix(source["rows"]).rows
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
