"""Nodes as unit vectors, whose dot products are their correlations."""

import inspect
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import h5py
import numpy as np

from mstknn import _core
from mstknn._support.messages import InputError
from mstknn._support.paths import open_hdf5
from mstknn._support.resources import thread_count
from mstknn.clustering.run import Run
from mstknn.engine.chunks import chunks, ids_of
from mstknn.engine.graph.blocks import Encoded
from mstknn.engine.graph.job import rows_first
from mstknn.engine.graph.plan import check_disk, check_limits
from mstknn.engine.nodes.source import Nodes
from mstknn.engine.settings import GraphSettings
from mstknn.io.expression.arrays import sliceable
from mstknn.io.expression.rows import as_rows
from mstknn.study.loading import read_study
from mstknn.study.study import Study

MOST_HELD_BYTES = 512 << 20
_COMMON = {
    "metric": 'The correlation: "spearman" or "pearson". A Run brings its own.',
    "signed": "Keep a row and its opposite apart. A Run brings its own.",
    "seed": "The same seed gives the same result.",
    "threads": "How many threads to use; by default one for each core.",
    "update": "A function that is called now and then with the share of the work that is done.",
}

F = TypeVar("F", bound=Callable[..., Any])


def with_common_parameters(function: F) -> F:
    """Adds to a docstring the parameters that all methods and scores take."""
    head, returns, tail = inspect.cleandoc(function.__doc__ or "").partition("\n\nReturns\n")
    taken = inspect.signature(function).parameters
    lines = [f"\n{name}\n    {text}" for name, text in _COMMON.items() if name in taken]
    function.__doc__ = head + "".join(lines) + returns + tail
    return function


class Standardised:
    """The nodes that vary and are finite, made on demand. A *place* counts among those only."""

    def __init__(self, nodes: Nodes, settings: GraphSettings, threads: int | None = None) -> None:
        check_limits(nodes)
        if settings.metric == "cosine":
            raise InputError('The other methods go by correlation. Use `metric="pearson"`.')
        self.nodes, self.metric = nodes, settings.metric
        self.signed, self.absolute = settings.signed, not settings.signed
        self.samples, self.threads = nodes.samples, thread_count(threads)
        every = map(ids_of, chunks(nodes.size, 8 * self.samples))
        self.ids = np.concatenate([ids[nodes.live(ids, self.threads)] for ids in every])
        settings.list_length(len(self.ids))
        self._held: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def spans(self) -> Iterator[slice]:
        return chunks(len(self), 8 * self.samples)

    def encoded(self, places: slice | np.ndarray) -> Encoded:
        """The engine's integer vectors, for ascending places."""
        ids = self.ids[places]
        encoded = Encoded.empty(len(ids), self.samples)
        for part, numbering, rows, local in self.nodes.pieces(ids):
            _core.encode(numbering, rows, local, self.metric, encoded[part], self.threads)
        return encoded

    def read(self, places: slice | np.ndarray = slice(None)) -> np.ndarray:
        """(places, samples) float32, for ascending places. It must not be changed."""
        if self._held is not None:
            return self._held[places]
        wanted = np.arange(*places.indices(len(self))) if isinstance(places, slice) else places
        rows = np.empty((len(wanted), self.samples), np.float32)
        for span in chunks(len(wanted), 8 * self.samples):
            encoded = self.encoded(wanted[span])
            rows[span] = encoded.vectors / np.sqrt(encoded.squares)[:, None]
        return rows

    def hold(self) -> None:
        """Keep the rows for repeated passes, unless they are too many."""
        if 4 * len(self) * self.samples <= MOST_HELD_BYTES:
            self._held = self.read()

    def sample(self, most: int, rng: np.random.Generator) -> np.ndarray:
        """All rows, or that many of them, as a new array."""
        return self.read(np.sort(rng.choice(len(self), min(most, len(self)), replace=False)))

    def by_node(self, clusters: np.ndarray) -> np.ndarray:
        """From a cluster for each place, a label for each node: from 0 without gaps, or -1."""
        labels = np.full(self.nodes.size, -1, np.int32)
        used = np.bincount(clusters + 1, minlength=1) > 0
        used[0] = False
        labels[self.ids] = (used.cumsum(dtype=np.int32) - 1)[clusters + 1]
        return labels

    @contextmanager
    def saved(self) -> Iterator[Callable[[], "Standardised"]]:
        """Keep the matrix in a temporary file. Another process reads it by the given function."""
        nodes, (height, width) = self.nodes, self.nodes.base.shape
        with tempfile.TemporaryDirectory(prefix="mstknn-") as folder:
            check_disk([(Path(folder), 8 * height * width)])
            with h5py.File(path := Path(folder, "rows.h5"), "w", locking=False) as file:
                matrix = file.create_dataset("rows", (height, width), float)
                for span in chunks(height, 8 * width):
                    matrix[span] = nodes.base.read(span.start, span.stop)
            distance = GraphSettings(metric=self.metric, signed=self.signed)
            yield partial(_read, path, nodes.markers, nodes.numbering.ops, distance, self.threads)


def _read(
    path: Path, markers: np.ndarray, ops: tuple[str, ...], distance: GraphSettings, threads: int
) -> Standardised:
    rows = as_rows(open_hdf5(path)["rows"])  # It stays open until the process ends.
    return Standardised(Nodes(rows, markers, ops), distance, threads)


def standardised(
    X: Any, metric: str = "spearman", signed: bool = False, threads: int | None = None
) -> Standardised:
    """The rows of a matrix or file, none dropped; or a Run's nodes, under its own distance."""
    if isinstance(X, Standardised):
        return X
    if isinstance(X, Run):
        settings = GraphSettings(metric=X.parameters["metric"], signed=X.parameters["signed"])
        return Standardised(X.nodes, settings, threads)
    settings = GraphSettings(metric=metric, signed=signed)
    X = read_study(X) if isinstance(X, str | os.PathLike) else X
    X = X.expression if isinstance(X, Study) else X
    return Standardised(Nodes(as_rows(sliceable(rows_first(X)))), settings, threads)
