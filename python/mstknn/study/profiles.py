"""Jensen-Shannon markers: how far each sample lies from the mean profile of a group of samples."""

import re
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import listing, note
from mstknn._support.spelling import mention
from mstknn.io.expression.rows import Rows, blocks
from mstknn.io.text.cells import folded
from mstknn.io.text.tables import Table
from mstknn.study.markers import samples_meeting
from mstknn.study.origin import PREFIX

_RELATIONS = {">": "above", ">=": "from", "<": "below", "<=": "to"}


def profile_groups(table: Table, conditions: Sequence[str], where: Sequence[str]) -> pd.DataFrame:
    """A column for each marker, true for its profile's samples. `where` applies to them too."""
    groups = pd.DataFrame(index=table.cells.index)
    for condition in dict.fromkeys(conditions):
        members = samples_meeting(table, condition, "jsd")[0]
        for other in where:
            members = members & samples_meeting(table, other)[0]
        if not members.any():
            raise InputError(
                f"No sample is left for {mention('jsd', condition)}, as `where` applies to "
                "profiles too. Let it keep them: they are left out afterwards anyway."
            )
        spelled = re.sub("[<>]=?", lambda sign: f"={_RELATIONS[sign[0]]} ", condition)
        column, _, values = spelled.partition("=")
        negation = "not_" * column.rstrip().endswith("!")
        name = PREFIX + negation + re.sub(r"[\s,]+", "_", values.strip("= ").lower())
        if name in map(folded, [*table.cells.columns, *groups.columns]):
            name = f"{PREFIX}{folded(column.strip('! '))}_{name.removeprefix(PREFIX)}"
        if name in map(folded, [*table.cells.columns, *groups.columns]):
            raise InputError(
                f"{mention('jsd', condition)} would make a second {name}. Leave one out."
            )
        groups[name] = members
    return groups


def divergences(rows: Rows, groups: pd.DataFrame, source: str) -> pd.DataFrame:
    """The square root of each sample's divergence, in nats, from each group's profile.

    A sample is its linear values over their sum, and a profile is the mean of such samples.
    `groups` has a row for each column of `rows`. Rows that are not finite are passed over.
    """
    totals = np.zeros(rows.shape[1])
    for block in _finite(rows):
        if (negative := (block < 0).any(axis=0)).any():
            id_ = groups.index[int(negative.argmax())]
            raise InputError(
                f"`jsd` needs unlogged values, but sample {id_} of {source} has negative ones. "
                'If they are logs, say so, as by `scale="log2"`.'
            )
        totals += block.sum(axis=0)
    if not totals.all():
        id_ = groups.index[totals == 0][0]
        raise InputError(
            f"Sample {id_} of {source} is zero in every chosen row, so it has no profile. "
            f"Leave it out with {mention('where', f'sample!={id_}')}."
        )

    sums = {name: np.zeros(len(totals)) for name in groups}
    for block in _finite(rows):
        shares = block / totals
        for name, members in groups.items():
            profile = shares[:, members.to_numpy()].mean(axis=1, keepdims=True)
            middle = (shares + profile) / 2
            sums[name] += (_surprise(shares, middle) + _surprise(profile, middle)) / 2
    return pd.DataFrame({name: np.sqrt(s.clip(0)) for name, s in sums.items()}, groups.index)


def check_varying(markers: pd.DataFrame, source: str) -> None:
    if constant := [name for name, values in markers.items() if np.ptp(values) < 1e-7]:
        raise InputError(
            f"Every sample of {source} is equally far from the profile of {constant[0]}. "
            "Choose more rows, or leave `jsd` out."
        )


def note_profiles(profiles: Mapping[str, Sequence[str]], kept: bool) -> None:
    fate = "stay in" if kept else "are left out"
    for name, ids in profiles.items():
        note(f"{name} is the distance from the profile of {listing(ids, 3)}, which {fate}.")


def _finite(rows: Rows) -> Iterator[np.ndarray]:
    for _, block in blocks(rows):
        yield block[np.isfinite(block).all(axis=1)]


def _surprise(shares: np.ndarray, middle: np.ndarray) -> np.ndarray:
    """Each column's Kullback-Leibler divergence from `middle`, with 0 log 0 = 0."""
    ratios = np.divide(shares, middle, out=np.ones(middle.shape), where=(shares > 0) & (middle > 0))
    return (shares * np.log(ratios)).sum(axis=0)
