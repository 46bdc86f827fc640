"""Result folders. One holds a whole result, the old or the new, beside any files of the user's.

Its manifest lists the result's files with their checksums. Only files that still match it are
ever replaced or removed. A new result is written to a hidden subfolder, and renaming that commits
it: whoever next opens the folder finishes moving the files, should the writer be killed.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

from mstknn import __version__
from mstknn._support.messages import InputError
from mstknn._support.output import explaining_full_disk, locked
from mstknn._support.paths import FilePath, source_file

MANIFEST = "mstknn-manifest.json"
PAGE = "report.html"
_FORMAT_VERSION = 1
_PARTIAL, _READY = ".mstknn-partial", ".mstknn-ready"


def result_files(folder: FilePath) -> dict[str, Path]:
    """The files of the result in a folder, by name. Readers must not look at any other."""
    path = Path(folder).expanduser()
    if (path / _READY).is_dir():
        with locked(path / MANIFEST):
            _move_into_place(path)
    return {name: path / name for name in _listed(path) if (path / name).is_file()}


def check_folder(
    out: FilePath, patterns: Iterable[str], force: bool, inputs: Sequence[object] = ()
) -> Path:
    """The real path of a folder, existing or not, if a result with such files may go there."""
    folder = Path(out).expanduser().resolve()
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest} is not a folder that you may write to. Write elsewhere.")
    if folder.exists():
        result_files(folder)
        _check_clashes(folder, list(patterns), force, inputs)
    return folder


@contextmanager
def replacing(out: FilePath, force: bool, inputs: Sequence[object] = ()) -> Iterator[Path]:
    """Yields an empty folder, whose files become the result in `out` if nothing is raised."""
    folder = check_folder(out, (), force, inputs)
    partial = folder / _PARTIAL
    with explaining_full_disk("Free some space and try again."):
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder / MANIFEST):
            shutil.rmtree(partial, ignore_errors=True)
            try:
                partial.mkdir()
                yield partial
                files = {file.name: _checksum(file) for file in sorted(partial.iterdir())}
                _check_clashes(folder, list(files), force, inputs)
                outdated = sorted(_unchanged(folder) - set(files))
                manifest = {"format_version": _FORMAT_VERSION, "mstknn_version": __version__}
                text = json.dumps(manifest | {"files": files, "removes": outdated}, indent=1)
                (partial / MANIFEST).write_text(text + "\n")
                for file in partial.iterdir():
                    with file.open("rb+") as opened:
                        os.fsync(opened.fileno())
                partial.rename(folder / _READY)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
                _move_into_place(folder)


def _check_clashes(
    folder: Path, patterns: list[str], force: bool, inputs: Sequence[object]
) -> None:
    ours = _unchanged(folder)
    read = {file.resolve() for file in filter(None, map(source_file, inputs))}
    if ours and read & {folder, *(folder / name for name in ours)}:
        raise InputError(
            f"{folder} holds the result that this job reads. Write to another folder, such as "
            f"{folder / 'next'}."
        )
    others = sorted({file.name for file in folder.iterdir()} - ours)
    # Letter case is ignored, as macOS does.
    if clashes := [n for n in others if any(fnmatchcase(n.lower(), p.lower()) for p in patterns)]:
        raise InputError(
            f"Writing to {folder} could replace files that mstknn did not write, or that have been "
            f"changed since: {', '.join(clashes)}. Move them, or write to another folder."
        )
    if ours and not force:
        raise InputError(
            f"A result exists already in {folder}. Write to another folder, or replace it with "
            "`force=True`."
        )


def _move_into_place(folder: Path) -> None:
    """Safe to repeat after a kill at any point, because the manifest moves last."""
    ready = folder / _READY
    if (ready / MANIFEST).exists():
        listed = _manifest(ready)
        for name in listed["removes"]:
            (folder / name).unlink(missing_ok=True)
        for name in [*listed["files"], MANIFEST]:
            if (ready / name).exists():
                (ready / name).replace(folder / name)
    if ready.is_dir():
        ready.rmdir()


def _unchanged(folder: Path) -> set[str]:
    return {
        name
        for name, checksum in _listed(folder).items()
        if (folder / name).is_file() and checksum == _checksum(folder / name)
    }


def _listed(folder: Path) -> dict[str, str]:
    """Checksums by name."""
    return _manifest(folder)["files"] if (folder / MANIFEST).exists() else {}


def _manifest(folder: Path) -> dict:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        is_newer = manifest["format_version"] > _FORMAT_VERSION
        names = [] if is_newer else [*manifest["files"].keys(), *manifest["removes"]]
        if any(name != Path(name).name for name in names):
            raise ValueError
    except (ValueError, TypeError, LookupError, AttributeError):
        raise InputError(
            f"{folder / MANIFEST} is damaged, so the result's files are not known. Repeat the "
            "analysis into another folder."
        ) from None
    if is_newer:
        raise InputError(f"{folder} was written by a later release. Upgrade mstknn to use it.")
    return manifest


def _checksum(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()
