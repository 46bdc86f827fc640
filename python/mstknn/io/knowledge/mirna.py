"""Tables of miRNAs with their targets, or with the transcription factors that regulate them."""

import re
from dataclasses import replace
from pathlib import Path

import pandas as pd

from mstknn._support.messages import InputError
from mstknn._support.paths import FilePath
from mstknn.io.knowledge.networks import link_table, of_other_species
from mstknn.io.knowledge.pathways import SUBTYPES, subtype_of
from mstknn.io.text.cells import MISSING, are_row_numbers, as_text, to_number
from mstknn.io.text.files import read_text
from mstknn.io.text.ids import ENTREZ, SYMBOL, whole_entrez
from mstknn.io.text.rows import note_left_out
from mstknn.io.text.tables import Table, frame_table, parse_table

_MIRNA = ("mirna", "mirnaname", "maturemirna", "maturemirnaid", "mirnaid", "microrna")
_TARGET = ("target", "targetgene", "targetsymbol", *SYMBOL)
_TARGET_ENTREZ = ("targetgeneentrezid", "targetgeneentrezgeneid", "targetentrez", *ENTREZ)
_FACTOR = ("factor", "tf", "tfname", "tfsymbol", "transcriptionfactor")
_ACTION = ("sign", "actiontype", "action", "effect", "regulation", "active")
_SPECIES_CODE = r"^(?!mir-)([a-z][a-z0-9]{1,4})-[a-z]"  # As mmu in mmu-miR-21.
_NAME = re.compile(r"([a-z][a-z0-9]{1,4}-(?i:mir|let|lin|lsy)-?[a-z]*|miR-|let-(?=7[a-z]))\d.*")


def is_mirna(id_: str) -> bool:
    """Whether an id is spelled as miRBase does. Gene symbols such as MIR21 and LIN28A are not."""
    return _NAME.fullmatch(id_) is not None


def read_mirna(given: FilePath | pd.DataFrame, species: str | None = None) -> pd.DataFrame:
    """Read which genes miRNAs inhibit, or which transcription factors regulate them.

    Parameters
    ----------
    given : path or DataFrame
        A table of miRNAs and their targets, such as miRTarBase's; or, if it has a column of
        factors, of those, their miRNAs and signs, such as TransmiR's.
    species : str, optional
        For a table of several, the one to keep: a code, name or taxon id, such as hsa or human.

    Returns
    -------
    DataFrame
        ``mirna``, ``symbol`` and ``entrez`` (either may be empty), ``is_factor`` and ``subtype``.

    Examples
    --------
    >>> import pandas as pd
    >>> targets = pd.DataFrame({"miRNA": ["hsa-miR-21-5p"], "target": ["PTEN"]})
    >>> mstknn.io.read_mirna(targets).loc[0, ["symbol", "subtype"]].tolist()
    ['PTEN', 'miRNA inhibition']
    """
    table = _table(given)
    mirnas = _filled(table.require("miRNAs", *_MIRNA))
    factors = table.find(*_FACTOR)
    if factors is None:
        genes, entrez = table.find(*_TARGET), table.find(*_TARGET_ENTREZ)
        if genes is None:
            genes = table.require("targets", *_TARGET, *_TARGET_ENTREZ)
        subtypes = ["miRNA inhibition"] * len(mirnas)
    else:
        genes, entrez = factors, table.find("tfentrez", "factorentrez", *ENTREZ)
        actions = as_text(table.require("signs", *_ACTION))
        by_sign = {1: "expression", -1: "repression", 0: ""}
        # Curators write actions in their own words. Those that name no direction give no sign.
        kinds = {cell: subtype_of(cell, table.decimal) or "unknown" for cell in set(actions)}
        subtypes = [by_sign[SUBTYPES[kinds[cell]].weight] for cell in actions]
    cells = whole_entrez(_filled(genes), table.source)
    numbers = cells if entrez is None else whole_entrez(_filled(entrez), table.source)
    links = pd.DataFrame(
        {
            "mirna": mirnas,
            "symbol": cells.mask(cells.str.isdigit(), ""),
            "entrez": numbers.where(numbers.str.isdigit(), ""),
            "is_factor": factors is not None,
            "subtype": subtypes,
        }
    )

    codes = mirnas.str.lower().str.extract(_SPECIES_CODE, expand=False)
    unusable = {
        "that lack a miRNA or a gene": (mirnas == "") | (links["symbol"] + links["entrez"] == ""),
        "with no sign": links["subtype"] == "",
        "of other species": of_other_species(codes, species, table.source),
    }
    if (support := table.find("supporttype")) is not None:
        unusable["found not to be functional"] = _filled(support).str.match("(?i)non-")
    for reason, rows in unusable.items():
        lost = links[rows[links.index]]
        pairs = lost["mirna"] + " with " + lost["symbol"].mask(lost["symbol"] == "", lost["entrez"])
        note_left_out(pairs, "row", table.source, reason)
        links = links.drop(index=lost.index)
    if links.empty:
        raise InputError(f"{table.source} has no usable row. Check its columns.")
    return links.drop_duplicates(ignore_index=True)


def _table(path: FilePath | pd.DataFrame) -> Table:
    """With a header; or without, as miRNA and target, as factor, miRNA and sign, or as TransmiR."""
    if isinstance(path, pd.DataFrame):
        return frame_table(path, "the miRNA table")
    text, source = read_text(path), Path(path).name
    table = link_table(text, source, _MIRNA)
    if any(table.cells.columns):
        return table
    first, width = table.cells.iloc[0].tolist(), table.cells.shape[1]
    # TransmiR's action comes fifth, or sooner where the columns before it are empty.
    words = [
        place
        for place in range(2, min(width, 5))
        if any(to_number(c) is None and subtype_of(c) for c in table.cells.iloc[:100, place])
    ]
    is_numbered = are_row_numbers(as_text(table.cells.iloc[:, 0]))
    if width == 2 and is_mirna(first[0]):
        columns = {"mirna": 0, "target": 1}
    elif (width == 3 or words) and is_mirna(first[1]) and not is_numbered:
        columns = {"factor": 0, "mirna": 1, "sign": (words or [2])[0]}
    else:
        return parse_table(text, source)  # So that the error lists its columns.
    cells = table.cells.iloc[:, list(columns.values())]
    return replace(table, cells=cells.set_axis(list(columns), axis=1))


def _filled(column: pd.Series) -> pd.Series:
    return pd.Series(["" if c.lower() in MISSING else c for c in as_text(column)], dtype=object)
