"""The pages of a store: its modules, clusters, pairs and genes.

Each view is a report, which reads only what it shows. Its address is like a result folder: a page,
with files beside it.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from threading import Lock
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

import numpy as np
import pandas as pd
from werkzeug import Request, Response
from werkzeug.exceptions import HTTPException, NotFound
from werkzeug.routing import Map, Rule
from werkzeug.utils import redirect

from mstknn._support.folders import PAGE
from mstknn._support.messages import InputError, counted, for_shell, listing
from mstknn._support.options import whole_number
from mstknn.clustering.run import Run
from mstknn.engine.nodes.names import Names
from mstknn.io.expression.rows import slices
from mstknn.markers.runs import study_of
from mstknn.markers.settings import AnalyseSettings
from mstknn.modules import report as parts
from mstknn.modules.analysis import analyse_modules, caption_of, drawn_members
from mstknn.pages.page import Caution, Column, Figure, Part, Report, Section, Served, Table
from mstknn.pages.verdict import verdict
from mstknn.screening import page
from mstknn.screening.effects import directions
from mstknn.screening.figures import pair_figure
from mstknn.screening.job import link_profiles
from mstknn.screening.result import Drawn
from mstknn.screening.screen import gene_sets_of
from mstknn.screening.statistic import Statistic
from mstknn.web.search import Search
from mstknn.web.server import CONNECTION_SCRIPT

LISTED_NODES, SHOWN_ROWS = 1000, 15
_BEST = 100
_VALUES_AT_ONCE = 1 << 21
_COLUMNS = {
    "side": Column("Side", "Up if the row raises the module's profile, and down if it lowers it."),
    "pairs": Column("Pairs", "How many of the module's pairs have the row."),
    "distance": Column("Distance", "0 is a perfect correlation."),
    "members": Column("Members", "How many of its rows and pairs are in this module."),
    "r": Column("Correlation", "With the module's profile."),
}
_SHOWN = ("name", "distance", "r", "marker", "rho", "direction", "module", "cluster", "members")
_MODULE = "/module/{}/"
_UNTESTED = "This is a ranking and no evidence: mstknn report says which are more than chance."
_CLUSTER = "A cluster is a small group of rows or pairs, each very like another in it."
KEPT_VIEWS = 32
_FOLDERS = {  # The method of Views for each address. It takes the numbers in the address.
    "/": "overview",
    "/module/<int:number>/": "module",
    "/cluster/<int:number>/": "cluster",
    "/node/<int:node>/": "node",
    "/node/<int:node>/against/<int:marker>/": "node",
    "/gene/<int:row>/": "gene",
    "/gene/<int:row>/<int:place>/": "gene",
}
_ROUTES = Map(
    [
        Rule("/find", endpoint="find"),
        *(Rule(folder, endpoint=view) for folder, view in _FOLDERS.items()),
        *(Rule(f"{folder}<file>", endpoint=view) for folder, view in _FOLDERS.items()),
    ]
)
_TYPES = {"html": "text/html", "svg": "image/svg+xml", "tsv": "text/tab-separated-values"}


class Views:
    def __init__(self, run: Run, settings: AnalyseSettings) -> None:
        study = study_of(run, settings)
        self.run, self._settings = run, settings
        self._names = Names.of_study(study, run.nodes.numbering)
        links = link_profiles(run.module_profiles, study, settings)
        self._modules = analyse_modules(
            run.module_data, run.module_source, study, links, gene_sets_of(settings)
        )
        self._statistics = [Statistic.of(study.having(name), name) for name in run.markers]
        self._time_name = study.settings.get("survival", {}).get("time", "Time")
        self._samples = pd.Index(run.sample_ids).get_indexer(pd.Index(study.sample_ids))
        self._left_out = study.left_out
        self.search = Search(run, self._names, study.ids, study.annotation)

    def choices(self, text: str, matches: dict[str, str]) -> Report:
        """For a search with several matches, or none."""
        if matches:
            title, finding = "Matches", f"{text} may be any of these {len(matches):,}."
        else:
            title, finding = "Near names", self.search.why_absent(text)
            matches = self.search.near(text)
        names = pd.DataFrame({"Name": list(matches)})
        links = Table(None, names, "", links={"Name": list(matches.values())})
        return Report(text, [finding], [Section(title, [links])] if matches else [])

    def overview(self) -> Report:
        found, shown = self._modules, list[Part]()
        if len(found.links.table):
            shown.append(parts.links_part(found, _MODULE))
        if len(found.table):
            shown.append(parts.map_part(found, _MODULE))
        shown.append(_linked(parts.modules_table(found.table, found.membership)))
        sections = [Section("Modules", shown)]
        if self.run.markers:
            best = pd.concat(
                self._with_markers(self.run.top(name, _BEST), place)
                for place, name in enumerate(self.run.markers)
            )
            table = self._nodes("best", best, f"The best rows and pairs by marker. {_UNTESTED}")
            cut = f"Only each marker's best {_BEST} are listed. A gene's own page has its pairs."
            sections.append(Section("Best pairs", [replace(table, cut=cut)]))
        settings = {"store": self.run.path.name, "input": self.run.parameters["source"]}
        settings |= {name: vars(self._settings)[name] for name in ("permutations", "seed")}
        title = f"The modules of {self.run.path.name}"
        findings = list(parts.module_findings(found))
        return Report(title, findings, sections, [], settings, self._left_out)

    def module(self, number: int) -> Report:
        run, found, number = self.run, self._modules, self.run.module_number(number)
        line = found.table[found.table["module"] == number].to_dict("records")[0]
        drawn = drawn_members(run.module_data, run.module_source, number, self._names)
        heatmap = parts.members_part(found, line, drawn)
        rows = self._members(f"module == {number}").rename(columns={"row": "node"})
        caption = "The rows that are common in its pairs." if line["pairs"] else "Its rows."
        shown = ["name", "side", "pairs"] if line["pairs"] else ["name", "side"]
        links = {"name": [f"/gene/{row}/" for row in rows["node"]]}
        genes = _table("genes", rows, caption, shown, links=links)
        sections = [Section("Genes", [replace(heatmap, main=True), genes])]
        if len(tests := found.links.table[found.links.table["module"] == number]):
            sections.append(Section("Markers", [parts.markers_table(tests)]))
        if found.terms is not None:
            terms = parts.terms_table(found.terms[found.terms["module"] == number])
            sections.append(Section("Gene sets", [terms]))
        caption = f"Its closest members. export with `module={number}` writes all of them."
        members = self._nodes("members", run.module(number, LISTED_NODES), caption, line["size"])
        counts = pd.Series(run.labels[run.modules == number]).value_counts().head(LISTED_NODES)
        clusters = pd.DataFrame({"cluster": counts.index, "members": counts.to_numpy()})
        table = _table("clusters", clusters, "The clusters that hold most of its members.")
        sections += [Section("Members", [members]), Section("Clusters", [table])]
        made_of = counted(rows["node"].nunique(), "row")
        if line["pairs"]:
            made_of = f"{counted(line['pairs'], 'pair')}, with {made_of} common among them"
        findings = [
            f"It is made of {made_of}. Its members correlate with its profile at "
            f"{line['homogeneity']:.2f} on average. On resampled samples it is found again with "
            f"{line['stability']:.0%} of its members in common."
        ]
        for test in tests.to_dict("records"):
            marker = test["marker"]
            ending = verdict(
                bool(pd.notna(test["significant"]) and test["significant"]),
                found=f"The link is significant. Up genes: {test['direction']}.",
                nothing="The link is not significant.",
                why_untested=found.links.untested.get(marker),
                why_powerless=found.links.why_powerless.get(marker),
                about=marker,
            )
            findings.append(ending)
        return Report(f"Module {number} ({caption_of(line)})", findings, sections)

    def cluster(self, number: int) -> Report:
        ids = self.run.members(number)
        members = self._with_markers(pd.DataFrame({"node": ids[:LISTED_NODES]}))
        table = self._nodes("members", members, "Its members.", len(ids))
        sections = [Section("Members", [table])]
        return Report(f"Cluster {number}", [f"{_CLUSTER} This one has {len(ids):,}."], sections)

    def node(self, node: int, marker: int | None = None) -> Report:
        """Against the marker with that place among the run's, or the one that it follows most."""
        run, node = self.run, self.run.live_id(node)
        left, right, op = run.nodes.numbering.recipes(np.array([node]))[0].tolist()
        itself = pd.DataFrame({"node": [node, left, right] if op >= 0 else [node]})
        shown: list[Part] = []
        if marker is None and run.markers:
            marker = run.markers.index(self._with_markers(itself)["marker"][0])
        if marker is not None:
            whole_number("A marker", marker, 0, len(run.markers) - 1)
            itself = self._with_markers(itself, marker)
            shown += self._plots(itself, marker)
        shown.append(self._nodes("parts", itself, "It, and the rows that it is made of."))
        sections = [Section("Itself", shown)]
        if run.store.has_graph:
            near = pd.DataFrame({"node": run.neighbors[node], "distance": run.distances[node]})
            table = self._nodes("neighbours", self._with_markers(near), "Those most like it.")
            sections.append(Section("Neighbours", [table]))
        module = run.modules[node]
        where = f"module {module}" if module >= 0 else "no module"
        findings = [f"It is in {where}, and in cluster {run.labels[node]}. {_CLUSTER}"]
        name, line = self._names.of(np.array([node]))[0], itself.to_dict("records")[0]
        if line.get("direction") and line["marker"] != name:
            link = f"{line['direction']} (rho = {line['rho']:+.2f})"
            findings.insert(0, f"Against {line['marker']}: {link}. That is not tested here.")
        return Report(name, findings, sections)

    def gene(self, row: int, place: int = 0) -> Report:
        """All rows of the gene at that place among a row's genes."""
        run, numbering = self.run, self.run.nodes.numbering
        genes = self.search.genes[whole_number("A row", row, 0, numbering.base_rows - 1)]
        name = genes[whole_number("A gene", place, 0, len(genes) - 1)]
        rows = self.search.rows_of(name)
        pairs = np.unique([numbering.pairs_with(row) for row in rows]).astype(np.int32)
        measured = self._with_markers(pd.DataFrame({"node": rows}))
        sections = [Section("Rows", [self._nodes("rows", measured, "The rows that measure it.")])]

        roles = self._members(f"row in {rows}")[["module", "name", "side", "pairs"]]
        caption = "The modules that it is a member of, or common in the pairs of."
        sections.append(
            Section("Modules", [_table("modules", roles, caption, list(roles.columns))])
        )
        if len(pairs := pairs[run.labels[pairs] >= 0]):
            sections.append(Section("Best pairs", [self._best(pairs)]))
        numbers = roles["module"].unique()
        where = listing((f"module {n}" for n in numbers), 8) if len(numbers) else "no module"
        findings: list[str | Caution] = [f"It has a part in {where}."]
        if (run.labels[rows] < 0).all():
            findings = [Caution("The run left it out: it is constant, or not finite.")]
        if others := sorted({gene for row in rows for gene in self.search.genes[row]} - {name}):
            findings.append(f"It shares a row with {listing(others)}.")
        return Report(name, findings, sections)

    def _best(self, pairs: np.ndarray) -> Table:
        """By their best marker or, with none, by how close they are to their module."""
        table, among = pd.DataFrame({"node": pairs}), f"The best of its {len(pairs):,} pairs"
        if self._statistics:
            table, column = self._with_markers(table), "rho"
            caption = f"{among}, each with the marker that it follows most. {_UNTESTED}"
        else:
            table, column = table.assign(r=self.run.module_correlations[pairs]), "r"
            caption = f"{among}, by how closely they follow a module."
        best = table.sort_values(column, key=abs, ascending=False, kind="stable")
        return self._nodes("pairs", best.head(LISTED_NODES), caption, len(pairs))

    def _with_markers(self, table: pd.DataFrame, marker: int | None = None) -> pd.DataFrame:
        """With each node's rho for a marker, by default the one that it follows most."""
        run, statistics, ids = self.run, self._statistics, table["node"].to_numpy()
        if not statistics:
            return table
        rho = np.empty((len(statistics), len(ids)))
        for span in slices(len(ids), max(_VALUES_AT_ONCE // len(run.sample_ids), 1)):
            values = run.values(ids[span])[:, self._samples]
            rho[:, span] = [statistic.rho(values) for statistic in statistics]
        # A marker is a node too, but does not follow itself.
        is_itself = ids == run.nodes.numbering.base_rows + np.arange(len(rho))[:, None]
        strengths = np.where(is_itself, -1, np.nan_to_num(np.abs(rho)))
        best = strengths.argmax(axis=0) if marker is None else np.full(len(ids), marker)
        words = np.array([directions(s.outcome, r) for s, r in zip(statistics, rho, strict=True)])
        chosen, names = (best, np.arange(len(ids))), np.array(run.markers)[best]
        return table.assign(marker=names, rho=rho[chosen], direction=words[chosen])

    def _plots(self, nodes: pd.DataFrame, marker: int) -> Iterator[Part]:
        """A node and its parts against one marker, and links to the same against the others."""
        outcome, ids = self._statistics[marker].outcome, nodes["node"].to_numpy()
        values = self.run.values(ids)[:, self._samples]
        itself, *rows = map(Drawn, self._names.of(ids), nodes["rho"], values)
        if outcome.name != itself.name:
            figure = pair_figure(outcome, [itself], self._time_name)
            yield Figure("pair", figure, f"Against {outcome.name}. {_UNTESTED}", main=True)
        if rows:
            figure = pair_figure(outcome, rows, self._time_name)
            yield Figure("parts", figure, "Its two rows, each alone.")
        if len(places := range(len(self._statistics))) > 1:
            table = pd.concat(self._with_markers(nodes[:1], place) for place in places)
            links = {"marker": [f"/node/{ids[0]}/against/{place}/" for place in places]}
            yield _table(None, table, "Choose the marker to plot it against.", links=links)

    def _nodes(self, file: str, nodes: pd.DataFrame, caption: str, total: int = 0) -> Table:
        """Nodes by their ids, each with its name, module and cluster, perhaps out of a `total`."""
        ids, run = nodes["node"].to_numpy(), self.run
        table = nodes.reset_index(drop=True).assign(name=self._names.of(ids))
        for name, labels in ("module", run.modules[ids]), ("cluster", run.labels[ids]):
            table[name] = pd.Series(labels, dtype="Int64").mask(labels < 0)
        addresses = [f"/node/{id_}/" for id_ in ids]
        if "marker" in table:  # A node is plotted against the marker that it is listed for.
            places = map(run.markers.index, table["marker"])
            addresses = [f"/node/{i}/against/{m}/" for i, m in zip(ids, places, strict=True)]
        cut = f"Another {total - len(ids):,} are not listed." if total > len(ids) else ""
        return _table(file, table, caption, links={"name": addresses}, cut=cut)

    def _members(self, condition: str) -> pd.DataFrame:
        """The rows that modules are made of, as far as they meet a condition."""
        rows = self.run.module_rows().query(condition)
        names = self._names.of(rows["row"].to_numpy())
        return rows.assign(name=names, side=np.where(rows["side"] > 0, "up", "down"))


def _table(
    file: str | None, frame: pd.DataFrame, caption: str, shown: Sequence[str] = _SHOWN, **more: Any
) -> Table:
    """Those of the `shown` columns that it has. `more` are further fields of a Table."""
    columns = page.headed(frame, shown, _COLUMNS)
    return _linked(Table(file, frame, caption, columns, SHOWN_ROWS, **more))


def _linked(table: Table) -> Table:
    """With links from its columns of modules and clusters."""
    links = {
        view: ["" if pd.isna(number) else f"/{view}/{number}/" for number in table.frame[view]]
        for view in table.frame.columns.intersection(["module", "cluster"])
    }
    return replace(table, links={**table.links, **links})


class App:
    """A WSGI application. It draws one view at a time, as Matplotlib needs."""

    def __init__(self, views: Views) -> None:
        self._views, self._turn = views, Lock()
        self._served = Served(views.run.path.name, CONNECTION_SCRIPT)
        self.files = lru_cache(KEPT_VIEWS)(self._files)

    def __call__(self, environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        with self._turn:
            try:
                response = self._answer(Request(environ))
            except HTTPException as error:
                return error(environ, start)
            except InputError as error:
                response = self._page(Report("Nothing to show", [Caution(str(error))], []), 404)
        return response(environ, start)

    def _answer(self, request: Request) -> Response:
        view, parts = _ROUTES.bind_to_environ(request.environ).match()
        if view == "find":
            return self._find(request.args.get("q", "").strip())
        numbers = dict(parts)
        name = numbers.pop("file", PAGE)
        files = self.files(view, **numbers)
        if name not in files:
            raise NotFound
        text = files[name].encode(errors="replace")
        return Response(text, mimetype=_TYPES[name.rpartition(".")[2]])

    def _find(self, text: str) -> Response:
        matches = self._views.search.matches(text)
        if len(matches) == 1:
            return redirect(next(iter(matches.values())))
        return self._page(self._views.choices(text, matches), 200 if matches else 404)

    def _page(self, report: Report, status: int) -> Response:
        text = report.respelled(for_shell).files(self._served)[PAGE]
        return Response(text.encode(errors="replace"), status, mimetype="text/html")

    def _files(self, view: str, **numbers: int) -> dict[str, str]:
        report: Report = getattr(self._views, view)(**numbers)
        return report.respelled(for_shell).files(self._served)
