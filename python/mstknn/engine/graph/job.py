"""The neighbour stage from end to end, and `knn_graph`, which is that stage on its own."""

import math
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from mstknn._support.messages import InputError
from mstknn._support.progress import Monitor, unobserved
from mstknn._support.resources import thread_count
from mstknn._support.settings import takes
from mstknn.engine.budget import Budget, format_budget
from mstknn.engine.chunks import ids_of
from mstknn.engine.forest import cut_forest, span_forest
from mstknn.engine.graph.audit import audit
from mstknn.engine.graph.backends import Backend, choose_backends
from mstknn.engine.graph.backends.arrays import like
from mstknn.engine.graph.backends.choice import note_takeover
from mstknn.engine.graph.blocks import Hints, unpacked
from mstknn.engine.graph.finished import Graph
from mstknn.engine.graph.order import Orderer, saved_block_sizes
from mstknn.engine.graph.plan import MIN_BLOCK_NODES, check_disk, check_limits, make_plan
from mstknn.engine.graph.scratch import Scratch
from mstknn.engine.graph.search import LocalWorkers, Workers, search
from mstknn.engine.nodes.source import MAX_NODES, Nodes
from mstknn.engine.settings import CutSettings, GraphSettings, KnnGraphSettings
from mstknn.io.expression.arrays import anndata_values, refuse_layers, sliceable
from mstknn.io.expression.rows import as_rows, slices
from mstknn.io.settings import Layers

CUDA_BYTES = 1 << 30  # Starting CUDA takes hundreds of MiB, which a smaller budget cannot spare.
# The trial of a GPU takes this share of the nodes, and at most so many.
TRIAL_SHARE, MOST_TRIAL_NODES = 1 / 16, 500_000


class GraphJob:
    """One graph. Creating this plans it, or refuses it; `build` does the work."""

    def __init__(
        self,
        nodes: Nodes,
        settings: GraphSettings,
        *,
        device: str | Backend,
        threads: int | None,
        budget: Budget,
        monitor: Monitor,
        client: Any = None,
        in_memory: bool = False,
    ) -> None:
        as_given = nodes, settings, budget
        nodes, metric = nodes.correlated(settings.metric)
        check_limits(nodes)
        self.nodes, self.settings, self.monitor = nodes, replace(settings, metric=metric), monitor
        self.threads = thread_count(threads)
        q = settings.list_length(nodes.size)
        if isinstance(device, Backend):
            backends = [device]
        else:
            tight = device == "auto" and (budget.limit or CUDA_BYTES) < CUDA_BYTES
            here = "cpu" if tight or client is not None else device
            backends = choose_backends(here, self.threads, nodes)
        # A GPU that was not asked for must be faster than the CPU, and gives way if it fails.
        self._is_optional = device == "auto" and backends[0].needs_audit
        if self._is_optional and not _wins_trial(backends[0], *as_given):
            backends, self._is_optional = choose_backends("cpu", self.threads), False
        self._budget, self._in_memory = budget, in_memory
        self._encoder = backends[0]
        self._local = LocalWorkers(backends, nodes.samples, q)
        self.workers: Workers = self._local
        if client is not None:
            from mstknn.engine.graph.distributed import DaskWorkers

            self.workers = DaskWorkers(client, str(device), budget, nodes.samples, q, monitor.say)
        self.plan = make_plan(nodes, q, budget, self.threads, self.workers.capacity, in_memory)
        self.live_nodes, self.searched_on = 0, ""  # Known once the graph is built.
        self._start: float | None = None
        # Lists may also come from devices that are not known here: Dask's, or an earlier run's.
        self._is_audited = self.plan.capacity.needs_audit or client is not None

    def resume(self, scratch: Scratch) -> None:
        """Adopt what an interrupted run of the same graph left, and save this one's work often."""
        self._start = time.time()
        sizes = saved_block_sizes(scratch)
        if len(sizes) == 1 and not scratch.has("lists-0"):
            scratch.clear()  # Nothing was finished, and perhaps the block was too large.
        elif len(sizes):
            plan = self.plan.resized(int(sizes.max()) if len(sizes) > 1 else self.nodes.size)
            limit = plan.capacity.block_limit if len(sizes) > 1 else plan.capacity.lone_limit
            if not plan.fits(plan.most_bytes) or plan.block_nodes > (limit or MAX_NODES):
                needed = format_budget(plan.memory_bytes + plan.spent_bytes)
                raise InputError(
                    f"An interrupted run left blocks too large for this device or budget. Give it "
                    f"{needed} as before, or delete {scratch.folder} to start anew."
                )
            self.plan = plan
        scratch.recover()
        if scratch.has("partition"):
            self._is_audited = True
            self.monitor.say("Resuming an interrupted run.")

    def build(self, scratch: Scratch) -> Graph:
        """Order, search and sort. The graph is read from the scratch."""
        if not self._is_optional:
            return self._build(scratch)
        try:
            return self._build(scratch)
        except RuntimeError as error:
            note_takeover(self.workers.description, error)
        self._move_to_cpu(scratch)
        try:
            return self._build(scratch)
        except RuntimeError:  # The GPU's saved lists failed the audit, which discarded them.
            return self._build(scratch)

    def _move_to_cpu(self, scratch: Scratch) -> None:
        """The blocks stay as they are if they fit, so that their saved lists are kept."""
        nodes, backends = self.nodes, choose_backends("cpu", self.threads)
        q, block_nodes = self.plan.q, self.plan.block_nodes
        self._encoder, self._is_optional = backends[0], False
        self.workers = self._local = LocalWorkers(backends, nodes.samples, q)
        capacity = self.workers.capacity
        self.plan = make_plan(nodes, q, self._budget, self.threads, capacity, self._in_memory)
        kept = self.plan.resized(block_nodes)
        if scratch.folder is None or kept.fits(kept.most_bytes):
            self.plan = kept
        else:
            scratch.clear()

    def _build(self, scratch: Scratch) -> Graph:
        nodes, stage = self.nodes, self.monitor.stage
        if scratch.folder is not None:
            self.workers.check_access(scratch)
        with stage("order") as update:
            orderer = Orderer(nodes, self.settings, self.plan, self._encoder, self.threads)
            checkpoint, self.live_nodes = orderer.build_blocks(scratch, update)
        with stage("search") as update:
            # A lone block has no file.
            workers = self.workers if checkpoint.count > 1 else self._local
            hints = Hints(self.plan.spare_bytes, self.plan.tries_rows)
            search(checkpoint, workers, not self.settings.signed, update, self._start, hints)
            self.searched_on = workers.description
        with stage("assemble") as update:
            graph = Graph(checkpoint, self.plan, self.threads, update)
        if self._is_audited and self.plan.capacity.exact:
            with stage("audit"):
                try:
                    audit(nodes, self.settings, graph.lists_of, self.threads)
                except RuntimeError:
                    scratch.clear()  # Or the next run would resume from the wrong lists.
                    raise
        return graph

    def nearest_to(self, queries: Nodes, q: int) -> tuple[np.ndarray, np.ndarray]:
        """The neighbours among this job's nodes, and their distances, of other live nodes.

        The queries must be as `Nodes.correlated` gives them, and all this job's nodes live.
        """
        backend, absolute = self._encoder, not self.settings.signed
        step = self.plan.block_nodes if self.plan.regions == 1 else self.plan.block_nodes // 2 + 1
        entries = np.empty((queries.size, q), np.uint64)
        ours, theirs = (
            Orderer(nodes, self.settings, self.plan, backend, self.threads)
            for nodes in (queries, self.nodes)
        )

        def targets() -> Iterator[tuple[Any, np.ndarray]]:
            for part in slices(self.nodes.size, step):
                block = theirs.block_of(ids_of(part), q, unobserved)[0]
                yield backend.load(block), np.zeros((len(block.ids), 1), np.uint64)

        kept = list(targets()) if self.nodes.size <= step else None
        for span in slices(queries.size, max(step, MIN_BLOCK_NODES)):
            block, slots = ours.block_of(ids_of(span), q, unobserved)
            block.ids[:] = MAX_NODES  # No query is one of the nodes.
            asking = backend.load(block)
            lists = backend.empty_lists(asking, (len(block.ids), q))
            for target, closed in kept or targets():  # Lists of zeros take nothing.
                backend.search_pair(asking, lists, target, closed, absolute, unobserved)
            entries[span] = lists[slots]
        return unpacked(entries)

    def build_in_memory(self) -> tuple[np.ndarray, np.ndarray]:
        """The graph as two arrays."""
        with self._temporary_scratch() as scratch:
            return self.build(scratch).arrays(unobserved)

    def clusters(self, cut: CutSettings) -> np.ndarray:
        """Each node's cluster, for a caller that keeps neither the graph nor the forest."""
        size, threads = self.nodes.size, self.threads
        with self._temporary_scratch() as scratch:
            forest = span_forest(size, self.build(scratch).parts, threads, unobserved)
        return cut_forest(forest, size, self.live_nodes, cut, threads, unobserved)

    @contextmanager
    def _temporary_scratch(self) -> Iterator[Scratch]:
        """Blocks go to a temporary folder only if there are several."""
        if self.plan.regions == 1:
            yield Scratch()
            return
        with tempfile.TemporaryDirectory(prefix="mstknn-") as folder:
            check_disk([(Path(folder), self.plan.scratch_bytes)])
            yield Scratch(Path(folder))


def _wins_trial(gpu: Backend, nodes: Nodes, settings: GraphSettings, budget: Budget) -> bool:
    """Whether it searches the nodes of the first few rows rightly, and faster than the CPU."""
    share, ops = min(TRIAL_SHARE, MOST_TRIAL_NODES / nodes.size), nodes.numbering.ops
    rows = math.ceil(nodes.numbering.base_rows * (math.sqrt(share) if ops else share))
    few = Nodes(as_rows(nodes.base.read(0, rows)), ops=ops)

    def seconds(device: str | Backend) -> float:
        monitor = Monitor(visible=False)
        options: dict[str, Any] = {"threads": gpu.threads, "budget": budget, "in_memory": True}
        GraphJob(few, settings, device=device, monitor=monitor, **options).build_in_memory()
        return monitor.seconds["search"]

    try:
        return seconds(gpu) < seconds("cpu")
    except InputError:  # Those rows make no graph.
        return False
    except RuntimeError as error:
        note_takeover(gpu.description, error)
        return False


def rows_first(X: Any, layout: Layers | None = None) -> Any:
    """The matrix whose rows are clustered. An AnnData is samples by features."""
    if isinstance(X, str | Path):
        raise InputError("Give a matrix, not a path: `mstknn.read_study` reads one from a file.")
    if hasattr(X, "obs_names"):
        return anndata_values(X, layout or Layers(), "the matrix")[0].T
    refuse_layers(layout or Layers())
    return X


@takes(KnnGraphSettings)
def knn_graph(settings: KnnGraphSettings) -> tuple[Any, Any]:
    """The exact q nearest other rows of every row of a matrix, by correlation.

    Of an AnnData the genes are compared, as `cluster` does. For its cells, give its ``X`` or one of
    its ``obsm``. A row that is constant or not finite is nobody's neighbour, and its own entries
    are -1 and NaN.

    Returns
    -------
    neighbors : (rows, q) int32
        Row numbers, nearest first and then by number, as the kind of array that `X` is.
    distances : (rows, q) float32

    Examples
    --------
    >>> neighbors, distances = mstknn.knn_graph(mstknn.datasets.demo().expression, q=5)
    >>> neighbors.shape
    (300, 5)
    """
    budget, X = Budget.of_call(settings.memory), settings.X
    job = GraphJob(
        Nodes(as_rows(sliceable(rows_first(X, settings.part(Layers))))),
        settings.part(GraphSettings),
        device=settings.device,
        threads=settings.threads,
        budget=budget,
        monitor=Monitor(settings.progress),
        in_memory=True,
    )
    neighbors, distances = job.build_in_memory()
    return like(X, neighbors), like(X, distances)
