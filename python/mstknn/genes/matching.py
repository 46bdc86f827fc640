"""From a matrix's rows to the genes of a gene set, network or pathway."""

from collections.abc import Collection, Iterable, Sequence
from itertools import chain

from mstknn._support.notes import check_overlap
from mstknn.io import Annotation
from mstknn.io.expression.matrix import given_id
from mstknn.io.knowledge.annotation import IdKind, split_genes


def id_kind(genes: Collection[str]) -> IdKind:
    return "entrez" if 2 * sum(map(str.isdigit, genes)) > len(genes) else "symbol"


def genes_of(
    ids: Sequence[str], annotation: Annotation | None, known: Collection[str], source: str
) -> list[tuple[str, ...]]:
    """The genes that each row measures, named as `known` names them, whatever the letter case.

    Genes that `known` lacks are kept and counted. It is an error if it has almost none.
    """
    exact = dict.fromkeys(known)
    spelling = dict(zip(map(str.casefold, exact), exact, strict=True))
    if len(spelling) < len(exact):  # The choice among spellings must not hang on a set's order.
        spelling = {gene.casefold(): gene for gene in sorted(exact)}

    def spelled(genes: Iterable[str]) -> tuple[str, ...]:
        return tuple([g if g in exact else spelling.get(g.casefold(), g) for g in genes])

    if annotation is None:
        genes = [(id_,) if id_ in exact else spelled(split_genes(given_id(id_))) for id_ in ids]
    else:
        given = [given_id(id_) for id_ in ids]
        found = annotation.translate(given, id_kind(known))
        genes = [spelled(found.get(id_, ())) for id_ in given]
    check_overlap(list(chain.from_iterable(genes)) or ids, "the data", exact, source)
    return genes
