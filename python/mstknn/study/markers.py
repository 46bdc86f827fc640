"""Choosing samples, and making their markers: from columns, or from the profile of a group."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError, counted, listing, mention, note
from mstknn._support.options import split_names
from mstknn.io.expression.rows import ChosenRows, Rows, blocks, per_row, row_numbers
from mstknn.io.text.cells import as_text, folded, is_wordy, to_numbers
from mstknn.io.text.rows import meets
from mstknn.io.text.tables import Table, find_name
from mstknn.study.classes import class_codes, refuse_respelled
from mstknn.study.origin import PREFIX

MIN_SAMPLES = 3  # For a correlation, and for a class to be set against the rest.
_RELATIONS = {">": "above", ">=": "from", "<": "below", "<=": "to"}


def kept_samples(
    table: Table,
    markers: Sequence[str],
    where: Sequence[str],
    needs: Sequence[str] = (),
    profiled: Sequence[str] = (),
) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """The rows of the samples that meet every condition and have every marker and `needs`.

    Second come the ids of the others, by the reason. `profiled` samples formed a Jensen-Shannon
    profile, and are left out.
    """
    samples = table.cells
    failing = {"formed a profile": samples.index.isin(profiled)}
    failing |= {f"not {condition}": ~_kept(table, condition) for condition in where}
    left_out = {reason: list(samples.index[failed]) for reason, failed in failing.items()}
    samples = samples[~np.any(list(failing.values()), axis=0)]

    gaps = pd.DataFrame(index=samples.index)
    for name, _ in marker_columns(markers, table):
        gaps[name] = np.isnan(_coded(samples[name], table)[0])
    for name in (column_name(name, table) for name in needs):
        gaps[name] = gaps.get(name, False) | samples[name].isna()
    left_out |= {f"no {name}": list(gaps.index[missing]) for name, missing in gaps.items()}
    lacking = gaps.any(axis=1)
    if lacking.any():
        note(
            f"Dropped {counted(int(lacking.sum()), 'sample')} with no "
            f"{' or '.join(gaps.columns[gaps.any()])}: {listing(gaps.index[lacking], 20)}."
        )
    samples = samples[~lacking]
    if len(samples) < MIN_SAMPLES:
        remedy = "Relax `where`, or ask for fewer columns."
        if len(gaps) and len(empty := gaps.columns[gaps.all()]):
            remedy = f"None has a value for {listing(empty)}. Fill it in, or leave it out."
        elif profiled:
            remedy = "The samples of a `jsd` profile are left out; `keep_profiles=True` keeps them."
        elif len(samples) == len(table.cells):
            remedy = "If the samples are the rows, add `transpose=True`."
        raise InputError(
            f"A correlation needs at least {MIN_SAMPLES} samples, "
            f"but {table.source} leaves {len(samples)}. {remedy}"
        )
    return samples, {reason: ids for reason, ids in left_out.items() if ids}


def coded_markers(
    samples: pd.DataFrame, markers: Sequence[str], table: Table
) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """Each marker as numbers, NaN where a sample lacks it; and the classes that count as 0 and 1.

    A column of three or more classes gives a marker for each, such as subtype=Basal.
    """
    values, codings = pd.DataFrame(index=samples.index), {}
    for name, class_ in marker_columns(markers, table):
        known = samples[name][~np.isnan(_coded(samples[name], table)[0])]
        if len(known) < MIN_SAMPLES:
            raise InputError(
                f"A correlation needs at least {MIN_SAMPLES} samples, but {len(known)} of "
                f"{table.source} have {name}. Fill it in, or leave it out."
            )
        for marker, (numbers, classes) in _markers(known, class_, table).items():
            values[marker] = pd.Series(numbers, known.index)
            if classes:
                codings[marker] = classes
    return values, codings


def marker_columns(markers: Sequence[str], table: Table) -> list[tuple[str, str | None]]:
    """The column of each marker and, for one such as subtype=Basal, its class."""
    known, found = set(map(folded, table.cells.columns)), list[tuple[str, str | None]]()
    for text in markers:
        name, equals, class_ = map(str.strip, text.partition("="))
        # A comma separates markers, unless it is part of a column's name or of a class.
        is_whole = equals and folded(name) in known
        is_whole = is_whole and class_ in as_text(table.cells[column_name(name, table)])
        for marker in [text] if is_whole else split_names(text, table.cells.columns):
            name, equals, class_ = map(str.strip, marker.partition("="))
            if equals and folded(marker) not in known:
                found.append((column_name(name, table), class_))
            else:
                found.append((column_name(marker, table), None))
    return list(dict.fromkeys(found))


def column_name(name: str, table: Table) -> str:
    """The sample table's spelling of a column that the user named."""
    if table.cells.columns.empty:
        raise InputError(f"There is no sample table to take {name!r} from. Give one by `samples`.")
    return find_name(name, table.cells.columns, table.source)


def _kept(table: Table, condition: str) -> np.ndarray:
    met, unknown = samples_meeting(table, condition)
    if len(unknown):
        count = counted(len(unknown), "sample")
        note(f"Dropped {count} with no {unknown.name}: {listing(unknown, 20)}.")
    return met


def samples_meeting(
    table: Table, condition: str, option: str = "where"
) -> tuple[np.ndarray, pd.Index]:
    """Which samples meet a condition, and those with no value for it. `sample` means the id."""
    cells, name = table.cells, condition_column(condition)
    if name.casefold() == "sample" and name not in cells.columns:
        return _by_id(table, condition, option), cells.index[:0]
    column = cells[column_name(name, table)] if name != condition.strip() else None
    met = meets(table, condition, option, "sample")
    return met, cells.index[:0] if column is None else cells.index[column.isna()].rename(name)


def _by_id(table: Table, condition: str, option: str) -> np.ndarray:
    """An id is never a missing value or a number: NA and 007 are names."""
    ids = list(table.cells.index)
    if not (match := re.fullmatch(r"\w+\s*(!?)==?\s*(\S.*)", condition.strip())):
        raise InputError(f"`{option}={condition!r}` is no condition. Write it like sample!=S1.")
    named = np.zeros(len(ids), bool)
    for value in split_names(match[2], ids):
        found = np.array([folded(id_) == folded(value) for id_ in ids])
        found &= value not in ids or np.array(ids) == value
        if not found.any():
            raise InputError(f"No sample is called {value}. Choose from: {listing(ids, 10)}.")
        named |= found
    return ~named if match[1] else named


def condition_column(condition: str) -> str:
    return re.split("[!=<>]", condition, maxsplit=1)[0].strip()


def _coded(column: pd.Series, table: Table) -> tuple[np.ndarray, list[str]]:
    """The column's numbers, or the codes of its classes with those classes."""
    if isinstance(column.dtype, pd.CategoricalDtype) and not column.dtype.ordered:
        return class_codes(column)  # Labels such as those of clusters, even if they are digits.
    cells = [] if column.dtype.kind == "f" else list(filter(None, as_text(column)))
    # Many numbers beside one frequent word, such as "pending", are no classes.
    if is_wordy(cells) and (len(set(cells)) <= 3 or is_wordy(list(set(cells)))):
        return class_codes(column)
    values = to_numbers(column, table.source, table.decimal)
    if np.isinf(values).any():
        raise InputError(
            f"{table.source}, row {column.index[np.isinf(values)][0]}, column {column.name}: "
            "a marker cannot be infinite. Correct it, or write NA."
        )
    return values, []


def _markers(
    column: pd.Series, class_: str | None, table: Table
) -> dict[str, tuple[np.ndarray, list[str]]]:
    """The values and the two classes, if any, of each marker that a column without gaps gives."""
    name = str(column.name)
    values, classes = _coded(column, table) if class_ is None else class_codes(column)
    if len(np.unique(values)) == 1:
        raise InputError(
            f"Marker {name!r} of {table.source} is constant: it is {column.iloc[0]} in "
            "every sample used. Choose another marker, or more samples."
        )
    if class_ is None and len(classes) <= 2:
        if classes:
            note(f"Marker {name} counts {classes[0]} as 0 and {classes[1]} as 1.")
        return {name: (values, classes)}

    refuse_respelled(classes, name, table.source)
    members = {label: values == code for code, label in enumerate(classes)}
    if class_ is not None:
        members = {label: m for label, m in members.items() if folded(label) == folded(class_)}
        if not members:
            raise InputError(
                f"No sample used has {name}={class_}. Choose from: {listing(classes, 10)}."
            )
    small = {label: m.sum() for label, m in members.items() if m.sum() < MIN_SAMPLES}
    too_few = (
        f"Too few samples to set against the rest, for {name} "
        f"{listing((f'{label} ({size})' for label, size in small.items()), 10)}: "
        f"a class needs {MIN_SAMPLES}."
    )
    if len(small) == len(members):
        raise InputError(f"{too_few} Choose another marker from {table.source}.")
    if small:
        note(f"{too_few} They stay among the rest.")
    tested = [label for label in members if label not in small]
    if class_ is None:
        note(f"Each class of {name} counts as 1 against the rest as 0: {listing(tested, 10)}.")
    found = {}
    for label in tested:
        others = [other for other in classes if other != label]
        rest = others[0] if len(others) == 1 else f"not {label}"
        found[f"{name}={label}"] = members[label] * 1.0, [rest, label]
    return found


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
        negation = "not_" if column.rstrip().endswith("!") else ""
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
    """The square root of each sample's Jensen-Shannon divergence, in nats, from each profile.

    A sample is its linear values over their sum, and a group's profile is the mean of such samples.
    `groups` has a row for each column of `rows`. Rows that are not finite are passed over.
    """
    from scipy.special import rel_entr

    is_finite = per_row(rows, lambda block: np.isfinite(block).all(axis=1), bool)
    rows = ChosenRows(rows, row_numbers(is_finite))
    totals = np.zeros(rows.shape[1])
    for _, block in blocks(rows):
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
    for _, block in blocks(rows):
        shares = block / totals
        for name, members in groups.items():
            profile = shares[:, members.to_numpy()].mean(axis=1, keepdims=True)
            middle = ((shares + profile) / 2).clip(1e-300)
            sums[name] += (rel_entr(shares, middle) + rel_entr(profile, middle)).sum(axis=0) / 2
    return pd.DataFrame({name: np.sqrt(s.clip(0)) for name, s in sums.items()}, groups.index)
