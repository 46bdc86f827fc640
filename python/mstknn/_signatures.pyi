from collections.abc import Callable, Sequence

import numpy as np

class ElasticNet:
    def __init__(
        self, X: np.ndarray, y: np.ndarray, train: np.ndarray, held_out: np.ndarray, /
    ) -> None: ...
    @property
    def tau_max(self) -> float: ...
    def path(
        self, penalties: Sequence[tuple[float, float]], /
    ) -> list[tuple[np.ndarray, np.ndarray]]: ...
    def path_errors(
        self, penalties: Sequence[tuple[float, float]], lambdas: Sequence[float], /
    ) -> np.ndarray: ...

def best_pairs(
    values: np.ndarray,
    order: np.ndarray,
    starts: Sequence[int],
    left_out: Sequence[tuple[int, int]],
    sums: np.ndarray,
    products: np.ndarray,
    ridges: Sequence[float],
    wanted: int,
    threads: int,
    progress: Callable[[float], None] | None,
    /,
) -> list[np.ndarray]:
    """cpp/analyses/signatures/pairs.h describes the arguments and the lists."""

def canberra_sums(
    lists: list[np.ndarray], features: int, sizes: Sequence[int], /
) -> np.ndarray: ...
