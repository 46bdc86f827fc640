"""How much memory and disk a run takes, and the block size that keeps it within its budget."""

import math
import shutil
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from mstknn import _core
from mstknn._support.messages import InputError
from mstknn._support.resources import available_bytes, format_bytes
from mstknn.engine.budget import Budget, format_budget
from mstknn.engine.nodes.source import MAX_NODES, Nodes, Numbering

MAX_BLOCK_NODES = 1 << 22  # Unless the device has a limit of its own. Bounds a checkpoint.
MIN_BLOCK_NODES = 4096  # Below this, a block pair costs more in bookkeeping than in arithmetic.
MAX_BLOCKS = 2048  # Files are read once for each pair of blocks.
CELL_NODES = 256  # A packed block is filled up to a multiple of this.
BLOCK_FILL = 0.92  # Regions are drawn from a sample, so their sizes vary by a few percent.
STATE_BYTES = 22  # For each node, in the forest and the cut.
PARTITION_BYTES = 4  # For each node, while blocks are built.
OVERHEAD_BYTES = 28 << 20  # Chunks in flight, HDF5's caches and the allocator's slack.
THREAD_BYTES = 512 << 10
# A block's nodes, their codes' dimensions, and the product of those. With less, slabs take under a
# second, or prune too well to be beaten.
ROW_SEARCH_FROM = (20_000, 20, 4_000_000)
# Samples, from which sorting nodes in space and holding their vectors costs more than it saves.
# Pearson's ratios and products fit their rows worse than ranks do, so slabs win for longer.
WIDE_FROM = {"spearman": 120, "pearson": 400}


@dataclass(frozen=True)
class Capacity:
    """Who searches: `workers` tasks at a time, here or, if `remote_room` is set, elsewhere."""

    workers: int = 1
    remote_room: int | None = None  # The bytes that the smallest worker has for one task.
    block_limit: int | None = None  # The most nodes in each of two blocks, on any of the devices.
    lone_limit: int | None = None  # And in a block that is alone.
    threads: int = 1  # Of each worker.
    exact: bool = True
    needs_audit: bool = False


@dataclass(frozen=True)
class Plan:
    """The size of a run. Lists are counted at the q that it would have if every node were live."""

    numbering: Numbering
    samples: int
    q: int
    fixed_bytes: int  # What is held throughout, whatever the block size.
    capacity: Capacity
    block_nodes: int = 0  # No block is larger.
    most_bytes: int = 0  # What the run may never exceed.
    spent_bytes: int = 0  # What the budget had lost before the run, as to Python itself.
    room_bytes: int = 0  # What it was planned for.
    rows_bytes: int = 0  # The rows that pairs are made of, which every worker holds.

    @property
    def nodes(self) -> int:
        return self.numbering.size

    @property
    def tries_rows(self) -> bool:
        """Whether the search by rows is worth a trial."""
        dims, (nodes, least_dims, values) = _core.code_dims(self.samples), ROW_SEARCH_FROM
        is_large = self.block_nodes >= nodes and self.block_nodes * dims >= values
        return bool(self.numbering.ops and self.numbering.pairs) and dims >= least_dims and is_large

    def is_wide(self, metric: str) -> bool:
        """Whether the one block is best built for the search by rows alone."""
        return self.tries_rows and self.regions == 1 and self.samples >= WIDE_FROM[metric]

    @property
    def spare_bytes(self) -> int:
        """What each task may take beyond its own."""
        if remote := self.capacity.remote_room:
            return max(remote - self.worker_bytes, 0)
        return max(self.room_bytes - self.memory_bytes, 0) // self.capacity.workers

    @property
    def regions(self) -> int:
        """How many parts space is cut into. A crowded one becomes several blocks."""
        if self.nodes <= self.block_nodes:
            return 1
        return math.ceil(self.nodes / (BLOCK_FILL * self.block_nodes))

    @property
    def span_nodes(self) -> int:
        """How many rows of the graph are written at a time."""
        return math.ceil(self.block_nodes / (32 if self.regions == 1 else 4))

    @property
    def holds_lists(self) -> bool:
        """Whether the finished lists stay in memory, and are not read again in every round."""
        return self.regions == 1 or self.fixed_bytes + self._holding_bytes <= self.room_bytes

    @property
    def peak_bytes(self) -> int:
        """`memory_bytes`, or more if there is room to hold the lists."""
        return max(self.memory_bytes, self.holds_lists * (self.fixed_bytes + self._holding_bytes))

    @property
    def memory_bytes(self) -> int:
        """What the run must add to this process: the peak of its hungriest stage."""
        sorting = (
            self._holding_bytes if self.regions == 1 else 2 * self.block_nodes * self._list_bytes
        )
        searching = 0 if self.capacity.remote_room else self.capacity.workers * self.task_bytes
        building = self.nodes * PARTITION_BYTES + self.block_nodes * self._building_bytes
        return self.fixed_bytes + max(building, searching, sorting, self.nodes * STATE_BYTES)

    @property
    def task_bytes(self) -> int:
        """What one task holds: its blocks, both plain and packed, and their lists."""
        cells = math.ceil(self.block_nodes / CELL_NODES)
        packed = cells * CELL_NODES * (1.15 * _core.code_dims(self.samples) + 24)
        plain = self.block_nodes * (self._encoded_bytes + self._list_bytes)
        blocks = min(self.regions, 2)
        sizes = self.samples, self.q, blocks * self.block_nodes, self.capacity.threads
        by_rows = _core.search_by_rows_bytes(self.numbering, *sizes) if self.tries_rows else 0
        return int(blocks * (plain + packed)) + by_rows

    @property
    def worker_bytes(self) -> int:
        return self.task_bytes + self.rows_bytes + OVERHEAD_BYTES

    @property
    def scratch_bytes(self) -> int:
        """The blocks, their lists, and a newer copy of the lists that are being saved."""
        vectors = 0 if self.numbering.ops else self._encoded_bytes
        kept = self.nodes * (vectors + self._list_bytes + PARTITION_BYTES + 4) + self.rows_bytes
        saving = min(self.capacity.workers * self.block_nodes, self.nodes) * self._list_bytes
        return kept + saving + 4096 * self.regions + 32 * self.regions**2  # Headers and positions.

    def fits(self, room: int) -> bool:
        """Whether this process stays within `room`, and each remote worker within its own."""
        remote = self.capacity.remote_room
        return self.memory_bytes <= room and (remote is None or self.worker_bytes <= remote)

    def resized(self, block_nodes: int) -> "Plan":
        return replace(self, block_nodes=min(block_nodes, self.nodes))

    @property
    def _list_bytes(self) -> int:
        return 8 * self.q + 12

    @property
    def _holding_bytes(self) -> int:
        """All lists, beside a block that is being sorted, or the forest and rows being written."""
        forest = self.nodes * STATE_BYTES + 2 * self.span_nodes * self._list_bytes
        return self.nodes * self._list_bytes + max(self.block_nodes * self._list_bytes, forest)

    @property
    def _encoded_bytes(self) -> int:
        return 4 * self.samples + _core.code_dims(self.samples) + 16

    @property
    def _building_bytes(self) -> int:
        """Encoded members, beside the table of duplicates or the vectors' sorted copy."""
        return self._encoded_bytes + max(44, 4 * self.samples + 16)


def make_plan(
    nodes: Nodes,
    q: int,
    budget: Budget,
    threads: int,
    capacity: Capacity,
    graph_in_memory: bool = False,
) -> Plan:
    """The largest blocks that fit. Raises InputError, with the minimum, if none do."""
    fixed = OVERHEAD_BYTES + threads * (THREAD_BYTES + 64 * nodes.samples) + nodes.resident_bytes
    fixed += nodes.size * 8 * q if graph_in_memory else 0
    room, most = budget.room(threads)
    sizes = most, budget.spent(), room, nodes.resident_bytes
    plan = Plan(nodes.numbering, nodes.samples, q, fixed, capacity, 0, *sizes)

    few_bytes = (16 << 20) // (4 * nodes.samples + 8 * q) + 1  # Wide rows make small blocks big.
    size = capacity.block_limit or MAX_BLOCK_NODES
    if capacity.remote_room:  # A block that is alone would be searched here, not by the workers.
        size = min(size, MAX_BLOCK_NODES)
    least = max(min(MIN_BLOCK_NODES, few_bytes), nodes.size // MAX_BLOCKS)
    smallest = plan.resized(min(least, size))
    if capacity.workers == 1 and nodes.size <= (capacity.lone_limit or 0):
        size = nodes.size if plan.resized(nodes.size).fits(room) else size
    if capacity.workers > 1:
        # Each worker holds two blocks, and finds idle ones sooner among more. But with two
        # workers, six blocks took a sixth longer than four.
        size = min(size, math.ceil(nodes.size / (BLOCK_FILL * (3 * capacity.workers - 2))) + 1)
    size = min(size, nodes.size)
    if size == nodes.size:  # With few nodes and very many samples, one block takes less than two.
        smallest = min(smallest, plan.resized(size), key=lambda plan: plan.memory_bytes)
    while size > smallest.block_nodes:
        if plan.resized(size).fits(room):
            return plan.resized(size)
        size = int(0.97 * size)
    if smallest.fits(most):
        return smallest
    if smallest.memory_bytes > most:
        needed = smallest.memory_bytes + plan.spent_bytes
        raise InputError(_too_little_memory(nodes.size, needed, budget))
    raise InputError(
        f"Each Dask worker needs {format_bytes(smallest.worker_bytes)} beyond "
        "what it holds when idle. Raise `memory` or the workers' own limit."
    )


def check_memory(budget: Budget, nodes: int, needed: int = 0) -> None:
    """Refuse a job with no search unless it fits. By default it needs what a new cut does."""
    if (needed := needed or nodes * STATE_BYTES + OVERHEAD_BYTES) > budget.room()[1]:
        raise InputError(_too_little_memory(nodes, needed + budget.spent(), budget))


def check_reading(budget: Budget, size: int) -> int:
    """The budget's peak while an input is parsed, which takes `size`; refused if that is over."""
    budget.room()  # Under a limit on addresses, this must come before the first thread.
    peak = budget.spent() + size
    if budget.limit is not None and peak > budget.limit and size > OVERHEAD_BYTES:
        raise InputError(
            f"Reading this file can take up to {format_bytes(size)}. Give "
            f'`memory="{format_budget(peak)}"` or more.'
        )
    return peak


def check_disk(needs: list[tuple[Path, int]]) -> None:
    """Refuse unless each folder has room for its bytes, together where they share a disk."""
    totals: Counter[int] = Counter()
    for folder, size in needs:
        totals[folder.stat().st_dev] += size
    for folder, _ in needs:
        needed, free = totals[folder.stat().st_dev], shutil.disk_usage(folder).free
        if needed > free:
            raise InputError(
                f"This run needs {format_bytes(needed)} of disk at {folder}, which has "
                f"{format_bytes(free)} free. Free some, move the output or `scratch` to a larger "
                "disk, or keep fewer rows with `top`."
            )


def check_limits(nodes: Nodes) -> None:
    """Refuse what no machine could do."""
    if not 3 <= nodes.samples <= _core.MAX_SAMPLES:
        raise InputError(
            f"Correlations take from 3 to {_core.MAX_SAMPLES:,} samples, and the matrix has "
            f"{nodes.samples:,} columns. Its rows are what gets clustered; should it be transposed?"
        )
    if nodes.size > MAX_NODES:
        raise InputError(
            f"{nodes.numbering.base_rows:,} rows make {nodes.size:,} nodes, and the limit is "
            f"{MAX_NODES:,}. Keep fewer rows with `top` or `features`, or use fewer `ops`."
        )


def _too_little_memory(nodes: int, needed: int, budget: Budget) -> str:
    least = format_budget(needed)
    start = f"These {nodes:,} nodes need at least {least} of memory"
    if needed - budget.spent() <= available_bytes():
        return f'{start}, which is over the budget. Give `memory="{least}"` or more.'
    return (
        f"{start}, and only {format_bytes(available_bytes())} is available. Keep fewer rows with "
        "`top` or `features`, use fewer `ops`, or use a larger machine."
    )
