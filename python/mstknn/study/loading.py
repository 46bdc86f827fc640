"""`load`: from what the user has to the matrix that every analysis starts from."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import counted, note
from mstknn._support.options import as_list
from mstknn._support.paths import FilePath
from mstknn._support.settings import Settings, takes
from mstknn.io.expression.matrix import Matrix
from mstknn.io.expression.naming import RowNames
from mstknn.io.expression.opening import open_study
from mstknn.io.expression.rows import ChosenRows, MappedRows, Rows, count_true, row_numbers
from mstknn.io.knowledge.annotation import read_annotation
from mstknn.io.settings import Layout
from mstknn.io.text.cells import folded
from mstknn.io.text.lists import choosing_samples
from mstknn.io.text.tables import Table
from mstknn.study import profiles
from mstknn.study.choice import counted_rows, listed_rows, top_rows
from mstknn.study.cleaning import check_finite, handle_missing
from mstknn.study.markers import choose_samples
from mstknn.study.outcome_rows import outcome_rows
from mstknn.study.scales import (
    Transform,
    note_second_log,
    note_uneven_depth,
)
from mstknn.study.settings import Cleaning, LoadSettings, StudySettings
from mstknn.study.study import Origin, Study, _columns
from mstknn.study.survival import (
    log_rank_scores,
    read_survival,
    refuse_censored,
    survival_columns,
    without_unknown,
)

_MAX_ROWS = 2**31 - 1


@takes(StudySettings)
def read_study(settings: StudySettings) -> Study:
    """Read a whole study into memory, without cleaning or transforming it.

    Returns
    -------
    Study

    Examples
    --------
    >>> mstknn.datasets.demo().expression.to_csv("expression.csv")
    >>> study = mstknn.read_study("expression.csv", columns=["S01", "S02"])
    >>> list(study.expression.columns)
    ['S01', 'S02']
    """
    matrix, table = open_study(settings.path, settings.samples, settings.part(Layout), details=True)
    ids, values = matrix.feature_ids(), matrix.rows.read(0, matrix.rows.shape[0])
    genes = pd.DataFrame(index=range(len(values))) if ids is None else matrix.features.table(ids)
    expression = pd.DataFrame(values, index=genes.index, columns=table.cells.index, copy=False)
    return Study(expression, table.cells, genes)


@dataclass(frozen=True)
class Opened:
    """An input that has been parsed and matched. `load` takes it, and parses nothing again."""

    matrix: Matrix
    table: Table
    names: RowNames
    outcomes: frozenset[int] = frozenset()  # Rows that repeat a marker, label or covariate.


def open_input(given: Settings, needs: Sequence[str] = ()) -> Opened:
    """The first step of `load_study`, for a job that loads one input in several ways.

    No row that repeats one of the markers or `needs` given here is a feature in any of those.
    """
    options = given.part(LoadSettings)
    if not isinstance(opened := options.expression, Opened):
        matrix, table = open_study(options.expression, options.samples, options.part(Layout))
        if (height := matrix.rows.shape[0]) > _MAX_ROWS:
            raise InputError(
                f"There are {height:,} rows in {matrix.source}; the limit is {_MAX_ROWS:,}."
            )
        genes = None if options.annotation is None else read_annotation(options.annotation)
        opened = Opened(matrix, table, RowNames(matrix, genes))
    used = [*(options.markers or ()), *(options.survival or ()), *needs]
    table, rows = outcome_rows(opened.matrix, opened.table, used, opened.outcomes)
    return replace(opened, table=table, outcomes=rows)


@takes(LoadSettings)
def load(settings: LoadSettings) -> Study:
    """Read, match, clean, transform and choose, in that order. This is what every verb does.

    An array is neither changed nor copied: `Study.rows` cleans each block as it is read.

    Returns
    -------
    Study

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> dataset = mstknn.io.load(
    ...     study.expression, study.samples, markers="group", survival="months,died", top=10
    ... )
    >>> dataset.rows.shape, list(dataset.markers)
    ((10, 40), ['group', 'survival'])
    """
    return load_study(settings)


def load_study(given: Settings, needs: Sequence[str] = ()) -> Study:
    """`load`, for any settings that hold its options.

    `needs` names further columns that a sample must have a value in, such as covariates.
    """
    options = given.part(LoadSettings)
    samples, features, keep_profiles = options.samples, options.features, options.keep_profiles
    settings: dict[str, Any] = {
        "where": list(options.where or ()),
        "transpose": options.transpose,
        "annotation": None,
        "features": _recorded(features),
        "top": options.top,
        **options.part(Cleaning).as_dict(),
    }
    settings |= {name: value for name, value in options.part(Layout).as_dict().items() if value}
    conditions = list(options.jsd or ())
    if conditions:
        settings |= {"jsd": conditions, "keep_profiles": bool(keep_profiles)}
    opened = open_input(options, needs)
    table, names, source = opened.table, opened.names, opened.matrix.source
    settings["annotation"] = names.annotation and names.annotation.source

    groups = profiles.profile_groups(table, conditions, settings["where"])
    profiled = groups.index[groups.any(axis=1)]
    if timed := survival_columns(options.survival, table):
        table = without_unknown(table, timed[1])
    used, marker_values, settings["classes"] = choose_samples(
        table,
        list(options.markers or ()),
        settings["where"],
        [*needs, *timed],
        [] if keep_profiles else list(profiled),
    )
    for name in marker_values.columns.intersection(used.columns):
        refuse_censored(name, used, table.source)
    survival = read_survival(table, used.index, *timed) if timed else None
    if survival is not None:
        name = "survival" if "survival" not in map(folded, used.columns) else f"survival_{timed[1]}"
        marker_values[name] = log_rank_scores(survival)
        settings["survival"] = {"marker": name, "time": timed[0], "event": timed[1]}

    # Profiles and the samples measured against them must have the same rows, cleaned alike.
    read = groups.index[groups.index.isin([*used.index, *profiled])]
    rows = _columns(opened.matrix.rows, groups.index, read)
    wanted = np.ones(rows.shape[0], bool)
    if features is not None:
        wanted = listed_rows(features, names.aliases(), len(wanted), source)
    measured = np.ones_like(wanted)
    measured[list(opened.outcomes)] = False
    untransformed = _some(rows, measured)
    wanted &= measured
    note_second_log(untransformed, settings["transform"], source)
    if needs or marker_values.shape[1]:
        note_uneven_depth(untransformed, settings["transform"], source)
    rows = _clean_and_choose(rows, wanted, measured, names, list(read), source, settings)
    kept = None if wanted.all() else row_numbers(wanted)
    if kept is not None:
        rows = ChosenRows(rows, kept)

    origin = Origin(
        samples=None if samples is None else table.source,
        chosen_with=choosing_samples(features) if isinstance(features, str | os.PathLike) else None,
        profiles={str(name): list(groups.index[members]) for name, members in groups.items()},
    )
    if conditions:
        profiles.note_profiles(origin.profiles, keep_profiles)
        distances = profiles.divergences(rows, groups.loc[read], settings["transform"], source)
        profiles.check_varying(distances := distances.loc[used.index], source)
        used, marker_values = (pd.concat([t, distances], axis=1) for t in (used, marker_values))
        rows = _columns(rows, read, used.index)
    check_finite(rows, settings, source, partial(names.first_few, among=kept))
    return Study(
        expression=rows,
        feature_names=_chosen(names.shown, kept),
        feature_ids=_chosen(names.ids, kept),
        source_rows=kept if names.ids is None else None,
        sample_ids=list(used.index),
        markers=marker_values,
        samples=used,
        source=source,
        settings=settings,
        feature_genes=_chosen(names.genes(), kept),
        origin=origin,
        survival=survival,
        given=untransformed,
        annotation=names.annotation,
    )


def _some(rows: Rows, chosen: np.ndarray) -> Rows:
    return rows if chosen.all() else ChosenRows(rows, row_numbers(chosen))


def _chosen(items: list[Any] | None, rows: np.ndarray | None) -> list[Any] | None:
    return items if items is None or rows is None else [items[row] for row in rows]


def _clean_and_choose(
    rows: Rows,
    wanted: np.ndarray,
    measured: np.ndarray,
    names: RowNames,
    sample_ids: list[str],
    source: str,
    settings: dict[str, Any],
) -> Rows:
    """Every row, imputed and transformed. `wanted` is narrowed to those that stay."""
    missing, named = settings["missing"], names.first_few
    rows, usable = handle_missing(rows, wanted, missing, sample_ids, source, named)
    wanted &= usable
    if min_count := settings["min_count"]:
        if count := count_true(low := wanted & ~counted_rows(rows, min_count)):
            note(f"Dropped {counted(count, 'row')} with counts below {min_count:g}: {named(low)}.")
        wanted &= ~low
    transform, pseudocount = settings["transform"], settings["pseudocount"]
    if transform not in (None, "none") or pseudocount:
        counts = _some(rows, usable & measured)
        rows = MappedRows(
            rows, Transform.fitted(transform, pseudocount, counts, sample_ids, source)
        )
    if settings["top"]:
        wanted[names.controls()] = False
        if transform not in (None, "none"):  # `top` would pass over spoilt rows without a word.
            left = row_numbers(wanted)
            check_finite(ChosenRows(rows, left), settings, source, partial(named, among=left))
        wanted &= top_rows(rows, wanted, settings["top"])
    if not wanted.any():
        raise InputError(
            f"No row of {source} is left. Check its values, and `missing`, `min_count` and `top`."
        )
    return rows


def _recorded(features: FilePath | Sequence[object] | None) -> str | list[str] | None:
    if isinstance(features, str | os.PathLike):
        return os.fspath(features)
    return None if features is None else as_list("`features`", features)
