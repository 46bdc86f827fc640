"""The comparison's figure: a row for each method, and a panel for each measure."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from mstknn.compare.methods import OURS
from mstknn.compare.reporting.page import table_cells
from mstknn.pages.figures import SKY, VERMILION, shortened, styled

_TITLES = {
    "ARI": "Agreement (ARI)\nhigher is closer",
    "clusters": "Clusters\nlog scale",
    "Havg": "Homogeneity\nhigher is tighter",
    "Savg": "Separation\nlower is more distinct",
    "seconds": "Seconds",
    "peak_MiB": "Peak MiB",
}


@styled
def draw_comparison(table: pd.DataFrame) -> Figure:
    """Bars from zero, each with its value beside it."""
    columns = [column for column in _TITLES if column in table]
    figure = Figure(figsize=(1.6 + 1.45 * len(columns), 0.8 + 0.3 * len(table)))
    panels = figure.subplots(1, len(columns), sharey=True)
    places, cells = np.arange(len(table)), table_cells(table)
    finished = table["clusters"].notna().to_numpy()
    colours = np.where(table["method"] == OURS, VERMILION, SKY)
    for axes, column in zip(panels, columns, strict=True):
        values = table[column].to_numpy(float, na_value=np.nan)
        values = np.nan_to_num(np.log1p(values) if column == "clusters" else values) * finished
        axes.barh(places, values, 0.7, color=colours)
        for place in np.flatnonzero(finished):
            spot = (max(values[place], 0), int(place))
            axes.annotate(
                cells[column][place], spot, (3, 0), textcoords="offset points", va="center", size=8
            )
        if column == "Havg":
            axes.vlines(table["Havg_shuffled"], places - 0.35, places + 0.35, "black", lw=1.2)
        low, high = min(values.min(), 0), max(values.max(), 0)
        axes.set(xlim=(low, high + 0.55 * (high - low or 1)), xticks=[])
        axes.set_title(_TITLES[column], loc="left", size=9)
        axes.spines[["bottom", "left"]].set_visible(False)
        axes.tick_params(length=0)
    for place in np.flatnonzero(~finished):
        reason = shortened(table["note"][place], 90)
        text = panels[0].text(
            0, place, reason, va="center", size=8, style="italic", color="#555555"
        )
        text.set_in_layout(False)
    for axes in panels:
        axes.patch.set_visible(False)  # A reason runs across the panels.
    panels[0].set_yticks(places, [shortened(name) for name in table["method"]])
    panels[0].set_ylim(len(table) - 0.5, -0.5)
    return figure
