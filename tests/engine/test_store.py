"""The store as a file: its layout, its damage, and sharing it."""

import errno
import fcntl
import gzip
import hashlib
import json
import os
import subprocess
import sys
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest

import generated
import mstknn
from mstknn._support import output
from mstknn.engine.store import checksums

OPTIONS = {"markers": ["score", "group"], "ops": "all", "progress": False}
OLDEST = Path(__file__).parents[1] / "data" / "store-0.1.0.h5.gz"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("store") / "run.h5"
    with mstknn.cluster(*generated.study(), out=out, **OPTIONS) as run:
        yield run


def test_plain_h5py_reads_the_documented_layout(run):
    nodes, q, edges = run.n_nodes, 8, len(run.forest)
    layout = {
        "input/matrix": ((24, 9), "float64"),
        "input/markers": ((2, 9), "float64"),
        "input/feature_names": ((24,), "object"),
        "input/marker_names": ((2,), "object"),
        "input/sample_ids": ((9,), "object"),
        "graph/neighbors": ((nodes, q), "int32"),
        "graph/distances": ((nodes, q), "float32"),
        **{f"forest/{name}": ((edges,), "int32") for name in ("a", "b", "rank")},
        "forest/distance": ((edges,), "float32"),
        "labels": ((nodes,), "int32"),
    }
    with h5py.File(run.path) as file:
        assert {name: (file[name].shape, str(file[name].dtype)) for name in layout} == layout
        assert (file.attrs["format"], file.attrs["format_version"]) == ("mstknn", 1)
        assert json.loads(file.attrs["parameters"])["q"] == q
        assert file["graph/neighbors"].compression is None
        numbers = file["input/matrix"][:].tobytes() + file["input/markers"][:].tobytes()
        assert file.attrs["input_sha256"] == hashlib.sha256(b"24 2 9\n" + numbers).hexdigest()


def test_files_that_are_not_whole_stores_are_named(run, tmp_path):
    (tmp_path / "text.h5").write_text("gene\ts1\n")
    (tmp_path / "short.h5").write_bytes(run.path.read_bytes()[:20_000])
    h5py.File(tmp_path / "other.h5", "w").close()
    for name in "newer.h5", "damaged.h5":
        (tmp_path / name).write_bytes(run.path.read_bytes())
    with (
        h5py.File(tmp_path / "newer.h5", "r+") as newer,
        h5py.File(tmp_path / "damaged.h5", "r+") as damaged,
    ):
        newer.attrs["format_version"] = 2
        del damaged["labels"]
    messages = {
        "absent.h5": "no file",
        "text.h5": "not an mstknn store",
        "other.h5": "not an mstknn store",
        "short.h5": "copied in full",
        "newer.h5": "newer mstknn",
        "damaged.h5": "has no labels",
    }
    for name, message in messages.items():
        with pytest.raises(mstknn.InputError, match=f"{name}.*{message}|{message}.*{name}"):
            mstknn.open(tmp_path / name)


@pytest.mark.parametrize("name_length", [1, 30, 600])
def test_a_store_never_outgrows_the_space_claimed_for_it(name_length, monkeypatch):
    claims = []
    monkeypatch.setattr("mstknn.engine.store.file._reserve", lambda _, size: claims.append(size))
    expression = generated.study(rows=3000)[0].rename(index=lambda name: name + "é" * name_length)
    with (
        mstknn.cluster(expression, features=list(expression.index), progress=False) as run,
        run.recut(k=1) as cut,
    ):
        assert run.path.stat().st_size <= claims[0]
        assert cut.path.stat().st_size <= claims[1]


def test_the_surplus_of_the_claim_is_given_back(run):
    assert run.path.stat().st_size < run.n_nodes * (8 * 8 + 20) + 50_000


def everything(path):
    with mstknn.open(path) as run:
        ids = np.arange(run.n_nodes)
        arrays = run.labels, run.neighbors[:], run.distances[:], run.values(ids), run.forest.values
        texts = run.names(ids), run.sample_ids, run.parameters, run.n_clusters, run.largest_cluster
        return [array.tobytes() for array in arrays], texts


def test_no_damage_changes_what_is_read(run, tmp_path):
    whole, expected, path = run.path.read_bytes(), everything(run.path), tmp_path / "run.h5"
    rng, refused = np.random.default_rng(0), 0
    for case, start in enumerate(rng.integers(8, len(whole), 90)):
        stop = [len(whole), start + 4096, start + 1][case % 3]
        part = whole[start:stop]
        path.write_bytes(
            whole[:start] + (b"\1" if part == b"\0" else bytes(len(part))) + whole[stop:]
        )
        try:
            assert everything(path) == expected
        except mstknn.InputError as error:
            refused += "is damaged" in str(error)
    assert refused > 75


def overwrite(path, name, row):
    with h5py.File(path, "r+") as file:
        file[name][row] = 0


def test_only_the_blocks_that_are_read_are_checked(tmp_path, monkeypatch, mstknn_command):
    monkeypatch.setattr(checksums, "BLOCK_BYTES", 100 * 8 * 4)
    mstknn.cluster(*generated.study(), out=(path := tmp_path / "run.h5"), **OPTIONS).close()
    assert "every checksum matches" in mstknn_command("info", path, "--verify")[1]
    overwrite(path, "graph/neighbors", 250)
    with mstknn.open(path) as run:
        np.testing.assert_array_equal(run.neighbors[[199, 5]], run.neighbors[:200][[199, 5]])
        for read in (lambda: run.neighbors[[3, 299]], lambda: run.neighbors[190:201], run.recut):
            with pytest.raises(mstknn.InputError, match="rows 200 to 299 of graph/neighbors"):
                read()
    assert mstknn_command("info", path)[0] == 0
    for command in ["info", "--verify"], ["export", "--table", "graph", "-o", tmp_path / "x.tsv"]:
        status, _, error = mstknn_command(*command, path)
        assert (status, "is damaged" in error) == (2, True)
    assert os.listdir(tmp_path) == ["run.h5"]


def test_the_checksums_are_as_documented(run):
    with h5py.File(run.path) as file:
        first, shape, _ = json.loads(file.attrs["contents"])["datasets"]["labels"]
        assert file["checksums"][first] == zlib.crc32(file["labels"][:].tobytes())
        assert shape == [run.n_nodes]


@pytest.fixture
def oldest(tmp_path):
    (tmp_path / "old.h5").write_bytes(gzip.decompress(OLDEST.read_bytes()))
    return tmp_path / "old.h5"


def test_a_store_without_checksums_opens_and_its_recut_has_them(oldest, mstknn_command):
    assert "no checksums" in mstknn_command("info", oldest, "--verify")[1]
    with mstknn.open(oldest) as run, run.recut() as cut:
        generated.assert_same_run(cut, run)
        assert (cut.store.has_checksums, cut.command()) == (True, None)


@pytest.mark.parametrize(
    "name", ["labels", "forest/b", "forest/rank", "graph/neighbors", "input/matrix"]
)
def test_zeros_in_a_store_without_checksums_are_noticed(oldest, name):
    overwrite(oldest, name, np.s_[-3:])
    with pytest.raises(mstknn.InputError, match="is damaged"):
        everything(oldest)


@pytest.mark.parametrize("locking", [None, False])
def test_h5py_may_open_a_store_first(oldest, locking):
    with h5py.File(oldest, locking=locking) as file, mstknn.open(oldest) as run:
        np.testing.assert_array_equal(file["labels"], run.labels)


def test_a_forked_child_leaves_a_temporary_store_alone():
    script = """if True:
        import os, sys, numpy, mstknn
        with mstknn.cluster(numpy.eye(5)) as run:
            if not os.fork():
                sys.exit()
            os.wait()
            print(run.path.exists())
        print(run.path.exists())"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == ["True", "False"], done.stderr


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS])
def test_without_locks_a_run_works_and_still_keeps_another_off(code, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", refuse)
    monkeypatch.setattr(output, "LEASE_SECONDS", 0.9)
    out, values = tmp_path / "run.h5", np.eye(5)
    with output.locked(out):
        (lease,) = tmp_path.iterdir()
        left_by_a_kill = lease.read_bytes()
        with pytest.raises(mstknn.InputError, match="Another run"):
            mstknn.cluster(values, out=out)
    lease.write_bytes(left_by_a_kill)
    mstknn.cluster(values, out=out).close()
    assert os.listdir(tmp_path) == ["run.h5"]
