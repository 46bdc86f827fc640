"""`mstknn select`, whose output is a list and not a folder."""

from mstknn._support.settings import called_with
from mstknn._support.spelling import for_shell
from mstknn.selection.settings import SelectSettings


def select(settings: SelectSettings) -> None:
    """Choose the rows that tell cases from controls, as a list for `features`."""
    from mstknn import markers

    print(for_shell(called_with(markers.select, settings).summary()))
    if settings.out is not None:
        print(f"\nThe list is {settings.out}")
