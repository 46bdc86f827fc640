"""Figures of the whole: what markers share, the sizes of clusters, and two runs side by side."""

from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mstknn.markers.reporting.figures import MOST_POINTS
from mstknn.pages import figures
from mstknn.pages.figures import shortened, styled

MOST_COMBINATIONS = 16
_WHERE = {
    "this": ("Among the best here", figures.BLUE, "o"),
    "other": ("Among the best there", figures.ORANGE, "s"),
    "both": ("Among the best of both", "#000000", "D"),
    "": ("Only in a marker's cluster", figures.GREY, "^"),
}


def combinations(features: Mapping[str, Collection[str]]) -> list[tuple[tuple[str, ...], int]]:
    """How many rows belong to exactly each set of markers, for the commonest sets."""
    owners: dict[str, tuple[str, ...]] = {}
    for marker, rows in features.items():
        for row in rows:
            owners[row] = (*owners.get(row, ()), marker)
    common = Counter(owners.values()).most_common(MOST_COMBINATIONS)
    return sorted(common, key=lambda item: len(item[0]))


@styled
def overlap_figure(panels: Mapping[str, Mapping[str, Collection[str]]]) -> Figure:
    """For each title: bars of how many rows each set of markers shares, over dots that name it."""
    counted = {title: combinations(features) for title, features in panels.items()}
    markers = list(next(iter(panels.values())))
    widths = [max(len(found), 5) for found in counted.values()]
    heights = 1.8, 0.25 * len(markers)
    figure = Figure(figsize=(1.6 + 0.33 * sum(widths) + 0.6 * len(widths), sum(heights) + 0.5))
    grid = figure.subplots(
        2, len(widths), sharex="col", squeeze=False, height_ratios=heights, width_ratios=widths
    )
    for (bars, dots), (title, found), width in zip(grid.T, counted.items(), widths, strict=True):
        colours = [figures.BLUE if len(owners) > 1 else figures.GREY for owners, _ in found]
        drawn = bars.bar(range(len(found)), [count for _, count in found], color=colours)
        bars.bar_label(drawn, size=8)
        bars.set(title=title, yticks=[], xticks=[], xlim=(-0.6, width - 0.4))
        bars.spines["left"].set_visible(False)
        bars.margins(y=0.15)
        dots.scatter(*np.indices((len(found), len(markers))).reshape(2, -1), 30, "#e3e3e3")
        for place, (owners, _) in enumerate(found):
            lines = [markers.index(marker) for marker in owners]
            dots.plot([place] * len(lines), lines, "o-", color=colours[place], markersize=6)
        dots.set(ylim=(len(markers) - 0.5, -0.5), frame_on=False, yticks=[])
        dots.tick_params(length=0)
    grid[1, 0].set_yticks(range(len(markers)), [shortened(marker, 24) for marker in markers])
    return figure


@styled
def sizes_figure(sizes: pd.DataFrame) -> Figure:
    """How many clusters there are in each doubling of size."""
    bins = sizes["clusters"].groupby(np.log2(sizes["size"]).astype(int)).sum()
    bins = bins.reindex(range(bins.index.min(), bins.index.max() + 1), fill_value=0)
    figure = Figure(figsize=(6.2, 0.75 + 0.24 * len(bins)))
    axes = figure.subplots()
    names = [f"{2**power:,} to {2 ** (power + 1) - 1:,}" for power in bins.index]
    drawn = axes.barh(names, bins.to_numpy(), color=figures.BLUE)
    axes.bar_label(drawn, [f"{count:,}" for count in bins], padding=3, size=8)
    axes.set(xlabel="Clusters", ylabel="Nodes in it", xlim=(0, 1.15 * bins.max()))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.invert_yaxis()
    return figure


@styled
def comparison_figure(nodes: pd.DataFrame, this: str, other: str) -> Figure:
    """Each node's rho in one run against its rho in the other, with a panel for each marker."""
    tables = list(nodes.groupby("marker", sort=False))
    columns = min(len(tables), 3)
    rows = -(-len(tables) // columns)
    figure = Figure(figsize=(2.9 * columns + 2, 3 * rows))
    for place, (marker, table) in enumerate(tables, 1):
        axes = figure.add_subplot(rows, columns, place)
        axes.plot([-1, 1], [-1, 1], color="#cccccc", linewidth=0.8, zorder=0)
        axes.axhline(0, color="#eeeeee", linewidth=0.8, zorder=0)
        axes.axvline(0, color="#eeeeee", linewidth=0.8, zorder=0)
        for where, (label, colour, shape) in _WHERE.items():
            some = table[table["among_best"] == where]
            points = axes.scatter(some["rho"], some["rho_other"], 12, colour, marker=shape)
            points.set(label=label, linewidth=0, alpha=0.7, rasterized=len(some) > MOST_POINTS)
        axes.set(xlabel=f"rho in {shortened(this, 24)}", ylabel=f"rho in {shortened(other, 24)}")
        axes.set(title=shortened(str(marker)), xticks=[-1, 0, 1], yticks=[-1, 0, 1])
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right upper")
    return figure
