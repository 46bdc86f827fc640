"""What networks, pathways and miRNA tables share: their headers, signs and species."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import listing
from mstknn.io.text.cells import as_text, is_wordy, to_number
from mstknn.io.text.ids import ROWS_SEEN, numbers_rows, plain_id
from mstknn.io.text.tables import Table, parse_table, plain_name

ENDS = [
    *((f"{stem}1", f"{stem}2") for stem in ("node", "gene", "protein", "symbol", "v", "x", "var")),
    *((f"{stem}a", f"{stem}b") for stem in ("preferredname", "gene", "protein", "interactor")),
    *(("symbola", "symbolb"), ("source", "target"), ("from", "to"), ("start", "end")),
    *(("bait", "prey"), ("regulator", "target"), ("tf", "target"), ("x", "y"), ("a", "b")),
]
_END_NAME = re.compile(r"(node|gene|protein|interactor|symbol|entrez|source|target)\D*[12]?")
# The code of miRBase and KEGG, then NCBI's taxon ids, then names.
_SPECIES = (
    "hsa 9606 human homosapiens",
    "mmu 10090 mouse musmusculus",
    "rno 10116 rat rattusnorvegicus",
    "dre 7955 zebrafish daniorerio",
    "dme 7227 fly drosophilamelanogaster",
    "cel 6239 worm caenorhabditiselegans",
    "sce 559292 4932 yeast saccharomycescerevisiae",
    "ath 3702 arabidopsis arabidopsisthaliana",
    "gga 9031 chicken gallusgallus",
    "bta 9913 cow bostaurus",
    "ssc 9823 pig susscrofa",
)
_CODES = {name: names.split()[0] for names in _SPECIES for name in names.split()}
COMPOUND_PREFIXES = ("cpd:", "gl:", "dr:")


class Subtype(NamedTuple):
    weight: int
    priority: int  # Between two nodes, only the subtypes of the highest priority count.
    in_spia: bool = False  # Whether SPIA's weights know it. If not, it weighs 0 there.


SUBTYPES = {
    "missing interaction": Subtype(0, 4),
    "expression": Subtype(1, 3, True),
    "repression": Subtype(-1, 3, True),
    "miRNA inhibition": Subtype(-1, 3, True),
    "activation": Subtype(1, 2, True),
    "inhibition": Subtype(-1, 2, True),
    "reaction": Subtype(1, 2, True),
    "binding/association": Subtype(1, 2),
    "dissociation": Subtype(-1, 2),
    "phosphorylation": Subtype(0, 2),
    "dephosphorylation": Subtype(0, 2),
    "ubiquitination": Subtype(0, 2),
    "glycosylation": Subtype(0, 2),
    "methylation": Subtype(0, 2),
    "state change": Subtype(0, 2),
    "compound": Subtype(1, 1),
    "hidden compound": Subtype(1, 0),
    "indirect effect": Subtype(1, 0),
    "unknown": Subtype(0, 0),
}
_OTHER_WORDS = {
    "activation": "activates activate stimulation stimulates positive up upregulates",
    "inhibition": "inhibits inhibit negative down downregulates",
    "expression": "tfmirnaactivation",
    "repression": "represses tfmirnainhibition",
    "reaction": "reactionsubstrate reactionproduct",
    "binding/association": "binding association binds",
    "indirect effect": "indirect",
    "unknown": "regulation regulatoryloop regulatorynetwork",
}
_WORDS = {plain_name(name): name for name in SUBTYPES} | {
    word: name for name, words in _OTHER_WORDS.items() for word in words.split()
}
_ARROWS = dict.fromkeys(("+", "->", "-->"), "activation")
_ARROWS |= dict.fromkeys(("-", "\u2212", "-|", "--|"), "inhibition")

Edge = tuple[str, str, str]  # Source, target and a key of SUBTYPES.


@dataclass(frozen=True)
class Pathway:
    """A signed, directed graph. `nodes` holds the ends of all edges, and any unconnected nodes."""

    id: str
    title: str
    nodes: frozenset[str]
    edges: frozenset[Edge]
    names: dict[str, str] = field(default_factory=dict)  # For those nodes that have one.
    organism: str = ""  # KEGG's code, such as hsa.


def subtype_of(cell: str, decimal: str = ".") -> str | None:
    """The subtype that a word, an arrow or a number's sign stands for, if any."""
    if known := _ARROWS.get(cell) or _WORDS.get(plain_name(cell.partition("(")[0])):
        return known
    number = to_number(cell, decimal)
    if number is None:
        return None
    return "activation" if number > 0 else "inhibition" if number < 0 else "unknown"


def link_table(text: str, source: str, headings: Collection[str] = ()) -> Table:
    """The links, under their header if they have one. Any of the plain `headings` shows one."""
    start = parse_table(text, source, header=False, rows=ROWS_SEEN).cells
    is_headed = _has_headings(start, headings) or _has_headings(start[1:], headings)
    has_header = not any(start.columns) and (is_headed or _differs_from_rest(start))
    table = parse_table(text, source, has_header)
    if _has_headings(table.cells, headings):  # The second row of a header.
        return replace(table, cells=table.cells[1:].set_axis(table.cells.iloc[0].tolist(), axis=1))
    return table


def _has_headings(cells: pd.DataFrame, headings: Collection[str]) -> bool:
    """Whether the first row names two ends, or has such a heading.

    Nodes may be called gene1 too, but those recur.
    """
    rows = cells[:ROWS_SEEN].to_numpy().tolist()
    below = {cell for row in rows if row != rows[0] for cell in row}
    names = {plain_name(cell) for row in rows[:1] for cell in row if cell not in below}
    return (
        not names.isdisjoint(headings)
        or any(set(pair) <= names for pair in ENDS[:-2])
        or sum(bool(_END_NAME.fullmatch(name)) for name in names) >= 2
    )


def _differs_from_rest(cells: pd.DataFrame) -> bool:
    """Whether the first row is as R or pandas head a table, or has a word above numbers."""
    first, rest = cells.iloc[0].tolist(), cells[1:100]
    if rest.empty:
        return False
    # R and pandas give row numbers no heading, or leave the header one short.
    if "" in (first[0], first[-1]) and not first[0].isdecimal() and numbers_rows(rest.iloc[:, 0]):
        return True
    if first == list(map(str, range(len(first)))):  # The headings that pandas makes up.
        return is_wordy(rest.iloc[:, 0].tolist())
    return any(
        not (top[:1].isdigit() or subtype_of(top.replace(",", ".")))
        and not is_wordy(column.tolist())
        and column.str.contains(r"\d").any()
        for top, (_, column) in zip(first, rest.items(), strict=True)
    )


def without_row_numbers(table: Table) -> Table:
    """A table of links without a first column that merely numbers them."""
    cells = table.cells[:ROWS_SEEN]
    if cells.shape[1] < 3 or cells.empty:
        return table
    first, second, third = (as_text(cells.iloc[:, place]) for place in range(3))
    is_headed = any(cells.columns) and numbers_rows(cells.iloc[:, 0])
    counts = all(map(str.isdecimal, first)) and len(set(first)) == len(first)
    if is_headed or (counts and is_wordy(second) and is_wordy(third)):
        return replace(table, cells=table.cells.iloc[:, 1:])
    return table


def plain_entrez(column: pd.Series) -> pd.Series:
    """A column of genes, without the .0 if they are Entrez ids that were saved as floats."""
    return column.map(plain_id) if column[:100].str.fullmatch(r"\d+[.,]0+").any() else column


def _species_code(name: object) -> str:
    """The code of a common species. Any other stays as it is."""
    return _CODES.get(plain_name(name), plain_name(name))


def of_other_species(marks: pd.Series, species: str | None, source: str) -> pd.Series:
    """Which rows are marked as another species'. If none is chosen, there must be only one."""
    codes = {mark: _species_code(mark) for mark in marks.value_counts().index}
    present = list(dict.fromkeys(codes.values()))
    if not species and len(present) > 1:
        raise InputError(
            f"{source} holds several species ({listing(present)}). "
            f"Choose one, as by `species={present[0]!r}`."
        )
    wanted = _species_code(species) if species else next(iter(present), "")
    if present and wanted not in present:
        raise InputError(
            f"{source} has no usable row: none is of the species {species}. "
            f"Choose `species` from: {listing(present, 12)}."
        )
    return marks.isin([mark for mark, code in codes.items() if code != wanted])
