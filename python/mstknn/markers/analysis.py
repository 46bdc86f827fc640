"""The marker analyses of a run, or those of a screen that need no clusters."""

from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import each_note_once, listing
from mstknn._support.progress import Monitor
from mstknn._support.resources import thread_count
from mstknn._support.settings import called_with, takes
from mstknn.clustering import run as runs
from mstknn.clustering.run import Run
from mstknn.engine.clusters.forest import cluster_sizes
from mstknn.genes.lists import GeneList, NamesGenes, attach_lists, attached_lists
from mstknn.io import read_annotation
from mstknn.io.expression.rows import as_rows
from mstknn.markers import lists
from mstknn.markers.clusters import OwnCluster, own_cluster, run_ids
from mstknn.markers.settings import AnalyseSettings
from mstknn.markers.stored import stored_associations, stored_dataset, whole_dataset
from mstknn.markers.strata import TwoRuns, compare_sides
from mstknn.modules.analysis import ModuleAnalysis, analyse_modules
from mstknn.pages.page import Caution, Report
from mstknn.pages.result import Result
from mstknn.screening.job import Screened, ScreenJob, other_columns
from mstknn.screening.scores import read_scores
from mstknn.screening.sets import optional_sources
from mstknn.screening.settings import ScreenSettings
from mstknn.study.loading import load_study
from mstknn.study.settings import LoadSettings
from mstknn.study.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_HIT_COLUMNS = ["name", "marker", "rho", "q", "p_family", "left", "right", "cluster"]  # If empty.


@dataclass(frozen=True)
class Clustering:
    """What only a run has."""

    members: pd.DataFrame  # Of each marker's own cluster, with their place in its ranking.
    trees: dict[str, pd.DataFrame]
    features: dict[str, list[str]]  # The rows that occur in each marker's cluster.
    sizes: pd.DataFrame  # How many clusters there are of each size.
    parameters: dict[str, Any]  # The run's, with its markers and samples.
    command: str | None  # That makes the run again, in the store `copy`.
    copy: str


@dataclass(frozen=True)
class MarkerAnalysis(Result, NamesGenes):
    """What tracks each marker of a run or of a screen.

    Attributes
    ----------
    hits : DataFrame
        Each marker's ranked list. It is also `table`, unless there are no markers.
    markers : list of dict
        A summary of each marker.
    settings
        The options of the call.
    genes
        For each marker, the rows of its hits with what they were chosen from.
    clustering
        For a run: the `members` of each marker's own cluster, their `trees`, and the `sizes` of
        all clusters.
    comparison : TwoRuns or None
        The run beside that of `against`.
    modules : ModuleAnalysis or None
        For a run: its modules, with the markers that they follow.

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
    genes: Sequence[GeneList]
    clustering: Clustering | None = None
    comparison: TwoRuns | None = None
    modules: ModuleAnalysis | None = None

    @staticmethod
    def of_screen(hits: pd.DataFrame) -> "MarkerAnalysis":
        """The analysis of a table that `mstknn.screen` returned, or of some of its rows."""
        if not {"markers", "settings"} <= hits.attrs.keys():
            raise InputError("This table has no record of a screen. Give what screen returned.")
        present, settings = set(hits["marker"]), ScreenSettings(**hits.attrs["settings"])
        summaries = [summary for summary in hits.attrs["markers"] if summary["marker"] in present]
        if not summaries:
            raise InputError("This table has no hits left.")
        genes = [one for one in attached_lists(hits) if one.marker in present]
        return MarkerAnalysis(pd.DataFrame(hits), summaries, settings, genes)

    @property
    def table(self) -> pd.DataFrame:
        """The hits or, for a run without markers, the modules."""
        return self.hits if self.markers or self.modules is None else self.modules.table

    @property
    def has_modules(self) -> bool:
        """Whether this is of a run that has at least one."""
        return self.modules is not None and not self.modules.table.empty

    @property
    def leading(self) -> dict[str, Any]:
        """The summary of the first marker that has significant hits, or else of the first."""
        return max(self.markers, key=lambda summary: bool(summary["significant"]))

    def gene_lists(self) -> Sequence[GeneList]:
        """For each marker, the rows of its hits with what they were chosen from."""
        return self.genes

    def findings(self) -> list[str | Caution]:
        """What was found, verdict first."""
        from mstknn.markers.reporting.findings import findings

        return findings(self)

    def summary(self) -> str:
        """The findings, and then each marker's leading hits, as the command prints them."""
        from mstknn.markers.reporting.screening import describe_markers, describe_modules

        modules = self.modules and self.has_modules and describe_modules(self.modules)
        return "\n\n".join(filter(None, [super().summary(), modules or "", describe_markers(self)]))

    def report(self) -> Report:
        """The findings with their tables and figures."""
        from mstknn.markers.reporting.page import analysis_report

        return analysis_report(self)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the modules against the markers, their map, or else the leading finding."""
        from mstknn.markers.reporting.figures import draw_example
        from mstknn.modules.figures import draw_links, draw_map
        from mstknn.pages.figures import plotted

        if (modules := self.modules) and self.has_modules:
            draw = draw_links if len(modules.links.table) else draw_map
            return plotted(lambda axes: draw(axes, modules), ax)
        if not self.markers:
            raise InputError("There is nothing to draw: this run has no markers and no modules.")
        return plotted(lambda axes: draw_example(axes, self.leading), ax)

    @cached_property
    def distinct(self) -> pd.DataFrame:
        """Each marker's best findings that share no row, with the columns of the hits."""
        tables = [pd.DataFrame(summary["distinct"]) for summary in self.markers]
        types = self.hits.dtypes.to_dict()
        typed = [table.astype({n: types[n] for n in table if n in types}) for table in tables]
        return pd.concat(typed or [self.hits], ignore_index=True)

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
        rows = [
            {"marker": summary["marker"], "marker_coding": summary["coding"], **row}
            for summary in self.markers
            for row in summary["associations"]
        ]
        columns = ["marker", "column", "samples", "rho", "coding", "marker_coding"]
        return pd.DataFrame(rows, columns=columns)


@takes(AnalyseSettings)
def analyse(settings: AnalyseSettings) -> MarkerAnalysis:
    """A run's modules and, for each marker, its ranked list with significance and its cluster.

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
    against = nullcontext() if settings.against is None else runs.opened(settings.against)
    with each_note_once(), runs.opened(settings.run) as this, against as other:
        shared = [name for name in this.markers if other and name in other.markers]
        if other and not shared:
            raise InputError(
                f"{other.path.name} has none of the markers {listing(this.markers)}. "
                "Compare runs that were given the same `markers`."
            )
        sources = optional_sources(settings.gene_sets, settings.ontology)
        annotation = None if settings.annotation is None else read_annotation(settings.annotation)
        job = ScreenJob(settings, (), sources, Monitor(settings.progress))
        dataset = stored_dataset(this, settings.samples, annotation, settings.needs)
        found = _screen_run(this, dataset, this.markers, job, settings)
        with job.monitor.stage("modules"):
            modules = analyse_modules(this, dataset, settings, sources)

        comparison = None
        if other:
            untested = replace(settings, permutations=0, folds=0, derived=())
            ranking = replace(job, settings=untested, gene_sets=[])
            theirs = stored_dataset(other, settings.samples, annotation, settings.needs)
            others = _screen_run(other, theirs, shared, ranking, untested)
            a, b = ({s.ranked.outcome.name: (s.ranked, c) for s, c in f} for f in (found, others))
            comparison = compare_sides(a, b, other.path.name, settings.min_hits)
        clustering = _clustering(this, dataset.labels(), found)
        tables = [s.hits.assign(module=this.modules[s.hits["node"]]) for s, _ in found]
    hits = pd.concat(tables or [pd.DataFrame(columns=_HIT_COLUMNS)], ignore_index=True)
    summaries = [screened.summary | cluster.summary for screened, cluster in found]
    genes = [screened.genes for screened, _ in found]
    attach_lists(hits, genes)
    return MarkerAnalysis(
        hits, summaries, settings.recorded(), genes, clustering, comparison, modules
    )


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


def gene_scores(found: MarkerAnalysis | pd.DataFrame, marker: str | None = None) -> pd.Series:
    """Each gene's own correlation with a marker, as GSEApy's ``prerank`` takes it.

    Parameters
    ----------
    found : DataFrame or MarkerAnalysis
        What `mstknn.screen` or `analyse` returned.
    marker : str, optional
        Which marker, if there are several.

    Returns
    -------
    Series
        By gene, highest first. With no annotation, it is by row.

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> hits = mstknn.screen(study.expression, study.samples, markers="severity", ops="none")
    >>> study.modules[mstknn.markers.gene_scores(hits).index[:5]].tolist()
    [0, 0, 0, 0, 0]
    """
    analysis = found if isinstance(found, MarkerAnalysis) else MarkerAnalysis.of_screen(found)
    name = analysis.gene_list(marker).marker
    return read_scores(next(s for s in analysis.markers if s["marker"] == name)["scores"])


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
    return load_study(settings).markers


def _screen_run(
    run: Run, stored: Study, markers: list[str], job: ScreenJob, settings: AnalyseSettings
) -> list[tuple[Screened, OwnCluster]]:
    if not markers:
        return []
    job = replace(job, ops=run.nodes.numbering.ops)
    dataset = replace(
        stored, expression=as_rows(job.pairs(stored).rows)
    )  # One copy for all markers.
    whole = cache(lambda: whole_dataset(dataset, settings.expression, job.ops))
    threads, found = thread_count(settings.threads), []
    for screened in job.run(dict.fromkeys(markers, dataset), lambda _: whole()):
        ranked, hits, summary = screened.ranked, screened.hits, screened.summary
        if settings.samples is None:
            links = stored_associations(run, summary["marker"], summary["associations"])
            summary["associations"] = other_columns(links, dataset, summary["marker"])
        hits["node"] = nodes = run_ids(run, ranked.ranking.ids[: len(hits)])
        hits["cluster"] = run.labels[nodes]
        cluster = own_cluster(run, ranked, settings.min_hits, settings.max_hits, threads)
        hits["in_own_cluster"] = hits["cluster"] == cluster.summary["cluster"]
        found.append((screened, cluster))
    return found


def _clustering(run: Run, names: list[str], found: list[tuple[Screened, OwnCluster]]) -> Clustering:
    copy = f"{run.path.stem}-again.h5"
    clusters = {screened.summary["marker"]: cluster for screened, cluster in found}
    members = [c.members for c in clusters.values()] or [pd.DataFrame(columns=_HIT_COLUMNS)]
    sizes, counts = np.unique(cluster_sizes(run.labels), return_counts=True)
    return Clustering(
        members=pd.concat([m for m in members if len(m)] or members[:1], ignore_index=True),
        trees={marker: cluster.tree for marker, cluster in clusters.items()},
        features={marker: [names[row] for row in c.rows] for marker, c in clusters.items()},
        sizes=pd.DataFrame({"size": sizes, "clusters": counts}),
        parameters=run.parameters
        | {"markers": run.markers, "nodes": run.nodes.numbering.describe()},
        command=run.command(copy),
        copy=copy,
    )
