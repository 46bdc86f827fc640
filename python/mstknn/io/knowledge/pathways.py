"""Signed, directed pathways: from KGML, or from edge lists."""

import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from mstknn._support.errors import InputError
from mstknn._support.notes import counted, listing, note
from mstknn._support.paths import FilePath
from mstknn.io.knowledge import kgml
from mstknn.io.knowledge.interactions import Edge, Pathway, subtype_of, subtypes_of, table_with
from mstknn.io.knowledge.networks import plain_entrez, without_row_numbers
from mstknn.io.text import archives
from mstknn.io.text.cells import MISSING, as_text, folded
from mstknn.io.text.files import extension, read_text
from mstknn.io.text.tables import Table, frame_table, parse_table, plain_name

_SOURCE = ("source", "from", "start", "regulator", "tf", "node1", "gene1")
_TARGET = ("target", "to", "end", "node2", "gene2")
_SIGN = (
    *("sign", "effect", "subtype", "mor", "weight"),
    *("interaction", "relation", "regulation", "mode", "kind", "type"),
)


def read_pathways(given: Any) -> list[Pathway]:
    """Read signed, directed pathways.

    Parameters
    ----------
    given : path, DataFrame or list of them
        KGML in a file, a folder or an archive; or an edge list with the columns source, target,
        sign and, optionally, pathway.

    Returns
    -------
    list of Pathway
        In the order of their ids. Each has ``id``, ``title``, ``nodes``, ``edges`` and ``names``.
        Pathways of one id are merged.

    Examples
    --------
    >>> import pandas as pd
    >>> edges = pd.DataFrame({"source": ["MDM2"], "target": ["TP53"], "sign": [-1]})
    >>> sorted(mstknn.io.read_pathways(edges)[0].edges)
    [('MDM2', 'TP53', 'inhibition')]
    """
    merged: dict[str, Pathway] = {}
    for item in given if isinstance(given, list | tuple) else [given]:
        for pathway in _read(item):
            other = merged.get(pathway.id)
            merged[pathway.id] = pathway if other is None else _union(other, pathway)
    if not merged:
        raise InputError("Name a folder or archive of KGML files, or an edge list, by `pathways`.")
    if len(organisms := {pathway.organism for pathway in merged.values()} - {""}) > 1:
        raise InputError(
            f"The pathways are of several organisms ({listing(sorted(organisms))}). Keep one."
        )
    return [merged[id_] for id_ in sorted(merged)]


def _union(one: Pathway, other: Pathway) -> Pathway:
    names = other.names | one.names
    return replace(one, nodes=one.nodes | other.nodes, edges=one.edges | other.edges, names=names)


def _read(item: object) -> list[Pathway]:
    if item is None or isinstance(item, Pathway):
        return [item] if item else []
    if isinstance(item, pd.DataFrame):
        return _edge_list(frame_table(item, "the edge list"), "network")
    if not isinstance(item, str | os.PathLike):
        raise InputError(f"Pathways are paths or DataFrames of edges, not {type(item).__name__}.")
    if Path(item).expanduser().is_dir() or extension(item) in (*kgml.SUFFIXES, *archives.ARCHIVES):
        return kgml.read_kgml(item)
    return _edge_list(_edge_table(item), Path(item).name.partition(".")[0])


def _edge_table(path: FilePath) -> Table:
    """With a header, or else as source, target and sign, or as SIF's source, sign and target."""
    text, source = read_text(path), Path(path).name
    if text.lstrip().startswith("<"):
        raise InputError(f"{source} looks like XML. If it is KGML, end its name in .xml.")
    # TF and TO are also genes, so they alone do not make a header.
    if named := table_with(text, source, *({*_SOURCE, *_TARGET} - {"tf", "to"})):
        return named
    table = parse_table(text, source)
    if (unnumbered := without_row_numbers(table)) is table or table.cells.columns[0]:
        unnumbered = parse_table(text, source, header=False)
    table = unnumbered
    if table.cells.shape[1] != 3:
        raise InputError(
            f"{source} has {counted(table.cells.shape[1], 'column')}, and none called source and "
            "target. A signed edge list has the columns source, target and sign."
        )
    middle = set(table.cells.iloc[1:, 1])
    is_sif = extension(path) == ".sif" or (
        all(map(subtype_of, middle)) and not all(map(str.isdigit, middle))  # Entrez ids are digits.
    )
    names = ["source", "sign", "target"] if is_sif else ["source", "target", "sign"]
    cells = table.cells.set_axis(names, axis=1)
    has_header = plain_name(cells["sign"].iloc[0]) in _SIGN
    return replace(table, cells=cells[int(has_header) :])


def _edge_list(table: Table, default_name: str) -> list[Pathway]:
    sources = plain_entrez(table.require("sources", *_SOURCE)).tolist()
    targets = plain_entrez(table.require("targets", *_TARGET)).tolist()
    if len(sources) > kgml.MAX_EDGES:
        raise InputError(f"{table.source} has more than {kgml.MAX_EDGES:,} edges. Keep fewer.")
    signs = table.require("signs", *_SIGN)
    subtypes = subtypes_of(signs, sources, table.source, table.decimal)
    pairs = zip(sources, targets, signs, strict=True)
    if unsigned := [f"{a} to {b}" for a, b, sign in pairs if sign.lower() in MISSING]:
        count = counted(len(unsigned), "edge")
        note(f"Gave no weight to {count} of {table.source} without a sign: {listing(unsigned, 3)}.")
    column = table.find("pathway", "pathwayid", "pathwayname")
    names = [""] * len(sources) if column is None else as_text(column)
    spellings = {folded(name): name for name in sorted(set(names))}
    names = [spellings[folded(name)] for name in names]
    ids = pd.Series(sorted({*sources, *targets}), dtype=object)
    if len(alike := ids[ids.map(folded).duplicated(keep=False)]):
        note(f"These ids of {table.source} differ only in case, and stay apart: {listing(alike)}.")

    edges, unnamed = defaultdict[str, set[Edge]](set), []
    for name, source, target, subtype in zip(names, sources, targets, subtypes, strict=True):
        if source.lower() in MISSING or target.lower() in MISSING:
            unnamed.append(f"{source or '?'} to {target or '?'}")
        elif source != target:
            edges[name or default_name].add((source, target, subtype))
    if not edges:
        raise InputError(f"{table.source} holds no edges. Give a source, a target and a sign each.")
    if unnamed:
        count = counted(len(unnamed), "edge")
        note(f"Left out {count} of {table.source} with an unnamed end: {listing(unnamed, 3)}.")
    return [
        Pathway(name, name, frozenset(end for edge in own for end in edge[:2]), frozenset(own))
        for name, own in edges.items()
    ]
