"""Interaction networks of one species: edge lists, SIF, STRING and BioGRID."""

import os
import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError, listing
from mstknn._support.paths import FilePath
from mstknn.io.knowledge.annotation import Annotation, IdKind
from mstknn.io.text.cells import as_text, is_wordy, to_number, to_numbers
from mstknn.io.text.files import check_text, extension, read_text
from mstknn.io.text.ids import ROWS_SEEN, SPECIES, numbers_rows, whole_entrez
from mstknn.io.text.layout import split
from mstknn.io.text.rows import note_left_out
from mstknn.io.text.tables import Table, frame_table, parse_table, plain_name

_BIOGRID = {"symbol": "officialsymbolinteractor", "entrez": "entrezgeneinteractor"}
_NO_NAME = ["", "-", "NA"]
_SCORE = r"-?(\d*[.,]\d+|[\d.,]+[eE]-\d+)"
_STRING_ID = r"\d+\.\w*[A-Za-z]"  # A taxon id and a protein's id.
_CODED = re.compile(rf"{_STRING_ID}|ENS[A-Z]+\d")
_ENDS = [
    *((f"{stem}1", f"{stem}2") for stem in ("node", "gene", "protein", "symbol", "v", "x", "var")),
    *((f"{stem}a", f"{stem}b") for stem in ("preferredname", "gene", "protein", "interactor")),
    *(("symbola", "symbolb"), ("source", "target"), ("from", "to"), ("start", "end")),
    *(("bait", "prey"), ("regulator", "target"), ("tf", "target"), ("x", "y"), ("a", "b")),
]
_END_NAME = re.compile(r"(node|gene|protein|interactor|symbol|entrez|source|target)\D*[12]?")
# The code of miRBase and KEGG, then NCBI's taxon ids, then names.
_SPECIES = (
    "hsa 9606 human homosapiens",
    "mmu 10090 mouse musmusculus",
    "rno 10116 rat rattusnorvegicus",
    "dre 7955 zebrafish daniorerio",
    "dme 7227 fly drosophilamelanogaster",
    "cel 6239 worm caenorhabditiselegans",
    "sce 559292 4932 yeast saccharomycescerevisiae",
    "ath 3702 arabidopsis arabidopsisthaliana",
    "gga 9031 chicken gallusgallus",
    "bta 9913 cow bostaurus",
    "ssc 9823 pig susscrofa",
)
_CODES = {name: names.split()[0] for names in _SPECIES for name in names.split()}


def read_network(
    path: FilePath, ids: IdKind = "symbol", *, species: str | None = None
) -> pd.DataFrame:
    """Read an undirected network of interactions.

    Parameters
    ----------
    path : path
        An edge list, with a header or without; SIF; or a download from STRING or BioGRID, of which
        the physical interactions are taken.
    ids : {"symbol", "entrez"}
        Which names to take from a file that has both.
    species : str, optional
        For a file of several, the one to keep: a taxon id, or a code or name such as hsa or human.

    Returns
    -------
    DataFrame
        The edges ``a`` < ``b``, sorted, each once and with no self-loops. ``score`` is the edge's
        highest, from 0 to 1 for STRING, and NaN if the file has none.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("edges.csv").write_text("TP53,MDM2,0.9\\nMDM2,TP53,0.5\\n")
    >>> mstknn.io.read_network("edges.csv").to_numpy().tolist()
    [['MDM2', 'TP53', 0.9]]
    """
    text, source = read_text(path), Path(path).name
    check_text(text, source)
    if extension(path) == ".sif":
        return _undirected(_sif_edges(text, source), source)
    return _undirected(_ends(link_table(text, source), ids, species), source)


def as_network(
    network: Any,
    ids: IdKind = "symbol",
    min_score: float | None = None,
    *,
    species: str | None = None,
    annotation: Annotation | None = None,
) -> tuple[pd.DataFrame, str]:
    """The edges, as `read_network` gives them, and the network's name for messages.

    `network` is a path, a DataFrame of edges, a list of pairs or a NetworkX graph. Nodes that are
    Ensembl's or STRING's ids get their symbols, if the `annotation` knows most of them.
    """
    if isinstance(network, str | os.PathLike):
        edges, source = read_network(network, ids, species=species), Path(network).name
    else:
        source = "the network"
        edges = _undirected(_ends(_given_table(network, source), ids, species), source)
    if min_score is not None:
        scores = edges["score"]
        if scores.isna().all():
            raise InputError(f"There are no scores in {source}. Leave out `min_score`.")
        if not (scores >= min_score).any():
            raise InputError(
                f"No edge of {source} scores {min_score:g}; the highest has {scores.max():g}. "
                "Lower `min_score`."
            )
        edges = edges[scores >= min_score]
    return edges if annotation is None else _with_symbols(edges, annotation, source), source


def _with_symbols(edges: pd.DataFrame, annotation: Annotation, source: str) -> pd.DataFrame:
    nodes = pd.unique(edges[["a", "b"]].to_numpy().ravel()).tolist()
    genes = annotation.genes_in(annotation.rows_of(list(filter(_CODED.match, nodes))), "symbol")
    symbols = {node: found[0] for node, found in genes.items() if found}
    if 2 * len(symbols) <= len(nodes):
        return edges
    renamed = edges.assign(**{end: edges[end].map(symbols).fillna(edges[end]) for end in "ab"})
    return _undirected(renamed, source)


def _given_table(network: Any, source: str) -> Table:
    if hasattr(network, "adjacency"):
        network = list(network.edges())
    if isinstance(network, Iterable) and not isinstance(network, pd.DataFrame):
        network = pd.DataFrame(list(network))
    if not isinstance(network, pd.DataFrame) or network.shape[1] < 2:
        raise InputError("Give as `network` a file, or two genes for each edge.")
    names = [name if isinstance(name, str) else "" for name in network.columns]
    return frame_table(network.reset_index(drop=True).set_axis(names, axis=1), source)


def _undirected(edges: pd.DataFrame, source: str) -> pd.DataFrame:
    edges = _without(
        edges, edges[["a", "b"]].isin(_NO_NAME).any(axis=1), source, "with an unnamed end"
    )
    edges = edges[edges["a"] != edges["b"]]
    if edges.empty:
        raise InputError(f"{source} holds no edges. Give a line with two genes for each.")
    a, b = edges["a"], edges["b"]
    edges = edges.assign(a=a.where(a < b, b), b=b.where(a < b, a))
    return edges.groupby(["a", "b"], as_index=False)[["score"]].max()


def _without(edges: pd.DataFrame, unwanted: pd.Series, source: str, why: str) -> pd.DataFrame:
    lost = edges[unwanted].replace("", "?")
    note_left_out(lost["a"] + " with " + lost["b"], "edge", source, why)
    return edges[~unwanted]


def _sif_edges(text: str, source: str) -> pd.DataFrame:
    """A line is a node, alone or with a relation and any number of targets."""
    separator = "\t" if "\t" in text else " "
    pairs = []
    for number, line in enumerate(text.split("\n"), 1):
        cells = [] if line.startswith("#") else list(filter(None, split(line, separator)))
        if len(cells) == 2:
            raise InputError(
                f"{source}, line {number}: SIF needs a node, a relation and a target. "
                "If this is a plain edge list, name the file .tsv."
            )
        pairs += [(cells[0], target) for target in cells[2:]]
    if not pairs:
        raise InputError(
            f"{source} holds no edges. SIF has a node, a relation and a target on a line, with "
            "tabs or spaces between. If this file has commas or semicolons, name it .csv."
        )
    edges = pd.DataFrame(pairs, columns=["a", "b"]).apply(whole_entrez, source=source)
    return edges.assign(score=np.nan)


def _ends(table: Table, ids: IdKind, species: str | None) -> pd.DataFrame:
    if table.cells.shape[1] < 2:
        raise InputError(
            f"{table.source} has one column. Give a line with two genes for each edge."
        )
    for headings in [(f"{_BIOGRID[ids]}a", f"{_BIOGRID[ids]}b"), *_ENDS]:
        if len(named := list(table.find_all(*headings))) == 2:
            a, b = named
            break
    else:
        table = without_row_numbers(table)
        a, b = _unnamed_ends(table)
    a, b = whole_entrez(a, table.source), whole_entrez(b, table.source)
    is_flag = b[:100].isin(["0", "1", "-1"]).all() and is_wordy(a[:100].tolist())
    if len(b) and (is_flag or b[:100].str.fullmatch(_SCORE).mean() > 0.5):
        raise InputError(
            f"{table.source} has scores where the second gene belongs. Give a line for each edge, "
            "with its two genes first."
        )
    return _usable(pd.DataFrame({"a": a, "b": b, "score": _scores(table, b)}), table, species)


def _unnamed_ends(table: Table) -> tuple[pd.Series, pd.Series]:
    """The first two columns, unless the second may as well describe the first.

    The two ends of a network's edges have nodes in common, which a gene and its id have not.
    """
    first, second, *others = (column for _, column in table.cells.items())
    if len(others) == 1 and _are_relations(second, first):
        return first, others[0]  # SIF under another name.
    nodes = set(first)
    shared, *rivals = (len(nodes & set(column[column != first])) for column in (second, *others))
    are_words = [is_wordy(column[:100].tolist()) for column in (first, second, *others)]
    if len(others) == 1:
        is_unclear = are_words[2] and (rivals[0] > shared or are_words[0] != are_words[1])
    else:
        is_unclear = bool(others) and (not shared or max(rivals) > shared)
    if is_unclear and len(first):
        raise InputError(
            f"It is not clear which two columns of {table.source} hold the ends of its edges "
            f"({listing(table.cells.iloc[0], 6)}). Give it a header line that names every column, "
            "and call those two source and target."
        )
    return first, second


def _usable(edges: pd.DataFrame, table: Table, species: str | None) -> pd.DataFrame:
    """The edges of one species and, from BioGRID, only those that are physical."""
    if (kinds := table.find("experimentalsystemtype")) is not None:
        taxa, others = (
            table.require("species", f"organisminteractor{end}", f"organismidinteractor{end}")
            for end in "ab"
        )
        unwanted = (kinds.str.lower() != "physical") | (taxa != others)
        edges = _without(edges, unwanted, table.source, "that are genetic or join two species")
        taxa = taxa[~unwanted]
    elif (column := table.find(*SPECIES)) is not None:
        taxa = column.mask(column.isin(_NO_NAME))
    elif edges["a"][:100].str.match(_STRING_ID).all():
        taxa = edges["a"].map({node: node.partition(".")[0] for node in edges["a"].unique()})
    else:
        return edges
    foreign = of_other_species(taxa, species, table.source)
    return _without(edges, foreign, table.source, "in other species")


def _are_relations(column: pd.Series, nodes: pd.Series) -> bool:
    """A middle column such as pp or "interacts with": a few lower-case words that are no nodes."""
    words = set(column)
    return len(words) < 10 and all(map(str.islower, words)) and words.isdisjoint(nodes)


def _scores(table: Table, targets: pd.Series) -> np.ndarray | float:
    column = table.find("combinedscore", "score", "weight", "confidence")
    if column is None and list(table.cells.columns) == ["", "", ""]:
        third = table.cells.iloc[:, 2]
        numeric = to_number(third.iloc[0], table.decimal) is not None
        column = third if numeric and not third.equals(targets) else None
    if column is None:
        return np.nan
    scores = to_numbers(column.set_axis(pd.Index(targets)), table.source, table.decimal)
    per_mille = plain_name(column.name) == "combinedscore" and (scores > 1).mean() > 0.5
    return scores / 1000 if per_mille else scores


def link_table(text: str, source: str, headings: Collection[str] = ()) -> Table:
    """Links, with or without a header. Two named ends show one, and so does any of `headings`."""

    def are_headings(cells: list[str]) -> bool:
        names = set(map(plain_name, cells))
        has_ends = any(set(pair) <= names for pair in _ENDS[:-2])  # A, B, X and Y may be nodes.
        is_named = len(list(filter(_END_NAME.fullmatch, names))) >= 2
        return has_ends or is_named or not names.isdisjoint(headings)

    table = parse_table(text, source, are_headings=are_headings)
    if table.cells.empty and not any(table.cells.columns):
        raise InputError(f"{source} is empty. Check that it was saved whole.")
    return table


def without_row_numbers(table: Table) -> Table:
    """A table of links without a first column that merely numbers them."""
    cells = table.cells[:ROWS_SEEN]
    if cells.shape[1] < 3 or cells.empty:
        return table
    first, second, third = (as_text(cells.iloc[:, place]) for place in range(3))
    is_headed = any(cells.columns) and numbers_rows(cells.iloc[:, 0])
    counts = all(map(str.isdecimal, first)) and len(set(first)) == len(first)
    if is_headed or (counts and is_wordy(second) and is_wordy(third)):
        return replace(table, cells=table.cells.iloc[:, 1:])
    return table


def _species_code(name: object) -> str:
    """The code of a common species. Any other stays as it is."""
    return _CODES.get(plain_name(name), plain_name(name))


def of_other_species(marks: pd.Series, species: str | None, source: str) -> pd.Series:
    """Which rows are marked as another species'. If none is chosen, there must be only one."""
    codes = {mark: _species_code(mark) for mark in marks.value_counts().index}
    present = list(dict.fromkeys(codes.values()))
    if not species and len(present) > 1:
        raise InputError(
            f"{source} holds several species ({listing(present)}). "
            f"Choose one, as by `species={present[0]!r}`."
        )
    wanted = _species_code(species) if species else next(iter(present), "")
    if present and wanted not in present:
        raise InputError(
            f"{source} has no usable row: none is of the species {species}. "
            f"Choose `species` from: {listing(present, 12)}."
        )
    return marks.isin([mark for mark, code in codes.items() if code != wanted])
