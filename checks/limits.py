"""Give each verb more than it takes, under a cap on memory and time. Each must refuse, and say why.

docs/scale.md states the limits. Arguments choose commands by their first words.
"""

import gzip
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
from scipy.sparse import random_array

MOST_SECONDS, MOST_BYTES = 20, 3 << 30
CLASSES = "--samples samples.csv --label ill --case 1"
MARKER = "--samples samples.csv --markers ill"
TOO_MANY_SHUFFLES = "--permutations 1000000000"
# Each command, with words that show it to be refused for its size and not for another mistake.
COMMANDS = {
    "cluster tall.npy --ops all": "nodes, and the limit is",
    "cluster tall.npy --ops ratio --memory 1GiB": "GiB of memory",
    "cluster wide.npy": "1,000,000 samples",
    "cluster bomb.csv.gz": "available memory",
    "cluster huge.csv": "available memory",
    "cluster small.csv -q 1000000000": "only 199 others",
    "modules tall.npy --ops all": "nodes, and the limit is",
    "modules tall.npy --ops ratio --memory 1GiB": "GiB of memory",
    "modules wide.npy": "1,000,000 samples",
    f"modules small.csv {MARKER} {TOO_MANY_SHUFFLES}": "100,000",
    "join small.csv huge.csv": "available memory",
    "join sparse.h5ad small.csv": "memory",
    f"screen small.csv {MARKER} {TOO_MANY_SHUFFLES}": "100,000",
    f"validate list.txt small.csv {CLASSES} {TOO_MANY_SHUFFLES}": "100,000",
    f"select many.csv {CLASSES}": "2,000 samples",
    f"signature small.csv {CLASSES} {TOO_MANY_SHUFFLES}": "100,000",
    f"signature small.csv {CLASSES} --method srda --repeats 1000000000": "1,000",
    "compare small.csv --grids 100000x100000": "1,000",
    "enrich list.txt --background genome --gene-sets bomb.gmt.gz": "available memory",
    f"discriminant small.csv {CLASSES} --gene-sets sets.gmt {TOO_MANY_SHUFFLES}": "100,000",
    f"subnetworks small.csv {CLASSES} --network edges.csv --beam 1000000000": "of memory",
    f"subpathways changes.csv --pathways signed.csv {TOO_MANY_SHUFFLES}": "50,000",
    "subpathways changes.csv --pathways bomb.zip": "32 MiB",
}


def write_inputs(folder: Path) -> None:
    rng = np.random.default_rng(0)
    np.save(folder / "tall.npy", rng.lognormal(5, 1, (40_000, 8)))
    np.save(folder / "wide.npy", rng.random((3, 1_000_001), np.float32))
    for name, shape in ("small", (200, 24)), ("many", (20, 2001)):
        table = pd.DataFrame(rng.normal(8, 1, shape)).add_prefix("S").add_prefix("G", axis=0)
        table.to_csv(folder / f"{name}.csv")
    pd.DataFrame({"ill": np.arange(2001) % 2}).add_prefix("S", axis=0).to_csv(
        folder / "samples.csv"
    )
    write_sparse_cells(folder / "sparse.h5ad", rng)
    genes = pd.Index([f"G{row}" for row in range(200)], name="gene")
    pd.DataFrame({"log2fc": rng.normal(size=200)}, genes).to_csv(folder / "changes.csv")
    edges = pd.DataFrame(rng.choice(genes, (4000, 2)), columns=["source", "target"])
    edges.to_csv(folder / "edges.csv", index=False)
    edges.assign(sign=1).to_csv(folder / "signed.csv", index=False)
    (folder / "list.txt").write_text("\n".join(genes))
    (folder / "sets.gmt").write_text("\t".join(["set", "", *genes]))

    with (folder / "huge.csv").open("wb") as sparse:
        sparse.truncate(1 << 40)
    for name in "bomb.csv.gz", "bomb.gmt.gz":  # 64 GiB once unpacked.
        (folder / name).write_bytes(gzip.compress(b"1,1\t" * (4 << 20)) * 4096)
    with zipfile.ZipFile(folder / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("map.xml", b" " * (64 << 20))


def write_sparse_cells(path: Path, rng: np.random.Generator) -> None:
    """A file of a few megabytes, whose 20,000 genes by 25,000 cells take 4 GB when dense."""
    cells = anndata.AnnData(
        random_array((25_000, 20_000), density=0.001, format="csr", random_state=rng)
    )
    cells.var_names = [f"G{row}" for row in range(cells.n_vars)]
    cells.write_h5ad(path)


def cap_memory() -> None:
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))


def is_refused(command: str, folder: Path) -> bool:
    start = time.monotonic()
    try:
        done = subprocess.run(
            [sys.executable, "-m", "mstknn", *command.split()],
            cwd=folder,
            capture_output=True,
            text=True,
            timeout=MOST_SECONDS,
            preexec_fn=cap_memory,
        )
        status, said = done.returncode, done.stderr.strip().rpartition("\n")[2]
    except subprocess.TimeoutExpired:
        status, said = -1, "It was still running."
    is_right = status == 2 and said.startswith("Error:") and COMMANDS[command] in said
    verdict = "refused" if is_right else "FAILED"
    print(f"{command}\n    {verdict} after {time.monotonic() - start:.1f} s. {said}", flush=True)
    return is_right


if __name__ == "__main__":
    chosen = [command for command in COMMANDS if command.startswith(tuple(sys.argv[1:]) or "")]
    with tempfile.TemporaryDirectory() as name:
        write_inputs(Path(name))
        refused = [is_refused(command, Path(name)) for command in chosen]
    print(f"{sum(refused)} of {len(chosen)} were refused as they should be.")
    sys.exit(not all(refused))
