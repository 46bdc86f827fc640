"""Builds cuda/ against the emulator, and runs the GPU tests on it under the sanitizers."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
BUILD = HERE.parents[1] / "build" / f"emulator-{sys.implementation.cache_tag}"


def run(*command, **variables):
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-8000:] + done.stderr[-8000:]
    return done.stdout.strip()


@pytest.mark.skipif(sys.platform != "linux", reason="the emulator needs Linux and GCC")
def test_the_gpu_tests_pass_on_the_emulator():
    import pybind11

    run(
        *("cmake", "-S", HERE / "emulator", "-B", BUILD, "-DCMAKE_CXX_COMPILER=g++"),
        *(f"-DPython_EXECUTABLE={sys.executable}", f"-Dpybind11_DIR={pybind11.get_cmake_dir()}"),
        "-DCMAKE_BUILD_TYPE=None",
    )
    run("cmake", "--build", BUILD)
    (module,) = BUILD.glob("_cuda*.so")

    # AddressSanitizer must be loaded first, and must find the C++ runtime to follow exceptions.
    runtimes = [run("g++", f"-print-file-name={name}") for name in ("libasan.so", "libstdc++.so")]
    report = run(
        *(sys.executable, "-m", "pytest", HERE, "--ignore", __file__),
        *("--ignore", HERE / "test_gpu_check.py"),
        *("-q", "-x", "-rs", "--capture=sys", "-p", "no:cacheprovider"),
        MSTKNN_EMULATOR=str(module),
        LD_PRELOAD=" ".join(runtimes),
        ASAN_OPTIONS="detect_leaks=0:detect_stack_use_after_return=0:malloc_context_size=0",
    )
    assert set(re.findall(r"^SKIPPED .*?: (.*)$", report, re.MULTILINE)) == {"needs a real GPU"}
