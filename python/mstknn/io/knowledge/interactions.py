"""Signed interactions: what each kind weighs, and how files spell it."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import pandas as pd

from mstknn._support.errors import InputError
from mstknn.io.text.cells import as_text, to_number
from mstknn.io.text.tables import Table, parse_table, plain_name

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


def table_with(text: str, source: str, *names: str) -> Table | None:
    """The table, if its header or the row under that has one of these plain names."""
    table = parse_table(text, source)
    if table.find(*names) is None and len(table.cells):
        table = replace(table, cells=table.cells[1:].set_axis(table.cells.iloc[0].tolist(), axis=1))
    return None if table.find(*names) is None else table


def subtype_of(cell: str, decimal: str = ".") -> str | None:
    """The subtype that a word, an arrow or a number's sign stands for, if any."""
    if known := _ARROWS.get(cell) or _WORDS.get(plain_name(cell.partition("(")[0])):
        return known
    number = to_number(cell, decimal)
    if number is None:
        return None
    return "activation" if number > 0 else "inhibition" if number < 0 else "unknown"


def subtypes_of(column: pd.Series, rows: list[str], source: str, decimal: str = ".") -> list[str]:
    """The subtype in each cell, or an error that names the first of `rows` that has none."""
    cells = as_text(column)
    meanings = {cell: subtype_of(cell, decimal) or "" for cell in dict.fromkeys(cells)}
    for cell, meaning in meanings.items():
        if not meaning:
            raise InputError(
                f"{source}, the row of {rows[cells.index(cell)]}: {cell!r} is no sign. Write "
                "1, -1 or 0, activation or inhibition, or the name of a KGML subtype."
            )
    return [meanings[cell] for cell in cells]
