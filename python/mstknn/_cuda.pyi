"""The CUDA back end's compiled half, which exists only if it was built. See _core.pyi for arrays.

Calls return when the device is done, and release the interpreter lock meanwhile. A device takes
one call at a time, from any thread. `threads` only help with copies.
"""

from collections.abc import Callable

import numpy as np

from mstknn.engine.graph.blocks import Block, Encoded
from mstknn.engine.nodes.scoring import Request, Sweep
from mstknn.engine.nodes.source import Numbering

CELL_NODES: int

class CudaError(RuntimeError): ...

def device_count() -> int:
    """Raises CudaError, with the reason, rather than return 0."""

def node_bytes(samples: int, q: int, /) -> int:
    """The device memory that a node and its list take. Blocks are padded to CELL_NODES."""

class Device:
    def __init__(self, ordinal: int, stage_bytes: int, /):
        """Raises CudaError unless a kernel runs there. Page-locks twice `stage_bytes`."""

    @property
    def name(self) -> str: ...
    def free_bytes(self) -> int: ...
    @property
    def bytes_uploaded(self) -> int: ...
    @property
    def bytes_downloaded(self) -> int: ...

class DeviceBlock:
    def __init__(self, device: Device, block: Block, threads: int, /): ...
    def clear_lists(self, q: int, /) -> None: ...
    def upload_lists(self, entries: np.ndarray, threads: int, /) -> None: ...

def encode(
    device: Device,
    numbering: Numbering,
    rows: np.ndarray,
    ids: np.ndarray,
    metric: str,
    out: Encoded,
    working_bytes: int,
    threads: int,
    /,
) -> None: ...
def search_pair(
    first: DeviceBlock,
    first_entries: np.ndarray,
    second: DeviceBlock,
    second_entries: np.ndarray,
    absolute: bool,
    done: float,
    seconds: float,
    threads: int,
    progress: Callable[[float], None],
    /,
) -> float:
    """Improves the lists that the blocks have on the device, and copies them to the entries."""

class DeviceSweep:
    def __init__(self, device: Device, sweep: Sweep, working_bytes: int, threads: int, /): ...
    def judge(self, request: Request, /) -> np.ndarray:
        """For each id, the uint8 bits of Verdict in cuda/kernels.h."""
