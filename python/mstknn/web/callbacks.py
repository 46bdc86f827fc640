"""How the page answers. A tab keeps its own query, and the server only remembers answers."""

from concurrent.futures import wait
from typing import Any

from dash import Dash, Input, Output, State, ctx, html, no_update
from dash.exceptions import PreventUpdate

from mstknn._support.errors import InputError
from mstknn._support.notes import listing
from mstknn.io.text.cells import to_number
from mstknn.pages.page import Caution
from mstknn.pages.tables import tsv_text
from mstknn.subpathways.reporting.drawing import excerpt
from mstknn.subpathways.reporting.wording import describe_search, describe_structure
from mstknn.subpathways.reporting.xgmml import xgmml
from mstknn.subpathways.settings import FILTERS, Query
from mstknn.subpathways.structures import Extraction
from mstknn.web import views
from mstknn.web.workbench import Job, Workbench

_SETTINGS = ("contrast", "node_p", "direction", "filter", "max_p", "min_size", "pathway_p")
_DOWNLOADS = ("tsv", "xgmml", "terms-tsv")
_WAIT_SECONDS = 0.2  # A quick query is answered without a round of polling.

Asked = dict[str, Any]


def connect(app: Dash, bench: Workbench) -> None:
    _connect_controls(app, bench)
    _connect_search(app, bench)
    _connect_results(app, bench)


def _job(bench: Workbench, asked: Asked) -> Job:
    """Whatever a browser sends is checked as a caller's arguments would be."""
    numbers = {name: _number(asked[name]) for name in ("max_p", "min_size", "pathway_p")}
    chosen = {name: asked[name] for name in ("node_p", "direction", "filter")}
    return bench.ask(asked["contrast"], Query(asked["nodes"], **numbers, **chosen))


def _number(typed: object) -> Any:
    number = to_number(str(typed).replace(",", "."))
    if number is None or number != number:
        return str(typed or "")
    return int(number) if number.is_integer() else number


def _answer(bench: Workbench, asked: Asked) -> Extraction:
    return _job(bench, asked).result.result()


def _file(text: str, name: str) -> dict[str, str]:
    return {"content": text, "filename": name}


def _connect_controls(app: Dash, bench: Workbench) -> None:
    @app.callback(
        Output("nodes", "rowData"), Output("about", "children"), Input("contrast", "value")
    )
    def list_nodes(name: str) -> tuple[views.Rows, str]:
        perturbation = bench.contrast(name)
        about = f"{perturbation.contrast.counts()}, on {perturbation.graph.describe()}."
        return views.node_rows(perturbation), " ".join([about, *perturbation.contrast.doubts()])

    @app.callback(
        Output("nodes", "deselectAll"),
        Input("clear", "n_clicks"),
        prevent_initial_call=True,
    )
    def clear_nodes(_: int) -> bool:
        return True

    @app.callback(
        Output("chosen", "children"),
        Output("clear", "hidden"),
        Output("pathway_p", "disabled"),
        Input("nodes", "selectedRows"),
    )
    def name_nodes(rows: views.Rows | None) -> tuple[str, bool, bool]:
        if not rows:
            return "None is ticked, so the significant pathways supply them.", True, False
        return f"Ticked: {listing([row['name'] for row in rows], 10)}.", False, True

    @app.callback(Output("max_p", "value"), Input("filter", "value"), prevent_initial_call=True)
    def suggest_limit(name: str) -> str:
        return f"{FILTERS[name]:g}"


def _connect_search(app: Dash, bench: Workbench) -> None:
    @app.callback(
        Output("asked", "data"),
        Input("run", "n_clicks"),
        Input("contrast", "value"),
        State("nodes", "selectedRows"),
        *(State(name, "value") for name in _SETTINGS[1:]),
        prevent_initial_call=True,
    )
    def ask(_: int, contrast: str, rows: views.Rows | None, *values: object) -> Asked | None:
        if ctx.triggered_id == "contrast":
            return None
        nodes = sorted(row["id"] for row in rows or ())
        return dict(zip(_SETTINGS, (contrast, *values), strict=True), nodes=nodes)

    @app.callback(
        Output("answered", "data"),
        Output("poll", "max_intervals"),
        Output("progress", "hidden"),
        Output("progress", "value"),
        Output("error", "children"),
        Input("asked", "data"),
        Input("poll", "n_intervals"),
        prevent_initial_call=True,
    )
    def follow(asked: Asked | None, polls: int) -> tuple[Any, int, bool, str, str]:
        """Each reply allows one more poll. A poll sent sooner would void a reply that is slow."""
        if asked is None:
            return None, 0, True, "0", ""
        is_new = "asked.data" in ctx.triggered_prop_ids
        try:
            job = _job(bench, asked)
            if not wait([job.result], _WAIT_SECONDS if is_new else 0).done:
                return None if is_new else no_update, polls + 1, False, f"{job.share:.3f}", ""
            job.result.result()
        except (InputError, MemoryError) as error:
            return None, 0, True, "0", str(error) or "There is not enough memory for this."
        return asked, 0, True, "1", ""


def _connect_results(app: Dash, bench: Workbench) -> None:
    @app.callback(
        Output("structures", "rowData"),
        Output("structures", "selectedRows"),
        Output("status", "children"),
        Output("tsv", "disabled"),
        Input("answered", "data"),
        State("progress", "hidden"),
    )
    def list_structures(
        asked: Asked | None, idle: bool
    ) -> tuple[views.Rows, views.Rows, Any, bool]:
        if asked is None:
            hint = "Choose on the left, and press Find subpathways." if idle else "Searching…"
            return [], [], html.P(hint), True
        found = _answer(bench, asked)
        rows, said = views.structure_rows(found.structures), describe_search(found)
        if len(rows) < len(found.structures):
            said.append(f"The first {len(rows):,} are shown, and the download has them all.")
        lines = [
            html.P(line.text, className="caution") if isinstance(line, Caution) else html.P(line)
            for line in said
        ]
        return rows, rows[:1], lines, not rows

    @app.callback(
        Output("network", "elements"),
        Output("opened", "children"),
        Output("terms", "rowData"),
        Output("xgmml", "disabled"),
        Output("terms-tsv", "disabled"),
        Input("structures", "selectedRows"),
        State("answered", "data"),
    )
    def open_structure(
        rows: views.Rows | None, asked: Asked | None
    ) -> tuple[views.Rows, str, views.Rows, bool, bool]:
        if not rows or asked is None:
            return [], "Click a structure to open it.", [], True, True
        structure = _answer(bench, asked).structure(rows[0]["structure"])
        terms = views.term_rows(bench.enrichers[asked["contrast"]].terms(structure.nodes))
        about = describe_structure(structure, views.DRAWN_NODES)
        return views.elements(excerpt(structure, views.DRAWN_NODES)), about, terms, False, not terms

    @app.callback(
        Output("node", "children"), Input("network", "tapNodeData"), Input("opened", "children")
    )
    def describe_node(node: dict[str, Any] | None, _: str) -> str:
        return node["about"] if node and ctx.triggered_id == "network" else ""

    @app.callback(
        Output("download", "data"),
        State("answered", "data"),
        State("structures", "selectedRows"),
        *(Input(button, "n_clicks") for button in _DOWNLOADS),
        prevent_initial_call=True,
    )
    def download(asked: Asked | None, rows: views.Rows | None, *_: object) -> Any:
        if asked is not None and ctx.triggered_id == "tsv":
            return _file(tsv_text(_answer(bench, asked).structures), "structures.tsv")
        if asked is None or not rows:
            raise PreventUpdate
        structure = _answer(bench, asked).structure(rows[0]["structure"])
        name = structure.about["structure"]
        if ctx.triggered_id == "xgmml":
            return _file(xgmml(structure), f"structure-{name}.xgmml")
        terms = bench.enrichers[asked["contrast"]].terms(structure.nodes)
        return _file(tsv_text(terms), f"terms-{name}.tsv")
