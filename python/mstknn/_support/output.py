"""Writing a file safely.

There is one writer at a time, and a file with the final name is always whole. `force` replaces only
a file of the kind that is being written, and never one that the job rests on.
"""

import errno
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from mstknn._support.messages import InputError
from mstknn._support.paths import FilePath, source_file

LEASE_SECONDS = 12.0
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.ENOTSUP, 524)  # 524: Cray's DVS.


@dataclass(frozen=True)
class FileKind:
    """What a verb writes, and how to know a file that it wrote before."""

    name: str  # As in "an mstknn store".
    matches: Callable[[Path], bool]


class Target:
    """The file that a job will write. It is refused at once if it may not be written."""

    def __init__(
        self, out: FilePath, kind: FileKind, force: bool, inputs: Iterable[object] = ()
    ) -> None:
        self.path = Path(out).expanduser().resolve()
        self.partial = self.path.with_name(f"{self.path.name}.mstknn-partial")  # Until it is whole.
        self._out, self._kind, self._force = out, kind, force
        self._inputs = list(filter(None, map(source_file, inputs)))
        self._check()

    @contextmanager
    def writing(self, remedy: str = "Free some space and try again.") -> Iterator[Path]:
        """Yields a file to write, which takes the final name if no exception is raised.

        `remedy` is what to say if the disk is full.
        """
        with explaining_full_disk(remedy), self.locked(), self.renaming() as partial:
            yield partial

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The first half of `writing`, for a job that tidies up before others may write."""
        with locked(self.path):
            self._check()
            yield

    @contextmanager
    def renaming(self) -> Iterator[Path]:
        """The second half of `writing`."""
        try:
            self.partial.unlink(missing_ok=True)
            yield self.partial
            with self.partial.open("rb+") as file:
                os.fsync(file.fileno())
            self._check()  # The name may have been taken while a long run went on.
            self.partial.replace(self.path)
        finally:
            self.partial.unlink(missing_ok=True)

    def _check(self) -> None:
        path, folder, out = self.path, self.path.parent, self._out
        if not folder.is_dir():
            raise InputError(f"The folder {folder} does not exist. Create it, or write elsewhere.")
        if not os.access(folder, os.W_OK):
            raise InputError(f"You may not write to the folder {folder}. Write elsewhere.")
        if not path.exists():
            return
        if not path.is_file():
            raise InputError(f"{out} is a folder or a device. Give the name of a file to write.")
        if any(file.exists() and file.samefile(path) for file in self._inputs):
            raise InputError(f"{out} is an input of this job. Give another name for the output.")
        if path.stat().st_size and not self._kind.matches(path):
            raise InputError(
                f"{out} exists already and is not {self._kind.name}, so it is never replaced. "
                "Give another name, or delete it first."
            )
        if not self._force:
            raise InputError(
                f"{out} exists already. Give another name, or replace it with `force=True`."
            )


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keeps other runs off a path. The system takes the lock back from a process that dies.

    On a file system without locks, a file that its owner keeps touching stands in for one. It is
    taken over at once from a dead process of this machine, and otherwise once it has gone stale.
    """
    import filelock

    lock_file = path.with_name(f"{path.name}.mstknn-lock")
    lock: filelock.BaseFileLock = filelock.FileLock(lock_file, fallback_to_soft=False)
    try:
        try:
            lock.acquire(blocking=False)
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            lock_file.unlink(missing_ok=True)
            lease_file = lock_file.with_suffix(".mstknn-lease")
            lock = filelock.SoftFileLease(lease_file, lease_duration=LEASE_SECONDS)
            lock.acquire(timeout=1.25 * LEASE_SECONDS)
    except filelock.Timeout:
        raise InputError(f"Another run is writing {path}. Wait, or give another name.") from None
    try:
        yield
    finally:
        lock_file.unlink(missing_ok=True)
        lock.release()


@contextmanager
def explaining_full_disk(remedy: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        reason = os.strerror(error.errno).lower()
        raise OSError(error.errno, f"The disk is full ({reason}). {remedy}") from error
