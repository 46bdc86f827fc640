"""Which genes a probe measures, and translation between symbols and Entrez ids."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import check_overlap, listing
from mstknn._support.paths import FilePath
from mstknn.io.expression.geo import section
from mstknn.io.text.cells import MISSING_NUMBER, as_text
from mstknn.io.text.files import read_text
from mstknn.io.text.tables import Table, parse_table

# Column names as `plain_name` gives them, the preferred ones first.
PROBE = ("id", "idref", "probe", "probeid", "probesetid", "probeset", "probename")
SYMBOL = (
    *("symbol", "genesymbol", "genesymbols", "hgncsymbol", "hugogenesymbol", "ncbigenesymbol"),
    *("mgisymbol", "officialsymbol", "ilmngene", "externalgenename", "preferredname"),
    *("identifier", "gene", "genename"),
)
ENTREZ = ("entrez", "entrezid", "entrezgeneid", "entrezgene", "ncbigeneid", "geneid", "locuslink")

IdKind = Literal["symbol", "entrez"]

_NO_GENE = MISSING_NUMBER - {"na", "nan"} | {"---", "NA", "NaN", "N/A", "#N/A", "NULL", "None"}
_CONTROL_ID = re.compile(r"AFFX|ERCC-\d|\([-+]\)|(GE_Bright|Dark)Corner|NegativeControl", re.I)
_CONTROL_MARKS = {  # How platform tables flag their controls, by column.
    "spotid": "-*control",
    "sequencetype": "control",
    "category": "control|normgene",
    "source": "ilmn_controls",
    "controltype": "pos|neg|true|-?1$",
    "control": "yes|true|1$",
}


@dataclass(frozen=True)
class Annotation:
    """A row for each probe: `probe`, tuples `symbol` and `entrez`, and the flag `control`."""

    table: pd.DataFrame
    source: str

    def translate(self, ids: Sequence[str], to: IdKind = "symbol") -> dict[str, tuple[str, ...]]:
        """The genes of each id that has any. Ids are all probes, all symbols or all Entrez ids."""
        genes, control = self.table[to].tolist(), self.table["control"].tolist()
        found = {
            id_: tuple(dict.fromkeys(g for row in rows if not control[row] for g in genes[row]))
            for id_, rows in self._rows(ids, to).items()
        }
        return {id_: names for id_, names in found.items() if names}

    def controls(self) -> set[str]:
        """The ids of the control probes."""
        return set(self.table["probe"][self.table["control"]])

    def _rows(self, ids: Sequence[str], to: str) -> dict[str, list[int]]:
        """The table's rows for each id, by the column that knows most of them."""
        indexes = [self._index(key, to) for key in ("probe", "entrez", "symbol")]
        index = max(indexes, key=lambda index: sum(id_.casefold() in index for id_ in ids))
        rows = {id_: index[id_.casefold()] for id_ in ids if id_.casefold() in index}
        known = dict.fromkeys([*self.table["probe"], *rows])
        check_overlap(ids, "the data", known, self.source, "Use this platform's annotation.")
        return rows

    def _index(self, key: str, to: str) -> dict[str, list[int]]:
        # "A /// B" beside "1 /// 2" does not say which is which, so only a probe leads to those.
        index: dict[str, list[int]] = {}
        for row, (value, genes) in enumerate(zip(self.table[key], self.table[to], strict=True)):
            if key == "probe":
                index.setdefault(value.casefold(), []).append(row)
            elif len(value) == 1 and len(genes) <= 1:
                index.setdefault(value[0].casefold(), []).append(row)
        return index


def read_annotation(source: FilePath | pd.DataFrame | Annotation) -> Annotation:
    """A GEO platform table, SOFT or .annot file, or any table of probes and genes."""
    if isinstance(source, Annotation):
        return source
    if isinstance(source, pd.DataFrame):
        indexed = not isinstance(source.index, pd.RangeIndex)
        cells = source.reset_index(allow_duplicates=True) if indexed else source
        table = Table(cells, "the annotation")
    else:
        text, name = read_text(source), Path(source).name
        platform = section(text, "platform", name)
        table = parse_table(platform[1] if platform else text, name)
        if table.cells.shape[1] == 2 and table.find(*PROBE, *SYMBOL, *ENTREZ) is None:
            table = parse_table(text, name, header=False)  # A header is just one probe too many.

    symbols, entrez = _gene_columns(table)
    probes = table.find(*PROBE)
    ids = as_text(table.cells.iloc[:, 0] if probes is None else probes)
    control = pd.Series([is_control(id_) for id_ in ids], dtype=bool)
    for heading, mark in _CONTROL_MARKS.items():
        if (column := table.find(heading)) is not None:
            control |= pd.Series(as_text(column), dtype=object).str.match(mark, case=False)
    columns = {"probe": ids, "symbol": symbols, "entrez": entrez, "control": control}
    return Annotation(pd.DataFrame(columns), table.source)


def is_control(id_: str) -> bool:
    """Whether an id is that of an Affymetrix, Agilent or ERCC control."""
    return bool(_CONTROL_ID.match(id_))


def _gene_columns(table: Table) -> tuple[list[tuple[str, ...]], list[tuple[str, ...]]]:
    """The symbols and the Entrez ids of each row."""
    symbols, entrez = table.find(*SYMBOL), table.find(*ENTREZ)
    if symbols is None and (assignments := table.find("geneassignment")) is not None:
        # Affymetrix: accession // symbol // title // band // Entrez id /// the next transcript.
        parts = [[entry.split("//") for entry in c.split("///")] for c in as_text(assignments)]
        symbols, entrez = (
            pd.Series(["///".join(entry[i] for entry in row if len(entry) > i) for row in parts])
            for i in (1, 4)
        )
    if symbols is None and entrez is None:
        if table.cells.shape[1] != 2:
            raise InputError(
                f"{table.source} has no column of genes; its columns are "
                f"{listing(table.cells.columns, 12)}. Name one of them 'symbol' or 'entrez'."
            )
        symbols = table.cells.iloc[:, 1]
    if symbols is not None and entrez is None:
        genes = list(filter(None, as_text(symbols)))
        if 2 * sum(map(str.isdigit, genes)) > len(genes):  # A column called "gene" may hold either.
            symbols, entrez = None, symbols
    nothing: list[tuple[str, ...]] = [()] * len(table.cells)
    return (
        nothing if symbols is None else [split_genes(cell) for cell in as_text(symbols)],
        nothing if entrez is None else [split_genes(cell) for cell in as_text(entrez)],
    )


def split_genes(cell: str) -> tuple[str, ...]:
    """The genes in a cell such as "A /// B"."""
    if cell.isalnum():
        return () if cell in _NO_GENE else (cell,)
    genes = (gene.strip() for gene in re.split(r"///|[;|]|, ", cell))
    # The fly has a gene called nan, so only the usual spellings of a missing value count.
    return tuple(dict.fromkeys(gene for gene in genes if gene not in _NO_GENE))
