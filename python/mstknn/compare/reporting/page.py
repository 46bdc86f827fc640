"""The comparison of methods as a table, a figure and a page."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mstknn._support.notes import counted
from mstknn._support.resources import format_bytes
from mstknn._support.text import printable
from mstknn.compare.methods import MODULES, OURS
from mstknn.pages.page import Caution, Column, Figure, Part, Report, Section, Table

if TYPE_CHECKING:
    from mstknn.compare.result import Comparison

MOST_LISTED_NODES = 200_000
_TIE = 0.005  # Scores closer than this are not called different.
_FORMATS = dict.fromkeys(("Havg", "Savg", "Havg_shuffled", "ARI", "agreement"), ".3f")
_FORMATS["seconds"] = ",.2f"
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


def page(result: "Comparison") -> Report:
    from mstknn.compare.reporting.figure import draw_comparison

    table, settings = result.table, result.settings
    columns = {name: column for name, column in COLUMNS.items() if name in table}
    order = COLUMNS[leading_score(table)].title.lower()
    caption = "How each method did. A tick across a bar marks the homogeneity that chance gives."
    parts: list[Part] = [
        Figure("comparison", draw_comparison(table), caption, main=True),
        Table("comparison", table, f"A row for each method, by {order}.", columns),
    ]
    if result.labels and (count := result.names.numbering.size) <= MOST_LISTED_NODES:
        names = pd.Series(result.names.of(np.arange(count)), name="name")
        labels = pd.concat([names, pd.DataFrame(result.labels)], axis=1)
        parts.append(Table("labels", labels, "Each method's clusters; -1 is none.", rows=0))
    methods = [
        text for name, text in _METHODS.items() if table["method"].str.startswith(name).any()
    ]
    memory = format_bytes(result.limits.memory_bytes)
    return Report(
        title=f"Clustering methods on {result.source}",
        findings=result.findings(),
        sections=[Section("Comparison", parts), Section("The methods", methods)],
        commands=list(filter(None, [settings.command()])),
        settings=settings.as_dict() | {"distance": result.distance, "memory": memory},
    )


def leading_score(table: pd.DataFrame) -> str:
    """The column by which the table is ordered."""
    return next(name for name in ("ARI", "agreement", "Havg") if name in table)


def table_cells(table: pd.DataFrame) -> pd.DataFrame:
    """Every cell as text."""

    def text(column: str, value: Any) -> str:
        if isinstance(value, str):
            return printable(value)
        return "" if pd.isna(value) else format(value, _FORMATS.get(column, ",.0f"))

    return pd.DataFrame(
        {name: [text(name, value) for value in table[name]] for name in table.columns}
    )


def table_text(result: "Comparison") -> str:
    """For a terminal. A method that did not finish has its reason among the findings."""
    cells = table_cells(result.table[result.table["clusters"].notna()].drop(columns="note"))
    rows = [list(cells.columns), *cells.to_numpy().tolist()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    )


def findings(result: "Comparison") -> Iterator[str | Caution]:
    rows: dict[str, Any] = {row["method"]: row for row in result.table.to_dict("records")}
    finished = {name: row for name, row in rows.items() if name in result.labels}
    if not finished:
        yield "No method finished within its limits."
    if result.known_nodes and finished:
        known = f"the known labels of {counted(result.known_nodes, 'row')}"
        yield _closest(finished, "ARI", known, "an adjusted Rand index")
    if result.known_sets and finished:
        yield _closest(finished, "agreement", counted(result.known_sets, "gene set"), "a score")
    if OURS in finished:
        yield _homogeneity(finished)
    numbering = result.names.numbering
    left_out = numbering.size - result.live_nodes
    yield (
        f"Compared on {numbering.describe()}, over {result.samples:,} samples, by "
        f"{result.distance}."
        + f" Left out as constant or not finite: {left_out:,}."
        * (left_out > 0)
    )
    for name, row in rows.items():
        if name not in finished:
            yield Caution(f"{name} has no result ({row['note'].rstrip('.')}).")
    if len(finished) > 1 and leading_score(result.table) == "Havg":
        yield Caution(
            "Homogeneity names no winner: it rises with the number of clusters alone, and with "
            "each row left out. To rank the methods, give `gene_sets` or `truth`."
        )


def _closest(rows: dict[str, Any], score: str, known: str, called: str) -> str:
    most = max(row[score] for row in rows.values())
    best = [name for name, row in rows.items() if row[score] > most - _TIE]
    ours = [f"; {n}: {rows[n][score]:.2f}" for n in (MODULES, OURS) if n in rows and n not in best]
    return (
        f"Closest to {known}: {' and '.join(best)}, with {called} of {most:.2f} out of 1"
        f"{''.join(ours)}."
    )


def _homogeneity(rows: dict[str, Any]) -> str:
    own = rows[OURS]
    text = (
        f"{OURS} finds {counted(own['clusters'], 'cluster')}, whose rows correlate with their "
        f"cluster's mean at {own['Havg']:.3f}, where chance gives {own['Havg_shuffled']:.3f}."
    )
    if (peer := rows.get(f"k-means, k={own['clusters']}")) is None:
        return text
    lead = peer["Havg"] - own["Havg"]
    verdict = "as tight" if abs(lead) < _TIE else "tighter" if lead > 0 else "looser"
    return f"{text} Told to find as many, k-means makes them {verdict}, at {peer['Havg']:.3f}."
