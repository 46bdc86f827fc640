"""Modules as the last stage of `cluster` and of `recut`."""

from typing import Any

from mstknn._support.errors import InputError
from mstknn._support.notes import note
from mstknn._support.progress import Monitor, part_of
from mstknn.engine.budget import Budget, format_budget
from mstknn.engine.nodes.source import Nodes
from mstknn.modules.finding import find_modules, working_bytes
from mstknn.modules.levels import at_level
from mstknn.modules.summary import Modules
from mstknn.modules.vectors import Vectors


def vectors_of(nodes: Nodes, distance: dict[str, Any], threads: int) -> Vectors:
    """`distance` has a run's `metric` and `signed`. Modules need a correlation that centres."""
    metric = "pearson" if distance["metric"] == "cosine" else distance["metric"]
    return Vectors(nodes, metric, distance["signed"], threads)


def modules_within(
    budget: Budget, source: Vectors, count: int | None, monitor: Monitor, found: Modules | None
) -> Modules | None:
    """`count` modules, or as many as the data has. Those may have been `found` already.

    A finished search is never lost to this stage: what cannot be done is left with a note.
    """
    if count == 0:
        return None
    if found and count is None:
        return found
    needed = working_bytes(source.nodes, source.threads)
    if needed > budget.room()[1]:
        least = format_budget(needed + budget.spent())
        note(f'Skipped the modules, which need `memory="{least}"`. recut and report can add them.')
        return None
    with monitor.stage("modules") as update:
        share = 1 if count is None else 0.5
        found = found or find_modules(source, budget, part_of(update, 0, share))
        if count is None:
            return found
        try:
            return at_level(source, found, count, part_of(update, share, share))
        except InputError as error:
            note(f"Kept the {len(found.sizes):,} modules that the data has. {error}")
            return found
