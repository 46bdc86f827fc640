"""From the `device` option to back ends."""

from mstknn.engine.backends.cpu import CpuBackend, chosen_kernel
from mstknn.engine.backends.protocol import Backend
from mstknn.errors import InputError


def choose_backends(device: str, threads: int) -> list[Backend]:
    """One back end for each meeting that can run at the same time."""
    if device not in ("auto", "cpu"):
        raise InputError(f"Unknown device {device!r}. Use auto or cpu.")
    return [CpuBackend(threads, chosen_kernel())]
