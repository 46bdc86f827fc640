"""The figures of the subpathway report."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter

from mstknn.pages import figures
from mstknn.pages.figures import BLUE, GREY, VERMILION, shortened, styled
from mstknn.subpathways.calibration import GROUPS
from mstknn.subpathways.impact import UNCLEAR
from mstknn.subpathways.reporting.drawing import EDGE_COLOURS, colour_scale, places
from mstknn.subpathways.structures import Extraction, Structure

_PATHWAYS_SHOWN = 15
_LABEL: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "top", "size": 8}
_LABEL["bbox"] = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.5}


@styled
def structure_figure(structure: Structure) -> Figure:
    at, nodes = places(structure), structure.nodes
    width, height = np.ptp(np.array(list(at.values())), axis=0) + 1
    figure = Figure((7.5, float(np.clip(6.5 * height / width, 2, 6))))
    axes = figure.subplots()
    dots = figures.draw_network(
        axes,
        at,
        [],
        {},
        c=nodes["perturbation"],
        cmap=figures.DIVERGING,
        norm=colour_scale(structure),
        s=110,
        linewidths=[2] + [0.5] * (len(nodes) - 1),
    )
    for place, name in zip(at.values(), nodes["name"], strict=True):  # Below, clear of arrowheads.
        axes.annotate(shortened(name), tuple(place), (0, -8), **_LABEL).set_in_layout(False)
    _draw_edges(axes, structure, at, max(width / 6.5, height / figure.get_figheight()))
    axes.set_aspect("equal", "datalim")
    limit = dots.norm.vmax
    steps = [step for step in (1, 3, 10, 30, 100, 300, 1000, 10_000) if limit / 40 < step <= limit]
    figure.colorbar(
        dots,
        ax=axes,
        label="Perturbation",
        shrink=min(1.0, 2.5 / figure.get_figheight()),
        ticks=sorted([0, *steps, *(-step for step in steps)]),
        format=FuncFormatter(lambda value, _: f"{value:g}"),
    ).minorticks_off()
    return figure


def _draw_edges(axes: Axes, structure: Structure, at: dict[str, np.ndarray], inch: float) -> None:
    """Arrows, and bars for inhibition. Points are complex numbers, so a product turns one."""
    lines, shades = [], []
    for source, target, weight, _ in structure.edges.itertuples(index=False):
        start, end = complex(*at[source]), complex(*at[target])
        step = 0.09 * inch * (end - start) / (abs(end - start) or 1)
        tip, barb = end - 1.1 * step, (0.55j if weight < 0 else -0.75 + 0.4j)
        lines += [[start, tip, tip], [tip + step * barb, tip, tip + step * barb.conjugate()]]
        shades += [EDGE_COLOURS[int(np.sign(weight))]] * 2
    points = np.array(lines).reshape(-1, 3)
    segments = list(np.stack([points.real, points.imag], axis=-1))
    width = 1.0 if len(structure.edges) < 60 else 0.4
    axes.add_collection(LineCollection(segments, colors=shades, linewidths=width, zorder=1))


@styled
def pathway_figure(pathways: pd.DataFrame, largest_p: float) -> Figure:
    shown = pathways.head(_PATHWAYS_SHOWN)[::-1]
    figure = Figure((7.5, 1 + 0.22 * len(shown)))
    axes = figure.subplots()
    shades = {"activated": VERMILION, "inhibited": BLUE, UNCLEAR: GREY}
    lengths = -np.log10(shown["adjusted_p"].clip(lower=1e-300))
    axes.barh(range(len(shown)), lengths, color=shown["state"].map(shades).tolist())
    axes.set_yticks(range(len(shown)), [shortened(title, 48) for title in shown["title"]])
    axes.axvline(-np.log10(largest_p), color="#444444", linestyle=":", linewidth=1)
    axes.set(xlabel="-log10 of the adjusted p-value", xlim=(0, None))
    keys = [Line2D([], [], color=shades[s], lw=6, label=s) for s in shades]
    axes.legend(handles=keys, loc="lower right")
    return figure


@styled
def calibration_figure(extraction: Extraction) -> Figure:
    figure = Figure((7.5, 2.3))
    for group, axes in enumerate(figure.subplots(1, len(GROUPS))):
        axes.hist(extraction.best_scores[1:, group], 30, color=GREY)
        if best := extraction.best_scores[0, group]:
            axes.axvline(best, color=VERMILION)
        axes.set(title=GROUPS[group].capitalize(), xlabel="Best score")
        axes.title.set_size(8)
    figure.axes[0].set_ylabel("Shuffles")
    return figure
