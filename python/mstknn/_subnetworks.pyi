"""The searches for subnetworks. Arrays are C-contiguous, of exactly the type named, and not copied.

Genes are int32 places in a Network. Profiles have a row a gene, and `is_case` is boolean.
"""

from collections.abc import Callable, Sequence

import numpy as np

from mstknn.subnetworks.search import Evidence, Growth, Network
from mstknn.subnetworks.settings import SearchSettings

LONGEST_PATH: int
PADDING: int

def power(profiles: np.ndarray, is_case: np.ndarray, /) -> np.ndarray:
    """Welch's absolute t of each float64 row."""

class ScoredPath:
    score: float
    genes: list[int]

class PathSearch:
    def __init__(
        self, network: Network, evidence: Evidence, settings: SearchSettings, /
    ) -> None: ...
    def best(self, threads: int, poll: Callable[[float], None] | None, /) -> list[ScoredPath]:
        """By score, then by genes, and each set of genes once. `poll` may raise to stop."""
    def remove(self, genes: np.ndarray, /) -> None: ...

def merge(paths: Sequence[ScoredPath], profiles: np.ndarray, is_case: np.ndarray, /) -> np.ndarray:
    """The first path, with the later ones that touch it and raise its power."""

def grow(
    network: Network,
    z_scores: np.ndarray,
    is_case: np.ndarray,
    starts: np.ndarray,
    orders: np.ndarray,
    growth: Growth,
    /,
) -> tuple[np.ndarray, list[list[int]]]:
    """The score and the genes of each start's greedy module.

    `z_scores` is float32, with columns repeated up to a multiple of PADDING. The starts take the
    rows of `orders` in turn, and such a row says whose z-scores each gene has.
    """

def beats_shuffles(
    genes: np.ndarray, z_scores: np.ndarray, is_case: np.ndarray, shuffles: np.ndarray, /
) -> bool:
    """Whether a module scores higher than it does with any row of `shuffles` as `is_case`."""
