"""What a report takes from a run: its study, and each marker's own cluster."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError, listing
from mstknn._support.options import split_names
from mstknn.clustering.run import Run
from mstknn.engine.forest import cluster_sizes
from mstknn.io import read_annotation
from mstknn.io.expression.matrix import given_id
from mstknn.io.expression.naming import with_symbols
from mstknn.io.expression.samples import sample_table
from mstknn.io.settings import Layout
from mstknn.io.text.cells import folded
from mstknn.markers.settings import AnalyseSettings
from mstknn.screening.hits import Ranked
from mstknn.screening.settings import Listing
from mstknn.study.loading import described_samples, load_study, open_input, refuse_unfair_tests
from mstknn.study.settings import Cleaning, LoadSettings
from mstknn.study.study import Study

TREE_NODES = 40


@dataclass(frozen=True)
class OwnCluster:
    """The cluster that a marker is in."""

    label: int
    size: int  # Its rows and pairs.
    other_markers: list[str]
    among_best: int  # How many of the marker's best `min_hits` it holds.
    members: pd.DataFrame  # As in the hits, strongest first, and indexed by the screen's ids.
    tree: pd.DataFrame  # name, rho, parent (a place here, or -1), is_marker; the marker is first.

    def summary(self) -> dict[str, Any]:
        return {
            "cluster": self.label,
            "cluster_members": self.size,
            "cluster_markers": self.other_markers,
            "cluster_among_best": self.among_best,
        }


@dataclass(frozen=True)
class Clustering:
    """What only a run has."""

    own: Mapping[str, OwnCluster]  # For the markers that were clustered with the rows.
    sizes: pd.DataFrame  # How many clusters there are of each size.
    parameters: dict[str, Any]  # The run's.
    nodes: str  # What they are, in words.
    command: str | None  # That makes the run again, in the store `copy`.
    copy: str
    folder: str | None  # Where it ran.

    @staticmethod
    def of(run: Run, own: Mapping[str, OwnCluster]) -> "Clustering":
        sizes, counts = np.unique(cluster_sizes(run.labels), return_counts=True)
        table, copy = pd.DataFrame({"size": sizes, "clusters": counts}), f"{run.path.stem}-again.h5"
        nodes = run.nodes.numbering.describe()
        return Clustering(own, table, run.parameters, nodes, run.command(copy), copy, run.folder)

    @property
    def members(self) -> pd.DataFrame:
        """Of each marker's own cluster, with their place in its ranking."""
        tables = [cluster.members for cluster in self.own.values() if len(cluster.members)]
        empty = pd.DataFrame(columns=["name", "marker", "rho", "place"])
        return pd.concat(tables or [empty], ignore_index=True)

    @property
    def trees(self) -> dict[str, pd.DataFrame]:
        return {marker: cluster.tree for marker, cluster in self.own.items()}


def with_stored_design(run: Run, settings: AnalyseSettings) -> AnalyseSettings:
    """What `cluster` took out of the rows, and a `subject` that it was given, hold in the test."""
    stored = run.study().settings.get("design", {})
    adjust = [*stored.get("adjust", ()), *settings.adjust]
    cohort = settings.cohort or stored.get("cohort")
    subject = settings.subject or run.store.given.get("subject")
    return replace(settings, adjust=adjust, cohort=cohort, subject=subject)


def study_of(run: Run, settings: AnalyseSettings) -> Study:
    """The run's rows, with the outcomes, the design and the names that the settings ask for."""
    stored, settings, store = run.study(), with_stored_design(run, settings), run.path.name
    if settings.samples is None:
        _check_stored_columns(stored, settings, store)
    table = sample_table(stored.sample_ids, store, settings.samples)
    only_stored = stored.samples.loc[:, ~stored.samples.columns.isin(table.cells.columns)]
    timed = stored.settings.get("survival")
    if timed and split_names(settings.survival) == [timed["time"], timed["event"]]:
        only_stored = only_stored.drop(columns=timed["marker"], errors="ignore")  # It is made anew.
    table = replace(table, cells=pd.concat([only_stored, table.cells], axis=1))
    described = described_samples(table, settings, keep_incomplete=True)

    derived = [*stored.origin.derived, *settings.derived]
    study = replace(
        stored.on(described.sample_ids),
        samples=described.samples,
        source=store,
        settings=stored.settings | {"design": described.settings.get("design", {})},
        origin=replace(stored.origin, independent=settings.independent, derived=derived),
        left_out=stored.left_out | described.left_out,
    )
    if settings.markers or settings.survival:
        classes = {n: c for n, c in stored.settings.get("classes", {}).items() if n in only_stored}
        outcomes: dict[str, Any] = {"survival": {}} | described.settings
        outcomes["classes"] = classes | outcomes["classes"]
        study = replace(study, markers=described.markers, survival=described.survival)
        study = replace(study, settings=study.settings | outcomes)
    refuse_unfair_tests(study, settings, table.source)
    if settings.null == "all-rows" and stored.settings.get("features"):
        study = replace(study, whole=_whole(study, settings.expression))
    return study if settings.annotation is None else _renamed(study, settings.annotation)


def _check_stored_columns(stored: Study, settings: AnalyseSettings, store: str) -> None:
    named = [
        *split_names(settings.markers, stored.samples.columns),
        *split_names(settings.survival),
    ]
    named += [*settings.adjust, *filter(None, [settings.block, settings.cohort, settings.subject])]
    known = {"sample", "none", *map(folded, stored.samples.columns)}
    if lacking := [name for name in named if folded(name) not in known]:
        raise InputError(
            f"{store} holds only its markers. Give the table with {listing(lacking)} by `samples`."
        )


def _renamed(study: Study, given: Any) -> Study:
    if study.feature_ids is None:
        raise InputError(f"`annotation` needs named rows, and {study.source} has no names.")
    annotation, ids = read_annotation(given), list(map(given_id, study.feature_ids))
    genes = annotation.translate(ids)
    return replace(
        study,
        annotation=annotation,
        feature_names=with_symbols(study.feature_ids, ids, genes, study.source),
        feature_genes=[tuple(genes.get(id_, ())) for id_ in ids],
    )


def _whole(study: Study, expression: Any) -> Study:
    """The matrix that a run's rows were chosen from, on its samples and cleaned as they were."""
    if expression is None:
        raise InputError(
            f'`null="all-rows"` needs the matrix that the rows of {study.source} were chosen '
            "from. Give it by `expression`."
        )
    wanted = pd.DataFrame({"sample": study.sample_ids, "in the run": 1.0})
    names = [name for group in (Cleaning, Layout) for name, *_ in group.options()]
    applied = {name: study.settings[name] for name in names if name in study.settings}
    loading = LoadSettings(expression, wanted, **applied)
    opened = open_input(loading)
    whole = load_study(replace(loading, expression=opened), ["in the run"])
    lacking = set(study.sample_ids) - set(whole.sample_ids)
    lacking |= set(study.feature_ids or ()) - set(opened.names.ids or ())
    if lacking:
        raise InputError(
            f"{whole.source} lacks {listing(sorted(lacking))}, which {study.source} has. "
            "Give the matrix that was clustered."
        )
    return whole


def stored_associations(run: Run, marker: str) -> list[dict[str, Any]] | None:
    """How a marker went with the columns of the sample table, if the store recorded that."""
    if (links := run.parameters.get("associations", {}).get(marker)) is None:
        return None
    # Release 0.2.0 coded classes by the alphabet, and did not record which columns were classes.
    return [
        link if "coding" in link else link | {"coding": "no sign", "rho": abs(link["rho"])}
        for link in links
    ]


def run_ids(run: Run, ids: np.ndarray) -> np.ndarray:
    """A run numbers its markers between the rows and the pairs, and a screen has none."""
    return ids + len(run.markers) * (ids >= run.nodes.numbering.base_rows)


def own_cluster(run: Run, ranked: Ranked, settings: Listing) -> OwnCluster:
    """Of a cluster of over `max_hits`, the members are its most positive and most negative."""
    first, count = run.nodes.numbering.base_rows, len(run.markers)
    marker = first + run.markers.index(ranked.statistic.outcome.name)
    label = int(run.labels[marker])
    nodes = run.members(label)
    is_marker = (first <= nodes) & (nodes < first + count)
    ids = np.where(nodes >= first, nodes - count, nodes)[~is_marker].astype(np.int64)
    kept = ids[extremes(ranked.scorer.signed(ids), settings.max_hits)]
    members, places = ranked.table(kept), ranked.places(kept) + 1
    members["place"] = pd.Series(places, dtype="Int64").where(places > 0)
    members["node"] = run_ids(run, kept)

    near, parents = _nearest_in_tree(run, nodes, marker)
    tree = pd.DataFrame({"name": run.names(nodes[near]), "rho": np.nan, "parent": parents})
    tree["is_marker"] = is_marker[near]
    drawn = ids[(np.cumsum(~is_marker) - 1)[near[~is_marker[near]]]]
    tree.loc[~is_marker[near], "name"] = ranked.names.of(drawn)
    tree.loc[~is_marker[near], "rho"] = ranked.statistic.rho(ranked.pairs.values(drawn))
    return OwnCluster(
        label=label,
        size=len(ids),
        other_markers=run.names(nodes[is_marker & (nodes != marker)]),
        among_best=int(np.isin(ranked.scan.best.ids[: settings.min_hits], ids).sum()),
        members=members.set_axis(kept),
        tree=tree,
    )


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
