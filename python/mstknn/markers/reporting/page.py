"""The report of a run or of a screen: its sections, and the commands that repeat it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from mstknn._support.settings import FILE
from mstknn.markers.analysis import Clustering, MarkerAnalysis
from mstknn.markers.clusters import extremes
from mstknn.markers.reporting import figures, findings, overview
from mstknn.markers.reporting.findings import Summary, hits_of
from mstknn.markers.reporting.screening import screen_files
from mstknn.markers.settings import AnalyseSettings
from mstknn.markers.strata import TwoRuns
from mstknn.pages.page import Caution, Figure, Part, Report, Section, Table, file_names

SHOWN_HITS, SHOWN_MEMBERS = 100, 50
_COLUMNS = (
    *("name", "rho", "q", "p_family", "place", "rho_left", "rho_right", "gain", "copies_part"),
    *("loo_min", "loo_max", "auc", "cluster", "in_own_cluster", "gene_sets"),
)
_GLOSSARY = (
    "A node is a row of the matrix or a pair of rows: their ratio A/B, sum A+B, difference A-B or "
    "product A*B. rho is Spearman's correlation with the marker.",
    "q is the share of false discoveries expected among the hits that are at least as strong. "
    "p_family is the chance that any node at all does as well with a shuffled marker. A hit counts "
    "as more than chance if either is at most 0.05. Each marker is tested on its own.",
    "rho_left and rho_right are those of a pair's parts, and gain is how much stronger the pair is "
    "than its better part. A pair that copies_part is that part in disguise. loo_min and loo_max "
    "are the range of rho as each sample is left out in turn. auc is the chance that a case lies "
    "above a control.",
)


def analysis_report(analysis: MarkerAnalysis) -> Report:
    names = file_names(summary["marker"] for summary in analysis.markers)
    sections = [
        Section(summary["marker"], list(_marker(analysis, summary, name)))
        for summary, name in zip(analysis.markers, names, strict=True)
    ]
    sections.append(Section("Across markers", list(_across(analysis))))
    clustering, settings = analysis.clustering, analysis.settings
    source = settings.run if isinstance(settings, AnalyseSettings) else settings.expression
    source = "the matrix" if source == FILE else Path(source).name
    if analysis.comparison is not None:
        sections.append(Section("The two runs", _two_runs(analysis.comparison, source)))
    files = screen_files(analysis.hits, analysis.markers)
    files.append(Table("groups", analysis.groups, "The hits in their groups.", rows=0))
    if clustering is not None:
        sections.append(Section("Cluster sizes", _sizes(clustering)))
        files.append(Table("members", clustering.members, "The markers' own clusters.", rows=0))
    sections += [Section("Files", files), Section("Reading the tables", _GLOSSARY)]
    title = f"What tracks the markers in {source}"
    return Report(title, findings.findings(analysis), sections, *_repetition(analysis))


def _marker(analysis: MarkerAnalysis, summary: Summary, file: str) -> Iterator[Part]:
    name, hits = summary["marker"], hits_of(analysis.hits, summary)
    listed = min(analysis.settings.min_hits, len(hits))
    yield findings.verdict(summary, hits, analysis.settings)
    yield from findings.about_the_list(summary, hits, listed)
    yield Table(None, hits, "The ranked list, strongest first.", _filled(hits), SHOWN_HITS)
    groups = hits_of(analysis.groups, summary).drop(columns="marker").dropna(axis=1, how="all")
    by = "cluster" if analysis.clustering else "the row that they share"
    caption = f"The same hits grouped by {by}. Those of a group say much the same thing."
    yield Table(None, groups, caption, rows=SHOWN_HITS)
    if "gene_sets" in hits and (sharing := hits["gene_sets"] != "").any():
        caption = "The hits whose two genes are in one gene set."
        yield Table(None, hits[sharing], caption, ["name", "rho", "gain", "gene_sets"], SHOWN_HITS)

    caption = f"The best hit against {name}."
    if len(summary["example"]) > 1:
        caption = f"A leading pair against {name}, and then each of its two parts."
    if analysis.settings.adjust:
        caption += " rho is adjusted, and the points are not."
    yield Figure(f"{file}-pair", figures.pair_figure(summary), caption)
    if summary["null_counts"]:
        caption = (
            f"How many nodes reach each |rho|, with {name} and on average with "
            f"{summary['permutations']:,} shuffles of it. Where the lines meet, "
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
    if len(members) > SHOWN_MEMBERS:
        members = members.iloc[extremes(members["rho"].to_numpy(), SHOWN_MEMBERS)]
        caption += f" These are the {SHOWN_MEMBERS // 2} with the highest rho and the lowest."
    yield Table(None, members, caption, _filled(members))


def _filled(table: pd.DataFrame) -> list[str]:
    present = (name for name in _COLUMNS if name in table)
    return [name for name in present if (table[name].dropna().astype(str) != "").any()]


def _across(analysis: MarkerAnalysis) -> Iterator[Part]:
    caption = "How each marker goes with the other columns of the sample table, as rho."
    yield Table("associations", analysis.associations, caption)
    if len(analysis.markers) < 2:
        return
    listed = analysis.settings.min_hits
    caption = (
        f"Robust rows: those that occur, alone or in a pair, with two or more markers. hits counts "
        f"how often they do among the markers' best {listed:,}."
    )
    yield Table("robust", analysis.robust, caption)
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
    figure = overview.comparison_figure(comparison.nodes, source, comparison.other)
    return [
        Caution(caution),
        Table("comparison-summary", comparison.summary, f"This run beside {comparison.other}."),
        Figure("comparison", figure, "Nodes on the diagonal do as well in both runs."),
        Table("comparison", comparison.nodes, "The best hits and cluster members of either run."),
    ]


def _sizes(clustering: Clustering) -> list[Part]:
    sizes = clustering.sizes
    text = (
        f"The run has {clustering.parameters['nodes']}. They fall into "
        f"{sizes['clusters'].sum():,} clusters, of {sizes['size'].min():,} to "
        f"{sizes['size'].max():,} nodes."
    )
    return [
        text,
        Figure("sizes", overview.sizes_figure(sizes), "The clusters by size."),
        Table("sizes", sizes, "How many clusters there are of each size.", rows=0),
    ]


def _repetition(analysis: MarkerAnalysis) -> tuple[list[str], dict[str, Any]]:
    """The command, and the settings with those of the run."""
    ids = (id_ for summary in analysis.markers for id_ in summary["sample_ids"])
    settings = analysis.settings.as_dict() | {"samples used": list(dict.fromkeys(ids))}
    if analysis.clustering is not None:
        run = analysis.clustering.parameters
        settings |= {name: run[name] for name in ("metric", "signed", "k", "split_above")}
        settings |= {"min_size": run["min_size"], "neighbours": run["q"]}
        profiles = run.get("origin", {}).get("profiles", {})
        settings |= {f"profile of {name}": ids for name, ids in profiles.items()}
    return list(filter(None, [analysis.settings.command()])), settings
