"""Each kernel on rows that nothing prunes, and the fastest beside the processor's integer peak."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from measuring import Row, Selection, best_seconds
from mstknn import _core
from workloads import SIGNED_PEARSON, Workload

NODES, SAMPLES = 50_000, 129


def peak_rate() -> float:
    """Billions of multiply-adds a second on one core. x86 only."""
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(__file__).with_name("peak.cpp"), Path(folder) / "peak"
        subprocess.run(["c++", "-O2", "-march=native", source, "-o", program], check=True)
        return float(subprocess.check_output([program]))


def measure(selection: Selection) -> Iterator[Row]:
    workload = Workload(
        np.random.default_rng(0).normal(size=(NODES, SAMPLES)), None, SIGNED_PEARSON
    )
    peak = peak_rate() if "avx2" in _core.kernels() else float("nan")
    for kernel in (kernel for kernel in _core.kernels() if kernel in selection):
        os.environ["MSTKNN_KERNEL"] = kernel
        seconds = best_seconds(lambda: workload.graph(1), 8)
        del os.environ["MSTKNN_KERNEL"]
        rate = NODES * (NODES - 1) / 2 * _core.code_dims(SAMPLES) / seconds / 1e9
        yield {
            "Kernel": kernel,
            "Graph, s": seconds,
            "Billion products a second": rate,
            "Peak": peak,
        }
