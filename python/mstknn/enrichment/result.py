"""What `enrich` and `integrate` find."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from mstknn._support.notes import counted, listing
from mstknn.enrichment.reporting import enrichment, integration
from mstknn.enrichment.settings import EnrichSettings, IntegrateSettings
from mstknn.io import GeneSets, Ontology
from mstknn.pages.page import Caution, Report
from mstknn.pages.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Genes = dict[str, tuple[str, ...]]  # Those of each feature.


@dataclass(frozen=True, repr=False)
class Enrichment(Result):
    """The terms that hold more of a list's genes than chance would.

    Attributes
    ----------
    name : str
        What the findings call the list.
    terms : DataFrame
        Every term that was tested, smallest `p` first, with `overlap`, `expected`, `adjusted_p`,
        `genes` and the flag `enriched`.
    features : list of str
        The ids of the list that are in the background.
    genes : dict
        For each source of gene sets, the genes of each id of the background.
    sources : list of GeneSets
        The gene sets, after the ontology has passed genes up to broader terms.
    ontology : Ontology or None
        How the terms are related.
    against_genome : bool
        Whether the background was every known gene.
    cautions : list of str
        The doubts that the list brought from the analysis that chose it.
    settings : EnrichSettings
        The options of the call.

    Examples
    --------
    >>> genes = [f"G{number}" for number in range(100)]
    >>> sets = {"first": genes[:10], "second": genes[10:20]}
    >>> found = mstknn.enrichment.enrich(genes[:6], sets, background=genes)
    >>> found
    <Enrichment of the list: 1 of 2 terms>
    >>> found.table[["term", "overlap", "size"]]
        term  overlap  size
    0  first        6    10
    """

    name: str
    terms: pd.DataFrame
    features: list[str]
    genes: dict[str, Genes]
    sources: list[GeneSets]
    ontology: Ontology | None
    against_genome: bool
    cautions: list[str]
    settings: EnrichSettings

    @property
    def enriched(self) -> pd.DataFrame:
        """The rows of `terms` that are enriched."""
        return self.terms[self.terms["enriched"]].drop(columns="enriched").reset_index(drop=True)

    @property
    def table(self) -> pd.DataFrame:
        """The enriched terms, smallest p first."""
        return self.enriched

    def findings(self) -> Sequence[str | Caution]:
        return enrichment.findings(self)

    def report(self) -> Report:
        return enrichment.page(self)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the best terms as bars."""
        from mstknn.enrichment.reporting.figures import draw_terms
        from mstknn.pages.figures import plotted

        return plotted(lambda axes: draw_terms(axes, self), ax)

    def __repr__(self) -> str:
        return f"<Enrichment of {self.name}: {len(self.enriched):,} of {len(self.terms):,} terms>"


@dataclass(frozen=True, repr=False)
class Integration(Result):
    """What the lists of several studies share.

    Attributes
    ----------
    studies : dict of Enrichment
        Each study by itself, by name.
    terms : DataFrame
        The terms that hold a gene of any list, most widely shared first.
    genes : DataFrame
        The genes of any list, most widely shared first.
    overlaps : DataFrame
        The shared genes and terms of each two studies.
    links : DataFrame
        A row for each `term`, `gene` of it, and `study` that chose the gene.
    hit_by_chance : float
        How many terms would hold a gene of every list, were the lists random.
    settings : IntegrateSettings
        The options of the call.

    Examples
    --------
    >>> genes = [f"G{number}" for number in range(100)]
    >>> sets = {"first": genes[:10], "second": genes[10:20]}
    >>> lists = {"north": genes[:6], "south": genes[4:11]}
    >>> mstknn.enrichment.integrate(lists, sets, background=genes)
    <Integration of north, south: 1 term shared>
    """

    studies: dict[str, Enrichment]
    terms: pd.DataFrame
    genes: pd.DataFrame
    overlaps: pd.DataFrame
    links: pd.DataFrame
    hit_by_chance: float
    settings: IntegrateSettings

    @property
    def table(self) -> pd.DataFrame:
        """The terms, most widely shared first."""
        return self.terms

    def findings(self) -> Sequence[str | Caution]:
        return integration.findings(self)

    def report(self) -> Report:
        return integration.page(self)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the most widely shared terms, joined to each study's genes."""
        from mstknn.enrichment.reporting.figures import draw_links
        from mstknn.pages.figures import plotted

        return plotted(lambda axes: draw_links(axes, self), ax)

    def __repr__(self) -> str:
        shared = int((self.terms["enriched_in"] > 1).sum())
        return f"<Integration of {listing(self.studies)}: {counted(shared, 'term')} shared>"


def report(result: Enrichment | Integration) -> Report:
    """The findings, tables and figures of a result.

    Parameters
    ----------
    result : Enrichment or Integration
        What `enrich` or `integrate` returned.

    Returns
    -------
    Report
        With `tables`, `figures`, `summary()` and `write(folder)`.

    Examples
    --------
    >>> genes = [f"G{number}" for number in range(100)]
    >>> found = mstknn.enrichment.enrich(genes[:6], {"first": genes[:10]}, background=genes)
    >>> list(mstknn.enrichment.report(found).tables)
    ['pathways', 'all-terms', 'genes']
    """
    return result.report()
