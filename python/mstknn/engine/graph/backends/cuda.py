"""The CUDA back end. cuda/kernels.h describes how it searches."""

import functools
import importlib
import math
import os
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from mstknn import _core
from mstknn._support.messages import InputError
from mstknn._support.progress import Update
from mstknn._support.resources import format_bytes
from mstknn.engine.graph.backends.cpu import CpuBackend, chosen_kernel
from mstknn.engine.graph.blocks import NO_HINTS, START, Block, Encoded, Hints, Position
from mstknn.engine.nodes.scoring import Findings, Request, Sweep
from mstknn.engine.nodes.source import Numbering

if TYPE_CHECKING:
    from mstknn import _cuda

SCHEDULE = -1  # See Position.
STAGE_BYTES = 8 << 20  # Each of the two page-locked buffers that copies pass through.
ENCODING_BYTES = 128 << 20  # The device memory for one batch of nodes being generated.
LEAST_FREE_BYTES = 2 * ENCODING_BYTES
MEMORY_SHARE = 0.85  # Of what is free. The rest is for rounding, code and other programs.
AUDITED_NODES = 256  # Of each run of nodes in a screen.
FOR_CPU, SURELY_STRONG, SURELY_GAINS = 1, 2, 4  # See Verdict in cuda/kernels.h.
MAX_RANKED_SAMPLES = 4096  # The GPU ranks by counting, or for a screen in shared memory.
_ON_CPU = '`device="cpu"`'


class UnusableError(Exception):
    """Says why a GPU, or any GPU, cannot be used."""


@dataclass(frozen=True)
class Gpu:
    """A device on which a kernel has run. Runs in different threads take turns on it."""

    ordinal: int
    device: "_cuda.Device"
    turn: threading.Lock = field(default_factory=threading.Lock)

    def __str__(self) -> str:
        return f"cuda:{self.ordinal} ({self.device.name})"

    def free_bytes(self) -> int:
        """PyTorch keeps what its tensors once took, so it is first asked to give that back."""
        if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
            torch.cuda.empty_cache()
        return self.device.free_bytes()


def gpu_count() -> int:
    """How many GPUs the driver shows. Raises UnusableError if there are none."""
    try:
        return int(_compiled().device_count())
    except _compiled().CudaError as error:
        raise UnusableError(_explained(error)) from error


def open_gpu(ordinal: int) -> Gpu:
    """A GPU that works and has memory to spare. Raises UnusableError otherwise."""
    if ordinal >= (count := gpu_count()):
        raise UnusableError(f"the last GPU is cuda:{count - 1}")
    try:
        gpu = _probed(ordinal, os.getpid())
        free = gpu.free_bytes()
    except _compiled().CudaError as error:
        raise UnusableError(_explained(error)) from error
    if free < LEAST_FREE_BYTES:
        raise UnusableError(f"only {format_bytes(free)} of its memory is free")
    return gpu


@functools.cache
def _probed(ordinal: int, process: int) -> Gpu:
    """Once for each process, since a forked one cannot use its parent's devices."""
    return Gpu(ordinal, _compiled().Device(ordinal, STAGE_BYTES))


def _compiled() -> Any:
    try:
        return importlib.import_module("mstknn._cuda")
    except ModuleNotFoundError as error:
        raise UnusableError(
            "this copy of mstknn was built without CUDA; install it again where nvcc is on the PATH"
        ) from error
    except ImportError as error:
        raise UnusableError(f"its CUDA module does not load: {error}") from error


def _explained(error: Exception) -> str:
    remedies = {
        "NoKernelImage": "it needs compute capability 7.5 or later, and a build that includes it",
        "InsufficientDriver": "update the driver, or build with an older CUDA toolkit",
        "InitializationError": "a process that was forked after using CUDA must be spawned instead",
    }
    found = [remedy for name, remedy in remedies.items() if f"cudaError{name}" in str(error)]
    return "; ".join([str(error), *found])


@dataclass
class Loaded:
    block: "_cuda.DeviceBlock"
    entries: np.ndarray | None = None  # The host's copy of the lists that stay on the device.


@dataclass(frozen=True)
class CudaBackend:
    """One GPU, and the host threads that feed it."""

    gpu: Gpu
    threads: int

    exact = True
    needs_audit = True
    is_cpu = False

    @property
    def description(self) -> str:
        return str(self.gpu)

    def block_limit(self, samples: int, q: int, blocks: int) -> int | None:
        free = self.gpu.free_bytes()
        nodes = MEMORY_SHARE * free / _compiled().node_bytes(samples, q)
        limit = int(nodes / blocks) - int(_compiled().CELL_NODES)
        if limit < 1:
            raise InputError(
                f"{self.gpu} has {format_bytes(free)} free, too little for lists of {q:,} and "
                f"{samples:,} samples. Use {_ON_CPU}."
            )
        return limit

    def encode(
        self, numbering: Numbering, rows: np.ndarray, ids: np.ndarray, metric: str, out: Encoded
    ) -> None:
        with self.gpu.turn:
            if self._can_generate(rows, metric):
                _compiled().encode(
                    self.gpu.device, numbering, rows, ids, metric, out, ENCODING_BYTES, self.threads
                )
            else:
                _core.encode(numbering, rows, ids, metric, out, self.threads)

    def load(self, block: Block, hints: Hints = NO_HINTS) -> Loaded:
        with self.gpu.turn:
            return Loaded(_compiled().DeviceBlock(self.gpu.device, block, self.threads))

    def empty_lists(self, loaded: Loaded, shape: tuple[int, int]) -> np.ndarray:
        with self.gpu.turn:
            loaded.block.clear_lists(shape[1])
        loaded.entries = np.empty(shape, np.uint64)
        return loaded.entries

    def search_pair(
        self,
        first: Loaded,
        first_entries: np.ndarray,
        second: Loaded,
        second_entries: np.ndarray,
        absolute: bool,
        update: Update,
        start: Position = START,
        seconds: float = math.inf,
    ) -> Position:
        start = start if start.schedule == SCHEDULE else START
        pair = first.block, first_entries, second.block, second_entries, absolute
        with self.gpu.turn:
            for loaded, entries in (first, first_entries), (second, second_entries):
                if loaded.entries is not entries:
                    loaded.block.upload_lists(entries, self.threads)
                    loaded.entries = entries
            share = _compiled().search_pair(
                *pair, start.share, seconds, self.threads, start.of_rest(update)
            )
        return Position(share, SCHEDULE)

    def sweeper(self, sweep: Sweep) -> Callable[[Request], Findings]:
        """The GPU bounds every node, and the CPU scores those that may matter."""
        if not self._can_generate(sweep.statistic.rows, "spearman"):
            return CpuBackend(self.threads, chosen_kernel()).sweeper(sweep)
        packed, kernel = _core.PackedSweep(sweep), chosen_kernel()
        with self.gpu.turn:
            loaded = _compiled().DeviceSweep(self.gpu.device, sweep, ENCODING_BYTES, self.threads)

        def run(request: Request) -> Findings:
            with self.gpu.turn:
                verdicts = loaded.judge(request)
            self._audit(sweep, packed, request, verdicts)
            marks = verdicts == FOR_CPU
            listed, counted, live = packed.run(request, marks, kernel, self.threads)
            sure = [int(np.count_nonzero(verdicts & bit)) for bit in (SURELY_STRONG, SURELY_GAINS)]
            passed_over = len(marks) - int(np.count_nonzero(marks))
            return Findings(listed, np.add(counted, sure).tolist(), live + passed_over)

        return run

    def _audit(
        self, sweep: Sweep, packed: _core.PackedSweep, request: Request, verdicts: np.ndarray
    ) -> None:
        """Raise unless the last nodes that the GPU passed over are live, and below every floor."""
        ids, passed_over = request.ids[-AUDITED_NODES:], verdicts[-AUDITED_NODES:] == 0
        floors = np.minimum(request.maxima, request.tail_floor)
        trial = replace(request, ids=ids, tail_floor=math.inf, maxima=floors.copy())
        packed.run(trial, passed_over, chosen_kernel(), 1)
        strengths = np.abs(_core.score(sweep.statistic, np.array(ids, np.int64)[passed_over], 1))
        if (trial.maxima > floors).any() or not (strengths < request.floors[0]).all():
            raise RuntimeError(f"{self.gpu} disagrees with the CPU. Use {_ON_CPU}.")

    def _can_generate(self, rows: np.ndarray, metric: str) -> bool:
        slow = metric == "spearman" and rows.shape[1] > MAX_RANKED_SAMPLES
        room = MEMORY_SHARE * self.gpu.free_bytes()
        return not slow and rows.nbytes + ENCODING_BYTES <= room
