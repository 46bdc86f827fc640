"""Choosing samples by conditions and by the markers that they have."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import counted, listing, note
from mstknn._support.options import split_names
from mstknn.io.text.cells import MISSING_NUMBER, as_text, folded, is_wordy, to_number, to_numbers
from mstknn.io.text.tables import Table, find_name

MIN_SAMPLES = 3
# The class that counts as 0, by falling precedence.
_BASELINES = (
    r"(.*[\W_])?(controls?|ctrls?|ctl)|hc|wt|wild\W?type",
    r"normals?|healthy|untreated|vehicle|placebo|sham|mock|baseline|unaffected|benign",
    r"(.*\W)?(neg|negative)|.*[-\u2212]|no|none|false|absent"
    r"|low|before|pre(\W.*)?|not?[\W_].*|non.*",
)


def choose_samples(
    table: Table,
    markers: Sequence[str],
    where: Sequence[str],
    needs: Sequence[str] = (),
    profiled: Sequence[str] = (),
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, list[str]]]:
    """The rows of the samples that meet every condition and have every marker, and the markers.

    Last come the classes that count as 0 and 1, for each marker that has two. `profiled`
    samples formed a Jensen-Shannon profile, and are left out.
    """
    samples = table.cells
    samples = samples[np.all([~samples.index.isin(profiled), *(_kept(table, c) for c in where)], 0)]
    # A comma separates markers, unless it is part of a column's name.
    wanted = split_names(markers, samples.columns)
    names = list(dict.fromkeys(_column(name, table) for name in wanted))
    coded = {name: _marker(samples[name], table) for name in names}
    values = pd.DataFrame({name: numbers for name, (numbers, _) in coded.items()}, samples.index)

    needed = [name for name in (_column(name, table) for name in needs) if name not in names]
    gaps = values.isna().join(samples[list(dict.fromkeys(needed))].isna())
    lacking = gaps.any(axis=1)
    if lacking.any():
        note(
            f"Dropped {counted(int(lacking.sum()), 'sample')} with no "
            f"{' or '.join(gaps.columns[gaps.any()])}: {listing(gaps.index[lacking], 20)}."
        )
    samples, values = samples[~lacking], values[~lacking]
    if len(samples) < MIN_SAMPLES:
        remedy = "Relax --where or --markers."
        if len(gaps) and len(empty := gaps.columns[gaps.all()]):
            remedy = f"None has a value for {listing(empty)}. Fill it in, or leave it out."
        elif profiled:
            remedy = "The samples of a --jsd profile are left out; --keep-profiles keeps them."
        elif len(samples) == len(table.cells):
            remedy = "If the samples are the rows, add --transpose."
        raise InputError(
            f"A correlation needs at least {MIN_SAMPLES} samples, "
            f"but {table.source} leaves {len(samples)}. {remedy}"
        )
    for name in names:
        if values[name].nunique() == 1:
            raise InputError(
                f"Marker {name!r} of {table.source} is constant: it is {samples[name].iloc[0]} in "
                "every sample used. Choose another marker, or more samples."
            )
    return samples, values, {name: classes for name, (_, classes) in coded.items() if classes}


def _column(name: str, table: Table) -> str:
    if table.cells.columns.empty:
        raise InputError(f"There is no sample table to take {name!r} from. Give one by --samples.")
    return find_name(name, table.cells.columns, table.source)


def _kept(table: Table, condition: str) -> np.ndarray:
    met, unknown = meets(table, condition)
    if len(unknown):
        note(
            f"Dropped {counted(len(unknown), 'sample')} with no {unknown.name}: "
            f"{listing(unknown, 20)}."
        )
    return met


def meets(table: Table, condition: str, option: str = "--where") -> tuple[np.ndarray, pd.Index]:
    """Which samples meet COLUMN=A,B or COLUMN!=A,B, and those with no value, which meet neither."""
    match = re.fullmatch(r"([^=]*[^=!<>\s])\s*(!=|==?)\s*(\S.*)", condition.strip())
    if not match:
        raise InputError(f"{option} {condition!r} is no condition. Write it like sex=M or sex!=M.")
    name, operator, text = match.groups()
    if name.casefold() == "sample" and name not in table.cells.columns:
        column = table.cells.index.to_series()
    else:
        column = table.cells[_column(name, table)]
    cells = as_text(column)
    hits = np.zeros(len(cells), bool)
    for value in split_names(text, set(cells)):
        if column.dtype.kind == "f":
            found = column.to_numpy() == to_number(value)
        elif name.casefold() == "sample" and value in cells:
            found = np.array(cells) == value
        else:
            found = np.array([folded(cell) == folded(value) for cell in cells])
        if not found.any():
            raise InputError(
                f"No sample in {table.source} has {name}={value}. "
                f"Choose from: {listing(filter(None, dict.fromkeys(cells)), 10)}."
            )
        hits |= found
    unknown = column.isna().to_numpy()
    return ~hits & ~unknown if operator == "!=" else hits, column.index[unknown].rename(name)


def _marker(column: pd.Series, table: Table) -> tuple[np.ndarray, list[str]]:
    """The column's numbers, or 0 and 1 for two classes, with those classes."""
    cells = as_text(column)
    if column.dtype.kind == "f" or not is_wordy(cells):
        values = to_numbers(column, table.source, table.decimal)
        if np.isinf(values).any():
            raise InputError(
                f"{table.source}, row {column.index[np.isinf(values)][0]}, column {column.name}: "
                "a marker cannot be infinite. Correct it, or write NA."
            )
        return values, []
    classes = {folded(cell): cell for cell in reversed(cells) if cell}
    if len(classes) > 2:
        classes = {
            key: cell for key, cell in classes.items() if key not in MISSING_NUMBER - {"none"}
        }
    order = sorted(classes, key=lambda key: ([not re.fullmatch(b, key) for b in _BASELINES], key))
    if isinstance(column.dtype, pd.CategoricalDtype):
        order.sort(key=list(map(folded, column.dtype.categories)).index)
    if len(order) > 2:
        raise InputError(
            f"Marker {column.name!r} of {table.source} has {len(order)} classes "
            f"({listing(classes[key] for key in order)}), but a marker is a number or two "
            "classes. Keep two with --where, or code them as numbers."
        )
    if len(order) == 2:
        note(f"Marker {column.name} counts {classes[order[0]]} as 0 and {classes[order[1]]} as 1.")
    codes = {key: float(code) for code, key in enumerate(order)}
    return np.array([codes.get(folded(cell), np.nan) for cell in cells]), [
        classes[k] for k in order
    ]
