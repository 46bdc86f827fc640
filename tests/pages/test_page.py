"""The page that every report is written as."""

from xml.etree import ElementTree

import matplotlib.figure
import numpy as np
import pandas as pd
import pytest

from mstknn.pages import figures
from mstknn.pages.page import Caution, Figure, Report, Section, Table, file_names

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
