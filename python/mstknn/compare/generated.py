"""Generated rows whose clusters are known."""

from collections.abc import Sequence

import numpy as np
import pandas as pd


def planted_clusters(
    sizes: Sequence[int],
    *,
    noise_rows: int = 0,
    samples: int = 40,
    correlation: float = 0.7,
    seed: int = 0,
) -> tuple[pd.DataFrame, pd.Series]:
    """A matrix in random row order, and each row's cluster, which is -1 for a row of pure noise.

    A member is its cluster's profile plus noise, so that two members have that `correlation`.
    """
    rng = np.random.default_rng(seed)
    truth = rng.permutation(np.repeat(np.arange(-1, len(sizes)), [noise_rows, *sizes]))
    profiles = rng.normal(size=(len(sizes) + 1, samples))
    profiles -= profiles.mean(axis=1, keepdims=True)
    profiles /= profiles.std(axis=1, keepdims=True)
    shared = np.where(truth < 0, 0, correlation)[:, None]
    noise = rng.normal(size=(len(truth), samples))
    values = np.sqrt(shared) * profiles[truth] + np.sqrt(1 - shared) * noise
    names = pd.Index([f"G{row + 1}" for row in range(len(truth))], name="gene")
    columns = [f"S{column + 1}" for column in range(samples)]
    return pd.DataFrame(values, names, columns), pd.Series(truth, names, name="cluster")
