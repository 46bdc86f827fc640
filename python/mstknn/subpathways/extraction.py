"""Structures that grow from nodes of interest through the significant nodes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mstknn import _subpathways
from mstknn._support.errors import InputError
from mstknn._support.progress import Update
from mstknn._support.resources import thread_count
from mstknn.subpathways.calibration import GROUP_OF_KIND, best_by_group, calibrated_p, holm
from mstknn.subpathways.impact import SMALLEST_P, states
from mstknn.subpathways.perturbation import Perturbation, evidence
from mstknn.subpathways.settings import KINDS, Query
from mstknn.subpathways.structures import Extraction, Members

MAX_VISITS = 20_000_000  # The nodes of all trees together. Each takes about 80 bytes.
_COMPILED_KINDS = np.array(["path", "neighbourhood", "tree", "community"], object)
_PATH, _TREE = 0, 2
_KEPT_CALIBRATIONS = 256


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
    groups = GROUP_OF_KIND[found["kind"]]
    found = found.assign(
        calibrated_p=calibrated_p(found["score"].to_numpy(), groups, best),
        order=found["type"].map({kind: place for place, kind in enumerate(KINDS)}),
    ).sort_values(["calibrated_p", "score", "order", "root"], ascending=[True, False, True, True])
    members = Members(
        graph.edges[is_open[graph.edges["source"]] & is_open[graph.edges["target"]]],
        visits,
        communities,
        query.direction == "backward",
        found,
    )
    skipped = np.setdiff1d(wanted, roots)
    table = _table(perturbation, found, members)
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
    own_paths = np.split(paths, np.flatnonzero(np.diff(roots[paths])) + 1)
    best = [
        own[np.argsort(-scores[own], kind="stable")[: query.paths_per_root]] for own in own_paths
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
    own = query.nodes if query.independent else ()
    min_size = min(query.min_size, Query.min_size)  # A larger one only shortens the list.
    key, known = (own, query.node_p, query.direction, min_size), perturbation.calibrations
    if (best := known.get(key)) is None:
        roots = np.arange(perturbation.graph.linked)
        roots = np.intersect1d(roots, perturbation.require(own)) if own else roots
        scores = _subpathways.best_scores(
            _search(perturbation, query, roots),
            perturbation.tails,
            min_size,
            thread_count(threads),
            update,
        )
        if len(known) >= _KEPT_CALIBRATIONS:
            known.clear()
        best = known[key] = best_by_group(scores)
    return best


def _nodes_of_interest(perturbation: Perturbation, query: Query) -> np.ndarray:
    """As given, or the significant nodes of the significant pathways, or of the only one."""
    if query.nodes:
        return np.array(perturbation.require(query.nodes), int)
    pathways, members = perturbation.pathways, perturbation.graph.members
    chosen = pathways.index[(pathways["adjusted_p"] <= query.pathway_p) | (len(pathways) == 1)]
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


def _table(perturbation: Perturbation, found: pd.DataFrame, members: Members) -> pd.DataFrame:
    nodes = perturbation.nodes
    names = nodes["name"].to_numpy()
    received = perturbation.graph.signs * (nodes["perturbation"] - nodes["change"]).to_numpy()
    sets = [members.nodes(row) for row in range(len(found))]
    accumulation = np.array([received[own].sum() for own in sets])
    columns = {
        "structure": pd.Series([f"S{row + 1}" for row in range(len(found))], dtype=object),
        "type": found["type"].to_numpy(),
        "root": names[found["root"]],
        "size": found["size"].to_numpy(),
        "edges": np.array([members.count_edges(row, own) for row, own in enumerate(sets)], int),
        "state": states(accumulation),
        "accumulation": accumulation,
        **{name: found[name].to_numpy() for name in ("score", "p", "holm_p", "calibrated_p")},
        "nodes": pd.Series([", ".join(names[own]) for own in sets], dtype=object),
    }
    return pd.DataFrame(columns)
