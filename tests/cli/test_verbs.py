"""The command line, as a user meets it."""

import os
import re
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

import generated
import mstknn


@pytest.fixture
def shell(tmp_path, monkeypatch, mstknn_command):
    """Runs a command beside a small study. Returns its status, output and messages."""
    monkeypatch.chdir(tmp_path)
    generated.study_files(tmp_path)
    return lambda command: mstknn_command(*command.split())


MAIN = "cluster expression.tsv --samples samples.tsv --markers score,group --ops all"


def test_cluster_info_recut_and_export(shell, tmp_path):
    status, printed, notes = shell(f"{MAIN} --metric pearson --signed --q 5 -o a.h5")
    assert status == 0
    assert "Memory" in notes
    assert "Memory" not in printed
    options = {"markers": ["score", "group"], "ops": "all", "metric": "pearson", "signed": True}
    with mstknn.open("a.h5") as run, mstknn.cluster(*generated.study(), q=5, **options) as expected:
        generated.assert_same_run(run, expected)
        for marker in run.markers:
            ranked, own = printed.split(f"Most correlated with {marker}")[1].split("Cluster ")[:2]
            assert run.top(marker).name[0] in ranked.splitlines()[2]
            assert all(name in own for name in run.cluster_of(marker, 10).name)

    assert printed.startswith(shell("info a.h5")[1])
    assert "min_size=40" in shell("recut a.h5 --min-size 40 -o b.h5")[1]
    assert shell("export b.h5 --cluster-of score -o b.tsv")[0] == 0
    with mstknn.open("b.h5") as run:
        assert (
            len((tmp_path / "b.tsv").read_text().splitlines())
            == 1 + len(run.cluster_of("score"))
            > 40
        )


def test_no_verb_replaces_what_a_store_was_made_from(shell, tmp_path, monkeypatch):
    assert shell("demo -o study")[0] == 0
    assert shell("export study/run.h5 --table profiles -o profiles.tsv")[0] == 0
    assert shell("cluster study/expression.tsv --top 20 -o genes.h5")[0] == 0
    assert shell("cluster profiles.tsv -o profiles.h5")[0] == 0
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "elsewhere")
    (tmp_path / "profiles.h5").rename("profiles.h5")
    for command, words in [
        ("export profiles.h5 --table profiles -o ../profiles.tsv", "is an input"),
        ("export ../genes.h5 -o ../study/expression.tsv", "is an input"),
        ("report ../genes.h5 -o ../study", "this job reads"),
    ]:
        status, _, message = shell(f"{command} --force")
        assert (status, words in message) == (2, True), message


def test_dry_run(shell):
    status, printed, _ = shell(f"{MAIN} --dry-run")
    assert (status, printed.split()[:2]) == (0, ["Nodes", "1,130"])
    assert sorted(os.listdir()) == ["expression.tsv", "samples.tsv"]


def test_demo_keeps_its_files_on_request(shell):
    status, printed, _ = shell("demo -o kept")
    assert status == 0
    assert "Found 5 of the 5 planted ratios in the top 5.\n" in printed
    assert printed.endswith("report.html\n")
    assert sorted(os.listdir("kept")) == [
        "expression.tsv",
        "mstknn-manifest.json",
        "report",
        "run.h5",
        "samples.tsv",
    ]
    assert pd.read_table("kept/report/summary.tsv").significant.item() >= 5
    assert shell("demo -o kept")[0] == 2


def test_the_demo_shows_twelve_modules_of_genes_and_one_of_pairs(shell):
    printed = shell("demo")[1]
    assert re.search(r"Modules   12 of rows, .*, and 1 of pairs\n", printed)
    of_rows, of_pairs = re.findall(r"Modules of \w+\n(.*?)\n\n", printed, re.DOTALL)
    assert (of_rows.count("\n"), of_pairs.count("\n")) == (12, 1)
    assert "Found 12 of the 12 planted modules" in printed


def test_recut_refuses_more_modules_than_the_rows_make(shell, tmp_path):
    assert shell("cluster expression.tsv")[0] == 0
    status, _, message = shell("recut run.h5 --modules 500 -o many.h5")
    assert (status, "Lower --modules" in message) == (2, True)
    assert not list(tmp_path.glob("many*"))


def test_doctor_checks_every_kernel_and_fails_on_a_wrong_one(shell, monkeypatch):
    status, printed, _ = shell("doctor")
    assert status == 0
    assert all(f"Check   cpu ({kernel}," in printed for kernel in mstknn._core.kernels())
    assert "GPU" in printed

    search = mstknn._core.search_pair
    monkeypatch.setattr("mstknn._core.search_pair", lambda *a: search(*a[:4], False, *a[5:]))
    status, printed, _ = shell("doctor")
    assert status == 1
    assert "FAILED" in printed


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("cluster two.csv", ["two.csv", "3"]),
        ("cluster text.csv", ["text.csv", "g2", "oops"]),
        ("cluster absent.tsv", ["absent.tsv"]),
        ("cluster expression.tsv --samples samples.tsv --markers age", ["age", "score"]),
        (
            "cluster expression.tsv --samples strangers.csv --markers score",
            ["strangers.csv", "x1", "s0"],
        ),
        ("cluster expression.tsv -o two.csv", ["two.csv", "not an mstknn store"]),
        ("cluster expression.tsv --memory 10MiB", ["--memory"]),
        ("info expression.tsv", ["expression.tsv", "not an mstknn store"]),
        ("recut expression.tsv -o x.h5", ["not an mstknn store"]),
    ],
)
def test_a_mistake_is_status_2_with_one_message_and_no_change(shell, tmp_path, command, words):
    (tmp_path / "two.csv").write_text("gene,a,b\ng1,1,2\ng2,4,3\ng3,5,7\n")
    (tmp_path / "text.csv").write_text("gene,a,b,c\ng1,1,2,3\ng2,4,oops,1\ng3,5,7,2\n")
    (tmp_path / "strangers.csv").write_text("sample,score\nx1,1\nx2,2\nx3,3\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, printed, message = shell(command)
    assert (status, printed) == (2, "")
    assert message.splitlines()[-1].startswith("Error: ")
    assert all(word in message for word in words), message
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("arguments", [["--help"], ["--version"], ["screen", "--help"]])
def test_help_loads_no_library_of_numbers_or_of_the_network(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "mstknn", *arguments]
    timings = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = set(re.findall(r"\| +([\w.]+)$", timings, re.MULTILINE))
    assert "typer" in loaded
    assert not loaded & {"numpy", "h5py", "ssl", "urllib.request"}


def test_ctrl_c_stops_a_search_that_would_take_minutes(tmp_path):
    generated.study_files(tmp_path, rows=1000, samples=60)
    command = [sys.executable, "-m", "mstknn", "cluster", "expression.tsv", "--ops", "sum"]
    command += ["--device", "cpu", "--threads", "1"]
    environment = os.environ | {"MSTKNN_KERNEL": "portable"}
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        env=environment,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        while not list(tmp_path.rglob("partition")) and process.poll() is None:
            time.sleep(0.05)
        time.sleep(2.5)
        process.send_signal(signal.SIGINT)
        try:
            assert process.wait(20) == 130
        finally:
            process.kill()
        assert b"Traceback" not in process.stderr.read()
    assert sorted(os.listdir(tmp_path)) == [
        "expression.tsv",
        "run.h5.mstknn-scratch",
        "samples.tsv",
    ]


def test_screen_writes_tables_and_a_list_that_remembers_its_samples(shell, tmp_path):
    expression, samples = generated.study(samples=20)
    expression.index = ["=1+1", "a,b", "#c d", *expression.index[3:]]
    expression.to_csv("expression.tsv", sep="\t")
    samples.assign(cohort=["old"] * 10 + ["new"] * 10).to_csv("samples.tsv", sep="\t")
    command = "screen expression.tsv --samples samples.tsv --markers score,group"
    status, printed, _ = shell(f"{command} --where cohort=old -o found")
    assert status == 0
    assert all(words in printed for words in ("|rho| =", "Balanced accuracy", "other columns"))

    options = {"markers": ["score", "group"], "where": "cohort=old"}
    expected = mstknn.screen("expression.tsv", "samples.tsv", **options)
    written = pd.read_csv("found/hits.tsv", sep="\t")
    assert written.name.str.removeprefix("'").tolist() == expected.name.tolist()
    assert written.name.str.startswith("'=1+1").any()
    assert written.q.tolist() == pytest.approx(expected.q.tolist(), rel=1e-5)
    assert pd.read_csv("found/summary.tsv", sep="\t").samples.tolist() == [10, 10]
    assert shell(f"{command} -o found")[0] == 2
    summary = pd.read_csv("found/summary.tsv", sep="\t")
    assert {"chance_threshold", "significant", "withheld"} <= set(summary)
    page = (tmp_path / "found/report.html").read_text()
    assert "score-null.svg" in page
    assert "cluster" not in page

    listed = "--features found/features.txt"
    assert "Nodes   24 (24 rows)" in shell(f"cluster expression.tsv {listed} --dry-run")[1]
    assert "10 of these samples also chose" in shell(f"{command} {listed}")[1]
    assert "Not tested" not in shell(f"{command} {listed} --where cohort=new")[1]
