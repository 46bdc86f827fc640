"""`mstknn serve`."""

from contextlib import closing, suppress
from time import sleep

from mstknn._support.errors import import_extra
from mstknn.web.subpathways.settings import ServeSettings


def serve(settings: ServeSettings) -> None:
    """Explore subpathways in a web page that only you can open."""
    for module in "dash", "dash_ag_grid", "dash_cytoscape":
        import_extra(module, "web", "The web page")
    from mstknn.web.server import listen, serving
    from mstknn.web.subpathways.app import create_app
    from mstknn.web.subpathways.workbench import Workbench

    with listen(settings.port) as listener, closing(Workbench(settings)) as bench:
        app = create_app(bench)
        with (
            serving(app.server, listener, app.csp_hashes()) as address,
            suppress(KeyboardInterrupt),
        ):
            bench.prepare()
            print(f"Open {address} in a browser. Ctrl-C stops the server.", flush=True)
            while True:
                sleep(3600)
