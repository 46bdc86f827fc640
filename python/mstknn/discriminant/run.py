"""`discriminant`: signature, enriched terms, a network for each class, and their distances."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mstknn import signatures
from mstknn._support.errors import InputError
from mstknn._support.notes import each_note_once, listing
from mstknn._support.progress import Monitor
from mstknn._support.resources import thread_count
from mstknn._support.settings import takes
from mstknn.discriminant.comparing import NetworkMethod, alike_in_level_and_spread
from mstknn.discriminant.ranking import rank
from mstknn.discriminant.result import Discriminant, Pathway
from mstknn.discriminant.settings import DiscriminantSettings
from mstknn.enrichment import Enrichment, enrich
from mstknn.enrichment.settings import Rule
from mstknn.genes.lists import GeneList, NamesGenes, own_list
from mstknn.genes.sources import by_kind_of_id, load_knowledge
from mstknn.io import GeneSets
from mstknn.stats.folds import label_shuffles
from mstknn.study.cohort import Cohort, read_cohort

LEAST_IN_CLASS = 4  # Three samples' correlations are mostly near 1, whatever the genes do.

Columns = Mapping[str, Mapping[str, list[int]]]  # By source, and by a gene's folded name.


@takes(DiscriminantSettings)
def discriminant(settings: DiscriminantSettings) -> Discriminant:
    """Rank a signature's enriched terms by how much their co-expression differs between classes.

    Returns
    -------
    Discriminant

    Examples
    --------
    >>> study, sets = mstknn.discriminant.example_study()
    >>> found = mstknn.discriminant.discriminant(
    ...     study, label="class", case="case", gene_sets=sets,
    ...     signature=sets["P01"][:5] + sets["P02"][:5], permutations=39,
    ... )
    >>> list(found.table.query("adjusted_p <= 0.05")["term"])
    ['P01']
    """
    sources, tree = load_knowledge(settings.gene_sets, settings.ontology, settings.term_names)
    cohort, method = read_cohort(settings), settings.part(NetworkMethod)
    if (fewest := min(cohort.is_case.sum(), (~cohort.is_case).sum())) < LEAST_IN_CLASS:
        raise InputError(
            f"A network needs {LEAST_IN_CLASS} samples, but one class has {fewest}. Add samples."
        )
    with each_note_once():
        columns = _columns_by_gene(cohort, sources)  # First, as ids that do not match end the run.
        signature = _signature(cohort, settings)
        listed, enrichment = _enriched(signature, cohort, sources, settings)

    chosen = _chosen_terms(enrichment, settings.terms)
    nodes = list(_nodes(chosen, sources, columns))
    chosen["nodes"] = list(map(len, nodes))
    fits = chosen["nodes"].between(settings.min_nodes, settings.max_nodes)
    in_signature = _signature_mask(cohort, enrichment.features, columns)
    ids, names = np.array(cohort.ids, object), np.array(cohort.names, object)
    members = [
        Pathway(
            term,
            source,
            list(ids[own]),
            list(names[own]),
            in_signature[own],
            alike_in_level_and_spread(cohort.X[:, own], cohort.is_case),
        )
        for term, source, own, fit in zip(chosen.term, chosen.source, nodes, fits, strict=True)
        if fit
    ]
    count, rng = settings.permutations if members else 0, np.random.default_rng(settings.seed)
    labels = list(label_shuffles(cohort.is_case, cohort.subjects, count, rng, keep_sizes=True))
    workers, monitor = thread_count(settings.threads), Monitor(settings.progress)
    found = rank(members, cohort.is_case, labels, method, workers, monitor)
    described = chosen[["term", "source", "description", "adjusted_p"]]
    table = found.table.merge(described.rename(columns={"adjusted_p": "enrichment_adjusted_p"}))
    order = list(found.table)  # Merging no rows can reorder them.
    table = table[[*order[:2], "description", *order[2:], "enrichment_adjusted_p"]]
    return Discriminant(
        pathways=table,
        degrees=found.degrees,
        curves=found.curves,
        threshold=found.threshold,
        null=found.null,
        relabellings=len({own.tobytes() for own in labels}),
        members=found.members,
        left_out=chosen.loc[~fits, ["term", "source", "nodes"]].reset_index(drop=True),
        signature=signature if _is_signature(signature) else None,
        listed=listed,
        enrichment=replace(enrichment, ontology=tree),
        method=method,
        is_case=cohort.is_case,
        classes=cohort.classes,
        settings=settings.recorded(),
    )


def _signature(cohort: Cohort, settings: DiscriminantSettings) -> Any:
    if settings.signature is not None:
        return settings.signature(cohort) if callable(settings.signature) else settings.signature
    return signatures.find_signature(
        cohort,
        method=settings.method,
        size=settings.size,
        seed=settings.seed,
        threads=settings.threads,
        progress=settings.progress,
    )


def _is_signature(given: Any) -> bool:
    return isinstance(given, NamesGenes) and isinstance(given, signatures.Signature)


def _enriched(
    signature: Any, cohort: Cohort, sources: list[GeneSets], settings: DiscriminantSettings
) -> tuple[GeneList, Enrichment]:
    """A list that does not say what it was chosen from is taken to come from the cohort's rows."""
    own = own_list(signature, settings.marker)
    has_background = settings.published if own is None else own.measured
    enrichment = enrich(
        own or signature,
        sources,
        background=None if has_background else cohort.ids,
        annotation=cohort.annotation,
        marker=settings.marker,
        progress=False,
        **vars(settings.part(Rule)),
    )
    listed = own or GeneList(enrichment.name, enrichment.features, cohort.ids)
    annotation = cohort.annotation or listed.annotation
    return replace(
        listed, measured=listed.measured or cohort.ids, annotation=annotation
    ), enrichment


def _columns_by_gene(cohort: Cohort, sources: Sequence[GeneSets]) -> Columns:
    found: dict[str, Mapping[str, list[int]]] = {}
    for group, known in by_kind_of_id(sources):
        names, columns = [sets.source for sets in group], defaultdict(list)
        for column, genes in enumerate(cohort.genes(known, listing(names))):
            for gene in genes:
                columns[gene.casefold()].append(column)
        found |= dict.fromkeys(names, columns)
    return found


def _chosen_terms(enrichment: Enrichment, terms: Any) -> pd.DataFrame:
    if terms is None:
        return enrichment.enriched
    names = terms(enrichment) if callable(terms) else terms
    wanted = {name.casefold(): name for name in ([names] if isinstance(names, str) else names)}
    tested = enrichment.terms["term"].str.casefold()
    if unknown := sorted(wanted[key] for key in wanted.keys() - set(tested)):
        raise InputError(
            f"No term that was tested is called {listing(unknown)}. Check the name against "
            f"{listing(enrichment.terms['term'], 3)}, and check `min_size` and `max_size`."
        )
    return enrichment.terms[tested.isin(wanted)].reset_index(drop=True)


def _nodes(terms: pd.DataFrame, sources: list[GeneSets], columns: Columns) -> Iterator[list[int]]:
    sets = {own.source: own.genes for own in sources}
    for term, source in zip(terms["term"], terms["source"], strict=True):
        genes = map(str.casefold, sets[source][term])
        yield sorted({column for gene in genes for column in columns[source].get(gene, ())})


def _signature_mask(cohort: Cohort, features: list[str], columns: Columns) -> np.ndarray:
    """A signature that names a gene, where the matrix has probes, holds all of those."""
    mask = pd.Index(cohort.ids).isin(features)
    for name in map(str.casefold, set(features) - set(cohort.ids)):
        mask[[column for own in columns.values() for column in own.get(name, ())]] = True
    return mask
