"""Kaplan-Meier curves, with the numbers at risk below them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mstknn._support.text import shortened
from mstknn.pages.figures import BLUE, GREEN, ORANGE, PURPLE, VERMILION, Axes
from mstknn.stats.survival import kaplan_meier

_COLOURS = (BLUE, VERMILION, GREEN, ORANGE, PURPLE)
_LINE_POINTS = 11  # The height of a line of numbers at risk.


def halves(values: np.ndarray) -> dict[str, np.ndarray]:
    """Which samples lie at or below the median, and which above. Equal values stay together."""
    high = values > np.median(values)
    high = high if high.any() else values == values.max()
    return {"Low": ~high, "High": high}


def draw_curves(
    axes: Axes,
    time: ArrayLike,
    event: ArrayLike,
    groups: Mapping[str, np.ndarray],
    time_name: str = "Time",
) -> None:
    """A curve for each group's mask, with its 95% interval and ticks at its censored times."""
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    times, events = np.asarray(time, float), np.asarray(event, bool)
    ticks = np.array(MaxNLocator(5).tick_values(0, times.max()))
    ticks = ticks[ticks <= times.max()]

    def below(text: str, x: float, line: int, shift: float = 0, **style: Any) -> None:
        offset = shift, -30 - _LINE_POINTS * line
        where = axes.get_xaxis_transform()
        axes.annotate(text, (x, 0), offset, where, "offset points", va="top", size=8, **style)

    below("At risk", 0, 0, -16, ha="right")
    filled = [(name, members) for name, members in groups.items() if members.any()]
    for place, (name, members) in enumerate(filled):
        curve, colour = kaplan_meier(times[members], events[members]), _COLOURS[place % 5]
        axes.step(curve.times, curve.share, where="post", color=colour, label=shortened(name, 20))
        axes.fill_between(
            curve.times, curve.low, curve.high, step="post", color=colour, alpha=0.13, linewidth=0
        )
        censored = np.unique(times[members & ~events])
        shares = curve.share[curve.times.searchsorted(censored, "right") - 1]
        axes.plot(censored, shares, "|", color=colour, markersize=4, markeredgewidth=0.6)
        below(shortened(name, 12), 0, place + 1, -16, ha="right", color=colour)
        for tick in ticks:
            below(f"{(times[members] >= tick).sum():,}", tick, place + 1, ha="center", color=colour)
    axes.set(xticks=ticks, ylim=(0, 1.03), xlabel=shortened(time_name), ylabel="Free of the event")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="lower left")
