"""The structures of one query, and the nodes and edges of each."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn.subpathways.perturbation import Perturbation
from mstknn.subpathways.settings import Query

GROUPS = ("paths", "neighbourhoods", "trees, subgraphs and communities")  # Of `best_scores`.


class Members:
    """Rebuilds any listed structure from the breadth-first trees, which take far less room."""

    def __init__(
        self,
        open_edges: pd.DataFrame,
        visits: np.ndarray,
        communities: np.ndarray,
        backward: bool,
        listed: pd.DataFrame,
    ) -> None:
        self._edges = open_edges
        self._sources, self._targets = (open_edges[end].to_numpy() for end in ("source", "target"))
        self._keys = self._sources.astype(np.int64) << 32 | self._targets
        self._visited, self._parents = visits["node"], visits["parent"]
        self._communities, self._backward = communities, backward
        self._listed = listed[["type", "root", "visit", "size"]].to_numpy()

    def reorder(self, rows: pd.Index) -> None:
        self._listed = self._listed[rows]

    def nodes(self, row: int) -> np.ndarray:
        """From the root outwards; a community's other nodes come in the graph's order."""
        kind, root, _, _ = self._listed[row]
        if kind != "community":
            return self._visited[self._visits(row)]
        nodes = np.flatnonzero(self._communities == root)
        return np.r_[root, nodes[nodes != root]]

    def edges(self, row: int) -> pd.DataFrame:
        """Rows of the graph's edges, which keep their direction in a backward search."""
        return self._edges.iloc[self._edge_places(row)]

    def union(self, rows: Iterable[int]) -> tuple[np.ndarray, pd.DataFrame]:
        used = np.zeros(len(self._edges), bool)
        for row in rows:
            used[self._edge_places(row)] = True
        return np.union1d(self._sources[used], self._targets[used]), self._edges[used]

    def _edge_places(self, row: int) -> np.ndarray:
        if self._is_induced(row):
            return np.flatnonzero(self._within(self.nodes(row)))
        visits = self._visits(row)[1:]
        ends = self._visited[self._parents[visits]], self._visited[visits]
        source, target = ends[::-1] if self._backward else ends
        return self._keys.searchsorted(source.astype(np.int64) << 32 | target)

    def count_edges(self, row: int, nodes: np.ndarray) -> int:
        return int(self._within(nodes).sum()) if self._is_induced(row) else len(nodes) - 1

    def _is_induced(self, row: int) -> bool:
        return self._listed[row][0] in ("subgraph", "community")

    def _within(self, nodes: np.ndarray) -> np.ndarray:
        inside = np.zeros(len(self._communities), bool)
        inside[nodes] = True
        return inside[self._sources] & inside[self._targets]

    def _visits(self, row: int) -> np.ndarray:
        kind, _, visit, size = self._listed[row]
        if kind != "path":
            return np.arange(visit, visit + size)
        upwards = [visit]
        while len(upwards) < size:
            upwards.append(self._parents[upwards[-1]])
        return np.array(upwards[::-1])


@dataclass(frozen=True)
class Structure:
    """One connected piece of the pathways.

    Attributes
    ----------
    about : Series
        Its row of the table of structures.
    nodes : DataFrame
        Its rows of the perturbation's nodes, the root first.
    edges : DataFrame
        source and target (ids), weight and subtypes.

    Examples
    --------
    >>> from mstknn.subpathways import example, extract, meta_pathway, perturb
    >>> made = example()
    >>> study = perturb(made.contrasts["tumour"], graph=meta_pathway(made.pathways))
    >>> list(extract(study).structure("S1").edges)
    ['source', 'target', 'weight', 'subtypes']
    """

    about: pd.Series
    nodes: pd.DataFrame
    edges: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Extraction:
    """The structures that one query found.

    Attributes
    ----------
    perturbation : Perturbation
        What was searched.
    query : Query
        How it was searched.
    roots, skipped : ndarray
        The nodes that were searched from, and those that fail `node_p` or have no edge.
    candidates : DataFrame
        The structures, best first, whether or not they pass the filter.
    tested : int
        How many distinct structures of any size Holm's adjustment allows for.
    best_scores : ndarray
        The best path, neighbourhood and larger structure of the study (row 0) and each shuffle.
    members
        What `structure` rebuilds nodes and edges from.

    Examples
    --------
    >>> from mstknn.subpathways import example, extract, meta_pathway, perturb
    >>> made = example()
    >>> study = perturb(made.contrasts["tumour"], graph=meta_pathway(made.pathways))
    >>> bool(extract(study).structures["calibrated_p"].max() <= 0.05)
    True
    """

    perturbation: Perturbation
    query: Query
    roots: np.ndarray
    skipped: np.ndarray
    candidates: pd.DataFrame
    tested: int
    best_scores: np.ndarray
    members: Members

    @property
    def structures(self) -> pd.DataFrame:
        """The candidates that pass the filter."""
        return self.candidates[self.candidates[self.query.column] <= self.query.largest_p]

    def structure(self, name: str) -> Structure:
        """A candidate by its id, such as "S1"."""
        rows = np.flatnonzero(self.candidates["structure"] == name)
        if not len(rows):
            raise InputError(f"There is no structure {name!r} among {len(self.candidates):,}.")
        row, nodes = int(rows[0]), self.perturbation.nodes
        edges, ids = self.members.edges(row), nodes["id"].to_numpy()
        named = edges.assign(source=ids[edges["source"]], target=ids[edges["target"]])
        return Structure(self.candidates.iloc[row], nodes.iloc[self.members.nodes(row)], named)

    def union(self) -> tuple[np.ndarray, pd.DataFrame]:
        """The nodes and the edges of all structures that pass, as the graph numbers them."""
        return self._union

    @cached_property
    def _union(self) -> tuple[np.ndarray, pd.DataFrame]:
        return self.members.union(self.structures.index)

    def distinct(self, table: pd.DataFrame, most: int) -> list[str]:
        """The first structures of a table that share under half their nodes with any before."""
        chosen: dict[str, set[int]] = {}
        for row, name in zip(table.index, table["structure"], strict=True):
            if len(chosen) == most:
                break
            nodes = set(self.members.nodes(row).tolist())
            if all(2 * len(nodes & other) < len(nodes) for other in chosen.values()):
                chosen[name] = nodes
        return list(chosen)
