"""Sets of genes as arrays of numbers, which load and test many times faster than Python's sets."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd


class Members(Mapping[str, frozenset[str]]):
    """Each set's genes, by its name. Link i puts `genes[gene[i]]` in `names[term[i]]`.

    Links are in the order of their terms, and may repeat.
    """

    def __init__(
        self, names: Sequence[str], genes: Sequence[str], term: np.ndarray, gene: np.ndarray
    ) -> None:
        self.names, self.genes = names, genes
        self.term, self.gene = (np.ascontiguousarray(links, np.int32) for links in (term, gene))
        self.starts = self.term.searchsorted(np.arange(len(names) + 1, dtype=np.int32))
        self._made: dict[str, frozenset[str]] = {}

    @classmethod
    def of(
        cls, sets: Mapping[str, Collection[object]], spell: Callable[[Any], str] = str
    ) -> "Members":
        """`spell` names each distinct item's gene. An empty name, None or NaN is no gene."""
        if isinstance(sets, Members):
            return sets
        lists = list(sets.values())
        codes, items = pd.factorize(np.fromiter(chain.from_iterable(lists), object))
        term = np.repeat(np.arange(len(lists), dtype=np.int32), list(map(len, lists)))
        numbers, genes = pd.factorize(np.array(["", *map(spell, items), ""], object))
        gene = (numbers[1:] - 1).astype(np.int32)[codes]
        if not (is_gene := gene >= 0).all():
            term, gene = term[is_gene], gene[is_gene]
        return cls(list(sets), genes[1:].tolist(), term, gene)

    @cached_property
    def _spans(self) -> dict[str, slice]:
        starts = self.starts.tolist()
        return dict(zip(self.names, map(slice, starts, starts[1:]), strict=True))

    def __getitem__(self, name: str) -> frozenset[str]:
        if name not in self._made:
            codes = self.gene[self._spans[name]].tolist()
            self._made[name] = frozenset(map(self.genes.__getitem__, codes))
        return self._made[name]

    def copy(self) -> dict[str, frozenset[str]]:
        """As a dict, which may be changed."""
        return dict(self)

    def __or__(self, other: Mapping[str, frozenset[str]]) -> dict[str, frozenset[str]]:
        return {**self, **other}

    def __ror__(self, other: Mapping[str, frozenset[str]]) -> dict[str, frozenset[str]]:
        return {**other, **self}

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"<{len(self):,} sets of {len(self.genes):,} genes>"


def distinct(numbers: np.ndarray) -> np.ndarray:
    """As `np.unique`, which hashes, and is several times slower than this sort."""
    ordered = np.sort(numbers)
    repeats = np.zeros(len(ordered), bool)
    np.equal(ordered[1:], ordered[:-1], out=repeats[1:])
    return np.asarray(ordered[~repeats])
