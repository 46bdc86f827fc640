"""One marker's figures: against its best pair, against chance, and in its tree."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from mstknn.markers.reporting.findings import signed
from mstknn.pages import figures
from mstknn.pages.figures import shortened, styled
from mstknn.pages.survival import draw_curves, halves

MOST_POINTS = 400  # More become pixels, which keeps the page small.
_WIDE_RANGE = 100  # Values that span this factor get a log scale, which then has two labels.


def draw_against(
    axes: Axes, marker: np.ndarray, values: np.ndarray, classes: Sequence[str] | None, colour: str
) -> None:
    """Values against a marker: a scatter plot, or box plots for two classes."""
    style: dict[str, Any] = {"s": 18, "linewidths": 0, "alpha": 0.85, "zorder": 3}
    style["rasterized"] = len(values) > MOST_POINTS
    axes.locator_params(nbins=5)
    if 0 < _WIDE_RANGE * values.min() < values.max():
        figures.log_scale(axes, "y")
    levels = np.unique(marker)
    if len(levels) != 2:
        axes.scatter(marker, values, color=colour, **style)
        return
    is_case = marker == levels[1]
    boxes, line = [values[~is_case], values[is_case]], {"color": "#444444"}
    axes.boxplot(boxes, positions=[0, 1], widths=0.6, showfliers=False, medianprops=line)
    jitter = np.random.default_rng(0).uniform(-0.18, 0.18, len(values))
    colours = np.where(is_case, figures.CASE, figures.CONTROL)
    axes.scatter(is_case + jitter, values, c=colours, **style)
    names = classes or [f"{level:g}" for level in levels]
    axes.set_xticks([0, 1], [shortened(name, 16) for name in names])


def draw_example(axes: Axes, summary: Mapping[str, Any], place: int = 0) -> None:
    """A marker's leading pair, or at places 1 and 2 one of its parts."""
    node, colour = summary["example"][place], figures.GREY if place else figures.BLUE
    marker, values = np.array(summary["values"]), np.array(node["values"])
    if timed := summary["survival"]:
        draw_curves(axes, timed["time"], timed["event"], halves(values), timed["name"])
    else:
        draw_against(axes, marker, values, summary["classes"], colour)
        axes.set_xlabel(shortened(summary["marker"]))
    axes.set_title(f"{shortened(node['name'], 42)}\nrho = {signed(node['rho'])}", size=9)


@styled
def pair_figure(summary: Mapping[str, Any]) -> Figure:
    """A pair against the marker, beside its two parts."""
    count = len(summary["example"])
    figure = Figure(figsize=(max(3.2 * count, 4.5), 3.5 if summary["survival"] else 2.9))
    for place, axes in enumerate(figure.subplots(1, count, squeeze=False)[0]):
        draw_example(axes, summary, place)
    return figure


@styled
def null_figure(summary: Mapping[str, Any]) -> Figure:
    """How many nodes reach each |rho|, with the marker and with its shuffles."""
    strengths, observed, expected = np.array(summary["null_counts"]).T
    figure = Figure(figsize=(6.2, 3.1))
    axes = figure.subplots()
    axes.plot(strengths, observed, ".-", color=figures.BLUE, label="Observed")
    label = "Shuffled marker, mean" if expected.any() else "No shuffle came this far"
    expected = np.where(expected > 0, expected, np.nan)
    axes.plot(strengths, expected, "--", color=figures.VERMILION, label=label)
    axes.axvline(
        summary["chance_threshold"], color=figures.GREY, ls=":", label="Significant beyond"
    )
    axes.locator_params("x", nbins=6)
    figures.log_scale(axes, "y")
    axes.set(
        xlabel=f"|rho| with {shortened(summary['marker'])}", ylabel="Rows and pairs that reach it"
    )
    figure.legend(loc="outside right upper")
    return figure


@styled
def tree_figure(tree: pd.DataFrame) -> Figure:
    """A cluster's tree, hung from its marker. Each node has its own line, so no names collide."""
    parents, depths = tree["parent"].tolist(), [0]
    for parent in parents[1:]:
        depths.append(depths[parent] + 1)
    order, waiting = [], [0]
    while waiting:
        order.append(node := waiting.pop())
        waiting += [child for child in reversed(range(len(tree))) if parents[child] == node]
    x, y = np.array(depths, float), -np.argsort(order).astype(float)

    width = max(depths) + 20
    figure = Figure(figsize=(0.24 * width, 0.22 * len(tree) + 0.25))
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-0.7, width - 0.7), ylim=(0.3 - len(tree), 0.7))
    elbows = [[(x[p], y[p]), (x[p], y[n]), (x[n], y[n])] for n, p in enumerate(parents) if p >= 0]
    axes.add_collection(LineCollection(elbows, colors="#999999", linewidths=0.9, zorder=1))
    is_marker, rho = tree["is_marker"].to_numpy(), tree["rho"].to_numpy()
    style: dict[str, Any] = {"edgecolors": "#333333", "linewidths": 0.5, "zorder": 2}
    axes.scatter(x[is_marker], y[is_marker], 130, figures.YELLOW, marker="h", **style)
    shades: dict[str, Any] = {"cmap": figures.DIVERGING, "vmin": -1.2, "vmax": 1.2}
    axes.scatter(
        x[~is_marker], y[~is_marker], 70, np.nan_to_num(rho[~is_marker]), **shades, **style
    )
    for node, name in enumerate(tree["name"]):
        text = shortened(name, 52) + ("" if is_marker[node] else f"  ({signed(rho[node])})")
        weight = "bold" if is_marker[node] else "normal"
        axes.text(x[node] + 0.55, y[node], text, va="center", size=8.5, weight=weight)
    axes.set_axis_off()
    return figure
