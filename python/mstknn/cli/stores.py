"""The verbs that read a store: `info`, `recut` and `export`."""

from dataclasses import MISSING, dataclass, replace
from pathlib import Path

import mstknn
from mstknn._support import fields
from mstknn._support.settings import called_with
from mstknn.cli.cluster import print_findings
from mstknn.clustering.settings import ExportSettings, InfoSettings, RecutSettings


def info(settings: InfoSettings) -> None:
    """Describe a store: its input, settings and clusters."""
    from mstknn._support.progress import Monitor
    from mstknn.clustering.summary import describe

    with mstknn.open(settings.run) as run:
        print(describe(run), flush=True)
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
