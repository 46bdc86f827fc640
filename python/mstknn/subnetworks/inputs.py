"""Cohorts, network and gene sets, all brought to the network's kind of gene id."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import check_overlap, counted, listing
from mstknn.genes.matching import id_kind
from mstknn.io import Annotation, GeneSets
from mstknn.io.expression.matrix import given_id
from mstknn.io.knowledge.annotation import IdKind, split_genes
from mstknn.study.cohort import Cohort
from mstknn.subnetworks.network import Network

SET_SIZES = range(5, 501)  # The measured genes of a gene set that may serve as a marker.
_LEAST_CLASS = 3


@dataclass(frozen=True)
class Coverage:
    """How much of a cohort and of the network met."""

    rows: int
    names: int  # The distinct genes of those rows, as the matrix or its annotation names them.
    translated: int | None  # Those that a gene table turned into the network's kind of id.
    proteins: int  # Of the whole network.
    measured: int
    connected: int  # Measured, and with a measured neighbour.
    edges: int


@dataclass(frozen=True)
class Panel:
    """A cohort with a row for each gene, and the knowledge that applies to those genes."""

    name: str
    cohort: Cohort
    network: Network
    gene_sets: dict[str, np.ndarray]
    coverage: Coverage
    row_ids: list[str]  # The row of the matrix that measured each gene.
    annotation: Annotation | None  # Of those rows.

    @property
    def profiles(self) -> np.ndarray:
        return self.cohort.X.T

    @cached_property
    def genes(self) -> np.ndarray:
        return np.array(self.cohort.ids, object)

    def rows_of(self, genes: Iterable[str]) -> np.ndarray:
        """Those of the genes that were measured."""
        return np.array([self._rows[gene] for gene in genes if gene in self._rows], int)

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {gene: row for row, gene in enumerate(self.cohort.ids)}


class Dictionary:
    """Symbols and Entrez ids, paired by the first table that has them side by side."""

    def __init__(
        self, gene_table: Annotation | None, annotations: Iterable[Annotation | None]
    ) -> None:
        self.symbols: dict[str, str] = {}
        self._entrez: dict[str, str] = {}
        for annotation in filter(None, [gene_table, *annotations]):
            for symbols, ids in annotation.table[["symbol", "entrez"]].to_numpy().tolist():
                if len(symbols) == len(ids) == 1:
                    self.symbols.setdefault(ids[0], symbols[0])
                    self._entrez.setdefault(symbols[0].casefold(), ids[0])
            if annotation is gene_table and not self.symbols:
                raise InputError(
                    f"{annotation.source} does not pair symbols with Entrez ids. For `gene_table`, "
                    "name one column 'symbol' and another 'entrez'."
                )

    def translate(self, genes: Iterable[str], to: IdKind) -> list[str]:
        """Without the genes that it lacks."""
        other = self.symbols if to == "symbol" else self._entrez
        return [other[key] for gene in genes if (key := gene.casefold()) in other]


def kind_for(cohort: Cohort, preferred: IdKind) -> IdKind:
    """The kind of id that a cohort's genes can have: the preferred, if its annotation has that."""
    if cohort.annotation is None:
        return id_kind({gene for row in _row_genes(cohort, preferred) for gene in row})
    other: IdKind = "symbol" if preferred == "entrez" else "entrez"
    return preferred if any(cohort.annotation.table[preferred]) else other


def _row_genes(cohort: Cohort, preferred: IdKind) -> list[tuple[str, ...]]:
    given = [given_id(id_) for id_ in cohort.ids]
    if cohort.annotation is None:
        return [split_genes(id_) for id_ in given]
    found = cohort.annotation.translate(given, kind_for(cohort, preferred))
    return [found.get(id_, ()) for id_ in given]


def translated_sets(
    sources: Sequence[GeneSets], to: IdKind, dictionary: Dictionary
) -> list[GeneSets]:
    def translated(sets: GeneSets) -> GeneSets:
        genes = set().union(*sets.genes.values())
        if id_kind(genes) == to or not dictionary.translate(genes, to):
            return sets
        members = {name: frozenset(dictionary.translate(g, to)) for name, g in sets.genes.items()}
        return replace(sets, genes=members)

    return [translated(sets) for sets in sources]


def make_panel(
    name: str,
    cohort: Cohort,
    edges: pd.DataFrame,
    source: str,
    gene_sets: Sequence[GeneSets],
    dictionary: Dictionary,
) -> Panel:
    """`source` is the network's name. The gene sets already have its kind of id."""
    _check_classes(cohort)
    proteins = dict.fromkeys(edges[["a", "b"]].to_numpy().ravel().tolist())
    kind = id_kind(proteins)
    genes: Sequence[Sequence[str]] = _row_genes(cohort, kind)
    names = set(chain.from_iterable(genes))
    translated = None
    if id_kind(names) != kind and (known := dictionary.translate(names, kind)):
        genes, translated = [dictionary.translate(row, kind) for row in genes], len(known)
    with _naming_gene_table(set(chain.from_iterable(genes)), proteins):
        named = replace(cohort, ids=[" /// ".join(row) for row in genes], annotation=None)
        by_gene = named.by_gene(proteins, source)
    network = Network.induced(edges, by_gene.ids)
    measured = sum(gene in proteins for gene in by_gene.ids)
    counts = len(proteins), measured, len(network), len(network.ends) // 2
    coverage = Coverage(len(cohort.ids), len(names), translated, *counts)
    by_gene = replace(by_gene, X=np.asfortranarray(by_gene.X))  # So that a profile is contiguous.
    id_of = dict(zip(cohort.names, cohort.ids, strict=True))
    row_ids, sets = [id_of[row] for row in by_gene.names], _set_rows(gene_sets, by_gene.ids)
    return Panel(name, by_gene, network, sets, coverage, row_ids, cohort.annotation)


def check_apart(first: Panel, second: Panel) -> None:
    """A second cohort is no test if it holds samples of the first."""
    genes = sorted(set(first.genes) & set(second.genes))
    if not genes:
        raise InputError(f"{first.name} and {second.name} have no gene in common.")
    ours, theirs = (
        dict(zip(panel.cohort.sample_ids, panel.cohort.X[:, panel.rows_of(genes)], strict=True))
        for panel in (first, second)
    )
    seen = {values.tobytes() for values in ours.values()}
    shared = [
        id_
        for id_, values in theirs.items()
        # Imputed values may differ, so with the same id nearly all is enough.
        if values.tobytes() in seen or (id_ in ours and np.mean(values == ours[id_]) > 0.9)
    ]
    if shared:
        raise InputError(
            f"The second cohort repeats {counted(len(shared), 'sample')} of the first "
            f"({listing(shared, 3)}). Keep them apart with `where` and `second_where`."
        )


def _set_rows(sources: Sequence[GeneSets], measured: Sequence[str]) -> dict[str, np.ndarray]:
    """The sets that may serve as markers, and of those with the same genes only the first."""
    rows = {gene.casefold(): row for row, gene in enumerate(measured)}
    names: dict[frozenset[int], str] = {}
    for sets in sources:
        spelled = {gene: gene.casefold() for gene in sorted(set().union(*sets.genes.values()))}
        known = {gene: rows[key] for gene, key in spelled.items() if key in rows}
        shown = dict.fromkeys(measured) | known
        with _naming_gene_table(spelled, measured):
            check_overlap(spelled, sets.source, shown, "the data")
        for name, genes in sorted(sets.genes.items()):
            members = frozenset(known[gene] for gene in genes if gene in known)
            if len(members) in SET_SIZES:
                names.setdefault(members, f"{name} ({sets.source})" if len(sources) > 1 else name)
    return {name: np.array(sorted(members)) for members, name in names.items()}


@contextmanager
def _naming_gene_table(some: Collection[str], others: Collection[str]) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if id_kind(some) == id_kind(others):
            raise
        raise InputError(
            f"{error} To get from symbols to Entrez ids or back, give a table with a column of "
            "each by `gene_table`."
        ) from None


def _check_classes(cohort: Cohort) -> None:
    units = np.arange(len(cohort.is_case)) if cohort.subjects is None else cohort.subjects
    for name, members in zip(cohort.classes, (~cohort.is_case, cohort.is_case), strict=True):
        if (count := len(np.unique(units[members]))) < _LEAST_CLASS:
            unit = counted(count, "sample" if cohort.subjects is None else "subject")
            raise InputError(
                f"Class {name} of {cohort.source} has {unit}, but each needs {_LEAST_CLASS}."
            )
