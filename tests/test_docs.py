"""The manual's examples run as written, on the demo's study."""

import re
from pathlib import Path

import pytest

import mstknn
from mstknn.datasets.generated import demo

ROOT = Path(__file__).parents[1]
# Pages whose examples cannot run as they are, with what they need.
NEED_MORE = {"docs/gpu.md": "a GPU", "docs/inputs.md": "GEO", "docs/serve.md": "Ctrl-C"}


@pytest.fixture(autouse=True)
def study(examples):
    study = demo(genes=60)
    study.expression.to_csv("expression.tsv", sep="\t")
    study.samples.to_csv("samples.tsv", sep="\t")


@pytest.mark.parametrize(
    "page", ["README.md", "docs/python.md", "docs/command-line.md", "docs/screen.md"]
)
def test_examples(examples, page):
    assert re.search(r"G\d{3}/G\d{3}", examples(page).printed)


def test_the_dry_run_and_the_reading_of_a_store(examples):
    assert "Nodes" in examples("docs/scale.md", blocks=1).printed  # The rest need a cluster.
    with mstknn.cluster("expression.tsv", out="run.h5", progress=False) as run:
        labels = list(run.labels)
    assert list(examples("docs/store.md").names["labels"]) == labels


def test_each_page_with_examples_is_named_by_one_test():
    tests = "".join(file.read_text() for file in ROOT.glob("tests/**/test_*.py"))
    for page in ROOT.glob("docs/*.md"):
        has_examples = bool(re.search("```(python|sh)", page.read_text()))
        assert tests.count(f'"docs/{page.name}"') == has_examples, page.name


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            text = (page.parent / file if file else page).read_text()
            headings = re.findall(r"^#+ (.*)", text.lower(), re.MULTILINE)
            assert not anchor or anchor in [title.replace(" ", "-") for title in headings], anchor
