"""Which units, samples or subjects, may trade outcomes. docs/significance.md has the method."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, islice, product

import numpy as np
import pandas as pd

from mstknn.stats import statistics
from mstknn.study.classes import as_numbers, class_numbers

_LEAST_CELL = 5  # Samples. Cells of 4 or 6 did about as well in bench/null_rates.py.


@dataclass(frozen=True)
class Strata:
    """Which units may trade their values."""

    groups: np.ndarray  # Values never leave these: the blocks, and covariates of few classes.
    covariates: np.ndarray  # (count, samples): those that vary within the groups.
    cells: np.ndarray  # Parts of the groups, in which those covariates are much alike.

    @staticmethod
    def of(adjust: pd.DataFrame, blocks: pd.Series) -> "Strata":
        count = len(adjust)
        groups = class_numbers(blocks)
        left = [np.empty((0, count))]
        for _, column in sorted(adjust.items(), key=lambda item: item[1].nunique()):
            is_classes = column.dtype.kind not in "fiu" or column.nunique() <= 2
            finer = np.unique(groups * count + class_numbers(column), return_inverse=True)[1]
            size = count / (finer.max() + 1)
            if size >= (2 if is_classes else _LEAST_CELL) or finer.max() == groups.max():
                groups = finer
            else:
                left.append(as_numbers(column))
        covariates = np.vstack(left)
        return Strata(groups, covariates, _cells(groups, covariates) if len(covariates) else groups)

    @property
    def is_exact(self) -> bool:
        return not len(self.covariates)

    def on(self, kept: np.ndarray) -> "Strata":
        return Strata(self.groups[kept], self.covariates[:, kept], self.cells[kept])

    def all_orders(self, labels: np.ndarray, count: int) -> np.ndarray | None:
        """Every other arrangement of the labels, or None if there are more than `count`."""
        members = [np.flatnonzero(self.cells == cell) for cell in np.unique(self.cells)]
        sizes = np.unique(self.cells * len(labels) + labels, return_counts=True)[1]
        logs = sum(math.lgamma(len(cell) + 1) for cell in members)
        if logs - sum(math.lgamma(size + 1) for size in sizes) > math.log(count + 1.5):
            return None
        ways = product(*(list(_arrangements(cell, labels)) for cell in members))
        orders = np.array([np.hstack(way) for way in islice(ways, count + 1)])
        orders = orders[:, np.argsort(np.hstack(members))]
        is_other = (labels[orders] != labels).any(axis=1)
        return orders[is_other] if is_other.any() else orders

    def following(self, scores: np.ndarray, orders: np.ndarray) -> np.ndarray:
        """The orders or, under covariates, orders in which the scores still follow those.

        As in Freedman and Lane (1983), residuals are permuted and added back to the fit. Here that
        is done to normal scores, with a fit that can bend, and only among neighbours. The scores
        are then dealt out in the resulting order.
        """
        if self.is_exact:
            return orders
        # A cell that is all of one class shows no slope, and would flatten that of the others.
        is_mixed = statistics.varies_within(scores, self.cells)
        normal = statistics.normal_scores(scores)
        basis = statistics.orthonormal_basis(self._polynomial_basis() * is_mixed)
        noise = statistics.residuals(self._within_cells(normal), basis)
        permuted = statistics.residuals(noise[orders], basis)
        lengths = np.maximum(np.linalg.norm(permuted, axis=1, keepdims=True), 1e-300)
        latent = (normal - noise + permuted / lengths * np.linalg.norm(noise)).round(9)
        places = np.lexsort((orders, latent, np.broadcast_to(self.groups, orders.shape)))
        dealt = np.empty_like(orders)
        np.put_along_axis(dealt, places, np.lexsort((scores, self.groups))[None], axis=1)
        return dealt

    def _polynomial_basis(self) -> np.ndarray:
        """The covariates' values and a cubic in their ranks, as far as the samples allow."""
        count = len(self.cells)
        ranks = statistics.centred_ranks(self.covariates) / count
        values = self.covariates - self.covariates.mean(axis=1, keepdims=True)
        values /= np.abs(values).max(axis=1, keepdims=True).clip(1e-300)
        for terms in [ranks, values, ranks**2, ranks**3], [ranks, values], [ranks]:
            basis = statistics.orthonormal_basis(self._within_cells(np.vstack(terms)))
            if count - len(set(self.cells)) - len(basis) >= count / 3:
                break
        return basis

    def _within_cells(self, rows: np.ndarray) -> np.ndarray:
        means = pd.DataFrame(rows.T).groupby(self.cells).transform("mean").to_numpy()
        return rows - means.T.reshape(rows.shape)


def restricted(orders: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """The same orders on some of the samples, numbered by their place in `kept`.

    A sample whose partner is missing takes that one's partner, and so on. A uniform order stays
    uniform, and most samples keep their partner, so markers that go together still do.
    """
    places = np.full(orders.shape[1], -1)
    places[kept] = np.arange(len(kept))
    partners = orders[:, kept]
    rows, columns = np.nonzero(places[partners] < 0)
    while len(rows):
        partners[rows, columns] = following = orders[rows, partners[rows, columns]]
        rows, columns = rows[places[following] < 0], columns[places[following] < 0]
    return places[partners]


def _cells(groups: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    """Each group, halved by one covariate after another until its parts are small."""
    least = max(_LEAST_CELL, math.isqrt(len(groups)) // 3)
    parts = [(np.flatnonzero(groups == group), 0) for group in np.unique(groups)]
    cells = np.empty(len(groups), np.int64)
    for cell, (members, depth) in enumerate(parts):  # The list grows as it is walked.
        cells[members] = cell
        if (pieces := len(members) // least) > 1:
            ordered = members[
                np.argsort(covariates[depth % len(covariates), members], kind="stable")
            ]
            cut = pieces // 2 * len(members) // pieces
            parts += [(ordered[:cut], depth + 1), (ordered[cut:], depth + 1)]
    return cells


def _arrangements(left: np.ndarray, labels: np.ndarray) -> Iterator[np.ndarray]:
    """Each order of the samples `left` that puts their labels another way."""
    first = labels[left] == labels[left[0]]
    if first.all():
        yield left
        return
    for chosen in combinations(range(len(left)), int(first.sum())):
        taken = np.isin(np.arange(len(left)), chosen)
        for rest in _arrangements(left[~first], labels):
            way = np.empty(len(left), np.int64)
            way[taken], way[~taken] = left[first], rest
            yield way
