"""A run's input, as the screen's passes take it."""

from dataclasses import replace
from typing import Any

import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import listing
from mstknn.clustering.run import Run
from mstknn.engine.nodes.ratios import check_ratios
from mstknn.io import Annotation
from mstknn.io.expression.matrix import given_id
from mstknn.io.expression.naming import with_symbols
from mstknn.io.expression.samples import SampleSource, sample_table
from mstknn.io.settings import Layout
from mstknn.study.loading import load_study, open_input
from mstknn.study.markers import choose_samples
from mstknn.study.settings import Cleaning, LoadSettings
from mstknn.study.study import Origin, Study


def stored_dataset(
    run: Run, samples: SampleSource, annotation: Annotation | None, needs: list[str]
) -> Study:
    """The run's rows on the samples that have all `needs`.

    `samples` adds columns, and `annotation` names the rows anew.
    """
    source, source_rows = run.path.name, run.store.source_rows()
    names, ids = (run.row_names, run.row_ids) if source_rows is None else (None, None)
    if annotation is not None:
        if ids is None:
            raise InputError(f"`annotation` needs named rows, and {source} has no names.")
        given = list(map(given_id, ids))
        names = with_symbols(ids, given, annotation.translate(given), source)
    if needs and samples is None:
        raise InputError(
            f"{source} holds only its markers. Give the table with {listing(needs)} by `samples`."
        )

    markers = pd.DataFrame(run.nodes.markers.T, pd.Index(run.sample_ids), pd.Index(run.markers))
    table = sample_table(run.sample_ids, source, samples)
    others = table.cells.loc[:, ~table.cells.columns.isin(run.markers)]
    table = replace(table, cells=pd.concat([markers, others], axis=1))
    dataset = Study(
        expression=run.nodes.base,
        feature_names=names,
        feature_ids=ids,
        source_rows=source_rows,
        sample_ids=run.sample_ids,
        markers=markers,
        samples=table.cells,
        source=source,
        settings=run.parameters["input"],
        origin=Origin(**run.parameters.get("origin", {})),
        survival=run.survival,
        annotation=annotation or run.annotation,
    )
    return dataset.on(choose_samples(table, [], [], needs)[0].index) if needs else dataset


def stored_associations(run: Run, marker: str, fresh: list[dict]) -> list[dict]:
    """Those that the store recorded, or else `fresh`, which are with its other markers alone."""
    if not (stored := run.parameters.get("associations")):
        return fresh
    # Release 0.2.0 coded classes by the alphabet, and did not record which columns were classes.
    unsigned = {"coding": "sign not recorded"}
    known = {link["column"]: link for link in fresh}
    return [
        known.get(link["column"])
        or (link if "coding" in link else link | unsigned | {"rho": abs(link["rho"])})
        for link in stored[marker]
    ]


def whole_dataset(dataset: Study, expression: Any, ops: tuple[str, ...]) -> Study:
    """The matrix that a run's rows were chosen from, on its samples and cleaned as they were."""
    if expression is None:
        raise InputError(
            f'`null="all-rows"` needs the matrix that the rows of {dataset.source} were chosen '
            "from. Give it by `expression`."
        )
    wanted = pd.DataFrame({"sample": dataset.sample_ids, "in the run": 1.0})
    names = [name for group in (Cleaning, Layout) for name, *_ in group.options()]
    applied = {name: dataset.settings[name] for name in names if name in dataset.settings}
    loading = LoadSettings(expression, wanted, **applied)
    opened = open_input(loading)
    source = opened.matrix.source
    whole = load_study(replace(loading, expression=opened), ["in the run"])
    lacking = set(dataset.sample_ids) - set(whole.sample_ids)
    lacking |= set(dataset.feature_ids or ()) - set(opened.names.ids or ())
    if lacking:
        raise InputError(
            f"{source} lacks {listing(sorted(lacking))}, which {dataset.source} has. "
            "Give the matrix that was clustered."
        )
    check_ratios(whole, ops)
    return whole.on(pd.Index(dataset.sample_ids))
