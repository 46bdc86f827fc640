"""The addresses of a store's views. Each is like a result folder: a page, with files beside it."""

from collections.abc import Iterable
from functools import lru_cache
from threading import Lock
from wsgiref.types import StartResponse, WSGIEnvironment

from werkzeug import Request, Response
from werkzeug.exceptions import HTTPException, NotFound
from werkzeug.routing import Map, Rule
from werkzeug.utils import redirect

from mstknn._support.errors import InputError
from mstknn._support.folders import PAGE
from mstknn._support.spelling import for_shell
from mstknn.pages.page import Caution, Report, Served
from mstknn.web.runs.views import Views
from mstknn.web.server import CONNECTION_SCRIPT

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
