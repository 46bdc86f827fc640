"""`mstknn cluster`."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import mstknn
from mstknn._support.errors import InputError, import_extra
from mstknn.cli import groups, inputs, options

if TYPE_CHECKING:
    from mstknn.engine.run import Run


@groups.takes(groups.READING)
def cluster(
    expression: inputs.Expression,
    samples: inputs.Samples = None,
    markers: inputs.Markers = None,
    jsd: inputs.Jsd = None,
    keep_profiles: inputs.KeepProfiles = False,
    ops: options.Ops = None,
    metric: options.Metric = "spearman",
    signed: options.Signed = False,
    q: options.Q = None,
    k: options.K = None,
    split_above: options.SplitAbove = None,
    min_size: options.MinSize = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    memory: options.Memory = None,
    scratch: options.Scratch = None,
    scheduler: options.Scheduler = None,
    out: options.Out = Path("run.h5"),
    force: options.Force = False,
    dry_run: Annotated[
        bool, options.option("Output", "--dry-run", None, "Only print the plan.")
    ] = False,
    progress: options.Progress = True,
    **shared: Any,
) -> None:
    """Cluster rows, markers and pairs of rows. Repeat an interrupted command to resume it."""
    arguments = groups.flat(locals())  # The options have the names of mstknn.cluster's.
    from mstknn.engine.budget import Budget

    arguments["memory"] = Budget.of_process(memory)
    with _connect(arguments.pop("scheduler")) as client:
        result = mstknn.cluster(**arguments, client=client)
    if dry_run:
        print(result)
        return
    with result as run:
        print_findings(run)


def print_findings(run: "Run") -> None:
    from mstknn.engine.summary import describe, describe_marker

    print(describe(run), flush=True)
    for marker in run.markers:
        print(f"\n{describe_marker(run, marker)}", flush=True)


def _connect(scheduler: str | None) -> AbstractContextManager[Any]:
    if scheduler is None:
        return nullcontext()
    distributed = import_extra("distributed", "dask", "--scheduler")
    try:
        client: AbstractContextManager[Any] = distributed.Client(scheduler)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from error
    return client
