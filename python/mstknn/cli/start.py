"""The verbs to start with: `demo`, `fetch` and `doctor`."""

import platform
from dataclasses import KW_ONLY, MISSING, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import typer

import mstknn
from mstknn._support import fields
from mstknn._support.folders import PAGE, check_folder, replacing
from mstknn._support.groups import Output, Seeded
from mstknn._support.messages import for_shell
from mstknn._support.settings import Settings
from mstknn._support.text import format_table
from mstknn.cli.cluster import print_findings

if TYPE_CHECKING:
    from mstknn.datasets import Demo

MARKER = "severity"
_SAME_GENES = 0.8  # The share of their genes that a found and a planted module have in common.


@dataclass(frozen=True, kw_only=True)
class DemoSettings(Output, Seeded):
    seed: int = fields.like(Seeded, "seed", help="Another seed gives another study.")
    out: Path | None = fields.like(Output, "out", help="Keep the study, store and report here.")


def demo(settings: DemoSettings) -> None:
    """Cluster a generated study, and look for the modules and ratios planted in it."""
    study = mstknn.datasets.demo(settings.seed)
    if (out := settings.out) is None:
        with mstknn.cluster(study.expression, study.samples, markers=MARKER, ops="ratio") as run:
            _describe(run, study)
        return

    tables = {"expression.tsv": study.expression, "samples.tsv": study.samples}
    check_folder(out, [*tables, "run.h5"], settings.force)
    check_folder(out / "report", [PAGE], settings.force)
    # The tables go in first by themselves, so that the store records where they really are.
    for with_store in False, True:
        with replacing(out, settings.force or with_store) as folder:
            for name, table in tables.items():
                table.to_csv(folder / name, sep="\t")
            if with_store:
                inputs, store = (out / "expression.tsv", out / "samples.tsv"), folder / "run.h5"
                with mstknn.cluster(*inputs, markers=MARKER, ops="ratio", out=store) as run:
                    _describe(run, study)
    report = mstknn.markers.analyse(out / "run.h5", progress=False).report().respelled(for_shell)
    print(f"The report is {report.write(out / 'report', settings.force)}")


def _describe(run: "mstknn.Run", study: "Demo") -> None:
    import pandas as pd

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

    modules, planted = run.modules[: len(study.modules)], study.modules.to_numpy()
    shared = pd.crosstab(modules, planted)
    overlap = shared / (shared.sum(axis=1).to_numpy()[:, None] + shared.sum().to_numpy() - shared)
    best = overlap.loc[0:, 0:].max()
    print(f"Found {(best >= _SAME_GENES).sum()} of the {len(best)} planted modules.")


@dataclass(frozen=True)
class FetchSettings(Settings):
    accession: str = fields.option(
        MISSING, "The accession of a series in GEO, such as GSE1297.", "ACCESSION", argument=True
    )
    _: KW_ONLY
    cache: Path | None = fields.data(
        "The folder for the files; by default $MSTKNN_CACHE or ~/.cache/mstknn.", "DIR"
    )
    mirror: str | None = fields.option(
        None, "Download from this server, which has GEO's layout, instead of NCBI's.", "URL"
    )


def fetch(settings: FetchSettings) -> None:
    """Download the matrix and gene annotation of a GEO series, and print where the files are."""
    from mstknn.io.expression.fetch import fetch_series

    parts = fetch_series(settings.accession, settings.cache, mirror=settings.mirror)
    print("platform\texpression\tannotation")
    for part in parts:
        print(f"{part.platform}\t{part.expression}\t{part.annotation or ''}")


def doctor() -> None:
    """Say which CPU kernel and GPUs will be used, and why, and check their answers."""
    from mstknn import _core
    from mstknn._support.resources import available_bytes, format_bytes, thread_count
    from mstknn.engine.graph.backends import choose_backends
    from mstknn.engine.graph.backends.choice import explain_devices
    from mstknn.engine.graph.backends.cpu import CpuBackend, chosen_kernel
    from mstknn.engine.graph.selfcheck import check_backend

    threads, kernels = thread_count(None), _core.kernels()
    why = "the fastest" if chosen_kernel() == kernels[0] else "MSTKNN_KERNEL's choice"
    print(
        f"mstknn  {mstknn.__version__} on Python {platform.python_version()}, {platform.machine()}"
    )
    print(f"CPU     {chosen_kernel()}, {why} of the kernels that it runs: {', '.join(kernels)}")
    print(f"Threads {threads}")
    print(f"Memory  {format_bytes(available_bytes())} available")
    for line in explain_devices():
        print(f"GPU     {line}")

    backends = [CpuBackend(threads, kernel) for kernel in kernels]
    failed = False
    for backend in [*backends, *(b for b in choose_backends("auto", threads) if b.needs_audit)]:
        try:
            check_backend(backend, threads)
            print(f"Check   {backend.description} agrees with brute force")
        except RuntimeError as error:
            print(f"Check   {backend.description} FAILED: {error}")
            failed = True
    raise typer.Exit(int(failed))
