"""`screen`: every row and pair of a matrix against each marker."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import each_note_once
from mstknn._support.options import split_names
from mstknn._support.progress import Monitor
from mstknn._support.settings import takes
from mstknn.engine.nodes.ratios import check_ratios
from mstknn.genes.lists import attach_lists
from mstknn.screening.checkpoints import Checkpoints
from mstknn.screening.job import ScreenJob
from mstknn.screening.sets import optional_sources
from mstknn.screening.settings import ScreenSettings
from mstknn.study.loading import load_study, open_input
from mstknn.study.markers import marker_columns
from mstknn.study.study import Study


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
    ops = tuple(settings.ops or ())
    if not (split_names(settings.markers) or settings.jsd or settings.survival):
        raise InputError("Name columns of the sample table by `markers` or `survival`.")
    scratch = None if settings.scratch is None else Path(settings.scratch).expanduser()
    if scratch is not None and not scratch.is_dir():
        raise InputError(f"The scratch folder {scratch} does not exist. Create it first.")

    with each_note_once():
        sources = optional_sources(settings.gene_sets, settings.ontology)
        job = ScreenJob(settings, ops, sources, Monitor(settings.progress), Checkpoints(scratch))
        opened = open_input(settings, settings.needs)
        plain = replace(settings, expression=opened, markers=(), jsd=(), survival=())

        def loaded(**changes: Any) -> Study:
            dataset = load_study(replace(plain, **changes), settings.needs)
            check_ratios(dataset, ops)
            return dataset

        columns = marker_columns(list(settings.markers or ()), opened.table)
        wanted: list[dict[str, Any]] = [{"markers": "=".join(filter(None, c))} for c in columns]
        wanted += [{"survival": settings.survival}] * bool(settings.survival)
        wanted += [{"jsd": settings.jsd}] * bool(settings.jsd)
        datasets, asked = {}, {}
        for changes in wanted:
            for name in (dataset := loaded(**changes)).markers.columns:
                datasets[name], asked[name] = dataset, changes
        screened = job.run(datasets, lambda name: loaded(**asked[name], features=None, top=None))
        # Each marker's matrix is let go before the next is read.
        tables, summaries, lists = zip(
            *((s.hits, s.summary, s.genes) for s in screened), strict=True
        )

    hits: pd.DataFrame = pd.concat(tables, ignore_index=True)
    hits.attrs.update(markers=list(summaries), settings=settings.as_dict())
    attach_lists(hits, lists)
    job.checkpoints.remove()
    return hits
