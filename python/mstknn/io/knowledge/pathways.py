"""Signed, directed pathways: from edge lists, or from KEGG's maps in KGML."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import counted, listing, note
from mstknn._support.paths import FilePath
from mstknn.io.knowledge.interactions import (
    COMPOUND_PREFIXES,
    Edge,
    Pathway,
    link_table,
    plain_entrez,
    subtype_of,
    without_row_numbers,
)
from mstknn.io.text.cells import MISSING, folded, in_one_spelling
from mstknn.io.text.files import ARCHIVES, extension, read_members, read_text
from mstknn.io.text.rows import note_left_out
from mstknn.io.text.tables import Table, frame_table

_SOURCE = ("source", "from", "start", "regulator", "tf", "node1", "gene1", "source*")
_TARGET = ("target", "to", "end", "node2", "gene2", "target*")
_SIGN = (
    *("sign", "effect", "subtype", "mor", "weight"),
    *("interaction", "relation", "regulation", "mode", "kind", "type"),
)
MAX_EDGES = 3_000_000  # Once entries and groups are expanded. All human maps give 154,000.
_KGML = (".xml", ".kgml")
_ACCESSION = re.compile(r"(\w+:)?[CDG]\d+")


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
    sources = plain_entrez(table.require("sources", *_SOURCE)).tolist()
    targets = plain_entrez(table.require("targets", *_TARGET, "gene")).tolist()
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
    pathways, room, unknown = [], MAX_EDGES, set[str]()
    for source, content in read_members(path, _KGML):
        kegg_map = _Map(source, content, room)
        pathways.append(kegg_map.pathway())
        room = kegg_map.room
        unknown |= kegg_map.unknown
    if not pathways:
        raise InputError(f"{path} holds no KGML files. Their names must end in .xml or .kgml.")
    if unknown:
        note(f"These subtypes of {path} are unknown, and weigh 0: {listing(sorted(unknown))}.")
    return pathways


class _Map:
    """One KGML file. Genes lose their organism's prefix; compounds keep theirs, as cpd:C00031."""

    def __init__(self, source: str, content: bytes, room: int) -> None:
        self.source, self.room, self.unknown = source, room, set[str]()
        if re.search(b"<!(ENTITY|ATTLIST)", content.replace(b"\0", b"")):  # In UTF-16 too.
            raise InputError(
                f"{source} declares entities or other markup in its DOCTYPE, which KGML never "
                "does, so it was not read. Download it again from KEGG."
            )
        try:
            self._root = ElementTree.fromstring(content)  # This never fetches the DTD.
        except (ElementTree.ParseError, LookupError, ValueError) as error:  # Or a bad encoding.
            raise InputError(f"{source} is broken XML ({error}). Download it again.") from error
        self._entries = {entry.get("id"): entry for entry in self._root.findall("entry")}
        self._members: dict[str | None, set[str]] = {}

    def pathway(self) -> Pathway:
        about = self._root.attrib if self._root.tag == "pathway" else {}
        if not (id_ := about.get("name", "").removeprefix("path:")):
            raise InputError(
                f"{self.source} is not KGML: it lacks a <pathway>, or that has no name."
            )
        edges = set()
        for sources, targets, subtype in (*self._relations(), *self._reactions()):
            self._spend(len(sources) * len(targets))
            edges |= {(a, b, subtype) for a, b in product(sources, targets) if a != b}
        nodes, names = set(), {}
        for entry in self._entries.values():
            nodes.update(members := _entry_nodes(entry))
            if members and (graphics := entry.find("graphics")) is not None:
                label = graphics.get("name", "").removesuffix("...").strip()
                if name := _name_in(label, entry.get("type") == "gene"):
                    names[members[0]] = name
        title, organism = about.get("title", id_), about.get("org", "")
        return Pathway(id_, title, frozenset(nodes), frozenset(edges), names, organism)

    def _relations(self) -> Iterator[tuple[set[str], set[str], str]]:
        for relation in self._root.findall("relation"):
            if relation.get("type") == "maplink":
                continue
            sources, targets = (self._nodes(relation.get(end)) for end in ("entry1", "entry2"))
            for name in [tag.get("name", "") for tag in relation.findall("subtype")] or ["unknown"]:
                if not (subtype := subtype_of(name)):
                    self.unknown.add(name)
                yield sources, targets, subtype or "unknown"

    def _reactions(self) -> Iterator[tuple[set[str], set[str], str]]:
        """Substrate to enzyme to product. A reaction has the id of its enzyme's entry."""
        for reaction in self._root.findall("reaction"):
            enzymes = self._nodes(reaction.get("id"))
            reversible = reaction.get("type") == "reversible"
            for side in "substrate", "product":
                for tag in reaction.findall(side):
                    compounds = self._nodes(tag.get("id"))
                    if reversible or side == "substrate":
                        yield compounds, enzymes, "reaction"
                    if reversible or side == "product":
                        yield enzymes, compounds, "reaction"

    def _nodes(self, id_: str | None) -> set[str]:
        """The genes and compounds of an entry and, if it is a group, of all that it holds."""
        if id_ not in self._members:
            nodes, waiting, seen = set[str](), [id_], set()
            while waiting:
                if (current := waiting.pop()) in seen:
                    continue
                seen.add(current)
                if current is None or (entry := self._entries.get(current)) is None:
                    raise InputError(
                        f"{self.source} refers to the entry with id {current}, which it does not "
                        "have. Download it again, as KGML 0.7.1 or later."
                    )
                members, parts = _entry_nodes(entry), entry.findall("component")
                self._spend(len(members) + len(entry))
                nodes.update(members)
                waiting += [part.get("id") for part in parts]
            self._members[id_] = nodes
        return self._members[id_]

    def _spend(self, links: int) -> None:
        self.room -= links
        if self.room < 0:
            raise InputError(
                f"With {self.source}, the maps expand to more than {MAX_EDGES:,} edges. "
                "Give the files of one organism."
            )


def _name_in(label: str, is_gene: bool) -> str:
    """A gene's label lists its synonyms. A compound's is its name or, often, its accession."""
    if not is_gene:
        return "" if _ACCESSION.fullmatch(label) else label
    symbol = label.partition(",")[0].strip()
    return "" if " " in symbol else symbol


def _entry_nodes(entry: ElementTree.Element) -> list[str]:
    """Links to other maps have none, and nor have orthologs, which the organism lacks."""
    kind, names = entry.get("type"), entry.get("name", "").split()
    if kind == "gene":
        return [name.rpartition(":")[2] for name in names]
    if kind == "compound":
        return [name if name.startswith(COMPOUND_PREFIXES) else f"cpd:{name}" for name in names]
    return []
