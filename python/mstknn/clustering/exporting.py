"""A run as tables, GraphML or GMT, written in chunks so that its size does not matter."""

import csv
import gzip
import re
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from mstknn._support.messages import InputError
from mstknn._support.options import one_or_several
from mstknn._support.output import FileKind, Target
from mstknn._support.progress import Monitor, Update
from mstknn._support.settings import takes
from mstknn._support.text import spreadsheet_text, xml_text
from mstknn.clustering.run import Run, opened
from mstknn.clustering.settings import TABLES, ExportSettings
from mstknn.engine.budget import Budget
from mstknn.engine.chunks import chunks, ids_of
from mstknn.engine.forest import COLUMNS, cluster_sizes
from mstknn.engine.graph.plan import check_memory
from mstknn.io.expression.matrix import given_id
from mstknn.modules.table import graphml_start, graphml_text

FORMATS = (".tsv", ".csv", ".graphml", ".gmt")
_DELIMITERS = {".tsv": "\t", ".csv": ","}
_HEADERS = ("node,name,cluster", "module,size,rows,", "a,b,name_a,", "node,neighbor,distance,")
_GRAPHML_KEYS = ('<key id="cluster" for="node"', 'for="node" attr.name="kme"')
_NETWORK_NODES = 30_000  # Joining a module's members takes the square of their number.
_ROW_BYTES = 512  # A row as Python objects.

Columns = dict[str, list]


@takes(ExportSettings)
def export(settings: ExportSettings) -> Path:
    """Write a run, given as a Run or by its path, in the format that the name `out` ends with.

    .tsv and .csv hold one `table`. .graphml holds the nodes with their forest, or each chosen
    `module` as a connected network. .gmt holds one cluster or module a line.

    Returns
    -------
    Path
        The file that was written.

    Examples
    --------
    >>> with mstknn.cluster(mstknn.datasets.demo().expression) as run:
    ...     path = mstknn.export(run, "first.csv", cluster=0)
    >>> path.read_text().splitlines()[1]
    '0,G001,0,...'
    """
    with opened(settings.run) as run:
        return _export(run, settings)


def _export(run: Run, settings: ExportSettings) -> Path:
    budget, out, table = Budget.of_call(settings.memory), settings.out, settings.table
    name = Path(out).name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    if suffix not in FORMATS:
        raise InputError(f"Cannot tell the format of {out}. End it with {', '.join(FORMATS)}.")
    fitting = {".graphml": (), ".gmt": ("clusters", "modules")}.get(suffix, TABLES)
    if table is not None and table not in fitting:
        raise InputError(f'`table="{table}"` goes to a .tsv or .csv file, not to {out}.')
    if settings.genes and suffix != ".gmt":
        raise InputError(f"`genes` is for a .gmt file, not for {out}.")
    kind = FileKind(f"a {suffix} file that export wrote", partial(_is_exported, run, suffix))
    target = Target(out, kind, settings.force, [run.path, *run.store.input_files()])
    check_memory(budget, run.n_nodes)
    clusters = [run.cluster_number(cluster) for cluster in one_or_several(settings.cluster)]
    clusters += [run.labels[run.live_id(node)] for node in one_or_several(settings.cluster_of)]
    modules = [run.module_number(module) for module in one_or_several(settings.module)]
    by_module = table in ("modules", "profiles") or (table is None and bool(modules))
    if table in ("modules", "profiles") and clusters:
        raise InputError(f'`table="{table}"` holds no clusters. Choose by `module`.')

    opener = gzip.open if name.endswith(".gz") else open
    with (
        target.writing("Free some space and export again.") as path,
        opener(path, "wt", encoding="utf-8", newline="") as file,
        Monitor(settings.progress).stage("export") as update,
    ):
        source = _Source(run, clusters, modules, update)
        is_network = modules and not clusters and source.chosen.sum() <= _NETWORK_NODES
        if suffix == ".graphml" and is_network:
            file.write(graphml_text(run.module_data, run.module_source, modules))
        elif suffix == ".graphml":
            _write_graphml(file, source)
        elif suffix == ".gmt":
            _write_gmt(file, source, by_module and not clusters, settings.genes)
        else:
            _write_table(file, getattr(source, table or "clusters")(), suffix)
    return target.path


def _is_exported(run: Run, suffix: str, path: Path) -> bool:
    """Whether a file starts as one of that format does when `export` writes it."""
    opener = gzip.open if path.name.lower().endswith(".gz") else open
    try:
        with opener(path, "rt", encoding="utf-8", errors="replace") as file:
            start = file.read(4096)
    except (OSError, EOFError, zlib.error):
        return False
    if suffix == ".graphml":
        return any(key in start for key in _GRAPHML_KEYS)
    if suffix == ".gmt":
        return re.match(r"(cluster|module)_\d+\t\d+ nodes", start) is not None
    header = next(csv.reader(start.splitlines(), delimiter=_DELIMITERS[suffix]))
    of_profiles = f"module,{spreadsheet_text(run.sample_ids[0])},"
    return ",".join(header).startswith((*_HEADERS, of_profiles))


class _Source:
    """The tables of the chosen clusters and modules, or of everything, a chunk at a time."""

    def __init__(self, run: Run, clusters: list[int], modules: list[int], update: Update) -> None:
        self.run, self.update, self._modules = run, update, modules
        self.has_modules = run.store.has_modules or bool(modules)
        self.chosen = np.ones(run.n_nodes, bool)
        for span in chunks(run.n_nodes if clusters or modules else 0, 32):
            self.chosen[span] = np.isin(run.labels[span], clusters)
            if modules:
                self.chosen[span] |= np.isin(run.modules[span], modules)

    def modules(self) -> Iterator[Columns]:
        yield self._of_chosen_modules(self.run.module_table())

    def profiles(self) -> Iterator[Columns]:
        yield self._of_chosen_modules(self.run.module_profiles.reset_index())

    def _of_chosen_modules(self, table: pd.DataFrame) -> Columns:
        if self._modules:
            table = table[table["module"].isin(self._modules)]
        return {str(name): column.tolist() for name, column in table.round(6).items()}

    def spans(self, count: int, rows_each: int = 1) -> Iterator[slice]:
        for span in chunks(count, _ROW_BYTES * rows_each):
            yield span
            self.update(span.stop / count)

    def clusters(self) -> Iterator[Columns]:
        run = self.run
        for span in self.spans(run.n_nodes):
            ids = ids_of(span)[self.chosen[span]]
            columns = {
                "node": ids.tolist(),
                "name": run.names(ids),
                "cluster": run.labels[ids].tolist(),
            }
            if self.has_modules:
                columns["module"] = run.module_data.labels[span][self.chosen[span]].tolist()
            yield columns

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
    writer = csv.writer(file, delimiter=_DELIMITERS[suffix], lineterminator="\n")
    for number, columns in enumerate(parts):
        if number == 0:
            writer.writerow(map(spreadsheet_text, columns))
        cells = [
            map(spreadsheet_text, values) if values and isinstance(values[0], str) else values
            for values in columns.values()
        ]
        writer.writerows(zip(*cells, strict=True))


def _write_gmt(file: TextIO, source: _Source, by_module: bool, lists_genes: bool) -> None:
    """A line for each chosen cluster or module, with its nodes or the genes that it is made of."""
    run = source.run
    kind, labels = ("module", run.modules) if by_module else ("cluster", run.labels)
    sizes = cluster_sizes(labels)
    order = np.argsort(labels, kind="stable")[len(labels) - sizes.sum(dtype=np.int64) :]
    if lists_genes:
        genes = run.row_genes or [(given_id(id_),) for id_ in run.row_ids]
        module_rows = run.module_rows().groupby("module")["row"].agg(list) if by_module else None

    def nodes() -> Iterator[tuple[int, Any]]:
        for span in source.spans(len(order)):
            ids = order[span][source.chosen[order[span]]]
            yield from zip(
                labels[ids].tolist(), ids if lists_genes else run.names(ids), strict=True
            )

    for number, group in groupby(nodes(), itemgetter(0)):
        members: Iterable[str] = map(itemgetter(1), group)
        if lists_genes:
            ids = np.fromiter(members, np.int32)
            rows = run.rows_in(ids) if module_rows is None else module_rows.get(number, ())
            members = dict.fromkeys(gene for row in rows for gene in genes[row])
        file.write(f"{kind}_{number}\t{sizes[number]} nodes")
        file.writelines(f"\t{spreadsheet_text(member)}" for member in members)
        file.write("\n")


def _write_graphml(file: TextIO, source: _Source) -> None:
    node_keys = {"name": "string", "cluster": "int"}
    if source.has_modules:
        node_keys["module"] = "int"
    file.write(graphml_start(node_keys, {"distance": "float", "rank": "int", "cut": "boolean"}))
    for nodes in source.clusters():
        file.writelines(
            f'<node id="{node}"><data key="name">{xml_text(name)}</data>'
            f'<data key="cluster">{cluster}</data>'
            + (f'<data key="module">{module[0]}</data></node>\n' if module else "</node>\n")
            for node, name, cluster, *module in zip(*nodes.values(), strict=True)
        )
    for edges in source.forest():
        file.writelines(
            f'<edge source="{a}" target="{b}"><data key="distance">{distance}</data>'
            f'<data key="rank">{rank}</data><data key="cut">{cut}</data></edge>\n'
            for a, b, _, _, distance, rank, cut in zip(*edges.values(), strict=True)
        )
    file.write("</graph>\n</graphml>\n")
