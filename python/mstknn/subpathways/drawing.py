"""Pictures of structures and pathways, and structures as XGMML, which Cytoscape opens."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

import matplotlib
import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import AsinhNorm, to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter

from mstknn._support.text import printable
from mstknn.pages.figures import (
    BLUE,
    DIVERGING,
    GREY,
    PURPLE,
    VERMILION,
    draw_network,
    shortened,
    styled,
)
from mstknn.subpathways.propagation import UNCLEAR
from mstknn.subpathways.structures import Structure

EDGE_COLOURS = {1: "#555555", -1: PURPLE, 0: "#999999"}  # By the weight's sign.
_LARGEST_ARRANGED = 150  # Balancing the distances takes cubic time; larger ones go in a spiral.
_PATH_COLUMNS = 5
_PIXELS_AN_EDGE = 110
_HEAD_OUTLINES = {  # By the weight's sign, for an edge that ends at 0 and comes from the left.
    1: np.array([-0.75 + 0.4j, 0, -0.75 - 0.4j]),
    -1: np.array([0.55j, -0.55j]),
    0: 0.35 * (np.exp(2j * np.pi * np.arange(13) / 12) - 1),
}
_LABEL: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "top", "size": 8}
_LABEL["bbox"] = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.5}
_NAMESPACE = "http://www.cs.rpi.edu/XGMML"
_HEADS = {1: "DELTA", -1: "T", 0: "OPEN_CIRCLE"}  # By the weight's sign.
_NODE_COLUMNS = ["id", "kind", "log2fc", "perturbation", "p"]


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


@styled
def structure_figure(structure: Structure) -> Figure:
    at = places(structure)
    width, height = np.ptp(np.array(list(at.values())), axis=0) + 1
    figure = Figure((7.5, float(np.clip(6.5 * height / width, 2, 6))))
    draw_structure(figure.subplots(), structure, at)
    return figure


def draw_structure(axes: Axes, structure: Structure, at: dict[str, np.ndarray]) -> None:
    nodes, inches = structure.nodes, np.array(axes.figure.bbox.size) / axes.figure.dpi
    extent = np.ptp(np.array(list(at.values())), axis=0) + 1
    dots = draw_network(
        axes,
        at,
        [],
        {},
        c=nodes["perturbation"],
        cmap=DIVERGING,
        norm=colour_scale(structure),
        s=110,
        linewidths=[2] + [0.5] * (len(nodes) - 1),
    )
    for place, name in zip(at.values(), nodes["name"], strict=True):
        axes.annotate(shortened(name), tuple(place), (0, -8), **_LABEL).set_in_layout(False)
    _draw_edges(axes, structure, at, max(extent / (inches * [0.87, 1])))
    axes.set_aspect("equal", "datalim")
    limit = dots.norm.vmax
    steps = [step for step in (1, 3, 10, 30, 100, 300, 1000, 10_000) if limit / 40 < step <= limit]
    axes.figure.colorbar(
        dots,
        ax=axes,
        label="Perturbation\n(own change + received)",
        shrink=min(1.0, 2.5 / inches[1]),
        ticks=sorted([0, *steps, *(-step for step in steps)]),
        format=FuncFormatter(lambda value, _: f"{value:g}"),
    ).minorticks_off()


def _draw_edges(axes: Axes, structure: Structure, at: dict[str, np.ndarray], inch: float) -> None:
    """Arrows, bars for inhibition, and rings for no sign. Points are complex, so they can turn."""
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
    shown = pathways[::-1]
    shades = {"activated": VERMILION, "inhibited": BLUE, UNCLEAR: GREY}
    lengths = -np.log10(shown["adjusted_p"])
    axes.barh(range(len(shown)), lengths, color=shown["state"].map(shades).tolist())
    axes.set_yticks(range(len(shown)), [shortened(title, 48) for title in shown["title"]])
    axes.axvline(-np.log10(largest_p), color="#444444", linestyle=":", linewidth=1)
    axes.set(xlabel="-log10 of the adjusted p-value", xlim=(0, None))
    keys = [Line2D([], [], color=shades[s], lw=6, label=s) for s in shades]
    axes.legend(handles=keys, loc="lower right", bbox_to_anchor=(1, 1), ncols=3, frameon=False)


def draw_chance(axes: Axes, scores: np.ndarray, title: str) -> None:
    """The best score of each shuffle, and the study's, which comes first."""
    axes.hist(scores[1:], 30, color=GREY)
    if scores[0]:
        axes.axvline(scores[0], color=VERMILION)
    axes.set(xlabel="Best score", ylabel="Shuffles")
    axes.set_title(title.capitalize(), size=8)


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
