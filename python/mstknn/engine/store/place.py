"""Where a new store goes."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mstknn._support.output import Target
from mstknn._support.paths import FilePath
from mstknn.engine.store.file import STORE


class TemporaryFolder:
    """Deleted by `remove`, or at the latest on exit, but never by a forked child."""

    def __init__(self, parent: Path | None = None) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="mstknn-", dir=parent)).resolve()
        self.remove = weakref.finalize(self, _remove, self.path, os.getpid())


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(path, ignore_errors=True)


@contextmanager
def destination(
    out: FilePath | None, force: bool, inputs: Iterable[object] = (), scratch: Path | None = None
) -> Iterator[tuple[Target, TemporaryFolder | None]]:
    """`out`, or a place in a temporary folder that is deleted if the run fails."""
    if out is not None:
        yield Target(out, STORE, force, inputs), None
        return
    temporary = TemporaryFolder(scratch)
    try:
        yield Target(temporary.path / "run.h5", STORE, force), temporary
    except BaseException:
        temporary.remove()
        raise
