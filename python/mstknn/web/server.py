"""The page's server. It listens on loopback, and answers only requests addressed to it."""

import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from threading import Thread
from typing import Any

import flask
from dash import Dash
from werkzeug.serving import WSGIRequestHandler, make_server

from mstknn._support.errors import InputError
from mstknn._support.options import whole_number
from mstknn.web.callbacks import connect
from mstknn.web.layout import TITLE, layout
from mstknn.web.workbench import Workbench

LOOPBACK = "127.0.0.1"
_MAX_REQUEST_BYTES = 8 << 20
_OWN_NAMES = (LOOPBACK, "localhost")


class _QuietHandler(WSGIRequestHandler):
    def log_request(self, *_: Any, **__: Any) -> None:
        """A line for every poll would bury the address."""


def listen(port: int) -> socket.socket:
    """Take a port, or with 0 any free one, before the slow loading starts."""
    try:
        return socket.create_server((LOOPBACK, whole_number("--port", port, 0, 65_535)))
    except OSError as error:
        raise InputError(f"Port {port} is taken or not allowed. Give another --port.") from error


@contextmanager
def serving(bench: Workbench, listener: socket.socket) -> Iterator[str]:
    """Serve in the background and yield the address. Closes the workbench and the socket."""
    with closing(bench), listener:
        port, app = listener.getsockname()[1], create_app(bench).server
        server = make_server(
            LOOPBACK, port, app, True, request_handler=_QuietHandler, fd=listener.fileno()
        )
        Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{port}/"
        finally:
            server.shutdown()


def create_app(bench: Workbench) -> Dash:
    server: Any = flask.Flask(__name__, static_folder=None)
    server.config.update(DEBUG=False, MAX_CONTENT_LENGTH=_MAX_REQUEST_BYTES)
    server.before_request(_refuse_strangers)
    server.register_error_handler(InputError, lambda error: _plain(str(error), 400))
    app = Dash(
        __name__,
        server=server,
        assets_folder=str(Path(__file__).with_name("assets")),
        serve_locally=True,
        title=TITLE,
        update_title="",
    )
    app.layout = layout(list(bench.contrasts))
    connect(app, bench)
    policy = (
        f"default-src 'self'; script-src 'self' {' '.join(app.csp_hashes())}; "
        "style-src 'self' 'unsafe-inline'; img-src 'self' data:; font-src 'self' data:; "
        "frame-ancestors 'none'"
    )

    def confine(response: flask.Response) -> flask.Response:
        response.headers["Content-Security-Policy"] = policy
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    server.after_request(confine)
    return app


def _refuse_strangers() -> flask.Response | None:
    """Another site can point its own name at 127.0.0.1, or post here from its pages.

    The port may be any, since an SSH tunnel changes it.
    """
    host, origin = (flask.request.headers.get(name, "") for name in ("Host", "Origin"))
    name, _, port = host.lower().partition(":")
    if (
        name not in _OWN_NAMES
        or not (port or "80").isdigit()
        or origin not in ("", f"http://{host}")
    ):
        return _plain(f"This page answers only at {LOOPBACK} and localhost.", 403)
    return None


def _plain(text: str, status: int) -> flask.Response:
    return flask.Response(text, status, mimetype="text/plain")
