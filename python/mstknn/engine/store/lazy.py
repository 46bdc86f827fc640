"""A run's lists, which may be larger than memory."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from mstknn.engine.chunks import chunks


class LazyRows(NDArrayOperatorsMixin):
    """A stored (nodes, q) array. Indexing it, as one would NumPy's, reads only those rows.

    Arithmetic and comparisons read it all.
    """

    def __init__(self, stored: Callable[[], Any], to_ids: Callable[[Any], np.ndarray]) -> None:
        self._open, self._to_ids = stored, to_ids
        self.shape, self.dtype = self._stored.shape, self._stored.dtype

    @property
    def _stored(self) -> Any:
        return self._open()

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getitem__(self, key: Any) -> Any:
        rows, *columns = key if isinstance(key, tuple) else (key,)
        if rows is Ellipsis:
            return self._stored[:][key]
        if isinstance(rows, slice) and (rows.step or 1) > 0:
            return self._stored[rows][:, *columns]
        if isinstance(rows, slice):
            rows = np.arange(*rows.indices(len(self)))
        rows = np.asarray(rows)
        if rows.dtype == bool and rows.shape == (len(self),):
            rows = np.flatnonzero(rows)
        # Ids are checked, so the -1 of a node that was left out never reads as the last row.
        wanted, places = np.unique(self._to_ids(rows), return_inverse=True)
        return self._stored[wanted][places.reshape(rows.shape), *columns]

    def __iter__(self) -> Iterator[np.ndarray]:
        for span in chunks(len(self), 4 * self.shape[1]):
            yield from self[span]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(isinstance(out, LazyRows) for out in options.get("out", ())):
            return NotImplemented
        arrays = [item[:] if isinstance(item, LazyRows) else item for item in inputs]
        return getattr(ufunc, method)(*arrays, **options)

    def __repr__(self) -> str:
        return f"<stored {self.shape[0]:,} x {self.shape[1]} {self.dtype}>"
