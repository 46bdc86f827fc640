"""A signed score for every gene, for enrichment on a ranked list."""

import numpy as np
import pandas as pd

from mstknn._support.text import printable, spreadsheet_text
from mstknn.io.expression.matrix import given_id
from mstknn.io.expression.rows import as_rows, per_row
from mstknn.io.text.exported import unguarded
from mstknn.screening.hits import Ranked
from mstknn.stats.statistics import centred_ranks


def scores_text(ranked: Ranked) -> str:
    """As GSEA's RNK file: each gene with its own rho, highest first.

    A gene's best pair would not do, since any gene pairs well with one that tracks the marker.
    Of several rows the brightest counts, which the marker has no part in choosing.
    """
    dataset, rows = ranked.dataset, as_rows(ranked.pairs.rows)
    rho = per_row(rows, lambda block: ranked.outcome.rho(centred_ranks(block)), float)
    ids = [given_id(id_) for id_ in dataset.labels(annotated=False)]
    symbols = dataset.annotation.translate(ids) if dataset.annotation else None
    varying = np.flatnonzero(np.isfinite(rho))
    scores = {
        printable(gene): rho[row]
        for row in varying[np.argsort(ranked.pairs.rows[varying].mean(axis=1), kind="stable")]
        for gene in ([ids[row]] if symbols is None else symbols.get(ids[row], ()))
    }
    ordered = sorted(scores.items(), key=lambda item: -item[1])
    return "".join(f"{spreadsheet_text(gene)}\t{score:.6g}\n" for gene, score in ordered)


def read_scores(text: str) -> pd.Series:
    lines = [line.split("\t") for line in text.split("\n")[:-1]]
    return pd.Series({unguarded(gene): float(score) for gene, score in lines}, dtype=float)
