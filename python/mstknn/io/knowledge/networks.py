"""Interaction networks: edge lists, SIF, STRING and BioGRID."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import counted, note
from mstknn._support.paths import FilePath
from mstknn.io.knowledge.annotation import IdKind
from mstknn.io.text.cells import as_text, to_number, to_numbers
from mstknn.io.text.files import extension, read_text
from mstknn.io.text.layout import split
from mstknn.io.text.tables import Table, parse_table, plain_name

_BIOGRID = {"symbol": "officialsymbolinteractor", "entrez": "entrezgeneinteractor"}
_ENDS = [
    *((f"{stem}1", f"{stem}2") for stem in ("node", "gene", "protein", "symbol")),
    *((f"{stem}a", f"{stem}b") for stem in ("preferredname", "gene", "protein", "interactor")),
    *(("source", "target"), ("from", "to"), ("start", "end"), ("a", "b")),
]
_END_NAME = re.compile(r"(node|gene|protein|interactor|symbol|entrez|source|target)\D*[12]?")


def read_network(path: FilePath, ids: IdKind = "symbol") -> pd.DataFrame:
    """The undirected edges `a` < `b`, sorted, each once and with no self-loops.

    `score` is the edge's highest, from 0 to 1 for STRING, and NaN if the file has none.
    BioGRID gives its physical interactions within one species, named as `ids` says.
    """
    text, source = read_text(path), Path(path).name
    edges = _sif_edges(text, source) if extension(path) == ".sif" else _edges(text, source, ids)
    return _undirected(edges, source)


def as_network(
    network: Any, ids: IdKind = "symbol", min_score: float | None = None
) -> tuple[pd.DataFrame, str]:
    """The edges, as `read_network` gives them, and the network's name for messages.

    `network` is a path, a DataFrame of edges, a list of pairs or a NetworkX graph.
    """
    if isinstance(network, str | os.PathLike):
        edges, source = read_network(network, ids), Path(network).name
    else:
        source = "the network"
        edges = _undirected(_ends(_given_table(network, source), ids), source)
    if min_score is None:
        return edges, source
    scores = edges["score"]
    if scores.isna().all():
        raise InputError(f"There are no scores in {source}. Leave out --min-score.")
    if not (scores >= min_score).any():
        raise InputError(
            f"No edge of {source} scores {min_score:g}; the highest has {scores.max():g}. "
            "Lower --min-score."
        )
    return edges[scores >= min_score], source


def _given_table(network: Any, source: str) -> Table:
    if hasattr(network, "adjacency"):
        network = list(network.edges())
    if isinstance(network, Iterable) and not isinstance(network, pd.DataFrame):
        network = pd.DataFrame(list(network))
    if not isinstance(network, pd.DataFrame) or network.shape[1] < 2:
        raise InputError("Give the network by --network: a file, or two genes for each edge.")
    cells = pd.DataFrame(dict(enumerate(as_text(c) for _, c in network.items())), dtype=object)
    names = [name if isinstance(name, str) else "" for name in network.columns]
    return Table(cells.set_axis(names, axis=1), source)


def _undirected(edges: pd.DataFrame, source: str) -> pd.DataFrame:
    ends = edges[["a", "b"]]
    unnamed = ends.isin(["", "-", "NA"]).any(axis=1)
    if unnamed.any():
        note(f"Left out {counted(int(unnamed.sum()), 'edge')} of {source} with an unnamed end.")
    edges = edges[~unnamed & (edges["a"] != edges["b"])]
    if edges.empty:
        raise InputError(f"{source} holds no edges. Give a line with two genes for each.")
    a, b = edges["a"], edges["b"]
    edges = edges.assign(a=a.where(a < b, b), b=b.where(a < b, a))
    return edges.groupby(["a", "b"], as_index=False)[["score"]].max()


def _sif_edges(text: str, source: str) -> pd.DataFrame:
    """A line is a node, alone or with a relation and any number of targets."""
    separator = "\t" if "\t" in text else " "
    pairs = []
    for number, line in enumerate(text.split("\n"), 1):
        cells = [] if line.startswith("#") else list(filter(None, split(line, separator)))
        if len(cells) == 2:
            raise InputError(
                f"{source}, line {number}: SIF needs a node, a relation and a target. "
                "If this is a plain edge list, name the file .tsv."
            )
        pairs += [(cells[0], target) for target in cells[2:]]
    return pd.DataFrame(pairs, columns=["a", "b"]).assign(score=np.nan)


def _edges(text: str, source: str, ids: IdKind) -> pd.DataFrame:
    table = parse_table(text, source, header=False)
    if table.cells.shape[1] < 2:
        raise InputError(f"{source} has one column. Give a line with two genes for each edge.")
    if not any(table.cells.columns) and _is_header(table):
        table = parse_table(text, source)
    if len(table.cells) and _names_ends(table.cells.iloc[0].tolist()):  # A header of two rows.
        table = replace(table, cells=table.cells[1:].set_axis(table.cells.iloc[0].tolist(), axis=1))
    return _ends(table, ids)


def _ends(table: Table, ids: IdKind) -> pd.DataFrame:
    if table.find("experimentalsystemtype") is not None:
        table = _physical(table)

    a, b = table.cells.iloc[:, 0], table.cells.iloc[:, 1]
    for first, second in [(f"{_BIOGRID[ids]}a", f"{_BIOGRID[ids]}b"), *_ENDS]:
        if (one := table.find(first)) is not None and (other := table.find(second)) is not None:
            a, b = one, other
            break
    else:
        if table.cells.shape[1] == 3 and _are_relations(b, a):
            b = table.cells.iloc[:, 2]  # SIF under another name.
    if len(b) and b[:100].str.fullmatch(r"-?\d*[.,]\d+").all():
        raise InputError(
            f"{table.source} has scores where the second gene belongs. Give two genes first."
        )
    return pd.DataFrame({"a": a, "b": b, "score": _scores(table, b)})


def _is_header(table: Table) -> bool:
    """Whether the first row names columns: by its words, or as text above numbers."""
    first, last = table.cells.iloc[0].tolist(), table.cells.iloc[-1].tolist()
    return _names_ends(first) or any(
        to_number(top, table.decimal) is None and re.fullmatch(r"-?[\d.,]+", bottom)
        for top, bottom in zip(first, last, strict=True)
    )


def _names_ends(row: list[str]) -> bool:
    names = {plain_name(cell) for cell in row}
    return (
        any(set(pair) <= names for pair in _ENDS[:-1])
        or sum(bool(_END_NAME.fullmatch(name)) for name in names) >= 2
    )


def _are_relations(column: pd.Series, nodes: pd.Series) -> bool:
    """A middle column such as pp or "interacts with": a few lower-case words that are no nodes."""
    words = set(column)
    return len(words) < 10 and all(map(str.islower, words)) and words.isdisjoint(nodes)


def _physical(table: Table) -> Table:
    kinds = table.require("kinds", "experimentalsystemtype")
    a, b = (
        table.require("species", f"organisminteractor{end}", f"organismidinteractor{end}")
        for end in "ab"
    )
    keep = (kinds.str.lower() == "physical") & (a == b)
    if not keep.all():
        dropped = counted(int((~keep).sum()), "genetic or cross-species interaction")
        note(f"Left out {dropped} of {table.source}.")
    return replace(table, cells=table.cells[keep])


def _scores(table: Table, targets: pd.Series) -> np.ndarray | float:
    column = table.find("combinedscore", "score", "weight", "confidence")
    if column is None and list(table.cells.columns) == ["", "", ""]:
        third = table.cells.iloc[:, 2]
        numeric = to_number(third.iloc[0], table.decimal) is not None
        column = third if numeric and not third.equals(targets) else None
    if column is None:
        return np.nan
    scores = to_numbers(column.set_axis(pd.Index(targets)), table.source, table.decimal)
    per_mille = plain_name(column.name) == "combinedscore" and (scores > 1).any()
    return scores / 1000 if per_mille else scores
