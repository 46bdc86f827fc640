"""A screen's figures: a marker against its leading finding, by cohort, and against chance."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.text import shortened
from mstknn.pages import figures
from mstknn.pages.figures import Axes, Drawing
from mstknn.pages.survival import draw_curves, halves
from mstknn.screening.effects import higher_in
from mstknn.screening.findings import kind_of_nodes, signed
from mstknn.screening.result import Drawn, MarkerResult
from mstknn.study.outcome import Outcome

MOST_POINTS = 400  # More become pixels, which keeps the page small.
MOST_COMBINATIONS = 16
_WIDE_RANGE = 100  # Values that span this factor get a log scale, which then has two labels.
_NO_EFFECT = {"rho": 0, "AUC": 0.5, "hazard ratio": 1}


def draw_node(
    axes: Axes, outcome: Outcome, node: Drawn, time_name: str, colour: str = figures.BLUE
) -> None:
    """A node against an outcome: a scatter plot, box plots, or the curves of its two halves."""
    values = node.values
    axes.set_title(f"{shortened(node.name, 42)}\nrho = {signed(node.rho)}", size=9)
    if (survival := outcome.survival) is not None:
        draw_curves(axes, survival["time"], survival["event"], halves(values), time_name)
        return
    style: dict[str, Any] = {"s": 18, "linewidths": 0, "alpha": 0.85, "zorder": 3}
    style["rasterized"] = len(values) > MOST_POINTS
    axes.locator_params(nbins=5)
    axes.set_xlabel(shortened(outcome.name))
    if 0 < _WIDE_RANGE * values.min() < values.max():
        figures.log_scale(axes, "y")
    if not outcome.classes:
        axes.scatter(outcome.values, values, color=colour, **style)
        return
    is_case = outcome.is_case
    boxes, line = [values[~is_case], values[is_case]], {"color": "#444444"}
    axes.boxplot(boxes, positions=[0, 1], widths=0.6, showfliers=False, medianprops=line)
    jitter = np.random.default_rng(0).uniform(-0.18, 0.18, len(values))
    colours = np.where(is_case, figures.CASE, figures.CONTROL)
    axes.scatter(is_case + jitter, values, c=colours, **style)
    axes.set_xticks([0, 1], [shortened(name, 16) for name in outcome.classes])


def pair_figure(outcome: Outcome, nodes: Sequence[Drawn], time_name: str = "Time") -> Drawing:
    """A pair against the outcome, beside its two parts."""
    draws = [
        partial(draw_node, outcome=outcome, node=node, time_name=time_name, colour=colour)
        for node, colour in zip(nodes, (figures.BLUE, figures.GREY, figures.GREY), strict=False)
    ]
    size = 3.2 if len(nodes) > 1 else 4.5, 2.9 if outcome.survival is None else 3.5
    return figures.panels(*draws, size=size)


def forest_figure(result: MarkerResult, hits: pd.DataFrame) -> Drawing:
    """For each of some hits: its effect in each cohort, with its 95% interval."""
    effects = result.by_cohort
    assert effects is not None

    def draw(axes: Axes, hit: Mapping[Any, Any]) -> None:
        rows = effects[effects["name"] == hit["name"]]
        measure, points = rows["measure"].iloc[0], rows[["effect", "low", "high"]].to_numpy()
        label = f"{measure} with {shortened(result.name, 20)}"
        if measure == "AUC":
            is_lower = hit["auc"] < 0.5
            points = 1 - points if is_lower else points
            higher = higher_in(result.outcome, result.outcome.classes[0 if is_lower else 1])
            label = f"AUC, {shortened(higher, 32)}"
        elif measure == "hazard ratio":
            figures.log_scale(axes, "x")
            axes.set_xticks([0.25, 0.5, 1, 2, 4])
        names = [f"{shortened(row.cohort, 16)} ({row.samples})" for row in rows.itertuples()]
        figures.draw_intervals(axes, names, points, _NO_EFFECT[measure])
        axes.set_xlabel(label)
        title = shortened(hit["name"], 32)
        if pd.notna(p := hit["p_heterogeneity"]):
            title += f"\nheterogeneity p = {p:.2g}"
        axes.set_title(title, size=9)

    draws = [partial(draw, hit=hit) for hit in hits.to_dict("records")]
    return figures.panels(*draws, size=(4, 1.2 + 0.25 * effects["cohort"].nunique()), columns=2)


def draw_null(axes: Axes, result: MarkerResult) -> None:
    """How many nodes reach each strength, with the marker and with its shuffles."""
    assert result.test is not None
    strengths, observed, expected = result.test.null_counts.T
    axes.plot(strengths, observed, ".-", color=figures.BLUE, label="Observed")
    label = "Shuffled marker, mean" if expected.any() else "No shuffle came this far"
    expected = np.where(expected > 0, expected, np.nan)
    axes.plot(strengths, expected, "--", color=figures.VERMILION, label=label)
    threshold = result.test.chance_threshold
    axes.axvline(threshold, color=figures.GREY, ls=":", label="Significant beyond")
    axes.locator_params("x", nbins=6)
    figures.log_scale(axes, "y")
    strength = "|moderated r|" if result.is_linear else "|rho|"
    axes.set_xlabel(f"{strength} with {shortened(result.name)}")
    axes.set_ylabel(f"{kind_of_nodes(result).capitalize()} that reach it")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))


def combinations(features: Mapping[str, Collection[str]]) -> list[tuple[tuple[str, ...], int]]:
    """How many rows belong to exactly each set of markers, for the commonest sets."""
    owners: dict[str, tuple[str, ...]] = {}
    for marker, rows in features.items():
        for row in rows:
            owners[row] = (*owners.get(row, ()), marker)
    return Counter(owners.values()).most_common(MOST_COMBINATIONS)


def overlap_figure(features: Mapping[str, Collection[str]]) -> Drawing:
    """Bars of how many rows each set of markers shares."""
    sets, counts = zip(*combinations(features), strict=True)

    def draw(axes: Axes) -> None:
        names = [shortened(", ".join(markers), 50) for markers in sets]
        colours = [figures.BLUE if len(markers) > 1 else figures.GREY for markers in sets]
        figures.draw_bars(axes, names, counts, colours, map(str, counts))
        axes.set(xlabel="Rows", xticks=[])

    return figures.panels(draw, size=(6.2, 0.6 + 0.26 * len(sets)))
