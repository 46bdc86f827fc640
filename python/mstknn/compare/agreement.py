"""How well clusters of rows, or of pairs, match known sets of genes."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from mstknn._support.errors import InputError
from mstknn._support.notes import listing
from mstknn.compare.source import Source
from mstknn.engine.chunks import chunks, ids_of
from mstknn.genes.agreement import LEAST_IN_SET, MOST_IN_SET, KnownSets
from mstknn.genes.matching import genes_of
from mstknn.genes.sources import by_kind_of_id
from mstknn.io import GeneSets


class SetAgreement:
    """A cluster holds the genes of its rows, and of both rows of each of its pairs."""

    def __init__(self, source: Source, sources: list[GeneSets]) -> None:
        self._numbering, name = source.nodes.numbering, listing(sets.source for sets in sources)
        (_, known), *others = by_kind_of_id(sources)
        if others:
            raise InputError(f"{name} mix symbols and Entrez ids. Give `gene_sets` of one kind.")
        ids = source.row_ids or source.names.of(np.arange(self._numbering.base_rows))
        self._genes = genes_of(ids, source.annotation, known, name)
        sets = chain.from_iterable(own.genes.values() for own in sources)
        self.sets = KnownSets(sets, set(chain.from_iterable(self._genes)))
        if not len(self.sets):
            raise InputError(
                f"No set of {name} has from {LEAST_IN_SET} to {MOST_IN_SET} genes among the rows "
                "that were kept. Keep more rows, or leave out `gene_sets`."
            )

    def of(self, labels: np.ndarray) -> float:
        return self.sets.agreement(self._clusters(labels)).score

    def _clusters(self, labels: np.ndarray) -> Iterator[list[str]]:
        width, found = len(self._genes), []
        for span in chunks(len(labels), 64):
            own = labels[span].astype(np.int64)
            left, right, op = self._numbering.recipes(ids_of(span)[own >= 0]).T
            for rows in np.array([left, np.where(op >= 0, right, left)]):
                found.append(np.unique((own[own >= 0] * width + rows)[rows < width]))
        clusters, used = np.divmod(np.unique(np.concatenate(found)), width)
        for members in np.split(used, np.flatnonzero(np.diff(clusters)) + 1):
            yield [gene for row in members.tolist() for gene in self._genes[row]]
