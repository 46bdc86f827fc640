"""Results as the rows and elements that the page's components take."""

from typing import Any

import numpy as np
import pandas as pd

from mstknn.pages.page import cell_text
from mstknn.subpathways.perturbation import Perturbation
from mstknn.subpathways.reporting.drawing import EDGE_COLOURS, colours, pixels
from mstknn.subpathways.structures import Structure
from mstknn.subpathways.terms import term_titles

Rows = list[dict[Any, Any]]

DRAWN_NODES = 100
_MOST_ROWS, _MOST_CHARACTERS = 10_000, 4_000_000  # What a browser takes in about a second.


def node_rows(perturbation: Perturbation) -> Rows:
    """The nodes that have an edge, smallest p first."""
    nodes = perturbation.ranked_nodes()
    nodes = nodes[nodes.index < perturbation.graph.linked]
    return nodes[["id", "name", "log2fc", "perturbation", "p"]].to_dict("records")


def structure_rows(structures: pd.DataFrame) -> Rows:
    first = structures.head(_MOST_ROWS)
    return first[first["nodes"].map(len).cumsum() <= _MOST_CHARACTERS].to_dict("records")


def term_rows(terms: pd.DataFrame) -> Rows:
    return terms.assign(term=term_titles(terms), row=terms.index.map(str)).to_dict("records")


def elements(structure: Structure) -> Rows:
    """Nodes go by number, so that no name is ever read as one of Cytoscape's selectors."""
    nodes, found = structure.nodes, []
    numbers = {
        id_: f"{structure.about['structure']}n{n}"
        for id_, n in zip(nodes["id"], nodes.index, strict=True)
    }
    drawn = zip(nodes.to_dict("records"), pixels(structure), colours(structure), strict=True)
    for place, (node, (x, y), colour) in enumerate(drawn):
        data = {"id": numbers[node["id"]], "colour": colour, "root": not place}
        data |= {"name": node["name"], "kind": node["kind"], "about": _describe_node(node)}
        found.append({"data": data, "position": {"x": x, "y": y}})
    for source, target, weight, _ in structure.edges.itertuples(index=False):
        data = {"source": numbers[source], "target": numbers[target]}
        data["id"] = f"{data['source']}-{data['target']}"
        data["colour"] = EDGE_COLOURS[int(np.sign(weight))]
        found.append({"data": data | {"head": "tee" if weight < 0 else "triangle"}})
    return found


def _describe_node(node: dict[Any, Any]) -> str:
    name = node["name"] if node["name"] == node["id"] else f"{node['name']} ({node['id']})"
    change = cell_text(node["log2fc"])
    return (
        f"{name}: {f'log2 fold change {change}' if change else 'not measured'}, "
        f"perturbation {cell_text(node['perturbation'])}, p {cell_text(node['p'])}"
    )
