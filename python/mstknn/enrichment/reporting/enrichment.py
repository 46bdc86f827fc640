"""The page of `enrich`."""

from collections import defaultdict
from typing import TYPE_CHECKING

import pandas as pd

from mstknn._support.notes import counted, listing
from mstknn.enrichment.settings import Rule
from mstknn.genes.terms import hypergeometric_tail
from mstknn.pages.page import Caution, Column, Figure, Part, Report, Section, Table, cell_text
from mstknn.pages.terms import ENRICHMENT_COLUMNS, LONGEST_LABEL, term_columns, term_labels

if TYPE_CHECKING:
    from mstknn.enrichment.result import Enrichment

IN_SUBGRAPH, NAMED = 12, 3
_GENE_COLUMNS = {
    "feature": Column("In the list as"),
    "genes": Column("Genes", "What the id stands for, as the gene sets name it."),
    "enriched_terms": Column("Enriched terms", "How many of the enriched terms hold it."),
}


def page(result: "Enrichment") -> Report:
    from mstknn.enrichment.reporting.figures import terms_figure

    enriched, hit = result.enriched, result.terms[result.terms["overlap"] > 0]
    columns = term_columns(result.terms, ENRICHMENT_COLUMNS)
    parts: list[Part] = [
        "A term is a pathway, GO term or other set of genes. It is enriched if the list holds more "
        "of its genes than a random list from the background would: that is, from all the genes "
        "that the list could have held.",
        Table("pathways", enriched, "The enriched terms.", columns),
    ]
    if len(hit):
        caption = (
            "The best terms, with how many of their genes are in the list. Blue ones are enriched, "
            "and the line marks the cut-off. A grey one beyond it rests on too few genes or probes."
        )
        parts.append(Figure("terms", terms_figure(result), caption, main=True))
    sections = [Section("Terms", parts)]
    if parts := _ontology(result):
        sections.append(Section("Ontology", parts))
    caption = "Every term that holds a gene of the list, enriched or not."
    columns = term_columns(result.terms, {"enriched": Column("Enriched")} | ENRICHMENT_COLUMNS)
    details = [
        Table("all-terms", hit, caption, columns, 100),
        Table("genes", _genes(result), "The list.", _GENE_COLUMNS),
    ]
    sections.append(Section("Details", details))
    title, settings = f"Terms enriched in {result.name}", result.settings
    commands = list(filter(None, [settings.command()]))
    return Report(title, findings(result), sections, commands, settings.as_dict())


def findings(result: "Enrichment") -> list[str | Caution]:
    """What was enriched, and why to doubt it."""
    terms, enriched, brought = result.terms, result.enriched, map(Caution, result.cautions)
    if not result.features:
        return [f"No term is enriched, since {result.name} is empty.", *brought]
    listed, background = terms["list_size"].max(), terms["background_size"].max()
    most = result.settings.max_p
    if listed == background or (2 * listed > background and _least_p(terms) > most):
        share = "every gene" if listed == background else f"{listed:,} of the {background:,} genes"
        text = (
            f"No term can be enriched, since {result.name} holds {share} of its background. "
            "Test a shorter list, against all that was measured, chosen or not."
        )
        return [Caution(text), *brought]
    among = "known genes" if result.against_genome else "that it was chosen from"
    scope = (
        f"in {result.name} ({rule_text(result.settings)}). Its {counted(listed, 'gene')} "
        f"{'was' if listed == 1 else 'were'} tested against the {background:,} {among}."
    )
    doubtful = _resting_on_shared_probes(result)
    if enriched.empty:
        verdict = f"No term of {len(terms):,} is enriched {scope}"
        nearest = terms.drop(index=doubtful.index).head(1).query("overlap > 0")
        lines = [f"The nearest is {text}" for text in _describe(nearest)]
    else:
        verb = "is" if len(enriched) == 1 else "are"
        verdict = f"{len(enriched):,} of {counted(len(terms), 'term')} {verb} enriched {scope}"
        lines = _describe(enriched.head(NAMED))
    if len(doubtful):
        lines.append(
            f"Not counted: {counted(len(doubtful), 'term')} that would pass only through probes "
            f"that match several genes ({listing(term_labels(doubtful, LONGEST_LABEL), NAMED)})."
        )
    return [verdict, *brought, *lines, *cautions(result)]


def _least_p(terms: pd.DataFrame) -> float:
    """That of the best term, if the list held as many of its genes as it could."""
    N, M, n = (terms[name].to_numpy() for name in ("background_size", "size", "list_size"))
    return float(hypergeometric_tail(M.clip(max=n), N, M, n).min())


def _resting_on_shared_probes(result: "Enrichment") -> pd.DataFrame:
    terms, most = result.terms, result.settings.max_p
    specific = terms.get("specific_adjusted_p", terms["adjusted_p"])
    return terms[(terms["adjusted_p"] <= most) & (specific > most) & ~terms["enriched"]]


def rule_text(rule: Rule) -> str:
    p = "unadjusted" if rule.published else "adjusted"
    return f"{p} p at most {rule.max_p:g}, with {rule.min_overlap} or more genes"


def cautions(result: "Enrichment") -> list[Caution]:
    enriched, rule, texts = result.enriched, result.settings, []
    if enriched.empty:
        return []
    if rule.published:
        texts.append(
            f"The published rule does not adjust p, so chance alone may pass {100 * rule.max_p:g}% "
            f"of the terms. Adjustment leaves {(enriched['adjusted_p'] <= rule.max_p).sum():,}."
        )
    if result.against_genome:
        texts.append(
            "The background is the genome. If only some genes were measured or expressed, terms "
            "that are common among those will look enriched in any list."
        )
    return list(map(Caution, texts))


def _describe(terms: pd.DataFrame) -> list[str]:
    return [
        f"{label}: {row['overlap']:,} of its {row['size']:,} genes, where chance gives "
        f"{cell_text(row['expected'])} (adjusted p {row['adjusted_p']:.2g})."
        for label, (_, row) in zip(term_labels(terms), terms.iterrows(), strict=True)
    ]


def _ontology(result: "Enrichment") -> list[Part]:
    if (tree := result.ontology) is None:
        return []
    known = result.enriched.drop_duplicates("term")
    known = known[known["term"].isin(tree.parents.keys())]
    if known.empty:
        return []
    from mstknn.enrichment.reporting.subgraph import draw_subgraph

    best = known["term"].head(IN_SUBGRAPH).tolist()
    names = {term: text for sets in result.sources for term, text in sets.descriptions.items()}
    p = dict(zip(known["term"], known["p"], strict=True))
    caption = (
        f"The best {counted(len(best), 'enriched term')}, and the broader terms, to the left, in "
        "which their lines of descent meet. A dashed line skips terms. Related terms share "
        "genes, so a branch is one finding and not several."
    )
    return [Figure("ontology", draw_subgraph(tree, best, p, names | tree.names), caption)]


def _genes(result: "Enrichment") -> pd.DataFrame:
    holders = defaultdict[tuple[str, str], set[int]](set)
    for row, (source, genes) in enumerate(result.enriched[["source", "genes"]].to_numpy()):
        for gene in genes.split(", "):
            holders[source, gene].add(row)
    first, rows = result.genes[result.sources[0].source], []
    for id_ in result.features:
        keys = [(source, gene) for source, own in result.genes.items() for gene in own.get(id_, ())]
        terms = {row for key in keys for row in holders[key]}
        rows.append((id_, ", ".join(first.get(id_, ())), len(terms)))
    return pd.DataFrame(rows, columns=["feature", "genes", "enriched_terms"])
