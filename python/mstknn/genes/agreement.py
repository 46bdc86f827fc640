"""How well groups of genes match known sets, after Saelens, Cannoodt and Saeys (2018)."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

LEAST_IN_SET, MOST_IN_SET, LEAST_IN_GROUP = 5, 500, 3


class Agreement(NamedTuple):
    score: float  # The harmonic mean of the next two, from 0 to 1.
    recovery: float  # The mean over known sets of the best Jaccard index with a group.
    relevance: float  # The mean over groups of the best with a known set.


class KnownSets:
    """The distinct sets with 5 to 500 measured genes. Genes must be spelled alike on both sides."""

    def __init__(self, sets: Iterable[Collection[str]], measured: Collection[str]) -> None:
        present = frozenset(measured)
        distinct = dict.fromkeys(present.intersection(genes) for genes in sets)
        kept = [genes for genes in distinct if LEAST_IN_SET <= len(genes) <= MOST_IN_SET]
        self._sizes = np.array(list(map(len, kept)))
        self._holders: dict[str, list[int]] = {}
        for place, genes in enumerate(kept):
            for gene in genes:
                self._holders.setdefault(gene, []).append(place)

    def __len__(self) -> int:
        return len(self._sizes)

    def agreement(self, groups: Iterable[Iterable[str]]) -> Agreement:
        """Only the sets' genes count in a group, and only groups that keep 3 of them."""
        best_of_sets, best_of_groups = np.zeros(len(self)), []
        for group in groups:
            holders = [self._holders[gene] for gene in set(group) if gene in self._holders]
            if len(holders) >= LEAST_IN_GROUP:
                places, shared = np.unique(np.concatenate(holders), return_counts=True)
                jaccard = shared / (len(holders) + self._sizes[places] - shared)
                best_of_sets[places] = np.maximum(best_of_sets[places], jaccard)
                best_of_groups.append(jaccard.max())
        if not best_of_groups:
            return Agreement(0.0, 0.0, 0.0)
        recovery, relevance = float(best_of_sets.mean()), float(np.mean(best_of_groups))
        return Agreement(2 * recovery * relevance / (recovery + relevance), recovery, relevance)
