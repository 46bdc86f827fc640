"""`screen`: every row and pair of a matrix against each marker."""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import each_note_once
from mstknn._support.options import split_names
from mstknn._support.progress import Monitor
from mstknn._support.resources import thread_count
from mstknn._support.settings import takes
from mstknn.engine.nodes.ratios import check_ratios
from mstknn.io import Dataset
from mstknn.io.expression.dataset import load_dataset, open_input
from mstknn.markers.screening.job import ScreenJob, optional_sources
from mstknn.markers.settings import ScreenSettings


@takes(ScreenSettings)
def screen(settings: ScreenSettings) -> pd.DataFrame:
    """Rank every row, and every pair of rows, against each marker, and test them.

    Each marker uses all the samples that have it.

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
    operators = tuple(settings.ops or ())
    if not split_names(settings.markers) and not settings.jsd:
        raise InputError("Name at least one column of the sample table with `markers`.")

    with each_note_once():
        sources = optional_sources(settings.gene_sets, settings.ontology)
        opened = open_input(
            settings.expression,
            settings.samples,
            transpose=settings.transpose,
            annotation=settings.annotation,
        )
        genes, monitor = opened.names.annotation, Monitor(settings.progress)
        threads = thread_count(settings.threads)
        job = ScreenJob(settings, operators, sources, genes, settings.device, threads, monitor)
        plain = replace(settings, expression=opened, markers=(), jsd=())

        def loaded(**changes: Any) -> Dataset:
            dataset = load_dataset(replace(plain, **changes), settings.needs)
            if "ratio" in operators:
                check_ratios(dataset)
            return dataset

        # Every marker is checked before the first is screened.
        names = split_names(settings.markers, opened.table.cells.columns)
        datasets = [loaded(markers=[name]) for name in dict.fromkeys(names)]
        datasets += [loaded(jsd=settings.jsd)] if settings.jsd else []
        by_marker = {name: dataset for dataset in datasets for name in dataset.markers.columns}
        outcomes = [(dataset, job.outcome(dataset, name)) for name, dataset in by_marker.items()]
        tables, summaries = [], []
        for dataset, outcome in outcomes:
            whole = partial(loaded, markers=[outcome.name], features=None, top=None)
            table, screened = job.run(dataset, outcome, whole)
            tables.append(table)
            summaries.append(screened.summary)

    hits = pd.concat(tables, ignore_index=True)
    hits.attrs["markers"] = summaries
    hits.attrs["settings"] = settings.as_dict()
    return hits
