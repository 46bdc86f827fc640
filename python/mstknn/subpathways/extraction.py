"""Structures that grow from nodes of interest through the significant nodes, and their tests.

Members are chosen for their small p, so Brown's combined p is only a score. It becomes a p-value
by comparison with the best scores that the same search finds in shuffles.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mstknn import _subpathways
from mstknn._support.messages import InputError
from mstknn._support.progress import Update
from mstknn._support.resources import thread_count
from mstknn.pages.terms import SMALLEST_P
from mstknn.stats.statistics import benjamini_hochberg
from mstknn.subpathways.perturbation import Perturbation, evidence
from mstknn.subpathways.propagation import states
from mstknn.subpathways.settings import KINDS, Query

MAX_VISITS = 20_000_000  # The nodes of all trees together. Each takes about 80 bytes.
_COMPILED_KINDS = np.array(["path", "neighbourhood", "tree", "community"], object)
_PATH, _TREE = 0, 2
_KEPT_CALIBRATIONS = 256
# The compiled kinds (path, neighbourhood, tree, community) by the group they compete in. Large
# structures outscore small ones by chance too, so one maximum over all would never pass a path.
GROUP_OF_KIND = np.array([0, 1, 2, 2])
_ROUNDING = 1e-9  # One structure's score varies this little with the order of its sums.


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

    def reorder(self, rows: np.ndarray) -> None:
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

    def distinct(self, most: int) -> list[str]:
        """The best structures that share under half their nodes with any before."""
        chosen, names = dict[str, set[int]](), self.structures["structure"]
        for row, name in zip(names.index, names, strict=True):
            if len(chosen) == most:
                break
            nodes = set(self.members.nodes(row).tolist())
            if all(2 * len(nodes & other) < len(nodes) for other in chosen.values()):
                chosen[name] = nodes
        return list(chosen)


@dataclass(frozen=True)
class Search:
    """What the compiled search reads. See cpp/analyses/subpathways/extract.h."""

    starts: np.ndarray
    targets: np.ndarray
    covariance: np.ndarray
    is_factored: bool
    evidence: np.ndarray
    max_tail: int
    roots: np.ndarray


def extract(
    perturbation: Perturbation,
    query: Query | None = None,
    threads: int | None = None,
    update: Update | None = None,
) -> Extraction:
    """Find and test the structures: connected sets of significantly perturbed nodes.

    Parameters
    ----------
    perturbation : Perturbation
        What `perturb` returned.
    query : Query, optional
        Where to search from, and what to keep.
    threads : optional
        How many threads to use; by default one for each core.
    update : optional
        A function that is called now and then with the share of the work that is done.

    Returns
    -------
    Extraction

    Examples
    --------
    >>> from mstknn.subpathways import Query, example, extract, meta_pathway, perturb
    >>> made = example()
    >>> study = perturb(made.contrasts["tumour"], graph=meta_pathway(made.pathways))
    >>> extract(study, Query(["G0001"])).structures["state"].iloc[0]
    'activated'
    """
    query, graph = query or Query(), perturbation.graph
    if query.filter == "calibrated" and query.largest_p < 1 / len(perturbation.tails):
        raise InputError(
            f"With {perturbation.permutations:,} permutations no calibrated p-value reaches "
            f"{query.largest_p:g}. Raise `permutations` or `max_p`."
        )
    wanted = _nodes_of_interest(perturbation, query)
    is_open = perturbation.nodes["p"].to_numpy() <= query.node_p
    roots = wanted[is_open[wanted] & (wanted < graph.linked)]
    search = _search(perturbation, query, wanted[wanted < graph.linked])
    try:
        records, visits, communities = _subpathways.extract(
            search, perturbation.tails[0], MAX_VISITS
        )
    except ValueError as error:
        raise InputError(
            f"The trees of {len(roots):,} roots hold more than {MAX_VISITS:,} nodes. "
            "Lower `node_p`, or name fewer `nodes`."
        ) from error

    found, tested = _listed(records, query)
    best = calibrate(perturbation, query, threads, update)
    open_edges = graph.edges[is_open[graph.edges["source"]] & is_open[graph.edges["target"]]]
    members = Members(open_edges, visits, communities, query.direction == "backward", found)
    table = _table(perturbation, found, members, best)
    place = found["type"].map(KINDS.index)
    order = np.lexsort((found["root"], place, -found["score"], table["calibrated_p"]))
    members.reorder(order)
    table = table.iloc[order].reset_index(drop=True)
    table.insert(0, "structure", pd.Series([f"S{row + 1}" for row in table.index], dtype=object))
    skipped = np.setdiff1d(wanted, roots)
    return Extraction(perturbation, query, roots, skipped, table, tested, best, members)


def _listed(records: np.ndarray, query: Query) -> tuple[pd.DataFrame, int]:
    """The structures to list, and the number of distinct ones. Paths may run to millions."""
    keys = records["fingerprint"] + records["kind"].astype(np.uint64)
    distinct = np.flatnonzero(~pd.Index(keys).duplicated())
    trees = distinct[records["kind"][distinct] == _TREE]
    rows = np.r_[distinct, trees]  # Each tree again, as the subgraph that it induces.
    scores, roots = records["score"][rows], records["root"][rows]
    p = np.exp(-scores).clip(SMALLEST_P)
    adjusted = holm(p)

    is_path, large = records["kind"][rows] == _PATH, records["size"][rows] >= query.min_size
    paths = np.flatnonzero(is_path & large)  # They come root after root.
    best = [
        of_root[np.argsort(-scores[of_root], kind="stable")[: query.paths_per_root]]
        for of_root in np.split(paths, np.flatnonzero(np.diff(roots[paths])) + 1)
    ]
    kept = np.concatenate([np.flatnonzero(~is_path & large), *best])
    found = pd.DataFrame(records[rows[kept]])
    types = np.where(kept < len(distinct), _COMPILED_KINDS[found["kind"]], "subgraph")
    return found.assign(type=types, p=p[kept], holm_p=adjusted[kept]), len(rows)


def calibrate(
    perturbation: Perturbation, query: Query, threads: int | None, update: Update | None
) -> np.ndarray:
    """The best score of each group in the study (row 0) and in each shuffle.

    Nodes that were picked for their p-values could have been any, so the shuffles are searched from
    all nodes unless the query says that its own were chosen independently.
    """
    fixed = query.nodes if query.independent else ()
    min_size = min(query.min_size, Query.min_size)  # A larger one only shortens the list.
    key, known = (fixed, query.node_p, query.direction, min_size), perturbation.calibrations
    if (best := known.get(key)) is None:
        roots = np.arange(perturbation.graph.linked)
        roots = np.intersect1d(roots, perturbation.require(fixed)) if fixed else roots
        scores = _subpathways.best_scores(
            _search(perturbation, query, roots),
            perturbation.tails,
            min_size,
            thread_count(threads),
            update,
        )
        if len(known) >= _KEPT_CALIBRATIONS:
            known.clear()
        by_group = [
            scores[:, group == GROUP_OF_KIND].max(axis=1) for group in np.unique(GROUP_OF_KIND)
        ]
        best = known[key] = np.stack(by_group, axis=1)
    return best


def _nodes_of_interest(perturbation: Perturbation, query: Query) -> np.ndarray:
    """As given, or the significant nodes of the pathways that stand out, or of the only one."""
    if query.nodes:
        return np.array(perturbation.require(query.nodes), int)
    pathways, members = perturbation.pathways, perturbation.graph.members
    stands_out = benjamini_hochberg(pathways["p"].to_numpy()) <= query.pathway_p
    chosen = pathways.index[stands_out | (len(pathways) == 1)]
    nodes = np.unique(members["node"][members["pathway"].isin(chosen)])
    return nodes[perturbation.nodes["p"].to_numpy()[nodes] <= query.node_p]


def _search(perturbation: Perturbation, query: Query, roots: np.ndarray) -> Search:
    graph, columns = perturbation.graph, len(perturbation.tails)
    ends = [graph.edges[end].to_numpy() for end in ("source", "target")]
    origins, targets = ends if query.direction == "forward" else ends[::-1]
    order = np.argsort(origins, kind="stable")
    max_tail = int(np.flatnonzero(np.arange(columns + 1) / columns <= query.node_p)[-1])
    if max_tail < 2:
        raise InputError(
            f"With {columns - 1:,} permutations no node's p-value reaches {query.node_p:g}. "
            "Raise `permutations` or `node_p`."
        )
    starts = origins[order].searchsorted(np.arange(graph.linked + 1)).astype(np.int32)
    return Search(
        starts,
        targets[order],
        perturbation.covariance,
        perturbation.is_factored,
        evidence(columns),
        max_tail,
        roots.astype(np.int32),
    )


def _table(
    perturbation: Perturbation, found: pd.DataFrame, members: Members, best: np.ndarray
) -> pd.DataFrame:
    nodes = perturbation.nodes
    names = nodes["name"].to_numpy()
    received = perturbation.graph.signs * (nodes["perturbation"] - nodes["change"]).to_numpy()
    sets = [members.nodes(row) for row in range(len(found))]
    accumulation = np.array([received[inside].sum() for inside in sets])
    groups = GROUP_OF_KIND[found["kind"]]
    tests = {"calibrated_p": calibrated_p(found["score"].to_numpy(), groups, best)}
    if "p_classes" in nodes:
        p_classes = nodes["p_classes"].to_numpy()
        tests["p_classes"] = np.array([p_classes[inside].min() for inside in sets])
        tests["calibrated_p"] = np.maximum(tests["calibrated_p"], tests["p_classes"])
    columns = {
        "type": found["type"].to_numpy(),
        "root": names[found["root"]],
        "size": found["size"].to_numpy(),
        "edges": np.array([members.count_edges(*pair) for pair in enumerate(sets)], int),
        "state": states(accumulation),
        "accumulation": accumulation,
        **{name: found[name].to_numpy() for name in ("score", "p", "holm_p")},
        **tests,
        "nodes": pd.Series([", ".join(names[inside]) for inside in sets], dtype=object),
    }
    return pd.DataFrame(columns)


def calibrated_p(scores: np.ndarray, groups: np.ndarray, best: np.ndarray) -> np.ndarray:
    """The chance that shuffled data yield any structure that ranks as high within its own group.

    Row 0 of `best` is the study's. This is Westfall and Young's minimum p over the groups.
    A community of chosen roots is a part of one that the shuffles' search would find, and may
    outscore it. So no score counts for more than the study's best by that same search.
    """
    scores = np.minimum(scores, best[0, groups])
    ranks, null_ranks = np.zeros(len(scores), int), []
    for group, column in enumerate(best.T):
        ranks[groups == group] = 1 + _at_least(scores[groups == group], column[1:])
        null_ranks.append(_at_least(column[1:], column))
    return (1 + _at_least(-ranks, -np.min(null_ranks, axis=0))) / len(best)


def holm(p: np.ndarray) -> np.ndarray:
    """The adjusted p-values, in the order given."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(np.minimum(p[order] * np.arange(len(p), 0, -1), 1))
    return adjusted


def _at_least(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    return len(among) - np.sort(among).searchsorted(values - _ROUNDING)
