"""Tables of miRNAs with their targets, or with the transcription factors that regulate them."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import counted, listing, note
from mstknn._support.paths import FilePath
from mstknn.io.knowledge.annotation import ENTREZ, SYMBOL
from mstknn.io.knowledge.interactions import SUBTYPES, subtype_of, subtypes_of, table_with
from mstknn.io.text.cells import MISSING, as_text, to_number
from mstknn.io.text.files import read_text
from mstknn.io.text.tables import Table, parse_table

_MIRNA = ("mirna", "mirnaname", "maturemirna", "maturemirnaid", "mirnaid", "microrna")
_TARGET = ("target", "targetgene", "targetsymbol", *SYMBOL)
_TARGET_ENTREZ = ("targetgeneentrezid", "targetgeneentrezgeneid", "targetentrez", *ENTREZ)
_FACTOR = ("factor", "tf", "tfname", "tfsymbol", "transcriptionfactor")
_ACTION = ("sign", "actiontype", "action", "effect", "regulation", "active")
_NAME = re.compile(r"([a-z][a-z0-9]{1,4}-(?i:mir|let|lin|lsy)-?[a-z]*|miR-|let-(?=7[a-z]))\d.*")


def is_mirna(id_: str) -> bool:
    """Whether an id is spelled as miRBase does. Gene symbols such as MIR21 and LIN28A are not."""
    return _NAME.fullmatch(id_) is not None


def read_mirna(given: FilePath | pd.DataFrame, species: str | None = None) -> pd.DataFrame:
    """Columns `mirna`, `symbol`, `entrez` (either may be empty), `is_factor` and `subtype`.

    A table with a column of factors says which genes regulate a miRNA; any other, which genes a
    miRNA inhibits. `species` is the prefix of the miRNAs to keep, such as hsa.
    """
    table = Table(given, "the miRNA table") if isinstance(given, pd.DataFrame) else _table(given)
    mirnas = as_text(table.require("miRNAs", *_MIRNA))
    factors = table.find(*_FACTOR)
    if factors is None:
        genes, entrez = table.find(*_TARGET), table.find(*_TARGET_ENTREZ)
        if genes is None:
            genes = table.require("targets", *_TARGET, *_TARGET_ENTREZ)
        subtypes = ["miRNA inhibition"] * len(mirnas)
    else:
        genes, entrez = factors, table.find("tfentrez", "factorentrez", *ENTREZ)
        actions = subtypes_of(table.require("signs", *_ACTION), mirnas, table.source, table.decimal)
        by_sign = {1: "expression", -1: "repression", 0: ""}
        subtypes = [by_sign[SUBTYPES[action].weight] for action in actions]
    cells = pd.Series(_filled(genes), dtype=object)
    numbers = cells if entrez is None else pd.Series(as_text(entrez), dtype=object)
    links = pd.DataFrame(
        {
            "mirna": pd.Series(_filled(pd.Series(mirnas, dtype=object)), dtype=object),
            "symbol": cells.mask(cells.str.isdigit(), ""),
            "entrez": numbers.str.extract(r"^([0-9]+)(?:\.0+)?$", expand=False).fillna(""),
            "is_factor": factors is not None,
            "subtype": subtypes,
        }
    )

    unusable = {
        "that lack a miRNA or a gene": (links["mirna"] == "")
        | (links["symbol"] + links["entrez"] == ""),
        "with no sign": links["subtype"] == "",
        "of other species": _foreign(links["mirna"], species, table.source),
    }
    if (support := table.find("supporttype")) is not None:
        refuted = [cell.lower().startswith("non-") for cell in as_text(support)]
        unusable["found not to be functional"] = pd.Series(refuted, dtype=bool)
    for reason, rows in unusable.items():
        if count := int(rows[links.index].sum()):
            note(f"Left out {counted(count, 'row')} of {table.source} {reason}.")
            links = links[~rows[links.index]]
    if links.empty:
        raise InputError(f"{table.source} has no usable row. Check its columns, and --species.")
    return links.drop_duplicates(ignore_index=True)


def _table(path: FilePath) -> Table:
    """With a header; or without, as miRNA and target, as factor, miRNA and sign, or as TransmiR."""
    text, source = read_text(path), Path(path).name
    if named := table_with(text, source, *_MIRNA):
        return named
    table = parse_table(text, source, header=False)
    first, width = table.cells.iloc[0].tolist(), table.cells.shape[1]
    # TransmiR's action comes fifth, or sooner where the columns before it are empty.
    words = [
        i for i, cell in enumerate(first[2:5], 2) if to_number(cell) is None and subtype_of(cell)
    ]
    if width == 2 and is_mirna(first[0]):
        columns = {"mirna": 0, "target": 1}
    elif (width == 3 or words) and is_mirna(first[1]):
        columns = {"factor": 0, "mirna": 1, "sign": (words or [2])[0]}
    else:
        return parse_table(text, source)  # So that the error lists its columns.
    cells = table.cells.iloc[:, list(columns.values())]
    return replace(table, cells=cells.set_axis(list(columns), axis=1))


def _filled(column: pd.Series) -> list[str]:
    return ["" if cell.lower() in MISSING else cell for cell in as_text(column)]


def _foreign(mirnas: pd.Series, species: str | None, source: str) -> pd.Series:
    """Which names start with the code of another species, as mmu-miR-21 does."""
    codes = mirnas.str.lower().str.extract(r"^(?!mir-)([a-z][a-z0-9]{1,4})-[a-z]", expand=False)
    present = codes.value_counts().index
    if not species and len(present) > 1:
        raise InputError(
            f"{source} has miRNAs of several species ({listing(present)}). Choose one by --species."
        )
    return codes.notna() & ~codes.isin([species.lower()] if species else present)
