"""Noticing damage to a store. Datasets are checked by blocks of rows, as those are first read.

HDF5's own Fletcher-32 needs chunked datasets, and accepts a chunk of zeros, which is just what an
interrupted copy leaves.
"""

import json
import math
import os
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain
from typing import Any

import h5py
import numpy as np

from mstknn._support.messages import InputError
from mstknn.engine.chunks import chunks
from mstknn.io.expression.rows import slices

# Both are part of the format.
BLOCK_BYTES = 1 << 18
BLOCK_STRINGS = 4096

Check = Callable[[slice, np.ndarray], bool]  # Whether a block, given with its rows, is sound.


def damaged(path: object, reason: str) -> InputError:
    return InputError(
        f"{path} is damaged: {reason}. Was it copied in full? Copy it again, or cluster the data "
        "again."
    )


@contextmanager
def reading(path: object, part: str) -> Iterator[None]:
    """Damage to HDF5's own records shows as any of several exceptions."""
    try:
        yield
    except InputError:
        raise
    except (OSError, RuntimeError, LookupError, ValueError, TypeError, AttributeError) as error:
        raise damaged(path, f"{part} cannot be read ({error})") from error


class StoredArray:
    """A dataset that gives only rows that have passed their check. Strings come as `str`.

    Its rows are indexed by a slice or by ascending numbers, and its columns by anything.
    """

    def __init__(self, dataset: h5py.Dataset, check: Check) -> None:
        self.shape, self.dtype = dataset.shape, dataset.dtype
        self._path, self._name = dataset.file.filename, dataset.name.lstrip("/")
        self._source, self._check = _values(dataset), check
        self._height = _block_rows(dataset)
        self._passed = np.zeros(math.ceil(len(self) / self._height), bool)

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getitem__(self, key: Any) -> np.ndarray:
        rows, *columns = key if isinstance(key, tuple) else (key,)
        with reading(self._path, self._name):
            if isinstance(rows, slice):
                start, stop, step = rows.indices(len(self))
                values = self._range(start, max(start, stop))[::step]
            else:
                blocks = np.unique(rows // self._height)
                for block in blocks[~self._passed[blocks]].tolist():
                    self._range(block * self._height, block * self._height + 1)
                values = self._source[rows]
        return values[:, *columns]

    def spans(self) -> Iterator[slice]:
        """Whole blocks that cover it, a few at a time."""
        for span in chunks(len(self._passed), BLOCK_BYTES):
            yield slice(span.start * self._height, min(span.stop * self._height, len(self)))

    def _range(self, start: int, stop: int) -> np.ndarray:
        height = self._height
        first, last = start // height, math.ceil(stop / height)
        if self._passed[first:last].all():
            return self._source[start:stop]
        offset, end = first * height, min(last * height, len(self))
        values = self._source[offset:end]
        for span in slices(end, height, offset):
            if not self._check(span, values[span.start - offset : span.stop - offset]):
                rows = f"rows {span.start:,} to {span.stop - 1:,}"
                raise damaged(self._path, f"{rows} of {self._name} are not as they were written")
        self._passed[first:last] = True
        return values[start - offset : stop - offset]


def datasets(file: h5py.File) -> dict[str, h5py.Dataset]:
    """All that a file holds, by path."""
    names: list[str] = []
    file.visit(names.append)
    return {name: file[name] for name in names if isinstance(file[name], h5py.Dataset)}


def write_checksums(file: h5py.File, threads: int) -> None:
    """Record every dataset and every attribute of the root. Nothing may be written afterwards."""
    listed, sums = {}, list[int]()
    file.flush()
    with ThreadPoolExecutor(threads) as pool:
        for name, dataset in datasets(file).items():
            listed[name] = [len(sums), *_outline(dataset)]
            if dataset.dtype.kind == "O" or not dataset.size:
                values, height = _values(dataset), _block_rows(dataset)
                sums += [_checksum(values[span]) for span in slices(len(dataset), height)]
            else:
                sums += _checksums_on_disk(dataset, pool)
    file["checksums"] = table = np.array(sums, "<u4")
    attributes = {name: _text_checksum(value) for name, value in file.attrs.items()}
    file.attrs["contents"] = json.dumps(
        {"datasets": listed, "attributes": attributes, "checksums": _checksum(table)}
    )


def _checksums_on_disk(dataset: h5py.Dataset, pool: Executor) -> Iterator[int]:
    """HDF5 serves one thread at a time, but the numbers lie in the file as they do in memory."""
    descriptor, first = dataset.file.id.get_vfd_handle(), dataset.id.get_offset()
    end, step = first + dataset.nbytes, _block_rows(dataset) * (dataset.nbytes // len(dataset))

    def of_blocks(span: slice) -> list[int]:
        starts = range(first + span.start * step, first + span.stop * step, step)
        return [zlib.crc32(os.pread(descriptor, min(step, end - at), at)) for at in starts]

    spans = chunks(math.ceil(dataset.nbytes / step), step)
    return chain.from_iterable(pool.map(of_blocks, spans))


def read_checksums(file: h5py.File) -> dict[str, Check]:
    """The check of each dataset, once the attributes and all shapes have passed theirs."""
    contents, table = json.loads(file.attrs["contents"]), file["checksums"][:]
    if _checksum(table) != contents["checksums"]:
        raise damaged(file.filename, "its checksums are not as they were written")
    for name, checksum in contents["attributes"].items():
        if _text_checksum(file.attrs.get(name)) != checksum:
            raise damaged(file.filename, f"its attribute {name} is not as it was written")

    def check_of(name: str, first: int, *outline: object) -> Check:
        if name not in file:
            raise damaged(file.filename, f"it has no {name}")
        if _outline(file[name]) != outline:
            raise damaged(file.filename, f"{name} has lost its shape or type")
        height = _block_rows(file[name])
        return lambda span, values: _checksum(values) == table[first + span.start // height]

    return {name: check_of(name, *entry) for name, entry in contents["datasets"].items()}


def _outline(dataset: h5py.Dataset) -> tuple[list[int], str]:
    return list(dataset.shape), dataset.dtype.str


def _values(dataset: h5py.Dataset) -> Any:
    return dataset.asstr() if dataset.dtype.kind == "O" else dataset


def _block_rows(dataset: h5py.Dataset) -> int:
    if dataset.dtype.kind == "O":
        return BLOCK_STRINGS
    return max(BLOCK_BYTES // max(dataset.dtype.itemsize * math.prod(dataset.shape[1:]), 1), 1)


def _checksum(values: np.ndarray) -> int:
    return (
        _text_checksum("\0".join(values)) if values.dtype.kind == "O" else zlib.crc32(values.data)
    )


def _text_checksum(value: object) -> int:
    return zlib.crc32(str(value).encode())
