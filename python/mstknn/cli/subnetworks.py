"""`mstknn subnetworks`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from mstknn._support.options import whole_number
from mstknn.cli import groups, inputs, options
from mstknn.cli.reporting import deliver

if TYPE_CHECKING:
    from mstknn.pages.page import Report

_network = options.panel("Network")
_search = options.panel("Search")
_test = options.panel("Evaluation")


def _second(name: str, metavar: str, text: str) -> Any:
    return options.option("Second cohort", f"--second{name}", metavar, text)


@groups.takes(groups.READING, groups.KNOWLEDGE)
def subnetworks(
    expression: inputs.Expression,
    samples: inputs.Samples = None,
    label: inputs.Label = None,
    case: inputs.Case = None,
    subject: inputs.Subject = None,
    network: Annotated[
        Path | None, _network("--network", "FILE", "Edge list, SIF, STRING or BioGRID.")
    ] = None,
    min_score: Annotated[
        float | None, _network("--min-score", "X", "Keep the edges that score this much.")
    ] = None,
    gene_table: Annotated[
        Path | None,
        _network("--gene-table", "FILE", "Symbols beside Entrez ids, if the inputs mix the two."),
    ] = None,
    max_markers: Annotated[int, _search("--max-markers", "N", "How many to find.")] = 50,
    theta: Annotated[
        float, _search("--theta", "X", "The weight of power against correlation: 0 to inf.")
    ] = 8.0,
    shortest: Annotated[int, _search("--shortest", "N", "The fewest genes in a path.")] = 5,
    longest: Annotated[int, _search("--longest", "N", "The most, up to 8.")] = 8,
    beam: Annotated[int, _search("--beam", "N", "Paths kept for each end and length.")] = 20,
    paths: Annotated[int, _search("--paths", "N", "Best paths offered to each marker.")] = 100,
    divisor: Annotated[
        str, _search("--divisor", "square|mean", "square favours short paths.")
    ] = "square",
    standardise: Annotated[
        bool, _search("--standardise", None, "Scale each gene's likelihood ratios to variance 1.")
    ] = False,
    baselines: Annotated[
        list[str] | None,
        _test("--baselines", "A,B", "genes, gene-sets, greedy or none; by default all."),
    ] = None,
    sweep: Annotated[bool, _test("--sweep", None, "Also try theta 1, 2, 4, 8, 16, inf.")] = False,
    folds: Annotated[int, _test("--folds", "N", "The search is redone in each; 0 skips.")] = 10,
    repeats: Annotated[int, _test("--repeats", "N", "Of the whole cross-validation.")] = 1,
    second: Annotated[Path | None, _second("", "EXPR", "Another study's matrix.")] = None,
    second_samples: Annotated[Path | None, _second("-samples", "FILE", "Its samples.")] = None,
    second_annotation: Annotated[Path | None, _second("-annotation", "FILE", "Its probes.")] = None,
    second_where: Annotated[
        list[str] | None, _second("-where", "COLUMN=VALUE", "Keep these of its samples.")
    ] = None,
    second_label: Annotated[str | None, _second("-label", "COLUMN", "If it differs.")] = None,
    second_case: Annotated[str | None, _second("-case", "VALUE", "If it differs.")] = None,
    second_transform: Annotated[
        str | None, _second("-transform", "NAME", "If it differs; none for no transform.")
    ] = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    out: options.Folder = None,
    draw: Annotated[int, options.option("Output", "--draw", "N", "Markers to draw.")] = 12,
    force: options.Force = False,
    progress: options.Progress = True,
    **shared: Any,
) -> None:
    """Find connected sets of proteins that tell two classes apart, and test them."""
    deliver(dict(locals(), draw=draw if out else 0), _analyse)


def _analyse(draw: int, **arguments: Any) -> "Report":
    from mstknn.subnetworks.reporting.page import report
    from mstknn.subnetworks.run import subnetworks

    whole_number("--draw", draw, 0)
    return report(subnetworks(**arguments), draw)
