"""The options of a test against markers, checked once for `screen` and `report`."""

from dataclasses import dataclass
from typing import Any

from mstknn._support.options import (
    MAX_PERMUTATIONS,
    checked_seed,
    one_of,
    split_names,
    whole_number,
)

NULLS = ("chosen-rows", "all-rows")


@dataclass
class ScreenSettings:
    """`mstknn.screen` says what each means."""

    adjust: Any = ()
    block: str | None = None
    permutations: int = 1000
    null: str = "chosen-rows"
    independent: bool = False
    derived: Any = ()
    min_hits: int = 100
    max_hits: int = 10_000
    folds: int = 5
    seed: int = 0

    def __post_init__(self) -> None:
        self.null = one_of("--null", self.null, NULLS)
        self.adjust = list(dict.fromkeys(split_names(self.adjust)))
        self.derived = split_names(self.derived)
        self.permutations = whole_number("--permutations", self.permutations, 0, MAX_PERMUTATIONS)
        self.max_hits = whole_number("--max-hits", self.max_hits, 1)
        self.min_hits = min(whole_number("--min-hits", self.min_hits, 1), self.max_hits)
        self.folds = whole_number("--folds", self.folds, 0)
        self.seed = checked_seed(self.seed)

    @property
    def needs(self) -> list[str]:
        """The columns that a sample must have a value in."""
        return [*self.adjust, *filter(None, [self.block])]
