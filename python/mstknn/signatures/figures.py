"""The figures of a signature: how it was chosen, and its values. Each draws on the last argument.

`expression` is the signature's features by samples, and `labels` are those samples' class numbers.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from mstknn.pages.figures import (
    BLUE,
    CASE,
    GREY,
    MARK,
    PALETTE,
    Axes,
    draw_intervals,
    log_scale,
    shortened,
)
from mstknn.signatures.model import Model
from mstknn.signatures.pairs import PairRule, differences

MOST_ROWS, MOST_NAMED_ROWS, _MOST_NAMED_SAMPLES = 500, 60, 40
_PERCENT = "{x:.0%}"

Chosen = Mapping[str, float]


def draw_cohorts(cohorts: pd.DataFrame, column: str, measure: str, axes: Axes) -> None:
    draw_intervals(axes, map(shortened, cohorts["cohort"]), cohorts[[column, "low", "high"]], 0.5)
    axes.set_xlabel(measure)


def draw_null_errors(null_errors: np.ndarray, error: float, measure: str, axes: Axes) -> None:
    axes.hist(null_errors, 40, range=(0, 1), color=GREY, label="shuffled outcomes")
    axes.axvline(error, color=CASE, label="true outcome")
    axes.xaxis.set_major_formatter(_PERCENT)
    axes.locator_params("y", integer=True, nbins=5)
    axes.set(xlabel=measure, ylabel="shuffles")
    axes.legend()


def draw_sizes_by_frequency(frequencies: pd.DataFrame, mu: float, used: float, axes: Axes) -> None:
    for name, shares in frequencies.filter(like="frequency").items():
        label = str(name).partition("_mu_")[2] or f"{mu:.3g}"
        cuts = np.unique([*shares[shares > 0], 0, 1])
        sizes = [(shares[shares > 0] >= least).sum() for least in cuts]
        axes.step(cuts, sizes, where="pre", label=f"mu = {label}")
    axes.axvline(used, **MARK)
    axes.xaxis.set_major_formatter(_PERCENT)
    axes.locator_params("y", integer=True, nbins=6)
    axes.set(xlabel="selected in at least this share of the folds", ylabel="features", ylim=0)
    axes.legend()


def draw_error_surface(tuning: pd.DataFrame, chosen: Chosen, axes: Axes) -> None:
    errors = tuning.pivot(index="lambda", columns="tau", values="squared_error")
    image = axes.imshow(errors, "viridis_r", aspect="auto", origin="lower", interpolation="nearest")
    axes.figure.colorbar(image, label="squared error")
    point = []
    for axis, grid in (axes.xaxis, errors.columns), (axes.yaxis, errors.index):
        places, step = np.arange(len(grid)), 1 + len(grid) // 11
        labels = [f"{v:,.0f}" if v >= 10 else f"{v:.2g}" for v in map(float, grid[::step])]
        axis.set_ticks(places[::step], labels)
        point.append(np.interp(chosen[str(grid.name)], grid, places))
    axes.scatter(point[0], point[1], 90, "none", edgecolors=CASE, linewidths=2, clip_on=False)
    axes.set(xlabel="tau, as a share of the least that selects nothing", ylabel="lambda")


def draw_ranking_error(curve: pd.DataFrame, size: float, measure: str, axes: Axes) -> None:
    errors, spread = curve["balanced_error"], curve["standard_error"]
    _draw_by_size(curve["size"], errors, size, axes)
    low, high = (errors - spread).clip(0), errors + spread
    axes.fill_between(curve["size"], low, high, color=BLUE, alpha=0.15, lw=0)
    axes.yaxis.set_major_formatter(_PERCENT)
    axes.set(ylabel=measure, ylim=(0, max(0.5, 1.05 * high.max())))


def draw_instability(curve: pd.DataFrame, size: float, axes: Axes) -> None:
    _draw_by_size(curve["size"], curve["instability"], size, axes)
    axes.set(ylabel="instability", ylim=(0, max(1, axes.get_ylim()[1])))


def _draw_by_size(sizes: pd.Series, values: pd.Series, used: float, axes: Axes) -> None:
    axes.plot(sizes, values, "o-", markersize=4)
    axes.axvline(used, **MARK)
    log_scale(axes, "x")
    axes.set_xlabel("features")


def draw_pair_counts(tuning: pd.DataFrame, chosen: Chosen, classes: int, axes: Axes) -> None:
    for damping, curve in tuning.groupby("damping"):
        label = "damped" if damping else "plain"
        if damping == chosen["damping"]:
            label += " (used)"
        axes.plot(curve["size"], curve["correlation"], "o-", markersize=3, label=label)
    axes.axvline(chosen["size"], **MARK)
    axes.locator_params("x", integer=True)
    axes.set(xlabel="pairs for each class" if classes > 2 else "pairs", ylabel="correlation")
    axes.legend()


def draw_rule(
    model: Model, expression: pd.DataFrame, labels: np.ndarray, rule: PairRule, axes: Axes
) -> None:
    """One row of a pair against the other. The first panel of a figure adds its legend."""
    x, y = expression.to_numpy()[[rule.right, rule.left]]
    for number, name in enumerate(model.classes):
        members, colour = labels == number, PALETTE[number % len(PALETTE)]
        label = shortened(model.spoken(name), 16)
        axes.scatter(x[members], y[members], 12, colour, alpha=0.75, lw=0, label=label)
    axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
    axes.axline((x.mean(), x.mean() + rule.threshold), slope=1, **MARK)
    axes.set_xlabel(shortened(model.gene_name(rule.right), 24))
    axes.set_ylabel(shortened(model.gene_name(rule.left), 24))
    if not axes.figure.legends:
        axes.figure.legend(loc="outside upper center", ncols=5)


def draw_heatmap(
    model: Model, expression: pd.DataFrame, labels: np.ndarray, table: pd.DataFrame, axes: Axes
) -> None:
    """The signature's values, with its samples in classes: features in modules, or pairs."""
    values, rules = expression.to_numpy(), model.rules
    if rules:
        values = differences(values.T, rules).T
    else:
        table = table.head(MOST_ROWS).sort_values("module", kind="stable")
    order = np.argsort(labels, kind="stable")
    values = values[table.index][:, order]
    values = (values - values.min(axis=1, keepdims=True)) / np.ptp(values, axis=1, keepdims=True)
    height, width = values.shape

    image = axes.imshow(values, aspect="auto", interpolation="nearest", vmin=0, vmax=1)
    bar = axes.figure.colorbar(image, ticks=[0, 1], shrink=min(1, 12 / min(height, 60)), aspect=12)
    bar.set_ticklabels(["lowest", "highest"])
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, labelsize=7)
    names = table["name"].tolist() if height <= MOST_NAMED_ROWS else []
    axes.set_yticks(range(len(names)), [shortened(name, 48 if rules else 32) for name in names])
    ids = expression.columns[order].tolist() if width <= _MOST_NAMED_SAMPLES else []
    axes.set_xticks(range(len(ids)), [shortened(id_, 14) for id_ in ids], rotation=90)

    numbers, starts, counts = np.unique(labels[order], return_index=True, return_counts=True)
    axes.vlines(starts[1:] - 0.5, -0.5, height - 0.5, "white", linewidth=3)
    classes = axes.secondary_xaxis("top")
    titles = [shortened(model.spoken(model.classes[n]), 20) for n in numbers]
    classes.set_xticks(starts + (counts - 1) / 2, titles, rotation=90 if len(titles) > 2 else 0)
    for text, number in zip(classes.get_xticklabels(), numbers, strict=True):
        text.set(color=PALETTE[number % len(PALETTE)], weight="bold")

    blocks = [rule.score for rule in rules] or table["module"]
    numbers, starts, counts = np.unique(blocks, return_index=True, return_counts=True)
    axes.hlines(starts[1:] - 0.5, -0.5, width - 0.5, "white", linewidth=2 if height < 100 else 1)
    sides = [classes]
    if not rules:
        sides.append(modules := axes.secondary_yaxis("right"))
        roomy = counts * MOST_NAMED_ROWS >= height
        modules.set_yticks((starts + (counts - 1) / 2)[roomy], map(str, numbers[roomy]), size=7)
        modules.set_ylabel("module")
    for side in sides:
        side.tick_params(length=0)
        side.spines[:].set_visible(False)
