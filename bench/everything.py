"""Every verb and its Python call, each in a fresh process, on the two inputs of sized.py.

A command is timed whole, and writes its report. A call is timed from after its imports until it
returns, and draws nothing. `fetch` is left out, since its time is that of the network.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import dataclass, field
from pathlib import Path

from measuring import Row, Selection, run_command, run_python
from sized import SIZES, write_inputs


@dataclass(frozen=True)
class Job:
    """The same work, for the shell and for Python."""

    verb: str | None
    call: str | None  # With {} for the inputs and options, unless it spells out its own.
    inputs: tuple[str, ...] = ()
    options: dict[str, object] = field(default_factory=dict)
    out: str | None = None  # What the command writes. Later jobs read some of these.

    def command(self) -> list[str]:
        words = [str(self.verb), *self.inputs]
        for name, value in self.options.items():
            words.append("--" + name.replace("_", "-"))
            if value is not True:
                words.append(str(value))
        return [*words, "-o", self.out] if self.out else words

    def code(self) -> str:
        keywords = (f"{name}={value!r}" for name, value in self.options.items())
        return str(self.call).format(", ".join([*map(repr, self.inputs), *keywords]))


SAMPLES: dict[str, object] = {"samples": "samples.csv"}
CLASSES = SAMPLES | {"label": "ill", "case": 1}
MARKER = SAMPLES | {"markers": "score"}
SETS: dict[str, object] = {"gene_sets": "sets.gmt"}
BACKGROUND = SETS | {"background": "measured.txt"}
STUDY, STORE, ROWS = ("study.csv",), ("run.h5",), "mstknn.read_study('plain.csv').expression"
SIGNATURE = "mstknn.signatures.signature({})"

JOBS = {
    "demo": Job("demo", None, out="demo"),
    "doctor": Job("doctor", None),
    "pandas.read_csv, as a yardstick": Job(None, "pandas.read_csv({})", STUDY, {"index_col": 0}),
    "read_study": Job(None, "mstknn.read_study({})", STUDY),
    "join": Job(
        "join", "mstknn.join(['study.csv', 'second.csv'])", (*STUDY, "second.csv"), out="joined"
    ),
    "modules": Job("modules", "mstknn.modules.modules({})", STUDY, MARKER, "modules"),
    "validate, modules": Job(
        "validate", "mstknn.markers.validate({})", ("modules", "second.csv"), out="preserved"
    ),
    "screen": Job("screen", "mstknn.screen({})", ("screened.csv",), MARKER, "screen"),
    "validate, pairs": Job(
        "validate",
        "mstknn.markers.validate({})",
        ("screen", "second.csv"),
        SAMPLES | {"marker": "score"},
        "confirmed",
    ),
    "select": Job(
        "select", "mstknn.markers.select({})", STUDY, CLASSES | {"time_limit": 10}, "chosen.txt"
    ),
    "cluster": Job(
        "cluster",
        "mstknn.cluster({}).close()",
        ("paired.csv",),
        MARKER | {"ops": "ratio", "device": "cpu"},
        "run.h5",
    ),
    "info": Job("info", "mstknn.open({}).n_clusters", STORE),
    "Run.top": Job(None, "mstknn.open({}).top('score')", STORE),
    "recut": Job(
        "recut",
        "mstknn.open('run.h5').recut(min_size=20).close()",
        STORE,
        {"min_size": 20},
        "recut.h5",
    ),
    "export": Job("export", "mstknn.export(mstknn.open({}), 'called.tsv')", STORE, out="nodes.tsv"),
    "report": Job("report", "mstknn.markers.analyse({})", STORE, out="report"),
    "serve": Job("serve", None, STORE, {"port": 0}),
    "knn_graph": Job(None, f"mstknn.knn_graph({ROWS})"),
    "MSTkNN": Job(None, f"mstknn.MSTkNN().fit({ROWS})"),
    "NeighborsTransformer": Job(None, f"mstknn.NeighborsTransformer().fit_transform({ROWS})"),
    "compare": Job("compare", "mstknn.compare.compare({})", ("plain.csv",), out="compare"),
    "signature": Job("signature", SIGNATURE, STUDY, CLASSES, "signature"),
    "signature, SRDA": Job("signature", SIGNATURE, STUDY, CLASSES | {"method": "srda"}, "srda"),
    "signature, pairs": Job(
        "signature", SIGNATURE, ("screened.csv",), CLASSES | {"method": "pairs"}, "pairs"
    ),
    "predict": Job(
        "predict", "mstknn.signatures.predict({})", ("signature", "second.csv"), out="predict"
    ),
    "enrich": Job("enrich", "mstknn.enrichment.enrich({})", ("list.txt",), BACKGROUND, "enrich"),
    "integrate": Job(
        "integrate",
        "mstknn.enrichment.integrate(['list.txt', 'other.txt'], 'sets.gmt', "
        "background='measured.txt')",
        ("list.txt", "other.txt"),
        BACKGROUND,
        "integrate",
    ),
    "discriminant": Job(
        "discriminant",
        "mstknn.discriminant.discriminant({})",
        STUDY,
        CLASSES | SETS | {"signature": "list.txt", "independent": True},
        "discriminant",
    ),
    "subnetworks": Job(
        "subnetworks",
        "mstknn.subnetworks.subnetworks({})",
        STUDY,
        CLASSES | {"network": "network.csv"},
        "subnetworks",
    ),
    "subpathways": Job(
        "subpathways",
        "mstknn.subpathways.subpathways({})",
        ("changes.csv",),
        {"pathways": "pathways.csv"},
        "subpathways",
    ),
}
WITHOUT_INPUT = "demo", "doctor"
TIMED_CALL = """
import time, mstknn, pandas
{function}  # Naming it does its imports.
start = time.perf_counter()
{code}
print(time.perf_counter() - start)
"""


def measure(selection: Selection) -> Iterator[Row]:
    """Inputs are named like "cluster, small". A job on a result needs its maker chosen too."""
    rows: dict[str, Row] = {name: {"Job": name} for name in JOBS}
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            for name, job in JOBS.items():
                if (
                    size == "small" or name not in WITHOUT_INPUT
                ) and f"{name}, {size}" in selection:
                    if not any(Path(folder).iterdir()):
                        write_inputs(Path(folder), SIZES[size])
                    rows[name][f"{size.capitalize()}: shell"] = _in_shell(job) if job.verb else ""
                    rows[name][f"{size.capitalize()}: Python"] = _in_python(job) if job.call else ""
    return (row for row in rows.values() if len(row) > 1)


def _in_shell(job: Job) -> str:
    if job.verb == "serve":
        return _rounded(_seconds_to_address(job))
    seconds, peak_mib = run_command(*job.command())
    return f"{_rounded(seconds)}, {peak_mib:,}"


def _seconds_to_address(job: Job) -> float:
    """A server prints its address once its first page is ready."""
    start, command = time.perf_counter(), [sys.executable, "-m", "mstknn", *job.command()]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        printed = server.stdout.readline() if server.stdout else ""
        seconds = time.perf_counter() - start
        server.terminate()
    if "http://" not in printed:
        raise RuntimeError("The server did not start.")
    return seconds


def _in_python(job: Job) -> str:
    code = job.code()
    _, peak_mib, printed = run_python(TIMED_CALL.format(function=code.split("(")[0], code=code))
    return f"{_rounded(float(printed.split()[-1]))}, {peak_mib:,}"


def _rounded(seconds: float) -> str:
    if seconds >= 10:
        return f"{seconds:.0f} s"
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds:.2f} s"
