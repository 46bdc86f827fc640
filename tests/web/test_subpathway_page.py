"""The subpathway page, on a server that these tests start on loopback."""

import io
import json
import re
import socket
import urllib.request
from concurrent.futures import CancelledError
from contextlib import closing
from threading import Event
from xml.etree import ElementTree

import pandas as pd
import pytest

from mstknn import InputError
from mstknn.pages.tables import cell_text
from mstknn.subpathways import Query, example, extract
from mstknn.web.settings import ServeSettings
from mstknn.web.subpathways import workbench
from mstknn.web.subpathways.workbench import Workbench, for_page, query_in

create_app = pytest.importorskip("mstknn.web.subpathways.app").create_app
narrowed = pytest.importorskip("mstknn.web.subpathways.layout").narrowed
server = pytest.importorskip("mstknn.web.server")
EXAMPLE = example()
MARKUP = "<img src=x onerror=alert(1)>"
NETWORK = "document.getElementById('network')?._cyreg?.cy"


@pytest.fixture(scope="module")
def bench():
    contrasts = {name: c.rename({"G0152": MARKUP}) for name, c in EXAMPLE.contrasts.items()}
    pathways = EXAMPLE.pathways.replace("G0152", MARKUP)
    pathways.loc[(pathways["source"] == "G0155") & (pathways["target"] == "G0158"), "sign"] = 0
    settings = ServeSettings(
        contrasts=contrasts, pathways=pathways, gene_sets=EXAMPLE.gene_sets, permutations=499
    )
    with closing(Workbench(settings)) as own:
        yield own


@pytest.fixture(scope="module")
def app(bench):
    return create_app(bench)


def test_the_page_is_local_and_not_in_debug_mode(app):
    page = app.server.test_client().get("/").text
    assert all(link.startswith("/") for link in re.findall(r'(?:src|href)="(.*?)"', page))
    config = json.loads(re.search(r'id="_dash-config".*?>(.*?)</script>', page)[1])
    assert not config["ui"]
    assert "hot_reload" not in config


def test_errors_name_fields_by_their_labels_and_never_a_disabled_one():
    with pytest.raises(InputError) as raised:
        query_in("?contrast=a&pathway_p=some")
    assert for_page(str(raised.value)).startswith("“Pathway p up to” must be a number")
    assert query_in("?pathway_p=some&nodes=A%2CB&nodes=C&max_p=0,1")[1] == Query(
        ["A,B", "C"], max_p=0.1
    )
    assert for_page("Raise `permutations`.") == "Raise --permutations of mstknn serve."


def test_filters_and_sorting_apply_to_the_whole_table():
    table = pd.DataFrame({"nodes": ["A(1)", "a(1), B", "C", "A(1)"], "size": [5, 9, 9, 7]})
    filters = {
        "nodes": {"filterType": "text", "type": "contains", "filter": "a(1 "},
        "size": {"filterType": "number", "type": "greaterThanOrEqual", "filter": 6},
    }
    assert narrowed(table, filters, [{"colId": "size", "sort": "asc"}]).index.tolist() == [3, 1]


def test_the_filter_of_nodes_matches_a_gene_and_not_its_letters():
    table = pd.DataFrame({"nodes": ["PARP1, ARAF", "ESR1, AR", "AR", "RARA"]})
    filters = {"nodes": {"filterType": "text", "type": "contains", "filter": "ar"}}
    assert narrowed(table, filters, []).index.tolist() == [1, 2]
    assert narrowed(table[:0], filters, []).columns.tolist() == ["nodes"]


def test_a_request_cannot_name_a_file(app, tmp_path):
    client = app.server.test_client()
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
        assert client.post("/_dash-update-component", json=request).status_code == status
    assert client.get("/assets/../app.py").status_code == 404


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
    own = Workbench(ServeSettings(demo=True, permutations=99))
    assert own.contrasts["tumour"].contrast.why_untested is None  # The demo has p-values.
    own.prepare().result()
    assert len(own.contrasts["noise"].calibrations) == 4  # 99 shuffles cannot reach 0.01.

    def endless(perturbation, query, threads, update):
        while not Event().wait(0.01):
            update(0.5)

    monkeypatch.setattr(workbench, "extract", endless)
    job = own.ask("noise", Query())
    own.close()
    with pytest.raises(CancelledError):
        job.result.result()


def test_the_demo_serves_until_interrupted(mstknn_command, monkeypatch, capsys):
    pages = []

    def visit_and_interrupt(_):
        address = re.search(r"http://127\.0\.0\.1:\d+/\?token=\w{48}", capsys.readouterr().out)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address[0]) as page:
            pages.append(page.read().decode())
        raise KeyboardInterrupt

    monkeypatch.setattr("mstknn.cli.serve.sleep", visit_and_interrupt)
    assert mstknn_command("serve", "--demo", "--port", 0, "--permutations", 49)[0] == 0
    assert "<title>Perturbed subpathways" in pages[0]


def test_mistakes(mstknn_command):
    assert "try --demo" in mstknn_command("serve", "--port", 0)[2]
    assert "brings its own data" in mstknn_command("serve", "--demo", "a.csv")[2]
    with socket.create_server(("127.0.0.1", 0)) as taken:
        status, _, error = mstknn_command("serve", "--demo", "--port", taken.getsockname()[1])
    assert (status, "Give another --port" in error) == (2, True)


class Visit:
    """The steps of one visit, which share a page because loading it is the slow part."""

    def __init__(self, tab, bench):
        from playwright.sync_api import expect

        self.tab, self.bench = tab, bench
        self.expect = lambda selector: expect(tab.locator(selector))
        expect.set_options(timeout=20_000)

    def shows(self, selector, text):
        self.expect(selector).to_contain_text(text)

    def choose(self, contrast):
        self.tab.click("#contrast")
        self.tab.get_by_role("option", name=contrast).click()

    def downloaded(self, button):
        with self.tab.expect_download() as download:
            self.tab.click(button)
        return download.value.suggested_filename, download.value.path().read_text()

    def noise_is_not_significant(self):
        self.choose("noise")
        self.tab.click("#run")
        self.shows("#status", "Nothing is significant")

    def tab_key_passes_the_node_list(self):
        self.tab.focus("#find")
        for _ in range(3):
            self.tab.keyboard.press("Tab")
        self.expect("#nodes :focus").to_have_count(0)

    def filters_see_every_row_and_count(self):
        self.choose("treated")
        for name, text in ("pathway_p", "1"), ("min_size", "2"):
            self.tab.fill(f"#{name}", text)
        self.tab.locator("#node_p").get_by_text("0.1").click()
        self.tab.locator("#filter").get_by_text("raw p").click()
        self.expect("#max_p").to_have_value("1")
        self.tab.click("#run")
        query = Query(pathway_p=1, min_size=2, node_p=0.1, filter="none")
        every = extract(self.bench.contrasts["treated"], query).structures
        self.shows("#count", f"{len(every)} of {len(every)}")
        self.expect("#status").to_be_in_viewport(ratio=1)
        self.expect("#run").to_be_in_viewport(ratio=1)
        assert self.tab.locator('#structures [col-id="nodes"]').first.bounding_box()["width"] > 250
        shown = every["p"].map(cell_text)
        rounded_down = shown[shown.astype(float) < every["p"]].iloc[0]
        p_filter = self.tab.get_by_role("spinbutton", name="Combined p Filter Input")
        p_filter.fill(rounded_down)
        self.shows(
            "#count", f"{(shown.astype(float) <= float(rounded_down)).sum()} of {len(every)}"
        )
        p_filter.fill("")
        last = every["structure"].iloc[-1]
        self.tab.get_by_label("Id Filter Input").fill(last)
        self.shows("#count", f"1 of {len(every)}")
        self.shows("#structures .ag-pinned-left-cols-container", last)

    def a_change_marks_the_answer_and_an_error_names_its_field(self):
        self.expect("#stale").to_be_hidden()
        self.tab.fill("#pathway_p", "some")
        self.expect("#stale").to_be_visible()
        self.tab.click("#run")
        self.shows("#error", "“Pathway p up to” must be a number")
        self.tab.fill("#find", "g0151")
        self.shows("#found", "1 of 3")
        self.tab.locator('#nodes [row-id="G0151"] input').check()
        self.shows("#chosen", "Ticked: G0151")
        self.expect("#pathway_p").to_be_disabled()

    def a_search_shows_progress_and_clears_the_filters(self, monkeypatch):
        def held_back(perturbation, query, threads, update):
            update(0.25)
            release.wait(30)
            return extract(perturbation, query, threads)

        release = Event()
        monkeypatch.setattr(workbench, "extract", held_back)
        self.tab.fill("#min_size", "6")
        self.tab.click("#run")
        self.tab.wait_for_selector('#progress[value="0.250"]')
        self.tab.wait_for_event("request", lambda sent: "poll.n_int" in (sent.post_data or ""))
        release.set()
        query = Query(["G0151"], min_size=6, node_p=0.1, filter="none")
        self.found = extract(self.bench.contrasts["treated"], query).structures
        self.shows("#count", f"{len(self.found)} of {len(self.found)}")
        self.shows("#opened", f"of {self.found['size'][0]} nodes (G0151")  # A new S1.
        self.expect("#stale").to_be_hidden()

    def the_address_keeps_the_search(self):
        self.tab.reload()
        self.shows("#status", f"Found {len(self.found)} structures")
        self.shows("#settings", "Contrast: treated · Starting nodes: G0151 · Node p up to: 0.1")
        self.expect('#nodes [row-id="G0151"] input').to_be_checked()
        self.shows("#opened", "S1 is an inhibited")
        self.expect("#stale").to_be_hidden()

    def the_network_is_signed_and_leaves_the_wheel_alone(self):
        tab = self.tab
        tab.locator('#structures [col-id="type"]', has_text="subgraph").click()
        self.subgraph = self.found[self.found["type"] == "subgraph"].iloc[0]
        self.shows("#opened", f"subgraph of {self.subgraph['size']} nodes (G0151, {MARKUP}")
        self.shows("#terms", "Repair")
        tab.wait_for_function(f"() => {NETWORK}?.edges().length == {self.subgraph['edges']}")
        heads = f"{NETWORK}.edges().map((e) => [e.data('weight'), e.style('target-arrow-shape')])"
        assert {(0, "circle"), (1, "triangle")} <= set(map(tuple, tab.evaluate(f"() => {heads}")))

        tab.click("#fit")
        fitted = tab.evaluate(f"() => {NETWORK}.zoom()")
        tab.click("#zoom-out")
        assert tab.evaluate(f"() => {NETWORK}.zoom()") < fitted
        tab.click("#fit")
        root = tab.evaluate(f"() => {NETWORK}.$('[?root]').renderedPosition()")
        tab.locator("#network").click(position=root)
        self.shows("#node", "G0151: log2 fold change -")
        before = tab.evaluate("() => scrollY")
        tab.mouse.wheel(0, -50)
        tab.wait_for_function(f"() => scrollY < {before}")
        assert tab.evaluate(f"() => {NETWORK}.zoom()") == pytest.approx(fitted, rel=0.02)

    def downloads_name_their_settings(self):
        self.tab.locator("#direction").get_by_text("backward").click()  # Not searched for.
        name, text = self.downloaded("#tsv")
        table = pd.read_csv(io.StringIO(text), sep="\t")
        assert name == "treated-forward-structures.tsv"
        assert table["nodes"].tolist() == self.found["nodes"].tolist()
        assert table.loc[0, ["start_nodes", "node_p", "min_size"]].tolist() == ["G0151", 0.1, 6]
        graph = ElementTree.fromstring(self.downloaded("#xgmml")[1])
        labels = [node.get("label") for node in graph.findall("{*}node")]
        assert ", ".join(labels) == self.subgraph["nodes"]
        assert graph.find("{*}att[@name='direction']").get("value") == "forward"
        assert "Repair\tgene sets" in self.downloaded("#terms-tsv")[1]

    def ticks_outlast_the_contrast(self):
        self.choose("noise")
        self.tab.click("#run")
        self.shows("#status", "Skipped, for a p above 0.1 or for having no edge: G0151")
        self.expect("#network").to_have_count(0)
        self.tab.click("#clear")
        self.shows("#chosen", "None is ticked")


def test_a_browser_goes_from_the_contrast_to_the_downloads(tab, app, bench, monkeypatch):
    tab.set_viewport_size({"width": 1366, "height": 650})
    visit = Visit(tab, bench)
    with server.serving(app.server, server.listen(0), app.csp_hashes()) as address:
        tab.goto(address)
        visit.noise_is_not_significant()
        visit.tab_key_passes_the_node_list()
        visit.filters_see_every_row_and_count()
        visit.a_change_marks_the_answer_and_an_error_names_its_field()
        visit.a_search_shows_progress_and_clears_the_filters(monkeypatch)
        visit.the_address_keeps_the_search()
        visit.the_network_is_signed_and_leaves_the_wheel_alone()
        visit.downloads_name_their_settings()
        visit.ticks_outlast_the_contrast()
        tab.goto("about:blank")  # Or it would report the server's end.
