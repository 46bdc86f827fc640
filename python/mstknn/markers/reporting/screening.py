"""A screen's hits, as text and as files."""

from typing import Any

import pandas as pd

from mstknn._support.notes import counted
from mstknn._support.text import printable
from mstknn.engine.summary import SHOWN_ROWS, format_table
from mstknn.io.text.lists import feature_list_text
from mstknn.markers.analysis import MarkerAnalysis
from mstknn.markers.screening.circular import choosers
from mstknn.markers.screening.job import DETAILS
from mstknn.pages.page import File, Part, Table


def describe_markers(analysis: MarkerAnalysis) -> str:
    """For each marker: the best hits, and what else the marker goes with."""
    hits = analysis.hits
    return "\n\n".join(_describe(s, hits[hits["marker"] == s["marker"]]) for s in analysis.markers)


def screen_files(hits: pd.DataFrame, summaries: list[dict[str, Any]]) -> list[Part]:
    """The hits, a row of summary for each marker, and the hits' rows as a list for `features`."""
    summary = pd.DataFrame(summaries).drop(columns=list(DETAILS)).convert_dtypes()
    features = list(dict.fromkeys(id_ for one in summaries for id_ in one["features"]))
    listed = feature_list_text(features, choosers(summaries))
    return [
        Table("hits", hits, "Every marker's ranked list.", rows=0),
        Table("summary", summary, "A row for each marker.", rows=0),
        File("features.txt", listed, "The hits' rows, as a list for `features`."),
    ]


def _describe(summary: dict[str, Any], hits: pd.DataFrame) -> str:
    nodes = counted(summary["nodes"], "node")
    lines = [f"{summary['marker']}: {nodes} on {summary['samples']:,} samples"]
    if summary["withheld"]:
        lines.append(f"Not tested: {summary['withheld']}.")
    elif summary["permutations"]:
        lines.append(
            f"{summary['significant']:,} significant (q or family-wise p at most 0.05). One "
            f"shuffle of the marker in twenty reaches |rho| = {summary['chance_threshold']:.3f}."
        )
    if "folds" in summary:
        lines.append(
            f"Balanced accuracy in {summary['folds']} folds: {summary['accuracy_top1']:.0%} for "
            f"the best, {summary['accuracy_top5']:.0%} for a vote of five. Chance is 50%."
        )
    if others := summary["associations"][:5]:
        listed = ", ".join(f"{row['column']} {row['rho']:+.2f}" for row in others)
        lines.append(f"Its rho with other columns: {listed}")
    shown = hits[["name", "rho", "q", "p_family", "gain", "loo_min", "loo_max", "auc"]]
    table = format_table(shown.head(SHOWN_ROWS).dropna(axis=1, how="all"))
    return "\n".join([*map(printable, lines), table])
