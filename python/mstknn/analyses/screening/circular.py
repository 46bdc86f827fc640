"""When a p-value would be circular, because the data has already been used to pose the question."""

import os
from collections.abc import Collection, Sequence
from typing import Any

from mstknn.io.choice import choosing_samples


def why_derived(marker: str, derived: Collection[str]) -> str | None:
    """Why nothing about this marker can be tested, if so."""
    name = marker.casefold()
    if name.startswith("jsd_") or name in {given.casefold() for given in derived}:
        return f"{marker} counts as computed from the expression values themselves"
    return None


def why_selected(features: Any, sample_ids: Sequence[str], independent: bool) -> str | None:
    """Why these rows may have been chosen by the outcome that they are tested on, if so."""
    if features is None or independent:
        return None
    choosers = choosing_samples(features) if isinstance(features, str | os.PathLike) else None
    if choosers is None:
        return (
            "the listed features may have been chosen with these samples; use --null all-rows, "
            "or --independent if they were not"
        )
    if shared := {name.casefold() for name in choosers} & {name.casefold() for name in sample_ids}:
        return f"{len(shared)} of these samples also chose the features; use --null all-rows"
    return None
