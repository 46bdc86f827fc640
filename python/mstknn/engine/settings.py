"""What decides a result: the settings of the graph and of the cut, checked once."""

import math
from dataclasses import dataclass

from mstknn._support.errors import InputError
from mstknn._support.options import one_of, positive_int, real_number

METRICS = ("spearman", "pearson")


@dataclass
class GraphSettings:
    """Which distance, and how many neighbours."""

    metric: str = "spearman"
    signed: bool = False
    q: int | None = None

    def __post_init__(self) -> None:
        if self.signed not in (True, False):
            raise InputError(f"--signed must be True or False, not {self.signed!r}.")
        self.metric, self.signed = one_of("--metric", self.metric, METRICS), bool(self.signed)
        self.q = positive_int("--q", self.q)

    def list_length(self, live_nodes: int) -> int:
        """The q of a graph on that many nodes."""
        if live_nodes < 2:
            raise InputError(
                f"A graph needs at least 2 nodes that vary and are finite; there are {live_nodes}."
            )
        if self.q is not None and self.q >= live_nodes:
            raise InputError(
                f"--q is {self.q:,}, but each node has only {live_nodes - 1:,} others. Lower it."
            )
        return self.q or min(int(math.log(live_nodes)) + 1, live_nodes - 1)


@dataclass
class CutSettings:
    """Which forest edges are removed."""

    k: int | None = None
    split_above: float | None = None
    min_size: int | None = None

    def __post_init__(self) -> None:
        self.k = positive_int("--k", self.k)
        self.min_size = positive_int("--min-size", self.min_size)
        if self.split_above is None:
            return
        if self.k is not None:
            raise InputError("--k replaces the rule that --split-above tunes. Give only one.")
        self.split_above = real_number("--split-above", self.split_above, 0)
