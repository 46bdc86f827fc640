"""`load`: from what the user has to the matrix that every analysis starts from."""

import math
import numbers
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mstknn.errors import InputError
from mstknn.io.annotation import Annotation, is_control, read_annotation
from mstknn.io.choice import counted_rows, listed_rows, top_rows
from mstknn.io.cleaning import Transform, check_finite, handle_missing, library_sizes
from mstknn.io.files import FilePath
from mstknn.io.markers import choose_samples
from mstknn.io.matrix import Matrix, kept_apart
from mstknn.io.messages import counted, note
from mstknn.io.rows import ChosenRows, MappedRows, Rows, count_true, row_numbers
from mstknn.io.samples import SampleSource, match_samples
from mstknn.io.sources import source_file
from mstknn.io.study import open_matrix

_MAX_ROWS = 2**31 - 1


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

    def input_rows(self) -> np.ndarray:
        """For an unnamed array: each row's place in the input, as int32."""
        if self.source_rows is None:
            return np.arange(self.rows.shape[0], dtype=np.int32)
        return self.source_rows


def load(
    expression: Any,
    samples: SampleSource = None,
    *,
    markers: str | Sequence[str] | None = (),
    where: str | Sequence[str] | None = (),
    needs: Sequence[str] = (),
    transpose: bool = False,
    annotation: FilePath | pd.DataFrame | Annotation | None = None,
    features: FilePath | Sequence[object] | None = None,
    top: int | None = None,
    min_count: float | None = None,
    transform: str | None = None,
    pseudocount: float | None = None,
    missing: str | None = None,
) -> Dataset:
    """Read, match, clean, transform and choose, in that order. docs/inputs.md has the rules.

    `expression` is a path, DataFrame, Study, AnnData, or a NumPy or GPU array. An array is neither
    changed nor copied: `Dataset.rows` cleans each block as it is read. `needs` names further
    columns that a sample must have a value in, such as covariates.
    """
    settings: dict[str, Any] = {
        "where": _as_list("where", where),
        "transpose": bool(transpose),
        "annotation": None,
        "features": _recorded(features),
        "top": _positive("--top", top, whole=True),
        "min_count": _positive("--min-count", min_count),
        "transform": _one_of("--transform", transform, "log2", "exp2", "cpm"),
        "pseudocount": _positive("--pseudocount", pseudocount or None),
        "missing": _one_of("--missing", missing, "drop", "impute"),
    }
    matrix, table = match_samples(
        open_matrix(expression, transpose), samples, source_file(expression)
    )
    height, source = matrix.rows.shape[0], matrix.source
    if height > _MAX_ROWS:
        raise InputError(f"There are {height:,} rows in {source}; the limit is {_MAX_ROWS:,}.")
    used, marker_values, settings["classes"] = choose_samples(
        table, _as_list("markers", markers), settings["where"], needs
    )
    sample_ids = list(used.index)
    rows: Rows = matrix.rows
    if len(used) < len(table.cells):
        columns = table.cells.index.get_indexer(used.index)
        rows = MappedRows(rows, partial(np.take, indices=columns, axis=1), len(used))

    genes = None if annotation is None else read_annotation(annotation)
    settings["annotation"] = genes and genes.source
    names = _Names(matrix, genes)
    wanted = np.ones(height, bool)
    if features is not None:
        wanted = listed_rows(features, names.aliases(), height, source)
    rows = _clean_and_choose(rows, wanted, names, sample_ids, source, settings)

    kept = None
    if not wanted.all():
        kept = row_numbers(wanted)
        rows = ChosenRows(rows, kept)
    check_finite(rows, settings["transform"], source)
    shown, ids = names.shown, names.ids
    if shown is not None and ids is not None and kept is not None:
        shown, ids, kept = [shown[row] for row in kept], [ids[row] for row in kept], None
    return Dataset(rows, shown, ids, kept, sample_ids, marker_values, used, source, settings)


class _Names:
    """What the rows of a matrix are called, with or without an annotation."""

    def __init__(self, matrix: Matrix, annotation: Annotation | None) -> None:
        self.given = matrix.features.ids or []
        self.ids = self.shown = matrix.feature_ids()
        self.annotation = annotation
        self.symbols: dict[str, tuple[str, ...]] = {}
        if annotation is None:
            return
        if self.ids is None:
            raise InputError(f"--annotation needs named rows, and {matrix.source} has no names.")
        self.symbols = annotation.translate(self.given)
        first = (self.symbols.get(given, (given,))[0] for given in self.given)
        shown = [
            id_ if symbol.casefold() == given.casefold() else f"{symbol}.{id_}"
            for symbol, given, id_ in zip(first, self.given, self.ids, strict=True)
        ]
        self.shown = kept_apart(shown, matrix.source)

    def aliases(self) -> Iterator[tuple[str, int]]:
        """Every name by which a list may ask for a row, with that row."""
        for row, names in enumerate(zip(self.given, self.ids or (), self.shown or (), strict=True)):
            for alias in dict.fromkeys((*names, *self.symbols.get(names[0], ()))):
                yield alias, row

    def controls(self) -> list[int]:
        """The rows of control probes."""
        known = self.annotation.controls() if self.annotation else set()
        return [row for row, id_ in enumerate(self.given) if id_ in known or is_control(id_)]


def _clean_and_choose(
    rows: Rows,
    wanted: np.ndarray,
    names: _Names,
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


def _as_list(option: str, values: object) -> list[str]:
    if values is None or isinstance(values, str):
        return [] if values is None else [values]
    if not isinstance(values, Iterable) or isinstance(values, Mapping):
        raise InputError(f"{option} must be a string or a list of strings, not {values!r}.")
    return list(map(str, values))


def _recorded(features: FilePath | Sequence[object] | None) -> str | list[str] | None:
    if isinstance(features, str | os.PathLike):
        return os.fspath(features)
    return None if features is None else _as_list("features", features)


def _one_of(option: str, value: str | None, *choices: str) -> str | None:
    if value is not None and str(value).lower() not in choices:
        raise InputError(f"{option} cannot be {value!r}. Choose from: {', '.join(choices)}.")
    return None if value is None else str(value).lower()


def _positive(option: str, value: Any, whole: bool = False) -> float | None:
    if value is None:
        return None
    if (
        not isinstance(value, numbers.Integral if whole else numbers.Real)
        or not 0 < float(value) < math.inf
    ):
        raise InputError(f"{option} must be a positive {'whole ' * whole}number, not {value!r}.")
    return int(float(value)) if whole else float(value)
