"""What differs between two runs, such as one for each sex."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mstknn.markers.clusters import OwnCluster
from mstknn.screening.hits import Ranked
from mstknn.stats.samples import shared_samples
from mstknn.stats.statistics import centred_ranks

Side = tuple[Ranked, OwnCluster]
Recipe = tuple[str, str, int]  # The ids of two rows, and a place in OPERATORS or else -1.

_WHERE = {(True, True): "both", (True, False): "this", (False, True): "other", (False, False): ""}


@dataclass(frozen=True)
class TwoRuns:
    """Two runs, on the markers that both have.

    Attributes
    ----------
    other : str
        The name of the second run's file.
    nodes : DataFrame
        The best hits and the cluster members of either run, with their rho in both.
    summary : DataFrame
        What the runs share, with a row for each marker.

    Examples
    --------
    >>> study = mstknn.datasets.demo(genes=20)
    >>> with mstknn.cluster(study.expression, study.samples, markers="severity") as run:
    ...     list(mstknn.markers.compare_runs(run, run).summary["shared_best"])
    [20]
    """

    other: str
    nodes: pd.DataFrame
    summary: pd.DataFrame


def compare_sides(
    these: Mapping[str, Side], others: Mapping[str, Side], other: str, listed: int
) -> TwoRuns:
    """`listed` is the length of the lists that are compared."""
    compared = [_compare(these[name], side, listed) for name, side in others.items()]
    tables, summaries = zip(*compared, strict=True)
    return TwoRuns(other, pd.concat(tables, ignore_index=True), pd.DataFrame(summaries))


def _compare(this: Side, other: Side, listed: int) -> tuple[pd.DataFrame, dict[str, Any]]:
    sides = [this[0], other[0]]
    lists = [_nodes(ranked, ranked.ranking.ids[:listed]) for ranked in sides]
    clusters = [_nodes(ranked, cluster.ids) for ranked, cluster in (this, other)]
    nodes: dict[frozenset, tuple[str, Recipe]] = {}
    for some in (lists[0], clusters[0], lists[1], clusters[1]):
        nodes |= {key: node for key, node in some.items() if key not in nodes}
    recipes = [recipe for _, recipe in nodes.values()]
    rho, rho_other = (_rho(ranked, recipes) for ranked in sides)
    marker = this[0].outcome.name
    table = pd.DataFrame(
        {
            "name": [name for name, _ in nodes.values()],
            "marker": marker,
            "rho": rho,
            "rho_other": rho_other,
            "difference": rho - rho_other,
            "among_best": [_WHERE[key in lists[0], key in lists[1]] for key in nodes],
            "in_cluster": [_WHERE[key in clusters[0], key in clusters[1]] for key in nodes],
        }
    )
    features = [{id_ for _, recipe in some.values() for id_ in recipe[:2]} for some in lists]
    best = table.head(len(lists[0])).dropna(subset="rho_other")
    summary = {
        "marker": marker,
        "samples": len(this[0].outcome.values),
        "samples_other": len(other[0].outcome.values),
        "shared_samples": shared_samples(*(ranked.dataset.sample_ids for ranked in sides)),
        "best": len(lists[0]),
        "shared_best": len(lists[0].keys() & lists[1].keys()),
        "shared_features": len(features[0] & features[1]),
        "measured_in_other": len(best),
        "same_sign": int((best["rho"] * best["rho_other"] > 0).sum()),
        "median_rho": best["rho"].abs().median(),
        "median_rho_other": (np.sign(best["rho"]) * best["rho_other"]).median(),
        "cluster_members": this[1].summary["cluster_members"],
        "cluster_members_other": other[1].summary["cluster_members"],
        "shared_members": len(clusters[0].keys() & clusters[1].keys()),
    }
    return table, summary


def _nodes(ranked: Ranked, ids: np.ndarray) -> dict[frozenset, tuple[str, Recipe]]:
    """Names and recipes, under keys that do not depend on the order of a run's rows."""
    labels = ranked.dataset.labels(annotated=False)
    recipes = [(labels[a], labels[b], op) for a, b, op in ranked.pairs.numbering.recipes(ids)]
    named = zip(ranked.names.of(ids), recipes, strict=True)
    return {frozenset(recipe): (name, recipe) for name, recipe in named}


def _rho(ranked: Ranked, recipes: Sequence[Recipe]) -> np.ndarray:
    """NaN for a node with a part that this run lacks."""
    rows = {id_: row for row, id_ in enumerate(ranked.dataset.labels(annotated=False))}
    known = np.array([a in rows and b in rows for a, b, _ in recipes], bool)
    local = [(rows[a], rows[b], op) for a, b, op in recipes if a in rows and b in rows]
    rho = np.full(len(recipes), np.nan)
    if local:
        rho[known] = ranked.outcome.rho(centred_ranks(ranked.pairs.values_of(np.array(local))))
    return rho
