"""The manual's examples run as written, on the demo's study."""

import re
import shlex
import sys
from pathlib import Path

import pytest

from mstknn import cli
from mstknn.analyses.planted import planted_study

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *(f"docs/{name}.md" for name in ("python", "command-line", "screen"))]


@pytest.mark.parametrize("page", PAGES)
def test_examples(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    study = planted_study(genes=60)
    study.expression.to_csv("expression.tsv", sep="\t")
    study.samples.to_csv("samples.tsv", sep="\t")
    names = {}
    for language, code in re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text(), re.DOTALL):
        if language == "python":
            exec(code, names)
        for command in re.findall(r"^mstknn .*", code if language == "sh" else "", re.MULTILINE):
            monkeypatch.setattr(sys, "argv", shlex.split(command))
            with pytest.raises(SystemExit, match=r"^0$"):
                cli.main()
    assert re.search(r"G\d{3}/G\d{3}", capsys.readouterr().out)


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            text = (page.parent / file if file else page).read_text()
            headings = re.findall(r"^#+ (.*)", text.lower(), re.MULTILINE)
            assert not anchor or anchor in [title.replace(" ", "-") for title in headings], anchor
