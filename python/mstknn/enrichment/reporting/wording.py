"""How the pages about terms name a term and state the rule."""

import re
from collections.abc import Sequence

import pandas as pd

from mstknn.enrichment.run import Rule
from mstknn.pages.figures import shortened
from mstknn.pages.page import Table

LONGEST_LABEL = 58
_ACCESSION = re.compile(r"[A-Za-z-]*[:_-]?\d+")


def term_labels(terms: pd.DataFrame, most: int = 200) -> list[str]:
    """Each term's name, or its description if the name is a bare accession such as GO:0006954.

    A name that comes from several sources is followed by its own.
    """
    labels = [
        f"{shortened(text, max(most - len(term) - 3, 20))} ({term})"
        if _ACCESSION.fullmatch(term) and _says_something(text)
        else shortened(term, most)
        for term, text in zip(terms["term"], terms["description"], strict=True)
    ]
    repeated = terms["term"].duplicated(keep=False)
    return [
        f"{label} in {shortened(source)}" if is_repeated else label
        for label, source, is_repeated in zip(labels, terms["source"], repeated, strict=True)
    ]


def term_table(
    name: str, terms: pd.DataFrame, caption: str, columns: Sequence[str], rows: int = 500
) -> list[Table]:
    """The file has every column. The page has those named, beside one short label."""
    if terms.empty:
        return [Table(name, terms, caption)]
    shown = terms[[*columns, *["source"] * (terms["source"].nunique() > 1)]].copy()
    shown.insert(0, "term", term_labels(terms, LONGEST_LABEL))
    return [Table(None, shown, caption, rows=rows), Table(name, terms, "In full:", rows=0)]


def _says_something(description: str) -> bool:
    return description.lower() not in ("", "na") and not re.match("https?://", description)


def rule_text(rule: Rule) -> str:
    p = "unadjusted" if rule.published else "adjusted"
    return f"{p} p at most {rule.max_p:g}, with {rule.min_overlap} or more genes"
