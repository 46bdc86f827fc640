"""When a p-value would be circular, because the data has already been used to pose the question."""

from collections.abc import Collection, Iterable

from mstknn.io import Dataset
from mstknn.io.expression.profiles import PREFIX
from mstknn.io.text.cells import folded
from mstknn.io.text.tables import find_name
from mstknn.stats.samples import shared_samples


def check_derived(derived: Iterable[str], dataset: Dataset) -> None:
    """A mistyped name would leave its marker tested."""
    for name in derived:
        if not name.casefold().startswith(PREFIX):
            find_name(name, dataset.samples.columns, "`derived`: the sample table")


def why_derived(marker: str, derived: Collection[str]) -> str | None:
    """Why nothing about this marker can be tested, if so."""
    name = folded(marker)
    if name.startswith(PREFIX) or name in map(folded, derived):
        return f"{marker} counts as computed from the expression values themselves"
    return None


def why_selected(dataset: Dataset, independent: bool) -> str | None:
    """Why these rows may have been chosen by the outcome that they are tested on, if so."""
    if dataset.settings.get("features") is None or independent:
        return None
    if dataset.origin.chosen_with is None:
        return (
            "the listed features may have been chosen with these samples; use "
            '`null="all-rows"`, or `independent=True` if they were not'
        )
    if shared := shared_samples(dataset.origin.chosen_with, dataset.sample_ids):
        return f'{shared} of these samples also chose the features; use `null="all-rows"`'
    return None


def choosers(summaries: Iterable[dict]) -> list[str]:
    """Every sample that had a part in choosing a screen's hits."""
    ids = (id_ for s in summaries for id_ in (*s["sample_ids"], *s["other_choosers"]))
    return list(dict.fromkeys(ids))
