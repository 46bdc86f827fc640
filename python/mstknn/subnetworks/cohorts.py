"""The one or two cohorts of an analysis, refused if they would give a misleading result."""

from mstknn._support.errors import InputError
from mstknn._support.notes import counted
from mstknn._support.settings import Settings
from mstknn._support.spelling import NO_VALUE, respelled
from mstknn.io.settings import Layout
from mstknn.io.text.cells import folded
from mstknn.study.cohort import Cohort, read_cohort
from mstknn.study.logs import not_logged
from mstknn.subnetworks.settings import SecondCohort, SubnetworksSettings


def read_cohorts(settings: SubnetworksSettings) -> list[Cohort]:
    first = _read(settings)
    seen = set(map(folded, first.chosen_with or ())) & set(map(folded, first.sample_ids))
    if seen and settings.folds != 0:
        raise InputError(
            f"The list of `features` was chosen with {counted(len(seen), 'sample')} of this "
            "cohort, so those cannot be held out. Leave it out, or skip the test with `folds=0`."
        )
    if settings.second is None:
        return [first]
    try:
        return [first, _read(settings.second_cohort())]
    except InputError as error:
        message = f"In the second cohort: {respelled(str(error), _of_second)}"
        if any(name in error.parameters for name, *_ in Layout.options()):
            message += " That option is for the first cohort alone, so save this as a plain matrix."
        raise InputError(message) from error


def _read(settings: Settings) -> Cohort:
    cohort = read_cohort(settings, expects_logs=False)
    if not cohort.is_logged and cohort.settings["transform"] != "none":
        raise not_logged(cohort, "Subnetworks model each gene as a Gaussian, which suits logs")
    return cohort


def _of_second(name: str, value: object) -> str:
    own = f"second_{name}" if hasattr(SecondCohort, f"second_{name}") else name
    return f"`{own}`" if value is NO_VALUE else f"`{own}={value!r}`"
