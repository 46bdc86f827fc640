"""`fetch`, against a loopback server with GEO's layout."""

import gzip
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from mstknn import InputError
from mstknn.io import load
from mstknn.io.expression.fetch import fetch_series

ONE = "/geo/series/GSE1nnn/GSE1297/matrix/"
SEVERAL = "/geo/series/GSEnnn/GSE5/matrix/"
MATRIX = ONE + "GSE1297_series_matrix.txt.gz"
QUERY = "/geo/query/acc.cgi?targ=self&acc={}&form=text&view=data"
PLATFORM = b"^PLATFORM = x\n!platform_table_begin\nID\tSymbol\np1\tTP53\n!platform_table_end\n"


def series(platform):
    return gzip.compress(
        f'!Series_title\t"x"\n!Sample_platform_id\t"{platform}"\n!series_matrix_table_begin\n'
        "ID_REF\tGSM1\tGSM2\tGSM3\np1\t1\t2\t3\n!series_matrix_table_end\n".encode()
    )


def index(*names):
    return "".join(f'<a href="{name}">{name[:20]}..</a>' for name in names).encode()


FILES = {
    ONE: index("GSE1297_series_matrix.txt.gz"),
    MATRIX: series("GPL96"),
    SEVERAL: index("GSE5-GPL1261_series_matrix.txt.gz", "GSE5-GPL7_series_matrix.txt.gz"),
    SEVERAL + "GSE5-GPL1261_series_matrix.txt.gz": series("GPL1261"),
    SEVERAL + "GSE5-GPL7_series_matrix.txt.gz": series("GPL7"),
    "/geo/platforms/GPLnnn/GPL96/annot/GPL96.annot.gz": gzip.compress(PLATFORM),
    QUERY.format("GPL1261"): PLATFORM,
    "/geo/series/GSEnnn/GSE6/matrix/": index("GSE6_series_matrix.txt.gz"),
    "/geo/series/GSEnnn/GSE6/matrix/GSE6_series_matrix.txt.gz": series("GPL8"),
    QUERY.format("GPL8"): b"<!doctype html><title>Checking your browser</title>",
    QUERY.format("GPL7"): b"^PLATFORM = GPL7\n",
}


class Geo(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        faults = self.server.faults
        fault = faults.pop(0) if faults and self.path == MATRIX else None
        if self.path not in FILES or fault == "busy":
            self.send_error(503 if fault else 404)
            return
        body = FILES[self.path]
        self.send_response(200)
        if fault != "cut, of no stated length":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:-20] if fault else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr("pooch.core.time.sleep", lambda seconds: None)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Geo) as server:
        server.requests, server.faults = [], []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_the_command_prints_files_that_load(server, tmp_path, mstknn_command):
    _, printed, _ = mstknn_command("fetch", "gse1297", "--cache", tmp_path, "--mirror", server.url)
    platform, expression, annotation = printed.splitlines()[1].split("\t")
    assert platform == "GPL96"
    assert load(expression, annotation=annotation).feature_names == ["TP53.p1"]


def test_several_platforms_without_annot_files_are_fetched_once(server, tmp_path):
    array, sequencer = parts = fetch_series("GSE5", tmp_path, mirror=server.url)
    assert (array.platform, sequencer.platform, sequencer.annotation) == ("GPL1261", "GPL7", None)
    assert load(array.expression, annotation=array.annotation).feature_names == ["TP53.p1"]
    server.requests.clear()
    assert fetch_series("GSE5", tmp_path, mirror=server.url) == parts
    assert server.requests == []


@pytest.mark.parametrize(("accession", "message"), [("GSE9", "no series"), ("GPL96", "not a GEO")])
def test_unknown_accession(server, tmp_path, accession, message):
    with pytest.raises(InputError, match=message):
        fetch_series(accession, tmp_path, mirror=server.url)
    assert list(tmp_path.iterdir()) == []


def test_a_series_is_fetched_though_its_annotation_cannot_be_had(server, tmp_path, caplog):
    (part,) = fetch_series("GSE6", tmp_path, mirror=server.url)
    assert (load(part.expression).feature_names, part.annotation) == (["p1"], None)
    assert "annotation of GPL8 could not be had" in caplog.text
    assert not list(tmp_path.glob("GPL8*"))
    (tmp_path / "GPL8.soft").write_bytes(PLATFORM)  # As the note advises.
    assert fetch_series("GSE6", tmp_path, mirror=server.url)[0].annotation.name == "GPL8.soft"


def test_broken_downloads_are_retried_and_never_kept(server, tmp_path):
    server.faults += ["cut"] * 4 + ["busy", "cut", "cut, of no stated length"]
    with pytest.raises(InputError, match="Could not download"):
        fetch_series("GSE1297", tmp_path, mirror=server.url)
    assert [path.name for path in tmp_path.iterdir()] == ["GSE1297.index"]
    (part,) = fetch_series("GSE1297", tmp_path, mirror=server.url)
    assert part.expression.read_bytes() == FILES[MATRIX]
    assert server.requests.count(MATRIX) == 8


def test_fetched_files_get_the_usual_permissions(server, tmp_path):
    before = os.umask(0o027)
    try:
        fetch_series("GSE1297", tmp_path, mirror=server.url)
    finally:
        os.umask(before)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o640}


@pytest.mark.parametrize("name", ["GSE1297.index", "GSE1297_series_matrix.txt.gz"])
def test_a_file_that_was_in_the_cache_is_never_deleted(server, tmp_path, name):
    (tmp_path / name).write_bytes(mine := gzip.compress(b"my notes"))
    with pytest.raises(InputError, match=r"Move .* away"):
        fetch_series("GSE1297", tmp_path, mirror=server.url)
    assert (tmp_path / name).read_bytes() == mine
