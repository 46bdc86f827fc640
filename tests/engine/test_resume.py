"""Kills, power cuts and full disks."""

import dataclasses
import errno
import os
import random
import resource
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import generated
import mstknn
from engine import interrupted
from engine.interrupted import job
from mstknn._support.progress import CheckpointTimer
from mstknn.engine.graph import job as graph
from mstknn.engine.graph import scratch
from mstknn.engine.graph.backends.cpu import CpuBackend
from mstknn.engine.graph.blocks import Position

PAIRS = 15  # Of the job's five blocks.
SEARCH = ("mstknn._core", "search_pair")


@pytest.fixture(scope="module")
def expected():
    with job(None) as run:
        yield run


@pytest.fixture
def searched(monkeypatch, shrink):
    """A list that grows by one for each block pair searched in this process."""
    shrink(interrupted.BLOCK_NODES)
    positions, original = [], CpuBackend.search_pair

    def search_pair(*arguments):
        positions.append(original(*arguments))
        return positions[-1]

    monkeypatch.setattr(CpuBackend, "search_pair", search_pair)
    return positions


def kill(out, module, function, call):
    command = [sys.executable, interrupted.__file__, out, module, function, str(call)]
    environment = os.environ | {"PYTHONPATH": str(Path(generated.__file__).parent)}
    assert subprocess.run(command, env=environment).returncode == -signal.SIGKILL
    assert not out.exists()


def finish(out, expected, **options):
    with job(out, **options) as run:
        generated.assert_same_run(run, expected)
    assert os.listdir(out.parent) == [out.name]


@pytest.mark.parametrize(
    ("module", "function", "calls", "most_searched"),
    [
        ("mstknn.engine.store.file", "Store.write_input", (1, 1), PAIRS),
        ("mstknn._core", "live", (1, 8), PAIRS),
        ("mstknn._core", "arrange", (2, 5), PAIRS),
        ("mstknn.engine.graph.scratch", "_write", (6, 33), PAIRS),  # Within a block's file.
        ("mstknn.engine.graph.scratch", "_write", (57, 105), PAIRS - 5),  # Within a lists file.
        (*SEARCH, (2, 5), PAIRS - 1),
        (*SEARCH, (10, 15), PAIRS - 9),
        ("mstknn._core", "gather", (1, 5), 0),
        ("mstknn.engine.store.file", "Store.write_forest", (1, 1), 0),
        ("mstknn.engine.store.file", "Store.write_labels", (1, 1), 0),
        ("os", "fsync", (1, 1), 0),
    ],
)
def test_a_kill_in_any_stage(module, function, calls, most_searched, tmp_path, expected, searched):
    kill(tmp_path / "run.h5", module, function, random.Random(function).randint(*calls))
    finish(tmp_path / "run.h5", expected, threads=3)
    assert len(searched) <= most_searched


def test_repeated_kills_and_then_another_block_size(tmp_path, expected, searched, shrink):
    for call in 4, 4, 6:
        kill(tmp_path / "run.h5", *SEARCH, call)
    shrink(1 << 20)
    finish(tmp_path / "run.h5", expected)
    assert 0 < len(searched) <= 6


def test_leftovers_of_another_graph_are_neither_used_nor_lost(
    tmp_path, expected, searched, monkeypatch
):
    out = tmp_path / "run.h5"
    kill(out, "mstknn._core", "gather", 1)
    with monkeypatch.context() as patch:
        patch.setattr("mstknn.clustering.pipeline.span_forest", lambda *_: sys.exit())
        for other in {"seed": 1}, {"signed": True}, {"q": 7}, {"metric": "pearson"}:
            searched.clear()
            with pytest.raises(SystemExit):
                job(out, **other)
            assert len(searched) >= PAIRS
    job(out, ops=None).close()
    searched.clear()
    with job(out, force=True) as run:
        generated.assert_same_run(run, expected)
    assert not searched


@pytest.mark.parametrize("name", ["partition", "block-1", "lists-0", "lists-4"])
@pytest.mark.parametrize("damage", ["hole", "truncated", "zeros"])
def test_files_torn_by_a_power_cut(name, damage, tmp_path, expected, searched, monkeypatch):
    def fail_late(*arguments, original=CpuBackend.search_pair):
        return sys.exit() if len(searched) == 11 else original(*arguments)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr(CpuBackend, "search_pair", fail_late)
        job(tmp_path / "run.h5")
    (path,) = tmp_path.rglob(name)
    content = path.read_bytes()
    hole = content[:-3000] + bytes(2000) + content[-1000:]
    path.write_bytes(
        {"hole": hole, "truncated": content[:-3000], "zeros": bytes(len(content))}[damage]
    )
    finish(tmp_path / "run.h5", expected)


@pytest.mark.parametrize("lost", [None, "block-1", "lists-2"])
def test_lists_that_were_sorted_on_disk_resume(lost, tmp_path, expected, searched, monkeypatch):
    monkeypatch.setattr("mstknn.engine.graph.plan.Plan.holds_lists", False)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr("mstknn.clustering.pipeline.span_forest", lambda *_: sys.exit())
        job(tmp_path / "run.h5")
    if lost:
        next(tmp_path.rglob(lost)).unlink()
    searched.clear()
    finish(tmp_path / "run.h5", expected)
    assert len(searched) == (5 if lost else 0)


@pytest.fixture
def parts(monkeypatch):
    """Makes a checkpoint due after every step, and lists the parts that the CPU has searched."""
    monkeypatch.setattr(CheckpointTimer, "seconds_left", lambda self: 0)
    record, original = SimpleNamespace(starts=[], fatal=None), CpuBackend.search_pair

    def search_pair(*arguments):
        if len(record.starts) == record.fatal:
            sys.exit()
        record.starts.append(arguments[-2])
        return original(*arguments)

    monkeypatch.setattr(CpuBackend, "search_pair", search_pair)
    return record


@pytest.mark.parametrize("block_nodes", [1 << 20, 700])
@pytest.mark.parametrize("lost", [None, "block-0", "lists-0"])
def test_a_kill_within_a_block_pair_loses_one_part(
    block_nodes, lost, parts, shrink, tmp_path, expected
):
    shrink(block_nodes, 1 << 20)
    finish(out := tmp_path / "run.h5", expected, threads=1)
    whole = len(parts.starts)
    out.unlink()
    parts.starts, parts.fatal = [], whole - 3
    with pytest.raises(SystemExit):
        job(out, threads=1)
    if lost:
        next(tmp_path.rglob(lost)).unlink()
    parts.starts, parts.fatal = [], None
    finish(out, expected, threads=2)
    assert (parts.starts[0].share > 0 and len(parts.starts) <= 3) == (not lost)


def test_another_device_takes_a_block_pair_from_its_start(parts, tmp_path, expected, monkeypatch):
    def elsewhere(*arguments, first=iter([Position(0.9, -1)])):  # noqa: B008
        return next(first, None) or sys.exit()

    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr(CpuBackend, "search_pair", elsewhere)
        job(tmp_path / "run.h5")
    finish(tmp_path / "run.h5", expected)
    assert parts.starts[0] == (0.9, -1)


def test_no_room_for_the_store_is_explained_before_the_search(tmp_path, searched):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(OSError, match="disk is full"):
            job(tmp_path / "run.h5")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not searched
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("writes", [2, 20, 90])
def test_a_disk_that_fills_is_explained_and_the_run_resumes(
    writes, tmp_path, expected, searched, monkeypatch
):
    def write(file, array, original=scratch._write, room=iter(range(writes))):  # noqa: B008
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        original(file, array)

    with monkeypatch.context() as patch:
        patch.setattr(scratch, "_write", write)
        with pytest.raises(OSError, match=r"disk is full.*repeat the command"):
            job(tmp_path / "run.h5")
    assert not list(tmp_path.rglob("*.tmp"))
    finish(tmp_path / "run.h5", expected)
    assert len(searched) <= PAIRS + 4


def test_blocks_too_large_for_a_new_budget_are_kept(tmp_path, monkeypatch, shrink):
    expression = generated.study(rows=200, samples=300)[0]
    options = {"ops": "sum", "out": tmp_path / "run.h5", "progress": False, "device": "cpu"}
    monkeypatch.setattr(CpuBackend, "search_pair", lambda *_: sys.exit())
    shrink(15_000, 1 << 20)
    with pytest.raises(SystemExit):
        mstknn.cluster(expression, **options)
    with pytest.raises(mstknn.InputError, match=r"interrupted run.*delete"):
        mstknn.cluster(expression, memory="60MiB", **options)
    assert list(tmp_path.rglob("partition"))


@pytest.mark.parametrize("stage", ["mstknn._core.search_pair", "mstknn._core.gather"])
def test_one_block_with_nodes_left_out_resumes_in_the_memory_it_had(stage, tmp_path, monkeypatch):
    values = generated.matrix(generated.dead_rows, 3000, 300)[:, 1:-1]
    plans, make_plan = [], graph.make_plan

    def exactly_enough(*arguments):
        plans.append(make_plan(*arguments))
        return dataclasses.replace(plans[-1], most_bytes=plans[-1].memory_bytes)

    monkeypatch.setattr(graph, "make_plan", exactly_enough)
    options = {"out": tmp_path / "run.h5", "progress": False, "device": "cpu"}
    with monkeypatch.context() as patch, pytest.raises(SystemExit):  # noqa: PT012
        patch.setattr(stage, lambda *_: sys.exit())
        mstknn.cluster(values, **options)
    with mstknn.cluster(values, **options) as run:
        assert (plans[-1].regions, run.n_left_out) == (1, 600)
