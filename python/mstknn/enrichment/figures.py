"""The figures of `enrich` and `integrate`: bars, terms joined to genes, and the ontology."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mstknn.enrichment.settings import Rule
from mstknn.io import Ontology
from mstknn.pages.figures import BLUE, GREY, MARK, PALETTE, Axes, draw_bars, name_rows, shortened
from mstknn.pages.terms import LONGEST_LABEL, term_labels

if TYPE_CHECKING:
    import networkx as nx

_ALONG = np.linspace(0, 1, 20)  # The points of a curve, from its start to its end.


def draw_terms(axes: Axes, terms: pd.DataFrame, rule: Rule) -> None:
    """A bar for each term, which is blue if the term is enriched."""
    column, name = ("p", "p") if rule.published else ("adjusted_p", "adjusted p")
    counts = [f"{k} of {size}" for k, size in zip(terms["overlap"], terms["size"], strict=True)]
    colours = np.where(terms["enriched"], BLUE, GREY)
    draw_bars(axes, term_labels(terms, LONGEST_LABEL), -np.log10(terms[column]), colours, counts)
    axes.axvline(-np.log10(rule.max_p), **MARK)
    axes.set(xlabel=f"strength of evidence (-log10 {name})", xlim=0)


def draw_links(axes: Axes, terms: pd.DataFrame, links: pd.DataFrame, studies: list[str]) -> None:
    """Terms at the left and genes at the right, each gene near the mean place of its terms."""
    rows = name_rows(axes, term_labels(terms, LONGEST_LABEL))
    links = links.merge(terms[["term", "source"]].assign(row=rows))
    genes = links.groupby("gene")[["row", "study"]].agg({"row": "mean", "study": "min"})
    names = genes.sort_values(["row", "study"], kind="stable").index
    heights = pd.Series((np.arange(len(names)) + 0.5) * len(rows) / max(len(names), 1) - 0.5, names)
    right = 1.02 + 0.04 * len(studies)
    for number, study in enumerate(studies):
        chosen, colour = links[links["study"] == study], PALETTE[number % len(PALETTE)]
        starts, ends = chosen["row"].to_numpy(), heights[chosen["gene"]].to_numpy()
        curves = starts + np.outer(_ALONG**2 * (3 - 2 * _ALONG), ends - starts)
        axes.plot(_ALONG, curves, color=colour, linewidth=0.8, alpha=0.6)
        axes.scatter([1.02 + 0.04 * number] * len(ends), ends, 24, colour)
    for gene, height in heights.items():
        axes.text(right, height, shortened(str(gene)), va="center", size=8)
    axes.set(xlim=(0, right), xticks=[], frame_on=False)
    keys = axes.collections, map(shortened, studies)
    axes.legend(*keys, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4)


def subgraph(ontology: Ontology, terms: Sequence[str]) -> "nx.DiGraph[str]":
    """From parent to child: the terms, and the ancestors in which their lines of descent join."""
    import networkx as nx

    graph: nx.DiGraph[str] = nx.empty_graph(terms, nx.DiGraph)
    waiting = list(terms)
    while waiting:
        child = waiting.pop()
        waiting += [parent for parent in ontology.parents[child] if parent not in graph]
        graph.add_edges_from((parent, child) for parent in ontology.parents[child])
    closure = nx.transitive_closure_dag(graph)
    below = {node: {node, *closure[node]}.intersection(terms) for node in graph}
    joins = {node for node in graph if all(below[node] != below[child] for child in graph[node])}
    edges = nx.transitive_reduction(nx.DiGraph(closure.subgraph(joins))).edges
    kept: nx.DiGraph[str] = nx.empty_graph(sorted(joins), nx.DiGraph)  # Not in a set's order.
    kept.add_edges_from(sorted(edges))
    return kept


def draw_subgraph(
    graph: "nx.DiGraph[str]",
    ontology: Ontology,
    enriched: Mapping[str, float],
    names: Mapping[str, str],
    axes: Axes,
) -> None:
    """Terms on a diagonal, each after its parents. `enriched` has the p of those to be coloured."""
    import networkx as nx

    order = list(nx.dfs_postorder_nodes(graph))[::-1]
    labels = [f"{term} {shortened(names.get(term, ''), LONGEST_LABEL)}" for term in order]
    rows = name_rows(axes, [shortened(text, 80) for text in labels])
    for parent, child in graph.edges:
        top, bottom = order.index(parent), order.index(child)
        x, y = [top, top, top + 0.4, bottom], [top, bottom - 0.4, bottom, bottom]
        style = "-" if parent in ontology.parents[child] else "--"
        axes.plot(x, y, style, color="#777777", linewidth=0.8, zorder=1)
    scores = -np.log10([enriched.get(term, np.nan) for term in order])
    axes.scatter(rows, rows, 70, "white", edgecolors="#555555")
    dots = axes.scatter(rows, rows, 70, scores, cmap="YlOrRd", vmin=0, edgecolors="#555555")
    axes.figure.colorbar(dots, location="bottom", aspect=25, label="-log10 p of enriched terms")
    axes.set(xticks=[], xlim=(-0.6, len(rows) - 0.4), frame_on=False)
    axes.yaxis.tick_right()
