"""What the machine can give: cores and memory, within the limits of a container or batch job."""

import math
import os
import re
import resource
from collections.abc import Iterator
from pathlib import Path

import psutil

from mstknn._support.messages import InputError
from mstknn._support.options import positive_int

MAX_THREADS = 1024
_HELPER_THREADS = 3  # They supervise a search, read ahead, and show progress.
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


def available_bytes(threads: int | None = None) -> int:
    """How much more memory this process can take without swapping or being killed."""
    room = [int(psutil.virtual_memory().available)]
    if (addresses := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
        room.append(addresses - psutil.Process().memory_info().vms - _idle_addresses(threads))
    if mebibytes := _slurm_mebibytes():
        room.append((mebibytes << 20) - resident_bytes())
    for folder in _cgroup_folders("memory"):
        names = ("memory.max", "memory.high", "memory.limit_in_bytes")
        if limits := [limit for name in names for limit in _numbers(folder / name)]:
            room.append(min(limits) - _held_bytes(folder))
    return max(min(room), 0)


def require_memory(needed: int, what: str, remedy: str) -> None:
    """Refuse a step, such as "CLICK on 90,000 rows", that needs more bytes than are available."""
    if needed > available_bytes():
        raise InputError(
            f"{what} needs {format_bytes(needed)} of memory, more than is available. {remedy}"
        )


def thread_count(threads: int | None) -> int:
    """The threads asked for, or else one for each core that this process may use."""
    if threads := positive_int("`threads`", threads):
        return min(threads, MAX_THREADS)
    cores = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()]
    if granted := _slurm_cpus():
        cores.append(granted)
    for folder in _cgroup_folders("cpu"):
        quota = _numbers(folder / "cpu.max") or (
            _numbers(folder / "cpu.cfs_quota_us") + _numbers(folder / "cpu.cfs_period_us")
        )
        if len(quota) == 2:
            cores.append(math.ceil(quota[0] / quota[1]))
    return min(count or 1 for count in cores)


def _idle_addresses(threads: int | None) -> int:
    """What a job will map but hardly touch: its threads' stacks, and libraries yet to be loaded.

    Each thread would also reserve a heap of its own, which is turned off here.
    """
    from mstknn import _core

    _core.share_one_heap()
    stack = resource.getrlimit(resource.RLIMIT_STACK)[0]
    stack = 8 << 20 if stack == resource.RLIM_INFINITY else stack
    return (thread_count(threads) + _HELPER_THREADS) * stack + (16 << 20)


def _slurm(name: str) -> int:
    """A limit of the batch job, which may be enforced without control groups; 0 if none."""
    value = os.environ.get(f"SLURM_{name}", "").rpartition(":")[2]  # GPUs have a type: a100:2.
    return int(value) if value.isdecimal() else 0


def _slurm_cpus() -> int:
    return _slurm("CPUS_PER_TASK") or _slurm("CPUS_ON_NODE")


def _slurm_mebibytes() -> int:
    """The job's memory on this node, in whichever of the three ways it was asked for."""
    gpus = _slurm("GPUS_ON_NODE") or _slurm("GPUS_PER_NODE") or _slurm("GPUS") or 1
    return (
        _slurm("MEM_PER_NODE")
        or _slurm("MEM_PER_GPU") * gpus
        or _slurm("MEM_PER_CPU") * (_slurm_cpus() or 1)
    )


def _held_bytes(cgroup: Path) -> int:
    """A group's anonymous and shared memory. Its cache of files is given up on demand."""
    stat = dict(re.findall(r"^(\w+) (\d+)$", _text(cgroup / "memory.stat"), re.M))
    names = ("total_rss", "total_shmem") if "total_rss" in stat else ("anon", "shmem")
    return sum(int(stat.get(name, 0)) for name in names)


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
