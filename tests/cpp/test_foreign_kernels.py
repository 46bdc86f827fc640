"""Kernels for processors that the tests may not be running on."""

import platform
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("cmake"), reason="needs x86-64 and cmake"
)


def build(folder, *definitions):
    configure = ["cmake", "-S", Path(__file__).parent, "-B", folder]
    subprocess.run([*configure, *(f"-D{text}" for text in definitions)], check=True)
    subprocess.run(["cmake", "--build", folder, "--parallel", "2"], check=True)
    return [folder / "search_test", folder / "screen_test"]


@pytest.mark.skipif(
    not (shutil.which("aarch64-linux-gnu-g++") and shutil.which("qemu-aarch64")),
    reason="needs an Arm cross compiler and qemu-user",
)
def test_arm_under_qemu(tmp_path):
    cross = ["CMAKE_SYSTEM_NAME=Linux", "CMAKE_CXX_COMPILER=aarch64-linux-gnu-g++"]
    programs = build(tmp_path, *cross, "CMAKE_CXX_FLAGS=-O2 -static")
    for cpu, kernels in ("neoverse-n1", ["arm-dotprod", "portable"]), ("cortex-a53", ["portable"]):
        for program in programs:
            printed = subprocess.check_output(["qemu-aarch64", "-cpu", cpu, program], text=True)
            assert printed.splitlines() == [f"{kernel} agrees" for kernel in kernels]


@pytest.mark.skipif(not Path("/usr/include/simde").is_dir(), reason="needs the SIMDe headers")
def test_avx512_in_software_and_every_kernel_under_sanitizers(tmp_path):
    flags = "CMAKE_CXX_FLAGS=-O1 -fsanitize=address,undefined -fno-sanitize-recover=all"
    for program in build(tmp_path, "EMULATE_AVX512=ON", flags):
        printed = subprocess.check_output([program], text=True)
        assert printed.startswith("avx512-vnni agrees\n")
        assert printed.endswith("portable agrees\n")
