"""The ranking beside its null, the threshold search, and each pathway's two networks."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from mstknn._support.text import shortened
from mstknn.discriminant.comparing import Pair, Pathway
from mstknn.pages.figures import CASE, CONTROL, GREY, MARK, Axes, Drawing, name_rows, panels
from mstknn.pages.terms import LONGEST_LABEL, term_labels
from mstknn.stats.statistics import LEVEL

RANKED = 30
LABELLED = 60  # A network with more nodes names only those of the signature.
MOST_EDGES = 3000  # Of a class; the strongest are drawn.
_VECTOR_EDGES = 600


def draw_ranking(pathways: pd.DataFrame, null: np.ndarray, axes: Axes) -> None:
    table = pathways.head(RANKED)
    rows = name_rows(axes, term_labels(table, LONGEST_LABEL))
    if len(null):
        low, high = np.quantile(null[:, :RANKED], [0.05, 0.95], axis=0)
        axes.hlines(rows, low, high, "#d0d4d8", linewidth=7, label="shuffled classes, 5% to 95%")
        axes.scatter(table["null_mean"], rows, 50, GREY, marker="|", label="their mean", zorder=2)
    differs = (table["adjusted_p"] <= LEVEL).to_numpy()
    for shown, fill, label in (~differs, "white", "observed"), (differs, CASE, "significant"):
        if shown.any():
            distances = table["distance"][shown]
            axes.scatter(distances, rows[shown], 30, fill, ec="black", label=label, zorder=3)
    axes.set_xlabel("distance between the classes' networks")
    axes.set_xlim(left=table["distance"].to_numpy().min(initial=0))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=2)


def threshold_search(curves: pd.DataFrame, threshold: float, classes: Sequence[str]) -> Drawing:
    means = curves.groupby("threshold").mean(numeric_only=True)

    def draw_distances(axes: Axes) -> None:
        for _, curve in list(curves.groupby(["source", "term"], sort=False))[:RANKED]:
            axes.plot(curve["threshold"], curve["distance"], color="#d0d4d8", linewidth=0.7)
        axes.plot(means["distance"], color="black")
        axes.axvline(threshold, **MARK)
        axes.set_title("Each pathway, and their mean in black")
        axes.set(xlabel="threshold", ylabel="distance", xlim=(0, 1))

    def draw_densities(axes: Axes) -> None:
        lines = axes.plot(means[["density_control", "density_case"]])
        axes.legend(lines, [shortened(name) for name in classes])
        axes.axvline(threshold, **MARK)
        axes.set(xlabel="threshold", ylabel="mean density", xlim=(0, 1))

    return panels(draw_distances, draw_densities, size=(4, 3))


def paired_networks(
    pathway: Pathway, weights: Pair, threshold: float, classes: Sequence[str]
) -> Drawing:
    """On one circle, with nodes that are correlated in either class side by side."""
    from matplotlib.collections import LineCollection
    from scipy.cluster.hierarchy import leaves_list, linkage

    count = len(pathway.names)
    distances = 1 - np.maximum(*weights)[np.triu_indices(count, 1)].clip(0, 1)
    angles = 2 * np.pi * np.argsort(leaves_list(linkage(distances, "average"))) / count
    places = np.c_[np.cos(angles), np.sin(angles)]
    kept = [network * (network > threshold) for network in weights]
    largest = max(network.sum(axis=1).max() for network in kept) or 1
    change = np.abs((kept[0] - kept[1]).sum(axis=1))

    def draw(network: np.ndarray, name: str, colour: str, axes: Axes) -> None:
        a, b = np.nonzero(np.triu(network))
        strongest = np.argsort(-network[a, b], kind="stable")[:MOST_EDGES]
        strength = (network[a, b][strongest] - threshold) / max(1 - threshold, 1e-9)
        arcs = LineCollection(list(_arcs(places[a[strongest]], places[b[strongest]])), color=colour)
        arcs.set_linewidth((0.3 + 1.4 * strength).tolist() or 1)
        arcs.set_alpha(float(np.clip(9 / np.sqrt(len(strongest) + 1), 0.12, 0.7)))
        arcs.set_rasterized(len(strongest) > _VECTOR_EDGES)
        axes.add_collection(arcs)
        sizes = min(1, 40 / count) ** 0.8 * (14 + 130 * network.sum(axis=1) / largest)
        fills = np.where(pathway.in_signature, "black", "white")
        axes.scatter(places[:, 0], places[:, 1], sizes, fills, ec="#444444", lw=0.5, zorder=3)
        for node in _labelled(pathway.in_signature, change, angles):
            symbol = pathway.names[node].removesuffix(f".{pathway.features[node]}")
            _label(axes, symbol, angles[node], pathway.in_signature[node])
        drawn = f", the strongest {MOST_EDGES:,} drawn" if len(a) > MOST_EDGES else ""
        axes.set_title(f"{shortened(name)}: {len(a):,} links{drawn}", color=colour)
        axes.set(xlim=(-1.5, 1.5), ylim=(-1.5, 1.5), aspect="equal")
        axes.set_axis_off()

    controls = partial(draw, kept[0], classes[0], CONTROL)
    return panels(controls, partial(draw, kept[1], classes[1], CASE), size=(5, 5.4))


def _arcs(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """(edges, points, 2), bent inwards, or else the nodes would hide edges between neighbours."""
    along = np.linspace(0, 1, 11)[:, None]
    starts, ends = starts[:, None], ends[:, None]
    bend = 0.3 * (starts + ends)
    return np.asarray((1 - along) ** 2 * starts + 2 * along * (1 - along) * bend + along**2 * ends)


def _labelled(in_signature: np.ndarray, change: np.ndarray, angles: np.ndarray) -> list[int]:
    """All nodes, or as many of the signature's as have room, those that change most first."""
    if len(angles) <= LABELLED:
        return list(range(len(angles)))
    chosen: list[int] = []
    for node in sorted(np.flatnonzero(in_signature).tolist(), key=lambda node: -change[node]):
        if (np.cos(angles[chosen] - angles[node]) < np.cos(0.07)).all():
            chosen.append(node)
    return chosen


def _label(axes: Axes, name: str, angle: float, bold: bool) -> None:
    left = np.cos(angle) < 0
    text = axes.text(1.07 * np.cos(angle), 1.07 * np.sin(angle), shortened(name, 11), size=7)
    text.set(rotation=np.degrees(angle) + 180 * left, rotation_mode="anchor", in_layout=False)
    text.set(ha="right" if left else "left", va="center", weight="bold" if bold else "normal")
