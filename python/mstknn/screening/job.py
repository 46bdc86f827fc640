"""The markers against every row and pair: what `screen` and the report of a run both do."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mstknn import _core
from mstknn._support.errors import InputError
from mstknn._support.notes import note
from mstknn._support.progress import Monitor
from mstknn._support.resources import available_bytes, format_bytes, thread_count
from mstknn.engine.graph.backends import choose_screener
from mstknn.engine.nodes.source import Numbering
from mstknn.genes.lists import GeneList
from mstknn.io import GeneSets
from mstknn.screening import circular
from mstknn.screening.accuracy import cross_validate
from mstknn.screening.checkpoints import Checkpoints
from mstknn.screening.hits import Ranked, note_assumed_logs
from mstknn.screening.nodes import Pairs
from mstknn.screening.outcome import Outcome
from mstknn.screening.passes import Passes
from mstknn.screening.scores import scores_text
from mstknn.screening.sets import SharedSets
from mstknn.screening.settings import Screening
from mstknn.screening.testing import Question, Significance, answers
from mstknn.stats.statistics import LEVEL
from mstknn.study.covariates import associations, coding
from mstknn.study.study import Study

# The parts of a marker's summary that are for the page, and not for a table of summaries.
DETAILS = (
    *("associations", "sample_ids", "other_choosers", "classes", "values", "survival"),
    *("distinct", "example", "null_counts", "sharing_by_chance", "within_q", "scores"),
    "paired",
)


@dataclass(frozen=True)
class Screened:
    """All that was found for one marker."""

    ranked: Ranked
    hits: pd.DataFrame
    summary: dict[str, Any]  # Plain values, since they go into a DataFrame's attrs.
    genes: GeneList


@dataclass(frozen=True)
class ScreenJob:
    settings: Screening
    ops: tuple[str, ...]
    gene_sets: list[GeneSets]
    monitor: Monitor
    checkpoints: Checkpoints = field(default_factory=Checkpoints)

    def run(
        self, datasets: dict[str, Study], whole: Callable[[str], Study] | None = None
    ) -> Iterator[Screened]:
        """Each marker on its dataset. `whole` gives a marker's matrix before rows were chosen."""
        settings = self.settings
        for dataset in datasets.values():  # Every marker is checked before the first is screened.
            circular.check_derived(settings.derived, dataset)
            self._check_size(dataset)
        outcomes = [Outcome.of(dataset, name, settings) for name, dataset in datasets.items()]
        nodes = max(Numbering(d.rows.shape[0], ops=self.ops).size for d in datasets.values())
        screener = choose_screener(settings.device, thread_count(settings.threads), nodes)
        passes = Passes(screener, self.checkpoints)
        questions = [self._question(datasets[o.name], o, passes, whole) for o in outcomes]

        withheld = {name: circular.why_withheld(name, d, settings) for name, d in datasets.items()}
        tested: dict[str, Significance] = {}
        asked = [question for question in questions if not withheld[question.outcome.name]]
        if asked and settings.permutations:
            found = answers(asked, settings.permutations, settings.seed, passes, self.monitor)
            tested = {q.outcome.name: answer for q, answer in zip(asked, found, strict=True)}
        for question in questions:
            name = question.outcome.name
            reason = withheld[name] if settings.permutations else None
            if reason:
                note(f"No p or q for {name}: {reason}.")
            yield self._screened(datasets[name], question, tested.get(name), reason, passes)

    def pairs(self, dataset: Study) -> Pairs:
        self._check_size(dataset)
        return Pairs(dataset.rows.read(0, dataset.rows.shape[0]), self.ops, dataset.is_logged())

    def _question(
        self,
        dataset: Study,
        outcome: Outcome,
        passes: Passes,
        whole: Callable[[str], Study] | None,
    ) -> Question:
        name, pairs = outcome.name, self.pairs(dataset)
        self.monitor.say(
            f"{name}: {pairs.numbering.size:,} nodes ({pairs.numbering.describe()}) on "
            f"{len(outcome.values):,} samples, with {passes.screener.description}"
        )
        with self.monitor.stage(f"{name}: rank") as update:
            ranking = passes.rank(pairs, outcome, self.settings.max_hits, update)
        if not len(ranking.ids):
            raise InputError(f"No row of {dataset.source} varies over the samples with {name}.")
        own = partial(self.pairs, dataset)
        if whole and circular.takes_all_rows(dataset, self.settings):
            return Question(outcome, ranking, own, lambda: self.pairs(whole(name)))
        return Question(outcome, ranking, own)

    def _screened(
        self,
        dataset: Study,
        question: Question,
        tested: Significance | None,
        withheld: str | None,
        passes: Passes,
    ) -> Screened:
        settings, outcome, ranking = self.settings, question.outcome, question.ranking
        name, pairs, sets = outcome.name, question.pairs(), None
        if self.gene_sets:
            sets = SharedSets(self.gene_sets, dataset.labels(annotated=False), dataset.annotation)
        note_assumed_logs(dataset, outcome)
        ranked = Ranked(dataset, outcome, pairs, ranking, tested, sets)
        within_q = int(np.count_nonzero(tested.q <= LEVEL)) if tested else 0
        ids = ranking.ids[: max(tested.significant if tested else 0, within_q, settings.min_hits)]
        with self.monitor.stage(f"{name}: describe"):
            hits = ranked.table(ids)
        summary = {
            "marker": name,
            "samples": len(outcome.values),
            "nodes": ranking.live_nodes,
            "permutations": len(tested.null.maxima) if tested else 0,
            "chance_threshold": tested.chance_threshold if tested else np.nan,
            "significant": tested and tested.significant,
            "withheld": withheld,
        }
        is_circular = circular.why_derived(name, settings.derived) or circular.why_selected(
            dataset, settings.independent
        )
        if settings.folds and outcome.classes and not is_circular:
            with self.monitor.stage(f"{name}: cross-validate") as update:
                summary |= cross_validate(
                    pairs, outcome, settings.folds, settings.seed, passes, update
                )
        summary |= {
            "least_p": tested.least_p if tested else np.nan,
            "cannot_succeed": tested and tested.obstacle,
            "within_q": within_q,
            "paired": bool(self.ops),
            "null_counts": tested.curve if tested else [],
            "sharing_by_chance": sets and sets.share_by_chance(settings.seed),
            **_details(ranked),
        }
        return Screened(ranked, hits, summary, _gene_list(ranked, ids, summary))

    def _check_size(self, dataset: Study) -> None:
        rows, samples = dataset.rows.shape
        if (self.ops and rows > _core.MAX_PAIRED_ROWS) or samples > _core.MAX_SAMPLES:
            raise InputError(
                f"A screen pairs at most {_core.MAX_PAIRED_ROWS:,} rows of {_core.MAX_SAMPLES:,} "
                f"samples, and {dataset.source} is {rows:,} by {samples:,}. Keep fewer with `top`."
            )
        # The matrix and a fold of it; the hits with their parts; the permutations and their codes.
        hits = min(self.settings.max_hits, rows**2 * len(self.ops) + rows)
        needed = 8 * samples * (2 * rows + 8 * hits + 7 * self.settings.permutations)
        if needed > available_bytes():
            raise InputError(
                f"Ranking {dataset.source} needs {format_bytes(needed)} of memory, more than is "
                "available. Lower `top`, `max_hits` or `permutations`."
            )


def other_columns(links: Sequence[dict], dataset: Study, marker: str) -> list[dict]:
    """A marker's associations, without the columns that it was made from."""
    timed = dataset.settings.get("survival", {})
    own = set(timed.values()) if marker == timed.get("marker") else {marker.partition("=")[0]}
    return [link for link in links if link["column"].partition("=")[0] not in own]


def marker_coding(dataset: Study, marker: str) -> str:
    """What a marker's high values stand for, if it is no plain number."""
    if marker == (dataset.settings.get("survival") or {}).get("marker"):
        return "high = an early event"
    return coding((dataset.settings.get("classes") or {}).get(marker))


def plotted_marker(outcome: Outcome, dataset: Study) -> dict[str, Any]:
    """The part of a summary that figures draw a node against."""
    survival = None
    if outcome.survival is not None:
        survival = outcome.survival.to_dict("list") | {"name": dataset.settings["survival"]["time"]}
    plotted = {"classes": outcome.classes, "values": outcome.values.tolist(), "survival": survival}
    return {"marker": outcome.name, **plotted}


def _details(ranked: Ranked) -> dict[str, Any]:
    dataset, outcome, name = ranked.dataset, ranked.outcome, ranked.outcome.name
    distinct, origin = ranked.distinct(), dataset.origin
    classes = dataset.settings.get("classes") or {}
    left, right, op = ranked.pairs.numbering.recipes(distinct[:1])[0]
    shown = np.array([distinct[0], *((left, right) if op >= 0 else ())])
    table, values = ranked.table(distinct), ranked.pairs.values(shown)
    rho = table[["rho", "rho_left", "rho_right"]].to_numpy(float)[0]
    example = zip(ranked.names.of(shown), rho.tolist(), values.tolist(), strict=False)
    links = associations(dataset.markers[name], dataset.samples)
    for link in links:  # A store holds its markers of two classes as numbers.
        link["coding"] = link["coding"] or coding(classes.get(link["column"]))
    return plotted_marker(outcome, dataset) | {
        "coding": marker_coding(dataset, name),
        "associations": other_columns(links, dataset, name),
        "sample_ids": dataset.sample_ids,
        "other_choosers": [*(origin.chosen_with or ()), *origin.profiles.get(name, ())],
        "scores": scores_text(ranked),
        "distinct": table.astype(object).where(table.notna(), None).to_dict("list"),
        "example": [{"name": label, "rho": r, "values": row} for label, r, row in example],
    }


def _gene_list(ranked: Ranked, ids: np.ndarray, summary: dict[str, Any]) -> GeneList:
    dataset, name = ranked.dataset, summary["marker"]
    measured = dataset.feature_ids or list(map(str, dataset.input_rows()))
    rows = pd.unique(ranked.pairs.numbering.recipes(ids)[:, :2].ravel())
    significant, caution = summary["significant"], f"No hit of {name} is significant."
    if significant is None:
        caution = f"The hits of {name} were not tested against chance."
    elif summary["cannot_succeed"]:
        caution = f"The hits of {name} are only a ranking, since their test could not succeed."
    elif significant:
        caution = f"Only {significant:,} of the {len(ids):,} hits of {name} passed their test."
    return GeneList(
        f"the hits of {name}",
        [measured[row] for row in rows],
        measured,
        dataset.annotation,
        [] if (significant or 0) >= len(ids) else [caution],
        list(dict.fromkeys([*dataset.sample_ids, *summary["other_choosers"]])),
        name,
        scale="logs" if ranked.pairs.is_logged else "linear",
    )
