"""The options of screen, which report, modules and validate share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mstknn._support import fields
from mstknn._support.groups import Permutations, Resources
from mstknn.engine.settings import OPERATORS
from mstknn.study.settings import (
    Blocks,
    Covariates,
    Independence,
    Knowledge,
    LoadSettings,
    Subjects,
)

_LISTS = ("features.txt", "features-*.txt", "measured.txt")
SCREEN_FILES = (
    *("hits.tsv", "distinct.tsv", "gains.tsv", "cohorts.tsv", "summary.tsv", "associations.tsv"),
    *("groups.tsv", "robust.tsv", "scores-*.rnk", *_LISTS),
    *("*-pair.svg", "*-null.svg", "*-cohorts.svg", "overlap.svg"),
)


@dataclass(frozen=True, kw_only=True)
class Testing(Independence, Covariates, Blocks, Subjects, Permutations):
    """How markers are shuffled, and what is held fixed meanwhile."""


@dataclass(frozen=True, kw_only=True)
class Listing(Resources):
    """How many hits are kept."""

    PANEL = "Output"

    min_hits: int = fields.whole(100, "List at least this many hits for each marker.")
    max_hits: int = fields.whole(
        10_000,
        "List at most this many of the strongest hits for each marker, and as many of the pairs "
        "that beat their genes.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "min_hits", min(self.min_hits, self.max_hits))


@dataclass(frozen=True, kw_only=True)
class Screening(Listing, Knowledge, Testing):
    """What a screen and the report of a run share."""

    PANEL = "Test"

    statistic: str | None = fields.choice(
        None,
        "What hits are ranked and tested by: a rank correlation, or a moderated linear one of "
        "logs. By default it is rank, unless the samples are too few for ranks to succeed.",
        ("rank", "linear"),
    )
    null: str = fields.choice(
        "chosen-rows",
        "Where shuffles look for their best. With all-rows, which is the whole matrix, the test "
        "holds however `features` was chosen.",
        ("chosen-rows", "all-rows"),
    )
    folds: int = fields.whole(
        5, "Folds to cross-validate the best hits of a two-class marker; 0 skips that.", 0
    )
    device: str = fields.option(
        "auto", "What to compute on: auto, cpu, cuda, or one GPU as in cuda:1.", "NAME"
    )


@dataclass(frozen=True, kw_only=True)
class ScreenSettings(Screening, LoadSettings):
    """Rank every pair of rows against markers, with significance and no clustering."""

    VERB, WRITES, PANEL = "screen", SCREEN_FILES, "Markers"

    ops: str | Sequence[str] | None = fields.choices(
        ("ratio",), "How rows are paired: ratio, sum, difference, product, all or none.", OPERATORS
    )
    scratch: Any = fields.data(
        "A folder for checkpoints, from which a repeated call goes on after a kill. "
        "The command keeps them beside its output.",
        "DIR",
        recorded=False,
    )
