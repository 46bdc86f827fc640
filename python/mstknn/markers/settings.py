"""The options of screen, report, select and validate."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

from mstknn._support import fields
from mstknn._support.errors import InputError
from mstknn._support.groups import Output, Permutations, Resources, Seeded
from mstknn._support.options import split_names
from mstknn.engine.settings import OPERATORS
from mstknn.io.settings import (
    Annotated,
    Classes,
    Cleaning,
    Input,
    Knowledge,
    Layout,
    LoadSettings,
    Reading,
    Survival,
)

_LISTS = ("features.txt", "features-*.txt", "measured.txt")
_SCREEN_FILES = (
    *("hits.tsv", "distinct.tsv", "summary.tsv", "associations.tsv", "groups.tsv", "robust.tsv"),
    *("*-pair.svg", "*-null.svg", "overlap.svg", "scores-*.rnk", *_LISTS),
)


@dataclass(frozen=True, kw_only=True)
class Shuffling(Permutations):
    """What is held fixed while a marker is shuffled."""

    PANEL = "Test"

    adjust: Any = fields.texts(
        "Columns of the sample table, such as age, whose effect is taken out of the test.", "A,B"
    )
    block: str | None = fields.option(
        None, "Shuffle only among samples with the same value in this column.", "COLUMN"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "adjust", tuple(dict.fromkeys(split_names(self.adjust))))

    @property
    def needs(self) -> list[str]:
        """The columns that a sample must have a value in."""
        return [*self.adjust, *filter(None, [self.block])]


@dataclass(frozen=True, kw_only=True)
class Listing(Resources):
    """How many hits are kept."""

    PANEL = "Output"

    min_hits: int = fields.whole(100, "List at least this many hits for each marker.")
    max_hits: int = fields.whole(10_000, "List at most this many hits for each marker.")

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "min_hits", min(self.min_hits, self.max_hits))


@dataclass(frozen=True, kw_only=True)
class Screening(Listing, Knowledge, Shuffling):
    """What a screen and the report of a run share."""

    PANEL = "Test"

    null: str = fields.choice(
        "chosen-rows",
        "Where shuffles look for their best. With all-rows, which is the whole matrix, the test "
        "holds however `features` was chosen.",
        ("chosen-rows", "all-rows"),
    )
    independent: bool = fields.switch(
        "Declare that these samples had no part in choosing the rows of `features`."
    )
    derived: Any = fields.texts(
        "Markers that were computed from the expression values, and so cannot be tested.", "A,B"
    )
    folds: int = fields.whole(
        5, "Folds to cross-validate the best hits of a two-class marker; 0 skips that.", 0
    )
    device: str = fields.option(
        "auto", "What to compute on: auto, cpu, cuda, or one GPU as in cuda:1.", "NAME"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "derived", tuple(split_names(self.derived)))


@dataclass(frozen=True, kw_only=True)
class ScreenSettings(Screening, LoadSettings):
    """Rank every pair of rows against markers, with significance and no clustering."""

    VERB, WRITES, PANEL = "screen", _SCREEN_FILES, "Markers"

    ops: str | Sequence[str] | None = fields.choices(
        ("ratio",),
        "How rows are paired: ratio, sum, difference, product, all or none.",
        OPERATORS,
    )
    scratch: Any = fields.data(
        "A folder for checkpoints, from which a repeated call goes on after a kill. "
        "The command keeps them beside its output.",
        "DIR",
        recorded=False,
    )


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


@dataclass(frozen=True, kw_only=True)
class SelectSettings(Seeded, Input):
    """Choose the rows that tell cases from controls, as a list for `features`."""

    VERB, WRITES, PANEL = "select", ("selection.tsv", "selection.svg", *_LISTS), "Selection"

    label: str | None = fields.like(Classes, "label")
    case: Any = fields.like(Classes, "case")
    against_rest: bool = fields.like(Classes, "against_rest")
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


@dataclass(frozen=True, kw_only=True)
class _SecondCohort(Cleaning, Annotated, Layout):
    PANEL = "Input"

    where: str | Sequence[str] | None = fields.like(Reading, "where")


@dataclass(frozen=True)
class ValidateSettings(Shuffling, Survival, _SecondCohort):
    """Test chosen pairs in a second cohort."""

    VERB, WRITES, PANEL = "validate", ("validation.tsv", "validation.svg"), "Validation"

    pairs: Any = fields.argument(
        "The folder of a screen or report, its hits.tsv, or any table with a column of names.",
        "PAIRS",
        python_help='Or an analysis, a screen\'s hits, or a list of names such as "TTN/NEFL".',
    )
    expression: Any = fields.like(Input, "expression")
    samples: Any = fields.like(Input, "samples")
    _: KW_ONLY
    marker: str | None = fields.option(
        None, "The column of the sample table to test against: numbers, or two classes.", "COLUMN"
    )
    label: str | None = fields.like(Classes, "label")
    case: Any = fields.like(Classes, "case")
    against_rest: bool = fields.like(Classes, "against_rest")
    of: str | None = fields.option(
        None, "The marker whose pairs to test, if the first study had several.", "MARKER"
    )
    best: int = fields.whole(20, "How many pairs to test: the best that this cohort can measure.")
    reverse: bool = fields.switch(
        "The marker here runs against the first one, as a diagnosis does against a memory score."
    )
    permutations: int = fields.like(Permutations, "permutations", 10_000)
    independent: bool = fields.switch(
        "Declare that these samples had no part in choosing the pairs, whatever their ids."
    )
    signature: bool = fields.switch(
        "For two classes, also say whether select would choose each gene in this cohort.", True
    )
    progress: bool = fields.like(Resources, "progress")

    def __post_init__(self) -> None:
        super().__post_init__()
        if sum(map(bool, (self.marker, self.label, self.survival))) != 1:
            raise InputError("Give one of `marker`, `survival`, or `label` with its `case`.")
