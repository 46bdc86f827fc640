"""Sorting the live nodes into blocks that are compact in space, so that far ones prune well."""

from dataclasses import replace

import numpy as np

from mstknn import _core
from mstknn._support.progress import Update, part_of, unobserved
from mstknn.engine.chunks import chunks, ids_of
from mstknn.engine.graph.backends import Backend
from mstknn.engine.graph.backends.cpu import CpuBackend
from mstknn.engine.graph.blocks import Block, Encoded
from mstknn.engine.graph.checkpoint import Checkpoint
from mstknn.engine.graph.plan import Plan
from mstknn.engine.graph.scratch import Scratch
from mstknn.engine.nodes.source import Nodes
from mstknn.engine.settings import OPERATORS, GraphSettings
from mstknn.io.expression.rows import slices

SAMPLE_PER_REGION = 4096  # Region sizes then vary by about 2%.
LEFT_OUT = -1
_TILE_ROWS = 32  # So many rows against as many make one batch of the search's queries.
_FEW_DIRECTIONS, _MOST_IN_FEW = 16, 0.85  # Real cohorts have 0.55 to 0.75 of their variance there.
_ANTISYMMETRIC = [OPERATORS.index("ratio"), OPERATORS.index("difference")]


class Orderer:
    """Builds a run's blocks, or whichever of them an interrupted run did not."""

    def __init__(
        self, nodes: Nodes, settings: GraphSettings, plan: Plan, backend: Backend, threads: int
    ) -> None:
        self.nodes, self.settings, self.plan = nodes, settings, plan
        self.backend, self.threads = backend, threads

    def build_blocks(self, scratch: Scratch, update: Update) -> tuple[Checkpoint, int]:
        """The blocks, and the number of live nodes."""
        # The partition is saved, not recomputed: it depends on the budget and on the device.
        first = 0.05 if self.plan.regions == 1 else 0.3  # About the partition's share of the time.
        if not scratch.has("partition"):
            scratch.clear()
            scratch.save("partition", self._partition(part_of(update, 0, first)))
        partition = scratch.load("partition")
        scratch.release("partition")
        sizes, homes = partition["sizes"], partition["homes"]
        live_nodes = int(sizes.sum())
        q, numbering = self.settings.list_length(live_nodes), self.nodes.numbering
        checkpoint = Checkpoint(scratch, len(sizes), q, numbering, self.settings.metric)
        if numbering.ops:
            put = scratch.save if self.plan.capacity.remote_room else scratch.hold
            put("rows", {"rows": self.nodes.all_rows()})
        for index in range(checkpoint.count):
            if not checkpoint.has(index):
                start, width = (
                    first + (1 - first) * index / checkpoint.count,
                    (1 - first) / checkpoint.count,
                )
                self._build(
                    checkpoint, index, _members(homes, index), part_of(update, start, width)
                )
        return checkpoint, live_nodes

    def _partition(self, update: Update) -> dict[str, np.ndarray]:
        """Each node's block, and each block's size."""
        router = self._router()
        homes = np.full(self.nodes.size, LEFT_OUT, np.int32)
        sizes = np.zeros(self.plan.regions, np.int64)
        step = max(self.plan.block_nodes // 2, 1)
        for span in slices(self.nodes.size, step):
            ids = self._live(ids_of(span))
            regions = router.route(self._encode(ids).codes, self.threads) if router else 0
            homes[ids] = regions
            sizes += np.bincount(regions, minlength=len(sizes)) if router else len(ids)
            update(span.stop / self.nodes.size)
        self.settings.list_length(int(sizes.sum()))  # Raises if too few are live.
        return {"sizes": _divide_regions(homes, sizes, self.plan.block_nodes), "homes": homes}

    def _router(self) -> _core.Router | None:
        if self.plan.regions == 1:
            return None
        # A code is a fifth of what a node takes while a block is built, so this sample fits too.
        count = min(
            self.plan.regions * SAMPLE_PER_REGION, 4 * self.plan.block_nodes, self.nodes.size
        )
        drawn = np.random.default_rng(0).integers(self.nodes.size, size=count, dtype=np.int32)
        ids = self._live(np.unique(drawn))
        if len(ids) < self.plan.regions:
            return None
        codes = np.empty((len(ids), _core.code_dims(self.nodes.samples)), np.int8)
        for span in chunks(len(ids), 8 * self.nodes.samples):
            codes[span] = self._encode(ids[span]).codes
        return _core.Router(codes, self.plan.regions, not self.settings.signed, self.threads)

    def _build(
        self, checkpoint: Checkpoint, index: int, members: np.ndarray, update: Update
    ) -> None:
        built = None
        is_wide = self.plan.is_wide(self.settings.metric)
        if is_wide and checkpoint.count == 1 and isinstance(self.backend, CpuBackend):
            built = self._block_by_rows(members, checkpoint.q, update)
        block, slots = built or self.block_of(members, checkpoint.q, update)
        checkpoint.add(index, block, members, slots)

    def _block_by_rows(
        self, members: np.ndarray, q: int, update: Update
    ) -> tuple[Block, np.ndarray] | None:
        """As `block_of`, in the order of the rows and without vectors, which take most memory.

        None if the nodes lie in so few directions that slabs may be faster, or if there may be
        duplicates to set aside. Both take the vectors.
        """
        sample = self._encode(members[:: len(members) // 400 + 1].copy()).codes.astype(float)
        variances = np.linalg.eigvalsh(sample @ sample.T)
        if variances[-_FEW_DIRECTIONS:].sum() > _MOST_IN_FEW * variances.sum():
            return None
        order, signs = self._order_by_rows(members)
        ids, samples = members[order], self.nodes.samples
        block = Block(
            np.empty((0, samples), np.int32),
            np.empty(len(ids)),
            np.empty((len(ids), _core.code_dims(samples)), np.int8),
            np.empty(len(ids), np.float32),
            ids,
        )
        spans = list(chunks(len(ids), 4 * samples))
        vectors = np.empty((spans[0].stop, samples), np.int32)
        for span in spans:
            encoded = replace(block[span], vectors=vectors[: len(ids[span])])
            self.backend.encode(
                self.nodes.numbering,
                self.nodes.all_rows(),
                ids[span],
                self.settings.metric,
                encoded,
            )
            encoded.codes *= signs[span, None]
            update(span.stop / len(ids))
        starts = np.abs(block.codes[:, :8]).view(np.uint64)
        if np.unique(starts, return_counts=True)[1].max() > q + 1:
            return None
        slots = np.empty(len(ids), np.int32)
        slots[order] = np.arange(len(ids))
        return block, slots

    def _order_by_rows(self, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The members in tiles of alike rows against alike rows, and then each one's code's sign.

        Under an absolute distance A - B is B - A negated, so a tile's pairs all run one way.
        """
        numbering = self.nodes.numbering
        rows = self._live(ids_of(slice(0, numbering.base_rows)))
        places = np.arange(numbering.base_rows + numbering.markers) + len(rows)
        if len(rows):
            arrange = len(rows), False, self.nodes.size, self.threads, unobserved
            places[rows] = _core.arrange(self._encode(rows), *arrange)[1]
        left, right, op = numbering.recipes(members).T
        first, second = (
            np.minimum(places[left], places[right]),
            np.maximum(places[left], places[right]),
        )
        is_turned = (places[left] > places[right]) & np.isin(op, _ANTISYMMETRIC)
        kind = 2 * op + (is_turned & self.settings.signed)
        tiles = (first // _TILE_ROWS, second // _TILE_ROWS)
        within = (first % _TILE_ROWS, second % _TILE_ROWS)
        quarters = (place // (_TILE_ROWS // 2) for place in within)  # Each is a cell.
        keys = (kind + 2, *tiles, *quarters, *within)
        order = np.ravel_multi_index(keys, [key.max() + 1 for key in keys]).argsort()
        is_negated = is_turned[order] & (not self.settings.signed)
        return order, np.where(is_negated, -1, 1).astype(np.int8)

    def block_of(self, members: np.ndarray, q: int, update: Update) -> tuple[Block, np.ndarray]:
        """Some live nodes in spatial order, and each one's row there or its representative's."""
        encoded, absolute = self._encode(members), not self.settings.signed
        # A larger run is ordered with more care. On an H200, the CPU's full care for 3.8 million
        # nodes took 0.25 s more than a twelfth of it, and saved 0.16 s of the search.
        care = self.nodes.size if isinstance(self.backend, CpuBackend) else self.nodes.size // 12
        order, slots = _core.arrange(
            encoded, q, absolute, care, self.threads, part_of(update, 0.2, 0.7)
        )
        arrays = {**vars(encoded), "ids": members}
        del encoded  # Each array is then freed as soon as its sorted copy exists.
        for name in arrays:
            arrays[name] = _core.take_rows(arrays[name], order, self.threads)
        return Block(**arrays), slots

    def _live(self, ids: np.ndarray) -> np.ndarray:
        return ids[self.nodes.live(ids, self.threads)]

    def _encode(self, ids: np.ndarray) -> Encoded:
        return encoded_nodes(self.nodes, ids, self.settings.metric, self.backend)


def encoded_nodes(nodes: Nodes, ids: np.ndarray, metric: str, backend: Backend) -> Encoded:
    """Of live nodes."""
    encoded = Encoded.empty(len(ids), nodes.samples)
    for part, numbering, rows, local in nodes.pieces(ids):
        backend.encode(numbering, rows, local, metric, encoded[part])
    return encoded


def saved_block_sizes(scratch: Scratch) -> np.ndarray:
    """Those of an interrupted run; none if it did not get that far."""
    return scratch.load("partition", 1)["sizes"] if scratch.is_intact("partition") else np.empty(0)


def _members(homes: np.ndarray, index: int) -> np.ndarray:
    return np.concatenate([ids_of(span)[homes[span] == index] for span in chunks(len(homes), 8)])


def _divide_regions(homes: np.ndarray, sizes: np.ndarray, limit: int) -> np.ndarray:
    """Renumber regions as blocks, dropping empty ones and dividing any that clumps overfill."""
    parts = -(-sizes // limit)
    if (parts == 1).all():
        return sizes
    first_block, seen = np.cumsum(parts) - parts, np.zeros_like(sizes)
    block_sizes = np.zeros(parts.sum(), np.int64)
    for span in chunks(len(homes), 64):
        chunk = homes[span]
        live = np.flatnonzero(chunk != LEFT_OUT)
        live = live[chunk[live].argsort(kind="stable")]
        regions = chunk[live]
        places = seen[regions] + np.arange(len(live)) - regions.searchsorted(regions)
        chunk[live] = first_block[regions] + places * parts[regions] // sizes[regions]
        seen += np.bincount(regions, minlength=len(sizes))
        block_sizes += np.bincount(chunk[live], minlength=len(block_sizes))
    return block_sizes
