"""Generated matrices whose modules are known, and the score against them."""

from collections.abc import Callable, Sequence

import numpy as np

Planted = tuple[np.ndarray, np.ndarray]  # A matrix, and each node's group or -1.


def planted(
    sizes: Sequence[int], r: tuple[float, float], noise: int, samples: int, seed: int = 0
) -> Planted:
    """Each row is sqrt(r) times its group's factor plus sqrt(1 - r) times noise, with r drawn
    from a range for each group. A quarter of the rows are negated."""
    rng = np.random.default_rng(seed)
    truth = np.append(np.arange(len(sizes)).repeat(sizes), np.full(noise, -1))
    shared = np.append(rng.uniform(*r, len(sizes)), 0)[truth, None]
    factors = rng.normal(size=(len(sizes) + 1, samples))[truth]
    rows = np.sqrt(shared) * factors + np.sqrt(1 - shared) * rng.normal(size=factors.shape)
    return rows * rng.choice([1, 1, 1, -1], (len(rows), 1)), truth


def mixed(seed: int, groups: int = 25) -> list[int]:
    """Sizes that are log-uniform from 6 to 400."""
    logs = np.random.default_rng(seed).uniform(np.log(6), np.log(400), groups)
    return [int(size) for size in np.exp(logs)]


def planted_pairs(r: float, samples: int, seed: int = 0) -> Planted:
    """Six groups of 12 rows in random order. The differences across two groups are a group, and
    those within one are noise."""
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.arange(6).repeat(12))
    rows = r**0.5 * rng.normal(size=(6, samples))[truth]
    rows += (1 - r) ** 0.5 * rng.normal(size=rows.shape)
    low, high = np.sort(truth[np.array(np.triu_indices(len(truth), 1))], axis=0)
    return rows, np.append(truth, np.where(low == high, -1, 6 + 6 * low + high))


PANEL: dict[str, Callable[[int], Planted]] = {
    "300 x 6, r 0.8, 40 samples": lambda seed: planted([6] * 300, (0.8, 0.8), 0, 40, seed),
    "300 x 6, r 0.6, 40 samples": lambda seed: planted([6] * 300, (0.6, 0.6), 0, 40, seed),
    "5 x 360, r 0.6, 40 samples": lambda seed: planted([360] * 5, (0.6, 0.6), 0, 40, seed),
    "5 x 240 and 600 noise": lambda seed: planted([240] * 5, (0.6, 0.6), 600, 40, seed),
    "Mixed, 60 samples": lambda seed: planted(mixed(seed), (0.3, 0.8), 1500, 60, seed),
    "Mixed, 17 samples": lambda seed: planted(mixed(seed), (0.6, 0.9), 500, 17, seed),
    "Mixed, 200 samples": lambda seed: planted(mixed(seed), (0.15, 0.5), 1500, 200, seed),
}


def agreement(first: np.ndarray, second: np.ndarray) -> float:
    """The adjusted Rand index, with every node of label -1 a group of its own."""

    def pairs(labels: np.ndarray) -> float:
        sizes = np.unique(labels, return_counts=True)[1]
        return float(sizes @ (sizes - 1)) / 2

    both = (first >= 0) & (second >= 0)
    shared = pairs(first[both].astype(np.int64) << 32 | second[both])
    in_first, in_second = pairs(first[first >= 0]), pairs(second[second >= 0])
    if in_first + in_second == 0:
        return 1.0
    chance = in_first * in_second / (len(first) * (len(first) - 1) / 2)
    return (shared - chance) / ((in_first + in_second) / 2 - chance)
