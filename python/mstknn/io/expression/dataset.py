"""`load`: from what the user has to the matrix that every analysis starts from."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import counted, note
from mstknn._support.options import as_list
from mstknn._support.paths import FilePath
from mstknn._support.settings import Settings, takes
from mstknn.io.expression import profiles
from mstknn.io.expression.choice import counted_rows, listed_rows, top_rows
from mstknn.io.expression.cleaning import check_finite, handle_missing
from mstknn.io.expression.markers import choose_samples
from mstknn.io.expression.matrix import Matrix
from mstknn.io.expression.naming import RowNames
from mstknn.io.expression.outcomes import outcome_rows
from mstknn.io.expression.rows import ChosenRows, MappedRows, Rows, count_true, row_numbers
from mstknn.io.expression.scales import (
    Transform,
    looks_logged,
    note_second_log,
    note_uneven_depth,
)
from mstknn.io.expression.study import open_study
from mstknn.io.expression.survival import (
    log_rank_scores,
    read_survival,
    refuse_censored,
    survival_columns,
    without_unknown,
)
from mstknn.io.knowledge.annotation import Annotation, read_annotation
from mstknn.io.settings import Cleaning, Layout, LoadSettings, transform_steps
from mstknn.io.text.cells import folded
from mstknn.io.text.lists import choosing_samples
from mstknn.io.text.tables import Table

_MAX_ROWS = 2**31 - 1


@dataclass(frozen=True)
class Origin:
    """Where a dataset's samples came from, and which others had a part in it. Fit for JSON."""

    samples: str | None = None  # The name of the sample table, if one was given.
    chosen_with: list[str] | None = None  # The samples that chose the listed features, if known.
    profiles: dict[str, list[str]] = field(default_factory=dict)  # By Jensen-Shannon marker.


@dataclass(frozen=True)
class Dataset:
    """A cleaned matrix with its names and markers, as every analysis starts from.

    Attributes
    ----------
    rows
        Features by samples. `rows.shape` is their number, and `rows.read(start, stop)` gives some
        as an array, so that the matrix need not fit in memory.
    feature_names, feature_ids
        Distinct names of the rows, with and without their symbols. None for an unnamed array.
    source_rows
        Where the rows stood in an unnamed array, if it lost any.
    sample_ids
        The samples that are used, in the order of the matrix.
    markers
        A column of numbers for each marker, never transformed. Survival is there as log-rank
        scores, which are high for an early event.
    samples
        Their rows of the sample table.
    source
        The file's name, or "the matrix".
    settings
        The options applied, fit for JSON. Under "classes" are the two that count as 0 and 1, by
        marker; under "survival", if given, are the names of its "marker", "time" and "event".
    feature_genes
        The symbols of each row, if there is an annotation.
    origin
        Which other samples had a part in choosing the rows or in making a marker.
    survival
        The `time` and the `event` (1, or 0 if censored) of each sample, if survival was given.
    given
        All rows of the matrix before any transform, from which its scale is judged.
    annotation
        What named the rows by their genes, if anything did.

    Examples
    --------
    >>> dataset = mstknn.io.load(mstknn.datasets.demo().expression, top=10)
    >>> dataset.rows.read(0, 2).shape == (2, len(dataset.sample_ids))
    True
    """

    rows: Rows
    feature_names: list[str] | None
    feature_ids: list[str] | None
    source_rows: np.ndarray | None
    sample_ids: list[str]
    markers: pd.DataFrame
    samples: pd.DataFrame
    source: str
    settings: dict[str, Any]
    feature_genes: list[tuple[str, ...]] | None = None
    origin: Origin = field(default_factory=Origin)
    survival: pd.DataFrame | None = None
    given: Rows | None = None
    annotation: Annotation | None = None

    def on(self, ids: pd.Index) -> "Dataset":
        """The same rows on some of the samples, with survival scored anew among those."""
        markers, survival = self.markers.loc[ids], None
        if self.survival is not None:
            survival = self.survival.loc[ids]
            markers = markers.assign(
                **{self.settings["survival"]["marker"]: log_rank_scores(survival)}
            )
        return replace(
            self,
            rows=_columns(self.rows, self.samples.index, ids),
            sample_ids=list(ids),
            markers=markers,
            samples=self.samples.loc[ids],
            survival=survival,
        )

    def is_logged(self) -> bool:
        """Whether the values are logs: by the transform if one was given, or else by their look."""
        if steps := transform_steps(self.settings.get("transform")):
            return "log2" in steps
        return self._looks_logged

    @cached_property
    def _looks_logged(self) -> bool:
        return looks_logged(self.given or self.rows)

    def labels(self, annotated: bool = True) -> list[str]:
        """The rows' names, or their ids. Those of an unnamed array are row0, row1 and so on."""
        given = self.feature_names if annotated else self.feature_ids
        return given or [f"row{row}" for row in self.input_rows()]

    def input_rows(self) -> np.ndarray:
        """For an unnamed array: each row's place in the input, as int32."""
        if self.source_rows is None:
            return np.arange(self.rows.shape[0], dtype=np.int32)
        return self.source_rows


@dataclass(frozen=True)
class Opened:
    """An input that has been parsed and matched. `load` takes it, and parses nothing again."""

    matrix: Matrix
    table: Table
    names: RowNames
    outcomes: frozenset[int] = frozenset()  # Rows that repeat a marker, label or covariate.


def open_input(given: Settings, needs: Sequence[str] = ()) -> Opened:
    """The first step of `load_dataset`, for a job that loads one input in several ways.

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
def load(settings: LoadSettings) -> Dataset:
    """Read, match, clean, transform and choose, in that order. This is what every verb does.

    An array is neither changed nor copied: `Dataset.rows` cleans each block as it is read.

    Returns
    -------
    Dataset

    Examples
    --------
    >>> study = mstknn.datasets.demo()
    >>> dataset = mstknn.io.load(
    ...     study.expression, study.samples, markers="group", survival="months,died", top=10
    ... )
    >>> dataset.rows.shape, list(dataset.markers)
    ((10, 40), ['group', 'survival'])
    """
    return load_dataset(settings)


def load_dataset(given: Settings, needs: Sequence[str] = ()) -> Dataset:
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
    return Dataset(
        rows=rows,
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


def _columns(rows: Rows, ids: pd.Index, wanted: pd.Index) -> Rows:
    if ids.equals(wanted):
        return rows
    return MappedRows(rows, partial(np.take, indices=ids.get_indexer(wanted), axis=1), len(wanted))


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
