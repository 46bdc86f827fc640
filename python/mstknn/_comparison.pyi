"""CLICK's cuts, spanning trees and sums by cluster. cpp/analyses/comparison has the definitions.

Arrays are C-contiguous. `weights` is int16 and symmetric with a zero diagonal; ids are int32.
"""

from collections.abc import Callable

import numpy as np

def tree_of_vectors(
    vectors: np.ndarray,
    squares: np.ndarray,
    absolute: bool,
    floors: np.ndarray,
    update: Callable[[float], None],
    /,
) -> tuple[np.ndarray, np.ndarray]:
    """The minimum spanning tree of encoded nodes: its edges' ends, side by side, and lengths."""

def tree_of_distances(
    distances: np.ndarray, update: Callable[[float], None], /
) -> tuple[np.ndarray, np.ndarray]:
    """The same for a square float64 matrix."""

def minimum_cut(weights: np.ndarray, vertices: np.ndarray, /) -> tuple[int, list[int]]:
    """The weight of the lightest cut over the positive edges, and one of its sides."""

def kernels(
    weights: np.ndarray,
    mates: np.ndarray,
    vertices: np.ndarray,
    min_size: int,
    screen_above: int,
    /,
) -> list[list[int]]:
    """CLICK's kernels among the vertices. `mates` has a bit for each positive weight."""

def add_rows(
    rows: np.ndarray, clusters: np.ndarray, guides: np.ndarray | None, sums: np.ndarray, /
) -> None:
    """Add float32 rows to float64 sums, each turned to agree with its cluster's guide."""
