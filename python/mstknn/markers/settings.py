"""The options of report."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from mstknn._support import fields
from mstknn.screening.settings import SCREEN_FILES, Screening
from mstknn.study.settings import Annotated, Survival


@dataclass(frozen=True)
class AnalyseSettings(Screening, Survival, Annotated):
    """Describe a run's modules, and say what tracks each marker by more than chance."""

    VERB, PANEL = "report", "Input"
    WRITES = (
        *SCREEN_FILES,
        *("members.tsv", "sizes.tsv", "comparison.tsv", "comparison-summary.tsv"),
        *("*-tree.svg", "sizes.svg", "comparison.svg"),
        *("modules.tsv", "modules-*.svg", "module-*.tsv", "module-*.svg"),
    )

    run: Any = fields.argument("The store that cluster wrote.", "STORE", python_help="Or a Run.")
    against: Any = fields.data("A second run to compare with, such as the other sex's.", "STORE")
    _: KW_ONLY
    samples: Any = fields.data(
        "The sample table, for the columns that other options name. A store holds only its markers."
    )
    markers: Any = fields.texts(
        "Test these columns in place of the run's markers, each on the samples that have it.", "A,B"
    )
    expression: Any = fields.data(
        'For `null="all-rows"`: the matrix that the rows of the run were chosen from.'
    )
