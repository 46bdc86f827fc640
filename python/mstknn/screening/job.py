"""A screen of a loaded study: every marker against every node, in one family of tests.

The report of a run adds its modules to that family, and `link_profiles` tests modules alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mstknn import _core
from mstknn._support.messages import InputError, note
from mstknn._support.progress import Monitor
from mstknn._support.resources import require_memory, thread_count
from mstknn.engine.graph.backends import choose_screener
from mstknn.engine.nodes.source import Numbering
from mstknn.io.expression.rows import as_rows
from mstknn.screening.hits import Ranked, Search
from mstknn.screening.passes import Checkpoints, Passes, Scan
from mstknn.screening.result import Significance
from mstknn.screening.scorer import Pairs
from mstknn.screening.settings import Screening, Testing
from mstknn.screening.statistic import Statistic
from mstknn.stats.statistics import LEVEL, Null, in_one_family
from mstknn.study.design import Shuffles, Split
from mstknn.study.loading import with_subjects
from mstknn.study.study import Study

_LINK_COLUMNS = (
    *("module", "marker", "rho", "p_family", "q", "significant", "direction", "auc", "higher_in"),
    *("hazard_ratio", "hazard_low", "hazard_high", "c_index"),
)


@dataclass(frozen=True)
class Links:
    """The profiles of modules against markers."""

    table: pd.DataFrame  # By marker, and then strongest first.
    untested: dict[str, str]  # Why not, by marker.
    why_powerless: dict[str, str]  # Why not even a perfect module would be significant.


class ScreenJob:
    """First make the `searches`, and then `run` them."""

    def __init__(
        self,
        study: Study,
        ops: tuple[str, ...],
        settings: Screening,
        checkpoints: Checkpoints | None = None,
    ) -> None:
        self.study, self.ops, self.settings = study, ops, settings
        self.monitor = Monitor(settings.progress)
        self._numbering = Numbering(study.rows.shape[0], ops=ops)
        threads = thread_count(settings.threads)
        screener = choose_screener(settings.device, threads, self._numbering.size)
        self._passes = Passes(screener, checkpoints or Checkpoints())

    def searches(self) -> list[Search]:
        """For the rows and pairs. Every marker is checked before the first is screened."""
        if self.study.outcomes:
            self._check_size(self.study)
        return [self._search(self.study.having(name), name) for name in self.study.outcomes]

    def profile_searches(self, profiles: pd.DataFrame) -> list[Search]:
        """For rows that were formed without the markers. `profiles` is rows by sample ids."""
        if profiles.empty:
            return []
        names = list(map(str, profiles.index))
        study = replace(
            self.study,
            expression=as_rows(profiles[self.study.sample_ids].to_numpy(float)),
            feature_names=names,
            feature_ids=names,
            settings=self.study.settings | {"transform": None, "scale": "log"},
        )
        searches = []
        for name in study.outcomes:
            having = study.having(name)
            statistic = self._statistic(having, name, (), len(profiles))
            reason = self.study.having(name).why_circular(name)
            searches.append(Search(having, (), statistic, reason))
        return searches

    def run(self, searches: Sequence[Search]) -> Iterator[Ranked]:
        """All that are tested share their shuffles, and one family-wise 5%."""
        searches = self._with_shuffles(searches)
        scans = [self._scan(search) for search in searches]
        gain_searches, gain_scans = list(searches), list(scans)
        for place, search in enumerate(searches):
            if search.ops and (within := search.statistic.within_blocks()) is not search.statistic:
                gain_searches[place] = replace(search, statistic=within, splits=())
                gain_scans[place] = self._scan(gain_searches[place])
        nulls, gain_nulls = _nulls(searches, scans), _nulls(gain_searches, gain_scans)

        for place, (search, scan) in enumerate(zip(searches, scans, strict=True)):
            q, null_counts = np.full(len(scan.best.ids), np.nan), np.empty((0, 3))
            if search.test and search.all_rows is None:
                q, null_counts = scan.q_values(search.test.to_reach)
            ranked = Ranked(
                **vars(search),
                scan=scan,
                gain_scan=gain_scans[place],
                null=nulls[place],
                gain_null=gain_nulls[place],
                q=q,
            )
            ranked.significance = self._significance(ranked, sum(map(bool, nulls)), null_counts)
            yield ranked

    def _search(self, study: Study, name: str) -> Search:
        settings = self.settings
        statistic = self._statistic(study, name, self.ops, self._numbering.size)
        self.monitor.say(
            f"{name}: {self._numbering.size:,} nodes ({self._numbering.describe()}) on "
            f"{len(statistic.scores):,} samples, with {self._passes.screener.description}"
        )
        circular, splits, all_rows = study.why_circular(name), [], None
        if statistic.is_case is not None and circular is None:
            effect = "share a fold, but are tested as if unrelated"
            folded = with_subjects(study, settings, effect) if settings.folds else study
            splits = _splits(folded, statistic, settings.folds, settings.seed)
        if not study.origin.why_derived(name):
            if settings.null == "all-rows" and study.settings.get("features") and study.whole:
                all_rows, circular = study.whole.on(study.sample_ids).for_operators(self.ops), None
                self._check_size(all_rows)
            elif circular:
                circular += '; or use `null="all-rows"`'
        if circular and settings.permutations:
            note(f"No p or q for {name}: {circular}.")
        return Search(study, self.ops, statistic, circular, splits, all_rows)

    def _statistic(self, study: Study, name: str, ops: tuple[str, ...], nodes: int) -> Statistic:
        """Ranks cannot succeed if some node of noise too often puts a marker in perfect order."""
        statistic, asked = Statistic.of(study, name), self.settings.statistic
        chance = statistic.chance_of_perfect_order(_centred_groups(study))
        saturates = chance <= LEVEL < chance * nodes * len(self.study.outcomes)
        if asked == "rank" or not (asked or saturates):
            return statistic
        if Pairs.of(study, ops).is_additive_in_logs:
            return replace(statistic, is_linear=True)
        if asked:
            raise InputError(
                '`statistic="linear"` needs ratios or products of values that are not negative, or '
                f"sums or differences of logs, and {study.source} holds {study.scale.spoken} "
                "values. Change `ops`, or state the `scale`."
            )
        return statistic

    def _with_shuffles(self, searches: Sequence[Search]) -> list[Search]:
        if not self.settings.permutations:
            return [replace(s, why_untested="no permutations were asked for") for s in searches]
        names = list(dict.fromkeys(search.name for search in searches if not search.why_untested))
        values = [self.study.outcomes[name].values for name in names]
        drawn = self.study.design.shuffles(values, self.settings.permutations, self.settings.seed)
        by_name = dict(zip(names, drawn, strict=True))
        return [s if s.why_untested else _tested(s, by_name[s.name]) for s in searches]

    def _scan(self, search: Search) -> Scan:
        statistic, test = search.statistic, search.test
        pairs, shuffling = Pairs.of(search.study, search.ops), dict[str, Any]()
        if test is not None:
            shuffling = {"shuffled": test.shuffled(), "strata": test.shuffles.strata}
            shuffling["to_reach"] = test.to_reach
        with self.monitor.stage(f"{search.name}: screen") as update:
            scan = self._passes.scan(
                statistic.scorer(pairs),
                self.settings.max_hits,
                update,
                folds=[statistic.scorer(pairs, train) for train, _ in search.splits],
                **(shuffling if search.all_rows is None else {}),
            )
        if not len(scan.best.ids):
            source = search.study.source
            raise InputError(f"No row of {source} varies over the samples with {search.name}.")
        if test is None or search.all_rows is None:
            return scan
        with self.monitor.stage(f"{search.name}: shuffle on all rows") as update:
            scorer = statistic.scorer(Pairs.of(search.all_rows, search.ops))
            return replace(scan, maxima=self._passes.scan(scorer, 0, update, **shuffling).maxima)

    def _significance(
        self, ranked: Ranked, tests: int, null_counts: np.ndarray
    ) -> Significance | None:
        test, null, gain_null, best = ranked.test, ranked.null, ranked.gain_null, ranked.scan.best
        if not (test and null and gain_null):
            return None
        is_significant = null.p(best.strengths) <= LEVEL
        significant, beat_parts = int(is_significant.sum()), len(ranked.beating)
        if significant == len(best.ids) < best.live_nodes:  # The list is full, so count the rest.
            with self.monitor.stage(f"{ranked.name}: count") as update:
                significant, beating = self._passes.count(ranked.scorer, null.threshold, update)
                if beat_parts == self.settings.max_hits:
                    beat_parts, scorer, threshold = beating, ranked.gain_scorer, gain_null.threshold
                    if scorer is not ranked.scorer or threshold != null.threshold:
                        beat_parts = min(beating, self._passes.count(scorer, threshold, update)[1])
        perfect = np.array(max(ranked.statistic.ceiling, null.observed))
        least_p = max(test.least_p, float(null.p(perfect)))
        return Significance(
            shuffles=len(null.maxima),
            chance_threshold=null.threshold,
            inflation=null.inflation,
            significant=significant,
            beat_parts=beat_parts,
            leads=int(np.count_nonzero((ranked.q <= LEVEL) & ~is_significant)),
            least_p=least_p,
            why_powerless=None if least_p <= LEVEL else test.why_powerless(tests),
            null_counts=null_counts,
        )

    def _check_size(self, study: Study) -> None:
        rows, samples = study.rows.shape
        if (self.ops and rows > _core.MAX_PAIRED_ROWS) or samples > _core.MAX_SAMPLES:
            raise InputError(
                f"A screen pairs at most {_core.MAX_PAIRED_ROWS:,} rows of {_core.MAX_SAMPLES:,} "
                f"samples, and {study.source} is {rows:,} by {samples:,}. Keep fewer with `top`."
            )
        # The matrix and its logs; the hits with their parts; the permutations and their codes.
        hits = min(self.settings.max_hits, self._numbering.size)
        needed = 8 * samples * (2 * rows + 8 * hits + 7 * self.settings.permutations)
        remedy = "Lower `top`, `max_hits` or `permutations`."
        require_memory(needed, f"Ranking {study.source}", remedy)


def link_profiles(profiles: pd.DataFrame, study: Study, settings: Testing) -> Links:
    """Each module against each of the study's outcomes, with one correction over them all."""
    screening = replace(settings.part(Screening), device="cpu", threads=1, progress=False)
    job = ScreenJob(study, (), screening)
    return links_of(list(job.run(job.profile_searches(profiles))), profiles)


def links_of(screened: Sequence[Ranked], profiles: pd.DataFrame) -> Links:
    """From the ends of a job's `profile_searches`."""
    tables, untested, why_powerless = [], {}, {}
    for ranked in screened:
        ids = ranked.scan.best.ids
        tables.append(ranked.table(ids).assign(module=profiles.index[ids]).filter(_LINK_COLUMNS))
        if ranked.why_untested:
            untested[ranked.name] = ranked.why_untested
        elif ranked.significance and ranked.significance.why_powerless:
            why_powerless[ranked.name] = ranked.significance.why_powerless
    empty = pd.DataFrame(columns=list(_LINK_COLUMNS[:7]))
    return Links(pd.concat(tables or [empty], ignore_index=True), untested, why_powerless)


def _tested(search: Search, shuffles: Shuffles) -> Search:
    pairs = Pairs.of(search.all_rows or search.study, search.ops)
    return replace(search, shuffles=shuffles, inflation=search.statistic.inflation(pairs, shuffles))


def _nulls(searches: Sequence[Search], scans: Sequence[Scan]) -> list[Null | None]:
    nulls: list[Null | None] = []
    for search, scan in zip(searches, scans, strict=True):
        found, test = (scan.best.strengths[0], scan.maxima), search.test
        if test is None:
            nulls.append(None)
        else:
            nulls.append(Null(*found, test.freedom, test.shuffles.is_exact, test.inflation))
    return in_one_family(nulls)


def _centred_groups(study: Study) -> np.ndarray:
    """The pairs of samples that a store centred the rows in; or else one group of all samples.

    A row that is in order within each such pair is in order over all samples.
    """
    row = study.only_rows([0]).X[:, 0]
    logs = pd.Series(row if study.scale.is_log or row.min() <= 0 else np.log(row))
    for _, column in study.design.covariates.items():
        groups = pd.factorize(column)[0]
        is_centred = logs.groupby(groups).mean().std() < 1e-6 * logs.std()
        if is_centred and np.median(np.bincount(groups)) <= 2:
            return groups
    return np.zeros(len(row))


def _splits(study: Study, statistic: Statistic, folds: int, seed: int) -> list[Split]:
    """None if a training set would have nothing to learn from, as when a class is too small."""
    outcome, design = study.outcome, study.design
    if (folds := min(folds, design.class_sizes(outcome).min())) < 2:
        return []
    splits = design.folds(outcome, folds, seed)
    usable = all(len(train) >= 3 and statistic.on(train).residual.any() for train, _ in splits)
    return splits if usable else []
