"""One marker against every row and pair: what `screen` and the report of a run both do."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from mstknn import _core
from mstknn._support.errors import InputError
from mstknn._support.notes import note
from mstknn._support.progress import Monitor
from mstknn._support.resources import available_bytes, format_bytes
from mstknn.engine.graph.backends import choose_screener
from mstknn.engine.nodes.names import Names
from mstknn.genes.terms import load_sources
from mstknn.io import Annotation, Dataset, GeneSets
from mstknn.markers.screening import circular, passes
from mstknn.markers.screening.accuracy import cross_validate
from mstknn.markers.screening.outcome import Outcome
from mstknn.markers.screening.pairs import describe_pairs
from mstknn.markers.screening.sets import SharedSets
from mstknn.markers.settings import Screening
from mstknn.stats.covariates import associations
from mstknn.stats.statistics import LEVEL

# The parts of a marker's summary that are for the page, and not for a table of summaries.
DETAILS = (
    *("associations", "sample_ids", "features", "other_choosers", "classes", "values"),
    *("example", "null_counts", "sharing_by_chance"),
)
_FEW_PERMUTATIONS = 100  # Of R shuffles, none beats noise's best hit one time in R + 1: q is 0.


@dataclass(frozen=True)
class Screened:
    """A marker's ranking and its test. Ids number the rows and pairs alone, with no markers."""

    dataset: Dataset
    outcome: Outcome
    pairs: passes.Pairs
    ranking: passes.Ranking
    tested: passes.Significance
    sets: SharedSets | None
    summary: dict[str, Any] = field(default_factory=dict)

    @property
    def names(self) -> Names:
        return Names(self.pairs.numbering, np.array(self.dataset.labels(), object), [])

    def table(self, ids: np.ndarray, rho: np.ndarray) -> pd.DataFrame:
        """All that is known of some nodes. Those beyond the ranking have no q or p."""
        names, places = self.names, pd.Index(self.ranking.ids).get_indexer(pd.Index(ids))
        q, p = (np.append(s, np.nan)[places] for s in (self.tested.q, self.tested.p_family))
        table = pd.DataFrame(
            {"name": names.of(ids), "marker": self.outcome.name, "rho": rho, "q": q, "p_family": p}
        ).join(describe_pairs(self.pairs, names, self.outcome, ids, rho))
        if self.sets is not None:
            table["gene_sets"] = [
                "; ".join(self.sets.of(left, right)) if op >= 0 else ""
                for left, right, op in self.pairs.numbering.recipes(ids).tolist()
            ]
        return table


@dataclass(frozen=True)
class ScreenJob:
    settings: Screening
    ops: tuple[str, ...]
    gene_sets: list[GeneSets]
    annotation: Annotation | None
    device: str
    threads: int
    monitor: Monitor

    def outcome(self, dataset: Dataset, marker: str) -> Outcome:
        settings = self.settings
        circular.check_derived(settings.derived, dataset)
        return Outcome.of(dataset.markers[marker], dataset.samples, settings.adjust, settings.block)

    def run(
        self, dataset: Dataset, outcome: Outcome, whole: Callable[[], Dataset]
    ) -> tuple[pd.DataFrame, Screened]:
        """The hits, and what led to them. `whole` gives the matrix before rows were chosen."""
        settings, name, stage = self.settings, outcome.name, self.monitor.stage
        pairs, ids, sets = self.pairs(dataset), dataset.labels(annotated=False), None
        if self.gene_sets:
            sets = SharedSets(self.gene_sets, ids, self.annotation)
        derived = circular.why_derived(name, settings.derived)
        selected = circular.why_selected(dataset, settings.independent)
        all_rows = settings.null == "all-rows" and dataset.settings.get("features") is not None
        withheld = derived or (None if all_rows else selected)
        permutations = 0 if withheld else settings.permutations
        family = self.pairs(whole()) if all_rows and permutations else pairs

        screener = choose_screener(self.device, self.threads, pairs.numbering.size)
        self.monitor.say(
            f"{name}: {pairs.numbering.size:,} nodes ({pairs.numbering.describe()}) on "
            f"{len(outcome.values):,} samples, with {screener.description}"
        )
        with stage(f"{name}: rank") as update:
            ranking = passes.rank(pairs, outcome, settings.max_hits, screener, update)
        if not len(ranking.ids):
            raise InputError(f"No row of {dataset.source} varies over the samples with {name}.")

        unknown = np.full(len(ranking.ids), np.nan)
        tested = passes.Significance(unknown, unknown, np.nan, [])
        if 0 < permutations < _FEW_PERMUTATIONS:
            note(f"With under {_FEW_PERMUTATIONS} permutations, q is often low by luck alone.")
        if permutations:
            with stage(f"{name}: permute") as update:
                tested = passes.permute(
                    family,
                    outcome,
                    ranking,
                    permutations=permutations,
                    seed=settings.seed,
                    with_q=not all_rows,
                    screener=screener,
                    update=update,
                )
        elif settings.permutations:
            note(f"No p or q for {name}: {withheld}.")

        significant = int(np.count_nonzero(np.fmin(tested.q, tested.p_family) <= LEVEL))
        if significant == settings.max_hits < ranking.live_nodes:
            note(f"The best {significant:,} for {name} are all significant; `max_hits` shows more.")
        best = slice(max(significant, settings.min_hits))
        screened = Screened(dataset, outcome, pairs, ranking, tested, sets)
        hits = screened.table(ranking.ids[best], ranking.rho[best])
        screened.summary.update(
            marker=name,
            samples=len(outcome.values),
            nodes=ranking.live_nodes,
            permutations=permutations,
            chance_threshold=tested.chance_threshold,
            significant=significant if permutations else None,
            withheld=withheld if settings.permutations else None,
            **_details(screened, hits, settings.seed),
        )
        if settings.folds and outcome.is_case is not None and not (derived or selected):
            with stage(f"{name}: cross-validate") as update:
                screened.summary.update(
                    cross_validate(pairs, outcome, settings.folds, settings.seed, screener, update)
                )
        return hits, screened

    def pairs(self, dataset: Dataset) -> passes.Pairs:
        rows, samples = dataset.rows.shape
        if (self.ops and rows > _core.MAX_PAIRED_ROWS) or samples > _core.MAX_SAMPLES:
            raise InputError(
                f"A screen pairs at most {_core.MAX_PAIRED_ROWS:,} rows of {_core.MAX_SAMPLES:,} "
                f"samples, and {dataset.source} is {rows:,} by {samples:,}. Keep fewer with `top`."
            )
        # The matrix and a fold of it; the hits with their parts; the permutations and their codes.
        hits = min(self.settings.max_hits, rows**2 * len(self.ops) + rows)
        needed = 8 * samples * (2 * rows + 6 * hits + 5 * self.settings.permutations)
        if needed > available_bytes():
            raise InputError(
                f"Ranking {dataset.source} needs {format_bytes(needed)} of memory, more than is "
                "available. Lower `top`, `max_hits` or `permutations`."
            )
        return passes.Pairs(dataset.rows.read(0, rows), self.ops)


def optional_sources(gene_sets: Any, ontology: Any) -> list[GeneSets]:
    return [] if gene_sets is None and ontology is None else load_sources(gene_sets, ontology)


def _details(screened: Screened, hits: pd.DataFrame, seed: int) -> dict[str, Any]:
    """The DETAILS. All are plain values, since they go into a DataFrame's attrs."""
    dataset, name, pairs = screened.dataset, screened.outcome.name, screened.pairs
    ids = screened.ranking.ids[: len(hits)]
    recipes = pairs.numbering.recipes(ids)
    labels = dataset.input_rows() if dataset.feature_ids is None else dataset.feature_ids
    # The best pair that is more than one of its parts, or else the best node.
    place = int(hits["copies_part"].eq(False).fillna(False).to_numpy(bool).argmax())
    shown = np.array([ids[place], *(recipes[place, :2] if recipes[place, 2] >= 0 else ())])
    origin = dataset.origin
    return {
        "associations": associations(dataset.markers[name], dataset.samples),
        "sample_ids": dataset.sample_ids,
        "features": [str(labels[row]) for row in pd.unique(recipes[:, :2].ravel())],
        "other_choosers": [*(origin.chosen_with or ()), *origin.profiles.get(name, ())],
        "classes": (dataset.settings.get("classes") or {}).get(name),
        "values": screened.outcome.values.tolist(),
        "example": [
            {"name": label, "rho": rho, "values": values}
            for label, rho, values in zip(
                screened.names.of(shown),
                hits[["rho", "rho_left", "rho_right"]].to_numpy(float)[place].tolist(),
                pairs.values(shown).tolist(),
                strict=False,
            )
        ],
        "null_counts": screened.tested.counts,
        "sharing_by_chance": screened.sets and screened.sets.share_by_chance(seed),
    }
