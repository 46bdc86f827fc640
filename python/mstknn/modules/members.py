"""The members of modules, and what the user's controls do to them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from threading import Lock

import numpy as np

from mstknn import _modules
from mstknn.modules.groups import Rules, mean_correlation
from mstknn.modules.vectors import as_floats, as_units, evenly, in_batches, squares_of

_RELATED = 0.75  # Modules that correlate less are never merged just to reach a number.
_SHARED = 0.3  # Of its members' mean correlation in all cohorts, which a module needs in each.
_LEAST_COHORT = 6  # Fewer samples cannot speak against a module.


@dataclass(frozen=True)
class Members:
    """Nodes that are in modules. `vectors` gives those of some ids, so they need not be held."""

    ids: np.ndarray
    labels: np.ndarray  # From 0, with no number unused.
    signs: np.ndarray
    vectors: Callable[[np.ndarray], np.ndarray]
    width: int
    threads: int = 1

    def relabelled(self, labels: np.ndarray, signs: np.ndarray | None = None) -> "Members":
        """Those of label -1 leave, and the modules are numbered from the largest."""
        stays = labels >= 0
        numbers = np.argsort(-np.bincount(labels[stays]), kind="stable").argsort().astype(np.int32)
        signs = (self.signs if signs is None else signs)[stays].astype(np.float32)
        return replace(self, ids=self.ids[stays], labels=numbers[labels[stays]], signs=signs)

    def of_modules(self, is_kept: np.ndarray) -> "Members":
        """Without the other modules."""
        if is_kept.all():
            return self
        return self.relabelled(np.where(is_kept[self.labels], self.labels, -1))

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.bincount(self.labels)

    @cached_property
    def sums(self) -> np.ndarray:
        """Of each module's vectors, which have a length of 1 here."""
        sums, lock = np.zeros((len(self.sizes), self.width)), Lock()

        def add(span: slice) -> None:
            vectors = self.vectors(self.ids[span])
            with lock:  # The sums are of whole numbers, so the threads' order does not matter.
                _modules.add(vectors, self.labels[span, None], self.signs[span, None], sums, 1)

        in_batches(add, len(self.ids), self.width, self.threads)
        return sums / _modules.LENGTH

    @cached_property
    def kme(self) -> np.ndarray:
        """Each member's correlation with its module's profile."""
        centres = as_units(self.sums)

        def correlate(span: slice) -> np.ndarray:
            vectors = self.vectors(self.ids[span])
            return _modules.correlate(vectors, centres, self.labels[span, None], 1)[:, 0]

        parts = in_batches(correlate, len(self.ids), self.width, self.threads)
        return np.concatenate([np.empty(0, np.float32), *parts])

    @property
    def scatters(self) -> np.ndarray:
        """The sum of each module's squared distances from its mean."""
        return np.asarray(self.sizes - squares_of(self.sums) / self.sizes)

    def obeying(self, rules: Rules, signed: bool, genes: np.ndarray | None = None) -> "Members":
        """Merged and pruned until the limits that the user gave hold for the numbers reported.

        `genes` has a number for each id. Members that share one count once towards the least size.
        """
        members = self
        while True:
            before = members
            if rules.merge_at is not None:
                members = members._merged(rules.merge_at, 1, signed)
            if rules.min_kme and (is_far := members.kme * members.signs < rules.min_kme).any():
                members = members.relabelled(np.where(is_far, -1, members.labels))
            sizes = members.sizes
            if genes is not None:
                distinct = np.unique(members.labels.astype(int) << 32 | genes[members.ids])
                sizes = np.bincount(distinct >> 32)
            members = members.of_modules(sizes >= rules.min_size)
            if members is before:
                return members

    def shared_by(self, cohorts: np.ndarray) -> "Members":
        """Only the modules whose members agree in every cohort."""
        pooled = mean_correlation(self.sizes, squares_of(self.sums))
        is_shared = np.ones(len(self.sizes), bool)
        for cohort in np.flatnonzero(np.bincount(cohorts) >= _LEAST_COHORT):
            inside = np.flatnonzero(cohorts == cohort)
            squares = squares_of(self.sums[:, inside]) * len(cohorts) / len(inside)
            is_shared &= mean_correlation(self.sizes, squares) >= _SHARED * pooled
        return self.of_modules(is_shared)

    def at_count(self, count: int, signed: bool) -> "Members":
        """For fewer, related modules merge and the smallest go. For more, the loosest split."""
        members = self._merged(_RELATED, count, signed)
        members = members.of_modules(np.arange(len(members.sizes)) < count)
        if 0 < len(members.sizes) < count:
            members = members._split(count)
        return members

    def _merged(self, least: float, fewest: int, signed: bool) -> "Members":
        """The closest two modules merge, again and again, while they correlate at `least`."""
        count = len(self.sizes)
        if count <= fewest:
            return self
        products, targets, flips = self.sums @ self.sums.T, np.arange(count), np.ones(count)
        for _ in range(count - fewest):
            lengths = np.sqrt(products.diagonal()).clip(1e-9)
            r = np.triu(products, 1) / np.outer(lengths, lengths)
            stays, goes = np.unravel_index((r if signed else np.abs(r)).argmax(), r.shape)
            if stays == goes or abs(r[stays, goes]) < least:
                break
            sign = np.sign(r[stays, goes])
            products[stays] += sign * products[goes]
            products[:, stays] += sign * products[:, goes]
            products[goes], products[:, goes] = 0, 0
            flips[targets == goes] *= sign
            targets[targets == goes] = stays
        if (targets == np.arange(count)).all():
            return self
        return self.relabelled(targets[self.labels], self.signs * flips[self.labels])

    def _split(self, count: int) -> "Members":
        """Again and again, cut the module with the most scatter across its main axis."""
        labels = self.labels.copy()
        scatters = list(self.scatters)
        while len(scatters) < count and max(scatters) > 0.01:
            module = int(np.argmax(scatters))
            inside = np.flatnonzero(labels == module)
            halves = self._halves(inside)
            labels[inside[halves.labels == 1]] = len(scatters)
            scatters[module], upper = halves.scatters
            scatters.append(upper)
        return self.relabelled(labels)

    def _halves(self, inside: np.ndarray) -> "Members":
        """Some members as two modules, one on each side of their main axis."""
        ids, signs = self.ids[inside], self.signs[inside]
        rows = as_floats(self.vectors(evenly(ids, 256))) * evenly(signs, 256)[:, None]
        axis = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)[2][0]
        places = signs * np.concatenate(
            in_batches(lambda span: self.vectors(ids[span]) @ axis, len(ids), self.width)
        )
        return replace(self, ids=ids, labels=(places > places.mean()).astype(np.int32), signs=signs)
