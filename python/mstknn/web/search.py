"""What a typed name stands for in a store: a gene, a pair, a marker, or something that it lacks."""

import re
from contextlib import suppress
from difflib import get_close_matches
from functools import cached_property
from itertools import product
from pathlib import Path

import numpy as np

from mstknn._support.messages import InputError
from mstknn.clustering.run import Run
from mstknn.engine.nodes.names import SYMBOLS, Names
from mstknn.engine.nodes.source import OPERATORS
from mstknn.genes.matching import describe
from mstknn.io import Annotation, read_annotation
from mstknn.io.expression.matrix import given_id
from mstknn.io.expression.naming import readings
from mstknn.io.expression.opening import open_study
from mstknn.io.knowledge.annotation import split_genes
from mstknn.io.settings import Layout
from mstknn.io.text.ids import id_key

NEAR_NAMES = 12
_LONGEST_NAME = 300  # Trying every split of a longer text would be slow.
_JOINT = re.compile(r"\s*[-/+*:,]\s*|\s+")
_TYPESET = str.maketrans(
    "\N{MINUS SIGN}\N{EN DASH}\N{MULTIPLICATION SIGN}\N{DIVISION SIGN}", "--*/"
)
_NUMBERED = re.compile(r"(module|cluster)[ _]?([0-9]{1,10})")


class Search:
    """`ids` are the rows' ids, and `annotation` gives their genes.

    A row may measure several genes, so a gene's address is a row and a place among its genes.
    """

    def __init__(
        self, run: Run, names: Names, ids: list[str], annotation: Annotation | None
    ) -> None:
        self._run, self._names, self._ids, self._annotation = run, names, ids, annotation
        self.genes = _genes_of(ids, annotation)
        self._rows_of_gene: dict[str, list[int]] = {}
        for row, genes in enumerate(self.genes):
            for key in dict.fromkeys(map(id_key, genes)):
                self._rows_of_gene.setdefault(key, []).append(row)

    def rows_of(self, name: str) -> list[int]:
        """Those of a gene by its symbol or Entrez id, or else the row with that name or id."""
        if not name:
            return []
        return self._rows_of_gene.get(id_key(self._symbol(name))) or self._names.rows_known_as(name)

    def matches(self, text: str) -> dict[str, str]:
        """The name and the address of all that a text may stand for."""
        markers = list(map(str.casefold, self._run.markers))
        found: dict[str, str] = {}
        if text.casefold() in markers:
            found |= self._nodes([len(self._ids) + markers.index(text.casefold())])
        if rows := self.rows_of(text):
            found |= self._gene(rows[0], self._symbol(text))
        if numbered := _NUMBERED.fullmatch(text.lower()):
            found[text] = f"/{numbered[1]}/{numbered[2]}/"
        return found or self._nodes(self._pairs(text))

    def near(self, text: str) -> dict[str, str]:
        """The genes that a text is a synonym of, holds, starts, or is spelled much like."""
        key = id_key(text[:_LONGEST_NAME])
        known = self._rows_of_gene
        keys = [id_key(name) for name in (*self._also_called(key), *_JOINT.split(key))]
        keys = [gene for gene in keys if gene in known]
        keys += sorted(gene for gene in known if key and gene.startswith(key))
        keys += get_close_matches(key, known, NEAR_NAMES)
        found: dict[str, str] = {}
        for gene in list(dict.fromkeys(keys))[:NEAR_NAMES]:
            found |= self._gene(known[gene][0], gene)
        return found

    def why_absent(self, text: str) -> str:
        """For a text with no match."""
        source = self._run.parameters["source"]
        is_left_out = id_key(self._symbol(text)) in (self._input_names or ())
        for left, _, right in [] if is_left_out else _splits(text):
            if self.rows_of(left) and self.rows_of(right):
                return f"This run has no pair of {left} and {right}."
            if self.rows_of(left) or self.rows_of(right):
                return self.why_absent(right if self.rows_of(left) else left)
        if self._input_names is None:
            return (
                f"This run has nothing called {text}. Whether it left such a row out cannot be "
                f"told, since {source} is not where it was read from."
            )
        if is_left_out:
            return (
                f"{text} is in {source}, but this run left it out. It kept {len(self._ids):,} "
                "rows: `top`, `features`, `min_count` and `missing` of mstknn cluster decide which."
            )
        return f"Nothing is called {text}, in this run or in {source}."

    def _gene(self, row: int, name: str) -> dict[str, str]:
        keys = list(map(id_key, self.genes[row]))
        place = keys.index(id_key(name)) if id_key(name) in keys else 0
        return {self.genes[row][place]: f"/gene/{row}/{place}/"}

    def _nodes(self, ids: list[int]) -> dict[str, str]:
        names = self._names.of(np.array(ids, np.int64))
        return {name: f"/node/{id_}/" for name, id_ in zip(names, ids, strict=True)}

    def _pairs(self, text: str) -> list[int]:
        """In either order, and by the run's operators if it lacks the typed one."""
        numbering, found = self._names.numbering, set()
        for left, joint, right in _splits(text):
            typed = dict(zip(SYMBOLS, OPERATORS, strict=True)).get(joint)
            ops = [op for op in numbering.ops if op == typed] or numbering.ops
            for op, a, b in product(ops, self.rows_of(left), self.rows_of(right)):
                if a != b:
                    found.add(numbering.pair_id(op, min(a, b), max(a, b)))
        return sorted(found)

    def _symbol(self, name: str) -> str:
        """That of an Entrez id. Any other name stays as it is."""
        if not name.isdecimal() or name in self._rows_of_gene or self._platform is None:
            return name
        table = self._platform.table
        for entrez, symbols in zip(table["entrez"], table["symbol"], strict=True):
            if name in entrez and len(entrez) == len(symbols):
                return str(symbols[entrez.index(name)])
        return name

    def _also_called(self, key: str) -> list[str]:
        """The symbols of the run's genes that have this synonym, or had this symbol."""
        return [
            symbol
            for row in describe(self._ids, self._platform)
            if key in map(id_key, (*row.aliases, *row.former))
            for symbol in row.symbols
        ]

    @cached_property
    def _platform(self) -> Annotation | None:
        """If it can still be read, the whole annotation: a store has only that of its own rows."""
        if self._annotation is None or self._annotation.source != self._run.path.name:
            return self._annotation
        with suppress(InputError):
            if path := self._input_file("annotation"):
                return read_annotation(path)
        return self._annotation

    @cached_property
    def _input_names(self) -> set[str] | None:
        """The ids and genes of the matrix that the run was made from, if it can still be read."""
        with suppress(InputError):
            if path := self._input_file("expression"):
                layout = Layout.from_mapping(self._run.store.given)
                ids = open_study(path, self._input_file("samples"), layout)[0].feature_ids() or []
                genes = (gene for some in _genes_of(ids, self._platform) for gene in some)
                return set(map(id_key, (*ids, *genes)))
        return None

    def _input_file(self, option: str) -> Path | None:
        given = Path(self._run.store.given.get(option) or "").expanduser()
        path = Path(self._run.folder or "", given)
        return path if path.is_file() else None


def _splits(text: str) -> list[tuple[str, str, str]]:
    """Every reading as two names and an operator, since names such as HLA-A hold operators too."""
    text = text.translate(_TYPESET)
    joints = _JOINT.finditer(text) if len(text) <= _LONGEST_NAME else ()
    return [(text[: at.start()], at[0].strip(), text[at.end() :]) for at in joints]


def _genes_of(ids: list[str], annotation: Annotation | None) -> list[tuple[str, ...]]:
    """A row with no annotation may be named by its genes, or as SYMBOL.probe."""

    def named(id_: str) -> tuple[str, ...]:
        symbols = [symbol for symbol, probe in readings(id_) if not probe.isdecimal()]
        return tuple(symbols[:1]) or split_genes(id_) or (id_,)

    return [tuple(row.symbols) or named(given_id(row.id)) for row in describe(ids, annotation)]
