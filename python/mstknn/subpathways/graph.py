"""The meta-pathway: all pathways as one signed graph, with the miRNAs that act on it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import chain

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError, counted, mismatch, note
from mstknn._support.options import split_names
from mstknn._support.settings import takes
from mstknn.genes.matching import id_kind, id_pairs
from mstknn.io import read_annotation
from mstknn.io.knowledge.mirna import is_mirna, read_mirna
from mstknn.io.knowledge.pathways import COMPOUND_PREFIXES, SUBTYPES, Edge, Pathway, read_pathways
from mstknn.subpathways.settings import MetaPathwaySettings

_BITS = {name: 1 << place for place, name in enumerate(SUBTYPES)}
_HUMAN_DISEASES = re.compile(r"[a-z]{2,4}(05\d{3}|015\d\d|049(3[0-46-9]|4\d|50))")


@dataclass(frozen=True)
class MetaPathway:
    """All pathways and miRNAs as one signed graph.

    Nodes are numbered by id, those with an edge first, so the order of the input never shows.

    Attributes
    ----------
    nodes : DataFrame
        id, name and kind (gene, compound or miRNA).
    edges : DataFrame
        source and target (numbers of nodes), weight and subtypes; sorted.
    pathways : DataFrame
        pathway (its id) and title.
    members : DataFrame
        pathway and node: the nodes of each pathway's own graph; sorted.
    member_edges : DataFrame
        As `edges`, between rows of `members`.
    linked : int
        How many nodes have an edge.
    excluded : list of str
        The ids of the pathways that were left out.
    synonyms : dict
        The ids of nodes by the annotation's symbols.

    Examples
    --------
    >>> graph = mstknn.subpathways.meta_pathway(mstknn.subpathways.example().pathways)
    >>> len(graph.nodes)
    360
    """

    nodes: pd.DataFrame
    edges: pd.DataFrame
    pathways: pd.DataFrame
    members: pd.DataFrame
    member_edges: pd.DataFrame
    linked: int
    excluded: list[str] = field(default_factory=list)
    synonyms: dict[str, str] = field(default_factory=dict)

    @property
    def signs(self) -> np.ndarray:
        """How each node counts in an accumulation: more of a miRNA means less activity."""
        return np.where(self.nodes["kind"] == "miRNA", -1.0, 1.0)

    def describe(self) -> str:
        """Its size, in words."""
        kinds = self.nodes["kind"].value_counts()
        parts = ", ".join(counted(count, str(kind)) for kind, count in kinds.items())
        pathways = counted(len(self.pathways), "pathway")
        return f"{pathways}, with {parts} and {counted(len(self.edges), 'edge')}"


@takes(MetaPathwaySettings)
def meta_pathway(settings: MetaPathwaySettings) -> MetaPathway:
    """Merge pathways and any number of miRNA tables into one signed graph.

    Returns
    -------
    MetaPathway
        For `perturb`, or as the `pathways` of `subpathways`.

    Examples
    --------
    >>> made = mstknn.subpathways.example()
    >>> mstknn.subpathways.meta_pathway(made.pathways, made.mirna).describe()
    '12 pathways, with 360 genes, 10 miRNAs and ... edges'
    """
    mirna, annotation = settings.mirna, settings.annotation
    if isinstance(settings.pathways, MetaPathway):
        if mirna is not None or settings.exclude is not None or settings.weights != "mithril":
            raise InputError("Give `mirna`, `exclude` and `weights` to meta_pathway itself.")
        return settings.pathways
    kept, excluded = _split(read_pathways(settings.pathways), settings.exclude)
    pathway_nodes = set().union(*(pathway.nodes for pathway in kept))
    names = {id_: name for pathway in reversed(kept) for id_, name in pathway.names.items()}
    symbols = {} if annotation is None else dict(id_pairs(read_annotation(annotation)))
    synonyms = {symbols[id_]: id_ for id_ in sorted(pathway_nodes) if id_ in symbols}
    names = {id_: names.get(id_) or symbols.get(id_, id_) for id_ in sorted(pathway_nodes)}

    tables = mirna if isinstance(mirna, list | tuple) else [] if mirna is None else [mirna]
    species = settings.species or max(pathway.organism for pathway in kept)
    links = [read_mirna(table, species) for table in tables]
    targets, factors = _mirna_edges(links, names, synonyms)
    kept = [_with_mirnas(pathway, targets, factors) for pathway in kept]
    mirnas = set().union(*(pathway.nodes for pathway in kept)) - pathway_nodes
    bridges = [edge for edge in chain(*factors.values()) if edge[1] in mirnas]
    graph = _numbered(kept, bridges, names, mirnas, settings.weights)
    return replace(graph, excluded=excluded, synonyms=synonyms)


def _split(
    pathways: list[Pathway], exclude: str | Sequence[str] | None
) -> tuple[list[Pathway], list[str]]:
    excluded = set()
    for pattern in split_names("diseases" if exclude is None else exclude):
        if pattern.lower() == "diseases":
            excluded |= {p.id for p in pathways if _HUMAN_DISEASES.fullmatch(p.id)}
        elif matches := {p.id for p in pathways if fnmatchcase(p.id.lower(), pattern.lower())}:
            excluded |= matches
        elif pattern.lower() != "none":
            ids = [pathway.id for pathway in pathways]
            raise mismatch("`exclude`", [pattern], "the pathways", ids, "Name one of them.")
    kept = [pathway for pathway in pathways if pathway.id not in excluded]
    if not kept:
        raise InputError(
            "Every pathway is excluded, as KEGG's disease maps are by default. "
            'Add `exclude="none"`.'
        )
    if not any(pathway.edges for pathway in kept):
        raise InputError("The pathways have no edges. For KGML, use an organism's maps, not ko's.")
    return kept, sorted(excluded)


_EdgesByGene = dict[str, list[Edge]]


def _mirna_edges(
    tables: list[pd.DataFrame], names: dict[str, str], synonyms: dict[str, str]
) -> tuple[_EdgesByGene, _EdgesByGene]:
    """The edges from miRNAs into each gene, and those from each gene to miRNAs."""
    targets, factors = defaultdict[str, list[Edge]](list), defaultdict[str, list[Edge]](list)
    if not tables:
        return {}, {}
    links = pd.concat(tables, ignore_index=True)
    ids = {symbol.casefold(): id_ for symbol, id_ in synonyms.items()}
    ids |= {name.casefold(): id_ for id_, name in names.items() if _kind(id_) != "compound"}
    by_symbol = links["symbol"].str.casefold().map(ids)
    has_entrez = (links["entrez"] != "") & (id_kind(_genes_among(names)) == "entrez")
    links["gene"] = links["entrez"].where(has_entrez, by_symbol)
    known = links["gene"].isin(names.keys())
    if not known.any():
        given = links["symbol"].where(links["symbol"] != "", links["entrez"]).unique()
        remedy = "Use one kind of id in both, or translate with `annotation`."
        raise mismatch("the miRNA table", given, "the pathways", _genes_among(names), remedy)
    if not known.all():
        note(f"Left out {counted(int((~known).sum()), 'miRNA link')} of genes in no pathway.")

    links = links[known].sort_values(["is_factor", "mirna"], ascending=[True, False])
    spellings = {id_.casefold(): id_ for id_ in names if is_mirna(id_)}
    matures = defaultdict[str, set[str]](set)  # A precursor stands for both of its arms.
    for mirna, gene, is_factor, subtype in links[["mirna", "gene", "is_factor", "subtype"]].values:
        key = mirna.casefold()
        if is_factor:  # mir-9-1 is one of several loci of miR-9.
            found = matures[key] or matures[re.sub(r"(?<=\d)([a-z]*)-\d$", r"\1", key)]
            factors[gene] += [(gene, mature, subtype) for mature in found]
        else:
            mirna = spellings.setdefault(key, mirna)
            targets[gene].append((mirna, gene, subtype))
            for alias in key, re.sub(r"-[35]p$", "", key):
                matures[alias].add(mirna)
    if links["is_factor"].any() and not any(factors.values()):
        raise InputError("No miRNA of the factors has a target. Add a table of targets by `mirna`.")
    return targets, factors


def _genes_among(ids: Iterable[str]) -> list[str]:
    return [id_ for id_ in ids if _kind(id_) == "gene"]


def _kind(id_: str) -> str:
    return "compound" if id_.startswith(COMPOUND_PREFIXES) else "miRNA" if is_mirna(id_) else "gene"


def _with_mirnas(pathway: Pathway, targets: _EdgesByGene, factors: _EdgesByGene) -> Pathway:
    edges = {edge for gene in pathway.nodes for edge in targets.get(gene, ())}
    nodes = pathway.nodes | {edge[0] for edge in edges}
    edges |= {edge for gene in pathway.nodes for edge in factors.get(gene, ()) if edge[1] in nodes}
    return replace(pathway, nodes=nodes, edges=pathway.edges | edges)


def _numbered(
    pathways: list[Pathway],
    bridges: list[Edge],
    names: dict[str, str],
    mirnas: set[str],
    weights: str,
) -> MetaPathway:
    """`bridges` are edges of the whole that no single pathway need hold."""
    edges = [*chain.from_iterable(pathway.edges for pathway in pathways), *bridges]
    linked = {edge[0] for edge in edges} | {edge[1] for edge in edges}
    ids = [*sorted(linked), *sorted(names.keys() - linked)]
    places = {id_: place for place, id_ in enumerate(ids)}
    sources, targets, bits = (
        np.array([numbers[edge[part]] for edge in edges], np.int64)
        for part, numbers in enumerate((places, places, _BITS))
    )
    offsets = np.arange(len(pathways)) * len(ids)
    members = np.repeat(offsets, [len(pathway.nodes) for pathway in pathways])
    members = np.sort(members + [places[id_] for pathway in pathways for id_ in pathway.nodes])
    owners = np.repeat(offsets, [len(pathway.edges) for pathway in pathways])
    ends = (members.searchsorted(owners + end[: len(owners)]) for end in (sources, targets))
    nodes = {
        "id": ids,
        "name": [names.get(id_, id_) for id_ in ids],
        "kind": ["miRNA" if id_ in mirnas else _kind(id_) for id_ in ids],
    }
    return MetaPathway(
        nodes=pd.DataFrame(nodes),
        edges=_weighed(sources, targets, bits, weights),
        pathways=pd.DataFrame([(p.id, p.title) for p in pathways], columns=["pathway", "title"]),
        members=pd.DataFrame({"pathway": members // len(ids), "node": members % len(ids)}),
        member_edges=_weighed(next(ends), next(ends), bits[: len(owners)], weights),
        linked=len(linked),
    )


def _weighed(
    sources: np.ndarray, targets: np.ndarray, bits: np.ndarray, weights: str
) -> pd.DataFrame:
    """One edge for each ordered pair, from the subtypes of the highest priority between them."""
    pairs, inverse = np.unique(sources << 32 | targets, return_inverse=True)
    combined = np.zeros(len(pairs), np.int64)
    np.bitwise_or.at(combined, inverse, bits)
    mixtures, inverse = np.unique(combined, return_inverse=True)
    values, labels = [], []
    for mixture in mixtures:
        present = {name: SUBTYPES[name] for name, bit in _BITS.items() if mixture & bit}
        top = max(subtype.priority for subtype in present.values())
        present = {name: subtype for name, subtype in present.items() if subtype.priority == top}
        signs = [s.weight for s in present.values() if s.in_spia or weights != "spia"]
        values.append(sum(signs) / max(sum(map(abs, signs)), 1))
        labels.append(", ".join(present))
    return pd.DataFrame(
        {
            "source": (pairs >> 32).astype(np.int32),
            "target": (pairs & 0xFFFFFFFF).astype(np.int32),
            "weight": np.array(values)[inverse],
            "subtypes": np.array(labels, object)[inverse],
        }
    )
