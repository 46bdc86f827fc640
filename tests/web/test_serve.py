"""The web page, on a server that these tests start on loopback."""

import http.client
import io
import json
import re
import socket
from concurrent.futures import CancelledError
from threading import Event
from xml.etree import ElementTree

import pandas as pd
import pytest

from mstknn import InputError
from mstknn.subpathways.extraction import extract
from mstknn.subpathways.generated import example
from mstknn.subpathways.settings import Query
from mstknn.web import workbench
from mstknn.web.workbench import Workbench

server = pytest.importorskip("mstknn.web.server")
EXAMPLE = example()
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def bench():
    contrasts = {name: c.rename({"G0152": MARKUP}) for name, c in EXAMPLE.contrasts.items()}
    pathways = EXAMPLE.pathways.replace("G0152", MARKUP)
    return Workbench(contrasts, pathways, gene_sets=EXAMPLE.gene_sets, permutations=499)


@pytest.fixture(scope="module")
def port(bench):
    listener = server.listen(0)
    host, port = listener.getsockname()
    assert host == "127.0.0.1"
    with server.serving(bench, listener):
        yield port


def fetch(port, path="/", body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", port)
    headers["Content-Type"] = "application/json"
    connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
    with connection.getresponse() as response:
        text = response.read().decode()
    connection.close()
    return response.status, text


def test_only_requests_addressed_to_this_computer_are_answered(port):
    for path in "/", "/_dash-layout", "/assets/page.css":
        assert fetch(port, path)[0] == fetch(port, path, Host="localhost:9000")[0] == 200
        for host in "other.test", f"localhost.other.test:{port}", "localhost:1@other.test", "":
            assert fetch(port, path, Host=host)[0] == 403
        assert fetch(port, path, Origin="http://other.test")[0] == 403


def test_the_page_is_local_and_not_in_debug_mode(port):
    page = fetch(port)[1]
    assert all(link.startswith("/") for link in re.findall(r'(?:src|href)="(.*?)"', page))
    config = json.loads(re.search(r'id="_dash-config".*?>(.*?)</script>', page)[1])
    assert not config["ui"]
    assert "hot_reload" not in config


def test_a_request_cannot_name_a_file(port, tmp_path):
    EXAMPLE.contrasts["tumour"].to_csv(file := tmp_path / "unloaded.csv")
    request = {
        "output": "..nodes.rowData...about.children..",
        "outputs": [
            {"id": "nodes", "property": "rowData"},
            {"id": "about", "property": "children"},
        ],
    }
    for name, status in ("tumour", 200), (str(file), 400):
        request["inputs"] = [{"id": "contrast", "property": "value", "value": name}]
        assert fetch(port, "/_dash-update-component", request)[0] == status
    assert fetch(port, "/assets/../server.py")[0] == 404


def test_answers_are_remembered(bench, monkeypatch):
    monkeypatch.setattr(workbench, "REMEMBERED", 2)
    first, second = (bench.ask("tumour", Query([node])) for node in ("G0001", "G0002"))
    assert first.result.result().structures["root"][0] == "G0001"
    assert bench.ask("tumour", Query(["G0001"])) is first
    bench.ask("tumour", Query(["G0003"]))
    assert bench.ask("tumour", Query(["G0001"])) is first
    assert bench.ask("tumour", Query(["G0002"])) is not second
    with pytest.raises(InputError, match="no node called NOPE"):
        bench.ask("tumour", Query(["NOPE"])).result.result()


def test_preparing_calibrates_every_choice_and_closing_stops_work(monkeypatch):
    own = Workbench({"a": EXAMPLE.contrasts["noise"]}, EXAMPLE.pathways, permutations=99)
    own.prepare().result()
    assert len(own.contrasts["a"].calibrations) == 4  # 99 shuffles cannot reach 0.01.

    def endless(perturbation, query, threads, update):
        while not Event().wait(0.01):
            update(0.5)

    monkeypatch.setattr(workbench, "extract", endless)
    job = own.ask("a", Query())
    own.close()
    with pytest.raises(CancelledError):
        job.result.result()


def test_the_demo_serves_until_interrupted(mstknn_command, monkeypatch, capsys):
    layouts = []

    def visit_and_interrupt(_):
        address = re.search(r"http://127\.0\.0\.1:(\d+)/", capsys.readouterr().out)
        layouts.append(fetch(int(address[1]), "/_dash-layout")[1])
        raise KeyboardInterrupt

    monkeypatch.setattr("mstknn.cli.serve.sleep", visit_and_interrupt)
    assert mstknn_command("serve", "--demo", "--port", 0, "--permutations", 49)[0] == 0
    assert '["tumour","treated","noise"]' in layouts[0]


def test_mistakes(mstknn_command):
    assert "try mstknn serve --demo" in mstknn_command("serve", "--port", 0)[2]
    assert "brings its own data" in mstknn_command("serve", "--demo", "a.csv")[2]
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, error = mstknn_command("serve", "--demo", "--port", taken.getsockname()[1])
    assert (status, "Give another --port" in error) == (2, True)


def test_a_browser_goes_from_the_contrast_to_the_downloads(tab, port, bench, monkeypatch):
    from playwright.sync_api import expect

    def shows(selector, text):
        expect(tab.locator(selector)).to_contain_text(text, timeout=20_000)

    def downloaded(button):
        with tab.expect_download() as download:
            tab.click(button)
        return download.value.path().read_text()

    def held_back(perturbation, query, threads, update):
        update(0.25)
        release.wait(30)
        return extract(perturbation, query, threads)

    release = Event()
    monkeypatch.setattr(workbench, "extract", held_back)
    tab.goto(f"http://127.0.0.1:{port}/")
    tab.click("#contrast")
    tab.get_by_role("option", name="treated").click()
    shows('#nodes [row-index="0"]', "G0160")
    tab.locator("#nodes .ag-floating-filter input").first.fill("G0151")
    tab.locator('#nodes [row-id="G0151"] input').check()
    shows("#chosen", "Ticked: G0151")

    tab.fill("#min_size", "few")
    tab.click("#run")
    shows("#error", "must be a whole number")
    tab.fill("#min_size", "6")
    tab.locator("#filter").get_by_text("none").click()
    expect(tab.locator("#max_p")).to_have_value("1", timeout=20_000)
    tab.click("#run")
    tab.wait_for_selector('#progress[value="0.250"]')
    shows("#status", "Searching")
    tab.wait_for_event("request", lambda sent: "poll.n_intervals" in (sent.post_data or ""))
    release.set()
    expected = extract(
        bench.contrasts["treated"], Query(["G0151"], min_size=6, filter="none")
    ).structures
    shows("#status", f"Found {len(expected)} structures")
    shows("#opened", "S1 is an inhibited")

    tab.locator("#structures .ag-floating-filter input").first.fill("subgraph")
    expect(tab.locator("#structures .ag-row")).to_have_count(1, timeout=20_000)
    tab.locator('#structures [col-id="type"]', has_text="subgraph").click()
    subgraph = expected[expected["type"] == "subgraph"].iloc[0]
    shows("#opened", f"subgraph of {subgraph['size']} nodes (G0151, {MARKUP}")
    shows("#terms", "Repair")
    drawn = "document.getElementById('network')._cyreg.cy"
    tab.wait_for_function(f"() => {drawn}.edges().length == {subgraph['edges']}")
    for _ in range(20):  # The drawing may still be moving into place.
        root = tab.evaluate(f"() => {drawn}.$('[?root]').renderedPosition()")
        tab.locator("#network").click(position=root)
        tab.wait_for_timeout(300)
        if "G0151" in tab.inner_text("#node"):
            break
    shows("#node", "G0151: log2 fold change -")

    table = pd.read_csv(io.StringIO(downloaded("#tsv")), sep="\t")
    assert table["nodes"].tolist() == expected["nodes"].tolist()
    nodes = ElementTree.fromstring(downloaded("#xgmml")).findall("{*}node")
    assert ", ".join(node.get("label") for node in nodes) == subgraph["nodes"]
    assert "Repair\tgene sets" in downloaded("#terms-tsv")

    tab.click("#contrast")
    tab.get_by_role("option", name="noise").click()
    shows("#opened", "Click a structure")
    tab.click("#run")  # The ticks stay, so that contrasts can be compared.
    shows("#status", "Skipped, for a p above 0.05 or for having no edge: G0151")
    tab.click("#clear")
    shows("#chosen", "None is ticked")
    expect(tab.locator("#tsv")).to_be_disabled()
