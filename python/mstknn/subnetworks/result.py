"""What an analysis of subnetworks returns."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import pandas as pd

from mstknn.genes.lists import GeneList, NamesGenes
from mstknn.pages.page import Caution, Report
from mstknn.pages.result import Result
from mstknn.subnetworks.inputs import Coverage
from mstknn.subnetworks.reporting.findings import cautions, findings
from mstknn.subnetworks.settings import SubnetworksSettings

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class CohortSummary:
    name: str
    controls: int
    cases: int
    classes: tuple[str, str]  # The control's name and the case's.
    coverage: Coverage
    may_be_preselected: bool  # Its rows are those of a list that does not say what chose it.


@dataclass(frozen=True, eq=False)
class Subnetworks(Result, NamesGenes):
    """The subnetworks of the first cohort, and how well they and other markers classify.

    Attributes
    ----------
    markers : DataFrame
        A row for each subnetwork, best first. This is the main `table`.
    genes : DataFrame
        A row for each of their genes.
    edges : DataFrame
        The interactions within subnetworks.
    activity : DataFrame
        Subnetworks by samples. The higher a value, the more the sample is like a case.
    enrichment : DataFrame or None
        The gene sets that each subnetwork is enriched in, if any were given.
    all_markers : DataFrame
        The markers of every type, theta and cohort.
    power : DataFrame
        The mean power (absolute t) of the best markers of each type.
    auc, folds, errors : DataFrame
        On held-out samples: the mean AUC, that of each fold, and the error at each true-positive
        rate. They are empty without folds.
    overlap : DataFrame
        The genes that both cohorts chose. It is empty without a second cohort.
    cohorts : list
        Each cohort's name, classes and share of the network.
    network : str
        The network's name.
    chosen : GeneList
        The subnetworks' rows of the matrix, and those that they were chosen from.
    settings : SubnetworksSettings
        The options of the call.

    Examples
    --------
    >>> study = mstknn.subnetworks.planted_study(genes=60)
    >>> found = mstknn.subnetworks.subnetworks(
    ...     study.expression, study.samples, label="class", case="case", network=study.network,
    ...     max_markers=2, baselines="none", folds=0,
    ... )
    >>> found.activity.shape
    (2, 80)
    """

    markers: pd.DataFrame
    genes: pd.DataFrame
    edges: pd.DataFrame
    activity: pd.DataFrame
    enrichment: pd.DataFrame | None
    all_markers: pd.DataFrame
    power: pd.DataFrame
    auc: pd.DataFrame
    folds: pd.DataFrame
    errors: pd.DataFrame
    overlap: pd.DataFrame
    cohorts: list[CohortSummary]
    network: str
    chosen: GeneList
    settings: SubnetworksSettings

    @property
    def table(self) -> pd.DataFrame:
        """The subnetworks, best first."""
        return self.markers

    def gene_lists(self) -> list[GeneList]:
        """The genes of all subnetworks, with what an analysis of them should know."""
        return [replace(self.chosen, cautions=list(cautions(self)))]

    def findings(self) -> list[str | Caution]:
        """What was found, verdict first."""
        return list(findings(self))

    def report(self) -> Report:
        """The findings with their tables, figures and GraphML."""
        from mstknn.subnetworks.reporting.page import report

        return report(self)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The held-out AUC of each type of marker or, without folds, the best subnetwork."""
        from mstknn.pages.figures import plotted
        from mstknn.subnetworks.reporting.figures import draw_main

        return plotted(lambda axes: draw_main(axes, self), ax)
