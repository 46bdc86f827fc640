"""The marker analyses of a run, or those of a screen that need no clusters."""

from collections import Counter
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mstknn._analysis.result import Result
from mstknn._support.errors import InputError
from mstknn._support.notes import each_note_once, listing
from mstknn._support.paths import FilePath
from mstknn._support.progress import Monitor
from mstknn._support.resources import thread_count
from mstknn._support.settings import called_with, takes
from mstknn.engine import run as runs
from mstknn.engine.clusters.forest import cluster_sizes
from mstknn.engine.run import Run
from mstknn.io import Annotation, as_rows, read_annotation
from mstknn.io.expression.dataset import load_dataset
from mstknn.io.settings import LoadSettings
from mstknn.markers import lists
from mstknn.markers.clusters import own_cluster, run_ids
from mstknn.markers.screening.job import ScreenJob, optional_sources
from mstknn.markers.settings import AnalyseSettings, ScreenSettings
from mstknn.markers.stored import stored_dataset, whole_dataset
from mstknn.markers.strata import Side, TwoRuns, compare_sides
from mstknn.pages.page import Caution, Report

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Clustering:
    """What only a run has."""

    members: pd.DataFrame  # Of each marker's own cluster, with their place in its ranking.
    trees: dict[str, pd.DataFrame]
    features: dict[str, list[str]]  # The rows that occur in each marker's cluster.
    sizes: pd.DataFrame  # How many clusters there are of each size.
    parameters: dict[str, Any]  # The run's, with its markers and samples.


@dataclass(frozen=True)
class MarkerAnalysis(Result):
    """What tracks each marker of a run or of a screen.

    Attributes
    ----------
    hits : DataFrame
        Each marker's ranked list. It is also `table`.
    markers : list of dict
        A summary of each marker.
    settings
        The options of the call.
    clustering
        For a run: the `members` of each marker's own cluster, their `trees`, and the `sizes` of
        all clusters.
    comparison : TwoRuns or None
        The run beside that of `against`.

    Examples
    --------
    >>> study = mstknn.datasets.demo(genes=20)
    >>> with mstknn.cluster(study.expression, study.samples, markers="severity") as run:
    ...     mstknn.markers.analyse(run).markers[0]["samples"]
    40
    """

    hits: pd.DataFrame
    markers: list[dict[str, Any]]
    settings: ScreenSettings | AnalyseSettings
    clustering: Clustering | None = None
    comparison: TwoRuns | None = None

    @staticmethod
    def of_screen(hits: pd.DataFrame) -> "MarkerAnalysis":
        """The analysis of a table that `mstknn.screen` returned, or of some of its rows."""
        if not {"markers", "settings"} <= hits.attrs.keys():
            raise InputError("This table has no record of a screen. Give what screen returned.")
        present = [s for s in hits.attrs["markers"] if (hits["marker"] == s["marker"]).any()]
        return MarkerAnalysis(pd.DataFrame(hits), present, ScreenSettings(**hits.attrs["settings"]))

    @property
    def table(self) -> pd.DataFrame:
        """The hits."""
        return self.hits

    def findings(self) -> list[str | Caution]:
        """What was found, verdict first."""
        from mstknn.markers.reporting.findings import findings

        return findings(self)

    def summary(self) -> str:
        """The findings, and then each marker's leading hits, as the command prints them."""
        from mstknn.markers.reporting.screening import describe_markers

        return f"{super().summary()}\n\n{describe_markers(self)}"

    def report(self) -> Report:
        """The findings with their tables and figures."""
        from mstknn.markers.reporting.page import analysis_report

        return analysis_report(self)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the leading finding against its marker."""
        from mstknn.markers.reporting.figures import draw_example
        from mstknn.pages.figures import plotted

        return plotted(lambda axes: draw_example(axes, self.markers[0]), ax)

    @cached_property
    def groups(self) -> pd.DataFrame:
        """The hits by cluster or, for a screen, by shared row."""
        return lists.group_hits(self.hits, "cluster" if self.clustering else "feature")

    @cached_property
    def features(self) -> dict[str, Counter[str]]:
        """The rows in each marker's best `min_hits`, with how often they occur there."""
        best = lists.best_hits(self.hits, self.settings.min_hits)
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


@takes(AnalyseSettings)
def analyse(settings: AnalyseSettings) -> MarkerAnalysis:
    """For each marker of a run: its ranked list with significance, and its own cluster.

    Returns
    -------
    MarkerAnalysis

    Examples
    --------
    >>> study = mstknn.datasets.demo(genes=20, pairs=1)
    >>> inputs = study.expression, study.samples
    >>> with mstknn.cluster(*inputs, markers="severity", ops="ratio") as run:
    ...     mstknn.markers.analyse(run).hits["name"][0] == "/".join(study.pairs[0])
    True
    """
    samples, annotation = settings.samples, settings.annotation
    with each_note_once(), _opened(settings.run) as this, _opened(settings.against) as other:
        if not this.markers:
            raise InputError(
                f"{this.path.name} has no markers. Cluster again with `markers` or `jsd`."
            )
        shared = [name for name in this.markers if other and name in other.markers]
        if other and not shared:
            raise InputError(
                f"{other.path.name} has none of the markers {listing(this.markers)}. "
                "Compare runs that were given the same `markers`."
            )
        sources = optional_sources(settings.gene_sets, settings.ontology)
        genes = None if annotation is None else read_annotation(annotation)
        monitor, threads = Monitor(settings.progress), thread_count(settings.threads)
        job = ScreenJob(settings, (), sources, genes, settings.device, threads, monitor)
        hits, sides = _screen_run(this, this.markers, job, samples, genes, settings.expression)

        comparison = None
        if other:
            untested = replace(settings, permutations=0, folds=0, derived=())
            ranking = replace(job, settings=untested, gene_sets=[])
            others = _screen_run(other, shared, ranking, samples, genes, None)[1]
            comparison = compare_sides(sides, others, other.path.name, settings.min_hits)
        summaries = [screened.summary | cluster.summary for screened, cluster in sides.values()]
        clustering = _clustering(this, sides)
    hits.attrs["markers"] = summaries
    return MarkerAnalysis(hits, summaries, settings.recorded(), clustering, comparison)


@takes(AnalyseSettings)
def report(settings: AnalyseSettings) -> Report:
    """The report of a run. In its place may stand a screen's hits, or a finished result.

    Returns
    -------
    Report
        With `summary()`, `tables`, `figures` and `write(folder)`.

    Examples
    --------
    >>> study = mstknn.datasets.demo(genes=20)
    >>> hits = mstknn.screen(study.expression, study.samples, markers="severity")
    >>> len(mstknn.markers.report(hits).tables["hits"])
    100
    """
    given = settings.run
    if not isinstance(given, pd.DataFrame | Result):
        return called_with(analyse, settings).report()
    defaults = AnalyseSettings(given).as_dict()
    if changed := [name for name, value in settings.as_dict().items() if value != defaults[name]]:
        raise InputError(f"This result is finished. Give `{changed[0]}` to the call that made it.")
    return (given if isinstance(given, Result) else MarkerAnalysis.of_screen(given)).report()


@takes(AnalyseSettings)
def compare_runs(settings: AnalyseSettings) -> TwoRuns:
    """What differs between `run` and `against`, which have the same markers. Nothing is tested.

    Returns
    -------
    TwoRuns

    Examples
    --------
    >>> study = mstknn.datasets.demo(genes=20)
    >>> cases, controls = (
    ...     mstknn.cluster(study.expression, study.samples, markers="age", where=f"group={group}")
    ...     for group in ("case", "control")
    ... )
    >>> list(mstknn.markers.compare_runs(cases, controls).summary["shared_samples"])
    [0]
    """
    if settings.against is None:
        raise InputError("Give the second run as `against`.")
    comparison = called_with(analyse, replace(settings, permutations=0, folds=0)).comparison
    assert comparison is not None
    return comparison


@takes(LoadSettings)
def jensen_shannon(settings: LoadSettings) -> pd.DataFrame:
    """The markers that `jsd` would add to a run or a screen.

    Returns
    -------
    DataFrame
        A row for each sample, and a column for each profile.

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> list(mstknn.markers.jensen_shannon(study.expression, study.samples, jsd="group=control"))
    ['jsd_control']
    """
    return load_dataset(settings).markers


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
