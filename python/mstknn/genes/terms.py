"""Gene sets: the over-representation test, and how well groups of genes agree with them."""

import functools
import math
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import count, repeat
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mstknn._support.messages import InputError
from mstknn._support.options import whole_number
from mstknn.genes.matching import id_kind
from mstknn.io import GeneSets, Ontology, read_gene_sets, read_ontology
from mstknn.io.knowledge.genesets import Members, distinct
from mstknn.stats.statistics import benjamini_hochberg

MIN_SIZE, MAX_SIZE = 3, 2000
LEAST_IN_SET, MOST_IN_SET, LEAST_IN_GROUP = 5, 500, 3


def hypergeometric_tail(k: ArrayLike, N: ArrayLike, M: ArrayLike, n: ArrayLike) -> np.ndarray:
    """P(K >= k), where K of n genes drawn from N belong to a term of M. Arguments broadcast."""
    counts = np.broadcast_arrays(*(np.asarray(given, np.int64) for given in (k, N, M, n)))
    k, N, M, n = map(np.ravel, counts)
    if ((np.minimum(M, n) < 0) | (np.maximum(M, n) > N)).any():
        raise InputError("A term and a list must each hold from 0 to N genes.")
    # Sum away from the mode, where the terms shrink. Few hits are many hits outside the term.
    low = k * N <= M * n
    tail = _far_tail(np.where(low, n - k + 1, k), N, np.where(low, N - M, M), n)
    return np.where(low, 1 - tail, tail).reshape(counts[0].shape)


def _far_tail(k: np.ndarray, N: np.ndarray, M: np.ndarray, n: np.ndarray) -> np.ndarray:
    tail = np.zeros(len(k))
    possible = k <= np.minimum(M, n)
    k, N, M, n = (given[possible] for given in (k, N, M, n))
    logs = _log_factorials(int(N.max(initial=0)).bit_length())

    def log_choose(total: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        return logs[total] - logs[chosen] - logs[total - chosen]

    first = np.exp(log_choose(M, k) + log_choose(N - M, n - k) - log_choose(N, n))
    term, total, rest, k = np.ones(len(k)), np.ones(len(k)), N - M - n, k.astype(float)
    while term.max(initial=0) > 1e-17:
        term *= (M - k) * (n - k) / ((k + 1) * (rest + k + 1))
        total += term
        k += 1
    tail[possible] = np.minimum(first * total, 1)
    return tail


@functools.cache
def _log_factorials(bits: int) -> np.ndarray:
    return np.fromiter(map(math.lgamma, range(1, 2**bits + 1)), float)


def load_sources(gene_sets: Any, ontology: Any = None) -> list[GeneSets]:
    """Read collections of gene sets once, for use in many tests.

    Parameters
    ----------
    gene_sets : path, GeneSets, dict or a list of them
        A dict gives the genes of each term.
    ontology : path or Ontology, optional
        In the collections whose terms it knows, a term's genes count for its ancestors too.

    Returns
    -------
    list of GeneSets
        Each with a ``source`` of its own.

    Examples
    --------
    >>> from mstknn.enrichment import load_sources
    >>> [sets.source for sets in load_sources([{"a": ["TP53"]}, {"b": ["MYC"]}])]
    ['gene sets', 'gene sets (2)']
    """
    single = isinstance(gene_sets, str | os.PathLike | GeneSets | Mapping)
    given = [gene_sets] if single else list(gene_sets or ())
    if not given:
        raise InputError("Name at least one file of gene sets by `gene_sets`.")
    sources: dict[str, GeneSets] = {}
    for sets in map(_as_gene_sets, given):
        name, copies = sets.source, 1
        while name in sources:
            copies += 1
            name = f"{sets.source} ({copies})"
        sources[name] = replace(sets, source=name)
    if ontology is None:
        return list(sources.values())
    tree = _as_ontology(ontology)
    known = [name for name, sets in sources.items() if tree.knows(sets)]
    for name in known or list(sources):  # With none known, this raises the message that says so.
        sources[name] = tree.propagate(sources[name])
    return list(sources.values())


def load_knowledge(
    gene_sets: Any, ontology: Any, term_names: Any
) -> tuple[list[GeneSets], Ontology | None]:
    """As `load_sources`, from a verb's options, and with the ontology that was read."""
    if ontology is None and term_names is not None:
        raise InputError("`term_names` names the terms of an ontology. Give `ontology` too.")
    files = ontology if term_names is None else (ontology, term_names)
    tree = None if ontology is None else _as_ontology(files)
    return load_sources(gene_sets, tree), tree


def by_kind_of_id(sources: Sequence[GeneSets]) -> list[tuple[list[GeneSets], list[str]]]:
    """The sources of symbols and those of Entrez ids, each group with all its genes."""
    groups: dict[str, tuple[list[GeneSets], list[str]]] = {}
    for sets in sources:
        group, known = groups.setdefault(id_kind(sets.members.genes), ([], []))
        group.append(sets)
        known += sets.members.genes
    return list(groups.values())


def _as_ontology(ontology: Any) -> Ontology:
    """An Ontology, a path, or the paths of a table of parents and a table of names."""
    if isinstance(ontology, Ontology):
        return ontology
    paths = ontology if isinstance(ontology, list | tuple) else [ontology]
    if not 1 <= len(paths) <= 2:
        raise InputError("An ontology is one file, or a table of parents and then one of names.")
    return read_ontology(*paths)


def _as_gene_sets(given: Any) -> GeneSets:
    if isinstance(given, GeneSets):
        return given
    if isinstance(given, str | os.PathLike):
        return read_gene_sets(given)
    if not isinstance(given, Mapping) or not given or not all(map(_is_list, given.values())):
        raise InputError("Gene sets are a path, or a dict that gives each term a list of genes.")
    members = Members.of({str(term): genes for term, genes in given.items()})
    return GeneSets(members, {}, "gene sets")


def _is_list(genes: object) -> bool:
    return isinstance(genes, Collection) and not isinstance(genes, str)


class Terms:
    """The over-representation test, prepared for one background and then run on any lists.

    Genes match whatever their letter case, and each counts once.

    Parameters
    ----------
    sources : list of GeneSets
        As `load_sources` gives them.
    background : list of str
        All the genes that a list could have held.
    min_size, max_size : int
        A term is tested if it has that many genes in the background. `max_size` may be None.
    annotated_only : bool
        Whether each source's test leaves out the genes that are in none of its terms.
    chances : dict, optional
        How likely each gene is to be listed by chance. A term of likelier genes counts as larger.

    Examples
    --------
    >>> from mstknn.enrichment import Terms, load_sources
    >>> terms = Terms(load_sources({"first": [*"ABC"]}), background=[*"ABCDE"])
    >>> terms.test([*"ABC"])["p"].round(3).tolist()
    [0.1]
    """

    def __init__(
        self,
        sources: Sequence[GeneSets],
        background: Iterable[str],
        *,
        min_size: int = MIN_SIZE,
        max_size: int | None = MAX_SIZE,
        annotated_only: bool = False,
        chances: Mapping[str, float] | None = None,
    ) -> None:
        least = whole_number("`min_size`", min_size, 1)
        most = math.inf if max_size is None else whole_number("`max_size`", max_size, least)
        self.genes = sorted(dict.fromkeys(background))
        self._places = _Places(self.genes)
        self._sources = [
            _Source(sets, self._places, least, most, annotated_only) for sets in sources
        ]
        if chances:
            weights = np.array([chances[gene] for gene in self.genes])
            for source in self._sources:
                source.weigh(weights)

    def __len__(self) -> int:
        return sum(len(source.tested) for source in self._sources)

    def test(
        self, genes: Iterable[str], min_overlap: int = 1, max_adjusted_p: float = 1.0
    ) -> pd.DataFrame:
        """A row for each term that holds `min_overlap` of the genes, smallest p first.

        Columns: term, source, description, size (in the background), overlap, expected, fold,
        p, adjusted_p, genes (joined by ", "), list_size and background_size. The adjustment is
        Benjamini and Hochberg's over all of a source's terms, whatever the filters keep.
        """
        listed = distinct(self._places.find(list(genes)))
        listed = listed[listed >= 0]
        names = np.array([self.genes[place] for place in listed.tolist()], object)
        parts = [s.test(listed, names, min_overlap, max_adjusted_p) for s in self._sources]
        order = np.argsort(np.concatenate([part["p"] for part in parts]), kind="stable")
        columns = {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}
        return pd.DataFrame(columns, copy=False)


class _Source:
    """One source's terms, with an index from each gene of the background to those that hold it."""

    def __init__(
        self, sets: GeneSets, places: "_Places", least: int, most: float, annotated_only: bool
    ) -> None:
        members = sets.members
        place, height = places.find(members.genes)[members.gene], max(len(members), 1)
        genes, self.terms = np.divmod(distinct((place * height + members.term)[place >= 0]), height)
        self.starts = genes.searchsorted(np.arange(places.count + 1))
        self.sizes = np.bincount(self.terms, minlength=len(members))
        eligible = np.flatnonzero((least <= self.sizes) & (self.sizes <= most))
        self.tested = np.array(sorted(eligible.tolist(), key=members.names.__getitem__), int)
        self.counted = np.diff(self.starts) >= annotated_only
        self.sets, self.names = sets, np.array(members.names, object)

    def weigh(self, chances: np.ndarray) -> None:
        """Raise each term's size to that of a term of usual genes that is hit as often."""
        weights = (chances / chances[self.counted].mean()).repeat(np.diff(self.starts))
        sizes = np.bincount(self.terms, weights, len(self.sizes))
        self.sizes = np.maximum(self.sizes, sizes.round().astype(int))

    def test(
        self, listed: np.ndarray, genes: np.ndarray, min_overlap: int, max_adjusted_p: float
    ) -> dict[str, np.ndarray]:
        """The columns, in the order of the terms' names. `genes` names the `listed` places."""
        lengths = self.starts[listed + 1] - self.starts[listed]
        shifts = np.repeat(self.starts[listed] - (lengths.cumsum() - lengths), lengths)
        term = self.terms[np.arange(lengths.sum()) + shifts]
        overlaps = np.bincount(term, minlength=len(self.sizes))
        N, n = np.count_nonzero(self.counted), np.count_nonzero(self.counted[listed])
        k, M = overlaps[self.tested], self.sizes[self.tested]

        p, hit = np.ones(len(k)), k > 0
        cases, case = np.unique(M[hit] * (n + 1) + k[hit], return_inverse=True)  # Far fewer.
        p[hit] = hypergeometric_tail(cases % (n + 1), N, cases // (n + 1), n)[case]
        adjusted = benjamini_hochberg(p)
        kept = (k >= min_overlap) & (adjusted <= max_adjusted_p)
        rows, k, M = self.tested[kept], k[kept], M[kept]

        by_term = genes.repeat(lengths)[np.argsort(term, kind="stable")].tolist()
        ends = overlaps.cumsum()[rows]
        shared = map(by_term.__getitem__, map(slice, (ends - k).tolist(), ends.tolist()))
        names, expected = self.names[rows], M * n / max(N, 1)
        return {
            "term": names,
            "source": np.full(len(rows), self.sets.source, object),
            "description": np.fromiter(map(self.sets.descriptions.get, names, repeat("")), object),
            "size": M,
            "overlap": k,
            "expected": expected,
            "fold": k / np.where(expected > 0, expected, 1),
            "p": p[kept],
            "adjusted_p": adjusted[kept],
            "genes": np.fromiter(map(", ".join, shared), object),
            "list_size": np.full(len(rows), n),
            "background_size": np.full(len(rows), N),
        }


class _Places:
    """Each gene's place in a list, by its exact spelling if that is there; else -1."""

    def __init__(self, genes: Sequence[str]) -> None:
        self.count = len(genes)
        self._folded = dict(zip(map(str.casefold, genes), count()))
        self._exact = dict(zip(genes, count())) if len(self._folded) < len(genes) else {}

    def find(self, genes: Sequence[str]) -> np.ndarray:
        places = map(self._folded.get, map(str.casefold, genes), repeat(-1))
        return np.fromiter(map(self._exact.get, genes, places) if self._exact else places, np.int64)


class Agreement(NamedTuple):
    """How well groups of genes match known sets, after Saelens, Cannoodt and Saeys (2018)."""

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
