"""`mstknn cluster`."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mstknn
from mstknn._support import fields
from mstknn._support.errors import InputError, import_extra
from mstknn._support.paths import FilePath
from mstknn._support.settings import called_with
from mstknn.clustering.settings import ClusterSettings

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


def print_findings(run: "Run") -> None:
    from mstknn.clustering.summary import describe, describe_marker, describe_modules

    print(describe(run), flush=True)
    if run.store.has_modules and run.n_modules:
        print(f"\n{describe_modules(run)}", flush=True)
    for marker in run.markers:
        print(f"\n{describe_marker(run, marker)}", flush=True)


def _connect(scheduler: str | None) -> AbstractContextManager[Any]:
    if scheduler is None:
        return nullcontext()
    distributed = import_extra("distributed", "dask", "`scheduler`")
    try:
        client: AbstractContextManager[Any] = distributed.Client(scheduler)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from error
    return client
