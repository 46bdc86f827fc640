"""`mstknn serve`."""

from contextlib import suppress
from pathlib import Path
from time import sleep
from typing import Annotated, Any

import typer

from mstknn._support.errors import InputError, import_extra
from mstknn.cli import groups, inputs, options
from mstknn.cli import subpathways as common

_DATA = typer.Argument(metavar="DATA...", help=f"{common.DATA_HELP} Each is a contrast.")


@groups.takes(groups.CLEANING)
def serve(
    contrasts: Annotated[list[Path] | None, _DATA] = None,
    demo: Annotated[bool, options.option("Page", "--demo", None, "Use generated data.")] = False,
    port: Annotated[int, options.option("Page", "--port", "N", "0 takes any free one.")] = 8050,
    pathways: common.Pathways = None,
    mirna: common.Mirna = None,
    species: common.Species = None,
    exclude: common.Exclude = None,
    weights: common.Weights = "mithril",
    gene_sets: inputs.GeneSets = None,
    ontology: inputs.Ontology = None,
    annotation: inputs.Annotation = None,
    samples: inputs.Samples = None,
    where: inputs.Where = None,
    label: inputs.Label = None,
    case: inputs.Case = None,
    transpose: inputs.Transpose = False,
    min_fold: common.MinFold = 1.0,
    max_q: common.MaxQ = None,
    permutations: common.Permutations = 2001,
    dependence: common.Dependence = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    progress: options.Progress = True,
    **shared: Any,
) -> None:
    """Explore subpathways in a web page that only this computer can open."""
    arguments = groups.flat(locals())
    del arguments["demo"], arguments["port"]
    for module in "dash", "dash_ag_grid", "dash_cytoscape":
        import_extra(module, "web", "The web page")
    from mstknn.subpathways.generated import example
    from mstknn.web.server import listen, serving
    from mstknn.web.workbench import Workbench

    if demo:
        generated = {k: v for k, v in vars(example(seed)).items() if k in arguments}
        if any(arguments[name] for name in generated):
            raise InputError("--demo brings its own data. Leave it out to use your files.")
        arguments |= generated
    with listen(port) as listener:
        bench = Workbench(**arguments)
        with serving(bench, listener) as address, suppress(KeyboardInterrupt):
            bench.prepare()
            print(f"Open {address} in a browser. Ctrl-C stops the server.", flush=True)
            while True:
                sleep(3600)
