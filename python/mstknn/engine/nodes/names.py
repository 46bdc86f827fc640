"""Node names, both ways: "TTN.208195_at/NEFL.221805_at" for an id, and the id for a name."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from mstknn._support.errors import InputError
from mstknn.engine.nodes.source import OPERATORS, Numbering

SYMBOLS = "/+-*"  # Of OPERATORS.


class Names:
    """`features` names the base rows. If it holds numbers, they are the input's row numbers."""

    def __init__(self, numbering: Numbering, features: np.ndarray, markers: Sequence[str]) -> None:
        self.numbering, self.features, self.markers = numbering, features, list(markers)

    def of(self, ids: np.ndarray) -> list[str]:
        left, right, ops = self.numbering.recipes(ids).T
        parts = zip(self._of_rows(left), self._of_rows(right), ops.tolist(), strict=True)
        return [a if op < 0 else f"{a}{SYMBOLS[op]}{b}" for a, b, op in parts]

    def find(self, node: str | int) -> int:
        """The id of a marker, feature or pair, given by name or already by id."""
        if not isinstance(node, str):
            return int(self.numbering.checked(node).item())
        if node in self.markers:
            return self.numbering.base_rows + self.markers.index(node)
        row = self._row(node)
        found = [*([] if row is None else [row]), *self._pairs(node)] or [
            self.numbering.base_rows + place
            for place, marker in enumerate(self.markers)
            if marker.casefold() == node.casefold()
        ]
        if not found and node.isdecimal():
            return self.find(int(node))
        if len(found) > 1:
            raise InputError(f"{node!r} names the nodes {found}. Give one of those ids.")
        if not found:
            markers = f" The markers are {', '.join(self.markers)}." if self.markers else ""
            if mirror := next(self._pairs(node, mirrored=True), None):
                (name,) = self.of(np.array([mirror]))
                raise InputError(f"Each pair is made in one order only: ask for {name!r}.")
            raise InputError(f"No marker, feature or pair is called {node!r}.{markers}")
        return found[0]

    @cached_property
    def _numbered(self) -> bool:
        return self.features.dtype.kind == "i"

    def _of_rows(self, rows: np.ndarray) -> list[str]:
        base_rows = self.numbering.base_rows
        names: list[str] = self.features[np.minimum(rows, base_rows - 1)].tolist()
        if self._numbered:
            names = [f"row{number}" for number in names]
        for place in np.flatnonzero(rows >= base_rows):
            names[place] = self.markers[rows[place] - base_rows]
        return names

    def _row(self, name: str) -> int | None:
        key: str | int = name
        if self._numbered:
            key = int(name[3:]) if name.startswith("row") and name[3:].isdecimal() else -1
        rows = np.flatnonzero(self.features == key)
        return int(rows[0]) if len(rows) else None

    def _pairs(self, name: str, mirrored: bool = False) -> Iterator[int]:
        """Feature names may hold operator symbols too, so every reading is tried."""
        for place, symbol in enumerate(name):
            if symbol in SYMBOLS and (op := OPERATORS[SYMBOLS.index(symbol)]) in self.numbering.ops:
                left, right = self._row(name[:place]), self._row(name[place + 1 :])
                if left is None or right is None or left == right:
                    continue
                if left < right or mirrored or op in ("sum", "product"):
                    yield self.numbering.pair_id(op, min(left, right), max(left, right))
