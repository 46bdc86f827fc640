"""A marker's own cluster: its members, and the tree that joins them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mstknn import _core
from mstknn.clustering.run import Run
from mstknn.screening.hits import Ranked

TREE_NODES = 40


@dataclass(frozen=True)
class OwnCluster:
    members: pd.DataFrame  # Its rows and pairs as in the hits, strongest first.
    ids: np.ndarray  # Theirs, in the screen's numbering.
    rows: np.ndarray  # The rows that occur in any member, alone or in a pair.
    tree: pd.DataFrame  # name, rho, parent (a place here, or -1), is_marker; the marker is first.
    summary: dict[str, Any]


def run_ids(run: Run, ids: np.ndarray) -> np.ndarray:
    """A run numbers its markers between the rows and the pairs, and a screen has none."""
    return ids + len(run.markers) * (ids >= run.nodes.numbering.base_rows)


def own_cluster(run: Run, ranked: Ranked, listed: int, most: int, threads: int) -> OwnCluster:
    """Of a cluster of over `most`, the members are its most positive and most negative halves."""
    first, count = run.nodes.numbering.base_rows, len(run.markers)
    marker = first + run.markers.index(ranked.outcome.name)
    label = int(run.labels[marker])
    nodes = run.members(label)
    is_marker = (first <= nodes) & (nodes < first + count)
    ids = (nodes - count * (nodes >= first))[~is_marker].astype(np.int32)

    pairs, rho = ranked.pairs, np.empty((len(ids), 1))
    target = ranked.outcome.target()
    target.discount_ties = False
    _core.correlate(pairs.numbering, pairs.rows, ids, target, rho, threads)
    kept = extremes(rho[:, 0], most)
    members = ranked.table(ids[kept].astype(np.int64))
    places = ranked.places(ids[kept]) + 1
    members["place"] = pd.Series(places, dtype="Int64").where(places > 0)
    members["node"] = run_ids(run, ids[kept])

    near, parents = _nearest_in_tree(run, nodes, marker)
    tree = pd.DataFrame({"name": "", "rho": np.nan, "parent": parents})
    tree["is_marker"] = drawn_markers = is_marker[near]
    among_ids = (np.cumsum(~is_marker) - 1)[near[~drawn_markers]]
    tree.loc[~drawn_markers, "name"] = ranked.names.of(ids[among_ids])
    tree.loc[~drawn_markers, "rho"] = rho[among_ids, 0]
    tree.loc[drawn_markers, "name"] = run.names(nodes[near[drawn_markers]])
    summary = {
        "cluster": label,
        "cluster_members": len(ids),
        "cluster_markers": run.names(nodes[is_marker & (nodes != marker)]),
        "cluster_among_best": int(np.isin(ranked.ranking.ids[:listed], ids).sum()),
    }
    return OwnCluster(members, ids[kept], run.rows_in(nodes), tree, summary)


def extremes(rho: np.ndarray, most: int) -> np.ndarray:
    """The places of the `most` at either end, half from each, strongest first."""
    places = np.arange(len(rho))
    if len(rho) > most:
        order = np.argsort(np.nan_to_num(rho), kind="stable")
        places = np.sort(np.r_[order[: most // 2], order[len(rho) - (most + 1) // 2 :]])
    return places[np.argsort(-np.abs(rho[places]), kind="stable")]


def _nearest_in_tree(run: Run, nodes: np.ndarray, root: int) -> tuple[np.ndarray, np.ndarray]:
    """The places in `nodes` of those fewest edges from the root, and of each one's parent there."""
    edges = run.tree_edges(int(run.labels[root]))
    found, parents = [root], [-1]
    for place, node in enumerate(found):  # The list grows as it is walked: breadth first.
        touching = edges[np.flatnonzero(edges.ravel() == node)[: TREE_NODES + 1] // 2].ravel()
        children = [n for n in touching.tolist() if n not in found][: TREE_NODES - len(found)]
        found += children
        parents += [place] * len(children)
    return nodes.searchsorted(found), np.array(parents)
