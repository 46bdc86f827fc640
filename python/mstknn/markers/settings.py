"""The options of report."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from mstknn._support import fields
from mstknn.screening.settings import _SCREEN_FILES, Screening
from mstknn.study.settings import Annotated


@dataclass(frozen=True)
class AnalyseSettings(Screening, Annotated):
    """Describe a run's modules, and say what tracks each marker by more than chance."""

    VERB, PANEL = "report", "Input"
    WRITES = (
        *_SCREEN_FILES,
        *("members.tsv", "sizes.tsv", "comparison.tsv", "comparison-summary.tsv"),
        *("*-tree.svg", "sizes.svg", "comparison.svg"),
        *("modules.tsv", "modules-*.svg", "module-*.tsv", "module-*.svg"),
    )

    run: Any = fields.argument("The store that cluster wrote.", "STORE", python_help="Or a Run.")
    against: Any = fields.data("A second run to compare with, such as the other sex's.", "STORE")
    _: KW_ONLY
    samples: Any = fields.data(
        "The sample table, for `adjust` and `block`. A store holds only its markers."
    )
    expression: Any = fields.data(
        'For `null="all-rows"`: the matrix that the rows of the run were chosen from.'
    )
