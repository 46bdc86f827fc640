"""From a matrix's rows to the genes of a set, a network or a pathway, or to another platform's."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike

from mstknn._support.messages import check_overlap, listing, note
from mstknn.io import Annotation
from mstknn.io.expression.matrix import given_id
from mstknn.io.knowledge.annotation import IdKind, split_genes
from mstknn.io.text.ids import id_key, plain_id

# A short synonym is often another gene's symbol: AR stands for AREG, and TK2 for TK1. Only an
# annotation of most of a genome shows which are.
_SHORTEST_SYNONYM = 5
_GENOME_SYMBOLS = 10_000


def id_kind(genes: Collection[str]) -> IdKind:
    """Whether these are mostly Entrez ids."""
    return "entrez" if 2 * sum(plain_id(g).isdigit() for g in genes) > len(genes) else "symbol"


def genes_of(
    ids: Sequence[str], annotation: Annotation | None, known: Collection[str], source: str
) -> list[tuple[str, ...]]:
    """The genes that each row measures, named as `known` names them.

    Letter case, the version of an Ensembl id and the .0 of an Entrez id do not count. Genes that
    `known` lacks are kept and counted. It is an error if it has almost none.
    """
    exact = dict.fromkeys(known)
    spelling = dict(zip(map(id_key, exact), exact, strict=True))
    if len(spelling) < len(exact):  # The choice among spellings must not hang on a set's order.
        spelling = {id_key(gene): gene for gene in sorted(exact)}

    def spelled(genes: Iterable[str]) -> tuple[str, ...]:
        return tuple([g if g in exact else spelling.get(id_key(g), g) for g in genes])

    remedy = ""
    if annotation is None:
        genes = [(id_,) if id_ in exact else spelled(split_genes(given_id(id_))) for id_ in ids]
    else:
        given, kind = [given_id(id_) for id_ in ids], id_kind(known)
        found = annotation.translate(given, kind)
        if kind == "symbol" and (by_symbol := _by_symbol(exact, annotation)):
            found |= {id_: (id_,) for id_ in given if id_key(id_) in spelling}
            spelling = by_symbol | spelling
        genes = [spelled(found.get(id_, ())) for id_ in given]
        wanted = "Entrez ids" if kind == "entrez" else "these ids"
        remedy = f"Use one kind of id in both, or add a column of {wanted} to {annotation.source}."
    check_overlap(list(chain.from_iterable(genes)) or ids, "the data", exact, source, remedy)
    return genes


def id_pairs(annotation: Annotation) -> list[tuple[str, str]]:
    """The Entrez id and the symbol of each row that has one of both."""
    cells = zip(annotation.table["entrez"], annotation.table["symbol"], strict=True)
    return [(ids[0], symbols[0]) for ids, symbols in cells if len(ids) == len(symbols) == 1]


def _by_symbol(known: Collection[str], annotation: Annotation) -> dict[str, str]:
    """Genes by their symbols, if they go by another of the annotation's ids, such as STRING's."""
    symbols = {id_key(symbol) for cell in annotation.table["symbol"] for symbol in cell}
    if 20 * sum(id_key(gene) in symbols for gene in known) > min(len(known), len(symbols)):
        return {}
    genes = annotation.genes_in(annotation.rows_of(sorted(known, reverse=True)), "symbol")
    return {id_key(symbol): gene for gene, names in genes.items() for symbol in names}


@dataclass(frozen=True)
class Feature:
    """A row's id, with the symbols, Entrez ids, synonyms and former symbols of its genes."""

    id: str
    symbols: Sequence[str] = ()
    entrez: Sequence[str] = ()
    aliases: Sequence[str] = ()
    former: Sequence[str] = ()


def describe(ids: Sequence[str], annotation: Annotation | None) -> list[Feature]:
    """What an annotation knows of each row. A row that it lacks has only its id."""
    if annotation is None:
        return list(map(Feature, ids))
    given = [given_id(id_) for id_ in ids]
    rows = annotation.rows_of(given)
    columns = [
        annotation.genes_in(rows, name) if name in annotation.table else {}
        for name in ("symbol", "entrez", "alias", "former")
    ]
    return [
        Feature(id_, *(column.get(key, ()) for column in columns))
        for id_, key in zip(ids, given, strict=True)
    ]


class FeatureFinder:
    """Finds the row of a cohort that measures the same as a feature from elsewhere.

    `ids` and `annotation` are the cohort's. Of several rows for a gene, the one with the highest
    of `levels` is taken, or else the first. `renamed` gathers the matches by another name.
    """

    def __init__(
        self, ids: Sequence[str], annotation: Annotation | None, levels: ArrayLike | None = None
    ) -> None:
        self.features = describe(ids, annotation)
        level = np.zeros(len(ids)) if levels is None else np.asarray(levels, float)
        best_first = np.argsort(np.where(np.isfinite(level), -level, np.inf), kind="stable")
        self._exact = {id_: row for row, id_ in enumerate(ids)}
        self._ids: dict[str, list[int]] = {}
        self._entrez: dict[str, list[int]] = {}
        self._symbols: dict[str, list[int]] = {}
        self._aliases: dict[str, list[int]] = {}
        self._former: dict[str, list[int]] = {}
        self.renamed: dict[str, str] = {}
        for row in best_first.tolist():
            feature = self.features[row]
            for index, names in (
                (self._ids, [feature.id]),
                (self._entrez, feature.entrez or _bare_ids(feature, numbers=True)),
                (self._symbols, feature.symbols or _bare_ids(feature, numbers=False)),
                (self._aliases, feature.aliases),
                (self._former, feature.former),
            ):
                for key in dict.fromkeys(map(id_key, names)):
                    index.setdefault(key, []).append(row)
        # A symbol that is in use here, measured or not, is no former name of another gene.
        self._current = set(self._symbols)
        if annotation is not None:
            self._current |= {id_key(s) for cell in annotation.table["symbol"] for s in cell}

    def find(self, wanted: Feature) -> int | None:
        """The row with the same id, else Entrez id, else symbol, else another of its names."""
        symbols = wanted.symbols or _bare_ids(wanted, numbers=False)
        entrez = wanted.entrez or _bare_ids(wanted, numbers=True)
        same = [self._exact[wanted.id]] if wanted.id in self._exact else []
        same += self._rows(self._ids, [wanted.id])
        if plain_id(wanted.id).isdigit() and (wanted.symbols or wanted.entrez):
            same = [row for row in same if not self._is_another(row, wanted)]  # Numbers recur.
        if rows := same or self._rows(self._entrez, entrez):
            return rows[0]
        if rows := self._rows(self._symbols, symbols):
            return rows[0]
        is_current = not self._current.isdisjoint(map(id_key, symbols))
        return None if is_current else self._by_other_name(wanted, symbols)

    def find_all(self, wanted: Sequence[Feature]) -> list[int | None]:
        """The row of each feature, or None. It notes those that were found by another name."""
        rows = list(map(self.find, wanted))
        self.note_renamed()
        return rows

    def _by_other_name(self, wanted: Feature, symbols: Sequence[str]) -> int | None:
        """Names are often shared, so they count only if they lead to a single gene."""
        least = 1 if len(self._current) >= _GENOME_SYMBOLS else _SHORTEST_SYNONYM
        found = (
            self._rows(self._former, symbols)
            or self._rows(self._symbols, wanted.former)
            or self._rows(self._aliases, [name for name in symbols if len(name) >= least])
            or self._rows(self._symbols, [n for n in wanted.aliases if len(n) >= _SHORTEST_SYNONYM])
        )
        rows = [row for row in found if not self._has_other_entrez(row, wanted)]
        genes = {(*self.features[row].symbols, self.features[row].id)[0] for row in rows}
        if len(genes) != 1:
            return None
        self.renamed[(*symbols, wanted.id)[0]] = genes.pop()
        return rows[0]

    def note_renamed(self) -> None:
        """Say which genes were found only by another of their names."""
        if pairs := [f"{old} as {new}" for old, new in self.renamed.items()]:
            note(f"Found by a former symbol or a synonym: {listing(pairs, 10)}.")

    @staticmethod
    def _rows(index: dict[str, list[int]], names: Iterable[str]) -> list[int]:
        return [row for name in names for row in index.get(id_key(name), ())]

    def _has_other_entrez(self, row: int, wanted: Feature) -> bool:
        entrez = self.features[row].entrez
        return bool(entrez and wanted.entrez) and set(entrez).isdisjoint(wanted.entrez)

    def _is_another(self, row: int, wanted: Feature) -> bool:
        found = self.features[row]
        names = set(map(id_key, (*found.symbols, *found.entrez, *found.aliases, *found.former)))
        return bool(names) and names.isdisjoint(map(id_key, (*wanted.symbols, *wanted.entrez)))


def _bare_ids(feature: Feature, numbers: bool) -> list[str]:
    """A row with no annotation may be named by its Entrez ids, or by its symbols."""
    if feature.symbols or feature.entrez:
        return []
    return [gene for gene in split_genes(given_id(feature.id)) if gene.isdigit() == numbers]
