"""A look at the heaps in which HDF5 keeps strings, before the library reads any.

Where zeros have replaced part of a heap, HDF5 2.0 loops for ever on an object of no length.
"""

import re
import struct
from collections.abc import Iterable
from pathlib import Path

import h5py

# From the HDF5 format's "Global Heap", with the 8-byte lengths that h5py writes.
_SIGNATURE = re.compile(b"GCOL\x01\0\0\0")
_HEADER = struct.Struct("<H6xQ")  # An object's index and size. A heap's own size is at that place.


def heaps_are_whole(path: Path, datasets: Iterable[h5py.Dataset]) -> bool:
    """Whether the objects of every heap fill it. Heaps lie in the gaps between the datasets."""
    extents = [(d.id.get_offset(), d.id.get_storage_size()) for d in datasets if d.size]
    if any(start is None for start, _ in extents):
        return True  # Another program has repacked the file, and the gaps are not known.
    with path.open("rb") as file:
        for start, size in [*sorted(extents), (path.stat().st_size, 0)]:
            gap = file.read(max(start - file.tell(), 0))
            if not all(_is_filled(gap, heap.start()) for heap in _SIGNATURE.finditer(gap)):
                return False
            file.seek(start + size)
    return True


def _is_filled(data: bytes, start: int) -> bool:
    place, end = (
        start + _HEADER.size,
        start + int.from_bytes(data[start + 8 : start + 16], "little"),
    )
    while place + _HEADER.size <= end <= len(data):
        index, size = _HEADER.unpack_from(data, place)
        if index == 0:  # The free space, which comes last.
            return bool(place + size == end)
        place += _HEADER.size + -(-size // 8) * 8
    return place <= end <= len(data)
