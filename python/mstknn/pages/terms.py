"""How pages name the terms of gene sets, and head the columns of their tables."""

import re
from collections.abc import Mapping

import pandas as pd

from mstknn._support.text import shortened
from mstknn.pages.page import Column

LONGEST_LABEL = 58
SMALLEST_P = 1e-300  # Stands for any p below it, which floats would soon round to 0.
ENRICHMENT_COLUMNS = {
    "adjusted_p": Column(
        "Adjusted p", "p, corrected for the many terms tested (Benjamini and Hochberg's FDR)."
    ),
    "overlap": Column("Genes in list", "How many of the term's genes are in the list."),
    "expected": Column("Expected", "How many a random list of that length would hold."),
    "size": Column("Genes in term", "How many of the term's genes are in the background."),
    "p": Column("p", "The chance that a random list holds at least as many."),
    "genes": Column("Which genes"),
}
_ACCESSION = re.compile(r"[A-Za-z-]*[:_-]?\d+")


def term_labels(terms: pd.DataFrame, most: int = 200) -> list[str]:
    """Each term's name, or its description if the name is a bare accession such as GO:0006954.

    A name that comes from several sources is followed by its own.
    """
    labels = [
        f"{shortened(text, max(most - len(term) - 3, 20))} ({term})"
        if _needs_description(term, text)
        else shortened(term, most)
        for term, text in zip(terms["term"], terms["description"], strict=True)
    ]
    repeated = terms.groupby("term")["source"].transform("nunique") > 1
    return [
        f"{label} in {shortened(source)}" if is_repeated else label
        for label, source, is_repeated in zip(labels, terms["source"], repeated, strict=True)
    ]


def term_columns(terms: pd.DataFrame, columns: Mapping[str, Column]) -> dict[str, Column]:
    """These columns, with those that it takes to tell the terms apart."""
    names = {"term": Column("Term", "A pathway, GO term or other set of genes.")}
    if any(map(_needs_description, terms["term"], terms["description"])):
        names["description"] = Column("Name")
    last = {"source": Column("From", "The file of gene sets.")}
    return names | dict(columns) | (last if terms["source"].nunique() > 1 else {})


def _needs_description(term: str, description: str) -> bool:
    is_empty = description.lower() in ("", "na") or re.match("https?://", description)
    return bool(_ACCESSION.fullmatch(term)) and not is_empty
