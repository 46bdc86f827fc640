"""A signature's values, with its samples in classes: features in modules, or pairs."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mstknn.pages.figures import PALETTE, shortened, styled
from mstknn.signatures.accuracy import calls
from mstknn.signatures.pairs.rules import differences
from mstknn.signatures.result import Signature

MOST_ROWS = 500
_MOST_NAMED_ROWS, _MOST_NAMED_SAMPLES = 60, 40


def class_numbers(result: Signature) -> np.ndarray:
    """Each training sample's class, or for survival its call by the final model."""
    if result.model.survival:
        return calls(result.model.scores(result.expression.to_numpy().T))
    return np.asarray(pd.Index(result.model.classes).get_indexer(pd.Index(result.samples["class"])))


@styled
def heatmap(result: Signature) -> Figure:
    figure = Figure(figsize=(8.5, 1.8 + 0.15 * min(len(result.table), _MOST_NAMED_ROWS)))
    draw_heatmap(figure.subplots(), result)
    return figure


def draw_heatmap(axes: Axes, result: Signature) -> None:
    table, values, rules = result.table, result.expression.to_numpy(), result.model.rules
    if rules:
        values = differences(values.T, rules).T
    else:
        table = table.head(MOST_ROWS).sort_values("module", kind="stable")
    labels = class_numbers(result)
    order = np.argsort(labels, kind="stable")
    values = values[table.index][:, order]
    values = (values - values.min(axis=1, keepdims=True)) / np.ptp(values, axis=1, keepdims=True)
    height, width = values.shape

    image = axes.imshow(values, aspect="auto", interpolation="nearest", vmin=0, vmax=1)
    bar = axes.figure.colorbar(image, ticks=[0, 1], shrink=min(1, 12 / min(height, 60)), aspect=12)
    bar.set_ticklabels(["lowest", "highest"])
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, labelsize=7)
    names = table["name"].tolist() if height <= _MOST_NAMED_ROWS else []
    axes.set_yticks(range(len(names)), [shortened(name, 48 if rules else 32) for name in names])
    ids = result.samples["sample"].iloc[order].tolist() if width <= _MOST_NAMED_SAMPLES else []
    axes.set_xticks(range(len(ids)), [shortened(id_, 14) for id_ in ids], rotation=90)

    numbers, starts, counts = np.unique(labels[order], return_index=True, return_counts=True)
    axes.vlines(starts[1:] - 0.5, -0.5, height - 0.5, "white", linewidth=3)
    classes = axes.secondary_xaxis("top")
    titles = [shortened(result.model.classes[number], 20) for number in numbers]
    classes.set_xticks(starts + (counts - 1) / 2, titles, rotation=90 * (len(titles) > 2))
    for text, number in zip(classes.get_xticklabels(), numbers, strict=True):
        text.set(color=PALETTE[number % len(PALETTE)], weight="bold")

    blocks = [rule.score for rule in rules] or table["module"]
    numbers, starts, counts = np.unique(blocks, return_index=True, return_counts=True)
    axes.hlines(starts[1:] - 0.5, -0.5, width - 0.5, "white", linewidth=2 if height < 100 else 1)
    sides = [classes]
    if not rules:
        sides.append(modules := axes.secondary_yaxis("right"))
        roomy = counts * _MOST_NAMED_ROWS >= height
        modules.set_yticks((starts + (counts - 1) / 2)[roomy], map(str, numbers[roomy]), size=7)
        modules.set_ylabel("module")
    for side in sides:
        side.tick_params(length=0)
        side.spines[:].set_visible(False)
