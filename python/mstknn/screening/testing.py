"""All markers against the nodes of their matrices, with one correction over them all.

The rows may be anything that was formed without the markers, and `ops` may be empty.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mstknn._support.progress import Monitor
from mstknn.screening.nodes import Pairs
from mstknn.screening.outcome import Outcome, Shuffles, least_p
from mstknn.screening.passes import Passes, Ranking
from mstknn.stats.family import Family, Null, false_discovery_rates
from mstknn.stats.statistics import LEVEL

CURVE_POINTS = 80


@dataclass(frozen=True)
class Question:
    """A marker's ranking, to be tested. Matrices are read when needed, and one at a time."""

    outcome: Outcome
    ranking: Ranking
    pairs: Callable[[], Pairs]
    chosen_from: Callable[[], Pairs] | None = None  # Where shuffles look instead. It gives no q.


@dataclass(frozen=True)
class Significance:
    family: Family
    null: Null
    q: np.ndarray  # Of the ranking's nodes.
    chance_threshold: float
    significant: int  # Among all nodes, whether or not the ranking had room for them.
    least_p: float  # That a perfect node would get.
    obstacle: str | None  # Why that is not significant, if so.
    curve: list[tuple[float, int, float]]  # Strengths, the nodes that reach each, and a shuffle's.

    def p(self, strengths: np.ndarray) -> np.ndarray:
        return self.family.p(self.null, strengths)


def answers(
    questions: Sequence[Question], permutations: int, seed: int, passes: Passes, monitor: Monitor
) -> list[Significance]:
    """Shuffles are counted only from each ranking's weakest up, which can only raise a q."""
    shuffles = Shuffles.of([question.outcome for question in questions], permutations, seed)
    count, found = len(shuffles.orders), []
    nulls, counts, floors = zip(
        *(_shuffled(question, shuffles, passes, monitor) for question in questions), strict=True
    )
    family = Family(nulls)
    for question, null, (observed, shuffled), floor in zip(
        questions, nulls, counts, floors, strict=True
    ):
        rates = false_discovery_rates(observed, shuffled, count)
        outcome, strengths = question.outcome, question.ranking.strengths
        threshold = family.threshold(null)
        significant = int(np.count_nonzero(family.p(null, strengths) <= LEVEL))
        if significant == len(strengths) < question.ranking.live_nodes:
            with monitor.stage(f"{outcome.name}: count") as update:
                above = np.nextafter([threshold], 2)
                tallied = passes.tally(
                    question.pairs(), outcome, outcome.scores[None], above, update
                )
            significant = int(tallied[1][0])

        q, curve = np.full(len(strengths), np.nan), []
        if len(rates):
            levels, places = np.unique(strengths, return_inverse=True)
            q, spaced = rates[places], np.geomspace(1, len(places), CURVE_POINTS).round()
            columns = levels, observed, shuffled / count
            shown = np.unique(places[spaced.astype(int) - 1])
            curve = list(zip(*(column[shown].tolist() for column in columns), strict=True))
        least = max(floor, float(family.p(null, np.array(max(outcome.ceiling, null.observed)))))
        why = None if least <= LEVEL else obstacle(shuffles, floor, len(questions))
        found.append(Significance(family, null, q, threshold, significant, least, why, curve))
    return found


def obstacle(shuffles: Shuffles, floor: float, markers: int = 1) -> str:
    """Why not even a perfect node is significant. `floor` is what `least_p` gives."""
    count = len(shuffles.orders)
    if not shuffles.is_complete and markers / (count + 1) > LEVEL:
        return f"{count:,} shuffles are too few; raise `permutations`"
    if floor > LEVEL:
        held = " within their blocks or covariates" * (len(set(shuffles.design.cells)) > 1)
        return f"the samples can be shuffled in too few ways{held}; more samples are needed"
    return (
        "with so few samples and so many tests, shuffled markers are often matched perfectly too; "
        "test fewer rows or markers, or add samples"
    )


def _shuffled(
    question: Question, shuffles: Shuffles, passes: Passes, monitor: Monitor
) -> tuple[Null, tuple[np.ndarray, np.ndarray], float]:
    outcome, ranking, strengths = question.outcome, question.ranking, question.ranking.strengths
    levels = np.unique(strengths[:0] if question.chosen_from else strengths)
    scale, scores = shuffles.scale(outcome), shuffles.scores(outcome)
    with monitor.stage(f"{outcome.name}: shuffle") as update:
        pairs = (question.chosen_from or question.pairs)()
        maxima, shuffled = passes.tally(pairs, outcome, scores, scale.to_reach(levels), update)
    observed = len(strengths) - strengths[::-1].searchsorted(levels - scale.tolerance)
    observed += ranking.tied_beyond * (levels - scale.tolerance <= strengths[-1])
    counts = observed, shuffled
    return Null(scale, strengths[0], maxima), counts, least_p(outcome, scores)
