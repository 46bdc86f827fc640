"""The manual's examples run as written, and find what its text says that they find.

Those of the pathway verbs and of `compare` are tested with their packages.
"""

import gzip
import re
import runpy
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import typer

import mstknn
from mstknn.cli import make_app
from mstknn.datasets import demo

DOCS = Path(__file__).parents[1] / "docs"
PAIR = r"G\d{3}[/,] ?G\d{3}"


def save(table, name):
    table.to_csv(name, sep="\t")


def read(name):
    return pd.read_table(name, index_col=0)


@pytest.fixture(autouse=True)
def study(examples, monkeypatch):
    """A small study in the demo's two files."""
    monkeypatch.setattr("mstknn.pages.figures.svg_text", lambda figure: "")  # Saves time.
    study = demo(genes=60)
    save(study.expression, "expression.tsv")
    save(study.samples, "samples.tsv")
    return study


@pytest.fixture
def site(tmp_path):
    """The address of a local server of the folder `site`, which stands in for a download."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def publish(path, content):
    file = Path("site", path)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)


def test_the_quick_start_finds_what_the_demo_planted(examples):
    study = demo()
    save(study.expression, "expression.tsv")
    save(study.samples, "samples.tsv")
    printed = examples("docs/quickstart.md").printed
    assert re.search(r"12 modules .* 1 module significantly follows", printed)
    assert set(read("pairs/gains.tsv").index) == {"/".join(pair) for pair in study.pairs}
    assert len(read("model/signature.tsv")) == 3


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("files.md", PAIR),
        ("python.md", PAIR),
        ("modules.md", "preserved"),
        ("screen.md", "significantly beat"),
        ("signatures.md", "scores predict .* better than chance"),
        ("clusters.md#Choosing rows with two classes", "The list is signature.txt"),
    ],
)
def test_examples(examples, page, expected):
    assert re.search(expected, examples(f"docs/{page}").printed)


def test_a_run_is_reported_recut_exported_and_read(examples):
    assert re.search(PAIR, examples("docs/clusters.md#Cluster and report").printed)
    examples("docs/clusters.md#Recut and export")
    with mstknn.open("run.h5") as run:
        assert len(read("modules.tsv")) == len(run.module_table())
        assert list(examples("docs/store.md").names["labels"]) == list(run.labels)


def test_the_dry_run(examples):
    assert "Nodes" in examples("docs/scale.md", blocks=1).printed  # The rest need a cluster.


def test_each_design_finds_a_planted_pair(examples, study):
    rng = np.random.default_rng(0)
    depth = rng.uniform(5, 15, len(study.samples))
    save((study.expression * depth).apply(rng.poisson), "counts.tsv")
    samples = study.samples.assign(batch=["a", "b"] * 20, treatment=study.samples["group"])
    samples["patient"] = "P" + samples.groupby("group").cumcount().astype(str)
    save(samples, "samples.tsv")
    both = demo(genes=60, samples=80)
    for name, ids in ("north", both.samples.index[:40]), ("south", both.samples.index[40:]):
        save(both.expression[ids], f"{name}.tsv")
        save(both.samples.loc[ids], f"{name}_samples.tsv")

    examples("docs/design.md")
    planted = {"counted": study, "adjusted": study, "paired": study, "together": both}
    for folder, source in planted.items():
        best = read(f"{folder}/hits.tsv").iloc[0]
        assert best["significant"]
        assert (best["left"], best["right"]) in source.pairs


def generated_tumours():
    """Two cohorts with the shape of genefu's: other probes, other units, and gaps in the second."""
    study = demo(genes=80, samples=160)
    clinical = study.samples.rename(columns={"months": "t.dmfs", "died": "e.dmfs"})
    clinical = clinical.assign(er=(clinical["group"] == "case") * 1.0, grade=[1, 2, 3, 2] * 40)
    logs = np.log2(study.expression)
    ratios = np.log10(study.expression.div(study.expression.median(axis=1), axis=0))
    ratios.iloc[::4, -1] = np.nan
    cohorts = {"vdx": logs.iloc[:, :80], "nki": ratios.iloc[::-1, 80:]}
    for name, values in cohorts.items():
        entrez = values.index.str[1:].astype(int)
        probes = pd.DataFrame({"EntrezGene.ID": entrez, "NCBI.gene.symbol": values.index})
        probes.index = [f"{name}{row}_at" for row in range(len(values))]
        yield name, values.set_axis(probes.index), probes, clinical.loc[values.columns]


def follow_the_tutorial(cohorts, site, examples, monkeypatch):
    rdata = pytest.importorskip("rdata")
    to_r = rdata.conversion.to_r

    class Matrix(pd.DataFrame):
        """A table that R holds as a matrix with names, which rdata cannot write by itself."""

    def matrix_for_r(table, converter):
        names = [np.array(table.index, dtype=str), np.array(table.columns, dtype=str)]
        attributes = {"dim": np.array(table.shape, np.int32), "dimnames": names}
        return to_r.build_r_object(
            to_r.RObjectType.REAL,
            value=table.to_numpy().ravel("F"),
            attributes=converter.convert_to_r_attributes(attributes),
        )

    def for_r(table):
        """rdata writes text only from columns of Python objects."""
        text = dict.fromkeys(table.select_dtypes(exclude="number"), object)
        return table.astype(text).set_axis(table.index.astype(object))

    Path("site/data").mkdir(parents=True)
    for name, expression, probes, samples in cohorts:
        objects = {"data": Matrix(expression.T), "annot": for_r(probes), "demo": for_r(samples)}
        rdata.write_rda(
            f"site/data/{name}s.rda",
            {f"{kind}.{name}s": table for kind, table in objects.items()},
            constructor_dict={Matrix: matrix_for_r, **to_r.DEFAULT_CLASS_MAP},
        )
    assert "python ../docs/get_tumours.py\n" in (DOCS / "tutorial.md").read_text()
    monkeypatch.setattr(sys, "argv", ["get_tumours.py", "--mirror", site])
    runpy.run_path(str(DOCS / "get_tumours.py"), run_name="__main__")
    return examples("docs/tutorial.md").printed


def test_the_tutorial_goes_from_its_download_to_findings_that_replicate(
    site, examples, monkeypatch
):
    printed = follow_the_tutorial(generated_tumours(), site, examples, monkeypatch)
    confirmed = read("confirmed/validation.tsv")
    assert confirmed["beats_parts"].iloc[:5].all()
    assert read("preserved/preservation.tsv")["preserved"].eq(True).sum() >= 5
    assert "predict er better than chance" in printed
    assert "predict survival better than chance" in printed


def test_the_tutorial_quotes_its_real_results(data, site, examples, monkeypatch):
    tables = "expr.tsv.gz", "probes.tsv", "samples.tsv"
    cohorts = [
        (name, *(read(data / f"breast/{name}150_{table}") for table in tables))
        for name in ("vdx", "nki")
    ]
    printed = follow_the_tutorial(cohorts, site, examples, monkeypatch)
    page = (DOCS / "tutorial.md").read_text()
    for figure in "1,204 pairs", "4.21", "0.91", "0.99", "0.64", "0.68":
        assert figure in page
        assert figure in printed
    assert len(read("modules/modules.tsv")) == 6
    assert read("preserved/preservation.tsv")["preserved"].eq(True).sum() == 4
    assert read("confirmed/validation.tsv")["beats_parts"].sum() == 20


def test_the_steps_of_the_2012_paper_start_from_geo(site, examples):
    study = demo(genes=40, samples=31)
    severity = study.samples["severity"]
    group = pd.cut(severity.rank(), [0, 9, 24, 31], labels=["Control", "Incipient", "Severe"])
    fields = {"group": group, "mmse": 100 - severity, "nft": severity, "braak": severity // 15}
    header = [["!Series_title", "A study"], ["!Sample_geo_accession", *severity.index]]
    header.append(["!Sample_platform_id", *["GPL96"] * 31])
    for name, values in fields.items():
        header.append(["!Sample_characteristics_ch1", *(f"{name}: {value}" for value in values)])
    values = study.expression.rename(index="{}_at".format)
    matrix = "".join("\t".join(line) + "\n" for line in header) + "!series_matrix_table_begin\n"
    matrix += values.to_csv(sep="\t", index_label="ID_REF") + "!series_matrix_table_end\n"
    genes = pd.DataFrame({"ID": values.index, "Gene symbol": study.expression.index})
    annotation = "^Annotation\n!platform_table_begin\n" + genes.to_csv(sep="\t", index=False)
    annotation += "!platform_table_end\n"
    series = "geo/series/GSE1nnn/GSE1297/matrix/GSE1297_series_matrix.txt.gz"
    publish(series, gzip.compress(matrix.encode()))
    publish("geo/platforms/GPLnnn/GPL96/annot/GPL96.annot.gz", gzip.compress(annotation.encode()))

    examples("docs/alzheimer.md", "--mirror", site, blocks=1)
    examples("docs/alzheimer.md#1. Choose probes")
    printed = examples("docs/alzheimer.md#2. Cluster the pairs with two markers").printed
    assert "jsd_control: Not tested" in printed
    examples("docs/alzheimer.md#3. Test the clinical markers")
    assert set(read("clinical/hits.tsv")["marker"]) == {"mmse", "nft", "braak"}


def test_no_page_has_a_name_that_sphinx_overwrites():
    pages = {page.stem for page in DOCS.glob("*.md")}
    assert pages & {"index", "search", "genindex"} == {"index"}


def test_every_page_that_the_source_names_exists():
    for folder in "python", "cpp", "bench", "checks":
        for file in (DOCS.parent / folder).rglob("*.*"):
            if file.suffix in {".py", ".pyi", ".h", ".cpp"}:
                for page in re.findall(r"docs/([\w-]+\.md)", file.read_text()):
                    assert (DOCS / page).exists(), file


def test_every_option_that_the_manual_names_exists():
    verbs = typer.main.get_command(make_app()).commands.values()
    options = {name for verb in verbs for p in verb.params for name in p.opts + p.secondary_opts}
    for page in DOCS.glob("*.md"):
        if page.stem not in {"gpu", "performance", "architecture"}:  # They name other programs.
            named = set(re.findall(r"--[a-z][a-z-]+", page.read_text()))
            assert named - options - {"--help"} == set(), page.name
