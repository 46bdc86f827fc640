"""The options of screen, which report and validate share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mstknn._support import fields
from mstknn._support.groups import Permutations, Resources
from mstknn._support.options import split_names
from mstknn.engine.settings import OPERATORS
from mstknn.study.settings import (
    Knowledge,
    LoadSettings,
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
