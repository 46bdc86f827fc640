"""What each view of a store shows. A view reads only that, and the nodes' labels."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mstknn._support.notes import counted, listing
from mstknn._support.options import whole_number
from mstknn.clustering.run import Run
from mstknn.io import read_annotation
from mstknn.markers.reporting.columns import headed
from mstknn.markers.reporting.figures import pair_figure
from mstknn.markers.reporting.findings import module_findings
from mstknn.markers.settings import AnalyseSettings
from mstknn.markers.stored import stored_dataset
from mstknn.modules import report as parts
from mstknn.modules.analysis import analyse_modules, caption_of, drawn_members, node_names
from mstknn.pages.page import Figure, Part, Report, Section, Table
from mstknn.screening.job import plotted_marker
from mstknn.screening.outcome import Outcome
from mstknn.screening.sets import optional_sources
from mstknn.stats.statistics import centred_ranks

LISTED_NODES, SHOWN_ROWS = 1000, 15
_MODULE = "/module/{}/"
_LINKS = {"name": ("/node/{}/", "node"), "module": (_MODULE, "module")}
_LINKS |= {"cluster": ("/cluster/{}/", "cluster")}
_UNTESTED = "This is a ranking and no evidence: mstknn report says which are more than chance."


class Views:
    def __init__(self, run: Run, settings: AnalyseSettings) -> None:
        annotation = None if settings.annotation is None else read_annotation(settings.annotation)
        sources = optional_sources(settings.gene_sets, settings.ontology)
        self.run, self._dataset = run, stored_dataset(run, None, annotation, [])
        self._names, self._settings = node_names(run, self._dataset), settings
        self._modules = analyse_modules(run, self._dataset, settings, sources)
        self._outcomes = [Outcome.of(self._dataset, name, settings) for name in run.markers]

    def address_of(self, name: str) -> str:
        """Of a gene or row, if the name is one; otherwise of a pair or a marker."""
        if rows := self._names.rows_known_as(name):
            return f"/gene/{rows[0]}/"
        return f"/node/{self._names.find(name)}/"

    def overview(self) -> Report:
        found, shown = self._modules, list[Part]()
        if len(found.links.table):
            shown.append(parts.links_part(found, _MODULE))
        if len(found.table):
            shown.append(parts.map_part(found, _MODULE))
        sections = [Section("Modules", [*shown, _linked(parts.modules_table(found.table))])]
        if self.run.markers:
            best = pd.concat(
                self.run.top(name, 100).assign(marker=name) for name in self.run.markers
            )
            table = self._table("best", best, f"The best of all nodes for each marker. {_UNTESTED}")
            sections.append(Section("Best pairs", [table]))
        settings = {"store": self.run.path.name, "input": self.run.parameters["source"]}
        settings |= {name: vars(self._settings)[name] for name in ("permutations", "seed")}
        title = f"The modules of {self.run.path.name}"
        return Report(title, list(module_findings(found)), sections, [], settings)

    def module(self, number: int) -> Report:
        run, found, number = self.run, self._modules, self.run.module_number(number)
        line = found.table[found.table["module"] == number].to_dict("records")[0]
        heatmap = parts.members_part(found, line, drawn_members(run, number, self._names))
        rows = run.module_rows().query(f"module == {number}").rename(columns={"row": "node"})
        rows["side"] = np.where(rows["side"] > 0, "up", "down")
        genes = self._table("genes", rows, "The rows that it is made of.", ["side", "pairs"])
        genes = replace(genes, links={"name": ("/gene/{}/", "node")})
        sections = [Section("Genes", [replace(heatmap, main=True), genes])]
        if len(links := found.links.table[found.links.table["module"] == number]):
            sections.append(Section("Markers", [parts.links_table(found, links)]))
        if found.terms is not None:
            terms = parts.terms_table(found.terms[found.terms["module"] == number])
            sections.append(Section("Gene sets", [terms]))
        caption = f"Its closest members. export with `module={number}` writes all {line['size']:,}."
        members = self._table("members", run.module(number, LISTED_NODES), caption)
        counts = pd.Series(run.labels[run.modules == number]).value_counts().head(LISTED_NODES)
        clusters = pd.DataFrame({"cluster": counts.index, "members": counts.to_numpy()})
        caption = "The clusters that hold most of its members."
        table = _linked(Table("clusters", clusters, caption, headed(clusters), SHOWN_ROWS))
        sections += [Section("Members", [members]), Section("Clusters", [table])]
        verdict = (
            f"{counted(line['rows'], 'row')} and {counted(line['pairs'], 'pair')}, which correlate "
            f"with its profile at {line['homogeneity']:.2f} on average. {line['stability']:.0%} of "
            "them stay when the samples are drawn again."
        )
        return Report(f"Module {number}: {caption_of(line)}", [verdict], sections, [], {})

    def cluster(self, number: int) -> Report:
        ids = self.run.members(number)
        members = self._with_markers(pd.DataFrame({"node": ids[:LISTED_NODES]}))
        caption = "Its members" + f", the first {LISTED_NODES:,}" * (len(ids) > LISTED_NODES) + "."
        sections = [Section("Members", [self._table("members", members, caption)])]
        verdict = f"{counted(len(ids), 'node')}, each among the nearest of another."
        return Report(f"Cluster {number}", [verdict], sections, [], {})

    def node(self, node: int) -> Report:
        run, node = self.run, self.run.live_id(node)
        left, right, op = run.nodes.numbering.recipes(np.array([node]))[0].tolist()
        ids = np.array([node, *((left, right) if op >= 0 else ())])
        own = self._with_markers(pd.DataFrame({"node": ids}))
        shown: list[Part] = [
            *self._plots(ids),
            self._table("parts", own, "It, and the rows that it is made of."),
        ]
        sections = [Section("Itself", shown)]
        if run.store.has_graph:
            near = pd.DataFrame({"node": run.neighbors[node], "distance": run.distances[node]})
            table = self._table("neighbours", self._with_markers(near), "Its nearest nodes.")
            sections.append(Section("Neighbours", [table]))
        module = run.modules[node]
        where = f"module {module}" if module >= 0 else "no module"
        verdict = f"It is in {where}, and in cluster {run.labels[node]}."
        return Report(self._names.of(ids)[0], [verdict], sections, [], {})

    def gene(self, row: int) -> Report:
        """All rows of one row's gene."""
        run, numbering = self.run, self.run.nodes.numbering
        name = self._names.of(np.array([whole_number("A row", row, 0, numbering.base_rows - 1)]))[0]
        id_ = self._dataset.labels(annotated=False)[row]
        name = name.removesuffix(f".{id_}")
        rows = sorted({row, *self._names.rows_known_as(name)})
        pairs = np.unique([numbering.pairs_with(own) for own in rows]).astype(np.int32)
        own = self._with_markers(pd.DataFrame({"node": rows}))
        sections = [Section("Rows", [self._table("rows", own, "The rows that measure it.")])]

        roles = run.module_rows().query(f"row in {rows}")[["module", "name", "side", "pairs"]]
        roles = roles.assign(side=np.where(roles["side"] > 0, "up", "down"))
        caption = "The modules that it is a member of, or common in the pairs of."
        table = Table("modules", roles, caption, headed(roles), links={"module": _LINKS["module"]})
        sections.append(Section("Modules", [table]))
        if len(pairs := pairs[run.labels[pairs] >= 0]):
            sections.append(Section("Best pairs", [self._best(pairs)]))
        numbers = list(dict.fromkeys(roles["module"]))
        where = (
            f"module{'s' * (len(numbers) > 1)} {listing(numbers, 8)}" if numbers else "no module"
        )
        return Report(name, [f"It has a part in {where}."], sections, [], {})

    def _best(self, pairs: np.ndarray) -> Table:
        """By their best marker or, with none, by how close they are to their module."""
        table, among = pd.DataFrame({"node": pairs}), f"The best of its {len(pairs):,} pairs"
        if self._outcomes:
            table, column = self._with_markers(table), "rho"
            caption = f"{among}, each with the marker that it follows most. {_UNTESTED}"
        else:
            table, column = table.assign(r=self.run.module_correlations[pairs]), "r"
            caption = f"{among}, by how closely they follow a module."
        best = table.sort_values(column, key=abs, ascending=False, kind="stable")
        return self._table("pairs", best.head(LISTED_NODES), caption)

    def _with_markers(self, table: pd.DataFrame) -> pd.DataFrame:
        """With the marker that each node follows most."""
        if not self._outcomes:
            return table
        ids, places = np.unique(table["node"].to_numpy(np.int32), return_inverse=True)
        targets = [replace(outcome, classes=None).target() for outcome in self._outcomes]
        rho = np.hstack([self.run.nodes.correlate(ids, own, 1) for own in targets])[places]
        best = np.nan_to_num(np.abs(rho)).argmax(axis=1)
        markers = np.array(self.run.markers)[best]
        return table.assign(marker=markers, rho=rho[np.arange(len(rho)), best])

    def _plots(self, ids: np.ndarray) -> Iterator[Figure]:
        """A node and its parts against the marker that it follows most."""
        values, names = self.run.values(ids), self._names.of(ids)
        if others := [outcome for outcome in self._outcomes if outcome.name != names[0]]:
            ranks = centred_ranks(values)
            outcome = max(others, key=lambda outcome: abs(outcome.rho(ranks[0])))
            summary: dict[str, Any] = plotted_marker(outcome, self._dataset)
            nodes = zip(names, outcome.rho(ranks), values, strict=True)
            summary["example"] = [{"name": n, "rho": r, "values": v} for n, r, v in nodes]
            caption = f"Against {self._modules.coded(outcome.name)}. {_UNTESTED}"
            yield Figure("pair", pair_figure(summary), caption, main=True)

    def _table(
        self, file: str, nodes: pd.DataFrame, caption: str, only: list[str] | None = None
    ) -> Table:
        """Nodes by their ids, each with its name, module and cluster."""
        ids, run = nodes["node"].to_numpy(), self.run
        table = nodes.reset_index(drop=True).assign(name=self._names.of(ids))
        for name, own in ("module", run.modules[ids]), ("cluster", run.labels[ids]):
            table[name] = pd.Series(own, dtype="Int64").mask(own < 0)
        wanted = only or ["distance", "r", "marker", "rho", "module", "cluster"]
        return _linked(Table(file, table, caption, headed(table, ["name", *wanted]), SHOWN_ROWS))


def _linked(table: Table) -> Table:
    return replace(table, links={name: to for name, to in _LINKS.items() if to[1] in table.frame})
