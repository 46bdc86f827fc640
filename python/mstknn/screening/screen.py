"""`screen`: every row and pair of a matrix against each marker."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError, each_note_once
from mstknn._support.options import split_names
from mstknn._support.paths import scratch_folder
from mstknn._support.settings import FILE, takes
from mstknn.genes.lists import GeneList, NamesGenes, attach_lists
from mstknn.genes.terms import load_sources
from mstknn.io import GeneSets
from mstknn.pages.figures import Axes
from mstknn.pages.page import Finding, Report
from mstknn.pages.result import Result
from mstknn.screening import findings, page
from mstknn.screening.describing import describe
from mstknn.screening.figures import draw_node
from mstknn.screening.job import ScreenJob
from mstknn.screening.passes import Checkpoints
from mstknn.screening.result import ScreenData
from mstknn.screening.settings import ScreenSettings
from mstknn.study.loading import load_study, with_earlier_design
from mstknn.study.settings import Knowledge
from mstknn.study.study import Study


@dataclass(frozen=True, eq=False)
class Screen(ScreenData, Result, NamesGenes):
    """What a screen found. The table that `mstknn.screen` returns is a view of one."""

    @classmethod
    def of_screen(cls, hits: pd.DataFrame) -> Self:
        """The result behind a table that `mstknn.screen` returned, or behind some of its rows."""
        if not isinstance(summaries := hits.attrs.get("markers"), _Summaries):
            raise InputError("This table has no record of a screen. Give what screen returned.")
        whole, present = summaries.screen, set(hits["marker"])
        if not (results := [result for result in whole.results if result.name in present]):
            raise InputError("This table has no hits left.")
        return cls(pd.DataFrame(hits), results, whole.settings, whole.left_out, whole.scale)

    @property
    def table(self) -> pd.DataFrame:
        """The hits."""
        return self.hits

    def gene_lists(self) -> Sequence[GeneList]:
        """For each marker, the rows of its hits with what they were chosen from."""
        return self.genes

    def findings(self) -> list[Finding]:
        """What was found: a verdict for each marker, and then what bears on them all."""
        return findings.findings(self)

    def summary(self) -> str:
        """The findings, and then each marker's leading hits, as the command prints them."""
        return "\n\n".join([super().summary(), *self.tables_for_terminal()])

    def tables_for_terminal(self) -> list[str]:
        return [findings.for_terminal(result, self) for result in self.results]

    def report(self) -> Report:
        """The findings with their tables and figures."""
        source = self.settings.as_dict()["expression"]
        matrix = "the matrix" if source == FILE else Path(source).name
        title, sections = f"What tracks the markers in {matrix}", page.sections(self, has_main=True)
        applied = self.applied()
        return Report.of(title, self.findings(), sections, self.settings, self.left_out, applied)

    def applied(self) -> dict[str, Any]:
        """What the call settled itself, for the page's settings."""
        ids = (id_ for result in self.results for id_ in result.sample_ids)
        return {"scale of the values used": self.scale, "samples used": list(dict.fromkeys(ids))}

    def _draw(self, axes: Axes) -> None:
        result = self.leading_result
        draw_node(axes, result.outcome, result.drawn[0], result.time_name)


class _Summaries(list[dict[str, Any]]):
    """A table's `attrs["markers"]`, which are fit for JSON, and lead back to their screen."""

    screen: Screen

    def __deepcopy__(self, _: object) -> Self:
        return self  # pandas copies a table's attrs at every step.


@takes(ScreenSettings)
def screen(settings: ScreenSettings) -> pd.DataFrame:
    """Rank every row, and every pair of rows, against each marker, and test them.

    Each marker uses all the samples that have it, and one correction covers all markers.

    Returns
    -------
    DataFrame
        A row for each hit, by marker and then best first. ``attrs["markers"]`` has a summary of
        each marker, and ``mstknn.markers.report`` makes a page of the table.

    Examples
    --------
    >>> study = mstknn.datasets.demo(genes=60)
    >>> hits = mstknn.screen(study.expression, study.samples, markers="severity")
    >>> set(hits["name"][:5]) == {f"{a}/{b}" for a, b in study.pairs}
    True
    """
    settings = with_earlier_design(settings)
    found = run_screen(settings)
    view, summaries = pd.DataFrame(found.hits), _Summaries(found.markers)
    summaries.screen = found
    view.attrs.update(markers=summaries, settings=settings.as_dict())
    attach_lists(view, found.genes)
    return view


def run_screen(settings: ScreenSettings) -> Screen:
    """Load the study, pass over all nodes with each marker, and describe what was found."""
    if not (split_names(settings.markers) or settings.jsd or settings.survival):
        raise InputError("Name columns of the sample table by `markers` or `survival`.")
    ops, checkpoints = tuple(settings.ops or ()), Checkpoints(scratch_folder(settings.scratch))
    with each_note_once():
        gene_sets = gene_sets_of(settings)
        study = _load(settings).for_operators(ops)
        job = ScreenJob(study, ops, settings, checkpoints)
        # Each marker's matrix is let go before the next is read.
        described = [describe(ranked, settings, gene_sets) for ranked in job.run(job.searches())]
    checkpoints.remove()
    tables, results = zip(*described, strict=True)
    hits = pd.concat(tables, ignore_index=True)
    return Screen(hits, results, settings.recorded(), left_out_of(study), study.scale.spoken)


def gene_sets_of(settings: Knowledge) -> list[GeneSets]:
    if settings.gene_sets is None and settings.ontology is None:
        return []
    return load_sources(settings.gene_sets, settings.ontology)


def left_out_of(study: Study) -> dict[str, list[str]]:
    """The ids of the samples that some marker does not use, by the reason."""
    left_out = dict(study.left_out)
    for name, outcome in study.outcomes.items():
        if len(lacking := study.samples.index[np.isnan(outcome.values)]):
            why = f"formed the profile of {name}" if name in study.origin.profiles else f"no {name}"
            left_out[f"{why}; the other markers use them"] = list(lacking)
    return left_out


def _load(settings: ScreenSettings) -> Study:
    """A sample that lacks one marker, or that forms a profile, stays for the others."""
    others = len(split_names(settings.markers)) + bool(settings.survival)
    if not (settings.jsd and others) or settings.keep_profiles:
        return load_study(settings, keep_incomplete=others + bool(settings.jsd) > 1)
    study = load_study(replace(settings, keep_profiles=True), keep_incomplete=True)
    markers, profiles = study.markers.copy(), study.origin.profiles
    profiled = markers.index.isin([id_ for ids in profiles.values() for id_ in ids])
    markers.loc[profiled, list(profiles)] = np.nan
    return replace(study, markers=markers)
