"""A study's rows and pairs as cleaned vectors, made on demand.

Cleaning takes out what makes unrelated rows agree: a gradient that all rows share, samples that
scatter more than the rest, and single extreme values.

The order of both rows and samples follows from their values alone. Later steps take samples of
them and break ties by it, so the order of the input does not matter.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError
from mstknn.engine.nodes.names import Names
from mstknn.engine.nodes.source import OPERATORS, Nodes
from mstknn.io.expression.matrix import given_id
from mstknn.io.expression.rows import ChosenRows, MappedRows, Rows, blocks, per_row
from mstknn.modules.vectors import (
    MAX_WHITENED,
    Space,
    as_units,
    evenly,
    in_batches,
    mapped,
    squares_of,
    standardised,
    typical_correlation,
)
from mstknn.stats.statistics import centred_ranks
from mstknn.study.study import Study

MAX_ROWS = 1 << 16  # Modules are found among so many rows at most, and then take in the others.
_CLEANING_ROWS, _CLEANING_VALUES = 2048, 1 << 20  # The most that a cleaning is fitted to.
_OF_LOGS = [OPERATORS.index("ratio"), OPERATORS.index("product")]
_STEPS = 3  # Of cleaning. Each scales the rows anew, which lets the next one see more.
OUTLYING = 2.0  # A sample that scatters so many times more than the usual one is named.
_TOLERATED = 1.25  # One that scatters more than this is scaled down to it.
_FEWEST_ROWS = 30  # Fewer rows cannot tell a flaw of a sample from its biology.
_LARGEST_SHARE = 0.1  # Of a row's variance that one sample may hold, or 2.5 standard deviations.


@dataclass(frozen=True)
class Cleaning:
    """What is done to every row of logs before it is correlated."""

    steps: tuple[tuple[np.ndarray, np.ndarray], ...]  # A gradient, and the samples' weights.
    spread: np.ndarray  # Each sample's scatter across the rows, over that of the median sample.
    cohorts: np.ndarray | None = None  # Each sample's, if rows are standardised within them.
    gradient_share: float = 0.0  # Of the usual row's variance, which is taken out.

    @classmethod
    def fitted(cls, logs: np.ndarray, cohorts: np.ndarray | None = None) -> "Cleaning":
        """To some rows, which stand for all."""
        plain = cls((), np.ones(logs.shape[1]), cohorts)
        is_tied = logs == np.median(logs, axis=1, keepdims=True)
        rows = plain._centred(logs[is_tied.mean(axis=1) < 0.5])
        if len(rows) < _FEWEST_ROWS:
            return plain
        cleaning = plain._fitted(rows, centre=True)
        if _is_shared(gradient := cleaning.steps[0][0], rows, cleaning.spread):
            share = gradient @ gradient / np.median(squares_of(rows))
            return replace(cleaning, gradient_share=float(share))
        return plain._fitted(rows, centre=False)

    def __call__(self, logs: np.ndarray) -> np.ndarray:
        """Float32 rows of mean 0 and length 1. A row that is set aside becomes zeros."""
        rows = self._centred(logs)
        weights = 1 / np.maximum(self.spread, 1, dtype=np.float32)
        rows[_is_sparse(_weighted(rows, weights))] = 0
        for gradient, weights in self.steps:
            rows = _weighted(_less_gradient(rows, gradient, weights), weights)
        rows = _clipped(standardised(rows))
        return rows if self.cohorts is None else standardised(self._centred(rows))

    def _fitted(self, rows: np.ndarray, centre: bool) -> "Cleaning":
        steps, spread, total = [], np.ones(rows.shape[1]), np.ones(rows.shape[1])
        for _ in range(_STEPS):
            medians = np.median(rows, axis=0)
            gradient = medians - medians.mean() if centre else np.zeros_like(medians)
            deviations = np.median(np.abs(rows - medians), axis=0) + 1e-30
            weights = np.minimum(_TOLERATED * np.median(deviations) / deviations, 1)
            spread = deviations / np.median(deviations) / total
            total = total * weights
            steps.append((gradient, weights))
            rows = _weighted(_less_gradient(rows, gradient, weights), weights)
        return replace(self, steps=tuple(steps), spread=spread)

    def _centred(self, logs: np.ndarray) -> np.ndarray:
        """As float32. A row that is constant or not finite becomes zeros."""
        is_live = np.isfinite(logs).all(axis=1) & (logs != logs[:, :1]).any(axis=1)
        rows = np.where(is_live[:, None], logs, 0)
        rows -= rows.mean(axis=1, keepdims=True)
        if self.cohorts is not None:
            for cohort in np.unique(self.cohorts):
                inside = self.cohorts == cohort
                rows[:, inside] = standardised(rows[:, inside]) * np.sqrt(inside.sum())
        return rows.astype(np.float32)


@dataclass(frozen=True)
class Source:
    """`nodes` are the rows of `study`, then any markers, and then any pairs."""

    study: Study
    nodes: Nodes
    signed: bool = False
    threads: int = 1

    @cached_property
    def logs(self) -> Rows:
        """Less the covariates. Values that have no logs, as negative ones, are ranked instead."""
        try:
            logs = self.study.logs()
        except InputError:
            if len(self.study.design.regressors):
                raise
            return MappedRows(self.study.rows, centred_ranks)
        return logs.adjusted().rows

    @cached_property
    def sample_order(self) -> np.ndarray:
        """The samples, as the vectors have them."""
        scores = np.zeros(self.nodes.samples)
        for _, block in blocks(self.logs):
            units = standardised(block[np.isfinite(block).all(axis=1)])
            scores += np.sum(units * (1 + np.abs(units)), axis=0)
        return np.argsort(scores, kind="stable")

    @cached_property
    def distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """The ids of the distinct rows, and each row's place among those."""
        direction = np.random.RandomState(0).normal(size=self.nodes.samples)

        def keys(block: np.ndarray) -> np.ndarray:
            return np.sum(standardised(block[:, self.sample_order]) * direction, axis=1)

        _, ids, places = np.unique(per_row(self.logs, keys, float), True, True)
        return ids.astype(np.int32), places

    @cached_property
    def distinct_samples(self) -> np.ndarray:
        """Places in `sample_order`. A sample that is there twice is no further evidence."""
        logs = np.nan_to_num(self._some_logs)
        return np.flatnonzero(np.r_[True, (logs[:, 1:] != logs[:, :-1]).any(axis=0)])

    @cached_property
    def genes(self) -> np.ndarray:
        """A number for each row, which the probes of one gene share."""
        return pd.Index(symbols_of(self.study, map(given_id, self.study.ids))).factorize()[0]

    @cached_property
    def names(self) -> Names:
        return Names.of_study(self.study, self.nodes.numbering)

    @cached_property
    def cleaning(self) -> Cleaning:
        """Fitted to a spread of the distinct rows."""
        cohorts = self.study.design.cohorts
        return Cleaning.fitted(
            self._some_logs, None if cohorts is None else cohorts[self.sample_order]
        )

    @cached_property
    def width(self) -> int:
        """How many samples the vectors are folded into. 1,024 move a correlation by about 0.03.

        That hides weak modules, which can be found only where samples are independent.
        """
        samples = len(self.distinct_samples)
        if samples <= MAX_WHITENED:
            return samples
        vectors = self._fold(self.cleaning(self._some_logs), MAX_WHITENED)
        if Space(MAX_WHITENED, False, self.threads).fitted(vectors).whitening is not None:
            return MAX_WHITENED
        return min(samples, widest(self.nodes))

    @cached_property
    def subjects(self) -> np.ndarray:
        """For each sample of the folded vectors, a number that those of one subject share."""
        subjects, samples = self.study.design.subjects, self.distinct_samples
        if subjects is None or len(samples) > self.width:
            return np.arange(self.width)
        return pd.Index(subjects[self.sample_order][samples]).factorize()[0]

    @property
    def space(self) -> Space:
        """That of the folded vectors, before it is fitted.

        If a row's variance lies wholly between subjects, each subject counts as one sample.
        """
        width, subjects = self.width, self.study.design.subjects
        space = Space(width, self.signed, self.threads)
        if subjects is None or not (rows := self.cleaning(self._some_logs)).any():
            return space
        by_subject = pd.DataFrame(rows.T).groupby(subjects[self.sample_order])
        between = np.square(by_subject.transform("mean").to_numpy()).sum() / np.square(rows).sum()
        return replace(space, ceiling=(by_subject.ngroups - 1) / max(between * (width - 1), 1e-9))

    def cleaned(self, ids: np.ndarray) -> np.ndarray:
        """Some nodes as rows of length 1, in `sample_order`. Zeros are a node that is set aside."""
        ascending, places = np.unique(ids, return_inverse=True)
        first_pair = ascending.searchsorted(self.nodes.numbering.base_rows)
        logs, pairs = self._read(ascending[:first_pair]), ascending[first_pair:]
        if len(pairs):
            values = self.nodes.values(pairs.astype(np.int32), 1)[:, self.sample_order]
            is_linear = np.isin(self.nodes.numbering.recipes(pairs)[:, 2], _OF_LOGS)
            is_linear &= (values > 0).all(axis=1)
            values[is_linear] = np.log2(values[is_linear])
            logs = np.vstack([logs, values])
        return self.cleaning(logs)[places]

    def vectors(self, ids: np.ndarray) -> np.ndarray:
        """The same as vectors."""
        if self._held is not None and (ids < len(self._held)).all():
            return np.asarray(self._held[ids])
        return as_units(self.cleaned(ids))

    def in_input_order(self, values: np.ndarray) -> np.ndarray:
        """From `sample_order` back to that of the study, on the last axis."""
        return values[..., np.argsort(self.sample_order)]

    def folded(self, ids: np.ndarray) -> np.ndarray:
        """Some nodes' vectors on the distinct samples, folded into `width`."""
        if self._held is not None and self.width == self.nodes.samples:
            return self.vectors(ids)
        ascending, width, _ = np.sort(ids), self.width, self.cleaning  # Before threads need them.

        def fold(span: slice) -> np.ndarray:
            return self._fold(self.cleaned(ascending[span]), width)

        parts = in_batches(fold, len(ids), self.nodes.samples, self.threads)
        return np.concatenate([as_units(np.empty((0, width))), *parts])[ascending.searchsorted(ids)]

    def _fold(self, rows: np.ndarray, width: int) -> np.ndarray:
        rows = rows[:, self.distinct_samples]
        if (samples := rows.shape[1]) > width:
            signs = np.random.RandomState(0).choice(np.array([-1, 1], np.float32), samples)
            rows = np.pad(rows * signs, ((0, 0), (0, -samples % width)))
            rows = rows.reshape(len(rows), -1, width).sum(axis=1)
        return as_units(standardised(rows))

    @cached_property
    def _some_logs(self) -> np.ndarray:
        most = min(max(_CLEANING_VALUES // self.nodes.samples, 256), _CLEANING_ROWS)
        ids = evenly(self.distinct[0], most)
        return self._read(np.sort(ids))[ids.argsort().argsort()]

    @cached_property
    def _held(self) -> np.ndarray | None:
        """The vectors of all rows, if they fit. Several steps need each, and cleaning is slow."""
        rows, samples = np.arange(self.nodes.numbering.base_rows), self.nodes.samples
        if len(rows) > MAX_ROWS or samples > MAX_WHITENED:
            return None
        _ = self.cleaning  # It is fitted once, before the threads need it.
        return mapped(
            lambda span: as_units(self.cleaned(rows[span])), len(rows), samples, self.threads
        )

    def _read(self, ascending: np.ndarray) -> np.ndarray:
        return ChosenRows(self.logs, ascending).read(0, len(ascending))[:, self.sample_order]


def widest(nodes: Nodes) -> int:
    """The most samples that vectors may have. Of many rows, more would take too long."""
    return min(
        nodes.samples, int(np.clip((1 << 25) // nodes.numbering.base_rows, MAX_WHITENED, 4096))
    )


def symbols_of(study: Study, names: Iterable[str]) -> list[str]:
    """Each row's first gene, or else its name among these."""
    genes = study.feature_genes or [()] * study.rows.shape[0]
    return [symbols[0] if symbols else name for symbols, name in zip(genes, names, strict=True)]


def _is_sparse(units: np.ndarray) -> np.ndarray:
    """Whether a row's variance lies in three samples or fewer, as with a stray count."""
    samples = units.shape[1]
    few = min(3, samples // 8)
    largest = np.partition(np.square(units), -few, axis=1)[:, samples - few :]
    return np.asarray(largest.sum(axis=1) > 0.95 * (1 - few / samples))


def _is_shared(medians: np.ndarray, rows: np.ndarray, spread: np.ndarray) -> bool:
    """Whether the samples' medians are a gradient of all rows, and no trace of large modules.

    Take the rows that follow them least in half of the samples. If those ignore them in the other
    half, or if many rows mirror them, the medians are a module's. Unrelated rows must also
    correlate less without them.
    """
    weights = np.where(spread < OUTLYING, 1, 1 / spread).astype(np.float32)
    weighted, gradient = rows * weights, medians * weights
    halves = np.argsort(np.abs(gradient)).argsort() % 2 == np.array([[0], [1]])
    slopes = [weighted @ (gradient * half) / (gradient**2 @ half + 1e-30) for half in halves]
    least = [second[first <= np.quantile(first, 0.2)] for first, second in (slopes, slopes[::-1])]
    slope = np.median(np.concatenate(least))
    mirroring = np.mean(standardised(weighted) @ standardised(gradient[None])[0] < -0.3)
    if slope < 0.4 and (slope > -0.2 or mirroring > 0.05):
        return False
    kept, removed = (_clipped(_weighted(values, weights)) for values in (rows, rows - medians))
    return typical_correlation(removed, 0.25) < typical_correlation(kept, 0.25)


def _less_gradient(rows: np.ndarray, gradient: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each row loses its own share of the gradient: from none to twice that of the median row."""
    if not gradient.any():
        return rows
    weighted = gradient * np.square(weights)
    slopes = np.einsum("ij,j->i", rows, weighted) / (gradient @ weighted)
    return rows - slopes.clip(0, 2)[:, None] * gradient


def _weighted(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Standardised, with each sample drawn in towards the row's weighted mean."""
    means = np.einsum("ij,j->i", rows, np.square(weights)) / (weights @ weights)
    return standardised((rows - means[:, None]) * weights)


def _clipped(units: np.ndarray) -> np.ndarray:
    limit = max(_LARGEST_SHARE, 2.5**2 / units.shape[1]) ** 0.5
    for _ in range(4):  # Clipping shortens a row, and scaling it back lifts its extremes again.
        extreme = np.flatnonzero(np.abs(units).max(axis=1) > limit)
        units[extreme] = standardised(units[extreme].clip(-limit, limit))
    return units
