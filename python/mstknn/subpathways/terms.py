"""What structures mean: the terms that they are enriched in, and how near disease genes lie."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from mstknn._support.messages import check_overlap, counted, listing, mismatch, note
from mstknn._support.options import split_names
from mstknn.genes.matching import id_kind
from mstknn.genes.terms import Terms, load_sources
from mstknn.io import GeneSets
from mstknn.io.text.lists import read_list
from mstknn.pages.terms import SMALLEST_P
from mstknn.stats.statistics import LEVEL
from mstknn.subpathways.extraction import Extraction
from mstknn.subpathways.perturbation import Perturbation


class Enricher:
    """Tests against the graph's own pathways and any other sources.

    The background of each source is the meta-pathway's genes that it annotates.
    """

    def __init__(
        self, perturbation: Perturbation, gene_sets: Any = None, ontology: Any = None
    ) -> None:
        graph, nodes = perturbation.graph, perturbation.nodes
        names, genes = nodes["name"].to_numpy(), nodes[nodes["kind"] == "gene"]
        # Genes match in any letter case, so the compound cAMP must not stand for the gene CAMP.
        held = graph.members[graph.members["node"].isin(genes.index)].groupby("pathway")["node"]
        ids = graph.pathways["pathway"].tolist()
        members = {ids[int(str(place))]: frozenset(names[group]) for place, group in held}
        titles = {id_: t for id_, t in zip(ids, graph.pathways["title"], strict=True) if t != id_}
        sources = [GeneSets(members, titles, "pathways")]
        if gene_sets or ontology:
            sources += [_by_name(sets, perturbation) for sets in load_sources(gene_sets, ontology)]
        self._terms = Terms(sources, genes["name"], annotated_only=True)

    def terms(self, nodes: pd.DataFrame) -> pd.DataFrame:
        """The significant terms that cover a third of these nodes' annotated genes, best first."""
        found = self._terms.test(nodes["name"][nodes["kind"] == "gene"], 1, LEVEL)
        found[["p", "adjusted_p"]] = found[["p", "adjusted_p"]].clip(lower=SMALLEST_P)
        return found[3 * found["overlap"] >= found["list_size"]].reset_index(drop=True)


def _by_name(sets: GeneSets, perturbation: Perturbation) -> GeneSets:
    """The sets with the nodes' names, whether they hold ids or symbols."""
    names, listed = perturbation.nodes["name"], sorted(set().union(*sets.genes.values()))
    nodes = perturbation.find(listed)
    found = dict(zip(nodes, names.iloc[list(nodes.values())], strict=True))
    check_overlap(listed, sets.source, dict.fromkeys([*names, *found]), "the pathways")
    if id_kind(listed) == "symbol" and (unnamed := int(names.str.isdigit().sum())):
        note(
            f"{sets.source} uses symbols, and is not tested on {counted(unnamed, 'gene')} of the "
            "pathways without one. `annotation` supplies them."
        )
    renamed = {
        term: frozenset(found[gene] for gene in members if gene in found)
        for term, members in sets.genes.items()
    }
    return GeneSets(renamed, sets.descriptions, sets.source)


@dataclass(frozen=True)
class DiseaseDistances:
    """Means leave out what cannot be reached, and are NaN if nothing can."""

    genes: pd.DataFrame  # id, name, p, and distance to the nearest structure, in either direction
    mean_distance: float
    mean_distance_of_all: float  # The same for every gene of the meta-pathway.
    reachable_pairs: int  # Ordered pairs of disease genes, along the structures' own edges.
    mean_pair_distance: float


def disease_nodes(perturbation: Perturbation, given: Any) -> list[int]:
    """The nodes in a file or a list of ids or symbols."""
    is_file = isinstance(given, str | os.PathLike)
    wanted = read_list(given) if is_file else split_names(given, perturbation.nodes["id"])
    found = perturbation.find(wanted)
    if not found:
        names = perturbation.nodes["name"]
        remedy = "Use the pathways' ids or symbols; `annotation` supplies more symbols."
        raise mismatch("the disease genes", wanted, "the pathways", names, remedy)
    if unknown := [word for word in wanted if word not in found]:
        note(f"In no pathway: {counted(len(unknown), 'disease gene')} ({listing(unknown, 3)}).")
    return sorted(set(found.values()))


def disease_distances(extraction: Extraction, disease: list[int]) -> DiseaseDistances:
    graph, nodes = extraction.perturbation.graph, extraction.perturbation.nodes
    covered, edges = extraction.union()
    distances = np.full(len(nodes), np.inf)
    if len(covered):
        whole = _adjacency(graph.edges, len(nodes))
        distances = dijkstra(whole, directed=False, indices=covered, min_only=True)
    inside = np.intersect1d(disease, covered)
    between = dijkstra(_adjacency(edges, len(nodes)), indices=inside)[:, inside]
    pairs = between[np.isfinite(between) & (between > 0)]
    distance = pd.Series(np.where(np.isfinite(distances), distances, np.nan))
    genes = nodes[["id", "name", "p"]].assign(distance=distance).iloc[disease]
    return DiseaseDistances(
        genes.sort_values(["distance", "p", "id"]),
        float(genes["distance"].mean()),
        float(distance[nodes["kind"] == "gene"].mean()),
        len(pairs),
        float(pairs.mean()) if len(pairs) else np.nan,
    )


def _adjacency(edges: pd.DataFrame, nodes: int) -> sparse.csr_matrix:
    ends = edges["source"].to_numpy(), edges["target"].to_numpy()
    return sparse.csr_matrix((np.ones(len(edges)), ends), (nodes, nodes))
