"""What an analysis of subpathways returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from mstknn.genes.lists import GeneList, NamesGenes
from mstknn.io import read_annotation
from mstknn.pages.page import Caution, Report
from mstknn.pages.result import Result
from mstknn.subpathways.disease import DiseaseDistances
from mstknn.subpathways.perturbation import Perturbation
from mstknn.subpathways.reporting.wording import findings
from mstknn.subpathways.settings import SubpathwaysSettings
from mstknn.subpathways.structures import Extraction, Structure
from mstknn.subpathways.terms import Enricher

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class Subpathways(Result, NamesGenes):
    """The structures, or connected pieces of pathways, that a contrast perturbs.

    Attributes
    ----------
    extraction : Extraction
        Every structure that was listed, whether or not it passes the filter.
    leading : list of str
        The ids of the best structures that pass and overlap little.
    terms : DataFrame
        The terms that those and the first `enriched` structures are enriched in.
    enricher
        What `terms_of` tests with.
    disease : optional
        How near the `disease_genes` lie.
    settings : SubpathwaysSettings
        The options of the call.

    Examples
    --------
    >>> made = mstknn.subpathways.example()
    >>> found = mstknn.subpathways.subpathways(
    ...     made.contrasts["tumour"], pathways=made.pathways, permutations=499
    ... )
    >>> found.terms_of("S1")["term"].tolist()
    ['Pathway 01']
    """

    extraction: Extraction
    leading: list[str]
    terms: pd.DataFrame
    enricher: Enricher
    disease: DiseaseDistances | None
    settings: SubpathwaysSettings

    @property
    def perturbation(self) -> Perturbation:
        """The fold changes, passed along the pathways. `extract` can search them again."""
        return self.extraction.perturbation

    @property
    def structures(self) -> pd.DataFrame:
        """The structures that pass the filter, best first."""
        return self.extraction.structures

    @property
    def table(self) -> pd.DataFrame:
        """The main table, which is `structures`."""
        return self.structures

    @property
    def pathways(self) -> pd.DataFrame:
        """Every pathway, smallest p first."""
        return self.perturbation.pathways.reset_index(drop=True)

    @property
    def nodes(self) -> pd.DataFrame:
        """Every gene, compound and miRNA, smallest p first."""
        return self.perturbation.ranked_nodes().reset_index(drop=True)

    def structure(self, name: str) -> Structure:
        """The nodes and edges of a structure, by its id, such as "S1"."""
        return self.extraction.structure(name)

    def terms_of(self, name: str) -> pd.DataFrame:
        """The pathways and gene sets that a structure is enriched in."""
        return self.enricher.terms(self.structure(name).nodes)

    def gene_lists(self) -> list[GeneList]:
        """The genes of the structures, among those that have an edge and so could be in one."""
        genes = self.perturbation.nodes[: self.perturbation.graph.linked].query("kind == 'gene'")
        ids, chosen = genes["id"], genes.index.isin(self.extraction.union()[0])
        annotation = None
        if (ids != genes["name"]).any():
            symbols = genes["name"].mask(genes["name"].str.isdigit(), "")
            table = {"probe": ids, "symbol": symbols, "entrez": ids.where(ids.str.isdigit(), "")}
            annotation = read_annotation(pd.DataFrame(table))
        cautions = ["Subpathways' genes are linked, so they share pathways even by chance."]
        if self.settings.filter != "calibrated":
            cautions.append("The subpathways were kept by a filter that noise passes too.")
        return [GeneList("the subpathways", list(ids[chosen]), list(ids), annotation, cautions)]

    def findings(self) -> list[str | Caution]:
        """What was found, verdict first."""
        return list(findings(self))

    def report(self) -> Report:
        """The findings with their tables, figures and XGMML."""
        from mstknn.subpathways.reporting.page import report

        return report(self)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The best structure or, if none passes, the p-values of the best pathways."""
        from mstknn.pages.figures import plotted
        from mstknn.subpathways.reporting.figures import draw_main

        return plotted(lambda axes: draw_main(axes, self), ax)
