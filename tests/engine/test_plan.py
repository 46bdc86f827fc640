"""Budgets, limits and refusals."""

import os
import re
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import generated
import mstknn
from mstknn._support import resources
from mstknn._support.resources import format_bytes, parse_bytes
from mstknn.engine.budget import Budget
from mstknn.engine.graph import plan
from mstknn.engine.nodes.source import Nodes
from mstknn.io.expression.rows import as_rows

MIB = 1 << 20


def test_sizes():
    texts = ["400MiB", "2 gib", "1.5G", "2GB", "512m", "1000", 4096, 2e9]
    sizes = [400 * MIB, 2 << 30, 3 << 29, 2 * 10**9, 512 * MIB, 1000, 4096, 2 * 10**9]
    assert [parse_bytes(text) for text in texts] == sizes


@given(st.integers(1, 1 << 45))
def test_a_printed_size_is_enough(size):
    assert size <= parse_bytes(format_bytes(size)) <= 1.1 * size + MIB


@pytest.mark.parametrize(
    ("own", "files"),
    [
        (
            "0::/job/step",
            {
                "job/memory.max": 300 * MIB,
                "job/memory.stat": f"file {99 * MIB}\nanon {30 * MIB}\nshmem {70 * MIB}",
                "job/step/memory.max": "max",
                "job/cpu.max": "50000 100000",
                "cpu.max": "max 100000",
            },
        ),
        (
            "0::/job",
            {
                "job/memory.max": 900 * MIB,
                "job/memory.high": 300 * MIB,
                "job/memory.stat": f"anon {100 * MIB}",
                "job/cpu.max": "100000 100000",
            },
        ),
        (
            "4:memory:/docker/x\n3:cpu,cpuacct:/",
            {
                "memory/memory.limit_in_bytes": 300 * MIB,
                "memory/memory.stat": f"shmem 1\ntotal_rss {60 * MIB}\ntotal_shmem {40 * MIB}",
                "cpu,cpuacct/cpu.cfs_quota_us": 100000,
                "cpu,cpuacct/cpu.cfs_period_us": 100000,
            },
        ),
    ],
)
def test_container_limits(own, files, tmp_path, monkeypatch):
    for name, content in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(resources, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(resources, "_OWN_CGROUPS", tmp_path / "own")
    assert Budget(None).room() == (120 * MIB, 200 * MIB)
    assert resources.thread_count(None) == 1


@pytest.mark.parametrize(
    "job",
    [
        {"MEM_PER_NODE": 300, "CPUS_PER_TASK": 1},
        {"MEM_PER_CPU": 100, "CPUS_PER_TASK": 3, "CPUS_ON_NODE": 12},
        {"MEM_PER_CPU": 150, "CPUS_ON_NODE": 2, "MEM_PER_NODE": 0},
        {"MEM_PER_GPU": 100, "GPUS_ON_NODE": 3, "GPUS": 6},
        {"MEM_PER_GPU": 150, "GPUS_PER_NODE": "a100:2"},
    ],
)
def test_the_limits_of_a_slurm_job(job, monkeypatch):
    for name, value in job.items():
        monkeypatch.setenv(f"SLURM_{name}", str(value))
    monkeypatch.setattr(resources, "resident_bytes", lambda: 100 * MIB)
    monkeypatch.setattr(resources, "_OWN_CGROUPS", resources.Path("/no/such/file"))
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    assert resources.available_bytes() == 200 * MIB
    assert resources.thread_count(None) == job.get("CPUS_PER_TASK", job.get("CPUS_ON_NODE", 64))


@given(st.integers(2, 22_283), st.integers(3, 2000), st.integers(20, 100_000), st.integers(1, 8))
def test_a_plan_fits_or_names_a_budget_that_does(rows, samples, mebibytes, workers):
    nodes = Nodes(as_rows(np.broadcast_to(0.0, (rows, samples))), ops=("ratio", "sum"))

    def planned(size):
        budget = SimpleNamespace(room=lambda threads=None: (size, size), spent=lambda: 0)
        made = plan.make_plan(nodes, 16, budget, 4, plan.Capacity(workers))
        assert made.memory_bytes <= size
        assert made.regions * made.block_nodes >= nodes.size
        assert made.regions <= 1.2 * plan.MAX_BLOCKS

    try:
        planned(mebibytes * MIB)
    except mstknn.InputError as error:
        planned(parse_bytes(re.search(r"at least (\S+)", str(error))[1]))


def test_modules_that_were_asked_for_and_cannot_fit_are_refused(tmp_path, monkeypatch):
    expression = mstknn.datasets.demo().expression
    with mstknn.cluster(expression, modules=5, progress=False) as run:
        monkeypatch.setattr("mstknn.modules.finding.working_bytes", lambda *_: 900 * MIB)
        options = {"memory": "200MiB", "out": tmp_path / "new.h5"}
        for asked in {"modules": 3}, {"min_kme": 0.5}, {}:
            with pytest.raises(mstknn.InputError, match=r'Give `memory="9\d\dMiB"`'):
                run.recut(**asked, **options)
        with pytest.raises(mstknn.InputError, match="over the budget"):
            mstknn.cluster(expression, modules=3, **options)
    assert not list(tmp_path.iterdir())


def test_too_many_nodes_are_refused():
    with pytest.raises(mstknn.InputError, match=r"2,177,967,000 nodes.*2,147,483,647.*`top`"):
        mstknn.cluster(np.random.default_rng(0).random((33_000, 3)), ops="all")


def test_too_little_disk_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=MIB))
    with pytest.raises(mstknn.InputError, match=r"of disk at .* 1MiB free"):
        mstknn.cluster(generated.study(rows=100)[0], ops="all", out=tmp_path / "run.h5")


MEASURED = """
import atexit
from mstknn._support.resources import peak_bytes
atexit.register(lambda: print(peak_bytes()))
from mstknn.cli import main
main()
"""


def least_budget_holds(folder, *arguments):
    """Run a command under the very minimum that it asks for."""
    command = [sys.executable, "-c", MEASURED, *arguments, "--memory"]
    least = "1MiB"
    for _ in range(3):  # Reading a large text file has a minimum of its own, which comes first.
        done = subprocess.run([*command, least], cwd=folder, capture_output=True, text=True)
        if done.returncode == 2:
            least = re.search(r"--memory ([\w.]+B)", done.stderr)[1]
        else:
            break
    assert done.returncode == 0, done.stderr
    assert int(done.stdout.split()[-1]) <= parse_bytes(least)
    return parse_bytes(least), done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_every_verb_stays_within_the_least_budget(tmp_path):
    expression, samples = generated.study_files(tmp_path, rows=300, samples=10)
    options = ["--samples", samples, "--markers", "score", "--ops", "all", "--device", "cpu"]
    _, plan_text = least_budget_holds(tmp_path, "cluster", expression, *options)
    assert " blocks" in plan_text
    least_budget_holds(tmp_path, "recut", "run.h5", "--min-size", "50", "-o", "cut.h5")
    least_budget_holds(tmp_path, "export", "run.h5", "-o", "clusters.gmt")
    least_budget_holds(tmp_path, "export", "run.h5", "--table", "forest", "-o", "forest.tsv")
    with (
        mstknn.open(tmp_path / "run.h5") as run,
        mstknn.cluster(expression, samples, markers="score", ops="all", progress=False) as expected,
    ):
        generated.assert_same_run(run, expected)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_matrix_larger_than_the_budget(tmp_path):
    rng = np.random.default_rng(0)
    np.save(tmp_path / "big.npy", rng.normal(size=(40, 1000))[rng.integers(40, size=25_000)])
    options = ["--metric", "pearson", "--device", "cpu"]
    budget, _ = least_budget_holds(tmp_path, "cluster", "big.npy", *options)
    assert budget < (tmp_path / "big.npy").stat().st_size
    with mstknn.open(tmp_path / "run.h5") as run:
        assert run.n_clusters == 40


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_few_rows_of_very_many_samples(tmp_path):
    np.save(tmp_path / "wide.npy", np.random.default_rng(0).random((6, 200_000), np.float32))
    least_budget_holds(tmp_path, "cluster", "wide.npy", "--metric", "pearson", "--device", "cpu")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.skipif("san.so" in os.environ.get("LD_PRELOAD", ""), reason="maps terabytes")
def test_a_limit_on_addresses_is_planned_for():
    script = """if True:
        import resource, numpy, psutil, mstknn.clustering.pipeline
        limit = psutil.Process().memory_info().vms + (170 << 20)
        resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
        values = numpy.random.default_rng(0).lognormal(size=(300, 6))
        mstknn.cluster(values, ops="all", transform="none", threads=4, device="cpu")"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_parsing_a_large_table_counts_against_the_budget(tmp_path):
    expression, _ = generated.study_files(tmp_path, rows=20_000, samples=120)
    budget, _ = least_budget_holds(tmp_path, "cluster", expression, "--top", "50")
    assert budget < 400 * MIB
