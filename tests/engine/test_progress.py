import io
import time
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest

import mstknn
from mstknn._support import progress


def watch(monkeypatch, share, awaited, terminal, visible=True):
    """What a stage shows, once it holds the awaited text."""
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr(progress, "LOG_SECONDS", (0.01, 0.01))
    monkeypatch.setattr(progress, "BAR_DELAY_SECONDS", 0)
    monitor, deadline = progress.Monitor(visible), time.monotonic() + (20 if visible else 0.1)
    with monitor.stage("search") as update:
        update(share)
        while awaited not in stream.getvalue() and time.monotonic() < deadline:
            time.sleep(0.01)
    assert monitor.seconds["search"] > 0
    return stream.getvalue()


def test_a_log_file_gets_a_line_now_and_then(monkeypatch):
    assert "search: 25%, about 0:00:0" in watch(monkeypatch, 0.25, "%", terminal=False)


def test_a_stage_that_reports_nothing_still_shows(monkeypatch):
    assert "search: 0:00:0" in watch(monkeypatch, 0, "so far", terminal=False)


def test_a_terminal_gets_a_bar(monkeypatch):
    shown = watch(monkeypatch, 0.5, "50%", terminal=True)
    assert all(text in shown for text in ("search", "50%", "left"))


def test_silence(monkeypatch):
    assert watch(monkeypatch, 0.5, "50%", terminal=True, visible=False) == ""


def test_ordering_one_block_reports_as_it_goes(monkeypatch):
    shares = []
    monkeypatch.setattr(
        progress._Display, "update", lambda self, s: self.stage == "order" and shares.append(s)
    )
    mstknn.knn_graph(np.random.default_rng(0).normal(size=(500, 9)))
    assert shares == sorted(shares)
    assert np.diff([0, *shares, 1]).max() < 0.4


@pytest.mark.parametrize("seconds", [2, 20, 200, 20_000])
@pytest.mark.parametrize("cost", [0.001, 0.05, 1])
def test_checkpoints_are_frequent_and_cheap(seconds, cost, monkeypatch):
    clock = SimpleNamespace(now=0.0, time=lambda: clock.now)
    monkeypatch.setattr(progress, "time", clock)
    timer, saved = progress.CheckpointTimer(int(cost * 1e9)), [0.0]
    while clock.now < seconds:
        clock.now += 0.25
        if timer.due():
            with timer.saving():
                clock.now += cost
            saved.append(clock.now)
    assert (len(saved) - 1) * cost < 0.03 * seconds
    most_lost = max(b - a for a, b in pairwise([*saved, seconds]))
    assert most_lost <= max(min(60, seconds / 5), 3, 40 * cost) + cost + 0.25
