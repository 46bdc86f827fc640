"""The figures of a signature's accuracy and selection."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from mstknn.pages.figures import BLUE, CASE, GREY, log_scale, styled

MARK: dict[str, Any] = {"color": "#444444", "linestyle": "--", "linewidth": 1}


@styled
def null_errors(errors: np.ndarray, observed: float, measure: str) -> Figure:
    figure = Figure(figsize=(7, 2.4))
    axes = figure.subplots()
    axes.hist(errors, np.linspace(0, 1, 41).tolist(), color=GREY, label="shuffled outcomes")
    axes.axvline(observed, color=CASE, label="true outcome")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set(xlabel=measure, ylabel="shuffles")
    axes.legend()
    return figure


@styled
def sizes_by_cut(frequencies: pd.DataFrame, largest_mu: float, cut: float) -> Figure:
    figure = Figure(figsize=(7, 2.8))
    axes = figure.subplots()
    for name, shares in frequencies.filter(like="frequency").items():
        mu = str(name).removeprefix("frequency").removeprefix("_mu_") or f"{largest_mu:.3g}"
        cuts = np.unique([*shares[shares > 0], 0, 1])
        sizes = [(shares[shares > 0] >= least).sum() for least in cuts]
        axes.step(cuts, sizes, where="pre", label=f"mu = {mu}")
    axes.axvline(cut, **MARK)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.yaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.set(xlabel="selected in at least this share of the folds", ylabel="features", ylim=0)
    axes.legend()
    return figure


@styled
def error_surface(tuning: pd.DataFrame, chosen: Mapping[str, float]) -> Figure:
    errors = tuning.pivot(index="lambda", columns="tau", values="squared_error")
    figure = Figure(figsize=(7, 3))
    axes = figure.subplots()
    image = axes.imshow(errors, "viridis_r", aspect="auto", origin="lower", interpolation="nearest")
    figure.colorbar(image, label="squared error")
    point = []
    for axis, grid in (axes.xaxis, errors.columns), (axes.yaxis, errors.index):
        places, step = np.arange(len(grid)), 1 + len(grid) // 11
        axis.set_ticks(
            places[::step],
            [f"{v:,.0f}" if v >= 10 else f"{v:.2g}" for v in map(float, grid[::step])],
        )
        point.append(np.interp(chosen[str(grid.name)], grid, places))
    axes.scatter(point[0], point[1], 90, "none", edgecolors=CASE, linewidths=2, clip_on=False)
    axes.set(xlabel="tau, as a share of the least that selects nothing", ylabel="lambda")
    return figure


@styled
def error_and_stability(tuning: pd.DataFrame, chosen: Mapping[str, float]) -> Figure:
    curve = tuning[tuning["penalty"] == chosen["penalty"]]
    sizes, error, margin = curve["size"], curve["balanced_error"], curve["standard_error"]
    figure = Figure(figsize=(8, 2.8))
    panels = left, right = figure.subplots(1, 2)
    left.fill_between(sizes, (error - margin).clip(0), error + margin, color=BLUE, alpha=0.15, lw=0)
    left.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    for axes, column in zip(panels, ("balanced_error", "instability"), strict=True):
        axes.plot(sizes, curve[column], "o-", markersize=4)
        axes.axvline(chosen["size"], **MARK)
        log_scale(axes, "x")
        axes.set(xlabel="features", ylabel=column.replace("_", " "))
    left.set_ylim(0, max(0.5, left.get_ylim()[1]))
    right.set_ylim(0, max(1, right.get_ylim()[1]))
    return figure
