"""`compare` from end to end: its table, its limits, users' labels, and its page."""

import importlib
import pickle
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
    planted_clusters,
    report,
    scores,
    som,
)
from mstknn.compare.limits import Method, foreseen_end

X, TRUTH = planted_clusters([30, 25, 20], noise_rows=10)
QUICK = {"methods": "none", "progress": False}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("compare") / "run.h5"
    names = ["=1+1", "<script>", *X.index[2:]]
    mstknn.cluster(X.set_axis(names), out=path, progress=False).close()
    return path


def test_pairs_and_markers_are_compared_from_a_script_without_a_guard(tmp_path):
    base = 100 * np.exp(X.iloc[:8])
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
            "EM-MSTkNN modules": run.modules.tolist(),
            "classic MSTkNN": classic_mstknn(run).tolist(),
        }
    assert printed == f"{expected}\n"


def test_rows_that_a_transform_spoils_and_markers_that_look_like_ids_keep_their_place():
    base = 100 * np.exp(X.iloc[:12, :12])
    base.iloc[3, 2] = -1
    samples = pd.DataFrame({"place": np.random.default_rng(0).permutation(12)}, base.columns)
    options = {"markers": "place", "ops": "difference", "transform": "log2", "progress": False}
    with mstknn.cluster(base, samples, **options) as run:
        found = compare(base, samples, methods="none", **options)
        np.testing.assert_array_equal(found.labels["EM-MSTkNN"], run.labels)
        assert pickle.loads(pickle.dumps(found)).names.of(np.arange(2)) == run.names([0, 1])


def test_the_modules_are_found_on_the_scale_that_was_stated():
    """Whichever scale these values were judged to have, one of the two would go wrong."""
    base = np.exp(3 * X)
    base /= base.to_numpy().max() / 30
    for scale in "linear", "log2":
        with mstknn.cluster(base, scale=scale, progress=False) as run:
            found = compare(base, scale=scale, **QUICK)
            np.testing.assert_array_equal(found.labels["EM-MSTkNN modules"], run.modules)


def test_each_fork_gives_the_labels_of_the_plain_call():
    pytest.importorskip("minisom"), pytest.importorskip("igraph")
    sets = {name: list(genes.index) for name, genes in TRUTH[TRUTH >= 0].groupby(TRUTH)}
    found = compare(X, centres="3,120", grids="2x2", gene_sets=sets, seed=4, progress=False)
    np.testing.assert_array_equal(found.labels["k-means, k=3"], kmeans(X, 3, seed=4))
    np.testing.assert_array_equal(found.labels["SOM, 2x2"], som(X, (2, 2), seed=4))
    table = found.table.set_index("method")
    assert table["note"]["k-means, k=120"] == "skipped: there are only 85 rows"
    assert table["agreement"][["Leiden", "HDBSCAN", "CLICK"]].tolist() == [1, 1, 1]
    assert table["agreement"]["EM-MSTkNN"] < 0.9
    assert 0.15 < table["agreement_shuffled"]["CLICK"] < 0.4  # Random thirds share about a fifth.
    assert table["unclustered"]["HDBSCAN"] > table["unclustered"]["Leiden"] == 0
    assert found.findings()[0].startswith("Closest to 3 gene sets: ")


def test_a_cluster_of_pairs_holds_the_genes_of_both_rows():
    probes = [f"{number}_at" for number in range(10)]
    annotation = pd.DataFrame({"probe": probes, "symbol": list("ABCDEFGHIJ")})
    with mstknn.cluster(
        (100 * np.exp(X[:10])).set_axis(probes), ops="ratio", progress=False
    ) as run:
        labels = np.full(run.n_nodes, -1)
        labels[[run.id_of(name) for name in ("0_at/1_at", "2_at/3_at", "9_at")]] = 0
        sets = {"half": list("ABCDE"), "rest": list("FGHIJ")}
        found = compare(
            run, labels={"mine": labels}, gene_sets=sets, annotation=annotation, **QUICK
        )
    recovery, relevance = (4 / 6 + 1 / 9) / 2, 4 / 6
    expected = 2 / (1 / recovery + 1 / relevance)
    assert found.table.set_index("method")["agreement"]["mine"] == pytest.approx(expected)


def test_without_minisom_the_others_run_and_the_page_says_so(store, monkeypatch, tmp_path, tab):
    monkeypatch.setitem(sys.modules, "minisom", None)
    own = {"<b>mine</b>": np.arange(85) % 4}
    found = compare(store, methods="som,click", grids="2x2", labels=own, truth=TRUTH.to_numpy())
    table = found.table.set_index("method")
    assert set(table.index[:2]) == {"CLICK", "EM-MSTkNN modules"}
    assert list(table.index[2:]) == ["EM-MSTkNN", "<b>mine</b>", "SOM, 2x2"]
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
    assert "Closest to the known labels of 85 rows: EM-MSTkNN modules and CLICK," in tab.inner_text(
        "#findings"
    )
    assert "SOM, 2x2 has no result" in tab.inner_text("#findings")
    assert "<b>mine</b>" in tab.inner_text("table")
    assert (tmp_path / "comparison.tsv").read_text().startswith("method\tclusters\t")
    assert "\n'=1+1\t" in (tmp_path / "labels.tsv").read_text()


MISBEHAVING = """
import os, time
def sleeps(rows, update): time.sleep(99)
def grows(rows, update): held = b"x" * 2**28; time.sleep(99)
def crawls(rows, update): update(0), time.sleep(0.2), update(1e-9), time.sleep(99)
def raises(rows, update): print("noise"), 1 / 0
def dies(rows, update): os.kill(os.getpid(), 9)
"""


def test_a_method_is_stopped_leaves_nothing_and_harms_no_other(monkeypatch, tmp_path, store):
    (tmp_path / "misbehaving.py").write_text(MISBEHAVING)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("mstknn.compare.limits.LEAST_SECONDS_TO_JUDGE", 0)
    misbehaving = importlib.import_module("misbehaving")
    problems = {
        "sleeps": "stopped at the time limit of 1.5 s",
        "grows": "stopped at the memory limit of 200MiB",
        "crawls": "days, and the time limit is 1.5 s",
        "raises": "failed: ZeroDivisionError: division by zero",
        "dies": "failed: exit status -9",
    }
    lined_up = [Method(name, getattr(misbehaving, name)) for name in problems]
    lined_up.append(Method("CLICK", mstknn.compare.click))
    monkeypatch.setattr("mstknn.compare.run.lined_up", lambda *_: lined_up)
    before = set(psutil.Process().children())
    found = compare(store, time_limit=1.5, memory="200MiB", progress=False)
    notes = found.table.set_index("method")["note"]
    assert [name for name, problem in problems.items() if problem not in notes[name]] == []
    assert "CLICK" in found.labels
    assert set(psutil.Process().children()) <= before


def test_the_end_is_foreseen_from_the_pace():
    assert foreseen_end((10, 0.1), (11, 0.15)) == foreseen_end((10, 0.1), (20, 0.1)) == 0
    assert foreseen_end((10, 0.1), (14, 0.2)) == pytest.approx(14 + 32)


def test_a_method_ends_when_its_parent_is_killed(tmp_path):
    (tmp_path / "waiting.py").write_text(
        "import time\n"
        "def waits(rows, update): time.sleep(99)\n"
        "def report(share): print(flush=True), time.sleep(99)\n"
    )
    code = (
        "import sys; sys.path.append('.')\n"
        "import waiting; from mstknn.compare.limits import Limits, Method, Runner\n"
        "Runner(Limits(99, 2**40), 1, int).run(Method('', waiting.waits), waiting.report)"
    )
    with subprocess.Popen(
        [sys.executable, "-c", code], cwd=tmp_path, stdout=subprocess.PIPE
    ) as parent:
        parent.stdout.readline()
        started = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()
    _, left = psutil.wait_procs(started, 5)
    assert len(started) == 2
    assert [process for process in left if process.status() != psutil.STATUS_ZOMBIE] == []


def test_the_command_shows_what_was_stopped(store, mstknn_command):
    status, printed, _ = mstknn_command(
        "compare", store, "--methods", "click,classic", "--memory", "10KiB", "--labels", store
    )
    assert status == 0
    assert "CLICK has no result (stopped: would need 1MiB" in printed
    assert "classic MSTkNN has no result (stopped at the memory limit" in printed
    lines = [line.split() for line in printed.splitlines()]
    ours, given = (
        w[1:7] for w in lines if w[:1] in (["EM-MSTkNN"], [store.name]) and w[1].isdigit()
    )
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
    base = (100 * np.exp(X.iloc[:6])).set_axis(["=A", *"BCDEF"])
    with mstknn.cluster(base, ops="all", progress=False) as run:
        series = pd.Series(run.labels, run.names(range(run.n_nodes)))[::-1]
        exported = mstknn.export(run, tmp_path / "clusters.csv")
        given = [exported, series, series.to_dict(), series.to_frame(), run]
        assert compare(run, labels=given, truth=run, **QUICK).table["ARI"][:6].tolist() == [1] * 6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": "dbscan"}, "`methods` cannot be 'dbscan'"),
        ({"grids": "25"}, "like 2x5"),
        ({"centres": "5,x"}, "`centres` must be a whole number"),
        ({"homogeneity": 70}, "`homogeneity` must be"),
        ({"time_limit": 0}, "`time_limit` must be"),
        ({"ops": "ratio"}, "settles `ops`"),
        ({"signed": True}, "settles `signed`"),
        ({"top": 10}, "settles `top`"),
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
    """Without the other methods, which take seconds."""
    monkeypatch.setattr("mstknn.compare.run.lined_up", lambda *_: [])
    assert "Closest to the known labels" in examples("docs/clusters.md#Comparing methods").printed
