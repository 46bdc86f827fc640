"""A study's rows and pairs as cleaned vectors, made on demand and in an order of their own.

The order of both rows and samples follows from their values alone. Later steps take samples of
them and break ties by it, so the order of the input does not matter.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from mstknn._support.errors import InputError
from mstknn._support.parallel import each
from mstknn._support.progress import unobserved
from mstknn.engine.nodes.source import OPERATORS, Nodes
from mstknn.io.expression.rows import ChosenRows, MappedRows, Rows, blocks, per_row
from mstknn.modules.vectors import Cleaning, as_units, batches, evenly, padded, standardised
from mstknn.stats.statistics import centred_ranks
from mstknn.study.study import Study

MAX_WIDTH = 1024  # More samples are folded into this many, which moves a correlation by about 0.03.
_CLEANING_ROWS, _CLEANING_VALUES = 2048, 1 << 20  # The most that a cleaning is fitted to.
_OF_LOGS = [OPERATORS.index("ratio"), OPERATORS.index("product")]
T = TypeVar("T")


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
    def cleaning(self) -> Cleaning:
        """Fitted to a spread of the distinct rows."""
        most = min(max(_CLEANING_VALUES // self.nodes.samples, 256), _CLEANING_ROWS)
        ids, cohorts = evenly(self.distinct[0], most), self.study.design.cohorts
        logs = self._read(np.sort(ids))[ids.argsort().argsort()]
        return Cleaning.fitted(logs, None if cohorts is None else cohorts[self.sample_order])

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
        return as_units(self.cleaned(ids))

    def in_input_order(self, values: np.ndarray) -> np.ndarray:
        """From `sample_order` back to that of the study, on the last axis."""
        return values[..., np.argsort(self.sample_order)]

    def folded(self, ids: np.ndarray) -> np.ndarray:
        """Some nodes' vectors, of at most MAX_WIDTH samples. The input is read once, in order."""
        samples, order = self.nodes.samples, np.argsort(ids)
        vectors = np.empty((len(ids), padded(min(samples, MAX_WIDTH))), np.int16)
        signs = np.random.RandomState(0).choice(np.array([-1, 1], np.float32), samples)

        def work(span: slice) -> None:
            rows = self.cleaned(ids[order[span]])
            if samples > MAX_WIDTH:
                rows = np.pad(rows * signs, ((0, 0), (0, -samples % MAX_WIDTH)))
                rows = standardised(rows.reshape(len(rows), -1, MAX_WIDTH).sum(axis=1))
            vectors[order[span]] = as_units(rows)

        self.in_batches(work, len(ids))
        return vectors

    def in_batches(self, work: Callable[[slice], T], count: int) -> list[T]:
        """Call `work` with each batch of so many nodes, on all threads."""
        _ = self.cleaning  # It is fitted once, before the threads need it.
        return each(work, list(batches(count, self.nodes.samples)), self.threads, unobserved)

    def _read(self, ascending: np.ndarray) -> np.ndarray:
        return ChosenRows(self.logs, ascending).read(0, len(ascending))[:, self.sample_order]
