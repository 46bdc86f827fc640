"""The options of select."""

from dataclasses import dataclass
from pathlib import Path

from mstknn._support import fields
from mstknn._support.groups import Output, Resources, Seeded
from mstknn.study.settings import Classes, Independence, Input


@dataclass(frozen=True, kw_only=True)
class SelectSettings(Seeded, Independence, Classes, Input):
    """Choose the rows that tell cases from controls, as a list for `features`."""

    VERB, PANEL = "select", "Selection"
    WRITES = ("selection.tsv", "selection.svg", "features.txt", "measured.txt")

    alpha: int | None = fields.whole(
        None, "How many rows must tell each case from each control; by default, as many as can."
    )
    time_limit: float = fields.positive(
        60, "Seconds for the solver, after which the best set so far is kept."
    )
    progress: bool = fields.like(Resources, "progress")
    out: Path | None = fields.like(
        Output, "out", help="Write the chosen rows to this file, as a list.", metavar="FILE"
    )
    force: bool = fields.like(Output, "force", help="Replace that file if it exists.")
