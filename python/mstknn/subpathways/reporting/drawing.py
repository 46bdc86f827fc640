"""What every picture of a structure shares: which nodes it shows, where, and in what colour."""

import math
from dataclasses import replace

import matplotlib
import networkx as nx
import numpy as np
from matplotlib.colors import AsinhNorm, to_hex

from mstknn.pages.figures import DIVERGING, PURPLE
from mstknn.subpathways.structures import Structure

EDGE_COLOURS = {1: "#555555", -1: PURPLE, 0: "#999999"}  # By the weight's sign.
_LARGEST_ARRANGED = 150  # Balancing the distances takes cubic time; larger ones go in a spiral.
_PATH_COLUMNS = 5
_PIXELS_AN_EDGE = 110


def excerpt(structure: Structure, most: int) -> Structure:
    """The `most` nodes nearest the root, with their edges."""
    if len(structure.nodes) <= most:
        return structure
    nearest = list(_steps_from_root(structure))[:most]
    nodes, edges = structure.nodes, structure.edges
    inside = edges["source"].isin(nearest) & edges["target"].isin(nearest)
    return replace(structure, nodes=nodes[nodes["id"].isin(nearest)], edges=edges[inside])


def places(structure: Structure) -> dict[str, np.ndarray]:
    """An (x, y) for each node, in the nodes' order. An edge is about 1 long."""
    ids = structure.nodes["id"].tolist()
    if structure.about["type"] == "path":  # Rows run left and right in turn.
        rows, columns = np.divmod(np.arange(len(ids)), _PATH_COLUMNS)
        columns = np.where(rows % 2, _PATH_COLUMNS - 1 - columns, columns)
        return dict(zip(ids, np.c_[columns, -0.9 * rows], strict=True))
    if len(ids) > _LARGEST_ARRANGED:  # A spiral, with the root in the middle.
        turns = np.arange(len(ids))
        points = np.sqrt(turns) * np.exp(1j * math.pi * (3 - math.sqrt(5)) * turns)
        found = dict(zip(_steps_from_root(structure), np.c_[points.real, points.imag], strict=True))
    else:
        found = nx.kamada_kawai_layout(_undirected(structure), scale=0.75 * math.sqrt(len(ids)))
    return {id_: found[id_] for id_ in ids}


def pixels(structure: Structure) -> list[tuple[float, float]]:
    """The same on a screen, where y runs downwards."""
    return [(x * _PIXELS_AN_EDGE, -y * _PIXELS_AN_EDGE) for x, y in places(structure).values()]


def colour_scale(structure: Structure) -> AsinhNorm:
    """Symmetric, and logarithmic far from 0, since cycles amplify some perturbations greatly."""
    limit = max(float(structure.nodes["perturbation"].abs().max()), 1.0) * 1.3
    return AsinhNorm(1, -limit, limit)


def colours(structure: Structure) -> list[str]:
    shares = colour_scale(structure)(structure.nodes["perturbation"].to_numpy())
    return [to_hex(colour) for colour in matplotlib.colormaps[DIVERGING](shares)]


def _undirected(structure: Structure) -> nx.Graph:
    graph: nx.Graph = nx.empty_graph(structure.nodes["id"].tolist())
    graph.add_edges_from(zip(structure.edges["source"], structure.edges["target"], strict=True))
    return graph


def _steps_from_root(structure: Structure) -> dict[str, int]:
    root = structure.nodes["id"].iloc[0]
    return nx.single_source_shortest_path_length(_undirected(structure), root)
