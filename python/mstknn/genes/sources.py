"""The gene sets that a call names, with their ontology."""

from collections.abc import Sequence
from typing import Any

from mstknn._support.errors import InputError
from mstknn.genes.matching import id_kind
from mstknn.genes.terms import as_ontology, load_sources
from mstknn.io import GeneSets, Ontology


def load_knowledge(
    gene_sets: Any, ontology: Any, term_names: Any
) -> tuple[list[GeneSets], Ontology | None]:
    if ontology is None and term_names is not None:
        raise InputError("`term_names` names the terms of an ontology. Give `ontology` too.")
    files = ontology if term_names is None else (ontology, term_names)
    tree = None if ontology is None else as_ontology(files)
    return load_sources(gene_sets, tree), tree


def by_kind_of_id(sources: Sequence[GeneSets]) -> list[tuple[list[GeneSets], list[str]]]:
    """The sources of symbols and those of Entrez ids, each group with all its genes."""
    groups: dict[str, tuple[list[GeneSets], list[str]]] = {}
    for sets in sources:
        group, known = groups.setdefault(id_kind(sets.members.genes), ([], []))
        group.append(sets)
        known += sets.members.genes
    return list(groups.values())
