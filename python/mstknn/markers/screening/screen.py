"""`screen`: every row and pair of a matrix against each marker."""

from collections.abc import Sequence
from dataclasses import fields
from functools import partial
from typing import Any

import pandas as pd

from mstknn._analysis.recording import recorded
from mstknn._support.errors import InputError
from mstknn._support.notes import each_note_once
from mstknn._support.options import as_list, split_names
from mstknn._support.progress import Monitor
from mstknn._support.resources import thread_count
from mstknn.engine.nodes.ratios import check_ratios
from mstknn.engine.nodes.source import parse_ops
from mstknn.io import Dataset
from mstknn.io.expression.dataset import load_dataset, open_input
from mstknn.io.settings import LoadSettings
from mstknn.markers.screening.job import ScreenJob, optional_sources
from mstknn.markers.screening.settings import ScreenSettings


def screen(
    expression: Any,
    samples: Any = None,
    *,
    markers: str | Sequence[str] | None = (),
    ops: str | Sequence[str] | None = "ratio",
    adjust: str | Sequence[str] | None = (),
    block: str | None = None,
    permutations: int = 1000,
    null: str = "chosen-rows",
    independent: bool = False,
    derived: str | Sequence[str] | None = (),
    min_hits: int = 100,
    max_hits: int = 10_000,
    folds: int = 5,
    gene_sets: Any = None,
    ontology: Any = None,
    seed: int = 0,
    device: str = "auto",
    threads: int | None = None,
    progress: bool = True,
    **input_options: Any,
) -> pd.DataFrame:
    """Rank every row, and every pair of rows, by Spearman's |rho| with each marker.

    Each marker uses all the samples that have it. `expression`, `samples`, `ops`, `device` and the
    input options are as in `mstknn.cluster`.

    Parameters
    ----------
    adjust, block : columns of `samples`
        Covariates to take out of the correlation; a column within whose values to permute.
    permutations
        How many; 0 ranks without testing.
    null, independent, derived
        p-values are withheld for a list of `features`, unless it records that other samples chose
        it, `independent` declares so, or `null="all-rows"` tests against the whole matrix. They
        are also withheld for markers computed from the expression: `derived`, and any jsd_*.
    min_hits, max_hits
        Each marker gets its best `min_hits` and all that are significant, up to `max_hits`.
    folds
        Of the cross-validation of a two-class marker; 0 skips it.
    gene_sets, ontology
        Add a column of the sets that hold both genes of a pair.

    Returns
    -------
    One row a hit, by marker and then best first. `attrs["markers"]` has a summary of each marker.
    `mstknn.markers.report` makes a page of it.
    """
    given = dict(locals())
    settings = ScreenSettings(**{field.name: given[field.name] for field in fields(ScreenSettings)})
    operators, thread_limit = parse_ops(ops), thread_count(threads)
    options = dict(input_options)
    profiles = {name: options.pop(name, None) for name in ("jsd", "keep_profiles")}
    if not split_names(markers) and not profiles["jsd"]:
        raise InputError("Name at least one column of the sample table with --markers.")

    with each_note_once():
        sources = optional_sources(gene_sets, ontology)
        transpose, annotation = options.get("transpose", False), options.get("annotation")
        opened = open_input(expression, samples, transpose=transpose, annotation=annotation)
        genes, monitor = opened.names.annotation, Monitor(progress)
        job = ScreenJob(settings, operators, sources, genes, device, thread_limit, monitor)

        def loaded(**changes: Any) -> Dataset:
            dataset = load_dataset(LoadSettings(opened, **options | changes), settings.needs)
            if "ratio" in operators:
                check_ratios(dataset)
            return dataset

        # Every marker is checked before the first is screened.
        names = split_names(as_list("--markers", markers), opened.table.cells.columns)
        datasets = [loaded(markers=[name]) for name in dict.fromkeys(names)]
        datasets += [loaded(**profiles)] if profiles["jsd"] else []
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
    checked = {"markers": names, "ops": operators or "none", **vars(settings)}
    hits.attrs["settings"] = recorded(given | checked)
    return hits
