"""The measured part of a network, as the searches take it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Network:
    """The measured genes that have a measured neighbour, numbered in the order of their names."""

    rows: np.ndarray  # Each gene's place among all measured genes.
    starts: np.ndarray  # Where each gene's neighbours begin in `ends`, and then their count.
    ends: np.ndarray

    @classmethod
    def induced(cls, edges: pd.DataFrame, measured: Sequence[str]) -> "Network":
        """From edges as `mstknn.io.read_network` gives them."""
        index = pd.Index(measured)
        by_name = index.argsort()
        pairs = np.array([index[by_name].get_indexer(pd.Index(edges[end])) for end in "ab"])
        pairs = pairs[:, (pairs >= 0).all(axis=0)]
        genes = np.unique(pairs)
        a, b = genes.searchsorted(np.hstack([pairs, pairs[::-1]]))
        order = np.lexsort((b, a))
        starts = a[order].searchsorted(np.arange(len(genes) + 1))
        return cls(by_name[genes], starts.astype(np.int64), b[order].astype(np.int32))

    def __len__(self) -> int:
        return len(self.rows)

    def edges_within(self, rows: np.ndarray) -> list[tuple[int, int]]:
        """The edges among some of the measured genes, each once."""
        genes = np.flatnonzero(np.isin(self.rows, rows))
        return [
            (int(self.rows[a]), int(self.rows[b]))
            for a in genes
            for b in np.intersect1d(self.ends[self.starts[a] : self.starts[a + 1]], genes)
            if a < b
        ]
