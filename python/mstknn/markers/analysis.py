"""The marker analyses of a run, or those of a screen that need no clusters."""

from collections import Counter
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from mstknn._analysis.recording import recorded
from mstknn._support.errors import InputError
from mstknn._support.notes import each_note_once, listing
from mstknn._support.paths import FilePath
from mstknn._support.progress import Monitor
from mstknn._support.resources import thread_count
from mstknn.engine import run as runs
from mstknn.engine.clusters.forest import cluster_sizes
from mstknn.engine.run import Run
from mstknn.io import Annotation, as_rows, load, read_annotation
from mstknn.markers import lists
from mstknn.markers.clusters import own_cluster, run_ids
from mstknn.markers.screening.job import ScreenJob, optional_sources
from mstknn.markers.screening.settings import ScreenSettings
from mstknn.markers.stored import stored_dataset, whole_dataset
from mstknn.markers.strata import Side, TwoRuns, compare_sides


@dataclass(frozen=True)
class Clustering:
    """What only a run has."""

    members: pd.DataFrame  # Of each marker's own cluster, with their place in its ranking.
    trees: dict[str, pd.DataFrame]
    features: dict[str, list[str]]  # The rows that occur in each marker's cluster.
    sizes: pd.DataFrame  # How many clusters there are of each size.
    parameters: dict[str, Any]  # The run's, with its markers and samples.


@dataclass(frozen=True)
class MarkerAnalysis:
    """docs/report.md describes the tables."""

    hits: pd.DataFrame
    markers: list[dict[str, Any]]  # A summary of each.
    settings: dict[str, Any]
    clustering: Clustering | None = None
    comparison: TwoRuns | None = None

    @staticmethod
    def of_screen(hits: pd.DataFrame) -> "MarkerAnalysis":
        if not {"markers", "settings"} <= hits.attrs.keys():
            raise InputError("This table has no record of a screen. Give what screen returned.")
        present = [s for s in hits.attrs["markers"] if (hits["marker"] == s["marker"]).any()]
        return MarkerAnalysis(pd.DataFrame(hits), present, hits.attrs["settings"])

    @cached_property
    def groups(self) -> pd.DataFrame:
        """The hits by cluster or, for a screen, by shared row."""
        return lists.group_hits(self.hits, "cluster" if self.clustering else "feature")

    @cached_property
    def features(self) -> dict[str, Counter[str]]:
        """The rows in each marker's best `min_hits`, with how often they occur there."""
        best = lists.best_hits(self.hits, self.settings["min_hits"])
        return {marker: lists.features_in(hits) for marker, hits in best.items()}

    @cached_property
    def robust(self) -> pd.DataFrame:
        """The rows that occur in the best hits, or in the clusters, of two or more markers."""
        clusters = None if self.clustering is None else self.clustering.features
        return lists.robust_features(self.features, clusters)

    @cached_property
    def associations(self) -> pd.DataFrame:
        """How each marker goes with the others, and with the other columns of the sample table."""
        rows = [{"marker": s["marker"], **row} for s in self.markers for row in s["associations"]]
        return pd.DataFrame(rows, columns=["marker", "column", "samples", "rho"])


def analyse(
    run: Run | FilePath,
    *,
    annotation: Any = None,
    gene_sets: Any = None,
    ontology: Any = None,
    samples: Any = None,
    against: Run | FilePath | None = None,
    expression: Any = None,
    device: str = "auto",
    threads: int | None = None,
    progress: bool = True,
    **options: Any,
) -> MarkerAnalysis:
    """For each marker of a run: its ranked list with significance, and its own cluster.

    Parameters
    ----------
    annotation, gene_sets, ontology
        Name the rows by gene, and give each pair the sets that hold both of its genes.
    samples
        The sample table, for `adjust` and `block`. A store holds only its markers.
    against
        A second run to compare with, such as that of another stratum.
    expression
        For `null="all-rows"`: the matrix that the run's features were chosen from.
    **options
        adjust, block, permutations, null, independent, derived, min_hits, max_hits, folds and
        seed: see `mstknn.screen`.
    """
    given = recorded(locals())
    settings = ScreenSettings(**options)
    given |= vars(settings)
    with each_note_once(), _opened(run) as this, _opened(against) as other:
        if not this.markers:
            raise InputError(
                f"{this.path.name} has no markers. Cluster again with --markers or --jsd."
            )
        shared = [name for name in this.markers if other and name in other.markers]
        if other and not shared:
            raise InputError(
                f"{other.path.name} has none of the markers {listing(this.markers)}. "
                "Compare runs that were given the same --markers."
            )
        sources = optional_sources(gene_sets, ontology)
        genes = None if annotation is None else read_annotation(annotation)
        monitor = Monitor(progress)
        job = ScreenJob(settings, (), sources, genes, device, thread_count(threads), monitor)
        hits, sides = _screen_run(this, this.markers, job, samples, genes, expression)

        comparison = None
        if other:
            untested = replace(settings, permutations=0, folds=0, derived=())
            ranking = replace(job, settings=untested, gene_sets=[])
            others = _screen_run(other, shared, ranking, samples, genes, None)[1]
            comparison = compare_sides(sides, others, other.path.name, settings.min_hits)
        summaries = [screened.summary | cluster.summary for screened, cluster in sides.values()]
        analysis = MarkerAnalysis(hits, summaries, given, _clustering(this, sides), comparison)
    hits.attrs["markers"] = summaries
    return analysis


def compare_runs(run: Run | FilePath, other: Run | FilePath, **options: Any) -> TwoRuns:
    """What differs between two runs with the same markers. The options are `analyse`'s."""
    untested: dict[str, Any] = {"permutations": 0, "folds": 0}
    comparison = analyse(run, against=other, **untested | options).comparison
    assert comparison is not None
    return comparison


def jensen_shannon(
    expression: Any, samples: Any = None, *, jsd: str | list[str], **input_options: Any
) -> pd.DataFrame:
    """The markers that `cluster(..., jsd=)` would add: a row a sample, and a column a profile."""
    return load(expression, samples, jsd=jsd, **input_options).markers


def _opened(run: Run | FilePath | None) -> AbstractContextManager[Any]:
    return nullcontext(run) if run is None or isinstance(run, Run) else runs.open(run)


def _screen_run(
    run: Run,
    markers: list[str],
    job: ScreenJob,
    samples: Any,
    annotation: Annotation | None,
    expression: Any,
) -> tuple[pd.DataFrame, dict[str, Side]]:
    settings = job.settings
    dataset, genes = stored_dataset(run, samples, annotation, settings.needs)
    job = replace(job, ops=run.nodes.numbering.ops, annotation=genes)
    outcomes = [job.outcome(dataset, name) for name in markers]
    dataset = replace(dataset, rows=as_rows(job.pairs(dataset).rows))  # One copy for all markers.
    whole = cache(partial(whole_dataset, dataset, expression, job.ops))
    tables, sides = [], {}
    for outcome in outcomes:
        hits, screened = job.run(dataset, outcome, whole)
        if samples is None and (stored := run.parameters.get("associations")):
            screened.summary["associations"] = stored[outcome.name]
        hits["node"] = nodes = run_ids(run, screened.ranking.ids[: len(hits)])
        hits["cluster"] = run.labels[nodes]
        cluster = own_cluster(run, screened, settings.min_hits, settings.max_hits, job.threads)
        hits["in_own_cluster"] = hits["cluster"] == cluster.summary["cluster"]
        tables.append(hits)
        sides[outcome.name] = screened, cluster
    return pd.concat(tables, ignore_index=True), sides


def _clustering(run: Run, sides: dict[str, Side]) -> Clustering:
    names = next(iter(sides.values()))[0].dataset.labels()
    clusters = {marker: cluster for marker, (_, cluster) in sides.items()}
    members = [cluster.members for cluster in clusters.values()]
    sizes, counts = np.unique(cluster_sizes(run.labels), return_counts=True)
    return Clustering(
        members=pd.concat([m for m in members if len(m)] or members[:1], ignore_index=True),
        trees={marker: cluster.tree for marker, cluster in clusters.items()},
        features={marker: [names[row] for row in c.rows] for marker, c in clusters.items()},
        sizes=pd.DataFrame({"size": sizes, "clusters": counts}),
        parameters=run.parameters
        | {"markers": run.markers, "nodes": run.nodes.numbering.describe()},
    )
