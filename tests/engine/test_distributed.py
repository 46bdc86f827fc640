"""Searching on a real cluster of worker processes."""

import importlib
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import generated
import mstknn
from mstknn._support.resources import peak_bytes, resident_bytes

distributed = pytest.importorskip("distributed")
OPTIONS = {"ops": "all", "device": "cpu", "progress": False}


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            memory_limit="2GiB",
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def expression():
    return generated.study(rows=100)[0]


@pytest.fixture(scope="module")
def expected(expression):
    with mstknn.cluster(expression, **OPTIONS) as run:
        yield run


def test_workers_do_the_search(client, expression, expected, tmp_path, monkeypatch):
    monkeypatch.delattr("mstknn._core.search_pair")
    with mstknn.cluster(expression, client=client, out=tmp_path / "run.h5", **OPTIONS) as run:
        generated.assert_same_run(run, expected)
        assert run.parameters["device"].startswith("2 Dask workers")
    assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    assert os.listdir(tmp_path) == ["run.h5"]


def test_the_command_line_takes_a_scheduler(client, expression, expected, tmp_path):
    expression.to_csv(tmp_path / "x.csv")
    command = [sys.executable, "-m", "mstknn", "cluster", "x.csv", "--ops", "all", "--scheduler"]
    subprocess.run([*command, client.scheduler.address], cwd=tmp_path, check=True)
    with mstknn.open(tmp_path / "run.h5") as run:
        generated.assert_same_run(run, expected)
        assert "Dask" in run.parameters["device"]


def test_a_job_too_small_to_share(client):
    with mstknn.cluster(generated.study()[0], client=client, progress=False) as run:
        assert run.n_nodes == 24
        assert "Dask" not in run.parameters["device"]


def test_the_budget_bounds_each_worker(client, expression):
    with pytest.raises(mstknn.InputError, match="Each Dask worker needs"):
        mstknn.cluster(expression, client=client, memory="60MiB", **OPTIONS)


def test_a_worker_that_cannot_see_the_scratch_is_named(client, expression):
    def blind():
        os.real_access, os.access = os.access, lambda *_: False

    client.run(blind)
    try:
        with pytest.raises(mstknn.InputError, match="all the workers share"):
            mstknn.cluster(expression, client=client, **OPTIONS)
    finally:
        client.run(lambda: setattr(os, "access", os.real_access))


def test_a_worker_killed_between_saving_two_blocks(client, expression, expected, tmp_path):
    def arm(note):
        from mstknn.engine.graph.checkpoint import Checkpoint

        def save(checkpoint, index, block, original=Checkpoint.save):
            original(checkpoint, index, block)
            if block.positions[:, 0].sum() > 1:
                Path(note).touch()
                os.kill(os.getpid(), signal.SIGKILL)

        Checkpoint.save = save

    client.run(arm, tmp_path / "killed", workers=list(client.nthreads())[:1])
    with mstknn.cluster(expression, client=client, **OPTIONS) as run:
        generated.assert_same_run(run, expected)
    assert (tmp_path / "killed").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_workers_stay_within_the_budget(client):

    client.wait_for_workers(2)
    client.run(lambda: importlib.import_module("mstknn.engine.graph.distributed").__name__)
    budget = max(client.run(resident_bytes).values()) + (60 << 20)
    client.run(lambda: Path("/proc/self/clear_refs").write_text("5"))  # Resets the peak.
    expression = generated.study(rows=280, samples=6)[0]
    options = OPTIONS | {"metric": "pearson", "q": 100, "memory": budget}
    with mstknn.cluster(expression, client=client, **options) as run:
        assert run.n_nodes * 8 * 100 / 2 > (60 - 28) << 20  # Two of four blocks would not fit.
    assert max(client.run(peak_bytes).values()) <= budget
