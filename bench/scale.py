"""The whole command under memory budgets, and on Dask."""

import hashlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import mstknn
from measuring import Row, Selection, run_command, threads
from workloads import AD17, alzheimer_probes, headline


def measure(selection: Selection) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder, flags = Path(name), headline("D").flags()
        if (name := "D, no budget") in selection:
            yield time_cluster(name, folder, AD17, *flags)
        if (name := "D, 400MiB") in selection:
            yield time_cluster(name, folder, AD17, *flags, "--memory", "400MiB")
        if (name := f"D, {threads()} Dask workers of one thread") in selection:
            from distributed import LocalCluster

            with LocalCluster(  # type: ignore[no-untyped-call]
                n_workers=threads(), threads_per_worker=1, host="127.0.0.1", dashboard_address=None
            ) as cluster:
                yield time_cluster(
                    name, folder, AD17, *flags, "--scheduler", cluster.scheduler_address
                )
        if (name := "Ratios of 4,340 random probes, 1GiB") in selection:
            alzheimer_probes(4340).to_csv(folder / "probes.csv")
            yield time_cluster(
                name, folder, folder / "probes.csv", *headline("R").flags(), "--memory", "1GiB"
            )


def time_cluster(name: str, folder: Path, *arguments: str | Path) -> Row:
    seconds, peak = run_command("cluster", *arguments, "-o", folder / "run.h5")
    with mstknn.open(folder / "run.h5") as run:
        row: Row = {
            "Run": name,
            "Nodes": run.n_nodes,
            "Command, s": seconds,
            "Search, s": run.seconds["search"],
            "Peak, MiB": peak,
            "Store, MiB": run.path.stat().st_size >> 20,
            "Labels' hash": hashlib.sha256(run.labels.tobytes()).hexdigest()[:8],
        }
    run.path.unlink()
    return row
