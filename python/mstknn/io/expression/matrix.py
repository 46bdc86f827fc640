"""The form that every expression reader returns."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import counted, listing, note
from mstknn.io.expression.rows import ArrayRows, MappedRows, Rows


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

    def transposed(self) -> "Matrix":
        """Only a matrix as it was read can be turned."""
        if not isinstance(self.rows, ArrayRows):
            raise InputError(f"A loaded study cannot be transposed. Load {self.source} again.")
        rows = replace(self.rows, transposed=not self.rows.transposed)
        return Matrix(rows, self.source, self.samples, self.features, turned=not self.turned)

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
