"""Matrices that are read a block of rows at a time, so that they need not fit in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from mstknn._support.messages import InputError

BLOCK_VALUES = 1 << 17  # 1 MiB of float64; a pass holds a few such blocks at once.


class Rows(Protocol):
    """A features-by-samples matrix that may be larger than memory."""

    @property
    def shape(self) -> tuple[int, int]: ...

    def read(self, start: int, stop: int) -> np.ndarray:
        """Those rows as C-contiguous float64. It may be a view of the input: do not write to it."""
        ...


@dataclass(frozen=True)
class ArrayRows:
    """The rows, or else the columns, of anything that has a shape and takes two slices."""

    array: Any
    transposed: bool = False

    @property
    def shape(self) -> tuple[int, int]:
        height, width = map(int, self.array.shape)
        return (width, height) if self.transposed else (height, width)

    def read(self, start: int, stop: int) -> np.ndarray:
        rows, width = range(self.shape[0])[start:stop], self.shape[1]
        if isinstance(self.array, np.ndarray) or len(rows) * width <= BLOCK_VALUES:
            block = self._part(slice(start, stop), slice(None))
            return np.ascontiguousarray(block, dtype=np.float64)
        # Converted in parts, which follow the order of storage, so that there is no second copy.
        result = np.empty((len(rows), width))
        if self.transposed != getattr(self.array, "by_column", False):
            for span in slices(width, max(BLOCK_VALUES // len(rows), 1)):
                result[:, span] = self._part(slice(start, stop), span)
        else:
            for span in slices(rows.stop, _block_height(self), start):
                result[span.start - start : span.stop - start] = self._part(span, slice(None))
        return result

    def _part(self, rows: slice, columns: slice) -> Any:
        block = self.array[columns, rows].T if self.transposed else self.array[rows, columns]
        return block.toarray() if hasattr(block, "toarray") else block


@dataclass(frozen=True)
class MappedRows:
    """Rows after a function that treats each row on its own and leaves its argument alone."""

    source: Rows
    function: Callable[[np.ndarray], np.ndarray]
    width: int | None = None  # Of the result, if the function changes it.

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape[0], self.width or self.source.shape[1]

    def read(self, start: int, stop: int) -> np.ndarray:
        stop = min(stop, self.shape[0])
        result = np.empty((max(stop - start, 0), self.shape[1]))
        for span, block in blocks(self.source, start, stop):
            result[span.start - start : span.stop - start] = self.function(block)
        return result


@dataclass(frozen=True)
class ChosenRows:
    """Some rows of another matrix, given by their ascending numbers."""

    source: Rows
    numbers: np.ndarray

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.numbers), self.source.shape[1]

    def read(self, start: int, stop: int) -> np.ndarray:
        wanted = self.numbers[start:stop]
        result = np.empty((len(wanted), self.shape[1]))
        done = 0
        while done < len(wanted):
            first, height = int(wanted[done]), _block_height(self.source)
            offsets = wanted[done : done + height] - first
            offsets = offsets[offsets < height]
            block = self.source.read(first, first + int(offsets[-1]) + 1)
            result[done : done + len(offsets)] = block[offsets]
            done += len(offsets)
        return result


def as_rows(array: Any) -> Rows:
    """Wrap a 2-D NumPy array, memory map or h5py dataset, dropping and changing nothing."""
    check_array(array, "the matrix")
    return ArrayRows(array)


def check_array(array: Any, source: str) -> None:
    """Refuse anything but a matrix of real numbers."""
    if len(array.shape) != 2:
        raise InputError(
            f"Expected features by samples, but {source} has shape {tuple(array.shape)}. "
            "Give a 2-D array."
        )
    if array.dtype.kind not in "fiub":
        raise InputError(
            f"Expected real numbers, but {source} holds {array.dtype}. Convert it to float."
        )


def slices(stop: int, step: int, start: int = 0) -> Iterator[slice]:
    """Cover range(start, stop) with slices of `step` items."""
    return (slice(first, min(first + step, stop)) for first in range(start, stop, step))


def blocks(
    rows: Rows, start: int = 0, stop: int | None = None
) -> Iterator[tuple[slice, np.ndarray]]:
    """One pass over the rows: each small block with the span that it covers."""
    stop = rows.shape[0] if stop is None else stop
    for span in slices(stop, _block_height(rows), start):
        yield span, rows.read(span.start, span.stop)


def per_row(rows: Rows, function: Callable[[np.ndarray], Any], dtype: type) -> np.ndarray:
    """One value for each row, from a function of blocks."""
    result: np.ndarray = np.empty(rows.shape[0], dtype)
    with np.errstate(all="ignore"):
        for span, block in blocks(rows):
            result[span] = function(block)
    return result


def count_true(flags: np.ndarray) -> int:
    """How many of the flags are set."""
    return int(np.count_nonzero(flags))


def row_numbers(chosen: np.ndarray) -> np.ndarray:
    """The int32 places of the true values, without the int64 copy that `flatnonzero` makes."""
    return np.asarray(np.arange(len(chosen), dtype=np.int32)[chosen])


def _block_height(rows: Rows) -> int:
    return max(BLOCK_VALUES // max(rows.shape[1], 1), 1)
