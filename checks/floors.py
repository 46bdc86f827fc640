"""Run the tests on the oldest release of each dependency that pyproject.toml allows.

Use the oldest Python too. Arguments go to pytest. The tests that only compile C++ are left out.
"""

import os
import subprocess
import sys
import tomllib

from building import ROOT

FOLDER = ROOT / "build" / "floors"

if __name__ == "__main__":
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [names for extra, names in project["optional-dependencies"].items() if extra != "dev"]
    required = [*project["dependencies"], *(name for names in extras for name in names)]
    floors = FOLDER / "floors.txt"
    subprocess.run([sys.executable, "-m", "venv", FOLDER], check=True)
    floors.write_text("\n".join(name.replace(">=", "==") for name in required if ">=" in name))
    python, variables = FOLDER / "bin" / "python", os.environ | {"CMAKE_ARGS": "-DMSTKNN_CUDA=OFF"}
    install = ["install", "--quiet", f"--constraint={floors}", f"{ROOT}[dev]"]
    subprocess.run([python, "-m", "pip", *install], env=variables, check=True)
    tests = ["-q", "--numprocesses=auto", "--ignore=tests/cpp", "--ignore=tests/cuda"]
    sys.exit(subprocess.run([python, "-m", "pytest", *tests, *sys.argv[1:]], cwd=ROOT).returncode)
