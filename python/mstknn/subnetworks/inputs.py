"""Cohorts, network and gene sets, all brought to the network's kind of gene id."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np

from mstknn._support.messages import (
    NO_VALUE,
    InputError,
    check_overlap,
    counted,
    mention,
    mismatch,
    respelled,
)
from mstknn.genes.matching import id_kind, id_pairs
from mstknn.genes.terms import load_sources
from mstknn.io import GeneSets, read_annotation
from mstknn.io.expression.matrix import given_id
from mstknn.io.knowledge.annotation import IdKind, split_genes
from mstknn.io.knowledge.networks import as_network
from mstknn.io.settings import Layout
from mstknn.io.text.lists import CHOSEN_WITH
from mstknn.study.covariates import confounding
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


@dataclass(frozen=True)
class Cohort:
    """What a result keeps of a study."""

    name: str
    controls: int
    cases: int
    label: str
    classes: tuple[str, ...]  # The control's name and the case's.
    coverage: Coverage
    why_untested: str | None  # If none of its samples may be held out.
    cautions: list[str]  # Which other columns could explain a finding.
    left_out: Mapping[str, list[str]]


@dataclass(frozen=True, eq=False)
class Panel:
    """A study with a row for each gene, and the knowledge that applies to those genes."""

    cohort: Cohort
    study: Study
    loaded: Study  # The same with the matrix's own rows.
    genes: np.ndarray  # By the network's ids, sorted.
    symbols: np.ndarray
    network: Network
    gene_sets: dict[str, np.ndarray]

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


class _Knowledge:
    """The network, and the gene sets with its kind of id.

    Symbols and Entrez ids are paired by the first table that has them side by side.
    """

    def __init__(self, settings: SubnetworksSettings, studies: Sequence[Study]) -> None:
        first, score = studies[0], settings.min_score
        kind = id_kind(first.ids)
        if first.annotation is not None:
            kind = "symbol" if any(first.annotation.table["symbol"]) else "entrez"
        self.edges, self.name = as_network(
            settings.network, kind, score, species=settings.species, annotation=first.annotation
        )
        self.proteins = dict.fromkeys(self.edges[["a", "b"]].to_numpy().ravel().tolist())
        self.kind = id_kind(self.proteins)
        pairs = []
        if settings.gene_table is not None:
            table = read_annotation(settings.gene_table)
            if not (pairs := id_pairs(table)):
                raise InputError(
                    f"{table.source} does not pair symbols with Entrez ids. For `gene_table`, "
                    "name one column 'symbol' and another 'entrez'."
                )
        pairs += [pair for s in studies if s.annotation for pair in id_pairs(s.annotation)]
        self.symbols = dict(reversed(pairs))
        entrez = {symbol.casefold(): id_ for id_, symbol in reversed(pairs)}
        self._translations = self.symbols if self.kind == "symbol" else entrez
        self.sources = []
        for sets in (
            load_sources(settings.gene_sets, settings.ontology) if settings.gene_sets else ()
        ):
            if self.needs_translating(sets.members.genes, sets.source):
                members = {name: frozenset(self.translate(g)) for name, g in sets.genes.items()}
                sets = replace(sets, genes=members)
            self.sources.append(sets)

    def needs_translating(self, genes: Collection[str], source: str) -> bool:
        """Whether they are of the other kind. If none can be translated, that is an error."""
        if not genes or id_kind(genes) == self.kind:
            return False
        if self.translate(genes):
            return True
        raise mismatch(
            source,
            sorted(genes),
            self.name,
            self.proteins,
            "Probes need `annotation`. To get from symbols to Entrez ids or back, give a table "
            "with a column of each by `gene_table`.",
        )

    def translate(self, genes: Iterable[str]) -> list[str]:
        """Into the network's kind of id, without the genes that have none."""
        return list(filter(None, map(self._translations.get, map(str.casefold, genes))))


def read_inputs(settings: SubnetworksSettings) -> tuple[list[Panel], list[GeneSets], str]:
    """The cohorts and gene sets with the network's kind of id, and the network's name."""
    studies = [_load(settings)]
    if settings.second is not None:
        second, origin = _load_second(settings.second_cohort()), studies[0].origin
        if studies[0].settings.get("features"):  # The subnetworks carry that choice over.
            choosers = {CHOSEN_WITH: origin.chosen_with or (), FINGERPRINTS: origin.fingerprints}
            second = second.chosen_by(choosers, "features")
        studies.append(second)
    knowledge, names = _Knowledge(settings, studies), [study.source for study in studies]
    if len(set(names)) < len(names):
        names = ["the first cohort", "the second cohort"]
    cohorts = zip(names, studies, ("adjust", "second_adjust"), strict=False)
    panels = [_panel(*cohort, knowledge, settings) for cohort in cohorts]
    if settings.second is not None:
        _check_apart(*panels)
    return panels, knowledge.sources, knowledge.name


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


def _row_genes(study: Study, preferred: IdKind) -> list[tuple[str, ...]]:
    """Each row's genes: by the preferred kind of id, if the annotation has that."""
    given = [given_id(id_) for id_ in study.ids]
    if study.annotation is None:
        return [split_genes(id_) for id_ in given]
    other: IdKind = "symbol" if preferred == "entrez" else "entrez"
    kind = preferred if any(study.annotation.table[preferred]) else other
    found = study.annotation.translate(given, kind)
    return [found.get(id_, ()) for id_ in given]


def _panel(
    name: str, loaded: Study, adjust: str, knowledge: _Knowledge, settings: SubnetworksSettings
) -> Panel:
    """`adjust` is the name of the option that holds this cohort's covariates."""
    genes: Sequence[Sequence[str]] = _row_genes(loaded, knowledge.kind)
    names, translated = set(chain(*genes)), None
    if knowledge.needs_translating(names, name):
        genes, translated = list(map(knowledge.translate, genes)), len(knowledge.translate(names))
    ids = [" /// ".join(row) for row in genes]
    named = replace(loaded, feature_ids=ids, feature_names=loaded.names, annotation=None)
    study = replace(named.by_gene(knowledge.proteins, knowledge.name), whole=None)
    network = Network.induced(knowledge.edges, study.ids)
    measured = sum(gene in knowledge.proteins for gene in study.ids)
    sizes = len(knowledge.proteins), measured, len(network), len(network.ends) // 2
    why_untested = loaded.why_circular(study.outcome.name)
    if settings.folds == 0:
        why_untested = "`folds=0` holds no samples out, and noise would yield subnetworks too"
    cohort = Cohort(
        name=name,
        controls=int((~study.is_case).sum()),
        cases=int(study.is_case.sum()),
        label=study.outcome.name,
        classes=study.classes,
        coverage=Coverage(len(names), translated, *sizes),
        why_untested=why_untested,
        cautions=confounding(study, settings, adjust),
        left_out=study.left_out,
    )
    symbols = np.array([knowledge.symbols.get(gene, gene) for gene in study.ids], object)
    gene_sets = _set_rows(knowledge.sources, study.ids)
    return Panel(cohort, study, loaded, np.array(study.ids, object), symbols, network, gene_sets)


def _check_apart(first: Panel, second: Panel) -> None:
    """A second cohort is no test if it holds samples of the first."""
    if set(first.genes).isdisjoint(second.genes):
        raise InputError(f"{first.cohort.name} and {second.cohort.name} have no gene in common.")
    same = second.study.recurring(first.study.choosers()[FINGERPRINTS]).keys()
    related = set(() if first.study.origin.independent else first.study.origin.relatives)
    if shared := [id_ for id_ in second.study.sample_ids if id_ in same or id_ in related]:
        remedy = mention("second_where", "sample!=" + ",".join(shared))
        raise InputError(
            f"The second cohort repeats {counted(len(shared), 'sample')} of the first, or their "
            f"individuals. Leave them out by {remedy}. If only their ids are those of the first "
            "cohort's other samples, give `independent=True`."
        )


def _set_rows(sources: Sequence[GeneSets], measured: Sequence[str]) -> dict[str, np.ndarray]:
    """The sets that may serve as markers, and of those with the same genes only the first."""
    rows = {gene.casefold(): row for row, gene in enumerate(measured)}
    names: dict[frozenset[int], str] = {}
    for sets in sources:
        listed = sorted(set().union(*sets.genes.values()))
        known = {gene: rows[gene.casefold()] for gene in listed if gene.casefold() in rows}
        check_overlap(listed, sets.source, dict.fromkeys(measured) | known, "the data")
        for name, genes in sorted(sets.genes.items()):
            members = frozenset(known[gene] for gene in genes if gene in known)
            if len(members) in SET_SIZES:
                names.setdefault(members, f"{name} ({sets.source})" if len(sources) > 1 else name)
    return {name: np.array(sorted(members)) for members, name in names.items()}
