"""A signature's values, with its features in modules and its samples in classes."""

import numpy as np
from matplotlib.figure import Figure

from mstknn.pages.figures import CASE, CONTROL, shortened, styled
from mstknn.signatures.result import Signature

MOST_ROWS = 500
_MOST_NAMED_ROWS, _MOST_NAMED_SAMPLES = 60, 40


@styled
def heatmap(result: Signature) -> Figure:
    table = result.table.head(MOST_ROWS).sort_values("module", kind="stable")
    is_case = (result.samples["class"] == result.model.classes[1]).to_numpy()
    order = np.argsort(is_case, kind="stable")
    values = result.expression.to_numpy()[table.index][:, order]
    values = (values - values.min(axis=1, keepdims=True)) / np.ptp(values, axis=1, keepdims=True)
    height, width = values.shape

    figure = Figure(figsize=(8.5, 1.8 + 0.15 * min(height, _MOST_NAMED_ROWS)))
    axes = figure.subplots()
    image = axes.imshow(values, aspect="auto", interpolation="nearest", vmin=0, vmax=1)
    bar = figure.colorbar(image, ticks=[0, 1], shrink=min(1, 12 / min(height, 60)), aspect=12)
    bar.set_ticklabels(["lowest", "highest"])
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, labelsize=7)
    names = table["name"].tolist() if height <= _MOST_NAMED_ROWS else []
    axes.set_yticks(range(len(names)), map(shortened, names))
    ids = result.samples["sample"].iloc[order].tolist() if width <= _MOST_NAMED_SAMPLES else []
    axes.set_xticks(range(len(ids)), [shortened(id_, 14) for id_ in ids], rotation=90)

    controls = int((~is_case).sum())
    axes.axvline(controls - 0.5, color="white", linewidth=3)
    classes = axes.secondary_xaxis("top")
    middles = [(controls - 1) / 2, (controls + width - 1) / 2]
    classes.set_xticks(middles, map(shortened, result.model.classes))
    for text, colour in zip(classes.get_xticklabels(), (CONTROL, CASE), strict=True):
        text.set(color=colour, weight="bold")

    numbers, starts, counts = np.unique(table["module"], return_index=True, return_counts=True)
    axes.hlines(starts[1:] - 0.5, -0.5, width - 0.5, "white", linewidth=2 if height < 100 else 1)
    modules = axes.secondary_yaxis("right")
    roomy = counts * _MOST_NAMED_ROWS >= height
    modules.set_yticks((starts + (counts - 1) / 2)[roomy], map(str, numbers[roomy]), size=7)
    modules.set_ylabel("module")
    for side in classes, modules:
        side.tick_params(length=0)
        side.spines[:].set_visible(False)
    return figure
