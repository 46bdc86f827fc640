"""Which rows of a table are meant: those that meet conditions, of one contrast and one species."""

import operator
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError, counted, listing, note
from mstknn._support.options import split_names
from mstknn.io.text.cells import MISSING, as_text, folded, is_word, is_wordy, to_number, to_numbers
from mstknn.io.text.ids import FOLD_CHANGE, ROWS_SEEN, SPECIES
from mstknn.io.text.tables import Table, find_name, plain_name

_CONDITION = re.compile(r"([^=<>]*[^=!<>\s])\s*(!=|==?|[<>]=?)\s*(\S.*)")
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
END_ROWS = 5  # Totals and the samples' classes are looked for in this many rows at each end.
_LABEL = re.compile(
    r"(sample)?(class|label|group|condition|batch|outcome|phenotype|diagnosis)(e?s)?"
    r"|(injection|run)order"
)
_SUMMARY = re.compile(
    r"(grand )?totals?:?|eweight|__(no_feature|ambiguous|too_low_aqual|not_aligned"
    r"|alignment_not_unique)|n_(unmapped|multimapping|nofeature|ambiguous)"
    r"|(sum|mean|average|avg|median|st\.?dev):?|[(\[]?units?[)\]]?|```.*|[-:]{3,}",
    re.IGNORECASE,
)
_CONTRAST = ("contrast*", "comparison*", "coef")
_CELL_GROUP = ("cluster*", "group", "celltype", "condition")


def note_left_out(names: Collection[str], noun: str, source: str, why: str) -> None:
    """Say which rows, columns or edges of a file are not used, if any."""
    if len(names):
        note(f"Left out {counted(len(names), noun)} of {source} {why}: {listing(names)}.")


def feature_rows(ids: Sequence[str], source: str) -> list[int]:
    """The rows other than the totals, units and Markdown rules at the ends of a table."""
    ends = (*ids[:END_ROWS], *ids[-END_ROWS:])
    summaries = {id_ for id_ in ends if _SUMMARY.fullmatch(id_)}
    note_left_out(sorted(summaries), "row", source, "that cannot be a feature")
    return [row for row, id_ in enumerate(ids) if id_ not in summaries]


def describes_samples(id_: str, cells: pd.DataFrame, row: int) -> bool:
    """Whether a row at an end of the table holds classes: by its name, its words or its codes."""
    width = cells.shape[1]
    if _LABEL.fullmatch(plain_name(id_)):
        return True
    if cells.iloc[row].dtype.kind == "O":
        filled = [cell for cell in as_text(cells.iloc[row]) if cell.lower() not in MISSING]
        words = [cell for cell in filled if is_word(cell) and to_number(cell) is None]
        if words == filled and 2 * len(words) > width:
            return not words[0].startswith("#")  # A spreadsheet's error.
    # Codes such as 0 and 1 are told from a rare gene's counts by being the only such row.
    if row != 0 or re.search(r"\d", id_) or len(cells) <= 10:
        return False
    is_coded = cells.iloc[:ROWS_SEEN].isin([*range(10), *"0123456789"]).all(axis=1).to_numpy()
    return bool(is_coded[0] and is_coded.sum() == 1 and 1 < cells.iloc[0].nunique() <= width / 3)


def meets(table: Table, condition: str, option: str = "where", noun: str = "row") -> np.ndarray:
    """Which rows meet `COLUMN=A,B`, `COLUMN!=A,B` or a comparison such as `COLUMN<0.05`.

    A row with no value in the column meets none of them.
    """
    if not (match := _CONDITION.fullmatch(condition.strip())):
        raise InputError(
            f"`{option}={condition!r}` is no condition. Write it like sex=M, sex!=M or age>60."
        )
    name, relation, text = match.groups()
    names = as_text(table.cells.columns)
    column = table.cells.iloc[:, names.index(find_name(name, names, table.source))]
    if relation in _COMPARISONS:
        if (limit := to_number(text)) is None:
            raise InputError(f"`{option}={condition!r}` must compare {name} with a number.")
        values = to_numbers(column, table.source, table.decimal)
        return np.asarray(_COMPARISONS[relation](values, limit))
    cells = pd.Series(as_text(column), dtype=object)
    present = [cell for cell in cells.unique() if cell.lower() not in MISSING]
    chosen: list[str] = []
    for value in split_names(text, present):
        same = [cell for cell in present if _same(cell, value, table)]
        if not same:
            raise InputError(
                f"No {noun} in {table.source} has {name}={value}. "
                f"Choose from: {listing(present, 10)}."
            )
        chosen += same
    return cells.isin(set(present) - set(chosen) if relation == "!=" else chosen).to_numpy()


def _same(cell: str, value: str, table: Table) -> bool:
    number = to_number(value)
    return folded(cell) == folded(value) or (
        number is not None and number == to_number(cell, table.decimal)
    )


def chosen_rows(table: Table, place: int, where: str | Sequence[str] | None) -> Table:
    """The rows of a list or a table of results that meet every condition. Ids are at `place`."""
    conditions = [where] if isinstance(where, str) else list(where or ())
    if conditions:
        cells = table.cells.set_axis(as_text(table.cells.iloc[:, place]))  # Faults name the id.
        met = np.all([meets(replace(table, cells=cells), c) for c in conditions], axis=0)
        if not met.any():
            raise InputError(f"No row of {table.source} meets {' and '.join(conditions)}.")
        note(f"Kept {met.sum():,} of the {counted(len(met), 'row')} of {table.source}.")
        table = replace(table, cells=table.cells[met])
    stated = {plain_name(re.split("[!=<>]", condition)[0]) for condition in conditions}
    for column, what in _mixtures(table, table.cells.iloc[:, place]):
        values = [cell for cell in dict.fromkeys(as_text(column)) if cell.lower() not in MISSING]
        if len(values) > 1 and plain_name(column.name) not in stated:
            raise InputError(
                f"{table.source} holds several {what}: its column {column.name} has "
                f"{listing(values)}. Choose one, as by `where={f'{column.name}={values[0]}'!r}`."
            )
    return table


def _mixtures(table: Table, ids: pd.Series) -> list[tuple[pd.Series, str]]:
    """The columns whose values, if they differ, part the table into several tables."""
    columns = list(table.find_all(*_CONTRAST))
    if table.find(*FOLD_CHANGE, "*foldchange*") is not None:
        groups = list(table.find_all(*_CELL_GROUP))
        if table.find("pct1") is not None:  # Seurat's markers may each be in one cluster only.
            columns += groups
        if 3 * ids.duplicated().sum() >= len(ids):
            words = [c for _, c in table.cells.items() if c.name and is_wordy(as_text(c[:100]))]
            groups += words
        columns += [column for column in groups if _parts(column, ids)]
    species = [(column, "species") for column in table.find_all(*SPECIES)]
    return [*((column, "contrasts") for column in columns), *species]


def _parts(column: pd.Series, ids: pd.Series) -> bool:
    """Whether a column of a few values accounts for most of the repeats among the ids."""
    left = pd.MultiIndex.from_arrays([ids, column]).duplicated().sum()
    return bool(2 * column.nunique() <= len(ids) and 2 * left < ids.duplicated().sum())
