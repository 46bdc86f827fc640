"""A run's input, as the screen's passes take it."""

from dataclasses import replace
from typing import Any

import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import listing
from mstknn.engine.nodes.ratios import check_ratios
from mstknn.engine.run import Run
from mstknn.io import Annotation, Dataset, read_annotation
from mstknn.io.expression.dataset import Origin, load_dataset, open_input
from mstknn.io.expression.markers import choose_samples
from mstknn.io.expression.matrix import Axis, Matrix, given_id
from mstknn.io.expression.naming import readings, with_symbols
from mstknn.io.expression.rows import ArrayRows
from mstknn.io.expression.samples import SampleSource, match_samples
from mstknn.io.settings import LoadSettings
from mstknn.io.text.tables import Table

_CLEANING = ("min_count", "transform", "pseudocount", "missing")


def stored_dataset(
    run: Run, samples: SampleSource, annotation: Annotation | None, needs: list[str]
) -> tuple[Dataset, Annotation | None]:
    """The run's rows on the samples that have all `needs`, and what gives the rows' genes.

    `samples` adds columns, and `annotation` names the rows anew.
    """
    store, settings, source = run.store, run.parameters["input"], run.path.name
    names = ids = store.texts("input/feature_names") or None
    if names and settings.get("annotation"):
        ids, genes = store.texts("input/feature_ids"), store.texts("input/feature_genes")
        if not ids:
            ids, genes = _taken_apart(names, annotation)
        known = pd.DataFrame({"probe": list(map(given_id, ids)), "symbol": genes})
        own = replace(read_annotation(known), source=source) if any(genes) else None
    else:
        own = None
    if annotation is not None:
        if ids is None:
            raise InputError(f"`annotation` needs named rows, and {source} has no names.")
        given = list(map(given_id, ids))
        names = with_symbols(ids, given, annotation.translate(given), source)

    markers = pd.DataFrame(run.nodes.markers.T, pd.Index(run.sample_ids), pd.Index(run.markers))
    table = _sample_table(run, samples, markers)
    if needs and samples is None:
        raise InputError(
            f"{source} holds only its markers. Give the table with {listing(needs)} by `samples`."
        )
    dataset = Dataset(
        rows=run.nodes.base,
        feature_names=names,
        feature_ids=ids,
        source_rows=None if names else store.file["input/source_rows"][:],
        sample_ids=run.sample_ids,
        markers=markers,
        samples=table.cells,
        source=source,
        settings=settings,
        origin=Origin(**run.parameters.get("origin", {})),
    )
    if needs:
        dataset = dataset.on(choose_samples(table, run.markers, [], needs)[0].index)
    return dataset, annotation or own


def whole_dataset(dataset: Dataset, expression: Any, ops: tuple[str, ...]) -> Dataset:
    """The matrix that a run's rows were chosen from, on its samples and cleaned as they were."""
    if expression is None:
        raise InputError(
            f'`null="all-rows"` needs the matrix that the rows of {dataset.source} were chosen '
            "from. Give it by `expression`."
        )
    wanted = pd.DataFrame({"sample": dataset.sample_ids, "in the run": 1.0})
    opened = open_input(expression, wanted)
    source, cleaning = opened.matrix.source, {name: dataset.settings[name] for name in _CLEANING}
    whole = load_dataset(LoadSettings(opened, **cleaning), ["in the run"])
    lacking = set(dataset.sample_ids) - set(whole.sample_ids)
    lacking |= set(dataset.feature_ids or ()) - set(opened.names.ids or ())
    if lacking:
        raise InputError(
            f"{source} lacks {listing(sorted(lacking))}, which {dataset.source} has. "
            "Give the matrix that was clustered."
        )
    if "ratio" in ops:
        check_ratios(whole)
    return whole.on(pd.Index(dataset.sample_ids))


def _sample_table(run: Run, samples: SampleSource, markers: pd.DataFrame) -> Table:
    """The markers, as they were clustered, and the other columns of `samples`."""
    axis = Axis(run.sample_ids)
    matrix = Matrix(ArrayRows(run.nodes.markers), run.path.name, samples=axis)
    table = match_samples(matrix, samples, None)[1]
    others = table.cells.loc[:, ~table.cells.columns.isin(run.markers)]
    return replace(table, cells=pd.concat([markers, others], axis=1))


def _taken_apart(names: list[str], annotation: Annotation | None) -> tuple[list[str], list[str]]:
    """Ids and symbols, for a store that holds only names of the form SYMBOL.id."""
    probes = set() if annotation is None else set(annotation.table["probe"])
    ids, symbols = [], []
    for name in names:
        ways = [("", name), *readings(name)]
        symbol, id_ = next((way for way in ways if given_id(way[1]) in probes), ways[-1])
        ids.append(id_)
        symbols.append(symbol)
    return (ids if len(set(ids)) == len(ids) else names), symbols
