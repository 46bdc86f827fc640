"""The state of a screen's passes, saved now and then so that a killed screen can go on."""

import hashlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from mstknn import __version__
from mstknn._support.output import explaining_full_disk
from mstknn._support.progress import CheckpointTimer
from mstknn.engine.graph.scratch import Scratch

State = list[np.ndarray]


class Checkpoints:
    """A file for each pass, named by a hash of all that decides it. With no folder, nothing."""

    def __init__(self, parent: Path | None = None) -> None:
        self._folder = parent and parent / "screen.mstknn-scratch"
        self._scratch, self._timer = Scratch(self._folder), CheckpointTimer()
        self._names: set[str] = set()
        self._unsaved: dict[str, tuple[int, Callable[[], State]]] = {}

    def begin(self, inputs: Iterable[Any]) -> tuple[str, int, State]:
        """A pass's name, the node that it has got to, and its state there."""
        if self._folder is None:
            return "", 0, []
        digest = hashlib.sha256(__version__.encode())
        for item in inputs:
            if isinstance(item, np.ndarray):
                digest.update(repr(item.shape).encode())
                digest.update(np.ascontiguousarray(item).ravel().data)
            else:
                digest.update(repr(item).encode())
        self._names.add(name := digest.hexdigest()[:32])
        if not self._scratch.is_intact(name):
            return name, 0, []
        start, *state = self._scratch.load(name).values()
        return name, int(start), state

    def reached(self, name: str, start: int, state: Callable[[], State]) -> None:
        """If it is time, save this pass and those that have ended since the last time."""
        if self._folder is None:
            return
        self._unsaved[name] = start, state
        if not self._timer.due():
            return
        with self._timer.saving(), explaining_full_disk("Free some space and repeat the command."):
            self._folder.mkdir(parents=True, exist_ok=True)
            for own, (node, of_pass) in self._unsaved.items():
                arrays = enumerate([np.array(node), *of_pass()])
                self._scratch.save(own, {str(place): array for place, array in arrays})
        self._unsaved.clear()

    def remove(self) -> None:
        """Those of other screens stay."""
        if self._folder is not None:
            for path in [path for name in self._names for path in self._folder.glob(f"{name}*")]:
                path.unlink(missing_ok=True)
            with suppress(OSError):
                self._folder.rmdir()
