"""Walking through long arrays in pieces of bounded size."""

from collections.abc import Iterator

import numpy as np

from mstknn.io.expression.rows import slices

CHUNK_BYTES = 4 << 20


def chunks(count: int, item_bytes: int) -> Iterator[slice]:
    """Cover range(count) with slices whose items take about CHUNK_BYTES."""
    return slices(count, max(CHUNK_BYTES // item_bytes, 1))


def ids_of(span: slice) -> np.ndarray:
    """The node ids in a slice."""
    return np.arange(span.start, span.stop, dtype=np.int32)


def within(ascending: np.ndarray, span: slice) -> slice:
    """Where the ids that fall in a span lie in a sorted int32 array."""
    # The bounds are int32 too, or NumPy would widen a copy of the whole array.
    start, stop = ascending.searchsorted(np.array([span.start, span.stop], np.int32))
    return slice(int(start), int(stop))
