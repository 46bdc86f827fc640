"""What decides a search, checked once."""

from collections.abc import Sequence
from dataclasses import dataclass

from mstknn._support.errors import InputError
from mstknn._support.options import one_of, positive_number, split_names, whole_number
from mstknn._support.spelling import flag

KINDS = ("community", "subgraph", "tree", "neighbourhood", "path")
DIRECTIONS = ("forward", "backward")
FILTERS = {"calibrated": 0.05, "holm": 1e-5, "none": 1.0}  # With the default largest p of each.
MAX_NODE_P = 0.25  # Beyond it, most of a graph is open and every root reaches the same tree.


@dataclass(frozen=True)
class Query:
    """Where to search from, how far, and what to keep."""

    nodes: Sequence[str] = ()  # Ids or names. With none, they are chosen from the pathways.
    independent: bool = False  # Whether `nodes` were chosen without these data.
    node_p: float = 0.05
    pathway_p: float = 0.01
    direction: str = "forward"
    min_size: int = 5
    paths_per_root: int = 10  # That are listed.
    filter: str = "calibrated"
    max_p: float | None = None

    def __post_init__(self) -> None:
        nodes = split_names(self.nodes) if isinstance(self.nodes, str) else map(str, self.nodes)
        object.__setattr__(self, "nodes", tuple(nodes))  # Queries are the keys of caches.
        positive_number("--node-p", self.node_p, MAX_NODE_P)
        positive_number("--pathway-p", self.pathway_p, 1)
        whole_number("--min-size", self.min_size, 2, 100_000)
        whole_number("--paths-per-root", self.paths_per_root, 0, 1000)
        for name, choices in ("direction", DIRECTIONS), ("filter", FILTERS):
            object.__setattr__(self, name, one_of(flag(name), getattr(self, name), choices))
        if self.independent and not self.nodes:
            raise InputError("--independent speaks of the nodes of interest. Name them by --nodes.")
        positive_number("--max-p", self.largest_p, 1)

    @property
    def column(self) -> str:
        """That of the p-value which must pass."""
        return "p" if self.filter == "none" else f"{self.filter}_p"

    @property
    def largest_p(self) -> float:
        return FILTERS[self.filter] if self.max_p is None else self.max_p
