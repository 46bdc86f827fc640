"""The figures of `signature` and `predict`. Each function draws on the axes that it is given."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mstknn._support.options import split_names
from mstknn.io.text.cells import as_text
from mstknn.pages.figures import BLUE, CASE, GREY, MARK, PALETTE, log_scale, shortened
from mstknn.pages.survival import draw_curves
from mstknn.signatures.accuracy import WITHHELD, SurvivalAccuracy, calls
from mstknn.signatures.pair_rules import PairRule, differences
from mstknn.signatures.results import PredictionData, SignatureData

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Scored = SignatureData | PredictionData

MOST_ROWS, MOST_NAMED_ROWS, _MOST_NAMED_SAMPLES = 500, 60, 40
_PERCENT = "{x:.0%}"


def draw_main(result: Scored, axes: Axes) -> None:
    if has_curves(result):
        draw_survival(result, axes)
    elif isinstance(result, PredictionData) or result.accuracy:
        draw_scores(result, axes)
    elif result.features:
        draw_heatmap(result, axes)


def has_curves(result: Scored) -> bool:
    accuracy = result.accuracy
    return isinstance(accuracy, SurvivalAccuracy) and bool((accuracy.called != WITHHELD).any())


def draw_survival(result: Scored, axes: Axes) -> None:
    accuracy = result.accuracy
    assert isinstance(accuracy, SurvivalAccuracy)
    groups = {name: accuracy.called == number for number, name in enumerate(result.model.classes)}
    columns = split_names(vars(result.settings).get("survival")) or ["Time"]
    draw_curves(axes, accuracy.survival["time"], accuracy.survival["event"], groups, columns[0])


def strips(result: Scored) -> tuple[pd.DataFrame, pd.Series]:
    """The samples, and their outcomes as far as known, or else their calls."""
    samples = result.table if isinstance(result, PredictionData) else result.samples
    if "event" in samples:
        return samples, samples["event"].map({0: "no event", 1: "event"}).fillna("unknown")
    column, other = ("class", "unknown") if "class" in samples else ("predicted", "no call")
    return samples, pd.Series(as_text(samples[column]), samples.index).replace("", other)


def draw_scores(result: Scored, axes: Axes) -> None:
    """A strip of scores for each group."""
    (samples, groups), model = strips(result), result.model
    order = ["no event", "event"] if "event" in samples else model.classes
    names = sorted(set(groups), key=lambda name: ([*order, name].index(name), name))
    colours = {name: PALETTE[place % len(PALETTE)] for place, name in enumerate(order)}
    coloured = samples["predicted"] if len(model.classes) > 2 else groups
    heights = groups.map(names.index) + np.random.default_rng(0).uniform(-0.25, 0.25, len(groups))
    fills = [colours.get(name, GREY) for name in coloured]
    axes.scatter(samples["score"], heights, 22, fills, alpha=0.75, linewidths=0)
    axes.set_yticks(range(len(names)), map(shortened, names))
    axes.set(ylim=(-0.6, len(names) - 0.4))
    axes.set_xlabel(f"score for {shortened(model.spoken(model.classes[1]))}")
    if "class" in samples:
        axes.set_ylabel(shortened(vars(result.settings).get("label") or model.outcome, 16))
    if len(model.classes) > 2:
        axes.set_xlabel("highest score")
        for label, name in zip(axes.get_yticklabels(), names, strict=True):
            label.set(color=colours.get(name, GREY), weight="bold")
    elif samples["predicted"].notna().any():
        axes.axvline(0, **MARK)


def draw_cohorts(cohorts: pd.DataFrame, column: str, measure: str, axes: Axes) -> None:
    rows = np.arange(len(cohorts))
    axes.hlines(rows, cohorts["low"], cohorts["high"], BLUE)
    axes.scatter(cohorts[column], rows, 30, BLUE)
    axes.axvline(0.5, **MARK)
    axes.set_yticks(rows, map(shortened, cohorts["cohort"]))
    axes.set(xlabel=measure, ylim=(len(rows) - 0.4, -0.6))


def draw_null_errors(result: SignatureData, axes: Axes) -> None:
    bins = np.linspace(0, 1, 41).tolist()
    axes.hist(result.null_errors, bins, color=GREY, label="shuffled outcomes")
    axes.axvline(result.balanced_error, color=CASE, label="true outcome")
    axes.xaxis.set_major_formatter(_PERCENT)
    axes.locator_params("y", integer=True, nbins=5)
    axes.set(xlabel="1 - C-index" if result.model.survival else "balanced error", ylabel="shuffles")
    axes.legend()


def draw_sizes_by_frequency(result: SignatureData, axes: Axes) -> None:
    for name, shares in result.frequencies.filter(like="frequency").items():
        mu = str(name).partition("_mu_")[2] or f"{result.chosen['mu']:.3g}"
        cuts = np.unique([*shares[shares > 0], 0, 1])
        sizes = [(shares[shares > 0] >= least).sum() for least in cuts]
        axes.step(cuts, sizes, where="pre", label=f"mu = {mu}")
    axes.axvline(result.settings.frequency or 0, **MARK)
    axes.xaxis.set_major_formatter(_PERCENT)
    axes.locator_params("y", integer=True, nbins=6)
    axes.set(xlabel="selected in at least this share of the folds", ylabel="features", ylim=0)
    axes.legend()


def draw_error_surface(tuning: pd.DataFrame, chosen: Mapping[str, float], axes: Axes) -> None:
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


def draw_size_curve(result: SignatureData, column: str, axes: Axes) -> None:
    """A ranking's `balanced_error` or `instability` at each size."""
    curve = result.tuning[result.tuning["penalty"] == result.chosen["penalty"]]
    axes.plot(curve["size"], curve[column], "o-", markersize=4)
    axes.axvline(result.chosen["size"], **MARK)
    log_scale(axes, "x")
    axes.set(xlabel="features", ylabel=column, ylim=(0, max(1, axes.get_ylim()[1])))
    if column == "balanced_error":
        low, high = (curve[column] + sign * curve["standard_error"] for sign in (-1, 1))
        axes.fill_between(curve["size"], low.clip(0), high, color=BLUE, alpha=0.15, lw=0)
        axes.yaxis.set_major_formatter(_PERCENT)
        axes.set_ylabel("1 - C-index" if result.model.survival else "balanced error")
        axes.set_ylim(0, max(0.5, 1.05 * high.max()))


def draw_pair_counts(result: SignatureData, axes: Axes) -> None:
    for damping, curve in result.tuning.groupby("damping"):
        label = "damped" if damping else "plain"
        if damping == result.chosen["damping"]:
            label += " (used)"
        axes.plot(curve["size"], curve["correlation"], "o-", markersize=3, label=label)
    axes.axvline(result.chosen["size"], **MARK)
    axes.locator_params("x", integer=True)
    axes.set_xlabel("pairs for each class" if len(result.model.classes) > 2 else "pairs")
    axes.set_ylabel("correlation")
    axes.legend()


def draw_rule(result: SignatureData, rule: PairRule, axes: Axes) -> None:
    """One row of a pair against the other. The first panel of a figure adds its legend."""
    model, values, labels = result.model, result.expression.to_numpy(), _class_numbers(result)
    x, y = values[rule.right], values[rule.left]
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


def _class_numbers(result: SignatureData) -> np.ndarray:
    """Each training sample's class, or for survival its call by the final model."""
    if result.model.survival:
        return calls(result.model.scores(result.expression.to_numpy().T))
    return np.asarray(pd.Index(result.model.classes).get_indexer(pd.Index(result.samples["class"])))


def draw_heatmap(result: SignatureData, axes: Axes) -> None:
    """The signature's values, with its samples in classes: features in modules, or pairs."""
    table, values, rules = result.table, result.expression.to_numpy(), result.model.rules
    if rules:
        values = differences(values.T, rules).T
    else:
        table = table.head(MOST_ROWS).sort_values("module", kind="stable")
    labels = _class_numbers(result)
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
    ids = result.samples["sample"].iloc[order].tolist() if width <= _MOST_NAMED_SAMPLES else []
    axes.set_xticks(range(len(ids)), [shortened(id_, 14) for id_ in ids], rotation=90)

    numbers, starts, counts = np.unique(labels[order], return_index=True, return_counts=True)
    axes.vlines(starts[1:] - 0.5, -0.5, height - 0.5, "white", linewidth=3)
    classes = axes.secondary_xaxis("top")
    titles = [shortened(result.model.spoken(result.model.classes[n]), 20) for n in numbers]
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
