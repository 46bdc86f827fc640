"""The page as a Dash application. A tab keeps its own query, and the server only remembers answers.

Three stores hold addresses: `wanted` is what the controls say, `asked` what the button last sent,
and `answered` what the results on screen are for. `open` is the id of the structure that is drawn.
"""

import re
from collections.abc import Callable
from concurrent.futures import wait
from pathlib import Path
from typing import Any

import flask
import pandas as pd
from dash import ClientsideFunction, Dash, Input, Output, State, ctx, dcc, html, no_update
from dash.exceptions import PreventUpdate

from mstknn._support.messages import InputError, listing
from mstknn.pages.tables import cell_text, tsv_text
from mstknn.subpathways.drawing import xgmml
from mstknn.subpathways.extraction import Extraction, Structure
from mstknn.subpathways.settings import FILTERS
from mstknn.web.server import CONNECTION_SCRIPT
from mstknn.web.subpathways import layout
from mstknn.web.subpathways.workbench import LABELS, Workbench, for_page, query_in, recorded

_MAX_REQUEST_BYTES = 8 << 20
_WAIT_SECONDS = 0.2  # A quick query is answered without a round of polling.


def create_app(bench: Workbench) -> Dash:
    server: Any = flask.Flask(__name__, static_folder=None)
    server.config.update(DEBUG=False, MAX_CONTENT_LENGTH=_MAX_REQUEST_BYTES)
    server.register_error_handler(
        InputError, lambda error: flask.Response(str(error), 400, mimetype="text/plain")
    )
    app = Dash(
        __name__,
        server=server,
        assets_folder=str(Path(__file__).with_name("assets")),
        external_scripts=[CONNECTION_SCRIPT],
        serve_locally=True,
        suppress_callback_exceptions=True,  # The page is built from its address.
        title=layout.TITLE,
        update_title="",
    )
    app.layout = html.Div([dcc.Location("address", refresh=False), html.Div(id="page")])
    _connect_browser(app)
    _connect_controls(app, bench)
    _connect_search(app, bench)
    _connect_results(app, bench)
    return app


def _connect_browser(app: Dash) -> None:
    """What needs no server. The functions are in assets/page.js."""

    def link(function: str, *dependencies: Any, **options: Any) -> None:
        register: Callable[..., None] = app.clientside_callback
        register(ClientsideFunction("page", function), *dependencies, **options)

    controls = [Input(name, "selectedRows" if name == "nodes" else "value") for name in LABELS]
    link(
        "ask",
        Output("wanted", "data"),
        Output("asked", "data"),
        Input("run", "n_clicks"),
        *controls,
    )
    link(
        "markStale",
        *(Output("stale", "hidden"), Output("results", "className")),
        *(Input("wanted", "data"), Input("answered", "data")),
    )
    link("findNodes", Output("found", "children"), Input("find", "value"))
    link(
        "openRow",
        Output("open", "data", allow_duplicate=True),
        Input("structures", "selectedRows"),
        prevent_initial_call=True,
    )
    link("describeNode", Output("node", "children"), Input("network", "tapNodeData"))


def _connect_controls(app: Dash, bench: Workbench) -> None:
    @app.callback(Output("page", "children"), Input("address", "search"))
    def build_page(address: str | None) -> Any:
        return layout.page(bench, address or "")

    @app.callback(
        Output("nodes", "rowData"),
        Output("about", "children"),
        Input("contrast", "value"),
        prevent_initial_call=True,
    )
    def list_nodes(name: str) -> tuple[layout.Rows, Any]:
        return layout.node_rows(bench.contrast(name)), layout.about(bench, name)

    @app.callback(
        Output("nodes", "deselectAll"), Input("clear", "n_clicks"), prevent_initial_call=True
    )
    def clear_nodes(_: int) -> bool:
        return True

    @app.callback(
        Output("chosen", "children"),
        Output("clear", "hidden"),
        Output("pathway_p", "disabled"),
        Input("nodes", "selectedRows"),
    )
    def name_nodes(rows: layout.Rows | None) -> tuple[str, bool, bool]:
        if not rows:
            return "None is ticked, so the significant pathways supply them.", True, False
        return f"Ticked: {listing([row['name'] for row in rows], 10)}.", False, True

    @app.callback(Output("max_p", "value"), Input("filter", "value"), prevent_initial_call=True)
    def suggest_limit(name: str) -> str:
        return f"{FILTERS[name]:g}"


def _connect_search(app: Dash, bench: Workbench) -> None:
    @app.callback(
        Output("answered", "data"),
        Output("poll", "max_intervals"),
        Output("busy", "hidden"),
        Output("progress", "value"),
        Output("error", "children"),
        Input("asked", "data"),
        Input("poll", "n_intervals"),
        prevent_initial_call=True,
    )
    def follow(asked: str | None, polls: int) -> tuple[Any, int, bool, str | None, str]:
        """Each reply allows one more poll. A poll sent sooner would void a reply that is slow."""
        if asked is None:
            raise PreventUpdate
        try:
            job = bench.ask(*query_in(asked))
            is_new = "asked.data" in ctx.triggered_prop_ids
            if not wait([job.result], _WAIT_SECONDS if is_new else 0).done:
                # Without a value the bar only shows activity, as it should while the job queues.
                return no_update, polls + 1, False, f"{job.share:.3f}" if job.share else None, ""
            job.result.result()
        except (InputError, MemoryError) as error:
            message = for_page(str(error)) or "There is not enough memory for this."
            return no_update, 0, True, None, message
        return asked, 0, True, None, ""


def _connect_results(app: Dash, bench: Workbench) -> None:
    def answer(address: str) -> tuple[str, Extraction]:
        contrast, query = query_in(address)
        return contrast, bench.ask(contrast, query).result.result()

    def described(address: str, name: str) -> tuple[Structure, pd.DataFrame]:
        contrast, found = answer(address)
        structure = found.structure(name)
        return structure, bench.enrichers[contrast].terms(structure.nodes)

    @app.callback(
        Output("answer", "children"),
        Output("open", "data"),
        Input("answered", "data"),
        prevent_initial_call=True,
    )
    def show_answer(address: str) -> tuple[Any, str | None]:
        contrast, found = answer(address)
        return layout.answer(contrast, found), next(iter(found.structures["structure"]), None)

    @app.callback(
        Output("structures", "getRowsResponse"),
        Output("count", "children"),
        Input("structures", "getRowsRequest"),
        State("answered", "data"),
    )
    def list_structures(request: dict[str, Any] | None, address: str) -> tuple[Any, str]:
        if request is None:
            raise PreventUpdate
        structures = answer(address)[1].structures
        kept = layout.narrowed(structures, request["filterModel"], request["sortModel"])
        rows = kept[request["startRow"] : request["endRow"]].map(cell_text).to_dict("records")
        count = f"{len(kept):,} of {len(structures):,}{'. Click one to open it.' if rows else ''}"
        return {"rowData": rows, "rowCount": len(kept)}, count

    @app.callback(
        Output("structure", "children"),
        Input("open", "data"),
        State("answered", "data"),
        prevent_initial_call=True,
    )
    def open_structure(name: str | None, address: str) -> Any:
        return None if name is None else layout.opened(*described(address, name))

    def offer(button: str, file: str, text: Callable[[str, str, dict[str, Any]], str]) -> None:
        """`text` takes the address, the open structure's id, and the settings to record."""

        @app.callback(
            Output(f"{button}-file", "data"),
            Input(button, "n_clicks"),
            State("answered", "data"),
            State("open", "data"),
            prevent_initial_call=True,
        )
        def download(_: int, address: str, name: str) -> dict[str, str]:
            settings = recorded(*query_in(address))
            search = re.sub(r"[^\w-]+", "_", f"{settings['contrast']}-{settings['direction']}")
            content = text(address, name, settings)
            return {"content": content, "filename": f"{search}-{file.format(name)}"}

    offer("tsv", "structures.tsv", lambda a, _, s: tsv_text(answer(a)[1].structures.assign(**s)))
    offer("xgmml", "structure-{}.xgmml", lambda a, n, s: xgmml(answer(a)[1].structure(n), s))
    offer("terms-tsv", "terms-{}.tsv", lambda a, n, s: tsv_text(described(a, n)[1].assign(**s)))
