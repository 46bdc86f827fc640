"""A run as tables, GraphML or GMT, written in chunks so that its size does not matter."""

import csv
import gzip
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from mstknn._support.errors import InputError
from mstknn._support.output import check_output, explaining_full_disk, publishing
from mstknn._support.progress import Monitor, Update
from mstknn._support.settings import takes
from mstknn._support.text import printable, spreadsheet_text, xml_text
from mstknn.engine.budget import Budget
from mstknn.engine.chunks import chunks, ids_of
from mstknn.engine.clusters.forest import COLUMNS, cluster_sizes
from mstknn.engine.graph.plan import check_memory
from mstknn.engine.run import Run, opened
from mstknn.engine.settings import ExportSettings

FORMATS = (".tsv", ".csv", ".graphml", ".gmt")
_ROW_BYTES = 512  # A row as Python objects.

Columns = dict[str, list]


@takes(ExportSettings)
def export(settings: ExportSettings) -> Path:
    """Write a run, given as a Run or by its path, in the format that the name `out` ends with.

    .tsv and .csv hold one `table`. .graphml holds the nodes with their forest, and .gmt one cluster
    a line.

    Returns
    -------
    Path
        The file that was written.

    Examples
    --------
    >>> with mstknn.cluster(mstknn.datasets.demo().expression) as run:
    ...     path = mstknn.export(run, "first.csv", cluster=0)
    >>> path.read_text().splitlines()[1]
    '0,G001,0...'
    """
    with opened(settings.run) as run:
        return _export(run, settings)


def _export(run: Run, settings: ExportSettings) -> Path:
    budget, out, table = Budget.of_call(settings.memory), settings.out, settings.table
    name = Path(out).name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix not in FORMATS:
        raise InputError(f"Cannot tell the format of {out}. End it with {', '.join(FORMATS)}.")
    if table is not None and suffix not in (".tsv", ".csv"):
        raise InputError(f"The tables of `table` go to a .tsv or .csv file, not to {out}.")
    path = check_output(out, settings.force, [run.path])
    check_memory(budget, run.n_nodes)
    clusters = [run.cluster_number(cluster) for cluster in _each(settings.cluster)]
    clusters += [run.labels[run.live_id(node)] for node in _each(settings.cluster_of)]

    opener = gzip.open if name.endswith(".gz") else open
    with (
        explaining_full_disk("Free some space and export again."),
        publishing(path, settings.force) as partial,
        opener(partial, "wt", encoding="utf-8", newline="") as file,
        Monitor(settings.progress).stage("export") as update,
    ):
        source = _Source(run, clusters, update)
        if suffix == ".graphml":
            _write_graphml(file, source)
        elif suffix == ".gmt":
            _write_gmt(file, source)
        else:
            _write_table(file, getattr(source, table or "clusters")(), suffix)
    return path


def _each(given: Any) -> list[Any]:
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    return list(given) if is_several else [] if given is None else [given]


class _Source:
    """The tables of the chosen clusters, or of everything, a chunk at a time."""

    def __init__(self, run: Run, clusters: list[int], update: Update) -> None:
        self.run, self.update = run, update
        self.chosen = np.ones(run.n_nodes, bool)
        for span in chunks(run.n_nodes if len(clusters) else 0, 32):
            self.chosen[span] = np.isin(run.labels[span], clusters)

    def spans(self, count: int, rows_each: int = 1) -> Iterator[slice]:
        for span in chunks(count, _ROW_BYTES * rows_each):
            yield span
            self.update(span.stop / count)

    def clusters(self) -> Iterator[Columns]:
        run = self.run
        for span in self.spans(run.n_nodes):
            ids = ids_of(span)[self.chosen[span]]
            yield {
                "node": ids.tolist(),
                "name": run.names(ids),
                "cluster": run.labels[ids].tolist(),
            }

    def forest(self) -> Iterator[Columns]:
        run, stored = self.run, self.run.store.forest
        for span in self.spans(len(stored["a"])):
            a, b, distance, rank = (stored[name][span] for name in COLUMNS)
            keep = self.chosen[a] & self.chosen[b]
            a, b = a[keep], b[keep]
            yield {
                "a": a.tolist(),
                "b": b.tolist(),
                "name_a": run.names(a),
                "name_b": run.names(b),
                "distance": _decimals(distance[keep]),
                "rank": rank[keep].tolist(),
                "cut": np.where(run.labels[a] == run.labels[b], "false", "true").tolist(),
            }

    def graph(self) -> Iterator[Columns]:
        run = self.run
        for span in self.spans(run.n_nodes, run.neighbors.shape[1]):
            neighbors = run.neighbors[span]
            keep = (neighbors >= 0) & self.chosen[span, None]
            rows, places = np.nonzero(keep)
            yield {
                "node": (rows + span.start).tolist(),
                "neighbor": neighbors[keep].tolist(),
                "distance": _decimals(run.distances[span][keep]),
                "place": (places + 1).tolist(),
            }


def _decimals(distances: np.ndarray) -> list[str]:
    """Nine digits, which read back as the same float32."""
    return [f"{distance:.9g}" for distance in distances.tolist()]


def _write_table(file: TextIO, parts: Iterator[Columns], suffix: str) -> None:
    writer = csv.writer(file, delimiter="," if suffix == ".csv" else "\t", lineterminator="\n")
    for number, columns in enumerate(parts):
        if number == 0:
            writer.writerow(columns)
        cells = [
            map(spreadsheet_text, map(printable, values)) if name.startswith("name") else values
            for name, values in columns.items()
        ]
        writer.writerows(zip(*cells, strict=True))


def _write_gmt(file: TextIO, source: _Source) -> None:
    run = source.run
    order = np.argsort(run.labels, kind="stable")[run.n_left_out :]
    sizes, current = cluster_sizes(run.labels), None
    for span in source.spans(len(order)):
        ids = order[span][source.chosen[order[span]]]
        for cluster, name in zip(run.labels[ids].tolist(), run.names(ids), strict=True):
            if cluster != current:
                file.write("\n" * (current is not None))
                file.write(f"cluster_{cluster}\t{sizes[cluster]} nodes")
                current = cluster
            file.write(f"\t{spreadsheet_text(printable(name))}")
    file.write("\n")


def _write_graphml(file: TextIO, source: _Source) -> None:
    keys = [("name", "node", "string"), ("cluster", "node", "int")]
    keys += [("distance", "edge", "float"), ("rank", "edge", "int"), ("cut", "edge", "boolean")]
    file.write('<?xml version="1.0" encoding="UTF-8"?>\n')
    file.write('<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n')
    for name, owner, kind in keys:
        file.write(f'<key id="{name}" for="{owner}" attr.name="{name}" attr.type="{kind}"/>\n')
    file.write('<graph edgedefault="undirected">\n')
    for nodes in source.clusters():
        file.writelines(
            f'<node id="{node}"><data key="name">{xml_text(name)}</data>'
            f'<data key="cluster">{cluster}</data></node>\n'
            for node, name, cluster in zip(*nodes.values(), strict=True)
        )
    for edges in source.forest():
        file.writelines(
            f'<edge source="{a}" target="{b}"><data key="distance">{distance}</data>'
            f'<data key="rank">{rank}</data><data key="cut">{cut}</data></edge>\n'
            for a, b, _, _, distance, rank, cut in zip(*edges.values(), strict=True)
        )
    file.write("</graph>\n</graphml>\n")
