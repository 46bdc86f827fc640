"""The form that every expression reader returns."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError, counted, listing, note
from mstknn.io.expression.rows import ArrayRows, MappedRows, Rows

# Stands for a cell above a limit of detection, and its negative for one below, until it is known
# which way the features run.
BEYOND_LIMIT = np.finfo(np.float64).max


@dataclass(frozen=True)
class Axis:
    """The features or the samples of a matrix: their ids, if any, and a row of details on each."""

    ids: list[str] | None = None
    details: pd.DataFrame = field(default_factory=pd.DataFrame)

    def table(self, ids: list[str]) -> pd.DataFrame:
        """The details under these ids."""
        if self.details.columns.empty:
            return pd.DataFrame(index=pd.Index(ids))
        return self.details.set_axis(pd.Index(ids), axis=0)


@dataclass(frozen=True)
class Matrix:
    """Values as they were given, before any check or cleaning."""

    rows: Rows
    source: str
    features: Axis = field(default_factory=Axis)
    samples: Axis = field(default_factory=Axis)
    empty: frozenset[int] = frozenset()  # A table's columns that proved to hold no value.
    turned: bool = False  # Whether the samples were the rows.
    is_censored: bool = False  # Whether any value is BEYOND_LIMIT or its negative.

    def transposed(self) -> "Matrix":
        """Only a matrix as it was read can be turned."""
        if not isinstance(self.rows, ArrayRows):
            raise InputError(f"A loaded study cannot be transposed. Load {self.source} again.")
        rows = replace(self.rows, transposed=not self.rows.transposed)
        swapped = replace(self, rows=rows, features=self.samples, samples=self.features)
        return replace(swapped, empty=frozenset(), turned=not self.turned)

    def uncensored(self) -> "Matrix":
        """With a value for each cell that lies beyond a limit of detection."""
        if not self.is_censored:
            return self
        note(
            f"Cells of {self.source} below a limit of detection get a value below all that were "
            "measured for their feature, and cells above a limit get one above all."
        )
        return replace(self, rows=MappedRows(self.rows, _beyond_measured), is_censored=False)

    def only(self, places: list[int], ids: list[str] | None = None) -> "Matrix":
        """With some of the samples, perhaps under other ids."""
        given, details = self.samples.ids, self.samples.details
        ids = ids or [given[place] if given else str(place) for place in places]
        samples = Axis(ids, details if details.columns.empty else details.iloc[places])
        take = partial(np.take, indices=places, axis=1)
        rows = MappedRows(self.rows, take, len(places))
        return replace(self, rows=rows, samples=samples, empty=frozenset())

    def sample_ids(self) -> list[str]:
        """Distinct ids; those of an unnamed array are its column numbers, from 0."""
        if (ids := self.samples.ids) is None:
            return list(map(str, range(self.rows.shape[1])))
        if "" in ids:
            raise InputError(
                f"Sample {ids.index('') + 1} of {self.source} has values but no id. "
                "Name it or remove it, and check that the header lines up with the rows."
            )
        check_distinct(ids, self.source)
        return ids

    def feature_ids(self) -> list[str] | None:
        """Distinct ids, by suffixes where they repeat; None for an unnamed array."""
        return None if self.features.ids is None else kept_apart(self.features.ids, self.source)


def _beyond_measured(block: np.ndarray) -> np.ndarray:
    """Puts censored cells one standard deviation beyond their row's range, or a factor 2 if less.

    For concentrations that is the usual half of the lowest value, which keeps ratios and logs
    finite. For logs, half of the lowest would be an outlier.
    """
    is_below, is_above = block == -BEYOND_LIMIT, block == BEYOND_LIMIT
    measured = np.ma.masked_where(is_below | is_above | ~np.isfinite(block), block)
    lowest, highest, spread = (
        np.ma.filled(statistic(measured, axis=1, keepdims=True), np.nan)
        for statistic in (np.min, np.max, np.std)
    )
    spread = np.where(spread > 0, spread, np.abs(lowest) + 1)
    below = np.where(lowest >= 0, np.maximum(lowest - spread, lowest / 2), lowest - spread)
    above = np.where(highest > 0, np.minimum(highest + spread, 2 * highest), highest + spread)
    return np.where(is_below, below, np.where(is_above, above, block))


def check_distinct(ids: list[str], source: str) -> None:
    """Refuse repeated sample ids."""
    if repeated := [id_ for id_, count in Counter(ids).items() if count > 1]:
        raise InputError(
            f"Sample ids repeat in {source}: {listing(repeated)}. Give each sample its own id."
        )


def kept_apart(ids: list[str], source: str) -> list[str]:
    """Make ids distinct: the second A becomes A#2, and a row with no id is named by its number."""
    if "" in ids:
        note(f"Named {counted(ids.count(''), 'row')} of {source} by number, for lack of an id.")
        ids = [id_ or f"row{number}" for number, id_ in enumerate(ids, 1)]
    taken = set(ids)
    if len(taken) == len(ids):
        return ids
    seen, result = Counter[str](), []
    for id_ in ids:
        seen[id_] += 1
        while seen[id_] > 1 and f"{id_}#{seen[id_]}" in taken:
            seen[id_] += 1
        result.append(id_ if seen[id_] == 1 else f"{id_}#{seen[id_]}")
    repeated = listing(id_ for id_, count in seen.items() if count > 1)
    note(f"Repeated ids in {source} are kept apart by a suffix such as #2: {repeated}.")
    return result


def given_id(id_: str) -> str:
    """An id without the suffix that kept it apart."""
    return re.sub(r"(?<=.)#\d+$", "", id_) if "#" in id_ else id_
