"""Modules against markers. No marker had a part in forming them, so they can be tested as rows."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from mstknn._support.progress import Monitor, unobserved
from mstknn.engine.graph.backends import choose_screener
from mstknn.io.expression.rows import as_rows
from mstknn.screening import circular
from mstknn.screening.hits import Ranked
from mstknn.screening.nodes import Pairs
from mstknn.screening.outcome import Outcome
from mstknn.screening.passes import Passes
from mstknn.screening.settings import Screening
from mstknn.screening.testing import Question, answers
from mstknn.study.study import Study

_COLUMNS = (
    *("module", "marker", "rho", "p_family", "q", "significant", "auc", "higher_in"),
    *("hazard_ratio", "hazard_low", "hazard_high", "c_index"),
)


@dataclass(frozen=True)
class Links:
    table: pd.DataFrame  # By marker, and then strongest first.
    untested: dict[str, str]  # Why not, by marker.
    cannot_succeed: dict[str, str]  # Why not even a perfect module would be significant.


def module_links(profiles: pd.DataFrame, dataset: Study, settings: Screening) -> Links:
    """One correction covers all modules and all the dataset's markers."""
    if profiles.empty or dataset.markers.empty:
        return Links(pd.DataFrame(columns=list(_COLUMNS[:6])), {}, {})
    pairs = Pairs(np.ascontiguousarray(profiles[dataset.sample_ids]), (), is_logged=True)
    named = replace(
        dataset, expression=as_rows(pairs.rows), feature_names=list(map(str, profiles.index))
    )
    passes, questions = Passes(choose_screener("cpu", 1, len(profiles))), {}
    for name in dataset.markers:
        outcome = Outcome.of(dataset, str(name), settings)
        ranking = passes.rank(pairs, outcome, len(profiles), unobserved)
        if len(ranking.ids):
            questions[outcome.name] = Question(outcome, ranking, lambda: pairs)

    untested = {name: why for name in questions if (why := _why_untested(name, dataset, settings))}
    asked = {name: question for name, question in questions.items() if name not in untested}
    options = settings.permutations, settings.seed, passes, Monitor(False)
    found = answers(list(asked.values()), *options) if asked else []
    tested, tables = dict(zip(asked, found, strict=True)), []
    for name, question in questions.items():
        ids = question.ranking.ids
        ranked = Ranked(named, question.outcome, pairs, question.ranking, tested.get(name), None)
        tables.append(ranked.table(ids).assign(module=ids).filter(_COLUMNS))
    table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=list(_COLUMNS))
    return Links(table, untested, {n: own.obstacle for n, own in tested.items() if own.obstacle})


def _why_untested(marker: str, dataset: Study, settings: Screening) -> str | None:
    if not settings.permutations:
        return "no permutations were asked for"
    if circular.why_selected(dataset, settings.independent):  # All rows have other modules.
        return (
            "these samples may have helped to choose the run's `features`; use `independent=True` "
            "if they did not"
        )
    is_derived = circular.why_derived(marker, settings.derived)
    return is_derived and "a marker that is computed from the expression values must follow some"
