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
    """Generate rows that are their cluster's profile plus noise, in random order.

    Parameters
    ----------
    sizes : list of int
        How many rows each cluster has.
    noise_rows : default 0
        How many rows are pure noise.
    samples : default 40
        How many columns there are.
    correlation : default 0.7
        That of two rows of one cluster.
    seed : default 0
        The same seed gives the same matrix.

    Returns
    -------
    X : DataFrame
        Rows by samples.
    truth : Series
        Each row's cluster, or -1 for noise.

    Examples
    --------
    >>> X, truth = mstknn.compare.planted_clusters([30, 20], noise_rows=5)
    >>> X.shape, sorted(set(truth))
    ((55, 40), [-1, 0, 1])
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
