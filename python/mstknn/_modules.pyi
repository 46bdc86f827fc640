"""The kernels of mstknn.modules. Arrays are C-contiguous, of exactly the type named.

`vectors` and `centres` are int16 rows of length LENGTH or 0, padded with zeros to a multiple of
LANES. `lists` is int32, a row for each vector; a negative entry names nothing.
"""

import numpy as np

LENGTH: int
LANES: int
KERNELS: int  # How many instruction sets a `kernel` can choose from. The first is the fastest.

def nearest(
    vectors: np.ndarray,
    centres: np.ndarray,
    absolute: bool,
    length: int,
    threads: int,
    kernel: int = 0,
) -> np.ndarray:
    """Lists of each vector's closest centres, best first and then by number."""

def correlate(
    vectors: np.ndarray, centres: np.ndarray, lists: np.ndarray, threads: int, kernel: int = 0
) -> np.ndarray:
    """Each vector's float32 correlation with the centres that it lists, or 0."""

def add(
    vectors: np.ndarray, lists: np.ndarray, weights: np.ndarray, sums: np.ndarray, threads: int, /
) -> None:
    """Add each vector, times float32 weights, to the rows of the float64 `sums` that it lists."""

def link(vectors: np.ndarray, lists: np.ndarray, absolute: bool, exact_below: int, /) -> np.ndarray:
    """Average linkage along the lists of neighbours, as records: see cpp/modules/linkage.h."""

def best_groups(merges: np.ndarray, gains: np.ndarray, /) -> tuple[np.ndarray, np.ndarray]:
    """Each leaf's int32 group and float32 sign, in the disjoint groups of largest total gain."""
