"""The files in a folder or an archive, read in memory within limits. Nothing is extracted."""

import io
import tarfile
import zipfile
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

from mstknn._support.errors import InputError
from mstknn._support.paths import FilePath
from mstknn.io.text.files import OPENERS, extension, reading

MAX_FILE_BYTES = 32 << 20  # KEGG's largest map, hsa01100, takes 2.4 MiB.
MAX_TOTAL_BYTES = 256 << 20  # All human maps take 18 MiB.
MAX_FILES = 10_000
ARCHIVES = (".tar", ".tgz", ".zip")

_Member = tuple[str, Callable[[], Any]]  # A name, and how to open it.


def read_members(path: FilePath, suffixes: Collection[str]) -> Iterator[tuple[str, bytes]]:
    """The name and content of a file, or of each one with such a suffix in a folder or archive."""
    with reading(path, tarfile.TarError, zipfile.BadZipFile, RuntimeError) as place:
        total = 0
        for count, (name, opener) in enumerate(_members(place, suffixes), 1):
            with opener() as stream:
                content = _within(stream, MAX_FILE_BYTES, name)
            total += len(content)
            if total > MAX_TOTAL_BYTES or count > MAX_FILES:
                raise InputError(
                    f"{path} holds more than {MAX_FILES:,} files or {MAX_TOTAL_BYTES >> 20} MiB. "
                    "Give the files of one organism."
                )
            yield name, content


def _members(place: Path, suffixes: Collection[str]) -> Iterator[_Member]:
    def wanted(name: str, suffix: str) -> bool:
        return suffix.lower() in suffixes and not PurePosixPath(name).name.startswith(".")

    if place.is_dir():
        for file in sorted(place.rglob("*")):
            if wanted(file.name, extension(file)) and file.is_file():
                yield file.name, partial(_open, file)
    elif place.suffix.lower() == ".zip":
        with zipfile.ZipFile(place) as zipped:
            for item in zipped.infolist():
                if not wanted(item.filename, PurePosixPath(item.filename).suffix):
                    continue
                # zipfile unpacks the other methods without regard to the size asked for.
                if item.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise InputError(f"{place.name} is not an ordinary zip file. Unpack it first.")
                yield f"{item.filename} in {place.name}", partial(zipped.open, item)
    elif extension(place) in ARCHIVES:
        with _open(place) as stream:  # Unpacked first, so that huge headers are bounded too.
            unpacked = io.BytesIO(_within(stream, MAX_TOTAL_BYTES, place.name))
        with tarfile.open(fileobj=unpacked, mode="r:") as tar:
            for entry in tar:
                if entry.isfile() and wanted(entry.name, PurePosixPath(entry.name).suffix):
                    yield f"{entry.name} in {place.name}", partial(tar.extractfile, entry)
    else:
        yield place.name, partial(_open, place)


def _open(file: Path) -> Any:
    opener = OPENERS.get(file.suffix.lower().replace(".tgz", ".gz"))
    return opener(file, "rb") if opener else file.open("rb")


def _within(stream: IO[bytes], limit: int, name: str) -> bytes:
    content = stream.read(limit + 1)
    if len(content) > limit:
        raise InputError(
            f"{name} unpacks to more than {limit >> 20} MiB. Check that it is the right file."
        )
    return content
