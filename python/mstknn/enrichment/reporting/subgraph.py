"""The part of an ontology that lies above some enriched terms, drawn in layers."""

import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

import networkx as nx
import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch

from mstknn._support.text import printable
from mstknn.io import Ontology
from mstknn.pages.figures import styled

# In inches: a box, the step from layer to layer, and the room that a box or a passing edge takes.
_BOX_WIDTH, _BOX_HEIGHT, _STEP = 1.4, 0.56, 1.7
_BOX_ROOM, _EDGE_ROOM = 0.68, 0.12
_SWEEPS = 8

Node = str | tuple[str, str, int]  # A term, or an edge where it passes through a layer.


def subgraph(ontology: Ontology, terms: Sequence[str]) -> "nx.DiGraph[str]":
    """From parent to child: the terms, their roots, and the ancestors where their lines join."""
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(terms)
    waiting = list(terms)
    while waiting:
        child = waiting.pop()
        for parent in sorted(ontology.parents[child]):
            waiting += [parent] * (parent not in graph)
            graph.add_edge(parent, child)
    below = {node: {node, *nx.descendants(graph, node)}.intersection(terms) for node in graph}
    joins = {node for node in graph if all(below[node] != below[child] for child in graph[node])}
    kept = sorted(joins.union(terms))
    closure: nx.DiGraph[str] = nx.DiGraph()
    closure.add_nodes_from(kept)
    closure.add_edges_from((a, b) for a in kept for b in sorted(nx.descendants(graph, a) & {*kept}))
    return nx.transitive_reduction(closure)


@styled
def draw_subgraph(
    ontology: Ontology,
    terms: Sequence[str],
    enriched: Mapping[str, float],
    names: Mapping[str, str],
) -> Figure:
    """`enriched` gives the p-value of every term that is to be coloured."""
    graph = subgraph(ontology, terms)
    places, routes = _layout(graph)
    xs, ys = np.array(list(places.values())).T
    width, height = np.ptp(xs) + _STEP, np.ptp(ys) + _BOX_ROOM
    figure = Figure((max(width, 3), height + 0.7))
    figure.set_layout_engine("none")
    axes = figure.add_axes(
        (0, 0.7 / (height + 0.7), width / max(width, 3), height / (height + 0.7))
    )
    axes.set(xlim=(-_STEP / 2, width - _STEP / 2))
    axes.set(ylim=(ys.max() + _BOX_ROOM / 2, ys.min() - _BOX_ROOM / 2))
    axes.set_axis_off()
    for (parent, child), route in routes.items():
        points = [
            (x + side * _BOX_WIDTH / 2, y)
            for x, y in map(places.__getitem__, route)
            for side in (-1, 1)
        ]
        style = "-" if parent in ontology.parents[child] else "--"
        axes.plot(*np.transpose(points[1:-1]), style, color="#777777", linewidth=0.7, zorder=1)

    scores = {term: -np.log10(max(enriched[term], 1e-300)) for term in graph if term in enriched}
    most = max([1, *scores.values()])
    colours = ScalarMappable(Normalize(0, most), colormaps["YlOrRd"])
    for term in graph:
        (x, y), score = places[term], scores.get(term)
        fill = "white" if score is None else colours.to_rgba(np.array(score))
        corner = x - _BOX_WIDTH / 2, y - _BOX_HEIGHT / 2
        shape = "round,pad=0,rounding_size=0.05"
        axes.add_patch(
            FancyBboxPatch(
                corner, _BOX_WIDTH, _BOX_HEIGHT, shape, fc=fill, ec="#555", lw=0.6, zorder=2
            )
        )
        lines = textwrap.wrap(printable(names.get(term, "")), 24, max_lines=3, placeholder="…")
        ink = "white" if score is not None and score > 0.65 * most else "black"
        text = "\n".join([*lines, printable(term)[:24]])
        axes.text(x, y, text, ha="center", va="center", size=7, color=ink)
    bar = figure.add_axes(
        (0.15 / max(width, 3), 0.45 / (height + 0.7), 2 / max(width, 3), 0.1 / (height + 0.7))
    )
    figure.colorbar(colours, bar, orientation="horizontal", label="-log10 p of enriched terms")
    return figure


def _layout(
    graph: "nx.DiGraph[str]",
) -> tuple[dict[Node, tuple[float, float]], dict[tuple[str, str], list[Node]]]:
    """Sugiyama's method: a layer for each depth, and every node near its neighbours' mean."""
    depth = {t: i for i, layer in enumerate(nx.topological_generations(graph)) for t in layer}
    routes: dict[tuple[str, str], list[Node]] = {
        (a, b): [a, *((a, b, i) for i in range(depth[a] + 1, depth[b])), b]
        for a, b in sorted(graph.edges)
    }
    layers, neighbours = defaultdict[int, list[Node]](list), defaultdict[Node, list[Node]](list)
    for node in dict.fromkeys([*sorted(graph), *(node for r in routes.values() for node in r)]):
        layers[depth[node] if isinstance(node, str) else node[2]].append(node)
    for a, b in (pair for route in routes.values() for pair in pairwise(route)):
        neighbours[a].append(b)
        neighbours[b].append(a)

    y = {node: 0.0 for layer in layers.values() for node in layer}
    for index in [*sorted(layers), *sorted(layers, reverse=True)] * _SWEEPS:
        wanted = {n: np.mean([y[other] for other in neighbours[n] or [n]]) for n in layers[index]}
        layer = sorted(wanted, key=wanted.__getitem__)
        room = np.array([_BOX_ROOM if isinstance(node, str) else _EDGE_ROOM for node in layer])
        packed = room.cumsum() - room / 2
        slack = np.array([wanted[node] for node in layer]) - packed
        # Rising slack means no overlap. Take the mean of pushing down and of pushing up.
        slack = (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
        y |= dict(zip(layer, packed + slack, strict=True))
    return {node: (_STEP * i, y[node]) for i, layer in layers.items() for node in layer}, routes
