"""What `enrich` finds, and its page."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import pandas as pd

from mstknn._support.messages import counted, listing
from mstknn.enrichment import figures
from mstknn.enrichment.settings import EnrichSettings
from mstknn.genes.terms import hypergeometric_tail
from mstknn.io import GeneSets, Ontology
from mstknn.pages.figures import Axes, panels
from mstknn.pages.page import Caution, Column, Figure, Finding, Part, Report, Section, Table
from mstknn.pages.result import Result
from mstknn.pages.result import report as report
from mstknn.pages.tables import cell_text
from mstknn.pages.terms import ENRICHMENT_COLUMNS, LONGEST_LABEL, term_columns, term_labels
from mstknn.pages.verdict import untested, verdict

Genes = dict[str, tuple[str, ...]]  # Those of each feature.

NAMED = 3  # How many terms or genes a sentence names.
DOUBTED = "a list that comes with the cautions below may hold whole pathways by chance"
_BARS, _IN_SUBGRAPH = 20, 12
_GENE_COLUMNS = {
    "feature": Column("In the list as"),
    "genes": Column("Genes", "What the id stands for, as the gene sets name it."),
    "enriched_terms": Column("Enriched terms", "How many of the enriched terms hold it."),
}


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

    def findings(self) -> list[Finding]:
        """What was enriched, and why to doubt it."""
        terms, enriched = self.terms, self.enriched
        scope = f"in {self.name} ({self.settings.describe()}), comparing {self.sizes()}."
        why_powerless = self.why_powerless()
        verb = "is" if len(enriched) == 1 else "are"
        found = f"{len(enriched):,} of {counted(len(terms), 'term')} {verb} enriched {scope}"
        nothing = f"No term of {len(terms):,} is enriched {scope}"
        outcome = verdict(
            len(enriched) > 0, found=found, nothing=nothing, why_powerless=why_powerless
        )
        if len(enriched) and self.cautions:
            outcome = untested(DOUBTED, found)
        lines: list[Finding] = [outcome, *map(Caution, self.cautions)]
        lines += _describe(enriched.head(NAMED))
        most = self.settings.max_p
        specific = terms.get("specific_adjusted_p", terms["adjusted_p"])
        doubtful = terms[(terms["adjusted_p"] <= most) & (specific > most) & ~terms["enriched"]]
        if enriched.empty and not why_powerless:
            nearest = terms.drop(index=doubtful.index).head(1).query("overlap > 0")
            lines += [f"The nearest is {text}" for text in _describe(nearest)]
        if len(doubtful):
            names = listing(term_labels(doubtful, LONGEST_LABEL), NAMED)
            lines.append(
                f"Not counted: {counted(len(doubtful), 'term')} that would pass only through "
                f"probes that match several genes, or genes that have many probes ({names})."
            )
        return [*lines, *self.limits()]

    def sizes(self) -> str:
        """Those of the list and of its background, in words."""
        listed, background = self.terms[["list_size", "background_size"]].max()
        among = "known genes" if self.against_genome else "that it was chosen from"
        return f"its {counted(listed, 'gene')} with the {background:,} {among}"

    def limits(self) -> list[Finding]:
        """What the enriched terms do not show."""
        enriched, rule = self.enriched, self.settings
        if enriched.empty:
            return []
        lines: list[Finding] = [
            "Enrichment says what a list holds, and is no test of the study behind it: "
            "co-expressed genes enter even a list of noise together."
        ]
        if rule.published:
            text = (
                f"The published rule does not adjust p, so chance alone may pass {rule.max_p:.0%} "
                f"of the terms. Adjustment leaves {(enriched['adjusted_p'] <= rule.max_p).sum():,}."
            )
            lines.append(Caution(text))
        if self.against_genome:
            text = (
                "The background is the genome. If only some genes were measured or expressed, "
                "terms that are common among those will look enriched in any list."
            )
            lines.append(Caution(text))
        return lines

    def report(self) -> Report:
        """The findings with their tables and figures."""
        hit = self.terms[self.terms["overlap"] > 0]
        caption = "Every term that holds a gene of the list, enriched or not."
        columns = term_columns(self.terms, {"enriched": Column("Enriched")} | ENRICHMENT_COLUMNS)
        details = [
            Table("all-terms", hit, caption, columns),
            Table("genes", self._gene_table(), "The list.", _GENE_COLUMNS),
        ]
        sections = [
            Section("Terms", self._term_parts()),
            Section("Ontology", self._ontology_parts()),
            Section("Details", details, folded=True),
        ]
        return Report.of(f"Terms enriched in {self.name}", self.findings(), sections, self.settings)

    def __repr__(self) -> str:
        return f"<Enrichment of {self.name}: {len(self.enriched):,} of {len(self.terms):,} terms>"

    def why_powerless(self) -> str | None:
        """Why no term could be enriched in this list, if so."""
        if not self.features:
            return f"{self.name} is empty"
        N, M, n = (self.terms[name].to_numpy() for name in ("background_size", "size", "list_size"))
        least_p = hypergeometric_tail(M.clip(max=n), N, M, n).min()
        if 2 * n.max() <= N.max() or (n.max() < N.max() and least_p <= self.settings.max_p):
            return None
        return (
            f"{self.name} holds {n.max():,} of the {N.max():,} genes of its background. "
            "Test a shorter list, against all that was measured, chosen or not"
        )

    def _best(self) -> pd.DataFrame:
        hit = self.terms[self.terms["overlap"] > 0]
        return hit.sort_values("enriched", ascending=False, kind="stable").head(_BARS)

    def _draw(self, axes: Axes) -> None:
        figures.draw_terms(axes, self._best(), self.settings)

    def _term_parts(self) -> Iterator[Part]:
        yield (
            "A term is a pathway, GO term or other set of genes. It is enriched if the list holds "
            "more of its genes than a random list from the background would: that is, from all the "
            "genes that the list could have held."
        )
        columns = term_columns(self.terms, ENRICHMENT_COLUMNS)
        yield Table("pathways", self.enriched, "The enriched terms.", columns, 20)
        if len(best := self._best()):
            which = "Blue ones are enriched" if best["enriched"].any() else "None is enriched"
            caption = (
                f"The best terms, with how many of their genes are in the list. {which}. The line "
                "marks the cut-off, and a grey bar beyond it would rest on too few genes or probes."
            )
            figure = panels(self._draw, size=(8, 0.9 + 0.24 * len(best)))
            yield Figure("terms", figure, caption, main=True)

    def _ontology_parts(self) -> Iterator[Part]:
        ontology, terms = self.ontology, self.enriched.drop_duplicates("term")
        if ontology is None or (known := terms[terms["term"].isin(ontology.parents.keys())]).empty:
            return
        best = known["term"].head(_IN_SUBGRAPH).tolist()
        names = {term: text for sets in self.sources for term, text in sets.descriptions.items()}
        graph, p = figures.subgraph(ontology, best), dict(known[["term", "p"]].to_numpy())
        draw = partial(figures.draw_subgraph, graph, ontology, p, names | ontology.names)
        yield Figure(
            "ontology",
            panels(draw, size=(7.5, 1 + 0.26 * len(graph))),
            f"The best {counted(len(best), 'enriched term')}, under the broader terms in which "
            "their lines of descent meet. A dashed line skips terms. Related terms share genes, so "
            "a branch is one finding and not several.",
        )

    def _gene_table(self) -> pd.DataFrame:
        holders = defaultdict[tuple[str, str], set[int]](set)
        for row, (source, genes) in enumerate(self.enriched[["source", "genes"]].to_numpy()):
            for gene in genes.split(", "):
                holders[source, gene].add(row)
        first, rows = self.genes[self.sources[0].source], []
        for id_ in self.features:
            terms: set[int] = set()
            for source, genes_by_id in self.genes.items():
                terms.update(*(holders[source, gene] for gene in genes_by_id.get(id_, ())))
            rows.append((id_, ", ".join(first.get(id_, ())), len(terms)))
        return pd.DataFrame(rows, columns=["feature", "genes", "enriched_terms"])


def _describe(terms: pd.DataFrame) -> list[str]:
    return [
        f"{label}: {row['overlap']:,} of its {row['size']:,} genes, where chance gives "
        f"{cell_text(row['expected'])} (adjusted p {row['adjusted_p']:.2g})."
        for label, (_, row) in zip(term_labels(terms), terms.iterrows(), strict=True)
    ]
