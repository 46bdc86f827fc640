"""`compare` from end to end: its table, its limits, users' labels, and its page."""

import subprocess
import sys

import numpy as np
import pandas as pd
import psutil
import pytest

import mstknn
from mstknn import InputError
from mstknn.compare import (
    adjusted_rand,
    classic_mstknn,
    compare,
    kmeans,
    limits,
    methods,
    planted_clusters,
    report,
    scores,
    som,
)

X, TRUTH = planted_clusters([30, 25, 20], noise_rows=10)
QUICK = {"methods": "none", "progress": False}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("compare") / "run.h5"
    names = ["=1+1", "<script>", *X.index[2:]]
    mstknn.cluster(X.set_axis(names), out=path, progress=False).close()
    return path


def test_pairs_and_markers_are_compared_from_a_script_without_a_guard(tmp_path):
    base = np.exp(X.iloc[:8])
    samples = pd.DataFrame({"age": np.arange(40.0)}, X.columns)
    base.to_csv(tmp_path / "x.csv"), samples.to_csv(tmp_path / "s.csv")
    (tmp_path / "json.py").write_text("raise SystemExit('The child must not import this.')")
    (tmp_path / "scripts").mkdir()
    (tmp_path / "scripts/job.py").write_text(
        "import mstknn\n"
        "found = mstknn.compare.compare('x.csv', 's.csv', markers='age', ops='ratio', k=1,"
        " metric='pearson', methods='classic')\n"
        "print({name: labels.tolist() for name, labels in sorted(found.labels.items())})\n"
        "assert not {'scipy', 'sklearn', 'matplotlib'} & set(__import__('sys').modules)\n"
    )
    printed = subprocess.check_output([sys.executable, "scripts/job.py"], cwd=tmp_path, text=True)
    options = {"markers": "age", "ops": "ratio", "k": 1, "metric": "pearson", "progress": False}
    with mstknn.cluster(base, samples, **options) as run:
        expected = {
            "EM-MSTkNN": run.labels.tolist(),
            "classic MSTkNN": classic_mstknn(run).tolist(),
        }
    assert printed == f"{expected}\n"


def test_rows_that_a_transform_spoils_and_markers_that_look_like_ids_keep_their_place():
    base = np.exp(X.iloc[:12, :12])
    base.iloc[3, 2] = -1
    samples = pd.DataFrame({"place": np.random.default_rng(0).permutation(12)}, base.columns)
    options = {"markers": "place", "ops": "all", "transform": "log2", "progress": False}
    with mstknn.cluster(base, samples, **options) as run:
        found = compare(base, samples, methods="none", **options)
        np.testing.assert_array_equal(found.labels["EM-MSTkNN"], run.labels)


@pytest.mark.parametrize(
    ("method", "name", "call", "size"),
    [("kmeans", "k-means, k=3", kmeans, 3), ("som", "SOM, 2x2", som, (2, 2))],
)
def test_a_child_gives_the_labels_of_the_plain_call(monkeypatch, store, method, name, call, size):
    pytest.importorskip("minisom" if method == "som" else "sklearn")
    lined_up = methods.Peers.lined_up
    monkeypatch.setattr(methods.Peers, "lined_up", lambda *given: [next(lined_up(*given))])
    found = compare(store, methods=method, centres=3, grids="2x2", seed=4, progress=False)
    np.testing.assert_array_equal(found.labels[name], call(X, size, seed=4))


def test_the_usual_line_up():
    peers = methods.Peers.parse("all", (5, 120), ("2x5", "5x5"), None)
    lined_up = list(peers.lined_up(100, 17, 0))
    assert [method.name for method in lined_up] == [
        *("k-means, k=5", "k-means, k=120", "k-means, k=17"),
        *("SOM, 2x5", "SOM, 5x5", "CLICK", "classic MSTkNN"),
    ]
    assert lined_up[1].problem == "skipped: there are only 100 rows"


def test_without_minisom_the_others_run_and_the_page_says_so(store, monkeypatch, tmp_path, tab):
    monkeypatch.setitem(sys.modules, "minisom", None)
    own = {"<b>mine</b>": np.arange(85) % 4}
    found = compare(store, methods="som,click", grids="2x2", labels=own, truth=TRUTH.to_numpy())
    table = found.table.set_index("method")
    assert list(table.index) == ["CLICK", "EM-MSTkNN", "<b>mine</b>", "SOM, 2x2"]
    assert 'pip install ".[compare]"' in table["note"]["SOM, 2x2"]
    assert table.loc["CLICK", ["clusters", "largest", "unclustered", "ARI"]].tolist() == [
        3,
        30,
        10,
        1,
    ]
    assert 0 < table["seconds"]["CLICK"] < 60
    assert 20 < table["peak_MiB"]["CLICK"] < 400
    for name, labels in found.labels.items():
        assert tuple(table.loc[name, ["Havg", "Savg"]]) == pytest.approx(scores(X, labels))
        assert table["ARI"][name] == adjusted_rand(labels, TRUTH)
    assert table["Havg_shuffled"]["CLICK"] < table["Havg"]["CLICK"] - 0.2

    tab.goto(report(found).write(tmp_path).as_uri())
    assert "Closest to the known labels of 85 rows: CLICK," in tab.inner_text("#findings")
    assert "SOM, 2x2 has no result" in tab.inner_text("#findings")
    assert "<b>mine</b>" in tab.inner_text("table")
    assert (tmp_path / "comparison.tsv").read_text().startswith("method\tclusters\t")
    assert "\n'=1+1\t" in (tmp_path / "labels.tsv").read_text()


def run_program(monkeypatch, folder, program, seconds=60, memory_bytes=1 << 30):
    """Run other code than a method as the child, after it has reported its start."""
    start = "import os, struct, sys, time; pace = open(sys.argv[1] + '/pace', 'r+b', 0)\n"
    monkeypatch.setattr(limits, "_PROGRAM", f"{start}pace.write(bytes(8))\n{program}")
    before = set(psutil.Process().children())
    bounds = limits.Limits(seconds, memory_bytes)
    outcome = limits.run_within(bounds, {"threads": 1}, folder, lambda _: None)
    assert outcome.labels is None
    assert set(psutil.Process().children()) <= before
    return outcome.problem


@pytest.mark.parametrize(
    ("program", "bounds", "problem"),
    [
        ("time.sleep(99)", {"seconds": 0.1}, "stopped at the time limit of 0.1 s"),
        ("x = b'x' * 2**26; time.sleep(99)", {"memory_bytes": 2**25}, "memory limit of 32MiB"),
        (
            "pace.write(struct.pack('d', 10800)); time.sleep(99)",
            {},
            "stopped: would take about 3 h, and the time limit is 60 s",
        ),
        ("1 / 0", {}, "failed: ZeroDivisionError: division by zero"),
        ("os.kill(os.getpid(), 9)", {}, "failed: exit status -9"),
    ],
)
def test_a_child_is_stopped_and_leaves_nothing(monkeypatch, tmp_path, program, bounds, problem):
    assert problem in run_program(monkeypatch, tmp_path, program, **bounds)


def test_the_end_is_foreseen_from_the_pace(monkeypatch):
    from mstknn.compare import child

    clock, pace = iter([10, 11, 14]), np.zeros(2)
    with monkeypatch.context() as patch:
        patch.setattr(child.time, "perf_counter", lambda: next(clock))
        update = child._pace_keeper(pace, 0)
        update(0.1), update(0.15)
        assert pace.tolist() == [0.15, 0]
        update(0.2)
    assert pace == pytest.approx([0.2, 14 + 32])


def test_the_command_shows_what_was_stopped(store, mstknn_command):
    status, printed, _ = mstknn_command(
        "compare", store, "--methods", "click,classic", "--memory", "10KiB", "--labels", store
    )
    assert status == 0
    assert "CLICK has no result (stopped: would need 1MiB" in printed
    assert "classic MSTkNN has no result (stopped at the memory limit" in printed
    ours, given = (line.split()[1:7] for line in printed.splitlines()[1:3])
    assert ours == given


@pytest.mark.parametrize(
    "text",
    [
        "gene,cluster\nG3,a\nG4,a\nG5,b\nG6,-1\nG7,NA\n",
        "G3\t1\nG4\t1.0\nG5\t2\nG6\t-1\n",
        "My clusters\n\nLabel;Size;Name\nUp;2;g3\nUP;2;g4\n\ndown;1;g5\n-1;0;g6\nUp;2;other\n",
    ],
)
def test_label_files(store, tmp_path, text):
    (path := tmp_path / "labels.txt").write_text(text)
    found = compare(store, labels=path, truth=path, **QUICK)
    labels = found.labels["labels.txt"]
    assert labels[2] == labels[3] != labels[4]
    assert np.flatnonzero(labels >= 0).tolist() == [2, 3, 4]
    assert (found.known_nodes, *found.table.loc[0, ["unclustered", "ARI"]]) == (4, 82, 1)


def test_exported_pairs_and_labels_in_memory_are_matched_by_name(tmp_path):
    base = np.exp(X.iloc[:6]).set_axis(["=A", *"BCDEF"])
    with mstknn.cluster(base, ops="all", progress=False) as run:
        series = pd.Series(run.labels, run.names(range(run.n_nodes)))[::-1]
        exported = mstknn.export(run, tmp_path / "clusters.csv")
        given = [exported, series, series.to_dict(), series.to_frame(), run]
        assert compare(run, labels=given, truth=run, **QUICK).table["ARI"].tolist() == [1] * 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": "dbscan"}, "--methods cannot be 'dbscan'"),
        ({"grids": "25"}, "like 2x5"),
        ({"centres": "5,x"}, "centres must be a whole number"),
        ({"homogeneity": 70}, "--homogeneity must be"),
        ({"time_limit": 0}, "--time-limit must be"),
        ({"ops": "ratio"}, "settles --ops"),
        ({"signed": True}, "settles --signed"),
        ({"top": 10}, "settles --top"),
        ({"labels": [1, 2, 3]}, "each of the 85 rows"),
        ({"labels": {"x": 1, "y": 2}}, "do not match"),
        ({"truth": pd.Series([1, 2], ["G3", "G3"])}, "gives G3 two labels"),
        ({"truth": [np.nan] * 85}, "fewer than 2"),
        ({"truth": {"G3": "2", "G4": "(1)"}}, "may stand for -1"),
        ({"labels": ["0"] * 84 + ["(1.00)"]}, "may stand for -1"),
    ],
)
def test_refusals(store, options, message):
    with pytest.raises(InputError, match=message):
        compare(store, **QUICK | options)


def test_the_manuals_examples(examples, monkeypatch):
    """Without the other methods, each of which costs the start of an interpreter."""
    monkeypatch.setattr(methods.Peers, "lined_up", lambda *_: [])
    assert "Closest to the known labels" in examples("docs/compare.md").printed
