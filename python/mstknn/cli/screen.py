"""`mstknn screen`."""

from typing import Annotated, Any

import mstknn
from mstknn.cli import groups, inputs, options, significance


@groups.takes(groups.CLEANING)
def screen(
    expression: inputs.Expression,
    samples: inputs.Samples = None,
    markers: inputs.Markers = None,
    jsd: inputs.Jsd = None,
    keep_profiles: inputs.KeepProfiles = False,
    where: inputs.Where = None,
    transpose: inputs.Transpose = False,
    annotation: inputs.Annotation = None,
    gene_sets: inputs.GeneSets = None,
    ontology: inputs.Ontology = None,
    features: inputs.Features = None,
    top: inputs.Top = None,
    ops: Annotated[
        list[str] | None,
        significance.option(
            "--ops", "A,B", "ratio (the default), sum, difference, product, all or none."
        ),
    ] = None,
    adjust: significance.Adjust = None,
    block: significance.Block = None,
    permutations: significance.Permutations = 1000,
    null: significance.Null = "chosen-rows",
    independent: significance.Independent = False,
    derived: significance.Derived = None,
    folds: significance.Folds = 5,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    threads: options.Threads = None,
    out: options.Folder = None,
    min_hits: significance.MinHits = 100,
    max_hits: significance.MaxHits = 10_000,
    force: options.Force = False,
    progress: options.Progress = True,
    **shared: Any,
) -> None:
    """Rank every pair of rows against markers, with significance and no clustering."""
    # The options have the names of mstknn.screen's.
    arguments = groups.flat(dict(locals(), ops=ops or "ratio"))
    del arguments["out"], arguments["force"]
    from mstknn._support.folders import check_folder
    from mstknn.markers.reporting.screening import FILES, describe_screen

    files = [expression, samples, annotation, features, ontology, *(gene_sets or ())]
    if out is not None:
        check_folder(out, FILES, force, files)
    hits = mstknn.screen(**arguments)
    print(describe_screen(hits), flush=True)
    if out is not None:
        print(f"\nThe report is {mstknn.markers.report(hits).write(out, force, files)}")
