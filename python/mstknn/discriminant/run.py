"""`discriminant`: signature, enriched terms, a network for each class, and their distances."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mstknn import signatures
from mstknn._support.messages import InputError, each_note_once, listing
from mstknn._support.progress import Monitor
from mstknn._support.resources import thread_count
from mstknn._support.settings import takes
from mstknn.discriminant.comparing import NetworkMethod, Pathway, alike_in_level_and_spread, rank
from mstknn.discriminant.result import Discriminant
from mstknn.discriminant.settings import DiscriminantSettings
from mstknn.enrichment import Enrichment, enrich
from mstknn.enrichment.settings import Rule
from mstknn.genes.lists import GeneList, own_list
from mstknn.genes.matching import genes_of
from mstknn.genes.terms import by_kind_of_id, load_knowledge
from mstknn.io import GeneSets
from mstknn.pages.result import report as report
from mstknn.study.classes import spoken
from mstknn.study.covariates import confounding
from mstknn.study.loading import load_study
from mstknn.study.study import Study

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
    study, method = load_study(settings).adjusted().varying(), settings.part(NetworkMethod)
    if (fewest := min(study.is_case.sum(), (~study.is_case).sum())) < LEAST_IN_CLASS:
        raise InputError(
            f"A network needs {LEAST_IN_CLASS} samples, but one class has {fewest}. Add samples."
        )
    with each_note_once():
        columns = _columns_by_gene(study, sources)  # First, as ids that do not match end the run.
        signature = _signature(study, settings)
        listed, enrichment = _enriched(signature, study, sources, settings)

    chosen = _chosen_terms(enrichment, settings.terms)
    of_terms = list(_nodes(chosen, sources, columns))
    chosen["nodes"] = list(map(len, of_terms))
    fits = chosen["nodes"].between(settings.min_nodes, settings.max_nodes)
    in_signature = _signature_mask(study, enrichment.features, columns)
    ids, names = np.array(study.ids, object), np.array(study.names, object)
    members = [
        Pathway(
            term.term,
            term.source,
            term.description,
            term.adjusted_p,
            list(ids[nodes]),
            list(names[nodes]),
            in_signature[nodes],
            alike_in_level_and_spread(study.X[:, nodes], study.is_case),
        )
        for (_, term), nodes, fit in zip(chosen.iterrows(), of_terms, fits, strict=True)
        if fit
    ]
    why_untested = _why_untested(study, members, settings)
    labels = [] if why_untested else _shuffled_classes(study, settings)
    workers, monitor = thread_count(settings.threads), Monitor(settings.progress)
    found = rank(members, study.is_case, labels, method, workers, monitor)
    control, case = study.classes
    return Discriminant(
        **vars(found),
        relabellings=len({shuffled.tobytes() for shuffled in labels}),
        mixing=_mixing(study.is_case, labels),
        left_out=chosen.loc[~fits, ["term", "source", "nodes"]].reset_index(drop=True),
        signature=signature if isinstance(signature, signatures.Signature) else None,
        listed=listed,
        enrichment=replace(enrichment, ontology=tree),
        method=method,
        is_case=study.is_case,
        classes=(control, case),
        spoken_classes=(spoken(control, study.outcome.name), spoken(case, study.outcome.name)),
        why_untested=why_untested,
        cautions=confounding(study, settings),
        samples_left_out=study.left_out,
        settings=settings.recorded(),
    )


def _why_untested(
    study: Study, members: list[Pathway], settings: DiscriminantSettings
) -> str | None:
    if not members:
        return "there is no pathway to compare"
    if not settings.permutations:
        return "`permutations` is 0, and noise alone gives large distances"
    return study.why_circular(study.outcome.name)


def _shuffled_classes(study: Study, settings: DiscriminantSettings) -> list[np.ndarray]:
    """A distance depends on the sizes of the classes, so the shuffles keep those."""
    count, seed = settings.permutations, settings.seed
    (shuffles,) = study.design.shuffles([study.outcome.values], count, seed, keep_sizes=True)
    return list(study.is_case[shuffles.indices])


def _mixing(is_case: np.ndarray, shuffles: list[np.ndarray]) -> float:
    if not shuffles:
        return 1.0
    return float(np.not_equal(shuffles, is_case).mean() / (2 * is_case.var()))


def _signature(study: Study, settings: DiscriminantSettings) -> Any:
    if settings.signature is not None:
        return settings.signature(study) if callable(settings.signature) else settings.signature
    return signatures.find_signature(
        study,
        method=settings.method,
        size=settings.size,
        seed=settings.seed,
        threads=settings.threads,
        progress=settings.progress,
    )


def _enriched(
    signature: Any, study: Study, sources: list[GeneSets], settings: DiscriminantSettings
) -> tuple[GeneList, Enrichment]:
    """A list that does not say what it was chosen from is taken to come from the study's rows."""
    ours = own_list(signature, settings.marker)
    has_background = settings.published if ours is None else ours.measured
    enrichment = enrich(
        ours or signature,
        sources,
        background=None if has_background else study.ids,
        annotation=study.annotation,
        marker=settings.marker,
        progress=False,
        **vars(settings.part(Rule)),
    )
    listed = ours or GeneList(enrichment.name, enrichment.features, study.ids)
    annotation = study.annotation or listed.annotation
    return replace(listed, measured=listed.measured or study.ids, annotation=annotation), enrichment


def _columns_by_gene(study: Study, sources: Sequence[GeneSets]) -> Columns:
    found: dict[str, Mapping[str, list[int]]] = {}
    for group, known in by_kind_of_id(sources):
        names, columns = [sets.source for sets in group], defaultdict(list)
        for column, genes in enumerate(
            genes_of(study.ids, study.annotation, known, listing(names))
        ):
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
    sets = {collection.source: collection.genes for collection in sources}
    for term, source in zip(terms["term"], terms["source"], strict=True):
        genes = map(str.casefold, sets[source][term])
        yield sorted({column for gene in genes for column in columns[source].get(gene, ())})


def _signature_mask(study: Study, features: list[str], columns: Columns) -> np.ndarray:
    """A signature that names a gene, where the matrix has probes, holds all of those."""
    mask = pd.Index(study.ids).isin(features)
    for name in map(str.casefold, set(features) - set(study.ids)):
        mask[[column for by_gene in columns.values() for column in by_gene.get(name, ())]] = True
    return mask
