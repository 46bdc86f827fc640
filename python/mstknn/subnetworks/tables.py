"""Markers and their tests, set out as tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mstknn.genes.terms import Terms
from mstknn.io import GeneSets
from mstknn.subnetworks.activity import Scaling, gathered, power
from mstknn.subnetworks.discovery import Markers, Method, activity_of
from mstknn.subnetworks.evaluation import TRUE_POSITIVE_RATES, Fold, Outcome, error_curve, interval
from mstknn.subnetworks.inputs import Panel

EXPERIMENT = ["type", "theta", "found_in", "tested_in"]
MAX_ADJUSTED_P, LEAST_OVERLAP = 0.05, 3


@dataclass(frozen=True)
class Experiment:
    """A method's markers, found in one cohort and scored in the same or the other."""

    method: Method
    found_in: Panel
    tested_in: Panel

    def key(self) -> tuple[str, float, str, str]:
        theta = np.nan if self.method.theta is None else self.method.theta
        return self.method.type, theta, self.found_in.name, self.tested_in.name


@dataclass(frozen=True)
class Tables:
    symbols: Mapping[str, str]  # By the network's id, where that is not the symbol itself.
    standardise: bool

    def named(self, panel: Panel, rows: np.ndarray) -> list[str]:
        return [self.symbols.get(gene, gene) for gene in panel.genes[rows]]

    def activity(self, panel: Panel, markers: Markers, method: Method) -> np.ndarray:
        everyone = np.arange(len(panel.cohort.is_case))
        return activity_of(panel, markers, method, everyone, self.standardise)

    def powers(self, panel: Panel, markers: Markers, method: Method) -> np.ndarray:
        return power(self.activity(panel, markers, method), panel.cohort.is_case)

    def markers(self, panel: Panel, markers: Markers, method: Method) -> pd.DataFrame:
        powers, records = self.powers(panel, markers, method), []
        for (name, (rows, score)), value in zip(markers.items(), powers, strict=True):
            changes = _changes(panel, rows)
            rows = rows[np.argsort(-abs(changes), kind="stable")]
            counts = len(rows), int((changes > 0).sum()), int((changes < 0).sum())
            genes = ", ".join(self.named(panel, rows)), ", ".join(panel.genes[rows])
            records.append((name, score, value, *counts, *genes))
        return pd.DataFrame(
            records, columns=["marker", "score", "power", "size", "up", "down", "genes", "gene_ids"]
        )

    def genes(self, panel: Panel, markers: Markers) -> pd.DataFrame:
        parts, is_case = [], panel.cohort.is_case
        for name, (rows, _) in markers.items():
            changes, profiles = _changes(panel, rows), panel.profiles[rows]
            columns = {
                "gene": self.named(panel, rows),
                "gene_id": panel.genes[rows],
                "row": [panel.cohort.names[row] for row in rows],
                "marker": name,
                "direction": np.array(["down", "none", "up"])[np.sign(changes).astype(int) + 1],
                "t": changes,
            }
            for group, members in ("control", ~is_case), ("case", is_case):
                columns[f"{group}_mean"] = profiles[:, members].mean(axis=1)
                columns[f"{group}_sd"] = profiles[:, members].std(axis=1, ddof=1)
            parts.append(pd.DataFrame(columns).iloc[np.argsort(-abs(changes), kind="stable")])
        return pd.concat(parts, ignore_index=True)

    def enrichment(
        self, panel: Panel, markers: Markers, sources: Sequence[GeneSets]
    ) -> pd.DataFrame:
        """Each marker against the genes that the search could have chosen."""
        terms, parts = Terms(sources, panel.genes[panel.network.rows]), []
        for name, (rows, _) in markers.items():
            found = terms.test(panel.genes[rows], LEAST_OVERLAP, MAX_ADJUSTED_P)
            found.insert(0, "marker", name)
            found["genes"] = [
                ", ".join(sorted(self.symbols.get(gene, gene) for gene in genes.split(", ")))
                for genes in found["genes"]
            ]
            parts.append(found)
        return pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)


def edge_table(panel: Panel, markers: Markers) -> pd.DataFrame:
    records = [
        (name, panel.genes[a], panel.genes[b])
        for name, (rows, _) in markers.items()
        for a, b in panel.network.edges_within(rows)
    ]
    return pd.DataFrame(records, columns=["marker", "a", "b"])


def power_table(powers: Sequence[tuple[tuple[object, ...], np.ndarray]]) -> pd.DataFrame:
    """From each experiment's key and its markers' powers."""
    records = [
        (*key, top, total / top)
        for key, values in powers
        for top, total in enumerate(np.sort(values)[::-1].cumsum(), 1)
    ]
    return pd.DataFrame(records, columns=[*EXPERIMENT, "top", "mean_power"])


Trials = Sequence[tuple[Experiment, Sequence[tuple[Fold, Outcome]]]]


def fold_table(trials: Trials) -> pd.DataFrame:
    records = [
        (*experiment.key(), fold.repeat, fold.number, found.markers, found.selected, found.auc)
        for experiment, tests in trials
        for fold, found in tests
    ]
    columns = [*EXPERIMENT, "repeat", "fold", "markers", "selected", "auc"]
    return pd.DataFrame(records, columns=columns)


def auc_table(trials: Trials, folds: int) -> pd.DataFrame:
    records = []
    for experiment, tests in trials:
        areas, *counts = np.array([(o.auc, o.markers, o.selected) for _, o in tests]).T
        summary = areas.mean(), *interval(areas, folds), *np.mean(counts, axis=1)
        records.append((*experiment.key(), *summary))
    return pd.DataFrame(records, columns=[*EXPERIMENT, "auc", "low", "high", "markers", "selected"])


def error_table(trials: Trials) -> pd.DataFrame:
    """Folds are pooled: a fold alone has too few cases for a curve."""
    records = []
    for experiment, tests in trials:
        if not any(outcome.markers for _, outcome in tests):
            continue
        samples = np.concatenate([fold.test for fold, _ in tests])
        standings = np.concatenate([outcome.standings for _, outcome in tests])
        errors = error_curve(standings, experiment.tested_in.cohort.is_case[samples])
        records += [(*experiment.key(), *point) for point in np.c_[TRUE_POSITIVE_RATES, errors]]
    return pd.DataFrame(records, columns=[*EXPERIMENT, "true_positive_rate", "error"])


def overlap_table(found: Sequence[tuple[Panel, Mapping[Method, Markers]]]) -> pd.DataFrame:
    """The genes that a method's markers cover in both of two cohorts."""
    records = []
    for method in found[0][1] if len(found) == 2 else ():
        first, second = (
            set(panel.genes[gathered(markers[method].values())[0]]) for panel, markers in found
        )
        shared = len(first & second)
        share = shared / max(len(first | second), 1)
        records.append((*method, len(first), len(second), shared, share))
    columns = ["type", "theta", "genes_in_first", "genes_in_second", "shared", "overlap"]
    return pd.DataFrame(records, columns=columns)


def _changes(panel: Panel, rows: np.ndarray) -> np.ndarray:
    """Welch's t of each gene's expression, positive if it is higher in cases."""
    profiles, is_case = panel.profiles[rows], panel.cohort.is_case
    z_scores = Scaling.fit(profiles)(profiles)
    return power(profiles, is_case) * np.sign(z_scores[:, is_case].sum(axis=1))
