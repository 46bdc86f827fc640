"""A run's working files: named sets of arrays, each of which appears whole or not at all.

Files are written under a temporary name and renamed, which a kill cannot tear. A power cut can,
since they are not synced (that would hold the search to the disk's speed), so each ends with a
checksum, and a resumed run discards those that fail it.
"""

import math
import uuid
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO

import numpy as np

Arrays = dict[str, np.ndarray]


class Scratch:
    """Kept in `folder`, or in memory if there is none."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self._held: dict[str, Arrays] = {}

    def has(self, name: str) -> bool:
        return name in self._held or (self.folder is not None and (self.folder / name).exists())

    def hold(self, name: str, arrays: Arrays) -> None:
        """Keep arrays in this process only, until `release`."""
        self._held[name] = arrays

    def release(self, name: str) -> None:
        self._held.pop(name, None)

    def save(self, name: str, arrays: Arrays) -> None:
        if self.folder is None:
            return self.hold(name, arrays)
        temporary = self.folder / f"{name}.{uuid.uuid4().hex}.tmp"
        try:
            with temporary.open("wb") as file:
                for array in (np.array(list(arrays)), *arrays.values(), _checksums(arrays)):
                    _write(file, array)
            temporary.replace(self.folder / name)
        finally:
            temporary.unlink(missing_ok=True)
        return None

    def load(self, name: str, count: int | None = None) -> Arrays:
        """The arrays saved under a name, or at least the first `count` of them."""
        if name in self._held or self.folder is None:
            return dict(self._held[name])
        with (self.folder / name).open("rb") as file:
            return _read(file, count)

    def rows(self, name: str, keys: Sequence[str], span: slice) -> list[np.ndarray]:
        """The same rows of several of the arrays saved under a name."""
        if name in self._held or self.folder is None:
            return [self._held[name][key][span] for key in keys]
        found = {}
        with (self.folder / name).open("rb") as file:
            for key in np.load(file):
                np.lib.format.read_magic(file)
                (height, *rest), _, dtype = np.lib.format.read_array_header_1_0(file)
                start, width = file.tell(), math.prod(rest)
                if key in keys:
                    count, offset = (span.stop - span.start) * width, span.start * width
                    values = np.fromfile(file, dtype, count, offset=offset * dtype.itemsize)
                    found[key] = values.reshape(-1, *rest)
                file.seek(start + height * width * dtype.itemsize)
        return [found[key] for key in keys]

    def discard(self, name: str) -> None:
        self.release(name)
        if self.folder is not None:
            (self.folder / name).unlink(missing_ok=True)

    def clear(self) -> None:
        for path in self._files():
            path.unlink()

    def size_bytes(self) -> int:
        return sum(path.stat().st_size for path in self._files())

    def is_intact(self, name: str) -> bool:
        """Whether a file exists and matches its checksum."""
        if self.folder is None:
            return False
        try:
            with (self.folder / name).open("rb") as file:
                return np.array_equal(_checksums(_read(file)), np.load(file))
        except (FileNotFoundError, ValueError, EOFError, SyntaxError, TokenError):
            return False

    def recover(self) -> None:
        """Delete whatever an interrupted run left unfinished or damaged."""
        for path in self._files():
            if path.suffix == ".tmp" or not self.is_intact(path.name):
                path.unlink()

    def _files(self) -> list[Path]:
        return list(self.folder.iterdir()) if self.folder else []


def _write(file: BinaryIO, array: np.ndarray) -> None:
    """As numpy.save, whose error on a full disk does not say that the disk is full."""
    np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
    file.write(array.reshape(-1).view(np.uint8).data)


def _read(file: BinaryIO, count: int | None = None) -> Arrays:
    return {str(key): np.load(file) for key in np.load(file)[:count]}


def _checksums(arrays: Arrays) -> np.ndarray:
    """Sums of 64-bit words: enough to notice the holes and stale pages that a crash leaves."""
    sums = []
    for array in arrays.values():
        data = array.reshape(-1).view(np.uint8)
        words = len(data) // 8 * 8
        sums += [data[:words].view(np.uint64).sum(), data[words:].sum(dtype=np.uint64)]
    return np.array(sums, np.uint64)
