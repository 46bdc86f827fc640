"""Figures of modules: against the markers, among each other, from within, and by sample.

A `link` such as "/module/{}/" makes each module a link.
"""

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mstknn._support.text import shortened
from mstknn.modules.analysis import ModuleAnalysis, caption_of
from mstknn.modules.source import OUTLYING
from mstknn.pages import figures

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

LISTED_MODULES, MAPPED_MODULES = 16, 40
LINES, LINKED = 2, 0.5  # The map joins a module to so many others, if |r| is at least that.
_NAMED_SAMPLES = 40


def draw_links(axes: "Axes", found: ModuleAnalysis, link: str | None = None) -> None:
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
        if not np.isnan(value):
            text, weight = (
                (f"{value:+.2f} *", "bold") if stars[row, column] else (f"{value:+.2f}", "normal")
            )
            style: dict[str, Any] = {"color": "white" if abs(value) > 0.6 else "black", "size": 8}
            axes.text(
                column + 0.5, row + 0.5, text, ha="center", va="center", weight=weight, **style
            )
    lines = shown.to_dict("records")
    labels = [f"Module {m['module']} ({m['size']:,})\n{caption_of(m, 48)}" for m in lines]
    axes.set_yticks(np.arange(len(labels)) + 0.5, labels, size=7.5)
    titles = [textwrap.fill(shortened(str(name), 30), 10) for name in rho.columns]
    axes.set_xticks(np.arange(len(titles)) + 0.5, titles, size=8)
    axes.xaxis.tick_top()
    for label, module in zip(axes.get_yticklabels(), lines, strict=True):
        label.set_url(link and link.format(module["module"]))
    axes.tick_params(length=0)
    axes.set(ylim=(len(labels), 0), frame_on=False)


def draw_map(axes: "Axes", found: ModuleAnalysis, link: str | None = None) -> None:
    """The leading modules, with those that are alike drawn close together."""
    from mstknn.pages.labels import label_points

    shown = found.table.head(MAPPED_MODULES)
    profiles = found.profiles.loc[shown["module"]].to_numpy()
    alike = profiles @ profiles.T / profiles.shape[1]
    places = _spaced(alike)
    closest = np.argsort(-np.abs(alike))[:, : 1 + LINES].tolist()
    offered = {(min(a, b), max(a, b)) for a, others in enumerate(closest) for b in others if a != b}
    edges = sorted(edge for edge in offered if abs(alike[edge]) >= LINKED)
    lines = {
        "colors": [figures.ORANGE if alike[edge] > 0 else figures.SKY for edge in edges],
        "linewidths": [0.4 + 5 * (abs(alike[edge]) - LINKED) for edge in edges],
        "alpha": 0.6,
    }
    areas = 130 + 350 * np.sqrt(shown["size"] / shown["size"].max())
    style: dict[str, Any] = {"c": "#dddddd", "s": areas}
    if len(links := found.links.table):
        marker = shown["marker"].dropna().iloc[0]
        rho = links[links["marker"] == marker].set_index("module")["rho"].reindex(shown["module"])
        style |= {"c": rho.fillna(0), "cmap": figures.DIVERGING, "vmin": -1.3, "vmax": 1.3}
        blue, red = (shortened(words, 50) for words in found.directions[marker])
        axes.set_title(f"Red: {red}\nBlue: {blue}", size=8)
    modules = shown.to_dict("records")
    urls = [link and link.format(module["module"]) for module in modules]
    figures.draw_network(axes, dict(enumerate(places)), edges, {}, lines, **style).set_urls(urls)
    for (x, y), module, url in zip(places, modules, urls, strict=True):
        axes.text(x, y, str(module["module"]), ha="center", va="center", size=8, url=url)
    labels = [", ".join(module["top_up"].split(", ")[:2]) for module in modules]
    label_points(axes, places, [shortened(text, 20) for text in labels], np.sqrt(areas) / 2, urls)


def draw_spread(axes: "Axes", spread: pd.Series) -> None:
    """Each sample's scatter, in the order of the matrix, with the outlying ones named."""
    from mstknn.pages.labels import label_points

    points, is_outlying = np.column_stack([np.arange(len(spread)) + 1, spread]), spread >= OUTLYING
    axes.axhline(OUTLYING, color="#999999", linewidth=0.8, linestyle="--")
    axes.scatter(
        points[:, 0], points[:, 1], s=14, c=np.where(is_outlying, figures.ORANGE, "#777777")
    )
    worst = np.argsort(-spread.to_numpy())[: min(is_outlying.sum(), _NAMED_SAMPLES)]
    label_points(axes, points[worst], [shortened(name, 20) for name in spread.index[worst]], 2)
    axes.set(xlabel="Sample, in the matrix's order", ylabel="Scatter", ylim=(0, 1.2 * spread.max()))


@figures.styled
def members_figure(members: pd.DataFrame, profile: pd.Series, markers: pd.DataFrame) -> "Figure":
    """Some nodes of a module under its profile and the markers, with the samples in its order."""
    from matplotlib.figure import Figure

    order, ranks = profile.sort_values().index, markers.rank(axis=1)
    panels = [(profile.to_frame("Profile").T, figures.DIVERGING), (members, figures.DIVERGING)]
    if len(markers):
        scores = ranks.sub(ranks.mean(axis=1), axis=0).div(ranks.std(axis=1), axis=0)
        panels.insert(0, (scores, "PuOr_r"))
    heights, is_named = [len(rows) for rows, _ in panels], len(order) <= _NAMED_SAMPLES
    figure = Figure(figsize=(7, (1.15 if is_named else 0.55) + 0.15 * sum(heights)))
    grid = figure.subplots(len(panels), sharex=True, height_ratios=heights)
    for axes, (rows, colours) in zip(grid, panels, strict=True):
        values = rows[order].to_numpy(float)
        image = axes.imshow(values, colours, aspect="auto", clim=(-2.5, 2.5), interpolation="none")
        axes.set_yticks(range(len(rows)), [shortened(str(n), 32) for n in rows.index], size=7.5)
        axes.set(frame_on=False, xticks=[])
        axes.tick_params(length=0)
    if is_named:
        axes.set_xticks(range(len(order)), [shortened(s, 12) for s in order], size=6, rotation=90)
    else:
        axes.set_xlabel(f"{len(order):,} samples")
    bar = figure.colorbar(image, ax=axes, aspect=12, shrink=min(12 / len(members), 1))
    bar.set_ticks([-2, 2], labels=["low", "high"])
    return figure


def _spaced(alike: np.ndarray) -> np.ndarray:
    """Places that keep like modules close, each on its own cell of a staggered grid."""
    import networkx as nx
    from scipy.optimize import linear_sum_assignment

    gaps = {a: dict(enumerate(row)) for a, row in enumerate(0.3 + np.sqrt(1.001 - alike**2) ** 3)}
    wanted = np.array(list(nx.kamada_kawai_layout(nx.complete_graph(len(alike)), gaps).values()))
    side = int(np.ceil(np.sqrt(1.7 * len(alike))))
    rows, columns = np.divmod(np.arange(side**2), side)
    cells = 2 * np.column_stack([columns + rows % 2 / 2, rows]) / (side - 1) - 1
    return np.asarray(
        cells[linear_sum_assignment(np.square(wanted[:, None] - cells).sum(axis=2))[1]]
    )
