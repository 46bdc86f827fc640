"""Which column of a table holds its ids: one rule for matrices, lists, results and annotation."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError, listing, note
from mstknn.io.text.cells import MISSING, are_row_numbers, as_text, is_wordy, shape, to_number
from mstknn.io.text.tables import Table, find_name, plain_name

# Headings, as `plain_name` spells them. In each kind, the preferred headings come first.
# A star stands for any text.
PROBE = (
    *("id", "idref", "probe", "probeid", "probesetid", "probeset", "probename"),
    *("transcriptclusterid", "ilmnid"),
)
SYMBOL = (
    *("symbol", "genesymbol", "genesymbols", "hgncsymbol", "approvedsymbol", "hugosymbol"),
    *("hugogenesymbol", "ncbigenesymbol"),
    *("mgisymbol", "rgdsymbol", "markersymbol", "officialsymbol", "*genesymbol", "symbols"),
    *("ilmngene", "externalgenename", "associatedgenename", "preferredname"),
    *("identifier", "gene", "genename", "genenames", "genes"),
)
ENTREZ = (
    *("entrez", "entrezid", "entrezgeneid", "entrezgene", "ncbigeneid", "ncbigene*id"),
    *("entrezgeneid*", "ncbigeneid*", "*entrezgeneid", "*entrezid", "*entrezgene"),
    *("geneid", "locuslink", "locuslinkid"),
)
ENSEMBL = (
    *("ensembl", "ensemblid", "ensemblgene", "ensemblgeneid*", "genestableid*", "ensgene"),
    *("ensembltranscriptid*", "transcriptstableid*", "ensemblpeptideid*", "proteinstableid*"),
)
PROTEIN = (
    *("stringproteinid", "stringid", "proteinexternalid", "proteinid", "proteinids", "protein"),
    *("uniprot", "uniprotid", "accession"),
)
_OTHER = (
    *("featureid", "transcript", "transcriptid", "hgncid", "unigene", "unigeneid"),
    *("mirna", "mirnaid", "names"),
)
_GENES = (*PROBE, *SYMBOL, *ENTREZ, "feature", "features", "probes")
IDS = (*_GENES, *ENSEMBL, *PROTEIN, *_OTHER)

SPECIES = ("species", "organism", "taxid", "taxonid", "taxon", "taxonomyid")
FOLD_CHANGE = ("log2foldchange", "logfc", "log2fc", "lfc", "avglog2fc", "logfoldchanges")

_ID, _GENE = (re.compile("|".join(names).replace("*", ".*")) for names in (IDS, _GENES))
_ROW_NAMES = re.compile(
    r"|no?|nr|num|number|sno|x1?|index|level0|row(no|num|number|names?)?|rn|unnamed0\d?"
)

ROWS_SEEN = 1000  # What a column holds is judged from this many rows.
_ROW_NUMBER = re.compile(r"0|[1-9]\d{0,5}")  # Larger numbers are Entrez or probe ids.
_DECORATED = re.compile(r"(\d+)[.,]0+|(ENS[A-Z]+\d{6,})\.\d+(?:_\w+)?", re.IGNORECASE)
_FORMATTED = re.compile(r"[1-9]\d{0,2}([.,'\s]\d{3})+([.,]0+)?|\d([.,]\d+)?[eE]\+\d+")
_STATISTIC = re.compile(
    r"(avg)?(log2?)?(fc|foldchange)|lfc|basemean|aveexpr|logcpm|rank|score|t|stat"
    r"|(adj)?[pq](val(ue)?)?(adj)?|fdr"
)


def names_ids(heading: object) -> bool:
    """Whether a heading is one that ids usually have."""
    return bool(_ID.fullmatch(plain_name(heading)))


def names_rows(heading: object) -> bool:
    """Whether a column has no heading, or one that is given to row names and row numbers."""
    return bool(_ROW_NAMES.fullmatch(plain_name(heading))) or heading == "...1"  # readr's.


def find_ids(
    table: Table, id_column: str | None = None, *, by_heading: bool = False, advise: bool = True
) -> int:
    """The place, from 0, of the column of ids. Only the first rows are looked at.

    A stated `id_column`, a heading or a number from 1, decides. Otherwise the first column holds
    the ids, unless it holds values, row numbers, or row names that were made unique. With
    `by_heading`, a column that is named as probes or genes also beats any other with a heading.
    Refusals `advise` `id_column` only for a file to which that option applies.
    """
    if id_column is not None:
        names, wanted = as_text(table.cells.columns), str(id_column).strip()
        if wanted not in names and wanted in map(str, range(1, len(names) + 1)):
            return int(wanted) - 1
        return names.index(find_name(wanted, names, table.source))
    cells = table.cells.iloc[:ROWS_SEEN]
    place = _inferred(replace(table, cells=cells), by_heading, advise)
    if place and as_text(cells.iloc[:, place]) != as_text(cells.iloc[:, 0]):
        name = cells.columns[place] or place + 1
        note(f"The ids of {table.source} are taken from its column {name!r}.")
    return place


def plain_id(id_: str) -> str:
    """An Entrez id without the .0 of a float, and an Ensembl id without its version."""
    match = _DECORATED.fullmatch(id_) if "." in id_ or "," in id_ else None
    return (match[1] or match[2]) if match and not _FORMATTED.fullmatch(id_) else id_


def whole_entrez(column: pd.Series, source: str) -> pd.Series:
    """A column of genes, in which Entrez ids have lost the .0 of a float.

    Those that a spreadsheet has formatted are refused: 7,157 may be two ids, and 7.16E+03 any.
    """
    if is_wordy(column[:ROWS_SEEN].tolist()):
        return column
    odd = [id_ for id_ in column.unique() if not id_.isdecimal()]
    if formatted := list(filter(_FORMATTED.fullmatch, odd)):
        raise InputError(
            f"{source} has numbers with a thousands separator or an exponent where gene ids "
            f"belong, such as {formatted[0]!r}. Save them as plain whole numbers."
        )
    return column.map(plain_id) if odd else column


def id_key(id_: str) -> str:
    """The form in which gene ids are compared."""
    return plain_id(id_).casefold()


def numbers_rows(column: pd.Series) -> bool:
    """Whether a column could be the row numbers that R or pandas saved, perhaps after a filter."""
    cells = as_text(column.iloc[:ROWS_SEEN])
    return (
        names_rows(column.name)
        and all(map(_ROW_NUMBER.fullmatch, cells))
        and 2 * len(set(cells)) > len(cells)  # pandas repeats them when it joins tables.
    )


def are_measurements(cells: list[str], decimal: str) -> bool:
    """Numbers can be ids if they rise, as times do, or are whole, seldom 0 and seldom repeated."""
    if not cells or to_number(cells[-1], decimal) is None:
        return False
    values = np.array([to_number(cell, decimal) for cell in cells], dtype=np.float64)
    values = values[np.isfinite(values)]
    steps = np.diff(values)
    rises = (steps >= 0).all() and (steps.any() or len(values) < 3)
    if 2 * len(values) <= len(cells) or rises:
        return False
    return bool((values % 1).any() or (values == 0).sum() > 1 or 2 * len(set(values)) < len(values))


def _inferred(table: Table, by_heading: bool, advise: bool) -> int:
    cells = table.cells
    names, first = list(cells.columns), as_text(cells.iloc[:, 0])
    if cells.empty or (names_ids(names[0]) and not by_heading):
        return 0
    named = [
        place
        for place, name in enumerate(names)
        if names_ids(name) and _could_be_ids(as_text(cells.iloc[:, place]), table.decimal)
    ]
    if by_heading:  # Gene sets usually hold probes, symbols or Entrez ids.
        named.sort(key=lambda place: not _GENE.fullmatch(plain_name(names[place])))
    if names_ids(names[0]):
        is_serial = plain_name(names[0]) == "id" and are_row_numbers(first)
        return next((place for place in named if place or not is_serial), 0)
    if numbers_rows(cells.iloc[:, 0]):
        return named[0] if named else _beside_row_numbers(table, advise)
    if names_rows(names[0]) and not are_measurements(first, table.decimal):
        originals = (p for p in named if _made_unique(first, as_text(cells.iloc[:, p])))
        return next(originals, 0)
    names_values = _STATISTIC.fullmatch(plain_name(names[0])) or _alike(names)
    if (names_values and not is_wordy(first)) or are_measurements(first, table.decimal):
        if others := named or _text_columns(cells):
            return others[0]
        raise InputError(
            f"{table.source} has no column of ids: its first column holds values "
            f"({listing(first, 3)}). Add a first column that names each row"
            + (", or, if these are ids, give `id_column=1`." if advise else ".")
        )
    is_label = 2 * len(set(first)) <= len(first)
    is_sorted_sample = are_measurements(first[::-1], table.decimal)
    return named[0] if named and (by_heading or is_label or is_sorted_sample) else 0


def _could_be_ids(cells: list[str], decimal: str) -> bool:
    filled = [cell for cell in cells if cell.lower() not in MISSING]
    is_prose = 2 * sum(bool(re.search(r"\w \w", cell)) for cell in filled) >= len(filled)
    return not is_prose and not are_measurements(list(dict.fromkeys(filled)), decimal)


def _beside_row_numbers(table: Table, advise: bool) -> int:
    """The ids of a table with numbers for row names, and no column that is named as ids."""
    cells = table.cells
    first, texts = as_text(cells.iloc[:, 0]), _text_columns(cells)
    varied = [place for place in texts if 2 * cells.iloc[:, place].nunique() > len(cells)]
    if list(cells.columns[1:]) in (["x"], ["0"], ["V1"]):  # A vector that R or pandas saved.
        return 1
    if not any(cells.columns):
        return next(iter(varied), 0)
    if are_row_numbers(first):
        return next(iter(varied or [p for p in texts if p == 1] or _serial_columns(cells)), 0)
    for place in varied:
        if not any(" " in cell for cell in as_text(cells.iloc[:, place])):
            name = str(cells.columns[place])
            remedy = f"Give `id_column=1` or `id_column={name!r}`."
            raise InputError(
                f"The ids of {table.source} could be the numbers in its first column "
                f"({listing(first, 3)}) or its column {name!r}. "
                + (remedy if advise else "Call the right one 'id'.")
            )
    return 0


def _serial_columns(cells: pd.DataFrame) -> list[int]:
    """The second column, if it is the only other one or has whole numbers that cannot be counts."""
    if cells.shape[1] < 3:
        return list(range(1, cells.shape[1]))
    second = as_text(cells.iloc[:, 1])
    if len(set(second)) < max(len(second), 10) or not all(map(str.isdecimal, second)):
        return []
    rises = (np.diff(np.array(second, dtype=np.float64)) > 0).all()
    values = as_text(pd.Index(cells.iloc[:, 2:5].to_numpy().ravel()))
    has_fractions = not all(map(str.isdecimal, values))
    return [1] if (rises or has_fractions) and not _alike(list(cells.columns[1:])) else []


def _made_unique(row_names: list[str], originals: list[str]) -> bool:
    """Whether each row name is the other id as R spells it, with a number added if it repeats."""
    pairs = zip(map(plain_name, row_names), map(plain_name, originals), strict=True)
    return all(
        row.startswith((id_, f"x{id_}")) and re.fullmatch(r"\d*", row.partition(id_)[2])
        for row, id_ in pairs
        if id_
    )


def _alike(names: list[str]) -> bool:
    """Whether the first two headings differ only in their digits, as those of samples do."""
    return len(names) > 1 and bool(names[0]) and shape(names[0]) == shape(names[1])


def _text_columns(cells: pd.DataFrame) -> list[int]:
    """The places of the columns of words after the first. Under a header, each needs a name."""
    is_bare = not any(cells.columns)
    return [
        place
        for place, (name, dtype) in enumerate(cells.dtypes.items())
        if place
        and dtype.kind == "O"
        and (name or is_bare)
        and is_wordy(as_text(cells.iloc[:, place]))
    ]
