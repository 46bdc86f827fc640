"""From a study to its modules: those of its rows, those of its pairs, and how stable each is.

A run's own graph plays no part. It holds the markers, and its length is the user's choice.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from mstknn import _modules
from mstknn._support.messages import counted, listing, note
from mstknn._support.progress import Monitor, Update, each, part_of, unobserved
from mstknn.engine.budget import Budget, format_budget
from mstknn.engine.graph.plan import check_limits, check_memory
from mstknn.engine.nodes.source import OPERATORS, Numbering
from mstknn.engine.settings import Level
from mstknn.engine.store.modules import PART, Modules
from mstknn.modules.groups import (
    Candidates,
    Groups,
    Rules,
    explained,
    find_groups,
    mean_correlation,
)
from mstknn.modules.members import Members
from mstknn.modules.source import MAX_ROWS, OUTLYING, Source, widest
from mstknn.modules.vectors import (
    FITTED_ROWS,
    MAX_WHITENED,
    Space,
    as_floats,
    as_units,
    evenly,
    first_copies,
    in_batches,
    mapped,
    neighbours_of,
    padded,
    signs_of,
    squares_of,
    standardised,
    sums_of,
)

_CENTRAL = 5
# Reruns come in rounds: of 16, or down to 4 for a matrix of more than a million values. A second
# round follows if any module's stability has a larger standard error than this.
_ROUNDS, _PRECISE = 2, 0.05
_RERUNS_AT_ONCE = 2
_SEARCHED_AGAIN = 4e9  # A rerun that would take more multiplications keeps the first neighbours.
_INVERTING = ("ratio", "difference")


def find_modules(source: Source, rules: Rules, update: Update = unobserved) -> Modules:
    """Group the nodes into modules, and describe those."""
    with threadpool_limits(1):  # More would change the rounding.
        searches, members = _search(source, rules, update)
        stability = np.zeros(len(members.sizes))
        for search in searches:
            stability += search.stability(members, source.subjects, rules, update)
        return _described(source, members, stability)


def module_labels(source: Source, update: Update = unobserved) -> np.ndarray:
    """Only each node's module, or -1. That takes a fraction of the time."""
    with threadpool_limits(1):
        members = _search(source, Rules(), update)[1]
    labels = np.full(source.nodes.size, -1, np.int32)
    labels[members.ids] = members.labels
    return labels


def modules_within(
    budget: Budget, source: Source, level: Level, monitor: Monitor, found: Modules | None = None
) -> Modules | None:
    """The last stage of `cluster` and `recut`. `found` are the modules under default settings.

    A finished search is never lost to this stage: without the memory it is left with a note.
    """
    if level.modules == 0:
        return None
    size = level.min_module_size or Rules.min_size
    rules = Rules(size, level.min_kme, level.merge_at, level.modules)
    if found and rules == Rules():
        return found
    needed = working_bytes(source)
    if needed > budget.room()[1]:
        least = format_budget(needed + budget.spent())
        note(f'Skipped the modules, which need `memory="{least}"`. recut and report can add them.')
        return None
    with monitor.stage("modules") as update:
        modules = find_modules(source, rules, update)
    if rules.count and len(modules.sizes) < rules.count:
        note(f"These nodes make only {counted(len(modules.sizes), 'module')}.")
    if outliers := outlying_samples(pd.Series(modules.spread, source.study.sample_ids)):
        note(outliers)
    return modules


def outlying_samples(spread: pd.Series) -> str | None:
    """A sentence that names the samples that scatter far more than the rest, if there are any."""
    if (worst := spread[spread >= OUTLYING].sort_values(ascending=False)).empty:
        return None
    named = listing(f"{sample} ({times:.1f} times)" for sample, times in worst.items())
    return f"Outlying samples scatter more than the usual one, and count less in modules: {named}."


def check_room(source: Source, budget: Budget) -> None:
    """Refuse at once if the modules cannot fit."""
    check_limits(source.nodes)
    check_memory(budget, source.nodes.size, working_bytes(source))


def working_bytes(source: Source) -> int:
    """The most memory that modules take, beyond the nodes."""
    nodes, threads = source.nodes, source.threads
    width, rows = padded(widest(nodes)), min(nodes.numbering.base_rows, MAX_ROWS)
    searches = 1 + min(threads, _RERUNS_AT_ONCE)
    finding = searches * (rows * (6 * width + 600) + 16 * min(rows, FITTED_ROWS) * width)
    fitting = 48 * min(width, MAX_WHITENED) ** 2 + 32 * min(rows, 256) * nodes.samples
    held = 4 * rows * width + 8 * nodes.size + 200 * nodes.numbering.base_rows
    return finding + fitting + held + (3 + threads) * (4 << 20)


@dataclass(frozen=True)
class _Search:
    """The groups among some nodes, of which near copies count once."""

    space: Space  # Before it is fitted.
    ids: np.ndarray  # Of the nodes that are not set aside.
    vectors: np.ndarray
    neighbours: np.ndarray
    labels: np.ndarray
    signs: np.ndarray
    groups: Groups | None

    @classmethod
    def among(cls, source: Source, ids: np.ndarray, space: Space, rules: Rules) -> "_Search | None":
        """None if too few nodes are usable."""
        vectors = source.folded(ids)
        if not (is_usable := vectors.any(axis=1)).all():
            ids, vectors = ids[is_usable], vectors[is_usable]
        if len(ids) < rules.min_size:
            return None
        neighbours = neighbours_of(vectors, space.signed, space.threads)
        return cls(space, ids, vectors, neighbours, *_grouped(vectors, neighbours, space, rules))

    def stability(
        self, members: Members, subjects: np.ndarray, rules: Rules, update: Update
    ) -> np.ndarray:
        """Each module's best Jaccard index with one of a rerun, on subjects that are drawn with
        replacement (Hennig 2007). It is the mean over reruns, and 0 for modules of other nodes."""
        count = len(members.sizes)
        labels = np.append(members.labels, [-1])[pd.Index(members.ids).get_indexer(self.ids)]
        if labels.max() < 0:
            return np.zeros(count)
        sizes = np.bincount(labels + 1, minlength=count + 1)[1:]

        def score(samples: np.ndarray) -> np.ndarray:
            again, best = self._rerun(rules, samples), np.zeros(count)
            before = labels[again.ids]
            both = (again.labels.astype(int) * count + before)[before >= 0]
            pairs, shared = np.unique(both, return_counts=True)
            others, modules = np.divmod(pairs, count)
            np.maximum.at(best, modules, shared / (sizes[modules] + again.sizes[others] - shared))
            return best

        reruns = 4 * int(np.clip(4e6 / self.vectors.size, 1, 4))
        draws, scores = _draws(subjects), list[np.ndarray]()
        workers = min(self.space.threads, _RERUNS_AT_ONCE)
        for done in range(_ROUNDS):
            progress = part_of(update, 0.4 + 0.3 * done, 0.3)
            scores += each(score, list(islice(draws, reruns)), workers, progress)
            if np.std(scores, axis=0, ddof=1).max() <= _PRECISE * len(scores) ** 0.5:
                break
        return np.asarray(np.mean(scores, axis=0))

    def _rerun(self, rules: Rules, samples: np.ndarray) -> Members:
        """The modules of the same vectors on some of the samples, by their places here."""
        threads, signed = max(self.space.threads // _RERUNS_AT_ONCE, 1), self.space.signed
        space = replace(self.space, samples=len(samples), threads=threads)

        def narrowed(span: slice) -> np.ndarray:
            return as_units(standardised(as_floats(self.vectors[span].take(samples, axis=1))))

        vectors = mapped(narrowed, len(self.vectors), len(samples), threads)
        labels, signs, _ = _grouped(vectors, self.neighbours, space, rules, is_rerun=True)
        every = Members(
            np.arange(len(labels)), labels, signs, vectors.__getitem__, vectors.shape[1]
        )
        members = every.relabelled(labels).obeying(rules, signed)
        return members.at_count(rules.count, signed) if rules.count else members


def _grouped(
    vectors: np.ndarray, neighbours: np.ndarray, space: Space, rules: Rules, is_rerun: bool = False
) -> tuple[np.ndarray, np.ndarray, Groups | None]:
    """Each vector's label and sign, and the groups. Near copies take part as their mean."""
    copied = first_copies(vectors, neighbours, space.signed)
    flips = signs_of(_modules.correlate(vectors, vectors, copied[:, None], 1)[:, 0])
    firsts, places = np.unique(copied, return_inverse=True)
    if len(several := np.flatnonzero(np.bincount(places) > 1)):
        lists = pd.Index(several).get_indexer(pd.Index(places))
        means = as_units(sums_of(vectors, lists, flips, len(several)))
        vectors = vectors[firsts]
        vectors[several] = means

    rows = Candidates.of(vectors, space.fitted(vectors))
    if is_rerun:
        searches_again = len(vectors) * vectors.size <= _SEARCHED_AGAIN
    else:
        searches_again = rows.space.whitening is not None or len(several) >= len(vectors) / 20
    if searches_again:
        neighbours = neighbours_of(rows.white, space.signed, space.threads)
    else:
        neighbours = places[neighbours[firsts]].astype(np.int32)
    if groups := find_groups(rows, neighbours, rules):
        return groups.labels[places], groups.signs[places] * flips, groups
    return np.full(len(places), -1), flips, None


def _draws(subjects: np.ndarray) -> Iterator[np.ndarray]:
    """The samples of one rerun after another. A draw with replacement holds 5 in 8 subjects.

    Each is in about 5 of every 8 reruns, so that none has more say by the luck of the draws.
    """
    rng, count = np.random.RandomState(0), subjects.max() + 1
    while True:
        turns = rng.random((8, count)).argsort(axis=0) + rng.random((8, count))
        for drawn in turns.argsort(axis=1)[:, : max(round(count * 5 / 8), 3)]:
            yield np.flatnonzero(np.isin(subjects, drawn))


def _search(source: Source, rules: Rules, update: Update) -> tuple[list[_Search], Members]:
    (distinct, places), space, numbering = source.distinct, source.space, source.nodes.numbering
    rows = _Search.among(source, evenly(distinct, MAX_ROWS), space, rules)
    update(0.3)
    labels = np.full(len(places), -1, np.int32)
    signs = np.ones(len(places), np.float32)
    if rows is None:
        return [], _members(source, np.arange(len(places)), labels, signs, rules)

    if len(distinct) > MAX_ROWS and rows.groups:
        others = np.setdiff1d(distinct, rows.ids)
        for first in range(0, len(others), MAX_ROWS // 8):
            ids = others[first : first + MAX_ROWS // 8]
            labels[ids], signs[ids] = rows.groups.assign(source.folded(ids))
    labels[rows.ids], signs[rows.ids] = rows.labels, rows.signs
    originals = distinct[places]
    members = _members(source, np.arange(len(places)), labels[originals], signs[originals], rules)
    if rules.count:
        return [rows], members.at_count(rules.count, source.signed)

    if not numbering.ops:
        return [rows], members
    ids = _cancelling(numbering, rows)
    pairs = _Search.among(source, ids, replace(space, signed=False), rules)  # Signs are arbitrary.
    if pairs is None:
        return [rows], members
    added = _members(source, pairs.ids, pairs.labels, pairs.signs, rules)
    added = added.of_modules(_adds_something(added, members, rows.ids))
    both = replace(members, ids=np.append(members.ids, added.ids))
    labels = np.append(members.labels, added.labels + len(members.sizes))
    return [rows, pairs], both.relabelled(labels, np.append(members.signs, added.signs))


def _members(
    source: Source, ids: np.ndarray, labels: np.ndarray, signs: np.ndarray, rules: Rules
) -> Members:
    """Those of the nodes that have a module, once the controls and the cohorts have acted."""
    width = padded(source.nodes.samples)
    every = Members(ids, labels, signs, source.vectors, width, source.threads)
    genes = source.genes if ids.max() < len(source.genes) else None  # Pairs have none.
    members = every.relabelled(labels).obeying(rules, source.signed, genes)
    cohorts = source.cleaning.cohorts
    return members if cohorts is None else members.shared_by(cohorts)


def _cancelling(numbering: Numbering, rows: _Search) -> np.ndarray:
    """Pairs of neighbours that use no row twice, each as the node in which their shared part
    cancels, if the run has one. The closest are taken first.

    Pairs that share a row correlate even in noise, so only such pairs are evidence of a module.
    """
    correlations = _modules.correlate(rows.vectors, rows.vectors, rows.neighbours, 1).ravel()
    order = np.argsort(-np.abs(correlations), kind="stable")
    owners, neighbours = order // rows.neighbours.shape[1], rows.neighbours.ravel()[order]
    ends = np.sort(rows.ids[np.column_stack([owners, neighbours])])
    taken, chosen = set[int](), []
    for place, (left, right) in enumerate(ends.tolist()):
        if left != right and left not in taken and right not in taken:
            taken.update((left, right))
            chosen.append(place)
    ids, rise_together = np.full(len(chosen), -1), correlations[order[chosen]] >= 0
    for op in reversed(numbering.ops):
        cancels = rise_together == (op in _INVERTING)
        ids[cancels] = numbering.pair_id(op, *ends[chosen][cancels].T)
    return ids[ids >= 0]


def _adds_something(pairs: Members, genes: Members, rows: np.ndarray) -> np.ndarray:
    """The modules of pairs whose members agree beyond the best row, or two modules of rows."""
    if not len(pairs.sizes):
        return np.zeros(0, bool)
    profiles, rows = as_units(pairs.sums), np.sort(rows)

    def best_row(span: slice) -> np.ndarray:
        r = as_floats(pairs.vectors(rows[span])) @ as_floats(profiles).T
        return np.asarray(np.square(r).max(axis=0))

    shares = np.max(in_batches(best_row, len(rows), pairs.width, pairs.threads), axis=0)
    if len(genes.sizes):
        lists = np.tile(np.arange(len(genes.sizes), dtype=np.int32), (len(profiles), 1))
        shares = np.maximum(shares, explained(profiles, as_units(genes.sums), lists, False)[2])
    within = mean_correlation(pairs.sizes, squares_of(pairs.sums))
    return np.asarray(within * (1 - shares) / (1 - within * shares) >= 0.6)


def _described(source: Source, members: Members, stability: np.ndarray) -> Modules:
    """Each module is turned so that most of its members rise with its profile."""
    count, samples, sizes = len(members.sizes), source.nodes.samples, members.sizes
    balance = np.bincount(members.labels, members.signs, count)
    turns = signs_of(balance)
    kme, sums = members.kme * turns[members.labels], members.sums * turns[:, None]
    labels = np.full(source.nodes.size, -1, np.int32)
    correlations = np.full(source.nodes.size, np.nan, np.float32)
    labels[members.ids], correlations[members.ids] = members.labels, kme

    order = np.lexsort((-np.abs(kme), members.labels))
    ranks = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    central, closest = np.full((count, _CENTRAL), -1, np.int32), order[ranks < _CENTRAL]
    central[members.labels[closest], ranks[ranks < _CENTRAL]] = members.ids[closest]
    parts = _parts(source, members.ids[order], labels, correlations, sums)
    return Modules(
        labels,
        correlations,
        sizes,
        source.in_input_order(standardised(sums[:, :samples]) * samples**0.5),
        np.minimum(np.sqrt(squares_of(sums)) / sizes, 1),
        stability,
        central,
        np.array(list(parts), PART),
        np.full(count, -1, np.int32),
        _modules.link(as_units(sums), np.empty((count, 0), np.int32), not source.signed, count),
        source.in_input_order(source.cleaning.spread),
    )


def _parts(
    source: Source, ids: np.ndarray, labels: np.ndarray, kme: np.ndarray, sums: np.ndarray
) -> Iterator[tuple[int, int, int, int, float]]:
    """The two rows of each pair among these members, as records of PART."""
    numbering = source.nodes.numbering
    pairs = ids[ids >= numbering.base_rows]
    for pair, (left, right, op) in zip(pairs, numbering.recipes(pairs), strict=True):
        module, side = labels[pair], -1 if kme[pair] < 0 else 1
        profile = standardised(sums[module, None, : source.nodes.samples])[0]
        r = source.cleaned(np.array([left, right])) @ profile
        yield module, left, side, 1, r[0]
        yield module, right, -side if OPERATORS[op] in _INVERTING else side, 1, r[1]
