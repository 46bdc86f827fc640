"""Which genes a probe measures, and translation between kinds of gene id."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import pandas as pd

from mstknn._support.messages import InputError, check_overlap, listing
from mstknn._support.paths import FilePath
from mstknn.io.expression.delimited import until
from mstknn.io.text.cells import MISSING_NUMBER, as_text
from mstknn.io.text.files import read_text
from mstknn.io.text.ids import ENTREZ, IDS, PROBE, SPECIES, SYMBOL, find_ids, id_key, plain_id
from mstknn.io.text.lists import list_table
from mstknn.io.text.tables import Table, frame_table, parse_table

IdKind = Literal["symbol", "entrez"]

# A second column of symbols is from another year or authority.
_FORMER = (
    *("previous*symbol*", "prevsymbol*", "oldsymbol*", "oldname*", "formersymbol*"),
    *("symbol", "hgncsymbol", "hugogenesymbol", "ncbigenesymbol"),
)
_ALIAS = ("alias*", "*synonym", "*synonyms", "alternativesymbol*", "othersymbols")
# The fly has a gene called nan, so only the usual spellings of a missing value count.
_NO_GENE = MISSING_NUMBER - {"na", "nan"} | {"---", "NA", "NaN", "N/A", "#N/A", "NULL", "None"}
_ENSEMBL_ID = re.compile(r"ENS[A-Z]+\d{6}")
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
    """The genes of each probe, as `read_annotation` gives them.

    Attributes
    ----------
    table : DataFrame
        A row for each probe: ``probe``, the tuples ``symbol`` and ``entrez``, and the flag
        ``control``. Where the file has them, also ``species``, ``platform``, and the tuples
        ``former`` (earlier symbols) and ``alias`` (synonyms).
    source : str
        The file's name, for messages.
    other_ids : DataFrame
        For the same rows, the file's further columns of ids, such as Ensembl's.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"probe": ["201746_at"], "symbol": ["TP53"], "entrez": [7157]})
    >>> mstknn.io.read_annotation(table).translate(["TP53"], to="entrez")
    {'TP53': ('7157',)}
    """

    table: pd.DataFrame
    source: str
    other_ids: pd.DataFrame = field(default_factory=pd.DataFrame)

    def translate(self, ids: Sequence[str], to: IdKind = "symbol") -> dict[str, tuple[str, ...]]:
        """The symbols or Entrez ids of each id that has any. Ids are all of one kind."""
        rows = self.rows_of(ids, to)
        known = dict.fromkeys([*self.table["probe"], *rows])
        check_overlap(ids, "the data", known, self.source, "Use this platform's annotation.")
        return {id_: genes for id_, genes in self.genes_in(rows, to).items() if genes}

    def controls(self, ids: Sequence[str] = ()) -> set[str]:
        """The control probes; if there are several platforms, of the one that has these ids."""
        table = self.table.iloc[self._platform(ids)] if len(ids) else self.table
        return set(table["probe"][table["control"]])

    def rows_of(self, ids: Sequence[str], to: IdKind = "symbol") -> dict[str, list[int]]:
        """The table's rows for each id that it knows, by the column that knows most of them."""
        keys = {id_: id_key(id_) for id_ in ids}
        wanted, rows = set(keys.values()), self._platform(ids)
        best, name = dict[str, list[int]](), ""
        for heading, column in self._id_columns(to):
            index: dict[str, list[int]] = {}
            for row in rows:
                if (key := id_key(column[row])) and key in wanted:
                    index.setdefault(key, []).append(row)
            if len(index) > len(best):
                best, name = index, heading
            if len(best) == len(wanted):
                break
        if name == "symbol" and to == "entrez" and "species" in self.table:
            matched = [row for found in best.values() for row in found]
            if len(species := set(self.table["species"].iloc[matched]) - _NO_GENE) > 1:
                raise InputError(
                    f"These symbols belong to several species in {self.source} "
                    f"({listing(sorted(species))}). Save the rows of one species."
                )
        return {id_: best[key] for id_, key in keys.items() if key in best}

    def genes_in(self, rows: dict[str, list[int]], column: str) -> dict[str, tuple[str, ...]]:
        """What a column of tuples holds in each id's rows. Controls have no genes."""
        genes, control = self.table[column].tolist(), self.table["control"].tolist()
        return {
            id_: tuple(dict.fromkeys(g for row in found if not control[row] for g in genes[row]))
            for id_, found in rows.items()
        }

    def _id_columns(self, to: IdKind) -> Iterator[tuple[str, list[str]]]:
        yield "probe", self.table["probe"].tolist()
        for name in "entrez", "symbol":
            # "A /// B" beside "1 /// 2" does not say which is which, so only a probe leads there.
            pairs = zip(self.table[name], self.table[to], strict=True)
            yield name, [ids[0] if len(ids) == 1 and len(got) < 2 else "" for ids, got in pairs]
        yield from (("other", as_text(column)) for _, column in self.other_ids.items())

    def _platform(self, ids: Sequence[str]) -> list[int]:
        """The rows of the platform whose probes these ids are; all rows if they are no probes."""
        everything, wanted = list(range(len(self.table))), set(ids)
        if "platform" not in self.table:
            return everything
        platforms = dict(list(self.table.groupby("platform", sort=False)))
        shared = {name: rows[rows["probe"].isin(wanted)] for name, rows in platforms.items()}
        most = max(map(len, shared.values()))
        tied = [name for name in platforms if len(shared[name]) == most]
        tied = [name for name in tied if len(platforms[name]) == most] or tied
        genes = [set(zip(shared[n]["probe"], shared[n]["symbol"], strict=True)) for n in tied]
        if 2 * len(set.intersection(*genes)) < most:
            raise InputError(
                f"The data's ids fit several platforms of {self.source} ({listing(tied)}), which "
                "give them different genes. Give the right platform's own file as `annotation`."
            )
        return platforms[tied[0]].index.tolist() if most else everything


def read_annotation(source: FilePath | pd.DataFrame | Annotation) -> Annotation:
    """Read which genes the probes, or other ids, stand for.

    Parameters
    ----------
    source : path or DataFrame
        A GEO platform table, SOFT or .annot file, or any table of ids with symbols or Entrez ids,
        such as HGNC's, BioMart's or STRING's. Of several platforms in one file, the one that
        matches the data is used.

    Returns
    -------
    Annotation

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({"ID": ["1007_s_at"], "Gene Symbol": ["DDR1 /// MIR4640"]})
    >>> mstknn.io.read_annotation(table).translate(["1007_s_at"])
    {'1007_s_at': ('DDR1', 'MIR4640')}
    """
    if isinstance(source, Annotation):
        return source
    name = "the annotation" if isinstance(source, pd.DataFrame) else Path(source).name
    if isinstance(source, pd.DataFrame):
        tables = {name: frame_table(source, name)}
    else:
        tables = _tables(read_text(source), name)
    parts = {platform: _annotation(table) for platform, table in tables.items()}
    if not any(any(part.table["symbol"]) or any(part.table["entrez"]) for part in parts.values()):
        raise InputError(
            f"{name} has no column of genes; its columns are "
            f"{listing(next(iter(tables.values())).cells.columns, 12)}. "
            "Name one of them 'symbol' or 'entrez', and fill it."
        )
    if len(parts) == 1:
        return parts.popitem()[1]
    joined = pd.concat([p.table.assign(platform=k) for k, p in parts.items()], ignore_index=True)
    return Annotation(joined.drop(columns="species", errors="ignore"), name)


def _tables(text: str, source: str) -> dict[str, Table]:
    """The table of each platform in a SOFT file, or the file's only table."""
    tables = {}
    for part in re.split(r"\n\^PLATFORM\W*", text):
        if begin := re.search("!platform_table_begin.*\n?", part):
            rows = "".join(until("!platform_table_end", [part[begin.end() :]], source))
            # Between tabs GEO quotes nothing, and a stray quote in a title would swallow rows.
            rows = rows.replace('"', "") if "\t" in rows else rows
            tables[part.partition("\n")[0]] = parse_table(rows, source)
    if tables:
        return tables
    table = parse_table(text, source)
    if table.cells.shape[1] == 2 and table.find(*IDS) is None:
        table = list_table(text, source)  # At worst, a header is one probe too many.
    return {source: table}


def _annotation(table: Table) -> Annotation:
    symbols, entrez = gene_columns(table)
    if symbols is None and (assignments := table.find("geneassignment")) is not None:
        # Affymetrix: accession // symbol // title // band // Entrez id /// the next transcript.
        parts = [[entry.split("//") for entry in c.split("///")] for c in as_text(assignments)]
        symbols, entrez = (
            pd.Series(["///".join(entry[i] for entry in row if len(entry) > i) for row in parts])
            for i in (1, 4)
        )
    if symbols is None and entrez is None and table.cells.shape[1] == 2:
        symbols, entrez = gene_columns(
            replace(table, cells=table.cells.set_axis(["", "gene"], axis=1))
        )
    if (probes := table.find(*PROBE)) is None:
        probes = table.cells.iloc[:, find_ids(table, advise=False)]
    ids = as_text(probes)
    control = pd.Series([is_control(id_) for id_ in ids], dtype=bool)
    for heading, mark in _CONTROL_MARKS.items():
        if (column := table.find(heading)) is not None:
            control |= pd.Series(as_text(column), dtype=object).str.match(mark, case=False)

    def genes(*columns: pd.Series | None) -> list[tuple[str, ...]]:
        texts = [as_text(column) for column in columns if column is not None] or [[""] * len(ids)]
        return list(map(split_genes, map("|".join, zip(*texts, strict=True))))

    found = pd.DataFrame({"probe": ids, "symbol": genes(symbols), "entrez": genes(entrez)})
    found["control"] = control
    used = {column.name for column in (probes, symbols, entrez) if column is not None}
    for name, headings in ("former", _FORMER), ("alias", _ALIAS):
        if columns := [column for column in table.find_all(*headings) if column.name not in used]:
            found[name] = genes(*columns)
    if (species := table.find(*SPECIES)) is not None:
        found["species"] = as_text(species)
    others = [column for column in table.find_all(*IDS, "name") if column.name not in used]
    return Annotation(found, table.source, pd.DataFrame({c.name: c.to_numpy() for c in others}))


def is_control(id_: str) -> bool:
    """Whether an id is that of an Affymetrix, Agilent or ERCC control."""
    return bool(_CONTROL_ID.match(id_))


def gene_columns(table: Table) -> tuple[pd.Series | None, pd.Series | None]:
    """The columns of symbols and of Entrez ids. Headings such as GENE may stand over either."""

    def first(headings: Sequence[str], fits: Callable[[str], bool]) -> pd.Series | None:
        for column in table.find_all(*headings):
            cells = filter(None, map(split_genes, as_text(column.iloc[:: len(column) // 999 + 1])))
            genes = [cell[0] for cell in cells] or list(filter(None, as_text(column)))
            if 2 * sum(map(fits, genes)) > len(genes):
                return column
        return None

    symbols = first(SYMBOL, lambda gene: not (gene.isdigit() or _ENSEMBL_ID.match(gene)))
    return symbols, first((*ENTREZ, *SYMBOL), str.isdigit)


def split_genes(cell: str) -> tuple[str, ...]:
    """The genes in a cell such as "A /// B", each as `plain_id` spells it."""
    if cell.isalnum() or not cell:
        return () if cell in _NO_GENE else (cell,)
    genes = (plain_id(gene.strip()) for gene in re.split(r"///|[;|]|, ", cell))
    return tuple(dict.fromkeys(gene for gene in genes if gene not in _NO_GENE))
