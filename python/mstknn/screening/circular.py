"""When a p-value would be circular, because the data has already been used to pose the question."""

from collections.abc import Collection, Iterable

from mstknn.io.text.cells import folded
from mstknn.io.text.tables import find_name
from mstknn.screening.settings import Screening
from mstknn.stats.samples import shared_samples
from mstknn.study.profiles import PREFIX
from mstknn.study.study import Study


def check_derived(derived: Iterable[str], dataset: Study) -> None:
    """A mistyped name would leave its marker tested."""
    for name in derived:
        if not name.casefold().startswith(PREFIX):
            find_name(
                name,
                dataset.samples.columns.union(dataset.markers.columns),
                "`derived`: the sample table",
            )


def why_derived(marker: str, derived: Collection[str]) -> str | None:
    """Why nothing about this marker can be tested, if so."""
    name = folded(marker)
    if name.startswith(PREFIX) or not {name, name.partition("=")[0]}.isdisjoint(
        map(folded, derived)
    ):
        return f"{marker} counts as computed from the expression values themselves"
    return None


def why_selected(dataset: Study, independent: bool) -> str | None:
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


def takes_all_rows(dataset: Study, settings: Screening) -> bool:
    """Whether shuffles look for their best in more rows than the dataset's."""
    return settings.null == "all-rows" and dataset.settings.get("features") is not None


def why_withheld(marker: str, dataset: Study, settings: Screening) -> str | None:
    """Why a marker gets no p-values, if so."""
    is_allowed_for = settings.independent or takes_all_rows(dataset, settings)
    return why_derived(marker, settings.derived) or why_selected(dataset, is_allowed_for)
