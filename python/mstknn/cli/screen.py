"""`mstknn screen`."""

from pathlib import Path
from typing import Annotated, Any

import mstknn
from mstknn.cli import inputs, options


def _test(name: str, metavar: str | None, text: str) -> Any:
    return options.option("Test", name, metavar, text)


def _output(name: str, text: str) -> Any:
    return options.option("Output", name, "N", text)


def screen(
    expression: inputs.Expression,
    samples: inputs.Samples = None,
    markers: inputs.Markers = None,
    where: inputs.Where = None,
    transpose: inputs.Transpose = False,
    annotation: inputs.Annotation = None,
    features: inputs.Features = None,
    top: inputs.Top = None,
    min_count: inputs.MinCount = None,
    transform: inputs.Transform = None,
    pseudocount: inputs.Pseudocount = None,
    missing: inputs.Missing = None,
    ops: Annotated[
        list[str] | None,
        _test("--ops", "A,B", "ratio (the default), sum, difference, product, all or none."),
    ] = None,
    adjust: Annotated[list[str] | None, _test("--adjust", "A,B", "Covariates to take out.")] = None,
    block: Annotated[str | None, _test("--block", "COLUMN", "Permute within its values.")] = None,
    permutations: Annotated[int, _test("--permutations", "N", "0 ranks without testing.")] = 1000,
    null: Annotated[
        str, _test("--null", "NAME", "all-rows: test --features against the whole matrix.")
    ] = "chosen-rows",
    independent: Annotated[
        bool, _test("--independent", None, "The --features were chosen without these samples.")
    ] = False,
    derived: Annotated[
        list[str] | None, _test("--derived", "A,B", "Markers computed from the expression.")
    ] = None,
    folds: Annotated[int, _test("--folds", "N", "To cross-validate two classes; 0 skips.")] = 5,
    seed: Annotated[int, _test("--seed", "N", "Of the permutations and folds.")] = 0,
    device: options.Device = "auto",
    threads: options.Threads = None,
    out: Annotated[
        Path | None, options.option("Output", "--out", "DIR", "Write the tables here.", "-o")
    ] = None,
    min_hits: Annotated[int, _output("--min-hits", "List this many for each marker...")] = 100,
    max_hits: Annotated[int, _output("--max-hits", "...or all significant, up to N.")] = 10_000,
    force: options.Force = False,
    progress: options.Progress = True,
) -> None:
    """Rank every pair of rows against markers, with significance and no clustering."""
    # The options have the names of mstknn.screen's.
    arguments: dict[str, Any] = dict(locals(), ops=ops or "ratio")
    del arguments["out"], arguments["force"]
    from mstknn.engine.output import check_folder
    from mstknn.reports.screening import FILES, describe_screen, write_screen

    if out is not None:
        check_folder(out, FILES, force, [expression, samples, annotation, features])
    hits = mstknn.screen(**arguments)
    print(describe_screen(hits), flush=True)
    if out is not None:
        write_screen(hits, out, force)
