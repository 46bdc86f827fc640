"""Reading chosen pairs, and finding their rows in another cohort, perhaps on another platform."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.folders import result_files
from mstknn._support.messages import InputError, listing, note
from mstknn.engine.nodes.names import SYMBOLS
from mstknn.engine.nodes.source import OPERATORS
from mstknn.genes.lists import FEATURES, HITS, GeneList, attached_lists, own_list
from mstknn.genes.matching import Feature, describe
from mstknn.io.expression.matrix import given_id
from mstknn.io.expression.naming import readings
from mstknn.io.knowledge.annotation import split_genes
from mstknn.io.text.cells import MISSING, as_text, folded, to_numbers, unguarded
from mstknn.io.text.tables import Table, read_table
from mstknn.screening.screen import Screen
from mstknn.study.study import Study

_UNSAID = "?"  # The operator of a name that comes without its parts.
_LONGEST_SPLIT = 300  # Longer names must match whole: trying every reading is cubic.
_SHORT_NUMBER = re.compile(r"\d{1,5}")  # A version or a row number, which any platform may have.


def read_pairs(pairs: Any, of: str | None, marker: str) -> tuple[pd.DataFrame, list[GeneList]]:
    """One marker's rows (name, rho, direction, parts, beats_parts), and the lists behind them.

    Pairs that beat their parts come first. The order is otherwise kept.
    """
    origins: list[GeneList] = []
    if isinstance(pairs, Screen):
        table, origins = Table(pd.DataFrame(pairs.hits), "the pairs"), list(pairs.gene_lists())
    elif isinstance(pairs, str | os.PathLike):
        path = Path(pairs).expanduser()
        if path.is_dir():
            if HITS not in (files := result_files(path)):
                raise InputError(f"{path} holds no screen or report. Give a table of pairs.")
            path = files[HITS]
        table, record = read_table(path), path.with_name(FEATURES)
        origins = list(filter(None, [own_list(record)])) if record.is_file() else []
    elif isinstance(pairs, pd.DataFrame):
        table, origins = Table(pd.DataFrame(pairs), "the pairs"), attached_lists(pairs)
    else:
        table = Table(pd.DataFrame({"name": list(pairs)}, dtype=object), "the pairs")

    def texts(column: pd.Series | None) -> list[str]:
        cells = [""] * len(table.cells) if column is None else as_text(column)
        return list(map(unguarded, cells))

    found = pd.DataFrame({"name": texts(table.require("pairs", "name", "best", "pair", "feature"))})
    for name in "marker", "direction", "left", "op", "right":
        found[name] = texts(table.find(name))
    found["beats_parts"] = [folded(text) == "true" for text in texts(table.find("beatsparts"))]
    found["rho"] = np.nan
    if (rho := table.find("rho")) is not None:
        found["rho"] = to_numbers(rho.set_axis(found["name"]), table.source, table.decimal)
    found["op"] = [op.lower() if op.lower() not in MISSING else "" for op in found["op"]]
    if unknown := set(found["op"]) - {"", *OPERATORS}:
        raise InputError(f"{table.source} has the op {min(unknown)!r}. Use {', '.join(OPERATORS)}.")
    if any(table.find(name) is None for name in ("left", "op", "right")):
        found["op"] = _UNSAID
    found = found[found["name"] != ""]
    if found.empty:
        raise InputError(f"There are no pairs in {table.source}. Give the hits.tsv of a report.")

    markers = {folded(name): name for name in found["marker"]}
    if of is not None or len(markers) > 1:
        if (wanted := folded(marker if of is None else of)) not in markers:
            raise InputError(
                f"Say by `of` whose pairs in {table.source} to test. "
                f"Choose from: {listing(markers.values(), 10)}."
            )
        found = found[found["marker"].map(folded) == wanted]
        if others := [name for key, name in markers.items() if key != wanted]:
            note(f"Took the pairs of {markers[wanted]}, and not those of {listing(others)}.")
    found = found.sort_values("beats_parts", ascending=False, kind="stable")
    return found.drop_duplicates("name"), origins


class RowFinder:
    """Finds the row for a name: itself, the probe of SYMBOL.probe, or its gene's brightest."""

    def __init__(self, study: Study, origins: Sequence[GeneList] = ()) -> None:
        names, ids = study.names, study.ids
        self._genes = study.feature_genes or [split_genes(given_id(id_)) for id_ in ids]
        self._exact = {name: row for labels in (ids, names) for row, name in enumerate(labels)}
        self._folded = {folded(name): row for name, row in self._exact.items()}
        self._by_gene = study.finder
        described = (describe(o.measured, o.annotation) for o in origins if o.annotation)
        self._known = {row.id: row for rows in described for row in rows if row.symbols}
        self.sought: dict[str, int | None] = {}

    def row(self, name: str) -> int | None:
        if name not in self.sought:
            self.sought[name] = next((r for r in self._candidates(name) if r is not None), None)
        return self.sought[name]

    def _candidates(self, name: str) -> Iterator[int | None]:
        ways = readings(name) if len(name) <= _LONGEST_SPLIT else []
        if known := next((self._known[id_] for _, id_ in ways if id_ in self._known), None):
            yield from (self._exact.get(name), self._by_gene.find(known))
            return
        for probe in (name, *(id_ for _, id_ in ways if not _SHORT_NUMBER.fullmatch(id_))):
            yield self._exact.get(probe, self._folded.get(folded(probe)))
        yield self._by_gene.find(Feature(name))
        for symbol, _ in reversed(ways):
            yield self._by_gene.find(Feature(name, [symbol]))

    def recipe(self, name: str, left: str, op: str, right: str) -> tuple[int, int, int] | None:
        """Two rows and a place in OPERATORS or else -1; None if the cohort lacks a part."""
        if op in OPERATORS:
            ways = [(left, OPERATORS.index(op), right)]
        else:
            ways = list(self._ways(name)) if op == _UNSAID else [(name, -1, name)]
        for first, code, second in ways:
            a, b = self.row(first), self.row(second)
            if a is not None and b is not None and (a != b or code < 0):
                return a, b, code
        return None

    def _ways(self, name: str) -> Iterator[tuple[str, int, str]]:
        """Names may hold operator symbols too, as HLA-A does, so every reading is tried."""
        places = [at for at, letter in enumerate(name) if letter in SYMBOLS]
        if (
            not places
            or folded(name) in self._folded
            or self._by_gene.find(Feature(name)) is not None
        ):
            yield name, -1, name
        for at in places if len(name) <= _LONGEST_SPLIT else ():
            yield name[:at].strip(), SYMBOLS.index(name[at]), name[at + 1 :].strip()

    def has_gene(self, rows: Sequence[int], among: Sequence[int]) -> list[bool]:
        """Whether each row, or another of its gene, is among those."""
        chosen = set(among)
        genes = {gene for row in chosen for gene in self._genes[row]}
        return [row in chosen or not genes.isdisjoint(self._genes[row]) for row in rows]
