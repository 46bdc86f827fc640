"""What a search for discriminant pathways finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import listing
from mstknn.discriminant.comparing import NetworkMethod
from mstknn.discriminant.reporting import contents
from mstknn.discriminant.settings import DiscriminantSettings
from mstknn.enrichment import Enrichment
from mstknn.genes.lists import GeneList, NamesGenes
from mstknn.pages.page import Caution, Report
from mstknn.pages.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from mstknn.signatures import Signature


@dataclass(frozen=True)
class Pathway:
    """A term's measured features, which are the nodes of its networks."""

    term: str
    source: str
    features: list[str]
    names: list[str]
    in_signature: np.ndarray
    values: np.ndarray  # Samples by features, alike in level and spread in both classes.


@dataclass(frozen=True, repr=False)
class Discriminant(Result, NamesGenes):
    """Pathways, ranked by how much their co-expression differs between two classes.

    Attributes
    ----------
    pathways : DataFrame
        Largest `distance` first, with `null_mean`, `p` and `adjusted_p`.
    degrees : DataFrame
        How strongly each feature of the signature is linked in each pathway and class.
    curves : DataFrame
        Each pathway's distance and densities at each threshold.
    threshold : float
        The weight above which two nodes are linked; NaN if there is no pathway.
    null : (permutations, pathways) array
        The distances with shuffled classes.
    relabellings : int
        How many of those shuffles differ.
    members : list of Pathway
        The nodes and values of each row of `pathways`.
    left_out : DataFrame
        The terms with too few or too many nodes.
    signature : Signature or None
        None if the features were given as a list or a folder.
    listed : GeneList
        The signature's features, with what they were chosen from.
    enrichment : Enrichment
        The signature's terms.
    method : NetworkMethod
        How networks were made and compared.
    is_case : array of bool
        The class of each sample.
    classes : (str, str)
        The names of the control and the case.
    settings : DiscriminantSettings
        The options of the call.

    Examples
    --------
    >>> study, sets = mstknn.discriminant.example_study()
    >>> found = mstknn.discriminant.discriminant(
    ...     study, label="class", case="case", gene_sets=sets,
    ...     signature=sets["P01"][:5] + sets["P02"][:5], permutations=39,
    ... )
    >>> controls, cases = found.networks("P01")
    >>> bool(controls.sum().sum() > cases.sum().sum())
    True
    """

    pathways: pd.DataFrame
    degrees: pd.DataFrame
    curves: pd.DataFrame
    threshold: float
    null: np.ndarray
    relabellings: int
    members: list[Pathway]
    left_out: pd.DataFrame
    signature: "Signature | None"
    listed: GeneList
    enrichment: Enrichment
    method: NetworkMethod
    is_case: np.ndarray
    classes: tuple[str, str]
    settings: DiscriminantSettings

    @property
    def table(self) -> pd.DataFrame:
        """The pathways, largest distance first."""
        return self.pathways

    def gene_lists(self) -> Sequence[GeneList]:
        return [self.listed]

    def findings(self) -> Sequence[str | Caution]:
        return contents.findings(self)

    def report(self) -> Report:
        return contents.page(self)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw each pathway's distance beside those of the shuffles."""
        from mstknn.discriminant.reporting.figures import draw_ranking
        from mstknn.pages.figures import plotted

        return plotted(lambda axes: draw_ranking(axes, self), ax)

    def networks(self, term: str | int) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The controls' and the cases' weights, 0 where there is no edge, by term or by row."""
        found = [own for row, own in enumerate(self.members) if term in (row, own.term)]
        if not found:
            raise InputError(f"{term!r} is no pathway. Choose from: {listing(self.pathways.term)}.")
        names = pd.Index(found[0].names)
        control, case = (
            pd.DataFrame(weights * (weights > self.threshold), names, names)
            for weights in self.method.networks(found[0].values, self.is_case)
        )
        return control, case

    def __repr__(self) -> str:
        return f"<Discriminant: {len(self.pathways):,} pathways, threshold {self.threshold:g}>"


def report(result: Discriminant) -> Report:
    """The findings, tables and figures of a result.

    Parameters
    ----------
    result : Discriminant
        What `discriminant` returned.

    Returns
    -------
    Report
        With `tables`, `figures`, `summary()` and `write(folder)`.

    Examples
    --------
    >>> study, sets = mstknn.discriminant.example_study()
    >>> found = mstknn.discriminant.discriminant(
    ...     study, label="class", case="case", gene_sets=sets,
    ...     signature=sets["P01"][:5] + sets["P02"][:5], permutations=39,
    ... )
    >>> mstknn.discriminant.report(found).title
    'Discriminant pathways: case against control'
    """
    return result.report()
