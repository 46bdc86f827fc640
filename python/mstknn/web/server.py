"""Serves a page on loopback, and only to a browser that was given its secret address."""

import json
import secrets
import socket
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from threading import Thread
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug import Request, Response
from werkzeug.serving import WSGIRequestHandler, make_server

from mstknn._support.messages import InputError

LOOPBACK = "127.0.0.1"
CONNECTION_SCRIPT = "/_connection.js"  # Every page loads it before its own scripts.
_ALIVE, _LAUNCH_HEADER = "/_alive", "X-Mstknn-Launch"
_OWN_NAMES = (LOOPBACK, "localhost")


class _QuietHandler(WSGIRequestHandler):
    def log_request(self, *_: Any, **__: Any) -> None:
        """A line for every poll would bury the address."""


def listen(port: int) -> socket.socket:
    """Take a port, or with 0 any free one, before the slow loading starts."""
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(f"Port {port} is taken or not allowed. Give another `port`.") from error


@contextmanager
def serving(
    app: WSGIApplication, listener: socket.socket, script_hashes: Sequence[str] = ()
) -> Iterator[str]:
    """Serve in the background, and yield the address with its token. Closes the socket.

    `script_hashes` name the inline scripts that may run, as a Content-Security-Policy does.
    """
    with listener:
        port, guard = listener.getsockname()[1], _Guard(app, script_hashes)
        server = make_server(
            LOOPBACK, port, guard, True, request_handler=_QuietHandler, fd=listener.fileno()
        )
        thread = Thread(target=server.serve_forever, args=[0.1], daemon=True)
        thread.start()
        try:
            yield f"http://{LOOPBACK}:{port}/?token={guard.token}"
        finally:
            server.shutdown()
            thread.join()


class _Guard:
    """Stands before every route of an application."""

    def __init__(self, app: WSGIApplication, script_hashes: Sequence[str]) -> None:
        self.token = secrets.token_hex(24)
        self._app = app
        self._launch = secrets.token_hex(8)  # Tells this server's tabs from an earlier one's.
        known = json.dumps({"launch": self._launch, "header": _LAUNCH_HEADER, "alive": _ALIVE})
        script = Path(__file__).with_name("connection.js").read_text("utf-8")
        self._script = f"{{\nconst server = {known};\n{script}}}\n"
        self._headers = {
            "Content-Security-Policy": (
                f"default-src 'self'; script-src 'self' {' '.join(script_hashes)}; "
                "style-src 'self' 'unsafe-inline'; img-src 'self' data:; font-src 'self' data:; "
                "frame-ancestors 'none'"
            ),
            "Cross-Origin-Resource-Policy": "same-origin",  # Another port gets our cookie sent.
            "Referrer-Policy": "same-origin",
            "X-Content-Type-Options": "nosniff",
        }

    def __call__(self, environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        response = self._answer(Request(environ))
        response.headers.update(self._headers)
        response.headers.setdefault("Cache-Control", "no-store")
        return response(environ, start)

    def _answer(self, request: Request) -> Response:
        # Another site can point its own name at 127.0.0.1, or post here from its pages.
        host, origin = (request.headers.get(name, "") for name in ("Host", "Origin"))
        name, _, port = host.lower().partition(":")
        is_own = name in _OWN_NAMES and (port or "80").isdigit()
        if not is_own or origin not in ("", f"http://{host}"):
            return Response(f"This page answers only at {LOOPBACK} and localhost.", 403)

        # The ports of a host share their cookies, so each has its own name. It is the port that
        # the browser sees, which an SSH tunnel changes.
        cookie = f"mstknn-{port}"
        brings_token = self._is_token(request.args.get("token", ""))
        if not (brings_token or self._is_token(request.cookies.get(cookie, ""))):
            return Response(
                "Open the whole address that mstknn serve printed. Its token is new at every "
                "start.",
                403,
            )
        if request.headers.get(_LAUNCH_HEADER, self._launch) != self._launch:
            return Response("This tab is of an earlier server. Reload it.", 409)
        if request.path == CONNECTION_SCRIPT:
            response = Response(self._script, mimetype="text/javascript")
        elif request.path == _ALIVE:
            response = Response()
        else:
            response = Response.from_app(self._app, request.environ)
        if brings_token:
            response.set_cookie(cookie, self.token, httponly=True, samesite="Lax")
        return response

    def _is_token(self, given: str) -> bool:
        return secrets.compare_digest(given.encode(), self.token.encode())
