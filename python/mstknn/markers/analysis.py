"""The marker analyses of a run: a screen of its nodes, with its modules and clusters."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from mstknn._support.messages import InputError, each_note_once, listing
from mstknn._support.settings import FILE, called_with, takes
from mstknn.clustering.run import Run, opened
from mstknn.genes.lists import attach_lists
from mstknn.markers import page, runs
from mstknn.markers.runs import Clustering
from mstknn.markers.settings import AnalyseSettings
from mstknn.markers.strata import Side, TwoRuns, compare_sides, compared
from mstknn.modules import report as module_report
from mstknn.modules.analysis import ModuleAnalysis, analyse_modules
from mstknn.pages.figures import Axes
from mstknn.pages.page import Finding, Report, Section
from mstknn.pages.result import Result
from mstknn.screening.describing import describe
from mstknn.screening.hits import SharedSets
from mstknn.screening.job import ScreenJob, links_of
from mstknn.screening.page import sections as screen_sections
from mstknn.screening.screen import Screen, gene_sets_of, left_out_of
from mstknn.study.loading import load_study
from mstknn.study.settings import LoadSettings

_NO_HITS = pd.DataFrame(columns=["name", "marker", "rho", "q", "p_family", "left", "right"])


@dataclass(frozen=True, eq=False)
class MarkerAnalysis(Screen):
    """What tracks each marker of a run or of a screen.

    Attributes
    ----------
    hits : DataFrame
        Each marker's ranked list. It is also `table`, unless there are no markers.
    markers : list of dict
        A summary of each marker.
    results
        For each marker, its test, its leading hits and what its figures show.
    settings
        The options of the call.
    left_out
        The ids of the samples that were not used, by the reason.
    scale
        What the values were taken to be.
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

    clustering: Clustering | None = None
    comparison: TwoRuns | None = None
    modules: ModuleAnalysis | None = None

    @property
    def markers(self) -> list[dict[str, Any]]:
        """A summary of each marker."""
        clusters = self.clustering.own if self.clustering else {}
        summaries = {name: cluster.summary() for name, cluster in clusters.items()}
        return [result.summary() | summaries.get(result.name, {}) for result in self.results]

    @property
    def leading(self) -> dict[str, Any]:
        """The summary of the first marker that has significant hits, or else of the first."""
        return max(self.markers, key=lambda summary: bool(summary["significant"]))

    @property
    def table(self) -> pd.DataFrame:
        """The hits or, for a run without markers, the modules."""
        return self.hits if self.results or self.modules is None else self.modules.table

    @property
    def has_modules(self) -> bool:
        """Whether this is of a run that has at least one."""
        return self.modules is not None and not self.modules.table.empty

    def findings(self) -> list[Finding]:
        """What was found, verdict first."""
        found = super().findings()
        if self.modules is not None:
            verdict, *others = module_report.module_findings(self.modules)
            found = [verdict, *found, *others] if self.has_modules else [*found, verdict]
        return [*found, *(compared(self.comparison) if self.comparison else ())]

    def tables_for_terminal(self) -> list[str]:
        """The short tables that the command prints below the findings, the modules first."""
        tables = super().tables_for_terminal()
        if self.modules is not None and self.has_modules:
            tables.insert(0, module_report.describe_modules(self.modules))
        return tables

    def report(self) -> Report:
        """The findings with their tables and figures."""
        clustering, settings = self.clustering, self.settings
        if clustering is None or self.modules is None or not isinstance(settings, AnalyseSettings):
            return super().report()
        source = "the run" if settings.run == FILE else Path(settings.run).name
        sections = [Section("Modules", module_report.module_parts(self.modules))]
        title = f"The modules of {source}"
        if self.results:
            title = f"What tracks the markers in {source}"
            own_clusters = partial(page.own_cluster_parts, clustering, settings.min_hits)
            sections += screen_sections(self, not self.has_modules, own_clusters)
        if self.comparison is not None:
            sections.append(Section("The two runs", page.two_runs(self.comparison, source)))
        is_main = not (self.results or self.has_modules)
        sections.append(Section("Clusters", page.cluster_parts(clustering, is_main), not is_main))

        applied = self.applied() | page.run_settings(clustering)
        report = Report.of(title, self.findings(), sections, settings, self.left_out, applied)
        again = replace(settings, run=clustering.copy).command()
        if clustering.command and again:  # The store itself exists already, so they write another.
            report = replace(report, commands=[clustering.command, again])
            if clustering.folder:
                report = replace(report, working_folder=Path(clustering.folder))
        return report

    def _draw(self, axes: Axes) -> None:
        """The modules against the markers, their map, or else the leading finding."""
        if self.modules is not None and self.has_modules:
            module_report.draw_main(axes, self.modules)
        elif self.results:
            super()._draw(axes)
        else:
            raise InputError("There is nothing to draw: this run has no markers and no modules.")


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
    against = nullcontext() if settings.against is None else opened(settings.against)
    with each_note_once(), opened(settings.run) as run, against as other:
        settings = runs.with_stored_design(run, settings)
        study, gene_sets = runs.study_of(run, settings), gene_sets_of(settings)
        shared = [name for name in study.outcomes if name in run.markers]
        if other and not (shared := [name for name in shared if name in other.markers]):
            raise InputError(
                f"{other.path.name} has none of the markers {listing(study.outcomes)}. "
                "Compare runs that were given the same `markers`."
            )
        # Rows, pairs and modules are one family, so all that is significant shares one 5%.
        job, profiles = ScreenJob(study, run.nodes.numbering.ops, settings), run.module_profiles
        of_modules = job.profile_searches(profiles)
        screened = job.run([*of_modules, *job.searches()])
        links = links_of(list(islice(screened, len(of_modules))), profiles)
        with job.monitor.stage("modules"):
            modules = analyse_modules(run.module_data, run.module_source, study, links, gene_sets)

        tables, results, own, sides = [], [], {}, {}
        for ranked in screened:  # Each marker's matrix is let go, unless it is to be compared.
            name = ranked.name
            stored = runs.stored_associations(run, name) if settings.samples is None else None
            hits, result = describe(ranked, settings, gene_sets, stored)
            hits["node"] = nodes = runs.run_ids(run, hits.index.to_numpy())
            hits["cluster"] = run.labels[nodes]
            if name in run.markers:
                own[name] = runs.own_cluster(run, ranked, settings)
                hits["in_own_cluster"] = hits["cluster"] == own[name].label
                if gene_sets:
                    recipes = ranked.pairs.numbering.recipes(own[name].members.index.to_numpy())
                    own[name].members["gene_sets"] = SharedSets(gene_sets, study).column(recipes)
            if other and name in shared:
                sides[name] = ranked, own[name]
            tables.append(hits.assign(module=run.modules[nodes]))
            results.append(result)
        comparison = _compare(sides, other, settings) if other else None
        scale, clustering = study.scale.spoken, Clustering.of(run, own)
    hits = pd.concat(tables or [_NO_HITS], ignore_index=True)
    attach_lists(hits, [result.genes for result in results])
    screen = hits, results, settings.recorded(), left_out_of(study), scale
    return MarkerAnalysis(*screen, clustering, comparison, modules)


def _compare(sides: dict[str, Side], other: Run, settings: AnalyseSettings) -> TwoRuns:
    untested = replace(settings, permutations=0, folds=0, derived=(), null="chosen-rows")
    job = ScreenJob(runs.study_of(other, untested), other.nodes.numbering.ops, untested)
    screened = job.run([search for search in job.searches() if search.name in sides])
    others = {r.name: (r, runs.own_cluster(other, r, settings)) for r in screened}
    return compare_sides(sides, others, other.path.name, settings.min_hits)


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
    return next(result.gene_scores for result in analysis.results if result.name == name).copy()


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
