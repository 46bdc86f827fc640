"""How close the structures lie to genes that are known for the disease."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from mstknn._support.notes import counted, listing, mismatch, note
from mstknn._support.options import split_names
from mstknn.io.text.lists import read_list
from mstknn.subpathways.perturbation import Perturbation
from mstknn.subpathways.structures import Extraction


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
