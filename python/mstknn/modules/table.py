"""Modules by name: their tables, and their network for Cytoscape."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import pandas as pd

from mstknn._support.text import xml_text
from mstknn.engine.chunks import chunks, ids_of
from mstknn.engine.nodes.names import Names
from mstknn.engine.store.modules import Modules
from mstknn.genes.matching import describe
from mstknn.io.expression.rows import slices
from mstknn.modules.source import Source, symbols_of
from mstknn.modules.vectors import as_floats
from mstknn.study.study import Study

SHOWN_ROWS = 10  # On each side of a module, in its table.
_EDGES = 3  # From each node of a network to closer members.
_KEYS = {"name": "string", "symbol": "string", "module": "long", "side": "string", "kme": "double"}


def module_rows(modules: Modules, base_rows: int) -> pd.DataFrame:
    """The rows that each module is made of: its members, and those that stand out in its pairs.

    Within a module, the commonest come first, and then the members that are closest to the profile.
    """
    labels, correlations = modules.labels[:base_rows], modules.correlations[:base_rows]
    rows = np.flatnonzero(labels >= 0)
    rows = rows[np.argsort(-np.abs(correlations[rows]), kind="stable")]
    sides = np.where(correlations[rows] < 0, -1, 1)
    members = pd.DataFrame({"module": labels[rows], "row": rows, "side": sides, "pairs": 0})
    both = pd.concat([pd.DataFrame(modules.parts[:])[list(members)], members]).astype(np.int64)
    both = both.drop_duplicates(["module", "row", "side"])
    return both.sort_values("module", kind="stable", ignore_index=True)


def module_table(modules: Modules, names: Names, shown_rows: int = SHOWN_ROWS) -> pd.DataFrame:
    """One line for each module, from the largest. Those that only restate a row come last."""
    count, base_rows = len(modules.sizes), names.numbering.base_rows
    labels = modules.labels[:base_rows]
    shown = module_rows(modules, base_rows).groupby(["module", "side"]).head(shown_rows)
    listed = shown.groupby(["module", "side"])["row"].agg(list).to_dict()

    def named(ids: np.ndarray | list[int]) -> str:
        ids = np.asarray(ids, np.int64)
        return ", ".join(names.of(ids[ids >= 0]))

    rows = np.bincount(labels[labels >= 0], minlength=count)
    table = pd.DataFrame(
        {
            "module": np.arange(count),
            "size": modules.sizes,
            "rows": rows,
            "pairs": modules.sizes - rows,
            "homogeneity": modules.homogeneity,
            "stability": modules.stability,
            "central": [named(ids) for ids in modules.central],
            "up": [named(listed.get((module, 1), [])) for module in range(count)],
            "down": [named(listed.get((module, -1), [])) for module in range(count)],
            "restates": [named([row]) for row in modules.restated],
        }
    )
    return table.iloc[np.argsort(modules.restated >= 0, kind="stable")].reset_index(drop=True)


def members_table(modules: Modules, names: Names, study: Study, pairs: bool = True) -> pd.DataFrame:
    """Every row, in the study's order, and then the pairs that are in a module. By node id.

    A store of release 0.3.0 may have millions of those, and then lists none.
    """
    rows, total = names.numbering.base_rows, len(modules.labels)
    ids = np.arange(rows)
    if pairs and modules.sizes.sum() <= 2 * rows:
        members = (ids_of(span)[modules.labels[span] >= 0] for span in chunks(total, 8))
        ids = np.union1d(ids, np.concatenate(list(members)))
    features = describe(study.ids, study.annotation)
    genes = {
        "id": study.ids,
        "symbol": [", ".join(feature.symbols) for feature in features],
        "entrez": [", ".join(feature.entrez) for feature in features],
    }
    table = _members(modules, names, ids)
    return table.join(pd.DataFrame({name: cells for name, cells in genes.items() if any(cells)}))


def graphml_start(node_keys: dict[str, str], edge_keys: dict[str, str]) -> str:
    """A GraphML file up to its first node. Each key has a name and a type."""
    lines = ['<?xml version="1.0" encoding="UTF-8"?>']
    lines.append('<graphml xmlns="http://graphml.graphdrawing.org/xmlns">')
    for owner, keys in ("node", node_keys), ("edge", edge_keys):
        for name, kind in keys.items():
            lines.append(f'<key id="{name}" for="{owner}" attr.name="{name}" attr.type="{kind}"/>')
    return "\n".join([*lines, '<graph edgedefault="undirected">', ""])


def graphml_text(modules: Modules, source: Source, chosen: Iterable[int]) -> str:
    """Each of some modules as a connected network.

    Every member is joined to those that it correlates with most among the members of higher |kME|.
    The text is written here because NetworkX takes two seconds over 20,000 genes.
    """
    symbols, labels = symbols_of(source.study, source.study.names), modules.labels[:]
    members = _members(modules, source.names, np.flatnonzero(np.isin(labels, list(chosen))))
    members = members.sort_values("kme", key=abs, ascending=False, kind="stable")
    lines = [graphml_start(_KEYS, {"r": "double", "distance": "double"}).rstrip()]
    for node, name, module, kme, side in members.itertuples():
        symbol = symbols[node] if node < len(symbols) else name
        lines.append(
            f'<node id="{node}"><data key="name">{xml_text(name)}</data>'
            f'<data key="module">{module}</data><data key="kme">{kme:.6f}</data>'
            f'<data key="side">{side}</data><data key="symbol">{xml_text(symbol)}</data></node>'
        )
    for _, ids in members.index.to_series().groupby(members["module"]):
        lines += (
            f'<edge source="{node}" target="{other}"><data key="r">{r:.6f}</data>'
            f'<data key="distance">{max(1 - abs(r), 0):.6f}</data></edge>'
            for node, other, r in _edges(source, ids.to_numpy())
        )
    return "\n".join([*lines, "</graph>", "</graphml>", ""])


def _members(modules: Modules, names: Names, ids: np.ndarray) -> pd.DataFrame:
    kme = np.asarray(modules.correlations[ids], float)
    sides = np.select([kme < 0, kme >= 0], ["down", "up"], "")
    columns = {"name": names.of(ids), "module": modules.labels[ids], "kme": kme, "side": sides}
    return pd.DataFrame(columns, ids)


def _edges(source: Source, ids: np.ndarray) -> Iterator[tuple[int, int, float]]:
    units = as_floats(source.folded(ids))
    for span in slices(len(ids), 64):
        r = units[span] @ units[: span.stop].T
        strengths, places = np.tril(1 + np.abs(r), span.start - 1), np.arange(len(r))
        for rank in range(_EDGES):
            closest = strengths.argmax(axis=1)
            strengths[places, closest] = 0
            edges = ids[span].tolist(), ids[closest].tolist(), r[places, closest].tolist()
            # The first members have fewer before them.
            yield from islice(zip(*edges, strict=True), max(rank + 1 - span.start, 0), None)
