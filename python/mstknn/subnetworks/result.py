"""What an analysis of subnetworks returns."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from mstknn.subnetworks.inputs import Coverage


@dataclass(frozen=True)
class CohortSummary:
    name: str
    controls: int
    cases: int
    classes: tuple[str, str]  # The control's name and the case's.
    coverage: Coverage


@dataclass(frozen=True)
class Subnetworks:
    """The first cohort's markers, and how they compare. docs/subnetworks.md lists the columns."""

    markers: pd.DataFrame  # A row a marker, best first.
    genes: pd.DataFrame  # A row for each of their genes.
    edges: pd.DataFrame  # The interactions within markers.
    activity: pd.DataFrame  # Markers by samples.
    enrichment: pd.DataFrame | None  # None without gene sets.
    all_markers: pd.DataFrame  # Of every type, theta and cohort.
    power: pd.DataFrame  # The mean of the top K.
    auc: pd.DataFrame  # This and the next two are empty without folds.
    folds: pd.DataFrame
    errors: pd.DataFrame  # Against the true-positive rate.
    overlap: pd.DataFrame  # Empty without a second cohort.
    cohorts: list[CohortSummary]
    network: str
    settings: dict[str, Any]  # The call's arguments, with data in memory replaced by its type.
