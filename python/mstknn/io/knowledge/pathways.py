"""Signed, directed pathways: from edge lists, or from KEGG's maps in KGML."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, ParseError, fromstring

import pandas as pd

from mstknn._support.messages import InputError, counted, listing, note
from mstknn._support.paths import FilePath
from mstknn.io.knowledge.networks import link_table, without_row_numbers
from mstknn.io.text.cells import MISSING, folded, in_one_spelling, to_number
from mstknn.io.text.files import ARCHIVES, extension, read_members, read_text
from mstknn.io.text.ids import whole_entrez
from mstknn.io.text.rows import note_left_out
from mstknn.io.text.tables import Table, frame_table, plain_name

_SOURCE = ("source", "from", "start", "regulator", "tf", "node1", "gene1", "source*")
_TARGET = ("target", "to", "end", "node2", "gene2", "target*")
_SIGN = (
    *("sign", "effect", "subtype", "mor", "weight"),
    *("interaction", "relation", "regulation", "mode", "kind", "type"),
)
MAX_EDGES = 3_000_000  # Once entries and groups are expanded. All human maps give 154,000.
_KGML = (".xml", ".kgml")
_ACCESSION = re.compile(r"(\w+:)?[CDG]\d+")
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


@functools.lru_cache(maxsize=1024)
def subtype_of(cell: str, decimal: str = ".") -> str | None:
    """The subtype that a word, an arrow or a number's sign stands for, if any."""
    if known := _ARROWS.get(cell) or _WORDS.get(plain_name(cell.partition("(")[0])):
        return known
    number = to_number(cell, decimal)
    if number is None:
        return None
    return "activation" if number > 0 else "inhibition" if number < 0 else "unknown"


def read_pathways(given: Any) -> list[Pathway]:
    """Read signed, directed pathways.

    Parameters
    ----------
    given : path, DataFrame or list of them
        KGML in a file, a folder or an archive; or an edge list with the columns source, target,
        sign and, optionally, pathway.

    Returns
    -------
    list of Pathway
        In the order of their ids. Each has ``id``, ``title``, ``nodes``, ``edges`` and ``names``.
        Pathways of one id are merged.

    Examples
    --------
    >>> import pandas as pd
    >>> edges = pd.DataFrame({"source": ["MDM2"], "target": ["TP53"], "sign": [-1]})
    >>> sorted(mstknn.io.read_pathways(edges)[0].edges)
    [('MDM2', 'TP53', 'inhibition')]
    """
    merged: dict[str, Pathway] = {}
    for item in given if isinstance(given, list | tuple) else [given]:
        for pathway in _read(item):
            first = merged.get(pathway.id, pathway)
            nodes, edges = first.nodes | pathway.nodes, first.edges | pathway.edges
            names = pathway.names | first.names
            merged[pathway.id] = replace(first, nodes=nodes, edges=edges, names=names)
    if not merged:
        raise InputError("Name a folder or archive of KGML files, or an edge list, by `pathways`.")
    if len(organisms := {pathway.organism for pathway in merged.values()} - {""}) > 1:
        raise InputError(
            f"The pathways are of several organisms ({listing(sorted(organisms))}). Keep one."
        )
    return [merged[id_] for id_ in sorted(merged)]


def _read(item: object) -> list[Pathway]:
    if item is None or isinstance(item, Pathway):
        return [item] if item else []
    if isinstance(item, pd.DataFrame):
        return _edge_list(frame_table(item, "the edge list"), "network")
    if not isinstance(item, str | os.PathLike):
        raise InputError(f"Pathways are paths or DataFrames of edges, not {type(item).__name__}.")
    if Path(item).expanduser().is_dir() or extension(item) in (*_KGML, *ARCHIVES):
        return _read_kgml(item)
    return _edge_list(_edge_table(item), Path(item).name.partition(".")[0])


def _edge_table(path: FilePath) -> Table:
    """With a header, or else as source, target and sign, or as SIF's source, sign and target."""
    text, source = read_text(path), Path(path).name
    if text.lstrip().startswith("<"):
        raise InputError(f"{source} looks like XML. If it is KGML, end its name in .xml.")
    # TF and TO are also genes, and regulation is also a sign.
    table = link_table(text, source, {*_SOURCE, *_TARGET, *_SIGN} - {"tf", "to", "regulation"})
    if table.find(*_SOURCE, *_TARGET) is not None:
        return table
    if any(table.cells.columns) or table.cells.shape[1] == 4:
        table = without_row_numbers(table)
    if table.cells.shape[1] != 3:
        raise InputError(
            f"{source} has {counted(table.cells.shape[1], 'column')}, and none called source and "
            "target. A signed edge list has the columns source, target and sign."
        )
    middle = set(table.cells.iloc[1:, 1])
    is_sif = extension(path) == ".sif" or (
        all(map(subtype_of, middle)) and not all(map(str.isdigit, middle))  # Entrez ids are digits.
    )
    names = ["source", "sign", "target"] if is_sif else ["source", "target", "sign"]
    return replace(table, cells=table.cells.set_axis(names, axis=1))


def _edge_list(table: Table, default_name: str) -> list[Pathway]:
    sources = whole_entrez(table.require("sources", *_SOURCE), table.source).tolist()
    targets = whole_entrez(table.require("targets", *_TARGET, "gene"), table.source).tolist()
    if len(sources) > MAX_EDGES:
        raise InputError(f"{table.source} has more than {MAX_EDGES:,} edges. Keep fewer.")
    signs = table.require("signs", *_SIGN)
    subtypes = {sign: subtype_of(sign, table.decimal) for sign in signs.unique()}
    column = table.find("pathway", "pathwayid", "pathwayname")
    names = [""] * len(sources) if column is None else in_one_spelling(column).tolist()
    ids = pd.Series(sorted({*sources, *targets}), dtype=object)
    if len(alike := ids[ids.map(folded).duplicated(keep=False)]):
        note(f"These ids of {table.source} differ only in case, and stay apart: {listing(alike)}.")

    edges, unnamed, unsigned = defaultdict[str, set[Edge]](set), [], []
    for name, source, target, sign in zip(names, sources, targets, signs, strict=True):
        if (subtype := subtypes[sign]) is None:
            raise InputError(
                f"{table.source}, the row of {source}: {sign!r} is no sign. Write "
                "1, -1 or 0, activation or inhibition, or the name of a KGML subtype."
            )
        if sign.lower() in MISSING:
            unsigned.append(f"{source} to {target}")
        if source.lower() in MISSING or target.lower() in MISSING:
            unnamed.append(f"{source or '?'} to {target or '?'}")
        elif source != target:
            edges[name or default_name].add((source, target, subtype))
    if not edges:
        raise InputError(f"{table.source} holds no edges. Give a source, a target and a sign each.")
    if unsigned:
        count = counted(len(unsigned), "edge")
        note(f"Gave no weight to {count} of {table.source} without a sign: {listing(unsigned, 3)}.")
    note_left_out(unnamed, "edge", table.source, "with an unnamed end")
    return [
        Pathway(name, name, frozenset(end for edge in links for end in edge[:2]), frozenset(links))
        for name, links in edges.items()
    ]


def _read_kgml(path: FilePath) -> list[Pathway]:
    """The maps in a KGML file, or in a folder, tar or zip archive of them."""
    pathways, count, unknown = [], 0, set[str]()
    for source, content in read_members(path, _KGML):
        root, edges = _kgml_root(content, source), set[Edge]()
        for sources, targets, name in _kgml_links(root, source):
            if (count := count + len(sources) * len(targets)) > MAX_EDGES:
                raise InputError(
                    f"With {source}, the maps expand to more than {MAX_EDGES:,} edges. "
                    "Give the files of one organism."
                )
            if (subtype := subtype_of(name)) is None:
                unknown.add(name)
            edges |= {(a, b, subtype or "unknown") for a, b in product(sources, targets) if a != b}
        nodes, names = set(), {}
        for entry in root.findall("entry"):
            nodes.update(members := _entry_nodes(entry))
            if members and (label := _label(entry)):
                names[members[0]] = label
        id_ = root.attrib["name"].removeprefix("path:")
        title, organism = root.get("title", id_), root.get("org", "")
        pathways.append(Pathway(id_, title, frozenset(nodes), frozenset(edges), names, organism))
    if not pathways:
        raise InputError(f"{path} holds no KGML files. Their names must end in .xml or .kgml.")
    if unknown:
        note(f"These subtypes of {path} are unknown, and weigh 0: {listing(sorted(unknown))}.")
    return pathways


def _kgml_root(content: bytes, source: str) -> Element:
    if re.search(b"<!(ENTITY|ATTLIST)", content.replace(b"\0", b"")):  # In UTF-16 too.
        raise InputError(
            f"{source} declares entities or other markup in its DOCTYPE, which KGML never "
            "does, so it was not read. Download it again from KEGG."
        )
    try:
        root = fromstring(content)  # This never fetches the DTD.
    except (ParseError, LookupError, ValueError) as error:  # Or a bad encoding.
        raise InputError(f"{source} is broken XML ({error}). Download it again.") from error
    if root.tag != "pathway" or not root.get("name", "").removeprefix("path:"):
        raise InputError(f"{source} is not KGML: it lacks a <pathway>, or that has no name.")
    return root


def _kgml_links(root: Element, source: str) -> Iterator[tuple[set[str], set[str], str]]:
    """The sources, targets and subtype of each relation, and of each step of a reaction."""
    entries = {entry.get("id"): entry for entry in root.findall("entry")}

    @functools.cache
    def nodes(id_: str | None) -> set[str]:
        """The genes and compounds of an entry and, if it is a group, of all that it holds."""
        found, waiting, seen = set[str](), {id_}, set()
        while waiting:
            seen.add(current := waiting.pop())
            if current is None or current not in entries:
                raise InputError(
                    f"{source} refers to the entry with id {current}, which it does not have. "
                    "Download it again, as KGML 0.7.1 or later."
                )
            found.update(_entry_nodes(entries[current]))
            waiting |= {part.get("id") for part in entries[current].findall("component")} - seen
        return found

    for relation in root.findall("relation"):
        if relation.get("type") != "maplink":
            for name in [tag.get("name", "") for tag in relation.findall("subtype")] or ["unknown"]:
                yield nodes(relation.get("entry1")), nodes(relation.get("entry2")), name
    for reaction in root.findall("reaction"):  # It has the id of its enzyme's entry.
        enzymes, is_reversible = nodes(reaction.get("id")), reaction.get("type") == "reversible"
        for tag in *reaction.findall("substrate"), *reaction.findall("product"):
            if is_reversible or tag.tag == "substrate":
                yield nodes(tag.get("id")), enzymes, "reaction"
            if is_reversible or tag.tag == "product":
                yield enzymes, nodes(tag.get("id")), "reaction"


def _label(entry: Element) -> str:
    """A gene's label lists its synonyms. A compound's is its name or, often, its accession."""
    graphics = entry.find("graphics")
    label = "" if graphics is None else graphics.get("name", "").removesuffix("...").strip()
    if entry.get("type") != "gene":
        return "" if _ACCESSION.fullmatch(label) else label
    symbol = label.partition(",")[0].strip()
    return "" if " " in symbol else symbol


def _entry_nodes(entry: Element) -> list[str]:
    """Its genes, without their organism, or its compounds. Maps and orthologs are no nodes."""
    kind, names = entry.get("type"), entry.get("name", "").split()
    if kind == "gene":
        return [name.rpartition(":")[2] for name in names]
    if kind == "compound":
        return [name if name.startswith(COMPOUND_PREFIXES) else f"cpd:{name}" for name in names]
    return []
