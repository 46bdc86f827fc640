"""Results as the rows and elements that the page's components take."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from mstknn.pages.tables import cell_text
from mstknn.subpathways.drawing import EDGE_COLOURS, colours, pixels
from mstknn.subpathways.perturbation import Perturbation
from mstknn.subpathways.structures import Structure

Rows = list[dict[Any, Any]]

DRAWN_NODES = 100
AT_MOST = "lessThanOrEqual"


def node_rows(perturbation: Perturbation) -> Rows:
    """The nodes that have an edge, smallest p first."""
    nodes = perturbation.ranked_nodes()
    nodes = nodes[nodes.index < perturbation.graph.linked]
    return nodes[["id", "name", "log2fc", "perturbation", "p"]].to_dict("records")


def narrowed(table: pd.DataFrame, filters: Mapping[str, Any], order: Rows) -> pd.DataFrame:
    """The whole table, filtered and sorted as AG Grid's models say."""
    for name, test in filters.items():
        column, typed = table[name], test["filter"]
        if test["filterType"] == "text":
            table = table[column.str.contains(typed.strip(), case=False, regex=False)]
        elif test["type"] == AT_MOST:  # A p that was rounded down passes as it is shown.
            table = table[(column <= typed) | (column.map(cell_text) == cell_text(float(typed)))]
        else:
            table = table[column >= typed]
    for key in reversed(order):
        table = table.sort_values(key["colId"], ascending=key["sort"] == "asc", kind="stable")
    return table


def structure_rows(structures: pd.DataFrame) -> Rows:
    return structures.map(cell_text).to_dict("records")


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
        found.append({"data": data | {"weight": weight}})
    return found


def _describe_node(node: dict[Any, Any]) -> str:
    name = node["name"] if node["name"] == node["id"] else f"{node['name']} ({node['id']})"
    change = cell_text(node["log2fc"])
    return (
        f"{name}: {f'log2 fold change {change}' if change else 'not measured'}, "
        f"perturbation {cell_text(node['perturbation'])}, p {cell_text(node['p'])}"
    )
