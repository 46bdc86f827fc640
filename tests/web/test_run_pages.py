"""A store's pages, from the map to a pair and a gene."""

import io
from contextlib import contextmanager

import pandas as pd
import pytest
from scipy.stats import spearmanr

import mstknn
from mstknn.markers.settings import AnalyseSettings
from mstknn.pages.page import script_hash

server = pytest.importorskip("mstknn.web.server")

from mstknn.web.runs.app import App  # noqa: E402
from mstknn.web.runs.views import Views  # noqa: E402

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
        tab.wait_for_url("**/node/*/")
        node = run.module(number).node[0]
        tab.reload()
        assert tab.inner_text("h1") == run.names(node)
        near = tab.locator("section", has_text="nearest nodes").locator("td:first-child")
        assert near.all_inner_texts() == run.names(run.neighbors[node])

        tab.fill("nav input", "twice")
        tab.press("nav input", "Enter")
        tab.wait_for_url("**/gene/*/")
        best = tab.locator("section", has_text="The best of its 157 pairs").locator("td").first
        assert best.inner_text() == run.top("severity", 1).name[0]
        tab.goto("about:blank")


@pytest.mark.parametrize(
    "options",
    [{}, {"ops": "all"}, {"markers": "group", "survival": "months,died", "ops": "difference"}],
)
def test_every_view_has_its_page_and_its_tables(options):
    from werkzeug.test import Client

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
