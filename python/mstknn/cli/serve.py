"""`mstknn serve`."""

import socket
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from time import sleep

from mstknn._support.messages import InputError, import_extra
from mstknn.web.settings import ServeSettings

_FOR_A_STORE = (
    *("annotation", "gene_sets", "ontology", "samples", "subject", "independent"),
    *("permutations", "seed", "threads"),
)


def serve(settings: ServeSettings) -> None:
    """Explore a store, or subpathways, in a web page that only you can open."""
    import_extra("werkzeug", "web", "The web page")
    from mstknn.clustering.run import is_store
    from mstknn.web.server import listen

    page = _store_page if any(map(is_store, settings.contrasts or ())) else _subpathway_page
    with (
        listen(settings.port) as listener,
        page(settings, listener) as address,
        suppress(KeyboardInterrupt),
    ):
        print(f"Open {address} in a browser. Ctrl-C stops the server.", flush=True)
        while True:
            sleep(3600)


@contextmanager
def _store_page(settings: ServeSettings, listener: socket.socket) -> Iterator[str]:
    from mstknn.clustering.run import opened
    from mstknn.markers.settings import AnalyseSettings
    from mstknn.pages.page import script_hash
    from mstknn.web.explorer import App, Views
    from mstknn.web.server import serving

    store, *others = settings.contrasts
    given = {
        n: vars(settings)[n] for n, usual, _ in settings.options() if vars(settings)[n] != usual
    }
    if others:
        raise InputError("Serve a store by itself, with no other file.")
    if unfit := [n for n in given if n not in (*_FOR_A_STORE, "contrasts", "port", "progress")]:
        raise InputError(f"`{unfit[0]}` is for subpathways, and not for a store. Leave it out.")
    with opened(store) as run:
        options = {name: given[name] for name in _FOR_A_STORE if name in given}
        app = App(Views(run, AnalyseSettings(run, **options)))
        app.files("overview")
        with serving(app, listener, [script_hash()]) as address:
            yield address


@contextmanager
def _subpathway_page(settings: ServeSettings, listener: socket.socket) -> Iterator[str]:
    for module in "dash", "dash_ag_grid", "dash_cytoscape":
        import_extra(module, "web", "The web page")
    from mstknn.web.server import serving
    from mstknn.web.subpathways.app import create_app
    from mstknn.web.subpathways.workbench import Workbench

    with closing(Workbench(settings)) as bench:
        app = create_app(bench)
        with serving(app.server, listener, app.csp_hashes()) as address:
            bench.prepare()
            yield address
