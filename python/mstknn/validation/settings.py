"""The options of validate."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from mstknn._support import fields
from mstknn._support.groups import Permutations, Resources
from mstknn._support.messages import InputError
from mstknn.io.settings import Layout
from mstknn.screening.settings import Testing
from mstknn.study.settings import Annotated, Classes, Cleaning, Input, Reading, Survival


@dataclass(frozen=True, kw_only=True)
class _SecondCohort(Cleaning, Annotated, Layout):
    PANEL = "Input"

    where: str | Sequence[str] | None = fields.like(Reading, "where")


@dataclass(frozen=True)
class ValidateSettings(Classes, Testing, Survival, _SecondCohort):
    """Test chosen pairs, or modules, in a second cohort."""

    VERB, PANEL = "validate", "Validation"
    WRITES = ("validation.tsv", "validation.svg", "preservation.*", "module-*.tsv")

    pairs: Any = fields.argument(
        "Pairs: the folder of a screen or report, its hits.tsv, or any table with a column of "
        "names. Modules: the folder of modules, or a store.",
        "FINDINGS",
        python_help='Or the results of those calls, or a list of names such as "TTN/NEFL".',
    )
    expression: Any = fields.like(Input, "expression")
    samples: Any = fields.like(Input, "samples")
    _: KW_ONLY
    marker: str | None = fields.option(
        None, "The column of the sample table to test against: numbers, or two classes.", "COLUMN"
    )
    markers: Any = fields.texts("For modules: several such columns.", "A,B")
    of: str | None = fields.option(
        None, "The marker whose pairs to test, if the first study had several.", "MARKER"
    )
    best: int = fields.whole(20, "How many pairs to test: the best that this cohort can measure.")
    reverse: bool = fields.switch(
        "The marker here runs against the first one, as a diagnosis does against a memory score."
    )
    permutations: int = fields.like(
        Permutations,
        "permutations",
        None,
        help="How often to shuffle: by default 10,000 for pairs, and 1,000 for modules.",
    )
    signature: bool = fields.switch(
        "For two classes, also say whether select would choose each gene in this cohort.", True
    )
    progress: bool = fields.like(Resources, "progress")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.marker and self.markers:
            raise InputError("Give `marker` or `markers`, and not both.")
        if self.case is not None and self.label is None:
            raise InputError("Give the column of classes to `label` with its `case`.")
