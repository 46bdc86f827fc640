"""The page of `integrate`."""

import pandas as pd

from mstknn._support.notes import counted, listing
from mstknn.enrichment.integration import Integration, integrate
from mstknn.enrichment.reporting.enrichment import NAMED, cautions
from mstknn.enrichment.reporting.figures import term_gene_graph
from mstknn.enrichment.reporting.wording import rule_text, term_labels, term_table
from mstknn.enrichment.run import Rule
from mstknn.pages.page import Caution, Figure, Part, Report, Section, Table, cell_text
from mstknn.pages.repeating import commands

GRAPH_TERMS, GRAPH_GENES = 10, 70


def integration_report(result: Integration) -> Report:
    terms = result.terms
    columns = ["enriched_in", "hit_in", "worst_p"]
    columns += [f"{what} ({name})" for what in ("adjusted_p", "genes") for name in result.studies]
    caption = (
        "Terms by study. A study hits a term if its list has any gene in it, which is common, and "
        "enriches it if it has more than chance explains. The worst p is the largest of any study."
    )
    edges = Table("links", result.links, "All links of terms to genes, for Cytoscape.", rows=0)
    pairs = "Each two studies. Expected and p concern only the genes that both measured."
    genes = "The genes of all lists, those that most studies chose first."
    sections = [
        Section(
            "Terms", [*_graph(result), *term_table("pathways", terms, caption, columns), edges]
        ),
        Section(
            "Genes",
            [Table("overlaps", result.overlaps, pairs), Table("genes", result.genes, genes)],
        ),
        Section("Studies", [Table("studies", _studies(result), "Each study by itself.")]),
    ]
    title = f"Studies compared: {listing(result.studies)}"
    repeat = commands("integrate", result.settings, integrate, Rule)
    return Report(title, _findings(result), sections, repeat, result.settings)


def _findings(result: Integration) -> list[str | Caution]:
    terms, count = result.terms, len(result.studies)
    every = "both studies" if count == 2 else f"all {count} studies"
    rule = rule_text(next(iter(result.studies.values())).rule)

    def named(noun: str, names: list[str], text: str) -> str:
        if not names:
            return f"No {noun} is {text}."
        verb = "is" if len(names) == 1 else "are"
        return f"{counted(len(names), noun)} {verb} {text}: {listing(names, NAMED + 2)}."

    everywhere = term_labels(terms[terms["enriched_in"] == count])
    lines: list[str | Caution] = [named("term", everywhere, f"enriched in {every} ({rule})")]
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


def _graph(result: Integration) -> list[Part]:
    terms = result.terms.head(GRAPH_TERMS)
    terms = terms[terms["hit_in"] > 1]
    if terms.empty:
        return []
    links = terms[["term", "source"]].merge(result.links)
    # Take genes in turn from each term and study, so that a long list does not crowd others out.
    links["turn"] = links.groupby(["source", "term", "study"]).cumcount()
    links["shared"] = links.groupby("gene")["study"].transform("nunique")
    genes = links.sort_values(["shared", "turn"], ascending=[False, True], kind="stable")["gene"]
    genes = genes.drop_duplicates()
    shown = links[links["gene"].isin(genes.head(GRAPH_GENES))]
    caption = (
        f"The first {counted(len(terms), 'term')} of the table, joined to their genes. Colours say "
        "which study chose a gene."
    )
    if len(genes) > GRAPH_GENES:
        caption += f" {GRAPH_GENES} of their {len(genes):,} genes are drawn."
    return [Figure("graph", term_gene_graph(terms, shown, list(result.studies)), caption)]


def _studies(result: Integration) -> pd.DataFrame:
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
