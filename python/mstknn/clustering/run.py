"""A finished result, read from its store as it is needed."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError
from mstknn._support.options import positive_int, whole_number
from mstknn._support.paths import FilePath
from mstknn._support.progress import Monitor
from mstknn._support.resources import thread_count
from mstknn._support.settings import takes
from mstknn.clustering import summary
from mstknn.clustering.settings import ClusterSettings, RecutSettings
from mstknn.engine.budget import Budget
from mstknn.engine.chunks import chunks, ids_of
from mstknn.engine.forest import cut_forest
from mstknn.engine.graph.plan import check_disk, check_memory
from mstknn.engine.nodes.names import Names
from mstknn.engine.nodes.scoring import Strongest, Targets
from mstknn.engine.nodes.source import Nodes
from mstknn.engine.settings import CutSettings, Level
from mstknn.engine.store.file import Store, TemporaryFolder, destination, holds_store
from mstknn.engine.store.lazy import LazyRows
from mstknn.engine.store.modules import Modules
from mstknn.modules.finding import check_room, find_modules, modules_within
from mstknn.modules.groups import Rules
from mstknn.modules.source import Source
from mstknn.modules.table import module_rows, module_table
from mstknn.study.study import Study


@takes(RecutSettings)
def _recut(settings: RecutSettings) -> "Run":
    """Make other clusters or modules, in a new store, as `cluster` would with these options.

    The old cut's options are not inherited, and its store is never replaced.

    Returns
    -------
    Run
    """
    run: Run = settings.run
    cut, source, monitor = settings.part(CutSettings), run.store, Monitor(settings.progress)
    budget, stage = Budget.of_call(settings.memory), monitor.stage
    check_memory(budget, run.n_nodes)
    level = settings.part(Level)
    had_default = all(run.parameters.get(name) is None for name in vars(level))
    found = source.modules() if source.has_modules and had_default and level == Level() else None
    would_lose_modules = source.has_modules and level == Level() and not found
    if level.asks_for_modules or would_lose_modules:
        check_room(run.module_source, budget)
    inputs = [run.path, *source.input_files()]
    with destination(settings.out, settings.force, inputs) as (target, temporary):
        check_disk([(target.path.parent, source.copy_bytes)])
        with (
            ExitStack() as last_stage,
            target.writing("Free some space and cut again.") as partial,
            Store.create(partial, source.copy_bytes, run._threads) as store,
        ):
            with stage("cut") as update:
                sizes = run.n_nodes, run.n_nodes - run.n_left_out
                labels = cut_forest(source.forest, *sizes, cut, run._threads, update)
            with stage("copy"):
                store.copy(source)
                store.write_labels(labels, cut)
                del labels
            modules = modules_within(budget, run.module_source, level, monitor, found)
            if modules and level.modules and len(modules.sizes) < level.modules:
                raise InputError(
                    f"The nodes of {run.path.name} make at most {len(modules.sizes):,} modules, "
                    f"not {level.modules:,}. Lower `modules`."
                )
            last_stage.enter_context(stage("save"))
            store.write_modules(modules, level)
        return Run(target.path, run._threads, temporary)


class Run:
    """The graph, forest, clusters and modules of one run, as `cluster` and `open` give them.

    Wherever a node is asked for, give its id or the name of a marker, row or pair. Genes' symbols
    serve too, as in "H1FX/TRIM36", if they leave no doubt. Wherever a cluster or a module is
    asked for, give its number or the name of a node in it. Closing a run deletes a temporary store.

    Parameters
    ----------
    path
        The store.
    threads
        How many threads to compute with; by default one for each core.

    Attributes
    ----------
    n_nodes, n_left_out, n_clusters, largest_cluster : int
        How many nodes there are, how many of them are constant or not finite, how many clusters,
        and how many nodes the largest has.
    markers, sample_ids : list of str
    row_genes, annotation
        Each row's symbols, and all that the run's annotation says of its rows, or None.
    survival : DataFrame or None
        Each sample's `time` and `event` (1, or 0 if censored), if survival was given.
    parameters : dict
        The options that made it.
    seconds : dict
        How long each stage took.

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> with mstknn.cluster(study.expression, study.samples, markers="severity") as run:
    ...     best = run.top("severity", 3)
    ...     members = run.cluster(best.cluster[0])
    >>> list(best), best.name[0] in set(members.name)
    (['node', 'name', 'rho', 'cluster'], True)
    """

    def __init__(
        self, path: Path, threads: int | None = None, _temporary: TemporaryFolder | None = None
    ) -> None:
        self.path = path
        self._temporary, self._threads = _temporary, thread_count(threads)
        self._store = store = Store.open(path)
        self._study = study = store.study
        self.parameters, self.seconds = store.parameters, store.seconds
        self.nodes = Nodes.of(study, self.parameters["ops"])
        self.node_names = Names.of_study(study, self.nodes.numbering)
        self.markers, self.sample_ids = self.node_names.markers, study.sample_ids
        self.row_genes, self.annotation = study.feature_genes, study.annotation
        self.survival = study.survival
        live_nodes, self.n_clusters, self.largest_cluster = store.counts
        self.n_nodes = self.nodes.size
        self.n_left_out = self.n_nodes - live_nodes

    @property
    def store(self) -> Store:
        """The open file, for the engine's own use."""
        if not self._store.file:
            raise InputError(f"This run is closed. Open {self.path} again to read it.")
        return self._store

    @property
    def neighbors(self) -> LazyRows:
        """(nodes, q) int32: each node's neighbours, nearest first; -1 for a node left out."""
        return LazyRows(lambda: self.store.graph[0], self._ids)

    @property
    def distances(self) -> LazyRows:
        """(nodes, q) float32: the distances to them; NaN for a node left out."""
        return LazyRows(lambda: self.store.graph[1], self._ids)

    @cached_property
    def labels(self) -> np.ndarray:
        """(nodes,) int32: each node's cluster; -1 for a node left out."""
        labels = self.store.labels()
        labels.flags.writeable = False
        return labels

    @cached_property
    def modules(self) -> np.ndarray:
        """(nodes,) int32: each node's module, from the largest; -1 for a marker or a free node.

        If the store has no modules, they are worked out when they are first asked for.
        """
        modules = self.module_data.labels[:]
        modules.flags.writeable = False
        return modules

    @property
    def module_correlations(self) -> np.ndarray:
        """(nodes,) float32: each node's correlation with its module's profile, or NaN."""
        return np.array(self.module_data.correlations[:])

    @property
    def n_modules(self) -> int:
        """How many modules there are."""
        return len(self.module_data.sizes)

    @property
    def module_profiles(self) -> pd.DataFrame:
        """Modules by samples: the mean of their standardised members, with a variance of 1."""
        profiles = pd.DataFrame(self.module_data.profiles, columns=self.sample_ids, copy=True)
        return profiles.rename_axis("module")

    @cached_property
    def module_data(self) -> Modules:
        """All that is known of the modules, for the engine's own use."""
        if self.store.has_modules:
            return self.store.modules()
        return find_modules(self.module_source, Rules())

    @property
    def forest(self) -> pd.DataFrame:
        """The spanning forest in order: nodes a < b, their distance, and the edge's rank."""
        return pd.DataFrame({name: column[:] for name, column in self.store.forest.items()})

    @property
    def row_names(self) -> list[str]:
        """The names of the matrix's rows, which are the first nodes."""
        return self._study.names

    @property
    def row_ids(self) -> list[str]:
        """The rows' names without the symbols that an annotation added."""
        return self._study.ids

    def study(self) -> Study:
        """The rows that were clustered, with the markers, the scale and the samples left out.

        Its values are read from the store, so it serves only while the run is open.
        """
        return self._study

    def command(self, out: str = "run.h5") -> str | None:
        """The command that makes these clusters in the store `out`, with paths as they were given.

        FILE stands for data that was in memory. Stores from before 0.3.0 do not know theirs.
        """
        if not (given := self.store.given):
            return None
        if given["split_above"] == "inf":
            given["split_above"] = np.inf
        return ClusterSettings.from_mapping(given).command(out)

    @property
    def folder(self) -> str | None:
        """The folder that `command` ran in. Stores from before 0.4.0 do not know theirs."""
        return self.store.given.get("folder")

    def names(self, ids: Any) -> Any:
        """The nodes' names as a list, or one name for one id."""
        names = self.node_names.of(self._ids(ids))
        return names if np.ndim(ids) else names[0]

    def values(self, ids: Any) -> np.ndarray:
        """(ids, samples) float64, or (samples,) for one id."""
        self.store  # noqa: B018 - Raises if the run is closed.
        wanted, places = np.unique(self._ids(ids), return_inverse=True)
        return self.nodes.values(wanted, self._threads)[places.reshape(np.shape(ids))]

    def id_of(self, node: str | int) -> int:
        """The id of a marker, feature or pair."""
        survival = self.parameters["input"].get("survival")
        if survival and node == f"{survival['time']},{survival['event']}":
            node = survival["marker"]
        return self.node_names.find(node)

    def live_id(self, node: str | int) -> int:
        """As `id_of`, for a node that must not have been left out."""
        target = self.id_of(node)
        if self.labels[target] < 0:
            raise InputError(f"{self.names(target)} was left out: it is constant or not finite.")
        return target

    def top(self, node: str | int, n: int = 25) -> pd.DataFrame:
        """The n other nodes with the largest Spearman |rho| to a node, each with its cluster.

        For survival, rho correlates a node's ranks with the log-rank scores, as a screen does. It
        is positive where high values go with an early event. For two classes the order is by AUC,
        so that ties never help.
        """
        target = self.live_id(node)
        everyone = (ids_of(span) for span in chunks(self.n_nodes, 32))
        return self._ranked(
            target, (ids[ids != target] for ids in everyone), positive_int("`n`", n)
        )

    def cluster_of(self, node: str | int, n: int | None = None) -> pd.DataFrame:
        """The members of a node's cluster by Spearman |rho| to it; only the first n if given."""
        target = self.live_id(node)
        return self._ranked(target, self._members(self.labels[target]), positive_int("`n`", n))

    def cluster_number(self, cluster: str | int) -> int:
        """The number of a cluster that is given by number, or by the name of a node in it."""
        if isinstance(cluster, str) and not cluster.lstrip("-").isdecimal():
            return int(self.labels[self.live_id(cluster)])
        number = int(cluster) if isinstance(cluster, str) else cluster
        return whole_number("`cluster`", number, 0, self.n_clusters - 1)

    def members(self, cluster: str | int) -> np.ndarray:
        """The ids of a cluster's nodes, in ascending order."""
        return np.concatenate(list(self._members(self.cluster_number(cluster))))

    def cluster(self, cluster: str | int) -> pd.DataFrame:
        """The members of a cluster: `node`, `name` and `cluster`."""
        ids = self.members(cluster)
        return pd.DataFrame({"node": ids, "name": self.names(ids), "cluster": self.labels[ids]})

    def module_table(self) -> pd.DataFrame:
        """A line for each module: its size, how well it holds, and what it is made of."""
        return module_table(self.module_data, self.node_names)

    def module_number(self, module: str | int) -> int:
        """The number of a module that is given by number, or by the name of a node in it."""
        if not self.n_modules:
            raise InputError(f"{self.path.name} has no modules: all its nodes are free.")
        if isinstance(module, str) and not module.lstrip("-").isdecimal():
            if (number := int(self.modules[self.id_of(module)])) < 0:
                raise InputError(f"{module} is in no module.")
            return number
        number = int(module) if isinstance(module, str) else module
        return whole_number("`module`", number, 0, self.n_modules - 1)

    def module(self, module: str | int, n: int | None = None) -> pd.DataFrame:
        """The members of a module by their correlation `r` with it; only the first n if given."""
        number, strongest = self.module_number(module), Strongest(positive_int("`n`", n))
        for span in chunks(self.n_nodes, 32):
            if (is_member := self.modules[span] == number).any():
                r = self.module_data.correlations[span][is_member]
                strongest.add(ids_of(span)[is_member], r)
        ids, r = strongest.result()
        columns = {"node": ids, "name": self.names(ids), "r": r, "cluster": self.labels[ids]}
        return pd.DataFrame(columns)

    def module_rows(self) -> pd.DataFrame:
        """The rows that each module is made of: its members, and those common in its pairs.

        `side` is 1 where a higher row makes for a higher profile, and -1 for a lower. `pairs`
        counts the module's pairs that have the row there.
        """
        rows = module_rows(self.module_data, self.nodes.numbering.base_rows)
        return rows.assign(name=self.names(rows["row"].to_numpy()))

    def tree_edges(self, cluster: str | int) -> np.ndarray:
        """(edges, 2): the forest's edges within a cluster, shortest first."""
        forest, number, parts = self.store.forest, self.cluster_number(cluster), []
        for span in chunks(len(forest["a"]), 16):
            ends = np.stack([forest["a"][span], forest["b"][span]], axis=1)
            parts.append(ends[(self.labels[ends] == number).all(axis=1)])
        return np.concatenate(parts)

    def rows_in(self, ids: Any) -> np.ndarray:
        """The numbers of the matrix's rows that some nodes are, or are made of, each once."""
        numbering, wanted = self.nodes.numbering, self._ids(ids)
        used = np.zeros(numbering.base_rows + numbering.markers, bool)
        for span in chunks(len(wanted), 32):
            left, right, op = numbering.recipes(wanted[span]).T
            used[left] = used[right[op >= 0]] = True
        return np.flatnonzero(used[: numbering.base_rows])

    recut = _recut

    def close(self) -> None:
        """Close the store, and delete it if it is temporary."""
        self._store.file.close()
        if self._temporary is not None:
            self._temporary.remove()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"<Run {self.path}: {self.n_nodes:,} nodes in {self.n_clusters:,} clusters>"

    def _repr_html_(self) -> str:
        return summary.as_html(self.store, self.node_names)

    @cached_property
    def module_source(self) -> Source:
        """The nodes as modules see them, for the engine's own use."""
        return Source(self._study, self.nodes, self.parameters["signed"], self._threads)

    def _members(self, cluster: int) -> Iterator[np.ndarray]:
        return (ids_of(span)[self.labels[span] == cluster] for span in chunks(self.n_nodes, 32))

    def _ids(self, nodes: Any) -> np.ndarray:
        given = np.ravel(nodes)
        if given.dtype.kind in "UO":
            given = np.array([self.id_of(node) for node in np.array(nodes, object).flat], int)
        return self.nodes.numbering.checked(given)

    def _ranked(self, target: int, batches: Iterable[np.ndarray], n: int | None) -> pd.DataFrame:
        """The best n of some ascending ids, by |rho| or for two classes by AUC, and then by id."""
        values = self.values([target])
        survival = self.parameters["input"].get("survival")
        ranked = not survival or target != self.id_of(survival["marker"])
        is_classes = ranked and len(np.unique(values)) == 2
        targets = Targets(values, ranked=ranked, discount_ties=is_classes)
        strongest = Strongest(n)
        for ids in batches:
            strongest.add(ids, self.nodes.correlate(ids, targets, self._threads)[:, 0])
        ids, rho = strongest.result()
        ascending, places = np.unique(ids.astype(np.int32), return_inverse=True)

        def plain(metric: str) -> np.ndarray:
            found = self.nodes.correlate(ascending, Targets(values, metric), self._threads)
            return found[places, 0]

        rho = plain("spearman") if is_classes else rho
        table = pd.DataFrame({"node": ids, "name": self.names(ids), "rho": rho})
        if self.parameters["metric"] == "pearson":
            table["r"] = plain("pearson")
        return table.assign(cluster=self.labels[ids])


def open(path: FilePath) -> Run:
    """Open the store that `cluster` or `recut` wrote.

    Its parts are checked for damage as they are read.

    Parameters
    ----------
    path
        The store.

    Returns
    -------
    Run

    Examples
    --------
    >>> mstknn.cluster(mstknn.datasets.demo().expression, out="run.h5").close()
    >>> with mstknn.open("run.h5") as run:
    ...     run.names([0, 1])
    ['G001', 'G002']
    """
    return Run(Path(path).expanduser())


@contextmanager
def opened(run: Run | FilePath) -> Iterator[Run]:
    """A run as it is, or that of a path, which is closed afterwards."""
    if isinstance(run, Run):
        yield run
        return
    with open(run) as stored:
        yield stored


def is_store(given: object) -> bool:
    """Whether this is a Run or the path of one."""
    if isinstance(given, str | os.PathLike) and not isinstance(given, Run):
        return holds_store(Path(given).expanduser())
    return isinstance(given, Run)
