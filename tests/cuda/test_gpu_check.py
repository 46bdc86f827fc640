"""How checks/gpu.py judges what it finds. Its steps themselves need a GPU."""

import importlib
import sys
from pathlib import Path

import pytest


@pytest.fixture
def script(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "checks")
    module = importlib.import_module("gpu")
    monkeypatch.setattr(module, "WORK", tmp_path)
    return module


def test_it_fails_without_a_gpu(script, monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert script.main([]) == 1
    assert "No GPU" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("status", "output", "verdict"),
    [
        (0, "========= ERROR SUMMARY: 0 errors", "passed"),
        (9, "========= Invalid __global__ write of size 4 bytes", "FAILED"),
        (9, "========= Error: Device not supported. Please refer to", "not run"),
        (1, "E  RuntimeError: failed to initialize something else", "FAILED"),
    ],
)
def test_a_sanitizer_that_refuses_the_device_has_not_run(script, status, output, verdict):
    assert script.sanitizer_verdict(script.Outcome(status, output, 1)).startswith(verdict)


def test_a_failed_test_does_not_cancel_the_timings(script, monkeypatch, tmp_path):
    out, tables = tmp_path / "out", []

    def run(check, name, command, most_seconds):
        tables.append((out / "first.md").read_text())
        return script.Outcome(int(name == "tests"), '{"seconds": 1.5, "stages": {"cut": 2}}', 1)

    monkeypatch.setattr(script, "cards", lambda: [["card", "9.0", "1"]])
    monkeypatch.setattr(script.Check, "run", run)
    assert script.main(["--out", str(out)]) == 1
    assert "| GPU tests | FAILED" in tables[-1]
    assert "| D, cuda | graph 1.50 s; cut 2.00 |" in tables[-1]


def test_a_step_is_stopped_at_the_deadline(script, monkeypatch, tmp_path):
    monkeypatch.setattr(script, "TOTAL_SECONDS", 0.2)
    outcome = script.Check(tmp_path, "first").run(
        "slow", [sys.executable, "-c", "import time; time.sleep(30)"], 60
    )
    assert outcome.verdict == "FAILED: out of time"
    assert outcome.seconds < 10
