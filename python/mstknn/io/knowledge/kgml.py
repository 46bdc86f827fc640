"""KEGG's pathway maps in KGML.

Expat reads only the bytes that it is handed, so the DTD that each file names is never fetched.
A file that declares anything of its own, such as an entity, is refused.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from xml.parsers import expat

from mstknn._support.errors import InputError
from mstknn._support.notes import listing, note
from mstknn._support.paths import FilePath
from mstknn.io.knowledge.interactions import COMPOUND_PREFIXES, Pathway, subtype_of
from mstknn.io.text.archives import read_members

SUFFIXES = (".xml", ".kgml")
MAX_EDGES = 3_000_000  # Once entries and groups are expanded. All human maps give 154,000.

_ACCESSION = re.compile(r"(\w+:)?[CDG]\d+")

_Attributes = dict[str, str]


@dataclass
class _Element:
    """An entry, a relation or a reaction, with the attributes of the elements inside it."""

    attributes: _Attributes
    inner: dict[str, list[_Attributes]] = field(default_factory=lambda: defaultdict(list))


def read_kgml(path: FilePath) -> list[Pathway]:
    """The maps in a KGML file, or in a folder, tar or zip archive of them."""
    pathways, room, unknown = [], MAX_EDGES, set[str]()
    for source, content in read_members(path, SUFFIXES):
        kegg_map = _Map(source, content, room)
        pathways.append(kegg_map.pathway())
        room = kegg_map.room
        unknown |= kegg_map.unknown
    if not pathways:
        raise InputError(f"{path} holds no KGML files. Their names must end in .xml or .kgml.")
    if unknown:
        note(f"These subtypes of {path} are unknown, and weigh 0: {listing(sorted(unknown))}.")
    return pathways


def _parse(source: str, content: bytes) -> dict[str, list[_Element]]:
    elements: dict[str, list[_Element]] = {
        tag: [] for tag in ("pathway", "entry", "relation", "reaction")
    }
    current: _Element | None = None

    def start(tag: str, attributes: _Attributes) -> None:
        nonlocal current
        if (tag == "pathway") != (current is None):
            raise InputError(f"{source} is not KGML: it must hold one <pathway> and nothing else.")
        if tag in elements:
            current = _Element(attributes)
            elements[tag].append(current)
        elif current:
            current.inner[tag].append(attributes)

    def check_doctype(name: str, system: str | None, public: str | None, declares: bool) -> None:
        if declares:
            raise InputError(
                f"{source} declares entities or other markup in its DOCTYPE, which KGML never "
                "does, so it was not read. Download it again from KEGG."
            )

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.StartDoctypeDeclHandler = start, check_doctype
    try:
        parser.Parse(content, True)
    except InputError:
        raise
    except (expat.ExpatError, LookupError, ValueError) as error:  # The last two: its encoding.
        raise InputError(f"{source} is broken XML ({error}). Download it again.") from error
    return elements


class _Map:
    """One file. Genes lose their organism's prefix; compounds keep theirs, as in cpd:C00031."""

    def __init__(self, source: str, content: bytes, room: int) -> None:
        self.source, self.room, self.unknown = source, room, set[str]()
        self._elements = _parse(source, content)
        self._entries = {entry.attributes.get("id"): entry for entry in self._elements["entry"]}
        self._members: dict[str | None, set[str]] = {}

    def pathway(self) -> Pathway:
        about = self._elements["pathway"][0].attributes
        if not (id_ := about.get("name", "").removeprefix("path:")):
            raise InputError(f"{self.source} is not KGML: its <pathway> has no name.")
        edges = set()
        for sources, targets, subtype in (*self._relations(), *self._reactions()):
            self._spend(len(sources) * len(targets))
            edges |= {(a, b, subtype) for a, b in product(sources, targets) if a != b}
        nodes, names = set(), {}
        for entry in self._entries.values():
            nodes.update(members := _own_nodes(entry))
            if members and entry.inner["graphics"]:
                label = entry.inner["graphics"][0].get("name", "").removesuffix("...").strip()
                if name := _name_in(label, entry.attributes["type"] == "gene"):
                    names[members[0]] = name
        title, organism = about.get("title", id_), about.get("org", "")
        return Pathway(id_, title, frozenset(nodes), frozenset(edges), names, organism)

    def _relations(self) -> Iterator[tuple[set[str], set[str], str]]:
        for relation in self._elements["relation"]:
            if relation.attributes.get("type") == "maplink":
                continue
            sources, targets = (self._nodes(relation.attributes.get(f"entry{end}")) for end in "12")
            for name in [tag.get("name", "") for tag in relation.inner["subtype"]] or ["unknown"]:
                if not (subtype := subtype_of(name)):
                    self.unknown.add(name)
                yield sources, targets, subtype or "unknown"

    def _reactions(self) -> Iterator[tuple[set[str], set[str], str]]:
        """Substrate to enzyme to product. A reaction has the id of its enzyme's entry."""
        for reaction in self._elements["reaction"]:
            enzymes = self._nodes(reaction.attributes.get("id"))
            reversible = reaction.attributes.get("type") == "reversible"
            for side in "substrate", "product":
                for tag in reaction.inner[side]:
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
                if current is None or current not in self._entries:
                    raise InputError(
                        f"{self.source} refers to the entry with id {current}, which it does not "
                        "have. Download it again, as KGML 0.7.1 or later."
                    )
                own, parts = (
                    _own_nodes(self._entries[current]),
                    self._entries[current].inner["component"],
                )
                self._spend(len(own) + len(parts))
                nodes.update(own)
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


def _own_nodes(entry: _Element) -> list[str]:
    """Links to other maps have none, and nor have orthologs, which the organism lacks."""
    kind, names = entry.attributes.get("type"), entry.attributes.get("name", "").split()
    if kind == "gene":
        return [name.rpartition(":")[2] for name in names]
    if kind == "compound":
        return [name if name.startswith(COMPOUND_PREFIXES) else f"cpd:{name}" for name in names]
    return []
