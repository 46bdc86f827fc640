"""The page that every report is written as."""

import io
import os
import subprocess
from xml.etree import ElementTree

import matplotlib.figure
import numpy as np
import pandas as pd
import pypdf
import pytest

from figure_text import unreadable
from mstknn._support.messages import for_shell
from mstknn.pages import figures, tables
from mstknn.pages.page import Caution, Column, Figure, Report, Section, Table, cell_text, file_names
from mstknn.pages.verdict import Status, verdict

NAMES = ["<script>alert(1)</script>", "=1+1", r"$\oops$", "a\x01b", "基因", *"uvwxyz"]
SCORES = [10.0, 9.0, np.nan, 1e-9, -np.inf, *range(20, 26)]


@figures.styled
def bars():
    figure = matplotlib.figure.Figure()
    axes = figure.subplots()
    axes.barh(NAMES, np.logspace(0, 4, len(NAMES)))
    figures.log_scale(axes, "x")
    return figure


@pytest.fixture
def report():
    frame = pd.DataFrame({"name": NAMES, "=score": SCORES, "genes": [("=A", "B")] * len(NAMES)})
    parts = [NAMES[0], Table("hits", frame, NAMES[0]), Figure("bars", bars(), NAMES[0])]
    return Report(NAMES[0], [Caution(NAMES[0])], [Section(NAMES[0], parts)], NAMES, {"a": NAMES})


def test_names_stay_text_in_every_file(report, tmp_path):
    report.write(tmp_path)
    table = pd.read_table(tmp_path / "hits.tsv")
    assert list(table.columns) == ["name", "'=score", "genes"]
    assert table.name.tolist()[:4] == [NAMES[0], "'=1+1", NAMES[2], "a b"]
    assert table.genes[0] == "'=A, B"
    texts = set(ElementTree.parse(tmp_path / "bars.svg").getroot().itertext())
    assert {*NAMES[:3], "a b", "1,000"} <= texts


def test_tables_sort_and_filter_in_a_browser(report, tmp_path, tab):
    tab.goto(report.write(tmp_path).as_uri())
    assert tab.inner_text("h1") == NAMES[0]
    assert tab.evaluate("document.querySelector('img').naturalWidth") > 0
    scores = tab.locator("tbody tr:visible td:nth-child(2)")
    tab.click("th:nth-child(2)")
    assert scores.all_inner_texts() == ["-inf", "1e-09", "9", "10", *map(str, range(20, 26)), ""]
    tab.click("th:nth-child(2)")
    assert scores.all_inner_texts()[::10] == ["25", ""]
    tab.fill("input", "SCRIPT")
    assert scores.all_inner_texts() == ["10"]


def test_file_names_are_plain_and_distinct():
    assert file_names(["MMSE", "../a b"]) == ["mmse", "a-b"]
    assert file_names(["a", "A", "基因"]) == ["1-a", "2-a", "3"]


def hits(rows):
    """Named as an annotated screen names them, with as many columns as any report has."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"name": [f"A{row}.{row}_at/B{row % 7}.9_s_at" for row in range(rows)]})
    frame["genes"] = [("filler",) * 60 + (f"last{row}x",) for row in range(rows)]
    for column in range(18):
        frame[f"measure_{column}"] = -rng.random(rows) * 1e-10
    return frame.assign(
        adjusted_p=np.arange(rows) / 1e4, hidden=[f"h{row}x" for row in range(rows)]
    )


def opened(tab, folder, *parts, findings=()):
    tab.goto(Report("Title", findings, [Section("Hits", parts)], [], {}).write(folder).as_uri())


def test_a_search_sees_every_row_and_all_its_text(tmp_path, tab, monkeypatch):
    monkeypatch.setattr(tables, "SEARCHED_ROWS", 700)
    opened(tab, tmp_path, Table("hits", hits(800), "Hits", ["name", "genes", "adjusted_p"], 20))
    names = tab.locator("tbody td:first-child")
    assert tab.inner_text("tbody td:last-child") == "<1e-300"
    for query in ("a650.", "last650x", "h650x", "A650/B6"):
        tab.fill("input", query)
        assert names.all_inner_texts() == ["A650.650_at/B6.9_s_at"]
    tab.fill("input", "B3.")
    assert tab.inner_text("output") == (
        "100 of 700 rows match. The first 20 are shown. The other 100 are only in the file."
    )
    tab.click("text=Show more")
    assert names.count() == 40
    tab.dblclick("th:last-child")
    assert names.first.inner_text() == "A696.696_at/B3.9_s_at"
    assert tab.locator(".table a").get_attribute("href") == "hits.tsv"


@pytest.mark.parametrize("paper", ["A4", "Letter"])
@pytest.mark.parametrize("width", [9, 21])
def test_every_column_is_printed_with_its_heading_on_each_page(tmp_path, tab, width, paper):
    frame = hits(15).iloc[:, [0, 1, *range(23 - width, 21)]]
    opened(tab, tmp_path, Table("hits", frame, "Hits"))
    pdf = pypdf.PdfReader(io.BytesIO(tab.pdf(format=paper, prefer_css_page_size=True)))
    pages = []
    for page in pdf.pages:
        visible = []

        def keep(text, outer, inner, *_, page=page, visible=visible):
            if inner[4] * outer[0] + outer[4] < page.mediabox.width - 34:  # The margin, in points.
                visible.append(text)

        page.extract_text(visitor_text=keep)
        pages.append("".join("".join(visible).split()))
        assert max(page.mediabox[2:]) == pytest.approx({"A4": 842, "Letter": 792}[paper], abs=2)
    with_rows = [text for text in pages if "_s_at" in text]
    assert len(with_rows) > 1
    assert all("adjustedp" in text for text in with_rows)
    for values in frame.select_dtypes("number").iloc[1:].to_numpy():
        assert "".join(map(cell_text, values)) in "".join(pages)


def test_the_verdict_cautions_and_main_figure_come_first(tmp_path, tab):
    columns = {"name": Column("Pair", "Two probes."), "adjusted_p": Column("Adjusted p")}
    parts = Table("hits", hits(3), "Hits", columns), Figure("bars", bars(), "Main", main=True)
    opened(tab, tmp_path, *parts, findings=["Verdict", "Detail", Caution("Beware")])
    first = tab.locator("#findings :is(li, figcaption)").all_inner_texts()
    assert first == ["Verdict", "Beware", "Main bars.svg", "Detail"]
    assert tab.locator("img").count() == 1
    assert tab.locator("th").all_inner_texts() == ["Pair", "Adjusted p"]
    assert tab.inner_text(".meanings") == "Pair: Two probes."


def test_a_phone_keeps_the_menu_and_the_names_in_view(tmp_path, tab):
    tab.set_viewport_size({"width": 375, "height": 667})
    opened(tab, tmp_path, Table("hits", hits(30), "Hits"), Figure("bars", bars(), "Bars"))
    tab.evaluate("document.querySelector('.rows').scrollLeft = 9999; scrollTo(0, 200)")
    name, last = (tab.locator(f"td:{end}-child").first.bounding_box() for end in ("first", "last"))
    assert 0 < name["x"] < name["x"] + name["width"] <= last["x"] < 375
    assert tab.locator("nav").bounding_box()["y"] == 0
    assert tab.evaluate("document.documentElement.scrollWidth") == 375
    assert tab.locator("img").bounding_box()["width"] < 375
    tab.click("img")
    assert tab.locator("img").bounding_box()["width"] > 600
    assert tab.evaluate("document.documentElement.scrollWidth") == 375


def test_a_file_name_that_is_not_utf_8_can_be_shown(tmp_path):
    name = os.fsdecode(b"caf\xe9.tsv")
    page = Report(name, [name], [], [name], {"expression": name}).write(tmp_path)
    assert "<h1>caf?.tsv</h1>" in page.read_text()


@pytest.mark.parametrize(
    ("is_found", "reasons", "status", "text"),
    [
        (True, {}, Status.FOUND, "er: Yes. Best."),
        (False, {}, Status.NOTHING, "er: No. Best."),
        (
            False,
            {"why_powerless": "few"},
            Status.CANNOT_SUCCEED,
            "er: This test cannot succeed: few. Best.",
        ),
        (
            True,
            {"why_untested": "x"},
            Status.UNTESTED,
            "er: Not tested: x. Best. That is a ranking and no evidence.",
        ),
    ],
)
def test_a_test_ends_in_one_of_four_ways(is_found, reasons, status, text):
    ending = verdict(is_found, found="Yes.", nothing="No.", about="er", best="Best.", **reasons)
    assert (ending, ending.status) == (text, status)


def test_all_verdicts_stand_together_however_they_ended(tmp_path, tab):
    no, yes = (verdict(is_found, found="Yes", nothing="No") for is_found in (False, True))
    findings = [no, "Detail", Caution("Beware"), yes]
    sections = [Section("Bars", [Figure("bars", bars(), "Main", main=True)])]
    tab.goto(Report("Title", findings, sections).respelled(str.strip).write(tmp_path).as_uri())
    lines = tab.locator("#findings :is(li, figcaption)").all_inner_texts()
    assert lines == ["No", "Yes", "Beware", "Main bars.svg", "Detail"]
    assert tab.inner_text(".found") == "Yes"


def test_a_folded_section_keeps_its_files_and_opens_from_the_menu(tmp_path, tab):
    inner = Section("Inner", [Table("hits", hits(3), "Hits")], folded=True)
    outer = Section("Outer", ["Prose", inner, Section("Empty", [])], folded=True)
    tab.goto(Report("Title", [], [outer]).write(tmp_path).as_uri())
    assert (tmp_path / "hits.tsv").is_file()
    assert tab.inner_text("#section-1") == "Outer"
    tab.click("nav >> text=Outer")
    assert tab.inner_text("#section-1").split() == ["Outer", "Prose", "Inner"]
    tab.click("h3")
    assert tab.locator("tbody tr:visible").count() == 3


def test_a_page_names_the_samples_that_were_left_out(tmp_path, tab):
    left_out = {"no grade": [f"s{n}" for n in range(64)], "no age": [NAMES[0]], "none": []}
    tab.goto(Report("Title", [], [], left_out=left_out).write(tmp_path).as_uri())
    assert tab.locator(".left-out").all_inner_texts() == [
        "64 samples were left out (no grade): s0, s1, s2 and 61 more.",
        f"1 sample was left out (no age): {NAMES[0]}.",
    ]
    tab.click(".left-out summary")
    assert "s63." in tab.inner_text("details.left-out")


def test_the_second_command_runs_only_if_the_first_succeeds(tmp_path, tab, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tab.goto(Report("Title", [], [], ["false", "touch ran"]).write("out").as_uri())
    assert tab.inner_text("#settings code") == str(tmp_path)
    assert subprocess.run(tab.inner_text("pre"), shell=True, check=False).returncode == 1
    assert not (tmp_path / "ran").exists()


def test_a_search_matches_a_gene_and_not_its_letters(tmp_path, tab):
    names = ["AR.1_at/ESR1.2_at", "PARP1.3_at-AR.4_at", "ARF1.5_at", "RARA", "367", "C(1)", "m"]
    frame = pd.DataFrame({"name": names, "auc": 0.367})
    members = [""] * 6 + ["FOXA1 XBP1"]
    opened(tab, tmp_path, Table("hits", frame, "Hits", searched=members, cut="90 are not listed."))
    found = tab.locator("tbody td:first-child")
    wanted = {"ar": [0, 1], "AR / ESR1": [0], "367": [4], "c(": [5], "xbp1": [6], "XBP": []}
    for query, rows in wanted.items():
        tab.fill("input", query)
        assert found.all_inner_texts() == [names[row] for row in rows]
    assert tab.inner_text("output") == "0 of 7 rows match. 90 are not listed."
    tab.click("text=Add 1 with these letters")
    assert found.all_inner_texts() == ["m"]
    assert "XBP1" not in (tmp_path / "hits.tsv").read_text()


def test_back_brings_back_the_filter_and_the_order(tmp_path, tab):
    opened(tab, tmp_path, Section("Fold", [Table("hits", hits(30), "Hits")], folded=True))
    tab.click("h3")
    tab.fill("input", "B3")
    tab.dblclick("th:first-child")
    tab.click("nav >> text=Settings")
    tab.goto("about:blank")
    tab.go_back()
    assert tab.input_value("input") == "B3"
    names = tab.locator("tbody td:first-child").all_inner_texts()
    assert [name.split(".")[0] for name in names] == ["A24", "A17", "A10", "A3"]


def test_paper_has_whole_gene_lists_and_whole_ids_of_the_first_rows(tmp_path, tab):
    genes = [f"HLA-DRB{number}.2000{number}_s_at" for number in range(60)]
    frame = hits(100).iloc[:, :12].assign(genes=[genes] + [["A"]] * 99)
    opened(tab, tmp_path, Table("hits", frame, "Hits"))
    pages = pypdf.PdfReader(io.BytesIO(tab.pdf(prefer_css_page_size=True))).pages
    text = " ".join(page.extract_text() for page in pages)
    assert all(name in text for name in [*genes, *frame["name"][:20]])
    assert "The first 20 are shown" in text.replace("ﬁ", "fi")
    assert tab.locator("tbody tr").count() == 100


def test_overprinted_and_clipped_text_is_noticed():
    def draw(axes):
        axes.set_axis_off()
        for x, text in (0.1, "under"), (0.11, "over"), (0.99, "far beyond the edge"):
            axes.text(x, 0.5, text, in_layout=False)
        for x in 0.4, 0.45:
            axes.text(x, 0.2, "slanted beside another", rotation=45)

    assert unreadable(figures.panels(draw)) == [("under", "over"), ("far beyond the edge",)]


@pytest.mark.parametrize(("count", "least_shown"), [(12, 12), (150, 50)])
def test_the_labels_of_a_network_keep_clear_of_each_other(count, least_shown):
    places = dict(enumerate(np.random.default_rng(0).normal(size=(count, 2))))
    labels = {node: f"GENE{node}" for node in places}
    figure = figures.panels(lambda axes: figures.draw_network(axes, places, [(0, 1)], labels))
    assert unreadable(figure) == []
    assert figures.svg_text(figure).count(">GENE") >= least_shown


def test_a_table_says_when_the_screen_hides_some_of_its_columns(tmp_path, tab):
    table = Table("wide", pd.DataFrame({f"column {n}": [n] for n in range(9)}), "")
    tab.goto(Report("Wide", [], [Section("Table", [table])]).write(tmp_path).as_uri())
    hint = "getComputedStyle(document.querySelector('.meanings'), '::before').content"
    assert tab.evaluate(hint) == "none"
    tab.set_viewport_size({"width": 390, "height": 800})
    tab.wait_for_selector(".overflowing")
    assert "sideways" in tab.evaluate(hint)


def test_the_remedy_for_a_cut_table_is_spelled_for_the_shell():
    table = Table("hits", pd.DataFrame({"name": ["A"]}), "", cut="`max_hits` lists more.")
    page = Report("Cut", [], [Section("Hits", [table])]).respelled(for_shell).files()["report.html"]
    assert "--max-hits lists more" in page
    assert "`max_hits`" not in page


def test_a_heading_is_printed_on_the_page_of_its_wide_table(tmp_path, tab):
    table = Table("wide", pd.DataFrame({f"column_{n}": ["x" * 20] for n in range(9)}), "Caption")
    tab.goto(Report("Wide", ["Found"], [Section("Heading", [table])]).write(tmp_path).as_uri())
    pages = pypdf.PdfReader(io.BytesIO(tab.pdf(prefer_css_page_size=True))).pages
    [text] = [page.extract_text() for page in pages if "Caption" in page.extract_text()]
    assert "Heading" in text


def test_samples_that_were_left_out_for_two_reasons_are_counted_once():
    left_out = {"no time": ["A", "B"], "no event": ["A", "B"], "no age": []}
    page = Report("Gaps", [], [], left_out=left_out).files()["report.html"]
    assert page.count("left out") == 1
    assert "2 samples were left out (no time; no event): A, B." in page


def test_pages_from_python_show_options_as_code_and_never_in_backticks():
    columns = {"name": Column("Name", "See `top`."), "a": Column("Absent"), "b": Column("Blank")}
    frame = pd.DataFrame({"name": ["A"], "b": [np.nan]})
    table = Table("hits", frame, "By `top`.", columns, cut="`top` cuts.")
    findings = ['Try `label="<b>"`.', Caution("Or `top`.")]
    report = Report("Title", findings, [Section("Hits", [table, "`top`"])], left_out={"`top`": "a"})
    page = report.files()["report.html"].partition("<script>")[0]
    assert [text for text in ("`", "<b>", "Absent", "Blank") if text in page] == []
    assert "Try <code>label=&quot;&lt;b&gt;&quot;</code>." in page
