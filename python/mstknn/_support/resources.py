"""What the machine can give: cores and memory, within the limits of a container or batch job."""

import math
import os
import re
import resource
from collections.abc import Iterator
from pathlib import Path

import psutil

from mstknn._support.errors import InputError
from mstknn._support.options import positive_int

MAX_THREADS = 1024
_OWN_CGROUPS, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def parse_bytes(size: str | float) -> int:
    """Bytes from a number, or from text such as 400MiB, 2GB or 8G (which, as in SLURM, is GiB)."""
    pattern = r"([0-9]{0,20}\.?[0-9]{1,20}) *(?:([kmgt])(i?b|i)?|b)?"
    match = re.fullmatch(pattern, str(size).strip().lower())
    if not match:
        raise InputError(f"Cannot read {size!r} as an amount of memory. Write it like 2GiB.")
    number, prefix, suffix = match.groups()
    base = 1000 if suffix == "b" else 1024
    return int(float(number) * base ** " kmgt".index(prefix or " "))


def format_bytes(size: float) -> str:
    """A size as parse_bytes reads it, rounded up, so that a stated minimum is enough."""
    if size > 1 << 30:
        unit, power = ("TiB", 40) if size > 1 << 40 else ("GiB", 30)
        return f"{math.ceil(10 * size / 2**power) / 10:.1f}{unit}"
    return f"{math.ceil(size / 2**20)}MiB"


def resident_bytes() -> int:
    """The memory that this process holds now."""
    return int(psutil.Process().memory_info().rss)


def peak_bytes() -> int:
    """The most that this process has held. On Linux, getrusage may give its parent's peak."""
    found = re.search(r"VmHWM:\s*(\d+)", _text(Path("/proc/self/status")))
    return 1024 * int(found[1]) if found else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def available_bytes() -> int:
    """How much more memory this process can take without swapping or being killed."""
    room = [int(psutil.virtual_memory().available)]
    if (addresses := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        room.append(addresses - psutil.Process().memory_info().vms)
    for folder in _cgroup_folders("memory"):
        limit = _numbers(folder / "memory.max") or _numbers(folder / "memory.limit_in_bytes")
        if limit:
            # The group's file cache is given up on demand, so only its anonymous memory counts.
            used = re.findall(r"^(?:anon|total_rss) (\d+)", _text(folder / "memory.stat"), re.M)
            room.append(limit[0] - int(used[0] if used else 0))
    return max(min(room), 0)


def thread_count(threads: int | None) -> int:
    """The threads asked for, or else one for each core that this process may use."""
    if threads := positive_int("--threads", threads):
        return min(threads, MAX_THREADS)
    cores = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()]
    for folder in _cgroup_folders("cpu"):
        quota = _numbers(folder / "cpu.max") or (
            _numbers(folder / "cpu.cfs_quota_us") + _numbers(folder / "cpu.cfs_period_us")
        )
        if len(quota) == 2:
            cores.append(math.ceil(quota[0] / quota[1]))
    return min(count or 1 for count in cores)


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """This process's control group and its ancestors, in either version. Any may set a limit."""
    for line in _text(_OWN_CGROUPS).splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            path = Path(group.lstrip("/"))
            yield from (_CGROUP_ROOT / controllers / part for part in (path, *path.parents))


def _numbers(file: Path) -> list[int]:
    """A control file's numbers, without the "max" or -1 that stands for no limit."""
    return [int(word) for word in _text(file).split() if word.isdecimal()]


def _text(file: Path) -> str:
    try:
        return file.read_text()
    except OSError:
        return ""
