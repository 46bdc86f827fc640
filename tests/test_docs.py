"""The manual's examples run as written, on the demo's study."""

import re
from pathlib import Path

import pytest

import mstknn
from mstknn.datasets.generated import demo


@pytest.fixture(autouse=True)
def study(examples):
    study = demo(genes=60)
    study.expression.to_csv("expression.tsv", sep="\t")
    study.samples.to_csv("samples.tsv", sep="\t")


@pytest.mark.parametrize(
    "page",
    ["README.md", "docs/python.md", "docs/command-line.md", "docs/screen.md", "docs/modules.md"],
)
def test_examples(examples, page):
    assert re.search(r"G\d{3}[/,] ?G\d{3}", examples(page).printed)


def test_the_dry_run_and_the_reading_of_a_store(examples):
    assert "Nodes" in examples("docs/scale.md", blocks=1).printed  # The rest need a cluster.
    with mstknn.cluster("expression.tsv", out="run.h5", progress=False) as run:
        labels = list(run.labels)
    assert list(examples("docs/store.md").names["labels"]) == labels


def test_no_page_has_a_name_that_sphinx_overwrites():
    pages = {page.stem for page in (Path(__file__).parents[1] / "docs").glob("*.md")}
    assert pages & {"index", "search", "genindex"} == {"index"}
