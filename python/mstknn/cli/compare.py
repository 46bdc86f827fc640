"""`mstknn compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from mstknn.cli import groups, inputs, options
from mstknn.cli.reporting import deliver

_methods = options.panel("Methods")


@groups.takes(groups.READING, groups.OUTPUT)
def compare(
    expression: Annotated[
        Path,
        typer.Argument(metavar="EXPR", help="A matrix as cluster takes it, or a finished store."),
    ],
    samples: inputs.Samples = None,
    markers: inputs.Markers = None,
    jsd: inputs.Jsd = None,
    keep_profiles: inputs.KeepProfiles = False,
    ops: options.Ops = None,
    metric: Annotated[
        str | None,
        options.option("Graph", "--metric", "spearman|pearson", "By default spearman."),
    ] = None,
    signed: options.Signed = False,
    k: options.K = None,
    split_above: options.SplitAbove = None,
    min_size: options.MinSize = None,
    methods: Annotated[
        str, _methods("--methods", "A,B", "kmeans, som, click, classic, all or none.")
    ] = "all",
    centres: Annotated[
        str, _methods("--centres", "N,M", "The k of k-means, beside our own cluster count.")
    ] = "5,120",
    grids: Annotated[str, _methods("--grids", "AxB,CxD", "The grids of SOM.")] = "2x5,5x5",
    homogeneity: Annotated[
        float | None, _methods("--homogeneity", "R", "CLICK's target; by default estimated.")
    ] = None,
    labels: Annotated[
        list[Path] | None,
        _methods("--labels", "FILE", "Score these clusters too: a table or a store. Repeatable."),
    ] = None,
    truth: Annotated[
        Path | None, _methods("--truth", "FILE", "Known clusters, to measure agreement with.")
    ] = None,
    time_limit: Annotated[
        float, options.option("Resources", "--time-limit", "SECONDS", "For each method.")
    ] = 600,
    memory: Annotated[
        str | None, options.option("Resources", "--memory", "SIZE", "For each method, as in 2GiB.")
    ] = None,
    device: options.Device = "auto",
    threads: options.Threads = None,
    seed: options.Seed = 0,
    **shared: Any,
) -> None:
    """Compare with k-means, SOM, CLICK and classic MSTkNN, on your own data."""
    arguments = dict(locals(), signed=signed or None)
    from mstknn import compare as comparing
    from mstknn.compare.reporting.page import table_text

    def analyse(**given: Any) -> Any:
        result = comparing.compare(**given)
        print(table_text(result), end="\n\n")
        return comparing.report(result, figure=shared["out"] is not None)

    deliver(arguments, analyse)
