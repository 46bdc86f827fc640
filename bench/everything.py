"""Every verb and its Python call, each in a fresh process, at the sizes of sized.py.

A command is timed whole, and writes its report. A call is timed from after its imports until it
returns. The baseline is a script that only reads the job's main input, with pandas or h5py.
"""

import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

from measuring import Row, Selection, run_command, run_python
from sized import SIZES, write_inputs

CLASSES = "--samples samples.csv --label ill --case 1"
CLASSES_CALL = "'study.csv', 'samples.csv', label='ill', case=1"
MARKER, MARKER_CALL = "--samples samples.csv --markers score", "'samples.csv', markers='score'"

# The main input, the command's arguments, and the call. Later jobs use what earlier ones wrote.
JOBS = {
    "cluster": (
        "paired.csv",
        f"paired.csv {MARKER} --ops ratio --device cpu -o run.h5",
        f"cluster('paired.csv', {MARKER_CALL}, ops='ratio', device='cpu').close()",
    ),
    "info": ("run.h5", "run.h5", "open('run.h5').n_clusters"),
    "Run.top": ("run.h5", "", "open('run.h5').top('score')"),
    "recut": (
        "run.h5",
        "run.h5 --min-size 20 -o recut.h5",
        "open('run.h5').recut(min_size=20).close()",
    ),
    "export": ("run.h5", "run.h5 -o a.tsv", "export(mstknn.open('run.h5'), 'b.tsv')"),
    "report": ("run.h5", "run.h5 -o report", "markers.analyse('run.h5')"),
    "screen": (
        "screened.csv",
        f"screened.csv {MARKER} -o screen",
        f"screen('screened.csv', {MARKER_CALL})",
    ),
    "knn_graph": ("plain.csv", "", "knn_graph(mstknn.read_study('plain.csv').expression)"),
    "MSTkNN": ("plain.csv", "", "MSTkNN().fit(mstknn.read_study('plain.csv').expression)"),
    "NeighborsTransformer": (
        "plain.csv",
        "",
        "NeighborsTransformer().fit_transform(mstknn.read_study('plain.csv').expression)",
    ),
    "compare": ("plain.csv", "plain.csv -o compare", "compare.compare('plain.csv')"),
    "read_study": ("study.csv", "", "read_study('study.csv')"),
    "select": (
        "study.csv",
        f"study.csv {CLASSES} --time-limit 10 -o chosen.txt",
        f"markers.select({CLASSES_CALL}, time_limit=10)",
    ),
    "validate": (
        "study.csv",
        f"pairs.csv study.csv {MARKER.replace('markers', 'marker')} --independent -o validate",
        "markers.validate('pairs.csv', 'study.csv', 'samples.csv', marker='score', "
        "independent=True)",
    ),
    "signature": (
        "study.csv",
        f"study.csv {CLASSES} -o signature",
        f"signatures.signature({CLASSES_CALL})",
    ),
    "signature, SRDA": (
        "study.csv",
        f"study.csv {CLASSES} --method srda -o srda",
        f"signatures.signature({CLASSES_CALL}, method='srda')",
    ),
    "signature, pairs": (
        "screened.csv",
        f"screened.csv {CLASSES} --method pairs -o pairs",
        "signatures.signature('screened.csv', 'samples.csv', label='ill', case=1, method='pairs')",
    ),
    "predict": (
        "study.csv",
        "signature study.csv -o predict",
        "signatures.predict('signature', 'study.csv')",
    ),
    "enrich": (
        "sets.gmt",
        "list.txt --background measured.txt --gene-sets sets.gmt -o enrich",
        "enrichment.enrich('list.txt', 'sets.gmt', background='measured.txt')",
    ),
    "integrate": (
        "sets.gmt",
        "list.txt other.txt --background measured.txt --gene-sets sets.gmt -o integrate",
        "enrichment.integrate(['list.txt', 'other.txt'], 'sets.gmt', background='measured.txt')",
    ),
    "discriminant": (
        "study.csv",
        f"study.csv {CLASSES} --signature list.txt --gene-sets sets.gmt -o discriminant",
        f"discriminant.discriminant({CLASSES_CALL}, signature='list.txt', gene_sets='sets.gmt')",
    ),
    "subnetworks": (
        "study.csv",
        f"study.csv {CLASSES} --network network.csv -o subnetworks",
        f"subnetworks.subnetworks({CLASSES_CALL}, network='network.csv')",
    ),
    "subpathways": (
        "pathways.csv",
        "changes.csv --pathways pathways.csv -o subpathways",
        "subpathways.subpathways('changes.csv', pathways='pathways.csv')",
    ),
}
BASELINES = {
    ".csv": "import pandas; pandas.read_csv({!r}, index_col=0)",
    ".gmt": "import pandas; [set(line.split()) for line in open({!r})]",
    ".h5": "import pandas, h5py; h5py.File({!r})['labels'][:]",
}
TIMED_CALL = """
import time, mstknn
mstknn.{home}
start = time.perf_counter()
mstknn.{call}
print(time.perf_counter() - start)
"""


def measure(selection: Selection) -> Iterator[Row]:
    """Inputs are named like "cluster, usual". A job on a store or model needs its maker chosen."""
    rows: dict[str, Row] = {job: {"Job": job} for job in JOBS}
    for name, size in SIZES.items():
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            for job in JOBS:
                if f"{job}, {name}" in selection:
                    if not any(Path(folder).iterdir()):
                        write_inputs(Path(folder), size)
                    rows[job] |= _cells(job, name)
    return (row for row in rows.values() if len(row) > 1)


def _cells(job: str, size: str) -> Row:
    file, arguments, call = JOBS[job]
    cells: Row = {f"{size}: command": ""}
    if arguments:
        cells[f"{size}: command"] = _cost(*run_command(job.split(",")[0], *arguments.split()))
    if size != "ten times" or not arguments:
        _, peak, printed = run_python(TIMED_CALL.format(home=call.split("(")[0], call=call))
        cells[f"{size}: call"] = _cost(float(printed.split()[-1]), peak)
    if size == "ten times":
        cells["baseline"] = _cost(*run_python(BASELINES[Path(file).suffix].format(file))[:2])
    return cells


def _cost(seconds: float, peak_mib: int) -> str:
    return f"{seconds:.{0 if seconds >= 10 else 1 if seconds >= 1 else 2}f} s, {peak_mib:,}"
