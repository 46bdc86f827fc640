"""The options of `cluster`, `knn_graph`, `recut`, `export` and `info`."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, MISSING, dataclass
from typing import Any

from mstknn._support import fields
from mstknn._support.groups import Resources
from mstknn._support.messages import InputError
from mstknn._support.options import one_of
from mstknn._support.settings import Settings
from mstknn.io.settings import Layers

METRICS = ("spearman", "pearson", "cosine")
OPERATORS = ("ratio", "sum", "difference", "product")  # In the core's order.


def _checked_metric(name: str, value: Any) -> str:
    if str(value).lower() in ("euclidean", "l2", "minkowski"):
        raise InputError(
            f"{name} cannot be {value}: the search is exact because it compares directions, and "
            "that distance also depends on the rows' lengths. For rows of equal length, cosine "
            "with `signed=True` gives the same neighbours."
        )
    return one_of(name, value, METRICS)


@dataclass(frozen=True, kw_only=True)
class Pairs(Settings):
    PANEL = "Graph"

    ops: str | Sequence[str] | None = fields.choices(
        (),
        "Add every pair of rows as a node: its ratio, sum, difference, product, or all.",
        OPERATORS,
    )


@dataclass(frozen=True, kw_only=True)
class Distance(Settings):
    PANEL = "Graph"

    metric: str = fields.option(
        "spearman",
        "The correlation r that makes the distance 1 - |r|. The cosine is one without centring.",
        "|".join(METRICS),
        check=_checked_metric,
    )
    signed: bool = fields.switch(
        "Use the distance 1 - r, so that profiles that mirror each other are far apart."
    )


@dataclass(frozen=True, kw_only=True)
class GraphSettings(Distance):
    """Which distance, and how many neighbours."""

    q: int | None = fields.whole(
        None, "How many nearest neighbours each node lists; by default ln(nodes) + 1.", short="-q"
    )

    def list_length(self, live_nodes: int) -> int:
        """The q of a graph on that many nodes."""
        if live_nodes < 2:
            raise InputError(
                f"A graph needs at least 2 nodes that vary and are finite; there are {live_nodes}."
            )
        if self.q is not None and self.q >= live_nodes:
            raise InputError(
                f"`q` is {self.q:,}, but each node has only {live_nodes - 1:,} others. Lower it."
            )
        return self.q or min(int(math.log(live_nodes)) + 1, live_nodes - 1)


@dataclass(frozen=True, kw_only=True)
class CutSettings(Settings):
    """Which forest edges are removed."""

    PANEL = "Cut"

    k: int | None = fields.whole(
        None,
        "Keep a link of the forest only if one of its nodes is among the other's N nearest. By "
        "default N adapts to each cluster's size.",
        short="-k",
    )
    split_above: float | None = fields.real(
        None, "Go on splitting clusters of more nodes than this; by default sqrt(nodes)."
    )
    min_size: int | None = fields.whole(
        None, "Join each cluster of fewer than N nodes to its nearest."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.k is not None and self.split_above is not None:
            raise InputError("`k` replaces the rule that `split_above` tunes. Give only one.")


@dataclass(frozen=True, kw_only=True)
class Level(Settings):
    PANEL = "Modules"

    modules: int | None = fields.whole(
        None,
        "Make this many modules: merge related ones and drop the smallest, or split the loosest. "
        "By default the data decides; 0 skips them.",
        0,
    )
    min_module_size: int | None = fields.whole(
        None, "The fewest rows in a module; by default 4. Probes of one gene count once.", 3
    )
    min_kme: float | None = fields.real(
        None,
        "The least |correlation| of a member with its module's profile; by default whatever beats "
        "chance.",
        most=1,
    )
    merge_at: float | None = fields.real(
        None,
        "Modules whose profiles correlate at least this well are merged; by default only those "
        "that the data does not tell apart.",
        most=1,
    )

    @property
    def asks_for_modules(self) -> bool:
        """Whether any of these options was given, so that modules must not be skipped."""
        given = self.modules, self.min_module_size, self.min_kme, self.merge_at
        return self.modules != 0 and any(value is not None for value in given)


@dataclass(frozen=True, kw_only=True)
class Memory(Settings):
    PANEL = "Resources"

    memory: Any = fields.option(
        None,
        "The most memory to use, such as 2GiB; by default 60% of what is available.",
        "SIZE",
        recorded=False,
        python_help="Only what the call adds is counted. A number is taken as bytes.",
    )


@dataclass(frozen=True, kw_only=True)
class Hardware(Memory, Resources):
    device: str = fields.option(
        "auto",
        "Where to compute: cpu, cuda (a GPU), cuda:0,1 (several), faiss, or auto, which takes a "
        "GPU for a large job if there is one.",
        "NAME",
    )


@dataclass(frozen=True)
class KnnGraphSettings(Hardware, Layers, Distance):
    X: Any = fields.python_only(
        MISSING,
        "A matrix whose rows are compared: a DataFrame, an AnnData, a sparse matrix, or a NumPy, "
        "CuPy or PyTorch array.",
    )
    q: int | None = fields.like(GraphSettings, "q")
    _: KW_ONLY
    progress: bool = fields.like(Resources, "progress", False)
