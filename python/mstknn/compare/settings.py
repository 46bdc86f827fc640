"""The options of `compare`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mstknn._support import fields
from mstknn._support.groups import Resources, Seeded
from mstknn._support.messages import InputError
from mstknn._support.options import real_number, some_of, split_names, whole_number
from mstknn._support.settings import Settings
from mstknn.engine.settings import CutSettings, Distance, Hardware, Pairs
from mstknn.study.settings import Input, Knowledge, LoadSettings

PEERS = ("kmeans", "som", "click", "classic", "leiden", "hdbscan")
MOST_SOM_SIDE = 1000


def checked_homogeneity(name: str, value: Any) -> float:
    return real_number(name, value, 1e-6, 1 - 1e-6)


def grid_sides(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+) *x *(\d+)", text.lower())):
        raise InputError(f"Cannot read {text!r} as a grid. Write it like 2x5.")
    a, b = (whole_number("A grid's side", int(side), 1, MOST_SOM_SIDE) for side in match.groups())
    return a, b


def _methods(name: str, given: Any) -> tuple[str, ...]:
    return tuple(some_of(name, [word.replace("-", "") for word in split_names(given)], PEERS))


def _centres(name: str, given: Any) -> tuple[int, ...]:
    return tuple(whole_number(name, int(k) if k.isdecimal() else k, 1) for k in split_names(given))


def _grids(_: str, given: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys("{}x{}".format(*grid_sides(text)) for text in split_names(given)))


@dataclass(frozen=True, kw_only=True)
class Clustering(CutSettings):
    """The options of `cluster`. None leaves each to its default, or to a finished store."""

    PANEL = Distance.PANEL

    ops: str | Sequence[str] | None = fields.like(Pairs, "ops", None)
    metric: str | None = fields.like(
        Distance, "metric", None, help="The correlation that all methods use; by default spearman."
    )
    signed: bool | None = fields.like(Distance, "signed", None)


@dataclass(frozen=True, kw_only=True)
class Peers(Settings):
    """Which other methods run, and how."""

    PANEL = "Other methods"

    methods: str | Sequence[str] = fields.option(
        PEERS,
        "Those to run beside ours; or all, or none.",
        "A,B",
        check=_methods,
        repeats=True,
    )
    centres: int | str | Sequence[int | str] = fields.option(
        (5, 120),
        "How many clusters to ask of k-means. It is also asked for as many as we find.",
        "N,M",
        check=_centres,
        repeats=True,
    )
    grids: str | Sequence[str] = fields.option(
        ("2x5", "5x5"),
        "The sizes of the self-organising maps (SOM).",
        "AxB,CxD",
        check=_grids,
        repeats=True,
    )
    homogeneity: float | None = fields.option(
        None,
        "The mean correlation within a cluster that CLICK aims for; by default it is estimated.",
        "R",
        check=checked_homogeneity,
        shell_type=float,
    )
    labels: Any = fields.data(
        "Score these clusters too: a table of names and clusters, or a store. Repeatable.",
        repeats=True,
        python_help="Or a Run, a Series by row name, an array in row order, or a dict of those.",
    )


@dataclass(frozen=True, kw_only=True)
class _Known(Settings):
    PANEL = "What is known"

    truth: Any = fields.data("The true clusters, given like `labels`, to measure agreement with.")
    gene_sets: Any = fields.like(
        Knowledge,
        "gene_sets",
        help="Regulons, pathways or other sets of genes, to measure agreement with. Repeatable.",
    )


@dataclass(frozen=True, kw_only=True)
class _Limits(Resources):
    PANEL = Resources.PANEL

    device: str = fields.like(Hardware, "device")
    time_limit: float = fields.positive(600, "Stop a method after this many seconds.")
    memory: str | int | None = fields.option(
        None, "Stop a method that needs more, such as 2GiB; by default 60% of what is free.", "SIZE"
    )


@dataclass(frozen=True)
class CompareSettings(_Limits, Seeded, _Known, Peers, Clustering, LoadSettings):
    """Cluster your data with our method and with six others, and score them all alike."""

    VERB = "compare"
    WRITES = ("comparison.tsv", "labels.tsv", "comparison.svg")

    expression: Any = fields.like(
        Input,
        "expression",
        help="A matrix as cluster takes it, or a finished store, which is not clustered again.",
    )
