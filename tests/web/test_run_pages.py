"""A store's pages, from the map to a pair and a gene."""

import io
import re
from contextlib import contextmanager

import pandas as pd
import pytest
from scipy.stats import spearmanr

import mstknn
from mstknn.markers.settings import AnalyseSettings
from mstknn.pages.page import script_hash

server = pytest.importorskip("mstknn.web.server")

from werkzeug.test import Client  # noqa: E402

from mstknn.web.explorer import App, Views  # noqa: E402

STUDY, SCRIPT = mstknn.datasets.demo(genes=80, pairs=1), "<script>alert(1)</script>"
GENES = STUDY.expression.index
SYMBOLS = pd.Series(GENES.str.replace("G", "S"), GENES)
SYMBOLS[STUDY.pairs[0][0]] = SYMBOLS.iloc[-1] = "TWICE"
SYMBOLS[STUDY.modules == 0] += SCRIPT
SETS = {f"set{number}": list(own) for number, own in SYMBOLS.groupby(STUDY.modules)}


@contextmanager
def explored(**options):
    annotation = pd.DataFrame({"probe": GENES, "symbol": SYMBOLS.to_numpy()})
    inputs = STUDY.expression, STUDY.samples
    with mstknn.cluster(*inputs, annotation=annotation, progress=False, **options) as run:
        yield run, App(Views(run, AnalyseSettings(run, gene_sets=SETS, permutations=99)))


def test_a_browser_goes_from_the_map_to_a_gene(tab):
    with (
        explored(markers="severity", ops="ratio") as (run, app),
        server.serving(app, server.listen(0), [script_hash()]) as address,
    ):
        tab.goto(address)
        assert "significantly follow" in tab.inner_text(".verdict")
        tab.locator("#findings svg a").first.click()
        tab.wait_for_url("**/module/*/")
        number = int(tab.url.split("/")[-2])
        assert "set0" in tab.locator("section", has_text="Gene sets").inner_text()
        with tab.expect_download() as download:
            tab.click("text=members.tsv")
        assert pd.read_table(download.value.path()).node.tolist() == list(run.module(number).node)

        tab.locator("section", has_text="closest members. export").locator("td a").first.click()
        tab.wait_for_url("**/node/**")
        node = run.module(number).node[0]
        tab.reload()
        assert tab.inner_text("h1") == run.names(node)
        near = tab.locator("section", has_text="most like it").locator("td:first-child")
        assert near.all_inner_texts() == run.names(run.neighbors[node])

        tab.fill("nav input", "twice")
        tab.press("nav input", "Enter")
        tab.wait_for_url("**/gene/**")
        best = tab.locator("section", has_text="The best of its 157 pairs").locator("td").first
        assert best.inner_text() == run.top("severity", 1).name[0]
        tab.goto("about:blank")


@pytest.mark.parametrize(
    "options",
    [{}, {"ops": "all"}, {"markers": "group", "survival": "months,died", "ops": "difference"}],
)
def test_every_view_has_its_page_and_its_tables(options):
    with explored(**options) as (run, app):
        get = lambda path: Client(app).get(path, follow_redirects=True)  # noqa: E731
        last = f"/node/{run.n_nodes - 1}/"
        for path in (
            "/",
            "/module/0",
            "/cluster/0/",
            "/node/80/" if options else last,
            last,
            "/find?q=TWICE",
        ):
            assert (get(path).status_code, SCRIPT in get(path).text) == (200, False)
        for path in "/module/999/", "/node/99999/", "/gene/80/", "/find?q=absent", "/run.h5":
            assert get(path).status_code == 404
        if "markers" in options:
            pairs = pd.read_table(io.StringIO(get("/gene/5/pairs.tsv").text)).query(
                "marker == 'group'"
            )
            expected = spearmanr(run.values(pairs.node), run.values("group"), axis=1).statistic[
                -1, :-1
            ]
            assert pairs.rho.tolist() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("more", "message"), [("run.h5", "by itself"), ("--min-fold=2", "--min-fold")]
)
def test_a_store_takes_only_its_own_options(more, message, tmp_path, monkeypatch, mstknn_command):
    monkeypatch.chdir(tmp_path)
    mstknn.cluster(STUDY.expression, out="run.h5").close()
    status, _, errors = mstknn_command("serve", "run.h5", more, "--port", 0)
    assert (status, message in errors) == (2, True)


@pytest.fixture(scope="module")
def platform(tmp_path_factory):
    """A run from files. G001 measures two genes, and the run leaves out the last ten rows."""
    folder = tmp_path_factory.mktemp("platform")
    symbols = ["ALPHA /// BETA", "BETA", "HLA-A", *GENES[3:].str.replace("G", "S")]
    entrez = ["1 /// 2", *map(str, range(2, 81))]
    table = pd.DataFrame({"probe": GENES, "symbol": symbols, "entrez": entrez})
    table["synonyms"] = ["", "", "", "HER2", *[""] * 76]
    table.to_csv(folder / "probes.csv", index=False)
    STUDY.expression.to_csv(folder / "expression.csv")
    options = {"markers": "severity,group", "ops": "ratio", "features": list(GENES[:70])}
    with mstknn.cluster(
        folder / "expression.csv", STUDY.samples, annotation=folder / "probes.csv", **options
    ) as run:
        yield run, App(Views(run, AnalyseSettings(run, permutations=99)))


@pytest.fixture
def find(platform, tab):
    """Types into the search box, and returns the heading of the page that opens."""
    with server.serving(platform[1], server.listen(0), [script_hash()]) as address:
        tab.goto(address)

        def find(text):
            tab.fill("nav input", text)
            with tab.expect_navigation():
                tab.press("nav input", "Enter")
            return tab.inner_text("h1")

        yield find
        tab.goto("about:blank")


def test_a_gene_that_shares_a_probe_has_its_page_and_all_its_rows(find, tab):
    rows = tab.locator("section", has_text="rows that measure it").locator("td:first-child")
    for text, gene, probes in ("beta", "BETA", 2), ("2", "BETA", 2), ("ALPHA", "ALPHA", 1):
        assert find(text) == gene
        assert [name[-4:] for name in rows.all_inner_texts()] == list(GENES[:probes])
    assert find("17") == "S017"


def test_a_pair_is_found_however_it_is_typed(find, tab):
    for text in "HLA-A/S005", "hla-a / s005", "S005 \N{MINUS SIGN} HLA-A", "S005 HLA-A", "3*5":
        assert find(text) == "HLA-A.G003/S005.G005"
    for text in "HLA-A:S005", "HLA-A, S005", "HLA-A \N{DIVISION SIGN} S005":
        assert find(text) == "HLA-A.G003/S005.G005"
    find("BETA/S005")
    assert tab.locator("td a").count() == 2


def test_what_the_run_left_out_is_told_from_what_is_unknown(platform):
    get = lambda text: Client(platform[1]).get("/find", query_string={"q": text})  # noqa: E731
    for text in "S075", "G075", "75", "S005/S075", "HLA-A/S075", "S075 - HLA-A":
        assert "but this run left it out" in get(text).text
    for text in "BETTA", "4711", "", SCRIPT, "a/" * 5000:
        page = get(text)
        assert (page.status_code, SCRIPT in page.text) == (404, False)
        assert "Nothing is called" in page.text
    assert "/gene/0/1/" in get("BETTA").text
    assert "/gene/3/0/" in get("her2").text
    assert get("Module 1").location == "/module/1/"


def test_entrez_ids_are_found_without_the_annotation_file():
    probes = pd.DataFrame({"probe": GENES, "symbol": "S" + GENES, "entrez": range(501, 581)})
    with mstknn.cluster(STUDY.expression, annotation=probes) as run:
        assert Views(run, AnalyseSettings(run)).search.matches("503") == {"SG003": "/gene/2/0/"}


def test_every_link_to_a_marker_has_its_direction_in_words(platform):
    run, app = platform
    best = pd.read_table(io.StringIO(app.files("overview")["best.tsv"]))
    best = best[best["marker"] == "severity"]
    words = {True: "rises with severity", False: "falls with severity"}
    assert list(best["direction"]) == list((best["rho"] > 0).map(words))
    page = app.files("node", node=best["node"][0], marker=0)["report.html"]
    assert f"Against severity: {best['direction'][0]}" in page
    page = app.files("module", number=0)["report.html"]
    assert re.findall(r">(\w+): Not tested", page) == list(run.markers)  # Its rows were listed.


def test_a_module_s_page_has_a_verdict_on_each_marker():
    with explored(markers="severity") as (run, app):
        files = [app.files("module", number=number) for number in range(run.n_modules)]
    is_significant = [
        pd.read_table(io.StringIO(f["module-markers.tsv"])).significant[0] for f in files
    ]
    assert set(is_significant) == {True, False}
    for module, expected in zip(files, is_significant, strict=True):
        words = "significant. Up genes" if expected else "not significant"
        assert f"severity: The link is {words}" in module["report.html"]


def test_a_pair_is_plotted_against_the_marker_that_listed_it(find, tab):
    best = tab.locator("section", has_text="The best rows and pairs")
    best.locator("input").fill("group")
    best.locator("td:first-child a").nth(3).click()
    assert tab.inner_text("figcaption").startswith("Against group")
    tab.locator(".table", has_text="Choose the marker").get_by_role("link", name="severity").click()
    tab.wait_for_url("**/against/0/")
    assert tab.inner_text("figcaption").startswith("Against severity")
    tab.go_back()
    tab.go_back()
    assert best.locator("input").input_value() == "group"
    assert all("group" in row for row in best.locator("tbody tr").all_inner_texts())


def test_the_genes_of_a_module_carry_its_number_and_agree_with_its_headline(platform):
    run, app = platform
    for number in range(min(run.n_modules, 3)):
        files = app.files("module", number=number)
        genes = pd.read_table(io.StringIO(files["genes.tsv"]))
        assert set(genes["module"]) == {number}
        assert re.search(f"made of (.* with )?{genes['node'].nunique()} row", files["report.html"])


def test_the_table_of_modules_finds_any_member(platform, find, tab):
    members = platform[0].module_rows().query("module == 0")
    modules = tab.locator("#section-1")
    modules.locator("input").fill(members["name"].iloc[-1].split(".")[0])
    assert modules.locator("td:first-child").all_inner_texts() == ["0"]


def test_subjects_are_honoured_and_samples_without_one_are_named(platform):
    run, samples = platform[0], STUDY.samples.assign(patient=[None, *range(39)])
    app = App(Views(run, AnalyseSettings(run, samples=samples, subject="patient", permutations=99)))
    assert "1 sample was left out" in app.files("overview")["report.html"]
    rho = pd.read_table(io.StringIO(app.files("node", node=5, marker=0)["parts.tsv"])).rho[0]
    expected = spearmanr(run.values(5)[1:], run.values("severity")[1:]).statistic
    assert rho == pytest.approx(expected, abs=1e-5)
