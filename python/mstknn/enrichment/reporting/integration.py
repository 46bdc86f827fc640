"""The page of `integrate`."""

from typing import TYPE_CHECKING

import pandas as pd

from mstknn._support.notes import counted, listing
from mstknn.enrichment.reporting.enrichment import NAMED, cautions, rule_text
from mstknn.pages.page import Caution, Column, Figure, Part, Report, Section, Table, cell_text
from mstknn.pages.terms import term_columns, term_labels

if TYPE_CHECKING:
    from mstknn.enrichment.result import Integration

_TERM_COLUMNS = {
    "enriched_in": Column(
        "Enriched in", "How many studies' lists hold more of the term's genes than chance explains."
    ),
    "hit_in": Column("Hit in", "How many lists hold any of its genes. That is common by chance."),
    "worst_p": Column("Largest p", "Of the study that supports the term least, unadjusted."),
}
_OVERLAP_COLUMNS = {
    "study": Column("Study"),
    "other_study": Column("Other study"),
    "shared_genes": Column("Shared genes"),
    "expected": Column("Expected", "How many genes two random lists of these lengths would share."),
    "p": Column("p", "The chance that random lists share at least as many."),
    "terms_enriched": Column("Terms enriched in both"),
    "terms_hit": Column("Terms hit by both"),
    "measured_in_both": Column("Measured in both", "Only these genes could have been shared."),
}
_GENE_COLUMNS = {
    "gene": Column("Gene"),
    "chosen_in": Column("Lists", "How many studies chose it."),
    "studies": Column("Chosen in"),
    "not_measured_in": Column("Not measured in"),
}
_STUDY_COLUMNS = {
    "study": Column("Study"),
    "terms_enriched": Column("Terms enriched"),
    "terms_hit": Column("Terms hit"),
    "terms_tested": Column("Terms tested"),
    "features": Column("Ids in list"),
    "genes": Column("Genes in list"),
    "background": Column("Background", "The genes that the list was chosen from."),
}


def page(result: "Integration") -> Report:
    columns = dict(_TERM_COLUMNS)
    meaning = "Each study's p, corrected for the many terms tested."
    for name in result.studies:
        columns[f"adjusted_p ({name})"], meaning = Column(f"Adjusted p in {name}", meaning), ""
    columns |= {f"genes ({name})": Column(f"Genes of {name}") for name in result.studies}
    caption = "The terms that hold a gene of any list, most widely shared first."
    terms = [
        *_graph(result),
        Table("pathways", result.terms, caption, term_columns(result.terms, columns)),
        Table("links", result.links, "All links of terms to genes, for Cytoscape.", rows=0),
    ]
    genes = [
        Table("overlaps", result.overlaps, "Each two studies.", _OVERLAP_COLUMNS),
        Table("genes", result.genes, "The genes of all lists.", _GENE_COLUMNS),
    ]
    studies = [Table("studies", _studies(result), "Each study by itself.", _STUDY_COLUMNS)]
    sections = [Section("Terms", terms), Section("Genes", genes), Section("Studies", studies)]
    title, settings = f"Studies compared: {listing(result.studies)}", result.settings
    commands = list(filter(None, [settings.command()]))
    return Report(title, findings(result), sections, commands, settings.as_dict())


def findings(result: "Integration") -> list[str | Caution]:
    terms, count = result.terms, len(result.studies)
    every = "both studies" if count == 2 else f"all {count} studies"
    rule = rule_text(result.settings)

    def named(noun: str, names: list[str], text: str) -> str:
        if not names:
            return f"No {noun} is {text}."
        verb = "is" if len(names) == 1 else "are"
        return f"{counted(len(names), noun)} {verb} {text}: {listing(names, NAMED)}."

    everywhere = term_labels(terms[terms["enriched_in"] == count])
    lines: list[str | Caution] = [named("term", everywhere, f"enriched in {every} ({rule})")]
    lines += [Caution(f"{n}: {text}") for n, own in result.studies.items() for text in own.cautions]
    if several := term_labels(terms[terms["enriched_in"].between(2, count - 1)]):
        lines.append(named("term", several, "enriched in several studies but not in all"))
    hit = int((terms["hit_in"] == count).sum())
    lines.append(
        f"{counted(hit, 'term')} {'holds' if hit == 1 else 'hold'} at least one gene from each "
        f"list. Random lists of these sizes would give about {result.hit_by_chance:,.1f}."
    )
    shared = result.genes.loc[result.genes["chosen_in"] > 1, "gene"].tolist()
    lines.append(named("gene", shared, "in both lists" if count == 2 else "in two lists or more"))
    if shared and count == 2:
        pair = result.overlaps.iloc[0]
        lines[-1] = (
            f"{lines[-1]} Random lists would share {cell_text(pair['expected'])} (p "
            f"{pair['p']:.2g}). Unrelated studies often share more too, since the genes that "
            "vary most enter many lists."
        )
    alone = (
        f"{name} enriches {counted(len(own.enriched), 'term')}"
        if own.features
        else f"{name} is empty"
        for name, own in result.studies.items()
    )
    lines.append(f"Each by itself: {listing(alone, 10)}.")
    return [*lines, *dict.fromkeys(c for own in result.studies.values() for c in cautions(own))]


def _graph(result: "Integration") -> list[Part]:
    from mstknn.enrichment.reporting.figures import GRAPH_GENES, drawn_links, links_figure

    terms, links = drawn_links(result)
    if terms.empty:
        return []
    caption = (
        f"The {counted(len(terms), 'term')} most widely shared, joined to the genes that the lists "
        "have in them. Colours say which study chose a gene."
    )
    if links["gene"].nunique() == GRAPH_GENES:
        caption += f" At most {GRAPH_GENES} genes are drawn."
    return [Figure("graph", links_figure(result), caption, main=True)]


def _studies(result: "Integration") -> pd.DataFrame:
    rows = [
        {
            "study": name,
            "features": len(own.features),
            "genes": own.terms["list_size"].max(),
            "background": own.terms["background_size"].max(),
            "terms_tested": len(own.terms),
            "terms_hit": (own.terms["overlap"] > 0).sum(),
            "terms_enriched": len(own.enriched),
        }
        for name, own in result.studies.items()
    ]
    return pd.DataFrame(rows)
