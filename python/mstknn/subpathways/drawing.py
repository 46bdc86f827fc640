"""Pictures of structures and pathways, and structures as XGMML, which Cytoscape opens."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
import pandas as pd

from mstknn._support.text import printable
from mstknn.pages import figures
from mstknn.pages.figures import BLUE, DIVERGING, GREY, PURPLE, VERMILION, Axes, Drawing, shortened
from mstknn.subpathways.extraction import Structure
from mstknn.subpathways.propagation import UNCLEAR

EDGE_COLOURS = {1: "#555555", -1: PURPLE, 0: "#999999"}  # By the weight's sign.
_LARGEST_ARRANGED = 150  # Balancing the distances takes cubic time; larger ones go in a spiral.
_PATH_COLUMNS = 5
_PIXELS_AN_EDGE = 110
_HEAD_REACH = 10  # Points from the middle of a node. Labels keep beyond the heads of its edges.
_HEAD_OUTLINES = {  # By the weight's sign, for an edge that ends at 0 and comes from the left.
    1: np.array([-0.75 + 0.4j, 0, -0.75 - 0.4j]),
    -1: np.array([0.55j, -0.55j]),
    0: 0.35 * (np.exp(2j * np.pi * np.arange(13) / 12) - 1),
}
_NAMESPACE = "http://www.cs.rpi.edu/XGMML"
_HEADS = {1: "DELTA", -1: "T", 0: "OPEN_CIRCLE"}  # By the weight's sign.
_NODE_COLUMNS = ["id", "kind", "log2fc", "perturbation", "p"]


def excerpt(structure: Structure, most: int) -> Structure:
    """The `most` nodes nearest the root, with their edges."""
    nearest, nodes, edges = _by_distance(structure)[:most], structure.nodes, structure.edges
    inside = edges["source"].isin(nearest) & edges["target"].isin(nearest)
    return replace(structure, nodes=nodes[nodes["id"].isin(nearest)], edges=edges[inside])


def places(structure: Structure) -> dict[str, np.ndarray]:
    """An (x, y) for each node, in the nodes' order. An edge is about 1 long."""
    from networkx import kamada_kawai_layout

    ids = structure.nodes["id"].tolist()
    if structure.about["type"] == "path":  # Rows run left and right in turn.
        rows, columns = np.divmod(np.arange(len(ids)), _PATH_COLUMNS)
        columns = np.where(rows % 2, _PATH_COLUMNS - 1 - columns, columns)
        return dict(zip(ids, np.c_[columns, -0.9 * rows], strict=True))
    if len(ids) > _LARGEST_ARRANGED:  # A spiral, with the root in the middle.
        turns = np.arange(len(ids))
        points = np.sqrt(turns) * np.exp(1j * math.pi * (3 - math.sqrt(5)) * turns)
        found = dict(zip(_by_distance(structure), np.c_[points.real, points.imag], strict=True))
    else:
        found = kamada_kawai_layout(_undirected(structure), scale=0.75 * math.sqrt(len(ids)))
    return {id_: found[id_] for id_ in ids}


def on_screen(structure: Structure) -> list[dict[Any, Any]]:
    """Each node's values, with its `colour`, and its `x` and `y` in pixels from the top."""
    from matplotlib import colormaps, colors

    x, y = _PIXELS_AN_EDGE * np.transpose(list(places(structure).values()))
    shares = _colour_scale(structure)(structure.nodes["perturbation"].to_numpy())
    fills = list(map(colors.to_hex, colormaps[DIVERGING](shares)))
    return structure.nodes.assign(x=x, y=-y, colour=fills).to_dict("records")


def _colour_scale(structure: Structure) -> Any:
    """Symmetric, and logarithmic far from 0, since cycles amplify some perturbations greatly."""
    from matplotlib.colors import AsinhNorm

    limit = max(float(structure.nodes["perturbation"].abs().max()), 1.0) * 1.3
    return AsinhNorm(1, -limit, limit)


def _undirected(structure: Structure) -> Any:
    from networkx import empty_graph

    graph: Any = empty_graph(structure.nodes["id"].tolist())
    graph.add_edges_from(zip(structure.edges["source"], structure.edges["target"], strict=True))
    return graph


def _by_distance(structure: Structure) -> list[str]:
    """The nodes' ids, those nearest the root first."""
    from networkx import bfs_tree

    return list(bfs_tree(_undirected(structure), structure.nodes["id"].iloc[0]))


def structure_figure(structure: Structure) -> Drawing:
    at = places(structure)
    width, height = np.ptp(np.array(list(at.values())), axis=0) + 1
    size = 7.5, float(np.clip(6.5 * height / width, 2, 6))
    return figures.panels(lambda axes: draw_structure(axes, structure, at), size=size)


def draw_structure(axes: Axes, structure: Structure, at: dict[str, np.ndarray]) -> None:
    nodes, inches = structure.nodes, np.array(axes.figure.bbox.size) / axes.figure.dpi
    extent, scale = np.ptp(np.array(list(at.values())), axis=0) + 1, _colour_scale(structure)
    rings = [2] + [0.5] * (len(nodes) - 1)
    style = {"c": nodes["perturbation"], "cmap": DIVERGING, "norm": scale, "linewidths": rings}
    dots = figures.draw_network(axes, at, [], {}, s=110, **style)
    figures.label_points(axes, list(at.values()), list(map(shortened, nodes["name"])), _HEAD_REACH)
    _draw_edges(axes, structure, at, max(extent / (inches * [0.87, 1])))
    axes.set_aspect("equal", "datalim")
    steps = [s for s in (1, 3, 10, 30, 100, 300, 1000, 10_000) if scale.vmax / 40 < s <= scale.vmax]
    axes.figure.colorbar(
        dots,
        label="Perturbation\n(own change + received)",
        shrink=min(1.0, 2.5 / inches[1]),
        ticks=sorted([0, *steps, *(-step for step in steps)]),
        format="%g",
    ).minorticks_off()


def _draw_edges(axes: Axes, structure: Structure, at: dict[str, np.ndarray], inch: float) -> None:
    """Arrows, bars for inhibition, and rings for no sign. Points are complex, so they can turn."""
    from matplotlib.collections import LineCollection

    lines, heads, signs = [], [], np.sign(structure.edges["weight"]).astype(int).tolist()
    for (source, target, *_), sign in zip(structure.edges.to_numpy(), signs, strict=True):
        start, end = complex(*at[source]), complex(*at[target])
        step = 0.09 * inch * (end - start) / (abs(end - start) or 1)
        tip = end - 1.1 * step
        lines.append(np.array([start, tip if sign else tip - 0.7 * step]))
        heads.append(tip + step * _HEAD_OUTLINES[sign])
    style: dict[str, Any] = {"colors": [EDGE_COLOURS[sign] for sign in signs]}
    style["linewidths"] = 1.0 if len(signs) < 60 else 0.4
    dashes = ["solid" if sign else "dashed" for sign in signs]
    # Heads lie above the labels, which would hide them.
    for parts, layer in (lines, {"zorder": 1, "linestyles": dashes}), (heads, {"zorder": 4}):
        axes.add_collection(LineCollection([np.c_[p.real, p.imag] for p in parts], **style | layer))


def draw_pathways(axes: Axes, pathways: pd.DataFrame, largest_p: float) -> None:
    """A bar says which way its pathway is perturbed, and is grey if that is unclear."""
    names, states = [shortened(title, 48) for title in pathways["title"]], pathways["state"]
    colours = states.map({"activated": VERMILION, "inhibited": BLUE, UNCLEAR: GREY}).tolist()
    figures.draw_bars(
        axes, names, -np.log10(pathways["adjusted_p"]), colours, states.replace(UNCLEAR, "")
    )
    axes.axvline(-np.log10(largest_p), **figures.MARK)
    axes.set(xlabel="-log10 of the adjusted p-value", xlim=0)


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
    graph = Element("graph", label=label, directed="1", xmlns=_NAMESPACE)
    _describe(graph, about[["type", "root", "accumulation", "holm_p", "calibrated_p"]].to_dict())
    _describe(graph, settings or {})
    numbers = {id_: str(number) for number, id_ in enumerate(nodes["id"], 1)}
    for row in on_screen(structure):
        node = SubElement(graph, "node", id=numbers[row["id"]], label=printable(row["name"]))
        _describe(node, {name: row[name] for name in _NODE_COLUMNS})
        place = {"x": f"{row['x']:.1f}", "y": f"{row['y']:.1f}"}
        SubElement(node, "graphics", place, type="ELLIPSE", w="40", h="40", fill=row["colour"])
    for source, target, weight, subtypes in structure.edges.itertuples(index=False):
        ends = {"source": numbers[source], "target": numbers[target]}
        label = printable(f"{source} ({subtypes}) {target}")
        edge = SubElement(graph, "edge", ends, label=label)
        _describe(edge, {"interaction": subtypes, "weight": weight})
        line = SubElement(edge, "graphics", fill=EDGE_COLOURS[int(np.sign(weight))])
        _describe(line, {"EDGE_TARGET_ARROW_SHAPE": _HEADS[int(np.sign(weight))]})
        _describe(line, {"EDGE_LINE_TYPE": "SOLID" if weight else "EQUAL_DASH"})
    indent(graph)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(graph, "unicode")}\n'


def _describe(element: Element, values: Mapping[Any, Any]) -> None:
    for name, value in values.items():
        if isinstance(value, str):
            SubElement(element, "att", name=name, type="string", value=printable(value))
        elif pd.notna(value):
            SubElement(element, "att", name=name, type="real", value=f"{value:.6g}")
