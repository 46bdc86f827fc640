"""What a search for subnetworks found, in plain words."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pandas as pd

from mstknn._support.notes import counted, listing
from mstknn.pages.page import Caution
from mstknn.subnetworks.settings import GENE_SETS, GENES, GREEDY, SHUFFLED, SUBNETWORKS

if TYPE_CHECKING:
    from mstknn.subnetworks.result import CohortSummary, Subnetworks

LABELS = {
    SUBNETWORKS: "subnetworks",
    GENES: "single genes",
    GENE_SETS: "gene sets",
    GREEDY: "greedy subnetworks",
    SHUFFLED: "subnetworks, classes shuffled",
}
_WELL_TRANSLATED = 0.9


def at_main_theta(table: pd.DataFrame, result: "Subnetworks") -> pd.DataFrame:
    """Without the rows that a sweep added."""
    return table[table["theta"].isna() | (table["theta"] == result.settings.theta)]


def experiments_in(table: pd.DataFrame) -> list[pd.DataFrame]:
    """The rows of each pair of cohorts, those of the first cohort alone first."""
    return [rows for _, rows in table.groupby(["found_in", "tested_in"], sort=False)]


def findings(result: "Subnetworks") -> Iterator[str | Caution]:
    first, markers = result.cohorts[0], result.markers
    control, case = first.classes
    found = f"Found {counted(len(markers), 'subnetwork')} of {len(result.genes):,} genes in all"
    classes = (
        f"{first.cases:,} cases ({result.settings.label}={case}) from {first.controls:,} controls "
        f"({control})"
    )
    if result.auc.empty:
        yield Caution(
            f"{found}, chosen to tell {classes}. They were not tested on held-out samples, as "
            "`folds=0`, and noise would yield subnetworks too."
        )
    else:
        own, *others = experiments_in(at_main_theta(result.auc, result))
        area, is_clear = _area(own)
        tell = "tell" if is_clear else "do not clearly tell"
        verdict = (
            f"{found}. On held-out samples, such subnetworks {tell} {classes}: {area}, where 0.5 "
            "is guessing and 1 is perfect."
        )
        yield verdict if is_clear else Caution(verdict)
        yield from _rivals(own)
        if first.may_be_preselected:
            yield Caution(
                "If the list of `features` was chosen by the classes of these samples, no sample "
                "is truly held out, and the AUCs within this cohort are too high."
            )
        for table in others:
            source, target = table[["found_in", "tested_in"]].iloc[0]
            where = f"Found in {source} and tested in" if source != target else "Within"
            area, is_clear = _area(table)
            text = f"{where} {target}: {area}"
            yield f"{text}." if is_clear else Caution(f"{text}, not clearly above guessing.")
    for name, genes in markers[["marker", "genes"]].head(3).to_numpy():
        yield f"{name}: {listing(genes.split(', '), 8)}."
    overlap = at_main_theta(result.overlap, result)
    if len(overlap := overlap[overlap["genes_in_first"] * overlap["genes_in_second"] > 0]):
        shares = (f"{LABELS[k]} {share:.0%}" for k, share in overlap[["type", "overlap"]].values)
        yield f"Of the genes chosen in either cohort, both chose: {', '.join(shares)}."
    if result.enrichment is not None:
        enriched = result.enrichment["marker"].nunique()
        yield f"{enriched} of {len(markers)} subnetworks are enriched in a gene set."
    for cohort in result.cohorts:
        yield from _coverage(cohort, result.network)


def cautions(result: "Subnetworks") -> Iterator[str]:
    """For the page of another analysis that takes these genes."""
    if result.auc.empty:
        yield "The subnetworks were not tested on held-out samples."
    elif not _area(result.auc)[1]:
        yield "The subnetworks classify no better than chance, as far as the test can tell."
    yield "The genes of a subnetwork interact, so they share functions even by chance."


def _area(table: pd.DataFrame) -> tuple[str, bool]:
    """The subnetworks' AUC in words, and whether it is clearly above chance."""
    mean, low, high = table[["auc", "low", "high"]].iloc[0]
    return f"AUC {mean:.2f} (roughly {low:.2f} to {high:.2f})", low > 0.5


def _rivals(table: pd.DataFrame) -> Iterator[str]:
    (low, high), rivals = table[["low", "high"]].iloc[0], table[1:]
    if len(rivals):
        areas = (
            f"{LABELS[kind]} {f'{area:.2f}' if count else '(none found)'}"
            for kind, area, count in rivals[["type", "auc", "markers"]].to_numpy()
        )
        close = bool(((rivals["low"] <= high) & (rivals["high"] >= low)).all())
        yield f"By the same test: {', '.join(areas)}." + close * (
            " Their intervals overlap that of the subnetworks."
        )


def _coverage(cohort: "CohortSummary", network: str) -> Iterator[str | Caution]:
    counts = cohort.coverage
    if counts.translated is not None:
        text = (
            f"{counts.translated:,} of the {counts.names:,} gene names in {cohort.name} "
            f"({counts.translated / counts.names:.0%}) translate to the network's kind of id"
        )
        well = counts.translated >= _WELL_TRANSLATED * counts.names
        yield (
            f"{text}." if well else Caution(f"{text}. The rest may be outdated, and were not used.")
        )
    yield (
        f"Of the {counts.proteins:,} proteins in {network}, {cohort.name} measures "
        f"{counts.measured:,}. The search had the {counts.connected:,} that are joined by "
        f"{counted(counts.edges, 'interaction')}."
    )
