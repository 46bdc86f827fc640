"""The benchmarks and checks, which no other test runs, keep up with the verbs and the tests."""

from importlib import import_module
from pathlib import Path

from mstknn.cli import VERBS

ROOT = Path(__file__).parents[1]


def test_every_verb_is_timed(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "bench")
    timed = {job.verb for job in import_module("everything").JOBS.values()}
    assert {verb for group in VERBS.values() for verb in group} - timed == {"fetch"}


def test_the_tests_that_the_sanitizers_run_exist(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "checks")
    paths = [test.partition("::")[0] for test in import_module("sanitize").TESTS]
    assert [path for path in paths if not (ROOT / path).exists()] == []
