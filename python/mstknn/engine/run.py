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

from mstknn._support.errors import InputError
from mstknn._support.options import positive_int
from mstknn._support.output import check_output, explaining_full_disk, publishing
from mstknn._support.paths import FilePath
from mstknn._support.progress import Monitor
from mstknn._support.resources import thread_count
from mstknn.engine.budget import Budget
from mstknn.engine.chunks import chunks, ids_of
from mstknn.engine.clusters.forest import COLUMNS, cut_forest
from mstknn.engine.graph.plan import check_disk, check_memory
from mstknn.engine.nodes.names import Names
from mstknn.engine.nodes.scoring import Strongest, Targets
from mstknn.engine.settings import CutSettings
from mstknn.engine.store.file import Store
from mstknn.engine.store.lazy import LazyRows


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
        return LazyRows(lambda: self.store.file["graph/neighbors"], self._ids)

    @property
    def distances(self) -> LazyRows:
        """(nodes, q) float32: the distances to them; NaN for a node left out."""
        return LazyRows(lambda: self.store.file["graph/distances"], self._ids)

    @cached_property
    def labels(self) -> np.ndarray:
        """(nodes,) int32: each node's cluster; -1 for a node left out."""
        labels = self.store.file["labels"][:]
        labels.flags.writeable = False
        return labels

    @property
    def forest(self) -> pd.DataFrame:
        """The spanning forest in order: nodes a < b, their distance, and the edge's rank."""
        return pd.DataFrame({name: self.store.file["forest"][name][:] for name in COLUMNS})

    def names(self, ids: Any) -> Any:
        """The nodes' names as a list, or one name for one id."""
        names = self._names.of(self._ids(ids))
        return names if np.ndim(ids) else names[0]

    def values(self, ids: Any) -> np.ndarray:
        """(ids, samples) float64, or (samples,) for one id."""
        self.store  # noqa: B018 - Raises if the run is closed.
        wanted, places = np.unique(self._ids(ids), return_inverse=True)
        return self.nodes.values(wanted, self._threads)[places.reshape(np.shape(ids))]

    def id_of(self, node: str | int) -> int:
        """The id of a marker, feature or pair."""
        return self._names.find(node)

    def live_id(self, node: str | int) -> int:
        """As `id_of`, for a node that must not have been left out."""
        target = self.id_of(node)
        if self.labels[target] < 0:
            raise InputError(f"{self.names(target)} was left out: it is constant or not finite.")
        return target

    def top(self, node: str | int, n: int = 25) -> pd.DataFrame:
        """The n other nodes with the largest Spearman |rho| to a node, each with its cluster."""
        target = self.live_id(node)
        everyone = (ids_of(span) for span in chunks(self.n_nodes, 32))
        return self._ranked(target, (ids[ids != target] for ids in everyone), positive_int("n", n))

    def cluster_of(self, node: str | int, n: int | None = None) -> pd.DataFrame:
        """The members of a node's cluster by Spearman |rho| to it; only the first n if given."""
        target = self.live_id(node)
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
        with destination(out, force, [self.path]) as (path, temporary):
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

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"<Run {self.path}: {self.n_nodes:,} nodes in {self.n_clusters:,} clusters>"

    @cached_property
    def _names(self) -> Names:
        return self.store.names(self.nodes.numbering)

    def _ids(self, nodes: Any) -> np.ndarray:
        given = np.ravel(nodes)
        if given.dtype.kind in "UO":
            given = np.array([self.id_of(node) for node in np.array(nodes, object).flat], int)
        return self.nodes.numbering.checked(given)

    def _ranked(self, target: int, batches: Iterable[np.ndarray], n: int | None) -> pd.DataFrame:
        """The best n of some ascending ids, by |rho| and then by id."""
        values = self.values([target])
        strongest = Strongest(n)
        for ids in batches:
            strongest.add(ids, self.nodes.correlate(ids, Targets(values), self._threads)[:, 0])
        ids, rho = strongest.result()
        table = pd.DataFrame({"node": ids, "name": self.names(ids), "rho": rho})
        if self.parameters["metric"] == "pearson":
            ascending, places = np.unique(ids.astype(np.int32), return_inverse=True)
            r = self.nodes.correlate(ascending, Targets(values, "pearson"), self._threads)
            table["r"] = r[places, 0]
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
