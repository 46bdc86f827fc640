import io

from mstknn._support import progress


def watch(monkeypatch, terminal, visible=True):
    stream, clock = io.StringIO(), iter([0, 10, 40, 50, 80])
    stream.isatty = lambda: terminal
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr(progress, "time", type("Clock", (), {"perf_counter": clock.__next__}))
    monitor = progress.Monitor(visible)
    with monitor.stage("search") as update:
        for share in 0.1, 0.25, 0.5:
            update(share)
    assert monitor.seconds == {"search": 80}
    return stream.getvalue()


def test_a_log_file_gets_a_line_now_and_then(monkeypatch):
    assert watch(monkeypatch, terminal=False) == "search: 25%, about 0:02:00 left\n"


def test_a_terminal_gets_a_bar(monkeypatch):
    shown = watch(monkeypatch, terminal=True)
    assert all(text in shown for text in ("search", "50%", "left"))


def test_silence(monkeypatch):
    assert watch(monkeypatch, terminal=True, visible=False) == ""
