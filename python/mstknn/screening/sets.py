"""The gene sets that hold both genes of a pair."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from mstknn.genes.matching import genes_of
from mstknn.genes.terms import load_sources
from mstknn.io import Annotation, GeneSets

_RANDOM_PAIRS = 5000


def optional_sources(gene_sets: Any, ontology: Any) -> list[GeneSets]:
    return [] if gene_sets is None and ontology is None else load_sources(gene_sets, ontology)


class SharedSets:
    """Two probes of one gene are in the same sets for that reason alone, so they share none."""

    def __init__(
        self, sources: Sequence[GeneSets], ids: Sequence[str], annotation: Annotation | None
    ) -> None:
        self._rows = len(ids)
        self._sources = []
        for sets in sources:
            terms = defaultdict[str, set[str]](set)
            for term, members in sets.genes.items():
                for gene in members:
                    terms[gene].add(term)
            self._sources.append((sets, terms, genes_of(ids, annotation, terms, sets.source)))

    def of(self, left: int, right: int) -> list[str]:
        """The sets that two rows share, the smallest first."""
        found = {
            (len(sets.genes[term]), _label(term, sets))
            for sets, terms, genes in self._sources
            if not set(genes[left]) & set(genes[right])
            for a in genes[left]
            for b in genes[right]
            for term in terms[a] & terms[b]
        }
        return list(dict.fromkeys(label for _, label in sorted(found)))

    def share_by_chance(self, seed: int) -> float:
        """The share of random pairs of these rows that have a set in common."""
        pairs = np.random.default_rng(seed).integers(self._rows, size=(_RANDOM_PAIRS, 2)).tolist()
        return float(np.mean([bool(self.of(a, b)) for a, b in pairs if a != b] or [False]))


def _label(term: str, sets: GeneSets) -> str:
    """An accession, such as GO:0006412, says little without its name."""
    description = sets.descriptions.get(term, "")
    named = term[-1:].isdigit() and description and "://" not in description
    return f"{term} {description}" if named and description != term else term
