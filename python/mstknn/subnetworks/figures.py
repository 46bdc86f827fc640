"""The figures of subnetwork markers."""

from collections.abc import Iterator, Sequence
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.optimize import linear_sum_assignment

from mstknn.pages import figures
from mstknn.pages.figures import draw_network, shortened, styled
from mstknn.subnetworks.settings import LABELS, SHUFFLED

_COLOURS = (figures.VERMILION, figures.BLUE, figures.GREEN, figures.PURPLE, figures.GREY)
COLOURS = dict(zip(LABELS, _COLOURS, strict=True))
_WIDTH = 9
_CHANCE: dict[str, Any] = {"color": figures.GREY, "linestyle": ":", "linewidth": 1}


@styled
def drawings(graph: nx.Graph, names: Sequence[str]) -> Figure:
    """Some markers of the graph of all, two a row."""
    columns, rows = min(len(names), 2), -(-len(names) // 2)
    figure = Figure((_WIDTH if columns > 1 else 6.5, 3.7 * rows + 0.6))
    panels = [figure.add_subplot(rows, columns, place + 1) for place in range(len(names))]
    draw_markers(panels, graph, names)
    return figure


def draw_markers(panels: list[Axes], graph: nx.Graph, names: Sequence[str]) -> None:
    limit = np.quantile([abs(t) for _, t in graph.nodes(data="t")], 0.98)
    scale: dict[str, Any] = {"cmap": figures.DIVERGING, "vmin": -limit, "vmax": limit}
    for axes, name in zip(panels, names, strict=True):
        part = nx.Graph()  # Unlike a subgraph's, its order does not depend on hashing.
        part.add_nodes_from(item for item in graph.nodes.items() if item[1]["marker"] == name)
        part.add_edges_from(graph.edges(part))
        changes = [t for _, t in part.nodes(data="t")]
        labels = dict(part.nodes(data="name"))
        nodes = draw_network(
            axes, _layout(part), list(part.edges), labels, s=90, c=changes, **scale
        )
        axes.margins(0.1)
        axes.set_title(f"{name}: {len(part)} genes", weight="bold")
    label = "t of expression: lower (blue) or higher (red) in cases"
    axes.figure.colorbar(nodes, ax=panels, location="bottom", shrink=0.5, aspect=35, label=label)


def _layout(graph: nx.Graph) -> dict[str, np.ndarray]:
    """Kamada and Kawai's, moved onto a pattern like bricks so that no two names collide."""
    free = np.array(list(nx.kamada_kawai_layout(graph).values()))
    free = (free - free.min(axis=0)) / np.maximum(np.ptp(free, axis=0), 0.5)
    rows = max(12, round(np.sqrt(3 * len(graph))))
    columns = round(0.57 * rows)
    y, x = np.divmod(np.arange(rows * columns), columns)
    bricks = np.column_stack([(x + y % 2 / 2) / (columns - 0.5), y / (rows - 1)])
    chosen = bricks[linear_sum_assignment(((free[:, None] - bricks) ** 2).sum(axis=2))[1]]
    slack = np.array([0.1 / columns, 0.12 / rows])  # Without it, edges would run through genes.
    return dict(zip(graph, chosen + np.clip(free - chosen, -slack, slack), strict=True))


@styled
def power_figure(power: pd.DataFrame) -> Figure:
    figure, panels = _panels(power, "Number of best markers", "Mean power (|t|)")
    for axes, table in panels:
        for kind, line in table.groupby("type", sort=False):
            shape = "o" if len(line) == 1 else "--" if kind == SHUFFLED else "-"
            axes.plot(line["top"], line["mean_power"], shape, **_style(str(kind)))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5], min_n_ticks=1))
    figure.axes[0].set_ylim(bottom=0)
    return _with_legend(figure)


@styled
def auc_figure(auc: pd.DataFrame) -> Figure:
    figure, panels = _panels(auc, "Held-out AUC", "", height=1.2 + 0.3 * auc["type"].nunique())
    for axes, table in panels:
        draw_auc(axes, table)
        axes.set_xlim(left=min(auc["low"].min(), 0.4) - 0.02)
        axes.label_outer()
    return figure


def draw_auc(axes: Axes, table: pd.DataFrame) -> None:
    rows = table[["type", "auc", "low", "high", "markers"]].to_numpy()
    for place, (kind, mean, low, high, markers) in enumerate(rows):
        if not markers:
            axes.text(0.51, place, "none found", color=COLOURS[kind], va="center")
            continue
        axes.plot([low, high], [place, place], color=COLOURS[kind])
        axes.plot(mean, place, "o", color=COLOURS[kind])
        axes.annotate(f"{mean:.2f}", (mean, place), (0, 5), textcoords="offset points", ha="center")
    axes.axvline(0.5, **_CHANCE)
    axes.set_yticks(range(len(table)), [LABELS[kind] for kind in table["type"]])
    axes.set(xlim=(min(table["low"].min(), 0.4) - 0.02, 1.02), ylim=(len(table) - 0.5, -0.8))
    axes.set_xlabel("Held-out AUC")


@styled
def error_figure(errors: pd.DataFrame, prevalences: dict[str, float]) -> Figure:
    figure, panels = _panels(errors, "Share of cases caught", "Share of samples misclassified")
    for axes, table in panels:
        for kind, line in table.groupby("type", sort=False):
            axes.plot(line["true_positive_rate"], line["error"], **_style(str(kind)))
        share = prevalences[table["tested_in"].iloc[0]]
        axes.plot([0, 1], [share, 1 - share], label="guessing", **_CHANCE)
    figure.axes[0].set_ylim(bottom=0)
    return _with_legend(figure)


@styled
def sweep_figure(power: pd.DataFrame, auc: pd.DataFrame) -> Figure:
    """Against theta: the mean power of all markers and, if there are folds, the AUC."""
    overall = power.drop_duplicates(["theta", "found_in", "tested_in"], keep="last")
    shown, thetas = [(overall, "mean_power", "Mean power (|t|)")], np.unique(power["theta"])
    if len(auc):
        shown.append((auc, "auc", "Held-out AUC"))
    figure = Figure((_WIDTH, 3.6))
    for place, (table, column, name) in enumerate(shown, 1):
        axes = figure.add_subplot(1, len(shown), place, xlabel="theta", ylabel=name)
        lines = list(_experiments(table))
        for number, (title, line) in enumerate(lines):
            line = line.sort_values("theta")
            places = thetas.searchsorted(line["theta"]) + 0.09 * (number - (len(lines) - 1) / 2)
            (drawn,) = axes.plot(places, line[column], "o-", label=title.replace("\n", " "))
            if column == "auc":
                axes.vlines(places, line["low"], line["high"], drawn.get_color(), alpha=0.35)
        if column == "auc":
            axes.axhline(0.5, **_CHANCE)
        else:
            axes.set_ylim(0, 1.1 * table[column].max() or 1)
        axes.set_xticks(range(len(thetas)), [f"{theta:g}".replace("inf", "∞") for theta in thetas])
    return _with_legend(figure, columns=2)


def _style(kind: str) -> dict[str, Any]:
    return {"color": COLOURS[kind], "label": LABELS[kind]}


def _experiments(table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    for (source, target), rows in table.groupby(["found_in", "tested_in"], sort=False):
        found, tested = shortened(str(source)), shortened(str(target))
        yield f"Within {found}" if source == target else f"From {found}\nto {tested}", rows


def _panels(
    table: pd.DataFrame, xlabel: str, ylabel: str, height: float = 3.2
) -> tuple[Figure, Sequence[tuple[Axes, pd.DataFrame]]]:
    """One for each experiment, with its rows."""
    experiments = list(_experiments(table))
    columns, rows = min(len(experiments), 2), -(-len(experiments) // 2)
    figure = Figure((_WIDTH if columns > 1 else 6.5, height * rows + 0.3))
    grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    for axes, (title, _) in zip(grid, experiments, strict=False):
        axes.set(title=title, xlabel=xlabel, ylabel=ylabel)
        axes.label_outer()
    return figure, [(axes, part) for axes, (_, part) in zip(grid, experiments, strict=False)]


def _with_legend(figure: Figure, columns: int = 3) -> Figure:
    lines = {str(line.get_label()): line for axes in figure.axes for line in axes.get_lines()}
    named = {label: line for label, line in lines.items() if not label.startswith("_")}
    figure.legend(named.values(), named.keys(), loc="outside lower center", ncols=columns)
    return figure
