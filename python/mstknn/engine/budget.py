"""The memory that a job may take."""

from dataclasses import dataclass

from mstknn import _core
from mstknn._support.resources import available_bytes, format_bytes, parse_bytes, resident_bytes

DEFAULT_SHARE = 0.6  # Of the available memory. The rest caches the files that a run rereads.


@dataclass(frozen=True)
class Budget:
    """A bound on the memory that this process holds beyond `baseline`."""

    limit: int | None  # None: a share of what is available.
    baseline: int = 0

    @classmethod
    def of_process(cls, memory: str | float | None) -> "Budget":
        """For the command line, where everything counts."""
        return cls(None if memory is None else parse_bytes(memory))

    @classmethod
    def of_call(cls, memory: "str | float | Budget | None") -> "Budget":
        """For a Python call, where only what it adds counts."""
        if isinstance(memory, Budget):
            return memory
        return cls(cls.of_process(memory).limit, resident_bytes())

    def spent(self) -> int:
        return max(resident_bytes() - self.baseline, 0)

    def room(self, threads: int | None = None) -> tuple[int, int]:
        """The bytes to plan with, and the most that may be taken if that is too few."""
        most = available_bytes(threads)
        if self.limit is None:
            return int(DEFAULT_SHARE * most), most
        _core.return_large_arrays()
        most = min(most, self.limit - self.spent())
        return most, most


def format_budget(needed: int) -> str:
    """A budget to advise. What a process holds before planning varies a little between starts."""
    return format_bytes(needed + (2 << 20))
