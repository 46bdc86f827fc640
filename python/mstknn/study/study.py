"""The study that every verb takes."""

from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from mstknn.io.expression.rows import MappedRows, Rows
from mstknn.io.knowledge.annotation import Annotation
from mstknn.study.scales import (
    looks_logged,
)
from mstknn.study.settings import transform_steps
from mstknn.study.survival import (
    log_rank_scores,
)


@dataclass(frozen=True)
class Origin:
    """Where a dataset's samples came from, and which others had a part in it. Fit for JSON."""

    samples: str | None = None  # The name of the sample table, if one was given.
    chosen_with: list[str] | None = None  # The samples that chose the listed features, if known.
    profiles: dict[str, list[str]] = field(default_factory=dict)  # By Jensen-Shannon marker.


@dataclass(frozen=True)
class Study:
    """A cleaned matrix with its names and markers, as every analysis starts from.

    Attributes
    ----------
    genes
        What the file says of each feature.
    expression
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

    expression: Any
    samples: pd.DataFrame = field(default_factory=pd.DataFrame)
    genes: pd.DataFrame = field(default_factory=pd.DataFrame)
    _: KW_ONLY
    feature_names: list[str] | None = None
    feature_ids: list[str] | None = None
    source_rows: np.ndarray | None = None
    sample_ids: list[str] = field(default_factory=list)
    markers: pd.DataFrame = field(default_factory=pd.DataFrame)
    source: str = "the matrix"
    settings: dict[str, Any] = field(default_factory=dict)
    feature_genes: list[tuple[str, ...]] | None = None
    origin: Origin = field(default_factory=Origin)
    survival: pd.DataFrame | None = None
    given: Rows | None = None
    annotation: Annotation | None = None

    @property
    def rows(self) -> Rows:
        """The values, to be read a block of rows at a time."""
        return self.expression

    def on(self, ids: pd.Index) -> "Study":
        """The same rows on some of the samples, with survival scored anew among those."""
        markers, survival = self.markers.loc[ids], None
        if self.survival is not None:
            survival = self.survival.loc[ids]
            markers = markers.assign(
                **{self.settings["survival"]["marker"]: log_rank_scores(survival)}
            )
        return replace(
            self,
            expression=_columns(self.rows, self.samples.index, ids),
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


def _columns(rows: Rows, ids: pd.Index, wanted: pd.Index) -> Rows:
    if ids.equals(wanted):
        return rows
    return MappedRows(rows, partial(np.take, indices=ids.get_indexer(wanted), axis=1), len(wanted))
