"""The figures of subnetwork markers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mstknn.pages import figures
from mstknn.pages.figures import MARK, Axes, Drawing, panels, shortened, styled
from mstknn.subnetworks.settings import LABELS, SHUFFLED

_SHADES = (figures.VERMILION, figures.BLUE, figures.GREEN, figures.PURPLE, figures.GREY)
_COLOURS = dict(zip(LABELS, _SHADES, strict=True))


def draw_marker(
    axes: Axes, genes: pd.DataFrame, edges: pd.DataFrame, name: str, with_key: bool = True
) -> None:
    """One subnetwork, on the colour scale of all."""
    import networkx as nx

    limit, genes = genes["t"].abs().quantile(0.98), genes[genes["marker"] == name]
    graph: nx.Graph[str] = nx.empty_graph(genes["gene_id"].tolist())
    graph.add_edges_from(edges.loc[edges["marker"] == name, ["a", "b"]].to_numpy())
    rows = max(12, round(np.sqrt(3 * len(graph))))
    free = list(nx.kamada_kawai_layout(graph).values())
    places = dict(zip(graph, figures.on_bricks(free, round(0.57 * rows), rows), strict=True))
    labels = dict(zip(graph, genes["gene"], strict=True))
    scale: dict[str, Any] = {"cmap": figures.DIVERGING, "vmin": -limit, "vmax": limit}
    nodes = figures.draw_network(axes, places, list(graph.edges), labels, c=genes["t"], **scale)
    axes.set_title(f"{name}: {len(graph)} genes", weight="bold")
    if with_key:
        axes.figure.colorbar(nodes, shrink=0.6, label="t of expression: red is higher in cases")


def markers_figure(genes: pd.DataFrame, edges: pd.DataFrame, names: Sequence[str]) -> Drawing:
    draw = partial(draw_marker, genes=genes, edges=edges)
    draws = [partial(draw, name=name, with_key=name == names[-1]) for name in names]
    return panels(*draws, size=(4.8, 3.7), columns=2)


def draw_auc(axes: Axes, auc: pd.DataFrame) -> None:
    points = auc[["auc", "low", "high"]].where(auc["markers"] > 0)
    names = [
        f"{LABELS[kind]}: {'none found' if np.isnan(mean) else f'{mean:.2f}'}"
        for kind, mean in zip(auc["type"], points["auc"], strict=True)
    ]
    figures.draw_intervals(axes, names, points, 0.5, auc["type"].map(_COLOURS).tolist())
    axes.set(xlabel="Held-out AUC", xlim=(min(auc["low"].min(), 0.4) - 0.02, 1.02))


def draw_power(axes: Axes, power: pd.DataFrame) -> None:
    _draw_types(axes, power, "top", "mean_power")
    axes.locator_params("x", integer=True, min_n_ticks=1)
    axes.set(xlabel="Number of best markers", ylabel="Mean power (|t|)")


def draw_errors(axes: Axes, errors: pd.DataFrame, case_shares: Mapping[str, float]) -> None:
    share = case_shares[errors["tested_in"].iloc[0]]
    axes.plot([0, 1], [share, 1 - share], label="guessing", **MARK)
    _draw_types(axes, errors, "true_positive_rate", "error")
    axes.set(xlabel="Share of cases caught", ylabel="Share of samples misclassified")


def _draw_types(axes: Axes, table: pd.DataFrame, x: str, y: str) -> None:
    """A line for each type of marker."""
    for kind in table["type"].unique():
        line = table[table["type"] == kind]
        shape = "o" if len(line) == 1 else "--" if kind == SHUFFLED else "-"
        axes.plot(line[x], line[y], shape, color=_COLOURS[kind], label=LABELS[kind])
    axes.set_ylim(bottom=0)


@styled
def by_cohorts(
    draw: Callable[[Axes, pd.DataFrame], None], table: pd.DataFrame, height: float = 3.2
) -> Drawing:
    """A panel for each cohort, and one for each way in which markers pass between two."""

    def titled(title: str, rows: pd.DataFrame, axes: Axes) -> None:
        draw(axes, rows)
        axes.set_title(title)

    draws = [partial(titled, title, rows) for title, rows in _experiments(table)]
    return _with_legend(panels(*draws, size=(4.5 if len(draws) > 1 else 6.5, height), columns=2))


@styled
def sweep_figure(power: pd.DataFrame, auc: pd.DataFrame) -> Drawing:
    """Against theta: the mean power of all markers and, if there are folds, the AUC."""
    thetas = np.unique(power["theta"])

    def draw(table: pd.DataFrame, column: str, name: str, axes: Axes) -> None:
        for number, (title, line) in enumerate(_experiments(table)):
            line = line.sort_values("theta")
            places = thetas.searchsorted(line["theta"]) + 0.08 * number  # So that bars show.
            axes.plot(places, line[column], "o-", label=title.replace("\n", " "))
            if "low" in line:
                axes.vlines(places, line["low"], line["high"], f"C{number}", alpha=0.35)
        axes.set_xticks(range(len(thetas)), [f"{theta:g}".replace("inf", "∞") for theta in thetas])
        axes.set(xlabel="theta", ylabel=name, ylim=(0, 1.05 * axes.get_ylim()[1]))

    overall = power.drop_duplicates(["theta", "found_in", "tested_in"], keep="last")
    draws = [partial(draw, overall, "mean_power", "Mean power (|t|)")]
    if len(auc):
        draws.append(partial(draw, auc, "auc", "Held-out AUC"))
    return _with_legend(panels(*draws, size=(9 / len(draws), 3.6)))


def _experiments(table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    for (source, target), rows in table.groupby(["found_in", "tested_in"], sort=False):
        found, tested = shortened(str(source)), shortened(str(target))
        yield f"Within {found}" if source == target else f"From {found}\nto {tested}", rows


def _with_legend(figure: Drawing) -> Drawing:
    """One for all panels, which names each line once."""
    lines = {str(line.get_label()): line for axes in figure.axes for line in axes.get_lines()}
    if named := {label: line for label, line in lines.items() if not label.startswith("_")}:
        figure.legend(named.values(), named.keys(), loc="outside lower center", ncols=2)
    return figure
