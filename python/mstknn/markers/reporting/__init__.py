"""The reports of a run, of a screen and of a validation.

findings    what was found, in words
figures     a marker against its best pair, against chance, and in its tree
overview    figures of the whole: overlap, cluster sizes, two runs
page        the sections, and the commands that repeat the work
validation  the report of chosen pairs in a second cohort
"""

from typing import Any

import pandas as pd

from mstknn._support.errors import InputError
from mstknn.markers.analysis import MarkerAnalysis, analyse
from mstknn.markers.validation import Validation
from mstknn.pages.page import Report


def report(result: Any, **options: Any) -> Report:
    """The report of a run or its store, which is first analysed with `options`.

    Also of what `analyse`, `mstknn.screen` or `validate` returned.
    """
    from mstknn.markers.reporting.page import analysis_report  # These load Matplotlib.
    from mstknn.markers.reporting.validation import validation_report

    if not isinstance(result, pd.DataFrame | MarkerAnalysis | Validation):
        return analysis_report(analyse(result, **options))
    if options:
        raise InputError(f"This result is finished. Give {min(options)} to the call that made it.")
    if isinstance(result, Validation):
        return validation_report(result)
    if isinstance(result, pd.DataFrame):
        return analysis_report(MarkerAnalysis.of_screen(result))
    return analysis_report(result)
