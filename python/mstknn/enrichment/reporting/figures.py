"""The enriched terms as bars, and the graph that joins shared terms to the studies' genes."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mstknn.enrichment.reporting.wording import LONGEST_LABEL, term_labels
from mstknn.enrichment.run import Rule
from mstknn.pages.figures import BLUE, GREY, PALETTE, shortened, styled


@styled
def term_bars(terms: pd.DataFrame, rule: Rule) -> Figure:
    figure = Figure((8, 0.9 + 0.24 * len(terms)))
    axes = figure.subplots()
    column, name = ("p", "p") if rule.published else ("adjusted_p", "adjusted p")
    heights = -np.log10(terms[column].clip(1e-300).to_numpy())
    bars = axes.barh(range(len(terms)), heights, 0.7, color=np.where(terms["enriched"], BLUE, GREY))
    counts = [f"{k} of {size}" for k, size in zip(terms["overlap"], terms["size"], strict=True)]
    axes.bar_label(bars, counts, padding=3, size=8, bbox={"fc": "white", "lw": 0, "pad": 0.5})
    axes.axvline(-np.log10(rule.max_p), color="#444444", linestyle="--", linewidth=0.8)
    axes.set_yticks(range(len(terms)), term_labels(terms, LONGEST_LABEL))
    reach = 1.2 * max(heights.max(), -np.log10(rule.max_p), 1)
    axes.set(xlabel=f"-log10 {name}", xlim=(0, reach), ylim=(len(terms) - 0.4, -0.6))
    return figure


@styled
def term_gene_graph(terms: pd.DataFrame, links: pd.DataFrame, studies: Sequence[str]) -> Figure:
    """Terms at the left and genes at the right, each gene near the mean place of its terms."""
    links = links.merge(terms[["term", "source"]].assign(row=range(len(terms))))
    genes = links.groupby("gene").agg(row=("row", "mean"), study=("study", "min"))
    names = genes.sort_values(["row", "study"], kind="stable").index
    rows = max(len(names), 2 * len(terms))
    gene_at = dict(zip(names, (np.arange(len(names)) + 0.5) * rows / len(names), strict=True))
    evenly = (np.arange(len(terms)) + 0.5) * rows / len(terms)
    middles = links["gene"].map(gene_at).groupby(links["row"]).mean().reindex(range(len(terms)))
    term_at = (evenly + np.sort(middles.fillna(rows))) / 2

    figure = Figure((9, 0.8 + 0.16 * rows))
    axes = figure.subplots()
    x = np.linspace(0, 1, 20)
    handles = []
    for number, study in enumerate(studies):
        own, colour = links[links["study"] == study], PALETTE[number % len(PALETTE)]
        marker = "osD^"[number // len(PALETTE) % 4]
        ends = np.array([gene_at[gene] for gene in own["gene"]]) + 0.1 * number / len(studies)
        curves = [
            np.c_[x, start + (end - start) * x**2 * (3 - 2 * x)]
            for start, end in zip(term_at[own["row"]], ends, strict=True)
        ]
        axes.add_collection(LineCollection(curves, colors=colour, linewidths=0.8, alpha=0.6))
        dots = [gene_at[gene] for gene in own["gene"].unique()]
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
    figure.legend(handles, labels, loc="outside upper center", ncols=min(len(studies), 4))
    return figure
