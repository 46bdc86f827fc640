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
from mstknn.subpathways.reporting.drawing import EDGE_COLOURS, colour_scale, excerpt, places
from mstknn.subpathways.result import Subpathways
from mstknn.subpathways.structures import Extraction, Structure

DRAWN_NODES, _PATHWAYS_SHOWN = 40, 15
_HEADS = {  # By the weight's sign, for an edge that ends at 0 and comes from the left.
    1: np.array([-0.75 + 0.4j, 0, -0.75 - 0.4j]),
    -1: np.array([0.55j, -0.55j]),
    0: 0.35 * (np.exp(2j * np.pi * np.arange(13) / 12) - 1),
}
_LABEL: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "top", "size": 8}
_LABEL["bbox"] = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.5}


def draw_main(axes: Axes, result: Subpathways) -> None:
    if result.leading:
        structure = excerpt(result.structure(result.leading[0]), DRAWN_NODES)
        _draw_structure(axes, structure, places(structure))
    else:
        _draw_pathways(axes, result.pathways, result.settings.pathway_p)


@styled
def structure_figure(structure: Structure) -> Figure:
    at = places(structure)
    width, height = np.ptp(np.array(list(at.values())), axis=0) + 1
    figure = Figure((7.5, float(np.clip(6.5 * height / width, 2, 6))))
    _draw_structure(figure.subplots(), structure, at)
    return figure


def _draw_structure(axes: Axes, structure: Structure, at: dict[str, np.ndarray]) -> None:
    nodes, inches = structure.nodes, np.array(axes.figure.bbox.size) / axes.figure.dpi
    extent = np.ptp(np.array(list(at.values())), axis=0) + 1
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
        heads.append(tip + step * _HEADS[sign])
    style: dict[str, Any] = {"colors": [EDGE_COLOURS[sign] for sign in signs]}
    style["linewidths"] = 1.0 if len(signs) < 60 else 0.4
    dashes = ["solid" if sign else "dashed" for sign in signs]
    # Heads lie above the labels, which would hide them.
    for parts, own in (lines, {"zorder": 1, "linestyles": dashes}), (heads, {"zorder": 4}):
        axes.add_collection(LineCollection([np.c_[p.real, p.imag] for p in parts], **style | own))


@styled
def pathway_figure(pathways: pd.DataFrame, largest_p: float) -> Figure:
    figure = Figure((7.5, 1 + 0.22 * min(len(pathways), _PATHWAYS_SHOWN)))
    _draw_pathways(figure.subplots(), pathways, largest_p)
    return figure


def _draw_pathways(axes: Axes, pathways: pd.DataFrame, largest_p: float) -> None:
    shown = pathways.head(_PATHWAYS_SHOWN)[::-1]
    shades = {"activated": VERMILION, "inhibited": BLUE, UNCLEAR: GREY}
    lengths = -np.log10(shown["adjusted_p"])
    axes.barh(range(len(shown)), lengths, color=shown["state"].map(shades).tolist())
    axes.set_yticks(range(len(shown)), [shortened(title, 48) for title in shown["title"]])
    axes.axvline(-np.log10(largest_p), color="#444444", linestyle=":", linewidth=1)
    axes.set(xlabel="-log10 of the adjusted p-value", xlim=(0, None))
    keys = [Line2D([], [], color=shades[s], lw=6, label=s) for s in shades]
    axes.legend(handles=keys, loc="lower right")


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
