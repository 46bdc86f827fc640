"""The parts of the page that only a model of pairs has."""

import matplotlib.figure
import numpy as np
from matplotlib.ticker import MaxNLocator

from mstknn.pages.figures import PALETTE, shortened, styled
from mstknn.pages.page import Column, Figure, Part, Table
from mstknn.signatures.pairs.nested import NEARLY
from mstknn.signatures.reporting.figures import MARK
from mstknn.signatures.reporting.heatmap import class_numbers, heatmap
from mstknn.signatures.result import Signature

_PANELS = 6
_COLUMNS = {
    "name": Column("Pair", "The ratio of two rows, or the difference of their logs."),
    "above": Column("Is above", "The threshold."),
    "class": Column("Speaks for"),
    "weight": Column("Weight", "The points for each unit that the logs lie beyond the threshold."),
    "frequency": Column("Pair in folds", "The share of the folds whose own model has this pair."),
    "row_frequency": Column("Row in folds", "The same for the more often used of its two rows."),
}


def rule_parts(result: Signature) -> list[Part]:
    how = "A sample's score is its mean points, and above 0 is called " + result.model.classes[1]
    if len(result.model.classes) > 2:
        how = "A class's score is the mean points of its rules, and the highest is the call"
    return [
        "Each rule gives a sample a point for every standard deviation that its pair lies above "
        f"the threshold, and takes points below it. {how}.",
        Table("signature", result.table, "The rules, best first.", _COLUMNS),
        Figure(
            "pairs",
            _scatters(result),
            "The best rules. The dashed line is the threshold. These samples chose the pairs, so "
            "this picture and the next flatter them.",
        ),
        Figure(
            "heatmap",
            heatmap(result),
            "Each pair, from its lowest value to its highest.",
            main=not result.accuracy,
        ),
    ]


def tuning_parts(result: Signature) -> list[Part]:
    why = f", the fewest that reach {NEARLY:.0%} of the best" * (result.settings.size is None)
    return [
        "Pairs are ranked by how closely their difference follows the outcome, and taken in turn "
        "unless one of their rows is in use. Two rankings are tried: the plain one, and a damped "
        "one that prefers wide gaps to narrow but steady ones.",
        Figure(
            "sizes",
            _sizes(result),
            "How closely held-out scores follow the outcome. The dashed line is the size used"
            f"{why}. The highest of these values is optimistic.",
        ),
    ]


@styled
def _scatters(result: Signature) -> matplotlib.figure.Figure:
    model, values, labels = result.model, result.expression.to_numpy(), class_numbers(result)
    places = np.argsort(result.table.groupby("class").cumcount(), kind="stable")[:_PANELS]
    genes = [own.symbols[0] if own.symbols else own.id for own in model.genes] or model.features
    height = -(-len(places) // 3)
    figure = matplotlib.figure.Figure(figsize=(8, 0.4 + 2.3 * height))
    for panel, rule in enumerate((model.rules[place] for place in places), 1):
        axes, x, y = figure.add_subplot(height, 3, panel), values[rule.right], values[rule.left]
        for number, name in enumerate(model.classes):
            own, colour = labels == number, PALETTE[number % len(PALETTE)]
            axes.scatter(x[own], y[own], 12, colour, alpha=0.75, lw=0, label=shortened(name, 16))
        axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
        axes.axline((x.mean(), x.mean() + rule.threshold), slope=1, **MARK)
        axes.set(xlabel=shortened(genes[rule.right], 24), ylabel=shortened(genes[rule.left], 24))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return figure


@styled
def _sizes(result: Signature) -> matplotlib.figure.Figure:
    figure = matplotlib.figure.Figure(figsize=(7, 2.6))
    axes = figure.subplots()
    for damping, curve in result.tuning.groupby("damping"):
        label = ("damped" if damping else "plain") + " (used)" * (
            damping == result.chosen["damping"]
        )
        axes.plot(curve["size"], curve["correlation"], "o-", markersize=3, label=label)
    axes.axvline(result.chosen["size"], **MARK)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    several = len(result.model.classes) > 2
    axes.set(xlabel="pairs" + " for each class" * several, ylabel="correlation")
    axes.legend()
    return figure
