"""The verbs that make or read a store: `cluster`, `info`, `recut` and `export`."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import MISSING, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mstknn
from mstknn._support import fields
from mstknn._support.messages import InputError, import_extra
from mstknn._support.paths import FilePath
from mstknn._support.settings import called_with
from mstknn._support.text import format_table, printable
from mstknn.clustering.settings import ClusterSettings, ExportSettings, InfoSettings, RecutSettings

if TYPE_CHECKING:
    from mstknn.clustering.run import Run


@dataclass(frozen=True, kw_only=True)
class ClusterCommand(ClusterSettings):
    out: FilePath | None = fields.like(ClusterSettings, "out", Path("run.h5"))
    scheduler: str | None = fields.option(
        None, "Search on the Dask cluster at this address.", "ADDRESS", recorded=False
    )


def cluster(settings: ClusterCommand) -> None:
    """Cluster rows, markers and pairs of rows. Repeat an interrupted command to resume it."""
    from mstknn.engine.budget import Budget

    budget = Budget.of_process(settings.memory)
    with _connect(settings.scheduler) as client:
        result = called_with(mstknn.cluster, replace(settings, memory=budget, client=client))
    if isinstance(result, str):
        print(result)
        return
    with result as run:
        print_findings(run)


def info(settings: InfoSettings) -> None:
    """Describe a store: its input, settings and clusters."""
    from mstknn._support.progress import Monitor
    from mstknn.clustering.summary import describe

    with mstknn.open(settings.run) as run:
        print(describe(run.store, run.node_names), flush=True)
        if not settings.verify:
            return
        with Monitor(visible=True).stage("verify") as update:
            run.store.verify(update)
        if run.store.has_checksums:
            print("Verified  every checksum matches")
        else:
            print("Verified  its parts fit together; stores before 0.3.0 have no checksums")


@dataclass(frozen=True, kw_only=True)
class RecutCommand(RecutSettings):
    out: Path = fields.option(
        MISSING, "The new store to write.", "FILE", shell_type=Path, short="-o"
    )


def recut(settings: RecutCommand) -> None:
    """Make smaller or larger clusters or modules, in a new store, with no new search."""
    from mstknn.engine.budget import Budget

    budget = Budget.of_process(settings.memory)
    with mstknn.open(settings.run) as run:
        result = called_with(mstknn.Run.recut, replace(settings, run=run, memory=budget))
    with result:
        print_findings(result)


def export(settings: ExportSettings) -> None:
    """Write clusters and modules as a table, as GraphML for Cytoscape, or as GMT gene sets."""
    from mstknn.engine.budget import Budget

    called_with(mstknn.export, replace(settings, memory=Budget.of_process(settings.memory)))


def print_findings(run: "Run") -> None:
    """The run, its largest modules, and for each marker the closest nodes and its cluster."""
    from mstknn.clustering.summary import SHOWN_ROWS, describe, leading_modules, with_coding

    print(describe(run.store, run.node_names), flush=True)
    for title, modules in leading_modules(run.store, run.node_names).items():
        print(f"\n{title}\n{format_table(modules)}", flush=True)
    for marker in run.markers:
        print(f"\nMost correlated with {printable(with_coding(marker, run.study().settings))}")
        print(format_table(run.top(marker, SHOWN_ROWS)), flush=True)
        number = run.labels[run.id_of(marker)]
        size = len(run.members(number))
        shown = f", the {SHOWN_ROWS} most correlated" if size > SHOWN_ROWS else ""
        print(f"\nCluster {number}, which holds {printable(marker)}: {size:,} nodes{shown}")
        print(format_table(run.cluster_of(marker, SHOWN_ROWS).drop(columns="cluster")), flush=True)


def _connect(scheduler: str | None) -> AbstractContextManager[Any]:
    if scheduler is None:
        return nullcontext()
    distributed = import_extra("distributed", "dask", "`scheduler`")
    try:
        client: AbstractContextManager[Any] = distributed.Client(scheduler)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from error
    return client
