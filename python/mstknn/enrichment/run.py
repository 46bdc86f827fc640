"""`enrich`: which terms hold more of a list's genes than chance would put there."""

from collections import defaultdict
from itertools import chain

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import counted, each_note_once, listing, mismatch, note
from mstknn._support.progress import Monitor
from mstknn._support.settings import takes
from mstknn.enrichment.lists import list_to_test
from mstknn.enrichment.result import Enrichment, Genes
from mstknn.enrichment.settings import EnrichSettings, Rule
from mstknn.genes.lists import GeneList
from mstknn.genes.matching import genes_of, id_kind
from mstknn.genes.terms import Terms as Terms
from mstknn.genes.terms import by_kind_of_id, load_knowledge
from mstknn.genes.terms import load_sources as load_sources
from mstknn.io import GeneSets, Ontology
from mstknn.pages.terms import SMALLEST_P


@takes(EnrichSettings)
def enrich(settings: EnrichSettings) -> Enrichment:
    """Find the terms that hold more of a list's genes than chance would.

    The list is tested against what it was chosen from. Results of mstknn know that; for a list of
    your own, give it as `background`.

    Returns
    -------
    Enrichment

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> sets = {f"module {m}": list(rows.index) for m, rows in study.modules.groupby(study.modules)}
    >>> found = mstknn.enrichment.enrich(sets["module 3"][:8], sets, background=study.expression)
    >>> list(found.enriched["term"])
    ['module 3']
    """
    with Monitor(settings.progress).stage("Enrich") as update, each_note_once():
        listed = list_to_test(settings)
        update(0.2)
        sources, tree = load_knowledge(settings.gene_sets, settings.ontology, settings.term_names)
        update(0.7)
        return enrich_list(listed, sources, tree, settings)


def enrich_list(
    listed: GeneList, sources: list[GeneSets], ontology: Ontology | None, settings: EnrichSettings
) -> Enrichment:
    """`enrich`, for inputs that are loaded already."""
    tables, genes, kept = [], dict[str, Genes](), set[str]()
    for group, known in by_kind_of_id(sources):
        measured, chosen = _translate(listed, known, listing(sets.source for sets in group))
        tables.append(_test(group, measured, chosen, settings))
        genes |= dict.fromkeys((sets.source for sets in group), measured | chosen)
        kept |= chosen.keys()
    terms = tables[0]
    if len(tables) > 1:
        terms = pd.concat(tables).sort_values("p", kind="stable", ignore_index=True)
    for source in sorted(genes.keys() - set(terms["source"].tolist())):
        problem = (
            f"No term of {source} has from {settings.min_size} to {settings.max_size} genes in the "
            "background. Check its kind of id, and `min_size` and `max_size`."
        )
        if terms.empty:
            raise InputError(problem)
        note(problem)
    features = [id_ for id_ in dict.fromkeys(listed.features) if id_ in kept]
    if outside := [id_ for id_ in dict.fromkeys(listed.features) if id_ not in kept]:
        note(f"Left out {counted(len(outside), 'id')} not in the background: {listing(outside)}.")
    for column in terms.columns.intersection(["p", "adjusted_p", "specific_adjusted_p"]):
        terms[column] = terms[column].clip(SMALLEST_P)
    terms["enriched"] = _is_enriched(terms, settings)
    return Enrichment(
        name=listed.name,
        terms=terms,
        features=features,
        genes=genes,
        sources=sources,
        ontology=ontology,
        against_genome=not listed.measured,
        cautions=list(listed.cautions),
        settings=settings.recorded(),
    )


def _is_enriched(terms: pd.DataFrame, rule: Rule) -> np.ndarray:
    """One probe that is annotated with three genes is not three findings."""
    if rule.published:
        return np.asarray((terms["overlap"] >= rule.min_overlap) & (terms["p"] <= rule.max_p))
    found = np.minimum(terms["overlap"], terms["features"])
    p = terms.filter(["adjusted_p", "specific_adjusted_p"]).max(axis=1)
    return np.asarray((found >= rule.min_overlap) & (p <= rule.max_p))


def _translate(listed: GeneList, known: list[str], source: str) -> tuple[Genes, Genes]:
    """The genes of the background's features, and of the list's that are within it."""
    annotation, chosen = listed.annotation, list(dict.fromkeys(listed.features))
    if not listed.measured:
        translated = genes_of(chosen, annotation, known, source) if chosen else []
        listed_genes = dict(zip(chosen, translated, strict=True))
        others = [] if annotation is None else chain.from_iterable(annotation.table[id_kind(known)])
        spelling = {gene.casefold(): gene for gene in chain(others, *translated, known)}
        genome: Genes = {gene: (gene,) for gene in chain(known, spelling.values())}
        return genome | listed_genes, listed_genes

    ids = list(listed.measured)
    measured = dict(zip(ids, genes_of(ids, annotation, known, source), strict=True))
    within = {id_: measured[id_] for id_ in chosen if id_ in measured}
    if len(within) < len(chosen):  # In another case, or genes where the background has probes.
        by_name: Genes = {gene.casefold(): (gene,) for gene in chain(*measured.values())}
        by_name |= {id_.casefold(): genes for id_, genes in measured.items()}
        similar = {id_: by_name[id_.casefold()] for id_ in chosen if id_.casefold() in by_name}
        within = similar | within
    if len(within) < 0.05 * len(chosen):
        raise mismatch(listed.name, chosen, "the background", ids, "Use one kind of id in both.")
    return measured, within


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
