"""Figures of modules: against the markers, among each other, and from within.

A `link` such as "/module/{}/" makes each module's name a link.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mstknn.modules.analysis import ModuleAnalysis, caption_of
from mstknn.pages import figures
from mstknn.pages.figures import shortened, styled

LISTED_MODULES, MAPPED_MODULES = 16, 40
LINES, LINKED = 2, 0.5  # The map joins a module to so many others, if |r| is at least that.
_NAMED_SAMPLES = 40


def draw_links(axes: Axes, found: ModuleAnalysis, link: str | None = None) -> None:
    """The leading modules by the markers. A star marks what is significant."""
    shown, links = found.table.head(LISTED_MODULES), found.links.table
    rho, starred = (
        links.pivot(index="module", columns="marker", values=name).reindex(
            index=shown["module"], columns=links["marker"].unique()
        )
        for name in ("rho", "significant")
    )
    values, stars = rho.to_numpy(float), starred.astype("boolean").to_numpy(bool, na_value=False)
    axes.pcolormesh(values, cmap=figures.DIVERGING, vmin=-1, vmax=1, edgecolors="white")
    for (row, column), value in np.ndenumerate(values):
        star = bool(stars[row, column])
        text = "" if np.isnan(value) else f"{value:+.2f}" + " *" * star
        colour, weight = "white" if abs(value) > 0.6 else "black", "bold" if star else "normal"
        place = column + 0.5, row + 0.5
        axes.text(*place, text, ha="center", va="center", size=8, color=colour, weight=weight)
    lines = shown.to_dict("records")
    labels = [f"{caption_of(m, 60)}  ({m['size']:,})   module {m['module']}" for m in lines]
    axes.set_yticks(np.arange(len(labels)) + 0.5, labels)
    axes.set_xticks(np.arange(rho.shape[1]) + 0.5, [shortened(str(n), 20) for n in rho.columns])
    axes.xaxis.tick_top()
    for label in axes.get_xticklabels() if max(map(len, rho.columns)) > 9 else ():
        label.set(rotation=30, ha="left", rotation_mode="anchor")
    for label, module in zip(axes.get_yticklabels(), lines, strict=True):
        label.set_url(link and link.format(module["module"]))
    axes.tick_params(length=0)
    axes.set(ylim=(len(labels), 0), frame_on=False)


@styled
def links_figure(found: ModuleAnalysis, link: str | None) -> Figure:
    rows, columns = min(len(found.table), LISTED_MODULES), found.links.table["marker"].nunique()
    figure = Figure(figsize=(5.4 + 0.75 * columns, 0.7 + 0.24 * rows))
    draw_links(figure.subplots(), found, link)
    return figure


def draw_map(axes: Axes, found: ModuleAnalysis, link: str | None = None) -> None:
    """The leading modules, with those that are alike drawn close together."""
    import networkx as nx

    shown = found.table.head(MAPPED_MODULES)
    profiles = found.profiles.loc[shown["module"]].to_numpy()
    alike = profiles @ profiles.T / profiles.shape[1]
    gaps = {a: dict(enumerate(row)) for a, row in enumerate(0.3 + np.sqrt(1.001 - alike**2) ** 3)}
    places = nx.kamada_kawai_layout(nx.complete_graph(len(shown)), gaps)
    closest = np.argsort(-np.abs(alike))[:, : 1 + LINES].tolist()
    offered = {(min(a, b), max(a, b)) for a, others in enumerate(closest) for b in others if a != b}
    edges = sorted(edge for edge in offered if abs(alike[edge]) >= LINKED)
    lines = {
        "colors": [figures.ORANGE if alike[edge] > 0 else figures.SKY for edge in edges],
        "linewidths": [0.4 + 5 * (abs(alike[edge]) - LINKED) for edge in edges],
        "alpha": 0.6,
    }
    style: dict[str, Any] = {
        "c": "#dddddd",
        "s": 110 + 500 * np.sqrt(shown["size"] / shown["size"].max()),
    }
    if len(links := found.links.table):
        marker = shown["marker"].dropna().iloc[0]
        rho = links[links["marker"] == marker].set_index("module")["rho"].reindex(shown["module"])
        style |= {"c": rho.fillna(0), "cmap": figures.DIVERGING, "vmin": -1.3, "vmax": 1.3}
        axes.set_title(f"Red rises with {shortened(marker)}, and blue falls", size=9)
    figures.draw_network(axes, places, edges, {}, lines, **style)
    for place, module in enumerate(shown.to_dict("records")):
        (x, y), url = places[place], link and link.format(module["module"])
        axes.text(x, y, str(module["module"]), ha="center", va="center", size=8, url=url)
        if place < LISTED_MODULES:
            below = 0, -3 - np.sqrt(style["s"].iloc[place]) / 2
            words: dict[str, Any] = {"textcoords": "offset points", "ha": "center", "va": "top"}
            label = shortened(module.get("term") or caption_of(module), 24)
            axes.annotate(label, places[place], below, size=6.5, **words)


@styled
def map_figure(found: ModuleAnalysis, link: str | None) -> Figure:
    side = 2.2 + 0.55 * np.sqrt(min(len(found.table), MAPPED_MODULES))
    figure = Figure(figsize=(1.45 * side, side))
    draw_map(figure.subplots(), found, link)
    return figure


@styled
def members_figure(members: pd.DataFrame, profile: pd.Series, markers: pd.DataFrame) -> Figure:
    """Some nodes of a module under its profile and the markers, with the samples in its order."""
    order = profile.sort_values().index
    ranks = markers.rank(axis=1)
    above = ranks.sub(ranks.mean(axis=1), axis=0).div(ranks.std(axis=1), axis=0)
    panels = [(above, "PuOr_r")] * bool(len(markers))
    panels += [(profile.to_frame("Profile").T, figures.DIVERGING), (members, figures.DIVERGING)]
    heights, is_named = [len(rows) for rows, _ in panels], len(order) <= _NAMED_SAMPLES
    figure = Figure(figsize=(8.5, 0.55 + 0.6 * is_named + 0.14 * sum(heights)))
    grid = figure.subplots(len(panels), sharex=True, height_ratios=heights)
    for axes, (rows, colours) in zip(grid, panels, strict=True):
        image = axes.imshow(
            rows[order].to_numpy(float),
            colours,
            aspect="auto",
            vmin=-2.5,
            vmax=2.5,
            interpolation="none",
        )
        axes.set_yticks(
            range(len(rows)), [shortened(str(name), 44) for name in rows.index], size=7.5
        )
        axes.set(frame_on=False, xticks=[])
        axes.tick_params(length=0)
    if is_named:
        axes.set_xticks(
            range(len(order)), [shortened(id_, 12) for id_ in order], size=7, rotation=90
        )
    else:
        axes.set_xlabel(f"{len(order):,} samples")
    bar = figure.colorbar(
        image, ax=axes, aspect=12, shrink=min(12 / len(members), 1), ticks=[-2, 2]
    )
    bar.ax.set_yticklabels(["low", "high"])
    return figure
