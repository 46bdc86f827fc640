"""The comparison of methods as a table, a figure and a page."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.notes import counted
from mstknn._support.resources import format_bytes
from mstknn._support.text import printable
from mstknn.compare.methods import OURS
from mstknn.compare.run import Comparison, compare
from mstknn.pages.page import Caution, Figure, Part, Report, Section, Table
from mstknn.pages.repeating import commands

MOST_LISTED_NODES = 200_000
_TIE = 0.005  # Scores closer than this are not called different.
_FORMATS = {"Havg": ".3f", "Savg": ".3f", "Havg_shuffled": ".3f", "ARI": ".3f", "seconds": ",.2f"}
_MEANINGS = (
    "Havg, the homogeneity, is the mean correlation of a row with the mean of its cluster: higher "
    "is tighter. Havg_shuffled is what clusters of the same sizes reach when the rows are dealt "
    "out at random. Savg, the separation, is the mean correlation between clusters: lower is more "
    "distinct. Unclustered rows count in neither. Peak memory is that of a whole process, with "
    "Python and its libraries."
)


def report(result: Comparison, figure: bool = True) -> Report:
    """The page. Without the `figure`, Matplotlib is not loaded."""
    caption, shown = f"A row a method, {_order(result)}.", result.table.columns.drop("note")
    parts: list[Part] = [Table("comparison", result.table, caption, list(shown)), _MEANINGS]
    if figure:
        from mstknn.compare.reporting.figure import draw_comparison

        caption = "The same as a figure. A tick across a bar marks Havg with shuffled rows."
        parts.append(Figure("comparison", draw_comparison(result.table), caption))
    if result.labels and (count := result.names.numbering.size) <= MOST_LISTED_NODES:
        names = pd.Series(result.names.of(np.arange(count)), name="name")
        labels = pd.concat([names, pd.DataFrame(result.labels)], axis=1)
        parts.append(Table("labels", labels, "Each method's clusters; -1 is none.", rows=0))
    memory = format_bytes(result.limits.memory_bytes)
    return Report(
        title=f"Clustering methods on {result.source}",
        findings=list(_findings(result)),
        sections=[Section("Comparison", parts)],
        commands=commands("compare", result.settings, compare),
        settings=result.settings | {"distance": _distance(result), "memory": memory},
    )


def table_cells(table: pd.DataFrame) -> pd.DataFrame:
    """Every cell as text."""

    def text(column: str, value: Any) -> str:
        if isinstance(value, str):
            return printable(value)
        return "" if pd.isna(value) else format(value, _FORMATS.get(column, ",.0f"))

    return pd.DataFrame(
        {name: [text(name, value) for value in table[name]] for name in table.columns}
    )


def table_text(result: Comparison) -> str:
    """For a terminal. A method that did not finish has its reason among the findings."""
    cells = table_cells(result.table[result.table["clusters"].notna()].drop(columns="note"))
    rows = [list(cells.columns), *cells.to_numpy().tolist()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
        for row in rows
    )


def _findings(result: Comparison) -> Iterator[str | Caution]:
    rows: dict[str, Any] = {row["method"]: row for row in result.table.to_dict("records")}
    finished = [row for name, row in rows.items() if name in result.labels]
    numbering = result.names.numbering
    left_out = numbering.size - result.live_nodes
    yield (
        f"Compared on {numbering.describe()}, over {result.samples:,} samples, by "
        f"{_distance(result)}."
        + f" Left out as constant or not finite: {left_out:,}."
        * (left_out > 0)
    )
    if result.known_nodes and finished:
        best = [row["method"] for row in finished if row["ARI"] > finished[0]["ARI"] - _TIE]
        ours = f"; {OURS} has {rows[OURS]['ARI']:.2f}" * (
            OURS in result.labels and OURS not in best
        )
        yield (
            f"Closest to the known labels of {counted(result.known_nodes, 'row')}: "
            f"{' and '.join(best)}, with an adjusted Rand index (ARI) of {finished[0]['ARI']:.2f}"
            f"{ours}. An ARI of 1 is perfect agreement, and 0 is chance."
        )
    if OURS in result.labels:
        own = rows[OURS]
        yield (
            f"{OURS} finds {counted(own['clusters'], 'cluster')}, the largest of "
            f"{own['largest']:,}, with a homogeneity of {own['Havg']:.3f}. Rows dealt at random "
            f"into clusters of those sizes reach {own['Havg_shuffled']:.3f}."
        )
        if (name := f"k-means, k={own['clusters']}") in result.labels:
            lead = rows[name]["Havg"] - own["Havg"]
            verdict = "as tight" if abs(lead) < _TIE else "tighter" if lead > 0 else "looser"
            yield (
                f"Told to find as many clusters, k-means makes them {verdict}: its homogeneity is "
                f"{rows[name]['Havg']:.3f}."
            )
    for name, row in rows.items():
        if name not in result.labels:
            yield Caution(f"{name} has no result ({row['note'].rstrip('.')}).")
        elif row["unclustered"]:
            yield (
                f"{name} leaves {counted(row['unclustered'], 'row')} unclustered, and its "
                "homogeneity and separation count only the others."
            )
    if len(finished) > 1:
        yield Caution(
            "Homogeneity rises with the number of clusters alone, so compare it only between "
            "methods that find about as many. Most methods find clusters in pure noise too."
        )


def _order(result: Comparison) -> str:
    return "by agreement with the known labels" if result.known_nodes else "by homogeneity"


def _distance(result: Comparison) -> str:
    kind = "signed" if result.distance.signed else "absolute"
    return f"{kind} {result.distance.metric.capitalize()} correlation"
