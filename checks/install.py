"""Install the last commit as users would, and run the demo outside the checkout.

Each case gets a fresh environment with no extras, and a PATH without the developer's tools.
Arguments choose cases by the start of their names. A case whose compiler is absent is passed over.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from building import ROOT

# Where pip gets mstknn from, whether nvcc is in sight while that is built, and the C++ compiler.
CASES = {
    "git with nvcc": ("git", True, "c++"),
    "wheel with nvcc": ("wheel", True, "c++"),
    "sdist without nvcc": ("sdist", False, "c++"),
    "git with Clang": ("git", False, "clang++-14"),
}
# This fails for a compiled module that was not packed, or a dependency that was not declared.
IMPORT_PUBLIC_NAMES = """
import mstknn
for value in [getattr(mstknn, name) for name in mstknn.__all__]:
    for name in getattr(value, "__all__", ()):
        getattr(value, name)
"""


def run(folder: Path, *command: object, **variables: str) -> str:
    inherited = {
        k: v for k, v in os.environ.items() if not k.startswith(("PYTHON", "CUDA", "CMAKE"))
    }
    ours = Path(sys.prefix) / "bin"  # It has a newer CMake than a user may have.
    places = (place for place in os.get_exec_path() if Path(place) != ours)
    inherited["PATH"] = os.pathsep.join(places)
    done = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=inherited | variables,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(f"{done.stdout}{done.stderr}\nFAILED: {' '.join(map(str, command))}")
    return done.stdout


def check(folder: Path, kind: str, with_nvcc: bool, compiler: str) -> None:
    # The build also looks outside the PATH, so nvcc is hidden by naming a place that has none.
    tools = {"CUDACXX": "nvcc" if with_nvcc else str(folder / "nvcc"), "CXX": compiler}
    programs = folder / "environment" / "bin"
    run(folder, sys.executable, "-m", "venv", programs.parent)
    source: object = f"git+{ROOT.as_uri()}"
    if kind != "git":
        run(folder, "git", "clone", "--quiet", ROOT, "clone")
        run(folder, sys.executable, "-m", "build", f"--{kind}", "-o", "dist", "clone", **tools)
        shutil.rmtree(folder / "clone")
        (source,) = (folder / "dist").iterdir()
    bare = {"PATH": str(programs)}  # A wheel needs no compiler, and nothing does once installed.
    run(folder, programs / "pip", "install", source, **bare if kind == "wheel" else tools)

    run(folder, programs / "python", "-c", IMPORT_PUBLIC_NAMES, **bare)
    run(folder, programs / "mstknn", "--help", **bare)
    demo = run(folder, programs / "mstknn", "demo", "-o", "demo", **bare)
    if "Found 5 of the 5" not in demo or not (folder / "demo/report/report.html").exists():
        sys.exit(f"{demo}\nFAILED: the demo did not find its pairs and write its report")
    if ("built without CUDA" in run(folder, programs / "mstknn", "doctor")) == with_nvcc:
        sys.exit(f"FAILED: the CUDA back end is {'missing' if with_nvcc else 'there'}")


if __name__ == "__main__":
    for name, (kind, with_nvcc, compiler) in CASES.items():
        if not name.startswith(tuple(sys.argv[1:]) or ""):
            continue
        if not all(map(shutil.which, [compiler, *["nvcc"] * with_nvcc])):
            print(f"{name}: not run, for lack of its compiler")
            continue
        start = time.monotonic()
        with tempfile.TemporaryDirectory() as temporary:
            check(Path(temporary), kind, with_nvcc, compiler)
        print(f"{name}: passed in {time.monotonic() - start:.0f} s", flush=True)
