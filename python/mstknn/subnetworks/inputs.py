"""Cohorts, network and gene sets, all brought to the network's kind of gene id."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import check_overlap, counted
from mstknn._support.spelling import NO_VALUE, mention, respelled
from mstknn.genes.matching import id_kind
from mstknn.genes.terms import load_sources
from mstknn.io import Annotation, GeneSets, read_annotation
from mstknn.io.expression.matrix import given_id
from mstknn.io.knowledge.annotation import IdKind, split_genes
from mstknn.io.knowledge.networks import as_network
from mstknn.io.settings import Layout
from mstknn.study.loading import load_study, with_subjects
from mstknn.study.origin import FINGERPRINTS
from mstknn.study.study import Study
from mstknn.subnetworks.search import Network
from mstknn.subnetworks.settings import CohortSettings, SecondCohort, SubnetworksSettings

SET_SIZES = range(5, 501)  # The measured genes of a gene set that may serve as a marker.
_LEAST_CLASS = 3


@dataclass(frozen=True)
class Coverage:
    """How much of a cohort and of the network met."""

    names: int  # The distinct genes of the rows, as the matrix or its annotation names them.
    translated: int | None  # Those that a gene table turned into the network's kind of id.
    proteins: int  # Of the whole network.
    measured: int
    connected: int  # Measured, and with a measured neighbour.
    edges: int


@dataclass(frozen=True, eq=False)
class Panel:
    """A study with a row for each gene, and the knowledge that applies to those genes."""

    name: str
    study: Study
    loaded: Study  # The same with the matrix's own rows.
    genes: np.ndarray  # By the network's ids, sorted.
    symbols: np.ndarray
    network: Network
    gene_sets: dict[str, np.ndarray]
    coverage: Coverage

    @cached_property
    def values(self) -> np.ndarray:
        return np.ascontiguousarray(self.study.X.T)

    def profiles(self, rows: np.ndarray | slice, training: np.ndarray | None = None) -> np.ndarray:
        """Those genes in all samples, less the covariates' effects in the training samples."""
        training = np.arange(self.values.shape[1]) if training is None else training
        return self.study.design.residuals(self.values[rows].T, training).T

    def rows_of(self, genes: np.ndarray) -> np.ndarray:
        """Those of the genes that were measured."""
        rows = self.genes.searchsorted(genes).clip(max=len(self.genes) - 1)
        return rows[self.genes[rows] == genes]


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

    def translated(self, sets: GeneSets, to: IdKind) -> GeneSets:
        genes = sets.members.genes
        if id_kind(genes) == to or not self.translate(genes, to):
            return sets
        members = {name: frozenset(self.translate(g, to)) for name, g in sets.genes.items()}
        return replace(sets, genes=members)


def read_inputs(settings: SubnetworksSettings) -> tuple[list[Panel], list[GeneSets], str]:
    """The cohorts and gene sets with the network's kind of id, and the network's name."""
    studies = [_load(settings.part(CohortSettings))]
    if settings.second is not None:
        studies.append(_load_second(settings.second_cohort()))
    edges, source = as_network(
        settings.network,
        _kind_for(studies[0], "symbol"),
        settings.min_score,
        species=settings.species,
        annotation=studies[0].annotation,
    )
    table = None if settings.gene_table is None else read_annotation(settings.gene_table)
    dictionary = Dictionary(table, [study.annotation for study in studies])
    sources = load_sources(settings.gene_sets, settings.ontology) if settings.gene_sets else []
    sources = [dictionary.translated(sets, id_kind(edges["a"].tolist())) for sets in sources]
    names = [study.source for study in studies]
    if len(set(names)) < len(names):
        names = ["the first cohort", "the second cohort"]
    panels = [
        _panel(name, study, edges, source, sources, dictionary)
        for name, study in zip(names, studies, strict=True)
    ]
    if settings.second is not None:
        _check_apart(*panels)
    return panels, sources, source


def _load(settings: CohortSettings) -> Study:
    """Each gene is modelled as a Gaussian, which suits logs."""
    study = with_subjects(load_study(settings), settings)
    study = (study if settings.transform == "none" else study.logs()).varying()
    unit = "sample" if study.design.subjects is None else "subject"
    sizes = study.design.class_sizes(replace(study.outcome, values=study.is_case))
    if sizes.min() < _LEAST_CLASS:
        raise InputError(
            f"Class {study.classes[sizes.argmin()]} of {study.source} has "
            f"{counted(sizes.min(), unit)}, but each needs {_LEAST_CLASS}."
        )
    return study


def _load_second(settings: CohortSettings) -> Study:
    """Errors name the options of the second cohort."""

    def spelled(name: str, value: object) -> str:
        name = f"second_{name}" if hasattr(SecondCohort, f"second_{name}") else name
        return f"`{name}`" if value is NO_VALUE else mention(name, value)

    try:
        return _load(settings)
    except InputError as error:
        message = f"In the second cohort: {respelled(str(error), spelled)}"
        if any(name in error.parameters for name, *_ in Layout.options()):
            message += " That option is for the first cohort alone, so save this as a plain matrix."
        raise InputError(message) from error


def _kind_for(study: Study, preferred: IdKind) -> IdKind:
    """The kind of id that a cohort's genes can have: the preferred, if its annotation has that."""
    if study.annotation is None:
        return id_kind({gene for row in _row_genes(study, preferred) for gene in row})
    other: IdKind = "symbol" if preferred == "entrez" else "entrez"
    return preferred if any(study.annotation.table[preferred]) else other


def _row_genes(study: Study, preferred: IdKind) -> list[tuple[str, ...]]:
    given = [given_id(id_) for id_ in study.ids]
    if study.annotation is None:
        return [split_genes(id_) for id_ in given]
    found = study.annotation.translate(given, _kind_for(study, preferred))
    return [found.get(id_, ()) for id_ in given]


def _panel(
    name: str,
    study: Study,
    edges: pd.DataFrame,
    source: str,
    gene_sets: Sequence[GeneSets],
    dictionary: Dictionary,
) -> Panel:
    """`source` is the network's name. The gene sets already have its kind of id."""
    proteins = dict.fromkeys(edges[["a", "b"]].to_numpy().ravel().tolist())
    kind = id_kind(proteins)
    genes: Sequence[Sequence[str]] = _row_genes(study, kind)
    names = set(chain.from_iterable(genes))
    translated = None
    if id_kind(names) != kind and (known := dictionary.translate(names, kind)):
        genes, translated = [dictionary.translate(row, kind) for row in genes], len(known)
    ids = [" /// ".join(row) for row in genes]
    named = replace(study, feature_ids=ids, feature_names=study.names, annotation=None)
    with _naming_gene_table(set(chain.from_iterable(genes)), proteins):
        by_gene = replace(named.by_gene(proteins, source), whole=None)
    network = Network.induced(edges, by_gene.ids)
    measured = sum(gene in proteins for gene in by_gene.ids)
    return Panel(
        name,
        by_gene,
        study,
        np.array(by_gene.ids, object),
        np.array([dictionary.symbols.get(gene, gene) for gene in by_gene.ids], object),
        network,
        _set_rows(gene_sets, by_gene.ids),
        Coverage(
            len(names), translated, len(proteins), measured, len(network), len(network.ends) // 2
        ),
    )


def _check_apart(first: Panel, second: Panel) -> None:
    """A second cohort is no test if it holds samples of the first."""
    if set(first.genes).isdisjoint(second.genes):
        raise InputError(f"{first.name} and {second.name} have no gene in common.")
    if shared := second.study.recurring(first.study.choosers()[FINGERPRINTS]):
        raise InputError(
            f"The second cohort repeats {counted(len(shared), 'sample')} of the first. Leave them "
            f"out by {mention('second_where', 'sample!=' + ','.join(shared))}."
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
