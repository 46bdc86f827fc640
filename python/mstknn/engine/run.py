"""A finished result, read from its store as it is needed."""

import json
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from mstknn.engine.chunks import chunks, ids_of
from mstknn.engine.forest import COLUMNS, cut_forest
from mstknn.engine.names import Names
from mstknn.engine.output import FilePath, check_output, explaining_full_disk, publishing
from mstknn.engine.plan import check_disk, check_memory
from mstknn.engine.progress import Monitor
from mstknn.engine.resources import Budget, thread_count
from mstknn.engine.settings import CutSettings, positive_int
from mstknn.engine.store import Store
from mstknn.errors import InputError


class LazyRows:
    """A stored (nodes, q) array. Indexing it, as one would NumPy's, reads only those rows."""

    def __init__(self, run: "Run", name: str) -> None:
        self._run, self._name = run, name
        self.shape, self.dtype = self._stored.shape, self._stored.dtype

    @property
    def _stored(self) -> Any:
        return self._run.store.file[self._name]

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getitem__(self, key: Any) -> Any:
        rows, *columns = key if isinstance(key, tuple) else (key,)
        if rows is Ellipsis:
            return self._stored[:][key]
        if isinstance(rows, slice) and (rows.step or 1) > 0:
            return self._stored[rows][:, *columns]
        if isinstance(rows, slice):
            rows = np.arange(*rows.indices(len(self)))
        rows = np.asarray(rows)
        if rows.dtype == bool and rows.shape == (len(self),):
            rows = np.flatnonzero(rows)
        # Ids are checked, so the -1 of a node that was left out never reads as the last row.
        wanted, places = np.unique(self._run.nodes.numbering.checked(rows), return_inverse=True)
        return self._stored[wanted][places.reshape(rows.shape), *columns]

    def __iter__(self) -> Iterator[np.ndarray]:
        for span in chunks(len(self), 4 * self.shape[1]):
            yield from self[span]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __repr__(self) -> str:
        return f"<stored {self._name}: {self.shape[0]:,} x {self.shape[1]} {self.dtype}>"


class Run:
    """The graph, forest and clusters of one run. Closing it deletes a temporary store.

    Wherever a node is asked for, give its id or the name of a marker, feature or pair.
    """

    def __init__(
        self,
        path: Path,
        temporary: tempfile.TemporaryDirectory | None = None,
        threads: int | None = None,
    ) -> None:
        self.path = path
        self._temporary, self._threads = temporary, thread_count(threads)
        self._store = Store.open(path)
        self.nodes = self.store.nodes()
        self.parameters = self.store.parameters
        self.markers = self.store.texts("input/marker_names")
        self.sample_ids = self.store.texts("input/sample_ids")
        attributes = self.store.file.attrs
        self.n_nodes = self.nodes.size
        self.n_left_out = self.n_nodes - int(attributes["live_nodes"])
        self.n_clusters = int(attributes["clusters"])
        self.largest_cluster = int(attributes["largest_cluster"])
        self.seconds: dict[str, float] = json.loads(attributes["seconds"])

    @property
    def store(self) -> Store:
        if not self._store.file:
            raise InputError(f"This run is closed. Open {self.path} again to read it.")
        return self._store

    @property
    def neighbors(self) -> LazyRows:
        """(nodes, q) int32: each node's neighbours, nearest first; -1 for a node left out."""
        return LazyRows(self, "graph/neighbors")

    @property
    def distances(self) -> LazyRows:
        """(nodes, q) float32: the distances to them; NaN for a node left out."""
        return LazyRows(self, "graph/distances")

    @cached_property
    def labels(self) -> np.ndarray:
        """(nodes,) int32: each node's cluster; -1 for a node left out."""
        return self.store.file["labels"][:]

    @property
    def forest(self) -> pd.DataFrame:
        """The spanning forest in order: nodes a < b, their distance, and the edge's rank."""
        return pd.DataFrame({name: self.store.file["forest"][name][:] for name in COLUMNS})

    def names(self, ids: Any) -> Any:
        """The nodes' names as a list, or one name for one id."""
        names = self._names.of(self.nodes.numbering.checked(ids))
        return names if np.ndim(ids) else names[0]

    def values(self, ids: Any) -> np.ndarray:
        """(ids, samples) float64, or (samples,) for one id."""
        self.store  # noqa: B018 - Raises if the run is closed.
        wanted, places = np.unique(self.nodes.numbering.checked(ids), return_inverse=True)
        return self.nodes.values(wanted, self._threads)[places.reshape(np.shape(ids))]

    def id_of(self, node: str | int) -> int:
        """The id of a marker, feature or pair."""
        return self._names.find(node)

    def top(self, node: str | int, n: int = 25) -> pd.DataFrame:
        """The n other nodes with the largest Spearman |rho| to a node, each with its cluster."""
        target = self._live_id(node)
        everyone = (ids_of(span) for span in chunks(self.n_nodes, 32))
        return self._ranked(target, (ids[ids != target] for ids in everyone), positive_int("n", n))

    def cluster_of(self, node: str | int, n: int | None = None) -> pd.DataFrame:
        """The members of a node's cluster by Spearman |rho| to it; only the first n if given."""
        target = self._live_id(node)
        spans = chunks(self.n_nodes, 32)
        members = (ids_of(span)[self.labels[span] == self.labels[target]] for span in spans)
        return self._ranked(target, members, positive_int("n", n))

    def recut(
        self,
        *,
        k: int | None = None,
        split_above: float | None = None,
        min_size: int | None = None,
        memory: str | int | Budget | None = None,
        out: FilePath | None = None,
        force: bool = False,
        progress: bool = False,
    ) -> "Run":
        """Cut the stored forest again, into a new store, as `cluster` would with these options."""
        settings, monitor = CutSettings(k, split_above, min_size), Monitor(progress)
        source = self.store
        check_memory(Budget.of_call(memory), self.n_nodes)
        with destination(out, force) as (path, temporary):
            check_disk([(path.parent, source.copy_bytes)])
            with (
                explaining_full_disk("Free some space and cut again."),
                publishing(path, force) as partial,
                Store.create(partial, source.copy_bytes) as store,
                monitor.stage("cut") as update,
            ):
                sizes = self.n_nodes, self.n_nodes - self.n_left_out
                labels = cut_forest(source.file["forest"], *sizes, settings, self._threads, update)
                store.copy_all_but_labels(source)
                store.write_labels(labels, settings)
            return Run(path, temporary, self._threads)

    def close(self) -> None:
        self._store.file.close()
        if self._temporary is not None:
            self._temporary.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Run {self.path}: {self.n_nodes:,} nodes in {self.n_clusters:,} clusters>"

    @cached_property
    def _names(self) -> Names:
        return self.store.names(self.nodes.numbering)

    def _live_id(self, node: str | int) -> int:
        target = self.id_of(node)
        if self.labels[target] < 0:
            raise InputError(f"{self.names(target)} was left out: it is constant or not finite.")
        return target

    def _ranked(self, target: int, batches: Iterable[np.ndarray], n: int | None) -> pd.DataFrame:
        """The best n of some ascending ids, by |rho| and then by id."""
        values = self.values([target])
        kept: list[tuple[np.ndarray, np.ndarray]] = []
        floor = 0.0
        for ids in batches:
            rho = self.nodes.correlate(ids, "spearman", values, self._threads)[:, 0]
            if n is not None and len(ids) > n:
                floor = max(floor, np.partition(np.nan_to_num(np.abs(rho)), -n)[-n])
            strong = np.flatnonzero(np.abs(rho) >= floor)
            strong = strong[np.argsort(-np.abs(rho[strong]), kind="stable")[:n]]
            kept.append((ids[strong], rho[strong]))
        ids, rho = map(np.concatenate, zip(*kept, strict=True))
        best = np.lexsort((ids, -np.abs(rho)))[:n]
        ids = ids[best]
        table = pd.DataFrame({"node": ids, "name": self.names(ids), "rho": rho[best]})
        if self.parameters["metric"] == "pearson":
            ascending, places = np.unique(ids, return_inverse=True)
            table["r"] = self.nodes.correlate(ascending, "pearson", values, self._threads)[
                places, 0
            ]
        return table.assign(cluster=self.labels[ids])


def open(path: FilePath) -> Run:
    """Open the store that `cluster` or `recut` wrote."""
    return Run(Path(path).expanduser())


@contextmanager
def destination(
    out: FilePath | None, force: bool, inputs: Iterable[object] = (), scratch: Path | None = None
) -> Iterator[tuple[Path, tempfile.TemporaryDirectory | None]]:
    """Where a new store goes: `out`, or a temporary folder that is deleted if the run fails."""
    if out is not None:
        yield check_output(out, force, inputs), None
        return
    temporary = tempfile.TemporaryDirectory(prefix="mstknn-", dir=scratch)
    try:
        yield Path(temporary.name).resolve() / "run.h5", temporary
    except BaseException:
        temporary.cleanup()
        raise
