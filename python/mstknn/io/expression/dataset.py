"""`load`: from what the user has to the matrix that every analysis starts from."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import counted, note
from mstknn._support.options import as_list
from mstknn._support.paths import FilePath, source_file
from mstknn._support.settings import Settings, takes
from mstknn.io.expression import profiles
from mstknn.io.expression.choice import counted_rows, listed_rows, top_rows
from mstknn.io.expression.cleaning import Transform, check_finite, handle_missing, library_sizes
from mstknn.io.expression.markers import choose_samples
from mstknn.io.expression.matrix import Matrix
from mstknn.io.expression.naming import RowNames
from mstknn.io.expression.rows import ChosenRows, MappedRows, Rows, count_true, row_numbers
from mstknn.io.expression.samples import SampleSource, match_samples
from mstknn.io.expression.study import open_matrix
from mstknn.io.knowledge.annotation import Annotation, read_annotation
from mstknn.io.settings import Cleaning, LoadSettings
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
    """A cleaned matrix with its names and markers."""

    rows: Rows
    feature_names: list[str] | None  # Distinct; None for an unnamed array.
    feature_ids: list[str] | None  # The same without any annotation.
    source_rows: np.ndarray | None  # Input row numbers, if an unnamed array lost any rows.
    sample_ids: list[str]
    markers: pd.DataFrame  # A float64 column for each marker, never transformed.
    samples: pd.DataFrame
    source: str  # The file's name, or "the matrix", for messages.
    settings: dict[str, Any]  # The options applied, fit for JSON.
    feature_genes: list[tuple[str, ...]] | None = None  # Symbols, if there is an annotation.
    origin: Origin = field(default_factory=Origin)

    def on(self, ids: pd.Index) -> "Dataset":
        """The same rows, on some of the samples."""
        rows = _columns(self.rows, self.samples.index, ids)
        markers, samples = self.markers.loc[ids], self.samples.loc[ids]
        return replace(self, rows=rows, sample_ids=list(ids), markers=markers, samples=samples)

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


def open_input(
    expression: Any,
    samples: SampleSource = None,
    *,
    transpose: bool = False,
    annotation: FilePath | pd.DataFrame | Annotation | None = None,
) -> Opened:
    """The first step of `load`, for a job that loads one input in several ways."""
    if isinstance(expression, Opened):
        return expression
    matrix, table = match_samples(
        open_matrix(expression, transpose), samples, source_file(expression)
    )
    if (height := matrix.rows.shape[0]) > _MAX_ROWS:
        raise InputError(
            f"There are {height:,} rows in {matrix.source}; the limit is {_MAX_ROWS:,}."
        )
    genes = None if annotation is None else read_annotation(annotation)
    return Opened(matrix, table, RowNames(matrix, genes))


@takes(LoadSettings)
def load(settings: LoadSettings) -> Dataset:
    """Read, match, clean, transform and choose, in that order. docs/inputs.md has the rules.

    An array is neither changed nor copied: `Dataset.rows` cleans each block as it is read.

    Returns
    -------
    Dataset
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
    conditions = list(options.jsd or ())
    if conditions:
        settings |= {"jsd": conditions, "keep_profiles": bool(keep_profiles)}
    opened = open_input(
        options.expression, samples, transpose=options.transpose, annotation=options.annotation
    )
    table, names, source = opened.table, opened.names, opened.matrix.source
    settings["annotation"] = names.annotation and names.annotation.source

    groups = profiles.profile_groups(table, conditions, settings["where"])
    profiled = groups.index[groups.any(axis=1)]
    used, marker_values, settings["classes"] = choose_samples(
        table,
        list(options.markers or ()),
        settings["where"],
        needs,
        [] if keep_profiles else list(profiled),
    )
    # Profiles and the samples measured against them must have the same rows, cleaned alike.
    read = groups.index[groups.index.isin([*used.index, *profiled])]
    rows = _columns(opened.matrix.rows, groups.index, read)
    wanted = np.ones(rows.shape[0], bool)
    if features is not None:
        wanted = listed_rows(features, names.aliases(), len(wanted), source)
    rows = _clean_and_choose(rows, wanted, names, list(read), source, settings)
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
        measured = profiles.divergences(rows, groups.loc[read], settings["transform"], source)
        profiles.check_varying(measured := measured.loc[used.index], source)
        used, marker_values = (pd.concat([t, measured], axis=1) for t in (used, marker_values))
        rows = _columns(rows, read, used.index)
    check_finite(rows, settings["transform"], source)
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
    )


def _columns(rows: Rows, ids: pd.Index, wanted: pd.Index) -> Rows:
    if ids.equals(wanted):
        return rows
    return MappedRows(rows, partial(np.take, indices=ids.get_indexer(wanted), axis=1), len(wanted))


def _chosen(items: list[Any] | None, rows: np.ndarray | None) -> list[Any] | None:
    return items if items is None or rows is None else [items[row] for row in rows]


def _clean_and_choose(
    rows: Rows,
    wanted: np.ndarray,
    names: RowNames,
    sample_ids: list[str],
    source: str,
    settings: dict[str, Any],
) -> Rows:
    """Every row, imputed and transformed. `wanted` is narrowed to those that stay."""
    rows, usable = handle_missing(rows, wanted, settings["missing"], sample_ids, source)
    wanted &= usable
    if min_count := settings["min_count"]:
        low = wanted & ~counted_rows(rows, min_count)
        note(f"Dropped {counted(count_true(low), 'row')} with counts below {min_count:g}.")
        wanted &= ~low
    transform, pseudocount = settings["transform"], settings["pseudocount"]
    if transform or pseudocount:
        totals = library_sizes(rows, usable, sample_ids, source) if transform == "cpm" else None
        rows = MappedRows(rows, Transform(transform, pseudocount, totals))
    if settings["top"]:
        wanted[names.controls()] = False
        if transform == "log2":  # --top would pass over such rows without a word.
            check_finite(ChosenRows(rows, row_numbers(wanted)), transform, source)
        wanted &= top_rows(rows, wanted, settings["top"])
    if not wanted.any():
        raise InputError(
            f"No row of {source} is left. Check its values, and --missing, --min-count and --top."
        )
    return rows


def _recorded(features: FilePath | Sequence[object] | None) -> str | list[str] | None:
    if isinstance(features, str | os.PathLike):
        return os.fspath(features)
    return None if features is None else as_list("--features", features)
