"""Nodes as unit vectors in 16 bits, whose products are their correlations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from mstknn import _modules
from mstknn._support.parallel import each
from mstknn._support.progress import Update
from mstknn.engine.chunks import ids_of
from mstknn.engine.nodes.source import Nodes
from mstknn.io.expression.rows import slices

BATCH_VALUES = 1 << 17  # Of the vectors that one thread works on at a time.


def padded(samples: int) -> int:
    """The width of a vector."""
    return -(-samples // _modules.LANES) * _modules.LANES


def batches(stop: int, width: int, start: int = 0) -> Iterator[slice]:
    """Cover a range of vectors with small slices, which depend on nothing but the range."""
    return slices(stop, max(BATCH_VALUES // max(width, 32), 1), start)


def as_units(rows: np.ndarray) -> np.ndarray:
    """Rows of floats as vectors. Rows of zeros stay so."""
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    scaled = rows * (_modules.LENGTH / np.where(lengths > 0, lengths, 1))[:, None]
    return np.rint(scaled, out=scaled).astype(np.int16)


def as_floats(vectors: np.ndarray) -> np.ndarray:
    """Vectors as float32 rows of length 1."""
    return vectors * np.float32(1 / _modules.LENGTH)


def sums_of(
    vectors: np.ndarray, lists: np.ndarray, weights: np.ndarray, count: int, threads: int = 1
) -> np.ndarray:
    """Weighted sums of unit vectors by group. Each vector has one group or a row of them."""
    sums = np.zeros((count, vectors.shape[1]))
    if lists.ndim == 1:
        lists, weights = lists[:, None], weights[:, None]
    _modules.add(vectors, lists, np.ascontiguousarray(weights, np.float32), sums, threads)
    sums /= _modules.LENGTH
    return sums


def squares_of(rows: np.ndarray) -> np.ndarray:
    """Each row's product with itself."""
    return np.einsum("ij,ij->i", rows, rows)


def signs_of(correlations: np.ndarray, signed: bool) -> np.ndarray:
    """What each member is multiplied by to agree with its module."""
    return np.where((correlations < 0) & (not signed), np.float32(-1), np.float32(1))


@dataclass(frozen=True)
class Vectors:
    """The nodes of a run under its correlation."""

    nodes: Nodes
    metric: str
    signed: bool
    threads: int

    @property
    def width(self) -> int:
        return padded(self.nodes.samples)

    @property
    def rows(self) -> list[slice]:
        """The ids of the rows, in batches."""
        return list(batches(self.nodes.numbering.base_rows, self.width))

    @property
    def pairs(self) -> list[slice]:
        """The ids of the pairs, in batches that hold the same pairs whatever the markers."""
        numbering = self.nodes.numbering
        return list(batches(numbering.size, self.width, numbering.base_rows + numbering.markers))

    def of(self, ids: np.ndarray) -> np.ndarray:
        """The vectors of some int32 ids, in any order; zeros for a node that is left out."""
        order = np.argsort(ids, kind="stable")
        vectors = np.empty((len(ids), self.width), np.int16)
        for part, numbering, rows, local in self.nodes.pieces(ids[order]):
            vectors[order[part]] = _modules.units(numbering, rows, local, self.metric)
        return vectors

    def visit(
        self, spans: list[slice], work: Callable[[slice, np.ndarray], None], update: Update
    ) -> None:
        """Call `work` with each batch of ids and its vectors, on all threads."""
        each(lambda span: work(span, self.of(ids_of(span))), spans, self.threads, update)
