"""Which methods run, with which settings."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from mstknn._support.errors import InputError, import_extra
from mstknn._support.options import some_of, split_names, whole_number
from mstknn.compare.centres import MOST_SOM_SIDE, kmeans_solver
from mstknn.compare.click_method import checked_homogeneity, click_bytes

OURS = "EM-MSTkNN"
PEERS = ("kmeans", "som", "click", "classic")
_HOME = "mstknn.compare"


@dataclass(frozen=True)
class Method:
    name: str
    function: str | None  # Its full name; None for EM-MSTkNN.
    options: dict[str, Any] = field(default_factory=dict)
    libraries: tuple[str, ...] = ()
    needed_bytes: int = 0  # What it is known to need at the least.
    problem: str = ""  # Why it cannot run.
    remark: str = ""


@dataclass(frozen=True)
class Peers:
    """The checked options for the other methods."""

    methods: list[str]
    centres: list[int]
    grids: list[tuple[int, int]]
    homogeneity: float | None

    @classmethod
    def parse(cls, methods: Any, centres: Any, grids: Any, homogeneity: Any) -> "Peers":
        names = [word.replace("-", "") for word in split_names(methods)]
        counts = [int(word) if word.isdecimal() else word for word in split_names(centres)]
        return cls(
            some_of("--methods", names, PEERS),
            [whole_number("--centres", count, 1) for count in counts],
            list(dict.fromkeys(map(_grid, split_names(grids)))),
            checked_homogeneity(homogeneity),
        )

    def lined_up(self, rows: int, our_count: int | None, seed: int) -> Iterator[Method]:
        """The runs for that many rows. `our_count` is None if EM-MSTkNN did not finish."""
        counts = dict.fromkeys([*self.centres, *filter(None, [our_count])])
        for k in counts if "kmeans" in self.methods else ():
            solver = kmeans_solver(rows, k)
            remarks = ["our cluster count"] * (k == our_count)
            remarks += [solver] * (solver != "scikit-learn")
            yield Method(
                f"k-means, k={k}",
                f"{_HOME}.centres.kmeans",
                {"k": k, "seed": seed},
                ("faiss" if solver == "FAISS" else "sklearn.cluster",),
                problem=f"skipped: there are only {rows:,} rows" * (k > rows),
                remark="; ".join(remarks),
            )
        for grid in self.grids if "som" in self.methods else ():
            name, options = f"SOM, {grid[0]}x{grid[1]}", {"grid": grid, "seed": seed}
            yield Method(
                name, f"{_HOME}.centres.som", options, ("minisom",), problem=_som_problem()
            )
        if "click" in self.methods:
            target = {"homogeneity": self.homogeneity}
            yield Method(
                "CLICK", f"{_HOME}.click_method.click", target, needed_bytes=click_bytes(rows)
            )
        if "classic" in self.methods:
            function = f"{_HOME}.classic.classic_mstknn"
            yield Method("classic MSTkNN", function, libraries=("scipy.sparse.csgraph",))


def _grid(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+) *x *(\d+)", text.lower())):
        raise InputError(f"Cannot read {text!r} as a grid. Write it like 2x5.")
    a, b = (whole_number("A grid's side", int(side), 1, MOST_SOM_SIDE) for side in match.groups())
    return a, b


def _som_problem() -> str:
    try:
        import_extra("minisom", "compare", "SOM")
    except InputError as error:
        return f"skipped: {error}"
    return ""
