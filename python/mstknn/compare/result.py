"""What `compare` finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mstknn.compare.limits import Limits
from mstknn.compare.reporting import page
from mstknn.compare.settings import CompareSettings
from mstknn.engine.nodes.names import Names
from mstknn.pages.page import Caution, Report
from mstknn.pages.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class Comparison(Result):
    """How each method of clustering did.

    Attributes
    ----------
    table : DataFrame
        A row for each method, best first: by `ARI` with known labels, by `agreement` with gene
        sets, and otherwise by the homogeneity `Havg`.
    labels : dict of arrays
        For each method that finished, the cluster of every node, or -1 for none.
    names : Names
        `names.of(ids)` names the nodes.
    source : str
        The name of the matrix.
    samples, live_nodes : int
        How many samples there are, and how many nodes that vary and are finite.
    known_nodes, known_sets : int
        How many nodes `ARI` rests on, and how many gene sets `agreement`.
    distance : str
        The correlation that every method used, in words.
    limits : Limits
        The seconds and bytes that each method had.
    settings : CompareSettings
        The options of the call.

    Examples
    --------
    >>> X, truth = mstknn.compare.planted_clusters([30, 20])
    >>> found = mstknn.compare.compare(X, methods="click")
    >>> mstknn.compare.adjusted_rand(found.labels["CLICK"], truth)
    1.0
    """

    table: pd.DataFrame
    labels: dict[str, np.ndarray]
    names: Names
    source: str
    samples: int
    live_nodes: int
    known_nodes: int
    known_sets: int
    distance: str
    limits: Limits
    settings: CompareSettings

    def findings(self) -> Sequence[str | Caution]:
        return list(page.findings(self))

    def summary(self) -> str:
        """The verdict, the table, and the other findings."""
        verdict, _, rest = super().summary().partition("\n")
        return f"{verdict}\n\n{page.table_text(self)}\n\n{rest}"

    def report(self) -> Report:
        return page.page(self)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw a bar for each method, of the score by which the table is ordered."""
        from mstknn.compare.reporting.figure import draw_leading_score
        from mstknn.pages.figures import plotted

        return plotted(lambda axes: draw_leading_score(axes, self.table), ax)

    def __repr__(self) -> str:
        return f"<Comparison of {len(self.table)} methods on {self.source}>"


def report(result: Comparison) -> Report:
    """The findings, table and figure of a comparison.

    Parameters
    ----------
    result : Comparison
        What `compare` returned.

    Returns
    -------
    Report
        With `tables`, `figures`, `summary()` and `write(folder)`.

    Examples
    --------
    >>> X, _ = mstknn.compare.planted_clusters([30, 20])
    >>> with mstknn.cluster(X) as run:
    ...     found = mstknn.compare.compare(run, methods="none")
    >>> list(mstknn.compare.report(found).tables)
    ['comparison', 'labels']
    """
    return result.report()
