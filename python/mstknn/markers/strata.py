"""What differs between two runs, such as one for each sex."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.messages import counted
from mstknn.markers.runs import OwnCluster
from mstknn.screening.effects import directions, is_coded_against
from mstknn.screening.hits import Ranked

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
    lists = [_nodes(ranked, ranked.scan.best.ids[:listed]) for ranked in sides]
    clusters = [
        _nodes(ranked, cluster.members.index.to_numpy()) for ranked, cluster in (this, other)
    ]
    nodes: dict[frozenset, tuple[str, Recipe]] = {}
    for some in (lists[0], clusters[0], lists[1], clusters[1]):
        nodes |= {key: node for key, node in some.items() if key not in nodes}
    recipes = [recipe for _, recipe in nodes.values()]
    rho, rho_other = (_rho(ranked, recipes) for ranked in sides)
    outcome, outcome_other = (ranked.statistic.outcome for ranked in sides)
    marker, signs = outcome.name, np.array([-1, 1])
    if is_coded_against(outcome, directions(outcome_other, signs), signs):
        rho_other = -rho_other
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
    here, there = ({id_.casefold() for id_ in ranked.study.sample_ids} for ranked in sides)
    summary = {
        "marker": marker,
        "samples": len(here),
        "samples_other": len(there),
        "shared_samples": len(here & there),
        "best": len(lists[0]),
        "shared_best": len(lists[0].keys() & lists[1].keys()),
        "shared_features": len(features[0] & features[1]),
        "measured_in_other": len(best),
        "same_sign": int((best["rho"] * best["rho_other"] > 0).sum()),
        "median_rho": best["rho"].abs().median(),
        "median_rho_other": (np.sign(best["rho"]) * best["rho_other"]).median(),
        "cluster_members": this[1].size,
        "cluster_members_other": other[1].size,
        "shared_members": len(clusters[0].keys() & clusters[1].keys()),
    }
    return table, summary


def _nodes(ranked: Ranked, ids: np.ndarray) -> dict[frozenset, tuple[str, Recipe]]:
    """Names and recipes, under keys that do not depend on the order of a run's rows."""
    labels = ranked.study.ids
    recipes = [(labels[a], labels[b], op) for a, b, op in ranked.pairs.numbering.recipes(ids)]
    named = zip(ranked.names.of(ids), recipes, strict=True)
    return {frozenset(recipe): (name, recipe) for name, recipe in named}


def _rho(ranked: Ranked, recipes: Sequence[Recipe]) -> np.ndarray:
    """NaN for a node with a part that this run lacks."""
    rows = {id_: row for row, id_ in enumerate(ranked.study.ids)}
    known = np.array([a in rows and b in rows for a, b, _ in recipes], bool)
    local = [(rows[a], rows[b], op) for a, b, op in recipes if a in rows and b in rows]
    rho = np.full(len(recipes), np.nan)
    if local:
        rho[known] = ranked.statistic.rho(ranked.pairs.values_of(np.array(local)))
    return rho


def compared(comparison: TwoRuns) -> Iterator[str]:
    for row in comparison.summary.to_dict("records"):
        text = f"{row['marker']} in {comparison.other}: "
        if not row["measured_in_other"]:
            yield f"{text}that run lacks the rows of all the best {row['best']:,} here."
            continue
        text += (
            f"{row['shared_best']:,} of the best {row['best']:,} here are among the best there. "
            f"Of the {row['measured_in_other']:,} that it has, {row['same_sign']:,} keep their "
            f"sign, and their median strength goes from {row['median_rho']:.2f} to "
            f"{row['median_rho_other']:.2f}."
        )
        if row["shared_samples"]:
            text += f" The runs share {counted(row['shared_samples'], 'sample')}."
        yield text
