"""The verbs that read a store: `info`, `recut` and `export`."""

from typing import Annotated

import mstknn
from mstknn.cli import options
from mstknn.cli.cluster import print_findings


def info(store: options.Store) -> None:
    """Describe a store: its input, settings and clusters."""
    from mstknn.engine.summary import describe

    with mstknn.open(store) as run:
        print(describe(run))


def recut(
    store: options.Store,
    out: options.Out,
    k: options.K = None,
    split_above: options.SplitAbove = None,
    min_size: options.MinSize = None,
    memory: options.Memory = None,
    force: options.Force = False,
    progress: options.Progress = True,
) -> None:
    """Cut a store's forest again, into a new store, with no new search."""
    from mstknn.engine.budget import Budget

    with mstknn.open(store) as run:
        result = run.recut(
            k=k,
            split_above=split_above,
            min_size=min_size,
            memory=Budget.of_process(memory),
            out=out,
            force=force,
            progress=progress,
        )
    with result:
        print_findings(result)


def export(
    store: options.Store,
    out: options.Out,
    table: Annotated[
        str | None,
        options.option("Output", "--table", "NAME", "clusters (the default), forest or graph."),
    ] = None,
    cluster_of: Annotated[
        list[str] | None,
        options.option("Output", "--cluster-of", "NAME", "Only this node's cluster. Repeatable."),
    ] = None,
    memory: options.Memory = None,
    force: options.Force = False,
    progress: options.Progress = True,
) -> None:
    """Write a store as a .tsv or .csv table, as .graphml, or as .gmt; add .gz to compress."""
    from mstknn.engine.budget import Budget

    with mstknn.open(store) as run:
        mstknn.export(
            run,
            out,
            table=table,
            cluster_of=cluster_of or (),
            memory=Budget.of_process(memory),
            force=force,
            progress=progress,
        )
