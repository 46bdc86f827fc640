"""Node names, both ways: "TTN.208195_at/NEFL.221805_at" for an id, and the id for a name."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from itertools import product

import numpy as np

from mstknn._support.messages import InputError, listing
from mstknn.engine.nodes.source import OPERATORS, Numbering
from mstknn.io.expression.naming import readings
from mstknn.study.study import Study

SYMBOLS = "/+-*"  # Of OPERATORS.
_MOST_READINGS = 100  # Of a name as a pair. Each costs its whole length, and no row has so many.


class Names:
    """`features` names the base rows. If it holds numbers, they are the input's row numbers.

    `aliases` gives the further names that each row answers to, such as its genes' symbols.
    """

    def __init__(
        self,
        numbering: Numbering,
        features: np.ndarray,
        markers: Sequence[str],
        aliases: Callable[[], Iterable[Iterable[str]]] = tuple,
    ) -> None:
        self.numbering, self.features, self.markers = numbering, features, list(markers)
        self.aliases = aliases

    @classmethod
    def of_study(cls, study: Study, numbering: Numbering) -> "Names":
        """The names of the nodes that `Nodes.of` makes. Rows also answer to their ids and genes."""
        aliases = partial(_ids_and_genes, study.feature_ids or [], study.feature_genes or [])
        names = study.feature_names
        features = study.input_rows() if names is None else np.array(names, object)
        return cls(numbering, features, list(study.markers.columns), aliases)

    def of(self, ids: np.ndarray) -> list[str]:
        left, right, ops = self.numbering.recipes(ids).T
        parts = zip(self._of_rows(left), self._of_rows(right), ops.tolist(), strict=True)
        return [a if op < 0 else f"{a}{SYMBOLS[op]}{b}" for a, b, op in parts]

    def find(self, node: str | int) -> int:
        """The id of a marker, feature or pair, given by name or already by id.

        A name as it is shown comes first. Otherwise letter case does not count, and a row may go
        by an alias, or by the SYMBOL of SYMBOL.probe, if that leaves one node.
        """
        if not isinstance(node, str):
            return int(self.numbering.checked(node).item())
        if node in self.markers:
            return self.numbering.base_rows + self.markers.index(node)
        found = self._nodes(node, self._rows_named)
        if not found and node.isdecimal():
            return self.find(int(node))
        found = found or [
            self.numbering.base_rows + place
            for place, marker in enumerate(self.markers)
            if marker.casefold() == node.casefold()
        ]
        found = found or self._nodes(node, self.rows_known_as)
        if len(found) > 1:
            names = zip(self.of(np.array(found)), found, strict=True)
            choices = listing(f"{name} (id {id_})" for name, id_ in names)
            raise InputError(f"{node!r} names the nodes {choices}. Give one of those.")
        if not found:
            markers = f" The markers are {', '.join(self.markers)}." if self.markers else ""
            if mirrors := self._nodes(node, self.rows_known_as, mirrored=True):
                made = " or ".join(map(repr, self.of(np.array(mirrors[:5]))))
                raise InputError(f"Each pair is made in one order only: ask for {made}.")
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

    def _rows_named(self, name: str) -> list[int]:
        key: str | int = name
        if self._numbered:
            key = int(name[3:]) if name.startswith("row") and name[3:].isdecimal() else -1
        return np.flatnonzero(self.features == key)[:1].tolist()

    def rows_known_as(self, name: str) -> list[int]:
        """The row of that name, or else all that answer to it."""
        return self._rows_named(name) or self._rows_by_alias.get(name.casefold(), [])

    @cached_property
    def _rows_by_alias(self) -> dict[str, list[int]]:
        index: dict[str, list[int]] = {}
        if self._numbered:
            return index
        others_by_row = iter(self.aliases())
        for row, name in enumerate(self.features):
            others = next(others_by_row, ())
            symbols = [symbol for symbol, _ in readings(name)]
            for alias in {alias.casefold() for alias in (name, *symbols, *others)}:
                index.setdefault(alias, []).append(row)
        return index

    def _nodes(
        self, name: str, rows_of: Callable[[str], list[int]], mirrored: bool = False
    ) -> list[int]:
        """Feature names may hold operator symbols too, so every reading is tried."""
        found = set(rows_of(name))
        places = [place for place, symbol in enumerate(name) if symbol in SYMBOLS]
        for place in places[:_MOST_READINGS]:
            if (op := OPERATORS[SYMBOLS.index(name[place])]) in self.numbering.ops:
                either_order = mirrored or op in ("sum", "product")
                found |= {
                    self.numbering.pair_id(op, min(left, right), max(left, right))
                    for left, right in product(rows_of(name[:place]), rows_of(name[place + 1 :]))
                    if left < right or (either_order and left > right)
                }
        return sorted(found)


def _ids_and_genes(ids: list[str], genes: list[tuple[str, ...]]) -> Iterable[Iterable[str]]:
    """Nothing if there was no annotation: the ids are then the names."""
    return ([id_, *symbols] for id_, symbols in zip(ids, genes, strict=False))
