"""The page as a Dash application, for `mstknn.web.server` to serve."""

from pathlib import Path
from typing import Any

import flask
from dash import Dash, dcc, html

from mstknn._support.errors import InputError
from mstknn.web.server import CONNECTION_SCRIPT
from mstknn.web.subpathways.callbacks import connect
from mstknn.web.subpathways.layout import TITLE
from mstknn.web.subpathways.workbench import Workbench

_MAX_REQUEST_BYTES = 8 << 20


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
        title=TITLE,
        update_title="",
    )
    app.layout = html.Div([dcc.Location("address", refresh=False), html.Div(id="page")])
    connect(app, bench)
    return app
