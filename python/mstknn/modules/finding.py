"""From a study to its modules: those of its rows, those of its pairs, and how stable each is.

A run's own graph plays no part. It holds the markers, and its length is the user's choice.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from mstknn import _modules
from mstknn._support.notes import counted, listing, note
from mstknn._support.progress import Monitor, Update, each, part_of, unobserved
from mstknn.engine.budget import Budget, format_budget
from mstknn.engine.graph.plan import OVERHEAD_BYTES
from mstknn.engine.nodes.source import OPERATORS, Nodes, Numbering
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
from mstknn.modules.source import MAX_WIDTH, OUTLYING, Source
from mstknn.modules.vectors import (
    FITTED_ROWS,
    Space,
    as_floats,
    as_units,
    batches,
    evenly,
    first_copies,
    neighbours_of,
    padded,
    signs_of,
    squares_of,
    standardised,
    sums_of,
)

MAX_ROWS = 1 << 16  # Modules are found among so many rows at most, and then take in the others.
_CENTRAL = 5
_RERUNS, _FEWEST_RERUNS, _RERUN_VALUES = 20, 6, 8e7  # A large matrix gets fewer.
_RERUNS_AT_ONCE = 2
_INVERTING = ("ratio", "difference")


def find_modules(
    source: Source, rules: Rules, budget: Budget, update: Update = unobserved
) -> Modules:
    """Group the nodes into modules, and describe those. `working_bytes` is what it takes."""
    with threadpool_limits(1):  # More would change the rounding.
        searches, members = _search(source, rules, budget, update)
        stability = np.zeros(len(members.sizes))
        for search in searches:
            stability += search.stability(members, rules, part_of(update, 0.4, 0.6))
        return _described(source, members, stability)


def find_labels(source: Source, budget: Budget, update: Update = unobserved) -> np.ndarray:
    """Only each node's module, or -1. That takes a fraction of the time."""
    with threadpool_limits(1):
        members = _search(source, Rules(), budget, update)[1]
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
    needed = working_bytes(source.nodes, source.threads)
    if needed > budget.room()[1]:
        least = format_budget(needed + budget.spent())
        note(f'Skipped the modules, which need `memory="{least}"`. recut and report can add them.')
        return None
    with monitor.stage("modules") as update:
        modules = find_modules(source, rules, budget, update)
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


def working_bytes(nodes: Nodes, threads: int) -> int:
    """The most memory that modules take, beyond the nodes."""
    width, rows = min(padded(nodes.samples), MAX_WIDTH), min(nodes.numbering.base_rows, MAX_ROWS)
    searches = 1 + min(threads, _RERUNS_AT_ONCE)
    finding = searches * (rows * (6 * width + 600) + 16 * min(rows, FITTED_ROWS) * width)
    fitting = 48 * width**2 + 32 * min(rows, 256) * nodes.samples
    searching = 2 * OVERHEAD_BYTES if rows > FITTED_ROWS else OVERHEAD_BYTES // 2
    by_node = 8 * nodes.size + 48 * nodes.numbering.base_rows
    return finding + fitting + searching + by_node + threads * (4 << 20)


@dataclass(frozen=True)
class _Search:
    """The groups among some nodes, of which near copies count once."""

    source: Source
    signed: bool
    ids: np.ndarray  # Of the nodes that are not set aside.
    firsts: np.ndarray  # The id of each vector's first node.
    places: np.ndarray  # Of each node's vector.
    flips: np.ndarray  # -1 for a node that mirrors its vector.
    vectors: np.ndarray
    neighbours: np.ndarray  # Of the vectors, in the space of the modules.
    close_pairs: np.ndarray  # (pairs, 3): the ids of two nodes, and the sign of their correlation.
    groups: Groups

    @classmethod
    def among(
        cls, source: Source, ids: np.ndarray, rules: Rules, budget: Budget
    ) -> "_Search | None":
        """None if too few nodes are usable. A pair's sign is arbitrary, so it never counts."""
        is_of_rows = bool((ids < source.nodes.numbering.base_rows).all())
        signed, threads, vectors = source.signed and is_of_rows, source.threads, source.folded(ids)
        is_usable = vectors.any(axis=1)
        ids, vectors = ids[is_usable], vectors[is_usable]
        if len(ids) < rules.min_size:
            return None
        neighbours = neighbours_of(vectors, signed, threads, budget)
        close_pairs = np.empty((0, 3), int)
        if is_of_rows and source.nodes.numbering.ops:
            close_pairs = _close_pairs(ids, vectors, neighbours)

        copied = first_copies(vectors, neighbours, signed).astype(np.int32)
        flips = signs_of(_modules.correlate(vectors, vectors, copied[:, None], threads)[:, 0])
        firsts, places = np.unique(copied, return_inverse=True)
        several = np.flatnonzero(np.bincount(places) > 1)
        lists = pd.Index(several).get_indexer(pd.Index(places))
        means = as_units(sums_of(vectors, lists, flips, len(several)))
        vectors = vectors[firsts]
        vectors[several] = means

        space = Space.fitted(vectors, min(source.nodes.samples, MAX_WIDTH), signed, threads)
        candidates = Candidates.of(vectors, space)
        if space.whitening is None and len(several) < len(vectors) / 20:  # Little has changed.
            neighbours = places[neighbours[firsts]].astype(np.int32)
        else:
            neighbours = neighbours_of(candidates.white, signed, threads, budget)
        groups = find_groups(candidates, neighbours, space, rules, threads)
        return cls(
            source,
            signed,
            ids,
            ids[firsts],
            places,
            flips,
            vectors,
            neighbours,
            close_pairs,
            groups,
        )

    @property
    def labels(self) -> np.ndarray:
        return self.groups.labels[self.places]

    @property
    def signs(self) -> np.ndarray:
        return self.groups.signs[self.places] * self.flips

    def stability(self, members: Members, rules: Rules, update: Update) -> np.ndarray:
        """Each module's best Jaccard index with one of a rerun, on samples that are drawn with
        replacement (Hennig 2007). It is the mean over reruns, and 0 for modules of other nodes."""
        count = len(members.sizes)
        labels = np.append(members.labels, -1)[pd.Index(members.ids).get_indexer(self.firsts)]
        if labels.max() < 0:
            return np.zeros(count)
        sizes = np.bincount(labels + 1, minlength=count + 1)[1:]

        def score(seed: int) -> np.ndarray:
            again = self._rerun(rules, seed)
            before = labels[again.ids]
            both = np.column_stack([before, again.labels])[before >= 0]
            pairs, shared = np.unique(both, axis=0, return_counts=True)
            best = np.zeros(count)
            unions = sizes[pairs[:, 0]] + again.sizes[pairs[:, 1]] - shared
            np.maximum.at(best, pairs[:, 0], shared / unions)
            return best

        reruns = int(np.clip(_RERUN_VALUES / self.vectors.size, _FEWEST_RERUNS, _RERUNS))
        workers = min(self.source.threads, _RERUNS_AT_ONCE)
        return np.asarray(np.mean(each(score, range(reruns), workers, update), axis=0))

    def _rerun(self, rules: Rules, seed: int) -> Members:
        """Of many rows, the tree starts from the first run's neighbours, which saves a search."""
        signed, threads = self.signed, max(self.source.threads // _RERUNS_AT_ONCE, 1)
        samples, vectors = min(self.source.nodes.samples, MAX_WIDTH), np.empty_like(self.vectors)
        draws = np.random.RandomState(seed).randint(samples, size=samples)
        for span in batches(*vectors.shape):
            vectors[span] = as_units(
                standardised(as_floats(self.vectors[span].take(draws, axis=1)))
            )
        space = Space.fitted(vectors, samples, signed, threads)
        candidates, neighbours = Candidates.of(vectors, space), self.neighbours
        if len(vectors) <= FITTED_ROWS:
            neighbours = neighbours_of(candidates.white, signed, threads, Budget(None))
        groups = find_groups(candidates, neighbours, space, rules, threads)
        every = Members(
            np.arange(len(vectors)),
            groups.labels,
            groups.signs,
            vectors.__getitem__,
            vectors.shape[1],
        )
        members = every.relabelled(groups.labels).obeying(rules, signed)
        return members.at_count(rules.count, signed) if rules.count else members


def _search(
    source: Source, rules: Rules, budget: Budget, update: Update
) -> tuple[list[_Search], Members]:
    distinct, places = source.distinct
    rows = _Search.among(source, evenly(distinct, MAX_ROWS), rules, budget)
    update(0.3)
    labels = np.full(len(places), -1, np.int32)
    signs = np.ones(len(places), np.float32)
    if rows is None:
        return [], _members(source, np.arange(len(places)), labels, signs, rules)

    if len(distinct) > MAX_ROWS and (mixture := rows.groups.mixture):
        others = np.setdiff1d(distinct, rows.ids)
        for first in range(0, len(others), MAX_ROWS // 8):
            ids = others[first : first + MAX_ROWS // 8]
            labels[ids], signs[ids] = mixture.assign(source.folded(ids))
    labels[rows.ids], signs[rows.ids] = rows.labels, rows.signs
    originals = distinct[places]
    members = _members(source, np.arange(len(places)), labels[originals], signs[originals], rules)
    if rules.count:
        return [rows], members.at_count(rules.count, source.signed)

    pairs = _Search.among(
        source, _cancelling(source.nodes.numbering, rows.close_pairs), rules, budget
    )
    if pairs is None:
        return [rows], members
    added = _members(source, pairs.ids, pairs.labels, pairs.signs, rules)
    added = added.of_modules(_adds_something(source, added, members, rows.ids))
    both = replace(members, ids=np.append(members.ids, added.ids))
    labels = np.append(members.labels, added.labels + len(members.sizes))
    return [rows, pairs], both.relabelled(labels, np.append(members.signs, added.signs))


def _members(
    source: Source, ids: np.ndarray, labels: np.ndarray, signs: np.ndarray, rules: Rules
) -> Members:
    """Those of the nodes that have a module, once the controls and the cohorts have acted."""
    width = padded(source.nodes.samples)
    every = Members(ids, labels, signs, source.vectors, width, source.threads)
    members = every.relabelled(labels).obeying(rules, source.signed)
    cohorts = source.cleaning.cohorts
    return members if cohorts is None else members.shared_by(cohorts)


def _close_pairs(ids: np.ndarray, vectors: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """Pairs of neighbours, taken from the closest on, that use no row twice.

    Pairs that share a row correlate even in noise, so only such pairs are evidence of a module.
    """
    correlations = _modules.correlate(vectors, vectors, neighbours, 1).ravel()
    order = np.argsort(-np.abs(correlations), kind="stable")
    candidates = ids[order // neighbours.shape[1]], ids[neighbours.ravel()[order]]
    taken, pairs = set[int](), []
    for left, right, r in zip(
        *(a.tolist() for a in (*candidates, correlations[order])), strict=True
    ):
        if left != right and left not in taken and right not in taken:
            taken.update((left, right))
            pairs.append((min(left, right), max(left, right), -1 if r < 0 else 1))
    return np.array(pairs, int).reshape(-1, 3)


def _cancelling(numbering: Numbering, close_pairs: np.ndarray) -> np.ndarray:
    """The node of each pair in which the shared part of its rows cancels, if the run has one."""
    left, right, signs = close_pairs.T
    ids = np.full(len(close_pairs), -1)
    for op in reversed(numbering.ops):
        cancels = (signs > 0) == (op in _INVERTING)
        ids[cancels] = numbering.pair_id(op, left[cancels], right[cancels])
    return ids[ids >= 0]


def _adds_something(source: Source, pairs: Members, genes: Members, rows: np.ndarray) -> np.ndarray:
    """The modules of pairs whose members agree beyond the best row, or two modules of rows."""
    if not len(pairs.sizes):
        return np.zeros(0, bool)
    profiles, rows = as_floats(as_units(pairs.sums)), np.sort(rows)

    def best_row(span: slice) -> np.ndarray:
        return np.asarray(np.square(as_floats(pairs.vectors(rows[span])) @ profiles.T).max(axis=0))

    shares = np.max(source.in_batches(best_row, len(rows)), axis=0)
    if len(genes.sizes):
        others = as_floats(as_units(genes.sums))
        shares = np.maximum(shares, [explained(profile, others, False)[2] for profile in profiles])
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
