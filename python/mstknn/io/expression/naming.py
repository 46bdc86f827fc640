"""What the rows of a matrix are called, with or without an annotation."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mstknn._support.messages import InputError
from mstknn.io.expression.matrix import Matrix, kept_apart
from mstknn.io.expression.rows import row_numbers
from mstknn.io.knowledge.annotation import Annotation, is_control


class RowNames:
    """`given` are the file's ids, `ids` the same made distinct, and `shown` those with symbols."""

    def __init__(self, matrix: Matrix, annotation: Annotation | None) -> None:
        self.given = matrix.features.ids or []
        self.ids = self.shown = matrix.feature_ids()
        self.annotation = annotation
        self.symbols: dict[str, tuple[str, ...]] = {}
        if annotation is None:
            return
        if self.ids is None:
            raise InputError(f"`annotation` needs named rows, and {matrix.source} has no names.")
        self.symbols = annotation.translate(self.given)
        self.shown = with_symbols(self.ids, self.given, self.symbols, matrix.source)

    def first_few(self, chosen: np.ndarray, among: np.ndarray | None = None) -> str:
        """The first of the flagged rows by name. The flags are for the rows `among`, or for all."""
        rows = row_numbers(chosen) if among is None else among[chosen]
        shown = ", ".join(self.shown[row] if self.shown else f"row{row}" for row in rows[:5])
        return shown + (f" and {len(rows) - 5:,} more" if len(rows) > 5 else "")

    def genes(self) -> list[tuple[str, ...]] | None:
        """The symbols of each row, if there is an annotation."""
        return None if self.annotation is None else [self.symbols.get(g, ()) for g in self.given]

    def aliases(self) -> Iterator[tuple[str, int]]:
        """Every name by which a list may ask for a row, with that row."""
        for row, names in enumerate(zip(self.given, self.ids or (), self.shown or (), strict=True)):
            for alias in dict.fromkeys((*names, *self.symbols.get(names[0], ()))):
                yield alias, row

    def controls(self) -> list[int]:
        """The rows of control probes."""
        known = self.annotation.controls(self.given) if self.annotation else set()
        return [row for row, id_ in enumerate(self.given) if id_ in known or is_control(id_)]


def with_symbols(
    ids: Sequence[str], given: Sequence[str], symbols: Mapping[str, tuple[str, ...]], source: str
) -> list[str]:
    """SYMBOL.id for each row whose given id has a symbol other than itself."""
    first = (symbols.get(name, (name,))[0] for name in given)
    shown = [
        id_ if symbol.casefold() == name.casefold() else f"{symbol}.{id_}"
        for symbol, name, id_ in zip(first, given, ids, strict=True)
    ]
    return kept_apart(shown, source)


def readings(name: str) -> list[tuple[str, str]]:
    """Each way to read a name as SYMBOL.id, since either part may hold dots of its own."""
    return [(name[:at], name[at + 1 :]) for at, letter in enumerate(name) if letter == "."]
