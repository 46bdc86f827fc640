"""Run the tests of the C++ code under GCC's address, undefined-behaviour and thread sanitizers.

Arguments name the builds to check: address, thread, or by default both. Others go to pytest.
"""

import subprocess
import sys

from building import PYTEST, ROOT, Build

# Each build's sanitizers, and the runtime that must be loaded before Python's own libraries.
BUILDS = {"address": ("address,undefined", "libasan.so"), "thread": ("thread", "libtsan.so")}
# Those that hold each compiled module to its slow reference.
TESTS = [
    *(f"tests/engine/test_{name}.py" for name in ("nodes", "graph", "search_by_rows", "forest")),
    "tests/engine/test_devices.py::test_faiss_gives_true_distances_even_in_a_clump",
    "tests/compare/test_methods.py",
    "tests/discriminant/test_networks.py",
    "tests/screening",
    "tests/modules",
    *(f"tests/signatures/test_{name}.py" for name in ("estimators", "pair_search", "stability")),
    "tests/subnetworks/test_searches.py",
    "tests/subpathways",
]
OPTIONS = {
    "ASAN_OPTIONS": "detect_leaks=0",  # Python frees little at exit.
    # One test searches in a forked child, where by default the sanitizer refuses to start threads.
    "TSAN_OPTIONS": "halt_on_error=1:ignore_noninstrumented_modules=1:die_after_fork=0",
    "OMP_NUM_THREADS": "1",  # The thread sanitizer cannot follow OpenMP's or OpenBLAS's barriers.
}


def passes(name: str, pytest_options: list[str]) -> bool:
    sanitizers, runtime = BUILDS[name]
    build = Build(ROOT / "build" / f"sanitize-{name}")
    flags = f"-g1 -fsanitize={sanitizers} -fno-sanitize-recover=all"
    options = {"CMAKE_CXX_COMPILER": "g++", "CMAKE_CXX_FLAGS": flags}
    command = build.prepare(MSTKNN_CUDA="OFF", CMAKE_CXX_FLAGS_RELEASE="-O1", **options)
    subprocess.run([*command, "--quiet"], check=True)
    preload = [
        subprocess.check_output(["g++", f"-print-file-name={library}"], text=True).strip()
        for library in (runtime, "libstdc++.so")
    ]
    variables = build.environment(LD_PRELOAD=" ".join(preload), **OPTIONS)
    build.check_imported(variables)
    tests = [*PYTEST, "--capture=sys", "--numprocesses=auto", *TESTS, *pytest_options]
    return subprocess.run(tests, cwd=ROOT, env=variables).returncode == 0


if __name__ == "__main__":
    names = [word for word in sys.argv[1:] if word in BUILDS]
    pytest_options = [word for word in sys.argv[1:] if word not in BUILDS]
    results = {name: passes(name, pytest_options) for name in names or BUILDS}
    for name, passed in results.items():
        print(f"{BUILDS[name][0]}: {'passed' if passed else 'FAILED'}")
    sys.exit(not all(results.values()))
