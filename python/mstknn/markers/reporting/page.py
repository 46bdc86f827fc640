"""The report of a run or of a screen: its sections, and the commands that repeat it."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from mstknn._support.settings import FILE
from mstknn.markers.analysis import Clustering, MarkerAnalysis
from mstknn.markers.reporting import figures, findings, overview
from mstknn.markers.reporting.columns import DECIDING, HITS, headed
from mstknn.markers.reporting.findings import Summary, hits_of
from mstknn.markers.reporting.screening import screen_files
from mstknn.markers.settings import AnalyseSettings
from mstknn.markers.strata import TwoRuns
from mstknn.modules.report import module_parts
from mstknn.pages.page import Caution, Figure, Part, Report, Section, Table, file_names

SHOWN_HITS, SHOWN_GROUPS, SHOWN_MEMBERS = 25, 10, 50


def analysis_report(analysis: MarkerAnalysis) -> Report:
    names = file_names(summary["marker"] for summary in analysis.markers)
    sections = [
        Section(summary["marker"], list(_marker(analysis, summary, name)))
        for summary, name in zip(analysis.markers, names, strict=True)
    ]
    if analysis.markers:
        sections.append(Section("Across markers", list(_across(analysis))))
    if analysis.modules is not None:
        sections.insert(0, Section("Modules", list(module_parts(analysis.modules))))
    clustering, settings = analysis.clustering, analysis.settings
    source = settings.run if isinstance(settings, AnalyseSettings) else settings.expression
    source = "the matrix" if source == FILE else Path(source).name
    if analysis.comparison is not None:
        sections.append(Section("The two runs", _two_runs(analysis.comparison, source)))
    if clustering is not None:
        sections.append(Section("Cluster sizes", _sizes(clustering, analysis)))
    title = f"The modules of {source}"
    if analysis.markers:
        files, title = screen_files(analysis), f"What tracks the markers in {source}"
        if clustering is not None:
            files.append(Table("members", clustering.members, "The markers' own clusters.", rows=0))
        sections.append(Section("Files", files))
    return Report(title, findings.findings(analysis), sections, *_repetition(analysis))


def _marker(analysis: MarkerAnalysis, summary: Summary, file: str) -> Iterator[Part]:
    name, hits = summary["marker"], hits_of(analysis.hits, summary)
    listed = min(analysis.settings.min_hits, len(hits))
    distinct = hits_of(analysis.distinct, summary)
    coded = f" Signs follow the coding {summary['coding']}." * bool(summary["coding"])
    caption = (
        "Distinct findings: the best that share no row. A row stands for the pairs that do no "
        f"better than it does.{coded}"
    )
    yield Table(None, distinct, caption, headed(distinct, DECIDING), part_of="distinct")
    yield from findings.against_chance(summary, analysis.settings)
    yield from findings.accuracy(summary)

    caption = f"The leading finding against {name}"
    if summary["survival"]:
        caption = (
            "Kaplan-Meier curves with 95% intervals, for the samples below and above the median of "
            "the leading finding"
        )
    caption += ", and then each of its two parts." if len(summary["example"]) > 1 else "."
    if analysis.settings.adjust:
        caption += " The correlation rho is adjusted, and what is drawn is not."
    is_main = summary is analysis.leading and not analysis.has_modules
    yield Figure(f"{file}-pair", figures.pair_figure(summary), caption, is_main)

    yield from findings.about_the_list(summary, hits, listed)
    caption = f"The whole ranked list, strongest first.{coded}"
    yield Table(None, hits, caption, headed(hits, HITS), SHOWN_HITS, "hits")
    groups = hits_of(analysis.groups, summary).drop(columns="marker")
    by = "cluster" if analysis.clustering else "the row that they share"
    caption = f"The same hits grouped by {by}. Those of a group say much the same thing."
    yield Table(None, groups, caption, headed(groups), SHOWN_GROUPS, "groups")
    if "gene_sets" in hits and len(sharing := hits[hits["gene_sets"] != ""]):
        caption = "The hits whose two genes are in one gene set."
        columns = headed(sharing, ["name", "significant", "rho", "gain", "gene_sets"])
        yield Table(None, sharing, caption, columns, SHOWN_GROUPS, "hits")
    if summary["null_counts"]:
        caption = (
            f"How many {findings.kind_of_nodes(summary)} reach each |rho|, with {name} and on "
            f"average with {summary['permutations']:,} shuffles of it. Where the lines meet, "
            "the hits are chance."
        )
        yield Figure(f"{file}-null", figures.null_figure(summary), caption)

    if analysis.clustering is None:
        return
    yield findings.about_the_cluster(summary, listed)
    tree = analysis.clustering.trees[name]
    whole = len(tree) == 1 + summary["cluster_members"] + len(summary["cluster_markers"])
    part = "" if whole else f", as far as the {len(tree)} nodes fewest steps from it"
    caption = (
        f"The cluster of {name} as its spanning tree{part}. Hexagons are markers. Red nodes rise "
        "with the marker and blue ones fall, with their rho in brackets."
    )
    yield Figure(f"{file}-tree", figures.tree_figure(tree), caption)
    members = hits_of(analysis.clustering.members, summary)
    caption = "The cluster's members, with their place in the ranked list."
    yield Table(None, members, caption, headed(members, HITS), SHOWN_MEMBERS, "members")


def _across(analysis: MarkerAnalysis) -> Iterator[Part]:
    caption = "How each marker goes with the other columns of the sample table, as rho."
    yield Table("associations", analysis.associations, caption, headed(analysis.associations))
    if len(analysis.markers) < 2:
        return
    listed = analysis.settings.min_hits
    caption = (
        f"Robust rows: those that occur, alone or in a pair, with two or more markers. Hits counts "
        f"how often they do among the markers' best {listed:,}."
    )
    yield Table("robust", analysis.robust, caption, headed(analysis.robust), SHOWN_HITS)
    panels: dict[str, Any] = {f"In the best {listed:,}": analysis.features}
    if analysis.clustering is not None:
        panels["In the clusters"] = analysis.clustering.features
    caption = (
        "How many rows belong to exactly the markers dotted under each bar, for the "
        f"{overview.MOST_COMBINATIONS} commonest combinations at most."
    )
    yield Figure("overlap", overview.overlap_figure(panels), caption)


def _two_runs(comparison: TwoRuns, source: str) -> list[Part]:
    caution = (
        "The best of one run owe part of their strength to luck, so they are weaker in any other "
        "samples, and two small groups seldom share a list. That alone does not show that the "
        "groups differ, and no difference here has been tested."
    )
    nodes, summary = comparison.nodes, comparison.summary
    figure = overview.comparison_figure(nodes, source, comparison.other)
    counts = "samples", "samples_other", "shared_best", "measured_in_other", "same_sign"
    compared = headed(summary, ["marker", *counts, "median_rho", "median_rho_other"])
    return [
        Caution(caution),
        Table("comparison-summary", summary, f"This run beside {comparison.other}.", compared),
        Figure("comparison", figure, "Nodes on the diagonal do as well in both runs."),
        Table("comparison", nodes, "The best hits and cluster members of either.", headed(nodes)),
    ]


def _sizes(clustering: Clustering, analysis: MarkerAnalysis) -> list[Part]:
    sizes, is_main = clustering.sizes, not (analysis.markers or analysis.has_modules)
    text = (
        f"The run has {clustering.parameters['nodes']}. They fall into "
        f"{sizes['clusters'].sum():,} clusters, of {sizes['size'].min():,} to "
        f"{sizes['size'].max():,} nodes."
    )
    return [
        text,
        Figure("sizes", overview.sizes_figure(sizes), "The clusters by size.", is_main),
        Table("sizes", sizes, "How many clusters there are of each size.", rows=0),
    ]


def _repetition(analysis: MarkerAnalysis) -> tuple[list[str], dict[str, Any]]:
    """The commands, and the settings with those of the run."""
    ids = (id_ for summary in analysis.markers for id_ in summary["sample_ids"])
    settings = analysis.settings.as_dict() | {"samples used": list(dict.fromkeys(ids))}
    commands = [analysis.settings.command()]
    if (clustering := analysis.clustering) is not None:
        assert isinstance(analysis.settings, AnalyseSettings)
        if clustering.command:  # The store itself exists already, so they write another.
            again = replace(analysis.settings, run=clustering.copy)
            commands = [clustering.command, again.command()]
        run = clustering.parameters
        settings |= {name: run[name] for name in ("metric", "signed", "k", "split_above")}
        settings |= {"min_size": run["min_size"], "neighbours": run["q"]}
        profiles = run.get("origin", {}).get("profiles", {})
        settings |= {f"profile of {name}": ids for name, ids in profiles.items()}
    return list(filter(None, commands)), settings
