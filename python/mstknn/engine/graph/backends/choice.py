"""From the `device` option to back ends."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from mstknn._support.messages import InputError, note
from mstknn._support.resources import format_bytes
from mstknn.engine.graph.backends.cpu import CpuBackend, chosen_kernel
from mstknn.engine.graph.backends.cuda import CudaBackend, Gpu, UnusableError, gpu_count, open_gpu
from mstknn.engine.graph.backends.faiss import FaissBackend
from mstknn.engine.graph.backends.protocol import Backend, Screener
from mstknn.engine.nodes.scoring import Findings, Request, Sweep
from mstknn.engine.nodes.source import Nodes

# In nodes^2 * samples: 50,000 nodes of 17 samples. The CPU is done with less than this in a
# fraction of a second, which is about what it takes to start CUDA.
LEAST_GPU_WORK = 4e10
LEAST_GPU_SCREEN = 4_000_000  # Likewise, in nodes.
LEAST_TRIAL_NODES = 1 << 19  # Shorter runs of a screen are too unlike the rest to be timed.


def choose_backends(device: str, threads: int, nodes: Nodes | None = None) -> list[Backend]:
    """One back end for each task that can run at the same time."""
    if device == "auto" and (nodes is None or nodes.size**2 * nodes.samples >= LEAST_GPU_WORK):
        with suppress(UnusableError):
            return [CudaBackend(_first_usable(), threads)]
    if device in ("auto", "cpu"):
        return [CpuBackend(threads, chosen_kernel())]
    if device == "faiss":
        return [FaissBackend(threads)]

    ordinals = _ordinals(device)
    try:
        gpus = [_open(ordinal) for ordinal in ordinals] or [_first_usable()]
    except UnusableError as error:
        raise InputError(
            f'Cannot use device {device}: {error}. `device="cpu"` needs no GPU.'
        ) from error
    return [CudaBackend(gpu, max(threads // len(gpus), 1)) for gpu in gpus]


def choose_screener(device: str, threads: int, nodes: int) -> Screener:
    """One device: the first, if several are named."""
    small = device == "auto" and nodes < LEAST_GPU_SCREEN
    backend = None if device == "faiss" else choose_backends("cpu" if small else device, threads)[0]
    if not isinstance(backend, CpuBackend | CudaBackend):
        raise InputError("FAISS does not screen. Use the device auto, cpu or cuda.")
    if device == "auto" and isinstance(backend, CudaBackend):
        return _GpuOrCpu(backend, CpuBackend(threads, chosen_kernel()))
    return backend


def note_takeover(gpu: str, error: RuntimeError) -> None:
    """Only the error's first sentence is shown, since the rest tells the user to take the CPU."""
    note(f"{gpu} failed, so the CPU takes over: {str(error).partition('. ')[0]}.")


@dataclass
class _GpuOrCpu:
    """Screens on a GPU until it fails, or takes longer than the CPU over a long run of nodes."""

    chosen: CudaBackend | CpuBackend
    cpu: CpuBackend

    @property
    def description(self) -> str:
        return self.chosen.description

    @property
    def threads(self) -> int:
        return self.cpu.threads

    @property
    def is_cpu(self) -> bool:
        return self.chosen.is_cpu

    def sweeper(self, sweep: Sweep) -> Callable[[Request], Findings]:
        on_cpu, gpu = self.cpu.sweeper(sweep), self.chosen
        on_gpu = cache(lambda: gpu.sweeper(sweep))
        paces: list[float] = []  # Seconds a node, in the first long run of the CPU and the next.

        def run(request: Request) -> Findings:
            is_timed = len(request.ids) >= LEAST_TRIAL_NODES and len(paces) < 2
            start = time.perf_counter()
            try:
                takes_cpu = self.is_cpu or (is_timed and not paces)
                found = on_cpu(request) if takes_cpu else on_gpu()(request)
            except RuntimeError as error:  # The GPU's part changes nothing, and comes first.
                note_takeover(gpu.description, error)
                self.chosen = self.cpu
                return on_cpu(request)
            if is_timed:
                paces.append((time.perf_counter() - start) / len(request.ids))
                if paces[-1] > paces[0]:
                    self.chosen = self.cpu
            return found

        return run


def explain_devices() -> list[str]:
    """A line for each GPU, saying whether it will be used, or one that says why there is none."""
    try:
        count = gpu_count()
    except UnusableError as error:
        return [f"No GPU will be used: {error}."]
    lines, role = [], "used by default, except for small jobs"
    for ordinal in range(count):
        try:
            gpu = open_gpu(ordinal)
        except UnusableError as error:
            lines.append(f"cuda:{ordinal} will not be used: {error}.")
        else:
            lines.append(f"{gpu} works, has {format_bytes(gpu.free_bytes())} free, and is {role}.")
            role = "used if `device` names it"
    return lines


def _ordinals(device: str) -> list[int]:
    """The GPUs that a CUDA device option names, if any."""
    if not isinstance(device, str) or not re.fullmatch(r"cuda(:[0-9]+(, ?[0-9]+)*)?", device):
        raise InputError(
            f"`device` cannot be {device!r}. Choose from: auto, cpu, cuda, cuda:0,1, faiss."
        )
    ordinals = [int(number) for number in re.findall("[0-9]+", device)]
    if len(set(ordinals)) < len(ordinals):
        raise InputError(f"The device {device} names a GPU twice. Name each once.")
    return ordinals


def _open(ordinal: int) -> Gpu:
    gpu_count()  # A reason that holds for all GPUs is given without a number.
    try:
        return open_gpu(ordinal)
    except UnusableError as error:
        raise UnusableError(f"for cuda:{ordinal}, {error}") from error


def _first_usable() -> Gpu:
    reasons = []
    for ordinal in range(gpu_count()):
        try:
            return _open(ordinal)
        except UnusableError as error:
            reasons.append(str(error))
    raise UnusableError("; ".join(reasons))
