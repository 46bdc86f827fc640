"""What users know of the nodes, to judge clusters by: their labels, and sets of genes."""

import math
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError, counted, listing, mismatch, note
from mstknn.clustering.run import Run, is_store, opened
from mstknn.engine.chunks import chunks, ids_of
from mstknn.engine.nodes.names import Names
from mstknn.engine.nodes.source import Nodes
from mstknn.genes.matching import genes_of
from mstknn.genes.terms import LEAST_IN_SET, MOST_IN_SET, KnownSets, by_kind_of_id, load_sources
from mstknn.io.text.cells import MISSING, as_text, folded, to_number, unguarded
from mstknn.io.text.files import read_text
from mstknn.io.text.tables import Table, parse_table
from mstknn.study.study import Study

ALONE, UNKNOWN = -1, -2  # A node in no cluster, and one that the labels say nothing about.
_MOST_SHUFFLES, _SHUFFLED_NODES = 20, 50_000  # With many nodes, one shuffle is like the next.
_NAMES = ("name", "id", "probe", "gene", "feature", "object")
_LABELS = ("cluster", "label", "class", "module", "group")
_ACCOUNTING = re.compile(r"\(1([.,]0*)?\)")  # A spreadsheet's way to show -1.


class Source:
    """What is compared: the nodes of a study, with their names."""

    def __init__(self, study: Study, ops: Sequence[str]) -> None:
        self.study, self.name, self.nodes = study, study.source, Nodes.of(study, ops)
        self.names = Names.of_study(study, self.nodes.numbering)

    def is_name(self, text: str) -> bool:
        try:
            return folded(text) in self.rows_by_folded_name or self.names.find(text) >= 0
        except ValueError:
            return False

    @cached_property
    def rows_by_folded_name(self) -> dict[str, int]:
        spellings = self.study.names, self.study.ids
        return {folded(name): row for names in spellings for row, name in enumerate(names)}


class SetAgreement:
    """A cluster holds the genes of its rows, and of both rows of each of its pairs."""

    def __init__(self, source: Source, gene_sets: Any) -> None:
        sources = load_sources(gene_sets)
        self._numbering, name = source.nodes.numbering, listing(sets.source for sets in sources)
        (_, known), *others = by_kind_of_id(sources)
        if others:
            raise InputError(f"{name} mix symbols and Entrez ids. Give `gene_sets` of one kind.")
        self._genes = genes_of(source.study.ids, source.study.annotation, known, name)
        sets = chain.from_iterable(collection.genes.values() for collection in sources)
        self.sets = KnownSets(sets, set(chain.from_iterable(self._genes)))
        if not len(self.sets):
            raise InputError(
                f"No set of {name} has from {LEAST_IN_SET} to {MOST_IN_SET} genes among the rows "
                "that were kept. Keep more rows, or leave out `gene_sets`."
            )

    def of(self, labels: np.ndarray) -> float:
        return self.sets.agreement(self._clusters(labels)).score

    def by_chance(self, labels: np.ndarray, live: np.ndarray, seed: int) -> float:
        """The mean score of clusters of the same sizes, drawn at random from the live nodes."""
        rng, shuffled, scores = np.random.default_rng(seed), labels.copy(), []
        for _ in range(min(math.ceil(_SHUFFLED_NODES / len(live)), _MOST_SHUFFLES)):
            shuffled[live] = rng.permutation(labels[live])
            scores.append(self.of(shuffled))
        return float(np.mean(scores))

    def _clusters(self, labels: np.ndarray) -> Iterator[list[str]]:
        width, found = len(self._genes), []
        for span in chunks(len(labels), 64):
            numbers = labels[span].astype(np.int64)
            left, right, op = self._numbering.recipes(ids_of(span)[numbers >= 0]).T
            for rows in np.array([left, np.where(op >= 0, right, left)]):
                found.append(np.unique((numbers[numbers >= 0] * width + rows)[rows < width]))
        clusters, used = np.divmod(np.unique(np.concatenate(found)), width)
        for members in np.split(used, np.flatnonzero(np.diff(clusters)) + 1):
            yield [gene for row in members.tolist() for gene in self._genes[row]]


def titled(labels: Any) -> dict[str, Any]:
    """The clusterings in `labels`, which may be one, a list of them, or a dict by title."""

    def is_whole(item: Any) -> bool:
        return isinstance(item, Run | Mapping | os.PathLike) or np.ndim(item) > 0

    if labels is None or (isinstance(labels, Mapping | list | tuple) and not labels):
        return {}
    parts = labels.values() if isinstance(labels, Mapping) else labels
    several = isinstance(labels, Mapping | list | tuple) and all(
        is_whole(part) or (isinstance(part, str) and Path(part).suffix) for part in parts
    )
    if several and isinstance(labels, Mapping):
        return {str(title): item for title, item in labels.items()}
    items = list(labels) if several else [labels]
    titles = [title_of(item, "your labels") for item in items]
    clash = len(set(titles)) < len(titles)
    return {f"{titles[i]} ({i + 1})" if clash else titles[i]: items[i] for i in range(len(items))}


def title_of(given: Any, otherwise: str) -> str:
    given = given.path if isinstance(given, Run) else given
    return Path(given).name if isinstance(given, str | os.PathLike) else otherwise


def read_labels(given: Any, source: Source, origin: str) -> np.ndarray:
    """A label for each node, from a file, Run, Series or dict by name, or an array in order."""
    if is_store(given):
        with opened(given) as run:
            names, labels = run.node_names, run.labels
        has_same_rows = np.array_equal(names.features, source.names.features)
        if names.numbering != source.nodes.numbering or not has_same_rows:
            raise InputError(
                f"{origin} clusters other nodes than {source.name}. Export its labels."
            )
        return labels
    if isinstance(given, str | os.PathLike):
        return _by_name(*_read_file(given, source), source, origin)
    if isinstance(given, pd.DataFrame):
        table = given if isinstance(given.index, pd.RangeIndex) else given.reset_index()
        return _by_name(*_columns(Table(table, origin)), source, origin)
    column = pd.Series(given) if isinstance(given, Mapping) or np.ndim(given) == 1 else None
    if column is not None and not isinstance(column.index, pd.RangeIndex):
        return _by_name(as_text(column.index), as_text(column), source, origin)
    size, base_rows = source.nodes.size, source.nodes.numbering.base_rows
    if column is None or len(column) not in (size, base_rows):
        raise InputError(
            f"{origin} must hold a label for each of the {base_rows:,} rows that were kept. "
            "Give a Series indexed by the rows' names to match them by name."
        )
    codes = _codes(as_text(column), origin)
    return np.pad(codes, (0, size - len(codes)), constant_values=UNKNOWN)


def _read_file(path: str | os.PathLike, source: Source) -> tuple[list[str], list[str]]:
    table = parse_table(read_text(path), Path(path).name)
    names, cells = _columns(table)
    header = list(table.cells.columns)
    if len(header) == 2 and table.find(*_LABELS) is None and source.is_name(header[0]):
        return [header[0], *names], [header[1], *cells]  # There is no header.
    return names, cells


def _columns(table: Table) -> tuple[list[str], list[str]]:
    """The names and the labels."""
    count = table.cells.shape[1]
    if count < 2:
        raise InputError(f"{table.source} needs two columns: each row's name, and its cluster.")
    labels = table.find(*_LABELS)
    if labels is None:
        labels = table.cells.iloc[:, 1] if count == 2 else table.require("clusters", *_LABELS)
    others = Table(table.cells.drop(columns=labels.name), table.source)
    if others.cells.columns.empty:
        raise InputError(f"The columns of {table.source} share a name. Use name and cluster.")
    names = others.find(*_NAMES)
    cells = [cell.replace(",", ".") if table.decimal == "," else cell for cell in as_text(labels)]
    return as_text(others.cells.iloc[:, 0] if names is None else names), cells


def _codes(cells: list[str], origin: str) -> np.ndarray:
    """Labels are the same whatever their letter case, and 3.0 is 3."""
    places, distinct = pd.factorize(np.array(cells, object))
    if unclear := next(filter(_ACCOUNTING.fullmatch, distinct), None):
        raise InputError(
            f"{origin} has the label {unclear}, which may stand for -1. "
            "Write -1 for a row in no cluster, or drop the brackets."
        )
    codes: dict[object, int] = {-1.0: ALONE} | dict.fromkeys(MISSING, UNKNOWN)
    keys = (
        key if key in MISSING or (number := to_number(key)) is None or np.isnan(number) else number
        for key in map(folded, distinct)
    )
    return np.array([codes.setdefault(key, len(codes)) for key in keys], np.int32)[places]


def _by_name(names: list[str], cells: list[str], source: Source, origin: str) -> np.ndarray:
    wanted: dict[str, int] = {}
    for name, code in zip(map(unguarded, names), _codes(cells, origin).tolist(), strict=True):
        if name and wanted.setdefault(name, code) != code:
            raise InputError(f"{origin} gives {name} two labels. Keep one.")
    if not wanted:
        raise InputError(f"{origin} names no row. Give each row's name, and its cluster.")
    labels = np.full(source.nodes.size, UNKNOWN, np.int32)
    left = dict(wanted)

    def take(first: int, known: list[str]) -> None:
        for node, name in enumerate(known, first):
            if name in left:
                labels[node] = left.pop(name)

    take(0, source.study.feature_ids or [])
    for span in chunks(source.nodes.size, 256):
        if left:
            take(span.start, source.names.of(ids_of(span)))
    for name in list(left):
        node = source.rows_by_folded_name.get(folded(name))
        if node is not None and labels[node] == UNKNOWN:
            labels[node] = left.pop(name)
    if len(wanted) - len(left) <= 0.05 * min(len(wanted), source.nodes.numbering.base_rows):
        raise mismatch(origin, wanted, source.name, source.study.names, "Use the matrix's own ids.")
    if left:
        note(f"Found no node for {counted(len(left), 'name')} in {origin}: {listing(left)}.")
    return labels
