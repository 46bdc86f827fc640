"""The compiled subpathway search. The headers in cpp/analyses/subpathways say more."""

from collections.abc import Callable

import numpy as np

from mstknn.subpathways.extraction import Search

def brown_score(size: int, evidence: float, covariance: float, /) -> float:
    """-ln of Brown's p-value, from the sum of -2 ln p and that of the pairs' covariances."""

def count_tails(values: np.ndarray, tolerance: float, threads: int, /) -> np.ndarray:
    """As uint16: each value's two-sided p-value within its row, times the row's length."""

def random_sums(
    gains: np.ndarray, values: np.ndarray, count: int, draws: int, seed: int, /
) -> np.ndarray:
    """Sums of `count` products of a gain and a value, both drawn without replacement."""

def extract(
    search: Search, tails: np.ndarray, max_visits: int, /
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Records of the structures and of the visits, and each node's community."""

def best_scores(
    search: Search,
    tails: np.ndarray,
    min_size: int,
    threads: int,
    progress: Callable[[float], None] | None,
    /,
) -> np.ndarray:
    """(rows of `tails`, 4): the best path, neighbourhood, tree and community."""
