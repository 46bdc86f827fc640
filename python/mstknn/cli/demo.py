"""`mstknn demo`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

import typer

import mstknn
from mstknn.cli import options
from mstknn.cli.cluster import print_findings


def demo(
    seed: Annotated[int, typer.Option(min=0, help="Which study to generate.")] = 0,
    out: Annotated[
        Path | None,
        options.option("Output", "--out", "DIR", "Keep the study, store and report here.", "-o"),
    ] = None,
    force: options.Force = False,
) -> None:
    """Run the main job on a generated study, and look for the ratios planted in it."""
    import pandas as pd

    from mstknn._support.folders import PAGE, check_folder, replacing
    from mstknn.datasets.generated import MARKER
    from mstknn.engine.summary import format_table

    study = mstknn.datasets.demo(seed)
    tables = {"expression.tsv": study.expression, "samples.tsv": study.samples}
    with ExitStack() as stack:
        inputs: list[Any] = list(tables.values())
        store = None
        if out is not None:
            out = check_folder(out, [*tables, "run.h5"], force)
            check_folder(out / "report", [PAGE], force)
            folder = stack.enter_context(replacing(out, force))
            inputs, store = [folder / name for name in tables], folder / "run.h5"
            for path, table in zip(inputs, tables.values(), strict=True):
                table.to_csv(path, sep="\t")
        with mstknn.cluster(*inputs, markers=MARKER, ops="ratio", out=store) as run:
            print_findings(run)
            ranked = run.top(MARKER, run.n_nodes).set_index("name")
    ranked["place"] = range(1, len(ranked) + 1)

    rows = [
        (f"{a}/{b}", ranked.place[f"{a}/{b}"], *ranked.rho[[f"{a}/{b}", a, b]])
        for a, b in study.pairs
    ]
    table = pd.DataFrame(rows, columns=["ratio", "place", "rho", "numerator", "denominator"])
    print(f"\nThe planted ratios: their place among {len(ranked):,} nodes, and each gene's own rho")
    print(format_table(table.sort_values("place")))
    found = (table.place <= len(table)).sum()
    print(f"\nFound {found} of the {len(table)} planted ratios in the top {len(table)}.")
    if out is not None:
        page = mstknn.markers.report(out / "run.h5", progress=False).write(out / "report", force)
        print(f"The report is {page}")
