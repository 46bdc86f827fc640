"""The C++ core. Arrays are C-contiguous, of exactly the type named, and never copied.

Ids are int32. `rows` holds the base rows and then the markers, as float64. Calls that take
`threads` release the interpreter lock and notice Ctrl-C.
"""

from collections.abc import Callable

import numpy as np

from mstknn.engine.graph.blocks import Block, Encoded
from mstknn.engine.nodes.scoring import Request, Statistic, Sweep, Targets
from mstknn.engine.nodes.source import Numbering

MAX_SAMPLES: int
MAX_PAIRED_ROWS: int
EMPTY_ENTRY: int
BINS_TO_ONE: int
SHUFFLE_PANEL: int

def code_dims(samples: int, /) -> int: ...
def kernels() -> list[str]:
    """The kernels that this processor can run, fastest first."""

def release_free_memory() -> None:
    """Return what the allocator is holding on to, where it has a way to."""

def return_large_arrays() -> None:
    """Have glibc give back freed arrays at once. It would keep up to 64 MiB for each thread."""

def share_one_heap() -> None:
    """Keep glibc from reserving 64 MiB of addresses for each thread's own heap."""

def recipes(numbering: Numbering, ids: np.ndarray, /) -> np.ndarray:
    """For int64 ids, (ids, 3) int32: left row, right row, and operator or else -1."""

def values(
    numbering: Numbering,
    rows: np.ndarray,
    ids: np.ndarray | range,
    out: np.ndarray,
    threads: int,
    /,
) -> None: ...
def live(
    numbering: Numbering, rows: np.ndarray, ids: np.ndarray, out: np.ndarray, threads: int, /
) -> None: ...
def encode(
    numbering: Numbering,
    rows: np.ndarray,
    ids: np.ndarray,
    metric: str,
    out: Encoded,
    threads: int,
    /,
) -> None: ...
def correlate(
    numbering: Numbering,
    rows: np.ndarray,
    ids: np.ndarray | range,
    targets: Targets,
    out: np.ndarray,
    threads: int,
    /,
) -> None: ...
def score(statistic: Statistic, ids: np.ndarray, threads: int, /) -> np.ndarray:
    """The signed strengths of int64 ids; NaN for a node that is left out."""

class PackedSweep:
    def __init__(self, sweep: Sweep, /): ...
    def run(
        self, request: Request, marks: np.ndarray | None, kernel: str, threads: int, /
    ) -> tuple[list[np.ndarray], list[int], int]:
        """The fields of Findings. With `marks`, only the ids whose mark is true are looked at."""

class Router:
    def __init__(self, codes: np.ndarray, regions: int, absolute: bool, threads: int, /): ...
    def route(self, codes: np.ndarray, threads: int, /) -> np.ndarray: ...

def arrange(
    members: Encoded,
    q: int,
    absolute: bool,
    run_nodes: int,
    threads: int,
    progress: Callable[[float], None],
    /,
) -> tuple[np.ndarray, np.ndarray]:
    """The rows to search, in spatial order, and each member's slot."""

def take_rows(array: np.ndarray, rows: np.ndarray, threads: int, /) -> np.ndarray: ...
def gather(
    entries: np.ndarray,
    searched: np.ndarray,
    members: np.ndarray,
    slots: np.ndarray,
    neighbors: np.ndarray,
    distances: np.ndarray,
    threads: int,
    /,
) -> None: ...

class PackedBlock:
    def __init__(self, block: Block, kernel: str, threads: int, /): ...

def search_pair(
    first: PackedBlock,
    first_entries: np.ndarray,
    second: PackedBlock,
    second_entries: np.ndarray,
    absolute: bool,
    done: float,
    seconds: float,
    planned_threads: int,
    spare_bytes: int,
    threads: int,
    progress: Callable[[float], None] | None,
    /,
) -> float:
    """As cpp/search/block_pair.h. `progress` is told the share done of what was left."""

class RowIndex:
    def __init__(
        self,
        block: Block,
        numbering: Numbering,
        rows: np.ndarray,
        metric: str,
        kernel: str,
        threads: int,
        /,
    ): ...

def search_by_rows(
    first: RowIndex,
    first_entries: np.ndarray,
    second: RowIndex,
    second_entries: np.ndarray,
    absolute: bool,
    done: float,
    seconds: float,
    threads: int,
    progress: Callable[[float], None] | None,
    /,
) -> float:
    """As cpp/search/rows/search.h."""

def search_by_rows_bytes(
    numbering: Numbering, samples: int, q: int, nodes: int, threads: int, /
) -> int: ...
def is_faster_by_rows(
    first: RowIndex,
    first_entries: np.ndarray,
    second: RowIndex,
    second_entries: np.ndarray,
    absolute: bool,
    second_packed: PackedBlock | None,
    threads: int,
    /,
) -> bool: ...
def offer_candidates(
    queries: Block,
    entries: np.ndarray,
    references: Block,
    rows: np.ndarray,
    absolute: bool,
    threads: int,
    /,
) -> None:
    """`rows`, (queries, any) int64, names rows of `references`; negative ones are passed over."""

class Boruvka:
    def __init__(self, nodes: int, /): ...
    def scan(
        self, ids: np.ndarray, neighbors: np.ndarray, distances: np.ndarray, threads: int, /
    ) -> None: ...
    def merge(self, threads: int) -> bool: ...
    def finish(self, threads: int, /) -> np.ndarray:
        """Records of distance, a, b and rank, in forest order. Ends this object's use."""

class Cut:
    def __init__(self, nodes: int, /): ...
    def add(self, a: np.ndarray, b: np.ndarray, ranks: np.ndarray, threads: int, /) -> None: ...
    def label(self, k: int, split_above: float, min_size: int, threads: int, /) -> np.ndarray:
        """`k` is 0 for the adaptive rule. Ends this object's use."""
