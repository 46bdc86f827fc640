"""A structure as XGMML, which Cytoscape opens."""

from collections.abc import Mapping
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd

from mstknn._support.text import printable
from mstknn.subpathways.reporting.drawing import EDGE_COLOURS, colours, pixels
from mstknn.subpathways.structures import Structure

_NAMESPACE = "http://www.cs.rpi.edu/XGMML"
_HEADS = {1: "DELTA", -1: "T", 0: "OPEN_CIRCLE"}  # By the weight's sign.
_NODE_COLUMNS = ["id", "kind", "log2fc", "perturbation", "p"]


def xgmml(structure: Structure, settings: Mapping[str, Any] | None = None) -> str:
    """A structure as the text of an XGMML file, which Cytoscape opens.

    Parameters
    ----------
    structure : Structure
        From the method `structure` of a result.
    settings : dict, optional
        Texts and numbers to record as attributes of the network.

    Returns
    -------
    str
        With each node's values, place and colour, and each edge's weight, subtypes and head.

    Examples
    --------
    >>> from mstknn.subpathways import example, extract, meta_pathway, perturb, xgmml
    >>> made = example()
    >>> study = perturb(made.contrasts["tumour"], graph=meta_pathway(made.pathways))
    >>> xgmml(extract(study).structure("S1"))[:5]
    '<?xml'
    """
    about, nodes = structure.about, structure.nodes
    label = printable(f"{about['structure']}: {about['type']} from {about['root']}")
    graph = ElementTree.Element("graph", label=label, directed="1", xmlns=_NAMESPACE)
    _describe(graph, about[["type", "root", "accumulation", "holm_p", "calibrated_p"]].to_dict())
    _describe(graph, settings or {})
    numbers = {id_: str(number) for number, id_ in enumerate(nodes["id"], 1)}
    rows = nodes[_NODE_COLUMNS].to_dict("records")
    drawn = zip(rows, nodes["name"], pixels(structure), colours(structure), strict=True)
    for row, name, (x, y), fill in drawn:
        node = ElementTree.SubElement(graph, "node", id=numbers[row["id"]], label=printable(name))
        _describe(node, row)
        place = {"x": f"{x:.1f}", "y": f"{y:.1f}"}
        ElementTree.SubElement(node, "graphics", place, type="ELLIPSE", w="40", h="40", fill=fill)
    for source, target, weight, subtypes in structure.edges.itertuples(index=False):
        ends = {"source": numbers[source], "target": numbers[target]}
        label = printable(f"{source} ({subtypes}) {target}")
        edge = ElementTree.SubElement(graph, "edge", ends, label=label)
        _describe(edge, {"interaction": subtypes, "weight": weight})
        line = ElementTree.SubElement(edge, "graphics", fill=EDGE_COLOURS[int(np.sign(weight))])
        _describe(line, {"EDGE_TARGET_ARROW_SHAPE": _HEADS[int(np.sign(weight))]})
        _describe(line, {"EDGE_LINE_TYPE": "SOLID" if weight else "EQUAL_DASH"})
    ElementTree.indent(graph)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(graph, "unicode")}\n'


def _describe(element: ElementTree.Element, values: Mapping[Any, Any]) -> None:
    for name, value in values.items():
        if isinstance(value, str):
            ElementTree.SubElement(element, "att", name=name, type="string", value=printable(value))
        elif pd.notna(value):
            ElementTree.SubElement(element, "att", name=name, type="real", value=f"{value:.6g}")
