"""What a search for subnetworks found, in plain words."""

from collections.abc import Iterator

import pandas as pd

from mstknn._support.notes import counted, listing
from mstknn.pages.page import Caution
from mstknn.subnetworks.discovery import SUBNETWORKS
from mstknn.subnetworks.reporting.figures import LABELS
from mstknn.subnetworks.result import CohortSummary, Subnetworks
from mstknn.subnetworks.run import SHUFFLED

_WELL_TRANSLATED = 0.9


def at_main_theta(table: pd.DataFrame, result: Subnetworks) -> pd.DataFrame:
    """Without the rows that a sweep added."""
    return table[table["theta"].isna() | (table["theta"] == result.settings["theta"])]


def findings(result: Subnetworks) -> Iterator[str | Caution]:
    first, markers = result.cohorts[0], result.markers
    label, (control, case) = result.settings["label"], first.classes
    yield (
        f"Found {counted(len(markers), 'subnetwork')} covering {len(result.genes):,} genes, from "
        f"{first.cases:,} cases ({label}={case}) and {first.controls:,} controls ({control})."
    )
    for name, genes in markers[["marker", "genes"]].head(3).to_numpy():
        yield f"{name}: {listing(genes.split(', '), 8)}."
    yield from _accuracy(result)
    power = result.power
    chance = power["mean_power"][(power["type"] == SHUFFLED) & (power["found_in"] == first.name)]
    if len(chance):
        yield Caution(
            f"The highest power (|t|) is {markers['power'].max():.1f}, and {chance.iloc[0]:.1f} "
            "with the classes shuffled. Power is measured on the samples that chose the markers, "
            "so it is no evidence by itself."
        )
    overlap = at_main_theta(result.overlap, result)
    if len(overlap := overlap[overlap["genes_in_first"] * overlap["genes_in_second"] > 0]):
        shares = (f"{LABELS[k]} {share:.0%}" for k, share in overlap[["type", "overlap"]].values)
        yield f"Of the genes chosen in either cohort, both chose: {', '.join(shares)}."
    if result.enrichment is not None:
        yield (
            f"{result.enrichment['marker'].nunique()} of {len(markers)} subnetworks are enriched "
            "in a gene set. Interacting proteins share functions, so that says what a subnetwork "
            "does, not that it tracks the classes."
        )
    for cohort in result.cohorts:
        yield from _coverage(cohort, result.network)


def _accuracy(result: Subnetworks) -> Iterator[str | Caution]:
    if result.auc.empty:
        yield Caution("The markers were not tested on held-out samples, since --folds is 0.")
    elif result.settings.get("features") is not None:
        yield Caution(
            "If the list of --features was chosen by the classes of these samples, no sample is "
            "truly held out, and the AUCs within this cohort are too high."
        )
    experiments = at_main_theta(result.auc, result).groupby(["found_in", "tested_in"], sort=False)
    for (source, target), table in experiments:
        mean, low, high = table[table["type"] == SUBNETWORKS][["auc", "low", "high"]].to_numpy()[0]
        where = f"On held-out samples of {target}, with the search redone for each fold"
        if source != target:
            where = f"Found in {source} and tested in {target}"
        text = f"{where}, subnetworks have AUC {mean:.2f} (roughly {low:.2f} to {high:.2f})"
        yield f"{text}." if low > 0.5 else Caution(f"{text}: not clearly above chance, 0.5.")
        rivals = table[table["type"] != SUBNETWORKS]
        if len(rivals):
            areas = (
                f"{LABELS[kind]} {f'{area:.2f}' if count else '(none found)'}"
                for kind, area, count in rivals[["type", "auc", "markers"]].to_numpy()
            )
            close = bool(((rivals["low"] <= high) & (rivals["high"] >= low)).all())
            yield f"By the same test: {', '.join(areas)}." + close * (
                " Their intervals overlap that of the subnetworks."
            )


def _coverage(cohort: CohortSummary, network: str) -> Iterator[str | Caution]:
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
