"""The report of a run: from the command line, and in a browser."""

import re
import shlex
from xml.etree import ElementTree

import pandas as pd
import pytest

import generated
import mstknn
from mstknn.datasets import demo
from mstknn.screening.figures import combinations

SCRIPT, FORMULA = "<script>alert(1)</script>", "=1+1"


@pytest.fixture
def shell(tmp_path, monkeypatch, mstknn_command):
    """Beside a study whose one planted ratio has awkward names, as has a marker."""
    monkeypatch.chdir(tmp_path)
    study = demo(genes=20, pairs=1)
    awkward = dict(zip(study.pairs[0], (FORMULA, SCRIPT), strict=True))
    study.expression.rename(index=awkward).to_csv("expression.tsv", sep="\t")
    samples = study.samples.assign(sex=["M", "F"] * 20, stage=["early"] * 4 + ["late"] * 36)
    samples.to_csv("samples.tsv", sep="\t")

    def run(command):
        status, printed, notes = mstknn_command(*shlex.split(command)[1:])
        assert status == 0, notes
        return printed

    return run


def test_the_page_in_a_browser(shell, tmp_path, tab):
    cluster = "mstknn cluster expression.tsv --samples samples.tsv --markers severity --ops ratio"
    shell(f"{cluster} --jsd stage=early --where sex=M -o men.h5")
    shell(f"{cluster} --where sex=F -o women.h5")
    printed = shell("mstknn report men.h5 --against women.h5 -o out")
    best = f"{FORMULA}/{SCRIPT}"
    findings = printed.split("\n\n")[0].splitlines()
    verdicts = dict(line.split(": ", 1) for line in findings if ": " in line)
    assert f"both of its genes: {best}" in verdicts["severity"]
    assert "Not tested: jsd_early counts as computed" in verdicts["jsd_early"]

    tab.goto((tmp_path / "out/report.html").as_uri())
    assert sorted(tab.locator("#findings li").all_inner_texts()) == sorted(findings)
    assert tab.locator("script").count() == 1
    links = tab.eval_on_selector_all("main a", "all => all.map(a => a.getAttribute('href'))")
    assert {*links, "report.html", "mstknn-manifest.json"} == {
        path.name for path in (tmp_path / "out").iterdir()
    }
    assert {link for link in links if re.fullmatch(r"(?!module).*\.svg", link)} == {
        *("severity-pair.svg", "severity-null.svg", "severity-tree.svg", "jsd-early-pair.svg"),
        *("jsd-early-tree.svg", "comparison.svg", "sizes.svg"),
    }
    assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    tab.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
    ranked = tab.locator(".table", has_text="The ranked list").first
    ranked.locator("input").fill(best)
    assert ranked.locator("tbody tr:visible td:first-child").all_inner_texts() == [best]

    for path in (tmp_path / "out").glob("*.tsv"):
        cells = pd.read_table(path, dtype=str, keep_default_na=False).to_numpy().ravel()
        assert not [cell for cell in cells if cell.startswith("=")]
    assert SCRIPT in "".join(ElementTree.parse("out/severity-tree.svg").getroot().itertext())

    # The page's own commands give the same run again, and its tables can be read back.
    cluster, report = (line.rstrip(" &\\") for line in tab.inner_text("pre").splitlines())
    shell(cluster)
    with mstknn.open("men.h5") as run, mstknn.open("men-again.h5") as again:
        generated.assert_same_run(again, run)
    assert verdicts["severity"] in shell(report)
    validate = "mstknn validate out expression.tsv --samples samples.tsv --marker severity"
    assert best in shell(f"{validate} --where sex=F --best 3")
    assert "Not tested: 20 of these samples" in shell(f"{validate} --best 1")


def test_each_row_counts_for_exactly_its_markers():
    found = combinations({"a": "wxy", "b": "xyz", "c": "y"})
    assert dict(found) == {("a",): 1, ("b",): 1, ("a", "b"): 1, ("a", "b", "c"): 1}
