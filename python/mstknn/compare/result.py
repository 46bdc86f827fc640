"""What `compare` finds, and what its page shows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.messages import counted
from mstknn._support.resources import format_bytes
from mstknn._support.text import printable, shortened
from mstknn.compare.limits import Limits
from mstknn.compare.methods import MODULES, OURS
from mstknn.compare.settings import CompareSettings
from mstknn.engine.nodes.names import Names
from mstknn.pages.figures import SKY, VERMILION, Axes, draw_bars, panels
from mstknn.pages.page import Caution, Column, Figure, Finding, Part, Report, Section, Table
from mstknn.pages.result import Result
from mstknn.pages.result import report as report

MOST_LISTED_NODES = 200_000
_TIE = 0.005  # Scores closer than this are not called different.
COLUMNS = {
    "method": Column("Method"),
    "ARI": Column(
        "Match with truth",
        "The adjusted Rand index (ARI) against the known labels: 1 is perfect, and 0 is chance.",
    ),
    "agreement": Column(
        "Match with sets",
        "From 0 to 1: how well each gene set is matched by some cluster, and each cluster by some "
        "set. On real data even the best methods stay far below 1.",
    ),
    "agreement_shuffled": Column(
        "Match by chance", "That of clusters of the same sizes, filled at random."
    ),
    "clusters": Column("Clusters"),
    "largest": Column("Largest"),
    "unclustered": Column("Left out", "Rows in no cluster. Homogeneity and separation skip them."),
    "Havg": Column(
        "Homogeneity",
        "The mean correlation of a row with the mean of its cluster (Havg): higher is tighter.",
    ),
    "Havg_shuffled": Column(
        "By chance", "The homogeneity of clusters of the same sizes, filled at random."
    ),
    "Savg": Column(
        "Separation", "The mean correlation between clusters (Savg): lower is more distinct."
    ),
    "seconds": Column("Seconds"),
    "peak_MiB": Column("Memory, MiB", "The peak of a whole process, with Python's libraries."),
}
_FORMATS = dict.fromkeys(("clusters", "largest", "unclustered", "peak_MiB"), ",.0f")
_FORMATS["seconds"] = ",.2f"
_TITLES = {
    "ARI": "Match with truth\nhigher is closer",
    "agreement": "Match with sets\nhigher is closer",
    "clusters": "Clusters\nlog scale",
    "Havg": "Homogeneity\nhigher is tighter",
    "Savg": "Separation\nlower is more distinct",
    "seconds": "Seconds",
    "peak_MiB": "Memory, MiB",
}
_METHODS = {
    MODULES: "Our modules are as large as the data supports, and leave out rows that fit nowhere.",
    OURS: "EM-MSTkNN, our method, cuts a tree of nearest neighbours into small, tight clusters.",
    "classic": "Classic MSTkNN, which ours descends from, cuts the tree of all distances.",
    "k-means": "k-means gives each row to the nearest of k centres, and must be told k.",
    "SOM": "A self-organising map (SOM) is like k-means, with its centres tied together in a grid.",
    "CLICK": "CLICK finds groups that no cut splits cleanly, and leaves other rows out.",
    "Leiden": "Leiden, as used on single cells, finds communities in a graph of 15 neighbours.",
    "HDBSCAN": "HDBSCAN finds dense groups of five rows or more, and leaves other rows out.",
}


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """How each method of clustering did.

    Attributes
    ----------
    table : DataFrame
        A row for each method, best first: by `ARI` with known labels, by `agreement` with gene
        sets, and otherwise by the homogeneity `Havg`.
    labels : dict of arrays
        For each method that finished, the cluster of every node, or -1 for none.
    names : Names
        `names.of(ids)` names the nodes.
    source : str
        The name of the matrix.
    samples, live_nodes : int
        How many samples there are, and how many nodes that vary and are finite.
    known_nodes, known_sets : int
        How many nodes `ARI` rests on, and how many gene sets `agreement`.
    distance : str
        The correlation that every method used, in words.
    limits : Limits
        The seconds and bytes that each method had.
    left_out : dict
        The ids of the samples that were left out, by the reason.
    settings : CompareSettings
        The options of the call.

    Examples
    --------
    >>> X, truth = mstknn.compare.planted_clusters([30, 20])
    >>> found = mstknn.compare.compare(X, methods="click")
    >>> mstknn.compare.adjusted_rand(found.labels["CLICK"], truth)
    1.0
    """

    table: pd.DataFrame
    labels: dict[str, np.ndarray]
    names: Names
    source: str
    samples: int
    live_nodes: int
    known_nodes: int
    known_sets: int
    distance: str
    limits: Limits
    left_out: dict[str, list[str]]
    settings: CompareSettings

    def findings(self) -> list[Finding]:
        return list(self._findings())

    def summary(self) -> str:
        """The verdict, the table, and the other findings."""
        verdict, _, rest = super().summary().partition("\n")
        if not self.labels:
            return f"{verdict}\n{rest}"
        finished = self.table[self.table["clusters"].notna()].drop(columns="note")
        cells = finished.apply(_texts).set_index("method").rename_axis(index=None, columns="method")
        return f"{verdict}\n\n{cells.to_string()}\n\n{rest}"

    def report(self) -> Report:
        table = self.table
        draws = [partial(self._draw_measure, column) for column in _TITLES if column in table]
        draws[0] = partial(draws[0], is_first=True)
        figure = panels(*draws, size=(1.75, 0.8 + 0.3 * len(table)), columns=len(draws))
        order = COLUMNS[self._leading_score].title.lower()
        caption = "How each method did. A tick across a bar marks what chance gives."
        parts: list[Part] = [
            Figure("comparison", figure, caption, main=True),
            Table("comparison", table, f"A row for each method, by {order}.", COLUMNS),
        ]
        if self.labels and (count := self.names.numbering.size) <= MOST_LISTED_NODES:
            names = pd.Series(self.names.of(np.arange(count)), name="name")
            labels = pd.concat([names, pd.DataFrame(self.labels)], axis=1)
            parts.append(Table("labels", labels, "Each method's clusters; -1 is none.", rows=0))
        was_run = table["method"].str.startswith
        methods = [text for name, text in _METHODS.items() if was_run(name).any()]
        return Report.of(
            f"Clustering methods on {self.source}",
            self.findings(),
            [Section("Comparison", parts), Section("The methods", methods)],
            self.settings,
            self.left_out,
            {"distance": self.distance, "memory": format_bytes(self.limits.memory_bytes)},
        )

    @property
    def _leading_score(self) -> str:
        """The column by which the table is ordered."""
        return next(name for name in ("ARI", "agreement", "Havg") if name in self.table)

    def _draw(self, axes: Axes) -> None:
        self._draw_measure(self._leading_score, axes, is_first=True)

    def _draw_measure(self, column: str, axes: Axes, is_first: bool = False) -> None:
        """Bars from zero with their values. The first panel also says why a method has none."""
        table, places = self.table, np.arange(len(self.table))
        values = table[column].to_numpy(float, na_value=np.nan)
        lengths = np.nan_to_num(np.log1p(values) if column == "clusters" else values)
        colours = np.where(table["method"].isin([OURS, MODULES]), VERMILION, SKY)
        draw_bars(axes, map(shortened, table["method"]), lengths, colours, _texts(table[column]))
        if (by_chance := f"{column}_shuffled") in table:
            axes.vlines(table[by_chance], places - 0.35, places + 0.35, "black", lw=1.2)
        axes.margins(x=0.5)
        axes.set_title(_TITLES[column], loc="left", size=9)
        axes.set(xticks=[], frame_on=False)  # A reason runs across the panels.
        axes.tick_params(length=0, labelleft=is_first)
        if is_first:
            for place in np.flatnonzero(table["clusters"].isna()).tolist():
                text = axes.text(0, place, shortened(table["note"][place], 90), va="center")
                text.set(size=8, style="italic", color="#555555", in_layout=False)

    def __repr__(self) -> str:
        return f"<Comparison of {len(self.table)} methods on {self.source}>"

    def _findings(self) -> Iterator[Finding]:
        rows: dict[str, Any] = {row["method"]: row for row in self.table.to_dict("records")}
        finished = {name: row for name, row in rows.items() if name in self.labels}
        if not finished:
            yield "No method finished within its limits."
        if self.known_nodes and finished:
            known = f"the known labels of {counted(self.known_nodes, 'row')}"
            yield _closest(finished, "ARI", known, "an adjusted Rand index")
        if self.known_sets and finished:
            yield _closest(finished, "agreement", counted(self.known_sets, "gene set"), "a score")
        if OURS in finished:
            yield _homogeneity(finished)
        numbering = self.names.numbering
        text = f"Compared on {numbering.describe()}, over {self.samples:,} samples"
        yield f"{text}, by {self.distance}."
        if unused := numbering.size - self.live_nodes:
            yield f"Left out as constant or not finite: {unused:,}."
        for name, row in rows.items():
            if name not in finished:
                yield Caution(f"{name} has no result ({row['note'].rstrip('.')}).")
        if len(finished) > 1 and self._leading_score == "Havg":
            yield Caution(
                "Homogeneity names no winner: it rises with the number of clusters alone, and "
                "with each row left out. To rank the methods, give `gene_sets` or `truth`."
            )


def _texts(column: pd.Series) -> list[str]:
    """A column of the table, as the terminal and the figure show it."""
    if column.name == "method":
        return list(map(printable, column))
    style = _FORMATS.get(str(column.name), ".3f")
    return ["" if pd.isna(value) else format(value, style) for value in column]


def _closest(rows: dict[str, Any], score: str, known: str, called: str) -> str:
    most = max(row[score] for row in rows.values())
    best = [name for name, row in rows.items() if row[score] > most - _TIE]
    ours = [f"; {n}: {rows[n][score]:.2f}" for n in (MODULES, OURS) if n in rows and n not in best]
    chance = rows[best[0]].get(f"{score}_shuffled")
    beside = "" if chance is None else f", where chance gives {chance:.2f}"
    return (
        f"Closest to {known}: {' and '.join(best)}, with {called} of {most:.2f} out of 1{beside}"
        f"{''.join(ours)}."
    )


def _homogeneity(rows: dict[str, Any]) -> str:
    ours = rows[OURS]
    text = (
        f"{OURS} finds {counted(ours['clusters'], 'cluster')}, whose rows correlate with their "
        f"cluster's mean at {ours['Havg']:.3f}, where chance gives {ours['Havg_shuffled']:.3f}."
    )
    if (peer := rows.get(f"k-means, k={ours['clusters']}")) is None:
        return text
    lead = peer["Havg"] - ours["Havg"]
    verdict = "as tight" if abs(lead) < _TIE else "tighter" if lead > 0 else "looser"
    return f"{text} Told to find as many, k-means makes them {verdict}, at {peer['Havg']:.3f}."
