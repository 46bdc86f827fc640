"""A screen's hits, as text and as files."""

from typing import Any

import pandas as pd

from mstknn._support.text import printable
from mstknn.clustering.summary import SHOWN_ROWS, format_table
from mstknn.genes.lists import list_files
from mstknn.markers.analysis import MarkerAnalysis
from mstknn.markers.reporting import findings
from mstknn.markers.reporting.columns import DECIDING, headed
from mstknn.modules.analysis import ModuleAnalysis, caption_of
from mstknn.pages.page import File, Part, Table, cell_text, file_names
from mstknn.screening.job import DETAILS

_SHOWN_LINKS = 5


def describe_markers(analysis: MarkerAnalysis) -> str:
    """For each marker: its distinct findings, and what else it goes with."""
    return "\n\n".join(_describe(analysis, summary) for summary in analysis.markers)


def describe_modules(modules: ModuleAnalysis) -> str:
    """The leading modules."""
    shown = modules.table.head(SHOWN_ROWS)
    table = shown.filter(["module", "size", "stability", "marker", "rho", "significant"])
    if "significant" in table:
        table = table.assign(significant=list(map(cell_text, table["significant"])))
    made_of = list(map(caption_of, shown.to_dict("records")))
    return f"The leading modules\n{format_table(table.assign(about=made_of))}"


def screen_files(analysis: MarkerAnalysis) -> list[Part]:
    """The files that every screen and report has."""
    summaries = pd.DataFrame(analysis.markers).drop(columns=list(DETAILS)).convert_dtypes()
    names = file_names(summaries["marker"])
    return [
        Table("distinct", analysis.distinct, "Every marker's distinct findings.", rows=0),
        Table("hits", analysis.hits, "Every marker's ranked list.", rows=0),
        Table("groups", analysis.groups, "The hits in their groups.", rows=0),
        Table("summary", summaries, "A row for each marker.", rows=0),
        *(File(*file) for file in list_files(analysis.genes)),
        *(
            File(
                f"scores-{n}.rnk", s["scores"], f"Each gene's own rho with {s['marker']}, for GSEA."
            )
            for n, s in zip(names, analysis.markers, strict=True)
        ),
    ]


def _describe(analysis: MarkerAnalysis, summary: dict[str, Any]) -> str:
    table = findings.hits_of(analysis.distinct, summary)
    table = table[list(headed(table, DECIDING))]
    for name in (name for name in table.columns if not name.startswith(("rho", "log2"))):
        table[name] = list(map(cell_text, table[name]))  # With no sign, and no p rounded to 0.
    coded = f" ({summary['coding']})" if summary["coding"] else ""
    lines = [*findings.against_chance(summary, analysis.settings), *findings.accuracy(summary)]
    if links := summary["associations"][:_SHOWN_LINKS]:
        listed = "; ".join(map(findings.association, links))
        lines.append(f"Its rho with other columns: {listed}")
    heading = f"{summary['marker']}{coded}: the best that share no row"
    return "\n".join([printable(heading), format_table(table), *map(printable, lines)])
