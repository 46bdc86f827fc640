"""The figures of `enrich` and `integrate`: bars, terms joined to genes, and the ontology."""

import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import FancyBboxPatch

from mstknn._support.text import printable
from mstknn.enrichment.settings import Rule
from mstknn.io import Ontology
from mstknn.pages.figures import BLUE, GREY, PALETTE, shortened, styled
from mstknn.pages.terms import LONGEST_LABEL, term_labels

# In inches: a box, the step from layer to layer, and the room that a box or a passing edge takes.
_BOX_WIDTH, _BOX_HEIGHT, _STEP = 1.4, 0.56, 1.7
_BOX_ROOM, _EDGE_ROOM = 0.68, 0.12
_SWEEPS = 8

Node = str | tuple[str, str, int]  # A term, or an edge where it passes through a layer.


def draw_terms(axes: Axes, terms: pd.DataFrame, rule: Rule) -> None:
    """A bar for each term, which is blue if the term is enriched."""
    if terms.empty:
        _say(axes, "No term holds a gene of the list.")
        return
    column, name = ("p", "p") if rule.published else ("adjusted_p", "adjusted p")
    heights = -np.log10(terms[column].to_numpy())
    bars = axes.barh(range(len(terms)), heights, 0.7, color=np.where(terms["enriched"], BLUE, GREY))
    counts = [f"{k} of {size}" for k, size in zip(terms["overlap"], terms["size"], strict=True)]
    axes.bar_label(bars, counts, padding=3, size=8, bbox={"fc": "white", "lw": 0, "pad": 0.5})
    axes.axvline(-np.log10(rule.max_p), color="#444444", linestyle="--", linewidth=0.8)
    axes.set_yticks(range(len(terms)), term_labels(terms, LONGEST_LABEL))
    longest = 1.2 * max(heights.max(), -np.log10(rule.max_p), 1)
    axes.set(
        xlabel=f"strength of evidence (-log10 {name})",
        xlim=(0, longest),
        ylim=(len(terms) - 0.4, -0.6),
    )


def _say(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, text, ha="center", transform=axes.transAxes)
    axes.set_axis_off()


def draw_links(axes: Axes, terms: pd.DataFrame, links: pd.DataFrame, studies: list[str]) -> None:
    """Terms at the left and genes at the right, each gene near the mean place of its terms."""
    if terms.empty:
        _say(axes, "No term holds genes of two lists.")
        return
    links = links.merge(terms[["term", "source"]].assign(row=range(len(terms))))
    genes = links.groupby("gene").agg(row=("row", "mean"), study=("study", "min"))
    names = genes.sort_values(["row", "study"], kind="stable").index
    rows = max(len(names), 2 * len(terms))
    gene_at = dict(zip(names, (np.arange(len(names)) + 0.5) * rows / len(names), strict=True))
    evenly = (np.arange(len(terms)) + 0.5) * rows / len(terms)
    middles = links["gene"].map(gene_at).groupby(links["row"]).mean().reindex(range(len(terms)))
    term_at = (evenly + np.sort(middles.fillna(rows))) / 2

    x = np.linspace(0, 1, 20)
    handles = []
    for number, study in enumerate(studies):
        chosen, colour = links[links["study"] == study], PALETTE[number % len(PALETTE)]
        marker = "osD^"[number // len(PALETTE) % 4]
        ends = np.array([gene_at[gene] for gene in chosen["gene"]]) + 0.1 * number / len(studies)
        curves = [
            np.c_[x, start + (end - start) * x**2 * (3 - 2 * x)]
            for start, end in zip(term_at[chosen["row"]], ends, strict=True)
        ]
        axes.add_collection(LineCollection(curves, colors=colour, linewidths=0.8, alpha=0.6))
        dots = [gene_at[gene] for gene in chosen["gene"].unique()]
        axes.scatter([1.02 + 0.04 * number] * len(dots), dots, 24, colour, marker=marker)
        handles.append(Line2D([], [], color=colour, marker=marker))
    axes.scatter([0] * len(terms), term_at, 40, "#444444", marker="s", zorder=3)
    axes.set_yticks(term_at, term_labels(terms, LONGEST_LABEL), size=8)
    axes.set(xlim=(-0.03, 1.02 + 0.04 * len(studies)), ylim=(rows, 0), xticks=[])
    for gene, place in gene_at.items():
        axes.text(1.02 + 0.04 * len(studies), place, shortened(gene), va="center", size=8)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    labels = [shortened(study) for study in studies]
    columns = min(len(studies), 4)
    axes.legend(handles, labels, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=columns)


def subgraph(ontology: Ontology, terms: Sequence[str]) -> "nx.DiGraph[str]":
    """From parent to child: the terms, their roots, and the ancestors where their lines join."""
    graph: nx.DiGraph[str] = nx.DiGraph()
    graph.add_nodes_from(terms)
    waiting = list(terms)
    while waiting:
        child = waiting.pop()
        for parent in sorted(ontology.parents[child]):
            if parent not in graph:
                waiting.append(parent)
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
    figure = Figure((max(width, 3), height + 0.7))  # The colour bar takes 0.7 inches.
    figure.set_layout_engine("none")
    to_shares = 1 / np.tile(figure.get_size_inches(), 2)
    axes = figure.add_axes(tuple(to_shares * (0, 0.7, width, height)))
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
        box = FancyBboxPatch(corner, _BOX_WIDTH, _BOX_HEIGHT, "round,pad=0,rounding_size=0.05")
        box.set(facecolor=fill, edgecolor="#555", linewidth=0.6, zorder=2)
        axes.add_patch(box)
        lines = textwrap.wrap(printable(names.get(term, "")), 24, max_lines=3, placeholder="…")
        ink = "white" if score is not None and score > 0.65 * most else "black"
        text = "\n".join([*lines, printable(term)[:24]])
        axes.text(x, y, text, ha="center", va="center", size=7, color=ink)
    bar = figure.add_axes(tuple(to_shares * (0.15, 0.45, 2, 0.1)))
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
