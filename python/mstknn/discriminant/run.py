"""`discriminant`: signature, enriched terms, a network for each class, and their distances."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from mstknn._analysis.cohort import Cohort, load_cohort
from mstknn._analysis.recording import recorded
from mstknn._support.errors import InputError
from mstknn._support.notes import each_note_once, listing
from mstknn._support.options import MAX_PERMUTATIONS, checked_seed, whole_number
from mstknn._support.progress import Monitor
from mstknn._support.resources import thread_count
from mstknn.discriminant.comparing import Comparison, shuffles, within_classes
from mstknn.discriminant.ranking import rank
from mstknn.discriminant.result import Discriminant, Pathway
from mstknn.enrichment.lists import GeneList, own_list
from mstknn.enrichment.run import Enrichment, Rule, by_kind_of_id, enrich_list, load_knowledge
from mstknn.io import GeneSets

LEAST_IN_CLASS = 4  # Three samples' correlations are mostly near 1, whatever the genes do.

Columns = Mapping[str, Mapping[str, list[int]]]  # By source, and by a gene's folded name.


def discriminant(
    expression: Any,
    samples: Any = None,
    *,
    label: str | None = None,
    case: object = None,
    subject: str | None = None,
    gene_sets: Any = None,
    ontology: Any = None,
    term_names: Any = None,
    signature: Any = None,
    method: Any = "l1l2",
    size: int | None = None,
    terms: Sequence[str] | Callable[[Enrichment], Sequence[str]] | None = None,
    min_nodes: int = 4,
    max_nodes: int = 999,
    permutations: int = 999,
    seed: int = 0,
    threads: int | None = None,
    progress: bool = True,
    **options: Any,
) -> Discriminant:
    """Rank a signature's enriched terms by how much their co-expression differs between classes.

    Parameters
    ----------
    method, size : how the signature is found; see `mstknn.signatures.signature`
    signature : instead, a Signature, its folder, ids, or a function from the Cohort to one of those
    terms : instead of the enriched terms: names, or a function from the Enrichment to names
    min_nodes, max_nodes : terms with fewer or more measured features are left out
    **options : those of `Comparison`, of `mstknn.enrichment.Rule`, and of docs/inputs.md
    """
    given = recorded(locals())
    rule, comparison = Rule(**_take(options, Rule)), Comparison(**_take(options, Comparison))
    whole_number("--max-nodes", max_nodes, whole_number("--min-nodes", min_nodes, 2))
    whole_number("--permutations", permutations, 0, MAX_PERMUTATIONS)
    checked_seed(seed)
    if signature is not None and (method != "l1l2" or size is not None):
        raise InputError("--signature replaces the search that --method and --size tune. Give one.")
    if signature is not None:
        del given["method"]  # Another may have found it.
    workers = thread_count(threads)

    sources, tree = load_knowledge(gene_sets, ontology, term_names)
    cohort = load_cohort(expression, samples, label=label, case=case, subject=subject, **options)
    if (fewest := min(cohort.is_case.sum(), (~cohort.is_case).sum())) < LEAST_IN_CLASS:
        raise InputError(
            f"A network needs {LEAST_IN_CLASS} samples, but one class has {fewest}. Add samples."
        )
    with each_note_once():
        columns = _columns_by_gene(cohort, sources)  # First, as ids that do not match end the run.
        if signature is None:
            from mstknn.signatures.run import find_signature  # It needs scikit-learn.

            signature = find_signature(
                cohort, method=method, size=size, seed=seed, threads=threads, progress=progress
            )
        elif callable(signature):
            signature = signature(cohort)
        enrichment = enrich_list(_listed(signature, cohort, rule), sources, tree, rule)

    chosen = _chosen_terms(enrichment, terms)
    nodes = list(_nodes(chosen, sources, columns))
    chosen["nodes"] = list(map(len, nodes))
    fits = chosen["nodes"].between(min_nodes, max_nodes)
    values = within_classes(cohort.X, cohort.is_case)
    in_signature = _signature_mask(cohort, enrichment.features, columns)
    ids, names = np.array(cohort.ids, object), np.array(cohort.names, object)
    members = [
        Pathway(term, source, list(ids[own]), list(names[own]), in_signature[own], values[:, own])
        for term, source, own, fit in zip(chosen.term, chosen.source, nodes, fits, strict=True)
        if fit
    ]
    labels = shuffles(cohort.is_case, cohort.subjects, permutations if members else 0, seed)
    found = rank(members, cohort.is_case, labels, comparison, workers, Monitor(progress))
    described = chosen[["term", "source", "description", "adjusted_p"]]
    table = found.table.merge(described.rename(columns={"adjusted_p": "enrichment_adjusted_p"}))
    table.insert(2, "description", table.pop("description"))
    return Discriminant(
        pathways=table,
        degrees=found.degrees,
        curves=found.curves,
        threshold=found.threshold,
        null=found.null,
        relabellings=len({own.tobytes() for own in labels}),
        members=found.members,
        left_out=chosen.loc[~fits, ["term", "source", "nodes"]].reset_index(drop=True),
        signature=signature if hasattr(signature, "accuracy") else None,
        enrichment=enrichment,
        comparison=comparison,
        is_case=cohort.is_case,
        classes=cohort.classes,
        settings=given | asdict(rule) | recorded(vars(comparison)),
    )


def _take(options: dict[str, Any], kind: Any) -> dict[str, Any]:
    """Remove and return the options that are fields of a dataclass."""
    return {field.name: options.pop(field.name) for field in fields(kind) if field.name in options}


def _columns_by_gene(cohort: Cohort, sources: Sequence[GeneSets]) -> Columns:
    found: dict[str, Mapping[str, list[int]]] = {}
    for group, known in by_kind_of_id(sources):
        names, columns = [sets.source for sets in group], defaultdict(list)
        for column, genes in enumerate(cohort.genes(known, listing(names))):
            for gene in genes:
                columns[gene.casefold()].append(column)
        found |= dict.fromkeys(names, columns)
    return found


def _listed(signature: Any, cohort: Cohort, rule: Rule) -> GeneList:
    listed = own_list(signature)
    measured = None if rule.published else listed.measured or cohort.ids
    return replace(listed, measured=measured, annotation=cohort.annotation or listed.annotation)


def _chosen_terms(enrichment: Enrichment, terms: Any) -> pd.DataFrame:
    if terms is None:
        return enrichment.enriched
    names = terms(enrichment) if callable(terms) else terms
    wanted = {name.casefold(): name for name in ([names] if isinstance(names, str) else names)}
    tested = enrichment.terms["term"].str.casefold()
    if unknown := sorted(wanted[key] for key in wanted.keys() - set(tested)):
        raise InputError(
            f"No term that was tested is called {listing(unknown)}. Check the name against "
            f"{listing(enrichment.terms['term'], 3)}, and check --min-size and --max-size."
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
