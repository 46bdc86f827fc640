"""`enrich`: which terms hold more of a list's genes than chance would put there."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from mstknn._analysis.recording import FILE, recorded
from mstknn._support.errors import InputError
from mstknn._support.notes import counted, listing, mismatch, note
from mstknn._support.options import positive_number, whole_number
from mstknn._support.progress import Monitor
from mstknn.enrichment.lists import GENOME, GeneList, gene_list, is_id_list
from mstknn.genes.matching import genes_of, id_kind
from mstknn.genes.terms import MAX_SIZE, MIN_SIZE, as_ontology
from mstknn.genes.terms import Terms as Terms
from mstknn.genes.terms import load_sources as load_sources
from mstknn.io import GeneSets, Ontology

Genes = dict[str, tuple[str, ...]]  # Those of each feature.


@dataclass(frozen=True)
class Rule:
    """Which terms are tested, and which of those count as enriched."""

    max_p: float = 0.05
    min_overlap: int = 3
    min_size: int = MIN_SIZE
    max_size: int | None = MAX_SIZE
    published: bool = False  # Unadjusted p, against the genome.

    def __post_init__(self) -> None:
        positive_number("--max-p", self.max_p, 1)
        whole_number("--min-overlap", self.min_overlap, 1)
        whole_number("--min-size", self.min_size, 1)
        if self.max_size is not None:
            whole_number("--max-size", self.max_size, self.min_size)

    def holds(self, terms: pd.DataFrame) -> np.ndarray:
        """One probe that is annotated with three genes is not three findings."""
        found = np.minimum(terms["overlap"], terms["overlap" if self.published else "features"])
        p = terms["p" if self.published else "adjusted_p"]
        return np.asarray((found >= self.min_overlap) & (p <= self.max_p))


@dataclass(frozen=True, repr=False)
class Enrichment:
    """docs/enrichment.md describes the columns."""

    name: str
    terms: pd.DataFrame  # Every term that was tested, smallest p first.
    features: list[str]  # Those of the list that are in the background.
    genes: dict[str, Genes]  # For each source: the background's genes, as that source names them.
    sources: list[GeneSets]
    ontology: Ontology | None
    rule: Rule
    against_genome: bool
    settings: dict[str, Any]

    @property
    def enriched(self) -> pd.DataFrame:
        return self.terms[self.terms["enriched"]].drop(columns="enriched").reset_index(drop=True)

    def __repr__(self) -> str:
        return f"<Enrichment of {self.name}: {len(self.enriched):,} of {len(self.terms):,} terms>"


def enrich(
    genes: Any,
    gene_sets: Any = None,
    *,
    background: Any = None,
    annotation: Any = None,
    cluster: str | int | None = None,
    ontology: Any = None,
    term_names: Any = None,
    progress: bool = True,
    **options: Any,
) -> Enrichment:
    """Test every term for over-representation among some genes.

    Parameters
    ----------
    genes : ids or their file, a Signature or its folder, or a Run or its store
    gene_sets : one or several paths, GeneSets, or dicts of term to genes
    background : what a list was chosen from: ids, an expression matrix, their file, or "genome"
    annotation : translates probes, symbols or Entrez ids into the gene sets' kind of id
    cluster : of a run: a cluster's number, or the name of a marker or node in it
    ontology, term_names : an OBO file or a table of parents, and for that a table of names
    **options : max_p, min_overlap, min_size, max_size and published; see `Rule`
    """
    given = recorded(dict(locals(), background=FILE if is_id_list(background) else background))
    checked = Rule(**options)
    with Monitor(progress).stage("Enrich") as update:
        against = GENOME if checked.published and background is None else background
        listed = gene_list(genes, against, annotation, cluster)
        update(0.2)
        sources, tree = load_knowledge(gene_sets, ontology, term_names)
        update(0.7)
        found = enrich_list(listed, sources, tree, checked)
    return replace(found, settings=given | found.settings)


def load_knowledge(
    gene_sets: Any, ontology: Any, term_names: Any
) -> tuple[list[GeneSets], Ontology | None]:
    if ontology is None and term_names is not None:
        raise InputError("--term-names names the terms of an ontology. Give --ontology too.")
    files = ontology if term_names is None else (ontology, term_names)
    tree = None if ontology is None else as_ontology(files)
    return load_sources(gene_sets, tree), tree


def enrich_list(
    listed: GeneList, sources: list[GeneSets], ontology: Ontology | None, rule: Rule
) -> Enrichment:
    """`enrich`, for inputs that are loaded already."""
    tables, genes, kept = [], dict[str, Genes](), set[str]()
    for group, known in by_kind_of_id(sources):
        measured, chosen = _translate(listed, known, listing(sets.source for sets in group))
        tables.append(_test(group, measured, chosen, rule))
        genes |= dict.fromkeys((sets.source for sets in group), measured | chosen)
        kept |= chosen.keys()
    terms = tables[0]
    if len(tables) > 1:
        terms = pd.concat(tables).sort_values("p", kind="stable", ignore_index=True)
    for source in sorted(genes.keys() - set(terms["source"].tolist())):
        problem = (
            f"No term of {source} has from {rule.min_size} to {rule.max_size or 'any number of'} "
            "genes in the background. Check its kind of id, and --min-size and --max-size."
        )
        if terms.empty:
            raise InputError(problem)
        note(problem)
    features = [id_ for id_ in dict.fromkeys(listed.features) if id_ in kept]
    if outside := [id_ for id_ in dict.fromkeys(listed.features) if id_ not in kept]:
        note(f"Left out {counted(len(outside), 'id')} not in the background: {listing(outside)}.")
    terms["enriched"] = rule.holds(terms)
    genome = listed.measured is None
    return Enrichment(
        listed.name, terms, features, genes, sources, ontology, rule, genome, asdict(rule)
    )


def by_kind_of_id(sources: Sequence[GeneSets]) -> list[tuple[list[GeneSets], list[str]]]:
    """The sources of symbols and those of Entrez ids, each group with all its genes."""
    groups: dict[str, tuple[list[GeneSets], list[str]]] = {}
    for sets in sources:
        group, known = groups.setdefault(id_kind(sets.members.genes), ([], []))
        group.append(sets)
        known += sets.members.genes
    return list(groups.values())


def _translate(listed: GeneList, known: list[str], source: str) -> tuple[Genes, Genes]:
    """The genes of the background's features, and of the list's that are within it."""
    annotation, chosen = listed.annotation, list(dict.fromkeys(listed.features))
    if listed.measured is None:
        translated = genes_of(chosen, annotation, known, source) if chosen else []
        own = dict(zip(chosen, translated, strict=True))
        others = [] if annotation is None else chain.from_iterable(annotation.table[id_kind(known)])
        spelling = {gene.casefold(): gene for gene in chain(others, *translated)}
        spelling |= {gene.casefold(): gene for gene in known}
        return {gene: (gene,) for gene in chain(known, spelling.values())} | own, own

    ids = listed.measured
    measured = dict(zip(ids, genes_of(ids, annotation, known, source), strict=True))
    own = {id_: measured[id_] for id_ in chosen if id_ in measured}
    if len(own) < len(chosen):  # In another letter case, or genes where the background has probes.
        by_name: Genes = {gene.casefold(): (gene,) for gene in chain(*measured.values())}
        by_name |= {id_.casefold(): genes for id_, genes in measured.items()}
        similar = {id_: by_name[id_.casefold()] for id_ in chosen if id_.casefold() in by_name}
        own = similar | own
    if len(own) < 0.05 * len(chosen):
        raise mismatch(listed.name, chosen, "the background", ids, "Use one kind of id in both.")
    return measured, own


def _test(sources: list[GeneSets], measured: Genes, chosen: Genes, rule: Rule) -> pd.DataFrame:
    def tested(background: Genes, listed: Genes) -> pd.DataFrame:
        genes = chain.from_iterable(background.values())
        terms = Terms(sources, genes, min_size=rule.min_size, max_size=rule.max_size)
        return terms.test(chain(*listed.values()), min_overlap=0)

    def single(features: Genes) -> Genes:
        return {id_: genes for id_, genes in features.items() if len(genes) == 1}

    table = tested(measured, chosen)
    table.insert(5, "features", _feature_counts(table, chosen))
    if any(len(genes) > 1 for genes in chosen.values()):
        specific = tested(single(measured | chosen), single(chosen))
        specific = specific[["source", "term"]].assign(specific_adjusted_p=specific["adjusted_p"])
        table = table.merge(specific, how="left").fillna({"specific_adjusted_p": 1.0})
    return table


def _feature_counts(table: pd.DataFrame, chosen: Genes) -> np.ndarray:
    """How many of the list's features lie behind each term's overlap."""
    features = defaultdict[str, set[str]](set)
    for id_, genes in chosen.items():
        for gene in genes:
            features[gene].add(id_)
    if len(features) == sum(map(len, chosen.values())) == sum(map(bool, chosen.values())):
        return table["overlap"].to_numpy(copy=True)  # Genes and features pair off.
    overlaps = (genes.split(", ") if genes else () for genes in table["genes"].tolist())
    return np.array([len({id_ for g in genes for id_ in features[g]}) for genes in overlaps], int)
