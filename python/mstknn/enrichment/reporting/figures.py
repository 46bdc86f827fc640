"""The enriched terms as bars, and the graph that joins shared terms to the studies' genes."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mstknn.pages.figures import BLUE, GREY, PALETTE, shortened, styled
from mstknn.pages.terms import LONGEST_LABEL, term_labels

if TYPE_CHECKING:
    from mstknn.enrichment.result import Enrichment, Integration

BARS, GRAPH_TERMS, GRAPH_GENES = 20, 10, 70


@styled
def terms_figure(result: "Enrichment") -> Figure:
    figure = Figure((8, 0.9 + 0.24 * len(_best(result))))
    draw_terms(figure.subplots(), result)
    return figure


def draw_terms(axes: Axes, result: "Enrichment") -> None:
    terms, rule = _best(result), result.settings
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


def _best(result: "Enrichment") -> pd.DataFrame:
    hit = result.terms[result.terms["overlap"] > 0]
    return hit.sort_values("enriched", ascending=False, kind="stable").head(BARS)


def _say(axes: Axes, text: str) -> None:
    axes.text(0.5, 0.5, text, ha="center", transform=axes.transAxes)
    axes.set_axis_off()


def drawn_links(result: "Integration") -> tuple[pd.DataFrame, pd.DataFrame]:
    """The terms that the graph shows, and their links to the genes that it has room for."""
    terms = result.terms.head(GRAPH_TERMS).query("hit_in > 1")
    links = terms[["term", "source"]].merge(result.links)
    # Take genes in turn from each term and study, so that a long list does not crowd others out.
    links["turn"] = links.groupby(["source", "term", "study"]).cumcount()
    links["shared"] = links.groupby("gene")["study"].transform("nunique")
    genes = links.sort_values(["shared", "turn"], ascending=[False, True], kind="stable")["gene"]
    return terms, links[links["gene"].isin(genes.drop_duplicates().head(GRAPH_GENES))]


@styled
def links_figure(result: "Integration") -> Figure:
    terms, links = drawn_links(result)
    figure = Figure((9, 0.8 + 0.16 * max(links["gene"].nunique(), 2 * len(terms))))
    draw_links(figure.subplots(), result)
    return figure


def draw_links(axes: Axes, result: "Integration") -> None:
    """Terms at the left and genes at the right, each gene near the mean place of its terms."""
    (terms, links), studies = drawn_links(result), list(result.studies)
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
    columns = min(len(studies), 4)
    axes.legend(handles, labels, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=columns)
