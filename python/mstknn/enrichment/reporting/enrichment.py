"""The page of `enrich`."""

from collections import defaultdict

import pandas as pd

from mstknn._support.notes import counted, listing
from mstknn.enrichment.reporting.figures import term_bars
from mstknn.enrichment.reporting.wording import LONGEST_LABEL, rule_text, term_labels, term_table
from mstknn.enrichment.run import Enrichment, Rule, enrich
from mstknn.pages.page import Caution, Figure, Part, Report, Section, Table, cell_text
from mstknn.pages.repeating import commands

BARS, IN_SUBGRAPH, NAMED = 20, 12, 3
_NUMBERS = ["overlap", "size", "expected", "p", "adjusted_p", "genes"]


def enrichment_report(result: Enrichment) -> Report:
    sections = [Section("Terms", term_parts(result, "pathways"))]
    if parts := _ontology(result):
        sections.append(Section("Ontology", parts))
    hit = result.terms[result.terms["overlap"] > 0]
    caption = "Every term that holds a gene of the list, enriched or not."
    details = [
        *term_table("all-terms", hit, caption, ["enriched", *_NUMBERS], 100),
        Table(
            "genes",
            _genes(result),
            "The list, and how many enriched terms each item is in.",
            ["feature", "enriched_terms", "genes"],
        ),
    ]
    sections.append(Section("Details", details))
    title = f"Terms enriched in {result.name}"
    repeat = commands("enrich", result.settings, enrich, Rule)
    return Report(title, findings(result), sections, repeat, result.settings)


def findings(result: Enrichment) -> list[str | Caution]:
    """What was enriched, and why to doubt it."""
    terms, enriched = result.terms, result.enriched
    if not result.features:
        return [f"No term is enriched, since {result.name} is empty."]
    listed, background = terms["list_size"].max(), terms["background_size"].max()
    among = "known" if result.against_genome else "measured"
    scope = f"the {counted(listed, 'gene')} of {result.name}, among {background:,} {among}"
    if listed == background:
        return [
            Caution(
                f"No term can be enriched, since {result.name} holds every gene of its background. "
                "The background must be all that was measured, chosen or not."
            )
        ]
    lines: list[str | Caution] = []
    if enriched.empty:
        lines.append(
            f"No term of {len(terms):,} is enriched in {scope} ({rule_text(result.rule)})."
        )
        if terms["overlap"].iloc[0]:
            lines.append(f"The nearest is {_describe(terms.head(1))[0]}")
    else:
        verb = "is" if len(enriched) == 1 else "are"
        lines.append(
            f"{len(enriched):,} of {counted(len(terms), 'term')} {verb} enriched in {scope} "
            f"({rule_text(result.rule)})."
        )
        lines += _describe(enriched.head(NAMED))
    return [*lines, *cautions(result)]


def cautions(result: Enrichment) -> list[Caution]:
    enriched, rule, texts = result.enriched, result.rule, []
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
    if "specific_adjusted_p" in enriched and not rule.published:
        weak = enriched[enriched["specific_adjusted_p"] > rule.max_p]
        if len(weak):
            texts.append(
                "A probe that matches several genes counts for each of them. Without such probes, "
                f"{result.name} loses {len(weak):,} of its {counted(len(enriched), 'term')}: "
                f"{listing(term_labels(weak, LONGEST_LABEL), NAMED)}."
            )
    return list(map(Caution, texts))


def term_parts(result: Enrichment, name: str) -> list[Part]:
    """The bars, and the table of enriched terms under that file name."""
    enriched, parts = result.enriched, list[Part]()
    best = result.terms[result.terms["overlap"] > 0]
    best = best.sort_values("enriched", ascending=False, kind="stable").head(BARS)
    if len(best):
        caption = (
            "The best terms, with how many of their genes are in the list. Blue ones are enriched, "
            "and the line marks the cut-off."
        )
        parts.append(Figure("terms", term_bars(best, result.rule), caption))
    caption = (
        "The enriched terms. Overlap counts the list's genes in a term, size the background's, and "
        "expected is the overlap that chance would give."
    )
    return [*parts, *term_table(name, enriched, caption, _NUMBERS)]


def _describe(terms: pd.DataFrame) -> list[str]:
    return [
        f"{label}: {row['overlap']:,} of its {row['size']:,} genes, where chance gives "
        f"{cell_text(row['expected'])} (p {row['p']:.2g}, adjusted {row['adjusted_p']:.2g})."
        for label, (_, row) in zip(term_labels(terms), terms.iterrows(), strict=True)
    ]


def _ontology(result: Enrichment) -> list[Part]:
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


def _genes(result: Enrichment) -> pd.DataFrame:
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
