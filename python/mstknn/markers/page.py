"""The sections and figures that only the report of a run has."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.messages import listing
from mstknn._support.text import shortened
from mstknn.markers.runs import Clustering
from mstknn.markers.strata import TwoRuns
from mstknn.pages import figures
from mstknn.pages.figures import Axes
from mstknn.pages.page import Caution, Column, Figure, Part, Table
from mstknn.screening.figures import MOST_POINTS
from mstknn.screening.findings import kind_of_nodes, signed
from mstknn.screening.page import headed, hits_table
from mstknn.screening.result import MarkerResult

_SHOWN_MEMBERS = 50
_COMPARED = {
    "rho_other": Column("In the other run"),
    "difference": Column("Difference"),
    "among_best": Column("Among the best of"),
    "in_cluster": Column("In the cluster of"),
    "samples_other": Column("Samples there"),
    "shared_best": Column("Best in both", "How many of the best here are among the best there."),
    "measured_in_other": Column("Measured there"),
    "same_sign": Column("Same sign there"),
    "median_rho": Column("Median strength here"),
    "median_rho_other": Column("Median strength there"),
}
_WHERE = {
    "this": ("Among the best here", figures.BLUE, "o"),
    "other": ("Among the best there", figures.ORANGE, "s"),
    "both": ("Among the best of both", "#000000", "D"),
    "": ("Only in a marker's cluster", figures.GREY, "^"),
}


def own_cluster_parts(
    clustering: Clustering, listed: int, result: MarkerResult, file: str
) -> Iterator[Part]:
    """Nothing for a marker that was not clustered."""
    if (cluster := clustering.own.get(result.name)) is None:
        return
    others = f", and {listing(cluster.other_markers)}" if cluster.other_markers else ""
    yield (
        f"The run joined {kind_of_nodes(result)} that are each other's nearest into clusters, and "
        f"{result.name} took part as one more row. Its cluster has {cluster.size:,} of them"
        f"{others}, with {cluster.among_best:,} of its best {min(listed, result.nodes):,}. A "
        "marker's cluster can change entirely when one sample is left out, so trust the ranking."
    )
    tree, caption = cluster.tree, f"The cluster of {result.name} as its spanning tree"
    if len(tree) < 1 + cluster.size + len(cluster.other_markers):
        caption += f", as far as the {len(tree)} members fewest steps from it"
    caption += (
        ". Hexagons are markers. Red circles rise with the marker and blue ones fall, with their "
        "rho in brackets."
    )
    size = 0.24 * (_depths(tree).max() + 20), 0.22 * len(tree) + 0.25
    yield Figure(f"{file}-tree", figures.panels(partial(_draw_tree, tree=tree), size=size), caption)
    caption = "The cluster's members, with their place in the ranked list."
    yield hits_table(cluster.members, caption, "members", rows=_SHOWN_MEMBERS)


def cluster_parts(clustering: Clustering, is_main: bool) -> Iterator[Part]:
    sizes = clustering.sizes
    yield (
        f"The run has {clustering.nodes}. Those that are each other's nearest were joined into "
        f"{sizes['clusters'].sum():,} clusters, of {sizes['size'].min():,} to "
        f"{sizes['size'].max():,} members."
    )
    bins = sizes["clusters"].groupby(np.log2(sizes["size"]).astype(int)).sum()
    bins = bins.reindex(range(bins.index.min(), bins.index.max() + 1), fill_value=0)
    figure = figures.panels(partial(_draw_sizes, bins=bins), size=(6.2, 0.75 + 0.24 * len(bins)))
    yield Figure("sizes", figure, "The clusters by size.", is_main)
    yield Table("sizes", sizes, "How many clusters there are of each size.", rows=0)
    if clustering.own:
        yield Table("members", clustering.members, "The markers' own clusters.", rows=0)


def two_runs(comparison: TwoRuns, source: str) -> Iterator[Part]:
    nodes, summary = comparison.nodes, comparison.summary
    yield Caution(
        "The best of one run owe part of their strength to luck, so they are weaker in any other "
        "samples, and two small groups seldom share a list. That alone does not show that the "
        "groups differ, and no difference here has been tested."
    )
    counts = "samples", "samples_other", "shared_best", "measured_in_other", "same_sign"
    columns = headed(summary, ["marker", *counts, "median_rho", "median_rho_other"], _COMPARED)
    yield Table("comparison-summary", summary, f"This run beside {comparison.other}.", columns)
    draws = [
        partial(_draw_comparison, nodes=table, this=source, other=comparison.other)
        for _, table in nodes.groupby("marker", sort=False)
    ]
    caption = "Rows and pairs on the diagonal do as well in both runs."
    yield Figure("comparison", figures.panels(*draws, size=(3.4, 4)), caption)
    caption = "The best hits and cluster members of either."
    yield Table("comparison", nodes, caption, headed(nodes, more=_COMPARED), rows=15)


def run_settings(clustering: Clustering) -> dict[str, Any]:
    run = clustering.parameters
    settings = {name: run[name] for name in ("metric", "signed", "k", "split_above", "min_size")}
    profiles = run.get("origin", {}).get("profiles", {})
    return settings | {"neighbours": run["q"]} | {f"profile of {n}": i for n, i in profiles.items()}


def _depths(tree: pd.DataFrame) -> np.ndarray:
    depths = [0]
    for parent in tree["parent"].tolist()[1:]:
        depths.append(depths[parent] + 1)
    return np.array(depths, float)


def _draw_tree(axes: Axes, tree: pd.DataFrame) -> None:
    """A cluster's tree, hung from its marker. Each node has its own line, so no names collide."""
    parents, order, waiting = tree["parent"].to_numpy(), [], [0]
    while waiting:
        order.append(node := waiting.pop())
        waiting += np.flatnonzero(parents == node)[::-1].tolist()
    x, y = _depths(tree), -np.argsort(order).astype(float)
    axes.set(xlim=(-0.7, x.max() + 19.3), ylim=(0.3 - len(tree), 0.7))
    lines: dict[str, Any] = {"colors": "#999999", "linewidths": 0.9, "zorder": 1}
    axes.vlines(x[parents[1:]], y[parents[1:]], y[1:], **lines)
    axes.hlines(y[1:], x[parents[1:]], x[1:], **lines)
    is_marker, rho = tree["is_marker"].to_numpy(), tree["rho"].to_numpy()
    style: dict[str, Any] = {"edgecolors": "#333333", "linewidths": 0.5, "zorder": 2}
    axes.scatter(x[is_marker], y[is_marker], 130, figures.YELLOW, marker="h", **style)
    style |= {"cmap": figures.DIVERGING, "vmin": -1.2, "vmax": 1.2}
    axes.scatter(x[~is_marker], y[~is_marker], 70, np.nan_to_num(rho[~is_marker]), **style)
    for node, name in enumerate(tree["name"]):
        text = shortened(name, 52) + ("" if is_marker[node] else f"  ({signed(rho[node])})")
        weight = "bold" if is_marker[node] else "normal"
        axes.text(x[node] + 0.55, y[node], text, va="center", size=8.5, weight=weight)
    axes.set_axis_off()


def _draw_sizes(axes: Axes, bins: pd.Series) -> None:
    """How many clusters there are in each doubling of size."""
    names = [f"{2**power:,} to {2 ** (power + 1) - 1:,}" for power in bins.index]
    figures.draw_bars(axes, names, bins, figures.BLUE, (f"{count:,}" for count in bins))
    axes.set(xlabel="Clusters", ylabel="Members", xticks=[])


def _draw_comparison(axes: Axes, nodes: pd.DataFrame, this: str, other: str) -> None:
    """Each of a marker's nodes: its rho in one run against its rho in the other."""
    axes.plot([-1, 1], [-1, 1], color="#cccccc", linewidth=0.8, zorder=0)
    axes.axhline(0, color="#eeeeee", linewidth=0.8, zorder=0)
    axes.axvline(0, color="#eeeeee", linewidth=0.8, zorder=0)
    for where, (label, colour, shape) in _WHERE.items():
        some = nodes[nodes["among_best"] == where]
        points = axes.scatter(some["rho"], some["rho_other"], 12, colour, marker=shape)
        points.set(label=label, linewidth=0, alpha=0.7, rasterized=len(some) > MOST_POINTS)
    axes.set(xlabel=f"rho in {shortened(this, 24)}", ylabel=f"rho in {shortened(other, 24)}")
    axes.set(title=shortened(nodes["marker"].iloc[0]), xticks=[-1, 0, 1], yticks=[-1, 0, 1])
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2))
