"""Gene sets: GMT files, and terms from GAF or a gene-to-term table, with their ontology."""

import graphlib
import io
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError, counted, import_extra, listing
from mstknn._support.paths import FilePath
from mstknn.io.expression.matrix import kept_apart
from mstknn.io.knowledge.annotation import IdKind, gene_columns
from mstknn.io.text.cells import in_one_spelling
from mstknn.io.text.files import check_text, extension, read_text, reading
from mstknn.io.text.ids import IDS, SPECIES, numbers_rows, plain_id
from mstknn.io.text.layout import split
from mstknn.io.text.rows import note_left_out
from mstknn.io.text.tables import Table, parse_table, plain_name, read_table

_TERM = ("termid", "goid", "go", "gotermaccession", "term", "geneset", "pathway", "set", "gsname")
_ID_AFTER_NAME = re.compile(r"(.*)\((\w+:\d+)\)")  # Enrichr's "cell cycle (GO:0007049)".
_DENIAL = re.compile(r"(^|\|)NOT", re.IGNORECASE)
_WEIGHT = re.compile(r",[\d.]+$")  # Enrichr writes one after each gene, as in "TP53,1.0".


class Members(Mapping[str, frozenset[str]]):
    """Each set's genes, by its name, in arrays that load many times faster than Python's sets.

    Link i puts `genes[gene[i]]` in `names[term[i]]`. Links are sorted by term, and may repeat.
    """

    def __init__(
        self, names: Sequence[str], genes: Sequence[str], term: np.ndarray, gene: np.ndarray
    ) -> None:
        self.names, self.genes = names, genes
        self.term, self.gene = (np.ascontiguousarray(links, np.int32) for links in (term, gene))
        self.starts = self.term.searchsorted(np.arange(len(names) + 1, dtype=np.int32))
        self._made: dict[str, frozenset[str]] = {}

    @classmethod
    def of(
        cls, sets: Mapping[str, Collection[object]], spell: Callable[[Any], str] = str
    ) -> "Members":
        """`spell` names each distinct item's gene. An empty name, None or NaN is no gene."""
        if isinstance(sets, Members):
            return sets
        lists = list(sets.values())
        codes, items = pd.factorize(np.fromiter(chain.from_iterable(lists), object))
        term = np.repeat(np.arange(len(lists), dtype=np.int32), list(map(len, lists)))
        numbers, genes = pd.factorize(np.array(["", *map(spell, items), ""], object))
        gene = (numbers[1:] - 1).astype(np.int32)[codes]
        if not (is_gene := gene >= 0).all():
            term, gene = term[is_gene], gene[is_gene]
        return cls(list(sets), genes[1:].tolist(), term, gene)

    @cached_property
    def _spans(self) -> dict[str, slice]:
        starts = self.starts.tolist()
        return dict(zip(self.names, map(slice, starts, starts[1:]), strict=True))

    def __getitem__(self, name: str) -> frozenset[str]:
        if name not in self._made:
            codes = self.gene[self._spans[name]].tolist()
            self._made[name] = frozenset(map(self.genes.__getitem__, codes))
        return self._made[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"<{len(self):,} sets of {len(self.genes):,} genes>"


def distinct(numbers: np.ndarray) -> np.ndarray:
    """As `np.unique`, which hashes, and is several times slower than this sort."""
    ordered = np.sort(numbers)
    repeats = np.zeros(len(ordered), bool)
    np.equal(ordered[1:], ordered[:-1], out=repeats[1:])
    return np.asarray(ordered[~repeats])


@dataclass(frozen=True)
class GeneSets:
    """Named sets of genes, as `read_gene_sets` gives them.

    Attributes
    ----------
    genes : mapping of str to frozenset
        The genes of each set, by its name or term id.
    descriptions : dict
        For those sets that have one.
    source : str
        What results call this collection.

    Examples
    --------
    >>> sets = mstknn.io.GeneSets({"repair": frozenset({"ATM", "TP53"})}, {}, "my sets")
    >>> sorted(sets.genes["repair"])
    ['ATM', 'TP53']
    """

    genes: Mapping[str, frozenset[str]]
    descriptions: dict[str, str]
    source: str

    @cached_property
    def members(self) -> Members:
        """The same sets as arrays. `members.genes` lists every gene once."""
        return Members.of(self.genes)


@dataclass(frozen=True)
class Ontology:
    """Terms and their parents, as `read_ontology` gives them.

    Attributes
    ----------
    parents : dict of str to set
        By ``is_a`` and ``part_of``, the relations along which genes are inherited.
    names : dict
        The name of each term that has one.
    replacements : dict
        The current id of each term that was merged into another.

    Examples
    --------
    >>> ontology = mstknn.io.Ontology({"repair": {"metabolism"}, "metabolism": set()})
    >>> sets = mstknn.io.GeneSets({"repair": frozenset({"ATM"})}, {}, "my sets")
    >>> ontology.propagate(sets).genes["metabolism"]
    frozenset({'ATM'})
    """

    parents: dict[str, set[str]]
    names: dict[str, str] = field(default_factory=dict)
    replacements: dict[str, str] = field(default_factory=dict)

    def knows(self, sets: GeneSets) -> bool:
        """Whether any of these terms is in the ontology."""
        return any(self._identify(term)[0] in self.parents for term in sets.genes)

    def _identify(self, term: str) -> tuple[str, str]:
        """A set's current id, and the name that came with it."""
        match = None if term in self.parents else _ID_AFTER_NAME.fullmatch(term)
        name, id_ = match.groups() if match else ("", term)
        return self.replacements.get(id_, id_), name.rstrip()

    def propagate(self, sets: GeneSets) -> GeneSets:
        """Give every term the genes of all its descendants. Terms unknown here are left out."""
        members, gathered, given = sets.members, defaultdict[str, list[np.ndarray]](list), {}
        for term, codes in zip(members, np.split(members.gene, members.starts[1:-1]), strict=True):
            id_, name = self._identify(term)
            gathered[id_].append(codes)
            given[id_] = name or sets.descriptions.get(term, "")
        unknown = [term for term in gathered if term not in self.parents]
        if len(unknown) == len(gathered):
            raise InputError(
                f"No term of {sets.source} ({listing(gathered, 3)}) is in the ontology "
                f"({listing(self.parents, 3)}). Use the ontology that those terms come from."
            )
        note_left_out(unknown, "term", sets.source, "that the ontology lacks")
        try:
            parents_first = list(graphlib.TopologicalSorter(self.parents).static_order())
        except graphlib.CycleError as error:
            cycle = listing(error.args[1])
            raise InputError(f"The ontology has a cycle ({cycle}). Remove one link.") from error
        filled = {}
        for term in reversed(parents_first):
            if term in gathered and len(codes := distinct(np.concatenate(gathered.pop(term)))):
                filled[term] = codes
                for parent in self.parents[term]:
                    gathered[parent].append(codes)
        terms = sorted(filled)
        gene, used = pd.factorize(np.concatenate([members.gene[:0], *(filled[t] for t in terms)]))
        holder = np.repeat(np.arange(len(terms)), [len(filled[term]) for term in terms])
        genes = Members(terms, [members.genes[code] for code in used.tolist()], holder, gene)
        names = {term: text for term in terms if (text := self.names.get(term, given.get(term)))}
        return GeneSets(genes, names, sets.source)


def read_gene_sets(path: FilePath, ids: IdKind = "symbol") -> GeneSets:
    """Read a collection of gene sets.

    Parameters
    ----------
    path : path
        A .gmt or .gaf file, or a table with a row for each gene of each term.
    ids : {"symbol", "entrez"}
        Which genes to take from a table that has both.

    Returns
    -------
    GeneSets

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("sets.csv").write_text("term,gene\\nrepair,ATM\\n")
    >>> mstknn.io.read_gene_sets("sets.csv").genes
    {'repair': frozenset({'ATM'})}
    """
    text, source = read_text(path), Path(path).name
    check_text(text, source)
    if extension(path) == ".gmt":
        sets = _parse_gmt(text, source)
    elif extension(path) == ".gaf" or text.startswith("!gaf-version"):
        sets = _of_links(_gaf_table(text, source), ids)
    else:
        sets = _of_links(parse_table(text, source), ids)
    if not sets.genes:
        raise InputError(
            f"{source} holds no gene sets. In GMT, each line is a name, a description and "
            "the genes, with tabs between."
        )
    return sets


def _lines(text: str, comment: str) -> list[str]:
    return [line for line in text.split("\n") if line.strip() and not line.startswith(comment)]


def _parse_gmt(text: str, source: str) -> GeneSets:
    rows = [split(line, "\t") if '"' in line else line.split("\t") for line in _lines(text, "#")]
    filled = [row for row in rows if any(map(str.strip, row[2:]))]
    bare = [row[0] for row in rows if row[0].strip() and not any(map(str.strip, row[2:]))]
    note_left_out(bare, "line", source, "with no genes")
    names = kept_apart([row[0].strip() for row in filled], source)
    sets = Members.of({name: row[2:] for name, row in zip(names, filled, strict=True)}, _gene)
    texts = zip(names, (row[1].strip() for row in filled), strict=True)
    return GeneSets(sets, {name: description for name, description in texts if description}, source)


def _gene(cell: str) -> str:
    cell = cell.strip()
    cell = _WEIGHT.sub("", cell) if "," in cell else cell
    return plain_id(cell) if cell[:1].isdigit() else cell


def _gaf_table(text: str, source: str) -> Table:
    rows = []
    for line in _lines(text, "!"):
        cells = line.split("\t")
        if len(cells) < 15:
            raise InputError(
                f"{source}: the line {line[:40]!r} has {counted(len(cells), 'cell')} where GAF "
                "has 15 or more, with tabs between. Download the file again."
            )
        taxon = cells[12].partition("|")[0].partition(":")[2]
        rows.append((cells[2], cells[3], cells[4].strip(), taxon))
    return Table(pd.DataFrame(rows, columns=["gene", "qualifier", "term", "taxon"]), source)


def _of_links(table: Table, ids: IdKind) -> GeneSets:
    """From a row for each gene of each term. The qualifier NOT denies a link."""
    terms = in_one_spelling(table.require("terms", *_TERM))
    symbols, entrez = gene_columns(table)
    columns = (symbols, entrez) if ids == "symbol" else (entrez, symbols)
    named = next((column for column in columns if column is not None), None)
    cells = table.require("genes", "gene", *IDS) if named is None else named
    genes = cells.map({cell: _gene(cell) for cell in cells.unique()})
    if (taxa := table.find(*SPECIES)) is not None:
        counts = taxa[taxa != ""].value_counts()
        if 10 * counts.max() < 9 * counts.sum():  # A few rows may be of its strains and viruses.
            raise InputError(
                f"{table.source} holds several species ({listing(counts.index)}). "
                "Save the rows of one species."
            )
    is_link = ~terms.isin(["", "NA"]) & ~genes.isin(["", "NA"])
    if (qualifiers := table.find("qualifier")) is not None:
        is_link &= ~qualifiers.isin(list(filter(_DENIAL.search, qualifiers.unique())))
    sets = defaultdict[str, list[str]](list)
    for term, gene in zip(terms[is_link].tolist(), genes[is_link].tolist(), strict=True):
        sets[term].append(gene)
    return GeneSets({term: frozenset(members) for term, members in sets.items()}, {}, table.source)


def read_ontology(path: FilePath, names: FilePath | None = None) -> Ontology:
    """Read the terms of an ontology and their parents.

    Parameters
    ----------
    path : path
        An .obo file, or a table with the columns child, parent and, optionally, relation.
    names : path, optional
        With such a table, another of the terms' ids and names.

    Returns
    -------
    Ontology

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("links.csv").write_text("child,parent\\nGO:2,GO:1\\n")
    >>> mstknn.io.read_ontology("links.csv").parents
    {'GO:2': {'GO:1'}, 'GO:1': set()}
    """
    if extension(path) == ".obo":
        return _read_obo(path)
    table = read_table(path)
    children, above = table.require("children", "child"), table.require("parents", "parent")
    relations = table.find("relation", "relationship", "type")
    kinds = ["isa"] * len(children) if relations is None else map(plain_name, relations)
    parents: dict[str, set[str]] = {term: set() for term in (*children, *above) if term}
    for child, parent, kind in zip(children, above, kinds, strict=True):
        if child and parent and kind in ("isa", "partof"):
            parents[child].add(parent)
    if names is None:
        return Ontology(parents)
    cells = read_table(names).cells
    cells = cells.iloc[:, int(numbers_rows(cells.iloc[:, 0]) and cells.shape[1] > 2) :]
    return Ontology(parents, dict(zip(cells.iloc[:, 0], cells.iloc[:, -1], strict=True)))


def _read_obo(path: FilePath) -> Ontology:
    obonet = import_extra("obonet", "formats", "Reading an OBO file")
    with reading(path, ValueError, KeyError):
        # Without a name, obonet warns through the root logger, which then repeats all our notes.
        graph = obonet.read_obo(io.StringIO(read_text(path) + "\n\nontology: given\n"))
    if not graph:
        raise InputError(f"{path} has no [Term] entries. Check that it is an OBO file.")
    parents: dict[str, set[str]] = {term: set() for term in graph}
    for child, parent, kind in graph.edges(keys=True):
        if kind in ("is_a", "part_of"):
            parents[child].add(parent)
    names = {term: name for term, name in graph.nodes(data="name") if name}
    merged = {old: term for term, olds in graph.nodes(data="alt_id", default=()) for old in olds}
    return Ontology(parents, names, merged)
