"""CLICK's cuts, and sums of rows by cluster. cpp/analyses/comparison has the definitions.

Arrays are C-contiguous. `weights` is int16 and symmetric with a zero diagonal; ids are int32.
"""

import numpy as np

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
