"""The comparison's table as text, and as a figure with a panel for each measure."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mstknn._support.text import printable, shortened
from mstknn.compare.methods import MODULES, OURS
from mstknn.pages.figures import SKY, VERMILION, styled

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_FORMATS = dict.fromkeys(("Havg", "Savg", "Havg_shuffled", "ARI", "agreement"), ".3f")
_FORMATS |= {"agreement_shuffled": ".3f", "seconds": ",.2f"}
_TITLES = {
    "ARI": "Match with truth\nhigher is closer",
    "agreement": "Match with sets\nhigher is closer",
    "clusters": "Clusters\nlog scale",
    "Havg": "Homogeneity\nhigher is tighter",
    "Savg": "Separation\nlower is more distinct",
    "seconds": "Seconds",
    "peak_MiB": "Memory, MiB",
}


def leading_score(table: pd.DataFrame) -> str:
    """The column by which the table is ordered."""
    return next(name for name in ("ARI", "agreement", "Havg") if name in table)


def _cells(table: pd.DataFrame) -> pd.DataFrame:
    """Every cell as text."""

    def text(column: str, value: Any) -> str:
        if isinstance(value, str):
            return printable(value)
        return "" if pd.isna(value) else format(value, _FORMATS.get(column, ",.0f"))

    return pd.DataFrame(
        {name: [text(name, value) for value in table[name]] for name in table.columns}
    )


def table_text(table: pd.DataFrame) -> str:
    """For a terminal. A method that did not finish has its reason among the findings."""
    cells = _cells(table[table["clusters"].notna()].drop(columns="note"))
    rows = [list(cells.columns), *cells.to_numpy().tolist()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    )


@styled
def draw_comparison(table: pd.DataFrame) -> "Figure":
    """Bars from zero, each with its value beside it."""
    from matplotlib.figure import Figure

    columns = [column for column in _TITLES if column in table]
    figure = Figure(figsize=(1.6 + 1.45 * len(columns), 0.8 + 0.3 * len(table)))
    panels = figure.subplots(1, len(columns), sharey=True)
    for axes, column in zip(panels, columns, strict=True):
        _draw_bars(axes, table, column)
        axes.patch.set_visible(False)  # A reason runs across the panels.
    _name_methods(panels[0], table)
    return figure


def draw_leading_score(axes: "Axes", table: pd.DataFrame) -> None:
    _draw_bars(axes, table, leading_score(table))
    _name_methods(axes, table)


def _draw_bars(axes: "Axes", table: pd.DataFrame, column: str) -> None:
    places, cells = np.arange(len(table)), _cells(table)[column]
    finished = table["clusters"].notna().to_numpy()
    values = table[column].to_numpy(float, na_value=np.nan)
    values = np.nan_to_num(np.log1p(values) if column == "clusters" else values) * finished
    colours = np.where(table["method"].isin([OURS, MODULES]), VERMILION, SKY)
    axes.barh(places, values, 0.7, color=colours)
    for place in np.flatnonzero(finished):
        spot = (max(values[place], 0), int(place))
        axes.annotate(cells[place], spot, (3, 0), textcoords="offset points", va="center", size=8)
    if (by_chance := f"{column}_shuffled") in table:
        axes.vlines(table[by_chance], places - 0.35, places + 0.35, "black", lw=1.2)
    low, high = min(values.min(), 0), max(values.max(), 0)
    axes.set(xlim=(low, high + 0.55 * (high - low or 1)), xticks=[])
    axes.set_title(_TITLES[column], loc="left", size=9)
    axes.spines[["bottom", "left"]].set_visible(False)
    axes.tick_params(length=0)


def _name_methods(axes: "Axes", table: pd.DataFrame) -> None:
    for place in np.flatnonzero(table["clusters"].isna()).tolist():
        reason = shortened(table["note"][place], 90)
        text = axes.text(0, place, reason, va="center", size=8, style="italic", color="#555555")
        text.set_in_layout(False)
    axes.set_yticks(range(len(table)), [shortened(name) for name in table["method"]])
    axes.set_ylim(len(table) - 0.5, -0.5)
