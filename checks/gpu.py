"""Build mstknn for this machine's GPU, and run one part of its checks, within eight minutes.

    python checks/gpu.py [PART] [--out DIR]

The parts are listed below, the most valuable first. Each step's log, and the part's table, are
written to the folder as it goes, so that a run that is cut short keeps what it found. Nothing is
downloaded, and nothing is installed outside build/gpu-check, where later parts reuse the build. The
exit status is 1 if there is no GPU or a step fails, but no failure except the build's stops a part.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from building import PYTEST, ROOT, Build

WORK = ROOT / "build" / "gpu-check"
TOTAL_SECONDS = 470

GPU_TESTS = [f"tests/cuda/test_{name}.py" for name in ("kernels", "backend", "screen")]
FIRST_TESTS = "every_width or streams"
SANITISED_TESTS = "every_width or pruning or clump or encoding or streams"
SANITIZER_TOOLS = ("memcheck", "racecheck", "synccheck", "initcheck")
SANITIZER_REFUSALS = ("device not supported", "failed to initialize", "debugging not supported")
PEERS = ("faiss-style", "faiss", "flashlib")


@dataclass(frozen=True)
class Outcome:
    status: int | None  # None if it ran out of time.
    output: str
    seconds: float

    @property
    def verdict(self) -> str:
        return {0: "passed", None: "FAILED: out of time"}.get(self.status, "FAILED")

    @property
    def last_line(self) -> str:
        return self.output.strip().rpartition("\n")[2]


class Check:
    """Runs steps against one deadline, and writes a row of the table for each."""

    def __init__(self, out: Path, part: str) -> None:
        self.out, self.part = out, part
        self.deadline = time.monotonic() + TOTAL_SECONDS
        self.rows: list[tuple[str, str]] = []

    def run(self, name: str, command: list[str], most_seconds: float) -> Outcome:
        variables = Build(WORK).environment(MSTKNN_REQUIRE_GPU="1")
        log, start = self.out / f"{self.part}-{name}.log", time.monotonic()
        with log.open("w") as file:
            child = subprocess.Popen(
                command, cwd=ROOT, env=variables, stdout=file, stderr=file, start_new_session=True
            )
            try:
                status = child.wait(max(min(most_seconds, self.deadline - start), 0))
            except subprocess.TimeoutExpired:
                status = None
            finally:
                if child.poll() is None:
                    os.killpg(child.pid, signal.SIGKILL)
                    child.wait()
        return Outcome(status, log.read_text(errors="replace"), time.monotonic() - start)

    def note(self, step: str, result: str) -> None:
        self.rows.append((step, result))
        print(f"{step}: {result}", file=sys.stderr, flush=True)
        (self.out / f"{self.part}.md").write_text(self.table())

    def table(self) -> str:
        rows = "".join(f"| {step} | {result} |\n" for step, result in self.rows)
        return f"| Step | Result |\n|---|---|\n{rows}"

    def build(self, architectures: list[str]) -> bool:
        command = Build(WORK).prepare(
            MSTKNN_CUDA="ON", CMAKE_CUDA_ARCHITECTURES=";".join(architectures)
        )
        outcome = self.run("build", command, 300)
        self.note("Build", f"{outcome.verdict} in {outcome.seconds:.0f} s")
        return outcome.status == 0

    def test(self, most_seconds: float, *options: str) -> None:
        outcome = self.run("tests", [*PYTEST, *GPU_TESTS, *options], most_seconds)
        self.note("GPU tests", f"{outcome.verdict} ({outcome.last_line})")

    def sanitise(self, tool: str) -> None:
        if not (sanitizer := shutil.which("compute-sanitizer")):
            self.note(tool, "not run: compute-sanitizer is not on the PATH")
            return
        # By default it gives up unless CUDA starts within ten seconds, which imports may take.
        options = [f"--tool={tool}", "--error-exitcode=9", "--launch-timeout=100"]
        command = [sanitizer, *options, *PYTEST, *GPU_TESTS, "-k", SANITISED_TESTS]
        self.note(tool, sanitizer_verdict(self.run(tool, command, 110)))

    def time(self, workload: str, contender: str, most_seconds: float) -> None:
        """`contender` is one of bench/gpu_timing.py's."""
        command = [sys.executable, "bench/gpu_timing.py", workload, contender]
        outcome = self.run(f"{workload}-{contender}", command, most_seconds)
        found = in_words(answer(outcome)) if outcome.status == 0 else outcome.verdict
        self.note(f"{workload}, {contender}", found)


def first(check: Check) -> None:
    """A short test of correctness, and workload D with its time in each call."""
    check.test(45, "-k", FIRST_TESTS)
    check.time("D", "cuda", 60)
    check.time("D", "calls", 60)


def tests(check: Check) -> None:
    """All the GPU tests."""
    check.test(TOTAL_SECONDS)


def peers(check: Check) -> None:
    """Workloads D and wide, beside the peers that are installed."""
    for workload in "D", "wide":
        check.time(workload, "cuda", 60)
        for peer in PEERS:
            check.time(workload, peer, 45)
    check.time("wide", "calls", 60)


def sanitizers(check: Check) -> None:
    """Some of the tests under each tool of compute-sanitizer."""
    for tool in SANITIZER_TOOLS:
        check.sanitise(tool)


def large(check: Check) -> None:
    """38 million nodes."""
    check.time("large", "cuda", TOTAL_SECONDS)


def cpu(check: Check) -> None:
    """Each CPU kernel on all cores: its tests, and workload D."""
    outcome = check.run("tests", [*PYTEST, "tests/engine/test_graph.py"], 90)
    check.note("CPU tests", f"{outcome.verdict} ({outcome.last_line})")
    listing = [sys.executable, "-c", "from mstknn import _core; print(*_core.kernels())"]
    for kernel in check.run("kernels", listing, 30).last_line.split():
        check.time("D", kernel, 200)


PARTS: dict[str, Callable[[Check], None]] = {
    part.__name__: part for part in (first, tests, peers, sanitizers, large, cpu)
}


def in_words(found: dict) -> str:
    if "absent" in found:
        return f"not run: {found['absent']}"
    times = {"seconds": "graph {:.2f} s", "whole": "whole command {:.1f} s"}
    stages = ", ".join(f"{name} {value:.2f}" for name, value in found.get("stages", {}).items())
    parts = [text.format(found[name]) for name, text in times.items() if name in found]
    return "; ".join(filter(None, [*parts, stages, found.get("about"), found.get("clusters")]))


def answer(outcome: Outcome) -> dict:
    """What gpu_timing.py printed, among whatever its libraries did."""
    lines = [line for line in outcome.output.splitlines() if line.startswith('{"')]
    return dict(json.loads(lines[-1]))


def sanitizer_verdict(outcome: Outcome) -> str:
    said = [line.lower() for line in outcome.output.splitlines() if line.startswith("=========")]
    if any(refusal in line for line in said for refusal in SANITIZER_REFUSALS):
        return "not run: compute-sanitizer refuses this device"
    return outcome.verdict


def cards() -> list[list[str]]:
    """The name, compute capability and driver of each GPU."""
    query = ["nvidia-smi", "--query-gpu=name,compute_cap,driver_version", "--format=csv,noheader"]
    try:
        listed = subprocess.run(query, capture_output=True, text=True, check=True, timeout=60)
    except (OSError, subprocess.SubprocessError):
        return []
    return [line.rsplit(", ", 2) for line in listed.stdout.splitlines() if line.count(", ") >= 2]


def main(arguments: list[str] | None = None) -> int:
    parts = "\n".join(f"  {name:<11} {part.__doc__}" for name, part in PARTS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=parts, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("part", nargs="?", choices=PARTS, default="first")
    parser.add_argument("--out", type=Path, default=WORK, help="the folder for logs and tables")
    options = parser.parse_args(arguments)
    check = Check(options.out.resolve(), options.part)
    if not (found := cards()):
        print("No GPU was found: nvidia-smi is missing, or lists none.", file=sys.stderr)
        return 1
    check.out.mkdir(parents=True, exist_ok=True)
    names = "; ".join(f"{name}, driver {driver}" for name, _, driver in found)
    check.note("Machine", f"{names}; {len(os.sched_getaffinity(0))} cores")

    architectures = sorted({capability.replace(".", "") + "-real" for _, capability, _ in found})
    if check.build(architectures):
        PARTS[options.part](check)
    print(f"{check.table()}\nThe table and the logs are in {check.out}.")
    return int(any(result.startswith("FAILED") for _, result in check.rows))


if __name__ == "__main__":
    sys.exit(main())
