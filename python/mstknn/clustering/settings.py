"""The options of `cluster`, `recut`, `export` and `info`."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, MISSING, dataclass
from pathlib import Path
from typing import Any

from mstknn._support import fields
from mstknn._support.groups import Resources
from mstknn._support.paths import FilePath
from mstknn._support.settings import Settings
from mstknn.engine.settings import CutSettings, GraphSettings, Hardware, Level, Memory, Pairs
from mstknn.study.settings import Covariates, LoadSettings, Subjects

TABLES = ("clusters", "modules", "profiles", "forest", "graph")


@dataclass(frozen=True, kw_only=True)
class OutputFile(Settings):
    PANEL = "Output"

    out: FilePath | None = fields.data(
        "The store to write: an HDF5 file with the graph, the clusters and the modules.",
        short="-o",
        recorded=False,
        python_help="By default it is temporary, and closing the run deletes it.",
    )
    force: bool = fields.switch("Replace the output if it exists.", recorded=False)


@dataclass(frozen=True, kw_only=True)
class ClusterSettings(
    OutputFile,
    Hardware,
    Level,
    CutSettings,
    GraphSettings,
    Pairs,
    Subjects,
    Covariates,
    LoadSettings,
):
    """Cluster rows, markers and pairs of rows. Repeat an interrupted command to resume it."""

    VERB = "cluster"
    PANEL = "Resources"

    graph: bool = fields.switch(
        "Keep each node's neighbours. Without them the store is about a fifth of the size, and "
        "still has the forest, clusters and modules.",
        True,
    )
    scratch: FilePath | None = fields.data(
        "The folder for working files; by default that of the store.", "DIR", recorded=False
    )
    client: Any = fields.python_only(
        None, "A dask.distributed.Client whose workers do the search.", recorded=False
    )
    dry_run: bool = fields.switch(
        "Only say what memory, disk and device the run would take.",
        recorded=False,
        python_help="That text is returned in place of a Run.",
    )


@dataclass(frozen=True)
class Stored(Settings):
    run: Any = fields.argument("The file that mstknn cluster wrote.", "STORE")


@dataclass(frozen=True, kw_only=True)
class InfoSettings(Stored):
    verify: bool = fields.switch("Also read the whole file, to check that none of it is damaged.")


@dataclass(frozen=True, kw_only=True)
class RecutSettings(OutputFile, Memory, Level, CutSettings, Stored):
    PANEL = "Resources"

    progress: bool = fields.like(Resources, "progress", help="Show the time left.")


@dataclass(frozen=True, kw_only=True)
class Selection(Settings):
    PANEL = "Selection"

    table: str | None = fields.choice(
        None,
        "What a .tsv or .csv file holds: each node's cluster and module (the default), a line for "
        "each module, the modules' profiles, the links of the forest, or each node's neighbours. "
        "A .gmt file holds clusters or modules.",
        TABLES,
    )
    cluster: str | int | Iterable[str | int] = fields.option(
        (),
        "Write only this cluster: its number, or a marker, gene or pair in it. Repeatable.",
        "N|NAME",
        repeats=True,
    )
    cluster_of: str | int | Iterable[str | int] = fields.option(
        (),
        "Write only the cluster that holds this node. Here a number is a node's id. Repeatable.",
        "NODE",
        repeats=True,
    )
    module: str | int | Iterable[str | int] = fields.option(
        (),
        "Write only this module: its number, or a gene or pair in it. Repeatable.",
        "N|NAME",
        repeats=True,
    )
    genes: bool = fields.switch(
        "In a .gmt file, list the genes that each set is made of, as GSEA needs, and not its nodes."
    )


@dataclass(frozen=True)
class ExportSettings(Memory, Selection, Stored):
    PANEL = "Output"

    out: FilePath = fields.option(
        MISSING,
        "The file to write. End its name with .tsv, .csv, .graphml or .gmt, and add .gz to "
        "compress it.",
        "FILE",
        shell_type=Path,
        short="-o",
        recorded=False,
    )
    _: KW_ONLY
    force: bool = fields.like(OutputFile, "force")
    progress: bool = fields.like(RecutSettings, "progress")
