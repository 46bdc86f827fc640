"""Give each verb more than it takes, under a cap on memory and time. Each must refuse, and say why.

docs/scale.md states the limits.
"""

import gzip
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

MOST_SECONDS, MOST_BYTES = 20, 3 << 30
CLASSES = "--samples samples.csv --label ill --case 1"
MARKER = "--samples samples.csv --markers ill"
COMMANDS = (
    "cluster tall.npy --ops all",
    "cluster tall.npy --ops ratio --memory 1GiB",
    "cluster wide.npy",
    "cluster bomb.csv.gz",
    "cluster huge.csv",
    "cluster small.csv -q 1000000000",
    f"screen small.csv {MARKER} --permutations 1000000000",
    f"select many.csv {CLASSES}",
    f"signature small.csv {CLASSES} --permutations 1000000000",
    f"signature small.csv {CLASSES} --method srda --repeats 1000000000",
    "compare small.csv --grids 100000x100000",
    "enrich list.txt --background genome --gene-sets bomb.gmt.gz",
    f"discriminant small.csv {CLASSES} --gene-sets sets.gmt --permutations 1000000000",
    f"subnetworks small.csv {CLASSES} --network edges.csv --beam 1000000000",
    "subpathways changes.csv --pathways signed.csv --permutations 1000000000",
    "subpathways changes.csv --pathways bomb.zip",
)


def write_inputs(folder: Path) -> None:
    rng = np.random.default_rng(0)
    np.save(folder / "tall.npy", rng.uniform(1, 2, (40_000, 8)))
    np.save(folder / "wide.npy", rng.random((3, 1_000_001), np.float32))
    for name, shape in ("small", (200, 24)), ("many", (20, 2001)):
        table = pd.DataFrame(rng.uniform(1, 2, shape)).add_prefix("S").add_prefix("G", axis=0)
        table.to_csv(folder / f"{name}.csv")
    pd.DataFrame({"ill": np.arange(2001) % 2}).add_prefix("S", axis=0).to_csv(
        folder / "samples.csv"
    )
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
    verdict = "refused" if status == 2 and said.startswith("Error:") else "FAILED"
    print(f"{command}\n    {verdict} after {time.monotonic() - start:.1f} s. {said}", flush=True)
    return verdict == "refused"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        write_inputs(Path(name))
        sys.exit(not min([is_refused(command, Path(name)) for command in COMMANDS]))
